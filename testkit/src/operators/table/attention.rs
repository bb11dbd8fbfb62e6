use manymat::DType::{self, *};
use manymat::Path;
use manymat::ops::Causal;

use super::products::projection;
use super::sampler::Sampler;
use crate::operators::Operator::*;
use crate::operators::Role::*;
use crate::operators::{Backing, Case, Fill, Operand, Step};

/// With this many keys, the kernels look for blocks of the mask to skip.
const LONG: usize = 192;

#[derive(Clone, Copy)]
struct Sizes {
    batch: usize,
    heads: usize,
    key_heads: usize,
    queries: usize,
    keys: usize,
    size: usize,
    value_size: usize,
}

fn sizes(sampler: &mut Sampler, path: Option<Path>) -> Sizes {
    let [batch, queries, keys] = match path {
        Some(Path::Packed) => sampler
            .sized(&[[5, 4, 4], [3, 3, 7]], &[[37, 16, 16], [70, 1, 1], [9, 8, 8], [6, 13, 5]]),
        Some(Path::Decode) => {
            sampler.sized(&[[2, 1, 70]], &[[1, 1, 5003], [3, 1, 2048], [4, 2, 200], [5, 1, 1]])
        }
        // Blocks have 16 rows and keys, and causal sequences go in bands of 16.
        Some(Path::Tensor) => sampler.sized(
            &[[3, 17, 15], [1, 65, 131], [2, 33, 97], [1, 80, 272]],
            &[
                [5, 16, 16],
                [9, 49, 49],
                [2, 128, 128],
                [1, 257, 321],
                [3, 1, 193],
                [17, 130, 65],
                [2, 64, 256],
            ],
        ),
        _ => sampler.sized(
            &[[2, 9, 35], [2, 17, 17], [1, 75, 272]],
            &[[1, 200, 200], [3, 49, 49], [2, 64, 128], [2, 130, 33], [2, 1, 67]],
        ),
    };
    let [heads, key_heads] = sampler.sized(&[[1, 1], [2, 1]], &[[3, 3], [2, 2], [6, 2]]);
    let [size, value_size] = match path {
        // Hopper's wgmma takes head sizes that round up to multiples of 64.
        Some(Path::Tensor) => sampler.sized(
            &[[64, 64], [20, 12], [49, 127]],
            &[[32, 32], [80, 80], [128, 128], [72, 136], [256, 256], [184, 56], [1, 1]],
        ),
        _ => sampler.sized(
            &[[6, 6], [32, 32], [8, 5]],
            &[[1, 1], [64, 64], [80, 80], [128, 128], [32, 64]],
        ),
    };
    let [batch, queries, keys] = [batch, queries, keys].map(|len| sampler.near(len));
    Sizes { batch, heads, key_heads, queries, keys, size, value_size }
}

