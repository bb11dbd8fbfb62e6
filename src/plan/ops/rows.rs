//! Teams for `ops/row.h`, and the simplest kernels on it: softmax and dynamic_quant.

use std::fmt;

use super::builder::{Builder, define, distinct};
use super::chain::Step;
use super::frame::{Edges, Frame, RUNS, Taken, real_for};
use super::launch::Word;
use super::norm::NORM;
use crate::plan::Path;
use crate::plan::hardware::{LOCKSTEP, REGISTERS};
use crate::plan::source::{Entry, define_teams};
use crate::problem::ops::{Place, Softmax, SoftmaxBackward, Stage};
use crate::view::Axis;
use crate::{DType, Result};

static SOFTMAX: Entry = Entry::new("softmax", "ops/softmax.cl");
static SOFTMAX_BACKWARD: Entry = Entry::new("softmax_backward", "ops/softmax_backward.cl");
static QUANTIZE: Entry = Entry::new("quantize", "ops/quantize.cl");

/// The bytes of reals that a lane may hold.
const HELD_BYTES: usize = 128;
/// A team has lanes enough for this many adjacent packets, so that it reads whole sectors.
const MIN_LANES: usize = 4;
const MIN_GROUP: usize = 128;

/// What a kernel is given besides its frame and teams.
pub(super) type Constant = Option<(&'static str, usize)>;

/// The bytes of a run that lies across rows.
const ACROSS_BYTES: usize = 8;

/// A frame whose first axes are its rows.
pub(super) struct Rows {
    pub(super) frame: Frame,
    row_axes: usize,
    /// Whether neighbouring rows are adjacent in memory, and a row's elements are not.
    pub(super) is_columns: bool,
    /// Whether runs lie across such rows.
    is_across: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Teams {
    group_size: usize,
    size: usize,
    gap: usize,
    held: usize,
    run_len: usize,
    fits: bool,
}

impl Rows {
    /// The rows that the axes `along` make. Their order in memory is that of the first operand.
    pub(super) fn new(mut frame: Frame, along: &[usize]) -> Self {
        let row = frame.in_memory_order(along.iter().copied(), 0);
        let mut others = frame
            .in_memory_order(frame.all_axes().into_iter().filter(|axis| !along.contains(axis)), 0);
        let adjacent = others.iter().position(|axis| axis.strides[0] == 1 && axis.len >= MIN_LANES);
        let adjacent = adjacent.filter(|_| row[0].strides[0] != 1);
        if let Some(adjacent) = adjacent {
            others[..=adjacent].rotate_right(1);
        }
        let row_axes = row.len();
        frame.axes = [row, others].concat();
        if adjacent.is_none() {
            frame.fit_runs(Edges::of_row(row_axes));
        }
        Self { frame, row_axes, is_columns: adjacent.is_some(), is_across: false }
    }

    /// For a kernel that can go across its rows. Wider elements fill a subgroup's loads without that.
    pub(super) fn across(self) -> Self {
        if self.frame.element_bytes(0) < 4 { self.across_in(ACROSS_BYTES) } else { self }
    }

    /// The same, with runs of up to `bytes` of any elements.
    pub(super) fn across_in(mut self, bytes: usize) -> Self {
        let run_len = bytes / self.frame.element_bytes(0);
        self.is_across = self.is_columns && self.frame.turn_runs(self.row_axes, run_len);
        self
    }

    pub(super) fn side_by_side(&self) -> usize {
        if self.is_across { self.frame.run_len } else { 1 }
    }

    pub(super) fn count(&self) -> usize {
        Axis::count(&self.frame.axes[self.row_axes..])
    }

    pub(super) fn len(&self) -> usize {
        Axis::count(&self.frame.axes[..self.row_axes])
    }

    /// What a lane needs for the usual path of a plain norm or log_softmax of halves. Those are limited by occupancy,
    /// so the compiler is held to this, and may not take more for the path of extreme rows.
    fn usual_registers(&self, teams: Teams) -> Option<usize> {
        (teams.fits && self.frame.element_bytes(0) == 2 && self.frame.is_plain()).then_some(())?;
        match (self.is_across, teams.held * teams.run_len) {
            (true, ..=32) => Some(64),
            // Teams within a warp have no barrier to wait at, and gain nothing by it.
            (false, _) if self.is_columns || teams.size <= LOCKSTEP => None,
            (false, ..=16) => Some(32),
            (false, ..=24) => Some(40),
            _ => None,
        }
    }

    /// Teams of up to `lanes` whose lanes hold about `held` runs, or take chunks of that many.
    fn teams(&self, group_size: usize, gap: usize, lanes: usize, held: usize) -> Teams {
        let runs = if self.is_across { self.len() } else { self.frame.runs(self.row_axes) };
        let (runs, run_len) = (runs.max(1), self.frame.run_len);
        let most_held = HELD_BYTES / (run_len * self.frame.real().size());
        let least = if self.is_columns { 1 } else { runs.min(MIN_LANES) };
        let size = runs.div_ceil(held.min(most_held)).max(least).next_power_of_two().min(lanes);
        let (group_size, fits) = (group_size.max(size * gap), runs.div_ceil(size) <= most_held);
        let held = if fits { runs.div_ceil(size) } else { held.min(most_held) };
        Teams {
            group_size,
            size,
            gap: if self.is_columns { group_size / size } else { 1 },
            held,
            run_len,
            fits,
        }
    }
}

impl Builder<'_> {
    /// Best first.
    pub(super) fn row_teams(&self, rows: &Rows) -> Vec<(Path, Teams)> {
        let (run_len, most) = (rows.frame.run_len, self.group_size(1024));
        let held = |elements: usize| (elements / run_len).clamp(1, 16);
        let on_cpu = self.is_cpu().then(|| rows.teams(self.group_size(8), 1, 1, held(16)));
        // Each is the least gap, the largest group, and the elements of a lane. The first is for rows that
        // fit it, and the second for those that do not.
        let streaming = match rows.frame.element_bytes(0) {
            // These take the registers of twice as many runs.
            _ if rows.frame.has_shifted_runs() => [1, 512, 2 * run_len],
            // Fewer rows at once leave more of each in the cache for its second pass.
            4.. => [1, 1024, 16],
            _ => [1, 512, 16],
        };
        let shapes: &[[usize; 3]] = match (rows.is_columns, rows.is_across) {
            (false, _) => {
                &[[1, 512, 16], streaming, [1, 1024, 32], [1, 512, 32], [1, 512, 8], [1, 256, 16]]
            }
            // Holding such rows leaves registers for only one group, which is slower than reading them twice.
            (true, false)
                if (769..=1024).contains(&rows.len()) && rows.frame.real() == DType::F32 =>
            {
                &[[32, 256, 16], [32, 256, 16], [16, 512, 16], [32, 512, 16], [32, 1024, 16]]
            }
            (true, false) => &[[16, 512, 16], [32, 512, 16], [32, 256, 16], [32, 1024, 16]],
            (true, true) if run_len * rows.frame.element_bytes(0) > ACROSS_BYTES => &[
                [8, 256, 32],
                [8, 256, 32],
                [16, 512, 32],
                [8, 512, 32],
                [16, 256, 32],
                [8, 512, 16],
                [8, 256, 16],
            ],
            (true, true) => {
                &[[16, 256, 32], [16, 512, 16], [16, 512, 32], [8, 256, 32], [8, 512, 32]]
            }
        };
        let shaped = |&[gap, largest, elements]: &[usize; 3]| {
            let (largest, gap) = (largest.min(most), gap.min(most));
            rows.teams(MIN_GROUP.min(most), gap, largest / gap, held(elements))
        };
        let mut on_gpu: Vec<_> = shapes.iter().map(shaped).collect();
        if !on_gpu[0].fits {
            on_gpu.swap(0, 1);
        }
        distinct(on_cpu.into_iter().chain(on_gpu))
            .into_iter()
            .map(|teams| (Path::Rows, teams))
            .collect()
    }

    pub(super) fn launch_rows(
        &mut self,
        entry: &Entry,
        rows: &Rows,
        teams: Teams,
        constant: Constant,
    ) {
        let (Teams { group_size, size, gap, held, fits, .. }, frame) = (teams, &rows.frame);
        let mut source = self.source(entry, frame, group_size, size == 1);
        let span = if size == 1 { 1 } else { size * gap };
        define_teams(&mut source, &self.limits, span, frame.real());
        // The scratch of `common/reduce.h`, and the flag of `ops/vote.h` after it.
        source.local_bytes = group_size * frame.real().size() + size_of::<i32>();
        define(
            &mut source,
            [
                ("ROW_AXES", rows.row_axes),
                ("TEAM_SIZE", size),
                ("TEAM_GAP", if size == 1 { 1 } else { gap }),
                ("HELD", held),
                ("FITS", fits.into()),
                ("ACROSS", rows.is_across.into()),
            ],
        );
        let has_rare_path = std::ptr::eq(entry, &NORM) && constant == Some(("CENTERS", 1))
            || std::ptr::eq(entry, &SOFTMAX) && constant == Some(("IS_LOG", 1));
        if let Some(registers) = rows.usual_registers(teams).filter(|_| has_rare_path) {
            define(&mut source, [("RESIDENT_GROUPS", (REGISTERS / registers / group_size).max(1))]);
        }
        constant.into_iter().for_each(|constant| define(&mut source, [constant]));
        self.launch(
            source,
            frame,
            rows.count().div_ceil(group_size / size * rows.side_by_side()),
            rows.count().max(rows.len()),
        );
    }

    pub(super) fn rows(&mut self, entry: &Entry, rows: &Rows, constant: Constant) -> Result<()> {
        let teams = self.choose(self.row_teams(rows))?;
        self.launch_rows(entry, rows, teams, constant);
        Ok(())
    }

    pub(super) fn softmax_stage(&mut self, stage: &Stage, op: Softmax) -> Result<()> {
        let mask = op.mask.map(|id| stage[id]);
        let frame = softmax_frame(
            stage[op.x],
            mask,
            Word::Real(op.scale),
            (stage.outputs[0], None),
            &stage.chain(),
        );
        self.rows(&SOFTMAX, &Rows::new(frame, &[op.axis]), Some(("IS_LOG", op.is_log.into())))
    }

    /// Along the last axis, in place. `log_sum_exp` does not have that axis.
    pub(super) fn softmax_in_place(&mut self, x: Place, log_sum_exp: Option<Place>) -> Result<()> {
        let log_sum_exp = log_sum_exp.map(|place| place.unsqueezed(place.rank())).transpose()?;
        let frame = softmax_frame(x, None, Word::Constant(1.0), (x, log_sum_exp), &[]);
        self.rows(&SOFTMAX, &Rows::new(frame, &[x.rank() - 1]), Some(("IS_LOG", 0)))
    }

    pub(super) fn softmax_backward_stage(
        &mut self,
        stage: &Stage,
        op: SoftmaxBackward,
    ) -> Result<()> {
        self.softmax_backward(
            [stage[op.y], stage[op.dy], stage.outputs[0]],
            op.axis,
            Word::Real(op.scale),
            op.is_log,
        )
    }

    pub(super) fn softmax_backward(
        &mut self,
        [y, dy, dx]: [Place; 3],
        axis: usize,
        scale: Word,
        is_log: bool,
    ) -> Result<()> {
        let mut frame = Frame::over(&y.shape(), real_for(y.dtype), [scale]);
        frame.read(y, RUNS);
        frame.read(dy, RUNS);
        frame.write(dx, RUNS);
        self.rows(&SOFTMAX_BACKWARD, &Rows::new(frame, &[axis]), Some(("IS_LOG", is_log.into())))
    }

    pub(super) fn quantize(&mut self, x: Place, [out, scales]: [Place; 2]) -> Result<()> {
        let mut frame = Frame::over(&x.shape(), real_for(x.dtype), []);
        frame.read(x, RUNS);
        frame.write(out, RUNS);
        frame.write(scales, Taken::Singly);
        self.rows(&QUANTIZE, &Rows::new(frame, &[x.rank() - 1]), None)
    }
}

fn softmax_frame(
    x: Place,
    mask: Option<Place>,
    scale: Word,
    (out, log_sum_exp): (Place, Option<Place>),
    chain: &[Step],
) -> Frame {
    let mut frame = Frame::over(&x.shape(), real_for(x.dtype), [scale]);
    frame.read(x, RUNS);
    frame.read(mask, RUNS);
    frame.write(out, RUNS);
    frame.write(log_sum_exp, Taken::Singly);
    frame.then(chain, RUNS, &frame.all_axes());
    frame
}

impl fmt::Display for Teams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group_size, size, gap, held, run_len, fits } = self;
        let reading = if *fits { "read once" } else { "in chunks" };
        write!(
            f,
            "{size} lanes {gap} apart to a row, {held} runs of {run_len} each, {reading}, in groups of {group_size}"
        )
    }
}
