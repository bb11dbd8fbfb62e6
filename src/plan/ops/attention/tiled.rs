//! The packed and register-tiled paths: tilings and a cost model for `ops/attention_tiled.cl`.

use std::fmt;

use itertools::iproduct;

use super::{Destination, PART, Sequences, resident_groups};
use crate::plan::hardware::{Footprint, shuffle_width};
use crate::plan::ops::builder::{Builder, distinct};
use crate::plan::ops::space::real_for;
use crate::plan::search::{bottleneck, power_of_two_in, ranked, weights};
use crate::plan::source::{Entry, define_teams};
use crate::plan::{Hardware, Path};
use crate::problem::ops::PACKET_BYTES;
use crate::view::Axis;
use crate::{Limits, Result};

static ENTRY: Entry = Entry::new("attention_tiled", "ops/attention_tiled.cl");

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
    /// The cost model of tiled attention. A step is one tile of keys.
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
    item_keys: usize,
    sizes: Sizes,
}

/// The properties of the problem that a tiling depends on.
#[derive(Clone, Copy)]
struct Sizes {
    head_dims: [usize; 2],
    vec_len: usize,
    element_bytes: usize,
    real_bytes: usize,
}

/// The layout of a tile's local memory, in bytes.
struct Storage {
    qk_pitch: usize,
    weight_pitch: usize,
    keys_at: usize,
    values_at: usize,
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

    fn rows(&self) -> usize {
        self.teams * self.item_rows
    }

    fn keys(&self) -> usize {
        self.team_size * self.item_keys
    }

    fn qk_vecs(&self) -> usize {
        self.sizes.head_dims[0].div_ceil(self.sizes.vec_len)
    }

    fn v_vecs(&self) -> usize {
        self.sizes.head_dims[1].div_ceil(self.team_size * self.sizes.vec_len)
    }

    /// Two teams are interleaved, so that pairs of lanes read the same packet of local memory. NVIDIA GPUs then
    /// serve a wide load in half as many wavefronts.
    fn team_stride(&self) -> usize {
        self.teams.min(2)
    }

    fn storage(&self) -> Storage {
        let Sizes { vec_len, element_bytes, real_bytes, .. } = self.sizes;
        // A pitch of an odd number of vectors avoids bank conflicts.
        let qk_pitch = (self.qk_vecs() | 1) * vec_len * element_bytes;
        let weight_vec = power_of_two_in(self.keys(), PACKET_BYTES / real_bytes);
        let weight_pitch = ((self.keys() / weight_vec) | 1) * weight_vec * real_bytes;
        let whole = |bytes: usize| bytes.next_multiple_of(PACKET_BYTES);
        let keys_at = whole(self.rows() * qk_pitch);
        let values_at = keys_at + whole((self.keys() * qk_pitch).max(self.rows() * weight_pitch));
        let values = self.keys() * self.team_size * self.v_vecs() * vec_len * element_bytes;
        Storage { qk_pitch, weight_pitch, keys_at, values_at, bytes: values_at + whole(values) }
    }

    fn local_bytes(&self, limits: &Limits) -> usize {
        let shuffles =
            shuffle_width(limits, self.group_size) >= self.team_size * self.team_stride();
        self.tiles() * self.storage().bytes
            + if shuffles { 0 } else { self.group_size * self.sizes.real_bytes }
    }

    /// An estimate of a work-item's 32-bit registers. Each row has scores, accumulators, a maximum, a sum and a
    /// vector of Q.
    fn registers(&self) -> usize {
        let per_row = self.item_keys + self.v_vecs() * self.sizes.vec_len + 2;
        self.item_rows * (per_row * self.sizes.real_bytes / 4 + self.sizes.vec_len)
            + OTHER_REGISTERS
    }

    fn resident(&self, device: &Hardware, limits: &Limits) -> usize {
        let (registers, local_bytes) = (self.registers(), self.local_bytes(limits));
        resident_groups(device, Footprint { group_size: self.group_size, registers, local_bytes })
    }

    /// The estimated cycles that one sequence takes of a multiprocessor. The bottleneck is the rate of issue, the
    /// bandwidth of local memory, or latency.
    fn cost(&self, sequences: &Sequences, builder: &Builder<'_>, w: &Weights) -> f64 {
        let Self { item_rows, item_keys, team_size, .. } = *self;
        let Sizes { vec_len, element_bytes, real_bytes, .. } = self.sizes;
        let (qk_vecs, v_vecs, tile_keys) = (self.qk_vecs(), self.v_vecs(), self.keys());
        let operand_reads = qk_vecs * (item_rows + item_keys) + tile_keys * v_vecs;
        let weight_reads = tile_keys.div_ceil(PACKET_BYTES / real_bytes) * item_rows;
        let multiply_adds =
            item_rows * vec_len * (item_keys * qk_vecs + tile_keys * v_vecs) * real_bytes / 4;
        let conversions = if element_bytes < 4 { operand_reads * vec_len } else { 0 };
        let staged = (tile_keys * (qk_vecs + team_size * v_vecs)).div_ceil(self.tile_items());
        let passes = (vec_len * element_bytes).div_ceil(8) * (operand_reads + 2 * staged)
            + 2 * weight_reads
            + item_rows * item_keys;

        let (rows, accumulators) = (item_rows as f64, (v_vecs * vec_len) as f64);
        let softmax = w.score * item_keys as f64 + w.shuffle * f64::from(team_size.ilog2());
        let per_step = (multiply_adds + operand_reads + weight_reads + conversions) as f64
            + rows * (softmax + accumulators + w.softmax_row)
            + (w.stage_key * staged as f64 + w.step);
        let once = w.stage_query * (self.rows() * qk_vecs).div_ceil(self.tile_items()) as f64
            + rows * (accumulators + w.store * v_vecs as f64 + w.finish_row)
            + w.setup;

        let (arch, steps) =
            (&builder.device.arch, sequences.keys().div_ceil(tile_keys).max(1) as f64);
        let subgroups = self.group_size.div_ceil(arch.simd_width) as f64;
        let resident = self.resident(builder.device, &builder.limits) as f64;
        let stalls = 1.0 + w.stall_subgroups / (resident * subgroups);
        let issue = subgroups * (steps * per_step + once) / arch.schedulers as f64 * stalls;
        let alone = steps * (w.load_latency + w.step_cycles * per_step) + w.setup_cycles * once;
        let group = bottleneck([issue, subgroups * steps * passes as f64, alone / resident, 0.0]);
        sequences.rows().div_ceil(self.rows()) as f64 * group / self.tiles() as f64
    }
}

