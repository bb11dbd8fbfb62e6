//! Which failures of `solve`, `inv` and `lstsq` raise.
//!
//! As in NumPy, a NaN in a matrix of `solve` or `inv` spreads to its result, and so does a right-hand side that is not
//! finite. Every other result that is not finite raises.

use manymat::{Any, Batch, DType, Float, Order, Over, Queue, View, blas, c32, c64, reference};

use super::{Problem, Results};
use crate::call::Report;
use crate::error::{Error, Result};
use crate::operand::Operand;

/// The result of a solve, and what is needed to judge it.
pub(super) struct Solved<'a> {
    pub(super) x: Operand<'static>,
    /// The leading axes of `x`.
    pub(super) batch: &'a [usize],
    pub(super) sides: Option<&'a Operand<'a>>,
    /// Whether each matrix served many items. The status is then that of its factorisation alone.
    pub(super) is_shared: bool,
    /// Whether a NaN in a matrix excuses its failure.
    pub(super) spreads_nan: bool,
}

/// The worst of a matrix's elements.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Contents {
    Finite,
    Infinity,
    Nan,
}

/// For each matrix of `view`, or for none if they have no elements.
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

/// Which item of the batch axes `own` serves `item` of those that they broadcast to.
fn serving(own: &[usize], batch: &[usize], mut item: usize) -> usize {
    let (mut index, mut stride) = (0, 1);
    for (&own, &len) in own.iter().rev().zip(batch.iter().rev()) {
        index += item % len % own * stride;
        (item, stride) = (item / len, stride * own);
    }
    index
}

impl<'py> Problem<'_, 'py> {
    /// The results of a solve. If it is checked, this waits, and raises for a failure that nothing excuses.
    pub(super) fn conclude(&self, solved: Solved<'_>, report: Report) -> Results<'py> {
        let Report::Unchecked(status) = report else {
            return self.call.conclude([solved.x], report);
        };
        let (a, x, own_batch) = (self.a.stack()?, solved.x.stack()?, self.batch);
        let Solved { batch, is_shared, spreads_nan, .. } = solved;
        let infos = self.call.transfer(|queue| match status.check(queue) {
            Ok(()) if !is_shared || has_finite_norm(queue, x)? => Ok(None),
            Ok(()) | Err(manymat::Error::Matrix { .. }) => Ok(Some(status.infos().to_vec(queue)?)),
            Err(other) => Err(other.into()),
        })?;
        let Some(infos) = infos else { return self.call.results([solved.x]) };

        let order = self.order();
        let sides = solved.sides.map(|sides| self.call.copy_of(sides, batch)).transpose()?;
        let sides = sides.as_ref().map(Operand::stack).transpose()?;
        self.call.transfer(|queue| {
            let of_a = contents(queue, a)?;
            for (item, &info) in infos.iter().enumerate() {
                let matrix = if is_shared { item } else { serving(own_batch, batch, item) };
                let fault = match of_a.get(matrix) {
                    _ if info == 0 => continue,
                    Some(Contents::Nan) if spreads_nan => continue,
                    Some(Contents::Finite) | None if info as usize > order => continue,
                    Some(Contents::Finite) | None => format!(
                        "Singular matrix: number {matrix} of `a`, whose pivot {info} is zero or overflows"
                    ),
                    Some(_) => format!("Matrix number {matrix} of `a` is not finite"),
                };
                return Err(Error::of_linalg(fault));
            }

            let of_b = sides.map(|sides| contents(queue, sides)).transpose()?.unwrap_or_default();
            let is_finite = |all: &[Contents], at: usize| all.get(at).is_none_or(|&it| it == Contents::Finite);
            for (item, of_x) in contents(queue, x)?.into_iter().enumerate() {
                let matrix = serving(own_batch, batch, item);
                if of_x != Contents::Finite && is_finite(&of_a, matrix) && is_finite(&of_b, item) {
                    return Err(Error::of_linalg(format!(
                        "The result for matrix number {matrix} of `a` overflows {}", crate::dtypes::name_of(x.dtype())
                    )));
                }
            }
            Ok(())
        })?;
        self.call.results([solved.x])
    }
}

/// If not, an element may not be finite.
fn has_finite_norm(queue: &Queue, x: View<'_, Any>) -> Result<bool> {
    let zero = manymat::Buffer::zeros_of(queue, x.dtype().real(), 1)?;
    let mut norm = Batch::from_buffer(zero, [1, 1, 1], Order::RowMajor)?;
    blas::norm(queue, Over::Batch, x, &mut norm)?;
    Ok(reference::read::<f64, _>(queue, &norm)?[0][(0, 0)].is_finite())
}
