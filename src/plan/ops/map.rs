//! Elementwise operators: `ops/map.cl` and `ops/transpose.cl`.

use itertools::iproduct;

use super::builder::{Builder, distinct};
use super::chain::Step;
use super::space::{Edges, IterSpace, VECTORS, Width, axis_of, real_between, real_for};
use crate::plan::Path;
use crate::plan::schedule::Word;
use crate::plan::source::Entry;
use crate::problem::ops::{Binary, Combine, Dropout, EltwiseBackward, Iota, Place, Select, Stage};
use crate::view::Axis;
use crate::{Layout, Result};

pub(super) static MAP: Entry = Entry::new("map", "ops/map.cl");
static TRANSPOSE: Entry = Entry::new("transpose", "ops/transpose.cl");

/// The bytes of its widest operand that a work-item keeps in flight.
const BYTES_IN_FLIGHT: usize = 32;
/// The largest side of the micro-tile that a work-item transposes in registers.
const MAX_MICRO_TILE: usize = 8;

// The codes of `ops/map.cl`.
const CAST: usize = 0;
const SELECT: usize = 1;
const IOTA: usize = 2;
const DROPOUT: usize = 3;
const ADD: usize = 4;
const EQUAL: usize = 8;
const GRADIENT: usize = 32;

impl Builder<'_> {
    /// Chooses a tiling for the elementwise kernel `entry`, and launches it over the first `axes` axes of `space`,
    /// which it treats as one row. `constant` is the macro that selects the kernel's variant.
    pub(super) fn launch_elementwise(
        &mut self,
        entry: &Entry,
        space: &IterSpace,
        axes: usize,
        constant: (&'static str, usize),
    ) -> Result<()> {
        let (vec_len, widest) = (space.vec_len, space.element_bytes(0).max(space.element_bytes(1)));
        let usual = (BYTES_IN_FLIGHT / (vec_len * widest)).min(8);
        let options = iproduct!([256, 128, 512], [usual, (2 * usual).min(8), usual / 2]);
        let options =
            options.map(|(group, count)| (Path::Elementwise, [self.group_size(group), count]));
        let [group_size, iterations] =
            self.choose_with(distinct(options), |[group_size, count]| {
                format!("{count}×{vec_len} elements per work-item, groups of {group_size}")
            })?;
        let mut source = self.source(entry, space, group_size, true);
        source.define_all([constant, ("ITERATIONS", iterations)]);
        let vectors = space.vectors(axes);
        self.launch(source, space, vectors.div_ceil(group_size * iterations), vectors * vec_len);
        Ok(())
    }

    /// Launches `ops/map.cl`, whose operands `space` already has.
    pub(super) fn map(
        &mut self,
        operation: usize,
        mut space: IterSpace,
        chain: &[Step],
    ) -> Result<()> {
        space.then(chain, VECTORS, &space.all_axes());
        space.axes = space.in_memory_order(space.all_axes(), 0);
        let axes = space.axes.len();
        space.vectorize(Edges::of_row(axes));
        self.launch_elementwise(&MAP, &space, axes, ("OPERATION", operation))
    }

    /// Broadcasts `x` to `out`, applying the post-ops. It transposes if the two are contiguous along different
    /// axes.
    pub(super) fn copy(&mut self, x: Place, out: Place, chain: &[Step]) -> Result<()> {
        if out.layout.is_empty() {
            return Ok(());
        }
        let mut space = operands(out, x.into(), []);
        space.number = real_between(x.dtype, out.dtype);
        let mut transposing = space.clone();
        transposing.add_counter([], Width::Scalar);
        transposing.add_counter([], Width::Scalar);
        transposing.then(chain, VECTORS, &transposing.all_axes());
        transposing.axes = transposing.in_memory_order(transposing.all_axes(), 0);
        let side = transposing.max_vec_len(MAX_MICRO_TILE);
        match transposing.axes.iter().position(|axis| axis.strides[1] == 1 && axis.len >= side) {
            Some(across @ 1..)
                if transposing.axes[0].strides[0] == 1 && transposing.axes[0].len >= side =>
            {
                self.transpose(transposing, across, side)
            }
            _ => self.map(CAST, with_others(space, [None; 2]), chain),
        }
    }

    fn transpose(&mut self, mut space: IterSpace, across: usize, side: usize) -> Result<()> {
        let across = space.axes.remove(across);
        let micro_tiles = [space.axes[0].len, across.len].map(|len| len.div_ceil(side));
        // A tile is counted in micro-tiles, along the contiguous axis of the output and then that of the input.
        let shapes = [(256, 8), (256, 16), (128, 8), (512, 16), (256, 4), (64, 8)];
        let options = distinct(shapes.map(|(group, width)| {
            let (group_size, needed) =
                (self.group_size(group), micro_tiles.map(usize::next_power_of_two));
            let width = needed[0].min(width).min(group_size);
            (Path::Elementwise, (group_size, [width, needed[1].min(group_size / width)]))
        }));
        let (group_size, tile) = self.choose_with(options, |(group_size, [width, height])| {
            format!("micro-tiles of side {side}, {width}×{height} per tile, groups of {group_size}")
        })?;
        let tiles = |axis: usize| axis_of(2 + axis, micro_tiles[axis].div_ceil(tile[axis]), 1);
        space.axes.splice(1..1, [across, tiles(0), tiles(1)]);
        space.set_width(1, Width::Vector(1));
        space.set_vec_len(side);
        let mut source = self.source(&TRANSPOSE, &space, group_size, true);
        source.define_all([("TILE_WIDTH", tile[0]), ("TILE_HEIGHT", tile[1])]);
        let tiles = Axis::count(&space.axes[2..]);
        self.launch(source, &space, tiles.div_ceil(group_size / (tile[0] * tile[1])), tiles);
        Ok(())
    }

    pub(super) fn fill_with_zeros(&mut self, out: Place) -> Result<()> {
        let space = operands(out, None, [Word::Constant(0.0); 2]);
        self.map(IOTA, with_index(space, &[])?, &[])
    }

    pub(super) fn eltwise_backward(&mut self, stage: &Stage, op: EltwiseBackward) -> Result<()> {
        let space = operands(stage.outputs[0], stage[op.x].into(), []);
        self.map(GRADIENT, with_others(space, [stage[op.dy].into(), None]), &stage.chain())
    }

    pub(super) fn binary(&mut self, stage: &Stage, op: Binary) -> Result<()> {
        let operation = match op.combine {
            Combine::Add => ADD,
            Combine::Sub => ADD + 1,
            Combine::Mul => ADD + 2,
            Combine::Div => ADD + 3,
            Combine::Compare(comparison) => EQUAL + comparison as usize,
        };
        let word = if stage[op.input].dtype.is_integer() { Word::Integer } else { Word::Scalar };
        let space = operands(stage.outputs[0], stage[op.input].into(), [word(op.alpha)]);
        self.map(operation, with_others(space, [stage[op.other].into(), None]), &stage.chain())
    }

    pub(super) fn select(&mut self, stage: &Stage, op: Select) -> Result<()> {
        let space = operands(stage.outputs[0], stage[op.input].into(), []);
        let others = [op.condition, op.other].map(|id| Some(stage[id]));
        self.map(SELECT, with_others(space, others), &stage.chain())
    }

    pub(super) fn iota(&mut self, stage: &Stage, op: Iota) -> Result<()> {
        let word = if op.dtype.is_integer() { Word::Integer } else { Word::Scalar };
        let mut space = operands(stage.outputs[0], None, [op.start, op.step].map(word));
        space.number = real_for(op.dtype);
        self.map(IOTA, with_index(space, &[op.len])?, &stage.chain())
    }

    pub(super) fn dropout(&mut self, stage: &Stage, op: Dropout) -> Result<()> {
        let [threshold, seed, stream] = [op.threshold, op.seed, op.stream].map(Word::Integer);
        let scalars = [Word::Scalar(op.scale), threshold, seed, stream];
        let space = operands(stage.outputs[0], stage[op.x].into(), scalars);
        let space = match op.mask {
            Some(mask) => with_others(space, [stage[mask].into(), None]),
            None => with_index(space, &stage[op.x].shape())?,
        };
        self.map(DROPOUT, space, &stage.chain())
    }
}

/// An iteration space with the output, the input and up to four scalars.
fn operands<const N: usize>(out: Place, input: Option<Place>, scalars: [Word; N]) -> IterSpace {
    let scalars = scalars.into_iter().chain([Word::Fixed(0); 4]).take(4);
    let mut space = IterSpace::over(&out.shape(), real_for(input.unwrap_or(out).dtype), scalars);
    space.write(out, VECTORS);
    space.read(input, VECTORS);
    space
}

fn with_others(mut space: IterSpace, others: [Option<Place>; 2]) -> IterSpace {
    others.into_iter().for_each(|other| _ = space.read(other, VECTORS));
    space
}

/// Adds each element's row-major index as the kernel's `OTHER` operand.
fn with_index(mut space: IterSpace, shape: &[usize]) -> Result<IterSpace> {
    space.add_counter(Layout::row_major(shape)?.strides().into_iter().enumerate(), Width::Scalar);
    space.read(None, VECTORS);
    Ok(space)
}
