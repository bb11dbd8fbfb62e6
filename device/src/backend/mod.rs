//! The interface that each back end implements. Objects of one device are never passed to another.

pub(crate) mod cuda;
pub(crate) mod host;
pub(crate) mod opencl;

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use crate::{Arg, DeviceError, DeviceInfo, Result, Source, TensorMap, TmaLayout};

/// A usable device, not yet opened.
pub(crate) struct Found {
    pub(crate) info: DeviceInfo,
    /// The driver's handle of the device.
    pub(crate) handle: usize,
    pub(crate) open: Box<dyn Fn() -> Result<Box<dyn Context>> + Send + Sync>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Device,
    Pinned,
}

/// A loaded kernel, and a closure that fetches its binary. That is lazy because some drivers recompile for it.
pub(crate) type Compiled = (Arc<dyn Module>, Box<dyn FnOnce() -> Option<Vec<u8>>>);

/// Memory and kernels that a captured command uses.
pub(crate) type Kept = Vec<Arc<dyn Send + Sync>>;

/// The driver's handles of an open device. They are zero on the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Handles {
    /// The `CUcontext` or `cl_context`.
    pub context: usize,
    /// The `CUdevice` or `cl_device_id`.
    pub device: usize,
}

pub(crate) trait Context: Any + Send + Sync {
    fn handles(&self) -> Handles;
    fn stream(&self) -> Result<Box<dyn Stream>>;
    /// See [`Device::adopt_queue`](crate::Device::adopt_queue).
    unsafe fn adopt_stream(&self, handle: usize) -> Result<Box<dyn Stream>>;
    /// `None` when memory is exhausted.
    fn allocate(&self, place: Place, bytes: usize) -> Result<Option<Box<dyn Memory>>>;
    /// The compiler's options, on which a binary depends.
    fn options(&self) -> String;
    fn compile(&self, source: &Source) -> Result<Compiled>;
    fn load(&self, source: &Source, binary: &[u8]) -> Result<Arc<dyn Module>>;
}

pub(crate) trait Memory: Send + Sync {
    /// The driver's handle, or the address of pinned memory.
    fn handle(&self) -> usize;

    fn is_read_only(&self) -> bool {
        false
    }

    fn on_host(&self) -> Option<&host::HostMemory> {
        None
    }

    /// Encodes a TMA tensor map for the matrices that start at the byte `offset`.
    fn map(&self, _offset: usize, _layout: &TmaLayout) -> Result<TensorMap> {
        Err(DeviceError::Driver { call: "map", status: "TMA needs a CUDA device".into() })
    }
}

/// A driver's queue. Transfers require ranges that are in bounds, and host memory that stays valid until they finish.
pub(crate) trait Stream: Any + Send + Sync {
    fn handle(&self) -> usize;
    unsafe fn zero(&self, memory: &dyn Memory, bytes: usize) -> Result<()>;
    unsafe fn upload(
        &self,
        from: *const u8,
        to: &dyn Memory,
        at: usize,
        bytes: usize,
    ) -> Result<()>;
    unsafe fn download(
        &self,
        from: &dyn Memory,
        at: usize,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()>;
    fn fence(&self) -> Result<Box<dyn Fence>>;
    fn wait_for(&self, fence: &dyn Fence) -> Result<()>;
    fn finish(&self) -> Result<()>;

    /// Like `finish`, for a stream that its owner may already have destroyed.
    fn finish_abandoned(&self) -> Result<()> {
        self.finish()
    }

    /// Whether both wrap the same driver stream.
    fn is_same(&self, _other: &dyn Stream) -> bool {
        false
    }

    /// Whether commands are currently being captured in a graph instead of running.
    fn is_capturing(&self) -> Result<bool> {
        Ok(false)
    }

    /// Keeps `kept` alive for as long as the graph under capture can be launched.
    fn keep_for_graph(&self, _kept: Kept) -> Result<()> {
        Ok(())
    }
}

pub(crate) trait Fence: Any + Send + Sync {
    fn wait(&self) -> Result<()>;
    fn is_done(&self) -> Result<bool>;
    /// Both fences must be done.
    fn since(&self, earlier: &dyn Fence) -> Result<Duration>;
}

pub(crate) trait Module: Send + Sync {
    /// See [`Queue::launch`](crate::Queue::launch).
    unsafe fn launch(&self, stream: &dyn Stream, groups: u32, args: &[Arg<'_>]) -> Result<()>;

    fn spills(&self) -> bool {
        false
    }
}

/// Downcasts a context, stream or fence to its back end's concrete type.
fn downcast<T: Any>(object: &dyn Any) -> &T {
    object.downcast_ref().expect("queues check that objects belong to their device")
}
