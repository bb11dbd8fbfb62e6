//! The cases that a device's operators are checked on.
//!
//! Nearly every case compiles a kernel of its own, so each is drawn to differ from the others in as
//! many ways as it can: see `Dealer`.

mod attention;
mod dealer;
mod elementwise;
mod indexing;
mod products;
mod remainders;
mod rows;

use manymat::{Device, Path, Policy};

use self::dealer::Dealer;
use super::Operator::{self, *};
use super::{Case, Family};
use crate::Route;
use crate::table::Depth;

/// All cases for `device`, each with how it is called.
pub fn all(device: &Device, depth: Depth) -> Vec<(Case, Route)> {
    Family::ALL.into_iter().flat_map(|family| of_family(device, family, depth)).collect()
}

/// The paths that a family's cases take in turn. With none, they take any.
pub fn paths(device: &Device, family: Family) -> Vec<Path> {
    use Path::*;
    let paths: &[Path] = match family {
        // With tensor cores, the cycle also reaches each operator's integers.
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
    let dealer = &mut Dealer::new(device, depth, family as u64);
    let mut paths = paths(device, family).into_iter().cycle();
    let operators =
        family.operators().iter().flat_map(|&operator| vec![operator; count(operator, depth)]);
    let on_tensor_cores =
        operators.clone().filter(|&operator| has_own_tensor_kernel(device, operator));
    let turns = operators
        .map(|operator| (operator, paths.next()))
        .chain(on_tensor_cores.map(|operator| (operator, Some(Path::Tensor))));
    turns
        .map(|(operator, path)| routed(dealer, operator, path))
        .chain(remainders::of_family(device, family))
        .collect()
}

/// A case of `operator` on any path, with lengths near those of the table.
pub(crate) fn random(
    device: &Device,
    depth: Depth,
    operator: Operator,
    seed: u64,
) -> (Case, Route) {
    let dealer = &mut Dealer::new(device, depth, seed);
    dealer.is_fuzzing = true;
    let family = Family::ALL.into_iter().filter(|&family| operator.is_in(family));
    let mut paths = Vec::from_iter(family.flat_map(|family| paths(device, family)).map(Some));
    if has_own_tensor_kernel(device, operator) {
        paths.extend([None, Some(Path::Tensor)]);
    }
    let path = dealer.rng.choice(paths).flatten();
    routed(dealer, operator, path)
}

/// On tensor cores these have types and tile edges of their own, and so a round of their own.
fn has_own_tensor_kernel(device: &Device, operator: Operator) -> bool {
    device.info().limits.has_tensor_cores()
        && matches!(operator, SparseMatmul | MhaDense | TransposeMha | AttentionBlock)
}

fn routed(dealer: &mut Dealer, operator: Operator, path: Option<Path>) -> (Case, Route) {
    dealer.begin_case();
    // The first implementation is what users get, and the others are what other devices get.
    let index = if dealer.one_in(3) { 0 } else { dealer.rng.usize(..1 << 16) };
    let is_one_line = path.is_none() && index == 0 && dealer.one_in(2);
    let route = if is_one_line {
        Route::OneLine
    } else {
        Route::Planned { policy: Policy::Auto, path, index }
    };
    (draw(dealer, operator, path), route)
}

fn count(operator: Operator, depth: Depth) -> usize {
    let everyday: usize = match operator {
        MhaDense => 16,
        Eltwise => 10,
        Softmax | LayerNorm | TransposeMatmul => 8,
        Linear | SparseMatmul => 6,
        Add | Reduce | GroupNorm | Gather | ScatterAdd => 4,
        Compare | LogSoftmax | RmsNorm | DynamicQuant | DynamicQuantMatmul | AttentionBlock => 3,
        Sub | DropoutWithMask | LogSoftmaxBackward | RmsNormBackward => 1,
        _ => 2,
    };
    match depth {
        // Fewer would not reach all of the products' paths.
        Depth::Brief if matches!(operator, Linear | TransposeMatmul) => everyday,
        Depth::Brief => everyday.div_ceil(5),
        Depth::Everyday => everyday,
        Depth::Full => (9 * everyday).div_ceil(2),
    }
}

/// A case of `operator`, with sizes that suit `path`.
fn draw(dealer: &mut Dealer, operator: Operator, path: Option<Path>) -> Case {
    let mut case = Case::new(operator);
    match operator {
        Eltwise => elementwise::eltwise(dealer, &mut case),
        Add | Sub | Mul | Div | Compare | Select => elementwise::binary(dealer, &mut case),
        Iota => elementwise::iota(dealer, &mut case),
        Dropout | DropoutWithMask => elementwise::dropout(dealer, &mut case),
        Reduce | Argmax => rows::reduce(dealer, &mut case),
        Softmax | LogSoftmax => rows::softmax(dealer, &mut case),
        SoftmaxBackward | LogSoftmaxBackward => rows::softmax_backward(dealer, &mut case),
        DynamicQuant => rows::dynamic_quant(dealer, &mut case),
        LayerNorm | RmsNorm | GroupNorm | LayerNormBackward | RmsNormBackward => {
            rows::norm(dealer, &mut case)
        }
        Gather | ScatterAdd => indexing::gather(dealer, &mut case),
        Rope | RopeWithTables => indexing::rope(dealer, &mut case),
        KvAppend => indexing::kv_append(dealer, &mut case),
        TransposeMatmul | Linear | DynamicQuantMatmul => products::dense(dealer, &mut case, path),
        SparseMatmul => products::sparse(dealer, &mut case, path),
        LayernormalizedSpmm => products::normalized(dealer, &mut case),
        MhaDense | TransposeMha | AttentionBlock | MhaDenseBackward => {
            attention::attention(dealer, &mut case, path)
        }
    }
    case
}
