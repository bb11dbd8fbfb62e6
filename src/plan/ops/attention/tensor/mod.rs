//! The tensor path: the resources and the launch of a tiling of `ops/attention_tensor.cl`.

mod rules;

use std::fmt;

use super::{Destination, PART, Sequences, resident_groups};
use crate::plan::Hardware;
use crate::plan::hardware::{Footprint, MMA_LANES};
use crate::plan::ops::builder::Builder;
use crate::plan::source::{Entry, define_teams, type_code};
use crate::problem::ops::PACKET_BYTES;
use crate::view::Axis;
use crate::{DType, Result};

static ENTRY: Entry = Entry::new("attention_tensor", "ops/attention_tensor.cl");

/// The side of the blocks that a warp multiplies.
const BLOCK: usize = 16;
const FACTOR_BYTES: usize = 2;
/// Under a causal mask, the number of sequences whose tiles are interleaved in the launch order.
const SWIZZLE: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Tensor {
    /// The tiles in each group. There is more than one only if each has a single warp.
    tiles: usize,
    warps: usize,
    /// The warps that issue one product together: four for `wgmma`, and one for `mma.sync`.
    warpgroup: usize,
    row_blocks: usize,
    key_blocks: usize,
    stages: usize,
    q_in_registers: bool,
    problem: Problem,
}

/// The properties of the problem that a tiling depends on.
#[derive(Clone, Copy, PartialEq)]
struct Problem {
    factor: DType,
    /// The head sizes of K and V, in blocks.
    head_dims: [usize; 2],
    vec_len: usize,
    /// Whether there is no mask or tensor of scales.
    is_plain: bool,
    /// Whether Q, K and V can be staged by `cp.async`, without passing through registers.
    uses_cp_async: bool,
}

/// The layout of a tile's local memory, in bytes.
struct Storage {
    out_pitch: usize,
    stage: usize,
    queries_at: usize,
    bytes: usize,
}

impl Problem {
    fn max_head_blocks(&self) -> usize {
        self.head_dims[0].max(self.head_dims[1])
    }
}

impl Tensor {
    fn group_size(&self) -> usize {
        self.tiles * self.warps * MMA_LANES
    }

    fn rows(&self) -> usize {
        self.warps * self.row_blocks * BLOCK
    }

    fn keys(&self) -> usize {
        self.key_blocks * BLOCK
    }

    fn storage(&self) -> Storage {
        // Bank conflicts are avoided by padding for `mma.sync`, and by a swizzle for `wgmma`.
        let padding = if self.warpgroup > 1 { 0 } else { PACKET_BYTES };
        let pitches = self.problem.head_dims.map(|blocks| blocks * BLOCK * FACTOR_BYTES + padding);
        let out_pitch = self.problem.head_dims[1] * BLOCK * size_of::<f32>() + 2 * PACKET_BYTES;
        let stage = self.keys() * (pitches[0] + pitches[1]);
        let queries_at = (self.stages - usize::from(self.q_in_registers)) * stage;
        let bytes = (self.stages * stage)
            .max(queries_at + self.rows() * pitches[0])
            .max(self.warps * BLOCK * out_pitch);
        Storage { out_pitch, stage, queries_at, bytes }
    }

    fn local_bytes(&self) -> usize {
        self.tiles * self.storage().bytes
    }

    /// An estimate of a work-item's registers.
    fn registers(&self) -> usize {
        const FRAGMENT_LEN: usize = BLOCK * BLOCK / MMA_LANES;
        /// The allowance for addresses and counters. Masks, and staging through registers, each take as much again.
        const OVERHEAD: usize = 24;
        let Problem { head_dims, is_plain, uses_cp_async, .. } = self.problem;
        let queries = if self.q_in_registers { head_dims[0] * FRAGMENT_LEN / 2 } else { 0 };
        let per_row_block = (self.key_blocks + head_dims[1] + 1) * FRAGMENT_LEN + queries;
        let factors = if self.warpgroup > 1 { 0 } else { FRAGMENT_LEN };
        let overheads = 1 + usize::from(!is_plain) + usize::from(!uses_cp_async);
        self.row_blocks * per_row_block + factors + overheads * OVERHEAD
    }

    fn resident(&self, device: &Hardware) -> usize {
        let (group_size, local_bytes) = (self.group_size(), self.local_bytes());
        let registers = self.registers() + device.spare_registers;
        resident_groups(device, Footprint { group_size, registers, local_bytes })
    }

    fn fits(&self, device: &Hardware) -> bool {
        let Problem { vec_len, uses_cp_async, .. } = self.problem;
        // With `cp.async`, a tile needs enough work-items to copy a whole line at once.
        (!uses_cp_async
            || self.problem.max_head_blocks() * BLOCK <= self.warps * MMA_LANES * vec_len)
            && self.group_size() <= device.limits.max_group_size
            && self.registers() <= device.arch.max_item_registers
            && self.registers() <= device.register_budget(self.group_size())
            && self.local_bytes() <= device.limits.local_memory
    }
}

impl Builder<'_> {
    pub(super) fn launch_tensor(
        &mut self,
        sequences: &Sequences,
        to: &Destination<'_>,
        tensor: Tensor,
    ) -> Result<()> {
        let parts = sequences.rows().div_ceil(tensor.rows());
        let mut space = sequences.space(sequences.gqa_ratio(), parts, to)?;
        space.set_vec_len(tensor.problem.vec_len);
        // Even i8 accumulates in f32, which holds its dot products exactly at these head sizes.
        space.number = DType::F32;
        let mut source = self.source(&ENTRY, &space, tensor.group_size(), false);
        define_teams(&mut source, &self.limits, MMA_LANES, space.real());
        source.local_bytes = tensor.local_bytes();
        sequences.define(&mut source, &space);
        source.define("", "FACTOR_TYPE", type_code(tensor.problem.factor));
        let Storage { out_pitch, stage, queries_at, bytes } = tensor.storage();
        let swizzle = if sequences.causal.is_some() && parts > 1 { SWIZZLE } else { 1 };
        source.define_all([
            ("WARPS", tensor.warps),
            ("WARPGROUP", tensor.warpgroup),
            ("ROW_BLOCKS", tensor.row_blocks),
            ("KEY_BLOCKS", tensor.key_blocks),
            ("STAGES", tensor.stages),
            ("Q_IN_REGISTERS", tensor.q_in_registers.into()),
            ("USES_CP_ASYNC", tensor.problem.uses_cp_async.into()),
            ("SWIZZLE", swizzle),
            ("OUT_PITCH", out_pitch),
            ("STAGE_BYTES", stage),
            ("QUERIES_AT", queries_at),
            ("TILE_BYTES", bytes),
            ("RESIDENT_GROUPS", tensor.resident(self.device)),
        ]);
        let tasks = Axis::count(&space.axes[PART + 1..]).next_multiple_of(swizzle) * parts;
        self.launch(source, &space, tasks.div_ceil(tensor.tiles), tasks.max(sequences.rows()));
        Ok(())
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { tiles, stages, .. }, rows, keys) = (self, self.rows(), self.keys());
        let how = match (self.warpgroup, self.q_in_registers) {
            (1, true) => "mma with Q in registers",
            (1, false) => "mma",
            _ => "wgmma",
        };
        let group_size = self.group_size();
        write!(f, "tile {rows}×{keys}, {tiles} per group of {group_size}, {stages}-stage, {how}")
    }
}
