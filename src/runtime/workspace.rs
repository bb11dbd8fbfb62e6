//! The device memory that a call needs beyond its operands.

use std::sync::Arc;

use manymat_device::Buffer;
use manymat_device::process::Mutex;

use crate::{Queue, Result};

/// A caller's source of device memory. It returns exactly the bytes that are asked for, or `None` to leave the
/// request to the device's pool.
pub(crate) type Allocator = Arc<dyn Fn(usize) -> Result<Option<Buffer>> + Send + Sync>;

/// Memory of unspecified contents for work on `queue`. It comes from the queue's allocator if there is one, and
/// otherwise from the device's pool. Every buffer that a call needs must come from here.
pub(crate) fn allocate(queue: &Queue, bytes: usize) -> Result<Buffer> {
    let supplied = queue.allocator.as_ref().map_or(Ok(None), |allocator| allocator(bytes))?;
    let buffer = supplied.map_or_else(|| Buffer::new(queue.raw.device(), bytes), Ok)?;
    // No kernel will write this memory, and the caller must not see what it held before.
    if queue.is_describing() {
        queue.raw.zero(&buffer)?;
    }
    Ok(buffer)
}

/// A workspace that is kept for many calls. Its clones share the memory.
#[derive(Clone)]
pub(crate) struct Workspace(Arc<(Mutex<()>, Buffer)>);

impl Workspace {
    pub(crate) fn new(memory: Buffer) -> Self {
        Self(Arc::new((Mutex::default(), memory)))
    }

    /// The workspace is locked while `enqueue` runs, so that the launches of two threads do not interleave.
    pub(crate) fn with<R>(&self, enqueue: impl FnOnce(Option<&Buffer>) -> R) -> R {
        let _locked = self.0.0.lock();
        enqueue(Some(&self.0.1))
    }
}

impl Queue {
    /// A handle to the same queue whose calls keep their temporaries in `workspace`, and not in memory from the
    /// device's pool. So do plans that were made [without a workspace](crate::Description::without_workspace).
    ///
    /// [`Plan::workspace_bytes`](crate::Plan::workspace_bytes) is a size that suits a call. With less, a batch runs in
    /// smaller chunks, and a workspace that is too small for one item is refused with
    /// [`Error::Length`](crate::Error::Length).
    ///
    /// ```
    /// # use manymat::{Batch, Buffer, Device, Order::RowMajor, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let queue = queue.with_workspace(Buffer::zeros(&queue, 1 << 20)?)?;
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[1., 1.])?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[1., 3.])?;
    /// lapack::gels(&queue, &mut a, &mut b)?.check(&queue)?;
    /// assert!((b.to_vec(&queue, RowMajor)?[0] - 2.0).abs() < 1e-5);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    pub fn with_workspace(&self, workspace: crate::Buffer<u8>) -> Result<Self> {
        self.device().raw.check_owns("workspace", &workspace.memory().device().info().id)?;
        let workspace = Workspace::new(workspace.memory().alias());
        Ok(Self { workspace: Some(workspace), ..self.clone() })
    }

    /// Runs `enqueue` with this handle's workspace, or else with a new one of so many `bytes`.
    pub(crate) fn with_workspace_of(
        &self,
        bytes: usize,
        enqueue: impl FnOnce(Option<&Buffer>) -> Result<()>,
    ) -> Result<()> {
        match &self.workspace {
            _ if bytes == 0 => enqueue(None),
            Some(workspace) => workspace.with(enqueue),
            None => enqueue(Some(&allocate(self, bytes)?)),
        }
    }
}