pub fn attention(sampler: &mut Sampler, case: &mut Case, path: Option<Path>) {
    let sizes @ Sizes { batch, heads, queries, value_size, .. } = sizes(sampler, path);
    let is_tensor = path == Some(Path::Tensor);
    let dtype = match case.operator {
        MhaDenseBackward if is_tensor => sampler.dtype(&[BF16, F16]),
        _ if is_tensor => sampler.dtype(&[BF16, F16, BF16, F16, I8]),
        MhaDenseBackward => sampler.float(),
        TransposeMha => sampler.dtype(&[I8, F32, I8, BF16]),
        _ => sampler.dtype(&[F32, F32, F32, BF16, BF16, F16, F64, I8]),
    };
    let shape = match case.operator {
        AttentionBlock => vec![batch, queries, heads * value_size],
        TransposeMha => vec![batch, heads, value_size, queries],
        _ => vec![batch, heads, queries, value_size],
    };
    if case.operator == AttentionBlock {
        projections(sampler, case, dtype, sizes)
    } else {
        operands(sampler, case, dtype, sizes)
    }
    let takes_scales = case.operator != MhaDenseBackward && !(is_tensor && dtype == F16);
    if dtype == I8 || takes_scales && sampler.one_in(8) {
        scales(sampler, case, dtype, sizes);
    }
    case.options.scale = sampler.choose(&[None, None, Some(0.3), Some(-0.2)]);
    // The tensor-core kernel rescales its accumulators only when a score far exceeds all earlier ones.
    if is_tensor && sampler.one_in(3) {
        case.options.scale = Some(2.5);
    }
    case.options.soft_cap = sampler.choose(&[None, None, None, Some(3.0)]);
    if path != Some(Path::Decode) && sampler.one_in(4) {
        case.options.probability = 0.25;
        case.input(Seeds, sampler.indices(&[batch, sizes.key_heads], -1000, 1 << 30));
    }
    masks(sampler, case, dtype, sizes);
    if case.operator == MhaDenseBackward {
        return gradients(sampler, case, &shape, is_tensor);
    }
    if dtype == I8 && sampler.one_in(2) {
        case.post.push(Step::Quantize(U8, 0.01, 128));
        case.output(sampler.tensor(U8, &shape));
    } else {
        let out = sampler.float_type_for(dtype);
        sampler.result(case, out, &shape, 1.0);
    }
    if sampler.one_in(3) {
        case.output(sampler.float_tensor_for(F32, &[batch, heads, queries]));
        if case.inputs.contains_key(&QueryOffsets) {
            sampler.range_error_flag(case);
        }
    }
}

/// Adds the options that hide keys from queries.
fn masks(sampler: &mut Sampler, case: &mut Case, dtype: DType, sizes: Sizes) {
    let Sizes { batch, heads, queries, keys, .. } = sizes;
    case.options.causal =
        sampler.choose(&[None, Some(Causal::TopLeft), None, Some(Causal::BottomRight), None]);
    if sampler.one_in(4) {
        case.options.window =
            Some(sampler.choose(&[[keys / 4 + 1, 2], [3, keys / 2], [usize::MAX, 5]]));
    }
    if sampler.one_in(if keys >= LONG { 2 } else { 3 }) {
        let masks: [&[usize]; 5] = [
            &[batch, 1, 1, keys],
            &[queries, keys],
            &[batch, heads, queries, keys],
            &[heads, queries, 1],
            &[heads, 1, keys],
        ];
        let shape = sampler.choose(&masks);
        case.input(Mask, sampler.mask(dtype, shape));
        case.options.has_mask_blocks =
            keys >= LONG && shape.last() == Some(&keys) && !sampler.one_in(4);
    }
    match sampler.choose(&[None, Some(KeyCounts), None, Some(QueryOffsets)]) {
        Some(KeyCounts) => {
            let counts = sampler.indices(&[batch], 1, keys as i64 * 5 / 4 + 1);
            case.input(
                KeyCounts,
                counts.with_special(sampler.choose(&[0.0, 0.0, -3.0, 1e12]), 0.3),
            );
        }
        Some(_) => {
            let (of_offsets, len) = (sampler.choose(&[I32, I64]), sampler.choose(&[3, 6]));
            for (role, end) in [(QueryOffsets, queries), (KeyOffsets, keys)] {
                let offsets = sampler.tensor(of_offsets, &[len]).filled(Fill::whole(0, end as i64));
                case.input(
                    role,
                    offsets.with_special(sampler.choose(&[0.0, end as f64, end as f64, -1.0]), 0.2),
                );
            }
        }
        None => {}
    }
}

