//! The operands on which a product's description is tuned.
//!
//! They hold small whole numbers, whose sums are exact in any order. So every element of the output's buffer, gaps
//! included, must equal the reference's, and no bound on rounding errors is needed.

use super::checked::{Checked, Planned};
use crate::plan::blas::Product;
use crate::problem::blas::Level3;
use crate::problem::ops::{PACKET_BYTES, Scalar};
use crate::tuning::Sample;
use crate::view::{reserved_vec, with_float};
use crate::{Any, Buffer, DType, Device, Error, Float, Layout, Queue, Result, View, c64};

/// This is far more than a device's caches hold. A larger batch is shortened, as long as its plan stays the same.
const ENOUGH_BYTES: usize = 256 << 20;
/// Longer sums have only ±1 as their terms, so that they stay exact in `f32`.
const LONG_SUM: usize = 1 << 16;

/// A view without its buffer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outline {
    dtype: DType,
    offset: usize,
    layout: Layout,
    conjugate: bool,
}

impl Outline {
    pub(super) fn of(view: &View<'_, Any>) -> Self {
        let (dtype, offset, layout) = (view.dtype(), view.offset(), *view.layout());
        Self { dtype, offset, layout, conjugate: view.is_conjugated() }
    }

    /// Moves it as near the start of a buffer as its alignment allows, and also returns the length that the buffer needs.
    fn placed(self) -> (Self, usize) {
        let ((lowest, highest), packet) = (self.layout.reach(), PACKET_BYTES / self.dtype.size());
        let offset = lowest.unsigned_abs().next_multiple_of(packet) + self.offset % packet;
        (Self { offset, ..self }, offset + highest.unsigned_abs() + 1)
    }

    fn on(self, buffer: &Buffer<Any>) -> Result<View<'_, Any>> {
        let view =
            View::from_parts(buffer, self.offset, self.layout.shape(), self.layout.strides())?;
        Ok(if self.conjugate { view.conj() } else { view })
    }
}

/// The outlines with fewer items along the output's first batch axis, if they take more than [`ENOUGH_BYTES`].
fn shortened(mut outlines: [Outline; 3], product: Product) -> Result<[Outline; 3]> {
    let shape = outlines[2].layout.shape();
    let [first, ref inner @ .., _, _] = shape[..] else { return Ok(outlines) };
    let (mut len, inner_count) = (first, inner.iter().product::<usize>());
    let can_halve = |len: usize| {
        let count = len.div_ceil(2) * inner_count;
        len > 2
            && product.bytes(len * inner_count) > ENOUGH_BYTES
            && product.usually(count) == product
    };
    while can_halve(len) {
        len = len.div_ceil(2);
    }
    for outline in &mut outlines {
        let mut own = outline.layout.shape();
        if let Some(axis) = own.len().checked_sub(shape.len()) {
            own[axis] = own[axis].min(len);
            outline.layout = Layout::of_axes(&own, outline.layout.strides().into_iter())?;
        }
    }
    Ok(outlines)
}

pub(super) fn sample_of(planned: &Planned) -> Result<Sample> {
    let (routine, outlines, product) = (planned.routine, planned.outlines, planned.product()?);
    if let Some(empty) = outlines.iter().position(|outline| outline.layout.is_empty()) {
        let (name, shape) = (routine.operand_names()[empty], outlines[empty].layout.shape());
        return Err(Error::shape(name, &shape, "must not be empty, to be timed".into()));
    }
    let placed = shortened(outlines, *product)?.map(Outline::placed);
    let host = Device::open("host")?.queue()?;
    let is_long = outlines[0].layout.shape().last().is_some_and(|&depth| depth > LONG_SUM);
    let random = |operand: usize| {
        let (outline, len) = placed[operand];
        with_float!(outline.dtype, T => whole_numbers::<T>(&host, len, is_long, operand as u64))
    };
    let (a, c) = (random(0)?, random(2)?);
    let b = match routine {
        Level3::RankK(..) => &a,
        Level3::TrmmInPlace(..) => &c,
        _ => &random(1)?,
    };
    let views = [placed[0].0.on(&a)?, placed[1].0.on(b)?, placed[2].0.on(&c)?];
    let mut sample =
        Checked::new(routine, &views)?.with_call(product, [c64::ONE, c64::ZERO], |call| {
            Sample::copy_of(&host, (*product).into(), call)
        })?;
    sample.is_exact = true;
    // A second call checks α and β. A triangular product has no β, and its sums would grow too large in place.
    if !matches!(routine, Level3::Trmm(..) | Level3::TrmmInPlace(..)) {
        sample.scalars.push([2.0, -1.0].map(Scalar::from).into());
    }
    Ok(sample)
}

/// None of the numbers is zero, so that every term counts.
fn whole_numbers<T: Float>(
    host: &Queue,
    len: usize,
    is_long: bool,
    seed: u64,
) -> Result<Buffer<Any>> {
    let parts: &[f64] = if is_long { &[-1.0, 1.0] } else { &[-3.0, -2.0, -1.0, 1.0, 2.0, 3.0] };
    let with_real = |&re: &f64| parts.iter().map(move |&im| T::from_c64(c64::new(re, im)));
    let (choices, mut rng) =
        (Vec::from_iter(parts.iter().flat_map(with_real)), fastrand::Rng::with_seed(seed));
    let mut values = reserved_vec(len)?;
    values.resize_with(len, || choices[rng.usize(..choices.len())]);
    Ok(Buffer::from_slice(host, &values)?.erase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_very_large_batch_is_shortened_within_its_class() {
        let queue = Device::open("host").unwrap().queue().unwrap();
        let none = Buffer::zeros_of(&queue, DType::F32, 0).unwrap();
        let cut = |count: usize, [m, k]: [usize; 2]| {
            let views = [[m, k], [k, m], [m, m]].map(|[rows, cols]| {
                let strides = [rows * cols, 1, rows].map(|stride| stride as isize);
                View::from_parts(&none, 0, [0, rows, cols], strides).unwrap()
            });
            let description = Planned::new(Level3::Gemm, &views);
            let outlines = description.outlines.map(|mut outline| {
                let (mut shape, strides) = (outline.layout.shape(), outline.layout.strides());
                shape[0] = count;
                outline.layout = Layout::of_axes(&shape, strides.into_iter()).unwrap();
                outline
            });
            let product = description.product().unwrap().usually(count);
            shortened(outlines, product).unwrap().map(|outline| outline.layout.shape()[0])
        };
        assert_eq!(cut(1000, [8, 8]), [1000; 3]);
        assert_eq!(cut(1 << 30, [8, 8]), [1 << 18; 3]);
        assert_eq!(cut(100, [32, 1 << 20]), [100; 3]);
    }
}
