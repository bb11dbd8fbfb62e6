//! The tilings of the tensor path that are worth costing.

use itertools::iproduct;

use super::EXACT_UP_TO;
use crate::DType;
use crate::plan::Hardware;
use crate::plan::blas::problem::{Operand, PACKET_BYTES, Product, Structure};
use crate::plan::hardware::{BANK_ROW_BYTES, SCHEDULERS};

pub(super) const WARP_SIZE: usize = 32;
/// The rows and columns of one instruction's sums.
pub(super) const ATOM: [usize; 2] = [8, 16];
/// The warps that share one of Hopper's instructions.
const WARPGROUP: usize = 4;
const MAX_WARPS: usize = 12;
const MAX_ATOMS: [usize; 2] = [16, 4];
const MAX_ATOMS_DEEP: usize = 8;
/// With shorter sums, groups that start at different times use memory better.
const MIN_PERSISTENT_STEPS: usize = 8;
const MAX_LOOKAHEAD: usize = 4;

/// The lines of a square of `kernels/dialect/wgmma.h`. Each has a row of banks.
pub(super) const SQUARE_LINES: usize = 64;
/// In place of a width: the factor's lines start anywhere, as `kernels/blas/tensor/panel.h` explains.
pub(super) const LAGS: usize = 0;
/// The least that an asynchronous copy moves.
const WORD_BYTES: usize = 4;
/// A larger factor spreads over enough of the shared cache's slices.
const MAX_HOT_BYTES: usize = 32 << 10;
/// Over the whole batch. Fewer rows of the other factor make too few groups to queue.
const MIN_ROWS_BESIDE_HOT: usize = 1 << 12;

/// How panels get to local memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Copies {
    /// By all work-items, in packets as wide as each line's start allows.
    Aligned,
    /// The same, but in the widest packets, with which lines lag.
    Lagging,
    /// By Hopper's copy engine.
    Bulk,
}

/// What is free to choose in a tiling. Each pair is down, across.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// Whether warps multiply in fours, by `wgmma`.
    pub(super) has_crews: bool,
    pub(super) copies: Copies,
    pub(super) warps: [usize; 2],
    /// To a warp.
    pub(super) atoms: [usize; 2],
    pub(super) depth: usize,
    pub(super) lookahead: usize,
    pub(super) persists: bool,
}

impl Shape {
    pub(super) fn all(product: &Product, device: &Hardware, multiplied: DType) -> Vec<Self> {
        let ([m, n, k], input) = (product.sizes(), product.types.input);
        let factors = [&product.x, &product.y];
        let may_be_bulk = device.has_wgmma() && has_whole_packets(product);
        let may_lag = factors.into_iter().any(|factor| {
            may_lag(product, factor) && aligned_width(factor) * input.size() >= WORD_BYTES
        });
        // Bulk copies pass the first cache by.
        let is_hot = hot_factors(product).contains(&true);
        let copies = [
            (Copies::Aligned, true),
            (Copies::Lagging, may_lag),
            (Copies::Bulk, may_be_bulk && !is_hot),
        ];
        let copies = copies.into_iter().filter_map(|(copies, may)| may.then_some(copies));

        // A mirror's tiles are square, so their rows come in the same steps as their columns.
        let m = if product.mirror == Structure::General { m } else { m.next_multiple_of(ATOM[1]) };
        // A panel holds a packet whichever way its lines run.
        let least_rows = PACKET_BYTES / input.size();
        let m = m.max(least_rows);
        let of_warps = iproduct!([false], sides(m, 0), sides(n, 1), depths(k, multiplied));
        let of_crews = iproduct!(
            (may_be_bulk && input.size() <= 2).then_some(true),
            [1, 2, 3, 4].map(|squares| [1, squares * SQUARE_LINES / ATOM[0]]),
            [[1, 1], [1, 2], [2, 1], [2, 2], [3, 1]]
                .map(|[crews, atoms]| [crews * WARPGROUP, atoms]),
            [BANK_ROW_BYTES / input.size()]
        );
        let shapes = iproduct!(of_warps.chain(of_crews), copies, 1..=MAX_LOOKAHEAD, [false, true]);
        let shapes =
            shapes.map(|((has_crews, down, across, depth), copies, lookahead, persists)| {
                let (warps, atoms) = ([down[0], across[0]], [down[1], across[1]]);
                Self { has_crews, copies, warps, atoms, depth, lookahead, persists }
            });
        let has_use = |shape: &Self| match shape.persists {
            // Other groups are small enough to hide each other's starts. Only some of a triangle's tiles
            // have work, so persistent groups would not share it evenly.
            true => {
                shape.has_crews
                    && product.c.triangle.is_none()
                    && k >= MIN_PERSISTENT_STEPS * shape.depth
            }
            false => shape.lookahead <= k.div_ceil(shape.depth),
        };
        // Large, full products of c64 run some 5% faster with a warp of the group on each scheduler.
        let is_large =
            input == DType::C64 && m.min(n) > EXACT_UP_TO && product.c.triangle.is_none();
        let least_warps = if is_large { SCHEDULERS } else { 1 };
        // A tile on the diagonal must be its own mirror image.
        let is_valid = |shape: &Self| {
            (least_warps..=MAX_WARPS).contains(&(shape.warps[0] * shape.warps[1]))
                && shape.tile()[0] >= least_rows
                && (product.mirror == Structure::General || shape.tile()[0] == shape.tile()[1])
        };
        shapes.filter(has_use).filter(is_valid).collect()
    }

