//! Tilings for the row-wise kernels of `ops/row.h`, and the simplest of those kernels: softmax and dynamic_quant.

use std::fmt;
use std::ops::RangeInclusive;

use super::builder::{Builder, distinct};
use super::chain::Step;
use super::space::{Edges, IterSpace, VECTORS, Width, real_for};
use crate::plan::Path;
use crate::plan::hardware::Footprint;
use crate::plan::schedule::Word;
use crate::plan::source::{Entry, define_teams};
use crate::problem::ops::{Place, Softmax, Stage};
use crate::view::Axis;
use crate::{DType, Result};

static SOFTMAX: Entry = Entry::new("softmax", "ops/softmax.cl");
static SOFTMAX_BACKWARD: Entry = Entry::new("softmax_backward", "ops/softmax_backward.cl");
static QUANTIZE: Entry = Entry::new("quantize", "ops/quantize.cl");

/// The bytes of a row that a lane may hold in registers, once converted to reals.
const MAX_LANE_BYTES: usize = 128;
/// A team has at least this many lanes, so that together their packets cover whole memory sectors.
const MIN_LANES: usize = 4;
const MIN_GROUP: usize = 128;
/// Strided f32 rows of these lengths fit in registers, but then leave room for only one resident group. Reading them
/// twice is faster.
const REREAD_LENS: RangeInclusive<usize> = 769..=1024;
/// The same holds for 16-bit rows of these lengths, if they [need more registers than usual](Rows::has_heavy_lanes).
const HEAVY_REREAD_LENS: RangeInclusive<usize> = 8193..=12288;
/// The usual size of a vector that spans several rows.
const MULTI_ROW_BYTES: usize = 8;

