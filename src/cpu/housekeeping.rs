//! Copies and other elementwise updates, dot products, norms and the search of a status, on the operators' kernels.
//!
//! Those kernels are real, so a complex tensor is taken as two real ones, or as one with a further axis.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrayvec::ArrayVec;
use manymat_cpu::elementwise::fill;
use manymat_cpu::ops::{Grid, Reduction, Tile, Values};
use manymat_cpu::{check_interrupt, uninterrupted};
use manymat_device::InstructionSet;

use super::ops::context::{AxisList, Context, TaskResult, part};
use super::ops::elementwise::cast;
use super::ops::space::{Space, by_stride};
use crate::problem::blas::Update;
use crate::problem::call::{Chunk, Slot};
use crate::problem::ops::Place;
use crate::view::Axis;
use crate::{DType, Layout, Result, c64};

/// An update checks for an interrupt between matrices, after about so many elements.
const UNINTERRUPTED_ELEMENTS: usize = 1 << 24;

/// The real parts of a tensor, and then its imaginary parts if it has any.
fn parts(place: Place) -> Result<ArrayVec<Place, 2>> {
    if !place.dtype.is_complex() {
        return Ok([place].into_iter().collect());
    }
    let axes = place.axes().iter().map(|axis| Axis::new(axis.len, axis.stride().wrapping_mul(2)));
    let real =
        Place { dtype: place.dtype.real(), offset: 2 * place.offset, ..place.with_axes(axes)? };
    Ok([real, Place { offset: real.offset + 1, ..real }].into())
}

/// One part of the result of an update: a constant, plus multiples of some parts of X and Y.
struct Combination {
    constant: f64,
    terms: ArrayVec<(f64, Grid), 4>,
}

impl Combination {
    fn evaluate<'a>(&self, tile: &Tile<'a>) -> TaskResult<Values<'a>> {
        let Some(((factor, first), others)) = self.terms.split_first() else {
            let matrix = tile.block.padded_matrix(tile.shape())?;
            fill(matrix, self.constant);
            return Ok(Values::in_place(matrix));
        };
        let first = tile.values(first)?.mul_add(*factor, self.constant)?;
        others
            .iter()
            .try_fold(first, |sum, (factor, grid)| sum.add_product(*factor, tile.read(grid)?))
    }
}

/// Updates Y from X, which is conjugated if `is_conjugated`. Their last two axes are those of a matrix.
pub(crate) fn update(
    kind: Update,
    scalars: [c64; 2],
    [x, y]: [Place; 2],
    is_conjugated: bool,
    set: InstructionSet,
    chunk: &Chunk<'_>,
) -> Result<()> {
    let context = Context::new(chunk, set, y.dtype);
    // Without a batch axis, this is the whole of the one matrix.
    let (len, item_len) = (y.axes()[0].len, Axis::count(&y.axes()[1..]));
    let step = if y.rank() > 2 { UNINTERRUPTED_ELEMENTS.div_ceil(item_len) } else { len };
    (0..len.div_ceil(step)).try_for_each(|index| {
        check_interrupt()?;
        let items = part(len, step, index);
        let places = [x, y].map(|place| place.stepped(0, items.start, items.len(), 1));
        uninterrupted(|| update_all(context, kind, scalars, places, is_conjugated))
    })
}

fn update_all(
    context: Context<'_>,
    kind: Update,
    [alpha, beta]: [c64; 2],
    [x, y]: [Place; 2],
    is_conjugated: bool,
) -> Result<()> {
    let is_conjugated = is_conjugated && x.dtype.is_complex();
    if kind == Update::Copy && !is_conjugated && (x.dtype == y.dtype || !y.dtype.is_complex()) {
        return Ok(cast(context, y, x)?);
    }
    let (constant, factors) = match kind {
        Update::Fill => (Some(alpha), [c64::ZERO; 2]),
        Update::Shift => (Some(alpha), [c64::ZERO, c64::ONE]),
        Update::Copy => (None, [c64::ONE, c64::ZERO]),
        Update::Axpby => (None, [alpha, beta]),
    };
    let (space, operands) = (Space::elementwise(context, &[y, x]), [parts(x)?, parts(y)?]);
    let combination = |result: usize| {
        let mut terms = ArrayVec::new();
        for ((factor, operand), sign) in
            factors.iter().zip(&operands).zip([if is_conjugated { -1.0 } else { 1.0 }, 1.0])
        {
            let coefficients =
                [[factor.re, -sign * factor.im], [factor.im, sign * factor.re]][result];
            // As in BLAS, a zero factor ignores even a NaN, and a real factor scales each part separately.
            let is_used =
                |part: usize| *factor != c64::ZERO && (part == result || factor.im != 0.0);
            let used = operand.iter().enumerate().filter(|&(part, _)| is_used(part));
            terms.extend(used.map(|(part, &place)| (coefficients[part], space.grid(place))));
        }
        // Adding −0 changes nothing, not even the sign of a zero.
        let nothing = if terms.is_empty() { 0.0 } else { -0.0 };
        let constant = constant.map_or(nothing, |constant| [constant.re, constant.im][result]);
        (Combination { constant, terms }, space.grid(operands[1][result]))
    };
    let results: ArrayVec<_, 2> = (0..operands[1].len()).map(combination).collect();
    Ok(space.for_each(&|tile| {
        let values = results
            .iter()
            .map(|(part, _)| part.evaluate(tile))
            .collect::<TaskResult<ArrayVec<_, 2>>>()?;
        results
            .iter()
            .zip(values)
            .try_for_each(|((_, out), values)| tile.write(out, values.matrix()))
    })?)
}

