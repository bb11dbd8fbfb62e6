//! What a tuning file calls an implementation.

use itertools::{Itertools, chain};
use manymat_device::{Source, digest};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::plan::Candidate;

/// The macros that have been renamed since release 0.1.0, each with its name in that release. Digests are a stored
/// format, so they are always computed from the old names.
const STORED_MACROS: [(&str, &str); 13] = [
    ("USES_TMA", "BULK"),
    ("WARPGROUP", "CREW"),
    ("MICRO_TILE_ROWS", "PATCH_ROWS"),
    ("MICRO_TILE_COLS", "PATCH_COLS"),
    ("ROW_VECTOR", "ROW_RUN"),
    ("COL_VECTOR", "COL_RUN"),
    ("THREAD_ROWS", "ITEM_ROWS"),
    ("THREAD_COLS", "ITEM_COLS"),
    ("THREADS_DOWN", "ITEMS_DOWN"),
    ("THREADS_ACROSS", "ITEMS_ACROSS"),
    ("MBARRIERS_AT", "ARRIVALS_AT"),
    ("X_USES_L1", "X_IS_HOT"),
    ("Y_USES_L1", "Y_IS_HOT"),
];

/// A launch bound follows from the hardware model and not from the tiling, so a stored name may have had any.
const LAUNCH_BOUND: &str = "#define RESIDENT_GROUPS ";
const MAX_LAUNCH_BOUND: usize = 32;

/// An implementation, identified in a way that does not depend on its position in a release's list.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Name {
    /// The path and its tiles, as people see them.
    pub(crate) implementation: String,
    /// A digest of the constants of each of its kernels.
    pub(crate) constants: String,
}

/// The path and the numbers of an implementation's text, which stay the same when a release rewords it.
fn path_and_numbers(text: &str) -> (Option<&str>, Vec<&str>) {
    let numbers =
        text.split(|letter: char| !letter.is_ascii_digit()).filter(|digits| !digits.is_empty());
    (text.split(':').next(), numbers.collect())
}

/// The constants of each of the candidate's kernels, with the macros under their stored names.
fn stored_constants(candidate: Candidate<'_>) -> Result<Vec<String>> {
    let rename =
        |text: String, (own, stored)| text.replace(&format!(" {own} "), &format!(" {stored} "));
    let stored = |source: &Source| STORED_MACROS.into_iter().fold(source.constants(), rename);
    Ok(candidate.schedule()?.sources().map(stored).collect())
}

/// The digest of each kernel's `constants`, with `launch_bound` in place of its own if that is given.
fn digests(constants: &[String], launch_bound: Option<usize>) -> String {
    let bound_line = launch_bound.map(|groups| format!("{LAUNCH_BOUND}{groups}\n"));
    let of_kernel = |text: &String| {
        let lines = text.split_inclusive('\n').map(|line| match &bound_line {
            Some(replacement) if line.starts_with(LAUNCH_BOUND) => replacement,
            _ => line,
        });
        digest(&lines.collect::<String>())
    };
    constants.iter().map(of_kernel).unique().join(" ")
}

impl Name {
    pub(super) fn of(candidate: Candidate<'_>) -> Result<Self> {
        let implementation = candidate.implementation.to_string();
        Ok(Self { implementation, constants: digests(&stored_constants(candidate)?, None) })
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.constants == other.constants
            && path_and_numbers(&self.implementation) == path_and_numbers(&other.implementation)
    }

    /// Whether this is the name of `candidate`. That is lowered only if its text fits.
    pub(super) fn is_of(&self, candidate: Candidate<'_>) -> bool {
        path_and_numbers(&candidate.implementation.to_string())
            == path_and_numbers(&self.implementation)
            && stored_constants(candidate).is_ok_and(|constants| {
                let mut bounds = chain([None], (1..=MAX_LAUNCH_BOUND).map(Some));
                bounds.any(|bound| digests(&constants, bound) == self.constants)
            })
    }
}
