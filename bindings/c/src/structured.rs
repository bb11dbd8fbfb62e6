//! The strided batched routines for banded and indefinite matrices, and QR with pivoting.

use manymat::lapack;

use crate::argument::{In, Leading, Out, Size, Stride};
use crate::export::export;
use crate::handle::Handle;
use crate::options::{FillMode, Operation};

export! {
    /// Solves a tridiagonal system with partial pivoting. d has n elements, and dl and du have n - 1. They are not
    /// modified, and the strides between their items may be zero. X overwrites B.
    fn gtsvStridedBatched<S, D, C, Z>(
        handle: Handle, n: Size, nrhs: Size, dl: In<T>, stride_dl: Stride, d: In<T>, stride_d: Stride,
        du: In<T>, stride_du: Stride, b: Out<T>, ldb: Leading, stride_b: Stride, info: Out<i32>, count: Size,
    ) {
        let (call, beside) = (handle.call(count)?, n.saturating_sub(1));
        let (dl, du) = (call.vectors(dl, beside, 1, stride_dl)?, call.vectors(du, beside, 1, stride_du)?);
        let (d, mut b) = (call.vectors(d, n, 1, stride_d)?, call.matrices(b, [n, nrhs], ldb, stride_b)?);
        let mut info = call.columns(info, 1)?;
        let status = lapack::gtsv(&call.queue, dl.view()?, d.view()?, du.view()?, b.view_mut()?)?;
        call.report(&status, info.view_mut()?)
    }

    /// Solves a positive definite tridiagonal system with the diagonal d and the subdiagonal e, which are not
    /// modified. d has the same type as e, and its imaginary parts are ignored. X overwrites B.
    fn ptsvStridedBatched<S, D, C, Z>(
        handle: Handle, n: Size, nrhs: Size, d: In<T>, stride_d: Stride, e: In<T>, stride_e: Stride,
        b: Out<T>, ldb: Leading, stride_b: Stride, info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let (d, e) = (call.vectors(d, n, 1, stride_d)?, call.vectors(e, n.saturating_sub(1), 1, stride_e)?);
        let (mut b, mut info) = (call.matrices(b, [n, nrhs], ldb, stride_b)?, call.columns(info, 1)?);
        call.report(&lapack::ptsv(&call.queue, d.view()?, e.view()?, b.view_mut()?)?, info.view_mut()?)
    }

    /// LU factorisation with partial pivoting of an n by n matrix with kl subdiagonals and ku superdiagonals. AB
    /// is in LAPACK's band storage with 2 kl + ku + 1 rows, and the factors overwrite it.
    fn gbtrfStridedBatched<S, D, C, Z>(
        handle: Handle, n: Size, kl: Size, ku: Size, ab: Out<T>, ldab: Leading, stride_ab: Stride,
        pivots: Out<i32>, info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let mut ab = call.matrices(ab, [2 * kl + ku + 1, n], ldab, stride_ab)?;
        let (mut pivots, mut info) = (call.columns(pivots, n)?, call.columns(info, 1)?);
        let status = lapack::gbtrf(&call.queue, kl, ku, ab.view_mut()?, pivots.view_mut()?.typed()?)?;
        call.report(&status, info.view_mut()?)
    }

    /// Solves op(A) X = B, given the factors and pivots from gbtrf. X overwrites B.
    fn gbtrsStridedBatched<S, D, C, Z>(
        handle: Handle, trans: Operation, n: Size, kl: Size, ku: Size, nrhs: Size,
        ab: In<T>, ldab: Leading, stride_ab: Stride, pivots: In<i32>,
        b: Out<T>, ldb: Leading, stride_b: Stride, count: Size,
    ) {
        let call = handle.call(count)?;
        let ab = call.matrices(ab, [2 * kl + ku + 1, n], ldab, stride_ab)?;
        let (pivots, mut b) = (call.columns(pivots, n)?, call.matrices(b, [n, nrhs], ldb, stride_b)?);
        Ok(lapack::gbtrs(&call.queue, trans, kl, ku, ab.view()?, pivots.view()?.typed()?, b.view_mut()?)?)
    }

    /// Solves A X = B, by gbtrf followed by gbtrs. The factors overwrite AB, and X overwrites B.
    fn gbsvStridedBatched<S, D, C, Z>(
        handle: Handle, n: Size, kl: Size, ku: Size, nrhs: Size,
        ab: Out<T>, ldab: Leading, stride_ab: Stride, pivots: Out<i32>,
        b: Out<T>, ldb: Leading, stride_b: Stride, info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let mut ab = call.matrices(ab, [2 * kl + ku + 1, n], ldab, stride_ab)?;
        let (mut pivots, mut b) = (call.columns(pivots, n)?, call.matrices(b, [n, nrhs], ldb, stride_b)?);
        let (mut info, pivots) = (call.columns(info, 1)?, pivots.view_mut()?.typed()?);
        call.report(&lapack::gbsv(&call.queue, kl, ku, ab.view_mut()?, pivots, b.view_mut()?)?, info.view_mut()?)
    }

    /// Cholesky factorisation of a positive definite matrix with kd diagonals on each side. AB has its triangle
    /// uplo in LAPACK's band storage with kd + 1 rows, and the factor overwrites it.
    fn pbtrfStridedBatched<S, D, C, Z>(
        handle: Handle, uplo: FillMode, n: Size, kd: Size, ab: Out<T>, ldab: Leading, stride_ab: Stride,
        info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let (mut ab, mut info) = (call.matrices(ab, [kd + 1, n], ldab, stride_ab)?, call.columns(info, 1)?);
        call.report(&lapack::pbtrf(&call.queue, uplo, ab.view_mut()?)?, info.view_mut()?)
    }

    /// Solves A X = B, given the factor from pbtrf. X overwrites B.
    fn pbtrsStridedBatched<S, D, C, Z>(
        handle: Handle, uplo: FillMode, n: Size, kd: Size, nrhs: Size,
        ab: In<T>, ldab: Leading, stride_ab: Stride, b: Out<T>, ldb: Leading, stride_b: Stride, count: Size,
    ) {
        let call = handle.call(count)?;
        let ab = call.matrices(ab, [kd + 1, n], ldab, stride_ab)?;
        let mut b = call.matrices(b, [n, nrhs], ldb, stride_b)?;
        Ok(lapack::pbtrs(&call.queue, uplo, ab.view()?, b.view_mut()?)?)
    }

    /// Solves A X = B, by pbtrf followed by pbtrs. The factor overwrites AB, and X overwrites B.
    fn pbsvStridedBatched<S, D, C, Z>(
        handle: Handle, uplo: FillMode, n: Size, kd: Size, nrhs: Size,
        ab: Out<T>, ldab: Leading, stride_ab: Stride, b: Out<T>, ldb: Leading, stride_b: Stride,
        info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let mut ab = call.matrices(ab, [kd + 1, n], ldab, stride_ab)?;
        let (mut b, mut info) = (call.matrices(b, [n, nrhs], ldb, stride_b)?, call.columns(info, 1)?);
        call.report(&lapack::pbsv(&call.queue, uplo, ab.view_mut()?, b.view_mut()?)?, info.view_mut()?)
    }

    /// Factorisation A = L D L^T or U D U^T of a symmetric A with Bunch-Kaufman pivoting. The factors overwrite the
    /// triangle uplo of A, and each item has n pivots.
    fn sytrfStridedBatched<S, D, C, Z>(
        handle: Handle, uplo: FillMode, n: Size, a: Out<T>, lda: Leading, stride_a: Stride, pivots: Out<i32>,
        info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let (mut a, mut pivots) = (call.matrices(a, [n, n], lda, stride_a)?, call.columns(pivots, n)?);
        let (mut info, pivots) = (call.columns(info, 1)?, pivots.view_mut()?.typed()?);
        call.report(&lapack::sytrf(&call.queue, uplo, a.view_mut()?, pivots)?, info.view_mut()?)
    }

    /// Solves A X = B, given the factors and pivots from sytrf. X overwrites B.
    fn sytrsStridedBatched<S, D, C, Z>(
        handle: Handle, uplo: FillMode, n: Size, nrhs: Size, a: In<T>, lda: Leading, stride_a: Stride,
        pivots: In<i32>, b: Out<T>, ldb: Leading, stride_b: Stride, count: Size,
    ) {
        let call = handle.call(count)?;
        let (a, pivots) = (call.matrices(a, [n, n], lda, stride_a)?, call.columns(pivots, n)?);
        let mut b = call.matrices(b, [n, nrhs], ldb, stride_b)?;
        Ok(lapack::sytrs(&call.queue, uplo, a.view()?, pivots.view()?.typed()?, b.view_mut()?)?)
    }

    /// The same as sytrf for a Hermitian A.
    fn hetrfStridedBatched<C, Z>(
        handle: Handle, uplo: FillMode, n: Size, a: Out<T>, lda: Leading, stride_a: Stride, pivots: Out<i32>,
        info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let (mut a, mut pivots) = (call.matrices(a, [n, n], lda, stride_a)?, call.columns(pivots, n)?);
        let (mut info, pivots) = (call.columns(info, 1)?, pivots.view_mut()?.typed()?);
        call.report(&lapack::hetrf(&call.queue, uplo, a.view_mut()?, pivots)?, info.view_mut()?)
    }

    /// Solves A X = B, given the factors and pivots from hetrf. X overwrites B.
    fn hetrsStridedBatched<C, Z>(
        handle: Handle, uplo: FillMode, n: Size, nrhs: Size, a: In<T>, lda: Leading, stride_a: Stride,
        pivots: In<i32>, b: Out<T>, ldb: Leading, stride_b: Stride, count: Size,
    ) {
        let call = handle.call(count)?;
        let (a, pivots) = (call.matrices(a, [n, n], lda, stride_a)?, call.columns(pivots, n)?);
        let mut b = call.matrices(b, [n, nrhs], ldb, stride_b)?;
        Ok(lapack::hetrs(&call.queue, uplo, a.view()?, pivots.view()?.typed()?, b.view_mut()?)?)
    }

    /// QR factorisation with column pivoting, A P = Q R, whose factors are stored as by geqrf. jpvt gets the n
    /// columns of A in the order of A P, counted from one. Unlike in LAPACK, it is only an output.
    fn geqp3StridedBatched<S, D, C, Z>(
        handle: Handle, m: Size, n: Size, a: Out<T>, lda: Leading, stride_a: Stride, jpvt: Out<i32>,
        tau: Out<T>, info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let (mut a, mut jpvt) = (call.matrices(a, [m, n], lda, stride_a)?, call.columns(jpvt, n)?);
        let (mut tau, mut info) = (call.columns(tau, m.min(n))?, call.columns(info, 1)?);
        let status = lapack::geqp3(&call.queue, a.view_mut()?, jpvt.view_mut()?.typed()?, tau.view_mut()?)?;
        call.report(&status, info.view_mut()?)
    }
}
