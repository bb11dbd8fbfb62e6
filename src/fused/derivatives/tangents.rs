//! The tangent of each operation. Every rule is linear in the tangents that it is given.

use std::ops::Add;

use super::{solvers, spectra};
use crate::c64;
use crate::fused::Array;
use crate::fused::array::contract;
use crate::fused::trace::Trace;
use crate::problem::fused::{AXES, Function, Kind, Node, Operation, Reduction, Tag};
use crate::problem::lapack::Solver;

/// A tangent, or `None` for zero.
pub(super) type Tangent<'b> = Option<Array<'b>>;

pub(super) fn sum<'b>(terms: impl IntoIterator<Item = Tangent<'b>>) -> Tangent<'b> {
    terms.into_iter().flatten().reduce(Add::add)
}

/// The tangent of node `index`, given those of its [differentiated](super::activity::differentiated) terms.
pub(super) fn of<'b>(trace: &'b Trace, index: usize, given: &[Tangent<'b>]) -> Tangent<'b> {
    let any = given.iter().find_map(|&tangent| tangent)?;
    let (node @ Node { operation, shape, is_real }, tag) =
        (trace.node(index), trace.draft.borrow().tag(index));
    let kind = if is_real { Kind::Real } else { trace.kind() };
    let array = |term| trace.array(term).of_kind(kind);
    let (result, [first, second]) = (
        array(crate::problem::fused::Term::of(index)),
        [0, 1].map(|at| given.get(at).copied().flatten()),
    );
    let matrix = |term| array(term).with_rank(2);
    let [da, db] = [first, second].map(|tangent| tangent.map(|it| it.with_rank(2)));
    let tangent = match (tag, operation) {
        (Some(Tag::LeastSquares { a, b, rcond }), _) => {
            solvers::least_squares([matrix(a), matrix(b), result.with_rank(2)], rcond, [da, db])
        }
        (Some(Tag::Function(function, a)), _) => {
            Some(solvers::matrix_function(function, matrix(a), result.with_rank(2), da?))
        }
        (_, Operation::Map(Function::Lower, [x, ..]))
            if matches!(trace.node(x.node).operation, Operation::Cholesky(_)) =>
        {
            Some(solvers::cholesky_factor(result.with_rank(2), da?))
        }
        (_, Operation::Map(function, terms)) if function.is_elementwise() => {
            let tangents =
                [first, second].map(|tangent| tangent.map(|it| it.of_kind(it.kind.min(kind))));
            elementwise(function, terms.map(array), result, tangents)
        }
        (_, Operation::Reduce(Reduction::Minimum | Reduction::Maximum, x)) => {
            // Equal extremes share the derivative, as in JAX.
            let is_extreme = array(x).re().equal(result.re());
            let [total, count] = [is_extreme.select(any, 0.0), is_extreme]
                .map(|it| it.reduced(Reduction::Sum, shape));
            Some(total / count)
        }
        (_, Operation::Place { view, part, into }) => {
            let or_zeros = |tangent: Tangent<'b>, term| {
                tangent.unwrap_or_else(|| trace.zeros(array(term).dims()))
            };
            Some(or_zeros(second, into).placed(view, or_zeros(first, part)))
        }
        (_, Operation::Product { factors: [x, y], labels, .. }) => {
            let product = |factors| contract(factors, labels, [0, 1, 2, 3]);
            sum([first.map(|dx| product([dx, array(y)])), second.map(|dy| product([array(x), dy]))])
        }
        (_, Operation::Gram(x)) => {
            let half = da?.matmul(matrix(x).adjoint());
            Some(half + half.adjoint())
        }
        (_, Operation::Cholesky(_)) => Some(any.mirrored()),
        (_, Operation::Lu(_)) => Some(any),
        (_, Operation::Solve { factors, a, pivots, .. }) => {
            solvers::solve(factors, matrix(a), pivots, result.with_rank(2), [da, db])
        }
        (_, Operation::Part { solver, a, pivots, slot }) => match solver {
            Solver::Det => Some(solvers::determinant(matrix(a), pivots, da?)),
            Solver::LogDet => Some(solvers::log_determinant(matrix(a), pivots, slot, da?)),
            Solver::QrInto => Some(solvers::qr(matrix(a), slot, da?)),
            Solver::Gesvd => Some(spectra::svd(matrix(a), slot, da?)),
            _ => Some(spectra::eigh(matrix(a), slot, da?)),
        },
        // The rest are linear in their only input.
        _ => {
            let mut linear = node;
            linear.operation.terms_mut().into_iter().for_each(|term| *term = any.term);
            Some(trace.add_node(linear).of_kind(any.kind))
        }
    };
    tangent.map(|tangent| tangent.expanded(shape).with_rank(AXES))
}

