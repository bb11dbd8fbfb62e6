//! Tilings for `kernels/blas/packed.cl`.

mod cost;
mod shape;
mod staging;

use std::fmt;

use manymat_device::Source;

use self::shape::Shape;
use self::staging::{Staging, Use};
use super::job::{self, Fixed, PREFIXES, Seating};
use super::problem::{Alias, Operand, PACKET_BYTES, Product, Structure};
use super::{Variant, Variants, ranked};
use crate::Limits;
use crate::plan::Hardware;
use crate::plan::schedule::MAX_GROUPS;
use crate::plan::search::power_of_two_in;
use crate::plan::source::Entry;

static ENTRY: Entry = Entry::new("packed_product", "blas/packed.cl");

/// Larger matrices are not considered, which also keeps all indices far from overflow.
const LARGEST_SIDE: usize = 1024;

#[derive(Clone, PartialEq, Eq)]
struct Packed {
    /// Matrices to a group.
    items: usize,
    group_size: usize,
    rounds: usize,
    folds: [usize; 2],
    seating: Seating,
    /// For X, Y and C.
    stagings: [Staging; 3],
    starts: [usize; 3],
    /// The bytes from the first buffer to a second, or zero.
    second_buffer: usize,
    local_bytes: usize,
    /// With a shared operand, the runs of `items` matrices that a group takes for each staging of it.
    passes: usize,
    /// Below this many groups, a launch forgoes further passes to keep the device full.
    filling_groups: usize,
}

/// Whether the packed path should beat the tiled ones.
pub(super) fn suits(product: &Product, device: &Hardware) -> bool {
    let [x, y, c] = product.bytes_per_item();
    x.saturating_add(y).max(c) <= 70 << 10 && !cost::is_better_spread(product, &device.limits)
}

pub(super) fn variants(product: &Product, device: &Hardware) -> Variants {
    let limits = &device.limits;
    if product.types.input.is_integer() {
        return Err("it takes no integers".into());
    }
    if product.sizes().iter().any(|size| !(1..=LARGEST_SIDE).contains(size)) {
        return Err(format!("it takes sizes from 1 to {LARGEST_SIDE}"));
    }
    let mut tilings: Vec<_> =
        Shape::all(product, limits).map(|shape| Packed::new(product, limits, shape)).collect();
    // Where padding changes nothing, two neighbours are the same.
    tilings.dedup();
    tilings.retain(|packed| packed.local_bytes <= limits.local_memory);
    let costed: Vec<_> = tilings
        .into_iter()
        .map(|packed| (cost::cycles(&packed, product, limits), packed))
        .collect();
    if costed.is_empty() {
        let Limits { local_memory, max_group_size, .. } = limits;
        return Err(format!(
            "one product does not fit {local_memory} bytes of local memory and {max_group_size} work-items"
        ));
    }
    Ok(ranked(costed))
}

