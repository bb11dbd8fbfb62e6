//! The range of keys that each query of an attention may attend to, apart from its mask.

use std::ops::Range;
use std::sync::OnceLock;

use manymat_cpu::Block;
use manymat_cpu::ops::{Grid, Tile};

use super::Job;
use super::context::{Context, TaskResult};
use crate::problem::ops::{Attention, Causal};

pub(super) struct KeyRanges {
    causal: Option<Causal>,
    window: [usize; 2],
    /// The numbers of queries and of keys in a head.
    lens: [usize; 2],
    key_counts: Option<Grid>,
    /// The offsets of the queries and of the keys of packed sequences. They are empty if the given ones are invalid.
    offsets: Option<[Vec<i64>; 2]>,
}

impl KeyRanges {
    pub(super) fn new(job: &Job<'_>, context: Context<'_>, kind: Attention) -> TaskResult<Self> {
        let (lens, given) =
            ([0, 1].map(|nth| job.stage[kind.qkv[nth]].back(2).len), OnceLock::new());
        if let Some(ids) = kind.offsets {
            context.run(1, 1, &|block, _| {
                let tile = Tile { block, along: 0..job.stage[ids[0]].layout.len(), lines: 0..1 };
                let [of_queries, of_keys] = ids.map(|id| tile.words(&context.rows(job.stage[id])));
                _ = given.set([of_queries?, of_keys?]);
                Ok(())
            })?;
        }
        let is_valid = |(offsets, len): (&Vec<i64>, usize)| {
            offsets.is_sorted() && offsets[0] >= 0 && offsets[offsets.len() - 1] <= len as i64
        };
        let valid = |offsets: [Vec<i64>; 2]| match offsets.iter().zip(lens).all(is_valid) {
            true => offsets,
            false => Default::default(),
        };
        Ok(Self {
            causal: kind.causal,
            window: kind.window.unwrap_or([usize::MAX; 2]),
            lens,
            key_counts: kind.key_counts.map(|id| context.elements(job.stage[id])),
            offsets: given.into_inner().map(valid),
        })
    }

    pub(super) fn has_invalid_offsets(&self) -> bool {
        self.offsets.as_ref().is_some_and(|offsets| offsets[0].is_empty())
    }

    /// The ranges of some `rows` of a batch `item`, where the queries of one head follow those of another.
    pub(super) fn of(
        &self,
        block: &Block,
        item: usize,
        rows: Range<usize>,
    ) -> TaskResult<Vec<Range<usize>>> {
        let [queries, mut keys] = self.lens;
        if let Some(counts) = &self.key_counts {
            let given = Tile { block, along: 0..1, lines: item..item + 1 }.words(counts)?[0];
            keys = given.clamp(0, keys as i64) as usize;
        }
        let range = |query: usize| {
            let Some(offsets) = &self.offsets else {
                return self.band(query, [0..queries, 0..keys]);
            };
            match offsets[0].partition_point(|&offset| offset <= query as i64) {
                next if next == 0 || next == offsets[0].len() => 0..0,
                next => self.band(
                    query,
                    offsets.each_ref().map(|it| it[next - 1] as usize..it[next] as usize),
                ),
            }
        };
        Ok(rows.map(|row| range(row % queries)).collect())
    }

    /// The part of a sequence's `keys` that the causal mask and the window show to one of its `queries`.
    fn band(&self, query: usize, [queries, keys]: [Range<usize>; 2]) -> Range<usize> {
        let diagonal = match self.causal {
            Some(Causal::BottomRight) => keys.end as i128 - (queries.end - query) as i128,
            _ => (keys.start + query - queries.start) as i128,
        };
        let after = if self.causal.is_some() { 0 } else { self.window[1] as i128 };
        let within = |key: i128| key.clamp(keys.start as i128, keys.end as i128) as usize;
        within(diagonal - self.window[0] as i128)..within(diagonal + after + 1)
    }
}
