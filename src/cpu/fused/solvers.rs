//! The solves and decompositions of a fused program.

use manymat_cpu::elementwise::{copy, fill, keep_triangle};
use manymat_cpu::lapack::status::{Rule, Status};
use manymat_cpu::lapack::{self, Triangular};
use manymat_cpu::{Matrix, Result, Triangle};

use super::tensor::Tensor;
use crate::Diag;
use crate::problem::fused::{Factors, Function};
use crate::problem::lapack::Solver;

/// Sets `status` to the first diagonal element of `factor` that fails the `test`.
pub(super) fn check(test: Function, factor: Matrix<'_>, status: Matrix<'_>) {
    fill(status, 0.0);
    let rule = if test == Function::NotPositive { Rule::Positive } else { Rule::Invertible };
    Status(status.re()).check_diagonal(factor, rule, None);
}

/// If an LU `is_transposed`, `a` is the transpose of its factors.
pub(super) fn solve<'a>(
    factors: Factors,
    a: Matrix<'a>,
    is_transposed: bool,
    pivots: impl FnOnce() -> Matrix<'a>,
    b: Matrix<'a>,
) -> Result {
    match factors {
        Factors::Triangle(uplo, diag) => {
            Triangular::new(a, uplo.into()).unit_if(diag == Diag::Unit).solve(b)
        }
        Factors::Cholesky => lapack::solve_cholesky(a, b),
        Factors::Lu => {
            lapack::solve_lu(if is_transposed { a.t() } else { a }, pivots(), is_transposed, b)
        }
    }
}

pub(super) fn decompose<'a>(
    solver: Solver,
    a: Matrix<'a>,
    pivots: impl FnOnce() -> Matrix<'a>,
    parts: [Option<Tensor<'a>>; 4],
) -> Result {
    let (block, _scope) = (a.block(), a.block().scope());
    let [to_status, b, c, to_values] = parts.map(|part| part.as_ref().map(Tensor::matrix));
    if let (Solver::Det | Solver::LogDet, Some(result)) = (solver, b) {
        c.into_iter().for_each(|logarithm| fill(logarithm, 0.0));
        lapack::determinant(a.diagonal(), pivots(), result, c.map(Matrix::re));
        return Ok(());
    }
    let (order, work, status) =
        (a.rows().min(a.cols()), block.matrix(a.shape())?, Status::new(block)?);
    copy(work, a);
    if let (Solver::QrInto, Some(q), Some(r)) = (solver, b, c) {
        let tau = block.matrix([order, 1])?;
        lapack::qr(work, tau, status)?;
        copy(r, work.part(..order, ..));
        keep_triangle(r, Triangle::Upper);
        return lapack::generate_q(work, tau, q);
    }
    let values = block.real_matrix([order, 1])?;
    match solver {
        Solver::Sqrtm => b.map_or(Ok(()), |root| lapack::square_root(work, root, status)),
        Solver::Heev(_) | Solver::HeevValues(_) => lapack::eigen(work, values, b, status),
        _ => lapack::svd(work, values, b.zip(c).map(Into::into), status),
    }?;
    for (to, from) in to_values.zip(Some(values)).into_iter().chain(to_status.zip(Some(status.0))) {
        fill(to, 0.0);
        copy(to.re(), from);
    }
    Ok(())
}
