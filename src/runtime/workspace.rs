//! The device memory that a call needs beyond its operands.

use std::sync::Arc;

use manymat_device::Buffer;
use manymat_device::process::Mutex;

use crate::{Queue, Result};

/// A caller's source of device memory. It gives exactly the bytes asked for, or `None` to leave the request
/// to the device's pool.
pub(crate) type Allocator = Arc<dyn Fn(usize) -> Result<Option<Buffer>> + Send + Sync>;

/// Memory of unspecified contents for work on `queue`: from its allocator if it has one, or else from the
/// device's pool. Every buffer that a call needs must come from here.
pub(crate) fn allocate(queue: &Queue, bytes: usize) -> Result<Buffer> {
    let supplied = queue.allocator.as_ref().map_or(Ok(None), |allocator| allocator(bytes))?;
    supplied.map_or_else(|| Ok(Buffer::new(queue.raw.device(), bytes)?), Ok)
}

/// The workspace of one call, from [`allocate`], unless no `bytes` are needed.
pub(crate) fn from_pool(queue: &Queue, bytes: usize) -> Result<Option<Buffer>> {
    (bytes > 0).then(|| allocate(queue, bytes)).transpose()
}

/// A plan's own, which its clones share.
#[derive(Clone)]
pub(crate) struct Workspace(Option<Arc<(Mutex<()>, Buffer)>>);

impl Workspace {
    pub(crate) fn new(queue: &Queue, bytes: usize) -> Result<Self> {
        Ok(Self(from_pool(queue, bytes)?.map(|memory| Arc::new((Mutex::default(), memory)))))
    }

    /// It is locked while `enqueue` runs, so that the launches of two threads do not interleave.
    pub(crate) fn with<R>(&self, enqueue: impl FnOnce(Option<&Buffer>) -> R) -> R {
        let _locked = self.0.as_deref().map(|(lock, _)| lock.lock());
        enqueue(self.0.as_deref().map(|(_, memory)| memory))
    }
}
