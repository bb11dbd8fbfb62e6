//! The strided batched LAPACK routines.

use manymat::lapack::{self, Status};
use manymat::{Any, ViewMut};

use crate::argument::{In, Leading, Out, Scalar, Size, Stride};
use crate::call::{Call, Operand};
use crate::export::export;
use crate::handle::Handle;
use crate::options::{EigMode, FillMode, Operation, SideMode, square_shape};
use crate::status::{Failure, Result};

fn check_at_most(name: &'static str, len: usize, max: usize) -> Result {
    if len > max {
        Err(Failure::invalid(name, format!("is {len}, but must be at most {max}")))
    } else {
        Ok(())
    }
}

impl Call {
    pub fn getrf<'a>(
        &self,
        a: ViewMut<'a, Any>,
        pivots: Option<ViewMut<'a, Any>>,
    ) -> Result<Status> {
        Ok(match pivots {
            Some(pivots) => lapack::getrf(&self.queue, a, pivots.typed()?),
            None => lapack::getrf_unpivoted(&self.queue, a),
        }?)
    }
}

export! {
    /// Cholesky factorisation A = L L^H or U^H U of a positive definite A. The factor overwrites the triangle
    /// uplo of A.
    fn potrfStridedBatched<S, D, C, Z>(
        handle: Handle, uplo: FillMode, n: Size, a: Out<T>, lda: Leading, stride_a: Stride,
        info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let mut a = call.matrices(a, [n, n], lda, stride_a)?;
        let mut info = call.columns(info, 1)?;
        call.report(&lapack::potrf(&call.queue, uplo, a.view_mut()?)?, info.view_mut()?)
    }

    /// Solves A X = B, given the Cholesky factor from potrf. X overwrites B.
    fn potrsStridedBatched<S, D, C, Z>(
        handle: Handle, uplo: FillMode, n: Size, nrhs: Size,
        a: In<T>, lda: Leading, stride_a: Stride, b: Out<T>, ldb: Leading, stride_b: Stride,
        count: Size,
    ) {
        let call = handle.call(count)?;
        let a = call.matrices(a, [n, n], lda, stride_a)?;
        let mut b = call.matrices(b, [n, nrhs], ldb, stride_b)?;
        Ok(lapack::potrs(&call.queue, uplo, a.view()?, b.view_mut()?)?)
    }

    /// Solves A X = B for a positive definite A, by potrf followed by potrs. The factor overwrites A, and X
    /// overwrites B.
    fn posvStridedBatched<S, D, C, Z>(
        handle: Handle, uplo: FillMode, n: Size, nrhs: Size,
        a: Out<T>, lda: Leading, stride_a: Stride, b: Out<T>, ldb: Leading, stride_b: Stride,
        info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let mut a = call.matrices(a, [n, n], lda, stride_a)?;
        let mut b = call.matrices(b, [n, nrhs], ldb, stride_b)?;
        let mut info = call.columns(info, 1)?;
        let status = lapack::posv(&call.queue, uplo, a.view_mut()?, b.view_mut()?)?;
        call.report(&status, info.view_mut()?)
    }

    /// LU factorisation P A = L U with partial pivoting. The factors overwrite A, and each item has n pivots. If
    /// pivots is null, the factorisation does not pivot.
    fn getrfStridedBatched<S, D, C, Z>(
        handle: Handle, n: Size, a: Out<T>, lda: Leading, stride_a: Stride, pivots: Out<i32>,
        info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let mut a = call.matrices(a, [n, n], lda, stride_a)?;
        let mut pivots = (pivots.address != 0).then(|| call.columns(pivots, n)).transpose()?;
        let mut info = call.columns(info, 1)?;
        let pivots = pivots.as_mut().map(Operand::view_mut).transpose()?;
        call.report(&call.getrf(a.view_mut()?, pivots)?, info.view_mut()?)
    }

    /// The same for an m by n A. Each item has min(m, n) pivots, and pivots must not be null.
    fn getrfRectangularStridedBatched<S, D, C, Z>(
        handle: Handle, m: Size, n: Size, a: Out<T>, lda: Leading, stride_a: Stride, pivots: Out<i32>,
        info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let mut a = call.matrices(a, [m, n], lda, stride_a)?;
        let (mut pivots, mut info) = (call.columns(pivots, m.min(n))?, call.columns(info, 1)?);
        call.report(&call.getrf(a.view_mut()?, Some(pivots.view_mut()?))?, info.view_mut()?)
    }

    /// Solves op(A) X = B, given the factors and pivots from getrf. X overwrites B. Pass null pivots if getrf did
    /// not pivot.
    fn getrsStridedBatched<S, D, C, Z>(
        handle: Handle, trans: Operation, n: Size, nrhs: Size,
        a: In<T>, lda: Leading, stride_a: Stride, pivots: In<i32>,
        b: Out<T>, ldb: Leading, stride_b: Stride, count: Size,
    ) {
        let call = handle.call(count)?;
        let a = call.matrices(a, [n, n], lda, stride_a)?;
        let pivots = call.pivots(pivots, n)?;
        let mut b = call.matrices(b, [n, nrhs], ldb, stride_b)?;
        Ok(lapack::getrs(&call.queue, trans, a.view()?, pivots.view()?.typed()?, b.view_mut()?)?)
    }

    /// Solves A X = B, by getrf followed by getrs. The factors overwrite A, and X overwrites B. pivots must not
    /// be null.
    fn gesvStridedBatched<S, D, C, Z>(
        handle: Handle, n: Size, nrhs: Size,
        a: Out<T>, lda: Leading, stride_a: Stride, pivots: Out<i32>,
        b: Out<T>, ldb: Leading, stride_b: Stride, info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let mut a = call.matrices(a, [n, n], lda, stride_a)?;
        let mut pivots = call.columns(pivots, n)?;
        let mut b = call.matrices(b, [n, nrhs], ldb, stride_b)?;
        let mut info = call.columns(info, 1)?;
        let (a, pivots) = (a.view_mut()?, pivots.view_mut()?.typed()?);
        call.report(&lapack::gesv(&call.queue, a, pivots, b.view_mut()?)?, info.view_mut()?)
    }

    /// Computes C = A^-1, given the factors and pivots from getrf. Pass null pivots if getrf did not pivot.
    fn getriStridedBatched<S, D, C, Z>(
        handle: Handle, n: Size, a: In<T>, lda: Leading, stride_a: Stride, pivots: In<i32>,
        c: Out<T>, ldc: Leading, stride_c: Stride, info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let a = call.matrices(a, [n, n], lda, stride_a)?;
        let pivots = call.pivots(pivots, n)?;
        let mut c = call.matrices(c, [n, n], ldc, stride_c)?;
        let mut info = call.columns(info, 1)?;
        let status = lapack::getri(&call.queue, a.view()?, pivots.view()?.typed()?, c.view_mut()?)?;
        call.report(&status, info.view_mut()?)
    }

    /// QR factorisation A = Q R of an m by n A. R and the Householder reflectors overwrite A, and each item has
    /// min(m, n) elements of tau.
    fn geqrfStridedBatched<S, D, C, Z>(
        handle: Handle, m: Size, n: Size, a: Out<T>, lda: Leading, stride_a: Stride, tau: Out<T>,
        info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let mut a = call.matrices(a, [m, n], lda, stride_a)?;
        let (mut tau, mut info) = (call.columns(tau, m.min(n))?, call.columns(info, 1)?);
        call.report(&lapack::geqrf(&call.queue, a.view_mut()?, tau.view_mut()?)?, info.view_mut()?)
    }

    /// Forms the first n columns of the m by m matrix Q, given its k reflectors from geqrf in A and tau.
    fn orgqrStridedBatched<S, D> | ungqrStridedBatched<C, Z>(
        handle: Handle, m: Size, n: Size, k: Size,
        a: In<T>, lda: Leading, stride_a: Stride, tau: In<T>,
        q: Out<T>, ldq: Leading, stride_q: Stride, count: Size,
    ) {
        check_at_most("n", n, m).and(check_at_most("k", k, m))?;
        let call = handle.call(count)?;
        let (a, tau) = (call.matrices(a, [m, k], lda, stride_a)?, call.columns(tau, k)?);
        let mut q = call.matrices(q, [m, n], ldq, stride_q)?;
        Ok(lapack::orgqr(&call.queue, a.view()?, tau.view()?, q.view_mut()?)?)
    }

    /// C = op(Q) C (left side) or C op(Q) (right side), where C is m by n. Q is given by its k reflectors from
    /// geqrf in A and tau.
    fn ormqrStridedBatched<S, D> | unmqrStridedBatched<C, Z>(
        handle: Handle, side: SideMode, trans: Operation, m: Size, n: Size, k: Size,
        a: In<T>, lda: Leading, stride_a: Stride, tau: In<T>,
        c: Out<T>, ldc: Leading, stride_c: Stride, count: Size,
    ) {
        let [order, _] = square_shape(side, [m, n]);
        check_at_most("k", k, order)?;
        let call = handle.call(count)?;
        let (a, tau) = (call.matrices(a, [order, k], lda, stride_a)?, call.columns(tau, k)?);
        let mut c = call.matrices(c, [m, n], ldc, stride_c)?;
        Ok(lapack::ormqr(&call.queue, side, trans, a.view()?, tau.view()?, c.view_mut()?)?)
    }

    /// Computes the least-squares solution of A X = B for an m by n A of full rank, or the minimum-norm solution
    /// if m < n. A is overwritten. B has max(m, n) rows, and X overwrites the first n of them.
    fn gelsStridedBatched<S, D, C, Z>(
        handle: Handle, m: Size, n: Size, nrhs: Size,
        a: Out<T>, lda: Leading, stride_a: Stride, b: Out<T>, ldb: Leading, stride_b: Stride,
        info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let mut a = call.matrices(a, [m, n], lda, stride_a)?;
        let mut b = call.matrices(b, [m.max(n), nrhs], ldb, stride_b)?;
        let mut info = call.columns(info, 1)?;
        call.report(&lapack::gels(&call.queue, a.view_mut()?, b.view_mut()?)?, info.view_mut()?)
    }

    /// Computes the minimum-norm least-squares solution of A X = B for an m by n A of any rank. A is overwritten.
    /// B has max(m, n) rows, and X overwrites the first n of them. Singular values up to rcond times the largest
    /// are treated as zero, and rank receives the number of the others for each item. A negative rcond selects
    /// the default: max(m, n) times the machine epsilon, capped in single precision at 1024 times the epsilon.
    fn gelsdStridedBatched<S, D, C, Z>(
        handle: Handle, m: Size, n: Size, nrhs: Size,
        a: Out<T>, lda: Leading, stride_a: Stride, b: Out<T>, ldb: Leading, stride_b: Stride,
        rcond: Scalar<R>, rank: Out<i32>, info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let mut a = call.matrices(a, [m, n], lda, stride_a)?;
        let mut b = call.matrices(b, [m.max(n), nrhs], ldb, stride_b)?;
        let (mut rank, mut info) = (call.columns(rank, 1)?, call.columns(info, 1)?);
        let rcond = if rcond.re < 0.0 { None } else { Some(rcond.re) };
        let (a, b, rank) = (a.view_mut()?, b.view_mut()?, rank.view_mut()?.typed()?);
        call.report(&lapack::gelsd(&call.queue, rcond, a, b, rank)?, info.view_mut()?)
    }

    /// Eigendecomposition A = Z diag(w) Z^H of a symmetric or Hermitian A. Only the triangle uplo of A is read.
    /// Each item has n eigenvalues w, in ascending order. With MANYMAT_EIG_MODE_NOVECTOR, Z is ignored.
    fn syevStridedBatched<S, D> | heevStridedBatched<C, Z>(
        handle: Handle, jobz: EigMode, uplo: FillMode, n: Size,
        a: In<T>, lda: Leading, stride_a: Stride, w: Out<R>,
        z: Out<T>, ldz: Leading, stride_z: Stride, info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let (a, mut w) = (call.matrices(a, [n, n], lda, stride_a)?, call.columns(w, n)?);
        let (mut info, a, w) = (call.columns(info, 1)?, a.view()?, w.view_mut()?);
        let status = if jobz {
            let mut z = call.matrices(z, [n, n], ldz, stride_z)?;
            lapack::heev(&call.queue, uplo, a, w, z.view_mut()?)
        } else {
            lapack::heev_values(&call.queue, uplo, a, w)
        };
        call.report(&status?, info.view_mut()?)
    }

    /// Thin singular value decomposition A = U diag(s) V^H of an m by n A. With k = min(m, n), each item has k
    /// singular values s in descending order, an m by k U and an n by k V. With MANYMAT_EIG_MODE_NOVECTOR, U and
    /// V are ignored.
    fn gesvdStridedBatched<S, D, C, Z>(
        handle: Handle, jobz: EigMode, m: Size, n: Size,
        a: In<T>, lda: Leading, stride_a: Stride, s: Out<R>,
        u: Out<T>, ldu: Leading, stride_u: Stride, v: Out<T>, ldv: Leading, stride_v: Stride,
        info: Out<i32>, count: Size,
    ) {
        let (call, k) = (handle.call(count)?, m.min(n));
        let (a, mut s) = (call.matrices(a, [m, n], lda, stride_a)?, call.columns(s, k)?);
        let (mut info, a, s) = (call.columns(info, 1)?, a.view()?, s.view_mut()?);
        let status = if jobz {
            let mut u = call.matrices(u, [m, k], ldu, stride_u)?;
            let mut v = call.matrices(v, [n, k], ldv, stride_v)?;
            lapack::gesvd(&call.queue, a, s, u.view_mut()?, v.view_mut()?)
        } else {
            lapack::gesvd_values(&call.queue, a, s)
        };
        call.report(&status?, info.view_mut()?)
    }
}
