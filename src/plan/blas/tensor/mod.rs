//! Tilings for `kernels/blas/tensor.cl`.

mod abreast;
mod bulk;
mod cost;
mod shape;
mod storage;
#[cfg(test)]
mod tests;

use std::fmt;

use manymat_device::Source;

use self::abreast::Abreast;
use self::shape::{
    ATOM, Copies, Shape, WARP_SIZE, can_be_copied, has_whole_packets, hot_factors, mma_depth,
};
use self::storage::Storage;
use super::job::{self, Fixed, Tiles};
use super::problem::Product;
use super::{Maps, Variant, Variants};
use crate::plan::Hardware;
use crate::plan::fit::is_last_resort;
use crate::plan::hardware::{
    RESERVED_LOCAL_BYTES, SCHEDULERS, has_fast_cores, local_memory_per_unit,
};
use crate::plan::schedule::MAX_GROUPS;
use crate::plan::source::{Entry, type_code};
use crate::{DType, Limits, Precision};

static ENTRY: Entry = Entry::new("tensor_product", "blas/tensor.cl");

/// Up to this size, tiles are cut to fit and a kernel is compiled for the exact problem.
const EXACT_UP_TO: usize = 128;

/// Thinner results leave most of each instruction idle. They still gain from the asynchronous copies if
/// the other side is long.
const MIN_SIDE: usize = 5;
const MIN_SIDE_BESIDE_THIN: usize = 48;
/// Ordinary units keep up with memory for so many results of halves.
const MAX_PACKED_HALVES: usize = 20 * 20;
/// They stay ahead up to so many multiply-adds of `f32` for each byte moved.
const MAX_PACKED_WORK: f64 = 2.25;
const MAX_PACKED_STRUCTURED_WORK: f64 = 6.0;
/// The same where they hold a shared factor from item to item: for reals, c64 and c32. The first also
/// bounds all products of halves.
const MAX_PACKED_SHARED_WORK: [f64; 3] = [4.5, 7.5, 12.0];
/// Complex products lose on tensor cores if whole instructions multiply their work by more, unless they
/// are so large that few packed groups share a multiprocessor.
const MAX_COMPLEX_PADDING: f64 = 1.75;
const MAX_PADDED_BYTES: usize = 55 << 10;

/// What the warps of one scheduler share, for each of their lanes.
const REGISTERS_OF_A_LANE: usize = 512;
/// Usually, and where fewer resident groups have not ended a spill.
const MAX_SUM_REGISTERS: [usize; 2] = [128, 96];
/// Besides sums and fragments, for a group with one tile and for one that persists.
const OTHER_REGISTERS: [usize; 2] = [40, 56];
/// Lines that are not whole packets need more addresses.
const UNALIGNED_REGISTERS: usize = 16;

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

/// Whether the tensor path should beat all others. `is_packable` says that the packed one is its rival.
pub(super) fn suits(
    product: &Product,
    device: &Hardware,
    precision: Precision,
    is_packable: bool,
) -> bool {
    let wide = abreast::widened(product, product.usual_count());
    let [m, n, _] = wide.as_ref().unwrap_or(product).sizes();
    has_fast_cores(multiplied_type(product, precision), device)
        && (m.min(n) >= MIN_SIDE || (!is_packable && m.max(n) >= MIN_SIDE_BESIDE_THIN))
        && (!is_packable || beats_packed(product, m.min(n)))
}

fn beats_packed(product: &Product, side: usize) -> bool {
    let (input, count, [m, n, k]) = (product.types.input, product.usual_count(), product.sizes());
    let work = (product.arithmetic() * count) as f64 / product.bytes(count) as f64;
    let [of_reals, of_c64, of_c32] = MAX_PACKED_SHARED_WORK;
    if input.size() <= 2 {
        return m * n > MAX_PACKED_HALVES || work > of_reals;
    }
    let padded = [(m, ATOM[0]), (n, ATOM[1]), (k, mma_depth(input))]
        .map(|(len, unit)| len.next_multiple_of(unit) as f64 / len.max(1) as f64);
    let is_wasteful = padded.iter().product::<f64>() > MAX_COMPLEX_PADDING
        && product.bytes(1) <= MAX_PADDED_BYTES;
    let operands = product.operands();
    let is_shared = count > 1 && operands.iter().any(|operand| operand.is_shared());
    let most_packed = match input {
        _ if operands.iter().any(|it| it.triangle.is_some()) => MAX_PACKED_STRUCTURED_WORK,
        DType::C32 if is_shared => of_c32,
        DType::C64 if is_shared => of_c64,
        _ if is_shared => of_reals,
        _ if input.is_complex() && is_wasteful => f64::INFINITY,
        _ => MAX_PACKED_WORK,
    };
    side >= ATOM[1] && work > most_packed
}

