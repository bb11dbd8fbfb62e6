//! Layer, RMS and group normalisation, and their gradients.

use itertools::izip;
use manymat_cpu::ops::{Function, Grid, Input, Reduction, Tile, Values, multiply_in_order};
use manymat_cpu::{Matrix, check_interrupt};

use super::Job;
use super::context::{TaskResult, part, parts};
use super::passes::Rows;
use super::post::Epilogue;
use super::space::{Space, by_stride};
use crate::problem::ops::{Id, Norm, NormBackward, NormKind, Place, Stage, Workspace};
use crate::view::Axis;
use crate::{DType, Result};

/// The gradients of the weight and the bias are first summed over at most so many segments of the rows, which threads
/// share. The segments do not depend on the number of threads, so neither do the sums.
const MAX_SEGMENTS: usize = 32;
const MIN_SEGMENT_ROWS: usize = 64;

/// A norm whose lines are the sets of elements that share their statistics.
struct Normalization<'a> {
    job: &'a Job<'a>,
    norm: Norm,
    space: Space<'a>,
    epsilon: f64,
    x: Grid,
    residual: Option<Grid>,
    weight: Option<Grid>,
}

/// For a group norm, this splits the channel axis into the groups and the channels of each.
fn arranged(norm: Norm, place: Place) -> Result<Place> {
    let NormKind::Group(groups) = norm.kind else { return Ok(place) };
    place.split(norm.axis, [groups, place.axes()[norm.axis].len / groups])
}

impl<'a> Normalization<'a> {
    fn new(job: &'a Job<'a>, norm: Norm) -> Result<Self> {
        let x = arranged(norm, job.stage[norm.x])?;
        let along = match norm.kind {
            NormKind::Group(_) => by_stride(&x, (1..x.rank()).filter(|&axis| axis != norm.axis)),
            NormKind::Layer | NormKind::Rms => [norm.axis].into_iter().collect(),
        };
        let (space, epsilon) =
            (Space::of_rows(job.context(x.dtype), &x, along), job.real(norm.epsilon));
        let mut new =
            Self { job, norm, x: space.grid(x), space, epsilon, residual: None, weight: None };
        new.residual = job.optional(norm.residual, &|place| new.grid(place))?;
        new.weight = new.per_channel(norm.weight)?;
        Ok(new)
    }

    /// The grid of a tensor that has the shape of x.
    fn grid(&self, place: Place) -> Result<Grid> {
        Ok(self.space.grid(arranged(self.norm, place)?))
    }

    /// The grid of a weight or a bias.
    fn per_channel(&self, id: Option<Id>) -> Result<Option<Grid>> {
        let Some(id) = id else { return Ok(None) };
        let (vector, x) = (self.job.stage[id], self.job.stage[self.norm.x]);
        let stride = |axis| if axis == self.norm.axis { vector.back(1).stride() } else { 0 };
        let axes = x.axes().iter().enumerate().map(|(axis, own)| Axis::new(own.len, stride(axis)));
        self.grid(vector.with_axes(axes)?).map(Some)
    }

