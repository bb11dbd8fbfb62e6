use manymat::DType::{self, *};
use manymat::Path;
use manymat::ops::Block;

use super::dealer::{Dealer, Style};
use super::rows;
use crate::Storage;
use crate::operators::Role::*;
use crate::operators::{Case, Fill, Operand, Operator, Sparsity, Step};

/// About as large as a product of two 8-bit elements.
const BYTE_TERM: f64 = 8192.0;
const BLOCKS: [Block; 4] = [Block::B4x1, Block::B16x1, Block::B1x16, Block::B16x16];

fn factor_types(dealer: &mut Dealer) -> [DType; 2] {
    if dealer.one_in(3) {
        dealer.deal(&[[I8, I8], [U8, I8], [I8, U8], [U8, U8]])
    } else {
        [dealer.float(); 2]
    }
}

fn zero_point(dealer: &mut Dealer, dtype: DType) -> i32 {
    match dtype {
        U8 => dealer.deal(&[128, 100]),
        I8 => dealer.deal(&[0, -7]),
        _ => 0,
    }
}

/// M, N and K.
fn sizes(dealer: &mut Dealer, path: Option<Path>) -> [usize; 3] {
    match path {
        Some(Path::Rows) => {
            dealer.sized(&[[1, 33, 40], [3, 8, 67]], &[[1, 130, 768], [1, 64, 1025], [2, 257, 96]])
        }
        Some(Path::SplitK) => {
            dealer.sized(&[[5, 3, 23], [6, 9, 264]], &[[33, 16, 1031], [2, 3, 9001]])
        }
        Some(Path::AlignedLarge) => dealer.sized(&[[48, 32, 48]], &[[144, 80, 208], [64, 128, 64]]),
        Some(Path::Tensor) => {
            dealer.sized(&[[80, 48, 144], [20, 36, 44]], &[[144, 272, 208], [132, 68, 300]])
        }
        Some(Path::RegisterTiled) => {
            dealer.sized(&[[33, 17, 35]], &[[130, 70, 200], [65, 129, 31], [1, 70, 64]])
        }
        _ => dealer
            .sized(&[[4, 4, 4], [5, 3, 7], [1, 9, 2]], &[[16, 16, 16], [13, 20, 33], [3, 2, 0]]),
    }
}

pub fn dense(dealer: &mut Dealer, case: &mut Case, path: Option<Path>) {
    let ([m, n, k], operator) = (sizes(dealer, path).map(|len| dealer.near(len)), case.operator);
    if matches!(path, Some(Path::AlignedLarge | Path::Tensor)) && dealer.style == Style::Scattered {
        dealer.style = Style::Padded;
    }
    let [of_x, of_weight] = match (operator, path) {
        (Operator::DynamicQuantMatmul, _) => [I8; 2],
        (_, Some(Path::Rows | Path::Packed | Path::SplitK)) => [dealer.float(); 2],
        _ => factor_types(dealer),
    };
    let batches: &[&[usize]] = if m * n * k > 4096 || path == Some(Path::Rows) {
        &[&[], &[], &[2]]
    } else {
        &[&[3], &[2, 3], &[37], &[2, 1, 2, 3]]
    };
    let batch = dealer.deal(batches);
    let rows = if m == 1 && batch.is_empty() && dealer.one_in(2) {
        vec![]
    } else {
        [batch, &[m]].concat()
    };
    let shape = [&rows[..], &[n]].concat();
    let weight_shape = match operator {
        Operator::TransposeMatmul => [&dealer.narrower(batch)[..], &[k, n]].concat(),
        Operator::Linear => vec![n, k],
        _ => vec![k, n],
    };
    for (role, dtype, shape) in
        [(X, of_x, [&rows[..], &[k]].concat()), (Weight, of_weight, weight_shape)]
    {
        let (factor, rank) = (dealer.tensor(dtype, &shape), shape.len());
        let transposed = || [rank - 2, rank - 1].into_iter().chain((0..rank - 2).rev()).collect();
        case.input(
            role,
            if rank > 1 && dealer.one_in(3) {
                factor.stored(transposed(), Storage::default())
            } else {
                factor
            },
        );
    }
    let typical = (k.max(1) as f64).sqrt() * if of_x.is_integer() { BYTE_TERM } else { 1.0 };
    if operator == Operator::DynamicQuantMatmul || dealer.one_in(3) {
        let fill = Fill::Between(typical.powf(-0.5), 2.0 * typical.powf(-0.5));
        case.input(XScales, dealer.beside(of_x, &[&rows[..], &[1]].concat()).filled(fill));
        case.input(WeightScales, dealer.beside(of_x, &[n]).filled(fill));
    } else if of_x.is_integer() || dealer.one_in(2) {
        case.options.scale = Some(-2.0 / typical);
    }
    if operator != Operator::DynamicQuantMatmul {
        case.options.zero_points = [of_x, of_weight].map(|dtype| zero_point(dealer, dtype));
    }
    if dealer.one_in(2) {
        case.input(Bias, dealer.beside(of_x, &[n]));
    }
    if dealer.one_in(if operator == Operator::DynamicQuantMatmul { 2 } else { 12 }) {
        case.post.extend(dealer.deal(&[None, Some(Step::Gelu)]));
        rows::quantized_rows(dealer, case, &shape);
    } else {
        let out = dealer.float_beside(of_x);
        dealer.result(case, out, &shape, 4.0);
    }
    addend(dealer, case, &shape);
}

