//! A ragged call on its way from views to a launch.

use std::borrow::Cow;
use std::sync::Arc;

use manymat_device::process::with_thread_pool;
use rayon::prelude::*;

use super::{Indices, View};
use crate::lapack::Status;
use crate::plan::ragged::Program;
use crate::problem::blas::Level3;
use crate::problem::lapack::{Role, Slots, Solver};
use crate::reference::host;
use crate::{Any, DType, Error, Queue, Result, c64};

/// An index list's product counts as so many elements, in the choice of whether to specialise.
const ELEMENTS_OF_A_PRODUCT: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Work {
    /// With the id of any indices.
    Products(Level3, Option<u64>),
    Solver(Solver),
}

/// All that a plan depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    work: Work,
    /// Each one's shapes, and whether it is transposed and conjugated.
    operands: [(u64, bool, bool); 3],
    dtype: DType,
    device: String,
    is_generic: bool,
}

/// Three views, with their names.
struct Operands<'a> {
    names: [&'static str; 3],
    views: [View<'a, Any>; 3],
    /// The output, whose shapes keep the plan.
    lead: usize,
}

impl Operands<'_> {
    fn count(&self) -> usize {
        self.views[self.lead].shapes.count()
    }

    /// Each has its `counts` of matrices, or if it `may_share`, one.
    fn check(
        &self,
        queue: &Queue,
        dtypes: [DType; 3],
        counts: [usize; 3],
        may_share: [bool; 3],
    ) -> Result<()> {
        let number = dtypes[0];
        Error::check_field(self.names[0], number)?;
        queue.device().check_supports(number)?;
        for (slot, (name, view)) in self.names.into_iter().zip(self.views).enumerate() {
            queue.device().raw.check_owns(name, &view.memory.device().info().id)?;
            Error::check_type(name, view.dtype, dtypes[slot], std::convert::identity)?;
            if !(may_share[slot] && view.shapes.count() == 1) {
                Error::check_length(name, view.shapes.count(), counts[slot])?;
            }
        }
        Ok(())
    }

    /// The plan for `work`, or what `make` gives when told whether to be generic.
    fn plan(
        &self,
        queue: &Queue,
        work: Work,
        more_elements: usize,
        make: impl FnOnce(bool) -> Result<Program>,
    ) -> Result<Arc<Program>> {
        let (dtype, device) = (self.views[0].dtype, queue.device().info().id.clone());
        let elements = self
            .views
            .iter()
            .map(|view| view.shapes.0.elements)
            .fold(more_elements, usize::saturating_add);
        let is_generic = !queue.specialize.applies_to(elements.saturating_mul(dtype.size()), 0);
        let operands = self.views.map(|view| {
            (view.shapes.0.id, view.matrices().is_transposed, view.matrices().is_conjugated)
        });
        let key = Key { work, operands, dtype, device, is_generic };
        self.views[self.lead].shapes.0.plans.get_or_make(&key, || make(is_generic).map(Arc::new))
    }
}

