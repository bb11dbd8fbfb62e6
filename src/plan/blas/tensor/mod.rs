//! The tensor path: tilings for `kernels/blas/tensor.cl`.

mod cost;
mod fold;
mod shape;
mod storage;
#[cfg(test)]
mod tests;
mod tma;

use std::fmt;

use manymat_device::Source;

pub(super) use self::cost::Weights;
use self::fold::ANY_COUNT;
use self::shape::{ATOM, Copies, Shape, can_be_copied, has_whole_packets, mma_depth, uses_l1};
use self::storage::Storage;
use super::job::{self, Fixed, Tiles};
use super::problem::Product;
use super::{Maps, NO_TILE_FITS, Variant, Variants, boxed};
use crate::plan::Hardware;
use crate::plan::fit::is_last_resort;
use crate::plan::hardware::Footprint;
use crate::plan::schedule::MAX_GROUPS;
use crate::plan::search::ranked;
use crate::plan::source::{Entry, type_code};
use crate::{DType, Precision};

static ENTRY: Entry = Entry::starting_early("tensor_product", "blas/tensor.cl");

/// Up to this size, tiles are cut to fit and a kernel is compiled for the exact problem.
const EXACT_UP_TO: usize = 128;

/// A thinner C leaves most of each instruction idle.
const MIN_SIDE: usize = 5;
/// A thinner C still gains from the asynchronous copies if its other side is at least this long.
const MIN_SIDE_BESIDE_THIN: usize = 48;
/// In half precision, the packed path keeps up with memory if C has at most this many elements.
const MAX_PACKED_HALVES: usize = 20 * 20;
/// The packed path is faster up to this arithmetic intensity, in `f32` multiply-adds for each byte moved.
const MAX_PACKED_INTENSITY: f64 = 2.25;
/// The same if an operand is triangular, symmetric or Hermitian.
const MAX_PACKED_STRUCTURED_INTENSITY: f64 = 6.0;
/// The same if a factor is shared by the whole batch, for real types, `c64` and `c32`. The first also
/// applies to all products in half precision.
const MAX_PACKED_SHARED_INTENSITY: [f64; 3] = [4.5, 7.5, 12.0];
/// A complex product is slower on tensor cores if padding it to whole atoms multiplies its work by more.
const MAX_COMPLEX_PADDING: f64 = 1.75;
/// That does not hold for an item of more bytes than this, since the packed path's occupancy is then low.
const MAX_PADDED_BYTES: usize = 55 << 10;

/// The most registers for accumulators. The second value applies if lower occupancy has not cured a spill.
const MAX_ACCUMULATOR_REGISTERS: [usize; 2] = [128, 96];
/// The registers needed besides accumulators and fragments, in an ordinary group and in a persistent one.
const OTHER_REGISTERS: [usize; 2] = [40, 56];
/// The further registers for addresses if lines are not whole packets.
const UNALIGNED_REGISTERS: usize = 16;

/// The problems that one kernel serves.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    /// One product, or all large ones with its options.
    Product,
    /// The same, with the batch folded into N.
    Folded,
    /// All products with its options.
    SizeClass,
}

impl Scope {
    fn fixed(self, product: &Product) -> Fixed {
        if self == Self::SizeClass { Fixed::Options } else { Fixed::up_to(EXACT_UP_TO, product) }
    }
}

pub(super) struct Tensor {
    /// The real type that the tensor cores multiply. `F32` stands for tf32.
    multiplied: DType,
    shape: Shape,
    storage: Storage,
    scope: Scope,
    /// The groups that are resident on one multiprocessor.
    resident: usize,
    /// The groups that are resident on the whole device.
    filling_groups: usize,
}

fn multiplied_type(product: &Product, precision: Precision) -> DType {
    match (product.types.input, precision) {
        (DType::F32 | DType::C32, Precision::Tf32) => DType::F32,
        (DType::F32 | DType::C32 | DType::C64, _) => DType::F64,
        (input, _) => input,
    }
}

/// Whether the device has fast tensor cores for the product's type.
pub(super) fn is_fast(product: &Product, device: &Hardware, precision: Precision) -> bool {
    device.has_fast_tensor_cores(multiplied_type(product, precision))
}

/// Whether the tensor path should beat all others. `is_packable` says that the packed path suits the product.
pub(super) fn suits(
    product: &Product,
    device: &Hardware,
    precision: Precision,
    is_packable: bool,
) -> bool {
    let wide = fold::folded(product, product.usual_count());
    let [m, n, _] = wide.as_ref().unwrap_or(product).sizes();
    is_fast(product, device, precision)
        && (m.min(n) >= MIN_SIDE || (!is_packable && m.max(n) >= MIN_SIDE_BESIDE_THIN))
        && (!is_packable || beats_packed(product, m.min(n)))
}

