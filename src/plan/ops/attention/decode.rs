//! Tilings for `ops/attention_decode.cl`.

use std::fmt;

use itertools::iproduct;

use super::{Destination, PART, Sequences};
use crate::Result;
use crate::plan::ops::builder::{Builder, define, distinct};
use crate::plan::ops::chain::reviewed;
use crate::plan::ops::frame::{Frame, RUNS, Taken, real_for};
use crate::plan::ops::launch::Word;
use crate::plan::ops::reduce::Fold;
use crate::plan::ops::rows::Rows;
use crate::plan::source::{Entry, define_teams};
use crate::problem::ops::{PACKET_BYTES, Reduction};
use crate::view::Axis;

static ENTRY: Entry = Entry::new("attention_decode", "ops/attention_decode.cl");
static MERGE: Entry = Entry::new("merge_slices", "ops/merge_slices.cl");

const LONGEST_RUN: usize = 8;
/// The elements of a key that a lane takes.
const LANE_ELEMENTS: usize = 8;
const MAX_ROWS: usize = 8;
/// With fewer keys, the teams of a group have too few each.
const MIN_KEYS: usize = 48;
/// The bytes of queries and results that a work-item may keep, on a GPU and on a CPU.
const ROW_BYTES: [usize; 2] = [512, 4096];
/// The work-items that keep a GPU's multiprocessor busy until the end.
const FILLING_ITEMS: usize = 2048;
/// A slice has at least this many keys, so that its partial result is a small part of its traffic.
const MIN_SLICE: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Decode {
    group_size: usize,
    team_size: usize,
    /// The query heads that take their keys together.
    together: usize,
    item_rows: usize,
    item_keys: usize,
    slice_len: usize,
    slices: usize,
}

/// Whether it should beat the tiled paths on a GPU.
pub(super) fn suits(sequences: &Sequences) -> bool {
    sequences.queries() <= MAX_ROWS / 2 && sequences.keys() >= MIN_KEYS
}

fn run_len(sequences: &Sequences) -> usize {
    LONGEST_RUN.min(PACKET_BYTES / sequences.dtype().size())
}

