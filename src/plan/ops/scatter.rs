//! `ops/scatter.cl` and `ops/scatter_serial.cl`, on indices that the caller has sorted or that are sorted first.

use std::fmt;

use itertools::iproduct;

use super::builder::{Builder, define, distinct};
use super::frame::{Edges, Frame, RUNS, Taken, idle_axis, real_between};
use super::sort::{Sorting, keys_by_item};
use crate::plan::Path;
use crate::plan::source::Entry;
use crate::problem::ops::{Place, ScatterAdd, SortIndices, Stage};
use crate::view::Axis;
use crate::{Layout, Result};

static SCATTER: Entry = Entry::new("scatter", "ops/scatter.cl");
static SERIAL: Entry = Entry::new("scatter_serial", "ops/scatter_serial.cl");

// Operands of `ops/scatter.h`.
const OUT: usize = 0;
const FIRST_RUN: usize = 4;
const FIRST_PAIR: usize = 5;

/// The bytes of terms that a work-item loads for each window, unless that takes more runs than this.
const BYTES_IN_FLIGHT: usize = 64;
const MAX_RUNS_IN_FLIGHT: usize = 4;

#[derive(Clone, Copy, PartialEq)]
struct Tiling {
    /// A group of one takes the serial kernel.
    group_size: usize,
    /// The pairs that a group takes at once, and the runs of columns that it takes of each.
    window: usize,
    tile_runs: usize,
    /// None if the caller has sorted the indices.
    sorting: Option<Sorting>,
}

impl Tiling {
    /// A key for each pair, the terms, and the carried sums. A run of accumulators has `run_bytes`.
    fn local_bytes(self, run_bytes: usize) -> usize {
        self.window * size_of::<i64>() + (self.window + 1) * self.tile_runs * run_bytes
    }
}

impl Builder<'_> {
    pub(super) fn scatter_add(&mut self, stage: &Stage, op: ScatterAdd) -> Result<()> {
        let (source, indices) = (stage[op.inverse.source], stage[op.inverse.indices]);
        if source.layout.is_empty() {
            return Ok(());
        }
        let (out, batch_axes) = (stage.outputs[0], op.inverse.batch_axes);
        let sort = SortIndices { indices: op.inverse.indices, batch_axes, len: op.len };
        let (dtype, shape @ [_, picks, _]) = sort.pairs(stage);
        let pairs = match op.sorted_batch_axes {
            Some(_) => Place { layout: Layout::row_major(&shape)?, ..indices },
            None => self.workspace.take(dtype, &shape)?,
        };
        let (mut frame, [column_axes, pick_axes]) = frame_of(stage, op, pairs)?;

        let integer_bytes = if out.dtype.is_integer() { out.dtype.size().max(4) } else { 0 };
        let run_bytes = frame.run_len * frame.real().size().max(integer_bytes);
        let runs = frame.runs(column_axes);
        // Work-items take neighbouring columns only if those are neighbours in memory.
        let side_by_side = if frame.axes[0].strides[OUT].abs() == 1 { runs } else { 1 };
        let tilings = self.scatter_tilings(op, side_by_side, run_bytes);
        let tiling = self.choose(tilings.into_iter().map(|it| (Path::Elementwise, it)))?;
        let Tiling { group_size, window, tile_runs, sorting } = tiling;
        if let Some(sorting) = sorting {
            self.sort(indices, sort, pairs, sorting)?;
        }

        let first_of_groups = column_axes + pick_axes + 2;
        let tiles = [(runs, tile_runs, FIRST_RUN), (picks, window, FIRST_PAIR)];
        let tiles = tiles.map(|(len, step, counter)| {
            let mut axis = idle_axis(len.div_ceil(step));
            axis.strides[counter] = step as isize;
            axis
        });
        frame.axes.splice(first_of_groups..first_of_groups, tiles);
        let is_serial = group_size == 1;
        let entry = if is_serial { &SERIAL } else { &SCATTER };
        let mut kernel = self.source(entry, &frame, group_size, is_serial);
        kernel.local_bytes = if is_serial { 0 } else { tiling.local_bytes(run_bytes) };
        define(
            &mut kernel,
            [
                ("COLUMN_AXES", column_axes),
                ("PICK_AXES", pick_axes),
                ("WINDOW", window),
                ("TILE_RUNS", tile_runs),
                ("INTEGER_BYTES", integer_bytes),
            ],
        );
        let groups = Axis::count(&frame.axes[first_of_groups..]);
        self.launch(kernel, &frame, groups, source.layout.len());
        Ok(())
    }

    /// Best first, for rows of so many `runs` whose accumulators have `run_bytes` each.
    fn scatter_tilings(&self, op: ScatterAdd, runs: usize, run_bytes: usize) -> Vec<Tiling> {
        let sortings = match op.sorted_batch_axes {
            Some(_) => vec![None],
            None => self.sortings().into_iter().map(Some).collect(),
        };
        let on_cpu = self.is_cpu().then(|| Tiling {
            group_size: 1,
            window: 256,
            tile_runs: runs.next_power_of_two().min(256),
            sorting: sortings[0],
        });
        let in_flight = (BYTES_IN_FLIGHT / run_bytes).clamp(1, MAX_RUNS_IN_FLIGHT);
        let tiling = |([group_size, tile_runs], sorting): ([usize; 2], _)| {
            let group_sizes = std::iter::successors(Some(self.group_size(group_size)), |size| {
                (*size > 1).then_some(size / 2)
            });
            let mut tilings = group_sizes.map(|group_size| {
                let tile_runs = tile_runs.min(runs.next_power_of_two()).min(group_size);
                let window = group_size * in_flight / tile_runs;
                Tiling { group_size, window, tile_runs, sorting }
            });
            tilings.find(|tiling| tiling.local_bytes(run_bytes) <= self.limits.local_memory)
        };
        let on_gpu = iproduct!([[128, 8], [128, 16], [256, 16]], sortings).filter_map(tiling);
        distinct(on_cpu.into_iter().chain(on_gpu))
    }
}

