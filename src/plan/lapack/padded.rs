//! A solver's teams and macros for the ragged kernel, which pads smaller matrices to the size of their class.

use manymat_device::Source;

use super::choose;
use super::problem::Problem;
use super::task::Task;
use crate::DType;
use crate::plan::Hardware;
use crate::plan::source::Entry;
use crate::plan::team::{IN_GLOBAL, IN_LOCAL};
use crate::problem::lapack::Solver;

/// The source of `entry` for an A of this `order` with `nrhs` right-hand sides, and the number of teams in a group.
/// The kernel is generic unless it `stages` its matrices and they fit in local memory.
pub(in crate::plan) fn source(
    entry: &Entry,
    (solver, dtype): (Solver, DType),
    [order, nrhs]: [usize; 2],
    stages: bool,
    device: &Hardware,
) -> (Source, usize) {
    let task = Task::of(&Problem::dense(solver, dtype, [order; 2], [order, nrhs]));
    let staged = stages.then(|| choose::staged(&task, device, |_| true)).flatten();
    let teams = staged.unwrap_or_else(|| choose::generic(&task, device));
    let spaces = IN_GLOBAL | if teams.is_staged { IN_LOCAL } else { 0 };
    (teams.source_of((entry, 0), spaces, &task, device), teams.per_group)
}
