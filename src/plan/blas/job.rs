//! A product as a kernel sees it: the argument and the constants of `kernels/blas/job.h`.

use bytemuck::{Pod, Zeroable};
use manymat_device::Source;

use super::problem::{Alias, MAX_INNER_AXES, Operand, Product};
use crate::plan::Hardware;
use crate::plan::source::Entry;
use crate::{DeviceKind, Uplo};

/// A macro with this value tells the kernel to take the real value from its argument.
const ANY: i64 = -i64::MAX;
pub(super) const PREFIXES: [&str; 3] = ["X_", "Y_", "C_"];
/// With sizes below this, an `int` can hold an index that overhangs the edge by a tile, and a count of tiles.
const NARROW_SIZES: usize = 1 << 15;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct JobOperand {
    offset: i64,
    row_stride: i64,
    col_stride: i64,
    item_stride: i64,
    inner_strides: [i64; MAX_INNER_AXES],
    structure: i64,
    triangle: i64,
    conjugate: i64,
    lines_are_cols: i64,
    is_indirect: i64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Job {
    sizes: [i64; 3],
    count: i64,
    inner_axes: i64,
    inner_lens: [i64; MAX_INNER_AXES],
    mirror: i64,
    alias: i64,
    operands: [JobOperand; 3],
}

impl JobOperand {
    fn new(operand: &Operand, offset: usize) -> Self {
        Self {
            offset: offset as i64,
            row_stride: operand.row_stride as i64,
            col_stride: operand.col_stride as i64,
            item_stride: operand.item_stride as i64,
            inner_strides: operand.inner_strides.map(|stride| stride as i64),
            structure: operand.structure as i64,
            triangle: operand.triangle.map_or(0, |uplo| if uplo == Uplo::Lower { 1 } else { -1 }),
            conjugate: operand.conjugate.into(),
            lines_are_cols: operand.lines_are_cols().into(),
            is_indirect: operand.is_indirect.into(),
        }
    }
}

impl Job {
    /// The job for `count` items, with the offsets of X, Y and C.
    pub(super) fn new(product: &Product, count: usize, offsets: [usize; 3]) -> Self {
        Self {
            sizes: product.sizes().map(|size| size as i64),
            count: count as i64,
            inner_axes: product.inner_axes() as i64,
            inner_lens: product.inner_lens.map(|len| len as i64),
            mirror: product.mirror as i64,
            alias: product.alias as i64,
            operands: [0, 1, 2]
                .map(|index| JobOperand::new(product.operands()[index], offsets[index])),
        }
    }
}

/// How much of a problem a kernel is compiled for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fixed {
    /// Only the types, and which operands are indirect.
    Types,
    /// Also that no operand has a structure, and that the sizes are narrow.
    Plainness,
    /// Also the options, and which strides are one. Problems of many sizes share the kernel.
    Options,
    /// Also the sizes and strides.
    Everything,
}

impl Fixed {
    /// How much can be fixed in a kernel that all small problems of a type share.
    pub(super) fn generic(product: &Product) -> Self {
        let is_plain = product.operands().iter().all(|operand| operand.triangle.is_none());
        if is_plain && !has_wide_sizes(product) { Self::Plainness } else { Self::Types }
    }

    /// Fixes the sizes only if none exceeds `largest`, since that pays only while the loops are short.
    pub(super) fn up_to(largest: usize, product: &Product) -> Self {
        let is_small = product.sizes().iter().all(|&size| size <= largest);
        if is_small { Self::Everything } else { Self::Options }
    }
}

fn has_wide_sizes(product: &Product) -> bool {
    product.sizes().iter().any(|&size| size >= NARROW_SIZES)
}