    /// x + residual.
    fn input<'t>(&self, tile: &Tile<'t>) -> TaskResult<Values<'t>> {
        let x = tile.values(&self.x)?;
        let Some(residual) = &self.residual else { return Ok(x) };
        x.plus(tile.read(residual)?)
    }

    /// Normalises the rows by their own statistics. It also returns the reciprocal of each standard deviation as two
    /// factors, since their product may be out of range.
    fn standardized<'r>(&self, rows: Rows<'r>) -> TaskResult<(Rows<'r>, [Vec<f64>; 2])> {
        let (len, floor) = (self.space.shape[0] as f64, self.epsilon.sqrt());
        let (mut rows, [mut scales, squares]) = rows.scaled_into_range(floor)?;
        let means = |sums: Vec<f64>| Vec::from_iter(sums.into_iter().map(|sum| sum / len));
        let (mut centers, mut variances) = (vec![0.0; squares.len()], means(squares.clone()));
        if self.norm.kind != NormKind::Rms {
            // The corrected two-pass algorithm: the second mean is the rounding error of the first.
            let first_means = means(rows.sums()?);
            rows = rows.minus(first_means)?;
            (centers, variances) = (means(rows.sums()?), means(rows.sums_of_squares()?));
        }
        let reciprocal = |(variance, center, squares, scale): (f64, &f64, f64, &mut f64)| {
            let variance = variance - center * center;
            // A constant row is divided by √ε alone, which would underflow at the scale of a large row.
            if variance <= 0.0 && squares > (floor * *scale).powi(2) {
                *scale = 1.0;
            }
            (if variance < 0.0 { 0.0 } else { variance } + (floor * *scale).powi(2)).sqrt().recip()
        };
        let reciprocals =
            Vec::from_iter(izip!(variances, &centers, squares, &mut scales).map(reciprocal));
        Ok((rows.map(Function::SubMul, centers, reciprocals.clone())?, [reciprocals, scales]))
    }

    /// Normalises the rows by the given mean and variance of each.
    fn normalized<'r>(&self, rows: Rows<'r>, statistics: &[Grid; 2]) -> TaskResult<Rows<'r>> {
        let [means, variances] =
            statistics.each_ref().map(|grid| rows.with_results(|tile| tile.values(grid)?.sums()));
        let (means, variances) = (means?, variances?);
        // Halving a large mean and its row keeps their difference from overflowing.
        let scales =
            Vec::from_iter(means.iter().map(|mean| if mean.abs() < 1.0 { 1.0 } else { 0.5 }));
        let shifts = means.iter().zip(&scales).map(|(mean, scale)| -mean * scale).collect();
        let factor =
            |(variance, scale): (&f64, &f64)| ((variance + self.epsilon).sqrt() * scale).recip();
        let factors = variances.iter().zip(&scales).map(factor).collect();
        rows.map(Function::MulAdd, scales, shifts)?.times(factors)
    }
}

/// A tile of an optional operand, or the constant that stands for it.
fn read_or<'t>(tile: &Tile<'t>, grid: &Option<Grid>, absent: f64) -> TaskResult<Input<'t>> {
    grid.as_ref().map_or(Ok(absent.into()), |grid| tile.read(grid).map(Input::from))
}

pub(super) fn forward(job: &Job<'_>, norm: Norm) -> Result<()> {
    let this = Normalization::new(job, norm)?;
    let (bias, epilogue) =
        (this.per_channel(norm.bias)?, Epilogue::new(job, &|place| this.grid(place))?);
    let second = job.stage.outputs.get(1).map(|&place| this.grid(place)).transpose()?;
    let statistics = norm.statistics.map(|ids| ids.map(|id| this.grid(job.broadcast(id)?)));
    let statistics =
        statistics.map(|[mean, variance]| Ok::<_, crate::Error>([mean?, variance?])).transpose()?;
    Ok(this.space.for_each_rows(&|tile| this.input(tile), &|rows| {
        let rows = match &statistics {
            Some(statistics) => this.normalized(rows, statistics)?,
            None => this.standardized(rows)?.0,
        };
        rows.finish(&|tile, mut values| {
            if this.weight.is_some() || bias.is_some() {
                values = values
                    .mul_add(read_or(tile, &this.weight, 1.0)?, read_or(tile, &bias, -0.0)?)?;
            }
            let Some(second) = &second else { return epilogue.finish(tile, values) };
            // A post-op may read the first output, so that is written last.
            tile.write(second, epilogue.apply(tile, Values::of(values.matrix()))?.matrix())?;
            tile.write(&epilogue.out, values.matrix())
        })
    })?)
}

/// Reserves the sums over each segment of rows, as [segment, channel], for each gradient that follows that of x.
pub(super) fn partial_sums(
    stage: &Stage,
    norm: Norm,
    workspace: &mut Workspace,
) -> Result<Vec<Place>> {
    let x = stage[norm.x];
    let channels = x.axes()[norm.axis].len;
    let segments = (x.layout.len() / channels.max(1) / MIN_SEGMENT_ROWS).clamp(1, MAX_SEGMENTS);
    let dtype = if x.dtype == DType::F64 { DType::F64 } else { DType::F32 };
    stage.outputs[1..].iter().map(|_| workspace.take(dtype, &[segments, channels])).collect()
}

