//! Products with block-sparse weights, with a token in each lane.

use manymat_cpu::check_interrupt;
use manymat_cpu::ops::{SparseBlocks, Tile, Values, multiply_sparse};

use super::Job;
use super::context::{part, parts, row_major};
use super::post::Epilogue;
use crate::problem::ops::SparseMatmul;
use crate::view::Axis;
use crate::{DType, Result};

const TILE_TOKENS: usize = 32;
/// A task transposes its tokens once for so many output channels.
const TASK_CHANNELS: usize = 512;
/// It converts the weights of so many channels at a time. This is a multiple of the channels of every block.
const TILE_CHANNELS: usize = 64;

pub(super) fn run(job: &Job<'_>, kind: SparseMatmul) -> Result<()> {
    let (stage, [channels, depth]) = (job.stage, kind.shape);
    let (x, values) = (stage[kind.x], stage[kind.values]);
    // The sums of 8-bit factors fit an i32, so they are exact in f64.
    let context = job.context(if x.dtype.is_integer() { DType::F64 } else { x.dtype });
    let (tokens, shape @ [outputs, inputs]) =
        (Axis::count(&x.axes()[..x.rank() - 1]), [1, 2].map(|back| values.back(back).len));
    let [starts, columns, weights] = [kind.starts, kind.columns, kind.values]
        .map(|id| context.grid(stage[id], &row_major(0..stage[id].rank()), &[]));
    let grid = |place| Ok(context.rows(place));
    let (x, zero_point, epilogue) =
        (context.rows(x), job.real(kind.zero_point), Epilogue::new(job, &grid)?);
    let (bias, scales) = (job.optional(kind.bias, &grid)?, job.optional(kind.scales, &grid)?);
    let is_bias_first = kind.bias.is_some_and(|bias| stage[bias].dtype.is_integer());

    let down = channels.div_ceil(TASK_CHANNELS);
    let cycles = (values.layout.len() / down + depth + TASK_CHANNELS) * TILE_TOKENS
        / context.format.vector_lanes();
    Ok(context.run(down * tokens.div_ceil(TILE_TOKENS), cycles, &|block, index| {
        let of_x = Tile { block, along: 0..depth, lines: part(tokens, TILE_TOKENS, index / down) };
        let mut x = Values::of(of_x.read(&x)?.t()).contiguous()?;
        if zero_point != 0.0 {
            x = x.plus(-zero_point)?;
        }
        parts(part(channels, TASK_CHANNELS, index % down), TILE_CHANNELS).try_for_each(|along| {
            let _scope = block.scope();
            check_interrupt()?;
            let vector = |along| Tile { block, along, lines: 0..1 };
            let starts = vector(along.start / outputs..along.end / outputs + 1).words(&starts)?;
            let [first, end] = [0, starts.len() - 1].map(|at| starts[at] as usize);
            let columns = vector(first..end).words(&columns)?;
            let values = vector(first * outputs * inputs..end * outputs * inputs)
                .read(&weights)?
                .contiguous()?;
            let sums = block.padded_matrix([of_x.lines.len(), along.len()])?;
            multiply_sparse(
                sums,
                x.matrix(),
                &SparseBlocks { shape, starts: &starts, columns: &columns, values },
            );

            let (tile, mut values) = (of_x.with_along(along), Values::of(sums.t()).contiguous()?);
            let bias = bias.as_ref().map(|bias| tile.read(bias)).transpose()?;
            if let Some(bias) = bias.filter(|_| is_bias_first) {
                values = values.plus(bias)?;
            }
            if let Some(scales) = &scales {
                values = values.times(tile.read(scales)?)?;
            }
            if let Some(bias) = bias.filter(|_| !is_bias_first) {
                values = values.plus(bias)?;
            }
            epilogue.finish(&tile, values)
        })
    })?)
}
