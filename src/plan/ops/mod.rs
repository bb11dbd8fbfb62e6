//! Operators as sequences of kernel launches.
use super::{Implementation, Path, Request};
use crate::operation::{Bindings, Problem};
use crate::{Device, Queue, Result};
use std::sync::Arc;
pub(crate) struct Program {
    pub(crate) implementation: Implementation,
    pub(crate) workspace_bytes: usize,
}
impl Program {
    pub(crate) fn implementations(
        problem: &Problem,
        device: &Device,
        request: Request,
    ) -> Result<Vec<Implementation>> {
        Ok(vec![Self::prepare(problem, device, request)?.implementation.clone()])
    }
    pub(crate) fn prepare(problem: &Problem, _: &Device, _: Request) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            implementation: Implementation { path: Path::Host, tiles: String::new() },
            workspace_bytes: problem.workspace.bytes,
        }))
    }
    pub(crate) fn kernel_names(&self) -> Vec<&'static str> {
        Vec::new()
    }
    pub(crate) fn launch(
        &self,
        _: &Queue,
        _: &Bindings<'_>,
        _: &manymat_device::Buffer,
    ) -> Result<()> {
        Err(crate::Error::NoImplementation { reason: "no kernels".into() })
    }
}
