//! The lifecycle that all descriptions share: list implementations, plan, run.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};

use super::problem::Problem;
use super::rehearsal::Outline;
use super::solve::PlannedSolver;
use crate::plan::Request;
use crate::plan::product::{Prepared, Product};
use crate::routine::Level3;
use crate::tuning::{Choice, Note};
use crate::{Any, Buffer, DType, Device, Implementation, Path, Queue, Result, View, c64};

/// A routine, the layout of its operands or why they do not fit, and what is asked of the planner.
#[derive(Clone, Debug)]
pub(super) struct Description {
    pub(super) routine: Level3,
    pub(super) outlines: [Outline; 3],
    product: Result<Product>,
    pub(super) request: Request,
    /// Whether the request's index was asked for, even as zero.
    has_index: bool,
}

impl Description {
    pub(super) fn new(routine: Level3, views: &[View<'_, Any>; 3]) -> Self {
        let product = Problem::new(routine, views).map(|problem| problem.product_for_plan());
        let outlines = views.each_ref().map(Outline::of);
        Self { routine, outlines, product, request: Request::default(), has_index: false }
    }

    pub(super) fn force(&mut self, index: usize) {
        (self.request.index, self.has_index) = (index, true);
    }

    pub(super) fn product_on(&self, device: &Device) -> Result<Product> {
        let product = self.product.clone()?;
        device.check_supports(product.input_type())?;
        Ok(product)
    }

    pub(super) fn implementations(&self, queue: &Queue) -> Result<Vec<Implementation>> {
        self.product_on(queue.device())?.implementations(queue.device(), queue.asking(self.request))
    }

    pub(super) fn plan<D>(&self, queue: &Queue) -> Result<Plan<D>> {
        let (device, routine, request) = (queue.device(), self.routine, queue.asking(self.request));
        let product = self.product_on(device)?;
        let Choice { prepared, note } = match self.has_index || request != request.unforced() {
            true => Choice { prepared: product.prepare(device, request)?, note: None },
            false => Arc::unwrap_or_clone(device.winners.choose(&product, device, request)?),
        };
        let bytes = prepared.workspace_bytes;
        let planned = PlannedProduct { routine, product, request, prepared, note };
        Plan::new(queue, Planned::Product(planned.into()), bytes)
    }
}

pub(super) struct PlannedProduct {
    routine: Level3,
    product: Product,
    request: Request,
    prepared: Arc<Prepared>,
    note: Option<Note>,
}

#[derive(Clone)]
pub(super) enum Planned {
    Product(Arc<PlannedProduct>),
    Solver(Arc<PlannedSolver>),
}

/// A routine compiled for one device and one layout of operands. Running it neither compiles,
/// allocates nor waits.
///
/// A plan fixes types, matrix shapes, strides, conjugation and the alignment of offsets, up to
/// 16 bytes. It runs on any queue of its device, with any scalars, any buffers and any length of the
/// first batch axis. It refuses other views with [`Error::PlanMismatch`](crate::Error::PlanMismatch).
///
/// Its tiles are chosen for about as many items as were described, or for very many if none were.
/// Sharing is a stride of zero, so describe more than one item if an operand is to be shared.
///
/// ```
/// use manymat::blas::Gemm;
/// use manymat::{Batch, Device, Order};
///
/// let queue = Device::best()?.queue()?;
/// let a = Batch::<f32>::identity(&queue, [1000, 4, 4], Order::ColMajor)?;
/// let mut c = Batch::<f32>::zeros(&queue, [1000, 4, 4], Order::ColMajor)?;
///
/// let plan = Gemm::new(&a, &a, &c).plan(&queue)?;
/// println!("{}", plan.explain());
/// plan.run(&queue, 2.0, &a, &a, 0.0, &mut c)?;
/// let (first, first_of_c) = (a.view().items(..10)?, c.view_mut().items(..10)?);
/// plan.run(&queue, 1.0, first, first, 1.0, first_of_c)?;
/// assert_eq!(c.to_vec(&queue, Order::ColMajor)?[0], 3.0);
/// # Ok::<(), manymat::Error>(())
/// ```
pub struct Plan<D> {
    planned: Planned,
    device: Device,
    /// Locked while a run is enqueued, so that the launches of two threads do not interleave.
    workspace: Option<Arc<Mutex<Buffer<u8>>>>,
    description: PhantomData<fn() -> D>,
}

impl<D> Plan<D> {
    pub(super) fn new(queue: &Queue, planned: Planned, workspace_bytes: usize) -> Result<Self> {
        let allocate = || Buffer::allocate(queue, DType::U8, workspace_bytes);
        let workspace = (workspace_bytes > 0).then(allocate).transpose()?;
        let workspace = workspace.map(|buffer| Arc::new(Mutex::new(buffer)));
        Ok(Self { planned, device: queue.device().clone(), workspace, description: PhantomData })
    }

