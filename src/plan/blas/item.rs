//! Tilings for `kernels/blas/item.cl`.

use std::fmt;

use manymat_device::Source;

use super::job::{self, Fixed, Tiles};
use super::problem::Product;
use super::{Variant, Variants, blocked, ranked};
use crate::DeviceKind;
use crate::plan::Hardware;
use crate::plan::source::Entry;

static ENTRY: Entry = Entry::new("item_product", "blas/item.cl");

/// Up to this size, a work-item takes a whole matrix with a kernel for its exact sizes.
const WHOLE_UP_TO: usize = 64;
/// They hold the sums, a column of X and a value of Y.
const CPU_REGISTERS: usize = 16;
/// The bytes of sums that a GPU's work-item keeps.
const GPU_SUM_BYTES: usize = 256;
/// The multiply-adds that a GPU's work-item does in about the time of a launch.
const TINY_TERMS: usize = 512;
const FILLING_ITEMS: usize = 32;

/// The sums in registers: `vectors` of `lanes` down each of `cols`.
#[derive(Clone, Copy)]
pub(super) struct Patch {
    pub(super) lanes: usize,
    vectors: usize,
    pub(super) cols: usize,
}

/// Each tile is a patch, and reads its factors where they lie.
struct Item {
    patch: Patch,
    tiles: Tiles,
    group_size: usize,
}

/// Whether neighbouring work-items would touch neighbouring elements, of matrices that are not large, and
/// either tiny or so many that each multiprocessor gets a subgroup.
pub(super) fn suits_gpu(product: &Product, device: &Hardware) -> bool {
    let is_interleaved = product.inner_axes() == 0
        && product.c.item_stride == 1
        && [&product.x, &product.y].iter().all(|factor| matches!(factor.item_stride, 0 | 1));
    let is_scalar = product.sizes() == [1; 3];
    let fills = product.terms() <= TINY_TERMS
        || product.usual_count() >= FILLING_ITEMS * device.limits.compute_units;
    is_interleaved && !is_scalar && fills && Fixed::up_to(WHOLE_UP_TO, product) == Fixed::Everything
}

pub(super) fn variants(product: &Product, device: &Hardware) -> Variants {
    let [m, n, k] = product.sizes().map(|size| size.max(1));
    let is_cpu = device.kind == DeviceKind::Cpu;
    let is_whole = Fixed::up_to(WHOLE_UP_TO, product) == Fixed::Everything;
    // A CPU's thread takes a group at a time, so a few large matrices must make several groups.
    let for_balance = (1 << 18) / m.saturating_mul(n).saturating_mul(k);
    let group_size = if is_cpu { 1 << for_balance.clamp(1, 64).ilog2() } else { 128 };
    let group_size = group_size.min(device.limits.max_group_size);

    let patches = patches(product, device);
    let item = |&(cost, patch): &(f64, Patch)| {
        let tiles = Tiles { rows: patch.rows(), cols: patch.cols, sweeps: [true, is_whole] };
        (cost, Item { patch, tiles, group_size })
    };
    let mut variants = ranked(patches.iter().map(item).collect());
    let best = patches.iter().min_by(|a, b| a.0.total_cmp(&b.0));
    if is_cpu && let Some(&(_, patch)) = best {
        let place = if blocked::suits(product, is_whole) { 0 } else { variants.len() };
        variants.splice(place..place, blocked::variants(product, device, patch));
    }
    Ok(variants)
}

/// The patches that fit in registers, with the cost of one depth of the whole product.
fn patches(product: &Product, device: &Hardware) -> Vec<(f64, Patch)> {
    let ([m, n, _], number) = (product.sizes().map(|size| size.max(1)), product.types.number);
    let is_cpu = device.kind == DeviceKind::Cpu;
    // OpenCL's vectors have up to 16 reals.
    let widest = device.limits.vector_bytes.min(16 * number.real().size()) / number.size();
    let lanes = if is_cpu { 1 << widest.clamp(1, m).ilog2() } else { 1 };

    let mut costed = Vec::new();
    for vectors in 1..=m.div_ceil(lanes).min(8) {
        for cols in 1..=n.min(8) {
            let (sums, loaded) = (vectors * cols, vectors << usize::from(number.is_complex()));
            let fits = match is_cpu {
                true => sums + loaded < CPU_REGISTERS,
                false => sums * number.size() <= GPU_SUM_BYTES,
            };
            if fits {
                let patch = Patch { lanes, vectors, cols };
                // Two multiply-adds and two loads a cycle, and four cycles until a sum is ready again.
                let per_depth =
                    if is_cpu { sums.max(8) as f64 } else { 0.0 } + 0.5 * (vectors + cols) as f64;
                let cost = m.div_ceil(patch.rows()) as f64 * n.div_ceil(cols) as f64 * per_depth;
                costed.push((cost, patch));
            }
        }
    }
    costed
}

impl Patch {
    pub(super) fn rows(self) -> usize {
        self.vectors * self.lanes
    }

    pub(super) fn define(self, source: &mut Source, product: &Product) {
        let reals = self.lanes << usize::from(product.types.number.is_complex());
        source.define("", "LANES", self.lanes as i64);
        source.define("", "LANE_REALS", reals as i64);
        source.define("", "VECTORS", self.vectors as i64);
        source.define("", "MICRO_TILE_COLS", self.cols as i64);
    }
}

impl Variant for Item {
    fn source(&self, product: &Product, device: &Hardware) -> Source {
        let fixed = Fixed::up_to(WHOLE_UP_TO, product);
        let mut source = job::source(&ENTRY, product, device, self.group_size, fixed, true);
        self.tiles.define(&mut source);
        self.patch.define(&mut source, product);
        source
    }

    fn groups(&self, product: &Product, count: usize) -> usize {
        self.tiles.shares(product, count).div_ceil(self.group_size)
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Tiles { rows, cols, sweeps }, lanes) = (self.tiles, self.patch.lanes);
        let share = if sweeps[1] { "matrix" } else { "column of tiles" };
        write!(f, "a work-item to each {share}, {rows}×{cols} tiles in vectors of {lanes}")
    }
}
