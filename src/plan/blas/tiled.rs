//! Tilings for `kernels/blas/tiled.cl`: the generic, register-tiled and aligned-large paths.

use std::fmt;

use manymat_device::Source;

use super::count::{
    CACHE_BYTES_PER_CYCLE, LONE_CYCLES_PER_INSTRUCTION, TRIP_CYCLES, cycles_of_groups,
};
use super::job::{self, Fixed, Seating, Tiles};
use super::problem::{Operand, PACKET_BYTES, Product, Structure};
use super::{Variant, Variants, ranked};
use crate::plan::Hardware;
use crate::plan::search::{bottleneck, power_of_two_in};
use crate::plan::source::Entry;
use crate::{DeviceKind, Limits};

static ENTRY: Entry = Entry::new("tiled_product", "blas/tiled.cl");

/// The sums of one work-item, down and across.
const PER_ITEM: [[usize; 2]; 9] =
    [[16, 8], [8, 8], [6, 6], [8, 4], [4, 4], [2, 2], [4, 1], [1, 4], [1, 1]];
/// The work-items of one group, down and across: for square problems, thin ones, and small devices.
const ITEMS: [[usize; 2]; 9] =
    [[16, 16], [16, 8], [8, 16], [8, 8], [64, 1], [1, 64], [4, 4], [2, 2], [1, 1]];
/// The real multiply-adds of one work-item in one step. Longer loops fall out of the instruction cache.
const LONGEST_STEP: usize = 1024;
const DEPTHS: [usize; 4] = [8, 16, 32, DEEPEST];
/// Such panels save trips to memory, but take the local memory of groups that would hide those trips.
pub(super) const DEEPEST: usize = 64;
/// The groups to a multiprocessor up to which that pays.
const FEW_GROUPS: usize = 2;

/// How panels are loaded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Loads {
    /// By elements, each with its checks: the generic path.
    Checked,
    Elements,
    Packets,
}

pub(super) struct Tiled {
    loads: Loads,
    seating: Seating,
    depth: usize,
}

pub(super) fn variants(product: &Product, device: &Hardware, loads: Loads) -> Variants {
    let (limits, types) = (&device.limits, product.types);
    let packet = PACKET_BYTES / types.input.size();
    let is_aligned =
        |factor: &Operand| factor.line_axes()[0].stride() == 1 && factor.line_width() == packet;
    if loads == Loads::Packets && !(is_aligned(&product.x) && is_aligned(&product.y)) {
        return Err("an input's offset, lines or strides are not whole 16-byte packets".into());
    }
    let run = |side| power_of_two_in(side, PACKET_BYTES / types.number.size());
    let mut costed = Vec::new();
    for (per_item, items) in
        PER_ITEM.into_iter().flat_map(|per_item| ITEMS.map(|items| (per_item, items)))
    {
        for depth in DEPTHS {
            let tiled = Tiled {
                loads,
                seating: Seating { per_item, items, runs: per_item.map(run) },
                depth,
            };
            let Tiles { rows, cols, .. } = tiled.tiles();
            let takes = |factor: &Operand, rows: usize| {
                // Skipping zeros must leave whole panels, and a packet must not cross a tile's edge.
                (!factor.is_triangular() || rows.is_multiple_of(depth))
                    && (rows.is_multiple_of(tiled.width(product).max(1))
                        || !factor.lines_are_cols()
                            && factor.triangle.is_none()
                            && product.mirror == Structure::General)
            };
            let is_valid = takes(&product.x, rows)
                && takes(&product.y, cols)
                && depth >= tiled.width(product)
                && (rows == cols || product.c.triangle.is_none());
            let fits = tiled.seating.seats() <= limits.max_group_size
                && tiled.local_bytes(product) <= limits.local_memory
                && tiled.registers(product) <= 240
                && (tiled.seating.sums() * depth) << (2 * usize::from(types.number.is_complex()))
                    <= LONGEST_STEP;
            let is_crowded = depth == DEEPEST
                && product.usual_count().saturating_mul(tiled.groups(product, 1))
                    > FEW_GROUPS * limits.compute_units;
            if is_valid && fits && !is_crowded {
                costed.push((tiled.cost(product, limits), tiled));
            }
        }
    }
    if costed.is_empty() {
        return Err("no tile fits the device's local memory and groups".into());
    }
    Ok(ranked(costed))
}

