//! The tilings of the tensor path that are worth ranking.

use itertools::iproduct;

use super::EXACT_UP_TO;
use crate::DType;
use crate::plan::Hardware;
use crate::plan::blas::problem::{Operand, PACKET_BYTES, Product};
use crate::plan::hardware::{MMA_LANES, WGMMA_WARPS};
use crate::plan::search::power_of_two_in;

/// The rows and columns of C that one `mma.sync` computes.
pub(super) const ATOM: [usize; 2] = [8, 16];
const MAX_WARPS: usize = 12;
/// The most atoms in a warp's tile, down and across.
const MAX_ATOMS: [usize; 2] = [16, 4];
const MAX_ATOMS_ALONG_K: usize = 8;
/// With fewer steps, ordinary groups use memory better than persistent ones, since their starts are staggered.
const MIN_PERSISTENT_STEPS: usize = 8;
const MAX_LOOKAHEAD: usize = 4;

// `wgmma` reads local memory in swizzled blocks, as `kernels/dialect/wgmma.h` describes.
pub(super) const SWIZZLE_BLOCK_LINES: usize = 64;
const SWIZZLE_LINE_BYTES: usize = 128;
/// This copy width means that a factor's lines are misaligned. See `kernels/blas/tensor/panel.h`.
pub(super) const MISALIGNED: usize = 0;
/// The size of the smallest asynchronous copy.
const WORD_BYTES: usize = 4;
/// A larger shared factor is spread over enough of L2's slices to avoid contention.
const MAX_L1_FACTOR_BYTES: usize = 32 << 10;
/// If the other factor has fewer rows in the whole batch, there are too few groups to contend.
const MIN_ROWS_BESIDE_L1_FACTOR: usize = 1 << 12;

/// How panels are copied to local memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Copies {
    /// By `cp.async`, in packets as wide as the alignment of the lines allows.
    Aligned,
    /// By `cp.async` in 16-byte packets, so that lines keep their misalignment in local memory.
    Misaligned,
    /// By Hopper's tensor memory accelerator.
    Tma,
}

/// The free parameters of a tiling. Each pair counts down, then across.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// Whether warpgroups multiply by `wgmma`, rather than single warps by `mma.sync`.
    pub(super) uses_wgmma: bool,
    pub(super) copies: Copies,
    pub(super) warps: [usize; 2],
    /// The atoms of each warp.
    pub(super) atoms: [usize; 2],
    pub(super) depth: usize,
    /// The steps by which the copies run ahead of the multiplication.
    pub(super) lookahead: usize,
    /// Whether each group computes one tile after another.
    pub(super) persists: bool,
}

impl Shape {
    pub(super) fn all(product: &Product, device: &Hardware, multiplied: DType) -> Vec<Self> {
        let ([m, n, k], input) = (product.sizes(), product.types.input);
        let factors = [&product.x, &product.y];
        let may_use_tma = device.has_wgmma() && has_whole_packets(product);
        let may_misalign = factors.into_iter().any(|factor| {
            may_misalign(product, factor) && aligned_width(factor) * input.size() >= WORD_BYTES
        });
        let needs_l1 = uses_l1(product).contains(&true);
        let copies = [
            (Copies::Aligned, true),
            (Copies::Misaligned, may_misalign),
            (Copies::Tma, may_use_tma && !needs_l1),
        ];
        let copies = copies.into_iter().filter_map(|(copies, may)| may.then_some(copies));

        // A rank-2k update has square tiles, so its rows come in the same multiples as its columns.
        let m = if product.is_rank_2k() { m.next_multiple_of(ATOM[1]) } else { m };
        // A panel must be at least a packet wide, whichever way its lines run.
        let min_rows = PACKET_BYTES / input.size();
        let m = m.max(min_rows);
        let of_warps = iproduct!([false], sides(m, 0), sides(n, 1), depths(k, multiplied));
        let of_warpgroups = iproduct!(
            (may_use_tma && input.size() <= 2).then_some(true),
            [1, 2, 3, 4].map(|blocks| [1, blocks * SWIZZLE_BLOCK_LINES / ATOM[0]]),
            [[1, 1], [1, 2], [2, 1], [2, 2], [3, 1]]
                .map(|[warpgroups, atoms]| [warpgroups * WGMMA_WARPS, atoms]),
            [SWIZZLE_LINE_BYTES / input.size()]
        );
        let shapes =
            iproduct!(of_warps.chain(of_warpgroups), copies, 1..=MAX_LOOKAHEAD, [false, true]);
        let shapes =
            shapes.map(|((uses_wgmma, down, across, depth), copies, lookahead, persists)| {
                let (warps, atoms) = ([down[0], across[0]], [down[1], across[1]]);
                Self { uses_wgmma, copies, warps, atoms, depth, lookahead, persists }
            });
        let has_use = |shape: &Self| match shape.persists {
            // Groups that use `mma.sync` are small enough to hide each other's prologues. If C is a
            // triangle, only some tiles have work, so persistent groups would be unevenly loaded.
            true => {
                shape.uses_wgmma
                    && product.c.triangle.is_none()
                    && k >= MIN_PERSISTENT_STEPS * shape.depth
            }
            false => shape.lookahead <= k.div_ceil(shape.depth),
        };
        // Large, full products of c64 run some 5% faster with a warp of the group on each scheduler.
        let is_large =
            input == DType::C64 && m.min(n) > EXACT_UP_TO && product.c.triangle.is_none();
        let min_warps = if is_large { device.arch.schedulers } else { 1 };
        // In a rank-2k update, a tile on the diagonal is added to its own transpose, so it must be square.
        let is_valid = |shape: &Self| {
            (min_warps..=MAX_WARPS).contains(&(shape.warps[0] * shape.warps[1]))
                && shape.tile()[0] >= min_rows
                && (!product.is_rank_2k() || shape.tile()[0] == shape.tile()[1])
        };
        shapes.filter(has_use).filter(is_valid).collect()
    }

