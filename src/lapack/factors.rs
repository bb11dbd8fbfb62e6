//! Factorisations that own their factors.

use super::checked::{Checked, slots};
use super::{Op, Status, det, geqrf, getrf, getrs, log_det, orgqr, ormqr, potrf, potrs};
use crate::problem::lapack::{B, Solver};
use crate::{
    Batch, DType, Diag, Error, Field, Order, Queue, Result, Side, Uplo, View, ViewMut, blas, c64,
};

/// Allocates uninitialised column-major matrices, with the batch axes of `like`.
pub(super) fn allocate_like<T, U>(
    queue: &Queue,
    like: View<'_, T>,
    dtype: DType,
    matrix: [usize; 2],
) -> Result<Batch<U>> {
    let shape = like.layout().shape();
    Batch::allocate(queue, dtype, &[&shape[..shape.len() - 2], &matrix].concat(), Order::ColMajor)
}

/// A copy of `b` with the batch axes to which it and `factors` broadcast.
fn copy_for<T: Field>(queue: &Queue, factors: View<'_, T>, b: View<'_, T>) -> Result<Batch<T>> {
    let [of_factors, of_b] = [factors, b].map(|view| view.layout().shape());
    let batch =
        crate::view::broadcast_shapes(&of_factors[..of_factors.len() - 2], &of_b[..of_b.len() - 2]);
    let Some(batch) = batch else {
        let requirement = format!("its batch axes must broadcast with those of {of_factors:?}");
        return Err(Error::shape("b", &of_b, requirement));
    };
    let shape = [&batch[..], &b.matrix_shape()].concat();
    let mut copy = Batch::allocate(queue, b.dtype(), &shape, Order::ColMajor)?;
    blas::copy(queue, b, &mut copy)?;
    Ok(copy)
}

fn identity_like<T: Field>(queue: &Queue, a: View<'_, T>) -> Result<Batch<T>> {
    let mut identity = allocate_like(queue, a, a.dtype(), [a.rows(); 2])?;
    blas::set_identity(queue, &mut identity)?;
    Ok(identity)
}

/// Extracts a triangular factor from m×n packed `factors`. A lower one is m×min(m, n), and an upper one min(m, n)×n.
fn triangle<T>(queue: &Queue, factors: View<'_, T>, uplo: Uplo, diag: Diag) -> Result<Batch<T>> {
    let [m, n] = factors.matrix_shape();
    let shape = if uplo == Uplo::Lower { [m, m.min(n)] } else { [m.min(n), n] };
    let triangle = allocate_like(queue, factors, factors.dtype(), shape)?;
    let views =
        slots(factors.submatrix(..shape[0], ..shape[1])?.erase(), [(B, triangle.view().erase())]);
    Checked::new(Solver::CopyTriangle(uplo, diag), views)?.call(queue, c64::ONE)?;
    Ok(triangle)
}

/// A = L·Lᴴ, from [`cholesky`].
#[derive(Debug)]
pub struct Cholesky<T> {
    factor: Batch<T>,
    uplo: Uplo,
    status: Status,
}

/// Factors Hermitian positive definite matrices in place, from their `uplo` triangle.
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, Uplo, lapack};
/// # let queue = Device::best()?.queue()?;
/// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[9., 3., 3., 5.])?;
/// let llt = lapack::cholesky(&queue, Uplo::Upper, a)?;
/// llt.status().check(&queue)?;
/// assert_eq!(llt.l(&queue)?.to_vec(&queue, RowMajor)?, [3., 0., 1., 2.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn cholesky<T: Field>(queue: &Queue, uplo: Uplo, mut a: Batch<T>) -> Result<Cholesky<T>> {
    let status = potrf(queue, uplo, &mut a)?;
    Ok(Cholesky { factor: a, uplo, status })
}

