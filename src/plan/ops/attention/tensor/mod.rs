//! The tensor path: what a tiling of `ops/attention_tensor.cl` takes, and its launch.

mod rules;

use std::fmt;

use super::{Destination, PART, REGISTERS, Sequences, resident_groups};
use crate::plan::ops::builder::{Builder, define};
use crate::plan::source::{Entry, define_teams, type_code};
use crate::problem::ops::PACKET_BYTES;
use crate::view::Axis;
use crate::{DType, Limits, Result};

static ENTRY: Entry = Entry::new("attention_tensor", "ops/attention_tensor.cl");

const WARP_SIZE: usize = 32;
/// The side of the blocks that a warp multiplies.
const BLOCK: usize = 16;
const FACTOR_BYTES: usize = 2;
const MAX_ITEM_REGISTERS: usize = 255;
/// The causal sequences whose tiles start side by side.
const BAND: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Tensor {
    /// To a group. There are several only of one warp each.
    tiles: usize,
    warps: usize,
    /// The warps that multiply together.
    crew: usize,
    row_blocks: usize,
    key_blocks: usize,
    stages: usize,
    holds_queries: bool,
    problem: Problem,
}

/// What a tiling depends on.
#[derive(Clone, Copy, PartialEq)]
struct Problem {
    factor: DType,
    /// The head sizes of K and V, in blocks.
    depths: [usize; 2],
    run_len: usize,
    /// Whether there is no mask or tensor of scales.
    is_plain: bool,
    /// Whether Q, K and V go to local memory as they are, without passing through registers.
    is_copied: bool,
}

/// A tile's local memory, in bytes.
struct Storage {
    result_pitch: usize,
    stage: usize,
    queries_at: usize,
    bytes: usize,
}

impl Problem {
    fn deepest(&self) -> usize {
        self.depths[0].max(self.depths[1])
    }
}

impl Tensor {
    fn group_size(&self) -> usize {
        self.tiles * self.warps * WARP_SIZE
    }

    fn rows(&self) -> usize {
        self.warps * self.row_blocks * BLOCK
    }

    fn keys(&self) -> usize {
        self.key_blocks * BLOCK
    }

    fn storage(&self) -> Storage {
        // Padding, or a crew's swizzle, puts the lines that one instruction takes in different banks.
        let padding = if self.crew > 1 { 0 } else { PACKET_BYTES };
        let pitches = self.problem.depths.map(|blocks| blocks * BLOCK * FACTOR_BYTES + padding);
        let result_pitch = self.problem.depths[1] * BLOCK * size_of::<f32>() + 2 * PACKET_BYTES;
        let stage = self.keys() * (pitches[0] + pitches[1]);
        let queries_at = (self.stages - usize::from(self.holds_queries)) * stage;
        let bytes = (self.stages * stage)
            .max(queries_at + self.rows() * pitches[0])
            .max(self.warps * BLOCK * result_pitch);
        Storage { result_pitch, stage, queries_at, bytes }
    }

    fn local_bytes(&self) -> usize {
        self.tiles * self.storage().bytes
    }

    /// An estimate of a work-item's.
    fn registers(&self) -> usize {
        const OF_A_BLOCK: usize = BLOCK * BLOCK / WARP_SIZE;
        /// Addresses and counts, or elements on their way from memory.
        const SUNDRY: usize = 24;
        let Problem { depths, is_plain, is_copied, .. } = self.problem;
        let queries = if self.holds_queries { depths[0] * OF_A_BLOCK / 2 } else { 0 };
        let of_rows = (self.key_blocks + depths[1] + 1) * OF_A_BLOCK + queries;
        let factors = if self.crew > 1 { 0 } else { OF_A_BLOCK };
        let sundries = 1 + usize::from(!is_plain) + usize::from(!is_copied);
        self.row_blocks * of_rows + factors + sundries * SUNDRY
    }

    fn resident(&self, limits: &Limits) -> usize {
        let registers = self.registers() + limits.spare_registers;
        resident_groups(limits, self.group_size(), registers, self.local_bytes())
    }

    fn fits(&self, limits: &Limits) -> bool {
        let Problem { run_len, is_copied, .. } = self.problem;
        // The work-items of a tile copy at least one line at once.
        (!is_copied || self.problem.deepest() * BLOCK <= self.warps * WARP_SIZE * run_len)
            && self.group_size() <= limits.max_group_size
            && self.registers() <= MAX_ITEM_REGISTERS.min(REGISTERS / self.group_size())
            && self.local_bytes() <= limits.local_memory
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
        let mut frame = sequences.frame(sequences.sharing(), parts, to)?;
        frame.set_runs(tensor.problem.run_len);
        // Even for bytes, the sums of whose products it holds exactly at these depths.
        frame.number = DType::F32;
        let mut source = self.source(&ENTRY, &frame, tensor.group_size(), false);
        define_teams(&mut source, &self.limits, WARP_SIZE, frame.real());
        source.local_bytes = tensor.local_bytes();
        sequences.define(&mut source, &frame);
        source.define("", "FACTOR_TYPE", type_code(tensor.problem.factor));
        let Storage { result_pitch, stage, queries_at, bytes } = tensor.storage();
        let band = if sequences.causal.is_some() && parts > 1 { BAND } else { 1 };
        define(
            &mut source,
            [
                ("WARPS", tensor.warps),
                ("WARPGROUP", tensor.crew),
                ("ROW_BLOCKS", tensor.row_blocks),
                ("KEY_BLOCKS", tensor.key_blocks),
                ("STAGES", tensor.stages),
                ("HOLDS_QUERIES", tensor.holds_queries.into()),
                ("IS_COPIED", tensor.problem.is_copied.into()),
                ("BAND", band),
                ("RESULT_PITCH", result_pitch),
                ("STAGE_BYTES", stage),
                ("QUERIES_AT", queries_at),
                ("TILE_BYTES", bytes),
                ("RESIDENT_GROUPS", tensor.resident(&self.limits)),
            ],
        );
        let tasks = Axis::count(&frame.axes[PART + 1..]).next_multiple_of(band) * parts;
        self.launch(source, &frame, tasks.div_ceil(tensor.tiles), tasks.max(sequences.rows()));
        Ok(())
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { tiles, stages, .. }, rows, keys) = (self, self.rows(), self.keys());
        let how = match (self.crew, self.holds_queries) {
            (1, true) => "mma with Q in registers",
            (1, false) => "mma",
            _ => "wgmma",
        };
        let group_size = self.group_size();
        write!(
            f,
            "{tiles} of {rows}×{keys} scores to a group of {group_size}, {stages}-stage, by {how}"
        )
    }
}
