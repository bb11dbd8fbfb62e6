//! Group routines, called from kernels like those that a user writes.

mod decompositions;
mod interface;
mod refusals;
mod routines;

use manymat::Queue;

use crate::common::{announce, is_host, queues};

/// Queues on the devices that run kernels, which excludes the host.
fn kernel_queues() -> Vec<Queue> {
    let found: Vec<_> = queues().filter(|queue| !is_host(queue.device())).collect();
    if found.is_empty() {
        announce("NOT TESTED: group routines need a CUDA or OpenCL device");
    }
    found
}
