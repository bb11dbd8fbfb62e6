//! The elementwise kernel: one vector loop, compiled for each function.

use super::Input;
use super::columns::Columns;
use crate::block::with_vector;
use crate::simd::Real;
use crate::simd::math;
use crate::{Matrix, Result};

/// A function of up to three arguments a, b and c. A comparison gives one or zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    /// a·b + c
    MulAdd,
    /// (a − b)·c
    SubMul,
    /// a / b
    Div,
    /// The rounding error of a + b, by Knuth's TwoSum, plus c.
    AddSumError,
    /// exp(a − b)
    Exp,
    /// √a
    Sqrt,
    /// tanh a
    Tanh,
    /// a·sigmoid(b·c)
    TimesSigmoid,
    /// a·Φ(a)
    Gelu,
    /// The tanh approximation of `Gelu`.
    GeluTanh,
    /// a, or b·a below zero. At b = 0 that is zero even for −∞.
    Relu,
    /// a / b + c, rounded half to even if its magnitude is at most 2²². NaN gives c.
    Quantize,
    /// a, limited to the range from b to c.
    Clamp,
    /// a, or zero if it is not finite.
    Finite,
    /// a < b
    Less,
    /// a ≤ b
    AtMost,
    /// a = b
    Equal,
    /// b where a is not zero, and c elsewhere. It keeps their bits.
    Select,
}

#[derive(Clone, Copy)]
struct Operands {
    shape: [usize; 2],
    result: Columns,
    arguments: [Columns; 3],
}

/// Sets `result`, whose columns are contiguous, to `function` of the `inputs`. It may be one of them.
pub(super) fn map(
    result: Matrix<'_>,
    function: Function,
    inputs: &[Input<'_>],
    own: Matrix<'_>,
) -> Result {
    assert!(std::ptr::eq(result.block(), own.block()) && result.shape() == own.shape());
    if result.is_empty() {
        return Ok(());
    }
    let _scope = result.block().scope();
    let (format, shape, result) = (result.block().format, result.shape(), Columns::of(result));
    let mut arguments = [result; 3];
    for (argument, &input) in arguments.iter_mut().zip(inputs) {
        *argument = Columns::of_input(input, own)?;
    }
    let operands = Operands { shape, result, arguments };
    with_vector!(format, V => operands.apply::<V>(function));
    Ok(())
}

impl Operands {
    fn apply<V: Real>(&self, function: Function) {
        macro_rules! each {
            (|$a:pat_param, $b:pat_param, $c:pat_param| $body:expr) => {
                self.for_each(
                    #[inline(always)]
                    |$a: V, $b: V, $c: V| $body,
                )
            };
        }
        match function {
            Function::MulAdd => each!(|a, b, c| a.fma(b, c)),
            Function::SubMul => each!(|a, b, c| (a - b) * c),
            Function::Div => each!(|a, b, _| a / b),
            Function::AddSumError => each!(|a, b, c| {
                let (sum, rounded_b) = (a + b, (a + b) - a);
                ((a - (sum - rounded_b)) + (b - rounded_b)) + c
            }),
            Function::Exp => each!(|a, b, _| math::exp(a - b)),
            Function::Sqrt => each!(|a, _, _| a.sqrt()),
            Function::Tanh => each!(|a, _, _| math::tanh(a)),
            Function::TimesSigmoid => each!(|a, b, c| math::times_sigmoid(a, b * c)),
            Function::Gelu => each!(|a, _, _| math::gelu(a)),
            Function::GeluTanh => each!(|a, _, _| math::gelu_tanh(a)),
            Function::Relu => each!(|a, b, _| {
                let below = V::blend(b.equals(V::zeroed()), V::zeroed(), b * a);
                V::blend(a.less(V::zeroed()), below, a)
            }),
            Function::Quantize => each!(|a, b, c| {
                let level = math::round(a / b + c);
                V::blend(level.equals(level), level, c)
            }),
            Function::Clamp => each!(|a, b, c| V::blend(a.less(b), b, V::blend(c.less(a), c, a))),
            Function::Finite => {
                each!(|a, _, _| V::blend(a.abs().less(V::constant(f64::INFINITY)), a, V::zeroed()))
            }
            Function::Less => each!(|a, b, _| one_where(a.less(b))),
            Function::AtMost => each!(|a, b, _| one_where(a.less(b) | a.equals(b))),
            Function::Equal => each!(|a, b, _| one_where(a.equals(b))),
            Function::Select => each!(|a, b, c| V::blend(a.equals(V::zeroed()), c, b)),
        }
    }

    fn for_each<V: Real>(&self, function: impl Fn(V, V, V) -> V) {
        V::vectorize(
            #[inline(always)]
            || {
                let Self { shape: [rows, cols], result, arguments: [a, b, c] } = *self;
                for col in 0..cols {
                    let mut row = 0;
                    while row < rows {
                        let len = V::LANES.min(rows - row);
                        // SAFETY: all operands have this shape, and `V` is the vector of their block.
                        unsafe {
                            let value = function(
                                a.load(row, col, len),
                                b.load(row, col, len),
                                c.load(row, col, len),
                            );
                            result.store(row, col, len, value);
                        }
                        row += V::LANES;
                    }
                }
            },
        );
    }
}

#[inline(always)]
pub(super) fn one_where<V: Real>(mask: V::Mask) -> V {
    V::blend(mask, V::constant(1.0), V::zeroed())
}
