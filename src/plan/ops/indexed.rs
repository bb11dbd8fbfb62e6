//! Operators that follow indices or positions on the device: `ops/indexed.cl` and `rope.cl`.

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

/// Puts all axes but the last in the output's order, and gives their number.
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
        // The frame's axes are those of the output, then the source's indexed one.
        let (picks, rank) = (op.axis..op.axis + op.picks(stage).len(), out.rank());
        let lens = [&out.shape()[..], &[source.axes()[op.axis].len]].concat();
        let own = Vec::from_iter(0..rank);
        let of_source = Vec::from_iter((0..op.axis).chain([rank]).chain(picks.end..rank));
        let of_indices = Vec::from_iter((0..op.batch_axes).chain(picks));
        let mut frame =
            Frame::over(&lens, real_between(source.dtype, out.dtype), [0, 1].map(Word::Fixed));
        frame.add(Some(out), true, RUNS, &own);
        frame.add(Some(source), false, RUNS, &of_source);
        frame.add(Some(stage[op.indices]), false, Taken::PerRun, &of_indices);
        frame.write(stage.outputs.get(1).copied(), Taken::Singly);
        frame.then(&stage.chain(), RUNS, &own);
        let axes = arrange_before_last(&mut frame);
        self.indexed(frame, axes, INPUT)
    }

    fn indexed(&mut self, mut frame: Frame, axes: usize, moved: usize) -> Result<()> {
        // An index moves a run after its skew is known, so runs must be whole.
        self.spread_over(&INDEXED, &mut frame, (axes, Edges::Whole), ("MOVED", moved))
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
            frame.add(op.positions.spread(stage, id)?, false, Taken::PerRun, &own);
            frame.write(stage.outputs.get(2).copied(), Taken::Singly);
            let axes = arrange_before_last(&mut frame);
            self.indexed(frame, axes, OUT)?;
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
        frame.count([(rank - 1, 1)], Taken::Singly);
        frame.count([(rank - 2, isize::from(!op.positions.is_per_token))], Taken::PerRun);
        frame.add(op.positions.spread(stage, op.x)?, false, Taken::PerRun, &own);
        tables.into_iter().for_each(|table| _ = frame.add(table, false, RUNS, &[rank, rank - 1]));
        frame.write(stage.outputs.get(1).copied(), Taken::Singly);
        let axes = arrange_before_last(&mut frame);
        frame.fit_runs(Edges::Whole);

        let group_size = self.group_size(128);
        let tiles = format!("{} pairs to a work-item, in groups of {group_size}", frame.run_len);
        self.choose([(Path::Elementwise, tiles)])?;
        let source = self.source(&ROPE, &frame, group_size, true);
        self.launch(
            source,
            &frame,
            frame.runs(axes).div_ceil(group_size),
            Axis::count(&frame.axes[..axes]),
        );
        Ok(())
    }
}
