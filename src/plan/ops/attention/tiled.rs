//! The packed and register-tiled paths: tilings and a cost model for the kernels of `ops/attention_teams.h`.

use std::fmt;

use itertools::iproduct;

use super::resident_groups;
use super::sequences::{PART, Pass, Sequences};
use crate::plan::hardware::{Footprint, shuffle_width};
use crate::plan::ops::builder::{Builder, distinct};
use crate::plan::ops::space::real_for;
use crate::plan::search::{bottleneck, power_of_two_in, ranked, weights};
use crate::plan::source::{Entry, define_teams};
use crate::plan::{Hardware, Path};
use crate::problem::ops::PACKET_BYTES;
use crate::view::Axis;
use crate::{Limits, Result};

static FORWARD: Entry = Entry::new("attention_tiled", "ops/attention_tiled.cl");
static BACKWARD: Entry = Entry::new("attention_tiled_backward", "ops/attention_tiled_backward.cl");

const MAX_VEC_LEN: usize = 8;
/// Larger heads are not considered, which also keeps all sizes far from overflow.
const MAX_HEAD_DIM: usize = 1024;
/// The number of candidates that are kept for each of the two paths.
const MAX_CANDIDATES: usize = 32;

/// The registers that a work-item needs for addresses and counters.
const OTHER_REGISTERS: usize = 52;
/// A tiling's estimate of its registers must stay this far below the hardware's limit, since it may be too low.
const REGISTER_MARGIN: usize = 15;

weights! {
    /// The cost model of tiled attention. A step is one tile of the streamed lines.
    struct Weights {
        /// The instructions for each score, for each round of a row's reduction, and for the rest of a row's softmax.
        score: 9.0,
        shuffle: 3.0,
        softmax_row: 50.0,
        /// The instructions to stage a vector of K or V, and the fixed instructions of a step.
        stage_key: 32.0,
        step: 40.0,
        /// The instructions to stage a vector of Q, to store a vector, to finish a row, and to set a tile up.
        stage_query: 12.0,
        store: 8.0,
        finish_row: 40.0,
        setup: 80.0,
        /// The number of resident subgroups at which stalls take as long as issuing does.
        stall_subgroups: 2.0,
        /// The cycles that a step waits for K and V.
        load_latency: 1200.0,
        /// The cycles per instruction of a subgroup that runs alone, within the loop and outside it.
        step_cycles: 5.0,
        setup_cycles: 10.0,
    }
}

#[derive(Clone, Copy)]
pub(super) struct Tiled {
    group_size: usize,
    team_size: usize,
    teams: usize,
    item_rows: usize,
    item_cols: usize,
    sizes: Sizes,
}

/// The properties of the problem that a tiling depends on.
#[derive(Clone, Copy)]
struct Sizes {
    head_dims: [usize; 2],
    vec_len: usize,
    element_bytes: usize,
    real_bytes: usize,
    /// The size of an element of the result's gradient, in a backward pass.
    d_out_bytes: Option<usize>,
    owns_keys: bool,
    /// As [`Pass::accumulates`] has it.
    accumulates: [bool; 2],
}

/// The layout of a tile's local memory, in bytes.
struct Storage {
    /// Where Q, K, V and the result's gradient start, and their pitches.
    operands: [[usize; 2]; 4],
    weight_pitch: usize,
    /// Where dS and P start, in a backward pass.
    weights_at: [usize; 2],
    bytes: usize,
}

impl Tiled {
    pub(super) fn path(&self) -> Path {
        if self.tiles() > 1 { Path::Packed } else { Path::RegisterTiled }
    }

    /// The tiles in each group.
    fn tiles(&self) -> usize {
        self.group_size / self.tile_items()
    }

    fn tile_items(&self) -> usize {
        self.teams * self.team_size
    }

    fn lines(&self) -> usize {
        self.teams * self.item_rows
    }

    fn step_len(&self) -> usize {
        self.team_size * self.item_cols
    }

