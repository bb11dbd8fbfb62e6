//! Least squares for matrices of any rank.

use super::checked::Checked;
use super::declare::description;
use super::{Plan, Status};
use crate::problem::lapack::{B, LIST, Operands, Solver, rank_tolerance, slots};
use crate::{Any, DType, Error, Field, Queue, Result, View, ViewMut, c64};

/// The X with the least ‖X‖ among those with the least ‖A·X − B‖, for an A of m×n with any rank.
///
/// `b` has max(m, n) rows. B is in the first m, and X comes in the first n. If the rank is n, any later rows have the
/// norm of the residual. A is overwritten.
///
/// Singular values up to `rcond` times the largest count as zero, and `rank`, which is 1×1, gets the number of the
/// others. The default `rcond` is max(m, n) times the machine epsilon, but in single precision at most 1,024 times it.
/// As in LAPACK, a value that is not between zero and one means half the machine epsilon.
///
/// A matrix whose rank is provably full takes about as long as in [`gels`](super::gels). Only the others pay for an SVD,
/// so unlike LAPACK's routine, this one gives no singular values.
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, lapack};
/// # let queue = Device::best()?.queue()?;
/// let mut a = Batch::<f32>::from_slice(&queue, [1, 3, 2], RowMajor, &[1., 1., 2., 2., 3., 3.])?;
/// let mut b = Batch::<f32>::from_slice(&queue, [1, 3, 1], RowMajor, &[1., 2., 4.])?;
/// let mut rank = Batch::<i32>::zeros(&queue, [1, 1, 1], RowMajor)?;
/// lapack::gelsd(&queue, None, &mut a, &mut b, &mut rank)?.check(&queue)?;
/// assert!(b.to_vec(&queue, RowMajor)?[..2].iter().all(|x| (x - 17. / 28.).abs() < 1e-5));
/// assert_eq!(rank.to_vec(&queue, RowMajor)?, [1]);
/// # Ok::<(), manymat::Error>(())
/// ```
#[doc(alias = "lstsq")]
pub fn gelsd<'a, T: Field>(
    queue: &Queue,
    rcond: Option<f64>,
    a: impl Into<ViewMut<'a, T>>,
    b: impl Into<ViewMut<'a, T>>,
    rank: impl Into<ViewMut<'a, i32>>,
) -> Result<Status> {
    let operands = operands(a.into(), b.into(), rank.into());
    Checked::new(Solver::Gelsd, operands)?.call_for_status(queue, cutoff(rcond, operands.a)?)
}

fn operands<'a, T>(
    a: impl Into<View<'a, T>>,
    b: impl Into<View<'a, T>>,
    rank: impl Into<View<'a, i32>>,
) -> Operands<View<'a, Any>> {
    slots(a.into().erase(), [(B, b.into().erase()), (LIST, rank.into().erase())])
}

/// The `rcond` that the kernels get as their α. It stays above zero in A's type.
fn cutoff(rcond: Option<f64>, a: View<'_, Any>) -> Result<c64> {
    let (dtype, epsilon) = (a.dtype(), a.dtype().epsilon());
    let tiniest =
        if dtype.real() == DType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
    Ok(c64::from(match rcond {
        None => rank_tolerance(dtype, a.rows().max(a.cols()).max(1)) as f64 * epsilon,
        Some(rcond) if rcond.is_nan() => {
            return Err(Error::Argument { name: "rcond", reason: "it is NaN".into() });
        }
        Some(rcond) if rcond > 0.0 && rcond < 1.0 => rcond.max(tiniest),
        Some(_) => epsilon / 2.0,
    }))
}

description!(Gelsd of gelsd);

impl<T: Field> Gelsd<T> {
    /// Takes the layout of these operands. If they do not fit together, planning reports that.
    pub fn new<'a>(
        a: impl Into<View<'a, T>>,
        b: impl Into<View<'a, T>>,
        rank: impl Into<View<'a, i32>>,
    ) -> Self {
        Self::of(Checked::new(Solver::Gelsd, operands(a, b, rank)))
    }
}

impl<T: Field> Plan<Gelsd<T>> {
    /// Enqueues [`gelsd`].
    pub fn run<'a>(
        &self,
        queue: &Queue,
        rcond: Option<f64>,
        a: impl Into<ViewMut<'a, T>>,
        b: impl Into<ViewMut<'a, T>>,
        rank: impl Into<ViewMut<'a, i32>>,
        status: &mut Status,
    ) -> Result<()> {
        let operands = operands(a.into(), b.into(), rank.into());
        self.planned()?.run(self, queue, cutoff(rcond, operands.a)?, operands, Some(status))
    }
}