/// Adds the gradient of the result, which has this `shape`, and the outputs of the backward pass.
fn gradients(sampler: &mut Sampler, case: &mut Case, shape: &[usize], is_tensor: bool) {
    let dtype = case.dtype();
    let of_gradient = if is_tensor { dtype } else { sampler.float_type_for(dtype) };
    case.input(Gradient, sampler.tensor(of_gradient, shape));
    if sampler.one_in(2) {
        let of_result = sampler.choose(&[dtype, dtype.scalar()]);
        case.input(Saved, sampler.tensor(of_result, shape));
        case.input(SavedLog, sampler.tensor(dtype.scalar(), &shape[..3]));
    }
    // The gradient of a mask that is the same for all keys is zero, apart from rounding errors.
    let is_bias = |mask: &&Operand| mask.dtype != U8 && mask.shape().last() > Some(&1);
    let bias = case.inputs.get(&Mask).filter(is_bias).map(|_| Mask);
    for role in [Q, K, V].into_iter().chain(bias) {
        let gradient = sampler.float_tensor_for(dtype, case.inputs[&role].shape());
        case.output(gradient);
    }
}

fn operands(sampler: &mut Sampler, case: &mut Case, dtype: DType, sizes: Sizes) {
    let Sizes { batch, heads, key_heads, queries, keys, size, value_size } = sizes;
    let is_forward = case.operator == MhaDense;
    let key_batch = if is_forward && sampler.one_in(10) { 1 } else { batch };
    let shapes = [
        [batch, heads, queries, size],
        [key_batch, key_heads, keys, size],
        [key_batch, key_heads, keys, value_size],
    ];
    for (role, mut shape) in [Q, K, V].into_iter().zip(shapes) {
        if case.operator == TransposeMha {
            shape.swap(2, 3);
        }
        // The scores spread over a few units, so that the running maximum changes from tile to tile.
        let fill = if role == Q && dtype != I8 { Fill::Between(-4.0, 4.0) } else { Fill::Any };
        case.input(role, sampler.tensor(dtype, &shape).filled(fill));
    }
    if is_forward && [queries, size, batch] == [keys, value_size, key_batch] && sampler.one_in(2) {
        // Q, K and V share one buffer of [batch, positions, all heads, size], as after a merged projection.
        let token = (heads + 2 * key_heads) * size;
        for (role, first_head) in [(Q, 0), (K, heads), (V, heads + key_heads)] {
            case.inputs.entry(role).and_modify(|Operand { placement, backing, .. }| {
                placement.strides =
                    [keys * token, size, token, 1].map(|stride| stride as isize).to_vec();
                (placement.offset, placement.len) = (first_head * size, batch * keys * token);
                *backing = if role == Q { Backing::Own } else { Backing::With(Q) };
            });
        }
    }
}

fn projections(sampler: &mut Sampler, case: &mut Case, dtype: DType, sizes: Sizes) {
    let Sizes { batch, heads, key_heads, queries, keys, size, value_size } = sizes;
    let (is_sparse, factor) = (sampler.one_in(2), if dtype == I8 { U8 } else { dtype });
    case.options.heads = [heads, key_heads];
    for (positions, channels) in
        [(queries, heads * size), (keys, key_heads * size), (keys, key_heads * value_size)]
    {
        let mut product = projection(sampler, factor, is_sparse, &[batch, positions, 32], channels);
        if dtype == I8 {
            product.post.push(Step::Quantize(I8, 1.0 / 64.0, 0));
            product.outputs[0].dtype = I8;
        }
        case.projections.push(product);
    }
}

fn scales(sampler: &mut Sampler, case: &mut Case, dtype: DType, sizes: Sizes) {
    let Sizes { batch, heads, key_heads, queries, keys, .. } = sizes;
    let min = if dtype == I8 { 1.0 / 128.0 } else { 0.5 };
    let of_scales = sampler.float_type_for(dtype);
    for (role, heads, positions) in
        [(QScales, heads, queries), (KScales, key_heads, keys), (VScales, key_heads, keys)]
    {
        let shapes: [&[usize]; 4] =
            [&[], &[heads, 1, 1], &[batch, heads, positions, 1], &[batch, 1, positions, 1]];
        let shape = sampler.choose(&shapes);
        case.input(role, sampler.tensor(of_scales, shape).filled(Fill::Between(min, 2.0 * min)));
    }
}
