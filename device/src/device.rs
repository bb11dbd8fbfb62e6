use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crate::backend::{Context, Handles, Module, Place, cuda};
use crate::compiling::{self, compile_in_parallel};
use crate::disk_cache::DiskCache;
use crate::pool::{Block, Pool};
use crate::process::{DriverObject, Mutex};
use crate::{Buffer, Cache, DeviceError, DeviceInfo, Kernel, Queue, Result, Source, discovery};

/// The capacity of a device's kernel cache. Kernels that a plan holds stay loaded regardless.
const KERNELS_KEPT: usize = 1024;
/// A compilation that takes longer than this is logged as a warning.
const SLOW_COMPILATION: Duration = Duration::from_secs(1);

/// An open device. Clones, and devices opened with the same id, share one context.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    info: &'static DeviceInfo,
    /// `GroupTooLarge` and `SubgroupTooNarrow` are cached too, because it takes a compilation to discover them.
    kernels: Cache<Source, Result<Kernel>>,
    disk: Option<DiskCache>,
    device_pool: Pool,
    pinned_pool: Pool,
    context: DriverObject<Box<dyn Context>>,
}

/// Every device id that has been opened, with a weak reference to its device.
static OPENED: Mutex<Vec<(&'static DeviceInfo, Weak<Shared>)>> = Mutex::new(Vec::new());

impl Device {
    /// Opens the device with this [id](DeviceInfo::id).
    pub fn open(id: &str) -> Result<Self> {
        let found = discovery::found(id)?;
        found.info.backend.check_not_inherited()?;
        let mut opened = OPENED.lock();
        let known = opened.iter().position(|(info, _)| info.id == id);
        let slot = known.unwrap_or_else(|| {
            opened.push((&found.info, Weak::new()));
            opened.len() - 1
        });
        match opened[slot].1.upgrade() {
            Some(shared) => Ok(Self(shared)),
            None => Ok(Self::new(&mut opened[slot], (found.open)()?)),
        }
    }

    /// Opens the device `base` in the caller's context. Contexts do not share memory, so each gets its own device id,
    /// which is reused after that device is closed.
    pub(crate) fn open_foreign(
        base: &DeviceInfo,
        handles: Handles,
        adopt: impl FnOnce() -> Result<Box<dyn Context>>,
    ) -> Result<Self> {
        base.backend.check_not_inherited()?;
        let mut opened = OPENED.lock();
        let mut open = opened.iter().filter_map(|(_, shared)| shared.upgrade());
        if let Some(shared) = open.find(|shared| shared.context.handles() == handles) {
            return Ok(Self(shared));
        }
        let prefix = format!("{}+", base.id);
        let is_free = |(info, shared): &(&DeviceInfo, Weak<Shared>)| {
            info.id.starts_with(&prefix) && shared.strong_count() == 0
        };
        let slot = opened.iter().position(is_free).unwrap_or_else(|| {
            let taken = opened.iter().filter(|(info, _)| info.id.starts_with(&prefix)).count();
            let info = DeviceInfo { id: format!("{prefix}{}", taken + 1), ..base.clone() };
            opened.push((Box::leak(Box::new(info)), Weak::new()));
            opened.len() - 1
        });
        Ok(Self::new(&mut opened[slot], adopt()?))
    }

    fn new(
        (info, slot): &mut (&'static DeviceInfo, Weak<Shared>),
        context: Box<dyn Context>,
    ) -> Self {
        let share_of_memory = |parts| info.memory.map(|bytes| bytes / parts);
        let shared = Arc::new(Shared {
            info,
            kernels: Cache::new(KERNELS_KEPT),
            disk: DiskCache::from_environment(),
            device_pool: Pool::new(share_of_memory(4)),
            pinned_pool: Pool::new(share_of_memory(64)),
            context: DriverObject::new(info.backend, context),
        });
        *slot = Arc::downgrade(&shared);
        Self(shared)
    }

    /// The driver's handles of the context and the device.
    pub fn handles(&self) -> Handles {
        self.0.context.handles()
    }

    pub(crate) fn context(&self) -> Result<&dyn Context> {
        Ok(&**self.0.context.usable()?)
    }

    /// The device's description and limits.
    pub fn info(&self) -> &'static DeviceInfo {
        self.0.info
    }

    /// A new queue.
    pub fn queue(&self) -> Result<Queue> {
        Ok(Queue::new(self.clone(), self.context()?.stream()?))
    }

    /// Returns the kernel for `source` from the memory cache or the disk cache, or else compiles it.
    pub fn kernel(&self, source: &Source) -> Result<Kernel> {
        self.cached_kernel(source, Self::load_by_runner)
    }

    /// Brings the kernels for `sources` into the memory cache, and compiles the missing ones in parallel. If one does
    /// not compile, it is [`kernel`](Self::kernel) that reports the error.
    pub fn load_kernels<'a>(&self, sources: impl IntoIterator<Item = &'a Source>) -> Result<()> {
        let mut seen = HashSet::new();
        let is_missing =
            |source: &&'a Source| seen.insert(*source) && !self.0.kernels.contains(source);
        let missing = Vec::from_iter(sources.into_iter().filter(is_missing).cloned());
        if missing.len() < 2 {
            return Ok(());
        }
        let device = self.clone();
        compiling::run(move || {
            compile_in_parallel(&missing, |source| drop(device.cached_kernel(source, Self::load)));
            Ok(())
        })
    }

    fn cached_kernel(
        &self,
        source: &Source,
        load: fn(&Self, &Source) -> Result<Arc<dyn Module>>,
    ) -> Result<Kernel> {
        let DeviceInfo { id, backend, .. } = self.info();
        self.0.kernels.get_or_make(source, || match load(self, source) {
            Ok(module) => {
                Ok(Ok(Kernel { module: DriverObject::new(*backend, module), device: id }))
            }
            Err(
                error @ (DeviceError::GroupTooLarge { .. } | DeviceError::SubgroupTooNarrow { .. }),
            ) => Ok(Err(error)),
            Err(error) => Err(error),
        })?
    }

    /// Clears the kernel cache in memory. The disk cache is not affected.
    pub fn clear_kernels(&self) {
        self.0.kernels.clear();
    }

    /// Returns the pool's idle memory to the driver, after waiting for the work that uses it.
    pub fn trim(&self) {
        cuda::graph::drop_released();
        self.0.device_pool.empty();
        self.0.pinned_pool.empty();
    }

    /// Bytes of device memory taken from the driver, whether in use or pooled.
    pub fn reserved_bytes(&self) -> u64 {
        self.0.device_pool.reserved_bytes()
    }

    fn load_by_runner(&self, source: &Source) -> Result<Arc<dyn Module>> {
        let (device, source) = (self.clone(), source.clone());
        compiling::run(move || device.load(&source))
    }

    fn load(&self, source: &Source) -> Result<Arc<dyn Module>> {
        let (Shared { info, disk, .. }, context) = (&*self.0, self.context()?);
        let key = DiskCache::key(&[&source.text(), &context.options(), &info.name, &info.driver]);
        if let Some(binary) = disk.as_ref().and_then(|disk| disk.load(&key)) {
            match context.load(source, &binary) {
                Ok(module) => return Ok(module),
                Err(error) => tracing::warn!(%error, "compiling a cached kernel again"),
            }
        }
        let (kernel, start) = (&*source.entry, Instant::now());
        tracing::debug!(kernel, device = info.id, "compiling");
        let (module, binary) = context.compile(source)?;
        let elapsed = start.elapsed();
        if elapsed > SLOW_COMPILATION {
            tracing::warn!(kernel, device = info.id, ?elapsed, "a kernel was slow to compile");
        }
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
        let (info, context) = (self.info(), self.context()?);
        let largest = info.max_allocation;
        let exhausted = || DeviceError::OutOfMemory { device: info.id.clone(), bytes, largest };
        // Round up to whole 16-byte packets, and never allocate zero bytes.
        let rounded = bytes.max(1).checked_next_multiple_of(Buffer::ALIGNMENT);
        let rounded = rounded.filter(|&bytes| bytes as u64 <= largest).ok_or_else(exhausted)?;
        cuda::graph::drop_released();
        let block = self.pool(place).take(rounded, |size| {
            Ok(context.allocate(place, size)?.map(|it| DriverObject::new(info.backend, it)))
        })?;
        block.ok_or_else(exhausted)
    }

    /// Checks that `owner`, the id of the device that `what` belongs to, is this device.
    pub fn check_owns(&self, what: &'static str, owner: &str) -> Result<()> {
        let device = &self.info().id;
        if owner == device {
            return Ok(());
        }
        Err(DeviceError::WrongDevice { what, owner: owner.into(), device: device.clone() })
    }
}
