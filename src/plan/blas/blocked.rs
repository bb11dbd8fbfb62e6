//! Tilings for `kernels/blas/blocked.cl`: the item path, blocked for a CPU's caches.

use std::fmt;

use manymat_device::Source;

use super::item::MicroTile;
use super::job::{self, Fixed, Tiles};
use super::problem::{Product, Structure};
use super::{Variant, boxed};
use crate::plan::Hardware;
use crate::plan::search::ranked;
use crate::plan::source::Entry;

static ENTRY: Entry = Entry::new("blocked_product", "blas/blocked.cl");

// The largest block, which takes about half of an L2 cache of 512 KiB. These are BLIS's MC, NC and KC.
const COLUMN_BYTES: usize = 512;
const COLS: usize = 256;
const DEPTH: usize = 256;
/// How often that block may be halved, to fit a small local memory or to spread few matrices over many cores.
const HALVINGS: u32 = 3;
/// Packing an element takes about as long as this many multiply-adds.
const PACKING_COST: f64 = 8.0;
/// With fewer rows or columns, the packed factors are not reused enough to repay the packing.
const MIN_SIDE: usize = 8;
/// From this size, packing beats a kernel for the exact sizes if the factors cannot be read as plain vectors.
const MIN_SIZE_OVER_EXACT: usize = 32;

struct Blocked {
    micro_tile: MicroTile,
    tiles: Tiles,
    depth: usize,
}

/// Whether blocking beats reading the factors in place. `is_exact` says that the kernel which reads them
/// in place would be compiled for the exact sizes.
pub(super) fn suits(product: &Product, is_exact: bool) -> bool {
    let [m, n, k] = product.sizes();
    let is_plain = product.types.input == product.types.number
        && product.x.row_stride == 1
        && [product.x.structure, product.y.structure] == [Structure::General; 2];
    match is_exact {
        true => !is_plain && m.min(n).min(k) >= MIN_SIZE_OVER_EXACT,
        false => m.min(n) >= MIN_SIDE,
    }
}

/// The cache blocks for `micro_tile` that fit in local memory, best first.
pub(super) fn variants(
    product: &Product,
    device: &Hardware,
    micro_tile: MicroTile,
) -> Vec<Box<dyn Variant>> {
    let halved = |times: u32| {
        let rows = (COLUMN_BYTES >> times) / product.types.number.size();
        let tiles = Tiles {
            rows: rows.next_multiple_of(micro_tile.rows()),
            cols: (COLS >> times).next_multiple_of(micro_tile.cols),
            sweeps: [false; 2],
        };
        Blocked { micro_tile, tiles, depth: DEPTH >> times }
    };
    let fits = |blocked: &Blocked| blocked.local_bytes(product) <= device.limits.local_memory;
    let blocks = (0..=HALVINGS).map(halved).filter(fits);
    boxed(ranked(blocks, |blocked| blocked.cost(product, device)))
}

impl Blocked {
    /// The size of the packed factors and the saved accumulators.
    fn local_bytes(&self, product: &Product) -> usize {
        let (Tiles { rows, cols, .. }, number) = (self.tiles, product.types.number);
        let left_rows = rows << usize::from(number.is_complex());
        ((left_rows + self.micro_tile.cols) * self.depth + rows * cols) * number.size()
    }

    /// The busiest core's time for each multiply-add of the product, relative to the ideal.
    fn cost(&self, product: &Product, device: &Hardware) -> f64 {
        let [m, n, _] = product.sizes().map(|size| size.max(1));
        let uses = |len: usize, tile| len as f64 / len.div_ceil(tile) as f64;
        let packed = 1.0 / uses(m, self.tiles.rows) + 1.0 / uses(n, self.tiles.cols);
        let units = self.groups(product, product.usual_count()).max(1);
        let waves = units as f64 / device.limits.compute_units.max(1) as f64;
        (1.0 + PACKING_COST * packed) * waves.ceil() / waves
    }
}

impl Variant for Blocked {
    fn source(&self, product: &Product, device: &Hardware) -> Source {
        let mut source = job::source(&ENTRY, product, device, 1, Fixed::Options, true);
        self.tiles.define(&mut source);
        self.micro_tile.define(&mut source, product);
        source.define("", "DEPTH", self.depth as i64);
        source.local_bytes = self.local_bytes(product);
        source
    }

    fn groups(&self, product: &Product, count: usize) -> usize {
        self.tiles.units(product, count)
    }
}

impl fmt::Display for Blocked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { micro_tile, tiles: Tiles { rows, cols, .. }, depth } = self;
        write!(f, "a work-item to each {rows}×{cols} cache block, {depth} deep, ")?;
        let (rows, MicroTile { cols, lanes, .. }) = (micro_tile.rows(), micro_tile);
        write!(f, "{rows}×{cols} accumulators in vectors of {lanes}")
    }
}
