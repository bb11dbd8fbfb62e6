//! Reductions, softmaxes and quantisation, which work along an axis.

use manymat_cpu::Matrix;
use manymat_cpu::ops::Input::{self, Constant, Own};
use manymat_cpu::ops::{Element, Function, Grid, Reduction, Tile, Values};

use super::Job;
use super::context::TaskResult;
use super::passes::Rows;
use super::post::Epilogue;
use super::space::Space;
use crate::Result;
use crate::problem::ops::{self, DynamicQuant, Place, Reduce, Softmax, SoftmaxBackward};

impl<'a> Job<'a> {
    /// The space of the rows of `x` along `axis`.
    fn along(&self, x: Place, axis: usize) -> Space<'a> {
        Space::of_rows(self.context(x.dtype), &x, [axis].into_iter().collect())
    }
}

pub(super) fn reduce(job: &Job<'_>, Reduce { x, axis, reduction }: Reduce) -> Result<()> {
    let space = job.along(job.stage[x], axis);
    let (x, epilogue) = (
        space.grid(job.stage[x]),
        Epilogue::new(job, &|place| Ok(space.grid(place.unsqueezed(axis)?)))?,
    );
    Ok(space.for_each_rows(&|tile| tile.values(&x), &|rows| {
        let results = match reduction {
            Some(ops::Reduction::Sum) => rows.sums()?,
            Some(ops::Reduction::Prod) => rows.reduce(Reduction::Product, 1.0)?,
            Some(ops::Reduction::Min) => {
                rows.reduce(Reduction::Max, -1.0)?.into_iter().map(|it| -it).collect()
            }
            Some(ops::Reduction::Max) => rows.reduce(Reduction::Max, 1.0)?,
            None => {
                let indices = Vec::from_iter(argmax(&rows)?.into_iter().map(|index| index as i64));
                return rows.with_results(|tile| tile.write_words(&epilogue.out, &indices));
            }
        };
        rows.with_results(|tile| {
            epilogue.finish(
                tile,
                Values::in_place(tile.block.tabulate(tile.shape(), |_, row| results[row])?),
            )
        })
    })?)
}

fn argmax(rows: &Rows<'_>) -> TaskResult<Vec<f64>> {
    let maxima = rows.reduce(Reduction::Max, 1.0)?;
    rows.fold(Reduction::Find, &|tile, values| {
        let within = values.reduce(Reduction::Find, &maxima)?;
        Ok(within.into_iter().map(|index| index + tile.along.start as f64).collect())
    })
}

/// Adds a float mask to `scores`, or makes them −∞ where a u8 mask is zero. `mask` was read from `grid`.
pub(super) fn apply_mask<'a>(
    scores: Values<'a>,
    grid: &Grid,
    mask: Matrix<'a>,
) -> TaskResult<Values<'a>> {
    if grid.element() == Element::U8 {
        scores.keep_where(mask, f64::NEG_INFINITY)
    } else {
        scores.plus(mask)
    }
}

pub(super) fn softmax(job: &Job<'_>, kind: Softmax) -> Result<()> {
    let (space, scale) = (job.along(job.stage[kind.x], kind.axis), job.real(kind.scale));
    let grid = |place| Ok(space.grid(place));
    let (x, mask) = (space.grid(job.stage[kind.x]), job.optional(kind.mask, &grid)?);
    let epilogue = Epilogue::new(job, &grid)?;
    Ok(space.for_each_rows(
        &|tile| {
            let scores = tile.values(&x)?.times(scale)?;
            let Some(mask) = &mask else { return Ok(scores) };
            apply_mask(scores, mask, tile.read(mask)?)
        },
        &|rows| {
            // A row that is masked out is not shifted, so its weights are zero.
            let shift = |max: f64| if max == f64::NEG_INFINITY { 0.0 } else { max };
            let shifts = rows.reduce(Reduction::Max, 1.0)?.into_iter().map(shift).collect();
            let rows = match kind.is_log {
                true => log_normalized(rows.minus(shifts)?)?,
                false => {
                    let weights = rows.map(Function::Exp, shifts, Vec::new())?;
                    let factor = |sum: f64| if sum == 0.0 { 0.0 } else { sum.recip() };
                    let factors = weights.sums()?.into_iter().map(factor).collect();
                    weights.times(factors)?
                }
            };
            rows.finish(&|tile, values| epilogue.finish(tile, values))
        },
    )?)
}

