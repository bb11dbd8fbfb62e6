//! The elementwise kernel: one vector loop, compiled for each function.

use super::Input;
use super::columns::Columns;
use crate::dispatch::with_vector;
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
    /// The derivative of the sigmoid at a.
    SigmoidSlope,
    /// The derivative of a·sigmoid(a).
    SwishSlope,
    /// The derivative of `Gelu`.
    GeluSlope,
    /// The derivative of `GeluTanh`.
    GeluTanhSlope,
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
                each!(unrolled 1, |$a, $b, $c| $body)
            };
            (unrolled $count:literal, |$a:pat_param, $b:pat_param, $c:pat_param| $body:expr) => {
                self.for_each::<V, $count>(
                    #[inline(always)]
                    |$a: V, $b: V, $c: V| $body,
                )
            };
        }
        match function {
            Function::MulAdd => each!(unrolled 4, |a, b, c| a.fma(b, c)),
            Function::SubMul => each!(unrolled 4, |a, b, c| (a - b) * c),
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
            Function::SigmoidSlope => each!(|a, _, _| math::sigmoid_slope(a)),
            Function::SwishSlope => each!(|a, _, _| math::gated_slope(a, a)),
            Function::GeluSlope => each!(|a, _, _| math::gelu_slope(a)),
            Function::GeluTanhSlope => each!(|a, _, _| math::gelu_tanh_slope(a)),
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

    /// For the cheapest functions, the loop itself would take most of the time unless it is `UNROLLED`.
    fn for_each<V: Real, const UNROLLED: usize>(&self, function: impl Fn(V, V, V) -> V) {
        V::vectorize(
            #[inline(always)]
            || {
                let operands @ Self { shape: [rows, cols], .. } = *self;
                for col in 0..cols {
                    let mut row = 0;
                    while UNROLLED > 1 && row + UNROLLED * V::LANES <= rows {
                        for _ in 0..UNROLLED {
                            // SAFETY: the column has this whole vector.
                            unsafe { operands.step(&function, row, col, V::LANES) };
                            row += V::LANES;
                        }
                    }
                    while row < rows {
                        // SAFETY: the column has these elements.
                        unsafe { operands.step(&function, row, col, V::LANES.min(rows - row)) };
                        row += V::LANES;
                    }
                }
            },
        );
    }

    /// # Safety
    /// The `len` elements must be within the operands' shape, and `V` must be the vector of their block.
    #[inline(always)]
    unsafe fn step<V: Real>(
        self,
        function: &impl Fn(V, V, V) -> V,
        row: usize,
        col: usize,
        len: usize,
    ) {
        let [a, b, c] = self.arguments;
        // SAFETY: the caller gives these elements.
        unsafe {
            let value =
                function(a.stream(row, col, len), b.stream(row, col, len), c.stream(row, col, len));
            self.result.store(row, col, len, value);
        }
    }
}

#[inline(always)]
pub(super) fn one_where<V: Real>(mask: V::Mask) -> V {
    V::blend(mask, V::constant(1.0), V::zeroed())
}
