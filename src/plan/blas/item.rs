//! The item path: tilings for `kernels/blas/item.cl`.

use std::fmt;

use manymat_device::Source;

use super::job::{self, Fixed, Tiles};
use super::problem::Product;
use super::{Variant, Variants, blocked, ranked};
use crate::DeviceKind;
use crate::plan::Hardware;
use crate::plan::source::Entry;

static ENTRY: Entry = Entry::new("item_product", "blas/item.cl");

/// Up to this size, a work-item computes a whole matrix, in a kernel compiled for its exact sizes.
const EXACT_UP_TO: usize = 64;
/// A CPU's vector registers, which hold the accumulators, a column of X and a value of Y.
const CPU_REGISTERS: usize = 16;
/// The most bytes of accumulators in a GPU's work-item.
const GPU_ACCUMULATOR_BYTES: usize = 256;
const GPU_GROUP_SIZE: usize = 128;
/// The multiply-adds that a GPU's work-item does in about the time that a launch takes.
const TINY_TERMS: usize = 512;

/// A work-item's accumulators: `cols` columns, each of `vectors` SIMD vectors with `lanes` elements.
#[derive(Clone, Copy)]
pub(super) struct MicroTile {
    pub(super) lanes: usize,
    vectors: usize,
    pub(super) cols: usize,
}

/// A tiling whose tiles are micro-tiles, and which reads its factors straight from global memory.
struct Item {
    micro_tile: MicroTile,
    tiles: Tiles,
    group_size: usize,
}

/// Whether this path should win on a GPU. The batch must be interleaved, so that accesses are coalesced.
/// The matrices must be small, and either tiny or numerous enough to give each multiprocessor a subgroup.
pub(super) fn suits_gpu(product: &Product, device: &Hardware) -> bool {
    let is_interleaved = product.inner_axes() == 0
        && product.c.item_stride == 1
        && [&product.x, &product.y].iter().all(|factor| matches!(factor.item_stride, 0 | 1));
    let is_scalar = product.sizes() == [1; 3];
    let fills = product.terms() <= TINY_TERMS
        || product.usual_count() >= device.arch.simd_width * device.limits.compute_units;
    is_interleaved && !is_scalar && fills && Fixed::up_to(EXACT_UP_TO, product) == Fixed::Everything
}

pub(super) fn variants(product: &Product, device: &Hardware) -> Variants {
    let [m, n, k] = product.sizes().map(|size| size.max(1));
    let is_cpu = device.kind == DeviceKind::Cpu;
    let is_exact = Fixed::up_to(EXACT_UP_TO, product) == Fixed::Everything;
    // A CPU's thread runs one group at a time, so large matrices need small groups to occupy every core.
    let for_balance = (1 << 18) / m.saturating_mul(n).saturating_mul(k);
    let group_size = if is_cpu { 1 << for_balance.clamp(1, 64).ilog2() } else { GPU_GROUP_SIZE };
    let group_size = group_size.min(device.limits.max_group_size);

    let micro_tiles = micro_tiles(product, device);
    let item = |&(cost, micro_tile): &(f64, MicroTile)| {
        let tiles =
            Tiles { rows: micro_tile.rows(), cols: micro_tile.cols, sweeps: [true, is_exact] };
        (cost, Item { micro_tile, tiles, group_size })
    };
    let mut variants = ranked(micro_tiles.iter().map(item));
    let best = micro_tiles.iter().min_by(|a, b| a.0.total_cmp(&b.0));
    if is_cpu && let Some(&(_, micro_tile)) = best {
        let place = if blocked::suits(product, is_exact) { 0 } else { variants.len() };
        variants.splice(place..place, blocked::variants(product, device, micro_tile));
    }
    Ok(variants)
}

/// The micro-tiles that fit in registers, each with the cost of one step along k of the whole product.
fn micro_tiles(product: &Product, device: &Hardware) -> Vec<(f64, MicroTile)> {
    let ([m, n, _], number) = (product.sizes().map(|size| size.max(1)), product.types.number);
    let is_cpu = device.kind == DeviceKind::Cpu;
    // OpenCL's vectors have up to 16 reals.
    let widest = device.limits.vector_bytes.min(16 * number.real().size()) / number.size();
    let lanes = if is_cpu { 1 << widest.clamp(1, m).ilog2() } else { 1 };

    let mut costed = Vec::new();
    for vectors in 1..=m.div_ceil(lanes).min(8) {
        for cols in 1..=n.min(8) {
            let (accumulators, loaded) =
                (vectors * cols, vectors << usize::from(number.is_complex()));
            let fits = match is_cpu {
                true => accumulators + loaded < CPU_REGISTERS,
                false => accumulators * number.size() <= GPU_ACCUMULATOR_BYTES,
            };
            if fits {
                let micro_tile = MicroTile { lanes, vectors, cols };
                // A CPU issues two multiply-adds and two loads in a cycle. A multiply-add has a latency of
                // four cycles, so fewer than eight accumulators are no faster.
                let per_depth = if is_cpu { accumulators.max(8) as f64 } else { 0.0 }
                    + 0.5 * (vectors + cols) as f64;
                let cost =
                    m.div_ceil(micro_tile.rows()) as f64 * n.div_ceil(cols) as f64 * per_depth;
                costed.push((cost, micro_tile));
            }
        }
    }
    costed
}

impl MicroTile {
    pub(super) fn rows(self) -> usize {
        self.vectors * self.lanes
    }

    pub(super) fn define(self, source: &mut Source, product: &Product) {
        let reals = self.lanes << usize::from(product.types.number.is_complex());
        source.define_all([("LANES", self.lanes), ("LANE_REALS", reals)]);
        source.define_all([("VECTORS", self.vectors), ("MICRO_TILE_COLS", self.cols)]);
    }
}

impl Variant for Item {
    fn source(&self, product: &Product, device: &Hardware) -> Source {
        let fixed = Fixed::up_to(EXACT_UP_TO, product);
        let mut source = job::source(&ENTRY, product, device, self.group_size, fixed, true);
        self.tiles.define(&mut source);
        self.micro_tile.define(&mut source, product);
        source
    }

    fn groups(&self, product: &Product, count: usize) -> usize {
        self.tiles.units(product, count).div_ceil(self.group_size)
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Tiles { rows, cols, sweeps }, lanes) = (self.tiles, self.micro_tile.lanes);
        let unit = if sweeps[1] { "matrix" } else { "column of tiles" };
        write!(f, "a work-item to each {unit}, {rows}×{cols} tiles in vectors of {lanes}")
    }
}
