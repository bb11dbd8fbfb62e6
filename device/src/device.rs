use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::backend::{Context, Module, Place};
use crate::disk_cache::DiskCache;
use crate::pool::{Block, Pool};
use crate::{Cache, DeviceError, DeviceInfo, Kernel, Queue, Result, Source, discovery};

/// How many kernels stay loaded on a device when no plan holds them.
const KERNELS_KEPT: usize = 1024;
/// Allocations are whole 16-byte packets, and never empty.
const GRANULE: usize = 16;

/// An open device. Clones, and devices opened with the same id, share one context.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    info: &'static DeviceInfo,
    kernels: Cache<Source, Kernel>,
    disk: Option<DiskCache>,
    device_pool: Pool,
    pinned_pool: Pool,
    context: Box<dyn Context>,
}

impl Device {
    /// Opens the device with this [id](DeviceInfo::id).
    pub fn open(id: &str) -> Result<Self> {
        static OPEN: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());
        let found = discovery::found(id)?;
        let mut open = OPEN.lock();
        open.retain(|device| device.strong_count() > 0);
        if let Some(shared) = open.iter().filter_map(Weak::upgrade).find(|d| d.info.id == id) {
            return Ok(Self(shared));
        }
        let share_of_memory = |parts| found.info.memory.map(|bytes| bytes / parts);
        let shared = Arc::new(Shared {
            info: &found.info,
            kernels: Cache::new(KERNELS_KEPT),
            disk: DiskCache::from_environment(),
            device_pool: Pool::new(share_of_memory(4)),
            pinned_pool: Pool::new(share_of_memory(64)),
            context: (found.open)()?,
        });
        open.push(Arc::downgrade(&shared));
        Ok(Self(shared))
    }

    /// What this device is.
    pub fn info(&self) -> &'static DeviceInfo {
        self.0.info
    }

    /// A new queue.
    pub fn queue(&self) -> Result<Queue> {
        Ok(Queue::new(self.clone(), self.0.context.stream()?))
    }

    /// The kernel for `source`: from memory, from disk, or from the compiler.
    pub fn kernel(&self, source: &Source) -> Result<Kernel> {
        let device = &self.info().id;
        self.0.kernels.get_or_make(source, || Ok(Kernel { module: self.load(source)?, device }))
    }

    /// Forgets the kernels held in memory. Those on disk stay.
    pub fn clear_kernels(&self) {
        self.0.kernels.clear();
    }

    /// Gives pooled memory back to the driver, after the work that uses it has finished.
    pub fn trim(&self) {
        self.0.device_pool.trim_to(0);
        self.0.pinned_pool.trim_to(0);
    }

    /// Bytes of device memory taken from the driver, whether in use or pooled.
    pub fn reserved_bytes(&self) -> u64 {
        self.0.device_pool.reserved_bytes()
    }

    fn load(&self, source: &Source) -> Result<Arc<dyn Module>> {
        let Shared { info, context, disk, .. } = &*self.0;
        let key = DiskCache::key(&[&source.text(), &context.options(), &info.name, &info.driver]);
        if let Some(binary) = disk.as_ref().and_then(|disk| disk.load(&key)) {
            match context.load(source, &binary) {
                Ok(module) => return Ok(module),
                Err(error) => tracing::warn!(%error, "compiling a cached kernel again"),
            }
        }
        tracing::debug!(kernel = &*source.entry, device = info.id, "compiling");
        let (module, binary) = context.compile(source)?;
        if let Some(disk) = disk
            && let Some(binary) = binary()
        {
            disk.store(&key, &binary);
        }
        Ok(module)
    }

    pub(crate) fn pool(&self, place: Place) -> &Pool {
        match place {
            Place::Device => &self.0.device_pool,
            Place::Pinned => &self.0.pinned_pool,
        }
    }

    pub(crate) fn allocate(&self, place: Place, bytes: usize) -> Result<Block> {
        let info = self.info();
        let largest = info.max_allocation;
        let exhausted = || DeviceError::OutOfMemory { device: info.id.clone(), bytes, largest };
        let rounded = bytes.max(1).checked_next_multiple_of(GRANULE);
        let rounded = rounded.filter(|&bytes| bytes as u64 <= largest).ok_or_else(exhausted)?;
        let block = self.pool(place).take(rounded, || self.0.context.allocate(place, rounded))?;
        block.ok_or_else(exhausted)
    }

    /// Refuses a `what` that belongs to the device with the id `owner`, unless that is this one.
    pub fn check_owns(&self, what: &'static str, owner: &str) -> Result<()> {
        let device = &self.info().id;
        if owner == device {
            return Ok(());
        }
        Err(DeviceError::WrongDevice { what, owner: owner.into(), device: device.clone() })
    }
}
