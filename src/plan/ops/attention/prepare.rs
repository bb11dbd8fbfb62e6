//! The launches that tell attention's kernels which keys to skip: `ops/attention_offsets.cl` and
//! `ops/attention_blocks.cl`.

use super::Tiling;
use super::sequences::Sequences;
use crate::plan::Path;
use crate::plan::ops::builder::Builder;
use crate::plan::ops::space::{IterSpace, VECTORS, Width, real_for};
use crate::plan::source::{Entry, define_teams};
use crate::problem::ops::{PACKET_BYTES, Place};
use crate::view::Axis;
use crate::{DType, Result};

static OFFSETS: Entry = Entry::new("attention_offsets", "ops/attention_offsets.cl");
static BLOCKS: Entry = Entry::new("attention_blocks", "ops/attention_blocks.cl");

/// The side of a block of the mask, as in `ops/attention_blocks.h`.
const MASK_BLOCK: usize = 64;
/// With fewer keys, too few blocks can be skipped to pay for a launch.
const MIN_SUMMARIZED_KEYS: usize = 3 * MASK_BLOCK;

impl Builder<'_> {
    /// If the sequences are packed, checks their offsets and finds each query's range of keys.
    pub(super) fn find_key_ranges(
        &mut self,
        sequences: &mut Sequences,
        flag: Option<Place>,
    ) -> Result<()> {
        let Some(offsets) = sequences.offsets else { return Ok(()) };
        let (queries, keys) = (sequences.queries(), sequences.keys());
        let index = if i32::try_from(keys).is_ok() { DType::I32 } else { DType::I64 };
        let (is_invalid, ranges) =
            (self.workspace.take(DType::I32, &[])?, self.workspace.take(index, &[queries, 2])?);
        for checks in [true, false] {
            let lens = [offsets[0].layout.len(), queries, keys];
            let mut space = IterSpace::over(&lens, DType::F32, sequences.window_words());
            offsets.into_iter().for_each(|it| _ = space.add(Some(it), false, Width::Scalar, &[0]));
            space.add(Some(is_invalid), checks, Width::Scalar, &[]);
            space.add(flag.filter(|_| checks), true, Width::Scalar, &[]);
            space.add((!checks).then_some(ranges), true, Width::Scalar, &[1]);
            let group_size = self.group_size(256);
            let mut source = self.source(&OFFSETS, &space, group_size, true);
            source.local_bytes =
                define_teams(&mut source, &self.limits, group_size, DType::F32).max(1);
            sequences.define_band(&mut source);
            source.define_all([("CHECKS", checks.into())]);
            self.launch(
                source,
                &space,
                if checks { 1 } else { queries.div_ceil(group_size) },
                queries,
            );
        }
        sequences.key_ranges = Some(ranges);
        Ok(())
    }

    /// Summarises each block of the mask, if tiles of this `tiling` can gain from that.
    pub(super) fn summarize_mask(
        &mut self,
        sequences: &mut Sequences,
        tiling: Tiling,
    ) -> Result<()> {
        let can_skip = tiling.path() != Path::Packed && sequences.keys() >= MIN_SUMMARIZED_KEYS;
        let Some(mask) = sequences.mask.filter(|_| can_skip) else { return Ok(()) };
        // What the mask repeats is summarised only once.
        let (leading, keys) = (mask.rank() - 3, sequences.keys());
        let distinct = |axis: &Axis| if axis.stride() == 0 { 1 } else { axis.len };
        let batch = Vec::from_iter(mask.axes()[..leading].iter().map(distinct));
        let has_rows = mask.axes()[leading..leading + 2].iter().any(|axis| distinct(axis) > 1);
        let rows = if has_rows { [sequences.gqa_ratio(), sequences.queries()] } else { [1; 2] };
        let blocks = [rows[0] * rows[1], keys].map(|len| len.div_ceil(MASK_BLOCK));
        let summaries = self.workspace.take(DType::U8, &[&batch[..], &[1], &blocks].concat())?;

        let lens = [&[keys], &rows[..], &[blocks[1], blocks[0]], &batch].concat();
        let mut space = IterSpace::over(&lens, real_for(mask.dtype), []);
        let on = |last: [usize; 3]| Vec::from_iter((5..lens.len()).chain(last));
        space.add(Some(mask), false, VECTORS, &on([1, 2, 0]));
        space.add(Some(summaries), true, Width::Scalar, &on([1, 4, 3]));
        space.add_counter([(3, 1)], Width::Scalar);
        space.add_counter([(4, 1)], Width::Scalar);
        space.axes = [space.axes[..5].to_vec(), space.merged((5..lens.len()).rev())].concat();
        space.set_vec_len(space.max_vec_len(PACKET_BYTES));
        let (group_size, groups) = (self.group_size(MASK_BLOCK), summaries.layout.len());
        let mut source = self.source(&BLOCKS, &space, group_size, false);
        source.local_bytes =
            define_teams(&mut source, &self.limits, group_size, space.real()).max(1);
        self.launch(source, &space, groups, groups.max(sequences.rows()));
        sequences.mask_blocks = Some(summaries);
        Ok(())
    }
}
