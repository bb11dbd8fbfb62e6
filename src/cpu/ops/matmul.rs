//! Dense products with their epilogues, blocked as in Goto's algorithm.
//!
//! A task has a tile of the result, with the output channels in the lanes. It converts and packs one panel of each
//! factor at a time. The sums are always divided at the same depths, so a row's results do not depend on how many other
//! rows there are, and a batch that shares B is folded into the rows.

use std::ops::Range;

use manymat_cpu::elementwise::fill;
use manymat_cpu::ops::{Function, Grid, Input, Tile, Values, multiply_in_order};
use manymat_cpu::{Matrix, check_interrupt};

use super::Job;
use super::context::{TaskResult, part, parts, shifted};
use super::passes::Rows;
use super::post::Epilogue;
use super::rows::quantize;
use crate::Result;
use crate::problem::ops::{Id, Matmul};
use crate::view::Axis;

/// The depth of a panel. So many products of 8-bit factors have an exact sum in `f32`, even with zero points.
const PANEL_DEPTH: usize = 128;
/// The channels and the rows of a tile, in order of preference. Later ones give more threads a share of a small product.
const TILES: [[usize; 2]; 3] = [[192, 256], [64, 256], [64, 64]];
const MIN_TASKS: usize = 16;
/// For up to so many rows, B is used only once, so it is not worth packing.
const MAX_UNPACKED_ROWS: usize = 4;
/// The most elements of a tile that has whole rows, unless one row has more.
const MAX_WHOLE_ROWS_ELEMENTS: usize = 1 << 17;
/// The epilogue takes about so many elements at a time, which stay in the L1 cache.
const EPILOGUE_ELEMENTS: usize = 4096;

struct Factors {
    /// A and B, as lines along their last axis.
    grids: [Grid; 2],
    zero_points: [f64; 2],
    depth: usize,
    is_integer: bool,
}

impl Factors {
    fn panel<'a>(&self, factor: usize, tile: &Tile<'a>, is_reused: bool) -> TaskResult<Matrix<'a>> {
        let (given, zero_point) = (tile.read(&self.grids[factor])?, self.zero_points[factor]);
        match zero_point == 0.0 {
            true if is_reused => given.packed(),
            true => given.contiguous(),
            false => Ok(Values::of(given).plus(-zero_point)?.matrix()),
        }
    }

    /// A tile of A·B. The rows of its B are the lines from `first_of_b` on.
    fn product<'a>(&self, tile: &Tile<'a>, first_of_b: usize) -> TaskResult<Matrix<'a>> {
        let (block, sums) = (tile.block, tile.block.padded_matrix(tile.shape())?);
        let multiply = |c: Matrix<'a>, terms: Range<usize>, beta: f64| {
            let _scope = block.scope();
            check_interrupt()?;
            let of_b = tile.with_lines(shifted(&terms, first_of_b));
            let b = self.panel(1, &of_b, tile.lines.len() > MAX_UNPACKED_ROWS)?;
            multiply_in_order(c, 1.0, b, self.panel(0, &tile.with_along(terms), false)?, beta)
        };
        multiply(sums, 0..self.depth.min(PANEL_DEPTH), 0.0)?;
        let mut later_panels = parts(PANEL_DEPTH..self.depth, PANEL_DEPTH);
        if !self.is_integer || self.depth <= 2 * PANEL_DEPTH {
            return later_panels.try_for_each(|terms| multiply(sums, terms, 1.0)).map(|()| sums);
        }
        // A longer sum of integers stays exact as its rounded value and the sum of the rounding errors.
        let (errors, addend) =
            (block.padded_matrix(tile.shape())?, block.padded_matrix(tile.shape())?);
        fill(errors, 0.0);
        for terms in later_panels {
            multiply(addend, terms, 0.0)?;
            Values::in_place(errors)
                .map(Function::AddSumError, &[sums.into(), addend.into(), Input::Own])?;
            Values::in_place(sums).plus(addend)?;
        }
        Ok(Values::in_place(sums).plus(errors)?.matrix())
    }
}

