//! A group's local memory: its matrices, padded to spread a subgroup's accesses over the banks.

use itertools::iproduct;

use super::banded::{STEP_REALS, STRETCH};
use super::block::Block;
use super::task::{Routine, Task};
use super::teams::{Holding, Teams};
use crate::Limits;
use crate::plan::hardware::{
    BANK_ROW_BYTES, LOCKSTEP, RESERVED_LOCAL_BYTES, local_memory_per_unit, passes, shuffle_width,
};
use crate::problem::ops::PACKET_BYTES;

/// Doubling a matrix's room is as bad as so many more passes for each access.
const PASSES_PER_DOUBLING: f64 = 8.0;
/// The matrices that a multiprocessor may have loaded and not yet stored, up to this order and length of column.
const MAX_BYTES_IN_FLIGHT: usize = 96 << 10;
const LARGEST_BALLASTED: usize = 16;
const LONGEST_BALLASTED_BYTES: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Padding {
    None,
    Best,
}

/// One operand's matrices. Pitches count its elements.
#[derive(Clone, Copy, Default)]
pub(super) struct Room {
    pub(super) at: usize,
    pub(super) pitch: usize,
    pub(super) item_pitch: usize,
}

pub(super) struct Rooms {
    /// For all of a task's blocks but the status.
    pub(super) of_blocks: [Room; 5],
    pub(super) sums_at: usize,
    pub(super) lines_at: usize,
    pub(super) line_len: usize,
    pub(super) lines_pitch: usize,
    pub(super) row_pitch: usize,
    /// The last columns of a reduction that starts in global memory, and their room.
    pub(super) corner: (usize, Room),
    pub(super) bytes: usize,
}

impl Rooms {
    pub(super) fn new(task: &Task, teams: &Teams, limits: &Limits, padding: Padding) -> Self {
        let (mut bytes, size) = (0, task.dtype().size());
        let mut take = |wanted: usize| {
            bytes += wanted.next_multiple_of(PACKET_BYTES);
            bytes - wanted.next_multiple_of(PACKET_BYTES)
        };
        let mut of_blocks = [Room::default(); 5];
        for (index, block) in task.blocks().into_iter().take(5).enumerate() {
            let Some(block) = block.filter(|_| teams.is_staged) else { continue };
            of_blocks[index] = match task.shares_room(index) {
                Some(earlier) => of_blocks[earlier],
                None => {
                    let room = pitches(&block, teams, padding);
                    Room {
                        at: take(teams.to_a_group * room.item_pitch * block.form.dtype.size()),
                        ..room
                    }
                }
            };
        }

        let has_sums = teams.span(task, limits) > shuffle_width(limits, teams.group_size());
        let sums_at =
            take(if has_sums { teams.group_size() * task.dtype().real().size() } else { 0 });
        let packet = PACKET_BYTES / size;
        let tile = if teams.holding == Holding::Registers { teams.tile(task) } else { [0; 2] };
        let row_pitch =
            if tile[1] < packet { tile[1] } else { (tile[1].div_ceil(packet) | 1) * packet };
        let line_len =
            (tile[0] * teams.grid[0]).max(row_pitch * teams.grid[1]).next_multiple_of(packet);
        // An odd number of what one team reads at once keeps the teams in different banks.
        let unit = teams.grid[0].max(teams.grid[1] * packet);
        let has_lines = line_len > 0 && teams.size() > 1;
        let lines_pitch = if has_lines { ((2 * line_len).div_ceil(unit) | 1) * unit } else { 0 };
        let lines_at = take(match task.routine {
            Routine::Sweeps(_) => STRETCH * STEP_REALS * task.dtype().real().size(),
            _ => teams.to_a_group * lines_pitch * size,
        });
        let (cols, pitch) = last_columns(task, teams, limits.local_memory.saturating_sub(lines_at));
        let corner = (cols, Room { at: take(cols * pitch * size), pitch, item_pitch: 0 });
        Self {
            of_blocks,
            sums_at,
            lines_at,
            line_len,
            lines_pitch,
            row_pitch,
            corner,
            bytes: bytes.max(PACKET_BYTES),
        }
    }
}

