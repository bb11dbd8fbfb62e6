//! The winners that a device handle knows, and the plans that take them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use manymat_device::process::Mutex;

use super::file::{TuningFile, Winner};
use crate::plan::{Family, Hardware, Prepared, Request};
use crate::{DeviceInfo, Error, Implementation, Result};

/// What tuning had to do with a choice.
#[derive(Clone, Debug)]
pub(crate) enum Note {
    /// A winner was taken. It beat the `default`, unless it is the default.
    Tuned { default: Option<Implementation>, speedup: Option<f64> },
    /// The reason why a file or a winner was not used.
    Untuned(String),
}

#[derive(Default)]
struct Known {
    by_key: BTreeMap<String, Winner>,
    /// Why the file was ignored.
    fault: Option<Error>,
}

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
        Self {
            file,
            known: Mutex::default(),
            set_aside: Mutex::default(),
            generation: new_generation().into(),
        }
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
        self.with_known(|known| known.fault.clone().map_or(Ok(known.by_key.len()), Err))
    }

    pub(crate) fn get(&self, key: &str) -> Option<Winner> {
        self.with_known(|known| known.by_key.get(key).cloned())
    }

    pub(crate) fn save(&self, key: &str, winner: Winner) -> Result<()> {
        if let Some(path) = self.file.as_ref().map_or(Ok(None), |file| file.save(key, &winner))? {
            *self.set_aside.lock() = Some(path);
        }
        self.with_known(|known| {
            known.fault = None;
            known.by_key.insert(key.into(), winner);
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

    /// Has `compile` make the winner for `problem` if there is one and `request` takes it, and otherwise what
    /// `request` asks for.
    pub(crate) fn apply(
        &self,
        problem: &dyn Family,
        hardware: &Hardware,
        request: Request,
        compile: impl Fn(Request) -> Result<Prepared>,
    ) -> Result<Prepared> {
        let untuned = |reason: Option<String>| {
            Ok(Prepared { note: reason.map(Note::Untuned), ..compile(request)? })
        };
        match request.takes_winner.then(|| self.count()) {
            None | Some(Ok(0)) => return untuned(None),
            Some(Err(fault)) => return untuned(Some(fault.to_string())),
            Some(Ok(_)) => {}
        }
        let key = problem.key(request);
        let Some(winner) = self.get(&key) else { return untuned(None) };
        compile_winner(&winner, problem, hardware, request.unforced(), &compile).or_else(|reason| {
            let warning = format!(
                "the winner ({}) is passed over, because {reason}",
                winner.winner.implementation
            );
            tracing::warn!(problem = key, "{warning}");
            untuned(Some(warning))
        })
    }

    fn with_known<R>(&self, work: impl FnOnce(&mut Known) -> R) -> R {
        let load = || match self.file.as_ref().map(TuningFile::load).transpose() {
            Ok(by_key) => Known { by_key: by_key.unwrap_or_default(), fault: None },
            Err(error) => {
                tracing::warn!(%error, "ignoring a tuning file");
                Known { fault: Some(error), ..Known::default() }
            }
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
    let list = || problem.allowed(hardware, request).map_err(|error| error.to_string());
    let default = list()?.next().ok_or("it has no implementation on this device")?;
    let default_implementation = default.implementation.clone();
    if !winner.default.is_of(default) {
        return Err("it was timed against another default: tune again".into());
    }
    let index = list()?.position(|candidate| winner.winner.is_of(candidate));
    let index = index.ok_or("this release does not have it: tune again")?;
    let prepared = compile(Request { index, ..request }).map_err(|error| error.to_string())?;
    let speedup = winner.default_seconds.zip(winner.seconds).map(|(before, after)| before / after);
    Ok(Prepared {
        note: Some(Note::Tuned { default: (index > 0).then_some(default_implementation), speedup }),
        ..prepared
    })
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Untuned(reason) => write!(f, "not tuned: {reason}"),
            Self::Tuned { default: None, .. } => write!(f, "tuned: nothing beat this default"),
            Self::Tuned { default: Some(default), speedup: Some(speedup) } => {
                write!(f, "tuned: {speedup:.2} times as fast as the default, {default}")
            }
            Self::Tuned { default: Some(default), .. } => {
                write!(f, "tuned: it replaces the default, {default}")
            }
        }
    }
}
