//! A description's problem on operands of its own, where implementations are verified and timed.
//!
//! The operands hold small whole numbers, whose sums are exact in any order. So every element of the
//! output's buffer, gaps included, must equal the reference's, and no bound on errors is needed.

use std::time::Instant;

use super::checked::call;
use super::description::Description;
use crate::blas::Plan;
use crate::plan::blas::Product;
use crate::problem::blas::Level3;
use crate::problem::ops::PACKET_BYTES;
use crate::tuning::Track;
use crate::view::{with_float, zeroed_vec};
use crate::{Any, Buffer, DType, Device, Error, Float, Layout, Queue, Result, View, c64};

/// Far more than a device's caches hold. A larger batch is cut, as far as that changes no choice.
const ENOUGH_BYTES: usize = 256 << 20;
/// Longer sums are of ±1 alone, to stay exact in `f32`.
const LONG_SUM: usize = 1 << 16;
/// α and β of the calls that are verified, one after the other. The first is the one that is timed.
const SCALARS: [[c64; 2]; 2] = [[c64::ONE, c64::ZERO], [c64::new(2.0, 0.0), c64::new(-1.0, 0.0)]];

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

    /// As near the start of a buffer as its alignment allows, and the length of that buffer.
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

/// The outlines with fewer items along the output's first batch axis, if they have more than enough.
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

/// A, B and C. B is missing where it is one of the others.
struct Buffers(Buffer<Any>, Option<Buffer<Any>>, Buffer<Any>);

impl Buffers {
    fn views(&self, routine: Level3, outlines: &[Outline; 3]) -> Result<[View<'_, Any>; 3]> {
        let Self(a, b, c) = self;
        let b = b.as_ref().unwrap_or(if matches!(routine, Level3::RankK(..)) { a } else { c });
        Ok([outlines[0].on(a)?, outlines[1].on(b)?, outlines[2].on(c)?])
    }
}

pub(super) struct Rehearsal<'a> {
    queue: &'a Queue,
    description: &'a Description,
    outlines: [Outline; 3],
    buffers: Buffers,
    /// C's buffer before and after the verified calls, on the host.
    initial: Buffer<Any>,
    expected: Buffer<Any>,
}

impl<'a> Rehearsal<'a> {
    pub(super) fn new(
        queue: &'a Queue,
        description: &'a Description,
        product: Product,
    ) -> Result<Self> {
        let (routine, outlines) = (description.routine, description.outlines);
        if let Some(empty) = outlines.iter().position(|outline| outline.layout.is_empty()) {
            let (name, shape) = (routine.operand_names()[empty], outlines[empty].layout.shape());
            return Err(Error::shape(name, &shape, "must not be empty, to be timed".into()));
        }
        let placed = shortened(outlines, product)?.map(Outline::placed);
        let outlines = placed.map(|(outline, _)| outline);

        let host = Device::open("host")?.with_tuning(None).queue()?;
        let is_long = outlines[0].layout.shape().last().is_some_and(|&depth| depth > LONG_SUM);
        let random = |operand: usize| {
            let (outline, len) = placed[operand];
            with_float!(outline.dtype, T => whole_numbers::<T>(&host, len, is_long, operand as u64))
        };
        let has_b = !matches!(routine, Level3::RankK(..) | Level3::TrmmInPlace(..));
        let on_host = Buffers(random(0)?, has_b.then(|| random(1)).transpose()?, random(2)?);
        let on_device = |from: &Buffer<Any>| -> Result<_> {
            let to = Buffer::allocate(queue, from.dtype(), from.len())?;
            upload(queue, from, &to).map(|()| to)
        };
        let Buffers(a, b, c) = &on_host;
        let buffers = Buffers(on_device(a)?, b.as_ref().map(on_device).transpose()?, on_device(c)?);
        for &scalars in verified_scalars(routine) {
            call(&host, routine, scalars, &on_host.views(routine, &outlines)?)?;
        }
        Ok(Self { queue, description, outlines, buffers, initial: random(2)?, expected: on_host.2 })
    }

    fn views(&self) -> Result<[View<'_, Any>; 3]> {
        self.buffers.views(self.description.routine, &self.outlines)
    }

    fn compare<T: Float>(&self) -> Result<()> {
        let mut found = zeroed_vec::<T>(self.expected.len())?;
        self.queue.raw.download(
            self.buffers.2.memory(),
            0,
            bytemuck::cast_slice_mut(&mut found),
        )?;
        let difference = self.expected.memory().read_on_host(|bytes| {
            let expected: &[T] = bytemuck::cast_slice(bytes);
            let at = found.iter().zip(expected).position(|(found, expected)| found != expected)?;
            Some(format!(
                "element {at} of the output's buffer is {:?}, not {:?}",
                found[at], expected[at]
            ))
        });
        difference.flatten().map_or(Ok(()), |difference| Err(Error::WrongResult { difference }))
    }
}

