//! Group routines, called by kernels such as a user writes.

mod interface;
mod refusals;
mod routines;

use manymat::Queue;

use crate::common::{announce, is_host, queues};

/// Those that run kernels.
fn kernel_queues() -> Vec<Queue> {
    let found: Vec<_> = queues().filter(|queue| !is_host(queue.device())).collect();
    if found.is_empty() {
        announce("NOT TESTED: group routines need a CUDA or OpenCL device");
    }
    found
}
