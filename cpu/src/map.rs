//! Elementwise functions of up to three matrices.

use num_complex::Complex64;

use crate::Matrix;
use crate::dispatch::with_number;
use crate::simd::{Divisor, Mask, Number, Primitive, Real, math};
use crate::view::{Groups, View};

/// A function of x, y and z, of which most use only the first one or two. Truth values are one and zero.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Function {
    Copy,
    Add,
    Subtract,
    Multiply,
    Divide,
    Negate,
    Modulus,
    RealPart,
    ImaginaryPart,
    /// The complex number whose parts are the real parts of x and y.
    FromParts,
    Root,
    Exp,
    Log,
    Equal,
    IsFinite,
    /// y where x is not zero, and z elsewhere.
    Select,
    /// This and the rest use only the real parts.
    Greater,
    GreaterEqual,
    /// These two propagate NaN.
    Minimum,
    Maximum,
    /// A function of x and y that has no SIMD form.
    Other(fn(f64, f64) -> f64),
}

/// Sets `result` to `function` of the `arguments`, whose axes of length one are broadcast. It may be one of them.
pub fn map(result: Matrix<'_>, function: Function, arguments: [Matrix<'_>; 3]) {
    if result.is_row_major() {
        return map(result.t(), function, arguments.map(Matrix::t));
    }
    let [x, y, z] = arguments.map(|argument| argument.broadcast(result.shape()));
    let block = result.block();
    with_number!(block.format, result.is_complex(), N => <N as Number>::Real::vectorize(
        #[inline(always)]
        || {
            kernel([result.groups::<N>(block), x.groups(block), y.groups(block), z.groups(block)], function);
        },
    ));
}

/// The commonest functions get loops of their own, because a branch on the function costs more than they do.
#[inline(always)]
fn kernel<N: Number>(all: [Groups<'_, N>; 4], function: Function) {
    macro_rules! each {
        (|$x:pat_param, $y:pat_param, $z:pat_param| $value:expr) => {
            for_each_packet(
                all,
                #[inline(always)]
                |$x, $y, $z| $value,
            )
        };
    }
    match function {
        Function::Copy => each!(|x, _, _| x),
        Function::Add => each!(|x, y, _| x + y),
        Function::Subtract => each!(|x, y, _| x - y),
        Function::Multiply => each!(|x, y, _| x * y),
        Function::Select => each!(|x, y, z| Number::select(x.is_zero(), z, y)),
        _ => each!(|x, y, _| less_common(function, x, y)),
    }
}

#[inline(always)]
fn for_each_packet<'a, N: Number>(
    all: [Groups<'a, N>; 4],
    value: impl Fn(N::Packet, N::Packet, N::Packet) -> N::Packet,
) {
    // The innermost loop goes over the groups, if there are more of them than rows.
    let (rows, groups) = (all[0].at(0).rows(), all[0].count);
    let is_across = N::PACKET == 1 && rows < groups;
    for index in 0..if is_across { rows } else { groups } {
        let view =
            |which: usize| if is_across { all[which].across(index) } else { all[which].at(index) };
        let (result, x, y, z) = (view(0), view(1), view(2), view(3));
        for col in 0..result.cols() {
            let result = result.col(col);
            let line = |view: View<'a, N>| view.col(col).slice(0..result.len());
            let (x, y, z) = (line(x), line(y), line(z));
            for span in result.spans() {
                result.scatter(span, value(x.gather(span), y.gather(span), z.gather(span)));
            }
        }
    }
}

#[inline(always)]
fn less_common<N: Number>(function: Function, x: N, y: N) -> N {
    match function {
        Function::Divide if N::IS_COMPLEX => Divisor::new(y).divide(x),
        Function::Divide => Number::from_real(x.re() / y.re()),
        Function::Negate => -x,
        Function::Modulus if N::IS_COMPLEX => in_each_lane(x, |x| x.norm().into()),
        Function::Modulus => Number::from_real(x.re().abs()),
        Function::RealPart => Number::from_real(x.re()),
        Function::ImaginaryPart => Number::from_real(x.im()),
        Function::FromParts => Number::from_parts(x.re(), y.re()),
        Function::Root if N::IS_COMPLEX => in_each_lane(x, Complex64::sqrt),
        Function::Root => Number::from_real(x.re().sqrt()),
        Function::Exp if N::IS_COMPLEX => in_each_lane(x, exp),
        Function::Exp => Number::from_real(math::exp(x.re())),
        Function::Log if N::IS_COMPLEX => in_each_lane(x, Complex64::ln),
        Function::Log => Number::from_real(math::ln(x.re())),
        Function::Equal => truth(x.re().equals(y.re()) & x.im().equals(y.im())),
        Function::Greater => truth(y.re().less(x.re())),
        Function::GreaterEqual => truth(y.re().less(x.re()) | y.re().equals(x.re())),
        Function::Minimum => x_unless(x.re().equals(x.re()) & !x.re().less(y.re()), x, y),
        Function::Maximum => x_unless(x.re().equals(x.re()) & !y.re().less(x.re()), x, y),
        Function::Other(function) => of_real_parts(x, y, function),
        Function::IsFinite => truth(x.is_finite()),
        Function::Copy
        | Function::Add
        | Function::Subtract
        | Function::Multiply
        | Function::Select => x,
    }
}

#[inline(always)]
fn truth<N: Number>(mask: Mask<N>) -> N {
    N::select(mask, N::one(), N::zero())
}

#[inline(always)]
fn x_unless<N: Number>(takes_y: Mask<N>, x: N, y: N) -> N {
    N::from_real(Real::blend(takes_y, y.re(), x.re()))
}

/// A real argument stays real, even if its exponential is infinite.
fn exp(z: Complex64) -> Complex64 {
    if z.im == 0.0 { Complex64::new(z.re.exp(), z.im) } else { z.exp() }
}

#[inline(always)]
fn of_real_parts<N: Number>(x: N, y: N, function: fn(f64, f64) -> f64) -> N {
    #[inline(never)]
    fn apply<T: Primitive>(xs: &mut [T], ys: &[T], function: fn(f64, f64) -> f64) {
        xs.iter_mut().zip(ys).for_each(|(x, y)| *x = T::of(function(x.widened(), y.widened())));
    }
    let mut result = x.re();
    apply(result.lanes_mut(), y.re().lanes(), function);
    N::from_real(result)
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
