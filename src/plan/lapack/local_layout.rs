//! The layout of a solver kernel's local memory: its staged matrices, padded against bank conflicts, and its buffers.

use itertools::iproduct;

use super::banded::{STEP_REALS, STEPS_PER_LOAD};
use super::block::Block;
use super::divide_and_conquer::MERGED_TILE;
use super::logged::BURST_BYTES;
use super::routine::{Band, Phase, Routine};
use super::sliding;
use super::task::Task;
use super::teams::{Placement, Teams};
use super::unblocked::Unblocked;
use crate::plan::Hardware;
use crate::plan::hardware::shuffle_width;
use crate::plan::team::RegisterTile;
use crate::problem::ops::PACKET_BYTES;

/// When padding is chosen, doubling a tile's size costs as much as this many more bank passes per access.
const PASSES_PER_DOUBLING: f64 = 8.0;
/// The bytes of matrices that [`occupancy_padding`] lets a multiprocessor have loaded but not yet stored.
const MAX_BYTES_IN_FLIGHT: usize = 96 << 10;
/// The largest order, and the longest column, whose occupancy is limited in that way.
const MAX_THROTTLED_ORDER: usize = 16;
const MAX_THROTTLED_COLUMN_BYTES: usize = 128;

/// The staged copies of one operand's matrices. `at` is in bytes, and the pitches are in elements.
#[derive(Clone, Copy, Default)]
pub(super) struct StagedTile {
    pub(super) at: usize,
    pub(super) pitch: usize,
    pub(super) item_pitch: usize,
}

/// A group's local memory. Most fields are the kernel's macro of that name in `team/member.h` or
/// `lapack/registers/tile.h`.
pub(super) struct LocalLayout {
    /// One for each of a task's blocks except the status.
    pub(super) tiles: [StagedTile; 5],
    /// For each of those that is indirect, the table of its items' distances that `team/staged_batch.h` describes.
    pub(super) distances_at: [usize; 5],
    pub(super) reduction_at: usize,
    pub(super) exchange_at: usize,
    pub(super) exchange_len: usize,
    pub(super) exchange_pitch: usize,
    pub(super) row_pitch: usize,
    /// The vectors through which a bidiagonalisation in registers sums its rows.
    pub(super) partial_sums: StagedTile,
    /// The width and the tile of the trailing submatrix that an unstaged reduction moves to local memory.
    pub(super) trailing: (usize, StagedTile),
    pub(super) bytes: usize,
}