impl Builder<'_> {
    /// The candidates, best first.
    pub(super) fn tiled_attentions(
        &self,
        sequences: &Sequences,
        to: &Destination<'_>,
    ) -> Result<Vec<Tiled>> {
        let (head_dims, device, limits) = (sequences.head_dims(), self.device, &self.limits);
        if !head_dims.iter().all(|head_dim| (1..=MAX_HEAD_DIM).contains(head_dim)) {
            return Ok(Vec::new());
        }
        let longest = sequences.space(sequences.gqa_ratio(), 1, to)?.max_vec_len(MAX_VEC_LEN);
        let (element_bytes, real_bytes) =
            (sequences.dtype().size(), real_for(sequences.dtype()).size());
        let vec_lens = distinct([longest, longest.min(MAX_VEC_LEN / 2)]);
        let (counts, item_rows, item_keys) =
            ([1, 2, 4, 8, 16, 32], [1, 2, 4, 7, 8], [1, 2, 4, 6, 7, 8]);
        let shapes = iproduct!(vec_lens, [32, 64, 128, 256], counts, counts, item_rows, item_keys);
        let tilings =
            shapes.map(|(vec_len, group_size, team_size, teams, item_rows, item_keys)| {
                let sizes = Sizes { head_dims, vec_len, element_bytes, real_bytes };
                Tiled { group_size, team_size, teams, item_rows, item_keys, sizes }
            });
        let fitting = tilings.filter(|tiled| {
            (tiled.tile_items()..=limits.max_group_size).contains(&tiled.group_size)
                && tiled.registers() + REGISTER_MARGIN <= device.arch.max_item_registers
                && tiled.local_bytes(limits) <= limits.local_memory
        });
        let cost = |tiled: &Tiled| tiled.cost(sequences, self, &Weights::FITTED);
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
        to: &Destination<'_>,
        tiled: Tiled,
    ) -> Result<()> {
        let (rows, limits) = (sequences.rows(), &self.limits);
        let mut space = sequences.space(sequences.gqa_ratio(), rows.div_ceil(tiled.rows()), to)?;
        space.set_vec_len(tiled.sizes.vec_len);
        let mut source = self.source(&ENTRY, &space, tiled.group_size, false);
        let Storage { qk_pitch, weight_pitch, keys_at, values_at, bytes } = tiled.storage();
        let scratch =
            define_teams(&mut source, limits, tiled.team_size * tiled.team_stride(), space.real());
        source.local_bytes = tiled.tiles() * bytes + scratch;
        sequences.define(&mut source, &space);
        let key_vec = power_of_two_in(tiled.item_keys, PACKET_BYTES / tiled.sizes.real_bytes);
        source.define_all([
            ("TEAM_SIZE", tiled.team_size),
            ("TEAM_STRIDE", tiled.team_stride()),
            ("TEAMS", tiled.teams),
            ("ITEM_ROWS", tiled.item_rows),
            ("ITEM_KEYS", tiled.item_keys),
            ("KEY_VEC", key_vec),
            ("V_VECS", tiled.v_vecs()),
            ("QK_PITCH", qk_pitch),
            ("WEIGHT_PITCH", weight_pitch),
            ("KEYS_AT", keys_at),
            ("VALUES_AT", values_at),
            ("TILE_BYTES", bytes),
            ("SCRATCH_AT", tiled.tiles() * bytes),
            ("RESIDENT_GROUPS", tiled.resident(self.device, limits)),
        ]);
        let tasks = Axis::count(&space.axes[PART..]);
        self.launch(source, &space, tasks.div_ceil(tiled.tiles()), tasks.max(rows));
        Ok(())
    }
}

impl fmt::Display for Tiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { group_size, item_rows, item_keys, .. }, tiles) = (self, self.tiles());
        let (rows, keys, vec_len) = (self.rows(), self.keys(), self.sizes.vec_len);
        write!(
            f,
            "tile {rows}×{keys}, {tiles} per group of {group_size}, micro-tile {item_rows}×{item_keys}, vectors of {vec_len}"
        )
    }
}
