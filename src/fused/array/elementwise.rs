//! Elementwise arithmetic, comparisons and functions, with NumPy's broadcasting.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use super::{Array, complex};
use crate::fused::trace::shape_text;
use crate::problem::fused::{Function, Kind, Node, Operation, Shape};
use crate::view::broadcast_shapes;

/// Larger whole exponents than this go to the general power function.
const MAX_MULTIPLIED_POWER: f64 = 64.0;

/// An [`Array`], or an `f64` that becomes a constant without axes.
pub trait IntoArray<'b> {
    /// The array, in the program that `beside` belongs to.
    fn into_array(self, beside: Array<'b>) -> Array<'b>;
}

impl<'b> IntoArray<'b> for Array<'b> {
    fn into_array(self, _: Self) -> Self {
        self
    }
}

impl<'b> IntoArray<'b> for f64 {
    fn into_array(self, beside: Array<'b>) -> Array<'b> {
        beside.constant(self)
    }
}

macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident: |$x:ident, $y:ident| $result:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(self, other: impl IntoArray<'b>) -> Self {
            let ($x, $y) = (self, other.into_array(self));
            self.trace.record(&[$x, $y], || Ok($result))
        }
    )*};
}

/// Functions that the back ends have only for real numbers. The complex forms are formulas over those.
macro_rules! analytic {
    ($($(#[$doc:meta])* $name:ident: $Function:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(self) -> Self {
            self.trace.record(&[self], || match self.kind {
                Kind::Complex => Ok(complex::$name(self)),
                _ => Ok(self.map(Function::$Function)),
            })
        }
    )*};
}

impl<'b> Array<'b> {
    /// `function` of the `arguments`, which are broadcast together.
    #[track_caller]
    pub(in crate::fused) fn apply(function: Function, arguments: &[Self]) -> Self {
        let trace = arguments[0].trace;
        trace.record(arguments, || {
            let mut lens = arguments[0].shape();
            for other in &arguments[1..] {
                let mismatch = || {
                    other.wrong_shape("other", format!("must broadcast with {}", shape_text(&lens)))
                };
                lens = broadcast_shapes(&lens, &other.shape()).ok_or_else(mismatch)?.to_vec();
            }
            let is_selection = function == Function::Select;
            let widest = arguments[usize::from(is_selection)..]
                .iter()
                .fold(Kind::Boolean, |kind, it| kind.max(it.kind));
            let kind = match function {
                Function::Select | Function::Minimum | Function::Maximum => widest,
                Function::Equal
                | Function::Greater
                | Function::GreaterEqual
                | Function::IsFinite => Kind::Boolean,
                Function::Modulus | Function::RealPart | Function::ImaginaryPart => Kind::Real,
                Function::FromParts => Kind::Complex,
                _ => widest.max(Kind::Real),
            };
            let operation =
                Operation::map(function, &Vec::from_iter(arguments.iter().map(|it| it.term)));
            let is_real =
                trace.kind() == Kind::Complex && widest.max(kind) < Kind::Complex && !is_selection;
            let node = Node { operation, shape: Shape::of(&lens), is_real };
            Ok(trace.add_node(node).with_rank(lens.len()).of_kind(kind))
        })
    }

    #[track_caller]
    pub(in crate::fused) fn map(self, function: Function) -> Self {
        Self::apply(function, &[self])
    }

    /// True where it is not zero.
    pub(in crate::fused) fn truth(self) -> Self {
        if self.kind == Kind::Boolean { self } else { self.not_equal(0.0) }
    }

    /// NumPy's `where`: `taken` where this array is true or not zero, and `otherwise` elsewhere.
    ///
    /// Both branches are computed. A NaN or a solver's failure in elements that are not chosen affects neither the
    /// result nor its derivatives.
    #[track_caller]
    pub fn select(self, taken: impl IntoArray<'b>, otherwise: impl IntoArray<'b>) -> Self {
        Self::apply(Function::Select, &[self, taken.into_array(self), otherwise.into_array(self)])
    }

    /// The complex conjugate.
    pub fn conj(mut self) -> Self {
        self.term.is_conjugated ^= self.kind == Kind::Complex;
        self
    }

    /// The real part.
    #[track_caller]
    pub fn re(self) -> Self {
        if self.kind == Kind::Complex { self.map(Function::RealPart) } else { self }
    }

    /// The imaginary part.
    #[track_caller]
    pub fn im(self) -> Self {
        match self.kind {
            Kind::Complex => self.map(Function::ImaginaryPart),
            _ => self.trace.zeros(self.dims()).with_rank(self.rank),
        }
    }

    /// The absolute value.
    #[track_caller]
    pub fn abs(self) -> Self {
        self.map(Function::Modulus)
    }

    /// x / |x|, or zero where x is zero.
    #[track_caller]
    pub fn sign(self) -> Self {
        self.trace.record(&[self], || match self.kind {
            Kind::Complex => Ok(self.equal(0.0).select(0.0, self / self.abs())),
            _ => {
                Ok(self.greater(0.0).select(1.0, self.less(0.0).select(-1.0, self.stop_gradient())))
            }
        })
    }

    /// The principal square root. That of a negative real number is NaN.
    #[track_caller]
    pub fn sqrt(self) -> Self {
        self.map(Function::Root)
    }

    /// The exponential.
    #[track_caller]
    pub fn exp(self) -> Self {
        self.map(Function::Exp)
    }

