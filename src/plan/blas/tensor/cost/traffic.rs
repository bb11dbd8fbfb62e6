//! The cycles in which a tile's bytes pass the shared cache and memory.

use super::work::Work;
use crate::Limits;
use crate::plan::blas::problem::{Alias, Operand, PACKET_BYTES, Product};
use crate::plan::blas::tensor::Tensor;
use crate::plan::blas::tensor::shape::{ATOM, Copies, LAGS};
use crate::plan::hardware::local_memory_per_unit;
use crate::plan::search::power_of_two_in;

/// The cache is read a line at a time, and written a sector at a time.
const LINE_BYTES: usize = 128;
const SECTOR_BYTES: usize = 32;
// Cycles for a line, and the extra if whole packets start within a sector: by work-items, then in bulk.
const PER_LINE: [f64; 2] = [1.93, 1.63];
const PER_SPLIT_LINE: [f64; 2] = [1.0, 1.2];
const PER_STORED_SECTOR: f64 = 2.32;

/// What one multiprocessor moves in a cycle.
const MEMORY_BYTES: f64 = 12.9;
/// The bytes that stay in the shared cache while others stream through it.
const CACHE_CAPACITY: f64 = 16e6;
/// A whole batch of fewer bytes is likely to be there already, and then comes twice as fast.
const CACHED_BATCH_BYTES: f64 = 30e6;

// The shares by which memory is slower for a lone group, for lagging lines, for narrow copies when local
// memory leaves them no cache to pass through, and for each factor whose bulk copies split sectors.
const LONE_GROUP_LOSS: f64 = 0.025;
const LAG_LOSS: f64 = 0.0298;
const NARROW_COPY_LOSS: f64 = 0.27;
const SPLIT_BULK_LOSS: f64 = 0.012;

/// The bytes that divide the start of every piece, when an operand's lines are cut every `cut` elements.
fn alignment(operand: &Operand, cut: usize, element_bytes: usize) -> usize {
    let [line, lines] = operand.line_axes();
    let starts = lines.stride().unsigned_abs() | if cut < line.len { cut } else { 0 };
    power_of_two_in(starts.wrapping_mul(element_bytes), LINE_BYTES)
}

/// How many units a piece touches, on average.
fn touched(bytes: f64, alignment: usize, unit: usize) -> f64 {
    (bytes + unit.saturating_sub(alignment) as f64) / unit as f64
}

/// Each factor, with its side of the product and the alignment of its panels' lines.
fn factors<'a>(tensor: &Tensor, product: &'a Product) -> [(&'a Operand, usize, usize); 2] {
    [(&product.x, 0), (&product.y, 1)].map(|(factor, side)| {
        let shape = &tensor.shape;
        let cut = if factor.lines_are_cols() { shape.tile()[side] } else { shape.depth };
        (factor, side, alignment(factor, cut, product.types.input.size()))
    })
}

pub(super) fn through_cache(tensor: &Tensor, product: &Product, work: &Work) -> f64 {
    let (shape, size, [m, _, k]) = (&tensor.shape, product.types.input.size(), product.sizes());
    let is_bulk = shape.copies == Copies::Bulk;
    let rows = [0, 1].map(|side| shape.tile()[side] as f64 * work.filled[side]);
    let depths = k as f64 / k.div_ceil(shape.depth) as f64;
    let loads = factors(tensor, product).map(|(factor, side, alignment)| {
        let is_along_depth = !factor.lines_are_cols();
        let (len, lines, whole) = match is_along_depth {
            true => (depths, rows[side], shape.depth),
            false => (rows[side], depths, shape.tile()[side]),
        };
        let boxed = tensor.storage.box_shape(shape, side, is_along_depth)[0];
        let padding = if is_bulk && !shape.has_crews { boxed - whole } else { 0 };
        let bytes = (len + padding as f64).min(factor.line_axes()[0].len as f64) * size as f64;
        let width = shape.copy_width(product, factor);
        let is_split = alignment < SECTOR_BYTES && (width == LAGS || width * size == PACKET_BYTES);
        let way = usize::from(is_bulk);
        let per_line = PER_LINE[way] + if is_split { PER_SPLIT_LINE[way] } else { 0.0 };
        lines * touched(bytes, alignment, LINE_BYTES) * per_line
    });

    // Each warp stores its own piece of a column.
    let (piece, size) = (m.min(shape.atoms[0] * ATOM[0]), product.types.output.size());
    let sectors = touched((piece * size) as f64, alignment(&product.c, piece, size), SECTOR_BYTES);
    let stores = rows[0] * rows[1] / piece as f64 * sectors * PER_STORED_SECTOR;
    work.steps * (loads[0] + loads[1]) + stores
}

pub(super) fn from_memory(tensor: &Tensor, product: &Product, work: &Work, limits: &Limits) -> f64 {
    let batch = product.bytes(product.usual_count()) as f64;
    let own = batch / limits.compute_units as f64 / work.tiles;
    let rate = MEMORY_BYTES * if batch < CACHED_BATCH_BYTES { 2.0 } else { 1.0 };
    (own + reread_in_place(tensor, product, limits)) / rate
        * (1.0 + LONE_GROUP_LOSS / work.resident + unaligned_loss(tensor, product, limits))
}

/// The share by which memory is slower for lines that are not whole packets or sectors.
fn unaligned_loss(tensor: &Tensor, product: &Product, limits: &Limits) -> f64 {
    let (shape, size, [m, n, _]) = (&tensor.shape, product.types.input.size(), product.sizes());
    let taken =
        (tensor.resident * tensor.storage.bytes) as f64 / local_memory_per_unit(limits) as f64;
    let losses = factors(tensor, product).map(|(factor, _, alignment)| {
        match shape.copy_width(product, factor) {
            LAGS => LAG_LOSS,
            width if width * size < PACKET_BYTES => {
                NARROW_COPY_LOSS * taken.powi(4) * factor.rows as f64 / (m + n) as f64
            }
            _ if shape.copies == Copies::Bulk && alignment < SECTOR_BYTES => SPLIT_BULK_LOSS,
            _ => 0.0,
        }
    });
    losses[0] + losses[1]
}

/// In place, a group reads its strip of C again for each tile. The bytes of that which miss the cache.
fn reread_in_place(tensor: &Tensor, product: &Product, limits: &Limits) -> f64 {
    let across = match product.alias {
        Alias::CIsX => tensor.shape.tile()[0],
        Alias::CIsY => tensor.shape.tile()[1],
        _ => return 0.0,
    };
    let strip = product.sizes()[2] as f64 * (across * product.types.input.size()) as f64;
    let held = strip * (tensor.resident * limits.compute_units) as f64;
    strip / 2.0 * (1.0 - CACHE_CAPACITY / held).max(0.0)
}
