//! The banded and tridiagonal solvers, which pass over their matrices in chunks. A staged kernel holds only a sliding
//! window of each operand in local memory (`team/sliding_window.h`), so its occupancy does not depend on the order.

use super::block::Block;
use super::choose;
use super::routine::Routine;
use super::task::Task;
use super::teams::{Placement, Teams};
use super::unblocked::Unblocked;
use crate::plan::Hardware;
use crate::problem::lapack::{B, LIST};

/// A tridiagonal solver holds this much of each diagonal in registers. That is a cache line if it is staged.
const STAGED_CHUNK_BYTES: usize = 128;
const DIRECT_CHUNK_BYTES: usize = 64;
const MAX_DIRECT_CHUNK_LEN: usize = 8;
/// A chunk of a band has about this many bytes for each member of its team.
const BAND_BYTES_PER_MEMBER: usize = 256;
/// Consecutive windows of a band overlap by its width, which would be most of a shorter chunk's.
const MIN_BAND_CHUNK_LEN: usize = 8;
/// The columns that each member updates in one step of a banded factorisation.
const COLUMNS_PER_MEMBER: usize = 4;
const MAX_TEAM_SIZE: usize = 128;
/// CUDA reserves 1 KiB of private memory for every resident work-item anyway, and never releases what it adds to that.
const MAX_PRIVATE_BYTES: usize = 768;

fn is_tridiagonal(task: &Task) -> bool {
    matches!(task.routine, Routine::Unblocked(Unblocked::Tridiagonal { .. }))
}

/// The number of equations in a chunk.
fn chunk_len(task: &Task, teams: &Teams) -> usize {
    let size = task.dtype().size();
    match (is_tridiagonal(task), teams.is_staged) {
        (true, true) => (STAGED_CHUNK_BYTES / size).min(task.a.rows()),
        (_, false) => (DIRECT_CHUNK_BYTES / size).min(MAX_DIRECT_CHUNK_LEN),
        (false, true) => {
            let len = BAND_BYTES_PER_MEMBER * teams.size() / (task.a.rows() * size);
            len.next_multiple_of(MIN_BAND_CHUNK_LEN).max(MIN_BAND_CHUNK_LEN)
        }
    }
}

/// The part of `block`, which is operand `index` of `task`, that is in local memory at any time.
pub(super) fn window(
    kind: Unblocked,
    task: &Task,
    teams: &Teams,
    index: usize,
    block: Block,
) -> Block {
    let len = chunk_len(task, teams);
    let width = task.a.rows() - task.subdiagonals() - 1;
    let window_len = len + if kind.only_solves(task) { 0 } else { width };
    let [rows, cols] = match index {
        _ if is_tridiagonal(task) => [len + 1, 1],
        B => [window_len + 2 * width, block.cols()],
        LIST => [len, 1],
        _ => [block.rows(), window_len],
    };
    block.part(0..rows.min(block.rows()), 0..cols.min(block.cols()))
}

/// The staged teams that fit the device, best first. They all take the same steps, so they may share their barriers.
pub(super) fn teams<'a>(
    kind: Unblocked,
    task: &'a Task,
    device: &'a Hardware,
) -> impl Iterator<Item = Teams> + 'a {
    let per_member = if kind.only_solves(task) { 1 } else { COLUMNS_PER_MEMBER };
    let best = kind
        .width(task)
        .div_ceil(per_member)
        .next_power_of_two()
        .clamp(if kind.only_solves(task) { 1 } else { 2 }, MAX_TEAM_SIZE);
    let sizes = [best, 2 * best, best / 2, 4 * best].into_iter();
    let usable = sizes.filter(move |&size| size == 1 || (size > 1 && !is_tridiagonal(task)));
    usable.filter_map(|size| {
        choose::grouped(task, Teams::staged([1, size], Placement::Memory), device)
    })
}

/// The checkpoints that a tridiagonal system needs, and the most that its kernel keeps in private memory.
fn checkpoints(task: &Task, teams: &Teams) -> [usize; 2] {
    let needed = task.a.rows().saturating_sub(1) / chunk_len(task, teams);
    [needed, MAX_PRIVATE_BYTES / (3 * task.dtype().size())]
}

/// `task` with a scratch for its checkpoints, if it has more than fit in private memory. Those need no workspace, with
/// which each launch could cover only one batch axis of a grid.
pub(super) fn with_checkpoints(task: Task, teams: &Teams) -> Task {
    let [needed, most] = checkpoints(&task, teams);
    Task { scratch: (needed > most).then(|| Block::scratch(task.dtype(), [3, needed])), ..task }
}

/// The macros that only these kernels take.
pub(super) fn macros(task: &Task, teams: &Teams) -> [(&'static str, usize); 3] {
    let ([needed, most], is_exact) =
        (checkpoints(task, teams), teams.placement != Placement::Generic);
    let private = match task.scratch {
        None if is_tridiagonal(task) && is_exact => needed.max(1),
        None if is_tridiagonal(task) => most,
        _ => 1,
    };
    [
        ("SUBDIAGONALS", if is_exact { task.subdiagonals() } else { 0 }),
        ("CHUNK_LEN", chunk_len(task, teams)),
        ("PRIVATE_CHECKPOINTS", private),
    ]
}
