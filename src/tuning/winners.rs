//! The winners that a device handle knows, and the plans that take them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use manymat_device::process::Mutex;

use super::file::{TuningFile, Winner};
use crate::plan::{Family, Hardware, Prepared, Request};
use crate::{DeviceInfo, Implementation, Result};

/// The winners by the key of their problem, or the reason why the file is ignored.
type Known = Result<BTreeMap<String, Winner>>;

pub(crate) struct Winners {
    /// `None` if tuning is off.
    file: Option<TuningFile>,
    /// The file is read once, so that another process does not change this one's results midway.
    known: Mutex<Option<Known>>,
    /// Where a save last moved a file that could not be used.
    set_aside: Mutex<Option<PathBuf>>,
    generation: AtomicU64,
}

fn new_generation() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Winners {
    pub(crate) fn new(folder: Option<&Path>, device: &DeviceInfo) -> Self {
        let file = folder.map(|folder| TuningFile::new(folder, device));
        let (known, set_aside) = Default::default();
        Self { file, known, set_aside, generation: new_generation().into() }
    }

    /// A number that no other set of winners has, and that changes whenever these do. It is part of the key of
    /// every cached plan.
    pub(crate) fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|file| file.path.as_path())
    }

    pub(crate) fn set_aside(&self) -> Option<PathBuf> {
        self.set_aside.lock().clone()
    }

    /// The number of winners, or the reason why the file is ignored.
    pub(crate) fn count(&self) -> Result<usize> {
        self.with_known(|known| known.as_ref().map(BTreeMap::len).map_err(Clone::clone))
    }

    pub(crate) fn get(&self, key: &str) -> Option<Winner> {
        self.with_known(|known| known.as_ref().ok()?.get(key).cloned())
    }

    pub(crate) fn save(&self, key: &str, winner: Winner) -> Result<()> {
        if let Some(path) = self.file.as_ref().map_or(Ok(None), |file| file.save(key, &winner))? {
            *self.set_aside.lock() = Some(path);
        }
        self.with_known(|known| match known {
            Ok(winners) => drop(winners.insert(key.into(), winner)),
            Err(_) => *known = Ok([(key.into(), winner)].into()),
        });
        self.generation.store(new_generation(), Ordering::Release);
        Ok(())
    }

    /// Forgets everything that can be read from the file again.
    pub(crate) fn clear(&self) {
        if self.file.is_some() {
            self.known.lock().take();
        }
        self.generation.store(new_generation(), Ordering::Release);
    }

    /// Compiles the winner for `problem` if there is one and `request` takes it. Otherwise it compiles what `request`
    /// asks for.
    pub(crate) fn apply(
        &self,
        problem: &dyn Family,
        hardware: &Hardware,
        request: Request,
        compile: impl Fn(Request) -> Result<Prepared>,
    ) -> Result<Prepared> {
        let untuned = |reason| Ok(Prepared { tuning: Some(Err(reason)), ..compile(request)? });
        match request.takes_winner.then(|| self.count()) {
            None | Some(Ok(0)) => return compile(request),
            Some(Err(fault)) => return untuned(fault.to_string()),
            Some(Ok(_)) => {}
        }
        let key = problem.key(request);
        let Some(winner) = self.get(&key) else { return compile(request) };
        compile_winner(&winner, problem, hardware, request.unforced(), &compile).or_else(|reason| {
            let name = &winner.winner.implementation;
            let warning = format!("the winner ({name}) is passed over, because {reason}");
            tracing::warn!(problem = key, "{warning}");
            untuned(warning)
        })
    }

    fn with_known<R>(&self, work: impl FnOnce(&mut Known) -> R) -> R {
        let load = || {
            let known = self.file.as_ref().map_or(Ok(BTreeMap::new()), TuningFile::load);
            known.inspect_err(|error| tracing::warn!(%error, "ignoring a tuning file"))
        };
        work(self.known.lock().get_or_insert_with(load))
    }
}

/// Compiles `winner`, or says why it no longer holds.
fn compile_winner(
    winner: &Winner,
    problem: &dyn Family,
    hardware: &Hardware,
    request: Request,
    compile: impl Fn(Request) -> Result<Prepared>,
) -> Result<Prepared, String> {
    let (index, default) = locate(winner, problem, hardware, request)?;
    let prepared = compile(Request { index, ..request }).map_err(|error| error.to_string())?;
    let speedup = winner.default_seconds.zip(winner.seconds).map(|(before, after)| before / after);
    let result = match speedup {
        _ if index == 0 => "nothing beat this default".into(),
        Some(speedup) => format!("{speedup:.2} times as fast as the default, {default}"),
        None => format!("it replaces the default, {default}"),
    };
    Ok(Prepared { tuning: Some(Ok(result)), ..prepared })
}

/// The position of `winner` in the problem's list, and the default that it replaces. The list may have been reordered
/// since it won, but a default on another path may be new, and faster.
pub(super) fn locate(
    winner: &Winner,
    problem: &dyn Family,
    hardware: &Hardware,
    request: Request,
) -> Result<(usize, Implementation), String> {
    let list = || problem.allowed(hardware, request).map_err(|error| error.to_string());
    let default = list()?.next().ok_or("it has no implementation on this device")?.implementation;
    if !list()?.any(|it| it.implementation.path() == default.path() && winner.default.is_of(it)) {
        return Err("it was timed against another default: tune again".into());
    }
    let index = list()?.position(|candidate| winner.winner.is_of(candidate));
    Ok((index.ok_or("this release does not have it: tune again")?, default))
}
