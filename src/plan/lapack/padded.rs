//! The teams and constants of a solver, for a kernel that pads smaller matrices to its size.

use manymat_device::Source;

use super::choose;
use super::problem::Problem;
use super::task::Task;
use crate::plan::Hardware;
use crate::plan::source::Entry;
use crate::plan::team::{IN_GLOBAL, IN_LOCAL};
use crate::problem::lapack::Solver;
use crate::{DType, Result};

/// `entry` for an A of this `order` and so many right-hand `sides`, and the teams in each of its groups. Unless
/// it `stages` them and has room to, it is generic.
pub(in crate::plan) fn source(
    entry: &Entry,
    (solver, dtype): (Solver, DType),
    [order, sides]: [usize; 2],
    stages: bool,
    device: &Hardware,
) -> Result<(Source, usize)> {
    let task = Task::of(&Problem::dense(solver, dtype, [order; 2], [order, sides]))?;
    let staged = stages.then(|| choose::staged(&task, device, |_| true)).flatten();
    let teams = staged.unwrap_or_else(|| choose::generic(&task, device));
    let spaces = IN_GLOBAL | if teams.is_staged { IN_LOCAL } else { 0 };
    Ok((teams.source_of((entry, 0), spaces, &task, device), teams.per_group))
}
