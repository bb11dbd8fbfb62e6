//! Elementwise functions of up to three matrices.

use num_complex::Complex64;

use crate::Matrix;
use crate::dispatch::for_each_group;
use crate::simd::{Divisor, Mask, Number, Primitive, Real, math};
use crate::view::View;

/// A function of x, y and z, of which most use only the first one or two. Truth values are one and zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Function {
    Add,
    Subtract,
    Multiply,
    Divide,
    Negate,
    Modulus,
    RealPart,
    Root,
    Exp,
    Log,
    /// It compares the real parts.
    Greater,
    IsFinite,
    /// y where x is not zero, and z elsewhere.
    Select,
}

/// Sets `result` to `function` of the `arguments`, whose axes of length one are broadcast. It may be one of them.
pub fn map(result: Matrix<'_>, function: Function, arguments: [Matrix<'_>; 3]) {
    if result.is_row_major() {
        return map(result.t(), function, arguments.map(Matrix::t));
    }
    let [x, y, z] = arguments.map(|argument| argument.broadcast(result.shape()));
    for_each_group!(N, [result, x, y, z] => kernel::<N>(result, function, [x, y, z]));
}

#[inline(always)]
fn kernel<N: Number>(result: View<'_, N>, function: Function, [x, y, z]: [View<'_, N>; 3]) {
    for col in 0..result.cols() {
        for span in result.col(col).spans() {
            let (x, y) = (x.col(col).gather(span), y.col(col).gather(span));
            let value = match function {
                Function::Add => x + y,
                Function::Subtract => x - y,
                Function::Multiply => x * y,
                Function::Divide if N::IS_COMPLEX => Divisor::new(y).divide(x),
                Function::Divide => Number::from_real(x.re() / y.re()),
                Function::Negate => -x,
                Function::Modulus if N::IS_COMPLEX => in_each_lane(x, |x| x.norm().into()),
                Function::Modulus => Number::from_real(x.re().abs()),
                Function::RealPart => Number::from_real(x.re()),
                Function::Root if N::IS_COMPLEX => in_each_lane(x, Complex64::sqrt),
                Function::Root => Number::from_real(x.re().sqrt()),
                Function::Exp if N::IS_COMPLEX => in_each_lane(x, Complex64::exp),
                Function::Exp => Number::from_real(math::exp(x.re())),
                Function::Log if N::IS_COMPLEX => in_each_lane(x, Complex64::ln),
                Function::Log => in_each_lane(x, |x| x.re.ln().into()),
                Function::Greater => truth(y.re().less(x.re())),
                Function::IsFinite => truth(x.is_finite()),
                Function::Select => Number::select(x.is_zero(), z.col(col).gather(span), y),
            };
            result.col(col).store(span, value);
        }
    }
}

#[inline(always)]
fn truth<N: Number>(mask: Mask<N>) -> N {
    N::select(mask, N::one(), N::zero())
}

/// Applies a function that has no SIMD form, and rounds its result.
#[inline(always)]
fn in_each_lane<N: Number>(x: N, function: fn(Complex64) -> Complex64) -> N {
    #[inline(never)]
    fn apply<T: Primitive>(re: &mut [T], im: &mut [T], function: fn(Complex64) -> Complex64) {
        for (re, im) in re.iter_mut().zip(im) {
            let value = function(Complex64::new(re.widened(), im.widened()));
            (*re, *im) = (T::of(value.re), T::of(value.im));
        }
    }
    let (mut re, mut im) = (x.re(), x.im());
    apply(re.lanes_mut(), im.lanes_mut(), function);
    N::from_parts(re, im)
}