/// Adds the sum of the columns of `terms` to a tile that has one line.
fn accumulate(tile: &Tile<'_>, sums: &Grid, terms: Matrix<'_>) -> TaskResult {
    let (total, ones) =
        (tile.read(sums)?.packed()?, tile.block.tabulate([terms.cols(), 1], |_, _| 1.0)?);
    multiply_in_order(total, 1.0, terms, ones, 1.0)?;
    tile.write(sums, total)
}

/// With x̂ the standardised row and g = dy·weight, dx = (g − mean(g) − x̂·mean(g·x̂)) / deviation. An RMS norm leaves
/// out mean(g).
pub(super) fn backward(
    job: &Job<'_>,
    NormBackward { forward: norm, dy }: NormBackward,
) -> Result<()> {
    let this = Normalization::new(job, norm)?;
    let Space { context, shape: [channels, lines], tile: [_, tile_lines], .. } = this.space;
    let (dy, dx) = (this.grid(job.stage[dy])?, this.grid(job.out())?);
    let partials = partial_sums(job.stage, norm, &mut { job.workspace })?;
    let sums = Vec::from_iter(partials.iter().map(|&place| context.rows(place)));
    for &place in &partials {
        let space = Space::elementwise(context, &[place]);
        let grid = space.grid(place);
        space
            .for_each(&|tile| tile.write(&grid, tile.block.tabulate(tile.shape(), |_, _| 0.0)?))?;
    }

    let differentiate = |rows: Rows<'_>, segment: usize| {
        let (rows, [reciprocals, scales]) = this.standardized(rows)?;
        let totals = rows.fold(Reduction::Dot, &|tile, x| {
            let g = tile.values(&dy)?.times(read_or(tile, &this.weight, 1.0)?)?.contiguous()?;
            Ok([g.sums()?, g.reduce(Reduction::Dot, x.matrix())?].concat())
        })?;
        let (of_g, along_x) = totals.split_at(rows.count());
        let center =
            |sum: &f64| if norm.kind == NormKind::Rms { 0.0 } else { sum / channels as f64 };
        let centers = Vec::from_iter(of_g.iter().map(center));
        let slopes = Vec::from_iter(along_x.iter().map(|sum| -sum / channels as f64));
        rows.finish(&|tile, x| {
            let (dy, of_segment) =
                (tile.read(&dy)?.contiguous()?, tile.with_lines(segment..segment + 1));
            if let Some(of_weight) = sums.first() {
                accumulate(&of_segment, of_weight, Values::of(dy).times(x.matrix())?.matrix())?;
            }
            if let Some(of_bias) = sums.get(1) {
                accumulate(&of_segment, of_bias, dy)?;
            }
            let g = Values::of(dy).times(read_or(tile, &this.weight, 1.0)?)?;
            let gradient = x.mul_add(&slopes, g.matrix())?.sub_mul(&centers, &reciprocals)?;
            tile.write(&dx, gradient.times(&scales)?.matrix())
        })
    };
    let Some(segments) = partials.first().map(|place| place.back(2).len) else {
        return Ok(this
            .space
            .for_each_rows(&|tile| this.input(tile), &|rows| differentiate(rows, 0))?);
    };
    let segment_lines = lines.div_ceil(segments);
    context.run(segments, (2 * segment_lines).saturating_mul(channels), &|block, segment| {
        parts(part(lines, segment_lines, segment), tile_lines).try_for_each(|lines| {
            let _scope = block.scope();
            check_interrupt()?;
            differentiate(this.space.rows(block, lines, &|tile| this.input(tile))?, segment)
        })
    })?;

    for (partial, &output) in partials.into_iter().zip(&job.stage.outputs[1..]) {
        let space = Space::of_rows(context, &partial, [0].into_iter().collect());
        let (partial, output) = (space.grid(partial), space.grid(output.unsqueezed(0)?));
        space.for_each_rows(&|tile| tile.values(&partial), &|rows| {
            rows.write_results(&output, &rows.sums()?)
        })?;
    }
    Ok(())
}
