//! The tangents of factorisations and solves. Each rule solves with the factors that its operation has computed.

use std::cmp::Ordering;

use super::spectra;
use super::tangents::{Tangent, sum};
use crate::fused::Array;
use crate::fused::array::concatenate;
use crate::problem::fused::{Factors, Kind, MatrixFunction, Operation, Term};
use crate::problem::lapack::{B, C, Solver};
use crate::{Diag, Uplo, c64};

fn identity_like(a: Array<'_>) -> Array<'_> {
    a.trace.eye(a.dims().matrix())
}

/// The lower triangle, with half of the diagonal.
pub(super) fn lower_half(a: Array<'_>) -> Array<'_> {
    let lower = a.tril(0);
    identity_like(a).select(0.5 * lower, lower)
}

/// dX = A⁻¹·(dB − dA·X)
pub(super) fn solve<'b>(
    factors: Factors,
    a: Array<'b>,
    pivots: Term,
    x: Array<'b>,
    [da, db]: [Tangent<'b>; 2],
) -> Tangent<'b> {
    let read = |da: Array<'b>| match factors {
        Factors::Triangle(uplo, diag) => {
            let triangle = if uplo == Uplo::Lower { da.tril(0) } else { da.triu(0) };
            if diag == Diag::Unit { identity_like(a).select(0.0, triangle) } else { triangle }
        }
        Factors::Cholesky | Factors::Lu => da,
    };
    let change = match (db, da.map(|da| read(da).matmul(x))) {
        (Some(db), Some(product)) => db - product,
        (db, product) => db.or(product.map(|it| -it))?,
    };
    Some(a.substitute(factors, pivots, change))
}

/// dL = L·Φ(L⁻¹·dA·L⁻ᴴ), where Φ is [`lower_half`].
pub(super) fn cholesky_factor<'b>(l: Array<'b>, da: Array<'b>) -> Array<'b> {
    let solve = |b| l.substitute(Factors::Triangle(Uplo::Lower, Diag::NonUnit), l.term, b);
    l.matmul(lower_half(solve(solve(da).adjoint())))
}

/// Jacobi's formula, d det A = Σ cof(A)∘dA, which also holds for a singular A.
pub(super) fn determinant<'b>(factors: Array<'b>, pivots: Term, da: Array<'b>) -> Array<'b> {
    let trace = factors.trace;
    let a = match trace.node(pivots.node).operation {
        Operation::Lu(a) => trace.array(pivots.applied_to(a)).with_rank(2),
        _ => factors,
    };
    let cofactors = match a.dims().rows() {
        1 => return da,
        2 => {
            let flipped = || crate::fused::Index::Slice { start: None, end: None, step: -1 };
            identity_like(a).select(1.0, -1.0) * a.at((flipped(), flipped()))
        }
        3 => crate::fused::array::stack(
            trace,
            &[1, 2, 3].map(|i| a.at(i % 3).cross(a.at((i + 1) % 3))),
            0,
        ),
        _ => {
            // A zero pivot becomes a rounding error. Stewart's "On the adjugate matrix" shows that det(A)·A⁻¹ is then
            // accurate, although both of its factors are not.
            let largest = factors.triu(0).abs().max();
            let tiny = largest.equal(0.0).select(0.0, trace.dtype.epsilon() * largest);
            let factors =
                (identity_like(a) & factors.equal(0.0)).select(tiny, factors).stop_gradient();
            let inverse = factors.substitute(Factors::Lu, pivots, identity_like(a));
            largest.equal(0.0).select(0.0, factors.part(Solver::Det, pivots, B) * inverse.t())
        }
    };
    (cofactors * da).sum()
}

/// d ln det A = tr(A⁻¹·dA). The real part of that changes the modulus, and the imaginary part turns the sign.
pub(super) fn log_determinant<'b>(
    factors: Array<'b>,
    pivots: Term,
    slot: usize,
    da: Array<'b>,
) -> Array<'b> {
    let change = || (factors.solve_with(Factors::Lu, identity_like(factors)).t() * da).sum();
    match slot {
        C => change().re(),
        _ if factors.kind != Kind::Complex => factors.constant(0.0),
        _ => change().im() * (factors.constant(c64::I) * factors.part(Solver::LogDet, pivots, B)),
    }
}

