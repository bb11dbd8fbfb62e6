//! The tilings of the tensor path that are worth costing.

use itertools::iproduct;
use manymat_device::Squares;

use super::storage::copy_width;
use super::{EXACT_UP_TO, squares};
use crate::plan::product::problem::{Operand, PACKET_BYTES, Product};
use crate::{Backend, DType, DeviceInfo};

pub(super) const WARP_SIZE: usize = 32;
/// The rows and columns of one instruction's sums.
pub(super) const ATOM: [usize; 2] = [8, 16];
/// The warps that share one of Hopper's instructions.
const HOPPER_CREW: usize = 4;
const MOST_WARPS: usize = 12;
const MOST_ATOMS: [usize; 2] = [16, 4];
const MOST_LOOKAHEAD: usize = 4;

/// How panels lie in local memory and get there, which also decides the instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Feed {
    /// For `mma.sync`.
    Padded,
    /// For `wgmma`, with all work-items copying.
    Swizzled,
    /// For `wgmma`, by bulk copies.
    Bulk,
}

/// What is free to choose in a tiling. Each pair is down, across.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) feed: Feed,
    pub(super) warps: [usize; 2],
    /// To a warp.
    pub(super) atoms: [usize; 2],
    pub(super) depth: usize,
    pub(super) lookahead: usize,
    pub(super) persists: bool,
}

impl Shape {
    pub(super) fn all<'a>(
        product: &'a Product,
        device: &DeviceInfo,
        multiplied: DType,
    ) -> impl Iterator<Item = Self> + 'a {
        let ([m, n, k], size) = (product.sizes(), product.types.input.size());
        let step = mma_depth(multiplied);
        let depths = [1, 2, 3, 4].map(|steps| steps * step).into_iter();
        let depths = depths.filter(move |&depth| {
            depth < k + step && (k <= EXACT_UP_TO || depth.is_power_of_two())
        });
        let padded = iproduct!([Feed::Padded], sides(m, 0), sides(n, 1), depths);

        let squares_down = [1, 2, 3, 4].map(|squares| [1, squares * Squares::LINES / ATOM[0]]);
        let crews_across = [[1, 1], [1, 2], [2, 1], [2, 2], [3, 1]]
            .map(|[crews, atoms]| [crews * HOPPER_CREW, atoms]);
        let depth = [Squares::LINE_BYTES / size];
        let on_hopper = iproduct!(hopper_feeds(product, device), squares_down, crews_across, depth);

        // Only some of a triangle's tiles have work, so persistent groups would not share it evenly.
        let may_persist = product.c.triangle.is_none();
        let shapes = iproduct!(padded.chain(on_hopper), 1..=MOST_LOOKAHEAD, [false, true]);
        shapes
            .map(|((feed, down, across, depth), lookahead, persists)| {
                let (warps, atoms) = ([down[0], across[0]], [down[1], across[1]]);
                Self { feed, warps, atoms, depth, lookahead, persists }
            })
            .filter(move |shape| {
                let has_use = match shape.persists {
                    true => may_persist,
                    false => shape.lookahead <= k.div_ceil(shape.depth),
                };
                has_use && shape.warps[0] * shape.warps[1] <= MOST_WARPS
            })
    }

    pub(super) fn tile(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.warps[axis] * self.atoms[axis] * ATOM[axis])
    }

    pub(super) fn group_size(&self) -> usize {
        self.warps[0] * self.warps[1] * WARP_SIZE
    }

    pub(super) fn crew(&self) -> usize {
        if self.feed == Feed::Padded { 1 } else { HOPPER_CREW }
    }

    /// A crew's product is still running in the step after its own.
    pub(super) fn stages(&self) -> usize {
        self.lookahead + if self.feed == Feed::Padded { 1 } else { 2 }
    }
}

/// The depth of one instruction.
pub(super) fn mma_depth(multiplied: DType) -> usize {
    (32 / multiplied.size()).max(8)
}

/// Warps and the atoms of each, for `len` rows or columns. Short sides get tiles that just cover them,
/// and long ones share a few.
fn sides(len: usize, axis: usize) -> Vec<[usize; 2]> {
    let needed = len.div_ceil(ATOM[axis]);
    let is_useful = |&[warps, atoms]: &[usize; 2]| {
        let tiles = needed.div_ceil(warps * atoms);
        if len <= EXACT_UP_TO {
            needed.div_ceil(tiles * warps) == atoms && (tiles * warps - 1) * atoms < needed
        } else {
            [1, 2, 4].contains(&warps) && [16, 32, 48, 64].contains(&(atoms * ATOM[axis]))
        }
    };
    iproduct!(1..=8, 1..=MOST_ATOMS[axis]).map(Into::into).filter(is_useful).collect()
}

fn hopper_feeds(product: &Product, device: &DeviceInfo) -> Vec<Feed> {
    let (input, factors) = (product.types.input, [&product.x, &product.y]);
    let is_whole = |factor: &&Operand| {
        copy_width(product, factor) == Some(PACKET_BYTES / input.size())
            && !(input.is_integer() && factor.lines_are_cols())
    };
    let has_wgmma = device.backend == Backend::Cuda && device.limits.ptx_arch == Some(90);
    if !has_wgmma || input.size() > 2 || !factors.iter().all(is_whole) {
        return Vec::new();
    }
    // Bulk copies number items in 32 bits, which is plenty for results of this size.
    let may_be_bulk = product.bytes_per_item()[2] >= Squares::LINES * Squares::LINES
        && factors.iter().all(|factor| squares(product, factor, 1).is_some());
    [Feed::Swizzled].into_iter().chain(may_be_bulk.then_some(Feed::Bulk)).collect()
}