fn addend(dealer: &mut Dealer, case: &mut Case, shape: &[usize]) {
    let Some(beta) = dealer.deal(&[None, None, None, Some(1.0), Some(-0.5), Some(0.7), Some(0.0)])
    else {
        return;
    };
    case.options.beta = beta;
    let narrower = dealer.narrower(shape);
    case.input(
        Addend,
        dealer.beside(case.dtype(), &narrower).filled(if beta == 0.0 {
            Fill::Poison
        } else {
            Fill::Any
        }),
    );
    if beta != 0.0 && !case.outputs[0].dtype.is_integer() && dealer.one_in(2) {
        case.in_place(Addend);
    }
    if beta == 0.7 && dealer.one_in(3) {
        case.options.scale = Some(0.0);
        case.inputs.entry(X).and_modify(|x| x.fill = Fill::Poison);
    }
}

/// Adds x of `[.., K]`, and sparse weights of `[channels, K]` in one of `blocks` if that fits.
fn sparse_factors(
    dealer: &mut Dealer,
    case: &mut Case,
    types: [DType; 2],
    x: &[usize],
    channels: usize,
    blocks: &[Block],
) {
    let depth = x[x.len() - 1];
    let fits = |block: &Block| {
        channels.is_multiple_of(block.shape()[0]) && depth.is_multiple_of(block.shape()[1])
    };
    let block = Some(dealer.deal(blocks)).filter(fits);
    let sparsity = Sparsity::random(
        [channels, depth],
        block.unwrap_or(Block::B1x16),
        dealer.deal(&[0.2, 0.5, 0.5, 1.0]),
    );
    case.input(X, dealer.tensor(types[0], x));
    case.input(Weight, sparsity.weight(types[1]));
    case.sparsity = Some(sparsity);
    case.options.zero_points[0] = zero_point(dealer, types[0]);
}

fn tokens_and_channels(dealer: &mut Dealer) -> (Vec<usize>, [usize; 2]) {
    let tokens: &[usize] = dealer.sized(&[&[5][..], &[2, 9]], &[&[], &[64], &[130], &[3, 67]]);
    (
        tokens.iter().map(|&len| dealer.near(len)).collect(),
        dealer.sized(&[[32, 48], [48, 32]], &[[80, 208], [144, 64], [16, 768]]),
    )
}