    fn is_backward(&self) -> bool {
        self.sizes.d_out_bytes.is_some()
    }

    /// The vectors in a line with the head size of K, and in one with that of V.
    fn line_vecs(&self) -> [usize; 2] {
        self.sizes.head_dims.map(|head_dim| head_dim.div_ceil(self.sizes.vec_len))
    }

    /// The vectors of those that a lane accumulates.
    fn lane_vecs(&self) -> [usize; 2] {
        [0, 1].map(|nth| {
            self.line_vecs()[nth].div_ceil(self.team_size)
                * usize::from(self.sizes.accumulates[nth])
        })
    }

    /// The vectors in a streamed line of each kind, which are padded if they are accumulated.
    fn streamed_vecs(&self) -> [usize; 2] {
        [0, 1].map(|nth| self.line_vecs()[nth].max(self.team_size * self.lane_vecs()[nth]))
    }

    /// The vectors that the dot products of a pair of lines run over.
    fn dot_vecs(&self) -> usize {
        self.line_vecs()[0] + if self.is_backward() { self.line_vecs()[1] } else { 0 }
    }

    /// Two teams are interleaved, so that pairs of lanes read the same packet of local memory. NVIDIA GPUs then
    /// serve a wide load in half as many wavefronts.
    fn team_stride(&self) -> usize {
        self.teams.min(2)
    }

    fn storage(&self) -> Storage {
        let Sizes { vec_len, element_bytes, real_bytes, d_out_bytes, owns_keys, .. } = self.sizes;
        let weight_vec = power_of_two_in(self.step_len(), PACKET_BYTES / real_bytes);
        let weight_pitch = ((self.step_len() / weight_vec) | 1) * weight_vec * real_bytes;
        let (weights, mut bytes) = (self.lines() * weight_pitch, 0);
        let mut take = |len: usize| {
            let at = bytes;
            bytes += len.next_multiple_of(PACKET_BYTES);
            at
        };
        // Q, K, V and the result's gradient: which head size each has, whether it is by row, and its elements' size.
        let kinds = [
            (0, true, element_bytes),
            (0, false, element_bytes),
            (1, false, element_bytes),
            (1, true, d_out_bytes.unwrap_or(0)),
        ];
        let operands = kinds.map(|(nth, is_by_row, element_bytes)| {
            let (lines, vecs) = match is_by_row != owns_keys {
                true => (self.lines(), self.line_vecs()[nth]),
                false => (self.step_len(), self.streamed_vecs()[nth]),
            };
            // A pitch of an odd number of vectors avoids bank conflicts in dot products.
            let pitch =
                (vecs | usize::from(nth == 0 || self.is_backward())) * vec_len * element_bytes;
            let holds_weights = !self.is_backward() && nth == 0 && !is_by_row;
            [take((lines * pitch).max(if holds_weights { weights } else { 0 })), pitch]
        });
        let weights_at =
            [self.is_backward(), owns_keys].map(|has| take(if has { weights } else { 0 }));
        Storage { operands, weight_pitch, weights_at, bytes }
    }

    fn local_bytes(&self, limits: &Limits) -> usize {
        let shuffles =
            shuffle_width(limits, self.group_size) >= self.team_size * self.team_stride();
        self.tiles() * self.storage().bytes
            + if shuffles { 0 } else { self.group_size * self.sizes.real_bytes }
    }

    /// An estimate of a work-item's 32-bit registers. Each row has scores, accumulators, two statistics and an owned
    /// vector. In a backward pass it has as many scores and statistics again.
    fn registers(&self) -> usize {
        let per_row = (self.item_cols + 2) * (1 + usize::from(self.is_backward()))
            + self.lane_vecs().iter().sum::<usize>() * self.sizes.vec_len;
        self.item_rows * (per_row * self.sizes.real_bytes / 4 + self.sizes.vec_len)
            + OTHER_REGISTERS
    }