pub(super) fn run(job: &Job<'_>, kind: Matmul) -> Result<()> {
    let (stage, out, shape) = (job.stage, job.out(), job.out().shape());
    let (batch, [rows, channels]) =
        (&shape[..shape.len() - 2], [2, 1].map(|back| out.back(back).len));
    let (context, depth) = (job.context(stage[kind.a].dtype), stage[kind.a].back(1).len);
    let batched = |id: Id, matrix: [usize; 2]| stage.broadcast(id, &[batch, &matrix].concat());
    let (a, b) = (batched(kind.a, [rows, depth])?, batched(kind.b, [depth, channels])?);
    let (grids, zero_points) =
        ([a, b].map(|place| context.rows(place)), kind.zero_points.map(|id| job.real(id)));
    let factors = Factors { grids, zero_points, depth, is_integer: a.dtype.is_integer() };

    let grid = |place| Ok(context.rows(place));
    let (alpha, epilogue, bias) =
        (job.real(kind.alpha), Epilogue::new(job, &grid)?, job.optional(kind.bias, &grid)?);
    let scales =
        Vec::from_iter(kind.scales.into_iter().flatten().map(|id| context.rows(stage[id])));
    let addend = kind
        .addend
        .map(|(beta, c)| (job.real(beta), context.rows(stage[c])))
        .filter(|(beta, _)| *beta != 0.0);
    let row_scales = stage.outputs.get(1).map(|&place| context.rows(place));
    let finish = |tile: Tile<'_>, sums: Matrix<'_>| {
        let mut values = Values::in_place(sums);
        for scales in scales.iter().filter(|_| alpha != 0.0) {
            values = values.times(tile.read(scales)?)?;
        }
        values = match &bias {
            Some(bias) => values.mul_add(alpha, tile.read(bias)?)?,
            None => values.times(alpha)?,
        };
        if let Some((beta, c)) = &addend {
            values = values.add_product(*beta, tile.read(c)?)?;
        }
        let Some(row_scales) = &row_scales else { return epilogue.finish(&tile, values) };
        let values = epilogue.apply(&tile, values)?;
        quantize(Rows::Resident(tile, values), &epilogue.out, row_scales)
    };

    // A group is the consecutive items that share one B.
    let batch_axes = &b.axes()[..batch.len()];
    let shared = batch_axes.iter().rev().take_while(|axis| axis.len == 1 || axis.stride() == 0);
    let group_items: usize = shared.map(|axis| axis.len).product();
    let (groups, group_rows) = (Axis::count(batch_axes) / group_items, group_items * rows);
    let counts =
        |[len, lines]: [usize; 2]| [channels.div_ceil(len).max(1), group_rows.div_ceil(lines)];
    let tile = match row_scales {
        Some(_) => {
            [channels.max(1), (MAX_WHOLE_ROWS_ELEMENTS / channels.max(1)).clamp(1, TILES[2][1])]
        }
        None => {
            let has_enough =
                |tile: &[usize; 2]| groups * counts(*tile).iter().product::<usize>() >= MIN_TASKS;
            TILES.into_iter().find(has_enough).unwrap_or(TILES[2])
        }
    };
    let ([down, across], tile_len) = (counts(tile), tile[0]);
    let tile_rows = group_rows.div_ceil(across).next_multiple_of(MAX_UNPACKED_ROWS).min(tile[1]);
    let across = group_rows.div_ceil(tile_rows);
    let results = tile_len.min(channels).max(16) * (tile_rows + 8);
    let cycles = results.saturating_mul(depth + 32) / (2 * context.format.vector_lanes()) + 1000;
    Ok(context.run(groups * down * across, cycles, &|block, index| {
        let (group, within) = (index / (down * across), index % (down * across));
        let lines = shifted(&part(group_rows, tile_rows, within / down), group * group_rows);
        let tile = Tile { block, along: part(channels, tile_len, within % down), lines };
        let sums = match alpha == 0.0 {
            true => block.tabulate(tile.shape(), |_, _| 0.0)?,
            false => factors.product(&tile, group * group_items * depth)?,
        };
        parts(0..tile.lines.len(), (EPILOGUE_ELEMENTS / tile_len).max(1)).try_for_each(|lines| {
            let _scope = block.scope();
            finish(tile.with_lines(shifted(&lines, tile.lines.start)), sums.part(.., lines))
        })
    })?)
}
