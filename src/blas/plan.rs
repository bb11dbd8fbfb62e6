//! The plan of a product or a solver.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::product::PlannedProduct;
use super::solver::PlannedSolver;
use crate::runtime::workspace::Workspace;
use crate::{Device, Implementation, Path, Queue, Result};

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
    pub(super) workspace: Workspace,
    description: PhantomData<fn() -> D>,
}

impl<D> Plan<D> {
    pub(super) fn new(queue: &Queue, planned: Planned, workspace_bytes: usize) -> Result<Self> {
        let workspace = Workspace::new(queue, workspace_bytes)?;
        Ok(Self { planned, device: queue.device().clone(), workspace, description: PhantomData })
    }

    /// The path that it takes.
    pub fn path(&self) -> Path {
        self.implementation().path()
    }

    /// The path with its tiles.
    pub fn implementation(&self) -> &Implementation {
        match &self.planned {
            Planned::Product(planned) => planned.implementation(),
            Planned::Solver(planned) => planned.implementation(),
        }
    }

    /// For people: the problem, the path and its tiles, and why each other path was passed over,
    /// or that it won in [tuning](crate::tuning).
    pub fn explain(&self) -> String {
        match &self.planned {
            Planned::Product(planned) => planned.explain(self.device.hardware()),
            Planned::Solver(planned) => planned.explain(self.device.hardware()),
        }
    }

    /// The device memory that it needs beyond its operands, in bytes. Of products, only [`Path::SplitK`]
    /// needs any. The plan owns that memory and shares it with its clones, so their runs do not overlap.
    pub fn workspace_bytes(&self) -> usize {
        self.workspace.with(|workspace| workspace.map_or(0, manymat_device::Buffer::bytes))
    }

    /// What was planned, if `queue` can run it.
    pub(super) fn planned_on(&self, queue: &Queue) -> Result<&Planned> {
        queue.device().raw.check_owns("the plan", &self.device.info().id)?;
        Ok(&self.planned)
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
