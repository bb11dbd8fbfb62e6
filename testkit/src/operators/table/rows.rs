use manymat::DType::{self, *};
use manymat::ops::Reduction;

use super::sampler::Sampler;
use crate::operators::Operator::*;
use crate::operators::Role::*;
use crate::operators::{Case, Fill, Operand};

/// A shape and the axis to work along. Any axis but the last selects the kernels that go down columns.
fn rows(sampler: &mut Sampler, case: &mut Case) -> (Vec<usize>, usize) {
    let small: [(&[usize], isize); 7] = [
        (&[37, 1], -1),
        (&[2, 35, 3], -1),
        (&[19, 32], 1),
        (&[9, 33], -1),
        (&[2, 3, 100], 2),
        (&[2, 1025], -1),
        (&[2, 33, 20], 1),
    ];
    let large: [(&[usize], isize); 9] = [
        (&[301, 128], -1),
        (&[21, 768], -1),
        (&[5, 4096], -1),
        (&[3, 20_011], -1),
        (&[140_000], 0),
        (&[2, 70_001], -1),
        (&[2, 768, 72], -2),
        (&[3000, 5], 0),
        (&[3, 4, 5, 67], 1),
    ];
    let (shape, axis) = sampler.sized(&small, &large);
    case.options.axis = axis;
    (shape.iter().map(|&len| sampler.near(len)).collect(), case.axis(shape.len()))
}

fn with_len(shape: &[usize], axis: usize, lens: &[usize]) -> Vec<usize> {
    [&shape[..axis], lens, &shape[axis + 1..]].concat()
}

pub fn reduce(sampler: &mut Sampler, case: &mut Case) {
    let (dtype, (mut shape, axis)) = (sampler.float(), rows(sampler, case));
    if case.operator == Reduce {
        case.options.reduction =
            sampler.choose(&[Reduction::Sum, Reduction::Prod, Reduction::Min, Reduction::Max]);
    }
    let fill = match (case.operator, case.options.reduction) {
        // There are few distinct values, so the kernel must find the first of several equal maxima.
        (Argmax, _) => Fill::whole(-(shape[axis] as i64) / 4 - 2, -1),
        (_, Reduction::Prod) => {
            shape[axis] = shape[axis].min(1025);
            Fill::Between(-1.1, -0.9)
        }
        // These ranges exclude zero, so padding a row with zeros would change the result.
        (_, Reduction::Min) => Fill::Between(1.0, 9.0),
        (_, Reduction::Max) => Fill::Between(-9.0, -1.0),
        _ => Fill::Any,
    };
    let (x, rest) = (sampler.tensor(dtype, &shape).filled(fill), with_len(&shape, axis, &[]));
    let has_nan = !rest.is_empty() && sampler.one_in(2);
    case.input(X, if has_nan { x.with_special(f64::NAN, 0.3 / shape[axis] as f64) } else { x });
    if case.operator == Argmax {
        case.output(sampler.indices(&rest, 0, 0));
    } else {
        let out = sampler.float_type_for(dtype);
        sampler.result(case, out, &rest, 8.0);
    }
}

/// About one element in each row of `len` is so far above the others that the sum of exponentials rounds to one.
pub fn peaked(x: Operand, len: usize) -> Operand {
    x.filled(Fill::Between(-55.0, -45.0)).with_special(0.0, 1.0 / len as f64)
}

pub fn softmax(sampler: &mut Sampler, case: &mut Case) {
    let (dtype, (shape, axis)) =
        (sampler.dtype(&[F32, F32, BF16, BF16, F16, F64, I8, U8]), rows(sampler, case));
    // Unless the maximum is subtracted first, the exponentials of the second range overflow.
    let fill = sampler.choose(&[
        Fill::Between(-5.0, 5.0),
        Fill::Between(90.0, 100.0),
        Fill::Between(-210.0, -200.0),
    ]);
    let x = sampler.tensor(dtype, &shape);
    case.input(
        X,
        match dtype.is_integer() {
            true => x,
            false if case.operator == LogSoftmax && sampler.one_in(2) => peaked(x, shape[axis]),
            false => x.filled(fill),
        },
    );
    case.options.scale = if dtype.is_integer() {
        Some(0.03)
    } else {
        sampler.choose(&[None, None, Some(0.3), Some(-1.5)])
    };
    if sampler.one_in(2) {
        // A mask of length one along the axis hides whole rows.
        let shape = if sampler.one_in(4) && shape.len() > 1 {
            with_len(&shape, axis, &[1])
        } else {
            sampler.broadcastable(&shape)
        };
        case.input(Mask, sampler.mask(dtype, &shape));
    }
    let out = sampler.float_type_for(dtype);
    match case.operator {
        LogSoftmax if case.has(Mask) => case.output(sampler.tensor(out, &shape)),
        LogSoftmax => sampler.result(case, out, &shape, 16.0),
        _ => sampler.result(case, out, &shape, (8.0 / shape[axis] as f64).min(1.0)),
    }
}