    fn resident(&self, device: &Hardware, limits: &Limits) -> usize {
        let (registers, local_bytes) = (self.registers(), self.local_bytes(limits));
        resident_groups(device, Footprint { group_size: self.group_size, registers, local_bytes })
    }

    /// The estimated cycles that one sequence takes of a multiprocessor, given its owned and streamed lines. The
    /// bottleneck is the rate of issue, the bandwidth of local memory, or latency.
    fn cost(&self, [owned, streamed]: [usize; 2], builder: &Builder<'_>, w: &Weights) -> f64 {
        let Self { item_rows, item_cols, team_size, .. } = *self;
        let Sizes { vec_len, element_bytes, real_bytes, owns_keys, .. } = self.sizes;
        let (dot_vecs, lane_vecs, step_len) =
            (self.dot_vecs(), self.lane_vecs().iter().sum::<usize>(), self.step_len());
        let operand_reads = dot_vecs * (item_rows + item_cols) + step_len * lane_vecs;
        let weight_rows = item_rows * (1 + usize::from(owns_keys));
        let weight_reads = step_len.div_ceil(PACKET_BYTES / real_bytes) * weight_rows;
        let multiply_adds =
            item_rows * vec_len * (item_cols * dot_vecs + step_len * lane_vecs) * real_bytes / 4;
        let conversions = if element_bytes < 4 { operand_reads * vec_len } else { 0 };
        let staged =
            (step_len * self.streamed_vecs().iter().sum::<usize>()).div_ceil(self.tile_items());
        let passes = (vec_len * element_bytes).div_ceil(8) * (operand_reads + 2 * staged)
            + 2 * weight_reads
            + weight_rows * item_cols;

        let (rows, accumulators) = (item_rows as f64, (lane_vecs * vec_len) as f64);
        let softmax = w.score * item_cols as f64 + w.shuffle * f64::from(team_size.ilog2());
        let per_step = (multiply_adds + operand_reads + weight_reads + conversions) as f64
            + rows * (softmax + accumulators + w.softmax_row)
            + (w.stage_key * staged as f64 + w.step);
        let once = w.stage_query * (self.lines() * dot_vecs).div_ceil(self.tile_items()) as f64
            + rows * (accumulators + w.store * lane_vecs as f64 + w.finish_row)
            + w.setup;

        let (arch, steps) = (&builder.device.arch, streamed.div_ceil(step_len).max(1) as f64);
        let subgroups = self.group_size.div_ceil(arch.simd_width) as f64;
        let resident = self.resident(builder.device, &builder.limits) as f64;
        let stalls = 1.0 + w.stall_subgroups / (resident * subgroups);
        let issue = subgroups * (steps * per_step + once) / arch.schedulers as f64 * stalls;
        let alone = steps * (w.load_latency + w.step_cycles * per_step) + w.setup_cycles * once;
        let group = bottleneck([issue, subgroups * steps * passes as f64, alone / resident, 0.0]);
        owned.div_ceil(self.lines()) as f64 * group / self.tiles() as f64
    }
}

