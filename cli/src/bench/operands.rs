//! A cell's operands on the device, and the check of what is computed from them.

use anyhow::{Result, ensure};
use manymat::{Any, Buffer, DType, Queue, View, ViewMut, blas};
use manymat_testkit::{Case, Expected, Placement, Route, Routine};

use super::sample::{self, PERIOD};
use super::timing::Clock;

pub struct Operands<'a> {
    pub case: &'a Case,
    pub clock: Clock,
    pub placements: [Placement; 3],
    pub buffers: [Buffer<Any>; 3],
    patterns: [Buffer<Any>; 3],
    /// `None` if the result is not to be checked.
    expected: Option<&'a Expected>,
}

/// Compiles the copy over one, two or three `axes`. These copies fill the buffers and read the samples.
pub fn compile_copy(queue: &Queue, dtype: DType, axes: usize) -> Result<()> {
    let (shape, spread, dense) = ([2; 3], [[4, 2, 1], [8, 2, 1], [16, 4, 1]][axes - 1], [4, 2, 1]);
    let (from, mut to) = (Buffer::zeros_of(queue, dtype, 32)?, Buffer::zeros_of(queue, dtype, 8)?);
    let from = View::from_parts(&from, 0, shape, spread)?;
    Ok(blas::copy(queue, from, ViewMut::from_parts(&mut to, 0, shape, dense)?)?)
}

impl<'a> Operands<'a> {
    pub fn new(
        queue: &Queue,
        case: &'a Case,
        clock: Clock,
        expected: Option<&'a Expected>,
    ) -> Result<Self> {
        let (placements, dtypes) = (case.placements(), case.dtypes());
        let [a, b, c] =
            [0, 1, 2].map(|operand| sample::pattern(case, operand).upload(queue, dtypes[operand]));
        let patterns = [a?, b?, c?];
        let whole_periods = |operand: usize| placements[operand].len.next_multiple_of(PERIOD);
        let [a, b, c] = [0, 1, 2]
            .map(|operand| Buffer::zeros_of(queue, dtypes[operand], whole_periods(operand)));
        let buffers = [a?, b?, c?];
        let mut operands = Self { case, clock, placements, buffers, patterns, expected };
        (0..3).try_for_each(|operand| operands.refill(queue, operand))?;
        Ok(operands)
    }

    /// The same cell's operands on the device of `queue`.
    pub fn copy_on(&self, queue: &Queue) -> Result<Self> {
        Self::new(queue, self.case, self.clock, self.expected)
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

    pub fn call(&mut self, queue: &Queue, route: Route, times: usize) -> Result<()> {
        let ([a, b, c], [in_a, in_b, in_c]) = (&mut self.buffers, &self.placements);
        let (inputs, mut c) = ([in_a.view(a)?, in_b.view(b)?], in_c.view_mut(c)?);
        Ok((0..times).try_for_each(|_| self.case.call(queue, route, inputs, c.view_mut()))?)
    }

    /// The seconds of our call, and its error ratio.
    pub fn time_ours(&mut self, queue: &Queue, route: Route) -> Result<(f64, f64)> {
        let queue = &self.clock.queue_for_calls(queue);
        let error_ratio = self.verify(queue, |operands| operands.call(queue, route, 1))?;
        // In place, repeated calls would drive the data to zero or infinity.
        let is_in_place = self.case.routine == Routine::Trmm;
        let reset =
            |operands: &mut Self| if is_in_place { operands.refill(queue, 2) } else { Ok(()) };
        let call = |operands: &mut Self, times| operands.call(queue, route, times);
        let seconds = self.clock.time(queue, self, reset, call)?;
        ensure!(seconds > 0.0, "the device's clock did not advance: raise --mebibytes");
        Ok((seconds, error_ratio))
    }

    /// Refills C, runs `compute` and checks the sample. Returns the largest error as a share of its bound.
    pub fn verify(
        &mut self,
        queue: &Queue,
        compute: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<f64> {
        self.refill(queue, 2)?;
        compute(self)?;
        let Some(expected) = self.expected else { return Ok(0.0) };
        let ratio =
            expected.error_ratio_of(queue, sample::window(self.case, 2).view(&self.buffers[2])?)?;
        ensure!(ratio <= 1.0, "the result is wrong: an error is {ratio:.3} times its bound");
        Ok(ratio)
    }
}
