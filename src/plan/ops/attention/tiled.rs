//! Tilings for `ops/attention_tiled.cl`: the packed and register-tiled paths.

use std::fmt;

use itertools::iproduct;

use super::{Destination, PART, Sequences, resident_groups};
use crate::plan::Path;
use crate::plan::hardware::shuffle_width;
use crate::plan::ops::builder::{Builder, define, distinct};
use crate::plan::ops::frame::real_for;
use crate::plan::search::{bottleneck, power_of_two_in};
use crate::plan::source::{Entry, define_teams};
use crate::problem::ops::PACKET_BYTES;
use crate::view::Axis;
use crate::{Limits, Result};

static ENTRY: Entry = Entry::new("attention_tiled", "ops/attention_tiled.cl");

const LONGEST_RUN: usize = 8;
/// Larger heads are not considered, which also keeps all sizes far from overflow.
const DEEPEST: usize = 1024;
/// The tilings of each path that are listed.
const LISTED: usize = 32;

// A multiprocessor, for the estimates.
const MAX_ITEM_REGISTERS: usize = 240;
const LOAD_LATENCY: f64 = 1200.0;
/// For each instruction of a subgroup that has the multiprocessor to itself.
const CYCLES_ALONE: f64 = 5.0;

#[derive(Clone, Copy)]
pub(super) struct Tiled {
    group_size: usize,
    team_size: usize,
    teams: usize,
    item_rows: usize,
    item_keys: usize,
    sizes: Sizes,
}

/// What a tiling depends on.
#[derive(Clone, Copy)]
struct Sizes {
    depths: [usize; 2],
    run_len: usize,
    element_bytes: usize,
    real_bytes: usize,
}

/// A tile's local memory, in bytes.
struct Storage {
    depth_pitch: usize,
    weight_pitch: usize,
    keys_at: usize,
    values_at: usize,
    bytes: usize,
}

impl Tiled {
    pub(super) fn path(&self) -> Path {
        if self.tiles() > 1 { Path::Packed } else { Path::RegisterTiled }
    }

    /// To a group.
    fn tiles(&self) -> usize {
        self.group_size / self.seats()
    }

    fn seats(&self) -> usize {
        self.teams * self.team_size
    }

    fn rows(&self) -> usize {
        self.teams * self.item_rows
    }

    fn keys(&self) -> usize {
        self.team_size * self.item_keys
    }

    fn depth_runs(&self) -> usize {
        self.sizes.depths[0].div_ceil(self.sizes.run_len)
    }

    fn value_runs(&self) -> usize {
        self.sizes.depths[1].div_ceil(self.team_size * self.sizes.run_len)
    }

    /// Two teams interleave, so that lanes want each packet of local memory in pairs: NVIDIA then
    /// serves a wide load in half the passes.
    fn gap(&self) -> usize {
        self.teams.min(2)
    }

    fn storage(&self) -> Storage {
        let Sizes { run_len, element_bytes, real_bytes, .. } = self.sizes;
        // An odd number of reads between lines puts them in different banks.
        let depth_pitch = (self.depth_runs() | 1) * run_len * element_bytes;
        let weight_run = power_of_two_in(self.keys(), PACKET_BYTES / real_bytes);
        let weight_pitch = ((self.keys() / weight_run) | 1) * weight_run * real_bytes;
        let whole = |bytes: usize| bytes.next_multiple_of(PACKET_BYTES);
        let keys_at = whole(self.rows() * depth_pitch);
        let values_at =
            keys_at + whole((self.keys() * depth_pitch).max(self.rows() * weight_pitch));
        let values = self.keys() * self.team_size * self.value_runs() * run_len * element_bytes;
        Storage { depth_pitch, weight_pitch, keys_at, values_at, bytes: values_at + whole(values) }
    }

    fn local_bytes(&self, limits: &Limits) -> usize {
        let shuffles = shuffle_width(limits, self.group_size) >= self.team_size * self.gap();
        self.tiles() * self.storage().bytes
            + if shuffles { 0 } else { self.group_size * self.sizes.real_bytes }
    }

    /// An estimate, in 32-bit registers: scores, results, tops and sums, a run of each row, addresses.
    fn registers(&self) -> usize {
        let per_row = self.item_keys + self.value_runs() * self.sizes.run_len + 2;
        self.item_rows * (per_row * self.sizes.real_bytes / 4 + self.sizes.run_len) + 52
    }

    fn resident(&self, limits: &Limits) -> usize {
        resident_groups(limits, self.group_size, self.registers(), self.local_bytes(limits))
    }

