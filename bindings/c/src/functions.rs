//! The strided batched routines for general eigenvalues, matrix functions and condition numbers.

use manymat::lapack::{self, Sign, Tolerance};

use crate::argument::{In, Integer, Leading, Out, Scalar, Size, Stride};
use crate::export::export;
use crate::handle::Handle;
use crate::options::{EigMode, FillMode, Norm, Operation, SideMode, square_shape};
use crate::status::Failure;

export! {
    /// Eigenvalues w and right eigenvectors V of a general A, which is not modified. Both are complex, even if A is
    /// real. Each vector has norm one. With MANYMAT_EIG_MODE_NOVECTOR, V is ignored.
    fn geevStridedBatched<S, D, C, Z>(
        handle: Handle, jobvr: EigMode, n: Size, a: In<T>, lda: Leading, stride_a: Stride, w: Out<W>,
        v: Out<W>, ldv: Leading, stride_v: Stride, info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let (a, mut w) = (call.matrices(a, [n, n], lda, stride_a)?, call.columns(w, n)?);
        let (mut info, a, w) = (call.columns(info, 1)?, a.view()?, w.view_mut()?);
        let status = if jobvr {
            let mut v = call.matrices(v, [n, n], ldv, stride_v)?;
            lapack::geev(&call.queue, a, w, v.view_mut()?)
        } else {
            lapack::geev_values(&call.queue, a, w)
        };
        call.report(&status?, info.view_mut()?)
    }

    /// Schur decomposition A = Z T Z^H, without modifying A. T and Z are real if A is. The n eigenvalues w are
    /// always complex.
    fn geesStridedBatched<S, D, C, Z>(
        handle: Handle, n: Size, a: In<T>, lda: Leading, stride_a: Stride, w: Out<W>,
        t: Out<T>, ldt: Leading, stride_t: Stride, z: Out<T>, ldz: Leading, stride_z: Stride,
        info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let (a, mut w) = (call.matrices(a, [n, n], lda, stride_a)?, call.columns(w, n)?);
        let (mut t, mut z) = (call.matrices(t, [n, n], ldt, stride_t)?, call.matrices(z, [n, n], ldz, stride_z)?);
        let mut info = call.columns(info, 1)?;
        let status = lapack::gees(&call.queue, a.view()?, w.view_mut()?, t.view_mut()?, z.view_mut()?)?;
        call.report(&status, info.view_mut()?)
    }

    /// Solves op(A) X + isgn X op(B) = C for Schur forms A and B of orders m and n, where isgn is 1 or -1. X
    /// overwrites C. info is 1 if there is no unique solution, and 2 if it overflows.
    fn trsylStridedBatched<S, D, C, Z>(
        handle: Handle, trana: Operation, tranb: Operation, isgn: Integer, m: Size, n: Size,
        a: In<T>, lda: Leading, stride_a: Stride, b: In<T>, ldb: Leading, stride_b: Stride,
        c: Out<T>, ldc: Leading, stride_c: Stride, info: Out<i32>, count: Size,
    ) {
        let sign = match isgn {
            1 => Sign::Plus,
            -1 => Sign::Minus,
            _ => return Err(Failure::invalid("isgn", format!("is {isgn}, but must be 1 or -1"))),
        };
        let call = handle.call(count)?;
        let (a, b) = (call.matrices(a, [m, m], lda, stride_a)?, call.matrices(b, [n, n], ldb, stride_b)?);
        let (mut c, mut info) = (call.matrices(c, [m, n], ldc, stride_c)?, call.columns(info, 1)?);
        let status = lapack::trsyl(&call.queue, trana, tranb, sign, a.view()?, b.view()?, c.view_mut()?)?;
        call.report(&status, info.view_mut()?)
    }

    /// Solves A Z = B Z diag(w) for a symmetric or Hermitian A and a positive definite B. Only their triangles uplo
    /// are read. Each item has n eigenvalues w in ascending order, and Z^H B Z is the identity.
    fn sygvStridedBatched<S, D> | hegvStridedBatched<C, Z>(
        handle: Handle, uplo: FillMode, n: Size,
        a: In<T>, lda: Leading, stride_a: Stride, b: In<T>, ldb: Leading, stride_b: Stride, w: Out<R>,
        z: Out<T>, ldz: Leading, stride_z: Stride, info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let (a, b) = (call.matrices(a, [n, n], lda, stride_a)?, call.matrices(b, [n, n], ldb, stride_b)?);
        let (mut w, mut z) = (call.columns(w, n)?, call.matrices(z, [n, n], ldz, stride_z)?);
        let mut info = call.columns(info, 1)?;
        let status = lapack::hegv(&call.queue, uplo, a.view()?, b.view()?, w.view_mut()?, z.view_mut()?)?;
        call.report(&status, info.view_mut()?)
    }

    /// Computes the n by m pseudo-inverse X of an m by n A. rcond is as for gelsd.
    fn pinvStridedBatched<S, D, C, Z>(
        handle: Handle, m: Size, n: Size, a: In<T>, lda: Leading, stride_a: Stride, rcond: Scalar<R>,
        x: Out<T>, ldx: Leading, stride_x: Stride, info: Out<i32>, count: Size,
    ) {
        let (call, rcond) = (handle.call(count)?, if rcond.re < 0.0 { None } else { Some(rcond.re) });
        let (a, mut x) = (call.matrices(a, [m, n], lda, stride_a)?, call.matrices(x, [n, m], ldx, stride_x)?);
        let mut info = call.columns(info, 1)?;
        call.report(&lapack::pinv(&call.queue, rcond, a.view()?, x.view_mut()?)?, info.view_mut()?)
    }

    /// Counts the singular values of an m by n A that exceed rcond times the largest. rcond is as for gelsd.
    fn matrixRankStridedBatched<S, D, C, Z>(
        handle: Handle, m: Size, n: Size, a: In<T>, lda: Leading, stride_a: Stride, rcond: Scalar<R>,
        rank: Out<i32>, info: Out<i32>, count: Size,
    ) {
        let tolerance = if rcond.re < 0.0 { Tolerance::Default } else { Tolerance::Relative(rcond.re) };
        let call = handle.call(count)?;
        let (a, mut rank) = (call.matrices(a, [m, n], lda, stride_a)?, call.columns(rank, 1)?);
        let (mut info, rank) = (call.columns(info, 1)?, rank.view_mut()?.typed()?);
        call.report(&lapack::matrix_rank(&call.queue, tolerance, a.view()?, rank)?, info.view_mut()?)
    }

    /// Computes the condition number of an m by n A, which must be square unless the norm is MANYMAT_NORM_TWO.
    fn condStridedBatched<S, D, C, Z>(
        handle: Handle, norm: Norm, m: Size, n: Size, a: In<T>, lda: Leading, stride_a: Stride,
        cond: Out<R>, info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let (a, mut cond) = (call.matrices(a, [m, n], lda, stride_a)?, call.columns(cond, 1)?);
        let mut info = call.columns(info, 1)?;
        call.report(&lapack::cond(&call.queue, norm, a.view()?, cond.view_mut()?)?, info.view_mut()?)
    }

    /// Computes the reciprocal condition number in the 1-norm or the infinity norm, given the factors from getrf
    /// and each item's norm anorm before that.
    fn geconStridedBatched<S, D, C, Z>(
        handle: Handle, norm: Norm, n: Size, a: In<T>, lda: Leading, stride_a: Stride, anorm: In<R>,
        rcond: Out<R>, info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let (a, anorm) = (call.matrices(a, [n, n], lda, stride_a)?, call.columns(anorm, 1)?);
        let (mut rcond, mut info) = (call.columns(rcond, 1)?, call.columns(info, 1)?);
        let status = lapack::gecon(&call.queue, norm, a.view()?, anorm.view()?, rcond.view_mut()?)?;
        call.report(&status, info.view_mut()?)
    }

    /// Polar decomposition of an m by n A, into an m by n U and a positive semidefinite P. That is A = P U with an
    /// m by m P (left side), or A = U P with an n by n P (right side).
    fn polarStridedBatched<S, D, C, Z>(
        handle: Handle, side: SideMode, m: Size, n: Size, a: In<T>, lda: Leading, stride_a: Stride,
        u: Out<T>, ldu: Leading, stride_u: Stride, p: Out<T>, ldp: Leading, stride_p: Stride,
        info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let (a, mut u) = (call.matrices(a, [m, n], lda, stride_a)?, call.matrices(u, [m, n], ldu, stride_u)?);
        let (mut p, mut info) = (call.matrices(p, square_shape(side, [m, n]), ldp, stride_p)?, call.columns(info, 1)?);
        let status = lapack::polar(&call.queue, side, a.view()?, u.view_mut()?, p.view_mut()?)?;
        call.report(&status, info.view_mut()?)
    }

    /// Computes the matrix exponential X of A.
    fn expmStridedBatched<S, D, C, Z>(
        handle: Handle, n: Size, a: In<T>, lda: Leading, stride_a: Stride,
        x: Out<T>, ldx: Leading, stride_x: Stride, info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let (a, mut x) = (call.matrices(a, [n, n], lda, stride_a)?, call.matrices(x, [n, n], ldx, stride_x)?);
        let mut info = call.columns(info, 1)?;
        call.report(&lapack::expm(&call.queue, a.view()?, x.view_mut()?)?, info.view_mut()?)
    }

    /// Computes the principal square root X of A. A real A with a negative eigenvalue fails.
    fn sqrtmStridedBatched<S, D, C, Z>(
        handle: Handle, n: Size, a: In<T>, lda: Leading, stride_a: Stride,
        x: Out<T>, ldx: Leading, stride_x: Stride, info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let (a, mut x) = (call.matrices(a, [n, n], lda, stride_a)?, call.matrices(x, [n, n], ldx, stride_x)?);
        let mut info = call.columns(info, 1)?;
        call.report(&lapack::sqrtm(&call.queue, a.view()?, x.view_mut()?)?, info.view_mut()?)
    }

    /// Computes X = A^k. For a negative k, a singular A fails.
    fn matrixPowerStridedBatched<S, D, C, Z>(
        handle: Handle, n: Size, k: Integer, a: In<T>, lda: Leading, stride_a: Stride,
        x: Out<T>, ldx: Leading, stride_x: Stride, info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let (a, mut x) = (call.matrices(a, [n, n], lda, stride_a)?, call.matrices(x, [n, n], ldx, stride_x)?);
        let mut info = call.columns(info, 1)?;
        call.report(&lapack::matrix_power(&call.queue, k, a.view()?, x.view_mut()?)?, info.view_mut()?)
    }

    /// Turns the Cholesky factor in the triangle uplo of A into that of the matrix plus x x^H.
    fn choleskyUpdateStridedBatched<S, D, C, Z>(
        handle: Handle, uplo: FillMode, n: Size, a: Out<T>, lda: Leading, stride_a: Stride,
        x: In<T>, stride_x: Stride, info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let (mut a, x) = (call.matrices(a, [n, n], lda, stride_a)?, call.vectors(x, n, 1, stride_x)?);
        let mut info = call.columns(info, 1)?;
        call.report(&lapack::cholesky_update(&call.queue, uplo, a.view_mut()?, x.view()?)?, info.view_mut()?)
    }

    /// The same for the matrix minus x x^H, which fails if that is not positive definite.
    fn choleskyDowndateStridedBatched<S, D, C, Z>(
        handle: Handle, uplo: FillMode, n: Size, a: Out<T>, lda: Leading, stride_a: Stride,
        x: In<T>, stride_x: Stride, info: Out<i32>, count: Size,
    ) {
        let call = handle.call(count)?;
        let (mut a, x) = (call.matrices(a, [n, n], lda, stride_a)?, call.vectors(x, n, 1, stride_x)?);
        let mut info = call.columns(info, 1)?;
        call.report(&lapack::cholesky_downdate(&call.queue, uplo, a.view_mut()?, x.view()?)?, info.view_mut()?)
    }
}
