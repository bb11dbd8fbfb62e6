use manymat::DType::{self, *};
use manymat::ops::Comparison::*;

use super::dealer::Dealer;
use crate::Storage;
use crate::operators::Role::{Mask, Other, X};
use crate::operators::{Case, Fill, Operator};

fn shape(dealer: &mut Dealer) -> Vec<usize> {
    let small: [&[usize]; 6] = [&[1], &[131], &[5, 3], &[3, 2, 32], &[2, 3, 1, 5, 4], &[33, 35]];
    let large: [&[usize]; 6] = [&[], &[20_011], &[100, 768], &[3, 0, 2], &[3, 70, 129], &[64, 256]];
    dealer.sized(&small, &large).iter().map(|&len| dealer.near(len)).collect()
}

pub fn any_type(dealer: &mut Dealer) -> DType {
    if dealer.one_in(2) {
        dealer.float()
    } else {
        dealer.deal(&[I8, U8, I16, U16, I32, U32, I64, U64])
    }
}

pub fn eltwise(dealer: &mut Dealer, case: &mut Case) {
    #[derive(Clone, Copy)]
    enum Use {
        Copy,
        Transpose,
        Cast,
        Chain,
    }
    let (dtype, shape) = (any_type(dealer), shape(dealer));
    match dealer.deal(&[Use::Copy, Use::Transpose, Use::Cast, Use::Chain, Use::Chain]) {
        Use::Copy => {
            let mut x = dealer.tensor(dtype, &shape);
            if dealer.one_in(2) && shape.len() > 1 {
                x.placement.strides[0] = 0;
            }
            case.input(X, x);
            case.output(dealer.tensor(dtype, &shape));
        }
        Use::Transpose => {
            let shape = dealer.sized(&[[2, 33, 35]], &[[1, 128, 192], [3, 130, 67], [40, 5, 3]]);
            case.input(X, dealer.tensor(dtype, &shape).stored(vec![1, 2, 0], Storage::default()));
            case.output(dealer.tensor(dtype, &shape));
        }
        Use::Cast => {
            // Beyond the range of the narrow types, which must clamp.
            let (x, to) = (dealer.tensor(dtype, &shape), any_type(dealer));
            case.input(
                X,
                if dtype.is_integer() {
                    x
                } else {
                    x.filled(Fill::Between(-400.0, 400.0)).sprinkled(f64::NAN, 0.05)
                },
            );
            case.output(dealer.tensor(to, &shape));
        }
        Use::Chain => {
            let dtype = dealer.dtype(&[F32, BF16, F16, F64, F32, I8, U8, I32]);
            let fill =
                if dtype.is_integer() { Fill::whole(-9, 9) } else { Fill::Between(-4.0, 4.0) };
            case.input(X, dealer.tensor(dtype, &shape).filled(fill));
            let out = dealer
                .chain(case, dtype, &shape, 4.0)
                .unwrap_or_else(|| dealer.float_beside(dtype));
            case.output(dealer.tensor(out, &shape));
            if out == dtype && dealer.one_in(2) {
                case.in_place(X);
            }
        }
    }
}

pub fn binary(dealer: &mut Dealer, case: &mut Case) {
    let (dtype, shape, operator) = (any_type(dealer), shape(dealer), case.operator);
    let mut shapes = [shape.clone(), dealer.narrower(&shape)];
    if dealer.one_in(4) {
        shapes.reverse();
    }
    let [mut x, mut other] = shapes.map(|shape| dealer.tensor(dtype, &shape));
    match operator {
        Operator::Compare => {
            case.options.comparison =
                dealer.deal(&[Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual]);
            (x, other) =
                (x.sprinkled(1.0, 0.4), other.filled(Fill::whole(0, 2)).sprinkled(f64::NAN, 0.1));
        }
        Operator::Select => {
            let shape = dealer.narrower(&shape);
            case.input(Mask, dealer.tensor(U8, &shape).sprinkled(0.0, 0.5));
        }
        Operator::Div if dtype.is_integer() => other.fill = Fill::whole(-3, 9),
        Operator::Div => other.fill = Fill::Between(0.25, 2.0),
        _ => {}
    }
    if !matches!(operator, Operator::Compare | Operator::Select) && dealer.one_in(2) {
        case.options.scale = Some(if dtype.is_integer() { -3.0 } else { 0.3 });
    }
    let is_whole = x.shape() == shape;
    case.inputs.extend([(X, x), (Other, other)]);
    match operator {
        Operator::Compare => case.output(dealer.tensor(U8, &shape)),
        _ if dtype.is_integer() => case.output(dealer.tensor(dtype, &shape)),
        _ => dealer.result(case, dtype, &shape, 2.0),
    }
    if is_whole && case.outputs[0].dtype == dtype && dealer.one_in(3) {
        case.in_place(X);
    }
}

pub fn iota(dealer: &mut Dealer, case: &mut Case) {
    let (dtype, len) = (any_type(dealer), dealer.sized(&[1, 67], &[1025, 20_011]));
    case.options.start = if dtype == I64 || dtype == U64 { (1 << 60) + 1 } else { 7 };
    case.options.scale = Some(if dtype.is_integer() { dealer.deal(&[3.0, -1.0]) } else { -0.3 });
    case.output(dealer.tensor(dtype, &[len]));
}

pub fn dropout(dealer: &mut Dealer, case: &mut Case) {
    let (dtype, shape) = (dealer.float(), shape(dealer));
    case.input(X, dealer.tensor(dtype, &shape));
    if case.operator == Operator::Dropout {
        case.options.probability = dealer.deal(&[0.1, 0.5, 0.9, 0.3, 0.0, 1.0]);
        case.options.seed_and_stream = [dealer.rng.u64(..), dealer.rng.u64(..)];
    } else {
        let (of_mask, shape) = (any_type(dealer), dealer.narrower(&shape));
        case.options.scale = Some(1.25);
        case.input(Mask, dealer.tensor(of_mask, &shape).filled(Fill::whole(-1, 1)));
    }
    let out = dealer.float_beside(dtype);
    dealer.result(case, out, &shape, 2.0);
    if case.outputs[0].dtype == dtype && dealer.one_in(3) {
        case.in_place(X);
    }
}
