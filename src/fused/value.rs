//! Matrices, with the notation of linear algebra.

use std::fmt;
use std::marker::PhantomData;

use super::{Array, Cholesky, Lu};
use crate::problem::fused::{Function, Shape};
use crate::{Diag, Error, Result, Uplo};

/// This keeps a matrix's number of elements within an `int`.
const MAX_DIMENSION: usize = 1 << 15;

pub(super) fn check_dimensions(operand: &'static str, shape: [usize; 2]) -> Result<()> {
    if shape.iter().all(|len| (1..=MAX_DIMENSION).contains(len)) {
        return Ok(());
    }
    Err(Error::shape(operand, &shape, format!("each dimension must be from 1 to {MAX_DIMENSION}")))
}

/// A matrix of the program's type for each item, in a program that is being built.
///
/// `+` and `-` need equal shapes, and `*` is the matrix product. These operators and `/` also take a 1×1 value or an
/// `f64`, which applies to every element. Elementwise methods on two values broadcast any axis of length one. For
/// indexing, reductions and the other decompositions, convert it to an [`Array`].
#[derive(Clone, Copy)]
#[must_use]
pub struct Value<'b>(Array<'b>);

impl<'b> From<Value<'b>> for Array<'b> {
    fn from(value: Value<'b>) -> Self {
        value.0
    }
}

impl<'b> Value<'b> {
    /// The node of `array` must be a matrix.
    pub(super) fn new(array: Array<'b>) -> Self {
        Self(array.with_rank(2).promoted())
    }

    /// The same matrix as an array with two axes.
    pub fn array(self) -> Array<'b> {
        self.0
    }

    /// The numbers of rows and columns. They are unspecified once the builder has recorded an error.
    pub fn shape(self) -> [usize; 2] {
        self.0.dims().matrix()
    }

    /// The transpose.
    pub fn t(self) -> Self {
        Self(self.0.swapped())
    }

    /// The conjugate.
    pub fn conj(self) -> Self {
        Self(self.0.conj())
    }

    /// The conjugate transpose.
    pub fn adjoint(self) -> Self {
        self.t().conj()
    }

    /// The same elements in column-major order, with another shape. [`Array::reshape`] is row-major instead.
    #[track_caller]
    pub fn reshape(self, shape: [usize; 2]) -> Self {
        Self::new(self.0.trace.record(&[self.0], || {
            check_dimensions("shape", shape)?;
            let len = self.0.known_elements()?;
            if shape[0] * shape[1] != len {
                return Err(Error::shape("shape", &shape, format!("must have {len} elements")));
            }
            Ok(self.0.reshaped_by_columns(Shape::of(&shape)))
        }))
    }

    /// The Gram matrix A·Aᴴ, which is exactly Hermitian. A rank-k update is `c + a.gram()`.
    #[track_caller]
    pub fn gram(self) -> Self {
        Self::new(self.0.gram())
    }

    #[track_caller]
    pub(super) fn map(self, function: Function) -> Self {
        Self::new(self.0.map(function))
    }

    /// The elementwise product.
    #[track_caller]
    pub fn mul_elements(self, other: Self) -> Self {
        Self::new(self.0 * other.0)
    }

    /// The elementwise quotient.
    #[track_caller]
    pub fn div_elements(self, other: Self) -> Self {
        Self::new(self.0 / other.0)
    }

    /// One where an element's real part is greater than in `other`, and zero elsewhere.
    #[track_caller]
    pub fn greater_than(self, other: Self) -> Self {
        Self::new(self.0.greater(other.0))
    }

    /// One where an element is finite, and zero elsewhere.
    pub fn is_finite(self) -> Self {
        self.map(Function::IsFinite)
    }

    /// Each element's absolute value.
    pub fn abs(self) -> Self {
        self.map(Function::Modulus)
    }

    /// Each element's real part.
    pub fn re(self) -> Self {
        self.map(Function::RealPart)
    }

    /// Each element's principal square root.
    pub fn sqrt(self) -> Self {
        self.map(Function::Root)
    }

    /// Each element's exponential.
    pub fn exp(self) -> Self {
        self.map(Function::Exp)
    }

    /// Each element's principal natural logarithm.
    pub fn ln(self) -> Self {
        self.map(Function::Log)
    }

    /// Chooses `taken` for the items in which this 1×1 value is nonzero, and `otherwise` for the rest. A NaN or a
    /// solver's failure in the branch that is not chosen does not affect the result.
    #[track_caller]
    pub fn select(self, taken: Self, otherwise: Self) -> Self {
        Self::new(self.0.trace.record(&[self.0], || match self.shape() {
            [1, 1] => Ok(self.0.select(taken.0, otherwise.0)),
            shape => Err(Error::shape("condition", &shape, "must be 1×1".into())),
        }))
    }

    /// The Cholesky factorisation A = L·Lᴴ of a positive definite matrix. Only the lower triangle of A is read.
    #[track_caller]
    pub fn cholesky(self) -> Cholesky<'b> {
        Cholesky(self.0.cholesky().0, PhantomData)
    }

    /// The LU factorisation of a square matrix, with partial pivoting.
    #[track_caller]
    pub fn lu(self) -> Lu<'b> {
        Lu(self.0.lu().0, PhantomData)
    }

    /// T⁻¹·B, where T is the `uplo` triangle of this matrix. It fails if a diagonal element is zero or not finite.
    #[track_caller]
    pub fn solve_triangular(self, uplo: Uplo, diag: Diag, b: Self) -> Self {
        Self::new(self.0.solve_triangular(uplo, diag, b.0))
    }
}

impl<'b> Cholesky<'b> {
    fn of_array(self) -> Cholesky<'b, Array<'b>> {
        Cholesky(self.0, PhantomData)
    }

    /// A⁻¹·B.
    #[track_caller]
    pub fn solve(self, b: Value<'b>) -> Value<'b> {
        Value::new(self.of_array().solve(b.0))
    }

    /// L, with zeros above its diagonal.
    pub fn l(self) -> Value<'b> {
        Value::new(self.of_array().l())
    }
}

impl<'b> Lu<'b> {
    /// A⁻¹·B.
    #[track_caller]
    pub fn solve(self, b: Value<'b>) -> Value<'b> {
        Value::new(Lu::<Array<'b>>(self.0, PhantomData).solve(b.0))
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Value").field("shape", &self.shape()).finish_non_exhaustive()
    }
}
