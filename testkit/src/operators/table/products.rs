use manymat::DType::{self, *};
use manymat::Path;
use manymat::ops::Block;

use super::rows;
use super::sampler::{Sampler, Style};
use crate::Storage;
use crate::operators::Role::*;
use crate::operators::{Case, Fill, Operand, Operator, Sparsity, Step};

/// The typical magnitude of a product of two 8-bit elements.
const BYTE_TERM: f64 = 8192.0;
const BLOCKS: [Block; 4] = [Block::B4x1, Block::B16x1, Block::B1x16, Block::B16x16];

fn factor_types(sampler: &mut Sampler) -> [DType; 2] {
    if sampler.one_in(3) {
        sampler.choose(&[[I8, I8], [U8, I8], [I8, U8], [U8, U8]])
    } else {
        [sampler.float(); 2]
    }
}

fn zero_point(sampler: &mut Sampler, dtype: DType) -> i32 {
    match dtype {
        U8 => sampler.choose(&[128, 100]),
        I8 => sampler.choose(&[0, -7]),
        _ => 0,
    }
}

/// M, N and K.
fn sizes(sampler: &mut Sampler, path: Option<Path>) -> [usize; 3] {
    match path {
        Some(Path::Rows) => {
            sampler.sized(&[[1, 33, 40], [3, 8, 67]], &[[1, 130, 768], [1, 64, 1025], [2, 257, 96]])
        }
        Some(Path::SplitK) => {
            sampler.sized(&[[5, 3, 23], [6, 9, 264]], &[[33, 16, 1031], [2, 3, 9001]])
        }
        Some(Path::AlignedLarge) => {
            sampler.sized(&[[48, 32, 48]], &[[144, 80, 208], [64, 128, 64]])
        }
        Some(Path::Tensor) => {
            sampler.sized(&[[80, 48, 144], [20, 36, 44]], &[[144, 272, 208], [132, 68, 300]])
        }
        Some(Path::RegisterTiled) => {
            sampler.sized(&[[33, 17, 35]], &[[130, 70, 200], [65, 129, 31], [1, 70, 64]])
        }
        _ => sampler
            .sized(&[[4, 4, 4], [5, 3, 7], [1, 9, 2]], &[[16, 16, 16], [13, 20, 33], [3, 2, 0]]),
    }
}

pub fn dense(sampler: &mut Sampler, case: &mut Case, path: Option<Path>) {
    let ([m, n, k], operator) = (sizes(sampler, path).map(|len| sampler.near(len)), case.operator);
    if matches!(path, Some(Path::AlignedLarge | Path::Tensor)) && sampler.style == Style::Scattered
    {
        sampler.style = Style::Padded;
    }
    let [of_x, of_weight] = match (operator, path) {
        (Operator::DynamicQuantMatmul, _) => [I8; 2],
        (_, Some(Path::Rows | Path::Packed | Path::SplitK)) => [sampler.float(); 2],
        _ => factor_types(sampler),
    };
    let batches: &[&[usize]] = if m * n * k > 4096 || path == Some(Path::Rows) {
        &[&[], &[], &[2]]
    } else {
        &[&[3], &[2, 3], &[37], &[2, 1, 2, 3]]
    };
    let batch = sampler.choose(batches);
    let rows = if m == 1 && batch.is_empty() && sampler.one_in(2) {
        vec![]
    } else {
        [batch, &[m]].concat()
    };
    let shape = [&rows[..], &[n]].concat();
    let weight_shape = match operator {
        Operator::TransposeMatmul => [&sampler.broadcastable(batch)[..], &[k, n]].concat(),
        Operator::Linear => vec![n, k],
        _ => vec![k, n],
    };
    for (role, dtype, shape) in
        [(X, of_x, [&rows[..], &[k]].concat()), (Weight, of_weight, weight_shape)]
    {
        let (factor, rank) = (sampler.tensor(dtype, &shape), shape.len());
        let transposed = || [rank - 2, rank - 1].into_iter().chain((0..rank - 2).rev()).collect();
        case.input(
            role,
            if rank > 1 && sampler.one_in(3) {
                factor.stored(transposed(), Storage::default())
            } else {
                factor
            },
        );
    }
    let typical = (k.max(1) as f64).sqrt() * if of_x.is_integer() { BYTE_TERM } else { 1.0 };
    if operator == Operator::DynamicQuantMatmul || sampler.one_in(3) {
        let fill = Fill::Between(typical.powf(-0.5), 2.0 * typical.powf(-0.5));
        case.input(
            XScales,
            sampler.float_tensor_for(of_x, &[&rows[..], &[1]].concat()).filled(fill),
        );
        case.input(WeightScales, sampler.float_tensor_for(of_x, &[n]).filled(fill));
    } else if of_x.is_integer() || sampler.one_in(2) {
        case.options.scale = Some(-2.0 / typical);
    }
    if operator != Operator::DynamicQuantMatmul {
        case.options.zero_points = [of_x, of_weight].map(|dtype| zero_point(sampler, dtype));
    }
    if sampler.one_in(2) {
        case.input(Bias, sampler.float_tensor_for(of_x, &[n]));
    }
    if sampler.one_in(if operator == Operator::DynamicQuantMatmul { 2 } else { 12 }) {
        case.post.extend(sampler.choose(&[None, Some(Step::Gelu)]));
        rows::quantized_rows(sampler, case, &shape);
    } else {
        let out = sampler.float_type_for(of_x);
        sampler.result(case, out, &shape, 4.0);
    }
    addend(sampler, case, &shape);
}

