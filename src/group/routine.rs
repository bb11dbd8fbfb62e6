use crate::lapack::Op;
use crate::ops::Reduction;
use crate::plan::group::{Descriptor, Kind};
use crate::problem::blas::Structure;
use crate::{Diag, Side, Uplo};

/// One function that a kernel can call, with its sizes and options.
///
/// Each constructor's description shows the call, with `f` as the function's name. Scalars are `mm_number`s, matrices
/// are `mm_matrix`es in global or local memory, and vectors are single columns. If a matrix is larger than described,
/// the routine uses its top left block. For a transpose or a conjugate, pass `mm_t(a)` or `mm_conj(a)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Routine(pub(super) Descriptor);

impl Routine {
    fn elementwise(kind: Kind, shape: [usize; 2]) -> Self {
        Self(Descriptor::new(kind, [shape; 3]))
    }

    /// A routine with a square A on the given `side` of a B of shape `b`.
    fn one_sided(kind: Kind, structure: Structure, side: Side, uplo: Uplo, b: [usize; 2]) -> Self {
        let order = b[usize::from(side == Side::Right)];
        Self(Descriptor { side, uplo, structure, ..Descriptor::new(kind, [[order; 2], b, b]) })
    }

    fn rank_update(kind: Kind, structure: Structure, uplo: Uplo, [n, k]: [usize; 2]) -> Self {
        let option = if kind == Kind::RankK { 1 } else { 2 };
        let shapes = [[n, k], [n, k], [n, n]];
        Self(Descriptor { uplo, structure, option, ..Descriptor::new(kind, shapes) })
    }

    fn reduce(side: Side, reduction: Reduction, shape: [usize; 2]) -> Self {
        let option = reduction as usize;
        Self(Descriptor { side, option, ..Descriptor::new(Kind::Reduce, [shape; 3]) })
    }

    /// `mm_matrix m = f(team)`: the team's own matrix in local memory. Every call returns the same one, and its initial
    /// contents are unspecified. A column of it can hold pivots.
    pub fn local(rows: usize, cols: usize) -> Self {
        Self::elementwise(Kind::Local, [rows, cols])
    }

    /// `f(team, value, y)`: every element of Y becomes `value`.
    pub fn fill(rows: usize, cols: usize) -> Self {
        Self::elementwise(Kind::Fill, [rows, cols])
    }

    /// `f(team, x, y)`: Y = X.
    pub fn copy(rows: usize, cols: usize) -> Self {
        Self::elementwise(Kind::Copy, [rows, cols])
    }

    /// `f(team, alpha, y)`: Y = α·Y.
    pub fn scal(rows: usize, cols: usize) -> Self {
        Self::elementwise(Kind::Scal, [rows, cols])
    }

    /// `f(team, alpha, x, y)`: Y = α·X + Y.
    pub fn axpy(rows: usize, cols: usize) -> Self {
        Self::elementwise(Kind::Axpy, [rows, cols])
    }

    /// `f(team, x, y, z)`: Z is the elementwise product of X and Y. It may be the same matrix as either.
    pub fn hadamard(rows: usize, cols: usize) -> Self {
        Self::elementwise(Kind::Hadamard, [rows, cols])
    }

    /// `mm_number sum = f(team, x, y)`: the sum of the elementwise product, without conjugation. Every work-item gets
    /// the result.
    pub fn dot(rows: usize, cols: usize) -> Self {
        Self::elementwise(Kind::Dot, [rows, cols])
    }

    /// `f(team, x, y)`: reduces each row of X to one element of the column Y.
    pub fn reduce_rows(reduction: Reduction, rows: usize, cols: usize) -> Self {
        Self::reduce(Side::Right, reduction, [rows, cols])
    }

    /// `f(team, x, y)`: reduces each column of X to one element of the row Y.
    pub fn reduce_cols(reduction: Reduction, rows: usize, cols: usize) -> Self {
        Self::reduce(Side::Left, reduction, [rows, cols])
    }

    /// `f(team, alpha, a, x, beta, y)`: y = α·A·x + β·y, for an A of m×n.
    pub fn gemv(m: usize, n: usize) -> Self {
        Self::gemm(m, 1, n)
    }

