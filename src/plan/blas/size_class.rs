//! Size classes of products. A class is a square tile, and its kernel takes all sizes and strides as arguments.

use super::item;
use super::problem::{PACKET_BYTES, Product};
use crate::plan::size_class::{self, MAX_TINY_SIZE};
use crate::plan::{Hardware, Request};

const TILE_SIDES: [usize; 4] = [16, 32, 48, 64];
/// The tiles for a C that the largest does not cover. The smaller one gives a few matrices more groups.
const SIDES_FOR_LARGE_RESULTS: [usize; 2] = [32, 64];
/// Above this size, products of halves have much faster tilings than a class has.
const MAX_SIZE_IN_HALVES: usize = 128;

/// The sides of the tiles that the cost models choose from.
pub(super) fn tile_sides(product: &Product, request: Request) -> Vec<usize> {
    let [m, n, _] = product.sizes();
    let covering = TILE_SIDES.into_iter().find(|&side| side >= m.max(n));
    let side = request.class_side.map(usize::from).or(covering);
    side.map_or(SIDES_FOR_LARGE_RESULTS.into(), |side| vec![side])
}

impl Product {
    /// Whether a one-line call of `count` items should take the kernel of its size class. Thin, interleaved and shared
    /// operands gain too much from kernels of their own.
    pub(crate) fn suits_size_class(&self, count: usize, device: &Hardware) -> bool {
        let sizes @ [m, n, k] = self.sizes();
        m.min(n) > MAX_TINY_SIZE
            && (self.types.input.size() > 2 || m.max(n).max(k) <= MAX_SIZE_IN_HALVES)
            && (count == 1 || !(self.x.is_shared() || self.y.is_shared()))
            && !item::suits_gpu(self, device)
            && size_class::suits(
                device,
                &sizes,
                self.bytes(count),
                self.terms().saturating_mul(count),
            )
    }

    /// The same product with one of only two alignments: either all lines consist of whole packets, or nothing is known.
    pub(super) fn with_class_alignment(mut self) -> Self {
        let [input, output] =
            [self.types.input, self.types.output].map(|it| PACKET_BYTES / it.size());
        let widths = [self.x.start_width(), self.y.start_width(), self.c.line_width()];
        if widths != [input, input, output] {
            (self.x.alignment, self.y.alignment, self.c.alignment) = (1, 1, 1);
        }
        self
    }
}