fn addend(sampler: &mut Sampler, case: &mut Case, shape: &[usize]) {
    let Some(beta) =
        sampler.choose(&[None, None, None, Some(1.0), Some(-0.5), Some(0.7), Some(0.0)])
    else {
        return;
    };
    case.options.beta = beta;
    let broadcastable = sampler.broadcastable(shape);
    case.input(
        Addend,
        sampler.float_tensor_for(case.dtype(), &broadcastable).filled(if beta == 0.0 {
            Fill::Poison
        } else {
            Fill::Any
        }),
    );
    if beta != 0.0 && !case.outputs[0].dtype.is_integer() && sampler.one_in(2) {
        case.in_place(Addend);
    }
    if beta == 0.7 && sampler.one_in(3) {
        case.options.scale = Some(0.0);
        case.inputs.entry(X).and_modify(|x| x.fill = Fill::Poison);
    }
}

/// Adds x of `[.., K]`, and sparse weights of `[channels, K]` in one of `blocks` if that fits.
fn sparse_factors(
    sampler: &mut Sampler,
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
    let block = Some(sampler.choose(blocks)).filter(fits);
    let sparsity = Sparsity::random(
        [channels, depth],
        block.unwrap_or(Block::B1x16),
        sampler.choose(&[0.2, 0.5, 0.5, 1.0]),
    );
    case.input(X, sampler.tensor(types[0], x));
    case.input(Weight, sparsity.weight(types[1]));
    case.sparsity = Some(sparsity);
    case.options.zero_points[0] = zero_point(sampler, types[0]);
}

fn tokens_and_channels(sampler: &mut Sampler) -> (Vec<usize>, [usize; 2]) {
    let tokens: &[usize] = sampler.sized(&[&[5][..], &[2, 9]], &[&[], &[64], &[130], &[3, 67]]);
    (
        tokens.iter().map(|&len| sampler.near(len)).collect(),
        sampler.sized(&[[32, 48], [48, 32]], &[[80, 208], [144, 64], [16, 768]]),
    )
}

pub fn sparse(sampler: &mut Sampler, case: &mut Case, path: Option<Path>) {
    let is_tensor = path == Some(Path::Tensor);
    let (types @ [dtype, _], blocks): (_, &[_]) = match is_tensor {
        true => {
            let types = [[F16; 2], [BF16; 2], [BF16; 2], [I8; 2], [U8, I8], [I8, U8]];
            (sampler.choose(&types), &[Block::B16x1, Block::B16x16])
        }
        false => (factor_types(sampler), &BLOCKS),
    };
    let (tokens, [channels, depth]) = tokens_and_channels(sampler);
    sparse_factors(sampler, case, types, &[&tokens[..], &[depth]].concat(), channels, blocks);
    if dtype.is_integer() || sampler.one_in(3) {
        let scale = if dtype.is_integer() { 0.2 / BYTE_TERM } else { 0.5 };
        case.input(
            WeightScales,
            sampler.tensor(F32, &[channels]).filled(Fill::Between(scale, 2.0 * scale)),
        );
    }
    if dtype.is_integer() && sampler.one_in(2) {
        case.input(Bias, sampler.tensor(I32, &[channels]).filled(Fill::whole(-50_000, 50_000)));
    } else if !sampler.one_in(3) {
        case.input(Bias, sampler.float_tensor_for(dtype, &[channels]));
    }
    let out = sampler.float_type_for(dtype);
    sampler.result(case, out, &[&tokens[..], &[channels]].concat(), 4.0);
}

