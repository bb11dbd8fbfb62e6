//! The routines that take arrays of pointers, with the signatures of cuBLAS's and cuSOLVER's `Batched` routines.

mod operand;

use manymat::lapack::{self, Op};
use manymat::{DType, blas, c64, ops};

use self::operand::column_major;
use crate::argument::{
    HostInfo, In, InArray, Increment, Leading, Out, OutArray, Pointer, PointerArray, Scalar, Size,
};
use crate::call::Operand;
use crate::export::export;
use crate::handle::Handle;
use crate::options::{
    DiagType, FillMode, Operation, SideMode, applied, square_shape, stored_shape, triangle,
};
use crate::status::{Failure, Status};

/// The number of terms to read of a sum that `alpha` scales. If that is zero, BLAS follows no pointer to a factor.
fn terms_read(alpha: c64, terms: usize) -> usize {
    if alpha == c64::ZERO { 0 } else { terms }
}

export! {
    /// gemm on arrays of pointers. The arrays are in device memory too. OpenCL has no addresses, so no routine
    /// takes such arrays there.
    fn gemmBatched<S, D, C, Z>(
        handle: Handle, transa: Operation, transb: Operation, m: Size, n: Size, k: Size,
        alpha: Scalar<T>, a: InArray<T>, lda: Leading, b: InArray<T>, ldb: Leading,
        beta: Scalar<T>, c: OutArray<T>, ldc: Leading, count: Size,
    ) {
        let call = handle.pointer_array_call(count)?;
        let of_a = column_major(stored_shape(transa, [m, k]), lda)?;
        let of_b = column_major(stored_shape(transb, [k, n]), ldb)?;
        let k = terms_read(alpha, k);
        let a = call.pointer_array_with(a, stored_shape(transa, [m, k]), of_a)?;
        let b = call.pointer_array_with(b, stored_shape(transb, [k, n]), of_b)?;
        let mut c = call.pointer_array(c, [m, n], ldc)?;
        let (a, b) = (applied(transa, a.view()), applied(transb, b.view()));
        Ok(blas::gemm(&call.queue, alpha, a, b, beta, c.view_mut()?)?)
    }

    /// gemv on arrays of pointers.
    fn gemvBatched<S, D, C, Z>(
        handle: Handle, trans: Operation, m: Size, n: Size, alpha: Scalar<T>,
        a: InArray<T>, lda: Leading, x: InArray<T>, incx: Increment,
        beta: Scalar<T>, y: OutArray<T>, incy: Increment, count: Size,
    ) {
        let call = handle.pointer_array_call(if m == 0 || n == 0 { 0 } else { count })?;
        let [rows, cols] = stored_shape(trans, [m, n]);
        let cols = terms_read(alpha, cols);
        let a = call.pointer_array_with(a, stored_shape(trans, [rows, cols]), column_major([m, n], lda)?)?;
        let x = call.pointer_array_with(x, [cols, 1], [incx, 0])?;
        let mut y = call.pointer_array_with(y, [rows, 1], [incy, 0])?;
        Ok(blas::gemv(&call.queue, alpha, applied(trans, a.view()), x.view(), beta, y.view_mut()?)?)
    }

    /// trsm on arrays of pointers.
    fn trsmBatched<S, D, C, Z>(
        handle: Handle, side: SideMode, uplo: FillMode, trans: Operation, diag: DiagType,
        m: Size, n: Size, alpha: Scalar<T>, a: InArray<T>, lda: Leading, b: OutArray<T>, ldb: Leading,
        count: Size,
    ) {
        let (call, shape) = (handle.pointer_array_call(count)?, square_shape(side, [m, n]));
        let (of_a, mut b) = (column_major(shape, lda)?, call.pointer_array(b, [m, n], ldb)?);
        if alpha == c64::ZERO {
            // An empty sum sets B to zero, and follows no pointer to A.
            let [x, y] = [[m, 0], [0, n]].map(|empty| call.pointer_array_with(a, empty, of_a));
            return Ok(blas::gemm(&call.queue, alpha, x?.view(), y?.view(), alpha, b.view_mut()?)?);
        }
        let (a, uplo) = (call.pointer_array_with(a, shape, of_a)?, triangle(trans, uplo));
        Ok(blas::trsm(&call.queue, side, uplo, diag, alpha, applied(trans, a.view()), b.view_mut()?)?)
    }

    /// getrf on an array of pointers.
    fn getrfBatched<S, D, C, Z>(
        handle: Handle, n: Size, a: OutArray<T>, lda: Leading, pivots: Out<i32>, info: Out<i32>,
        count: Size,
    ) {
        let call = handle.pointer_array_call(count)?;
        let mut a = call.pointer_array(a, [n, n], lda)?;
        let mut pivots = (pivots.address != 0).then(|| call.columns(pivots, n)).transpose()?;
        let mut info = call.columns(info, 1)?;
        let pivots = pivots.as_mut().map(Operand::view_mut).transpose()?;
        call.report(&call.getrf(a.view_mut()?, pivots)?, info.view_mut()?)
    }

    /// getrs on arrays of pointers. As in cuBLAS, this function's info is in host memory. It is set to -j if the
    /// j-th parameter after the handle is invalid, and otherwise to zero.
    fn getrsBatched<S, D, C, Z>(
        handle: Handle, trans: Operation, n: Size, nrhs: Size, a: InArray<T>, lda: Leading,
        pivots: In<i32>, b: OutArray<T>, ldb: Leading, info: HostInfo, count: Size,
    ) {
        let (call, ()) = (handle.pointer_array_call(count)?, info);
        let (a, pivots) = (call.pointer_array(a, [n, n], lda)?, call.pivots(pivots, n)?);
        let mut b = call.pointer_array(b, [n, nrhs], ldb)?;
        Ok(lapack::getrs(&call.queue, trans, a.view(), pivots.view()?.typed()?, b.view_mut()?)?)
    }

    /// getri on arrays of pointers.
    fn getriBatched<S, D, C, Z>(
        handle: Handle, n: Size, a: InArray<T>, lda: Leading, pivots: In<i32>, c: OutArray<T>, ldc: Leading,
        info: Out<i32>, count: Size,
    ) {
        let call = handle.pointer_array_call(count)?;
        let (a, pivots) = (call.pointer_array(a, [n, n], lda)?, call.pivots(pivots, n)?);
        let (mut c, mut info) = (call.pointer_array(c, [n, n], ldc)?, call.columns(info, 1)?);
        let status = lapack::getri(&call.queue, a.view(), pivots.view()?.typed()?, c.view_mut()?)?;
        call.report(&status, info.view_mut()?)
    }

    /// Computes C = A^-1 on arrays of pointers, for any n. To work in place, pass A as C too.
    fn matinvBatched<S, D, C, Z>(
        handle: Handle, n: Size, a: InArray<T>, lda: Leading, c: OutArray<T>, ldc: Leading,
        info: Out<i32>, count: Size,
    ) {
        let call = handle.pointer_array_call(count)?;
        let is_in_place = (a.0.address, lda.value) == (c.0.address, ldc.value);
        let a = (!is_in_place).then(|| call.pointer_array(a, [n, n], lda)).transpose()?;
        let (mut c, mut info) = (call.pointer_array(c, [n, n], ldc)?, call.columns(info, 1)?);
        let status = match &a {
            Some(a) => lapack::invert_into(&call.queue, a.view(), c.view_mut()?),
            None => lapack::invert(&call.queue, c.view_mut()?),
        };
        call.report(&status?, info.view_mut()?)
    }

    /// geqrf on arrays of pointers. Each pointer of tau is to min(m, n) elements. info is in host memory, as for
    /// getrsBatched.
    fn geqrfBatched<S, D, C, Z>(
        handle: Handle, m: Size, n: Size, a: OutArray<T>, lda: Leading, tau: OutArray<T>,
        info: HostInfo, count: Size,
    ) {
        let (call, ()) = (handle.pointer_array_call(count)?, info);
        let mut a = call.pointer_array(a, [m, n], lda)?;
        let mut tau = call.pointer_array_with(tau, [m.min(n), 1], [1, 0])?;
        Ok(lapack::geqrf(&call.queue, a.view_mut()?, tau.view_mut()?).map(drop)?)
    }

    /// gels on arrays of pointers. As in cuBLAS, trans must be MANYMAT_OP_N. info is in host memory, as for
    /// getrsBatched. Unless it is null, device_info receives the info of each item.
    fn gelsBatched<S, D, C, Z>(
        handle: Handle, trans: Operation, m: Size, n: Size, nrhs: Size,
        a: OutArray<T>, lda: Leading, b: OutArray<T>, ldb: Leading,
        info: HostInfo, device_info: Out<i32>, count: Size,
    ) {
        let (call, ()) = (handle.pointer_array_call(count)?, info);
        if trans != Op::Plain {
            return Err(Failure::new(Status::NotSupported, "`trans` must be MANYMAT_OP_N"));
        }
        let mut a = call.pointer_array(a, [m, n], lda)?;
        let mut b = call.pointer_array(b, [m.max(n), nrhs], ldb)?;
        let infos = (device_info.address != 0).then(|| call.columns(device_info, 1)).transpose()?;
        let status = lapack::gels(&call.queue, a.view_mut()?, b.view_mut()?)?;
        infos.map_or(Ok(()), |mut infos| call.report(&status, infos.view_mut()?))
    }

    /// potrf on an array of pointers, as in cuSOLVER.
    fn potrfBatched<S, D, C, Z>(
        handle: Handle, uplo: FillMode, n: Size, a: OutArray<T>, lda: Leading, info: Out<i32>,
        count: Size,
    ) {
        let call = handle.pointer_array_call(count)?;
        let (mut a, mut info) = (call.pointer_array(a, [n, n], lda)?, call.columns(info, 1)?);
        call.report(&lapack::potrf(&call.queue, uplo, a.view_mut()?)?, info.view_mut()?)
    }

    /// potrs on arrays of pointers, as in cuSOLVER but for any nrhs. A is only read. info is one element of device
    /// memory for the whole batch, which is set to zero.
    fn potrsBatched<S, D, C, Z>(
        handle: Handle, uplo: FillMode, n: Size, nrhs: Size, a: OutArray<T>, lda: Leading,
        b: OutArray<T>, ldb: Leading, info: Out<i32>, count: Size,
    ) {
        let mut call = handle.pointer_array_call(count)?;
        let a = call.pointer_array(PointerArray(Pointer { is_written: false, ..a.0 }), [n, n], lda)?;
        let mut b = call.pointer_array(b, [n, nrhs], ldb)?;
        call.count = 1;
        let mut info = call.columns(info, 1)?;
        lapack::potrs(&call.queue, uplo, a.view(), b.view_mut()?)?;
        let info = info.view_mut()?.tensor()?.reshape([1])?;
        Ok(ops::iota(DType::I32, 1, 0, 1).run_into(&call.queue, info)?)
    }
}