impl Tiled {
    /// Small tiles suit the small problems that it mostly runs, and fit any device. Those are too few to
    /// hide a GPU's trips to memory, so longer sums get deeper panels and more work-items to load them.
    pub(super) fn generic(product: &Product, device: &Hardware) -> Self {
        let (limits, is_cpu) = (&device.limits, device.kind == DeviceKind::Cpu);
        let checked = |per_item, items, depth| Self {
            loads: Loads::Checked,
            seating: Seating { per_item, items, runs: per_item },
            depth,
        };
        let side = 1 << limits.max_group_size.isqrt().clamp(1, if is_cpu { 4 } else { 8 }).ilog2();
        let (shallow, deep) = (checked([2, 2], [side; 2], 8), checked([2, 1], [8, 16], 32));
        let fits = deep.seating.seats() <= limits.max_group_size
            && deep.local_bytes(product) <= limits.local_memory;
        if !is_cpu && fits && product.sizes()[2] > shallow.depth { deep } else { shallow }
    }

    fn tiles(&self) -> Tiles {
        let Seating { per_item, items, .. } = self.seating;
        Tiles { rows: per_item[0] * items[0], cols: per_item[1] * items[1], sweeps: [false; 2] }
    }

    /// The kernel's `WIDTH`.
    fn width(&self, product: &Product) -> usize {
        match self.loads {
            Loads::Checked => 0,
            Loads::Elements => 1,
            Loads::Packets => PACKET_BYTES / product.types.input.size(),
        }
    }

    /// One packet after each depth of a panel spreads stores along the depth over the banks.
    fn pad(product: &Product) -> usize {
        PACKET_BYTES / product.types.number.size()
    }

    fn local_bytes(&self, product: &Product) -> usize {
        let Tiles { rows, cols, .. } = self.tiles();
        let stages = 2 * self.depth * (rows + cols + 2 * Self::pad(product));
        let may_mirror = self.loads == Loads::Checked || product.mirror != Structure::General;
        let exchange = if may_mirror { rows * (rows + 1) / 2 } else { 0 };
        stages.max(exchange) * product.types.number.size()
    }

    /// An estimate, in 32-bit registers: sums, a depth of both factors, the next panels, addresses.
    fn registers(&self, product: &Product) -> usize {
        let (Tiles { rows, cols, .. }, [down, across]) = (self.tiles(), self.seating.per_item);
        let is_structured = product.x.triangle.is_some() || product.y.triangle.is_some();
        let addresses = if is_structured { 36 } else { 28 };
        let in_flight = ((rows + cols) * self.depth).div_ceil(self.seating.seats());
        (self.seating.sums() + down + across + in_flight) * product.types.number.size() / 4
            + addresses
    }

