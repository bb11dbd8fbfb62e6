//! Decides which failures of `solve`, `inv` and `lstsq` raise, and describes them.
//!
//! As in NumPy, a NaN in a matrix of `solve` or `inv` propagates to its result without an error. So does a
//! right-hand side that is not finite. Every other result that is not finite raises `LinAlgError`.

use manymat::interop::bindings::{Failure, batch_index, failure_count, matrix_name};
use manymat::{Any, Batch, DType, Float, Order, Over, Queue, View, blas, c32, c64, reference};

use super::{Problem, Results};
use crate::call::Report;
use crate::dtypes::name_of;
use crate::error::{Error, Result};
use crate::geometry::count;
use crate::operand::Operand;

/// The result of a solve, with what is needed to check it.
pub(super) struct Solution<'a> {
    pub(super) x: Operand<'static>,
    /// The batch axes of `x`, to which those of `a` broadcast.
    pub(super) batch: &'a [usize],
    pub(super) rhs: Option<&'a Operand<'a>>,
    pub(super) method: Method,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Method {
    /// LU, with a status for each solution.
    Lu,
    /// One LU factorisation for many solutions. The status covers only the factorisations.
    SharedLu,
    /// `gelsd`, with a status for each solution.
    LeastSquares,
}

/// Why a matrix raises.
#[derive(Clone, Copy)]
enum Cause {
    NotFinite,
    Singular { pivot: i32 },
    Overflow { solution: usize },
}

/// The least finite kind of element in a matrix.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Contents {
    Finite,
    Infinity,
    Nan,
}

/// Downloads and classifies each matrix of `view`. The list is empty if the matrices have no elements.
fn contents(queue: &Queue, view: View<'_, Any>) -> Result<Vec<Contents>> {
    fn of<T: Float>(queue: &Queue, view: View<'_, Any>) -> Result<Vec<Contents>> {
        let of_element = |value: &T| match value.to_c64() {
            z if z.is_nan() => Contents::Nan,
            z if z.is_infinite() => Contents::Infinity,
            _ => Contents::Finite,
        };
        let values = view.typed::<T>()?.to_vec(queue, Order::RowMajor)?;
        let matrices = values.chunks((view.rows() * view.cols()).max(1));
        Ok(matrices.filter_map(|matrix| matrix.iter().map(of_element).max()).collect())
    }
    match view.dtype() {
        DType::F32 => of::<f32>(queue, view),
        DType::F64 => of::<f64>(queue, view),
        DType::C32 => of::<c32>(queue, view),
        _ => of::<c64>(queue, view),
    }
}

/// The position in the batch axes `own` that is broadcast to position `item` in the batch axes `batch`.
fn broadcast_source(own: &[usize], batch: &[usize], mut item: usize) -> usize {
    let (mut index, mut stride) = (0, 1);
    for (&own, &len) in own.iter().rev().zip(batch.iter().rev()) {
        index += item % len % own * stride;
        (item, stride) = (item / len, stride * own);
    }
    index
}

impl<'py> Problem<'_, 'py> {
    /// Returns the results of a solve. Unless the caller asked for `info`, this waits and raises for a failure.
    pub(super) fn finish(&self, solution: Solution<'_>, report: Report) -> Results<'py> {
        let Report::ToCheck { status, .. } = report else {
            return self.call.finish([solution.x], report);
        };
        let (x, is_shared) = (&solution.x, solution.method == Method::SharedLu);
        let infos = self.call.transfer(|queue| match status.check(queue) {
            Ok(()) if !is_shared || has_finite_norm(queue, x.batch_view()?)? => Ok(None),
            Ok(()) | Err(manymat::Error::Matrix { .. }) => Ok(Some(status.infos().to_vec(queue)?)),
            Err(other) => Err(other.into()),
        })?;
        let causes = infos.map(|infos| self.causes(&solution, &infos)).transpose()?;
        match causes.and_then(|causes| self.describe(&solution, &causes)) {
            Some(message) => Err(Error::of_linalg(message)),
            None => self.call.results([solution.x]),
        }
    }

    /// For each matrix of `a`, the reason why it raises, if it does.
    fn causes(&self, solution: &Solution<'_>, infos: &[i32]) -> Result<Vec<Option<Cause>>> {
        let &Solution { ref x, batch, rhs, method } = solution;
        let download = |operand: &Operand<'_>| {
            let view = operand.batch_view()?;
            self.call.transfer(|queue| contents(queue, view))
        };
        let (of_a, of_x) = (download(&self.a)?, download(x)?);
        let of_b = rhs.map(|rhs| download(&self.call.copy_of(rhs, batch)?));
        let of_b = of_b.transpose()?.unwrap_or_default();
        let at = |all: &[Contents], index| all.get(index).copied().unwrap_or(Contents::Finite);
        let matrix_of = |item| broadcast_source(self.batch, batch, item);

        let (mut causes, is_lu) = (vec![None; count(self.batch)], method != Method::LeastSquares);
        for (item, &info) in infos.iter().enumerate().filter(|&(_, &info)| info != 0) {
            let matrix = if method == Method::SharedLu { item } else { matrix_of(item) };
            causes[matrix] = causes[matrix].or(match at(&of_a, matrix) {
                Contents::Nan if is_lu => None,
                Contents::Nan | Contents::Infinity => Some(Cause::NotFinite),
                // The factor is usable, so the next loop decides.
                Contents::Finite if info as usize > self.order() => None,
                Contents::Finite if is_lu => Some(Cause::Singular { pivot: info }),
                Contents::Finite => Some(Cause::Overflow { solution: item }),
            });
        }
        for (item, &of_x) in of_x.iter().enumerate() {
            let inputs = at(&of_a, matrix_of(item)).max(at(&of_b, item));
            if inputs == Contents::Finite && of_x != Contents::Finite {
                causes[matrix_of(item)].get_or_insert(Cause::Overflow { solution: item });
            }
        }
        Ok(causes)
    }

    /// The message for the first matrix that has a cause, in the words of [`manymat::Error::Matrix`].
    fn describe(&self, solution: &Solution<'_>, causes: &[Option<Cause>]) -> Option<String> {
        let mut failed = causes.iter().enumerate().filter_map(|(at, &cause)| Some((at, cause?)));
        let (matrix, cause) = failed.next()?;
        let dtype = name_of(self.dtype);
        let reason = match cause {
            Cause::NotFinite => Failure::NotFinite.reason(1, None),
            Cause::Singular { pivot } => Failure::Singular.reason(pivot, None),
            Cause::Overflow { solution: item } if solution.batch != self.batch => {
                let index = batch_index(item, solution.batch);
                format!("has a result that overflows {dtype}, in solution {index:?}")
            }
            Cause::Overflow { .. } => format!("has a result that overflows {dtype}"),
        };
        let name = matrix_name(&batch_index(matrix, self.batch));
        Some(format!("{name} {reason}{}", failure_count(1 + failed.count(), causes.len())))
    }
}

/// A quick test on the device. If it passes, every element of `x` is finite.
fn has_finite_norm(queue: &Queue, x: View<'_, Any>) -> Result<bool> {
    let zero = manymat::Buffer::zeros_of(queue, x.dtype().real(), 1)?;
    let mut norm = Batch::from_buffer(zero, [1, 1, 1], Order::RowMajor)?;
    blas::norm(queue, Over::Batch, x, &mut norm)?;
    Ok(reference::read::<f64, _>(queue, &norm)?[0][(0, 0)].is_finite())
}
