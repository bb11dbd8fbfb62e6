//! manymat's own routines, run in another way, as baselines.

use anyhow::{Result, ensure};
use manymat::{Backend, Device, Queue};
use manymat_testkit::Route;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Operands, Peer, solvers, workloads};
use crate::bench::timing::Clock;

pub struct Gemm;

impl Peer for Gemm {
    fn name(&self) -> &'static str {
        "gemm"
    }

    fn time(&self, queue: &Queue, operands: &mut Operands) -> Result<Option<f64>> {
        Ok(Some(operands.time_ours(queue, Route::OneLine)?.0))
    }
}

pub struct SeparateCalls;

impl Peer for SeparateCalls {
    fn name(&self) -> &'static str {
        "separate"
    }

    fn time_workload(
        &self,
        queue: &Queue,
        operands: &mut workloads::Operands<'_>,
    ) -> Result<Option<f64>> {
        workloads::separate::time(queue, operands)
    }
}

/// The kernels, on an OpenCL driver for the CPU.
pub struct OpenClCpu(Queue);

impl OpenClCpu {
    pub fn load() -> Result<Self> {
        let queue = Device::open("opencl:cpu")?.with_tuning(None).queue()?;
        Ok(Self(Clock::Device.queue_for_calls(&queue)))
    }
}

impl Peer for OpenClCpu {
    fn name(&self) -> &'static str {
        "opencl-cpu"
    }

    fn time(&self, _: &Queue, operands: &mut Operands) -> Result<Option<f64>> {
        Ok(Some(operands.copy_on(&self.0)?.time_ours(&self.0, Route::OneLine)?.0))
    }

    fn time_solver(&self, _: &Queue, operands: &mut solvers::Operands<'_>) -> Result<Option<f64>> {
        Ok(Some(operands.copy_on(&self.0)?.time_ours(&self.0, Route::OneLine)?.0))
    }
}

/// The host device, on a pool of one thread.
pub struct OneThread(ThreadPool);

impl OneThread {
    pub fn load(queue: &Queue) -> Result<Self> {
        let device = queue.device();
        ensure!(device.info().backend == Backend::Host, "one-thread needs the host, not {device}");
        Ok(Self(ThreadPoolBuilder::new().num_threads(1).build()?))
    }
}

impl Peer for OneThread {
    fn name(&self) -> &'static str {
        "one-thread"
    }

    fn time(&self, queue: &Queue, operands: &mut Operands) -> Result<Option<f64>> {
        Ok(Some(self.0.install(|| operands.time_ours(queue, Route::OneLine))?.0))
    }

    fn time_solver(
        &self,
        queue: &Queue,
        operands: &mut solvers::Operands<'_>,
    ) -> Result<Option<f64>> {
        Ok(Some(self.0.install(|| operands.time_ours(queue, Route::OneLine))?.0))
    }
}
