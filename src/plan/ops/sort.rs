//! Sorting the indices of a scatter: `ops/pair_indices.cl` and `ops/radix_sort.cl`.

use std::fmt;

use super::builder::Builder;
use super::space::{IterSpace, Width};
use crate::plan::Path;
use crate::plan::schedule::Word;
use crate::plan::source::Entry;
use crate::problem::ops::{Place, SortIndices, Stage};
use crate::view::Axis;
use crate::{DType, Result};

static PAIR_INDICES: Entry = Entry::new("pair_indices", "ops/pair_indices.cl");
static RADIX_SORT: Entry = Entry::new("radix_sort", "ops/radix_sort.cl");

// The steps of `ops/radix_sort.cl`.
const UPSWEEP: usize = 0;
const SCAN: usize = 1;
const DOWNSWEEP: usize = 2;

/// The parameters of a sort.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Sorting {
    group_size: usize,
    pairs_per_item: usize,
    digit_bits: usize,
    /// Lists up to this long are sorted by enumeration, in a single launch.
    max_enumerated: usize,
}

impl Sorting {
    fn radix(self) -> usize {
        1 << self.digit_bits
    }

    /// The counters of `ops/radix_sort.cl`, and two positions for each digit.
    fn local_bytes(self) -> usize {
        self.radix() * ((self.group_size | 1) * size_of::<u32>() + 2 * size_of::<i64>())
    }
}

/// A view of the keys of `pairs`, with the axis of batch items reshaped to `batch`.
pub(super) fn keys_by_item(pairs: Place, batch: &[usize]) -> Result<Place> {
    pairs.spliced(2, 1, &[])?.reshaped(&[batch, &[pairs.axes()[1].len]].concat())
}

impl Builder<'_> {
    /// The candidates, best first.
    pub(super) fn sortings(&self) -> Vec<Sorting> {
        let on_cpu =
            Sorting { group_size: 1, pairs_per_item: 2048, digit_bits: 7, max_enumerated: 64 };
        let mut on_gpu = Sorting {
            group_size: self.group_size(128),
            pairs_per_item: 8,
            digit_bits: 5,
            max_enumerated: 512,
        };
        while on_gpu.local_bytes() > self.limits.local_memory && on_gpu.group_size > 1 {
            on_gpu.group_size /= 2;
        }
        self.is_cpu().then_some(on_cpu).into_iter().chain([on_gpu]).collect()
    }

    pub(super) fn sort_stage(&mut self, stage: &Stage, op: SortIndices) -> Result<()> {
        let sorting = self.choose(self.sortings().into_iter().map(|it| (Path::Elementwise, it)))?;
        self.sort(stage[op.indices], op, stage.outputs[0], sorting)
    }

    /// Writes the sorted pairs of `indices` to `pairs`, which is row-major and `[items, indices, 2]`.
    pub(super) fn sort(
        &mut self,
        indices: Place,
        op: SortIndices,
        pairs: Place,
        sorting: Sorting,
    ) -> Result<()> {
        let [items, list_len] = [0, 1].map(|axis| pairs.axes()[axis].len);
        if list_len <= sorting.max_enumerated {
            return self.pair_indices(indices, op, pairs, true);
        }
        // The key of an index that is out of range is `len` itself.
        let passes = ((usize::BITS - op.len.leading_zeros()) as usize).div_ceil(sorting.digit_bits);
        let Sorting { group_size, pairs_per_item, .. } = sorting;
        let (radix, tiles) = (sorting.radix(), list_len.div_ceil(group_size * pairs_per_item));
        let counts = self.workspace.take(pairs.dtype, &[items, radix, tiles])?;
        let totals = self.workspace.take(pairs.dtype, &[items, radix])?;
        // The passes ping-pong between two buffers, in such a way that the last pass writes `pairs`.
        let buffers = [pairs, self.workspace.take(pairs.dtype, &pairs.shape())?];
        self.pair_indices(indices, op, buffers[passes % 2], false)?;

        for pass in 0..passes {
            let shift = Word::Fixed((pass * sorting.digit_bits) as i64);
            let mut space = IterSpace::over(&[list_len, radix, tiles, items], DType::F32, [shift]);
            space.add(Some(buffers[(passes - pass) % 2]), false, Width::Scalar, &[3, 0]);
            space.add(Some(buffers[(passes - pass - 1) % 2]), true, Width::Scalar, &[3, 0]);
            space.add(Some(counts), true, Width::Scalar, &[3, 1, 2]);
            space.add(Some(totals), true, Width::Scalar, &[3, 1]);
            for (step, groups) in [(UPSWEEP, tiles), (SCAN, radix), (DOWNSWEEP, tiles)] {
                // A CPU's work-item has too many pairs to unroll.
                let mut source = self.source(&RADIX_SORT, &space, group_size, false);
                source.local_bytes = sorting.local_bytes();
                source.define_all([
                    ("STEP", step),
                    ("RADIX", radix),
                    ("PAIRS_PER_ITEM", pairs_per_item),
                ]);
                self.launch(source, &space, items * groups, op.len.max(items * groups));
            }
        }
        Ok(())
    }

    fn pair_indices(
        &mut self,
        indices: Place,
        op: SortIndices,
        pairs: Place,
        sorts: bool,
    ) -> Result<()> {
        // The initial axes are those of the indices, followed by the output slot.
        let (rank, shape, list_len) = (indices.rank(), indices.shape(), pairs.axes()[1]);
        let len = Word::Fixed(op.len as i64);
        let mut space = IterSpace::over(&[&shape[..], &[list_len.len]].concat(), DType::F32, [len]);
        let keys = keys_by_item(pairs, &shape[..op.batch_axes])?;
        let on = Vec::from_iter((0..op.batch_axes).chain([rank]));
        space.add(Some(keys), true, Width::Scalar, &on);
        space.add(Some(indices), false, Width::Scalar, &Vec::from_iter(0..rank));
        let index_axes = space.merged((op.batch_axes..rank).rev());
        let batch_axes = space.merged((0..op.batch_axes).rev());
        space.axes = [&space.axes[rank..], &index_axes, &batch_axes].concat();

        let (group_size, count) = (self.group_size(128), Axis::count(indices.axes()));
        let mut source = self.source(&PAIR_INDICES, &space, group_size, true);
        source.define_all([("INDEX_AXES", index_axes.len()), ("SORTS", sorts.into())]);
        self.launch(source, &space, count.div_ceil(group_size), count.max(op.len));
        Ok(())
    }
}

impl fmt::Display for Sorting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tile = self.group_size * self.pairs_per_item;
        write!(f, "a radix sort with {}-bit digits and tiles of {tile}", self.digit_bits)
    }
}
