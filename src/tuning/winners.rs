//! The winners that a device handle knows, and the plans that take them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use manymat_device::Cache;
use manymat_device::process::Mutex;

use super::file::{TuningFile, Winner};
use crate::plan::blas::{Prepared, Product};
use crate::plan::{PlanCache, Request};
use crate::{Device, DeviceInfo, Error, Result};

/// What tuning had to do with a choice.
#[derive(Clone, Debug)]
pub(crate) enum Note {
    Tuned(Arc<Winner>),
    /// Why a file or a winner was not used.
    Untuned(Arc<str>),
}

#[derive(Clone)]
pub(crate) struct Choice {
    pub(crate) prepared: Arc<Prepared>,
    pub(crate) note: Option<Note>,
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
    /// A call looks here in place of the plan cache, and so pays nothing for tuning.
    choices: Cache<(Product, Request), Arc<Choice>>,
}

impl Winners {
    pub(crate) fn new(folder: Option<&Path>, device: &DeviceInfo) -> Self {
        let file = folder.map(|folder| TuningFile::new(folder, device));
        Self {
            file,
            known: Mutex::default(),
            set_aside: Mutex::default(),
            choices: Cache::new(PlanCache::PLANS_KEPT),
        }
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|file| file.path.as_path())
    }

    pub(crate) fn set_aside(&self) -> Option<PathBuf> {
        self.set_aside.lock().clone()
    }

    /// How many there are, or why the file is ignored.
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
        self.choices.clear();
        Ok(())
    }

    /// Forgets all that can be had again from the file.
    pub(crate) fn clear(&self) {
        if self.file.is_some() {
            self.known.lock().take();
        }
        self.choices.clear();
    }

    /// The winner of `product` if it has one, and otherwise what `fallback` picks.
    pub(crate) fn choose(
        &self,
        product: &Product,
        device: &Device,
        fallback: Request,
    ) -> Result<Arc<Choice>> {
        self.choices.get_or_make(&(*product, fallback), || {
            let (request, untuned) = (fallback.unforced(), || product.prepare(device, fallback));
            let key = product.key(request);
            let (prepared, note) = match self.get(&key) {
                None => {
                    let fault = self.count().err().map(|error| error.to_string().into());
                    (untuned()?, fault.map(Note::Untuned))
                }
                Some(winner) => match prepare_winner(&winner, product, device, request) {
                    Ok(prepared) => (prepared, Some(Note::Tuned(winner.into()))),
                    Err(reason) => {
                        let name = winner.winner.implementation;
                        let warning = format!("the winner ({name}) is passed over, as {reason}");
                        tracing::warn!(problem = key, "{warning}");
                        (untuned()?, Some(Note::Untuned(warning.into())))
                    }
                },
            };
            Ok(Arc::new(Choice { prepared, note }))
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

/// The winner, compiled, or why it no longer holds.
fn prepare_winner(
    Winner { winner, default, .. }: &Winner,
    product: &Product,
    device: &Device,
    request: Request,
) -> Result<Arc<Prepared>, String> {
    let named = product.named(device.hardware(), request).map_err(|error| error.to_string())?;
    let mut names = named.map(|(_, name)| name).peekable();
    if names.peek() != Some(default) {
        return Err("it was timed against another default: tune again".into());
    }
    let index = names.position(|name| name == *winner);
    let index = index.ok_or("this release does not have it: tune again")?;
    product.prepare(device, Request { index, ..request }).map_err(|error| error.to_string())
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tuned = match self {
            Self::Untuned(reason) => return write!(f, "not tuned: {reason}"),
            Self::Tuned(tuned) => tuned,
        };
        let default = &tuned.default.implementation;
        match tuned.default_seconds.zip(tuned.seconds) {
            _ if tuned.winner == tuned.default => write!(f, "tuned: nothing beat this default"),
            Some((before, after)) => {
                write!(f, "tuned: {:.2} times as fast as the default, {default}", before / after)
            }
            None => write!(f, "tuned: it replaces the default, {default}"),
        }
    }
}