    /// Estimated cycles of one multiprocessor for a sequence. Its weights are fitted to an H100's times.
    fn cost(&self, rows: usize, keys: usize, limits: &Limits) -> f64 {
        let Self {
            item_rows,
            item_keys,
            team_size,
            sizes: Sizes { run_len, element_bytes, real_bytes, .. },
            ..
        } = *self;
        let (depth_runs, value_runs, tile_keys) =
            (self.depth_runs(), self.value_runs(), self.keys());
        let operand_reads = depth_runs * (item_rows + item_keys) + tile_keys * value_runs;
        let weight_reads = tile_keys.div_ceil(PACKET_BYTES / real_bytes) * item_rows;
        let multiply_adds =
            item_rows * run_len * (item_keys * depth_runs + tile_keys * value_runs) * real_bytes
                / 4;
        let conversions = if element_bytes < 4 { operand_reads * run_len } else { 0 };
        let softmax = item_rows
            * (9 * item_keys + value_runs * run_len + 3 * team_size.ilog2() as usize + 50);
        let staged = (tile_keys * (depth_runs + team_size * value_runs)).div_ceil(self.seats());
        let instructions =
            multiply_adds + operand_reads + weight_reads + conversions + softmax + 32 * staged + 40;
        let passes = (run_len * element_bytes).div_ceil(8) * (operand_reads + 2 * staged)
            + 2 * weight_reads
            + item_rows * item_keys;
        let once = 12 * (self.rows() * depth_runs).div_ceil(self.seats())
            + item_rows * (value_runs * (run_len + 8) + 40)
            + 80;

        let (steps, warps) =
            (keys.div_ceil(tile_keys).max(1) as f64, self.group_size.max(32) as f64 / 32.0);
        let resident = self.resident(limits) as f64;
        // Too few subgroups cannot hide each other's waits.
        let issue = warps * (steps * instructions as f64 + once as f64) / 4.0
            * (1.0 + 2.0 / (resident * warps));
        let latency = (steps * (LOAD_LATENCY + CYCLES_ALONE * instructions as f64)
            + 2.0 * CYCLES_ALONE * once as f64)
            / resident;
        let group = bottleneck([issue, warps * steps * passes as f64, latency, 0.0]);
        rows.div_ceil(self.rows()) as f64 * group / self.tiles() as f64
    }
}

impl Builder<'_> {
    /// Best first.
    pub(super) fn tiled_attentions(
        &self,
        sequences: &Sequences,
        to: &Destination<'_>,
    ) -> Result<Vec<Tiled>> {
        let (depths, limits) = (sequences.depths(), &self.limits);
        if !depths.iter().all(|depth| (1..=DEEPEST).contains(depth)) {
            return Ok(Vec::new());
        }
        let longest = sequences.frame(sequences.sharing(), 1, to)?.longest_runs(LONGEST_RUN);
        let (element_bytes, real_bytes) =
            (sequences.dtype().size(), real_for(sequences.dtype()).size());
        let sizes = distinct([longest, longest.min(LONGEST_RUN / 2)]);
        let sizes =
            sizes.into_iter().map(|run_len| Sizes { depths, run_len, element_bytes, real_bytes });
        let (rows, keys) = (sequences.rows(), sequences.keys());
        let shapes = iproduct!(
            sizes,
            [32, 64, 128, 256],
            [1, 2, 4, 8, 16, 32],
            [1, 2, 4, 8, 16, 32],
            [1, 2, 4, 7, 8],
            [1, 2, 4, 6, 7, 8]
        );
        let tilings = shapes.map(|(sizes, group_size, team_size, teams, item_rows, item_keys)| {
            Tiled { group_size, team_size, teams, item_rows, item_keys, sizes }
        });
        let fitting = tilings.filter(|tiled| {
            (tiled.seats()..=limits.max_group_size).contains(&tiled.group_size)
                && tiled.registers() <= MAX_ITEM_REGISTERS
                && tiled.local_bytes(limits) <= limits.local_memory
        });
        let mut costed: Vec<_> =
            fitting.map(|tiled| (tiled.cost(rows, keys, limits), tiled)).collect();
        costed.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut listed = [0; 2];
        let has_room = |tiled: &Tiled| {
            let listed = &mut listed[usize::from(tiled.tiles() > 1)];
            *listed += 1;
            *listed <= LISTED
        };
        Ok(costed.into_iter().map(|(_, tiled)| tiled).filter(has_room).collect())
    }

    pub(super) fn launch_tiled(
        &mut self,
        sequences: &Sequences,
        to: &Destination<'_>,
        tiled: Tiled,
    ) -> Result<()> {
        let (rows, limits) = (sequences.rows(), &self.limits);
        let mut frame = sequences.frame(sequences.sharing(), rows.div_ceil(tiled.rows()), to)?;
        frame.set_runs(tiled.sizes.run_len);
        let mut source = self.source(&ENTRY, &frame, tiled.group_size, false);
        let Storage { depth_pitch, weight_pitch, keys_at, values_at, bytes } = tiled.storage();
        let scratch =
            define_teams(&mut source, limits, tiled.team_size * tiled.gap(), frame.real());
        source.local_bytes = tiled.tiles() * bytes + scratch;
        sequences.define(&mut source, &frame);
        define(
            &mut source,
            [
                ("TEAM_SIZE", tiled.team_size),
                ("TEAM_GAP", tiled.gap()),
                ("TEAMS", tiled.teams),
                ("ITEM_ROWS", tiled.item_rows),
                ("ITEM_KEYS", tiled.item_keys),
                (
                    "KEY_RUN",
                    power_of_two_in(tiled.item_keys, PACKET_BYTES / tiled.sizes.real_bytes),
                ),
                ("VALUE_RUNS", tiled.value_runs()),
                ("DEPTH_PITCH", depth_pitch),
                ("WEIGHT_PITCH", weight_pitch),
                ("KEYS_AT", keys_at),
                ("VALUES_AT", values_at),
                ("TILE_BYTES", bytes),
                ("SCRATCH_AT", tiled.tiles() * bytes),
                ("RESIDENT_GROUPS", tiled.resident(limits)),
            ],
        );
        let tasks = Axis::count(&frame.axes[PART..]);
        self.launch(source, &frame, tasks.div_ceil(tiled.tiles()), tasks.max(rows));
        Ok(())
    }
}

impl fmt::Display for Tiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { group_size, item_rows, item_keys, .. }, tiles) = (self, self.tiles());
        let (rows, keys, run_len) = (self.rows(), self.keys(), self.sizes.run_len);
        write!(
            f,
            "{tiles} of {rows}×{keys} scores to a group of {group_size}, {item_rows}×{item_keys} to a work-item, in runs of {run_len}"
        )
    }
}
