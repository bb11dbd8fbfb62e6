//! A device's tuning file: its format, reading it, and adding a winner to it.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::name::Name;
use super::store::{Lock, link_target, replace};
use crate::{DeviceInfo, Error, Result};

const FORMAT: &str = "manymat tuning";
/// Raised only for a change that this release would misread. A new field needs no new version.
const VERSION: u64 = 1;

/// What was found for one problem.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Winner {
    pub(crate) winner: Name,
    /// The implementation that the winner was timed against. A later release's default may be faster than both.
    pub(crate) default: Name,
    /// This field and those that follow are only for people.
    pub(crate) seconds: Option<f64>,
    pub(crate) default_seconds: Option<f64>,
    pub(crate) driver: Option<String>,
    pub(crate) release: Option<String>,
}

/// The devices that share a file. A MIG slice of a GPU has the same name, but fewer compute units.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Kind {
    backend: String,
    name: String,
    compute_units: usize,
}

/// The fields that every version has.
#[derive(Deserialize)]
struct Header {
    format: String,
    version: u64,
}

/// The parts of a file that this release reads.
#[derive(Deserialize)]
struct Contents {
    device: Kind,
    /// By the key of their problem.
    winners: BTreeMap<String, Winner>,
}

/// Why a file is ignored.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("it cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("it is of version {0}, which needs a later manymat")]
    Newer(u64),
    #[error("it is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error("it is not a tuning file")]
    OtherFormat,
    #[error("it is for another device, {:?} with {} compute units through {}", .0.name, .0.compute_units, .0.backend)]
    Foreign(Kind),
}

pub(super) struct TuningFile {
    pub(super) path: PathBuf,
    device: Kind,
}

impl TuningFile {
    pub(super) fn new(folder: &Path, device: &DeviceInfo) -> Self {
        let device = Kind {
            backend: device.backend.to_string(),
            name: device.name.clone(),
            compute_units: device.limits.compute_units,
        };
        let whole = format!("{} {} {}", device.backend, device.name, device.compute_units);
        let words = whole.split(|letter: char| !letter.is_ascii_alphanumeric());
        let stem = words.filter(|word| !word.is_empty()).join("-").to_ascii_lowercase();
        // The program may change its working folder later.
        let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
        Self { path: folder.join(format!("{stem}.json")), device }
    }

    /// A file that does not exist has no winners.
    pub(super) fn load(&self) -> Result<BTreeMap<String, Winner>> {
        let read = self.read().map_err(|fault| self.error(fault))?;
        Ok(read.map(|(_, contents)| contents.winners).unwrap_or_default())
    }

    /// Adds a winner to what the file holds by now, which another process may have changed. If the file had
    /// to be set aside, this returns its new path.
    pub(super) fn save(&self, key: &str, winner: &Winner) -> Result<Option<PathBuf>> {
        let unwritable = |error| self.error(format!("it cannot be written: {error}"));
        // A link stays a link, and all who share its target take the same lock.
        let target = link_target(&self.path).map_err(unwritable)?;
        let _lock = Lock::for_file(&target).map_err(unwritable)?;
        // The JSON itself is edited, so that all that a later release has added stays.
        let (mut document, path, sets_aside) = match self.read() {
            Ok(Some((document, _))) => (document, &target, false),
            Ok(None) => (self.empty(), &target, false),
            Err(fault @ (Fault::Unreadable(_) | Fault::Newer(_))) => return Err(self.error(fault)),
            Err(Fault::Damaged(_)) => (self.empty(), &target, true),
            // The target of a link is then in use for something else, so only the link is moved.
            Err(Fault::OtherFormat | Fault::Foreign(_)) => (self.empty(), &self.path, true),
        };
        merge(&mut document["winners"][key], json!(winner));
        replace(path, &format!("{document:#}\n"), sets_aside).map_err(unwritable)
    }

    fn read(&self) -> Result<Option<(Value, Contents)>, Fault> {
        let bytes = match fs::read(&self.path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(Fault::Unreadable(error)),
        };
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        // Serde would take a list for a structure as well.
        let document: Map<String, Value> = serde_json::from_slice(text)?;
        let Header { format, version } = serde_json::from_slice(text)?;
        match version {
            _ if format != FORMAT => return Err(Fault::OtherFormat),
            VERSION => {}
            0 => return Err(Fault::OtherFormat),
            _ => return Err(Fault::Newer(version)),
        }
        let contents: Contents = serde_json::from_slice(text)?;
        if contents.device != self.device {
            return Err(Fault::Foreign(contents.device));
        }
        Ok(Some((document.into(), contents)))
    }

    fn empty(&self) -> Value {
        json!({ "format": FORMAT, "version": VERSION, "device": self.device, "winners": {} })
    }

    fn error(&self, reason: impl ToString) -> Error {
        Error::TuningFile { path: self.path.clone(), reason: reason.to_string() }
    }
}

/// Sets the fields that `new` has, at any depth, and keeps the others.
fn merge(old: &mut Value, new: Value) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (name, value) in new {
                merge(old.entry(name).or_insert(Value::Null), value);
            }
        }
        (old, new) => *old = new,
    }
}
