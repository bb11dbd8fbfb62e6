//! Checking the operands of a ragged call, and making its problem and its call from them.

use super::{Indices, View};
use crate::lapack::Status;
use crate::plan;
use crate::plan::ragged::{Problem, Work};
use crate::problem::blas::Level3;
use crate::problem::call::{Call, Operand};
use crate::problem::lapack::Solver;
use crate::problem::ops::Scalar;
use crate::{Any, DType, Error, Queue, Result, c64};

/// In the choice of whether to specialise, each product of an index list counts as so many elements.
const ELEMENTS_OF_A_PRODUCT: usize = 64;

/// What a routine needs of one of its three views.
#[derive(Clone, Copy)]
struct Expected {
    name: &'static str,
    dtype: DType,
    count: usize,
    /// Whether it may instead have one matrix, which all items share.
    may_share: bool,
    is_written: bool,
}

/// Checks `views`, and runs `work` on them. The shapes of view `output` keep the plan.
fn run(
    queue: &Queue,
    work: Work,
    (views, expected): ([View<'_, Any>; 3], [Expected; 3]),
    output: usize,
    [alpha, beta]: [c64; 2],
    status: Option<&Status>,
) -> Result<()> {
    let dtype = views[0].dtype;
    Error::check_field(expected[0].name, dtype)?;
    for (view, Expected { name, dtype, count, may_share, .. }) in views.into_iter().zip(expected) {
        Error::check_type(name, view.dtype, dtype, std::convert::identity)?;
        if !(may_share && view.shapes.count() == 1) {
            Error::check_length(name, view.shapes.count(), count)?;
        }
    }
    let [a, b, c] = [0, 1, 2].map(|slot| {
        Operand::new(expected[slot].name, views[slot].memory, views[slot].dtype)
            .written_if(expected[slot].is_written)
    });
    let scalars = [dtype.scalar_from("alpha", alpha)?, dtype.scalar_from("beta", beta)?];
    let operands = [a, b, c, status.map_or(a.written_if(false), Status::operand)];
    let call = Call { operands: &operands, scalars: &scalars.map(Scalar::complex), batch: &[1] };

    let listed = if let Work::Products(_, Some(indices)) = &work { indices.value.len() } else { 0 };
    let elements = views.iter().map(|view| view.shapes.0.elements);
    let elements = elements.fold(listed * ELEMENTS_OF_A_PRODUCT, usize::saturating_add);
    let request = queue.request_for(elements.saturating_mul(dtype.size()), 0);
    let plans = views[output].shapes.0.plans.downgrade();
    let problem =
        plan::Problem::from(Problem { work, dtype, operands: views.map(View::matrices), plans });
    if scalars == [c64::ZERO, c64::ONE] {
        // C stays as it is, but planning is what checks the shapes of the items.
        return call.check(queue).and_then(|()| problem.prepare(queue, request)).map(drop);
    }
    problem.call(queue, request, call)
}

/// `views` are A, B and C.
pub(super) fn products(
    queue: &Queue,
    routine: Level3,
    scalars: [c64; 2],
    views: [View<'_, Any>; 3],
    indices: Option<&Indices>,
) -> Result<()> {
    let expected = [0, 1, 2].map(|slot| Expected {
        name: routine.operand_names()[slot],
        dtype: views[0].dtype,
        count: indices.map_or(views[2].shapes.count(), |indices| indices.counts[slot]),
        may_share: slot < 2 && indices.is_none(),
        is_written: slot == 2,
    });
    let work = Work::Products(routine, indices.map(|indices| indices.products.clone()));
    run(queue, work, (views, expected), 2, scalars, None)
}

/// `views` are A, B and the pivots, with A in the place of those that `solver` lacks.
pub(super) fn solve(
    queue: &Queue,
    solver: Solver,
    alpha: c64,
    views: [View<'_, Any>; 3],
    status: Option<&Status>,
) -> Result<()> {
    let dtype = views[0].dtype;
    let expected = Problem::roles(solver).map(|role| Expected {
        name: role.map_or("a", |role| role.name),
        dtype: role.map_or(dtype, |role| role.dtype(dtype)),
        count: views[1].shapes.count(),
        may_share: role.is_none_or(|role| !role.is_written),
        is_written: role.is_some_and(|role| role.is_written),
    });
    run(queue, Work::Solver(solver), (views, expected), 1, [alpha, c64::ZERO], status)
}