impl<T: Field> Cholesky<T> {
    /// Which matrices were not positive definite.
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// The matrices as [`potrf`] leaves them.
    pub fn factor(&self) -> View<'_, T> {
        self.factor.view()
    }

    /// Returns the batch that holds the factor, so that its memory can be reused.
    pub fn into_factor(self) -> Batch<T> {
        self.factor
    }

    /// L, with zeros above its diagonal.
    pub fn l(&self, queue: &Queue) -> Result<Batch<T>> {
        let lower = if self.uplo == Uplo::Lower { self.factor() } else { self.factor().adjoint() };
        triangle(queue, lower, Uplo::Lower, Diag::NonUnit)
    }

    /// B = A⁻¹·B.
    pub fn solve_in_place<'a>(&'a self, queue: &Queue, b: impl Into<ViewMut<'a, T>>) -> Result<()> {
        potrs(queue, self.uplo, self.factor(), b)
    }

    /// A⁻¹·B.
    pub fn solve<'a>(&self, queue: &Queue, b: impl Into<View<'a, T>>) -> Result<Batch<T>> {
        let mut x = copy_for(queue, self.factor(), b.into())?;
        self.solve_in_place(queue, &mut x).map(|()| x)
    }

    /// A⁻¹, with both triangles filled in.
    pub fn inverse(&self, queue: &Queue) -> Result<Batch<T>> {
        let mut x = identity_like(queue, self.factor())?;
        self.solve_in_place(queue, &mut x).map(|()| x)
    }
}

/// P·A = L·U, from [`lu`]. Solves, the inverse and determinants need a square A.
#[derive(Debug)]
pub struct Lu<T> {
    factors: Batch<T>,
    pivots: Batch<i32>,
    status: Status,
}

/// Factors m×n matrices in place, with partial pivoting.
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, lapack};
/// # let queue = Device::best()?.queue()?;
/// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
/// let lu = lapack::lu(&queue, a)?;
/// assert_eq!(lu.det(&queue)?.to_vec(&queue, RowMajor)?, [2.]);
/// assert_eq!(lu.inverse(&queue)?.to_vec(&queue, RowMajor)?, [2., -0.5, -1., 0.5]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn lu<T: Field>(queue: &Queue, mut a: Batch<T>) -> Result<Lu<T>> {
    let mut pivots = allocate_like(queue, a.view(), DType::I32, [a.rows().min(a.cols()), 1])?;
    let status = getrf(queue, &mut a, &mut pivots)?;
    Ok(Lu { factors: a, pivots, status })
}

impl<T: Field> Lu<T> {
    /// Which matrices were singular.
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// The matrices as [`getrf`] leaves them.
    pub fn factors(&self) -> View<'_, T> {
        self.factors.view()
    }

    /// Returns the batch that holds the factors, so that its memory can be reused.
    pub fn into_factors(self) -> Batch<T> {
        self.factors
    }

    /// The pivots as [`getrf`] leaves them.
    pub fn pivots(&self) -> View<'_, i32> {
        self.pivots.view()
    }

    /// L, which is m×min(m, n) and has a unit diagonal.
    pub fn l(&self, queue: &Queue) -> Result<Batch<T>> {
        triangle(queue, self.factors(), Uplo::Lower, Diag::Unit)
    }

    /// U, which is min(m, n)×n.
    pub fn u(&self, queue: &Queue) -> Result<Batch<T>> {
        triangle(queue, self.factors(), Uplo::Upper, Diag::NonUnit)
    }

    /// B = A⁻¹·B. [`getrs`] also solves with transposes.
    pub fn solve_in_place<'a>(&'a self, queue: &Queue, b: impl Into<ViewMut<'a, T>>) -> Result<()> {
        getrs(queue, Op::Plain, self.factors(), self.pivots(), b)
    }

    /// A⁻¹·B.
    pub fn solve<'a>(&self, queue: &Queue, b: impl Into<View<'a, T>>) -> Result<Batch<T>> {
        let mut x = copy_for(queue, self.factors(), b.into())?;
        self.solve_in_place(queue, &mut x).map(|()| x)
    }

    /// A⁻¹.
    pub fn inverse(&self, queue: &Queue) -> Result<Batch<T>> {
        let mut x = identity_like(queue, self.factors())?;
        // Solving X·A = I bounds the same residual as LAPACK's inverse does.
        getrs(queue, Op::Transpose, self.factors(), self.pivots(), x.view_mut().t()).map(|()| x)
    }

    /// The determinants, as 1×1 matrices.
    pub fn det(&self, queue: &Queue) -> Result<Batch<T>> {
        let mut result = allocate_like(queue, self.factors(), self.factors().dtype(), [1, 1])?;
        det(queue, self.factors(), self.pivots(), &mut result).map(|()| result)
    }

    /// The signs of the determinants, and the logarithms of their absolute values. See [`log_det`].
    pub fn log_det(&self, queue: &Queue) -> Result<(Batch<T>, Batch<T::Part>)> {
        let (factors, dtype) = (self.factors(), self.factors().dtype());
        let mut sign = allocate_like(queue, factors, dtype, [1, 1])?;
        let mut log = allocate_like(queue, factors, dtype.real(), [1, 1])?;
        log_det(queue, factors, self.pivots(), &mut sign, &mut log).map(|()| (sign, log))
    }
}