impl Builder<'_> {
    /// The candidates, best first.
    pub(super) fn tiled_attentions(
        &self,
        sequences: &Sequences,
        pass: Pass<'_>,
    ) -> Result<Vec<Tiled>> {
        let (head_dims, device, limits) = (sequences.head_dims(), self.device, &self.limits);
        if !head_dims.iter().all(|head_dim| (1..=MAX_HEAD_DIM).contains(head_dim)) {
            return Ok(Vec::new());
        }
        let sizes = Sizes {
            head_dims,
            vec_len: sequences.space(1, pass)?.max_vec_len(MAX_VEC_LEN),
            element_bytes: sequences.dtype().size(),
            real_bytes: real_for(sequences.dtype()).size(),
            d_out_bytes: pass.gradients().map(|it| it.d_out.dtype.size()),
            owns_keys: pass.owns_keys(),
            accumulates: pass.accumulates(),
        };
        let vec_lens = distinct([sizes.vec_len, sizes.vec_len.min(MAX_VEC_LEN / 2)]);
        let (counts, item_rows, item_cols) =
            ([1, 2, 4, 8, 16, 32], [1, 2, 4, 7, 8], [1, 2, 4, 6, 7, 8]);
        let shapes = iproduct!(vec_lens, [32, 64, 128, 256], counts, counts, item_rows, item_cols);
        let tilings =
            shapes.map(|(vec_len, group_size, team_size, teams, item_rows, item_cols)| Tiled {
                group_size,
                team_size,
                teams,
                item_rows,
                item_cols,
                sizes: Sizes { vec_len, ..sizes },
            });
        let fitting = tilings.filter(|tiled| {
            (tiled.tile_items()..=limits.max_group_size).contains(&tiled.group_size)
                && tiled.registers() + REGISTER_MARGIN <= device.arch.max_item_registers
                && tiled.local_bytes(limits) <= limits.local_memory
        });
        let cost = |tiled: &Tiled| tiled.cost(sequences.lines(pass), self, &Weights::FITTED);
        let mut listed = [0; 2];
        let is_kept = |tiled: &Tiled| {
            let listed = &mut listed[usize::from(tiled.tiles() > 1)];
            *listed += 1;
            *listed <= MAX_CANDIDATES
        };
        Ok(ranked(fitting, cost).filter(is_kept).collect())
    }

    pub(super) fn launch_tiled(
        &mut self,
        sequences: &Sequences,
        pass: Pass<'_>,
        tiled: Tiled,
    ) -> Result<()> {
        let (parts, limits) = (sequences.lines(pass)[0].div_ceil(tiled.lines()), &self.limits);
        let mut space = sequences.space(parts, pass)?;
        space.set_vec_len(tiled.sizes.vec_len);
        let entry = if tiled.is_backward() { &BACKWARD } else { &FORWARD };
        let mut source = self.source(entry, &space, tiled.group_size, false);
        let Storage { operands, weight_pitch, weights_at, bytes } = tiled.storage();
        let scratch =
            define_teams(&mut source, limits, tiled.team_size * tiled.team_stride(), space.real());
        source.local_bytes = tiled.tiles() * bytes + scratch;
        sequences.define(&mut source, &space, pass);
        let names =
            ["Q_AT", "Q_PITCH", "K_AT", "K_PITCH", "V_AT", "V_PITCH", "D_OUT_AT", "D_OUT_PITCH"];
        source.define_all(names.into_iter().zip(operands.concat()));
        // In a backward pass, the lines of K are also accumulated, so they cannot be permuted.
        let widest = if tiled.is_backward() { 1 } else { PACKET_BYTES / tiled.sizes.real_bytes };
        source.define_all([
            ("TEAM_SIZE", tiled.team_size),
            ("TEAM_STRIDE", tiled.team_stride()),
            ("TEAMS", tiled.teams),
            ("ITEM_ROWS", tiled.item_rows),
            ("ITEM_COLS", tiled.item_cols),
            ("COL_VEC", power_of_two_in(tiled.item_cols, widest)),
            ("WEIGHT_PITCH", weight_pitch),
            ("D_SCORES_AT", weights_at[0]),
            ("WEIGHTS_AT", weights_at[1]),
            ("TILE_BYTES", bytes),
            ("SCRATCH_AT", tiled.tiles() * bytes),
            ("RESIDENT_GROUPS", tiled.resident(self.device, limits)),
        ]);
        let tasks = Axis::count(&space.axes[PART..]);
        self.launch(source, &space, tasks.div_ceil(tiled.tiles()), tasks.max(sequences.rows()));
        Ok(())
    }
}

impl fmt::Display for Tiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { group_size, item_rows, item_cols, .. }, tiles) = (self, self.tiles());
        let (lines, step_len, vec_len) = (self.lines(), self.step_len(), self.sizes.vec_len);
        write!(
            f,
            "tile {lines}×{step_len}, {tiles} per group of {group_size}, micro-tile {item_rows}×{item_cols}, vectors of {vec_len}"
        )
    }
}
