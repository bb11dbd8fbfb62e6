//! Operators that follow indices or positions on the device: `ops/indexed.cl`, `scatter.cl` and `rope.cl`.

use super::builder::{Builder, define};
use super::frame::{Edges, Frame, RUNS, Taken, real_between, real_for};
use super::launch::Word;
use crate::Result;
use crate::operation::{Angles, Gather, KvAppend, Pairing, Place, Rope, ScatterAdd, Stage};
use crate::plan::Path;
use crate::plan::library::Entry;
use crate::view::Axis;

static INDEXED: Entry = Entry::new("indexed", "ops/indexed.cl");
static SCATTER: Entry = Entry::new("scatter", "ops/scatter.cl");
static ROPE: Entry = Entry::new("rope", "ops/rope.cl");

// Operands of `ops/indexed.cl`.
const OUT: usize = 0;
const INPUT: usize = 1;

/// The work-items that keep a GPU's multiprocessor busy.
const FILLING_ITEMS: usize = 512;

/// Which axes of a frame the operands of a gather have. The frame's are those of the picked elements,
/// then the table's indexed one.
struct Picking {
    lens: Vec<usize>,
    picks: std::ops::Range<usize>,
    table: Vec<usize>,
    indices: Vec<usize>,
}

impl Picking {
    fn new(stage: &Stage, op: Gather, picked: Place, table: Place) -> Self {
        let (picks, rank) = (op.axis..op.axis + op.picks(stage).len(), picked.rank());
        Self {
            lens: picked.shape().into_iter().chain([table.axes()[op.axis].len]).collect(),
            table: (0..op.axis).chain([rank]).chain(picks.end..rank).collect(),
            indices: (0..op.batch_axes).chain(picks.clone()).collect(),
            picks,
        }
    }
}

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
        let (picking, own) = (Picking::new(stage, op, out, source), Vec::from_iter(0..out.rank()));
        let mut frame = Frame::over(
            &picking.lens,
            real_between(source.dtype, out.dtype),
            [0, 1].map(Word::Fixed),
        );
        frame.add(Some(out), true, RUNS, &own);
        frame.add(Some(source), false, RUNS, &picking.table);
        frame.add(Some(stage[op.indices]), false, Taken::PerRun, &picking.indices);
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

    pub(super) fn scatter_add(&mut self, stage: &Stage, op: ScatterAdd) -> Result<()> {
        let (source, out) = (stage[op.inverse.source], stage.outputs[0]);
        if source.layout.is_empty() {
            return Ok(());
        }
        let group_size = self.group_size(if self.is_cpu() { 8 } else { 64 });
        self.choose([(
            Path::Elementwise,
            format!("a run of columns to a work-item, in groups of {group_size}"),
        )])?;
        // Each partial sum is stored, so a narrower `out` would round them all.
        let real = real_between(source.dtype, out.dtype);
        let is_wide_enough = out.dtype == real || out.dtype.is_integer();
        let sums = if is_wide_enough { out } else { self.workspace.take(real, &out.shape())? };
        if sums != out {
            self.copy(out, sums, &[])?;
        }

        let (picking, rank) = (Picking::new(stage, op.inverse, source, out), source.rank());
        let mut frame = Frame::over(&picking.lens, real, []);
        frame.add(Some(sums), true, RUNS, &picking.table);
        frame.add(Some(source), false, RUNS, &Vec::from_iter(0..rank));
        frame.add(Some(stage[op.inverse.indices]), false, Taken::PerRun, &picking.indices);
        frame.write(stage.outputs.get(1).copied(), Taken::Singly);
        let columns =
            frame.in_memory_order((0..rank).filter(|axis| !picking.picks.contains(axis)), 0);
        let column_axes = columns.len();
        frame.axes = [columns, frame.merged(picking.picks.rev()), vec![frame.axes[rank]]].concat();
        frame.fit_runs(Edges::Whole);

        let (runs, units) = (frame.runs(column_axes), self.limits.compute_units);
        let filling = units * if self.is_cpu() { group_size } else { FILLING_ITEMS };
        let parts = filling.div_ceil(runs).min(op.len).next_power_of_two();
        frame.push_scalar(Word::Fixed(parts as i64));
        let mut source_text = self.source(&SCATTER, &frame, group_size, true);
        define(&mut source_text, [("COLUMN_AXES", column_axes)]);
        self.launch(source_text, &frame, (runs * parts).div_ceil(group_size), source.layout.len());
        if sums == out { Ok(()) } else { self.copy(sums, out, &[]) }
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
