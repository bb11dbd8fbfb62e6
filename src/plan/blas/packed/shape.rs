//! The tilings of the packed path that are worth ranking.

use std::collections::BTreeSet;

use itertools::iproduct;

use crate::plan::Hardware;
use crate::plan::blas::problem::Product;

const MAX_MICRO_TILE_SIDE: usize = 9;
/// The most bytes of accumulators in a work-item.
const ACCUMULATOR_BYTES: usize = 288;
/// The same if it has several rounds. Those serve only to give the tiniest micro-tiles enough bytes in flight.
const MULTI_ROUND_BYTES: usize = 64;

/// The free parameters of a tiling.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Shape {
    /// The rows and columns of a micro-tile.
    pub(super) micro_tile: [usize; 2],
    /// The micro-tiles that one work-item computes.
    pub(super) rounds: usize,
    /// The matrices that a group holds at once.
    pub(super) items: usize,
    /// The matrices that are folded into one block of C, down and across.
    pub(super) folds: [usize; 2],
    pub(super) is_double_buffered: bool,
    pub(super) may_pad: bool,
}

impl Shape {
    pub(super) fn all(product: &Product, device: &Hardware) -> impl Iterator<Item = Self> {
        let ([m, n, _], number) = (product.sizes(), product.types.number.size());
        // If one factor is shared, the batch can be folded into the axis of the other.
        let foldable = match [product.x.is_shared(), product.y.is_shared()] {
            [true, false] => Some(1),
            [false, true] => Some(0),
            _ => None,
        };
        // Double buffering needs persistent groups and asynchronous copies.
        let may_double_buffer = foldable.is_some() && device.limits.ptx_arch >= Some(80);

        let mut shapes = BTreeSet::new();
        for folded in [None].into_iter().chain(foldable.map(Some)) {
            let (down, across) = (sides(m, folded == Some(0)), sides(n, folded == Some(1)));
            for (rows, cols, rounds, subgroups) in
                iproduct!(down, across, [1, 2, 4, 8], [1, 2, 4, 8, 16])
            {
                let max_bytes = if rounds > 1 { MULTI_ROUND_BYTES } else { ACCUMULATOR_BYTES };
                if rows * cols * number * rounds > max_bytes {
                    continue;
                }
                let micro_tiles =
                    device.limits.max_group_size.min(subgroups * device.arch.simd_width) * rounds;
                let max_items = match folded {
                    None => micro_tiles / (m.div_ceil(rows) * n.div_ceil(cols)),
                    Some(0) => micro_tiles / n.div_ceil(cols) * rows / m,
                    Some(_) => micro_tiles / m.div_ceil(rows) * cols / n,
                };
                let micro_tile = [rows, cols];
                // If the count is a multiple of a packet's width, packets may cross from matrix to matrix.
                let counts = [1, 2, 4, 8].map(|multiple| max_items / multiple * multiple);
                for (items, is_double_buffered, may_pad) in
                    iproduct!(counts, [false, may_double_buffer], [false, true])
                {
                    let folds = [0, 1].map(|axis| if folded == Some(axis) { items } else { 1 });
                    let shape =
                        Self { micro_tile, rounds, items, folds, is_double_buffered, may_pad };
                    shapes.insert(shape);
                }
            }
        }
        shapes.into_iter().filter(|shape| shape.items > 0)
    }
}

/// The useful sides of a micro-tile for `len` rows. Among sides that need equally many micro-tiles, these are
/// the smallest and any that are whole packets.
fn sides(len: usize, is_folded: bool) -> impl Iterator<Item = usize> + Clone {
    let is_useful = move |&side: &usize| {
        side <= len && (len.div_ceil(len.div_ceil(side)) == side || side % 4 == 0)
    };
    (1..=MAX_MICRO_TILE_SIDE).filter(move |side| is_folded || is_useful(side))
}
