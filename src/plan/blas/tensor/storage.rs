//! A tensor kernel's local memory: the ring of stages, the warps' strips, and the counts of arrivals.

use manymat_device::Source;

use super::EXACT_UP_TO;
use super::shape::{ATOM, Copies, LAGS, SQUARE_LINES, Shape};
use crate::plan::blas::job::Fixed;
use crate::plan::blas::problem::{Alias, PACKET_BYTES, Product, Structure};
use crate::plan::hardware::BANK_ROW_BYTES;

/// The columns of a strip, and the most bytes of each.
const STRIP: [usize; 2] = [8, 256];

pub(super) struct Storage {
    /// In elements, for lines along the depth, and along the rows of the left and the right panel.
    depth_pitch: usize,
    row_pitches: [usize; 2],
    right_at: usize,
    stage_bytes: usize,
    strip_atoms: usize,
    scratch_at: usize,
    arrivals_at: usize,
    pub(super) bytes: usize,
}

impl Storage {
    pub(super) fn new(product: &Product, shape: &Shape) -> Self {
        let (size, factors) = (product.types.input.size(), [&product.x, &product.y]);
        let (packet, tile) = (PACKET_BYTES / size, shape.tile());
        // Whether a side may hold lines along the depth, or along the rows. If so, their longest lag.
        let lag = |side: usize, is_along_depth: bool| {
            let held = (0..2).filter(|&own| own == side || product.mirror != Structure::General);
            held.map(|own| factors[own])
                .filter(|factor| factor.lines_are_cols() != is_along_depth || factor.is_mirrored())
                .map(|factor| if shape.copy_width(product, factor) == LAGS { packet } else { 0 })
                .max()
        };
        // An odd number of these between lines puts a warp's reads in different banks.
        let (depth_unit, row_unit) = (packet.max(4), if size > 2 { 2 * packet } else { packet });
        let pitch = |len: usize, lag: Option<usize>, unit: usize| match shape.has_crews {
            true => shape.depth,
            false => ((len + lag.unwrap_or(0)).div_ceil(unit) | 1) * unit,
        };
        let depth_pitch = pitch(shape.depth, lag(0, true).max(lag(1, true)), depth_unit);
        let row_pitches = [0, 1].map(|side| pitch(tile[side], lag(side, false), row_unit));
        let [right_at, right_bytes] = [0, 1].map(|side| {
            let along_depth = lag(side, true).map(|_| tile[side] * depth_pitch);
            let along_rows =
                lag(side, false).map(|_| shape.depth * row_pitches[side].max(tile[side]));
            (along_depth.max(along_rows).unwrap_or(0) * size).next_multiple_of(BANK_ROW_BYTES)
        });

        let has_one_tile = !shape.persists && !matches!(product.alias, Alias::CIsX | Alias::CIsY);
        let has_known_steps = Fixed::up_to(EXACT_UP_TO, product) == Fixed::Everything
            && product.mirror == Structure::General
            && !product.types.input.is_integer();
        let (stages, stage_bytes) = (shape.stages(), right_at + right_bytes);
        let steps = product.sizes()[2].div_ceil(shape.depth);
        let used = if has_one_tile && has_known_steps { stages.min(steps) } else { stages };

        let atom_bytes = ATOM[0] * product.types.output.size();
        let strip_atoms = shape.atoms[0].div_ceil(shape.atoms[0].div_ceil(STRIP[1] / atom_bytes));
        let scratch = shape.warps[0] * shape.warps[1] * STRIP[0] * (strip_atoms | 1) * atom_bytes;
        let scratch_at = if has_one_tile { 0 } else { used * stage_bytes };
        let is_mirrored = product.mirror != Structure::General;
        let images =
            if is_mirrored { tile[0] * (tile[0] + 1) / 2 * product.types.number.size() } else { 0 };
        let arrivals_at = (used * stage_bytes).max(scratch_at + scratch).max(images);
        let arrivals = if shape.copies == Copies::Bulk { stages * size_of::<u64>() } else { 0 };
        Self {
            depth_pitch,
            row_pitches,
            right_at,
            stage_bytes,
            strip_atoms,
            scratch_at,
            arrivals_at,
            bytes: arrivals_at + arrivals,
        }
    }

    /// The length and the number of the lines in one bulk copy to a side. It fills their padding too.
    pub(super) fn box_shape(&self, shape: &Shape, side: usize, is_along_depth: bool) -> [usize; 2] {
        match (shape.has_crews, is_along_depth) {
            (true, _) => [shape.depth, SQUARE_LINES],
            (false, true) => [self.depth_pitch, shape.tile()[side]],
            (false, false) => [self.row_pitches[side], shape.depth],
        }
    }

    pub(super) fn define(&self, source: &mut Source) {
        for (name, value) in [
            ("DEPTH_PITCH", self.depth_pitch),
            ("LEFT_PITCH", self.row_pitches[0]),
            ("RIGHT_PITCH", self.row_pitches[1]),
            ("RIGHT_AT", self.right_at),
            ("STAGE_BYTES", self.stage_bytes),
            ("STRIP_ATOMS", self.strip_atoms),
            ("SCRATCH_AT", self.scratch_at),
            ("ARRIVALS_AT", self.arrivals_at),
        ] {
            source.define("", name, value as i64);
        }
    }
}