/// With K = Qᴴ·dA·R⁻¹, the skew-Hermitian Ω = Qᴴ·dQ has the lower triangle of K. Only the first columns of a wide A
/// determine Q.
pub(super) fn qr<'b>(a: Array<'b>, slot: usize, da: Array<'b>) -> Array<'b> {
    let [q, r] = [B, C].map(|slot| a.part(Solver::QrInto, a.term, slot));
    let order = r.dims().rows();
    let [square, leading] = [r, da].map(|it| it.at((.., ..order)));
    let solved = square.t().solve_triangular(Uplo::Lower, Diag::NonUnit, leading.t()).t();
    let k = q.adjoint().matmul(solved);
    let omega = lower_half(k) - lower_half(k).adjoint();
    match slot {
        B if q.dims().rows() == order => q.matmul(omega),
        B => solved - q.matmul(k - omega),
        _ if r.dims().cols() == order => (k - omega).triu(0).matmul(r),
        _ => (q.adjoint().matmul(da) - omega.matmul(r)).triu(0),
    }
}

/// With K = L⁻¹·dA·U⁻¹, L⁻¹·dL is the part of K below its diagonal, and dU·U⁻¹ is the rest.
fn lu_factors<'b>(packed: Array<'b>, da: Array<'b>) -> Array<'b> {
    let [rows, cols] = packed.dims().matrix();
    let order = rows.min(cols);
    let square = packed.at((..order, ..order));
    let over_l = |x| square.solve_triangular(Uplo::Lower, Diag::Unit, x);
    let over_u = |x: Array<'b>| square.t().solve_triangular(Uplo::Lower, Diag::NonUnit, x.t()).t();
    let (l, u) = (
        packed.at((.., ..order)).tril(-1) + packed.trace.eye([rows, order]),
        packed.at(..order).triu(0),
    );
    let k = over_l(over_u(da.at((..order, ..order))));
    let (below, above) = (l.matmul(k.tril(-1)), k.triu(0).matmul(u));
    match rows.cmp(&cols) {
        Ordering::Equal => below + above,
        Ordering::Less => {
            let rest = over_l(da.at((.., order..))) - k.tril(-1).matmul(u.at((.., order..)));
            concatenate(packed.trace, &[below + above.at((.., ..order)), rest], 1)
        }
        Ordering::Greater => {
            let rest = over_u(da.at(order..)) - l.at(order..).matmul(k.triu(0));
            concatenate(packed.trace, &[below.at(..order) + above, rest], 0)
        }
    }
}

/// Golub and Pereyra's formula for X = A⁺·B, which holds while the rank stays the same.
pub(super) fn least_squares<'b>(
    [a, b, x]: [Array<'b>; 3],
    rcond: f64,
    [da, db]: [Tangent<'b>; 2],
) -> Tangent<'b> {
    let [solve, solve_adjoint] = [a, a.adjoint()].map(|a| move |b| a.lstsq(b, Some(rcond)));
    let Some(da) = da else { return db.map(solve) };
    let of_residual = solve_adjoint(da.adjoint().matmul(b - a.matmul(x)));
    let of_null_space = da.adjoint().matmul(solve_adjoint(x));
    let change = sum([db, Some(of_residual - da.matmul(x) - a.matmul(of_null_space))])?;
    Some(solve(change) + of_null_space)
}

/// The tangent of X, which is a `function` of A. That of a pseudo-inverse holds while the rank stays the same.
pub(super) fn matrix_function<'b>(
    function: MatrixFunction,
    a: Array<'b>,
    x: Array<'b>,
    da: Array<'b>,
) -> Array<'b> {
    match function {
        MatrixFunction::Exponential => a.frechet_derivative(Array::expm, da),
        MatrixFunction::SquareRoot => a.frechet_derivative(Array::sqrtm, da),
        MatrixFunction::HermitianPart => 0.5 * (da + da.adjoint()),
        MatrixFunction::Eigenpairs => spectra::eigenpairs(x, da),
        MatrixFunction::LuFactors => lu_factors(x, da),
        // For a tall matrix, no intermediate product below is larger than the matrix itself.
        MatrixFunction::PseudoInverse if a.dims().rows() < a.dims().cols() => {
            matrix_function(function, a.adjoint(), x.adjoint(), da.adjoint()).adjoint()
        }
        MatrixFunction::PseudoInverse => {
            let of_range = x.gram().matmul(da.adjoint() - da.adjoint().matmul(a).matmul(x));
            let turned = da.adjoint().matmul(x.adjoint());
            of_range + (turned - x.matmul(a).matmul(turned) - x.matmul(da)).matmul(x)
        }
    }
}