pub(super) fn variants(product: &Product, device: &Hardware, precision: Precision) -> Variants {
    if !device.limits.has_tensor_cores() {
        return Err("it needs an NVIDIA GPU of compute capability 8.0 or more".into());
    }
    if product.sizes().contains(&0) {
        return Err("it takes no empty matrices".into());
    }
    if [&product.x, &product.y].iter().any(|factor| !can_be_copied(product, factor)) {
        return Err(
            "it needs lines of halves without gaps, and lines of bytes that also start on a word"
                .into(),
        );
    }
    let (multiplied, limits) = (multiplied_type(product, precision), &device.limits);
    let costed = |made_for: &Product, usual: &Product| -> Vec<_> {
        let shapes = Shape::all(made_for, device, multiplied).into_iter();
        let tilings = shapes.filter_map(|shape| Tensor::new(made_for, limits, multiplied, shape));
        tilings.map(|tensor| (cost::cycles(&tensor, usual, limits), Box::new(tensor))).collect()
    };
    let mut all: Vec<(f64, Box<dyn Variant>)> = Vec::new();
    all.extend(costed(product, product).into_iter().map(|(cost, tensor)| (cost, tensor as _)));
    if let Some((widest, usual)) =
        abreast::widest(product).zip(abreast::widened(product, product.usual_count()))
        && can_be_copied(&widest, &widest.y)
    {
        let wide = costed(&widest, &usual).into_iter();
        all.extend(wide.map(|(cost, tensor)| (cost, Box::new(Abreast(*tensor)) as _)));
    }
    if all.is_empty() {
        return Err("no tile fits the device's local memory and groups".into());
    }
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    Ok(all.into_iter().map(|(_, variant)| variant).collect())
}

impl Tensor {
    /// `None` if not even one group fits a multiprocessor.
    fn new(product: &Product, limits: &Limits, multiplied: DType, shape: Shape) -> Option<Self> {
        let (storage, [down, across]) = (Storage::new(product, &shape), shape.atoms);
        let per_atom =
            4 * multiplied.size().div_ceil(4) * (1 + usize::from(product.types.input.is_complex()));
        let sums = per_atom * down * across;
        let fragments = if shape.has_crews { 0 } else { per_atom * (across + 2) };
        let addresses = if has_whole_packets(product) { 0 } else { UNALIGNED_REGISTERS };
        let others = OTHER_REGISTERS[usize::from(shape.persists)] + limits.spare_registers;
        let registers = sums + fragments + addresses + others;
        let warps = SCHEDULERS * (REGISTERS_OF_A_LANE / registers.next_multiple_of(8));
        let resident = (warps * WARP_SIZE / shape.group_size())
            .min(local_memory_per_unit(limits) / (storage.bytes + RESERVED_LOCAL_BYTES))
            .min(if matches!(limits.ptx_arch, Some(80 | 90)) { 32 } else { 16 });
        let fits = resident > 0
            && sums <= MAX_SUM_REGISTERS[usize::from(is_last_resort(limits))]
            && storage.bytes <= limits.local_memory
            && shape.group_size() <= limits.max_group_size;
        let filling_groups = resident * limits.compute_units;
        let tensor = Self { multiplied, shape, storage, resident, filling_groups };
        let is_fed = shape.copies != Copies::Bulk || bulk::maps(&tensor, product, 1).is_some();
        (fits && is_fed).then_some(tensor)
    }

    fn tiles(&self) -> Tiles {
        let [rows, cols] = self.shape.tile();
        Tiles { rows, cols, sweeps: [false; 2] }
    }
}

impl Variant for Tensor {
    fn source(&self, product: &Product, device: &Hardware) -> Source {
        let (Self { shape, storage, .. }, fixed) = (self, Fixed::up_to(EXACT_UP_TO, product));
        let mut source = job::source(&ENTRY, product, device, shape.group_size(), fixed, false);
        source.local_bytes = storage.bytes;
        self.tiles().define(&mut source);
        storage.define(&mut source);
        source.define("", "MMA_TYPE", type_code(self.multiplied));
        let width = |factor| shape.copy_width(product, factor);
        let [x_is_hot, y_is_hot] = hot_factors(product);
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
            ("WARPGROUP", shape.crew()),
            ("STAGES", shape.stages()),
            ("USES_TMA", (shape.copies == Copies::Bulk).into()),
            ("LOOKAHEAD", shape.lookahead),
            ("PERSISTS", shape.persists.into()),
            ("RESIDENT_GROUPS", self.resident),
            ("X_WIDTH", width(&product.x)),
            ("Y_WIDTH", width(&product.y)),
            ("X_USES_L1", x_is_hot.into()),
            ("Y_USES_L1", y_is_hot.into()),
            ("C_WIDTH", product.c.line_width().min(ATOM[0])),
        ] {
            source.define("", name, value as i64);
        }
        source
    }

    fn groups(&self, product: &Product, count: usize) -> usize {
        let shares = self.tiles().shares(product, count);
        if self.shape.persists { shares.min(self.filling_groups).min(MAX_GROUPS) } else { shares }
    }

    fn maps(&self, product: &Product, count: usize) -> Maps {
        let maps = (self.shape.copies == Copies::Bulk).then(|| bulk::maps(self, product, count));
        maps.flatten().unwrap_or_default()
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shape { warps: [down, across], depth, lookahead, has_crews, copies, persists, .. } =
            self.shape;
        let [rows, cols] = self.shape.tile();
        let instructions = if has_crews { "wgmma" } else { "mma.sync" };
        let copies = match copies {
            Copies::Aligned => "",
            Copies::Lagging => " with lagging lines",
            Copies::Bulk => " with bulk copies",
        };
        let multiplied: &dyn fmt::Display =
            if self.multiplied == DType::F32 { &"tf32" } else { &self.multiplied };
        let group = if persists { "persistent group" } else { "group" };
        write!(
            f,
            "{rows}×{cols}×{depth} tiles to a {group} of {down}×{across} warps, {lookahead} ahead, \
             in {multiplied} by {instructions}{copies}"
        )
    }
}
