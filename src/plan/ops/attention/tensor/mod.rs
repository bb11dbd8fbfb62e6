//! The tensor path: the resources and the launch of a tiling of `ops/attention_tensor.cl` or of its backward pass.

mod rules;
mod specialized;

use std::fmt;

use super::backward::ROW_STATISTICS;
use super::resident_groups;
use super::sequences::{PART, Pass, Sequences};
use crate::plan::Hardware;
use crate::plan::hardware::{Footprint, MMA_LANES};
use crate::plan::ops::builder::Builder;
use crate::plan::source::{Entry, define_teams, type_code};
use crate::problem::ops::PACKET_BYTES;
use crate::view::Axis;
use crate::{DType, Result};

static FORWARD: Entry = Entry::new("attention_tensor", "ops/attention_tensor.cl");
static SPECIALIZED: Entry =
    Entry::new("attention_specialized_tensor", "ops/attention_specialized.cl");
static BACKWARD: Entry =
    Entry::new("attention_tensor_backward", "ops/attention_tensor_backward.cl");

/// The side of the blocks that a warp multiplies.
const BLOCK: usize = 16;
const FACTOR_BYTES: usize = 2;
/// The columns of a result that pass through local memory at a time, as in `ops/attention_stage.h`.
const OUT_COLUMNS: usize = 64;
/// The swizzle of `wgmma`'s operands repeats after this many bytes, so they start at multiples of it.
const SWIZZLE_PERIOD: usize = 1024;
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
    step_blocks: usize,
    stages: usize,
    q_in_registers: bool,
    /// Whether it is the persistent kernel, which has one more warpgroup as its producer.
    is_specialized: bool,
    problem: Problem,
}

/// The properties of the problem that a tiling depends on.
#[derive(Clone, Copy, PartialEq)]
struct Problem {
    factor: DType,
    /// The head sizes of K and V, in blocks.
    head_dims: [usize; 2],
    /// The blocks in a line of the accumulators.
    accumulated_blocks: usize,
    is_backward: bool,
    owns_keys: bool,
    vec_len: usize,
    /// Whether nothing but a scale and a band is applied to the scores.
    is_plain: bool,
    /// Whether the factors can be staged by `cp.async`, without passing through registers.
    uses_cp_async: bool,
    /// The size of an element of the mask, if that can be staged so too.
    staged_mask_bytes: Option<usize>,
}

/// The layout of a tile's local memory, in bytes.
struct Storage {
    /// Where the second streamed operand, the rows' statistics and the mask are within a stage.
    in_stage: [usize; 3],
    stage: usize,
    owned_at: [usize; 2],
    mask_pitch: usize,
    out_pitch: usize,
    /// Where a specialised kernel has the scratch of its epilogue and its mbarriers.
    specialized_at: [usize; 2],
    bytes: usize,
}

impl Problem {
    fn max_head_blocks(&self) -> usize {
        self.head_dims[0].max(self.head_dims[1])
    }
}

impl Tensor {
    fn group_size(&self) -> usize {
        (self.tiles * self.warps + if self.is_specialized { self.warpgroup } else { 0 }) * MMA_LANES
    }

    fn lines(&self) -> usize {
        self.warps * self.row_blocks * BLOCK
    }

    fn step_len(&self) -> usize {
        self.step_blocks * BLOCK
    }

    fn storage(&self) -> Storage {
        let Problem { head_dims, is_backward, owns_keys, staged_mask_bytes, .. } = self.problem;
        let (lines, step_len) = (self.lines(), self.step_len());
        // Bank conflicts are avoided by padding for `mma.sync`, and by a swizzle for `wgmma`.
        let (padding, alignment) =
            if self.warpgroup > 1 { (0, SWIZZLE_PERIOD) } else { (PACKET_BYTES, PACKET_BYTES) };
        let pitches = head_dims.map(|blocks| blocks * BLOCK * FACTOR_BYTES + padding);
        let [rows, keys] = if owns_keys { [step_len, lines] } else { [lines, step_len] };
        // A quad reads eight elements of a row of the mask, and the padding moves the next quad's past those.
        let mask_pitch =
            staged_mask_bytes.map_or(0, |bytes| keys * bytes + PACKET_BYTES.max(8 * bytes));
        let statistics_at = step_len * (pitches[0] + pitches[1]);
        let mask_at = statistics_at
            + if owns_keys { step_len * ROW_STATISTICS * size_of::<f32>() } else { 0 };
        let stage = (mask_at + rows * mask_pitch).next_multiple_of(alignment);

        let first_owned = (self.stages - usize::from(self.q_in_registers)) * stage;
        let owned_at = [first_owned, first_owned + lines * pitches[0]];
        let widest = if is_backward { self.problem.max_head_blocks() } else { head_dims[1] };
        let out_pitch = (widest * BLOCK).min(OUT_COLUMNS) * size_of::<f32>() + 2 * PACKET_BYTES;
        let (operands, scratch) = (
            owned_at[1] + if is_backward { lines * pitches[1] } else { 0 },
            self.warps * BLOCK * out_pitch,
        );
        // A specialised kernel has two stages of Q, and rounds its result before that passes through the scratch.
        let specialized_at = [0, scratch / 2].map(|at| operands + lines * pitches[0] + at);
        let bytes = match self.is_specialized {
            true => specialized_at[1] + 2 * (2 * self.stages + 2) * size_of::<u64>(),
            false => (self.stages * stage).max(operands).max(scratch),
        };
        let in_stage = [step_len * pitches[0], statistics_at, mask_at];
        Storage { in_stage, stage, owned_at, mask_pitch, out_pitch, specialized_at, bytes }
    }