impl Builder<'_> {
    /// Best first.
    pub(super) fn decodes(&self, sequences: &Sequences) -> Vec<Decode> {
        let (run_len, real) = (run_len(sequences), real_for(sequences.dtype()));
        let runs = sequences.depths().map(|depth| depth.div_ceil(run_len).max(1));
        let shaped = |group: usize, runs_of_a_lane: usize, item_keys: usize, most_rows: usize| {
            let group_size = self.group_size(group);
            let team_size =
                runs[0].max(runs[1]).div_ceil(runs_of_a_lane).min(group_size).next_power_of_two();
            let row_bytes = runs
                .iter()
                .map(|runs| runs.div_ceil(team_size))
                .sum::<usize>()
                .saturating_mul(run_len * real.size());
            let most_rows = most_rows.min(ROW_BYTES[usize::from(group == 1)] / row_bytes);
            let (queries, sharing) = (sequences.queries(), sequences.sharing());
            let fits =
                |&heads: &usize| sharing.is_multiple_of(heads) && heads * queries <= most_rows;
            let together = (1..=most_rows).rev().find(fits);
            let item_rows = together.map_or(most_rows, |heads| heads * queries);

            let groups = (sequences.count() * (sharing / together.unwrap_or(1))).max(1);
            let filling =
                self.limits.compute_units * if group == 1 { 2 } else { FILLING_ITEMS / group_size };
            let slices =
                together.map_or(1, |_| (filling / groups).min(sequences.keys() / MIN_SLICE).max(1));
            let slice_len = sequences
                .keys()
                .div_ceil(slices)
                .max(1)
                .next_multiple_of(group_size / team_size * item_keys);
            let slices = sequences.keys().div_ceil(slice_len).max(1);
            let together = together.unwrap_or(sharing);
            (item_rows > 0).then_some(Decode {
                group_size,
                team_size,
                together,
                item_rows,
                item_keys,
                slice_len,
                slices,
            })
        };
        let on_cpu = self.is_cpu().then(|| shaped(1, 1, 1, MAX_ROWS / 2));
        // Several rows need the registers that more keys in flight would take.
        let keys = if sequences.rows() > 1 { [2, 4] } else { [4, 2] };
        let on_gpu = iproduct!(
            [MAX_ROWS, MAX_ROWS / 2],
            [LANE_ELEMENTS, 2 * LANE_ELEMENTS],
            [128, 64, 256],
            keys
        );
        let on_gpu = on_gpu
            .map(|(rows, elements, group, keys)| shaped(group, elements / run_len, keys, rows));
        distinct(on_cpu.into_iter().chain(on_gpu).flatten())
    }

    pub(super) fn launch_decode(
        &mut self,
        sequences: &Sequences,
        to: Destination<'_>,
        decode: Decode,
    ) -> Result<()> {
        let to = Destination { taken: Taken::Singly, ..to };
        let takes_log = to.log_sum_exp.is_some();
        if decode.slices == 1 {
            let parts = (decode.together * sequences.queries()).div_ceil(decode.item_rows);
            return self.launch_parts(sequences, &to, decode, parts, takes_log);
        }
        let (out, along) = (to.out.unsqueezed(to.out.rank() - 1)?, to.out.rank() - 1);
        let (mut shape, real) = (out.shape(), real_for(sequences.dtype()));
        shape[along] = decode.slices;
        let (partials, weights) =
            (self.workspace.take(real, &shape)?, self.workspace.take(real, &shape[..=along])?);
        let statistics = self.workspace.take(real, &[&shape[..=along], &[2]].concat())?;
        let part = |index| statistics.stepped(along + 1, index, 1, 1).spliced(along + 1, 1, &[]);
        let (tops, sums) = (part(0)?, part(1)?);
        let sliced = Destination {
            out: partials,
            log_sum_exp: Some(tops),
            is_sliced: true,
            chain: &[],
            ..to
        };
        self.launch_parts(sequences, &sliced, decode, decode.slices, takes_log)?;

        let mut frame = Frame::over(&weights.shape(), real, []);
        frame.read(tops, RUNS);
        frame.read(sums, RUNS);
        frame.write(weights, RUNS);
        frame.write(to.log_sum_exp.map(|it| it.unsqueezed(along)).transpose()?, Taken::Singly);
        self.rows(&MERGE, &Rows::new(frame, &[along]), None)?;

        let factor = Some(weights.unsqueezed(along + 1)?.broadcast("weights", &shape)?);
        let chain = &reviewed(to.chain, |place| place.unsqueezed(along))?;
        self.fold(Fold {
            x: partials,
            factor,
            along: &[along],
            reduction: Reduction::Sum,
            real,
            chain,
            out,
        })
    }

    fn launch_parts(
        &mut self,
        sequences: &Sequences,
        to: &Destination<'_>,
        decode: Decode,
        parts: usize,
        takes_log: bool,
    ) -> Result<()> {
        let Decode { group_size, team_size, together, item_rows, item_keys, slice_len, .. } =
            decode;
        let mut frame = sequences.frame(together, parts, to)?;
        frame.push_scalar(Word::Fixed(slice_len as i64));
        frame.set_runs(run_len(sequences));
        let mut source = self.source(&ENTRY, &frame, group_size, group_size == 1);
        source.local_bytes =
            define_teams(&mut source, &self.limits, group_size, frame.real()).max(1);
        sequences.define(&mut source, &frame);
        define(
            &mut source,
            [
                ("TEAM_SIZE", team_size),
                ("ITEM_ROWS", item_rows),
                ("ITEM_KEYS", item_keys),
                ("IS_SLICED", to.is_sliced.into()),
                ("TAKES_LOG", takes_log.into()),
            ],
        );
        let groups = Axis::count(&frame.axes[PART..]);
        self.launch(source, &frame, groups, groups.max(together * sequences.queries()));
        Ok(())
    }
}

impl fmt::Display for Decode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group_size, team_size, item_rows, item_keys, slices, .. } = self;
        write!(
            f,
            "{item_rows} rows to a group of {group_size}, {item_keys} keys to {team_size} lanes, in {slices} slices"
        )
    }
}
