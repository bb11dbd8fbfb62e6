//! The routines that take arrays of pointers, as cuBLAS's `Batched` routines do.
//!
//! A kernel gathers the matrices into a contiguous batch, the routine runs on that batch, and another kernel
//! scatters the results. The host therefore never reads an array of pointers, and never waits.

use std::ffi::c_int;
use std::ops::Range;

use manymat::interop::bindings::Listed;
use manymat::{Any, Batch, DType, blas, c64, lapack};

use crate::argument::{
    HostInfo, In, InArray, Leading, Named, Out, OutArray, Pointer, PointerArray, Scalar, Size,
};
use crate::call::{Call, leading};
use crate::export::export;
use crate::handle::{Context, Handle};
use crate::options::{
    DiagType, FillMode, Operation, SideMode, applied, square_shape, stored_shape, triangle,
};
use crate::status::Result;

/// The largest total size of the gathered copies. A larger batch is processed in chunks.
const MAX_CHUNK_BYTES: usize = 256 << 20;

impl Context {
    fn pointer_array_call(&self, count: usize) -> Result<Call> {
        self.check_is_cuda("arrays of pointers")?;
        self.call(count)
    }
}

impl Call {
    fn pointer_array(
        &self,
        PointerArray(matrices): PointerArray,
        shape: [usize; 2],
        ld: Named<c_int>,
    ) -> Result<Listed> {
        let leading = leading(ld, shape[0])?;
        let array = Pointer { dtype: DType::U64, is_written: false, ..matrices };
        let array = self.columns(array, usize::from(!shape.contains(&0)))?;
        // SAFETY: the caller guarantees that the pointers in the array are valid.
        Ok(unsafe { Listed::new((array.buffer, array.offset), matrices.dtype, shape, leading) })
    }

    fn chunks<const N: usize>(&self, lists: [&Listed; N]) -> impl Iterator<Item = Range<usize>> {
        let item_bytes = lists.map(Listed::item_bytes).into_iter().fold(1, usize::saturating_add);
        let (count, chunk_len) = (self.count, (MAX_CHUNK_BYTES / item_bytes).max(1));
        (0..count).step_by(chunk_len).map(move |first| first..count.min(first + chunk_len))
    }

    /// Gathers the matrices that `factor` scales. If it is zero, BLAS reads neither the matrices nor their
    /// pointers, so this only allocates the batch.
    fn gather_for(&self, factor: c64, list: &Listed, items: &Range<usize>) -> Result<Batch<Any>> {
        let make = if factor == c64::ZERO { Listed::allocate } else { Listed::gather };
        Ok(make(list, &self.queue, items)?)
    }
}

