//! cuBLAS's routines on arrays of pointers.
//!
//! The device gathers the matrices into a batch, runs the routine there and scatters its results. So the host
//! never reads an array, and never waits.

use std::ffi::c_int;
use std::ops::Range;

use manymat::interop::bindings::Listed;
use manymat::{Any, Batch, DType, blas, c64, lapack};

use crate::argument::{
    HostInfo, In, Ins, Leading, Named, Out, Outs, Pointer, Pointers, Scalar, Size,
};
use crate::call::{Call, leading};
use crate::export::export;
use crate::handle::{Context, Handle};
use crate::options::{DiagType, FillMode, Operation, SideMode, applied, beside, stored, triangle};
use crate::status::Result;

/// Items take turns rather than have larger copies than this.
const MAX_BYTES: usize = 256 << 20;

impl Context {
    fn listed_call(&self, count: usize) -> Result<Call> {
        self.check_is_cuda("arrays of pointers")?;
        self.call(count)
    }
}

impl Call {
    fn listed(
        &self,
        Pointers(of): Pointers,
        shape: [usize; 2],
        ld: Named<c_int>,
    ) -> Result<Listed> {
        let leading = leading(ld, shape[0])?;
        let array = Pointer { dtype: DType::U64, is_written: false, ..of };
        let array = self.columns(array, usize::from(!shape.contains(&0)))?;
        // SAFETY: the caller answers for the pointers in their array.
        Ok(unsafe { Listed::new((array.buffer, array.offset), of.dtype, shape, leading) })
    }

    fn turns<const N: usize>(&self, lists: [&Listed; N]) -> impl Iterator<Item = Range<usize>> {
        let item_bytes = lists.map(Listed::item_bytes).into_iter().fold(1, usize::saturating_add);
        let (count, at_once) = (self.count, (MAX_BYTES / item_bytes).max(1));
        (0..count).step_by(at_once).map(move |first| first..count.min(first + at_once))
    }

    /// A copy of what `factor` scales. At zero, BLAS reads neither the matrices nor their pointers.
    fn gather_for(&self, factor: c64, list: &Listed, items: &Range<usize>) -> Result<Batch<Any>> {
        let make = if factor == c64::ZERO { Listed::room } else { Listed::gather };
        Ok(make(list, &self.queue, items)?)
    }
}

export! {
    /// gemm on arrays of pointers, which are on the device too. These need CUDA.
    fn gemmBatched<S, D, C, Z>(
        handle: Handle, transa: Operation, transb: Operation, m: Size, n: Size, k: Size,
        alpha: Scalar<T>, a: Ins<T>, lda: Leading, b: Ins<T>, ldb: Leading,
        beta: Scalar<T>, c: Outs<T>, ldc: Leading, count: Size,
    ) {
        let call = handle.listed_call(count)?;
        let a = call.listed(a, stored(transa, [m, k]), lda)?;
        let b = call.listed(b, stored(transb, [k, n]), ldb)?;
        let c = call.listed(c, [m, n], ldc)?;
        call.turns([&a, &b, &c]).try_for_each(|items| {
            let (a, b) = (call.gather_for(alpha, &a, &items)?, call.gather_for(alpha, &b, &items)?);
            let (a, b) = (applied(transa, a.view()), applied(transb, b.view()));
            let mut results = call.gather_for(beta, &c, &items)?;
            blas::gemm(&call.queue, alpha, a, b, beta, &mut results)?;
            Ok(c.scatter(&call.queue, &items, &results)?)
        })
    }

    /// trsm on arrays of pointers.
    fn trsmBatched<S, D, C, Z>(
        handle: Handle, side: SideMode, uplo: FillMode, trans: Operation, diag: DiagType,
        m: Size, n: Size, alpha: Scalar<T>, a: Ins<T>, lda: Leading, b: Outs<T>, ldb: Leading,
        count: Size,
    ) {
        let (call, uplo) = (handle.listed_call(count)?, triangle(trans, uplo));
        let (a, b) = (call.listed(a, beside(side, [m, n]), lda)?, call.listed(b, [m, n], ldb)?);
        call.turns([&a, &b]).try_for_each(|items| {
            let a = call.gather_for(alpha, &a, &items)?;
            let mut x = call.gather_for(alpha, &b, &items)?;
            blas::trsm(&call.queue, side, uplo, diag, alpha, applied(trans, a.view()), &mut x)?;
            Ok(b.scatter(&call.queue, &items, &x)?)
        })
    }

    /// getrf on an array of pointers.
    fn getrfBatched<S, D, C, Z>(
        handle: Handle, n: Size, a: Outs<T>, lda: Leading, pivots: Out<i32>, info: Out<i32>,
        count: Size,
    ) {
        let call = handle.listed_call(count)?;
        let a = call.listed(a, [n, n], lda)?;
        let mut pivots = (pivots.address != 0).then(|| call.columns(pivots, n)).transpose()?;
        let mut info = call.columns(info, 1)?;
        call.turns([&a]).try_for_each(|items| {
            let mut factors = a.gather(&call.queue, &items)?;
            let pivots = pivots.as_mut().map(|all| all.view_mut()?.items(items.clone()));
            let status = call.getrf(factors.view_mut(), pivots.transpose()?)?;
            a.scatter(&call.queue, &items, &factors)?;
            call.report(&status, info.view_mut()?.items(items)?)
        })
    }

    /// getrs on arrays of pointers. As in cuBLAS, this info is on the host. It gets -j if the j-th parameter
    /// after the handle is refused, and otherwise zero.
    fn getrsBatched<S, D, C, Z>(
        handle: Handle, trans: Operation, n: Size, nrhs: Size, a: Ins<T>, lda: Leading,
        pivots: In<i32>, b: Outs<T>, ldb: Leading, info: HostInfo, count: Size,
    ) {
        let (call, ()) = (handle.listed_call(count)?, info);
        let (a, pivots) = (call.listed(a, [n, n], lda)?, call.pivots(pivots, n)?);
        let b = call.listed(b, [n, nrhs], ldb)?;
        call.turns([&a, &b]).try_for_each(|items| {
            let (factors, mut x) = (a.gather(&call.queue, &items)?, b.gather(&call.queue, &items)?);
            let pivots = pivots.view()?.items(items.clone())?.typed()?;
            lapack::getrs(&call.queue, trans, &factors, pivots, &mut x)?;
            Ok(b.scatter(&call.queue, &items, &x)?)
        })
    }

    /// getri on arrays of pointers.
    fn getriBatched<S, D, C, Z>(
        handle: Handle, n: Size, a: Ins<T>, lda: Leading, pivots: In<i32>, c: Outs<T>, ldc: Leading,
        info: Out<i32>, count: Size,
    ) {
        let call = handle.listed_call(count)?;
        let (a, pivots) = (call.listed(a, [n, n], lda)?, call.pivots(pivots, n)?);
        let (c, mut info) = (call.listed(c, [n, n], ldc)?, call.columns(info, 1)?);
        call.turns([&a, &c]).try_for_each(|items| {
            let (factors, mut x) = (a.gather(&call.queue, &items)?, c.room(&call.queue, &items)?);
            let pivots = pivots.view()?.items(items.clone())?.typed()?;
            let status = lapack::getri(&call.queue, &factors, pivots, &mut x)?;
            c.scatter(&call.queue, &items, &x)?;
            call.report(&status, info.view_mut()?.items(items)?)
        })
    }
}
