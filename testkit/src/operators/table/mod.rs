//! The table of cases for the operators.
//!
//! Nearly every case compiles a kernel of its own, so `Sampler` makes each differ from the others in as
//! many ways as it can.

mod attention;
mod edge_cases;
mod elementwise;
mod indexing;
mod products;
mod rows;
mod sampler;

use manymat::{Device, Path, Policy};

use self::sampler::Sampler;
use super::Operator::{self, *};
use super::{Case, Family};
use crate::Route;
use crate::table::Depth;

/// All cases for `device`, each with how it is called.
pub fn all(device: &Device, depth: Depth) -> Vec<(Case, Route)> {
    Family::ALL.into_iter().flat_map(|family| of_family(device, family, depth)).collect()
}

/// The paths that a family's cases cycle through. If there are none, the cases force no path.
pub fn paths(device: &Device, family: Family) -> Vec<Path> {
    use Path::*;
    let paths: &[Path] = match family {
        // The tensor path comes often enough for each operator to get integer types on it too.
        Family::Products if device.info().limits.has_tensor_cores() => &[
            Tensor,
            Rows,
            RegisterTiled,
            Tensor,
            Packed,
            AlignedLarge,
            Tensor,
            Item,
            Generic,
            Subgroup,
            SplitK,
        ],
        Family::Products => {
            &[Rows, RegisterTiled, Packed, AlignedLarge, Item, Generic, Subgroup, SplitK]
        }
        Family::Attention => &[RegisterTiled, Packed, Decode, Composed],
        _ => &[],
    };
    let has_subgroups = !device.info().limits.subgroup_widths.is_empty();
    paths.iter().copied().filter(|&path| path != Subgroup || has_subgroups).collect()
}

/// The cases of one family.
pub fn of_family(device: &Device, family: Family, depth: Depth) -> Vec<(Case, Route)> {
    let sampler = &mut Sampler::new(device, depth, family as u64);
    let mut paths = paths(device, family).into_iter().cycle();
    let operators =
        family.operators().iter().flat_map(|&operator| vec![operator; count(operator, depth)]);
    let on_tensor_cores =
        operators.clone().filter(|&operator| has_own_tensor_kernel(device, operator));
    let requests = operators
        .map(|operator| (operator, paths.next()))
        .chain(on_tensor_cores.map(|operator| (operator, Some(Path::Tensor))));
    requests
        .map(|(operator, path)| routed(sampler, operator, path))
        .chain(edge_cases::of_family(device, family))
        .collect()
}

/// A case of `operator` for the fuzzer, on a random path and with lengths near those of the table.
pub(crate) fn random(
    device: &Device,
    depth: Depth,
    operator: Operator,
    seed: u64,
) -> (Case, Route) {
    let sampler = &mut Sampler::new(device, depth, seed);
    sampler.is_fuzzing = true;
    let family = Family::ALL.into_iter().filter(|&family| operator.is_in(family));
    let mut paths = Vec::from_iter(family.flat_map(|family| paths(device, family)).map(Some));
    if has_own_tensor_kernel(device, operator) {
        paths.extend([None, Some(Path::Tensor)]);
    }
    let path = sampler.rng.choice(paths).flatten();
    routed(sampler, operator, path)
}

/// On tensor cores these operators have other types and tile sizes, so they get additional cases.
fn has_own_tensor_kernel(device: &Device, operator: Operator) -> bool {
    device.info().limits.has_tensor_cores()
        && matches!(
            operator,
            SparseMatmul | MhaDense | TransposeMha | AttentionBlock | MhaDenseBackward
        )
}

fn routed(sampler: &mut Sampler, operator: Operator, path: Option<Path>) -> (Case, Route) {
    sampler.begin_case();
    // Users of this device get the first implementation, but other devices may choose any of the others.
    let index = if sampler.one_in(3) { 0 } else { sampler.rng.usize(..1 << 16) };
    let is_one_line = path.is_none() && index == 0 && sampler.one_in(2);
    let route = if is_one_line {
        Route::OneLine
    } else {
        Route::Planned { policy: Policy::Auto, path, index }
    };
    (draw(sampler, operator, path), route)
}

fn count(operator: Operator, depth: Depth) -> usize {
    let everyday: usize = match operator {
        MhaDense => 16,
        MhaDenseBackward => 10,
        Eltwise => 10,
        Softmax | LayerNorm | TransposeMatmul => 8,
        Linear | SparseMatmul => 6,
        Add | Reduce | GroupNorm | Gather | ScatterAdd | EltwiseBackward => 4,
        Compare | LogSoftmax | RmsNorm | DynamicQuant | DynamicQuantMatmul | AttentionBlock => 3,
        Sub | DropoutWithMask | LogSoftmaxBackward | RmsNormBackward => 1,
        _ => 2,
    };
    match depth {
        // With fewer cases, some of the products' paths would get none.
        Depth::Brief if matches!(operator, Linear | TransposeMatmul) => everyday,
        Depth::Brief => everyday.div_ceil(5),
        Depth::Everyday => everyday,
        Depth::Full => (9 * everyday).div_ceil(2),
    }
}

/// A case of `operator`, with sizes that suit `path`.
fn draw(sampler: &mut Sampler, operator: Operator, path: Option<Path>) -> Case {
    let mut case = Case::new(operator);
    match operator {
        Eltwise => elementwise::eltwise(sampler, &mut case),
        EltwiseBackward => elementwise::eltwise_backward(sampler, &mut case),
        Add | Sub | Mul | Div | Compare | Select => elementwise::binary(sampler, &mut case),
        Iota => elementwise::iota(sampler, &mut case),
        Dropout | DropoutWithMask => elementwise::dropout(sampler, &mut case),
        Reduce | Argmax => rows::reduce(sampler, &mut case),
        Softmax | LogSoftmax => rows::softmax(sampler, &mut case),
        SoftmaxBackward | LogSoftmaxBackward => rows::softmax_backward(sampler, &mut case),
        DynamicQuant => rows::dynamic_quant(sampler, &mut case),
        LayerNorm | RmsNorm | GroupNorm | LayerNormBackward | RmsNormBackward => {
            rows::norm(sampler, &mut case)
        }
        Gather | ScatterAdd => indexing::gather(sampler, &mut case),
        Rope | RopeWithTables => indexing::rope(sampler, &mut case),
        KvAppend => indexing::kv_append(sampler, &mut case),
        TransposeMatmul | Linear | DynamicQuantMatmul => products::dense(sampler, &mut case, path),
        LinearBackward => products::linear_backward(sampler, &mut case),
        SparseMatmul => products::sparse(sampler, &mut case, path),
        LayernormalizedSpmm => products::normalized(sampler, &mut case),
        MhaDense | TransposeMha | AttentionBlock | MhaDenseBackward => {
            attention::attention(sampler, &mut case, path)
        }
    }
    case
}