    /// Estimated cycles for the usual count of products.
    fn cost(&self, product: &Product, limits: &Limits) -> f64 {
        let ([m, n, k], Tiles { rows, cols, .. }, number) =
            (product.sizes(), self.tiles(), product.types.number);
        let (down, across) = (m.div_ceil(rows) as f64, n.div_ceil(cols) as f64);
        let share = |is_halved: bool, tiles: f64| {
            if is_halved { (tiles + 1.0) / (2.0 * tiles) } else { 1.0 }
        };
        let is_one_term = product.mirror == Structure::General;
        let tiles = down * across * share(product.c.triangle.is_some() && is_one_term, down);
        let steps = k.div_ceil(self.depth) as f64
            * share(product.x.is_triangular(), down)
            * share(product.y.is_triangular(), across);

        let (seats, depth, words) =
            (self.seating.seats() as f64, self.depth as f64, (number.size() / 4) as f64);
        let lanes = seats.max(32.0);
        let multiply_adds =
            self.seating.sums() as f64 * words * if number.is_complex() { 2.0 } else { 1.0 };
        let reads = (self.seating.per_item[0] + self.seating.per_item[1]) as f64 * words;
        let loads = (rows + cols) as f64 * depth / self.width(product) as f64 / seats;
        // A panel on a structured factor's diagonal is loaded with checks, an element at a time.
        let on_diagonal = |factor: &Operand, rows: usize| match factor.triangle {
            Some(_) => {
                rows as f64 * depth / seats * (rows as f64 / depth / steps.max(1.0)).min(1.0)
            }
            None => 0.0,
        };
        let checks = on_diagonal(&product.x, rows) + on_diagonal(&product.y, cols);
        let instructions =
            depth * (multiply_adds + reads / 4.0) + 6.0 * loads.ceil() + 30.0 * checks + 16.0;
        let issue = lanes * instructions / 128.0;
        let local =
            (lanes * depth * reads * 2.0 + (rows + cols) as f64 * depth * words * 4.0) / 128.0;
        let from_cache = (rows + cols) as f64 * depth * product.types.input.size() as f64
            / CACHE_BYTES_PER_CYCLE;
        let resident =
            (65536.0 / (self.registers(product) as f64 * lanes)).floor().clamp(1.0, 32.0);
        let step = bottleneck([issue, local, from_cache, TRIP_CYCLES / resident]);
        // A barrier holds up all that a large group keeps busy.
        let step = step * if seats > 128.0 { 1.06 } else { 1.0 };
        let first_load_and_store = 1500.0 + 0.1 * lanes * multiply_adds;
        let busy = steps * step + first_load_and_store / resident + 0.05 * lanes * multiply_adds;
        let lone_step = TRIP_CYCLES.hypot(LONE_CYCLES_PER_INSTRUCTION * instructions);
        // In place, one group goes through several tiles.
        let swept = (down * across / self.groups(product, 1).max(1) as f64).max(1.0);
        let alone = steps * lone_step + first_load_and_store;
        let groups = product.usual_count() as f64 * tiles / swept;
        swept * cycles_of_groups(groups, busy, alone, limits)
    }
}

impl Variant for Tiled {
    fn source(&self, product: &Product, device: &Hardware) -> Source {
        let is_generic = self.loads == Loads::Checked;
        let fixed = match device.kind {
            _ if !is_generic => Fixed::Options,
            // A CPU's compiler is slow, and its calls cost more than the checks.
            DeviceKind::Cpu => Fixed::Types,
            _ => Fixed::generic(product),
        };
        let seats = self.seating.seats();
        let mut source = job::source(&ENTRY, product, device, seats, fixed, false);
        source.local_bytes = self.local_bytes(product);
        self.tiles().define(&mut source);
        self.seating.define(&mut source);
        let run = self.seating.runs[0];
        let c_width = if !is_generic && product.c.line_width() >= run { run } else { 1 };
        source.define("", "TILE_DEPTH", self.depth as i64);
        source.define("", "PANEL_PAD", Self::pad(product) as i64);
        source.define("", "WIDTH", self.width(product) as i64);
        source.define(
            "",
            "DEPTH_IS_WHOLE",
            (!is_generic && product.sizes()[2].is_multiple_of(self.depth)).into(),
        );
        source.define("C_", "WIDTH", c_width as i64);
        if !is_generic {
            let resident =
                65536 / ((self.registers(product) + 8).next_multiple_of(8) * seats.max(32));
            source.define("", "RESIDENT_GROUPS", resident.clamp(1, (1024 / seats).min(16)) as i64);
        }
        source
    }

    fn groups(&self, product: &Product, count: usize) -> usize {
        self.tiles().shares(product, count)
    }
}

impl fmt::Display for Tiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Tiles { rows, cols, .. }, [down, across]) = (self.tiles(), self.seating.per_item);
        let (depth, seats) = (self.depth, self.seating.seats());
        write!(
            f,
            "{rows}×{cols}×{depth} tiles to a group of {seats}, {down}×{across} sums to a work-item"
        )
    }
}