impl LocalLayout {
    /// If it `is_padded`, the tiles get whichever pitches best avoid bank conflicts. Otherwise they are dense.
    pub(super) fn new(task: &Task, teams: &Teams, device: &Hardware, is_padded: bool) -> Self {
        let (mut bytes, size, limits) = (0, task.dtype().size(), &device.limits);
        let mut allocate = |len: usize, element_size: usize| {
            let at = bytes;
            bytes += (len * element_size).next_multiple_of(PACKET_BYTES);
            at
        };
        let real_size = task.dtype().real().size();
        let mut tiles = [StagedTile::default(); 5];
        for (index, block) in task.blocks().into_iter().take(5).enumerate() {
            let is_staged = teams.is_staged && !task.is_never_staged(index);
            let Some(block) = block.filter(|_| is_staged) else { continue };
            tiles[index] = match task.aliased_block(index) {
                Some(earlier) => tiles[earlier],
                None => {
                    let block = match task.routine {
                        // Least squares stages its right-hand sides as further columns of A.
                        Routine::LeastSquares | Routine::Compress if index == 0 => {
                            block.of_cols(0..task.register_shape()[1])
                        }
                        Routine::Unblocked(kind) if kind.is_banded() => {
                            sliding::window(kind, task, teams, index, block)
                        }
                        _ => block,
                    };
                    let tile = pitches(&block, teams, device, is_padded);
                    let (copies, item_pitch) = if task.shares(index) {
                        (1, 0)
                    } else {
                        (teams.per_group, tile.item_pitch)
                    };
                    StagedTile {
                        at: allocate(copies * tile.item_pitch, block.form.dtype.size()),
                        item_pitch,
                        ..tile
                    }
                }
            };
        }

        let has_reduction = teams.span(task, limits) > shuffle_width(limits, teams.group_size());
        let reduction_at = allocate(if has_reduction { teams.group_size() } else { 0 }, real_size);
        let packet = PACKET_BYTES / size;
        let tile = if teams.placement == Placement::Registers { teams.tile(task) } else { [0; 2] };
        let RegisterTile { row_pitch, exchange_len, .. } =
            RegisterTile::new(tile, teams.grid, task.dtype());
        let ([down, across], burst) = (teams.grid, BURST_BYTES / size);
        // An odd multiple of what one team reads at once, the `unit`, keeps the teams in different banks.
        let (len, unit) = match task.routine {
            Routine::Condense(_) | Routine::TinySpectrum(_) => (
                (tile[0] * down).max(tile[1] * across).next_multiple_of(down * packet),
                down * packet,
            ),
            // A ring takes the longest sweep, or n + 1 other entries, beside what is left of a burst.
            Routine::Chase(_) => ((task.a.rows() + 1).next_multiple_of(burst) + burst, packet),
            Routine::Premultiply => (0, packet),
            Routine::Rotate { .. } => (2 * task.a.rows() * real_size / size, packet),
            Routine::Unblocked(Unblocked::PivotedQr) => {
                (2 * tile[0].next_multiple_of(packet) * down, down * packet)
            }
            Routine::Unblocked(Unblocked::Indefinite(_))
                if teams.placement == Placement::Registers =>
            {
                (row_pitch * across + 1, across * packet)
            }
            _ if teams.pivots_in_one_warp(task, device) => {
                (row_pitch * across + tile[0] * down + 2, packet)
            }
            _ => (exchange_len, down.max(across * packet)),
        };
        let exchange_len = len.next_multiple_of(packet);
        let has_exchange = exchange_len > 0 && teams.size() > 1;
        let exchange_pitch =
            if has_exchange { ((2 * exchange_len).div_ceil(unit) | 1) * unit } else { 0 };
        let has_partial_sums = task.routine == Routine::Condense(Band::Bidiagonal) && across > 1;
        let pitch = if has_partial_sums { (exchange_len.div_ceil(unit) | 1) * unit } else { 0 };
        let at = allocate(teams.per_group * across * pitch, size);
        let partial_sums = StagedTile { at, pitch, item_pitch: across * pitch };
        let exchange_at = match task.routine {
            Routine::Sweeps(_) => allocate(STEPS_PER_LOAD * STEP_REALS, real_size),
            Routine::Merge { phase: Phase::RightVectors | Phase::LeftVectors, .. } => {
                allocate(MERGED_TILE[1] * MERGED_TILE[2], size)
            }
            // A divisor has up to three numbers.
            Routine::Solve(_) if teams.class.is_some() && teams.placement == Placement::Memory => {
                allocate(3 * teams.per_group * task.a.rows(), size)
            }
            Routine::Swap { .. } => allocate(3 * teams.group_size(), size_of::<u32>()),
            Routine::Chase(_) => {
                let rings = [task.b, task.c].iter().flatten().count() * teams.per_group;
                allocate(rings * exchange_len, size)
            }
            _ => allocate(teams.per_group * exchange_pitch, size),
        };
        let distances_at = std::array::from_fn(|index| {
            let is_indirect = task.blocks()[index].is_some_and(|block| block.form.is_indirect);
            let has_table = is_indirect && teams.is_staged && teams.per_group > 1;
            if has_table { allocate(teams.per_group, size_of::<i64>()) } else { 0 }
        });
        let (cols, pitch) =
            trailing_columns(task, teams, limits.local_memory.saturating_sub(exchange_at));
        let trailing =
            (cols, StagedTile { at: allocate(cols * pitch, size), pitch, item_pitch: 0 });
        Self {
            tiles,
            distances_at,
            reduction_at,
            exchange_at,
            exchange_len,
            exchange_pitch,
            row_pitch,
            partial_sums,
            trailing,
            bytes: bytes.max(PACKET_BYTES),
        }
    }
}

