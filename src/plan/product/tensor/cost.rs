//! A model of a tensor kernel's time, which ranks its tilings.

use super::Tensor;
use super::shape::{ATOM, Feed, Shape, WARP_SIZE, mma_depth};
use super::storage::{LAGS, Storage, copy_width};
use crate::plan::library::{bottleneck, local_memory_per_unit};
use crate::plan::product::problem::{Operand, Product, Structure};
use crate::{DType, Limits};

const SCHEDULERS: usize = 4;
/// What the warps of one scheduler share, for each of their lanes.
const REGISTERS: usize = 512;
const MOST_SUM_REGISTERS: usize = 128;

/// The registers of one of the real type's sums, and of a part of a factor.
fn words(product: &Product, multiplied: DType) -> usize {
    multiplied.size().div_ceil(4) << usize::from(product.types.input.is_complex())
}

/// The groups that share a multiprocessor, or `None` if not even one fits.
pub(super) fn resident_groups(
    shape: &Shape,
    storage: &Storage,
    product: &Product,
    multiplied: DType,
    limits: &Limits,
) -> Option<usize> {
    let (words, [down, across]) = (words(product, multiplied), shape.atoms);
    let sums = 4 * words * down * across;
    let fragments = if shape.feed == Feed::Padded { 4 * words * (across + 2) } else { 0 };
    let registers = (sums + fragments + if shape.persists { 56 } else { 40 }).next_multiple_of(8);
    let by_registers = SCHEDULERS * (REGISTERS / registers) * WARP_SIZE / shape.group_size();
    let by_memory = local_memory_per_unit(limits) / (storage.bytes + 1024);
    let fits = sums <= MOST_SUM_REGISTERS
        && storage.bytes <= limits.local_memory
        && shape.group_size() <= limits.max_group_size;
    let most = if matches!(limits.ptx_arch, Some(80 | 90)) { 32 } else { 16 };
    Some(by_registers.min(by_memory).min(most)).filter(|&resident| fits && resident > 0)
}

/// Estimated cycles for a batch of the usual count.
pub(super) fn cycles(tensor: &Tensor, product: &Product, limits: &Limits) -> f64 {
    let Tensor { shape, multiplied, .. } = tensor;
    let ([m, n, k], [rows, cols]) = (product.sizes(), shape.tile());
    let (down, across) = (m.div_ceil(rows) as f64, n.div_ceil(cols) as f64);
    let half =
        |is_halved: bool, tiles: f64| if is_halved { (tiles + 1.0) / (2.0 * tiles) } else { 1.0 };
    let tiles = down * across * half(product.c.triangle.is_some(), down.min(across));
    let terms = if product.mirror == Structure::General { 1.0 } else { 2.0 };
    let steps = terms
        * k.div_ceil(shape.depth) as f64
        * half(product.x.is_triangular(), down)
        * half(product.y.is_triangular(), across);
    let units = limits.compute_units as f64;
    let all = tiles * product.usual_count() as f64;
    let per_unit = (all / units).ceil();
    let resident = (tensor.resident as f64).min(per_unit);
    let (size, out) = (product.types.input.size() as f64, product.types.output.size() as f64);
    let warps = (shape.warps[0] * shape.warps[1]) as f64;
    let planes = if product.types.input.is_complex() { 4.0 } else { 1.0 };
    let slices = (shape.depth / mma_depth(*multiplied)) as f64;
    let mmas = planes * slices * (shape.atoms[0] * shape.atoms[1]) as f64;
    let per_mma = match (multiplied, shape.feed) {
        (DType::F64, _) => 32.0,
        (_, Feed::Padded) => 6.3,
        _ => 4.5,
    };
    let on_scheduler = (resident * warps / 4.0).ceil();
    let tensor_cycles = steps * mmas * per_mma * on_scheduler / resident;
    let panel = |side: usize| (side * shape.depth) as f64 * size;
    let lag = |factor: &Operand| copy_width(product, factor) == Some(LAGS);
    let reads = |factor: &Operand, side: usize| {
        panel(side) / 128.0
            * match (lag(factor), factor.lines_are_cols()) {
                (false, _) => 1.0,
                (true, true) => 2.0,
                _ => 4.0,
            }
    };
    let copies = |factor: &Operand, side: usize| {
        (side * shape.depth) as f64
            / 32.0
            / copy_width(product, factor).filter(|&w| w != LAGS).unwrap_or(8) as f64
    };
    let sharing = shape.crew() as f64;
    let fragment_reads = reads(&product.x, rows) * shape.warps[1] as f64 / sharing
        + reads(&product.y, cols) * shape.warps[0] as f64;
    let results = (rows * cols) as f64;
    let packets = results / 32.0 / product.c.line_width().min(ATOM[0]) as f64;
    let local = steps * (fragment_reads + (panel(rows) + panel(cols)) / 128.0)
        + 2.0 * results * out / 128.0
        + 2.0 * packets;
    let all_copies = if shape.feed == Feed::Bulk {
        0.0
    } else {
        copies(&product.x, rows) + copies(&product.y, cols)
    };
    let converts = if size / planes.sqrt() == 4.0 && *multiplied == DType::F64 {
        fragment_reads * 2.0
    } else {
        0.0
    };
    let step_instructions = 30.0
        + (6.0 * all_copies
            + if shape.feed == Feed::Padded { 0.6 * fragment_reads + warps * mmas } else { 0.0 })
            / warps;
    let end_instructions = 100.0 + (3.0 * results / 32.0 * planes.sqrt() + 8.0 * packets) / warps;
    let issue =
        (warps * (steps * step_instructions + end_instructions) / 4.0).max(steps * converts);
    let cache = (steps * (panel(rows) + panel(cols)) + results * out) / 45.0;
    let memory = product.bytes(product.usual_count()) as f64 / (12.5 * units) / per_unit;
    let alone = mmas * per_mma * (warps / 4.0).ceil()
        + if shape.feed == Feed::Padded { 60.0 + 2.0 * step_instructions } else { 0.0 };
    let wait = 1200.0;
    let ahead = (shape.stages() - 1) as f64;
    let step = alone.max(wait / ahead);
    let start = if shape.persists && per_unit > resident { 0.0 } else { 500.0 + wait };
    let latency = (start
        + (steps - 1.0).max(0.0) * step
        + if start > 0.0 { alone } else { step }
        + 4.0 * end_instructions)
        / resident;
    let cost = per_unit * bottleneck([memory.max(cache), tensor_cycles, local.max(issue), latency]);
    cost
}
