use crate::lapack::Op;
use crate::ops::Reduction;
use crate::plan::group::{Form, Recipe};
use crate::problem::blas::Structure;
use crate::{Diag, Side, Uplo};

/// One function for a kernel to call, with its sizes and options.
///
/// Each constructor shows the call, under the name `f`. Scalars are `mm_number`s, matrices are `mm_matrix`es
/// in global or local memory, and vectors are columns. A matrix may be larger than was described: its top
/// left block is meant. For a transpose or a conjugate, pass `mm_t(a)` or `mm_conj(a)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Routine(pub(super) Recipe);

impl Routine {
    fn alike(form: Form, shape: [usize; 2]) -> Self {
        Self(Recipe::new(form, [shape; 3]))
    }

    /// For an A beside a B of m×n.
    fn beside(form: Form, structure: Structure, side: Side, uplo: Uplo, b: [usize; 2]) -> Self {
        let order = b[usize::from(side == Side::Right)];
        Self(Recipe { side, uplo, structure, ..Recipe::new(form, [[order; 2], b, b]) })
    }

    fn rank_update(form: Form, structure: Structure, uplo: Uplo, [n, k]: [usize; 2]) -> Self {
        let option = if form == Form::RankK { 1 } else { 2 };
        Self(Recipe { uplo, structure, option, ..Recipe::new(form, [[n, k], [n, k], [n, n]]) })
    }

    fn reduce(side: Side, reduction: Reduction, shape: [usize; 2]) -> Self {
        Self(Recipe { side, option: reduction as usize, ..Recipe::new(Form::Reduce, [shape; 3]) })
    }

    /// `mm_matrix m = f(team)`: a matrix of the team's own in local memory, the same at each call. What it
    /// holds at first is unspecified. A column of it can hold pivots.
    pub fn local(rows: usize, cols: usize) -> Self {
        Self::alike(Form::Local, [rows, cols])
    }

    /// `f(team, value, y)`: every element of Y becomes `value`.
    pub fn fill(rows: usize, cols: usize) -> Self {
        Self::alike(Form::Fill, [rows, cols])
    }

    /// `f(team, x, y)`: Y = X.
    pub fn copy(rows: usize, cols: usize) -> Self {
        Self::alike(Form::Copy, [rows, cols])
    }

    /// `f(team, alpha, y)`: Y = α·Y.
    pub fn scal(rows: usize, cols: usize) -> Self {
        Self::alike(Form::Scal, [rows, cols])
    }

    /// `f(team, alpha, x, y)`: Y = α·X + Y.
    pub fn axpy(rows: usize, cols: usize) -> Self {
        Self::alike(Form::Axpy, [rows, cols])
    }

    /// `f(team, x, y, z)`: Z gets the products of matching elements. It may be X or Y.
    pub fn hadamard(rows: usize, cols: usize) -> Self {
        Self::alike(Form::Hadamard, [rows, cols])
    }

    /// `mm_number sum = f(team, x, y)`: the sum of the products of matching elements, in every work-item.
    /// Nothing is conjugated.
    pub fn dot(rows: usize, cols: usize) -> Self {
        Self::alike(Form::Dot, [rows, cols])
    }

    /// `f(team, x, y)`: the column Y gets each row of X, reduced.
    pub fn reduce_rows(reduction: Reduction, rows: usize, cols: usize) -> Self {
        Self::reduce(Side::Right, reduction, [rows, cols])
    }

    /// `f(team, x, y)`: the row Y gets each column of X, reduced.
    pub fn reduce_cols(reduction: Reduction, rows: usize, cols: usize) -> Self {
        Self::reduce(Side::Left, reduction, [rows, cols])
    }

    /// `f(team, alpha, a, x, beta, y)`: y = α·A·x + β·y, for an A of m×n.
    pub fn gemv(m: usize, n: usize) -> Self {
        Self::gemm(m, 1, n)
    }

    /// The same for a symmetric A, of which `uplo` is stored.
    pub fn symv(uplo: Uplo, n: usize) -> Self {
        Self::symm(Side::Left, uplo, n, 1)
    }

    /// The same for a Hermitian A.
    pub fn hemv(uplo: Uplo, n: usize) -> Self {
        Self::hemm(Side::Left, uplo, n, 1)
    }

    /// `f(team, alpha, a, x)`: x = α·A·x in place, for a triangular A.
    pub fn trmv(uplo: Uplo, diag: Diag, n: usize) -> Self {
        Self::trmm(Side::Left, uplo, diag, n, 1)
    }

    /// `f(team, alpha, x, y, a)`: A = α·x·yᵀ + A, for an A of m×n.
    pub fn ger(m: usize, n: usize) -> Self {
        Self(Recipe::new(Form::Ger, [[m, 1], [1, n], [m, n]]))
    }

