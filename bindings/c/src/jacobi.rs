//! cuSOLVER's interface to its batched Jacobi methods. The solvers behind it are `heev` and `gesvd`, which always
//! iterate to working precision, sort their results and take their workspace from the memory pool.

use std::ffi::c_int;

use manymat::{Any, ViewMut, blas, lapack};

use crate::argument::{
    Double, HostOutput, In, Integer, Leading, Named, NewInteger, Out, Pointer, Size, arguments,
};
use crate::call::{Call, Operand, leading};
use crate::export::export;
use crate::handle::Handle;
use crate::options::{EigMode, FillMode};
use crate::status::{Failure, Result};

/// The workspace is never used, but some allocators refuse a size of zero.
const WORKSPACE_LEN: c_int = 1;

/// None of the parameters affects a solver, so this stores nothing.
pub struct Parameters;

arguments! {
    JacobiInfo(*const Parameters) -> () =
        |at, name| if at.is_null() { Err(Failure::null(name)) } else { Ok(()) };
}

type NewJacobiInfo = HostOutput<*const Parameters>;

impl Call {
    /// Matrices that follow each other without a gap, apart from the padding of their columns.
    fn consecutive(
        &self,
        pointer: Pointer,
        shape: [usize; 2],
        ld: Named<c_int>,
    ) -> Result<Operand> {
        self.matrices(pointer, shape, ld, (leading(ld, shape[0])? * shape[1]) as isize)
    }

    /// Extends the first `k` columns of the square matrices `q`, which are orthonormal, to a unitary matrix. The
    /// other columns are those of the Q in a QR factorisation of the first ones.
    fn complete_basis(&self, q: ViewMut<'_, Any>, k: usize) -> Result {
        let (dtype, order) = (q.view().dtype(), q.view().rows());
        if k == order {
            return Ok(());
        }
        let (given, mut rest) = q.split_at_col(k)?;
        let (mut factors, mut tau) =
            (self.temporary(dtype, [order, k])?, self.temporary(dtype, [k, 1])?);
        let mut whole = self.temporary(dtype, [order, order])?;
        // This can only fail for an item whose SVD has failed, and whose vectors are NaN.
        let _ =
            lapack::geqrf_into(&self.queue, given.view(), factors.view_mut()?, tau.view_mut()?)?;
        lapack::orgqr(&self.queue, factors.view()?, tau.view()?, whole.view_mut()?)?;
        Ok(blas::copy(&self.queue, whole.view()?.submatrix(.., k..)?, rest.view_mut())?)
    }
}

