//! The tangents of eigenvalues, singular values and their vectors.
//!
//! The tangent of a vector divides by the gaps between the values. A function such as V·g(Λ)·Vᴴ has a derivative even
//! where a gap is zero, because the quotient (g(λᵢ) − g(λⱼ)) / (λᵢ − λⱼ) tends to g′. So where the vectors are
//! differentiated and two values nearly coincide, the derivative is taken at a nearby matrix whose values are
//! [spread](spread) apart. That quotient then arises as a finite difference.

use crate::Uplo;
use crate::fused::array::concatenate;
use crate::fused::{Array, Index};
use crate::problem::fused::Kind;
use crate::problem::lapack::{B, C, LIST, Solver};

const EIGH: Solver = Solver::Heev(Uplo::Lower);
/// A value below this many times n·ε·‖A‖ is a rounding error.
const NOISE: f64 = 4.0;

/// The column of `values`, with each raised just enough for its gap to the next lower one to be about √ε of its size.
/// A singular value also keeps that gap to zero.
///
/// That falsifies the derivative of a single vector, so nothing moves unless some gap is under about ε^(2/3). A wider gap
/// gives the quotient to within ε^(1/3) as it is.
pub(super) fn spread(solver: Solver, values: Array<'_>) -> Array<'_> {
    let (trace, order) = (values.trace, values.dims().rows());
    let direction =
        Index::Slice { start: None, end: None, step: if solver == EIGH { 1 } else { -1 } };
    let values = values.with_rank(2).of_kind(Kind::Real);
    if trace.keeps_gaps.get() || (solver == EIGH && order == 1) {
        return values;
    }
    let (ascending, epsilon) = (values.stop_gradient().at(direction), trace.dtype.epsilon());
    let (sizes, largest) = (ascending.abs(), ascending.abs().max());
    let norm = largest.equal(0.0).select(1.0, largest);
    // This gap balances the error of the finite difference against the rounding errors in it.
    let gaps = norm
        * (epsilon
            * sizes.greater(NOISE * order as f64 * epsilon * norm).select(sizes / norm, 1.0))
        .sqrt();
    let floors = if solver == EIGH { ascending } else { ascending.maximum(gaps) };
    let is_lower = trace.constant(1.0).broadcast_to([order; 2]).tril(0);
    let offsets = is_lower.matmul(gaps);
    let shifts =
        is_lower.select((floors.t() - ascending) + (offsets - offsets.t()), 0.0).max_along([1]);
    let floor = if solver == EIGH { f64::NEG_INFINITY } else { 0.0 };
    let lowest = trace.constant(floor).broadcast_to([1, 1]);
    let below = concatenate(trace, &[lowest, ascending], 0).at(..order);
    let has_tie = (ascending - below).less(epsilon.powf(1.0 / 6.0) * gaps).max();
    values + has_tie.select(shifts.expand_dims(1).at(direction), 0.0)
}

/// `a` with each element (i, j) divided by value j less value i, and with zeros on its diagonal.
fn over_gaps<'b>(a: Array<'b>, values: Array<'b>) -> Array<'b> {
    let is_diagonal = a.trace.eye(a.dims().matrix());
    a * is_diagonal.select(0.0, 1.0 / (values.t() - values))
}

/// The real part of the diagonal of Uᴴ·X, as a column.
fn diagonal_of<'b>(u: Array<'b>, x: Array<'b>) -> Array<'b> {
    (u.conj() * x).sum_along([0]).re().expand_dims(1)
}

pub(super) fn eigh<'b>(a: Array<'b>, slot: usize, da: Array<'b>) -> Array<'b> {
    let [values, v] = [LIST, B].map(|slot| a.part(EIGH, a.term, slot));
    let applied = da.mirrored().matmul(v);
    match slot {
        LIST => diagonal_of(v, applied),
        _ => v.matmul(over_gaps(v.adjoint().matmul(applied), spread(EIGH, values))),
    }
}

/// The tangent of the eigenvalues of a general matrix, in a row above that of its eigenvectors. Each vector keeps its
/// length and its phase. The values must be distinct.
pub(super) fn eigenpairs<'b>(pairs: Array<'b>, da: Array<'b>) -> Array<'b> {
    let (values, v) = (pairs.at(..1), pairs.at(1..));
    let k = v.solve(da.matmul(v));
    let turned = v.matmul(over_gaps(k, values.t()));
    let along = v * (v.conj() * turned).sum_along([0]);
    concatenate(pairs.trace, &[k.diagonal(0).expand_dims(0), turned - along], 0)
}

/// With P = Uᴴ·dA·V, the Hermitian part of P turns U and V together, and its skew-Hermitian part turns them against
/// each other. Only the first divides by gaps, so U·Vᴴ does not depend on them.
pub(super) fn svd<'b>(a: Array<'b>, slot: usize, da: Array<'b>) -> Array<'b> {
    let [u, values, v] = [B, LIST, C].map(|slot| a.part(Solver::Gesvd, a.term, slot));
    let applied = da.matmul(v);
    if slot == LIST {
        return diagonal_of(u, applied);
    }
    let (p, values) = (u.adjoint().matmul(applied), spread(Solver::Gesvd, values));
    let together = over_gaps(0.5 * (p + p.adjoint()), values);
    let against = (p - p.adjoint()) * (0.5 / (values + values.t()));
    match slot {
        C => v.matmul(together - against),
        _ if u.dims() == v.dims() => u.matmul(together + against),
        _ => u.matmul(together + against) + (applied - u.matmul(p)) / values.t(),
    }
}