/// A kernel that is built on `ops/row.h`, with an iteration space whose first `row_axes` axes form a row.
pub(super) struct Rows {
    entry: &'static Entry,
    /// The macros that select the kernel's variant.
    constants: Vec<(&'static str, usize)>,
    /// Whether it has a rarely taken slow path, which must not raise its register count and so lower its occupancy.
    caps_registers: bool,
    /// All of its local memory, if it needs more than the scratch of its tiling.
    pub(super) local_bytes: Option<usize>,
    pub(super) space: IterSpace,
    row_axes: usize,
    /// Whether neighbouring rows are adjacent in memory, and a row's elements are not.
    pub(super) is_columns: bool,
    /// Whether each vector spans several such rows.
    is_multi_row: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct RowTiling {
    pub(super) group_size: usize,
    size: usize,
    stride: usize,
    lane_vecs: usize,
    vec_len: usize,
    fits: bool,
}

impl RowTiling {
    /// The teams in a group.
    pub(super) fn teams(&self) -> usize {
        self.group_size / self.size
    }

    /// The scratch of `common/reduce.h`, and the flag of `ops/vote.h` after it.
    pub(super) fn scratch_bytes(&self, real: DType) -> usize {
        self.group_size * real.size() + size_of::<i32>()
    }

    /// The elements that a lane holds, if a row stays in registers.
    pub(super) fn held_elements(&self) -> Option<usize> {
        self.fits.then_some(self.lane_vecs * self.vec_len)
    }
}

impl Rows {
    /// The rows that the axes `along` form. Axes are ordered by the strides of the first operand.
    pub(super) fn new(entry: &'static Entry, mut space: IterSpace, along: &[usize]) -> Self {
        let row = space.in_memory_order(along.iter().copied(), 0);
        let mut others = space
            .in_memory_order(space.all_axes().into_iter().filter(|axis| !along.contains(axis)), 0);
        let adjacent = others.iter().position(|axis| axis.strides[0] == 1 && axis.len >= MIN_LANES);
        let adjacent = adjacent.filter(|_| row[0].strides[0] != 1);
        if let Some(adjacent) = adjacent {
            others[..=adjacent].rotate_right(1);
        }
        let row_axes = row.len();
        space.axes = [row, others].concat();
        if adjacent.is_none() {
            space.vectorize(Edges::of_row(row_axes));
        }
        let (constants, caps_registers, local_bytes, is_multi_row) = Default::default();
        let is_columns = adjacent.is_some();
        Self {
            entry,
            constants,
            caps_registers,
            local_bytes,
            space,
            row_axes,
            is_columns,
            is_multi_row,
        }
    }

    pub(super) fn with(mut self, name: &'static str, value: usize) -> Self {
        self.constants.push((name, value));
        self
    }

    /// Makes each lane have the same elements of every row, whatever the row's alignment.
    pub(super) fn without_peeling(mut self) -> Self {
        if !self.is_columns {
            self.space.vectorize(Edges::Exact);
        }
        self
    }

    pub(super) fn capping_registers(self, caps_registers: bool) -> Self {
        Self { caps_registers, ..self }
    }

    /// Vectorises across rows, for a kernel that supports it. Elements of four bytes or more coalesce well without
    /// it.
    pub(super) fn multi_row(self) -> Self {
        if self.space.element_bytes(0) < 4 { self.multi_row_of(MULTI_ROW_BYTES) } else { self }
    }

    /// Vectorises across rows with up to `bytes` in a vector, whatever the size of an element.
    pub(super) fn multi_row_of(mut self, bytes: usize) -> Self {
        let vec_len = bytes / self.space.element_bytes(0);
        self.is_multi_row = self.is_columns && self.space.vectorize_along(self.row_axes, vec_len);
        self
    }

    pub(super) fn rows_per_team(&self) -> usize {
        if self.is_multi_row { self.space.vec_len } else { 1 }
    }

    pub(super) fn count(&self) -> usize {
        Axis::count(&self.space.axes[self.row_axes..])
    }

    pub(super) fn len(&self) -> usize {
        Axis::count(&self.space.axes[..self.row_axes])
    }

    /// The registers that a lane needs for the fast path of a plain norm or log_softmax of 16-bit floats, as
    /// measured on an H100. Those kernels are limited by occupancy. It is `None` where a cap does not help.
    fn fast_path_registers(&self, tiling: RowTiling, simd_width: usize) -> Option<usize> {
        (tiling.fits && self.space.element_bytes(0) == 2 && self.space.is_plain()).then_some(())?;
        match (self.is_multi_row, tiling.lane_vecs * tiling.vec_len) {
            (true, ..=32) => Some(64),
            // A team within one subgroup never waits at a barrier, so it gains nothing from higher occupancy.
            (false, _) if self.is_columns || tiling.size <= simd_width => None,
            (false, ..=16) => Some(32),
            (false, ..=24) => Some(40),
            _ => None,
        }
    }

    /// Whether a lane would spill under that cap, because it indexes several axes for each vector of the input, the
    /// output, a weight and a bias. A channels-last group norm does.
    fn has_heavy_lanes(&self) -> bool {
        let vectors = self.space.axes[0].strides.iter().filter(|&&stride| stride != 0).count();
        self.caps_registers && self.space.element_bytes(0) == 2 && self.row_axes > 1 && vectors >= 4
    }

    /// A tiling with teams of up to `lanes`, in which each lane holds about `lane_vecs` vectors of a row or chunk.
    fn tiling(
        &self,
        group_size: usize,
        stride: usize,
        lanes: usize,
        lane_vecs: usize,
    ) -> RowTiling {
        let vectors =
            if self.is_multi_row { self.len() } else { self.space.vectors(self.row_axes) };
        let (vectors, vec_len) = (vectors.max(1), self.space.vec_len);
        let max_vecs = MAX_LANE_BYTES / (vec_len * self.space.real().size());
        let min_lanes = if self.is_columns { 1 } else { vectors.min(MIN_LANES) };
        let size =
            vectors.div_ceil(lane_vecs.min(max_vecs)).max(min_lanes).next_power_of_two().min(lanes);
        let (group_size, fits) =
            (group_size.max(size * stride), vectors.div_ceil(size) <= max_vecs);
        let lane_vecs = if fits { vectors.div_ceil(size) } else { lane_vecs.min(max_vecs) };
        let stride = if self.is_columns { group_size / size } else { 1 };
        RowTiling { group_size, size, stride, lane_vecs, vec_len, fits }
    }
}

impl Builder<'_> {
    /// The candidates, best first.
    pub(super) fn row_tilings(&self, rows: &Rows) -> Vec<(Path, RowTiling)> {
        let (vec_len, max_group) = (rows.space.vec_len, self.group_size(1024));
        let lane_vecs = |elements: usize| (elements / vec_len).clamp(1, 16);
        let on_cpu = self.is_cpu().then(|| rows.tiling(self.group_size(8), 1, 1, lane_vecs(16)));
        // A shape is the minimum team stride, the maximum group size, and the elements per lane. The first shape of
        // a list is for rows that fit in its registers, and the second is for rows that do not. The lists follow
        // timings on an H100.
        let streaming = match rows.space.element_bytes(0) {
            // An unaligned vector takes twice the registers while it is loaded.
            _ if rows.space.has_unaligned_loads() => [1, 512, 2 * vec_len],
            // With fewer rows in flight, more of each is still in cache for its second pass.
            4.. => [1, 1024, 16],
            _ => [1, 512, 16],
        };
        let shapes: &[[usize; 3]] = match (rows.is_columns, rows.is_multi_row) {
            (false, _) if rows.has_heavy_lanes() && HEAVY_REREAD_LENS.contains(&rows.len()) => &[
                [1, 256, 16],
                [1, 256, 16],
                [1, 512, 16],
                [1, 1024, 32],
                [1, 512, 32],
                [1, 512, 8],
            ],
            (false, _) => {
                &[[1, 512, 16], streaming, [1, 1024, 32], [1, 512, 32], [1, 512, 8], [1, 256, 16]]
            }
            (true, false)
                if REREAD_LENS.contains(&rows.len()) && rows.space.real() == DType::F32 =>
            {
                &[[32, 256, 16], [32, 256, 16], [16, 512, 16], [32, 512, 16], [32, 1024, 16]]
            }
            (true, false) => &[[16, 512, 16], [32, 512, 16], [32, 256, 16], [32, 1024, 16]],
            (true, true) if vec_len * rows.space.element_bytes(0) > MULTI_ROW_BYTES => &[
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
        let shaped = |&[stride, largest, elements]: &[usize; 3]| {
            let (largest, stride) = (largest.min(max_group), stride.min(max_group));
            rows.tiling(MIN_GROUP.min(max_group), stride, largest / stride, lane_vecs(elements))
        };
        let mut on_gpu: Vec<_> = shapes.iter().map(shaped).collect();
        if !on_gpu[0].fits {
            on_gpu.swap(0, 1);
        }
        // A team is a power of two, which may leave many of its registers empty. Half as many lanes then do better.
        let is_sparse = |tiling: &RowTiling| {
            let held = tiling.held_elements().filter(|_| !rows.is_columns);
            held.is_some_and(|held| {
                tiling.size > self.device.arch.simd_width && 3 * tiling.size * held > 4 * rows.len()
            })
        };
        if is_sparse(&on_gpu[0]) {
            let denser =
                on_gpu.iter().position(|it| it.fits && it.lane_vecs == 3 && !is_sparse(it));
            on_gpu.swap(0, denser.unwrap_or(0));
        }
        distinct(on_cpu.into_iter().chain(on_gpu).map(|tiling| (Path::Rows, tiling)))
    }

    pub(super) fn launch_rows(&mut self, rows: &Rows, tiling: RowTiling) {
        self.launch_groups(
            rows,
            tiling,
            rows.count().div_ceil(tiling.teams() * rows.rows_per_team()),
        );
    }

    /// Like `launch_rows`, for a kernel whose teams take several rows in turn.
    pub(super) fn launch_groups(&mut self, rows: &Rows, tiling: RowTiling, groups: usize) {
        let (RowTiling { group_size, size, stride, lane_vecs, fits, .. }, space) =
            (tiling, &rows.space);
        let mut source = self.source(rows.entry, space, group_size, size == 1);
        let span = if size == 1 { 1 } else { size * stride };
        define_teams(&mut source, &self.limits, span, space.real());
        source.local_bytes = rows.local_bytes.unwrap_or(tiling.scratch_bytes(space.real()));
        source.define_all([
            ("ROW_AXES", rows.row_axes),
            ("TEAM_SIZE", size),
            ("TEAM_STRIDE", if size == 1 { 1 } else { stride }),
            ("LANE_VECS", lane_vecs),
            ("ROW_FITS", fits.into()),
            ("MULTI_ROW", rows.is_multi_row.into()),
        ]);
        let cap = rows.fast_path_registers(tiling, self.device.arch.simd_width);
        if let Some(registers) = cap.filter(|_| rows.caps_registers) {
            let groups = self.device.occupancy(Footprint { group_size, registers, local_bytes: 0 });
            source.define_all([("RESIDENT_GROUPS", groups.max(1))]);
        }
        source.define_all(rows.constants.iter().copied());
        self.launch(source, space, groups, rows.count().max(rows.len()));
    }

    pub(super) fn rows(&mut self, rows: &Rows) -> Result<()> {
        let tiling = self.choose(self.row_tilings(rows))?;
        self.launch_rows(rows, tiling);
        Ok(())
    }

    pub(super) fn softmax_stage(&mut self, stage: &Stage, op: Softmax) -> Result<()> {
        let (x, mask, scale) = (stage[op.x], op.mask.map(|id| stage[id]), Word::Scalar(op.scale));
        let space = softmax_space(x, mask, scale, (stage.outputs[0], None), &stage.chain());
        let rows = Rows::new(&SOFTMAX, space, &[op.axis]).with("IS_LOG", op.is_log.into());
        self.rows(&rows.capping_registers(op.is_log))
    }

    /// A softmax along the last axis, in place. `log_sum_exp` does not have that axis.
    pub(super) fn softmax_in_place(&mut self, x: Place, log_sum_exp: Option<Place>) -> Result<()> {
        let log_sum_exp = log_sum_exp.map(|place| place.unsqueezed(place.rank())).transpose()?;
        let space = softmax_space(x, None, Word::Constant(1.0), (x, log_sum_exp), &[]);
        self.rows(&Rows::new(&SOFTMAX, space, &[x.rank() - 1]).with("IS_LOG", 0))
    }

    pub(super) fn softmax_backward(
        &mut self,
        [y, dy, dx]: [Place; 3],
        axis: usize,
        scale: Word,
        is_log: bool,
    ) -> Result<()> {
        let mut space = IterSpace::over(&y.shape(), real_for(y.dtype), [scale]);
        space.read(y, VECTORS);
        space.read(dy, VECTORS);
        space.write(dx, VECTORS);
        self.rows(&Rows::new(&SOFTMAX_BACKWARD, space, &[axis]).with("IS_LOG", is_log.into()))
    }

    pub(super) fn quantize(&mut self, x: Place, [out, scales]: [Place; 2]) -> Result<()> {
        let mut space = IterSpace::over(&x.shape(), real_for(x.dtype), []);
        space.read(x, VECTORS);
        space.write(out, VECTORS);
        space.write(scales, Width::Scalar);
        self.rows(&Rows::new(&QUANTIZE, space, &[x.rank() - 1]))
    }
}

fn softmax_space(
    x: Place,
    mask: Option<Place>,
    scale: Word,
    (out, log_sum_exp): (Place, Option<Place>),
    chain: &[Step],
) -> IterSpace {
    let mut space = IterSpace::over(&x.shape(), real_for(x.dtype), [scale]);
    space.read(x, VECTORS);
    space.read(mask, VECTORS);
    space.write(out, VECTORS);
    space.write(log_sum_exp, Width::Scalar);
    space.then(chain, VECTORS, &space.all_axes());
    space
}

impl fmt::Display for RowTiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group_size, size, stride, lane_vecs, vec_len, fits } = self;
        let reading = if *fits { "read once" } else { "in chunks" };
        write!(
            f,
            "teams of {size} at stride {stride}, {lane_vecs}×{vec_len} elements per lane, {reading}, groups of {group_size}"
        )
    }
}