/// Subtracts their log-sum-exp from rows whose maximum is zero.
fn log_normalized(rows: Rows<'_>) -> TaskResult<Rows<'_>> {
    // The term of a maximum is one, which would absorb small terms, so those are counted separately.
    let sums = rows.fold(Reduction::Dot, &|_, values| {
        let is_max = Values::of(values.matrix()).map(Function::Equal, &[Own, Constant(0.0)])?;
        let others =
            values.map(Function::Exp, &[Own, Constant(0.0)])?.add_product(-1.0, is_max.matrix())?;
        Ok([is_max.sums()?, others.sums()?].concat())
    })?;
    let (ones, others) = sums.split_at(rows.count());
    let log_sum = |(ones, others): (&f64, &f64)| {
        if ones + others == 0.0 { 0.0 } else { (ones - 1.0 + others).ln_1p() }
    };
    rows.minus(ones.iter().zip(others).map(log_sum).collect())
}

pub(super) fn softmax_backward(job: &Job<'_>, kind: SoftmaxBackward) -> Result<()> {
    let (space, scale) = (job.along(job.stage[kind.y], kind.axis), job.real(kind.scale));
    let [y, dy, dx] =
        [job.stage[kind.y], job.stage[kind.dy], job.out()].map(|place| space.grid(place));
    Ok(space.for_each_rows(&|tile| tile.values(&dy), &|rows| {
        let totals = match kind.is_log {
            true => rows.sums()?,
            false => {
                rows.fold(Reduction::Dot, &|tile, dy| dy.reduce(Reduction::Dot, tile.read(&y)?))?
            }
        };
        rows.finish(&|tile, dy| {
            let gradient = match kind.is_log {
                true => {
                    let probabilities =
                        tile.values(&y)?.map(Function::Exp, &[Own, Constant(0.0)])?;
                    dy.add_product(
                        probabilities.matrix(),
                        &Vec::from_iter(totals.iter().map(|total| -total)),
                    )?
                }
                false => dy.sub_mul(&totals, tile.read(&y)?)?,
            };
            tile.write(&dx, gradient.times(scale)?.matrix())
        })
    })?)
}

pub(super) fn dynamic_quant(job: &Job<'_>, DynamicQuant { x }: DynamicQuant) -> Result<()> {
    let space = job.along(job.stage[x], job.stage[x].rank() - 1);
    let [x, out, scales] =
        [job.stage[x], job.out(), job.stage.outputs[1]].map(|place| space.grid(place));
    Ok(space.for_each_rows(&|tile| tile.values(&x), &|rows| quantize(rows, &out, &scales))?)
}

/// Writes the rows as i8 to `out`, and the scale of each to `scales_out`.
pub(super) fn quantize(rows: Rows<'_>, out: &Grid, scales_out: &Grid) -> TaskResult {
    const MAX_LEVEL: f64 = 127.0;
    let scales = Vec::from_iter(
        rows.reduce(Reduction::MaxMagnitude, 0.0)?.into_iter().map(|it| it / MAX_LEVEL),
    );
    rows.write_results(scales_out, &scales)?;
    rows.finish(&|tile: &Tile<'_>, values| {
        let is_double = tile.block.format().is_double;
        // Dividing by NaN gives a level of zero.
        let divisor = |&scale: &f64| {
            if scale > 0.0 && (is_double || scale as f32 > 0.0) { scale } else { f64::NAN }
        };
        let divisors = Vec::from_iter(scales.iter().map(divisor));
        let levels =
            values.map(Function::Quantize, &[Own, Input::from(&divisors), Constant(0.0)])?;
        // Only a subnormal scale is coarse enough to need the clamp.
        tile.write(
            out,
            levels
                .map(Function::Clamp, &[Own, Constant(-MAX_LEVEL), Constant(MAX_LEVEL)])?
                .matrix(),
        )
    })
}
