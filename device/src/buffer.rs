use std::sync::Arc;

use crate::backend::{Memory, Place};
use crate::pool::Block;
use crate::timeline::Access;
use crate::{Device, DeviceError, Event, Result, TensorMap, TmaLayout};

/// A block borrowed from its device's pool or from a caller. A captured graph shares the leases that it uses.
pub(crate) struct Lease {
    block: Option<Block>,
    pub(crate) device: Device,
    place: Place,
    bytes: usize,
}

impl Lease {
    fn new(device: &Device, place: Place, bytes: usize) -> Result<Arc<Self>> {
        let block = Some(device.allocate(place, bytes)?);
        Ok(Arc::new(Self { block, device: device.clone(), place, bytes }))
    }

    pub(crate) fn block(&self) -> &Block {
        self.block.as_ref().expect("only dropping takes the block")
    }

    /// Blocks until no pending device work conflicts with this access by the host.
    fn wait_on_host(&self, access: Access) -> Result<()> {
        // Pinned pages may not even be mapped in a forked child.
        self.block().memory.usable()?;
        self.block().usage.wait_on_host(access)
    }

    pub(crate) fn check_range(&self, offset: usize, bytes: usize) -> Result<()> {
        match offset.checked_add(bytes) {
            Some(end) if end <= self.bytes => Ok(()),
            _ => Err(DeviceError::OutOfRange { offset, bytes, capacity: self.bytes }),
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            self.device.pool(self.place).put(block);
        }
    }
}

/// Device memory. Dropping it does not wait for the work that uses it.
pub struct Buffer(pub(crate) Arc<Lease>);

impl Buffer {
    /// The alignment of every buffer, in bytes, except that [adopted host memory](Device::adopt_host_memory) has only
    /// that of its elements.
    pub const ALIGNMENT: usize = 16;

    pub(crate) fn adopted(device: &Device, memory: Box<dyn Memory>, bytes: usize) -> Self {
        let block = Some(Block::adopted(device.info().backend, memory, bytes));
        Self(Arc::new(Lease { block, device: device.clone(), place: Place::Device, bytes }))
    }

    /// Allocates uninitialised memory.
    pub fn new(device: &Device, bytes: usize) -> Result<Self> {
        Lease::new(device, Place::Device, bytes).map(Self)
    }

    /// Withholds from the pool the blocks that the queue of `event` may still be using, as zero-length buffers. While
    /// those are alive, no new buffer has to wait for that queue.
    pub fn hold_pending(device: &Device, event: &Event) -> Vec<Self> {
        let place = Place::Device;
        let blocks = device.pool(place).take_all(|it| it.usage.is_pending_on_queue_of(event));
        let lease = |block| Lease { block: Some(block), device: device.clone(), place, bytes: 0 };
        blocks.into_iter().map(|block| Self(Arc::new(lease(block)))).collect()
    }

    /// Its length in bytes.
    pub fn bytes(&self) -> usize {
        self.0.bytes
    }

    /// Another handle to the same memory.
    #[must_use]
    pub fn alias(&self) -> Self {
        Self(self.0.clone())
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The `CUdeviceptr` or `cl_mem`. Work enqueued through it is not tracked.
    pub fn handle(&self) -> usize {
        self.0.block().memory.handle()
    }

    /// Encodes a TMA tensor map for the matrices that start at element `offset`.
    pub fn map(&self, offset: usize, layout: &TmaLayout) -> Result<TensorMap> {
        self.0.block().memory.usable()?.map(offset * layout.element_bytes, layout)
    }

    /// The address of the contents, if this is the host device's memory. Access through it is not synchronised.
    pub fn host_address(&self) -> Option<*mut u8> {
        Some(self.0.block().memory.on_host()?.address())
    }
}

/// Page-locked host memory, for asynchronous transfers to and from a device.
pub struct PinnedBuffer(pub(crate) Arc<Lease>);

impl PinnedBuffer {
    /// Memory filled with zeros, aligned to 16 bytes or more.
    pub fn new(device: &Device, bytes: usize) -> Result<Self> {
        let pinned = Self(Lease::new(device, Place::Pinned, bytes)?);
        pinned.0.wait_on_host(Access::Write)?;
        // SAFETY: the block holds `bytes` bytes, and no transfer uses it any more.
        unsafe { pinned.address().write_bytes(0, bytes) };
        Ok(pinned)
    }

    /// Its length in bytes.
    pub fn bytes(&self) -> usize {
        self.0.bytes
    }

    /// The contents, once downloads into them have finished.
    pub fn read(&self) -> Result<&[u8]> {
        self.0.wait_on_host(Access::Read)?;
        // SAFETY: the bytes are initialised, and a new download needs `&mut self`.
        Ok(unsafe { std::slice::from_raw_parts(self.address(), self.bytes()) })
    }

    /// The contents, once all transfers to and from them have finished.
    pub fn write(&mut self) -> Result<&mut [u8]> {
        self.0.wait_on_host(Access::Write)?;
        // SAFETY: the bytes are initialised, and a new transfer needs to borrow `self`.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.address(), self.bytes()) })
    }

    pub(crate) fn address(&self) -> *mut u8 {
        self.0.block().memory.handle() as *mut u8
    }
}
