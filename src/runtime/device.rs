//! Choosing and opening a device, and the caches that belong to a handle.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::plan::{Hardware, PLANS_KEPT, PlanCache};
use crate::tuning::Winners;
use crate::{Backend, DType, DeviceInfo, Element, Error, Queue, Result};

/// The environment variable that overrides the choice of [`Device::best`].
const OVERRIDE: &str = "MANYMAT_DEVICE";

/// A GPU or CPU that holds buffers and runs work.
///
/// Clones are cheap. Buffers and queues keep their device open, and all handles to one device
/// accept each other's buffers.
#[derive(Clone)]
pub struct Device {
    pub(crate) raw: manymat_device::Device,
    hardware: Arc<Hardware>,
    pub(crate) plans: Arc<PlanCache>,
    pub(crate) winners: Arc<Winners>,
}

impl Device {
    /// The first of: a CUDA GPU, an OpenCL GPU, the host.
    ///
    /// `MANYMAT_DEVICE`, if set, holds a selector for [`open`](Self::open) that overrides this.
    pub fn best() -> Result<Self> {
        Self::best_for::<f32>()
    }

    /// Like [`best`](Self::best), but passes over devices that lack the type `T`.
    pub fn best_for<T: Element>() -> Result<Self> {
        let suits = |info: &DeviceInfo| has_type(info, T::DTYPE);
        let candidates = candidates(suits)?;
        match candidates.iter().find(|info| suits(info)) {
            Some(info) => Self::open(&info.id),
            None => Err(unsupported(candidates[0], T::DTYPE)),
        }
    }

    /// The best device that `selector` matches: `cuda`, `cuda:1`, `opencl`, `opencl:0`,
    /// `opencl:gpu`, `opencl:cpu`, `host` or `host:avx2`. [`survey`](crate::survey) lists the devices.
    pub fn open(selector: &str) -> Result<Self> {
        Ok(Self::new(manymat_device::Device::open(&manymat_device::select(selector)?[0].id)?))
    }

    pub(crate) fn new(raw: manymat_device::Device) -> Self {
        let winners = Winners::new(manymat_device::files::tuning_folder().as_deref(), raw.info());
        let hardware = Hardware::new(raw.info()).into();
        Self { raw, hardware, plans: PlanCache::new(PLANS_KEPT).into(), winners: winners.into() }
    }

    /// A handle to this host device that has no instruction set, and therefore runs the reference.
    pub(crate) fn running_the_reference(&self) -> Self {
        let mut hardware = Hardware::new(self.info());
        hardware.limits.instruction_set = None;
        let plans = PlanCache::new(PLANS_KEPT).into();
        Self { hardware: hardware.into(), plans, ..self.with_tuning(None) }
    }

    /// A handle to the same device whose [tuning](crate::tuning) file is in `folder`, whatever
    /// `MANYMAT_TUNING_DIR` says. With `None` it reads and writes no file. It then takes the defaults,
    /// except for problems that are tuned through its own queues.
    #[must_use]
    pub fn with_tuning(&self, folder: Option<&Path>) -> Self {
        Self { winners: Winners::new(folder, self.info()).into(), ..self.clone() }
    }

    /// The file that winners are read from and saved to, unless there is to be none. It may not exist yet.
    pub fn tuning_file(&self) -> Option<&Path> {
        self.winners.path()
    }

    /// Where tuning through this handle last moved a damaged or foreign tuning file, if it has moved one.
    pub fn tuning_file_set_aside(&self) -> Option<PathBuf> {
        self.winners.set_aside()
    }

    /// How many problems have been tuned, or why the tuning file is ignored.
    pub fn tuned_problems(&self) -> Result<usize> {
        self.winners.count()
    }

    /// What this device is, and what it allows.
    pub fn info(&self) -> &DeviceInfo {
        self.raw.info()
    }

    pub(crate) fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    /// Whether routines on this device take `dtype`.
    pub fn supports(&self, dtype: DType) -> bool {
        has_type(self.info(), dtype)
    }

    /// A new queue, whose work may overlap that of others.
    pub fn queue(&self) -> Result<Queue> {
        Ok(Queue::new(self.clone(), self.raw.queue()?))
    }

    /// Bytes of device memory held by buffers or pooled for reuse.
    pub fn reserved_bytes(&self) -> u64 {
        self.raw.reserved_bytes()
    }

    /// Gives pooled memory back to the driver, waiting for any work that still uses it.
    pub fn trim(&self) {
        self.raw.trim();
    }

    /// Forgets cached plans and kernels, and reads the tuning file again when it is next needed.
    /// Existing plans stay valid, and the disk cache is not changed.
    pub fn clear_cache(&self) {
        self.winners.clear();
        self.plans.clear();
        self.raw.clear_kernels();
    }

    pub(crate) fn check_supports(&self, dtype: DType) -> Result<()> {
        if self.supports(dtype) { Ok(()) } else { Err(unsupported(self.info(), dtype)) }
    }
}

/// The devices that may be chosen, best first. There is at least one.
///
/// Without an override, they are those of the first back end with a device that `suits`, and later back
/// ends are not started.
pub(crate) fn candidates(suits: impl Fn(&DeviceInfo) -> bool) -> Result<Vec<&'static DeviceInfo>> {
    if let Some(selector) = std::env::var_os(OVERRIDE).filter(|selector| !selector.is_empty()) {
        return Ok(manymat_device::select(&selector.to_string_lossy())?);
    }
    let mut devices = Vec::new();
    for backend in Backend::ALL {
        devices = manymat_device::devices_of(backend)?;
        devices.retain(|info| !info.ranks_below_host());
        if devices.iter().any(|info| suits(info)) {
            break;
        }
    }
    Ok(devices)
}

fn has_type(info: &DeviceInfo, dtype: DType) -> bool {
    info.limits.has_f64 || dtype.real() != DType::F64
}

fn unsupported(info: &DeviceInfo, dtype: DType) -> Error {
    Error::UnsupportedType { device: info.to_string(), dtype }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info().fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.info().id).finish()
    }
}
