//! Compiling the kernels of one-line calls ahead of time, in parallel.

use std::sync::{Arc, OnceLock};

use manymat_device::compile_in_parallel;
use manymat_device::process::Mutex;

use super::intercept::{Interceptor, Recording};
use crate::plan::{Described, Problem, Request};
use crate::{Device, Plan, Queue, Result};

/// One-line calls that have been recorded instead of run. They may be on several devices.
#[derive(Clone)]
pub struct Precompilation(Recording<(Device, Described)>);

impl Precompilation {
    /// Starts an empty recording.
    pub fn start() -> Self {
        Self(Arc::new(Mutex::new(Some(Vec::new()))))
    }

    /// A handle to `queue` whose one-line calls are added to this recording, until that has ended.
    pub fn recording(&self, queue: Queue) -> Queue {
        Queue { interceptor: Some(Interceptor::Precompile(self.clone())), ..queue }
    }

    pub(super) fn is_recording(&self) -> bool {
        self.0.lock().is_some()
    }

    /// Returns whether the call of `count` items was recorded.
    pub(super) fn record(
        &self,
        device: &Device,
        problem: &Problem,
        request: Request,
        count: usize,
    ) -> bool {
        let described =
            Described { problem: Ok(problem.clone()), count, request, owns_workspace: false };
        self.0.lock().as_mut().map(|calls| calls.push((device.clone(), described))).is_some()
    }

    /// Ends the recording without compiling anything.
    pub fn abandon(&self) {
        self.0.lock().take();
    }

    /// Ends the recording, and compiles what its calls need. It returns their plans, which have no workspaces.
    pub fn compile(&self) -> Result<Vec<Plan<()>>> {
        let calls = self.0.lock().take().unwrap_or_default();
        let jobs = Vec::from_iter(calls.into_iter().map(|call| (call, OnceLock::new())));
        compile_in_parallel(&jobs, |((device, described), plan)| {
            let Request { precision, specialize, .. } = described.request;
            let queue = device
                .queue()
                .map(|queue| queue.with_precision(precision).specializing(specialize));
            plan.get_or_init(|| Plan::new(&queue?, described, ()));
        });
        jobs.into_iter().filter_map(|(_, plan)| plan.into_inner()).collect()
    }
}

impl Queue {
    /// Compiles, in parallel, the kernels for the one-line calls that `program` makes on the handle that it is given.
    /// The same calls then start at once, and give the same results as they would have without this.
    ///
    /// `program` runs as it does in [`describe`](Self::describe): its operands are checked, but nothing is computed.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::ColMajor, Uplo, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let batches = [5, 13, 40].map(|n| Batch::<f32>::identity(&queue, [100, n, n], ColMajor));
    /// let mut batches = batches.into_iter().collect::<Result<Vec<_>, _>>()?;
    /// queue.precompile(|queue| {
    ///     batches.iter_mut().try_for_each(|a| lapack::potrf(queue, Uplo::Lower, a).map(drop))
    /// })?;
    /// lapack::potrf(&queue, Uplo::Lower, &mut batches[1])?.check(&queue)?;
    /// # Ok::<(), manymat::Error>(())
    /// ```
    pub fn precompile<R>(&self, program: impl FnOnce(&Self) -> Result<R>) -> Result<()> {
        let calls = Precompilation::start();
        program(&calls.recording(self.clone())).inspect_err(|_| calls.abandon())?;
        calls.compile().map(drop)
    }
}
