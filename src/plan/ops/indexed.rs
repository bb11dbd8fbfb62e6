//! Operators whose addresses depend on indices in device memory: `ops/indexed.cl` and `ops/rope.cl`.

use super::builder::Builder;
use super::frame::{Edges, Frame, RUNS, Taken, real_between, real_for};
use super::launch::Word;
use crate::Result;
use crate::plan::Path;
use crate::plan::source::Entry;
use crate::problem::ops::{Angles, Gather, KvAppend, Pairing, Place, Rope, Stage};
use crate::view::Axis;

static INDEXED: Entry = Entry::new("indexed", "ops/indexed.cl");
static ROPE: Entry = Entry::new("rope", "ops/rope.cl");

// Operands of `ops/indexed.cl`.
const OUT: usize = 0;
const INPUT: usize = 1;

/// Sorts and coalesces all axes but the last by the output's strides, and returns how many of them remain.
fn arrange_before_last(frame: &mut Frame) -> usize {
    let last = frame.axes.len() - 1;
    frame.axes = [frame.in_memory_order(0..last, 0), vec![frame.axes[last]]].concat();
    frame.axes.len() - 1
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
        let mut frame =
            Frame::over(&lens, real_between(source.dtype, out.dtype), [0, 1].map(Word::Fixed));
        frame.add(Some(out), true, RUNS, &own);
        frame.add(Some(source), false, RUNS, &of_source);
        frame.add(Some(stage[op.indices]), false, Taken::PerVector, &of_indices);
        frame.write(stage.outputs.get(1).copied(), Taken::Singly);
        frame.then(&stage.chain(), RUNS, &own);
        self.indexed(frame, INPUT)
    }

    fn indexed(&mut self, mut frame: Frame, operand: usize) -> Result<()> {
        let axes = arrange_before_last(&mut frame);
        // The index is applied after the misalignment has been computed, so rows cannot be peeled.
        self.launch_elementwise(&INDEXED, &mut frame, (axes, Edges::Exact), ("INDEXED", operand))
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
            let mut frame = Frame::over(&lens, real_for(new.dtype), scalars);
            frame.add(Some(cache), true, RUNS, &own);
            frame.axes[rank].strides[OUT] = frame.axes[rank - 2].strides[OUT];
            frame.add(Some(new), false, RUNS, &own);
            frame.add(op.positions.spread(stage, id)?, false, Taken::PerVector, &own);
            frame.write(stage.outputs.get(2).copied(), Taken::Singly);
            self.indexed(frame, OUT)?;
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
        let mut frame =
            Frame::over(&lens, real_for(x.dtype), [Word::Integer(op.positions.start), ratio]);
        let own = Vec::from_iter(0..rank);
        for (place, is_written, second) in
            [(out, true, 0), (out, true, 1), (x, false, 0), (x, false, 1)]
        {
            frame.add(Some(half(place, second)), is_written, RUNS, &own);
        }
        frame.add_counter([(rank - 1, 1)], Taken::Singly);
        frame.add_counter([(rank - 2, isize::from(!op.positions.is_per_token))], Taken::PerVector);
        frame.add(op.positions.spread(stage, op.x)?, false, Taken::PerVector, &own);
        tables.into_iter().for_each(|table| _ = frame.add(table, false, RUNS, &[rank, rank - 1]));
        frame.write(stage.outputs.get(1).copied(), Taken::Singly);
        let axes = arrange_before_last(&mut frame);
        frame.vectorize(Edges::Exact);

        let group_size = self.group_size(128);
        let tiles = format!("{} pairs per work-item, groups of {group_size}", frame.vec_len);
        self.choose([(Path::Elementwise, tiles)])?;
        let source = self.source(&ROPE, &frame, group_size, true);
        let groups = frame.vectors(axes).div_ceil(group_size);
        self.launch(source, &frame, groups, Axis::count(&frame.axes[..axes]));
        Ok(())
    }
}
