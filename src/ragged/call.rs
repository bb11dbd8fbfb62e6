//! Checks the operands of a ragged call, and turns them into a problem and a call.

use std::convert::identity;

use manymat_device::Buffer;

use super::{Indices, View};
use crate::lapack::Status;
use crate::plan;
use crate::plan::ragged::{Problem, Work};
use crate::problem::blas::Level3;
use crate::problem::call::{Call, Operand};
use crate::problem::lapack::Solver;
use crate::problem::ops::Scalar;
use crate::{Any, DType, Error, Queue, Result, c64};

/// When deciding whether to specialise, each product of an index list counts as this many elements.
const ELEMENTS_PER_PRODUCT: usize = 64;

/// Checks that `view` has type `dtype` and `count` matrices, or just one if it `may_share` that among all items.
fn operand<'a>(
    name: &'static str,
    view: View<'a, Any>,
    dtype: DType,
    count: usize,
    may_share: bool,
) -> Result<Operand<&'a Buffer>> {
    Error::check_type(name, view.dtype, dtype, identity)?;
    if !(may_share && view.shapes.count() == 1) {
        Error::check_length(name, view.shapes.count(), count)?;
    }
    Ok(Operand::new(name, view.memory, dtype))
}

/// Runs `work` on `views`, which have been checked to give `operands`.
fn run(
    queue: &Queue,
    work: Work,
    views: [View<'_, Any>; 3],
    operands: &[Operand<&Buffer>],
    [alpha, beta]: [c64; 2],
) -> Result<()> {
    let dtype = views[0].dtype;
    Error::check_field(operands[0].name, dtype)?;
    let scalars = [dtype.scalar_from("alpha", alpha)?, dtype.scalar_from("beta", beta)?];
    let call = Call { operands, scalars: &scalars.map(Scalar::complex), batch: &[1] };

    let listed = if let Work::Products(_, Some(indices)) = &work { indices.value.len() } else { 0 };
    let elements = views.iter().map(|view| view.shapes.0.elements);
    let elements = elements.fold(listed * ELEMENTS_PER_PRODUCT, usize::saturating_add);
    let request = queue.request_for(elements.saturating_mul(dtype.size()), 0);
    let plans = views[work.output()].shapes.0.plans.downgrade();
    let problem =
        plan::Problem::from(Problem { work, dtype, operands: views.map(View::matrices), plans });
    if scalars == [c64::ZERO, c64::ONE] {
        // C does not change, but the call is still planned, because that is what checks the shapes of the items.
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
    let (names, dtype) = (routine.operand_names(), views[0].dtype);
    let counts = indices.map_or([views[2].shapes.count(); 3], |indices| indices.counts);
    let [a, b, c] = [0, 1, 2]
        .map(|slot| operand(names[slot], views[slot], dtype, counts[slot], indices.is_none()));
    let work = Work::Products(routine, indices.map(|indices| indices.products.clone()));
    run(queue, work, views, &[a?, b?, c?.written_if(true)], scalars)
}

/// `views` are A, B and the pivots. A stands in for any that `solver` does not have.
pub(super) fn solve(
    queue: &Queue,
    solver: Solver,
    alpha: c64,
    views: [View<'_, Any>; 3],
    status: Option<&Status>,
) -> Result<()> {
    let (roles, dtype, count) = (Problem::roles(solver), views[0].dtype, views[1].shapes.count());
    let absent = Operand::new("a", views[0].memory, dtype);
    let [a, b, pivots] = [0, 1, 2].map(|slot| {
        let Some(role) = roles[slot] else { return Ok(absent) };
        operand(role.name, views[slot], (role.dtype)(dtype), count, !role.is_written)
            .map(|operand| operand.written_if(role.is_written))
    });
    let operands = [a?, b?, pivots?, status.map_or(absent, Status::operand)];
    run(queue, Work::Solver(solver), views, &operands, [alpha, c64::ZERO])
}