/// The width and pitch of the largest trailing submatrix of an unstaged reduction that fits in `bytes`. Fewer than half
/// of the columns are too little of the work to be worth the lost occupancy, so the width is then zero.
fn trailing_columns(task: &Task, teams: &Teams, bytes: usize) -> (usize, usize) {
    let is_unstaged = teams.placement == Placement::Memory && !teams.is_staged && teams.size() > 1;
    if !(is_unstaged && matches!(task.routine, Routine::Reduce(_))) {
        return (0, 0);
    }
    let ([rows, cols], down, size) = (task.a.shape(), teams.grid[0], task.dtype().size());
    // A pitch that is an odd multiple of the grid's rows spreads the grid's columns over the banks.
    let pitch = |kept: usize| ((rows - cols + kept).div_ceil(down) | 1) * down;
    let mut widest_first = (cols.div_ceil(2)..=cols).rev().map(|kept| (kept, pitch(kept)));
    widest_first.find(|(kept, pitch)| kept * pitch * size <= bytes).unwrap_or_default()
}

/// The local memory to request, even if it is unused, in order to limit occupancy. The columns of a small Cholesky
/// factor cover only parts of sectors. Writing such a sector costs another read of global memory unless L2 still holds
/// it, which it does only if few matrices are in flight.
pub(super) fn occupancy_padding(task: &Task, teams: &Teams, device: &Hardware) -> usize {
    let (n, size, Hardware { limits, arch, .. }) = (task.a.rows(), task.dtype().size(), device);
    let is_small = n <= MAX_THROTTLED_ORDER && n * size <= MAX_THROTTLED_COLUMN_BYTES;
    let is_potrf = task.routine == Routine::Cholesky && task.b.is_none() && !task.is_out_of_place();
    if !(is_potrf && is_small && teams.is_staged && limits.ptx_arch.is_some()) {
        return 0;
    }
    let groups = MAX_BYTES_IN_FLIGHT.div_ceil(teams.per_group * n * n * size);
    let per_group = arch.local_memory / groups / arch.bank_row_bytes * arch.bank_row_bytes;
    per_group.saturating_sub(arch.reserved_local_bytes).min(limits.local_memory)
}

fn pitches(block: &Block, teams: &Teams, device: &Hardware, is_padded: bool) -> StagedTile {
    let [rows, cols] = block.shape();
    let plain = StagedTile { at: 0, pitch: rows, item_pitch: rows * cols };
    if !is_padded {
        return plain;
    }
    let banks = device.arch.bank_row_bytes / block.form.dtype.size();
    let between_cols = 0..=if cols > 1 { teams.grid[0].min(banks) } else { 0 };
    let between_items = 0..if teams.size() < device.arch.simd_width { banks } else { 1 };
    let tiles = iproduct!(between_cols, between_items).map(|(between_cols, between_items)| {
        let pitch = rows + between_cols;
        StagedTile { at: 0, pitch, item_pitch: pitch * cols + between_items }
    });
    let cost = |tile: &StagedTile| {
        bank_passes(block, teams, tile, device)
            + PASSES_PER_DOUBLING * tile.item_pitch as f64 / plain.item_pitch as f64
    };
    tiles
        .map(|tile| (cost(&tile), tile))
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map_or(plain, |best| best.1)
}

/// The bank passes per word of one subgroup's access to `tile`, summed over the kernel's access patterns.
fn bank_passes(block: &Block, teams: &Teams, tile: &StagedTile, device: &Hardware) -> f64 {
    let ([rows, cols], [down, _], size) = (block.shape(), teams.grid, teams.size());
    let of = |place: &dyn Fn(usize) -> [usize; 3]| {
        let address = |id| match place(id % teams.group_size()) {
            [item, i, j] if i < rows && j < cols => item * tile.item_pitch + j * tile.pitch + i,
            [item, ..] => item * tile.item_pitch,
        };
        let bytes = block.form.dtype.size();
        device.bank_passes(bytes, |id| address(id) * bytes) / (bytes / 4) as f64
    };
    let staging = of(&|id| {
        let (item, within) = match block.is_interleaved() {
            true => (id % teams.per_group, id / teams.per_group),
            false => (id / (rows * cols), id % (rows * cols)),
        };
        if block.is_col_major() {
            [item, within % rows, within / rows]
        } else {
            [item, within / cols, within % cols]
        }
    });
    let grid = of(&|id| [id / size, id % size % down, id % size / down]);
    let column = of(&|id| [id / size, id % size % down, 0]);
    match teams.placement {
        Placement::Registers => staging + grid + column,
        // In memory, these patterns recur at every step, so they count double.
        _ => {
            let transposed = of(&|id| [id / size, id % size / down, id % size % down]);
            staging + 2.0 * (grid + column + transposed + of(&|id| [id / size, id % size, 0]))
        }
    }
}
