//! Algorithms that make several passes over each row, such as a softmax or a norm.
//!
//! Short rows are read once, and stay in cache. Long ones are read again for each pass, tile by tile, and the earlier
//! elementwise steps are repeated on each tile. Threads then share the tiles of a row.

use std::ops::Range;
use std::sync::OnceLock;

use manymat_cpu::ops::{Function, Grid, Input, Reduction, Tile, Values};
use manymat_cpu::{Block, check_interrupt};

use super::context::{TaskResult, part, parts};
use super::space::Space;

/// The tiles of a long row are reduced in at most so many parts, which are combined in order.
const MAX_PARTS: usize = 64;
/// A row is used as it is if its sum of squares is in this range, which is far from the ends of the range of `f32`.
const SAFE_SQUARES: Range<f64> = 1e-15..1e30;

/// Reads a tile of the rows.
pub(in crate::cpu) type Source<'a> =
    &'a (dyn for<'t> Fn(&Tile<'t>) -> TaskResult<Values<'t>> + Sync);
/// Something that is done with each tile of the rows and its current values.
pub(in crate::cpu) type Pass<'a, R = ()> =
    &'a (dyn for<'t> Fn(&Tile<'t>, Values<'t>) -> TaskResult<R> + Sync);

/// A function of the values and of two numbers for each row.
type Step = (Function, [Vec<f64>; 2]);

/// Some rows, with their values after the steps so far.
pub(in crate::cpu) enum Rows<'a> {
    Resident(Tile<'a>, Values<'a>),
    Streamed(Stream<'a>),
}

pub(in crate::cpu) struct Stream<'a> {
    space: &'a Space<'a>,
    lines: Range<usize>,
    source: Source<'a>,
    steps: Vec<Step>,
}

impl Space<'_> {
    /// Runs `task` on all rows, a tile's worth at a time.
    pub(in crate::cpu) fn for_each_rows(
        &self,
        source: Source<'_>,
        task: &(dyn Fn(Rows<'_>) -> TaskResult + Sync),
    ) -> TaskResult {
        let [down, across] = self.tile_counts();
        self.context.run(across, down.saturating_mul(self.tile_cycles()), &|block, index| {
            task(self.rows(block, part(self.shape[1], self.tile[1], index), source)?)
        })
    }

    /// The rows at `lines`, which are at most as many as a tile has.
    pub(super) fn rows<'a>(
        &'a self,
        block: &'a Block,
        lines: Range<usize>,
        source: Source<'a>,
    ) -> TaskResult<Rows<'a>> {
        if self.shape[0] > self.tile[0] {
            return Ok(Rows::Streamed(Stream { space: self, lines, source, steps: Vec::new() }));
        }
        let tile = Tile { block, along: 0..self.shape[0], lines };
        let values = source(&tile)?.contiguous()?;
        Ok(Rows::Resident(tile, values))
    }
}

fn after<'a>(values: Values<'a>, (function, [b, c]): &Step) -> TaskResult<Values<'a>> {
    let inputs = [Input::Own, b.into(), c.into()];
    values.map(*function, &inputs[..if c.is_empty() { 2 } else { 3 }])
}

impl Stream<'_> {
    fn visit<R>(&self, block: &Block, along: Range<usize>, pass: Pass<'_, R>) -> TaskResult<R> {
        let (_scope, tile) = (block.scope(), Tile { block, along, lines: self.lines.clone() });
        pass(&tile, self.steps.iter().try_fold((self.source)(&tile)?.contiguous()?, after)?)
    }

    fn fold(&self, reduction: Reduction, pass: Pass<'_, Vec<f64>>) -> TaskResult<Vec<f64>> {
        let Space { context, shape: [len, _], tile: [tile_len, _], .. } = *self.space;
        let part_tiles = len.div_ceil(tile_len).div_ceil(MAX_PARTS);
        let combine = |totals: Vec<f64>, more: Vec<f64>| match totals.is_empty() {
            true => more,
            false => totals
                .into_iter()
                .zip(more)
                .map(|(total, more)| reduction.combine(total, more))
                .collect(),
        };
        let results = vec![OnceLock::new(); len.div_ceil(part_tiles * tile_len)];
        context.run(
            results.len(),
            part_tiles.saturating_mul(self.space.tile_cycles()),
            &|block, index| {
                let mut totals = Vec::new();
                for along in parts(part(len, part_tiles * tile_len, index), tile_len) {
                    check_interrupt()?;
                    totals = combine(totals, self.visit(block, along, pass)?);
                }
                results[index].get_or_init(|| totals);
                Ok(())
            },
        )?;
        Ok(results.into_iter().filter_map(OnceLock::into_inner).fold(Vec::new(), combine))
    }
}