pub fn softmax_backward(sampler: &mut Sampler, case: &mut Case) {
    let (dtype, (shape, axis)) = (sampler.float(), rows(sampler, case));
    let share = 2.0 / shape[axis] as f64;
    let fill = if case.operator == SoftmaxBackward {
        Fill::Between(0.0, share)
    } else {
        Fill::Between(share.ln() - 3.0, share.ln())
    };
    case.options.scale = sampler.choose(&[None, Some(0.3)]);
    case.input(X, sampler.tensor(dtype, &shape).filled(fill));
    case.input(Gradient, sampler.float_tensor_for(dtype, &shape).filled(Fill::Between(-0.5, 1.0)));
    case.output(sampler.float_tensor_for(dtype, &shape));
}

pub fn dynamic_quant(sampler: &mut Sampler, case: &mut Case) {
    let (dtype, (mut shape, axis)) = (sampler.float(), rows(sampler, &mut Case::new(DynamicQuant)));
    let last = shape.len() - 1;
    shape.swap(axis, last);
    let rare = 0.3 / shape[last] as f64;
    let (special, share) = sampler.choose(&[
        (0.0, 1.0 - rare),
        (f64::NAN, rare),
        (f64::INFINITY, rare),
        (-50.0, rare),
        (0.0, rare),
    ]);
    case.input(X, sampler.tensor(dtype, &shape).with_special(special, share));
    quantized_rows(sampler, case, &shape);
}

/// Adds the outputs of a result that is quantised row by row.
pub fn quantized_rows(sampler: &mut Sampler, case: &mut Case, shape: &[usize]) {
    case.output(sampler.tensor(I8, shape));
    case.output(sampler.tensor(F32, &with_len(shape, shape.len() - 1, &[1])));
}

fn images(sampler: &mut Sampler, case: &mut Case) -> (Vec<usize>, usize) {
    let small: [(&[usize], usize); 2] = [(&[2, 6, 5, 7], 3), (&[3, 16, 8], 2)];
    let large: [(&[usize], usize); 4] =
        [(&[2, 64, 16, 16], 32), (&[1, 20, 67, 65], 2), (&[5, 12], 12), (&[2, 40, 9, 4], 1)];
    let (shape, groups) = sampler.sized(&small, &large);
    let (mut shape, axis) = (shape.to_vec(), sampler.choose(&[1, -1]));
    (case.options.axis, case.options.groups) = (axis, groups);
    let axis = case.axis(shape.len());
    shape[1..=axis].rotate_left(1);
    (shape, axis)
}