/// The kernel's frame without the axes of its tiles, and the numbers of column axes and pick axes.
fn frame_of(stage: &Stage, op: ScatterAdd, pairs: Place) -> Result<(Frame, [usize; 2])> {
    let (source, out) = (stage[op.inverse.source], stage.outputs[0]);
    let (rank, shape, batch_axes) = (source.rank(), source.shape(), op.inverse.batch_axes);
    let picks = op.inverse.axis..op.inverse.axis + op.inverse.picks(stage).len();
    // The axes are at first those of the source, then the output's indexed one, then the pairs'.
    let lens = [&shape[..], &[op.len, pairs.axes()[1].len]].concat();
    let mut frame = Frame::over(&lens, real_between(source.dtype, out.dtype), []);
    let of_out = Vec::from_iter((0..picks.start).chain([rank]).chain(picks.end..rank));
    frame.add(Some(out), true, RUNS, &of_out);
    frame.add(Some(source), false, RUNS, &Vec::from_iter(0..rank));
    let of_pairs = Vec::from_iter((0..batch_axes).chain([rank + 1]));
    frame.add(Some(keys_by_item(pairs, &shape[..batch_axes])?), false, Taken::Singly, &of_pairs);
    frame.write(stage.outputs.get(1).copied(), Taken::Singly);
    frame.count([], Taken::Singly);
    frame.count([], Taken::Singly);

    let columns = frame.in_memory_order((batch_axes..rank).filter(|it| !picks.contains(it)), OUT);
    let (pick_axes, batch) = (frame.merged(picks.rev()), frame.merged((0..batch_axes).rev()));
    frame.axes = [&columns, &pick_axes, &frame.axes[rank..], &batch].concat();
    frame.fit_runs(Edges::Whole);
    Ok((frame, [columns.len(), pick_axes.len()]))
}

impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group_size, window, tile_runs, sorting } = self;
        write!(f, "{window} indices by {tile_runs} runs to a group of {group_size}")?;
        sorting.iter().try_for_each(|sorting| write!(f, ", after {sorting}"))
    }
}