    /// Like [`gemv`](Self::gemv), for a symmetric A of which the `uplo` triangle is stored.
    pub fn symv(uplo: Uplo, n: usize) -> Self {
        Self::symm(Side::Left, uplo, n, 1)
    }

    /// Like [`gemv`](Self::gemv), for a Hermitian A of which the `uplo` triangle is stored.
    pub fn hemv(uplo: Uplo, n: usize) -> Self {
        Self::hemm(Side::Left, uplo, n, 1)
    }

    /// `f(team, alpha, a, x)`: x = α·A·x in place, for a triangular A.
    pub fn trmv(uplo: Uplo, diag: Diag, n: usize) -> Self {
        Self::trmm(Side::Left, uplo, diag, n, 1)
    }

    /// `f(team, alpha, x, y, a)`: A = α·x·yᵀ + A, for an A of m×n.
    pub fn ger(m: usize, n: usize) -> Self {
        Self(Descriptor::new(Kind::Ger, [[m, 1], [1, n], [m, n]]))
    }

    /// `f(team, alpha, a, b, beta, c)`: C = α·A·B + β·C, for an A of m×k and a B of k×n.
    pub fn gemm(m: usize, n: usize, k: usize) -> Self {
        Self(Descriptor::new(Kind::Product, [[m, k], [k, n], [m, n]]))
    }

    /// `f(team, alpha, a, b, beta, c)`: [`symm`](crate::blas::symm), for a C of m×n.
    pub fn symm(side: Side, uplo: Uplo, m: usize, n: usize) -> Self {
        Self::one_sided(Kind::Product, Structure::Symmetric, side, uplo, [m, n])
    }

    /// `f(team, alpha, a, b, beta, c)`: [`hemm`](crate::blas::hemm), for a C of m×n.
    pub fn hemm(side: Side, uplo: Uplo, m: usize, n: usize) -> Self {
        Self::one_sided(Kind::Product, Structure::Hermitian, side, uplo, [m, n])
    }

    /// `f(team, alpha, a, b)`: [`trmm`](crate::blas::trmm) in place, for a B of m×n.
    pub fn trmm(side: Side, uplo: Uplo, diag: Diag, m: usize, n: usize) -> Self {
        Self::one_sided(Kind::Trmm, diag.into(), side, uplo, [m, n])
    }

    /// `f(team, alpha, a, beta, c)`: [`syrk`](crate::blas::syrk), for an A of n×k.
    pub fn syrk(uplo: Uplo, n: usize, k: usize) -> Self {
        Self::rank_update(Kind::RankK, Structure::Symmetric, uplo, [n, k])
    }

    /// `f(team, alpha, a, beta, c)`: [`herk`](crate::blas::herk), for an A of n×k. Only the real parts of
    /// α and β are used.
    pub fn herk(uplo: Uplo, n: usize, k: usize) -> Self {
        Self::rank_update(Kind::RankK, Structure::Hermitian, uplo, [n, k])
    }

    /// `f(team, alpha, a, b, beta, c)`: [`syr2k`](crate::blas::syr2k), for an A and a B of n×k.
    pub fn syr2k(uplo: Uplo, n: usize, k: usize) -> Self {
        Self::rank_update(Kind::Rank2k, Structure::Symmetric, uplo, [n, k])
    }

    /// `f(team, alpha, a, b, beta, c)`: [`her2k`](crate::blas::her2k), for an A and a B of n×k. Only the
    /// real part of β is used.
    pub fn her2k(uplo: Uplo, n: usize, k: usize) -> Self {
        Self::rank_update(Kind::Rank2k, Structure::Hermitian, uplo, [n, k])
    }

    /// `f(team, alpha, a, b)`: [`trsm`](crate::blas::trsm), for a B of m×n.
    pub fn trsm(side: Side, uplo: Uplo, diag: Diag, m: usize, n: usize) -> Self {
        Self::one_sided(Kind::Trsm, diag.into(), side, uplo, [m, n])
    }