fn beats_packed(product: &Product, side: usize) -> bool {
    let (input, count, [m, n, k]) = (product.types.input, product.usual_count(), product.sizes());
    let intensity = (product.arithmetic() * count) as f64 / product.bytes(count) as f64;
    let [of_reals, of_c64, of_c32] = MAX_PACKED_SHARED_INTENSITY;
    if input.size() <= 2 {
        return m * n > MAX_PACKED_HALVES || intensity > of_reals;
    }
    let padded = [(m, ATOM[0]), (n, ATOM[1]), (k, mma_depth(input))]
        .map(|(len, unit)| len.next_multiple_of(unit) as f64 / len.max(1) as f64);
    let is_wasteful = padded.iter().product::<f64>() > MAX_COMPLEX_PADDING
        && product.bytes(1) <= MAX_PADDED_BYTES;
    let operands = product.operands();
    let is_shared = count > 1 && operands.iter().any(|operand| operand.is_shared());
    let max_packed = match input {
        _ if operands.iter().any(|it| it.triangle.is_some()) => MAX_PACKED_STRUCTURED_INTENSITY,
        DType::C32 if is_shared => of_c32,
        DType::C64 if is_shared => of_c64,
        _ if is_shared => of_reals,
        _ if input.is_complex() && is_wasteful => f64::INFINITY,
        _ => MAX_PACKED_INTENSITY,
    };
    side >= ATOM[1] && intensity > max_packed
}

pub(super) fn variants(product: &Product, device: &Hardware, precision: Precision) -> Variants {
    let cycles = |tensor: &Tensor| tensor.cycles(product, device, &Weights::FITTED);
    Ok(boxed(ranked(tilings(product, device, precision)?, cycles)))
}

/// The tilings of a size class, with square tiles of these `sides`.
pub(super) fn class_variants(
    product: &Product,
    device: &Hardware,
    precision: Precision,
    sides: &[usize],
) -> Variants {
    let (product, multiplied) =
        (&product.with_class_alignment(), multiplied_type(product, precision));
    check_can_run(product, device)?;
    let shapes = sides.iter().map(|&side| Shape::of_class(side, product, multiplied));
    let usable = shapes
        .filter_map(|shape| Tensor::new(product, device, multiplied, shape, Scope::SizeClass));
    let best_first =
        boxed(ranked(usable, |tensor| tensor.cycles(product, device, &Weights::FITTED)));
    if best_first.is_empty() { Err(NO_TILE_FITS.into()) } else { Ok(best_first) }
}

fn check_can_run(product: &Product, device: &Hardware) -> Result<(), String> {
    if !device.limits.has_tensor_cores() {
        return Err("it needs an NVIDIA GPU of compute capability 8.0 or more".into());
    }
    if product.sizes().contains(&0) {
        return Err("it does not support empty matrices".into());
    }
    if [&product.x, &product.y].iter().any(|factor| factor.is_indirect && factor.is_mirrored()) {
        return Err("it does not support arrays of pointers to symmetric matrices".into());
    }
    if [&product.x, &product.y].iter().any(|factor| !can_be_copied(product, factor)) {
        return Err(
            "it needs contiguous lines for 16-bit inputs, and contiguous lines that start \
                    on a 4-byte boundary for 8-bit inputs"
                .into(),
        );
    }
    Ok(())
}

/// All tilings that fit the device, unranked, or the reason why there is none.
pub(super) fn tilings(
    product: &Product,
    device: &Hardware,
    precision: Precision,
) -> Result<Vec<Tensor>, String> {
    check_can_run(product, device)?;
    let multiplied = multiplied_type(product, precision);
    let widest = fold::folded(product, ANY_COUNT).filter(|wide| can_be_copied(wide, &wide.y));
    let forms =
        [(*product, Scope::Product)].into_iter().chain(widest.map(|it| (it, Scope::Folded)));
    let all = forms.flat_map(|(form, scope)| {
        let shapes = Shape::all(&form, device, multiplied).into_iter();
        shapes.filter_map(move |shape| Tensor::new(&form, device, multiplied, shape, scope))
    });
    let tilings: Vec<_> = all.collect();
    if tilings.is_empty() {
        return Err(NO_TILE_FITS.into());
    }
    Ok(tilings)
}

