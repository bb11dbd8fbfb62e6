//! Finding devices, and choosing one by a selector.

use crate::backend::{Found, cuda, host, opencl};
use crate::process::Mutex;
use crate::{Backend, DeviceError, DeviceInfo, DeviceKind, InstructionSet, Result};

/// The usable devices of this machine, and the reasons why others are unavailable.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Survey {
    /// Usable devices, best first: CUDA, OpenCL GPUs, the host, OpenCL CPUs, other OpenCL devices.
    pub devices: Vec<DeviceInfo>,
    /// Back ends and devices that cannot be used.
    pub missing: Vec<Missing>,
}

/// A back end or device that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Missing {
    /// The back end concerned.
    pub backend: Backend,
    /// What is wrong, and how to fix it.
    pub reason: String,
    /// Whether the machine has a GPU that this fix would make usable.
    pub gpu_present: bool,
}

/// The outcome of searching one back end.
#[derive(Clone, Default)]
struct Search {
    found: Vec<&'static Found>,
    missing: Vec<Missing>,
}

/// Each back end's latest search. The lock is held throughout a search, because some OpenCL loaders are not safe to
/// initialise from two threads.
static SEARCHES: [Mutex<Option<Search>>; Backend::ALL.len()] = [const { Mutex::new(None) }; _];

impl Search {
    /// Returns the search of `backend`, initialising its driver if necessary. No other back end is initialised.
    fn of(backend: Backend) -> Result<Self> {
        let mut last = SEARCHES[backend as usize].lock();
        match &*last {
            Some(last) if backend.is_inherited() || !last.may_improve() => Ok(last.clone()),
            _ => {
                backend.check_not_inherited()?;
                let search = Self::run(backend, last.take().unwrap_or_default());
                Ok(last.insert(search).clone())
            }
        }
    }

    /// Whether a new search could find more: the program may since have loaded NVRTC or added its folder.
    fn may_improve(&self) -> bool {
        self.unusable_gpus().any(|missing| missing.backend == Backend::Cuda)
    }

    fn unusable_gpus(&self) -> impl Iterator<Item = &Missing> {
        self.missing.iter().filter(|missing| missing.gpu_present)
    }

    /// Searches `backend`, reusing the entries of the devices that the `earlier` search found.
    fn run(backend: Backend, earlier: Self) -> Self {
        backend.set_started(backend != Backend::Host);
        let outcomes = match backend {
            Backend::Cuda => cuda::find(),
            Backend::OpenCl => opencl::find(),
            Backend::Host => host::find().into_iter().map(Ok).collect(),
        };
        let mut search = Self::default();
        for outcome in outcomes {
            match outcome {
                Ok(device) => {
                    let known = earlier.found.iter().find(|it| it.info.id == device.info.id);
                    search.found.push(known.copied().unwrap_or_else(|| Box::leak(device.into())));
                }
                Err(reason) => search.missing.push(reason),
            }
        }
        for unusable in search.unusable_gpus().filter(|it| !earlier.missing.contains(it)) {
            tracing::warn!("a GPU cannot be used through {backend}: {}", unusable.reason);
        }
        if search.found.is_empty() && search.unusable_gpus().next().is_none() {
            backend.set_started(false);
        }
        search
    }

    fn devices(&self) -> Vec<&'static DeviceInfo> {
        self.found.iter().map(|device| &device.info).collect()
    }

    fn not_found(&self, selector: &str) -> DeviceError {
        let mut reasons: Vec<_> = self.missing.iter().map(|it| it.reason.clone()).collect();
        if let Some(first) = self.found.first() {
            let present: Vec<_> = self.devices().into_iter().map(DeviceInfo::to_string).collect();
            let backend = first.info.backend;
            reasons.push(format!("through {backend}, this machine has {}", present.join(", ")));
        }
        DeviceError::NotFound { selector: selector.into(), reason: reasons.join("; ") }
    }
}

/// Lists this machine's devices. This initialises every back end's driver, which a forked child then cannot use.
///
/// The result is cached, except that a GPU that lacks a suitable NVRTC is tried again on each call.
pub fn survey() -> &'static Survey {
    static LAST: Mutex<Option<&'static Survey>> = Mutex::new(None);
    let mut survey = Survey { devices: Vec::new(), missing: Vec::new() };
    for backend in Backend::ALL {
        match Search::of(backend) {
            Ok(search) => {
                // The host is listed once, with its widest instruction set.
                let listed = if backend == Backend::Host { 1 } else { usize::MAX };
                survey.devices.extend(search.devices().into_iter().take(listed).cloned());
                survey.missing.extend(search.missing);
            }
            Err(error) => {
                survey.missing.push(Missing {
                    backend,
                    reason: error.to_string(),
                    gpu_present: false,
                });
            }
        }
    }
    survey.devices.sort_by_key(DeviceInfo::ranks_below_host);
    let mut last = LAST.lock();
    match *last {
        Some(last) if *last == survey => last,
        _ => last.insert(Box::leak(survey.into())),
    }
}

/// The usable devices of one back end, best first. No other back end is started.
pub fn devices_of(backend: Backend) -> Result<Vec<&'static DeviceInfo>> {
    Ok(Search::of(backend)?.devices())
}