/// A product that saves its arithmetic if a factor is the constant one, as the directions of a Jacobian are.
pub(super) fn times<'b>(x: Array<'b>, y: Array<'b>) -> Array<'b> {
    let is_one = |it: Array<'b>| it.trace.draft.borrow().as_constant(it.term) == Some(c64::ONE);
    match [x, y].map(is_one) {
        [true, _] => y,
        [_, true] => x,
        _ => x * y,
    }
}

fn elementwise<'b>(
    function: Function,
    [x, y, _]: [Array<'b>; 3],
    result: Array<'b>,
    [dx, dy]: [Tangent<'b>; 2],
) -> Tangent<'b> {
    let or_zero = |tangent: Tangent<'b>| tangent.unwrap_or_else(|| x.constant(0.0));
    let scaled = |tangent: Tangent<'b>, factor: &dyn Fn() -> Array<'b>| {
        tangent.map(|it| times(it, factor()))
    };
    let over = |divisor: Array<'b>| dx.map(|it| it / divisor);
    let difference = |left: Tangent<'b>, right: Tangent<'b>| match (left, right) {
        (Some(left), Some(right)) => Some(left - right),
        _ => left.or_else(|| right.map(|it| -it)),
    };
    match function {
        // The derivative of a failed result is NaN too.
        Function::Select if x.trace.draft.borrow().is_status(x.term) => dy.map(|it| it.unless(x)),
        Function::Select => Some(x.select(or_zero(dx), or_zero(dy))),
        Function::Add => sum([dx, dy]),
        Function::Subtract => difference(dx, dy),
        Function::Multiply => sum([scaled(dx, &|| y), scaled(dy, &|| x)]),
        Function::Divide => difference(dx, scaled(dy, &|| result)).map(|it| it / y),
        Function::Negate => dx.map(|it| -it),
        Function::Modulus => scaled(dx, &|| x.sign().conj()).map(Array::re),
        Function::RealPart => dx.map(Array::re),
        Function::ImaginaryPart => dx.map(Array::im),
        Function::FromParts => Some(or_zero(dx).with_im(or_zero(dy))),
        Function::Root => over(2.0 * result),
        Function::Exp => scaled(dx, &|| result),
        Function::Log => over(x),
        Function::Minimum | Function::Maximum => {
            let (dx, dy) = (or_zero(dx), or_zero(dy));
            Some(x.equal(y).select(0.5 * (dx + dy), x.equal(result).select(dx, dy)))
        }
        Function::Power => sum([
            scaled(dx, &|| y.equal(0.0).select(0.0, y * x.pow(y - 1.0))),
            scaled(dy, &|| x.equal(0.0).select(0.0, result * x.ln())),
        ]),
        Function::ExpM1 => scaled(dx, &|| x.exp()),
        Function::Log1P => over(1.0 + x),
        Function::Sin => scaled(dx, &|| x.cos()),
        Function::Cos => scaled(dx, &|| -x.sin()),
        Function::Tan => scaled(dx, &|| 1.0 + result * result),
        Function::Asin => over(((1.0 - x) * (1.0 + x)).sqrt()),
        Function::Acos => over(-((1.0 - x) * (1.0 + x)).sqrt()),
        Function::Atan => over(1.0 + x * x),
        Function::Atan2 => {
            difference(scaled(dx, &|| y), scaled(dy, &|| x)).map(|it| it / (x * x + y * y))
        }
        Function::Sinh => scaled(dx, &|| x.cosh()),
        Function::Cosh => scaled(dx, &|| x.sinh()),
        Function::Tanh => scaled(dx, &|| (1.0 - result) * (1.0 + result)),
        Function::Asinh => over(result.cosh()),
        Function::Acosh => over((x - 1.0).sqrt() * (x + 1.0).sqrt()),
        Function::Atanh => over((1.0 - x) * (1.0 + x)),
        // That leaves the copy. The other functions have no differentiated terms.
        _ => dx,
    }
}