impl Tensor {
    /// Returns `None` if no group fits on a multiprocessor, or if TMA is asked for and cannot be used.
    fn new(
        product: &Product,
        device: &Hardware,
        multiplied: DType,
        shape: Shape,
        scope: Scope,
    ) -> Option<Self> {
        let (limits, storage, [down, across]) =
            (&device.limits, Storage::new(product, &shape, scope.fixed(product)), shape.atoms);
        let per_atom =
            4 * multiplied.size().div_ceil(4) * (1 + usize::from(product.types.input.is_complex()));
        let accumulators = per_atom * down * across;
        let fragments = if shape.uses_wgmma { 0 } else { per_atom * (across + 2) };
        let addresses = if has_whole_packets(product) { 0 } else { UNALIGNED_REGISTERS };
        let others = OTHER_REGISTERS[usize::from(shape.persists)] + device.spare_registers;
        let resident = device.occupancy(Footprint {
            group_size: shape.group_size(),
            registers: device.allocated_registers(accumulators + fragments + addresses + others),
            local_bytes: storage.bytes,
        });
        let fits = resident > 0
            && accumulators <= MAX_ACCUMULATOR_REGISTERS[usize::from(is_last_resort(device))]
            && storage.bytes <= limits.local_memory
            && shape.group_size() <= limits.max_group_size;
        let filling_groups = resident * limits.compute_units;
        let tensor = Self { multiplied, shape, storage, scope, resident, filling_groups };
        let can_load = shape.copies != Copies::Tma || tma::maps(&tensor, product, 1).is_some();
        (fits && can_load).then_some(tensor)
    }

    fn is_folded(&self) -> bool {
        self.scope == Scope::Folded
    }

    fn tiles(&self) -> Tiles {
        let [rows, cols] = self.shape.tile();
        Tiles { rows, cols, sweeps: [false; 2] }
    }
}

impl Variant for Tensor {
    fn source(&self, product: &Product, device: &Hardware) -> Source {
        let product = &match self.scope {
            Scope::SizeClass => product.with_class_alignment(),
            _ => self.folded(product, ANY_COUNT).unwrap_or(*product),
        };
        let (Self { shape, storage, .. }, fixed) = (self, self.scope.fixed(product));
        let mut source = job::source(&ENTRY, product, device, shape.group_size(), fixed, false);
        source.local_bytes = storage.bytes;
        self.tiles().define(&mut source);
        storage.define(&mut source);
        source.define("", "MMA_TYPE", type_code(self.multiplied));
        let width = |factor| shape.copy_width(product, factor);
        let [x_uses_l1, y_uses_l1] = uses_l1(product);
        // A triangular factor's zeros are skipped, so its range of k starts or ends at a tile's edge.
        let edges = [&product.x, &product.y].into_iter().zip(shape.tile());
        let edges = edges.filter(|(factor, _)| factor.is_triangular()).map(|(_, side)| side);
        let is_whole = self.scope != Scope::SizeClass
            && edges.chain([product.sizes()[2]]).all(|len| len.is_multiple_of(shape.depth));
        source.define_all([
            ("TILE_DEPTH", shape.depth),
            ("DEPTH_IS_WHOLE", is_whole.into()),
            ("WARPS_ACROSS", shape.warps[1]),
            ("ROW_ATOMS", shape.atoms[0]),
            ("COL_ATOMS", shape.atoms[1]),
            ("WARPGROUP", shape.warps_together()),
            ("STAGES", shape.stages()),
            ("USES_TMA", (shape.copies == Copies::Tma).into()),
            ("LOOKAHEAD", shape.lookahead),
            ("PERSISTS", shape.persists.into()),
            ("RESIDENT_GROUPS", self.resident),
            ("X_WIDTH", width(&product.x)),
            ("Y_WIDTH", width(&product.y)),
            ("X_USES_L1", x_uses_l1.into()),
            ("Y_USES_L1", y_uses_l1.into()),
            ("C_WIDTH", product.c.line_width().min(ATOM[0])),
        ]);
        source
    }

    fn groups(&self, product: &Product, count: usize) -> usize {
        let units = self.tiles().units(product, count);
        if self.shape.persists { units.min(self.filling_groups).min(MAX_GROUPS) } else { units }
    }

    fn folded(&self, product: &Product, count: usize) -> Option<Product> {
        self.is_folded().then(|| fold::folded(product, count)).flatten()
    }

    fn maps(&self, product: &Product, count: usize) -> Maps {
        let maps = (self.shape.copies == Copies::Tma).then(|| tma::maps(self, product, count));
        maps.flatten().unwrap_or_default()
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shape { warps: [down, across], depth, lookahead, uses_wgmma, copies, persists, .. } =
            self.shape;
        let [rows, cols] = self.shape.tile();
        let instructions = if uses_wgmma { "wgmma" } else { "mma.sync" };
        let copies = match copies {
            Copies::Aligned => "",
            Copies::Misaligned if self.scope == Scope::SizeClass => "",
            Copies::Misaligned => " with misaligned lines",
            Copies::Tma => " with TMA",
        };
        let multiplied: &dyn fmt::Display =
            if self.multiplied == DType::F32 { &"tf32" } else { &self.multiplied };
        let group = if persists { "persistent group" } else { "group" };
        let scope = match self.scope {
            Scope::Product => "",
            Scope::Folded => "batch folded into N, ",
            Scope::SizeClass => "any sizes, ",
        };
        write!(
            f,
            "{scope}{rows}×{cols}×{depth} tiles to a {group} of {down}×{across} warps, \
             {lookahead} stages ahead, in {multiplied} by {instructions}{copies}"
        )
    }
}