/// The unusable GPUs that have been found so far, each with the reason and the fix. No back end is initialised.
pub fn unusable_gpus() -> Vec<Missing> {
    let searches = SEARCHES.iter().filter_map(|last| last.lock().clone());
    searches.flat_map(|search| Vec::from_iter(search.unusable_gpus().cloned())).collect()
}

/// The devices that `selector` matches, best first. There is at least one. Only its back end is started.
pub fn select(selector: &str) -> Result<Vec<&'static DeviceInfo>> {
    Ok(select_from(Search::of, selector)?.into_iter().map(|device| &device.info).collect())
}

pub(crate) fn found(id: &str) -> Result<&'static Found> {
    Ok(select_from(Search::of, id)?[0])
}

pub(crate) fn found_opencl(handle: usize) -> Result<&'static Found> {
    let reason = "it is a sub-device, or not among the usable ones that `manymat devices` lists";
    let found = Search::of(Backend::OpenCl)?.found.into_iter().find(|it| it.handle == handle);
    found.ok_or_else(|| DeviceError::cannot_adopt("the device", reason))
}

fn select_from(
    search: impl FnOnce(Backend) -> Result<Search>,
    selector: &str,
) -> Result<Vec<&'static Found>> {
    let bad = || DeviceError::BadSelector { selector: selector.into() };
    let lower = selector.trim().to_ascii_lowercase();
    let (backend, which) = match lower.split_once(':') {
        Some((backend, which)) => (backend, Some(which)),
        None => (lower.as_str(), None),
    };
    let backend =
        Backend::ALL.into_iter().find(|known| known.to_string() == backend).ok_or_else(bad)?;
    let is_selected: Box<dyn Fn(&DeviceInfo) -> bool> = match (backend, which) {
        (_, None) => Box::new(|_| true),
        (Backend::Host, Some(name)) => {
            let set = InstructionSet::ALL.into_iter().find(|set| set.selector() == name);
            let set = set.ok_or_else(bad)?;
            Box::new(move |info| info.limits.instruction_set == Some(set))
        }
        (_, Some("gpu")) => Box::new(|info| info.kind == DeviceKind::Gpu),
        (_, Some("cpu")) => Box::new(|info| info.kind == DeviceKind::Cpu),
        (_, Some(index)) => {
            let id = format!("{backend}:{}", index.parse::<usize>().map_err(|_| bad())?);
            Box::new(move |info| info.id == id)
        }
    };
    let search = search(backend)?;
    let mut devices = search.found.clone();
    devices.retain(|device| is_selected(&device.info));
    if devices.is_empty() { Err(search.not_found(selector)) } else { Ok(devices) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn laptop(backend: Backend) -> Result<Search> {
        let device = |id: &str, kind| -> &'static Found {
            let mut found = host::find().remove(0);
            (found.info.id, found.info.backend, found.info.kind) = (id.into(), backend, kind);
            Box::leak(found.into())
        };
        let mut search = Search::default();
        match backend {
            Backend::Cuda => {
                search.missing =
                    vec![Missing { backend, reason: "no driver".into(), gpu_present: false }];
            }
            Backend::OpenCl => {
                search.found =
                    vec![device("opencl:0", DeviceKind::Gpu), device("opencl:1", DeviceKind::Cpu)];
            }
            Backend::Host => search = Search::of(backend)?,
        }
        Ok(search)
    }

    fn ids(selector: &str) -> Result<Vec<String>> {
        Ok(select_from(laptop, selector)?.iter().map(|device| device.info.id.clone()).collect())
    }

    #[test]
    fn selectors_match_by_backend_kind_and_index() {
        assert_eq!(ids("opencl").unwrap(), ["opencl:0", "opencl:1"]);
        assert_eq!(ids("opencl:gpu").unwrap(), ["opencl:0"]);
        assert_eq!(ids(" OpenCL:CPU ").unwrap(), ["opencl:1"]);
        assert_eq!(ids("opencl:1").unwrap(), ["opencl:1"]);
    }

    #[test]
    fn each_instruction_set_of_the_host_has_a_selector() {
        let all = ids("host").unwrap();
        assert_eq!((all[0].as_str(), all.len()), ("host", InstructionSet::available().count()));
        for (set, id) in InstructionSet::available().zip(all) {
            assert_eq!(ids(&format!("host:{}", set.selector())).unwrap(), [id]);
        }
        let foreign = if cfg!(target_arch = "aarch64") { "host:avx2" } else { "host:neon" };
        assert!(matches!(ids(foreign), Err(DeviceError::NotFound { .. })));
    }

    #[test]
    fn a_missing_device_is_explained() {
        assert!(ids("cuda:0").unwrap_err().to_string().contains("no driver"));
        assert!(ids("opencl:2").unwrap_err().to_string().contains("has opencl:0"));
    }

    #[test]
    fn malformed_selectors_are_refused() {
        for selector in ["", "gpu", "cuda:", "cuda:-1", "opencl:0:1", "host:0"] {
            assert!(matches!(ids(selector), Err(DeviceError::BadSelector { .. })), "{selector}");
        }
    }
}
