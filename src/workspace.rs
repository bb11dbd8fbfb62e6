//! The device memory that a call needs beyond its operands.

use std::sync::Arc;

use manymat_device::Buffer;
use manymat_device::process::Mutex;

use crate::{Queue, Result};

/// For one call: memory of unspecified contents from the pool, unless no `bytes` are needed.
pub(crate) fn from_pool(queue: &Queue, bytes: usize) -> Result<Option<Buffer>> {
    Ok((bytes > 0).then(|| Buffer::new(queue.raw.device(), bytes)).transpose()?)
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