/// The space whose lines are the last `reduced` axes of `x`.
fn reducing<'a>(x: &Place, reduced: usize, set: InstructionSet, chunk: &'a Chunk<'a>) -> Space<'a> {
    let along: AxisList = by_stride(x, x.rank() - reduced..x.rank());
    Space::of_rows(Context::new(chunk, set, x.dtype), x, along)
}

fn grids_of_parts(space: &Space<'_>, place: Place) -> Result<ArrayVec<Grid, 2>> {
    Ok(parts(place)?.into_iter().map(|part| space.grid(part)).collect())
}

/// The dot products over the last `reduced` axes. The output has those too, with strides of zero.
pub(crate) fn dot(
    [x, y, out]: [Place; 3],
    conjugates: [bool; 2],
    reduced: usize,
    set: InstructionSet,
    chunk: &Chunk<'_>,
) -> Result<()> {
    let space = reducing(&x, reduced, set, chunk);
    let [x, y, out] = [x, y, out].map(|place| grids_of_parts(&space, place));
    let (x, y, out) = (x?, y?, out?);
    let [x_sign, y_sign] = conjugates.map(|is_conjugated| if is_conjugated { -1.0 } else { 1.0 });
    Ok(space.for_each_rows(&|tile| tile.values(&x[0]), &|rows| {
        let sums = rows.fold(Reduction::Dot, &|tile, x_re| {
            let y_re = tile.read(&y[0])?.contiguous()?;
            let ([_, x_im], [_, y_im]) = (&x[..], &y[..]) else {
                return x_re.reduce(Reduction::Dot, y_re);
            };
            let (x_im, y_im) = (
                tile.values(x_im)?.times(x_sign)?.contiguous()?,
                tile.values(y_im)?.times(y_sign)?.contiguous()?,
            );
            let [re, im] = [(y_re, y_im.matrix(), -1.0), (y_im.matrix(), y_re, 1.0)].map(
                |(first, second, sign)| {
                    let pairs = x_re
                        .reduce(Reduction::Dot, first)?
                        .into_iter()
                        .zip(x_im.reduce(Reduction::Dot, second)?);
                    TaskResult::Ok(Vec::from_iter(
                        pairs.map(|(first, second)| first + sign * second),
                    ))
                },
            );
            Ok([re?, im?].concat())
        })?;
        out.iter()
            .zip(sums.chunks(rows.count()))
            .try_for_each(|(out, sums)| rows.write_results(out, sums))
    })?)
}

/// The Euclidean norms over the last `reduced` axes. The output has those too, with strides of zero.
pub(crate) fn norm(
    [mut x, mut out]: [Place; 2],
    mut reduced: usize,
    set: InstructionSet,
    chunk: &Chunk<'_>,
) -> Result<()> {
    if x.dtype.is_complex() {
        x = parts(x)?[0].spliced(x.rank(), 0, &[Axis::new(2, 1)])?;
        (out, reduced) = (out.unsqueezed(out.rank())?, reduced + 1);
    }
    let space = reducing(&x, reduced, set, chunk);
    let (x, out) = (space.grid(x), grids_of_parts(&space, out)?);
    Ok(space.for_each_rows(&|tile| tile.values(&x), &|rows| {
        let (rows, [scales, squares]) = rows.scaled_into_range(0.0)?;
        let norms =
            Vec::from_iter(squares.iter().zip(scales).map(|(sum, scale)| sum.sqrt() / scale));
        out.iter()
            .zip([norms, vec![0.0; rows.count()]])
            .try_for_each(|(out, part)| rows.write_results(out, &part))
    })?)
}

/// Sets the call's second operand to one if any item of its first, which is a status, is not zero.
pub(crate) fn find_any_failure(set: InstructionSet, chunk: &Chunk<'_>) -> Result<()> {
    let place = |operand, len| {
        let layout = Layout::row_major(&[len])?;
        Ok::<_, crate::Error>(Place {
            memory: Slot::Operand(operand),
            dtype: DType::I32,
            offset: 0,
            layout,
        })
    };
    let (context, infos) = (Context::new(chunk, set, DType::I32), place(0, chunk.call.count())?);
    let (space, is_found) = (Space::elementwise(context, &[infos]), AtomicBool::new(false));
    let infos = space.grid(infos);
    space.for_each(&|tile| {
        is_found.fetch_or(
            tile.words(&infos)?.into_iter().fold(0, |any, info| any | info) != 0,
            Relaxed,
        );
        Ok(())
    })?;
    Ok(context.set_integer(place(1, 1)?, is_found.into_inner().into())?)
}
