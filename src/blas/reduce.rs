//! Dot products and norms. Their results stay on the device.

use std::convert::identity;

use super::update;
use crate::plan::{Problem, housekeeping};
use crate::problem::blas::{Reduction, Update};
use crate::problem::call::{Call, Operand};
use crate::{Any, DType, Error, Numeric, Over, Queue, Result, View, ViewMut, c64};

/// The sum of the products of matching elements of X and Y, added in a fixed order.
///
/// Nothing is conjugated: pass `x.conj()` for the inner product. Over the batch, one of X and Y must
/// broadcast to the other.
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, Over, blas};
/// # let queue = Device::best()?.queue()?;
/// let x = Batch::<f32>::from_slice(&queue, [2, 1, 2], RowMajor, &[1., 2., 3., 4.])?;
/// let mut dots = Batch::<f32>::zeros(&queue, [2, 1, 1], RowMajor)?;
/// blas::dot(&queue, Over::EachItem, &x, &x, &mut dots)?;
/// assert_eq!(dots.to_vec(&queue, RowMajor)?, [5., 25.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn dot<'a, T: Numeric, O: Numeric<Scalar = T::Scalar>>(
    queue: &Queue,
    over: Over,
    x: impl Into<View<'a, T>>,
    y: impl Into<View<'a, T>>,
    out: impl Into<ViewMut<'a, O>>,
) -> Result<()> {
    let (x, y, out) = (x.into().erase(), y.into().erase(), View::from(out.into()).erase());
    Error::check_type("y", y.dtype(), x.dtype(), identity)?;
    Error::check_type("out", out.dtype(), x.dtype(), DType::scalar)?;
    Error::check_matrices("y", y.matrix_shape(), "x", x.matrix_shape())?;
    run(queue, Reduction::Dot, over, ["x", "y", "out"], [&x, &y, &out])
}

/// The Euclidean norm of all elements: for a matrix, its Frobenius norm.
///
/// It overflows or underflows only where the result itself does.
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, Over, blas};
/// # let queue = Device::best()?.queue()?;
/// let x = Batch::<f32>::from_slice(&queue, [2, 1, 2], RowMajor, &[1., 2., 2., 4.])?;
/// let mut total = Batch::<f32>::zeros(&queue, [1, 1], RowMajor)?;
/// blas::norm(&queue, Over::Batch, &x, &mut total)?;
/// assert!((total.to_vec(&queue, RowMajor)?[0] - 5.0).abs() < 1e-5);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn norm<'a, T: Numeric, O: Numeric<Real = T::Real>>(
    queue: &Queue,
    over: Over,
    x: impl Into<View<'a, T>>,
    out: impl Into<ViewMut<'a, O>>,
) -> Result<()> {
    let (x, out) = (x.into().erase(), View::from(out.into()).erase());
    Error::check_type("out", out.dtype(), x.dtype(), DType::real)?;
    run(queue, Reduction::Norm, over, ["x", "x", "out"], [&x, &x, &out])
}

fn run(
    queue: &Queue,
    reduction: Reduction,
    over: Over,
    names: [&'static str; 3],
    views: [&View<'_, Any>; 3],
) -> Result<()> {
    let [x, y, out] = views;
    Error::check_float("x", x.dtype())?;
    let (is_scalars, requirement) = match over {
        Over::EachItem => (out.matrix_shape() == [1, 1], "must hold 1×1 matrices"),
        Over::Batch => (out.layout().len() == 1, "must hold one element"),
    };
    if !is_scalars {
        return Err(Error::shape("out", &out.layout().shape(), requirement.into()));
    }
    let lead = match over {
        Over::EachItem => 2,
        Over::Batch => usize::from(
            x.count() == 1 || (x.count() < y.count() && x.count() > 0) || y.count() == 0,
        ),
    };
    let batch = View::broadcast(names, views, lead)?;
    // Strides of zero can describe more elements than can be counted.
    let len = views[lead].count().checked_mul(x.rows() * x.cols());
    if len.is_none_or(|len| len > isize::MAX as usize) {
        let requirement = "it has too many elements once broadcast";
        return Err(Error::shape("x", &x.layout().shape(), requirement.into()));
    }
    let operands =
        [0, 1, 2].map(|index| Operand::of_view(names[index], views[index]).written_if(index == 2));
    let is_empty = x.rows() * x.cols() == 0 || batch.iter().any(|axis| axis.len == 0);
    let call = Call { operands: &operands, scalars: &[], batch: &[(!is_empty).into()] };
    let problem = Problem::from(housekeeping::Reduction::new(reduction, over, views, &batch));
    problem.call(queue, queue.request_for(usize::MAX, 0), call)?;
    // An empty sum is zero.
    if is_empty {
        update::run(queue, Update::Fill, [c64::ZERO; 2], [("out", out); 2])
    } else {
        Ok(())
    }
}