pub fn sparse(dealer: &mut Dealer, case: &mut Case, path: Option<Path>) {
    let is_tensor = path == Some(Path::Tensor);
    let (types @ [dtype, _], blocks): (_, &[_]) = match is_tensor {
        true => {
            let types = [[F16; 2], [BF16; 2], [BF16; 2], [I8; 2], [U8, I8], [I8, U8]];
            (dealer.deal(&types), &[Block::B16x1, Block::B16x16])
        }
        false => (factor_types(dealer), &BLOCKS),
    };
    let (tokens, [channels, depth]) = tokens_and_channels(dealer);
    sparse_factors(dealer, case, types, &[&tokens[..], &[depth]].concat(), channels, blocks);
    if dtype.is_integer() || dealer.one_in(3) {
        let scale = if dtype.is_integer() { 0.2 / BYTE_TERM } else { 0.5 };
        case.input(
            WeightScales,
            dealer.tensor(F32, &[channels]).filled(Fill::Between(scale, 2.0 * scale)),
        );
    }
    if dtype.is_integer() && dealer.one_in(2) {
        case.input(Bias, dealer.tensor(I32, &[channels]).filled(Fill::whole(-50_000, 50_000)));
    } else if !dealer.one_in(3) {
        case.input(Bias, dealer.beside(dtype, &[channels]));
    }
    let out = dealer.float_beside(dtype);
    dealer.result(case, out, &[&tokens[..], &[channels]].concat(), 4.0);
}

pub fn normalized(dealer: &mut Dealer, case: &mut Case) {
    let (dtype, (tokens, [channels, depth])) =
        (dealer.dtype(&[F32, BF16, U8, F16]), tokens_and_channels(dealer));
    let shape = [&tokens[..], &[channels]].concat();
    case.projections.push(projection(
        dealer,
        dtype,
        true,
        &[&tokens[..], &[depth]].concat(),
        channels,
    ));
    case.input(Residual, dealer.beside(dtype, &shape));
    rows::affine(dealer, case, dtype, channels);
    if dealer.one_in(2) {
        // The squares of these overflow.
        let huge = dealer.tensor(F32, &shape).filled(Fill::Between(-1e30, 1e30));
        case.input(Residual, huge);
    }
    rows::normalized(dealer, case, dtype, &shape);
}

/// A product whose terms have so few digits that f32 sums them exactly, in any order. So there is no
/// doubt about how its result is rounded on the way to the next operator.
pub fn projection(
    dealer: &mut Dealer,
    dtype: DType,
    is_sparse: bool,
    x: &[usize],
    channels: usize,
) -> Case {
    let mut case = Case::new(if is_sparse { Operator::SparseMatmul } else { Operator::Linear });
    let (depth, of_weight) = (x[x.len() - 1], if dtype.is_integer() { I8 } else { dtype });
    if is_sparse {
        sparse_factors(dealer, &mut case, [dtype, of_weight], x, channels, &BLOCKS);
    } else {
        case.input(X, dealer.tensor(dtype, x));
        case.input(Weight, dealer.tensor(of_weight, &[channels, depth]));
        case.options.zero_points[0] = zero_point(dealer, dtype);
    }
    let (unit, result) = if dtype.is_integer() { (1.0, F32) } else { (1.0 / 32.0, dtype) };
    case.inputs.entry(Weight).and_modify(|weight| weight.fill = Fill::Multiples(-15, 15, unit));
    if !dtype.is_integer() {
        case.inputs.entry(X).and_modify(|x| x.fill = Fill::Multiples(-31, 31, unit));
    } else if is_sparse {
        case.input(
            WeightScales,
            dealer.tensor(F32, &[channels]).filled(Fill::Multiples(1, 2, 1.0 / BYTE_TERM)),
        );
    } else {
        case.options.scale = Some(1.0 / BYTE_TERM);
    }
    case.input(Bias, dealer.tensor(result, &[channels]).filled(Fill::Multiples(-8, 8, 0.125)));
    case.output(Operand::new(result, &[&x[..x.len() - 1], &[channels]].concat()));
    case
}