    /// `f(team, alpha, a, b, beta, c)`: C = α·A·B + β·C, for a C of m×n and sums of k terms.
    pub fn gemm(m: usize, n: usize, k: usize) -> Self {
        Self(Recipe::new(Form::Product, [[m, k], [k, n], [m, n]]))
    }

    /// `f(team, alpha, a, b, beta, c)`: [`symm`](crate::blas::symm), for a C of m×n.
    pub fn symm(side: Side, uplo: Uplo, m: usize, n: usize) -> Self {
        Self::beside(Form::Product, Structure::Symmetric, side, uplo, [m, n])
    }

    /// `f(team, alpha, a, b, beta, c)`: [`hemm`](crate::blas::hemm), for a C of m×n.
    pub fn hemm(side: Side, uplo: Uplo, m: usize, n: usize) -> Self {
        Self::beside(Form::Product, Structure::Hermitian, side, uplo, [m, n])
    }

    /// `f(team, alpha, a, b)`: [`trmm`](crate::blas::trmm) in place, for a B of m×n.
    pub fn trmm(side: Side, uplo: Uplo, diag: Diag, m: usize, n: usize) -> Self {
        Self::beside(Form::Trmm, diag.into(), side, uplo, [m, n])
    }

    /// `f(team, alpha, a, beta, c)`: [`syrk`](crate::blas::syrk), for an A of n×k.
    pub fn syrk(uplo: Uplo, n: usize, k: usize) -> Self {
        Self::rank_update(Form::RankK, Structure::Symmetric, uplo, [n, k])
    }

    /// `f(team, alpha, a, beta, c)`: [`herk`](crate::blas::herk), for an A of n×k. Only the real parts of
    /// α and β count.
    pub fn herk(uplo: Uplo, n: usize, k: usize) -> Self {
        Self::rank_update(Form::RankK, Structure::Hermitian, uplo, [n, k])
    }

    /// `f(team, alpha, a, b, beta, c)`: [`syr2k`](crate::blas::syr2k), for an A and a B of n×k.
    pub fn syr2k(uplo: Uplo, n: usize, k: usize) -> Self {
        Self::rank_update(Form::Rank2k, Structure::Symmetric, uplo, [n, k])
    }

    /// `f(team, alpha, a, b, beta, c)`: [`her2k`](crate::blas::her2k), for an A and a B of n×k. Only the
    /// real part of β counts.
    pub fn her2k(uplo: Uplo, n: usize, k: usize) -> Self {
        Self::rank_update(Form::Rank2k, Structure::Hermitian, uplo, [n, k])
    }

    /// `f(team, alpha, a, b)`: [`trsm`](crate::blas::trsm), for a B of m×n.
    pub fn trsm(side: Side, uplo: Uplo, diag: Diag, m: usize, n: usize) -> Self {
        Self::beside(Form::Trsm, diag.into(), side, uplo, [m, n])
    }

    /// `int info = f(team, a)`: [`potrf`](crate::lapack::potrf). Every work-item gets the status.
    pub fn potrf(uplo: Uplo, n: usize) -> Self {
        Self(Recipe { uplo, ..Recipe::new(Form::Potrf, [[n, n]; 3]) })
    }

    /// `f(team, factor, b)`: [`potrs`](crate::lapack::potrs), for a B of n×`sides`.
    pub fn potrs(uplo: Uplo, n: usize, sides: usize) -> Self {
        Self::beside(Form::Potrs, Structure::General, Side::Left, uplo, [n, sides])
    }

    /// `int info = f(team, a, pivots)`: [`getrf`](crate::lapack::getrf), for an A of m×n. The pivots are a
    /// view of `i32` or a [`local`](Self::local) column. Every work-item gets the status.
    pub fn getrf(m: usize, n: usize) -> Self {
        Self(Recipe::new(Form::Getrf, [[m, n], [m.min(n), 1], [m, n]]))
    }

    /// `f(team, factors, pivots, b)`: [`getrs`](crate::lapack::getrs), for a B of n×`sides`.
    pub fn getrs(op: Op, n: usize, sides: usize) -> Self {
        let recipe = Recipe::new(Form::Getrs, [[n, n], [n, 1], [n, sides]]);
        Self(Recipe { option: op as usize, ..recipe })
    }

    /// The [teams of an item](super::Routines::teams_per_item) each make their own part of the result, which
    /// must be in global memory. They do not wait for each other. `dot` and factorisations cannot be shared.
    pub fn shared(self) -> Self {
        Self(Recipe { is_shared: true, ..self.0 })
    }

    /// A product reads its factors where they are, and takes no workspace for copies of global ones.
    pub fn unstaged(self) -> Self {
        Self(Recipe { may_stage: false, ..self.0 })
    }
}