/// `views` are A, B and C.
pub(super) fn products(
    queue: &Queue,
    routine: Level3,
    [alpha, beta]: [c64; 2],
    views: [View<'_, Any>; 3],
    indices: Option<&Indices>,
) -> Result<()> {
    let (operands, dtype) =
        (Operands { names: routine.operand_names(), views, lead: 2 }, views[0].dtype);
    let counts = indices.map_or([operands.count(); 3], |indices| indices.counts);
    operands.check(queue, [dtype; 3], counts, [indices.is_none(), indices.is_none(), false])?;
    let scalars = [dtype.scalar_from("alpha", alpha)?, dtype.scalar_from("beta", beta)?];

    let matrices = views.map(View::matrices);
    let listed = || match indices {
        Some(indices) => Cow::from(indices.products.as_slice()),
        None => (0..operands.count()).map(|item| [item; 3]).collect(),
    };
    let more_elements = indices.map_or(0, |indices| indices.products.len() * ELEMENTS_OF_A_PRODUCT);
    let work = Work::Products(routine, indices.map(|indices| indices.id));
    let program = operands.plan(queue, work, more_elements, |is_generic| {
        let products = listed();
        for picks @ [a, b, c] in &*products {
            let which = || {
                if indices.is_some() {
                    format!("A {a}, B {b} and C {c}")
                } else {
                    format!("item {c}")
                }
            };
            let shapes = std::array::from_fn(|slot| matrices[slot].at(picks[slot]).shape());
            routine.depth(shapes).map_err(|error| error.about(&which()))?;
        }
        match queue.is_on_host() {
            true => Ok(Program::default()),
            false => Program::of_products(queue, (routine, dtype), matrices, &products, is_generic),
        }
    })?;

    if scalars == [c64::ZERO, c64::ONE] {
        Ok(())
    } else if queue.is_on_host() {
        products_on_host(routine, scalars, views, &listed())
    } else {
        program.launch(queue, dtype, scalars, &views.map(|view| view.memory))
    }
}

/// Runs `work` for each of `count` items, on all of the host's cores.
fn for_each_item(count: usize, work: impl Fn(usize) -> Result<()> + Send + Sync) -> Result<()> {
    with_thread_pool(|| (0..count).into_par_iter().try_for_each(work))
}

fn products_on_host(
    routine: Level3,
    [alpha, beta]: [c64; 2],
    [a, b, c]: [View<'_, Any>; 3],
    products: &[[usize; 3]],
) -> Result<()> {
    for_each_item(c.shapes.count(), |item| {
        let [first, end] =
            [item, item + 1].map(|bound| products.partition_point(|it| it[2] < bound));
        let factors =
            products[first..end].iter().map(|picks| Ok([a.item(picks[0])?, b.item(picks[1])?]));
        host::sum_of_products(routine, [alpha, beta], factors, &c.item(item)?)
    })
}

/// `views` are A, B and the pivots, with A in the place of those that `solver` lacks.
pub(super) fn solve(
    queue: &Queue,
    solver: Solver,
    alpha: c64,
    views: [View<'_, Any>; 3],
    status: Option<&Status>,
) -> Result<()> {
    // The slots of the roles that the views have.
    const SLOTS: [usize; 3] = [0, crate::problem::lapack::B, crate::problem::lapack::LIST];
    let (outline, dtype) = (solver.roles([0; 2], [0; 2]), views[0].dtype);
    let own = SLOTS.map(|slot| outline[slot]);
    let names = own.map(|role| role.map_or("a", |role| role.name));
    let operands = Operands { names, views, lead: own[1].is_some().into() };
    let dtypes = own.map(|role| role.map_or(dtype, |role| role.dtype(dtype)));
    let may_share = own.map(|role| role.is_none_or(|role| !role.is_written));
    operands.check(queue, dtypes, [operands.count(); 3], may_share)?;
    let alpha = dtype.scalar_from("alpha", alpha)?;

    let roles = |item: usize| -> Result<Slots<Role>> {
        let [a, b, pivots] = std::array::from_fn(|slot| {
            own[slot].map(|_| (views[slot].matrices().at(item).shape(), dtypes[slot]))
        });
        match a {
            Some((shape @ [rows, cols], _)) if rows != cols => {
                Err(Error::shape(names[0], &shape, "must be square".into()))
            }
            _ => solver.check([a, b, None, pivots]),
        }
    };
    let program = operands.plan(queue, Work::Solver(solver), 0, |is_generic| {
        for item in 0..operands.count() {
            roles(item).map_err(|error| error.about(&format!("item {item}")))?;
        }
        match queue.is_on_host() {
            true => Ok(Program::default()),
            false => {
                Program::of_solver(queue, (solver, dtype), views.map(View::matrices), is_generic)
            }
        }
    })?;

    let infos = status.map(|status| status.infos().memory());
    if queue.is_on_host() {
        return for_each_item(operands.count(), |item| {
            let [a, b, pivots] = [views[0].item(item)?, views[1].item(item)?, views[2].item(item)?];
            host::solve(
                (solver, &roles(item)?),
                alpha,
                [&a, &b, &a, &pivots],
                &[],
                infos.zip(Some(item)),
            )
        });
    }
    let [a, b, pivots] = views.map(|view| view.memory);
    program.launch(queue, dtype, [alpha, c64::ZERO], &[a, b, pivots, infos.unwrap_or(a)])
}