impl Rows<'_> {
    /// The number of rows.
    pub(in crate::cpu) fn count(&self) -> usize {
        match self {
            Self::Resident(Tile { lines, .. }, _) | Self::Streamed(Stream { lines, .. }) => {
                lines.len()
            }
        }
    }

    /// Replaces the values with `function` of themselves and of each row's number in `b` and in `c`, which may be empty.
    pub(super) fn map(self, function: Function, b: Vec<f64>, c: Vec<f64>) -> TaskResult<Self> {
        let step = (function, [b, c]);
        match self {
            Self::Resident(tile, values) => Ok(Self::Resident(tile, after(values, &step)?)),
            Self::Streamed(mut stream) => {
                stream.steps.push(step);
                Ok(Self::Streamed(stream))
            }
        }
    }

    /// Multiplies each row by its factor.
    pub(super) fn times(self, factors: Vec<f64>) -> TaskResult<Self> {
        let shifts = vec![0.0; factors.len()];
        self.map(Function::SubMul, shifts, factors)
    }

    /// Subtracts its shift from each row.
    pub(super) fn minus(self, shifts: Vec<f64>) -> TaskResult<Self> {
        let factors = vec![1.0; shifts.len()];
        self.map(Function::SubMul, shifts, factors)
    }

    /// Combines the lists that `pass` gives for the tiles, entry by entry. It leaves the values unchanged.
    pub(in crate::cpu) fn fold(
        &self,
        reduction: Reduction,
        pass: Pass<'_, Vec<f64>>,
    ) -> TaskResult<Vec<f64>> {
        match self {
            Self::Resident(tile, values) => {
                let _scope = tile.block.scope();
                pass(tile, Values::of(values.matrix()))
            }
            Self::Streamed(stream) => stream.fold(reduction, pass),
        }
    }

    /// The `reduction` of each row, with a constant as its second argument.
    pub(super) fn reduce(&self, reduction: Reduction, other: f64) -> TaskResult<Vec<f64>> {
        self.fold(reduction, &|_, values| values.reduce(reduction, other))
    }

    pub(super) fn sums(&self) -> TaskResult<Vec<f64>> {
        self.reduce(Reduction::Dot, 1.0)
    }

    pub(super) fn sums_of_squares(&self) -> TaskResult<Vec<f64>> {
        self.fold(Reduction::Dot, &|_, values| values.reduce(Reduction::Dot, Input::Own))
    }

    /// Scales each row whose squares would overflow or underflow by a power of two, which is exact. Magnitudes far
    /// below `floor` do not matter. It also returns the scale of each row, and then its sum of squares.
    pub(in crate::cpu) fn scaled_into_range(self, floor: f64) -> TaskResult<(Self, [Vec<f64>; 2])> {
        let is_safe = |squares: &f64| SAFE_SQUARES.contains(&(squares + floor * floor));
        let squares = self.sums_of_squares()?;
        if squares.iter().all(is_safe) {
            return Ok((self, [vec![1.0; squares.len()], squares]));
        }
        let format = match &self {
            Self::Resident(tile, _) => tile.block.format(),
            Self::Streamed(stream) => stream.space.context.format,
        };
        let limit = if format.is_double { f64::MAX_EXP } else { f32::MAX_EXP } - 2;
        let scale = |(largest, squares): (f64, f64)| match is_safe(&squares) {
            true => 1.0,
            false => libm::ldexp(1.0, -libm::ilogb(largest.max(floor)).clamp(-limit, limit)),
        };
        let scales = Vec::from_iter(
            self.reduce(Reduction::MaxMagnitude, 0.0)?.into_iter().zip(squares).map(scale),
        );
        let rows = self.times(scales.clone())?;
        let squares = rows.sums_of_squares()?;
        Ok((rows, [scales, squares]))
    }

    /// The last pass, which may overwrite the values.
    pub(super) fn finish(self, pass: Pass<'_>) -> TaskResult {
        match self {
            Self::Resident(tile, values) => pass(&tile, values),
            Self::Streamed(stream) => {
                let Space { context, shape: [len, _], tile: [tile_len, _], .. } = *stream.space;
                context.run(len.div_ceil(tile_len), stream.space.tile_cycles(), &|block, index| {
                    stream.visit(block, part(len, tile_len, index), pass)
                })
            }
        }
    }

    /// Runs `task` on a tile that has one element for each row.
    pub(in crate::cpu) fn with_results<R>(&self, task: impl FnOnce(&Tile<'_>) -> R) -> R {
        match self {
            Self::Resident(tile, _) => task(&tile.with_along(0..1)),
            Self::Streamed(Stream { space, lines, .. }) => task(&Tile {
                block: &Block::new(space.context.format, 1, 1),
                along: 0..1,
                lines: lines.clone(),
            }),
        }
    }

    /// Writes a number for each row to `grid`, whose lines have one element.
    pub(in crate::cpu) fn write_results(&self, grid: &Grid, results: &[f64]) -> TaskResult {
        self.with_results(|tile| {
            tile.write(grid, tile.block.tabulate(tile.shape(), |_, row| results[row])?)
        })
    }
}
