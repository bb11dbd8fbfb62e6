//! A product's factors as bulk copies take them.

use manymat_device::Boxes;

use super::Tensor;
use crate::plan::blas::Maps;
use crate::plan::blas::problem::{Operand, Product};

/// Bulk copies count items in 32 bits. No memory holds that many results of this size.
const MIN_RESULT_BYTES: usize = 1024;

/// X, Y, and a mirrored factor once more for its reflected panels. `None` if bulk copies cannot feed
/// this tiling.
pub(super) fn maps(tensor: &Tensor, product: &Product, count: usize) -> Option<Maps> {
    let (shape, factors, tile) = (&tensor.shape, [&product.x, &product.y], tensor.shape.tile());
    // A box ends only at the matrix's edge.
    let is_whole =
        |side: usize| !factors[side].is_triangular() || tile[side].is_multiple_of(shape.depth);
    if product.inner_axes() > 1 || product.bytes_per_item()[2] < MIN_RESULT_BYTES {
        return None;
    }
    let reflected = factors.iter().position(|factor| factor.is_mirrored()).map(|side| (side, true));
    let map = |(side, is_reflected): (usize, bool)| {
        let is_along_depth = factors[side].lines_are_cols() == is_reflected;
        let (lens, strides) = axes(product, factors[side], count)?;
        let boxes = Boxes {
            element_bytes: product.types.input.size(),
            lens,
            strides,
            shape: tensor.storage.box_shape(shape, side, is_along_depth),
            swizzles: shape.has_crews,
        };
        (boxes.are_possible() && is_whole(side)).then_some((side, boxes))
    };
    [(0, false), (1, false)].into_iter().chain(reflected).map(map).collect()
}

/// Unless one runs backwards. An axis along which the factor is shared has a length of one.
fn axes(product: &Product, factor: &Operand, count: usize) -> Option<([usize; 4], [usize; 3])> {
    let ([line, lines], inner) = (factor.line_axes(), product.inner_lens[0]);
    let line_stride = usize::try_from(lines.stride()).ok().filter(|&stride| stride >= line.len)?;
    let batch = |len: usize, stride: isize| match usize::try_from(stride).ok()? {
        0 => Some((1, line_stride)),
        stride => Some((len, stride)),
    };
    let outer = batch(count.div_ceil(inner.max(1)), factor.item_stride)?;
    let inner = batch(inner, factor.inner_strides[0])?;
    Some(([line.len, lines.len, inner.0, outer.0], [line_stride, inner.1, outer.1]))
}