pub fn normalized(sampler: &mut Sampler, case: &mut Case) {
    let (dtype, (tokens, [channels, depth])) =
        (sampler.dtype(&[F32, BF16, U8, F16]), tokens_and_channels(sampler));
    let shape = [&tokens[..], &[channels]].concat();
    case.projections.push(projection(
        sampler,
        dtype,
        true,
        &[&tokens[..], &[depth]].concat(),
        channels,
    ));
    case.input(Residual, sampler.float_tensor_for(dtype, &shape));
    rows::affine(sampler, case, dtype, channels);
    if sampler.one_in(2) {
        // The squares of these overflow.
        let huge = sampler.tensor(F32, &shape).filled(Fill::Between(-1e30, 1e30));
        case.input(Residual, huge);
    }
    rows::normalized(sampler, case, dtype, &shape);
}

/// A product whose terms have so few digits that f32 sums them exactly, in any order. Every device then
/// rounds its result to the same intermediate for the next operator.
pub fn projection(
    sampler: &mut Sampler,
    dtype: DType,
    is_sparse: bool,
    x: &[usize],
    channels: usize,
) -> Case {
    let mut case = Case::new(if is_sparse { Operator::SparseMatmul } else { Operator::Linear });
    let (depth, of_weight) = (x[x.len() - 1], if dtype.is_integer() { I8 } else { dtype });
    if is_sparse {
        sparse_factors(sampler, &mut case, [dtype, of_weight], x, channels, &BLOCKS);
    } else {
        case.input(X, sampler.tensor(dtype, x));
        case.input(Weight, sampler.tensor(of_weight, &[channels, depth]));
        case.options.zero_points[0] = zero_point(sampler, dtype);
    }
    let (unit, result) = if dtype.is_integer() { (1.0, F32) } else { (1.0 / 32.0, dtype) };
    case.inputs.entry(Weight).and_modify(|weight| weight.fill = Fill::Multiples(-15, 15, unit));
    if !dtype.is_integer() {
        case.inputs.entry(X).and_modify(|x| x.fill = Fill::Multiples(-31, 31, unit));
    } else if is_sparse {
        case.input(
            WeightScales,
            sampler.tensor(F32, &[channels]).filled(Fill::Multiples(1, 2, 1.0 / BYTE_TERM)),
        );
    } else {
        case.options.scale = Some(1.0 / BYTE_TERM);
    }
    case.input(Bias, sampler.tensor(result, &[channels]).filled(Fill::Multiples(-8, 8, 0.125)));
    case.output(Operand::new(result, &[&x[..x.len() - 1], &[channels]].concat()));
    case
}

pub fn linear_backward(sampler: &mut Sampler, case: &mut Case) {
    let (dtype, rows): (_, &[usize]) =
        (sampler.float(), sampler.choose(&[&[3, 5][..], &[17], &[], &[2, 3, 4]]));
    let [depth, channels] = sampler.choose(&[[8, 16], [13, 7]]).map(|len| sampler.near(len));
    let [x, y] = [depth, channels].map(|len| [rows, &[len]].concat());
    case.options.scale = sampler.choose(&[None, Some(-0.5)]);
    case.post.extend(sampler.choose(&[None, Some(Step::Gelu), Some(Step::Swish(1.0))]));
    case.input(X, sampler.tensor(dtype, &x));
    case.input(Weight, sampler.tensor(dtype, &[channels, depth]));
    case.input(Bias, sampler.float_tensor_for(dtype, &[channels]));
    case.input(Gradient, sampler.float_tensor_for(dtype, &y));
    if sampler.one_in(2) {
        case.input(Saved, sampler.tensor(dtype.scalar(), &y));
    }
    for shape in
        [&x[..], &[channels, depth], &[channels]].into_iter().take(sampler.choose(&[3, 3, 2, 1]))
    {
        case.output(sampler.float_tensor_for(dtype, shape));
    }
}
