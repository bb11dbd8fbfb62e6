//! The routines on ragged batches, whose matrices differ in size.

use manymat::Any;
use manymat::lapack::Op;
use manymat::ragged::{self, View};

use crate::argument::{In, Out, Scalar};
use crate::blas::check_update_operation;
use crate::export::export;
use crate::handle::Handle;
use crate::options::{DiagType, FillMode, Operation, SideMode, triangle};
use crate::shapes::{RaggedOperand, Shapes};

/// op(A).
fn applied(op: Op, a: &RaggedOperand) -> manymat::Result<View<'_, Any>> {
    a.view().map(|a| match op {
        Op::Plain => a,
        Op::Transpose => a.t(),
        Op::Adjoint => a.adjoint(),
    })
}

export! {
    /// gemm on ragged batches. Each operand's shapes are those of its matrices as they are stored, before op. In all
    /// ragged routines, an input that has only one matrix is shared by all items.
    fn gemmRagged<S, D, C, Z>(
        handle: Handle, transa: Operation, transb: Operation, alpha: Scalar<T>,
        a: In<T>, shapes_a: Shapes, b: In<T>, shapes_b: Shapes, beta: Scalar<T>, c: Out<T>, shapes_c: Shapes,
    ) {
        let call = handle.call(shapes_c.count())?;
        let (a, b) = (call.ragged(a, shapes_a)?, call.ragged(b, shapes_b)?);
        let mut c = call.ragged(c, shapes_c)?;
        Ok(ragged::gemm(&call.queue, alpha, applied(transa, &a)?, applied(transb, &b)?, beta, c.view_mut()?)?)
    }

    /// symm on ragged batches.
    fn symmRagged<S, D, C, Z>(
        handle: Handle, side: SideMode, uplo: FillMode, alpha: Scalar<T>,
        a: In<T>, shapes_a: Shapes, b: In<T>, shapes_b: Shapes, beta: Scalar<T>, c: Out<T>, shapes_c: Shapes,
    ) {
        let call = handle.call(shapes_c.count())?;
        let (a, b) = (call.ragged(a, shapes_a)?, call.ragged(b, shapes_b)?);
        let mut c = call.ragged(c, shapes_c)?;
        Ok(ragged::symm(&call.queue, side, uplo, alpha, a.view()?, b.view()?, beta, c.view_mut()?)?)
    }

    /// hemm on ragged batches.
    fn hemmRagged<C, Z>(
        handle: Handle, side: SideMode, uplo: FillMode, alpha: Scalar<T>,
        a: In<T>, shapes_a: Shapes, b: In<T>, shapes_b: Shapes, beta: Scalar<T>, c: Out<T>, shapes_c: Shapes,
    ) {
        let call = handle.call(shapes_c.count())?;
        let (a, b) = (call.ragged(a, shapes_a)?, call.ragged(b, shapes_b)?);
        let mut c = call.ragged(c, shapes_c)?;
        Ok(ragged::hemm(&call.queue, side, uplo, alpha, a.view()?, b.view()?, beta, c.view_mut()?)?)
    }

    /// syrk on ragged batches.
    fn syrkRagged<S, D, C, Z>(
        handle: Handle, uplo: FillMode, trans: Operation, alpha: Scalar<T>, a: In<T>, shapes_a: Shapes,
        beta: Scalar<T>, c: Out<T>, shapes_c: Shapes,
    ) {
        check_update_operation::<T>(trans, Op::Transpose)?;
        let call = handle.call(shapes_c.count())?;
        let (a, mut c) = (call.ragged(a, shapes_a)?, call.ragged(c, shapes_c)?);
        Ok(ragged::syrk(&call.queue, uplo, alpha, applied(trans, &a)?, beta, c.view_mut()?)?)
    }

    /// herk on ragged batches.
    fn herkRagged<C, Z>(
        handle: Handle, uplo: FillMode, trans: Operation, alpha: Scalar<R>, a: In<T>, shapes_a: Shapes,
        beta: Scalar<R>, c: Out<T>, shapes_c: Shapes,
    ) {
        check_update_operation::<T>(trans, Op::Adjoint)?;
        let call = handle.call(shapes_c.count())?;
        let (a, mut c) = (call.ragged(a, shapes_a)?, call.ragged(c, shapes_c)?);
        Ok(ragged::herk(&call.queue, uplo, alpha.re, applied(trans, &a)?, beta.re, c.view_mut()?)?)
    }

    /// syr2k on ragged batches.
    fn syr2kRagged<S, D, C, Z>(
        handle: Handle, uplo: FillMode, trans: Operation, alpha: Scalar<T>,
        a: In<T>, shapes_a: Shapes, b: In<T>, shapes_b: Shapes, beta: Scalar<T>, c: Out<T>, shapes_c: Shapes,
    ) {
        check_update_operation::<T>(trans, Op::Transpose)?;
        let call = handle.call(shapes_c.count())?;
        let (a, b) = (call.ragged(a, shapes_a)?, call.ragged(b, shapes_b)?);
        let (a, b, mut c) = (applied(trans, &a)?, applied(trans, &b)?, call.ragged(c, shapes_c)?);
        Ok(ragged::syr2k(&call.queue, uplo, alpha, a, b, beta, c.view_mut()?)?)
    }

    /// her2k on ragged batches.
    fn her2kRagged<C, Z>(
        handle: Handle, uplo: FillMode, trans: Operation, alpha: Scalar<T>,
        a: In<T>, shapes_a: Shapes, b: In<T>, shapes_b: Shapes, beta: Scalar<R>, c: Out<T>, shapes_c: Shapes,
    ) {
        check_update_operation::<T>(trans, Op::Adjoint)?;
        let call = handle.call(shapes_c.count())?;
        let (a, b) = (call.ragged(a, shapes_a)?, call.ragged(b, shapes_b)?);
        let (a, b, mut c) = (applied(trans, &a)?, applied(trans, &b)?, call.ragged(c, shapes_c)?);
        Ok(ragged::her2k(&call.queue, uplo, alpha, a, b, beta.re, c.view_mut()?)?)
    }

    /// trmm on ragged batches. The result overwrites B.
    fn trmmRagged<S, D, C, Z>(
        handle: Handle, side: SideMode, uplo: FillMode, trans: Operation, diag: DiagType, alpha: Scalar<T>,
        a: In<T>, shapes_a: Shapes, b: Out<T>, shapes_b: Shapes,
    ) {
        let (call, uplo) = (handle.call(shapes_b.count())?, triangle(trans, uplo));
        let (a, mut b) = (call.ragged(a, shapes_a)?, call.ragged(b, shapes_b)?);
        Ok(ragged::trmm(&call.queue, side, uplo, diag, alpha, applied(trans, &a)?, b.view_mut()?)?)
    }

    /// trsm on ragged batches.
    fn trsmRagged<S, D, C, Z>(
        handle: Handle, side: SideMode, uplo: FillMode, trans: Operation, diag: DiagType, alpha: Scalar<T>,
        a: In<T>, shapes_a: Shapes, b: Out<T>, shapes_b: Shapes,
    ) {
        let (call, uplo) = (handle.call(shapes_b.count())?, triangle(trans, uplo));
        let (a, mut b) = (call.ragged(a, shapes_a)?, call.ragged(b, shapes_b)?);
        Ok(ragged::trsm(&call.queue, side, uplo, diag, alpha, applied(trans, &a)?, b.view_mut()?)?)
    }

    /// potrf on a ragged batch.
    fn potrfRagged<S, D, C, Z>(handle: Handle, uplo: FillMode, a: Out<T>, shapes_a: Shapes, info: Out<i32>) {
        let call = handle.call(shapes_a.count())?;
        let (mut a, mut info) = (call.ragged(a, shapes_a)?, call.columns(info, 1)?);
        call.report(&ragged::potrf(&call.queue, uplo, a.view_mut()?)?, info.view_mut()?)
    }

    /// potrs on ragged batches.
    fn potrsRagged<S, D, C, Z>(
        handle: Handle, uplo: FillMode, a: In<T>, shapes_a: Shapes, b: Out<T>, shapes_b: Shapes,
    ) {
        let call = handle.call(shapes_b.count())?;
        let (a, mut b) = (call.ragged(a, shapes_a)?, call.ragged(b, shapes_b)?);
        Ok(ragged::potrs(&call.queue, uplo, a.view()?, b.view_mut()?)?)
    }

    /// getrf on a ragged batch of square matrices. Each matrix's pivots follow those of the one before it.
    fn getrfRagged<S, D, C, Z>(handle: Handle, a: Out<T>, shapes_a: Shapes, pivots: Out<i32>, info: Out<i32>) {
        let call = handle.call(shapes_a.count())?;
        let (mut a, mut pivots) = (call.ragged(a, shapes_a)?, call.ragged_pivots(pivots, shapes_a)?);
        let (mut info, pivots) = (call.columns(info, 1)?, pivots.view_mut()?.typed()?);
        call.report(&ragged::getrf(&call.queue, a.view_mut()?, pivots)?, info.view_mut()?)
    }

    /// getrs on ragged batches.
    fn getrsRagged<S, D, C, Z>(
        handle: Handle, trans: Operation, a: In<T>, shapes_a: Shapes, pivots: In<i32>, b: Out<T>, shapes_b: Shapes,
    ) {
        let call = handle.call(shapes_b.count())?;
        let (a, pivots) = (call.ragged(a, shapes_a)?, call.ragged_pivots(pivots, shapes_a)?);
        let mut b = call.ragged(b, shapes_b)?;
        Ok(ragged::getrs(&call.queue, trans, a.view()?, pivots.view()?.typed()?, b.view_mut()?)?)
    }

    /// Overwrites each matrix of a ragged batch with its inverse.
    fn invertRagged<S, D, C, Z>(handle: Handle, a: Out<T>, shapes_a: Shapes, info: Out<i32>) {
        let call = handle.call(shapes_a.count())?;
        let (mut a, mut info) = (call.ragged(a, shapes_a)?, call.columns(info, 1)?);
        call.report(&ragged::invert(&call.queue, a.view_mut()?)?, info.view_mut()?)
    }
}
