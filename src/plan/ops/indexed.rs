//! Operators whose addresses depend on indices in device memory: `ops/indexed.cl` and `ops/rope.cl`.

use itertools::iproduct;

use super::builder::Builder;
use super::space::{Edges, IterSpace, VECTORS, Width, real_between, real_for};
use crate::Result;
use crate::plan::Path;
use crate::plan::schedule::Word;
use crate::plan::source::Entry;
use crate::problem::ops::{Angles, Gather, KvAppend, Pairing, Place, Rope, Stage};
use crate::view::Axis;

static INDEXED: Entry = Entry::new("indexed", "ops/indexed.cl");
static ROPE: Entry = Entry::new("rope", "ops/rope.cl");

// Operands of `ops/indexed.cl`.
const OUT: usize = 0;
const INPUT: usize = 1;

/// Sorts and coalesces all axes but the last by the output's strides, and returns how many of them remain.
fn arrange_before_last(space: &mut IterSpace) -> usize {
    let last = space.axes.len() - 1;
    space.axes = [space.in_memory_order(0..last, 0), vec![space.axes[last]]].concat();
    space.axes.len() - 1
}

impl Builder<'_> {
    pub(super) fn gather(&mut self, stage: &Stage, op: Gather) -> Result<()> {
        let (source, out) = (stage[op.source], stage.outputs[0]);
        if out.layout.is_empty() {
            return Ok(());
        }
        // The axes are those of the output, followed by the indexed axis of the source.
        let (index_axes, rank) = (op.axis..op.axis + op.index_shape(stage).len(), out.rank());
        let lens = [&out.shape()[..], &[source.axes()[op.axis].len]].concat();
        let own = Vec::from_iter(0..rank);
        let of_source = Vec::from_iter((0..op.axis).chain([rank]).chain(index_axes.end..rank));
        let of_indices = Vec::from_iter((0..op.batch_axes).chain(index_axes));
        let mut space =
            IterSpace::over(&lens, real_between(source.dtype, out.dtype), [0, 1].map(Word::Fixed));
        space.add(Some(out), true, VECTORS, &own);
        space.add(Some(source), false, VECTORS, &of_source);
        space.add(Some(stage[op.indices]), false, Width::PerVector, &of_indices);
        space.write(stage.outputs.get(1).copied(), Width::Scalar);
        space.then(&stage.chain(), VECTORS, &own);
        self.indexed(space, INPUT)
    }

    fn indexed(&mut self, mut space: IterSpace, operand: usize) -> Result<()> {
        let axes = arrange_before_last(&mut space);
        // The index is applied after the misalignment has been computed, so rows cannot be peeled.
        space.vectorize(Edges::Exact);
        self.launch_elementwise(&INDEXED, &space, axes, ("INDEXED", operand))
    }

    pub(super) fn kv_append(&mut self, stage: &Stage, op: KvAppend) -> Result<()> {
        for (id, &cache) in op.new.into_iter().zip(&stage.outputs) {
            let (new, rank) = (stage[id], stage[id].rank());
            if new.layout.is_empty() {
                continue;
            }
            let (lens, own) =
                ([&new.shape()[..], &[cache.back(2).len]].concat(), Vec::from_iter(0..rank));
            let scalars = [Word::Integer(op.positions.start), Word::Fixed(new.back(2).len as i64)];
            let mut space = IterSpace::over(&lens, real_for(new.dtype), scalars);
            space.add(Some(cache), true, VECTORS, &own);
            space.axes[rank].strides[OUT] = space.axes[rank - 2].strides[OUT];
            space.add(Some(new), false, VECTORS, &own);
            space.add(op.positions.broadcast(stage, id)?, false, Width::PerVector, &own);
            space.write(stage.outputs.get(2).copied(), Width::Scalar);
            self.indexed(space, OUT)?;
        }
        Ok(())
    }

    pub(super) fn rope(&mut self, stage: &Stage, op: Rope) -> Result<()> {
        let (x, out) = (stage[op.x], stage.outputs[0]);
        if out.layout.is_empty() {
            return Ok(());
        }
        let (rank, pairs) = (x.rank(), x.back(1).len / 2);
        let half = |place: Place, second: usize| match op.pairing {
            Pairing::Halves => place.stepped(rank - 1, second * pairs, pairs, 1),
            Pairing::Adjacent => place.stepped(rank - 1, second, pairs, 2),
        };
        let (ratio, tables) = match op.angles {
            Angles::Theta(theta) => (Word::Ratio { theta, pairs }, [None; 2]),
            Angles::Tables(tables) => (Word::Fixed(0), tables.map(|id| Some(stage[id]))),
        };
        let lens =
            [&half(x, 0).shape()[..], &[tables[0].map_or(1, |table| table.back(2).len)]].concat();
        let mut space = IterSpace::over(
            &lens,
            real_for(x.dtype),
            [Word::Integer(op.positions.start), ratio, Word::Constant(op.direction())],
        );
        let own = Vec::from_iter(0..rank);
        for ((place, is_written), second) in iproduct!([(out, true), (x, false)], [0, 1]) {
            space.add(Some(half(place, second)), is_written, VECTORS, &own);
        }
        space.add_counter([(rank - 1, 1)], Width::Scalar);
        space.add_counter([(rank - 2, isize::from(!op.positions.is_per_token))], Width::PerVector);
        space.add(op.positions.broadcast(stage, op.x)?, false, Width::PerVector, &own);
        for table in tables {
            space.add(table, false, VECTORS, &[rank, rank - 1]);
        }
        space.write(stage.outputs.get(1).copied(), Width::Scalar);
        let axes = arrange_before_last(&mut space);
        space.vectorize(Edges::Exact);

        let group_size = self.group_size(128);
        let tiles = format!("{} pairs per work-item, groups of {group_size}", space.vec_len);
        self.only_option(Path::Elementwise, &tiles)?;
        let source = self.source(&ROPE, &space, group_size, true);
        let groups = space.vectors(axes).div_ceil(group_size);
        self.launch(source, &space, groups, Axis::count(&space.axes[..axes]));
        Ok(())
    }
}
