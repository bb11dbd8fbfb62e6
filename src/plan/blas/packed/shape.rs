//! The tilings of the packed path that are worth costing.

use std::collections::BTreeSet;

use itertools::iproduct;

use crate::Limits;
use crate::plan::blas::problem::Product;

const LONGEST_SIDE: usize = 9;
/// The bytes of sums that a work-item may keep.
const SUM_BYTES: usize = 288;
/// The same over several rounds, which serve only to give the tiniest tiles enough bytes in flight.
const ROUND_BYTES: usize = 64;

/// What is free to choose in a tiling.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Shape {
    /// Rows and columns of one work-item's sums.
    pub(super) per_item: [usize; 2],
    pub(super) rounds: usize,
    /// Matrices to a group.
    pub(super) items: usize,
    /// The matrices of a block, down and across.
    pub(super) folds: [usize; 2],
    pub(super) prefetches: bool,
    pub(super) may_pad: bool,
}

impl Shape {
    pub(super) fn all(product: &Product, limits: &Limits) -> impl Iterator<Item = Self> {
        let ([m, n, _], number) = (product.sizes(), product.types.number.size());
        // The axis along which items can stand side by side: that of the factor which is not shared.
        let foldable = match [product.x.is_shared(), product.y.is_shared()] {
            [true, false] => Some(1),
            [false, true] => Some(0),
            _ => None,
        };
        // Without passes, or without asynchronous copies, there is nothing to overlap.
        let may_prefetch = foldable.is_some() && limits.ptx_arch >= Some(80);

        let mut shapes = BTreeSet::new();
        for folded in [None].into_iter().chain(foldable.map(Some)) {
            let (down, across) = (sides(m, folded == Some(0)), sides(n, folded == Some(1)));
            for (rows, cols, rounds, group_size) in
                iproduct!(down, across, [1, 2, 4, 8], [32, 64, 128, 256, 512])
            {
                if rows * cols * number * rounds > if rounds > 1 { ROUND_BYTES } else { SUM_BYTES }
                {
                    continue;
                }
                let seats = limits.max_group_size.min(group_size) * rounds;
                let most = match folded {
                    None => seats / (m.div_ceil(rows) * n.div_ceil(cols)),
                    Some(0) => seats / n.div_ceil(cols) * rows / m,
                    Some(_) => seats / m.div_ceil(rows) * cols / n,
                };
                // Counts that are multiples of a packet let packets cross from matrix to matrix.
                let counts = [1, 2, 4, 8].map(|multiple| most / multiple * multiple);
                for (items, prefetches, may_pad) in
                    iproduct!(counts, [false, may_prefetch], [false, true])
                {
                    let folds = [0, 1].map(|axis| if folded == Some(axis) { items } else { 1 });
                    let per_item = [rows, cols];
                    shapes.insert(Self { per_item, rounds, items, folds, prefetches, may_pad });
                }
            }
        }
        shapes.into_iter().filter(|shape| shape.items > 0)
    }
}

/// Of the sides that need as many seats for `len` rows: the least, and those that are whole packets.
fn sides(len: usize, is_folded: bool) -> impl Iterator<Item = usize> + Clone {
    let is_useful = move |&side: &usize| {
        side <= len && (len.div_ceil(len.div_ceil(side)) == side || side % 4 == 0)
    };
    (1..=LONGEST_SIDE).filter(move |side| is_folded || is_useful(side))
}
