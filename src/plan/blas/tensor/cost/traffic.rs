//! The cycles that a tile's data takes to pass through L2 and global memory.

use super::Model;
use crate::plan::blas::problem::{Alias, Operand, PACKET_BYTES};
use crate::plan::blas::tensor::shape::{ATOM, Copies, MISALIGNED};
use crate::plan::search::power_of_two_in;

/// The average number of units, of `unit` bytes each, that a piece with this size and alignment touches.
fn touched(bytes: f64, alignment: usize, unit: usize) -> f64 {
    (bytes + unit.saturating_sub(alignment) as f64) / unit as f64
}

impl Model<'_> {
    /// The alignment in bytes of every piece, if an operand's lines are cut into pieces of `cut` elements.
    fn alignment(&self, operand: &Operand, cut: usize, element_bytes: usize) -> usize {
        let [line, lines] = operand.line_axes();
        let starts = lines.stride().unsigned_abs() | if cut < line.len { cut } else { 0 };
        power_of_two_in(starts.wrapping_mul(element_bytes), self.device.arch.line_bytes)
    }

    /// Each factor, with its side of the product and the alignment of its panels' lines.
    fn factors(&self) -> [(&Operand, usize, usize); 2] {
        let (shape, product) = (&self.tensor.shape, self.product);
        [(&product.x, 0), (&product.y, 1)].map(|(factor, side)| {
            let cut = if factor.lines_are_cols() { shape.tile()[side] } else { shape.depth };
            (factor, side, self.alignment(factor, cut, product.types.input.size()))
        })
    }

    /// L2 is read a line at a time, and written a sector at a time.
    pub(super) fn l2_cycles(&self) -> f64 {
        let Self { tensor, product, device, weights, work } = self;
        let (shape, size, [m, _, k]) = (&tensor.shape, product.types.input.size(), product.sizes());
        let (arch, uses_tma) = (&device.arch, shape.copies == Copies::Tma);
        let (per_line, per_split_line) = match uses_tma {
            true => (weights.per_tma_line, weights.per_split_tma_line),
            false => (weights.per_line, weights.per_split_line),
        };
        let rows = [0, 1].map(|side| shape.tile()[side] as f64 * work.filled[side]);
        let depths = k as f64 / k.div_ceil(shape.depth) as f64;
        let loads = self.factors().map(|(factor, side, alignment)| {
            let is_k_major = !factor.lines_are_cols();
            let (len, lines, whole) = match is_k_major {
                true => (depths, rows[side], shape.depth),
                false => (rows[side], depths, shape.tile()[side]),
            };
            let box_len = tensor.storage.box_shape(shape, side, is_k_major)[0];
            let padding = if uses_tma && !shape.uses_wgmma { box_len - whole } else { 0 };
            let bytes = (len + padding as f64).min(factor.line_axes()[0].len as f64) * size as f64;
            let width = shape.copy_width(product, factor);
            let is_split = alignment < arch.sector_bytes
                && (width == MISALIGNED || width * size == PACKET_BYTES);
            let cycles = per_line + if is_split { per_split_line } else { 0.0 };
            lines * touched(bytes, alignment, arch.line_bytes) * cycles
        });

        // Each warp stores its own piece of a column.
        let (piece, size) = (m.min(shape.atoms[0] * ATOM[0]), product.types.output.size());
        let alignment = self.alignment(&product.c, piece, size);
        let sectors = touched((piece * size) as f64, alignment, arch.sector_bytes);
        let stores = rows[0] * rows[1] / piece as f64 * sectors * weights.per_stored_sector;
        work.steps * (loads[0] + loads[1]) + stores
    }

    pub(super) fn memory_cycles(&self) -> f64 {
        let Self { product, device, weights, work, .. } = self;
        let batch = product.bytes(product.usual_count()) as f64;
        let own = batch / device.limits.compute_units as f64 / work.tiles;
        let is_cached = batch < weights.cached_batch_share * device.arch.l2_bytes as f64;
        let bandwidth = weights.memory_efficiency
            * device.arch.memory_bytes_per_cycle
            * if is_cached { weights.cached_speedup } else { 1.0 };
        (own + self.reread_bytes()) / bandwidth
            * (1.0 + weights.lone_group_loss / work.resident + self.unaligned_loss())
    }

    /// The slowdown of global memory from lines that are not whole packets or sectors.
    fn unaligned_loss(&self) -> f64 {
        let Self { tensor, product, device, weights, .. } = self;
        let (shape, size, [m, n, _]) = (&tensor.shape, product.types.input.size(), product.sizes());
        let taken =
            (tensor.resident * tensor.storage.bytes) as f64 / device.arch.local_memory as f64;
        let losses = self.factors().map(|(factor, _, alignment)| {
            let splits_sectors = alignment < device.arch.sector_bytes;
            match shape.copy_width(product, factor) {
                MISALIGNED => weights.misaligned_loss,
                width if width * size < PACKET_BYTES => {
                    weights.narrow_copy_loss * taken.powi(4) * factor.rows as f64 / (m + n) as f64
                }
                _ if shape.copies == Copies::Tma && splits_sectors => weights.split_tma_loss,
                _ => 0.0,
            }
        });
        losses[0] + losses[1]
    }

    /// In an in-place product, a group reads its strip of C again for each tile. These bytes of it miss L2.
    fn reread_bytes(&self) -> f64 {
        let Self { tensor, product, device, weights, .. } = self;
        let across = match product.alias {
            Alias::CIsX => tensor.shape.tile()[0],
            Alias::CIsY => tensor.shape.tile()[1],
            _ => return 0.0,
        };
        let strip = product.sizes()[2] as f64 * (across * product.types.input.size()) as f64;
        let capacity = weights.l2_retained_share * device.arch.l2_bytes as f64;
        strip / 2.0 * (1.0 - capacity / (strip * tensor.filling_groups as f64)).max(0.0)
    }
}