/// A = Q·R, from [`qr`].
#[derive(Debug)]
pub struct Qr<T> {
    factors: Batch<T>,
    tau: Batch<T>,
    status: Status,
}

/// Factors m×n matrices in place, by Householder reflections.
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, lapack};
/// # let queue = Device::best()?.queue()?;
/// // The least-squares line through (0, 0), (1, 2) and (2, 1).
/// let a = Batch::<f32>::from_slice(&queue, [1, 3, 2], RowMajor, &[1., 0., 1., 1., 1., 2.])?;
/// let b = Batch::<f32>::from_slice(&queue, [1, 3, 1], RowMajor, &[0., 2., 1.])?;
/// let line = lapack::qr(&queue, a)?.solve(&queue, &b)?.to_vec(&queue, RowMajor)?;
/// assert!(line.iter().all(|term| (term - 0.5).abs() < 1e-5));
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn qr<T: Field>(queue: &Queue, mut a: Batch<T>) -> Result<Qr<T>> {
    let mut tau = allocate_like(queue, a.view(), a.view().dtype(), [a.rows().min(a.cols()), 1])?;
    let status = geqrf(queue, &mut a, &mut tau)?;
    Ok(Qr { factors: a, tau, status })
}

impl<T: Field> Qr<T> {
    /// Which matrices were not finite, or had an R that overflowed.
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// The matrices as [`geqrf`] leaves them.
    pub fn factors(&self) -> View<'_, T> {
        self.factors.view()
    }

    /// Returns the batch that holds the factors, so that its memory can be reused.
    pub fn into_factors(self) -> Batch<T> {
        self.factors
    }

    /// tau as [`geqrf`] leaves it. With it, [`ormqr`] applies Q and [`orgqr`] forms all of Q.
    pub fn tau(&self) -> View<'_, T> {
        self.tau.view()
    }

    /// The thin Q, which is m×min(m, n).
    pub fn q(&self, queue: &Queue) -> Result<Batch<T>> {
        let factors = self.factors();
        let mut q =
            allocate_like(queue, factors, factors.dtype(), [factors.rows(), self.tau.rows()])?;
        orgqr(queue, factors, self.tau(), &mut q).map(|()| q)
    }

    /// R, which is min(m, n)×n.
    pub fn r(&self, queue: &Queue) -> Result<Batch<T>> {
        triangle(queue, self.factors(), Uplo::Upper, Diag::NonUnit)
    }

    /// Overwrites the first n of B's m rows with the X that minimises ‖A·X − B‖. Unlike in [`gels`](super::gels), A
    /// must not be wide. X is NaN for an item that `gels` would report as rank-deficient. Use
    /// [`gelsd`](super::gelsd) for such matrices.
    pub fn solve_in_place<'a>(&self, queue: &Queue, b: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let (mut b, shape @ [m, n]) = (b.into(), self.factors().matrix_shape());
        if m < n {
            return Err(Error::shape("a", &shape, "must not be wide: use `gels`".into()));
        }
        Error::check_matrices("b", b.view().matrix_shape(), "a", [m, b.view().cols()])?;
        ormqr(queue, Side::Left, Op::Adjoint, self.factors(), self.tau(), &mut b)?;
        let operands = slots(self.factors().erase(), [(B, b.view().erase())]);
        Checked::new(Solver::SolveWithR, operands)?.call(queue, c64::ONE)
    }

    /// Returns the X that minimises ‖A·X − B‖, which has n rows.
    pub fn solve<'a>(&self, queue: &Queue, b: impl Into<View<'a, T>>) -> Result<Batch<T>> {
        let mut x = copy_for(queue, self.factors(), b.into())?;
        self.solve_in_place(queue, &mut x)?;
        copy_for(queue, self.factors(), x.view().submatrix(..self.factors.cols(), ..)?)
    }

    /// A⁻¹, or for a tall A its pseudo-inverse.
    pub fn inverse(&self, queue: &Queue) -> Result<Batch<T>> {
        self.solve(queue, &identity_like(queue, self.factors())?)
    }
}
