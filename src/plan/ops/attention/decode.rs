//! The decode path: tilings for split-KV attention (Flash-Decoding) in `ops/attention_decode.cl`.

use std::fmt;

use itertools::iproduct;

use super::sequences::{Destination, PART, Pass, Sequences};
use crate::Result;
use crate::plan::ops::builder::{Builder, distinct};
use crate::plan::ops::chain::map_tensors;
use crate::plan::ops::reduce::RowReduce;
use crate::plan::ops::rows::Rows;
use crate::plan::ops::space::{IterSpace, VECTORS, Width, real_for};
use crate::plan::schedule::Word;
use crate::plan::source::{Entry, define_teams};
use crate::problem::ops::PACKET_BYTES;
use crate::view::Axis;

static ENTRY: Entry = Entry::new("attention_decode", "ops/attention_decode.cl");
static COMBINE: Entry = Entry::new("attention_combine", "ops/attention_combine.cl");

const MAX_VEC_LEN: usize = 8;
/// The elements of each key that one lane loads.
const LANE_ELEMENTS: usize = 8;
const MAX_ROWS: usize = 8;
/// With fewer keys than this, each team of a group would have too few.
const MIN_KEYS: usize = 48;
/// The bytes of queries and accumulators that a work-item may hold, on a GPU and on a CPU.
const ROW_BYTES: [usize; 2] = [512, 4096];
/// The groups for each core that keep a CPU's load balanced.
const GROUPS_PER_CORE: usize = 2;
/// The minimum keys in a split. It keeps the partial output a small part of the split's memory traffic.
const MIN_SPLIT_LEN: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Decode {
    group_size: usize,
    team_size: usize,
    /// The number of query heads that are packed into one sequence, and so share their loads of K and V.
    packed_heads: usize,
    item_rows: usize,
    item_keys: usize,
    split_len: usize,
    splits: usize,
}

/// Whether the decode path is expected to beat the tiled paths on a GPU.
pub(super) fn suits(sequences: &Sequences) -> bool {
    sequences.queries() <= MAX_ROWS / 2 && sequences.keys() >= MIN_KEYS && sequences.seeds.is_none()
}

fn vec_len(sequences: &Sequences) -> usize {
    MAX_VEC_LEN.min(PACKET_BYTES / sequences.dtype().size())
}