impl Track for Rehearsal<'_> {
    type Compiled = Plan<()>;

    fn compile(&self, index: usize) -> Result<Plan<()>> {
        let mut description = self.description.clone();
        description.request = description.request.unforced();
        (description.request.index, description.request.has_index) = (index, true);
        description.plan(self.queue)
    }

    fn verify(&self, plan: &Plan<()>) -> Result<()> {
        upload(self.queue, &self.initial, &self.buffers.2)?;
        for &scalars in verified_scalars(self.description.routine) {
            plan.run_product(self.queue, scalars, &self.views()?)?;
        }
        with_float!(self.expected.dtype(), T => self.compare::<T>())
    }

    fn time(&self, plan: &Plan<()>, calls: usize) -> Result<f64> {
        let views = self.views()?;
        let start = Instant::now();
        (0..calls).try_for_each(|_| plan.run_product(self.queue, SCALARS[0], &views))?;
        self.queue.finish()?;
        Ok(start.elapsed().as_secs_f64() / calls as f64)
    }
}

/// A triangular product has no β.
fn verified_scalars(routine: Level3) -> &'static [[c64; 2]] {
    if matches!(routine, Level3::Trmm(..) | Level3::TrmmInPlace(..)) {
        &SCALARS[..1]
    } else {
        &SCALARS
    }
}

/// None is zero, so that every term counts.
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
    let buffer = Buffer::<Any>::allocate(host, T::DTYPE, len)?;
    buffer.memory().write_on_host(|bytes| {
        bytemuck::cast_slice_mut(bytes).fill_with(|| choices[rng.usize(..choices.len())]);
    });
    Ok(buffer)
}

/// From a buffer of the host device.
fn upload(queue: &Queue, from: &Buffer<Any>, to: &Buffer<Any>) -> Result<()> {
    let uploaded = from.memory().read_on_host(|bytes| queue.raw.upload(bytes, to.memory(), 0));
    Ok(uploaded.transpose().map(drop)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Batch, Order, ViewMut, blas};

    #[test]
    fn a_change_to_any_element_or_gap_is_a_wrong_result() {
        let queue = Device::open("host").unwrap().with_tuning(None).queue().unwrap();
        let whole = Batch::<f32>::zeros(&queue, [2, 3, 2], Order::ColMajor).unwrap();
        let views = [whole.view().submatrix(..2, ..).unwrap().erase(); 3];
        let description = Description::new(Level3::Gemm, &views);
        let product = description.product_on(queue.device()).unwrap();
        for at in 0..11 {
            let mut rehearsal = Rehearsal::new(&queue, &description, product).unwrap();
            let plan = rehearsal.compile(0).unwrap();
            rehearsal.verify(&plan).unwrap();
            let element = ViewMut::from_parts(&mut rehearsal.expected, at, [1, 1], [1, 1]).unwrap();
            blas::add_to_diagonal(&queue, c64::ONE, element).unwrap();
            let error = rehearsal.verify(&plan).unwrap_err().to_string();
            assert!(error.contains(&format!("element {at} of")), "{error}");
        }
    }

    #[test]
    fn a_vast_batch_is_cut_within_its_class() {
        let queue = Device::open("host").unwrap().queue().unwrap();
        let none = Buffer::zeros_of(&queue, DType::F32, 0).unwrap();
        let cut = |count: usize, [m, k]: [usize; 2]| {
            let views = [[m, k], [k, m], [m, m]].map(|[rows, cols]| {
                let strides = [rows * cols, 1, rows].map(|stride| stride as isize);
                View::from_parts(&none, 0, [0, rows, cols], strides).unwrap()
            });
            let description = Description::new(Level3::Gemm, &views);
            let outlines = description.outlines.map(|mut outline| {
                let (mut shape, strides) = (outline.layout.shape(), outline.layout.strides());
                shape[0] = count;
                outline.layout = Layout::of_axes(&shape, strides.into_iter()).unwrap();
                outline
            });
            let product = description.product_on(queue.device()).unwrap().usually(count);
            shortened(outlines, product).unwrap().map(|outline| outline.layout.shape()[0])
        };
        assert_eq!(cut(1000, [8, 8]), [1000; 3]);
        assert_eq!(cut(1 << 30, [8, 8]), [1 << 18; 3]);
        assert_eq!(cut(100, [32, 1 << 20]), [100; 3]);
    }
}
