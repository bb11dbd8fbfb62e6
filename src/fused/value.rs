use std::fmt;

use super::builder::{Sheet, check_sides};
use crate::problem::fused::{Draft, Drafted, Factors, Function};
use crate::view::broadcast_shapes;
use crate::{Diag, Error, Result, Uplo};

/// One matrix of each item, in a program that is being built.
///
/// `+` and `-` take equal shapes. `*` is the matrix product. All of these and `/` also take a 1×1 value or an
/// `f64`, which applies to every element. Methods on two values' elements repeat any axis of length one.
#[derive(Clone, Copy)]
#[must_use]
pub struct Value<'b> {
    pub(super) sheet: &'b Sheet,
    pub(super) drafted: Drafted,
}

/// The shape that both repeat to.
fn common_shape(draft: &Draft, x: Drafted, y: Drafted) -> Result<[usize; 2]> {
    let [own @ [rows, cols], other] = [x, y].map(|value| draft.shape(value));
    match broadcast_shapes(&own, &other) {
        Some(both) => Ok([both[0], both[1]]),
        None => Err(Error::shape("other", &other, format!("must broadcast with {rows}×{cols}"))),
    }
}

impl<'b> Value<'b> {
    /// Its rows and columns. After a fault, they mean nothing.
    pub fn shape(self) -> [usize; 2] {
        self.sheet.shape(self.drafted)
    }

    /// The transpose.
    pub fn t(self) -> Self {
        Self { drafted: self.drafted.t(), ..self }
    }

    /// The conjugate.
    pub fn conj(self) -> Self {
        self.sheet.write([self], |draft, [x]| Ok(draft.conj(x)))
    }

    /// The conjugate transpose.
    pub fn adjoint(self) -> Self {
        self.t().conj()
    }

    /// The same elements, column by column, under another shape.
    #[track_caller]
    pub fn reshape(self, shape: [usize; 2]) -> Self {
        self.sheet.write([self], |draft, [x]| {
            check_sides("shape", shape)?;
            let len: usize = draft.shape(x).iter().product();
            if shape[0] * shape[1] != len {
                return Err(Error::shape("shape", &shape, format!("must have {len} elements")));
            }
            Ok(draft.map(Function::Reshape, shape, &[x]))
        })
    }

    /// A·Aᴴ, exactly Hermitian. So a rank-k update is `c + a.gram()`.
    pub fn gram(self) -> Self {
        self.sheet.write([self], |draft, [x]| Ok(draft.gram(x)))
    }

    pub(super) fn map(self, function: Function) -> Self {
        self.sheet.write([self], |draft, [x]| Ok(draft.map(function, draft.shape(x), &[x])))
    }

    #[track_caller]
    fn zip(self, function: Function, other: Self) -> Self {
        self.sheet.write([self, other], |draft, [x, y]| {
            Ok(draft.map(function, common_shape(draft, x, y)?, &[x, y]))
        })
    }

    /// The products of matching elements.
    #[track_caller]
    pub fn mul_elements(self, other: Self) -> Self {
        self.zip(Function::Multiply, other)
    }

    /// The quotients of matching elements.
    #[track_caller]
    pub fn div_elements(self, other: Self) -> Self {
        self.zip(Function::Divide, other)
    }

    /// One where an element's real part exceeds that of `other`'s, and elsewhere zero.
    #[track_caller]
    pub fn greater_than(self, other: Self) -> Self {
        self.zip(Function::Greater, other)
    }

    /// One where an element is finite, and elsewhere zero.
    pub fn is_finite(self) -> Self {
        self.map(Function::IsFinite)
    }

    /// Each element's modulus.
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

    /// `otherwise` for the items in which this 1×1 value is zero, and `taken` for the rest. Neither NaN nor a
    /// solver's failure on the side that is not taken reaches the result.
    #[track_caller]
    pub fn select(self, taken: Self, otherwise: Self) -> Self {
        self.sheet.write([self, taken, otherwise], |draft, all @ [condition, taken, otherwise]| {
            if draft.shape(condition) != [1, 1] {
                return Err(Error::shape(
                    "condition",
                    &draft.shape(condition),
                    "must be 1×1".into(),
                ));
            }
            Ok(draft.select(common_shape(draft, taken, otherwise)?, all))
        })
    }

    /// The factor L of a positive definite A = L·Lᴴ, from A's lower triangle.
    #[track_caller]
    pub fn cholesky(self) -> Cholesky<'b> {
        Cholesky(self.factor(Factors::Cholesky))
    }

    /// The LU factors of a square matrix, with partial pivoting.
    #[track_caller]
    pub fn lu(self) -> Lu<'b> {
        Lu(self.factor(Factors::Lu))
    }

    /// T⁻¹·B, for a triangle T of this matrix. It fails if the diagonal has a zero or is not finite.
    #[track_caller]
    pub fn solve_triangular(self, uplo: Uplo, diag: Diag, b: Self) -> Self {
        let triangle = Factors::Triangle(uplo, diag);
        self.factor(triangle).solve(triangle, b)
    }

    #[track_caller]
    fn factor(self, factors: Factors) -> Self {
        self.sheet.write([self], |draft, [a]| match draft.shape(a) {
            [rows, cols] if rows == cols => Ok(draft.factor(factors, a)),
            shape => Err(Error::shape("a", &shape, "must be square".into())),
        })
    }

    #[track_caller]
    fn solve(self, factors: Factors, b: Self) -> Self {
        self.sheet.write([self, b], |draft, [a, b]| match [a, b].map(|it| draft.shape(it)) {
            [[order, _], [rows, _]] if rows == order => Ok(draft.solve(factors, a, b)),
            [[order, _], shape] => {
                Err(Error::shape("b", &shape, format!("must have {order} rows")))
            }
        })
    }
}

/// From [`Value::cholesky`]. For an item that is not positive definite, all that comes of it is NaN and fails.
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
        self.0.sheet.write([self.0, self.0.map(Function::Lower)], |draft, [factor, lower]| {
            Ok(draft.unless_failed(Factors::Cholesky, factor, lower))
        })
    }
}

/// From [`Value::lu`]. For an item that is singular, all that comes of it is NaN and fails.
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