impl Builder<'_> {
    /// The candidates, best first. The kernel has no dropout.
    pub(super) fn decodes(&self, sequences: &Sequences) -> Vec<Decode> {
        if sequences.seeds.is_some() {
            return Vec::new();
        }
        let (vec_len, real) = (vec_len(sequences), real_for(sequences.dtype()));
        let vectors = sequences.head_dims().map(|head_dim| head_dim.div_ceil(vec_len).max(1));
        let shaped = |group: usize, lane_vecs: usize, item_keys: usize, max_rows: usize| {
            let group_size = self.group_size(group);
            let team_size =
                vectors[0].max(vectors[1]).div_ceil(lane_vecs).min(group_size).next_power_of_two();
            let row_vecs = vectors[0].div_ceil(team_size) + vectors[1].div_ceil(team_size);
            let row_bytes = row_vecs.saturating_mul(vec_len * real.size());
            let max_rows = max_rows.min(ROW_BYTES[usize::from(group == 1)] / row_bytes);
            let (queries, gqa_ratio) = (sequences.queries(), sequences.gqa_ratio());
            let fits =
                |&heads: &usize| gqa_ratio.is_multiple_of(heads) && heads * queries <= max_rows;
            let packed_heads = (1..=max_rows).rev().find(fits);
            let item_rows = packed_heads.map_or(max_rows, |heads| heads * queries);

            let groups = (sequences.count() * (gqa_ratio / packed_heads.unwrap_or(1))).max(1);
            // The keys are split until the groups would fill every multiprocessor's slots for work-items.
            let slots = self.device.arch.max_items / group_size;
            let wave = self.limits.compute_units * if group == 1 { GROUPS_PER_CORE } else { slots };
            let (keys, step) = (sequences.keys(), group_size / team_size * item_keys);
            let splits = packed_heads.map_or(1, |_| (wave / groups).min(keys / MIN_SPLIT_LEN));
            let split_len = keys.div_ceil(splits.max(1)).max(1).next_multiple_of(step);
            let splits = keys.div_ceil(split_len).max(1);
            let packed_heads = packed_heads.unwrap_or(gqa_ratio);
            (item_rows > 0).then_some(Decode {
                group_size,
                team_size,
                packed_heads,
                item_rows,
                item_keys,
                split_len,
                splits,
            })
        };
        let on_cpu = self.is_cpu().then(|| shaped(1, 1, 1, MAX_ROWS / 2));
        // With several rows, there are not enough registers to keep four keys in flight.
        let keys = if sequences.rows() > 1 { [2, 4] } else { [4, 2] };
        let (rows, elements) = ([MAX_ROWS, MAX_ROWS / 2], [LANE_ELEMENTS, 2 * LANE_ELEMENTS]);
        let on_gpu = iproduct!(rows, elements, [128, 64, 256], keys)
            .map(|(rows, elements, group, keys)| shaped(group, elements / vec_len, keys, rows));
        distinct(on_cpu.into_iter().chain(on_gpu).flatten())
    }

    pub(super) fn launch_decode(
        &mut self,
        sequences: &Sequences,
        to: Destination<'_>,
        decode: Decode,
    ) -> Result<()> {
        let to = Destination { width: Width::Scalar, ..to };
        let needs_log = to.log_sum_exp.is_some();
        if decode.splits == 1 {
            let parts = (decode.packed_heads * sequences.queries()).div_ceil(decode.item_rows);
            return self.launch_parts(sequences, &to, decode, parts, needs_log);
        }
        let (out, along) = (to.out.unsqueezed(to.out.rank() - 1)?, to.out.rank() - 1);
        let (mut shape, real) = (out.shape(), real_for(sequences.dtype()));
        shape[along] = decode.splits;
        let (partials, weights) =
            (self.workspace.take(real, &shape)?, self.workspace.take(real, &shape[..=along])?);
        let statistics = self.workspace.take(real, &[&shape[..=along], &[2]].concat())?;
        let part = |index| statistics.stepped(along + 1, index, 1, 1).spliced(along + 1, 1, &[]);
        let (maxima, sums) = (part(0)?, part(1)?);
        let log_sum_exp = Some(maxima);
        let split = Destination { out: partials, log_sum_exp, is_split_kv: true, chain: &[], ..to };
        self.launch_parts(sequences, &split, decode, decode.splits, needs_log)?;

        let mut space = IterSpace::over(&weights.shape(), real, []);
        space.read(maxima, VECTORS);
        space.read(sums, VECTORS);
        space.write(weights, VECTORS);
        space.write(to.log_sum_exp.map(|it| it.unsqueezed(along)).transpose()?, Width::Scalar);
        self.rows(&Rows::new(&COMBINE, space, &[along]))?;

        let factor = Some(weights.unsqueezed(along + 1)?.broadcast("weights", &shape)?);
        let chain = &map_tensors(to.chain, |place| place.unsqueezed(along))?;
        let along = [along];
        let sum = RowReduce::sum(partials, &along, real, out);
        self.reduce_rows(RowReduce { factor, chain, ..sum })
    }

    fn launch_parts(
        &mut self,
        sequences: &Sequences,
        to: &Destination<'_>,
        decode: Decode,
        parts: usize,
        needs_log: bool,
    ) -> Result<()> {
        let Decode { group_size, team_size, packed_heads, item_rows, item_keys, split_len, .. } =
            decode;
        let mut space = sequences.packed_space(packed_heads, parts, Pass::Forward(to))?;
        space.scalars.push(Word::Fixed(split_len as i64));
        space.set_vec_len(vec_len(sequences));
        let mut source = self.source(&ENTRY, &space, group_size, group_size == 1);
        source.local_bytes =
            define_teams(&mut source, &self.limits, group_size, space.real()).max(1);
        sequences.define(&mut source, &space, Pass::Forward(to));
        source.define_all([
            ("TEAM_SIZE", team_size),
            ("ITEM_ROWS", item_rows),
            ("ITEM_KEYS", item_keys),
            ("IS_SPLIT_KV", to.is_split_kv.into()),
            ("NEEDS_LOG", needs_log.into()),
        ]);
        let groups = Axis::count(&space.axes[PART..]);
        self.launch(source, &space, groups, groups.max(packed_heads * sequences.queries()));
        Ok(())
    }
}

impl fmt::Display for Decode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group_size, team_size, item_rows, item_keys, splits, .. } = self;
        write!(
            f,
            "tile {item_rows}×{item_keys} per team of {team_size}, groups of {group_size}, {splits}-way split-KV"
        )
    }
}
