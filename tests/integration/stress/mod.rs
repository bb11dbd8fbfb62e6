//! Stress tests. They take minutes and all of a device's memory, so they are ignored by default. Run them with
//! `--ignored --test-threads 1 stress::`.

mod memory;
mod repeats;
mod sizes;

use manymat::Queue;

use crate::common::{announce, is_host, queues};

/// Queues on the devices that run kernels, which excludes the host.
fn kernel_queues() -> Vec<Queue> {
    let found = Vec::from_iter(queues().filter(|queue| !is_host(queue.device())));
    if found.is_empty() {
        announce("not covered, for want of a device that runs kernels: stress");
    }
    found
}
