//! Elementwise updates of matrices: fills, copies and scaled sums.

use crate::plan::{Problem, housekeeping};
use crate::problem::blas::Update;
use crate::problem::call::{Call, Operand};
use crate::problem::ops::Scalar;
use crate::{Any, Batch, DType, Error, Float, Numeric, Order, Queue, Result, View, ViewMut, c64};

/// Sets every element to `value`.
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, blas};
/// # let queue = Device::best()?.queue()?;
/// let mut a = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
/// blas::fill(&queue, 7.0, a.view_mut().submatrix(1.., ..)?)?;
/// assert_eq!(a.to_vec(&queue, RowMajor)?, [0., 0., 7., 7.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn fill<'a, T: Numeric>(
    queue: &Queue,
    value: T::Scalar,
    a: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    set(queue, Update::Fill, value.to_c64(), a.into().erase())
}

/// Sets the diagonal to one and the rest to zero.
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, blas};
/// # let queue = Device::best()?.queue()?;
/// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 3], RowMajor, &[9.; 6])?;
/// blas::set_identity(&queue, &mut a)?;
/// assert_eq!(a.to_vec(&queue, RowMajor)?, [1., 0., 0., 0., 1., 0.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn set_identity<'a, T: Numeric>(queue: &Queue, a: impl Into<ViewMut<'a, T>>) -> Result<()> {
    let mut a = a.into().erase();
    set(queue, Update::Fill, c64::ZERO, a.view_mut())?;
    set(queue, Update::Fill, c64::ONE, a.diagonal())
}

/// A = A + value·I.
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, blas};
/// # let queue = Device::best()?.queue()?;
/// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 2., 3., 4.])?;
/// blas::add_to_diagonal(&queue, 10.0, &mut a)?;
/// assert_eq!(a.to_vec(&queue, RowMajor)?, [11., 2., 3., 14.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn add_to_diagonal<'a, T: Numeric>(
    queue: &Queue,
    value: T::Scalar,
    a: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    set(queue, Update::Shift, value.to_c64(), a.into().erase().diagonal())
}

/// Y = X, between any strides.
///
/// Within one type the copy is exact. Otherwise it converts as [`Float::from_c64`] does, except that
/// complex to real is refused.
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, blas};
/// # let queue = Device::best()?.queue()?;
/// let x = Batch::<f32>::from_slice(&queue, [1, 1, 2], RowMajor, &[1., 2.])?; // shared
/// let mut y = Batch::<f32>::zeros(&queue, [2, 2, 1], RowMajor)?;
/// blas::copy(&queue, x.t(), &mut y)?;
/// assert_eq!(y.to_vec(&queue, RowMajor)?, [1., 2., 1., 2.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn copy<'a, T: Numeric, O: Numeric>(
    queue: &Queue,
    x: impl Into<View<'a, T>>,
    y: impl Into<ViewMut<'a, O>>,
) -> Result<()> {
    let (x, y) = (x.into().erase(), View::from(y.into()).erase());
    if x.dtype().is_complex() && !y.dtype().is_complex() {
        return Err(Error::Type { operand: "y", found: y.dtype(), other: x.dtype() });
    }
    run(queue, Update::Copy, [c64::ZERO; 2], [("x", &x), ("y", &y)])
}

/// Y = α·X + β·Y. X does not affect the result if α = 0, nor does Y if β = 0.
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, blas};
/// # let queue = Device::best()?.queue()?;
/// let x = Batch::<f32>::from_slice(&queue, [1, 1, 2], RowMajor, &[1., 2.])?;
/// let mut y = Batch::<f32>::from_slice(&queue, [1, 1, 2], RowMajor, &[10., 20.])?;
/// blas::axpby(&queue, 2.0, &x, 0.5, &mut y)?;
/// assert_eq!(y.to_vec(&queue, RowMajor)?, [7., 14.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn axpby<'a, T: Numeric, O: Numeric<Scalar = T::Scalar>>(
    queue: &Queue,
    alpha: T::Scalar,
    x: impl Into<View<'a, T>>,
    beta: T::Scalar,
    y: impl Into<ViewMut<'a, O>>,
) -> Result<()> {
    let (x, y) = (x.into().erase(), View::from(y.into()).erase());
    let number = x.dtype().scalar();
    Error::check_float("x", x.dtype())?;
    Error::check_type("y", y.dtype(), x.dtype(), DType::scalar)?;
    let scalars =
        [number.scalar_from("alpha", alpha.to_c64())?, number.scalar_from("beta", beta.to_c64())?];
    run(queue, Update::Axpby, scalars, [("x", &x), ("y", &y)])
}

impl<T: Float> Batch<T> {
    /// Matrices with ones on the diagonal and zeros elsewhere.
    pub fn identity(queue: &Queue, shape: impl AsRef<[usize]>, order: Order) -> Result<Self> {
        let mut batch = Self::zeros(queue, shape, order)?;
        set(queue, Update::Fill, c64::ONE, batch.view_mut().erase().diagonal())?;
        Ok(batch)
    }
}

/// An update with a value and no input.
fn set(queue: &Queue, update: Update, value: c64, a: ViewMut<'_, Any>) -> Result<()> {
    let a = View::from(a);
    Error::check_float("a", a.dtype())?;
    run(queue, update, [a.dtype().scalar().scalar_from("value", value)?, c64::ZERO], [("a", &a); 2])
}

pub(super) fn run(
    queue: &Queue,
    update: Update,
    scalars: [c64; 2],
    operands: [(&'static str, &View<'_, Any>); 2],
) -> Result<()> {
    let (names, views @ [x, y]) = (operands.map(|(name, _)| name), operands.map(|(_, view)| view));
    Error::check_matrices(names[0], x.matrix_shape(), names[1], y.matrix_shape())?;
    let batch = View::broadcast(names, views, 1)?;
    operands.into_iter().try_for_each(|(name, view)| Error::check_float(name, view.dtype()))?;
    let problem = housekeeping::Update::new(update, views, &batch);
    let operands = [0, 1].map(|index| {
        let operand = Operand::of_view(names[index], views[index]).written_if(index == 1);
        Operand { offset: operand.offset - problem.within_packet[index], ..operand }
    });
    let (len, scalars) = (y.layout().len(), scalars.map(Scalar::complex));
    let call = Call { operands: &operands, scalars: &scalars, batch: &[len.min(1)] };
    let request = queue.request_for(len.saturating_mul(x.dtype().size() + y.dtype().size()), 0);
    Problem::from(problem).call(queue, request, call)
}