    fn local_bytes(&self) -> usize {
        self.tiles * self.storage().bytes
    }

    /// An estimate of a work-item's registers.
    fn registers(&self) -> usize {
        const FRAGMENT_LEN: usize = BLOCK * BLOCK / MMA_LANES;
        /// The allowance for addresses and counters. Masks, and staging through registers, each take as much again.
        const OVERHEAD: usize = 24;
        let Problem { head_dims, accumulated_blocks, is_backward, is_plain, uses_cp_async, .. } =
            self.problem;
        let queries = if self.q_in_registers { head_dims[0] * FRAGMENT_LEN / 2 } else { 0 };
        let scores = (self.step_blocks + 1) * (1 + usize::from(is_backward));
        let earlier_weights =
            if self.is_specialized { self.step_blocks * FRAGMENT_LEN / 2 } else { 0 };
        let per_row_block =
            (scores + accumulated_blocks) * FRAGMENT_LEN + queries + earlier_weights;
        let factors = if self.warpgroup > 1 { 0 } else { FRAGMENT_LEN };
        let overheads = 1 + usize::from(!is_plain) + usize::from(!uses_cp_async);
        self.row_blocks * per_row_block + factors + overheads * OVERHEAD
    }

    fn resident(&self, device: &Hardware) -> usize {
        if self.is_specialized {
            return 1;
        }
        let (group_size, local_bytes) = (self.group_size(), self.local_bytes());
        let registers = self.registers() + device.spare_registers;
        resident_groups(device, Footprint { group_size, registers, local_bytes })
    }

    /// The backward kernel has fewer variants than the forward one.
    fn has_kernel(&self) -> bool {
        !self.problem.is_backward
            || (self.row_blocks == 1 && self.stages <= 2 && !self.q_in_registers)
    }

    fn fits(&self, device: &Hardware) -> bool {
        let Problem { vec_len, uses_cp_async, .. } = self.problem;
        let budget = match self.is_specialized {
            true => self.registers_by_role(device)[1],
            false => device.register_budget(self.group_size()),
        };
        // With `cp.async`, a tile needs enough work-items to copy a whole line at once.
        (!uses_cp_async
            || self.problem.max_head_blocks() * BLOCK <= self.warps * MMA_LANES * vec_len)
            && self.group_size() <= device.limits.max_group_size
            && self.registers() <= device.arch.max_item_registers
            && self.registers() <= budget
            && self.local_bytes() <= device.limits.local_memory
    }
}

impl Builder<'_> {
    pub(super) fn launch_tensor(
        &mut self,
        sequences: &Sequences,
        pass: Pass<'_>,
        tensor: Tensor,
    ) -> Result<()> {
        let parts = sequences.lines(pass)[0].div_ceil(tensor.lines());
        let mut space = match tensor.is_specialized {
            true => specialized::space(sequences, &tensor, pass)?,
            false => sequences.space(parts, pass)?,
        };
        space.set_vec_len(space.max_vec_len(tensor.problem.vec_len));
        // Even i8 accumulates in f32, which holds its dot products exactly at these head sizes.
        space.number = DType::F32;
        let forward = if tensor.is_specialized { &SPECIALIZED } else { &FORWARD };
        let entry = if tensor.problem.is_backward { &BACKWARD } else { forward };
        let mut source = self.source(entry, &space, tensor.group_size(), false);
        define_teams(&mut source, &self.limits, MMA_LANES, space.real());
        source.local_bytes = tensor.local_bytes();
        sequences.define(&mut source, &space, pass);
        source.define("", "FACTOR_TYPE", type_code(tensor.problem.factor));
        let Storage { in_stage, stage, owned_at, mask_pitch, out_pitch, bytes, .. } =
            tensor.storage();
        let swizzle = if sequences.causal.is_some() && parts > 1 { SWIZZLE } else { 1 };
        source.define_all(["SECOND_AT", "STATISTICS_AT", "MASK_AT"].into_iter().zip(in_stage));
        source.define_all(["OWNED_AT", "SECOND_OWNED_AT"].into_iter().zip(owned_at));
        source.define_all([
            ("WARPS", tensor.warps),
            ("WARPGROUP", tensor.warpgroup),
            ("ROW_BLOCKS", tensor.row_blocks),
            ("STEP_BLOCKS", tensor.step_blocks),
            ("STAGES", tensor.stages),
            ("Q_IN_REGISTERS", tensor.q_in_registers.into()),
            ("USES_CP_ASYNC", tensor.problem.uses_cp_async.into()),
            ("SWIZZLE", swizzle),
            ("MASK_PITCH", mask_pitch),
            ("OUT_PITCH", out_pitch),
            ("STAGE_BYTES", stage),
            ("TILE_BYTES", bytes),
            ("RESIDENT_GROUPS", tensor.resident(self.device)),
        ]);
        if tensor.is_specialized {
            self.launch_specialized(source, space, sequences, tensor);
            return Ok(());
        }
        let tasks = Axis::count(&space.axes[PART + 1..]).next_multiple_of(swizzle) * parts;
        let groups = tasks.div_ceil(tensor.tiles);
        self.launch(source, &space, groups, tasks.max(sequences.rows()));
        Ok(())
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { tiles, stages, .. }, lines, step_len) = (self, self.lines(), self.step_len());
        let how = match (self.warpgroup, self.q_in_registers) {
            (1, true) => "mma with Q in registers",
            (1, false) => "mma",
            _ if self.is_specialized => "warp-specialised wgmma",
            _ => "wgmma",
        };
        let group_size = self.group_size();
        write!(
            f,
            "tile {lines}×{step_len}, {tiles} per group of {group_size}, {stages}-stage, {how}"
        )
    }
}