    /// `int info = f(team, a)`: [`potrf`](crate::lapack::potrf). Every work-item gets the status.
    pub fn potrf(uplo: Uplo, n: usize) -> Self {
        Self(Descriptor { uplo, ..Descriptor::new(Kind::Potrf, [[n, n]; 3]) })
    }

    /// `f(team, factor, b)`: [`potrs`](crate::lapack::potrs), for a B of n×`nrhs`.
    pub fn potrs(uplo: Uplo, n: usize, nrhs: usize) -> Self {
        Self::one_sided(Kind::Potrs, Structure::General, Side::Left, uplo, [n, nrhs])
    }

    /// `int info = f(team, a, pivots)`: [`getrf`](crate::lapack::getrf), for an A of m×n. The pivots are a
    /// view of `i32` or a [`local`](Self::local) column. Every work-item gets the status.
    pub fn getrf(m: usize, n: usize) -> Self {
        Self(Descriptor::new(Kind::Getrf, [[m, n], [m.min(n), 1], [m, n]]))
    }

    /// `f(team, factors, pivots, b)`: [`getrs`](crate::lapack::getrs), for a B of n×`nrhs`.
    pub fn getrs(op: Op, n: usize, nrhs: usize) -> Self {
        let descriptor = Descriptor::new(Kind::Getrs, [[n, n], [n, 1], [n, nrhs]]);
        Self(Descriptor { option: op as usize, ..descriptor })
    }

    /// `mm_number det = f(team, a)`: the determinant. Every work-item gets the result.
    ///
    /// This and the following routines work on a copy of A in local memory, and do not modify A.
    pub fn det(n: usize) -> Self {
        Self::elementwise(Kind::Det, [n, n])
    }

    /// `mm_real logarithm = f(team, a, &sign)`: the logarithm of the determinant's modulus, and its sign as an
    /// `mm_number`. Every work-item gets both.
    pub fn slogdet(n: usize) -> Self {
        Self::elementwise(Kind::Slogdet, [n, n])
    }

    /// `int info = f(team, a, x)`: X is the inverse of A, or NaN if the status is not zero.
    pub fn invert(n: usize) -> Self {
        Self::elementwise(Kind::Invert, [n, n])
    }

    /// `f(team, a, q, r)`: the thin QR factorisation of an A of m×n.
    pub fn qr(m: usize, n: usize) -> Self {
        Self::elementwise(Kind::Qr, [m, n])
    }

    /// `int info = f(team, a, values, vectors)`: the ascending eigenvalues and the eigenvectors of a Hermitian A, of
    /// which the `uplo` triangle is stored. The values are a column of `mm_number`s.
    pub fn eigh(uplo: Uplo, n: usize) -> Self {
        Self(Descriptor { uplo, ..Descriptor::new(Kind::Eigh, [[n, n]; 3]) })
    }

    /// `int info = f(team, a, u, values, vh)`: the thin SVD of an A of m×n. The values are a descending column of
    /// `mm_number`s.
    pub fn svd(m: usize, n: usize) -> Self {
        Self::elementwise(Kind::Svd, [m, n])
    }

    /// `int info = f(team, rcond, a, b, x)`: the X of least norm that minimises ‖A·X − B‖, for an A of m×n and a B of
    /// m×`nrhs`. Singular values up to the `mm_real` `rcond` times the largest count as zero.
    pub fn lstsq(m: usize, n: usize, nrhs: usize) -> Self {
        Self(Descriptor::new(Kind::Lstsq, [[m, n], [m, nrhs], [n, nrhs]]))
    }

    /// Splits the routine among the [teams of an item](super::Routines::teams_per_item). Each computes its own part of
    /// the result, which must be in global memory, and they do not wait for each other. `dot` and the factorisations
    /// cannot be shared.
    pub fn shared(self) -> Self {
        Self(Descriptor { is_shared: true, ..self.0 })
    }

    /// Makes a product read its operands directly from global memory, so that it needs no workspace to stage them in.
    pub fn unstaged(self) -> Self {
        Self(Descriptor { may_stage: false, ..self.0 })
    }
}
