//! The strided batched BLAS routines.

use manymat::lapack::Op;
use manymat::{Element, blas};

use crate::argument::{In, Increment, Leading, Out, Scalar, Size, Stride};
use crate::export::export;
use crate::handle::Handle;
use crate::options::{
    DiagType, FillMode, Operation, SideMode, applied, square_shape, stored_shape, triangle,
};
use crate::status::{Failure, Result};

/// For complex types, `allowed` is the only transpose that a rank-k or rank-2k update accepts.
pub fn check_update_operation<T: Element>(trans: Op, allowed: Op) -> Result {
    if T::DTYPE.is_complex() && trans != Op::Plain && trans != allowed {
        let letter = if allowed == Op::Transpose { 'T' } else { 'C' };
        return Err(Failure::invalid(
            "trans",
            format!("must be MANYMAT_OP_N or MANYMAT_OP_{letter}"),
        ));
    }
    Ok(())
}

/// The shape in memory of an input of such an update.
fn update_shape<T: Element>(trans: Op, allowed: Op, shape: [usize; 2]) -> Result<[usize; 2]> {
    check_update_operation::<T>(trans, allowed).map(|()| stored_shape(trans, shape))
}

export! {
    /// C = alpha op(A) op(B) + beta C.
    fn gemmStridedBatched<S, D, C, Z>(
        handle: Handle, transa: Operation, transb: Operation, m: Size, n: Size, k: Size,
        alpha: Scalar<T>,
        a: In<T>, lda: Leading, stride_a: Stride, b: In<T>, ldb: Leading, stride_b: Stride,
        beta: Scalar<T>, c: Out<T>, ldc: Leading, stride_c: Stride, count: Size,
    ) {
        let call = handle.call(count)?;
        let a = call.matrices(a, stored_shape(transa, [m, k]), lda, stride_a)?;
        let b = call.matrices(b, stored_shape(transb, [k, n]), ldb, stride_b)?;
        let mut c = call.matrices(c, [m, n], ldc, stride_c)?;
        let (a, b) = (applied(transa, a.view()?), applied(transb, b.view()?));
        Ok(blas::gemm(&call.queue, alpha, a, b, beta, c.view_mut()?)?)
    }

    /// y = alpha op(A) x + beta y, where A is m by n. As in BLAS, y is left unchanged if A is empty.
    fn gemvStridedBatched<S, D, C, Z>(
        handle: Handle, trans: Operation, m: Size, n: Size, alpha: Scalar<T>,
        a: In<T>, lda: Leading, stride_a: Stride, x: In<T>, incx: Increment, stride_x: Stride,
        beta: Scalar<T>, y: Out<T>, incy: Increment, stride_y: Stride, count: Size,
    ) {
        let call = handle.call(if m == 0 || n == 0 { 0 } else { count })?;
        let [rows, cols] = stored_shape(trans, [m, n]);
        let a = call.matrices(a, [m, n], lda, stride_a)?;
        let x = call.vectors(x, cols, incx, stride_x)?;
        let mut y = call.vectors(y, rows, incy, stride_y)?;
        let a = applied(trans, a.view()?);
        Ok(blas::gemv(&call.queue, alpha, a, x.view()?, beta, y.view_mut()?)?)
    }

    /// C = alpha A B + beta C (left side) or alpha B A + beta C (right side), where A is symmetric. Only the
    /// triangle uplo of A is read.
    fn symmStridedBatched<S, D, C, Z>(
        handle: Handle, side: SideMode, uplo: FillMode, m: Size, n: Size, alpha: Scalar<T>,
        a: In<T>, lda: Leading, stride_a: Stride, b: In<T>, ldb: Leading, stride_b: Stride,
        beta: Scalar<T>, c: Out<T>, ldc: Leading, stride_c: Stride, count: Size,
    ) {
        let call = handle.call(count)?;
        let a = call.matrices(a, square_shape(side, [m, n]), lda, stride_a)?;
        let b = call.matrices(b, [m, n], ldb, stride_b)?;
        let mut c = call.matrices(c, [m, n], ldc, stride_c)?;
        Ok(blas::symm(&call.queue, side, uplo, alpha, a.view()?, b.view()?, beta, c.view_mut()?)?)
    }

    /// C = alpha A B + beta C (left side) or alpha B A + beta C (right side), where A is Hermitian. Only the
    /// triangle uplo of A is read.
    fn hemmStridedBatched<C, Z>(
        handle: Handle, side: SideMode, uplo: FillMode, m: Size, n: Size, alpha: Scalar<T>,
        a: In<T>, lda: Leading, stride_a: Stride, b: In<T>, ldb: Leading, stride_b: Stride,
        beta: Scalar<T>, c: Out<T>, ldc: Leading, stride_c: Stride, count: Size,
    ) {
        let call = handle.call(count)?;
        let a = call.matrices(a, square_shape(side, [m, n]), lda, stride_a)?;
        let b = call.matrices(b, [m, n], ldb, stride_b)?;
        let mut c = call.matrices(c, [m, n], ldc, stride_c)?;
        Ok(blas::hemm(&call.queue, side, uplo, alpha, a.view()?, b.view()?, beta, c.view_mut()?)?)
    }

    /// C = alpha op(A) op(A)^T + beta C. Only the triangle uplo of C is updated.
    fn syrkStridedBatched<S, D, C, Z>(
        handle: Handle, uplo: FillMode, trans: Operation, n: Size, k: Size, alpha: Scalar<T>,
        a: In<T>, lda: Leading, stride_a: Stride,
        beta: Scalar<T>, c: Out<T>, ldc: Leading, stride_c: Stride, count: Size,
    ) {
        let (call, shape) = (handle.call(count)?, update_shape::<T>(trans, Op::Transpose, [n, k])?);
        let a = call.matrices(a, shape, lda, stride_a)?;
        let mut c = call.matrices(c, [n, n], ldc, stride_c)?;
        let a = applied(trans, a.view()?);
        Ok(blas::syrk(&call.queue, uplo, alpha, a, beta, c.view_mut()?)?)
    }

    /// C = alpha op(A) op(A)^H + beta C. Only the triangle uplo of C is updated.
    fn herkStridedBatched<C, Z>(
        handle: Handle, uplo: FillMode, trans: Operation, n: Size, k: Size, alpha: Scalar<R>,
        a: In<T>, lda: Leading, stride_a: Stride,
        beta: Scalar<R>, c: Out<T>, ldc: Leading, stride_c: Stride, count: Size,
    ) {
        let (call, shape) = (handle.call(count)?, update_shape::<T>(trans, Op::Adjoint, [n, k])?);
        let a = call.matrices(a, shape, lda, stride_a)?;
        let mut c = call.matrices(c, [n, n], ldc, stride_c)?;
        let a = applied(trans, a.view()?);
        Ok(blas::herk(&call.queue, uplo, alpha.re, a, beta.re, c.view_mut()?)?)
    }

    /// C = alpha op(A) op(B)^T + alpha op(B) op(A)^T + beta C. Only the triangle uplo of C is updated.
    fn syr2kStridedBatched<S, D, C, Z>(
        handle: Handle, uplo: FillMode, trans: Operation, n: Size, k: Size, alpha: Scalar<T>,
        a: In<T>, lda: Leading, stride_a: Stride, b: In<T>, ldb: Leading, stride_b: Stride,
        beta: Scalar<T>, c: Out<T>, ldc: Leading, stride_c: Stride, count: Size,
    ) {
        let (call, shape) = (handle.call(count)?, update_shape::<T>(trans, Op::Transpose, [n, k])?);
        let a = call.matrices(a, shape, lda, stride_a)?;
        let b = call.matrices(b, shape, ldb, stride_b)?;
        let mut c = call.matrices(c, [n, n], ldc, stride_c)?;
        let (a, b) = (applied(trans, a.view()?), applied(trans, b.view()?));
        Ok(blas::syr2k(&call.queue, uplo, alpha, a, b, beta, c.view_mut()?)?)
    }

    /// C = alpha op(A) op(B)^H + conj(alpha) op(B) op(A)^H + beta C. Only the triangle uplo of C is updated.
    fn her2kStridedBatched<C, Z>(
        handle: Handle, uplo: FillMode, trans: Operation, n: Size, k: Size, alpha: Scalar<T>,
        a: In<T>, lda: Leading, stride_a: Stride, b: In<T>, ldb: Leading, stride_b: Stride,
        beta: Scalar<R>, c: Out<T>, ldc: Leading, stride_c: Stride, count: Size,
    ) {
        let (call, shape) = (handle.call(count)?, update_shape::<T>(trans, Op::Adjoint, [n, k])?);
        let a = call.matrices(a, shape, lda, stride_a)?;
        let b = call.matrices(b, shape, ldb, stride_b)?;
        let mut c = call.matrices(c, [n, n], ldc, stride_c)?;
        let (a, b) = (applied(trans, a.view()?), applied(trans, b.view()?));
        Ok(blas::her2k(&call.queue, uplo, alpha, a, b, beta.re, c.view_mut()?)?)
    }

    /// C = alpha op(A) B (left side) or alpha B op(A) (right side), where A is triangular. To work in place, pass
    /// B as C too.
    fn trmmStridedBatched<S, D, C, Z>(
        handle: Handle, side: SideMode, uplo: FillMode, trans: Operation, diag: DiagType,
        m: Size, n: Size, alpha: Scalar<T>,
        a: In<T>, lda: Leading, stride_a: Stride, b: In<T>, ldb: Leading, stride_b: Stride,
        c: Out<T>, ldc: Leading, stride_c: Stride, count: Size,
    ) {
        let (call, uplo) = (handle.call(count)?, triangle(trans, uplo));
        let is_in_place = (b.address, ldb.value) == (c.address, ldc.value)
            && (stride_b == stride_c || count <= 1);
        let a = call.matrices(a, square_shape(side, [m, n]), lda, stride_a)?;
        let b = (!is_in_place).then(|| call.matrices(b, [m, n], ldb, stride_b)).transpose()?;
        let mut c = call.matrices(c, [m, n], ldc, stride_c)?;
        let (a, c) = (applied(trans, a.view()?), c.view_mut()?);
        Ok(match &b {
            Some(b) => blas::trmm_into(&call.queue, side, uplo, diag, alpha, a, b.view()?, c),
            None => blas::trmm(&call.queue, side, uplo, diag, alpha, a, c),
        }?)
    }

    /// B = alpha op(A)^-1 B (left side) or alpha B op(A)^-1 (right side), where A is triangular.
    fn trsmStridedBatched<S, D, C, Z>(
        handle: Handle, side: SideMode, uplo: FillMode, trans: Operation, diag: DiagType,
        m: Size, n: Size, alpha: Scalar<T>,
        a: In<T>, lda: Leading, stride_a: Stride, b: Out<T>, ldb: Leading, stride_b: Stride,
        count: Size,
    ) {
        let (call, uplo) = (handle.call(count)?, triangle(trans, uplo));
        let a = call.matrices(a, square_shape(side, [m, n]), lda, stride_a)?;
        let mut b = call.matrices(b, [m, n], ldb, stride_b)?;
        let a = applied(trans, a.view()?);
        Ok(blas::trsm(&call.queue, side, uplo, diag, alpha, a, b.view_mut()?)?)
    }
}