    pub(super) fn tile(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.warps[axis] * self.atoms[axis] * ATOM[axis])
    }

    pub(super) fn group_size(&self) -> usize {
        self.warps[0] * self.warps[1] * WARP_SIZE
    }

    pub(super) fn crew(&self) -> usize {
        if self.has_crews { WARPGROUP } else { 1 }
    }

    /// A crew's product is still running in the step after its own.
    pub(super) fn stages(&self) -> usize {
        self.lookahead + if self.has_crews { 2 } else { 1 }
    }

    /// The elements of `factor` in one asynchronous copy, or `LAGS`.
    pub(super) fn copy_width(&self, product: &Product, factor: &Operand) -> usize {
        let is_too_narrow = aligned_width(factor) * product.types.input.size() < WORD_BYTES;
        match may_lag(product, factor) && (is_too_narrow || self.copies == Copies::Lagging) {
            true => LAGS,
            false => aligned_width(factor),
        }
    }
}

/// A packet must not cross a tile's edge.
fn aligned_width(factor: &Operand) -> usize {
    factor.start_width().min(if factor.lines_are_cols() { ATOM[0] } else { usize::MAX })
}

pub(super) fn has_whole_packets(product: &Product) -> bool {
    [&product.x, &product.y].into_iter().all(|factor| {
        factor.line_axes()[0].stride() == 1
            && aligned_width(factor) * product.types.input.size() == PACKET_BYTES
    })
}

/// Whether X and Y are so small, and so often read, that their copies should keep them in the first cache.
pub(super) fn hot_factors(product: &Product) -> [bool; 2] {
    let ([m, n, k], [x_bytes, y_bytes, _]) = (product.sizes(), product.bytes_per_item());
    [(&product.x, x_bytes, n), (&product.y, y_bytes, m)].map(|(factor, bytes, other_rows)| {
        factor.is_shared()
            && k <= EXACT_UP_TO
            && bytes <= MAX_HOT_BYTES
            && other_rows.saturating_mul(product.usual_count()) >= MIN_ROWS_BESIDE_HOT
    })
}

fn may_lag(product: &Product, factor: &Operand) -> bool {
    let input = product.types.input;
    !input.is_integer()
        && factor.line_axes()[0].stride() == 1
        && aligned_width(factor) * input.size() < PACKET_BYTES
}

pub(super) fn can_be_copied(product: &Product, factor: &Operand) -> bool {
    may_lag(product, factor) || aligned_width(factor) * product.types.input.size() >= WORD_BYTES
}

/// The depth of one instruction.
pub(super) fn mma_depth(multiplied: DType) -> usize {
    (32 / multiplied.size()).max(8)
}

/// Depths of panels. Short sums get those that just cover them, and long ones share a few.
fn depths(k: usize, multiplied: DType) -> Vec<usize> {
    let (unit, needed) = (mma_depth(multiplied), k.div_ceil(mma_depth(multiplied)));
    let is_useful = |&units: &usize| match k <= EXACT_UP_TO {
        true => needed.div_ceil(needed.div_ceil(units)) == units,
        false => [1, 2, 4].contains(&units),
    };
    (1..=MAX_ATOMS_DEEP).filter(is_useful).map(|units| units * unit).collect()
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
    iproduct!(1..=8, 1..=MAX_ATOMS[axis]).map(Into::into).filter(is_useful).collect()
}
