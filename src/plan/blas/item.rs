//! The item path: tilings for `kernels/blas/item.cl`.

use std::fmt;

use itertools::iproduct;
use manymat_device::Source;

use super::job::{self, Fixed, Tiles};
use super::problem::Product;
use super::{Variant, Variants, boxed};
use crate::DeviceKind;
use crate::plan::Hardware;
use crate::plan::search::ranked;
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
struct MicroTile {
    lanes: usize,
    vectors: usize,
    cols: usize,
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

    Ok(boxed(micro_tiles(product, device).into_iter().map(|micro_tile| {
        let tiles =
            Tiles { rows: micro_tile.rows(), cols: micro_tile.cols, sweeps: [true, is_exact] };
        Item { micro_tile, tiles, group_size }
    })))
}

/// The micro-tiles that fit in registers, ranked by the cost of one step along k of the whole product.
fn micro_tiles(product: &Product, device: &Hardware) -> Vec<MicroTile> {
    let ([m, n, _], number) = (product.sizes().map(|size| size.max(1)), product.types.number);
    let is_cpu = device.kind == DeviceKind::Cpu;
    // OpenCL's vectors have up to 16 reals.
    let widest = device.limits.vector_bytes.min(16 * number.real().size()) / number.size();
    let lanes = if is_cpu { 1 << widest.clamp(1, m).ilog2() } else { 1 };

    let all = iproduct!(1..=m.div_ceil(lanes).min(8), 1..=n.min(8));
    let fitting = all.filter(|&(vectors, cols)| match is_cpu {
        true => vectors * cols + (vectors << usize::from(number.is_complex())) < CPU_REGISTERS,
        false => vectors * cols * number.size() <= GPU_ACCUMULATOR_BYTES,
    });
    let cost = |&MicroTile { vectors, cols, .. }: &MicroTile| {
        // A CPU issues two multiply-adds and two loads in a cycle. A multiply-add has a latency of
        // four cycles, so fewer than eight accumulators are no faster.
        let multiply_adds = if is_cpu { (vectors * cols).max(8) as f64 } else { 0.0 };
        let per_depth = multiply_adds + 0.5 * (vectors + cols) as f64;
        m.div_ceil(vectors * lanes) as f64 * n.div_ceil(cols) as f64 * per_depth
    };
    ranked(fitting.map(|(vectors, cols)| MicroTile { lanes, vectors, cols }), cost).collect()
}

impl MicroTile {
    fn rows(self) -> usize {
        self.vectors * self.lanes
    }

    fn define(self, source: &mut Source, product: &Product) {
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
