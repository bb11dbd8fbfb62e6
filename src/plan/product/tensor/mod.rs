//! Tilings for `kernels/blas/tensor.cl`.

mod cost;
mod shape;
mod storage;

use std::fmt;

use manymat_device::{Source, Squares};

use self::shape::{ATOM, Feed, Shape};
use self::storage::{LAGS, Storage, copy_width};
use super::job::{self, Fixed, Tiles};
use super::problem::{Operand, Product};
use super::{Variant, Variants, ranked};
use crate::plan::library::{Entry, MOST_GROUPS, type_code};
use crate::{DType, DeviceInfo, Precision};

static ENTRY: Entry = Entry::new("tensor_product", "blas/tensor.cl");

/// Up to this size, tiles are cut to fit and a kernel is compiled for the exact problem.
const EXACT_UP_TO: usize = 128;
/// Cards that multiply doubles on tensor cores as fast as floats without. Others of the same compute
/// capability do so fifty times slower, and no interface tells them apart.
const FAST_DOUBLES: [&str; 5] = ["A100", "A30", "H100", "H200", "GH200"];

struct Tensor {
    /// The real type that the cores multiply. `F32` is tf32.
    multiplied: DType,
    shape: Shape,
    storage: Storage,
    /// The groups that share a multiprocessor, and those that fill the device.
    resident: usize,
    filling_groups: usize,
}

fn multiplied_type(product: &Product, precision: Precision) -> DType {
    match (product.types.input, precision) {
        (DType::F32 | DType::C32, Precision::Tf32) => DType::F32,
        (DType::F32 | DType::C32 | DType::C64, _) => DType::F64,
        (input, _) => input,
    }
}

/// Whether the device's tensor cores outrun its other units on the product's type.
pub(super) fn is_fast(product: &Product, device: &DeviceInfo, precision: Precision) -> bool {
    let mut words = device.name.split(|letter: char| !letter.is_alphanumeric());
    device.limits.has_tensor_cores()
        && (multiplied_type(product, precision) != DType::F64
            || words.any(|word| FAST_DOUBLES.contains(&word)))
}

pub(super) fn variants(product: &Product, device: &DeviceInfo, precision: Precision) -> Variants {
    if !device.limits.has_tensor_cores() {
        return Err("it needs an NVIDIA GPU of compute capability 8.0 or more".into());
    }
    if product.sizes().contains(&0) {
        return Err("it takes no empty matrices".into());
    }
    if [&product.x, &product.y].iter().any(|factor| copy_width(product, factor).is_none()) {
        return Err(
            "it needs lines of halves without gaps, and lines of bytes that also start on a word"
                .into(),
        );
    }
    let multiplied = multiplied_type(product, precision);
    let tilings = Shape::all(product, device, multiplied).filter_map(|shape| {
        let storage = Storage::new(product, &shape);
        let resident =
            cost::resident_groups(&shape, &storage, product, multiplied, &device.limits)?;
        let filling_groups = resident * device.limits.compute_units;
        let tensor = Tensor { multiplied, shape, storage, resident, filling_groups };
        Some((cost::cycles(&tensor, product, &device.limits), tensor))
    });
    let costed: Vec<_> = tilings.collect();
    if costed.is_empty() {
        return Err("no tile fits the device's local memory and groups".into());
    }
    Ok(ranked(costed))
}

/// `factor` as bulk copies take it, if they can.
fn squares(product: &Product, factor: &Operand, count: usize) -> Option<Squares> {
    const LONGEST_STRIDE: usize = 1 << 38;
    let ([line, lines], element_bytes) = (factor.line_axes(), product.types.input.size());
    let stride = |stride: isize| usize::try_from(stride).ok().filter(|&s| s < LONGEST_STRIDE);
    let (line_stride, item_stride) = (stride(lines.stride())?, stride(factor.item_stride)?);
    let is_regular = product.inner_axes() == 0
        && line_stride >= line.len
        && line.len.max(lines.len) < i32::MAX as usize - Squares::LINE_BYTES;
    is_regular.then_some(Squares {
        element_bytes,
        lens: [line.len, lines.len, if item_stride == 0 { 1 } else { count }],
        strides: [line_stride, if item_stride == 0 { line_stride } else { item_stride }],
    })
}

impl Tensor {
    fn tiles(&self) -> Tiles {
        let [rows, cols] = self.shape.tile();
        Tiles { rows, cols, sweeps: [false; 2] }
    }
}

impl Variant for Tensor {
    fn source(&self, product: &Product, device: &DeviceInfo) -> Source {
        let (Self { shape, storage, .. }, fixed) = (self, Fixed::up_to(EXACT_UP_TO, product));
        let mut source = job::source(&ENTRY, product, device, shape.group_size(), fixed, false);
        source.local_bytes = storage.bytes;
        self.tiles().define(&mut source);
        storage.define(&mut source);
        source.define("", "MMA_TYPE", type_code(self.multiplied));
        let width = |factor| copy_width(product, factor).unwrap_or(LAGS);
        // A triangle's zeros are skipped from one tile's edge on, or up to the other.
        let edges = [&product.x, &product.y].into_iter().zip(shape.tile());
        let edges = edges.filter(|(factor, _)| factor.is_triangular()).map(|(_, side)| side);
        let is_whole = edges.chain([product.sizes()[2]]).all(|len| len.is_multiple_of(shape.depth));
        for (name, value) in [
            ("TILE_DEPTH", shape.depth),
            ("DEPTH_IS_WHOLE", is_whole.into()),
            ("WARPS_ACROSS", shape.warps[1]),
            ("ROW_ATOMS", shape.atoms[0]),
            ("COL_ATOMS", shape.atoms[1]),
            ("CREW", shape.crew()),
            ("SWIZZLES", (shape.crew() > 1).into()),
            ("BULK", (shape.feed == Feed::Bulk).into()),
            ("LOOKAHEAD", shape.lookahead),
            ("PERSISTS", shape.persists.into()),
            ("RESIDENT_GROUPS", self.resident),
            ("X_WIDTH", width(&product.x)),
            ("Y_WIDTH", width(&product.y)),
            ("C_WIDTH", product.c.line_width().min(ATOM[0])),
        ] {
            source.define("", name, value as i64);
        }
        source
    }

    fn groups(&self, product: &Product, count: usize) -> usize {
        let shares = self.tiles().shares(product, count);
        if self.shape.persists { shares.min(self.filling_groups).min(MOST_GROUPS) } else { shares }
    }

    fn squares(&self, product: &Product, count: usize) -> Option<[Squares; 2]> {
        let of = |factor| squares(product, factor, count).filter(|_| self.shape.feed == Feed::Bulk);
        Some([of(&product.x)?, of(&product.y)?])
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shape { warps: [down, across], depth, lookahead, feed, persists, .. } = self.shape;
        let [rows, cols] = self.shape.tile();
        let instructions = match feed {
            Feed::Padded => "mma.sync",
            Feed::Swizzled => "wgmma",
            Feed::Bulk => "wgmma with bulk copies",
        };
        let multiplied: &dyn fmt::Display =
            if self.multiplied == DType::F32 { &"tf32" } else { &self.multiplied };
        let group = if persists { "persistent group" } else { "group" };
        write!(
            f,
            "{rows}×{cols}×{depth} tiles to a {group} of {down}×{across} warps, {lookahead} ahead, \
             in {multiplied} by {instructions}"
        )
    }
}