/// How many of an unstaged reduction's last columns fit in `bytes`, and their pitch. Fewer than half are so little of
/// the work that they are not worth the groups which they keep out.
fn last_columns(task: &Task, teams: &Teams, bytes: usize) -> (usize, usize) {
    let is_far = teams.holding == Holding::Memory && !teams.is_staged && teams.size() > 1;
    if !(is_far && matches!(task.routine, Routine::Reduce(_))) {
        return (0, 0);
    }
    let ([rows, cols], down) = (task.a.shape(), teams.grid[0]);
    // An odd multiple of the grid's rows spreads its columns over the banks.
    let pitch = |kept: usize| ((rows - cols + kept).div_ceil(down) | 1) * down;
    let widest_first = (cols.div_ceil(2)..=cols).rev().map(|kept| (kept, pitch(kept)));
    let mut fitting =
        widest_first.filter(|(kept, pitch)| kept * pitch * task.dtype().size() <= bytes);
    fitting.next().unwrap_or_default()
}

/// The local memory that a group takes only to keep others out. A small Cholesky's triangles end within sectors of
/// memory, and writing those costs another read unless the cache still has them.
pub(super) fn ballast(task: &Task, teams: &Teams, limits: &Limits) -> usize {
    let (n, size) = (task.a.rows(), task.dtype().size());
    let is_small = n <= LARGEST_BALLASTED && n * size <= LONGEST_BALLASTED_BYTES;
    let is_potrf = task.routine == Routine::Cholesky && task.b.is_none() && !task.is_apart();
    if !(is_potrf && is_small && teams.is_staged && limits.ptx_arch.is_some()) {
        return 0;
    }
    let groups = MAX_BYTES_IN_FLIGHT.div_ceil(teams.to_a_group * n * n * size);
    let share = local_memory_per_unit(limits) / groups / BANK_ROW_BYTES * BANK_ROW_BYTES;
    share.saturating_sub(RESERVED_LOCAL_BYTES).min(limits.local_memory)
}

fn pitches(block: &Block, teams: &Teams, padding: Padding) -> Room {
    let ([rows, cols], banks) = (block.shape(), BANK_ROW_BYTES / block.form.dtype.size());
    let plain = Room { at: 0, pitch: rows, item_pitch: rows * cols };
    if padding == Padding::None {
        return plain;
    }
    let between_cols = 0..=if cols > 1 { teams.grid[0].min(banks) } else { 0 };
    let between_items = 0..if teams.size() < LOCKSTEP { banks } else { 1 };
    let rooms = iproduct!(between_cols, between_items).map(|(between_cols, between_items)| {
        let pitch = rows + between_cols;
        Room { at: 0, pitch, item_pitch: pitch * cols + between_items }
    });
    let cost = |room: &Room| {
        conflicts(block, teams, room)
            + PASSES_PER_DOUBLING * room.item_pitch as f64 / plain.item_pitch as f64
    };
    rooms
        .map(|room| (cost(&room), room))
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map_or(plain, |best| best.1)
}

/// The sum, over the ways in which a matrix is accessed, of the passes that one such access takes.
fn conflicts(block: &Block, teams: &Teams, room: &Room) -> f64 {
    let ([rows, cols], [down, _], size) = (block.shape(), teams.grid, teams.size());
    let of = |place: &dyn Fn(usize) -> [usize; 3]| {
        let address = |id| match place(id % teams.group_size()) {
            [item, i, j] if i < rows && j < cols => item * room.item_pitch + j * room.pitch + i,
            [item, ..] => item * room.item_pitch,
        };
        let bytes = block.form.dtype.size();
        passes(std::array::from_fn(|id| address(id) * bytes), bytes) / (bytes / 4) as f64
    };
    let staging = of(&|id| {
        let (item, within) = match block.is_interleaved() {
            true => (id % teams.to_a_group, id / teams.to_a_group),
            false => (id / (rows * cols), id % (rows * cols)),
        };
        if block.is_by_cols() {
            [item, within % rows, within / rows]
        } else {
            [item, within / cols, within % cols]
        }
    });
    let grid = of(&|id| [id / size, id % size % down, id % size / down]);
    let column = of(&|id| [id / size, id % size % down, 0]);
    match teams.holding {
        Holding::Registers => staging + grid + column,
        // These happen at every step.
        _ => {
            let turned = of(&|id| [id / size, id % size / down, id % size % down]);
            staging + 2.0 * (grid + column + turned + of(&|id| [id / size, id % size, 0]))
        }
    }
}