    /// The path that it takes.
    pub fn path(&self) -> Path {
        self.implementation().path()
    }

    /// The path with its tiles.
    pub fn implementation(&self) -> &Implementation {
        match &self.planned {
            Planned::Product(planned) => &planned.prepared.implementation,
            Planned::Solver(planned) => planned.implementation(),
        }
    }

    /// For people: the problem, the path and its tiles, and why each other path was passed over,
    /// or that it won in [tuning](crate::tuning).
    pub fn explain(&self) -> String {
        let (device, taken) = (self.device.info(), self.implementation());
        let PlannedProduct { product, request, note, .. } = match &self.planned {
            Planned::Product(planned) => &**planned,
            Planned::Solver(planned) => return planned.explain(device),
        };
        let text = match note {
            Some(Note::Tuned(_)) => product.heading(device, taken),
            _ => product.explain(device, *request, taken),
        };
        note.iter().fold(text, |text, note| format!("{text}\n  {note}"))
    }

    /// The device memory that it needs beyond its operands, in bytes. Of products, only [`Path::SplitK`]
    /// needs any. The plan owns that memory and shares it with its clones, so their runs do not overlap.
    pub fn workspace_bytes(&self) -> usize {
        self.with_workspace(|workspace| workspace.map_or(0, manymat_device::Buffer::bytes))
    }

    pub(super) fn with_workspace<R>(
        &self,
        work: impl FnOnce(Option<&manymat_device::Buffer>) -> R,
    ) -> R {
        let locked =
            self.workspace.as_ref().map(|own| own.lock().unwrap_or_else(PoisonError::into_inner));
        work(locked.as_deref().map(Buffer::memory))
    }

    /// What was planned, if `queue` can run it.
    pub(super) fn planned_on(&self, queue: &Queue) -> Result<&Planned> {
        queue.device().raw.check_owns("the plan", &self.device.info().id)?;
        Ok(&self.planned)
    }

    pub(super) fn run_erased(
        &self,
        queue: &Queue,
        scalars: [c64; 2],
        views: &[View<'_, Any>; 3],
    ) -> Result<()> {
        let Planned::Product(planned) = self.planned_on(queue)? else {
            unreachable!("only the descriptions of products run this")
        };
        let PlannedProduct { routine, product, prepared, .. } = &**planned;
        let problem = Problem::new(*routine, views)?;
        product.check_runs(problem.product, problem.call.count, routine.operand_names())?;
        let Some(scalars) = problem.check(queue, scalars)? else { return Ok(()) };
        self.with_workspace(|workspace| problem.run(queue, product, prepared, scalars, workspace))
    }
}

impl<D> Clone for Plan<D> {
    fn clone(&self) -> Self {
        Self {
            planned: self.planned.clone(),
            device: self.device.clone(),
            workspace: self.workspace.clone(),
            description: PhantomData,
        }
    }
}

impl<D> fmt::Debug for Plan<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("description", &std::any::type_name::<D>())
            .field("device", &self.device)
            .field("implementation", self.implementation())
            .finish()
    }
}