    /// The principal natural logarithm.
    #[track_caller]
    pub fn ln(self) -> Self {
        self.map(Function::Log)
    }

    /// The largest whole number that does not exceed the real part.
    #[track_caller]
    pub fn floor(self) -> Self {
        self.re().map(Function::Floor)
    }

    /// True where it is neither infinite nor NaN.
    #[track_caller]
    pub fn is_finite(self) -> Self {
        self.map(Function::IsFinite)
    }

    /// True where it is NaN.
    #[track_caller]
    pub fn is_nan(self) -> Self {
        self.not_equal(self)
    }

    /// It to a whole power, by repeated squaring.
    #[track_caller]
    pub fn powi(self, exponent: i32) -> Self {
        let squares = std::iter::successors(Some(self), |&power| Some(power * power));
        let magnitude = exponent.unsigned_abs();
        self.trace.record(&[self], || {
            let bits = (0..u32::BITS - magnitude.leading_zeros()).zip(squares);
            let factors = bits.filter(|(bit, _)| magnitude >> bit & 1 == 1).map(|(_, power)| power);
            let power = factors
                .reduce(Mul::mul)
                .unwrap_or_else(|| self.constant(1.0).expanded(self.dims()));
            Ok((if exponent < 0 { 1.0 / power } else { power })
                .like(self)
                .of_kind(self.arithmetic_kind()))
        })
    }

    fn power(self, exponent: Self) -> Self {
        let constant = self.trace.draft.borrow().as_constant(exponent.term);
        match constant.filter(|it| it.im == 0.0 && exponent.rank == 0).map(|it| it.re) {
            Some(0.5) => self.sqrt(),
            Some(whole) if whole.fract() == 0.0 && whole.abs() <= MAX_MULTIPLIED_POWER => {
                self.powi(whole as i32)
            }
            _ if self.kind.max(exponent.kind) == Kind::Complex => {
                complex::pow(self.promoted(), exponent)
            }
            _ => Self::apply(Function::Power, &[self, exponent]),
        }
    }

    binary! {
        /// It to the power of `other`.
        pow: |x, y| x.power(y);
        /// The smaller of the real parts, or NaN if either is NaN.
        minimum: |x, y| Self::apply(Function::Minimum, &[x.re(), y.re()]);
        /// The larger of the real parts, or NaN if either is NaN.
        maximum: |x, y| Self::apply(Function::Maximum, &[x.re(), y.re()]);
        /// The angle of the point whose y is this real part, and whose x is that of `other`.
        atan2: |y, x| Self::apply(Function::Atan2, &[y.re(), x.re()]);
        /// True where they are equal.
        equal: |x, y| Self::apply(Function::Equal, &[x, y]);
        /// True where they differ, or either is NaN.
        not_equal: |x, y| !x.equal(y);
        /// True where its real part is greater.
        greater: |x, y| Self::apply(Function::Greater, &[x, y]);
        /// True where its real part is greater or equal.
        greater_equal: |x, y| Self::apply(Function::GreaterEqual, &[x, y]);
        /// True where its real part is less.
        less: |x, y| y.greater(x);
        /// True where its real part is less or equal.
        less_equal: |x, y| y.greater_equal(x);
    }

    analytic! {
        /// eˣ − 1, which is accurate near zero.
        exp_m1: ExpM1;
        /// ln(1 + x), which is accurate near zero.
        ln_1p: Log1P;
        /// The sine.
        sin: Sin;
        /// The cosine.
        cos: Cos;
        /// The tangent.
        tan: Tan;
        /// The inverse sine.
        asin: Asin;
        /// The inverse cosine.
        acos: Acos;
        /// The inverse tangent.
        atan: Atan;
        /// The hyperbolic sine.
        sinh: Sinh;
        /// The hyperbolic cosine.
        cosh: Cosh;
        /// The hyperbolic tangent.
        tanh: Tanh;
        /// The inverse hyperbolic sine.
        asinh: Asinh;
        /// The inverse hyperbolic cosine.
        acosh: Acosh;
        /// The inverse hyperbolic tangent.
        atanh: Atanh;
    }
}

macro_rules! operators {
    ($($Trait:ident, $method:ident: |$x:ident, $y:ident| $result:expr;)*) => {$(
        impl<'b, R: IntoArray<'b>> $Trait<R> for Array<'b> {
            type Output = Self;

            #[track_caller]
            fn $method(self, right: R) -> Self {
                let ($x, $y) = (self, right.into_array(self));
                $result
            }
        }

        impl<'b> $Trait<Array<'b>> for f64 {
            type Output = Array<'b>;

            #[track_caller]
            fn $method(self, right: Array<'b>) -> Array<'b> {
                right.constant(self).$method(right)
            }
        }
    )*};
}

operators! {
    Add, add: |x, y| Self::apply(Function::Add, &[x, y]);
    Sub, sub: |x, y| Self::apply(Function::Subtract, &[x, y]);
    Mul, mul: |x, y| Self::apply(Function::Multiply, &[x, y]);
    Div, div: |x, y| Self::apply(Function::Divide, &[x, y]);
    BitAnd, bitand: |x, y| x.truth().minimum(y.truth());
    BitOr, bitor: |x, y| x.truth().maximum(y.truth());
}

impl Neg for Array<'_> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        self.map(Function::Negate)
    }
}

impl Not for Array<'_> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        self.equal(0.0)
    }
}