impl Packed {
    fn new(product: &Product, limits: &Limits, shape: Shape) -> Self {
        let (types, [m, n, _]) = (product.types, product.sizes());
        let Shape { per_item, items, folds, rounds, may_pad, prefetches } = shape;
        let of_factor = |factor: &Operand| {
            let element_bytes = types.input.size();
            let crosses_lines = !factor.lines_are_cols() || factor.structure != Structure::General;
            let widest = PACKET_BYTES / element_bytes;
            Staging::new(
                product,
                factor,
                Use { items, element_bytes, widest, crosses_lines, may_share: true, may_pad },
            )
        };
        let (x, y) = (of_factor(&product.x), of_factor(&product.y));
        let widest =
            if product.c.triangle.is_some() { 1 } else { PACKET_BYTES / types.output.size() };
        let results = Use {
            items,
            element_bytes: types.number.size(),
            widest,
            crosses_lines: true,
            may_share: false,
            may_pad,
        };
        let c = Staging::new(product, &product.c, results);

        // Shared factors come first; the results start where they end.
        let y_bytes = if product.alias == Alias::YIsX { 0 } else { y.bytes };
        let kept = [(x, x.bytes), (y, y_bytes)]
            .iter()
            .map(|(s, bytes)| if s.is_shared { *bytes } else { 0 })
            .sum();
        let starts = match product.alias {
            Alias::YIsX => [0, 0, kept],
            _ if y.is_shared => [y.bytes, 0, kept],
            _ => [0, x.bytes, kept],
        };
        let buffer = (x.bytes + y_bytes - kept).max(c.bytes);
        let second_buffer = if prefetches { buffer } else { 0 };

        // A read along the rows stays within one work-item's rows, and one along k within a pass.
        let depth_step = depth_step(product, per_item);
        let [x, y] = [(x, per_item[0]), (y, per_item[1])].map(|(staging, rows)| {
            let within = if staging.lines_are_cols { rows } else { depth_step };
            Staging { read_width: power_of_two_in(within, staging.read_width), ..staging }
        });
        let seating = Seating {
            per_item,
            items: [(folds[0] * m).div_ceil(per_item[0]), (folds[1] * n).div_ceil(per_item[1])],
            runs: [x, y].map(|staging| if staging.lines_are_cols { staging.read_width } else { 1 }),
        };
        let lockstep = limits.subgroup_widths.first().copied().unwrap_or(32).max(32);
        let busy = (items / (folds[0] * folds[1]) * seating.seats()).div_ceil(rounds);
        Self {
            items,
            group_size: busy.next_multiple_of(lockstep).min(limits.max_group_size),
            rounds,
            folds,
            seating,
            stagings: [x, y, c],
            starts,
            second_buffer,
            local_bytes: kept + buffer + second_buffer,
            passes: (8 * kept).div_ceil(buffer).clamp(if prefetches { 8 } else { 2 }, 32),
            filling_groups: 16 * limits.compute_units,
        }
    }
}

/// The depths of one unrolled pass: enough to cover a packet, without bloating the code.
fn depth_step(product: &Product, [rows, cols]: [usize; 2]) -> usize {
    let (number, k) = (product.types.number, product.sizes()[2]);
    let is_light = (rows + cols) * number.size() <= 32;
    let heavy_step = if number.size() == 16 { 2 } else { 4 };
    k.min(if is_light { 8 } else { heavy_step })
}

impl Variant for Packed {
    fn source(&self, product: &Product, device: &Hardware) -> Source {
        let mut source =
            job::source(&ENTRY, product, device, self.group_size, Fixed::Everything, false);
        source.local_bytes = self.local_bytes;
        self.seating.define(&mut source);
        source.define("", "ITEMS", self.items as i64);
        source.define("", "FOLD_ROWS", self.folds[0] as i64);
        source.define("", "FOLD_COLS", self.folds[1] as i64);
        source.define("", "SECOND_BUFFER", self.second_buffer as i64);
        source.define("", "ROUNDS", self.rounds as i64);
        source.define("", "DEPTH_STEP", depth_step(product, self.seating.per_item) as i64);
        for ((staging, prefix), start) in self.stagings.iter().zip(PREFIXES).zip(self.starts) {
            staging.define(&mut source, prefix, start);
        }
        source
    }

    fn groups(&self, _: &Product, count: usize) -> usize {
        let runs = count.div_ceil(self.items);
        if !self.stagings.iter().any(|staging| staging.is_shared) {
            return runs;
        }
        runs.div_ceil(self.passes).max(runs.min(self.filling_groups)).min(MAX_GROUPS)
    }
}

impl fmt::Display for Packed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { items, group_size, rounds, local_bytes, .. }, [rows, cols]) =
            (self, self.seating.per_item);
        let [x, y, c] = self.stagings.map(|staging| staging.width);
        let buffers = if self.second_buffer > 0 { " in two buffers" } else { "" };
        let side_by_side = if self.folds == [1, 1] { "" } else { " side by side" };
        write!(
            f,
            "{items} matrices{side_by_side} to a group of {group_size}, {rounds} of {rows}×{cols} sums to a work-item, \
             packets of {x}, {y} and {c}, {local_bytes} bytes of local memory{buffers}"
        )
    }
}