    /// The tiling of the size class whose tiles have this `side`, which is a multiple of 16.
    pub(super) fn of_class(side: usize, product: &Product, multiplied: DType) -> Self {
        const PANEL_LINE_BYTES: usize = 128;
        let (input, [down, across]) = (product.types.input, ATOM.map(|atom| side / atom));
        let warps = match input {
            _ if side <= 32 => [1, across],
            DType::C32 | DType::C64 => [2, across],
            DType::F64 if across.is_multiple_of(2) => [2, across / 2],
            _ => [1, across],
        };
        let depth =
            power_of_two_in(side, PANEL_LINE_BYTES / input.size()).max(mma_depth(multiplied));
        Self {
            uses_wgmma: false,
            copies: if input.size() <= WORD_BYTES { Copies::Misaligned } else { Copies::Aligned },
            warps,
            atoms: [down / warps[0], across / warps[1]],
            depth,
            lookahead: (side / depth).clamp(1, 2),
            persists: false,
        }
    }

    pub(super) fn tile(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.warps[axis] * self.atoms[axis] * ATOM[axis])
    }

    pub(super) fn group_size(&self) -> usize {
        self.warps[0] * self.warps[1] * MMA_LANES
    }

    /// The warps that execute one multiplying instruction together.
    pub(super) fn warps_together(&self) -> usize {
        if self.uses_wgmma { WGMMA_WARPS } else { 1 }
    }

    /// The stages of the pipeline. A `wgmma` is still reading its stage during the next step.
    pub(super) fn stages(&self) -> usize {
        self.lookahead + if self.uses_wgmma { 2 } else { 1 }
    }

    /// The elements of `factor` in one asynchronous copy, or `MISALIGNED`.
    pub(super) fn copy_width(&self, product: &Product, factor: &Operand) -> usize {
        let is_too_narrow = aligned_width(factor) * product.types.input.size() < WORD_BYTES;
        match may_misalign(product, factor) && (is_too_narrow || self.copies == Copies::Misaligned)
        {
            true => MISALIGNED,
            false => aligned_width(factor),
        }
    }
}

/// The elements in the widest aligned copy of `factor` that cannot cross a tile's edge.
fn aligned_width(factor: &Operand) -> usize {
    factor.start_width().min(if factor.lines_are_cols() { ATOM[0] } else { usize::MAX })
}

pub(super) fn has_whole_packets(product: &Product) -> bool {
    [&product.x, &product.y].into_iter().all(|factor| {
        factor.line_axes()[0].stride() == 1
            && aligned_width(factor) * product.types.input.size() == PACKET_BYTES
    })
}

/// Whether X, and whether Y, is a small factor shared by a large batch. Such a factor is loaded through L1.
/// TMA bypasses L1, so with it every multiprocessor would contend for the same few lines of L2.
pub(super) fn uses_l1(product: &Product) -> [bool; 2] {
    let ([m, n, k], [x_bytes, y_bytes, _]) = (product.sizes(), product.bytes_per_item());
    [(&product.x, x_bytes, n), (&product.y, y_bytes, m)].map(|(factor, bytes, other_rows)| {
        factor.is_shared()
            && k <= EXACT_UP_TO
            && bytes <= MAX_L1_FACTOR_BYTES
            && other_rows.saturating_mul(product.usual_count()) >= MIN_ROWS_BESIDE_L1_FACTOR
    })
}

fn may_misalign(product: &Product, factor: &Operand) -> bool {
    let input = product.types.input;
    !input.is_integer()
        && factor.line_axes()[0].stride() == 1
        && aligned_width(factor) * input.size() < PACKET_BYTES
}

pub(super) fn can_be_copied(product: &Product, factor: &Operand) -> bool {
    may_misalign(product, factor)
        || aligned_width(factor) * product.types.input.size() >= WORD_BYTES
}

/// The depth of one instruction.
pub(super) fn mma_depth(multiplied: DType) -> usize {
    (32 / multiplied.size()).max(8)
}

/// The depths of panels to try. A small k gets those that just cover it, and all large ones get the same few.
fn depths(k: usize, multiplied: DType) -> Vec<usize> {
    let (unit, needed) = (mma_depth(multiplied), k.div_ceil(mma_depth(multiplied)));
    let is_useful = |&units: &usize| match k <= EXACT_UP_TO {
        true => needed.div_ceil(needed.div_ceil(units)) == units,
        false => [1, 2, 4].contains(&units),
    };
    (1..=MAX_ATOMS_ALONG_K).filter(is_useful).map(|units| units * unit).collect()
}

/// The numbers of warps, and of atoms in each warp, to try for `len` rows or columns. A short side gets
/// tiles that just cover it. All long sides get the same few, so that they share kernels.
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
