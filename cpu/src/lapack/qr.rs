//! Householder QR (`geqrf`), and products with its Q (`ormqr`, `orgqr`).

use super::householder::{COLS, generate, reflect};
use super::scaling::{Scaling, Target};
use super::status::Status;
use super::{KERNEL_ORDER, Triangular, half_of};
use crate::dispatch::for_each_group;
use crate::elementwise::{copy, fill, keep_triangle, set_identity};
use crate::simd::Number;
use crate::view::View;
use crate::{Function, Matrix, Result, Triangle, map, multiply};

/// With a row in each lane, reflectors are applied in blocks to a matrix that has at least this many columns.
const MIN_BLOCKED_COLS: usize = 16;

/// The number of reflectors in a block, for a matrix with so many columns. Larger blocks make faster products, but
/// take more work to form.
fn block_size(cols: usize) -> usize {
    (cols / 8).next_power_of_two().clamp(16, 64)
}

/// How reflectors are applied to C.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Application {
    Q,
    Adjoint,
    /// Q times the identity, whose leading columns the later reflectors leave as they are.
    ToIdentity,
}

/// Overwrites A with R and the reflectors of Q. It records the first column of R that is not finite.
pub fn qr(a: Matrix<'_>, tau: Matrix<'_>, status: Status<'_>) -> Result {
    with_scaling(a, status, || factor(a, tau))
}

/// Runs a QR factorisation while any huge A is scaled down, and then scales R back and checks it.
pub(super) fn with_scaling(
    a: Matrix<'_>,
    status: Status<'_>,
    factor: impl FnOnce() -> Result,
) -> Result {
    let scaling = Scaling::apply(a, Target::BelowOverflow)?;
    factor()?;
    // The R of a matrix that needed no scaling is certain to be finite.
    for col in (0..a.cols()).filter(|_| scaling.is_used) {
        let column = a.part(..a.rows().min(col + 1), col..=col);
        scaling.undo(column);
        status.check_finite(column, col.min(a.rows()) + 1);
    }
    Ok(())
}

/// [`qr`] without scaling.
pub(super) fn factor(a: Matrix<'_>, tau: Matrix<'_>) -> Result {
    #[inline(always)]
    fn kernel<N: Number>(a: View<'_, N>, tau: View<'_, N>) {
        for k in 0..tau.rows() {
            tau.set(k, 0, generate(a.col(k).from(k)));
            reflect(a.col(k).from(k + 1), tau.get(k, 0).conj(), a.corner(k, k + 1));
        }
    }
    let (mut a, mut tau) = (a, tau);
    while tau.rows() > KERNEL_ORDER {
        let width = half_of(tau.rows()).min(block_size(a.cols()));
        let ([panel, rest], [of_panel, of_rest]) = (a.split_cols(width), tau.split_rows(width));
        factor(panel, of_panel)?;
        apply(panel, of_panel, Application::Adjoint, rest)?;
        (a, tau) = (rest.part(width.., ..), of_rest);
    }
    for_each_group!(N, [a, tau] => kernel::<N>(a, tau));
    Ok(())
}

/// Overwrites C with Q·C, or with Qᴴ·C if `is_adjoint`.
pub fn multiply_by_q(
    factors: Matrix<'_>,
    tau: Matrix<'_>,
    is_adjoint: bool,
    c: Matrix<'_>,
) -> Result {
    let scaling = Scaling::apply(c, Target::BelowOverflow)?;
    apply(factors, tau, if is_adjoint { Application::Adjoint } else { Application::Q }, c)?;
    scaling.undo(c);
    Ok(())
}

/// Sets `q` to the leading columns of Q.
pub fn generate_q(factors: Matrix<'_>, tau: Matrix<'_>, q: Matrix<'_>) -> Result {
    set_identity(q);
    apply(factors, tau.part(..tau.rows().min(q.cols()), ..), Application::ToIdentity, q)
}

/// Applies the first columns of `factors` as reflectors, one for each row of `tau`.
pub(super) fn apply(
    factors: Matrix<'_>,
    tau: Matrix<'_>,
    how: Application,
    c: Matrix<'_>,
) -> Result {
    let count = tau.rows();
    if c.block().has_matrix_per_lane() || c.cols() < MIN_BLOCKED_COLS || count < KERNEL_ORDER {
        for_each_group!(N, [c, factors, tau] => apply_one_by_one::<N>(factors, tau, how, c));
        return Ok(());
    }
    let size = block_size(c.cols().max(2 * count));
    let blocks = count.div_ceil(size);
    for step in 0..blocks {
        let first = size * if how == Application::Adjoint { step } else { blocks - 1 - step };
        let reflectors = first..count.min(first + size);
        let c = c.part(first.., if how == Application::ToIdentity { first } else { 0 }..);
        apply_block(factors.part(first.., reflectors.clone()), tau.part(reflectors, ..), how, c)?;
    }
    Ok(())
}

/// Takes a few columns of C at a time through all reflectors, so that they stay in the L1 cache.
#[inline(always)]
fn apply_one_by_one<N: Number>(
    factors: View<'_, N>,
    tau: View<'_, N>,
    how: Application,
    c: View<'_, N>,
) {
    for strip in 0..c.cols().div_ceil(COLS) {
        let end = c.cols().min((strip + 1) * COLS);
        let count = if how == Application::ToIdentity { tau.rows().min(end) } else { tau.rows() };
        for step in 0..count {
            let k = if how == Application::Adjoint { step } else { count - 1 - step };
            let tau = tau.get(k, 0).conj_if(how == Application::Adjoint);
            reflect(factors.col(k).from(k + 1), tau, c.first_cols(end).corner(k, strip * COLS));
        }
    }
}

/// Applies a block reflector by the UT transform. With D = diag(τ), and S the strictly upper triangle of Vᴴ·V, the
/// product of the reflectors is I − V·(I + D·S)⁻¹·D·Vᴴ.
fn apply_block(factors: Matrix<'_>, tau: Matrix<'_>, how: Application, c: Matrix<'_>) -> Result {
    let (_scope, [rows, count]) = (c.block().scope(), factors.shape());
    let [v, weighted, overlaps, coefficients] =
        [[rows, count], [count, rows], [count, count], [count, c.cols()]]
            .map(|shape| c.similar(shape));
    let (v, weighted, overlaps, coefficients) = (v?, weighted?, overlaps?, coefficients?);
    copy(v, factors);
    keep_triangle(v, Triangle::Lower);
    fill(v.diagonal(), 1.0);
    let is_adjoint = how == Application::Adjoint;
    copy(weighted, v.adjoint());
    map(weighted, Function::Multiply, [weighted, tau.conj_if(is_adjoint), weighted]);
    multiply(overlaps, 1.0, weighted, v, 0.0)?;
    multiply(coefficients, 1.0, weighted, c, 0.0)?;
    let triangle = if is_adjoint { Triangle::Lower } else { Triangle::Upper };
    Triangular::new(overlaps, triangle).unit_if(true).solve(coefficients)?;
    multiply(c, -1.0, v, coefficients, 1.0)
}
