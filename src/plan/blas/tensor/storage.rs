//! A tensor kernel's local memory: the pipeline's stages, the epilogue's scratch, and TMA's barriers.

use manymat_device::Source;

use super::shape::{ATOM, Copies, MISALIGNED, SWIZZLE_BLOCK_LINES, Shape};
use crate::plan::blas::job::Fixed;
use crate::plan::blas::problem::{Alias, PACKET_BYTES, Product};

/// TMA writes only to addresses that are multiples of this.
const PANEL_ALIGNMENT: usize = 128;
/// The columns of a strip that the epilogue passes through scratch, and the most bytes in each column.
const STRIP: [usize; 2] = [8, 256];

pub(super) struct Storage {
    /// The pitch of a K-major panel, in elements.
    depth_pitch: usize,
    /// The pitches of the left and the right panel if they are MN-major.
    row_pitches: [usize; 2],
    right_at: usize,
    stage_bytes: usize,
    strip_atoms: usize,
    scratch_at: usize,
    mbarriers_at: usize,
    pub(super) bytes: usize,
}

impl Storage {
    pub(super) fn new(product: &Product, shape: &Shape, fixed: Fixed) -> Self {
        let (size, factors) = (product.types.input.size(), [&product.x, &product.y]);
        let (packet, tile) = (PACKET_BYTES / size, shape.tile());
        // The extra elements that a side's lines need for misalignment, or `None` if it never has this layout.
        let slack = |side: usize, is_k_major: bool| {
            let is_misaligned = |factor| shape.copy_width(product, factor) == MISALIGNED;
            let held = (0..2).filter(|&own| own == side || product.is_rank_2k());
            held.map(|own| factors[own])
                .filter(|factor| factor.lines_are_cols() != is_k_major || factor.is_mirrored())
                .map(|factor| if is_misaligned(factor) { packet } else { 0 })
                .max()
        };
        // A pitch that is an odd multiple of these units puts a warp's reads in different banks.
        let (depth_unit, row_unit) = (packet.max(4), if size > 2 { 2 * packet } else { packet });
        let pitch = |len: usize, slack: Option<usize>, unit: usize| match shape.uses_wgmma {
            true => shape.depth,
            false => ((len + slack.unwrap_or(0)).div_ceil(unit) | 1) * unit,
        };
        let depth_pitch = pitch(shape.depth, slack(0, true).max(slack(1, true)), depth_unit);
        let row_pitches = [0, 1].map(|side| pitch(tile[side], slack(side, false), row_unit));
        let [right_at, right_bytes] = [0, 1].map(|side| {
            let k_major = slack(side, true).map(|_| tile[side] * depth_pitch);
            let mn_major =
                slack(side, false).map(|_| shape.depth * row_pitches[side].max(tile[side]));
            (k_major.max(mn_major).unwrap_or(0) * size).next_multiple_of(PANEL_ALIGNMENT)
        });

        let has_one_tile = !shape.persists && !matches!(product.alias, Alias::CIsX | Alias::CIsY);
        let has_known_steps = fixed == Fixed::Everything
            && !product.is_rank_2k()
            && !product.types.input.is_integer();
        let (stages, stage_bytes) = (shape.stages(), right_at + right_bytes);
        let steps = product.sizes()[2].div_ceil(shape.depth);
        let used = if has_one_tile && has_known_steps { stages.min(steps) } else { stages };

        let atom_bytes = ATOM[0] * product.types.output.size();
        let strip_atoms = shape.atoms[0].div_ceil(shape.atoms[0].div_ceil(STRIP[1] / atom_bytes));
        let scratch = shape.warps[0] * shape.warps[1] * STRIP[0] * (strip_atoms | 1) * atom_bytes;
        let scratch_at = if has_one_tile { 0 } else { used * stage_bytes };
        let triangle = if product.is_rank_2k() { tile[0] * (tile[0] + 1) / 2 } else { 0 };
        let transposed = triangle * product.types.number.size();
        let mbarriers_at = (used * stage_bytes).max(scratch_at + scratch).max(transposed);
        let mbarriers = if shape.copies == Copies::Tma { stages * size_of::<u64>() } else { 0 };
        Self {
            depth_pitch,
            row_pitches,
            right_at,
            stage_bytes,
            strip_atoms,
            scratch_at,
            mbarriers_at,
            bytes: mbarriers_at + mbarriers,
        }
    }

    /// The length and the number of the lines in TMA's box for a side. The box includes the lines' padding.
    pub(super) fn box_shape(&self, shape: &Shape, side: usize, is_k_major: bool) -> [usize; 2] {
        match (shape.uses_wgmma, is_k_major) {
            (true, _) => [shape.depth, SWIZZLE_BLOCK_LINES],
            (false, true) => [self.depth_pitch, shape.tile()[side]],
            (false, false) => [self.row_pitches[side], shape.depth],
        }
    }

    pub(super) fn define(&self, source: &mut Source) {
        source.define_all([
            ("DEPTH_PITCH", self.depth_pitch),
            ("LEFT_PITCH", self.row_pitches[0]),
            ("RIGHT_PITCH", self.row_pitches[1]),
            ("RIGHT_AT", self.right_at),
            ("STAGE_BYTES", self.stage_bytes),
            ("STRIP_ATOMS", self.strip_atoms),
            ("SCRATCH_AT", self.scratch_at),
            ("MBARRIERS_AT", self.mbarriers_at),
        ]);
    }
}