export! {
    /// gemm on arrays of pointers. The arrays are in device memory too. CUDA only.
    fn gemmBatched<S, D, C, Z>(
        handle: Handle, transa: Operation, transb: Operation, m: Size, n: Size, k: Size,
        alpha: Scalar<T>, a: InArray<T>, lda: Leading, b: InArray<T>, ldb: Leading,
        beta: Scalar<T>, c: OutArray<T>, ldc: Leading, count: Size,
    ) {
        let call = handle.pointer_array_call(count)?;
        let a = call.pointer_array(a, stored_shape(transa, [m, k]), lda)?;
        let b = call.pointer_array(b, stored_shape(transb, [k, n]), ldb)?;
        let c = call.pointer_array(c, [m, n], ldc)?;
        call.chunks([&a, &b, &c]).try_for_each(|items| {
            let (a, b) = (call.gather_for(alpha, &a, &items)?, call.gather_for(alpha, &b, &items)?);
            let (a, b) = (applied(transa, a.view()), applied(transb, b.view()));
            let mut results = call.gather_for(beta, &c, &items)?;
            blas::gemm(&call.queue, alpha, a, b, beta, &mut results)?;
            Ok(c.scatter(&call.queue, &items, &results)?)
        })
    }

    /// trsm on arrays of pointers. CUDA only.
    fn trsmBatched<S, D, C, Z>(
        handle: Handle, side: SideMode, uplo: FillMode, trans: Operation, diag: DiagType,
        m: Size, n: Size, alpha: Scalar<T>, a: InArray<T>, lda: Leading, b: OutArray<T>, ldb: Leading,
        count: Size,
    ) {
        let (call, uplo) = (handle.pointer_array_call(count)?, triangle(trans, uplo));
        let (a, b) = (call.pointer_array(a, square_shape(side, [m, n]), lda)?, call.pointer_array(b, [m, n], ldb)?);
        call.chunks([&a, &b]).try_for_each(|items| {
            let a = call.gather_for(alpha, &a, &items)?;
            let mut x = call.gather_for(alpha, &b, &items)?;
            blas::trsm(&call.queue, side, uplo, diag, alpha, applied(trans, a.view()), &mut x)?;
            Ok(b.scatter(&call.queue, &items, &x)?)
        })
    }

    /// getrf on an array of pointers. CUDA only.
    fn getrfBatched<S, D, C, Z>(
        handle: Handle, n: Size, a: OutArray<T>, lda: Leading, pivots: Out<i32>, info: Out<i32>,
        count: Size,
    ) {
        let call = handle.pointer_array_call(count)?;
        let a = call.pointer_array(a, [n, n], lda)?;
        let mut pivots = (pivots.address != 0).then(|| call.columns(pivots, n)).transpose()?;
        let mut info = call.columns(info, 1)?;
        call.chunks([&a]).try_for_each(|items| {
            let mut factors = a.gather(&call.queue, &items)?;
            let pivots = pivots.as_mut().map(|all| all.view_mut()?.items(items.clone()));
            let status = call.getrf(factors.view_mut(), pivots.transpose()?)?;
            a.scatter(&call.queue, &items, &factors)?;
            call.report(&status, info.view_mut()?.items(items)?)
        })
    }

    /// getrs on arrays of pointers. CUDA only. As in cuBLAS, this function's info is in host memory. It is set to
    /// -j if the j-th parameter after the handle is invalid, and otherwise to zero.
    fn getrsBatched<S, D, C, Z>(
        handle: Handle, trans: Operation, n: Size, nrhs: Size, a: InArray<T>, lda: Leading,
        pivots: In<i32>, b: OutArray<T>, ldb: Leading, info: HostInfo, count: Size,
    ) {
        let (call, ()) = (handle.pointer_array_call(count)?, info);
        let (a, pivots) = (call.pointer_array(a, [n, n], lda)?, call.pivots(pivots, n)?);
        let b = call.pointer_array(b, [n, nrhs], ldb)?;
        call.chunks([&a, &b]).try_for_each(|items| {
            let (factors, mut x) = (a.gather(&call.queue, &items)?, b.gather(&call.queue, &items)?);
            let pivots = pivots.view()?.items(items.clone())?.typed()?;
            lapack::getrs(&call.queue, trans, &factors, pivots, &mut x)?;
            Ok(b.scatter(&call.queue, &items, &x)?)
        })
    }

    /// getri on arrays of pointers. CUDA only.
    fn getriBatched<S, D, C, Z>(
        handle: Handle, n: Size, a: InArray<T>, lda: Leading, pivots: In<i32>, c: OutArray<T>, ldc: Leading,
        info: Out<i32>, count: Size,
    ) {
        let call = handle.pointer_array_call(count)?;
        let (a, pivots) = (call.pointer_array(a, [n, n], lda)?, call.pivots(pivots, n)?);
        let (c, mut info) = (call.pointer_array(c, [n, n], ldc)?, call.columns(info, 1)?);
        call.chunks([&a, &c]).try_for_each(|items| {
            let (factors, mut x) = (a.gather(&call.queue, &items)?, c.allocate(&call.queue, &items)?);
            let pivots = pivots.view()?.items(items.clone())?.typed()?;
            let status = lapack::getri(&call.queue, &factors, pivots, &mut x)?;
            c.scatter(&call.queue, &items, &x)?;
            call.report(&status, info.view_mut()?.items(items)?)
        })
    }
}