pub fn norm(sampler: &mut Sampler, case: &mut Case) {
    let dtype = sampler.float();
    let (mut shape, axis) =
        if case.operator == GroupNorm { images(sampler, case) } else { rows(sampler, case) };
    if case.operator == LayerNormBackward {
        // The gradient of a shorter row is all cancellation, so its bound would pass almost anything.
        shape[axis] = shape[axis].max(3);
    }
    let is_backward = matches!(case.operator, LayerNormBackward | RmsNormBackward);
    // On such values, computing the variance as E[x²] − E[x]² would lose all of its digits.
    let is_far_off = !is_backward
        && dtype.size() >= 4
        && (32..=4096).contains(&shape[axis])
        && sampler.one_in(3);
    let fill = if is_far_off { Fill::Between(499.0, 501.0) } else { Fill::Between(-1.0, 2.0) };
    case.input(X, sampler.tensor(dtype, &shape).filled(fill));
    if sampler.one_in(3) {
        let shape = sampler.broadcastable(&shape);
        case.input(Residual, sampler.float_tensor_for(dtype, &shape));
    }
    if case.operator == LayerNorm && sampler.one_in(5) {
        let shape = with_len(&shape, axis, &[1]);
        case.input(Mean, sampler.float_tensor_for(dtype, &shape));
        case.input(
            Variance,
            sampler.float_tensor_for(dtype, &shape).filled(Fill::Between(0.5, 2.0)),
        );
    }
    affine(sampler, case, dtype, shape[axis]);
    let row_len = match case.operator {
        GroupNorm => shape[1..].iter().product::<usize>() / case.options.groups,
        _ => shape[axis],
    };
    // A shorter row could be nearly constant, and so have no useful bound.
    let can_be_extreme = dtype != F16 && row_len >= 8 && !is_far_off && !case.has(Mean);
    let magnitude = (can_be_extreme && sampler.one_in(2)).then(|| extreme(sampler, case, row_len));
    if !is_backward {
        normalized(sampler, case, dtype, &shape);
        if is_far_off && case.post.len() > 3 {
            // A long chain magnifies the bound until it would pass a wrong result.
            case.inputs.entry(X).and_modify(|x| x.fill = Fill::Between(49.0, 51.0));
        }
        return;
    }
    case.input(Gradient, sampler.float_tensor_for(dtype, &shape));
    case.output(sampler.float_tensor_for(dtype, &shape));
    for _ in 0..sampler.choose(&[2, 2, 1, 0]) {
        case.output(sampler.float_tensor_for(dtype, &[shape[axis]]));
    }
    if let Some(magnitude) = magnitude {
        // With this output gradient, the gradients of both x and the weight are well within the range of x's type.
        let fill = Fill::Between(-magnitude.sqrt(), magnitude.sqrt());
        case.inputs.entry(Gradient).and_modify(|dy| (dy.dtype, dy.fill) = (dtype, fill));
        case.outputs.iter_mut().for_each(|output| output.dtype = dtype);
    }
}

/// Gives a norm elements whose squares overflow or underflow, and returns their magnitude.
fn extreme(sampler: &mut Sampler, case: &mut Case, row_len: usize) -> f64 {
    let dtype = case.dtype();
    let magnitudes = [[1e20, 1e160], [1.5e38, 5e307], [1e-23, 1e-165], [1e-30, 1e-290]];
    let magnitude: f64 = sampler.choose(&magnitudes)[usize::from(dtype == F64)];
    if magnitude < 1.0 {
        case.options.epsilon = 0.0;
    } else if sampler.one_in(2) {
        // Only some rows are affected, so they share a group with ordinary rows.
        let share = 0.5 / row_len as f64;
        case.inputs.entry(X).and_modify(|x| x.sprinkled = Some((-magnitude, share)));
        return magnitude;
    }
    case.inputs.entry(X).and_modify(|x| x.fill = Fill::Between(-magnitude, 2.0 * magnitude));
    let fill = Fill::Between(-magnitude / 8.0, magnitude / 8.0);
    case.inputs.entry(Residual).and_modify(|it| (it.dtype, it.fill) = (dtype, fill));
    magnitude
}

/// Gives a norm its ε, and usually a weight and a bias.
pub fn affine(sampler: &mut Sampler, case: &mut Case, dtype: DType, channels: usize) {
    case.options.epsilon = sampler.choose(&[1e-5, 1e-2]);
    for role in [Weight, Bias] {
        if !sampler.one_in(4) {
            case.input(role, sampler.float_tensor_for(dtype, &[channels]));
        }
    }
}

/// Adds a norm's outputs.
pub fn normalized(sampler: &mut Sampler, case: &mut Case, dtype: DType, shape: &[usize]) {
    let out = sampler.float_type_for(dtype);
    if sampler.one_in(4) {
        let second = sampler.chain(case, dtype, shape, 2.0);
        let second = second.unwrap_or(if dtype.is_integer() { F32 } else { dtype });
        case.output(sampler.tensor(out, shape));
        case.output(sampler.tensor(second, shape));
    } else {
        sampler.result(case, out, shape, 2.0);
    }
}
