//! The tensor maps through which TMA loads a product's factors.

use manymat_device::TmaLayout;

use super::Tensor;
use crate::plan::blas::Maps;
use crate::plan::blas::problem::{Operand, Product};

/// TMA indexes items in 32 bits. If each result has at least this size, no device can hold more items.
const MIN_RESULT_BYTES: usize = 1024;

/// The maps for X and Y. A symmetric or Hermitian factor has a second one, for the panels that are read
/// from the opposite triangle. Returns `None` if TMA cannot load this tiling.
pub(super) fn maps(tensor: &Tensor, product: &Product, count: usize) -> Option<Maps> {
    let (shape, factors, tile) = (&tensor.shape, [&product.x, &product.y], tensor.shape.tile());
    // TMA clips a box only at the matrix's edge, so a triangular factor's range of k must be whole panels.
    let is_whole =
        |side: usize| !factors[side].is_triangular() || tile[side].is_multiple_of(shape.depth);
    if product.inner_axes() > 1 || product.bytes_per_item()[2] < MIN_RESULT_BYTES {
        return None;
    }
    let reflected = factors.iter().position(|factor| factor.is_mirrored()).map(|side| (side, true));
    let map = |(side, is_reflected): (usize, bool)| {
        let is_k_major = factors[side].lines_are_cols() == is_reflected;
        let (lens, strides) = axes(product, factors[side], count)?;
        let layout = TmaLayout {
            element_bytes: product.types.input.size(),
            lens,
            strides,
            shape: tensor.storage.box_shape(shape, side, is_k_major),
            swizzles: shape.uses_wgmma,
        };
        (layout.is_supported() && is_whole(side)).then_some((side, layout))
    };
    [(0, false), (1, false)].into_iter().chain(reflected).map(map).collect()
}

/// The lengths and strides of a factor's axes, or `None` if it is indirect, a stride is negative or lines
/// overlap. An axis along which the factor is shared has a length of one.
fn axes(product: &Product, factor: &Operand, count: usize) -> Option<([usize; 4], [usize; 3])> {
    if factor.is_indirect {
        return None;
    }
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
