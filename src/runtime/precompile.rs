//! Compiling the kernels of one-line calls ahead of time, in parallel.

use std::sync::{Arc, OnceLock};

use manymat_device::compile_in_parallel;
use manymat_device::process::Mutex;

use super::intercept::{Interceptor, Recording};
use crate::plan::{Problem, Request};
use crate::{Device, Queue, Result};

/// One-line calls that have been recorded instead of run. They may be on several devices.
#[derive(Clone)]
pub struct Precompilation(Recording<(Device, Problem, Request)>);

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

    /// Returns whether the call was recorded.
    pub(super) fn record(&self, device: &Device, problem: &Problem, request: Request) -> bool {
        let mut calls = self.0.lock();
        calls.as_mut().map(|calls| calls.push((device.clone(), problem.clone(), request))).is_some()
    }

    /// Ends the recording without compiling anything.
    pub fn abandon(&self) {
        self.0.lock().take();
    }

    /// Ends the recording, and compiles what its calls need. It returns the error of a call that cannot be compiled.
    pub fn compile(&self) -> Result<()> {
        let (calls, failure) = (self.0.lock().take().unwrap_or_default(), OnceLock::new());
        compile_in_parallel(&calls, |(device, problem, request)| {
            let prepared =
                device.queue().and_then(|queue| problem.clone().prepare(&queue, *request));
            if let Err(error) = prepared {
                failure.get_or_init(|| error);
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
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
        calls.compile()
    }
}
