//! A cell's batch on the device, for us and for peers to work on.

use anyhow::{Result, bail};
use manymat::{Any, Buffer, DType, Queue, TensorMut, TensorView, blas, ops};
use manymat_testkit::solvers::{Inputs, Outputs};
use manymat_testkit::{Failure, Route, Values};

use super::Cell;
use crate::bench::timing;

/// A peer may be this many times less accurate than LAPACK's tests allow. A wrong call is far worse.
const PEER_SLACK: f64 = 1000.0;
/// A peer's batch grows by this factor until its rate levels off, or a call takes too long.
const GROWTH: usize = 8;
const LEVEL: f64 = 0.85;
const SECONDS_TO_LEVEL: [f64; 2] = [0.002, 0.05];

pub struct Operands<'a> {
    pub cell: &'a Cell,
    inputs: &'a Inputs,
    sample: [Buffer<Any>; 4],
    /// A, B, C and the list.
    pub buffers: [Buffer<Any>; 4],
}

/// Fills the start of `to` with `repeats` of all of `from`.
pub fn repeat(
    queue: &Queue,
    from: &Buffer<Any>,
    repeats: usize,
    len: usize,
    to: &mut Buffer<Any>,
) -> Result<()> {
    let from = TensorView::from_parts(from, 0, [repeats, len], [0, 1])?;
    let to = TensorMut::from_parts(to, 0, [repeats, len], [len as isize, 1])?;
    match from.dtype() {
        DType::I32 => ops::eltwise(from).run_into(queue, to)?,
        _ => blas::copy(queue, from.matrices()?, to.matrices()?)?,
    }
    Ok(())
}

impl<'a> Operands<'a> {
    pub fn new(queue: &Queue, cell: &'a Cell, inputs: &'a Inputs) -> Result<Self> {
        Ok(Self {
            cell,
            inputs,
            sample: inputs.upload(queue)?,
            buffers: cell.case(cell.repeats).allocate(queue)?,
        })
    }

    /// Puts the sample's operand `from` in operand `to`, so many times.
    pub fn restore(&mut self, queue: &Queue, [from, to]: [usize; 2], repeats: usize) -> Result<()> {
        let [rows, cols] = self.cell.sample.uses()[from].shape;
        repeat(
            queue,
            &self.sample[from],
            repeats,
            self.cell.sample.count() * rows * cols,
            &mut self.buffers[to],
        )
    }

    pub fn reset(&mut self, queue: &Queue, repeats: usize) -> Result<()> {
        let uses = self.cell.sample.uses();
        (0..4)
            .filter(|&slot| uses[slot].is_read)
            .try_for_each(|slot| self.restore(queue, [slot; 2], repeats))
    }

    /// The worst error of the last of so many repeats, as a share of its bound.
    fn judge(
        &self,
        queue: &Queue,
        repeats: usize,
        infos: Option<Vec<i32>>,
    ) -> Result<Result<f64, Failure>> {
        let (count, uses) = (self.cell.sample.count(), self.cell.sample.uses());
        let [a, b, c, list] = [0, 1, 2, 3].map(|slot| {
            let len = count * uses[slot].shape[0] * uses[slot].shape[1];
            Values::read(queue, &self.buffers[slot], (repeats - 1) * len..repeats * len)
        });
        Ok(self.inputs.judge(&Outputs { values: [a?, b?, c?, list?], infos }))
    }

    /// Our seconds, and the error of the result that was timed.
    pub fn time_ours(&mut self, queue: &Queue, route: Route) -> Result<(f64, f64)> {
        let (repeats, case) = (self.cell.repeats, self.cell.case(self.cell.repeats));
        // Outputs start as NaN.
        (1..4).try_for_each(|slot| self.restore(queue, [slot; 2], repeats))?;
        let mut state = (&mut *self, None);
        let seconds = timing::on_device(
            queue,
            &mut state,
            |(operands, _)| operands.reset(queue, repeats),
            |(operands, status)| {
                status.take();
                *status = case.call(queue, route, &mut operands.buffers)?;
                Ok(())
            },
        )?;
        state.1.map(|status| status.check(queue)).transpose()?;
        Ok((seconds, self.judge(queue, repeats, None)??))
    }

    /// Refuses a peer's result for so many repeats if it is wrong.
    pub fn verify_peer(&self, queue: &Queue, repeats: usize) -> Result<()> {
        match self.judge(queue, repeats, None)? {
            Err(Failure::Wrong(share, what)) if share > PEER_SLACK => bail!(what),
            _ => Ok(()),
        }
    }

    /// The whole batch's seconds at a peer's best rate. `time` is given a number of repeats. Some peers have
    /// a limit to that, and some would take minutes for all.
    pub fn at_best_rate(
        &mut self,
        mut time: impl FnMut(&mut Self, usize) -> Result<f64>,
    ) -> Result<f64> {
        let (all, mut repeats) = (self.cell.repeats, 1);
        let mut best = time(self, repeats)?;
        while repeats < all {
            let more = all.min(repeats * GROWTH);
            let Ok(seconds) = time(self, more) else { break };
            let is_level = seconds / more as f64 > LEVEL * best;
            (best, repeats) = (best.min(seconds / more as f64), more);
            if seconds > SECONDS_TO_LEVEL[usize::from(!is_level)] {
                break;
            }
        }
        Ok(best * all as f64)
    }
}