/// `entry`'s source, with the job's constants. On a CPU, loops are unrolled only if the tiling `suits_cpu`, as those of
/// the item path do.
pub(super) fn source(
    entry: &Entry,
    product: &Product,
    device: &Hardware,
    group_size: usize,
    fixed: Fixed,
    suits_cpu: bool,
) -> Source {
    let unrolls = suits_cpu || device.kind != DeviceKind::Cpu;
    let mut source = entry.source(product.types, &device.limits, group_size, unrolls);
    let job = Job::new(product, 0, [0; 3]);
    let structural = |value| if fixed >= Fixed::Plainness { value } else { ANY };
    let option = |value| if fixed >= Fixed::Options { value } else { ANY };
    let size = |value| if fixed == Fixed::Everything { value } else { ANY };
    let stride = |value| if value == 1 { option(value) } else { size(value) };

    let is_wide = fixed == Fixed::Types || has_wide_sizes(product);
    source.define("", "WIDE_SIZES", is_wide.into());
    for (name, value) in ["M", "N", "K"].into_iter().zip(job.sizes) {
        source.define("", name, size(value));
    }
    source.define("", "INNER_AXES", option(job.inner_axes));
    source.define("", "MIRROR", structural(job.mirror));
    source.define("", "ALIAS", structural(job.alias));
    for (prefix, operand) in PREFIXES.into_iter().zip(job.operands) {
        source.define(prefix, "ROW_STRIDE", stride(operand.row_stride));
        source.define(prefix, "COL_STRIDE", stride(operand.col_stride));
        source.define(prefix, "ITEM_STRIDE", size(operand.item_stride));
        source.define(prefix, "STRUCTURE", structural(operand.structure));
        source.define(prefix, "TRIANGLE", structural(operand.triangle));
        source.define(prefix, "CONJUGATE", option(operand.conjugate));
        source.define(prefix, "LINES_ARE_COLS", option(operand.lines_are_cols));
        // Tuning files have digests of the constants, so a strided product must not get more of them.
        if product.has_indirect_operand() {
            source.define(prefix, "IS_INDIRECT", operand.is_indirect);
        }
    }
    source
}

/// How `kernels/blas/tiles.h` divides C into tiles and work units.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Tiles {
    pub(super) rows: usize,
    pub(super) cols: usize,
    /// Whether every work unit spans all rows of tiles, and whether it spans all columns.
    pub(super) sweeps: [bool; 2],
}

impl Tiles {
    pub(super) fn define(self, source: &mut Source) {
        let [sweeps_rows, sweeps_cols] = self.sweeps.map(usize::from);
        source.define_all([("TILE_ROWS", self.rows), ("TILE_COLS", self.cols)]);
        source.define_all([("SWEEPS_ROWS", sweeps_rows), ("SWEEPS_COLS", sweeps_cols)]);
    }

    /// The number of work units of `count` items. Each unit goes to one work-item, team or group.
    pub(super) fn units(self, product: &Product, count: usize) -> usize {
        let along = |is_swept, len: usize, tile| if is_swept { 1 } else { len.div_ceil(tile) };
        let down = along(self.sweeps[0] || product.alias == Alias::CIsY, product.c.rows, self.rows);
        let across =
            along(self.sweeps[1] || product.alias == Alias::CIsX, product.c.cols, self.cols);
        count * down * across
    }
}

/// The fraction of a square of `tiles`×`tiles` tiles that has work, which is about half if it `is_triangular`.
pub(super) fn working_fraction(is_triangular: bool, tiles: f64) -> f64 {
    if is_triangular { (tiles + 1.0) / (2.0 * tiles) } else { 1.0 }
}

/// How `kernels/blas/register_tile.h` spreads a block over work-items. Each pair is rows, columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ThreadMap {
    pub(super) micro_tile: [usize; 2],
    pub(super) items: [usize; 2],
    pub(super) vectors: [usize; 2],
}

impl ThreadMap {
    pub(super) fn define(self, source: &mut Source) {
        source.define_all(["THREAD_ROWS", "THREAD_COLS"].into_iter().zip(self.micro_tile));
        source.define_all(["THREADS_DOWN", "THREADS_ACROSS"].into_iter().zip(self.items));
        source.define_all(["ROW_VECTOR", "COL_VECTOR"].into_iter().zip(self.vectors));
    }

    /// The coordinates, down and across, of work-item `index`, as the kernels' `thread_coord` computes them.
    pub(super) fn coordinates(self, index: usize) -> [usize; 2] {
        let pair = 2 - self.items[1] % 2;
        [index / pair % self.items[0], index / pair / self.items[0] * pair + index % pair]
    }

    pub(super) fn thread_count(self) -> usize {
        self.items[0] * self.items[1]
    }

    pub(super) fn accumulators(self) -> usize {
        self.micro_tile[0] * self.micro_tile[1]
    }
}