export! {
    /// Creates the parameters of syevjBatched, heevjBatched or gesvdjBatched.
    fn CreateSyevjInfo | CreateGesvdjInfo(params: NewJacobiInfo) {
        params.write(&Parameters);
        Ok(())
    }

    /// Destroys the parameters.
    fn DestroySyevjInfo | DestroyGesvdjInfo(params: JacobiInfo) {
        Ok(params)
    }

    /// Has no effect, because the solvers always converge to working precision.
    fn XsyevjSetTolerance | XgesvdjSetTolerance(params: JacobiInfo, tolerance: Double) {
        let _ = tolerance;
        Ok(params)
    }

    /// Has no effect, because the solvers always converge to working precision.
    fn XsyevjSetMaxSweeps | XgesvdjSetMaxSweeps(params: JacobiInfo, max_sweeps: Integer) {
        let _ = max_sweeps;
        Ok(params)
    }

    /// Has no effect, because the results are always sorted.
    fn XsyevjSetSortEig | XgesvdjSetSortEig(params: JacobiInfo, sorts: Integer) {
        let _ = sorts;
        Ok(params)
    }

    /// Checks the sizes, and gets the number of elements that work needs. That is always one.
    fn syevjBatched_bufferSize<S, D> | heevjBatched_bufferSize<C, Z>(
        handle: Handle, jobz: EigMode, uplo: FillMode, n: Size, a: In<T>, lda: Leading, w: In<R>,
        lwork: NewInteger, params: JacobiInfo, count: Size,
    ) {
        let _ = (handle, jobz, uplo, a, w, params, count);
        leading(lda, n)?;
        lwork.write(WORKSPACE_LEN);
        Ok(())
    }

    /// syev or heev with cuSOLVER's arguments. The matrices are lda n elements apart, and with
    /// MANYMAT_EIG_MODE_VECTOR the eigenvectors overwrite them. work is not used.
    fn syevjBatched<S, D> | heevjBatched<C, Z>(
        handle: Handle, jobz: EigMode, uplo: FillMode, n: Size, a: Out<T>, lda: Leading, w: Out<R>,
        work: Out<T>, lwork: Size, info: Out<i32>, params: JacobiInfo, count: Size,
    ) {
        let _ = (work, lwork, params);
        let (call, dtype) = (handle.call(count)?, a.dtype);
        let (mut a, mut w) = (call.consecutive(a, [n, n], lda)?, call.columns(w, n)?);
        let mut info = call.columns(info, 1)?;
        let status = if jobz {
            let mut copy = call.temporary(dtype, [n, n])?;
            blas::copy(&call.queue, a.view()?, copy.view_mut()?)?;
            lapack::heev(&call.queue, uplo, copy.view()?, w.view_mut()?, a.view_mut()?)
        } else {
            lapack::heev_values(&call.queue, uplo, a.view()?, w.view_mut()?)
        };
        call.report(&status?, info.view_mut()?)
    }

    /// Checks the sizes, and gets the number of elements that work needs. That is always one.
    fn gesvdjBatched_bufferSize<S, D, C, Z>(
        handle: Handle, jobz: EigMode, m: Size, n: Size, a: In<T>, lda: Leading, s: In<R>,
        u: In<T>, ldu: Leading, v: In<T>, ldv: Leading, lwork: NewInteger, params: JacobiInfo, count: Size,
    ) {
        let _ = (handle, a, s, u, v, params, count);
        leading(lda, m)?;
        if jobz {
            leading(ldu, m).and(leading(ldv, n))?;
        }
        lwork.write(WORKSPACE_LEN);
        Ok(())
    }

    /// The full singular value decomposition A = U diag(s) V^H with cuSOLVER's arguments. A is m by n, U is m by m,
    /// and V is n by n. Their matrices are lda n, ldu m and ldv n elements apart. A is not modified, and work is not
    /// used. With MANYMAT_EIG_MODE_NOVECTOR, U and V are ignored.
    fn gesvdjBatched<S, D, C, Z>(
        handle: Handle, jobz: EigMode, m: Size, n: Size, a: Out<T>, lda: Leading, s: Out<R>,
        u: Out<T>, ldu: Leading, v: Out<T>, ldv: Leading, work: Out<T>, lwork: Size, info: Out<i32>,
        params: JacobiInfo, count: Size,
    ) {
        let _ = (work, lwork, params);
        let (call, k) = (handle.call(count)?, m.min(n));
        let (a, mut s) = (call.consecutive(a, [m, n], lda)?, call.columns(s, k)?);
        let (mut info, a, s) = (call.columns(info, 1)?, a.view()?, s.view_mut()?);
        if !jobz {
            return call.report(&lapack::gesvd_values(&call.queue, a, s)?, info.view_mut()?);
        }
        let (mut u, mut v) = (call.consecutive(u, [m, m], ldu)?, call.consecutive(v, [n, n], ldv)?);
        let [thin_u, thin_v] = [u.view_mut()?, v.view_mut()?].map(|full| full.submatrix(.., ..k));
        let status = lapack::gesvd(&call.queue, a, s, thin_u?, thin_v?)?;
        call.complete_basis(u.view_mut()?, k)?;
        call.complete_basis(v.view_mut()?, k)?;
        call.report(&status, info.view_mut()?)
    }
}
