use std::fmt;

use super::builder::{Trace, check_dimensions};
use crate::problem::fused::{Draft, Factors, Function, Traced};
use crate::view::broadcast_shapes;
use crate::{Diag, Error, Result, Uplo};

/// A matrix for each item, in a program that is being built.
///
/// `+` and `-` need equal shapes, and `*` is the matrix product. These operators and `/` also take a 1×1 value or an
/// `f64`, which applies to every element. Elementwise methods on two values broadcast any axis of length one.
#[derive(Clone, Copy)]
#[must_use]
pub struct Value<'b> {
    pub(super) trace: &'b Trace,
    pub(super) traced: Traced,
}

/// The shape that `x` and `y` broadcast to.
fn common_shape(draft: &Draft, x: Traced, y: Traced) -> Result<[usize; 2]> {
    let [own @ [rows, cols], other] = [x, y].map(|value| draft.shape(value));
    match broadcast_shapes(&own, &other) {
        Some(both) => Ok([both[0], both[1]]),
        None => Err(Error::shape("other", &other, format!("must broadcast with {rows}×{cols}"))),
    }
}

impl<'b> Value<'b> {
    /// The numbers of rows and columns. They are unspecified once the builder has recorded an error.
    pub fn shape(self) -> [usize; 2] {
        self.trace.draft.borrow().shape(self.traced)
    }

    /// The transpose.
    pub fn t(self) -> Self {
        Self { traced: self.traced.t(), ..self }
    }

    /// The conjugate.
    pub fn conj(self) -> Self {
        self.trace.record([self], |draft, [x]| Ok(draft.conj(x)))
    }

    /// The conjugate transpose.
    pub fn adjoint(self) -> Self {
        self.t().conj()
    }

    /// The same elements in column-major order, with another shape.
    #[track_caller]
    pub fn reshape(self, shape: [usize; 2]) -> Self {
        self.trace.record([self], |draft, [x]| {
            check_dimensions("shape", shape)?;
            let len: usize = draft.shape(x).iter().product();
            if shape[0] * shape[1] != len {
                return Err(Error::shape("shape", &shape, format!("must have {len} elements")));
            }
            Ok(draft.map(Function::Reshape, shape, &[x]))
        })
    }

    /// The Gram matrix A·Aᴴ, which is exactly Hermitian. A rank-k update is `c + a.gram()`.
    pub fn gram(self) -> Self {
        self.trace.record([self], |draft, [x]| Ok(draft.gram(x)))
    }

    pub(super) fn map(self, function: Function) -> Self {
        self.trace.record([self], |draft, [x]| Ok(draft.map(function, draft.shape(x), &[x])))
    }

    #[track_caller]
    fn zip(self, function: Function, other: Self) -> Self {
        self.trace.record([self, other], |draft, [x, y]| {
            Ok(draft.map(function, common_shape(draft, x, y)?, &[x, y]))
        })
    }

    /// The elementwise product.
    #[track_caller]
    pub fn mul_elements(self, other: Self) -> Self {
        self.zip(Function::Multiply, other)
    }

    /// The elementwise quotient.
    #[track_caller]
    pub fn div_elements(self, other: Self) -> Self {
        self.zip(Function::Divide, other)
    }

    /// One where an element's real part is greater than in `other`, and zero elsewhere.
    #[track_caller]
    pub fn greater_than(self, other: Self) -> Self {
        self.zip(Function::Greater, other)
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
        self.trace.record([self, taken, otherwise], |draft, all @ [condition, taken, otherwise]| {
            match draft.shape(condition) {
                [1, 1] => Ok(draft.select(common_shape(draft, taken, otherwise)?, all)),
                shape => Err(Error::shape("condition", &shape, "must be 1×1".into())),
            }
        })
    }

    /// The Cholesky factorisation A = L·Lᴴ of a positive definite matrix. Only the lower triangle of A is read.
    #[track_caller]
    pub fn cholesky(self) -> Cholesky<'b> {
        Cholesky(self.factor(Factors::Cholesky))
    }

    /// The LU factorisation of a square matrix, with partial pivoting.
    #[track_caller]
    pub fn lu(self) -> Lu<'b> {
        Lu(self.factor(Factors::Lu))
    }

    /// T⁻¹·B, where T is the `uplo` triangle of this matrix. It fails if a diagonal element is zero or not finite.
    #[track_caller]
    pub fn solve_triangular(self, uplo: Uplo, diag: Diag, b: Self) -> Self {
        let triangle = Factors::Triangle(uplo, diag);
        self.factor(triangle).solve(triangle, b)
    }

    #[track_caller]
    fn factor(self, factors: Factors) -> Self {
        self.trace.record([self], |draft, [a]| match draft.shape(a) {
            [rows, cols] if rows == cols => Ok(draft.factor(factors, a)),
            shape => Err(Error::shape("a", &shape, "must be square".into())),
        })
    }

    #[track_caller]
    fn solve(self, factors: Factors, b: Self) -> Self {
        self.trace.record([self, b], |draft, [a, b]| match [a, b].map(|it| draft.shape(it)) {
            [[order, _], [rows, _]] if rows == order => Ok(draft.solve(factors, a, b)),
            [[order, _], shape] => {
                Err(Error::shape("b", &shape, format!("must have {order} rows")))
            }
        })
    }
}

/// The result of [`Value::cholesky`]. If an item is not positive definite, every value computed from its factor is
/// NaN, and the item fails.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Cholesky<'b>(Value<'b>);

impl<'b> Cholesky<'b> {
    /// A⁻¹·B.
    #[track_caller]
    pub fn solve(self, b: Value<'b>) -> Value<'b> {
        self.0.solve(Factors::Cholesky, b)
    }

    /// L, with zeros above its diagonal.
    pub fn l(self) -> Value<'b> {
        self.0.trace.record([self.0, self.0.map(Function::Lower)], |draft, [factor, lower]| {
            Ok(draft.unless_failed(Factors::Cholesky, factor, lower))
        })
    }
}

/// The result of [`Value::lu`]. If an item is singular, every value computed from its factors is NaN, and the item
/// fails.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Lu<'b>(Value<'b>);

impl<'b> Lu<'b> {
    /// A⁻¹·B.
    #[track_caller]
    pub fn solve(self, b: Value<'b>) -> Value<'b> {
        self.0.solve(Factors::Lu, b)
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Value").field("shape", &self.shape()).finish_non_exhaustive()
    }
}
