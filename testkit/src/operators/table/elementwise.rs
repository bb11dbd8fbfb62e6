use manymat::DType::{self, *};
use manymat::ops::Comparison::*;

use super::sampler::Sampler;
use crate::Storage;
use crate::operators::Role::{Gradient, Mask, Other, Post, X};
use crate::operators::{Case, Fill, Operator, Step};

fn shape(sampler: &mut Sampler) -> Vec<usize> {
    let small: [&[usize]; 6] = [&[1], &[131], &[5, 3], &[3, 2, 32], &[2, 3, 1, 5, 4], &[33, 35]];
    let large: [&[usize]; 6] = [&[], &[20_011], &[100, 768], &[3, 0, 2], &[3, 70, 129], &[64, 256]];
    sampler.sized(&small, &large).iter().map(|&len| sampler.near(len)).collect()
}

pub fn any_type(sampler: &mut Sampler) -> DType {
    if sampler.one_in(2) {
        sampler.float()
    } else {
        sampler.choose(&[I8, U8, I16, U16, I32, U32, I64, U64])
    }
}

pub fn eltwise_backward(sampler: &mut Sampler, case: &mut Case) {
    use Step::*;
    let (dtype, shape) = (sampler.float(), shape(sampler));
    let chains: [&[Step]; 4] = [
        &[Gelu, Add],
        &[Relu(0.1), GeluTanh, Mul],
        &[Swish(1.5), Dequantize(0.5, 1), Sub],
        &[Linear(0.7, -0.2), Tanh, Exp, Sigmoid, Sqrt],
    ];
    case.post = sampler.choose(&chains).to_vec();
    if let Some(index) = case.post.iter().position(|step| matches!(step, Add | Sub | Mul)) {
        let shape = sampler.broadcastable(&shape);
        case.input(Post(index), sampler.float_tensor_for(dtype, &shape));
    }
    case.input(X, sampler.tensor(dtype, &shape).filled(Fill::Between(-4.0, 4.0)));
    case.input(Gradient, sampler.float_tensor_for(dtype, &shape));
    case.output(sampler.float_tensor_for(dtype, &shape));
    if sampler.one_in(3) {
        case.in_place(Gradient);
    }
}

pub fn eltwise(sampler: &mut Sampler, case: &mut Case) {
    #[derive(Clone, Copy)]
    enum Use {
        Copy,
        Transpose,
        Cast,
        Chain,
    }
    let (dtype, shape) = (any_type(sampler), shape(sampler));
    match sampler.choose(&[Use::Copy, Use::Transpose, Use::Cast, Use::Chain, Use::Chain]) {
        Use::Copy => {
            let mut x = sampler.tensor(dtype, &shape);
            if sampler.one_in(2) && shape.len() > 1 {
                x.placement.strides[0] = 0;
            }
            case.input(X, x);
            case.output(sampler.tensor(dtype, &shape));
        }
        Use::Transpose => {
            let shape = sampler.sized(&[[2, 33, 35]], &[[1, 128, 192], [3, 130, 67], [40, 5, 3]]);
            case.input(X, sampler.tensor(dtype, &shape).stored(vec![1, 2, 0], Storage::default()));
            case.output(sampler.tensor(dtype, &shape));
        }
        Use::Cast => {
            // These values exceed the range of the 8-bit types, so the conversion must saturate.
            let (x, to) = (sampler.tensor(dtype, &shape), any_type(sampler));
            case.input(
                X,
                if dtype.is_integer() {
                    x
                } else {
                    x.filled(Fill::Between(-400.0, 400.0)).with_special(f64::NAN, 0.05)
                },
            );
            case.output(sampler.tensor(to, &shape));
        }
        Use::Chain => {
            let dtype = sampler.dtype(&[F32, BF16, F16, F64, F32, I8, U8, I32]);
            let fill =
                if dtype.is_integer() { Fill::whole(-9, 9) } else { Fill::Between(-4.0, 4.0) };
            case.input(X, sampler.tensor(dtype, &shape).filled(fill));
            let out = sampler
                .chain(case, dtype, &shape, 4.0)
                .unwrap_or_else(|| sampler.float_type_for(dtype));
            case.output(sampler.tensor(out, &shape));
            if out == dtype && sampler.one_in(2) {
                case.in_place(X);
            }
        }
    }
}

pub fn binary(sampler: &mut Sampler, case: &mut Case) {
    let (dtype, shape, operator) = (any_type(sampler), shape(sampler), case.operator);
    let mut shapes = [shape.clone(), sampler.broadcastable(&shape)];
    if sampler.one_in(4) {
        shapes.reverse();
    }
    let [mut x, mut other] = shapes.map(|shape| sampler.tensor(dtype, &shape));
    match operator {
        Operator::Compare => {
            case.options.comparison =
                sampler.choose(&[Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual]);
            (x, other) = (
                x.with_special(1.0, 0.4),
                other.filled(Fill::whole(0, 2)).with_special(f64::NAN, 0.1),
            );
        }
        Operator::Select => {
            let shape = sampler.broadcastable(&shape);
            case.input(Mask, sampler.tensor(U8, &shape).with_special(0.0, 0.5));
        }
        Operator::Div if dtype.is_integer() => other.fill = Fill::whole(-3, 9),
        Operator::Div => other.fill = Fill::Between(0.25, 2.0),
        _ => {}
    }
    if !matches!(operator, Operator::Compare | Operator::Select) && sampler.one_in(2) {
        case.options.scale = Some(if dtype.is_integer() { -3.0 } else { 0.3 });
    }
    let is_whole = x.shape() == shape;
    case.inputs.extend([(X, x), (Other, other)]);
    match operator {
        Operator::Compare => case.output(sampler.tensor(U8, &shape)),
        _ if dtype.is_integer() => case.output(sampler.tensor(dtype, &shape)),
        _ => sampler.result(case, dtype, &shape, 2.0),
    }
    if is_whole && case.outputs[0].dtype == dtype && sampler.one_in(3) {
        case.in_place(X);
    }
}

pub fn iota(sampler: &mut Sampler, case: &mut Case) {
    let (dtype, len) = (any_type(sampler), sampler.sized(&[1, 67], &[1025, 20_011]));
    case.options.start = if dtype == I64 || dtype == U64 { (1 << 60) + 1 } else { 7 };
    case.options.scale = Some(if dtype.is_integer() { sampler.choose(&[3.0, -1.0]) } else { -0.3 });
    case.output(sampler.tensor(dtype, &[len]));
}

pub fn dropout(sampler: &mut Sampler, case: &mut Case) {
    let (dtype, shape) = (sampler.float(), shape(sampler));
    case.input(X, sampler.tensor(dtype, &shape));
    if case.operator == Operator::Dropout {
        case.options.probability = sampler.choose(&[0.1, 0.5, 0.9, 0.3, 0.0, 1.0]);
        case.options.seed_and_stream = [sampler.rng.u64(..), sampler.rng.u64(..)];
    } else {
        let (of_mask, shape) = (any_type(sampler), sampler.broadcastable(&shape));
        case.options.scale = Some(1.25);
        case.input(Mask, sampler.tensor(of_mask, &shape).filled(Fill::whole(-1, 1)));
    }
    let out = sampler.float_type_for(dtype);
    sampler.result(case, out, &shape, 2.0);
    if case.outputs[0].dtype == dtype && sampler.one_in(3) {
        case.in_place(X);
    }
}
