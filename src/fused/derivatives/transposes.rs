//! The transposes of the linear operations, with respect to the real inner product Re Σ xᵢ·yᵢ.

use super::solvers::{lower_half, matrix_function};
use super::tangents::times;
use crate::c64;
use crate::fused::Array;
use crate::fused::array::contract;
use crate::fused::trace::Trace;
use crate::problem::fused::MatrixFunction::{Exponential, SquareRoot};
use crate::problem::fused::{Factors, Function, Kind, Node, Operation, Reduction, Tag, Term};

/// The cotangent of [differentiated](super::activity::differentiated) term number `input` of node `index`, or `None` if
/// the node is not linear in it. Its axes that the node broadcasts have not been summed yet.
pub(super) fn of<'b>(
    trace: &'b Trace,
    index: usize,
    input: usize,
    cotangent: Array<'b>,
) -> Option<Array<'b>> {
    let (Node { operation, is_real, .. }, tag) =
        (trace.node(index), trace.draft.borrow().tag(index));
    let array = |term| trace.array(term).of_kind(if is_real { Kind::Real } else { trace.kind() });
    let (cotangent, matrix) =
        (if is_real { cotangent.re() } else { cotangent }, cotangent.with_rank(2));
    Some(match (tag, operation, input) {
        (Some(Tag::LeastSquares { a, rcond, .. }), _, 1) => {
            array(a).with_rank(2).t().lstsq(matrix, Some(rcond))
        }
        // The transpose of a power series' derivative is the derivative at the transposed matrix.
        (Some(Tag::Function(function @ (Exponential | SquareRoot), a)), ..) => {
            let result = array(Term::of(index)).with_rank(2);
            matrix_function(function, array(a).with_rank(2).t(), result.t(), matrix)
        }
        (Some(Tag::LeastSquares { .. } | Tag::Function(..)), ..) => return None,
        (_, Operation::Map(function, terms @ [x, y, _]), _) => match (function, input) {
            (Function::Copy | Function::Add, _) | (Function::Subtract, 0) => cotangent,
            (Function::Negate | Function::Subtract, _) => -cotangent,
            (Function::Select, _) => cotangent.unless(array(x)),
            (Function::Multiply, _) => times(cotangent, array(terms[1 - input])),
            (Function::Divide, 0) => cotangent / array(y),
            (Function::RealPart, _) | (Function::FromParts, 0) => cotangent.re(),
            (Function::FromParts, _) => -cotangent.im(),
            (Function::ImaginaryPart, _) => cotangent.re() * trace.constant(-c64::I),
            (Function::Reshape, _) => cotangent.reshaped_by_columns(array(x).dims()),
            (Function::Mirror, _) => lower_half(cotangent + cotangent.adjoint()),
            (Function::Lower, _)
                if !matches!(trace.node(x.node).operation, Operation::Cholesky(_)) =>
            {
                cotangent.tril(0)
            }
            _ => return None,
        },
        (_, Operation::Place { view, part, .. }, 0) => cotangent.viewed(view, array(part).dims()),
        (_, Operation::Place { view, part, .. }, _) => {
            cotangent.placed(view, trace.zeros(array(part).dims()))
        }
        (_, Operation::Reduce(Reduction::Sum, _) | Operation::Lu(_), _) => cotangent,
        (_, Operation::Product { factors, labels, .. }, _) => {
            // An axis of length one was broadcast, so its label must be summed over.
            let own = array(factors[input]).dims();
            let result =
                std::array::from_fn(
                    |axis| if own[axis] > 1 { labels[input][axis] } else { u8::MAX },
                );
            contract(
                [cotangent, array(factors[1 - input])],
                [[0, 1, 2, 3], labels[1 - input]],
                result,
            )
        }
        (_, Operation::Solve { factors, a, pivots, .. }, 1) => {
            let a = array(a).with_rank(2);
            match factors {
                Factors::Triangle(uplo, diag) => {
                    a.t().substitute(Factors::Triangle(uplo.flipped(), diag), pivots.t(), matrix)
                }
                Factors::Cholesky => a.conj().substitute(factors, a.conj().term, matrix),
                Factors::Lu => a.t().substitute(factors, pivots.t(), matrix),
            }
        }
        _ => return None,
    })
}
