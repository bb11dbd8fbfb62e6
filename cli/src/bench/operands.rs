//! A cell's random operands on the device, and the check of what is computed from them.

use anyhow::{Result, ensure};
use manymat::faer::Mat;
use manymat::{Any, Buffer, Queue, View, ViewMut, blas, c64, reference};
use manymat_suite::{Case, Placement, Route, Routine, Sample, Values, random};

use super::timing;

/// Buffers repeat a random run of this prime length, so that matrices differ across the batch.
pub const PERIOD: usize = 65_521;
/// The sample that is verified holds about this many multiply-adds, within `SAMPLE_ITEMS`.
const SAMPLE_WORK: usize = 1 << 21;
const SAMPLE_ITEMS: std::ops::RangeInclusive<usize> = 2..=257;

pub struct Operands {
    pub case: Case,
    pub placements: [Placement; 3],
    pub buffers: [Buffer<Any>; 3],
    patterns: [Buffer<Any>; 3],
}

impl Operands {
    pub fn new(queue: &Queue, case: &Case) -> Result<Self> {
        let (placements, dtypes, mut rng) =
            (case.placements(), case.dtypes(), fastrand::Rng::with_seed(0));
        let [a, b, c] = dtypes.map(|dtype| {
            Values((0..PERIOD).map(|_| random(&mut rng)).collect()).upload(queue, dtype)
        });
        let patterns = [a?, b?, c?];
        let whole_periods = |operand: usize| placements[operand].len.next_multiple_of(PERIOD);
        let [a, b, c] = [0, 1, 2]
            .map(|operand| Buffer::zeros_of(queue, dtypes[operand], whole_periods(operand)));
        let mut operands = Self { case: case.clone(), placements, buffers: [a?, b?, c?], patterns };
        (0..3).try_for_each(|operand| operands.refill(queue, operand))?;
        Ok(operands)
    }

    fn refill(&mut self, queue: &Queue, operand: usize) -> Result<()> {
        let (shape, strides) =
            ([self.buffers[operand].len() / PERIOD, PERIOD, 1], [PERIOD as isize, 1, 0]);
        let pattern = View::from_parts(&self.patterns[operand], 0, [PERIOD, 1], [1, 0])?;
        Ok(blas::copy(
            queue,
            pattern,
            ViewMut::from_parts(&mut self.buffers[operand], 0, shape, strides)?,
        )?)
    }

    pub fn call(&mut self, queue: &Queue, route: Route) -> Result<()> {
        let ([a, b, c], [in_a, in_b, in_c]) = (&mut self.buffers, &self.placements);
        Ok(self.case.call(queue, route, [in_a.view(a)?, in_b.view(b)?], in_c.view_mut(c)?)?)
    }

    /// The seconds of our call, and its error ratio.
    pub fn time_ours(&mut self, queue: &Queue, route: Route) -> Result<(f64, f64)> {
        let error_ratio = self.verify(queue, |operands| operands.call(queue, route))?;
        // In place, repeated calls would drive the data to zero or infinity.
        let is_in_place = self.case.routine == Routine::Trmm;
        let reset =
            |operands: &mut Self| if is_in_place { operands.refill(queue, 2) } else { Ok(()) };
        let seconds =
            timing::on_device(queue, self, reset, |operands| operands.call(queue, route))?;
        Ok((seconds, error_ratio))
    }

    /// Runs `compute` on a fresh C, and checks items spread from the batch's last to near its first.
    pub fn verify(
        &mut self,
        queue: &Queue,
        compute: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<f64> {
        self.refill(queue, 2)?;
        let [a, b, c] = [0, 1, 2].map(|operand| self.sample(queue, operand));
        let before = Sample { operands: [a?, b?, c?] };
        compute(self)?;
        let ratio = before.error_ratio(&self.case, &self.sample(queue, 2)?)?;
        ensure!(ratio <= 1.0, "the result is wrong: an error is {ratio:.3} times its bound");
        Ok(ratio)
    }

    fn sample(&self, queue: &Queue, operand: usize) -> Result<Vec<Mat<c64>>> {
        let (count, work) =
            (self.case.count(), self.case.product_sizes().iter().product::<usize>());
        let items =
            (SAMPLE_WORK / work).clamp(*SAMPLE_ITEMS.start(), *SAMPLE_ITEMS.end()).min(count);
        let mut placement = self.placements[operand].clone();
        let stride = if placement.shape[0] == 1 { 0 } else { placement.strides[0] };
        placement.offset += (count - 1) * stride as usize;
        placement.shape[0] = items;
        placement.strides[0] = -stride * ((count - 1) / (items - 1).max(1)) as isize;
        Ok(reference::read(queue, placement.view(&self.buffers[operand])?)?)
    }
}
