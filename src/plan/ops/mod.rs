//! Operators as programs: short sequences of launches, with their temporaries in a workspace.
//!
//! Lowering is a pure function of the problem and the device's limits. A program holds no buffer and
//! no scalar, only where in each kernel's arguments they go.

mod attention;
mod builder;
mod chain;
mod indexed;
mod launch;
mod map;
mod matmul;
mod norm;
mod reduce;
mod rows;
mod scatter;
mod sort;
mod space;
mod sparse;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use manymat_device::Kernel;

use self::builder::Builder;
use self::launch::Launch;
use super::fit::fitted;
use super::{Implementation, Request};
use crate::plan::Hardware;
use crate::problem::ops::{Bindings, Problem};
use crate::{Device, Queue, Result};

/// A problem's chosen implementation, compiled.
pub(crate) struct Program {
    pub(crate) implementation: Implementation,
    pub(crate) workspace_bytes: usize,
    /// None on the host.
    launches: Vec<(Kernel, Launch)>,
}

impl Program {
    /// The implementations that `request`'s path allows, best first.
    pub(crate) fn implementations(
        problem: &Problem,
        device: &Device,
        request: Request,
    ) -> Result<Vec<Implementation>> {
        Builder::list(problem, device.hardware(), request)
    }

    /// The implementation that `request` picks, from the device's cache if it is there.
    pub(crate) fn prepare(
        problem: &Problem,
        device: &Device,
        request: Request,
    ) -> Result<Arc<Self>> {
        device.plans.operators.get_or_make(&(problem.clone(), request), || {
            let compile = |info: &Hardware| {
                let (implementation, workspace_bytes, launches) =
                    Builder::lower(problem, info, request)?;
                let compile = |launch: Launch| Ok((device.raw.kernel(&launch.source)?, launch));
                let launches = launches.into_iter().map(compile).collect::<Result<_>>()?;
                Ok(Arc::new(Self { implementation, workspace_bytes, launches }))
            };
            fitted(device.hardware(), request, compile, |program| {
                program.launches.iter().any(|(kernel, _)| kernel.spills())
            })
        })
    }

    pub(crate) fn kernel_names(&self) -> Vec<&str> {
        self.launches.iter().map(|(_, launch)| &*launch.source.entry).collect()
    }

    /// Enqueues it on the buffers and scalars of a call whose problem is the one that it was made for.
    pub(crate) fn launch(
        &self,
        queue: &Queue,
        bindings: &Bindings<'_>,
        workspace: &manymat_device::Buffer,
    ) -> Result<()> {
        self.launches
            .iter()
            .try_for_each(|(kernel, launch)| launch.enqueue(queue, kernel, bindings, workspace))
    }
}
