//! Tilings for `kernels/blas/packed.cl`.

use std::fmt;

use manymat_device::Source;

use super::job::{self, Fixed, PREFIXES, Seating, power_of_two_in};
use super::problem::{Alias, Operand, PACKET_BYTES, Product, Structure};
use super::staging::{Staging, Use};
use super::{Variant, Variants, ranked};
use crate::plan::library::Entry;
use crate::{DeviceInfo, Limits};

static ENTRY: Entry = Entry::new("packed_product", "blas/packed.cl");

/// The bytes of sums that a work-item may keep.
const SUM_BYTES: usize = 288;
/// Larger matrices are not considered, which also keeps all indices far from overflow.
const LARGEST_SIDE: usize = 1024;

#[derive(Clone, PartialEq, Eq)]
struct Packed {
    /// Matrices to a group.
    items: usize,
    group_size: usize,
    rounds: usize,
    seating: Seating,
    /// For X, Y and C.
    stagings: [Staging; 3],
    starts: [usize; 3],
    local_bytes: usize,
    /// With a shared operand, the runs of `items` matrices that a group takes for each staging of it.
    passes: usize,
    /// Below this many groups, a launch forgoes further passes to keep the device full.
    filling_groups: usize,
}

/// Whether the packed path should beat the tiled ones.
pub(super) fn is_small(product: &Product) -> bool {
    let [x, y, c] = product.bytes_per_item();
    x.saturating_add(y).max(c) <= 72 << 10
}

pub(super) fn variants(product: &Product, device: &DeviceInfo) -> Variants {
    let (limits, [m, n, _]) = (&device.limits, product.sizes());
    if product.sizes().iter().any(|size| !(1..=LARGEST_SIDE).contains(size)) {
        return Err(format!("it takes sizes from 1 to {LARGEST_SIDE}"));
    }
    let number = product.types.number.size();
    // Only the smallest tile that needs a given number of seats is worth trying.
    let sides = |len: usize| {
        (1..=len.min(9))
            .filter(move |&side| len.div_ceil(len.div_ceil(side)) == side || side % 4 == 0)
    };
    let mut costed: Vec<(f64, Packed)> = Vec::new();
    for per_item in sides(m).flat_map(|rows| sides(n).map(move |cols| [rows, cols])) {
        let seats = m.div_ceil(per_item[0]) * n.div_ceil(per_item[1]);
        let first = costed.len();
        for rounds in [1, 2, 4, 8] {
            if per_item[0] * per_item[1] * rounds * number > SUM_BYTES {
                break;
            }
            for group_size in [32, 64, 128, 256, 512].map(|size| limits.max_group_size.min(size)) {
                let most = group_size * rounds / seats;
                // Counts that are multiples of a packet let packets cross from matrix to matrix.
                for items in [most, most / 2 * 2, most / 4 * 4, most / 8 * 8]
                    .into_iter()
                    .filter(|&items| items > 0)
                {
                    let packed = Packed::new(product, limits, per_item, items, rounds);
                    let is_new = costed[first..].iter().all(|(_, other)| *other != packed);
                    if is_new && packed.local_bytes <= limits.local_memory {
                        costed.push((packed.cost(product, limits), packed));
                    }
                }
            }
        }
    }
    if costed.is_empty() {
        let Limits { local_memory, max_group_size, .. } = limits;
        return Err(format!(
            "one product does not fit {local_memory} bytes of local memory and {max_group_size} work-items"
        ));
    }
    Ok(ranked(costed))
}

impl Packed {
    fn new(
        product: &Product,
        limits: &Limits,
        per_item: [usize; 2],
        items: usize,
        rounds: usize,
    ) -> Self {
        let (types, [m, n, _]) = (product.types, product.sizes());
        let of_factor = |factor: &Operand| {
            let element_bytes = types.input.size();
            let crosses_lines = !factor.lines_are_cols() || factor.structure != Structure::General;
            let widest = PACKET_BYTES / element_bytes;
            Staging::new(
                product,
                factor,
                Use { items, element_bytes, widest, crosses_lines, may_share: true },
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
        let moved = x.bytes + y_bytes - kept + c.bytes;

        let run = |staging: Staging, len, side| {
            power_of_two_in(side, staging.row_run(len, types.input.size()))
        };
        let seating = Seating {
            per_item,
            items: [m.div_ceil(per_item[0]), n.div_ceil(per_item[1])],
            runs: [run(x, m, per_item[0]), run(y, n, per_item[1])],
        };
        let lockstep = limits.subgroup_widths.first().copied().unwrap_or(32).max(32);
        let busy = (items * seating.seats()).div_ceil(rounds);
        Self {
            items,
            group_size: busy.next_multiple_of(lockstep).min(limits.max_group_size),
            rounds,
            seating,
            stagings: [x, y, c],
            starts,
            local_bytes: (x.bytes + y_bytes).max(kept + c.bytes),
            passes: (8 * kept).div_ceil(moved).clamp(1, 16),
            filling_groups: 16 * limits.compute_units,
        }
    }

    /// The depths of one unrolled pass: enough to cover a packet, without bloating the code.
    fn depth_step(&self, product: &Product) -> usize {
        let multiply_adds =
            self.seating.sums() * if product.types.number.is_complex() { 4 } else { 1 };
        let k = product.sizes()[2];
        if k * multiply_adds <= 256 {
            k
        } else if multiply_adds <= 32 {
            8.min(k)
        } else {
            4.min(k)
        }
    }

    /// Estimated cycles of one multiprocessor for one product.
    fn cost(&self, product: &Product, limits: &Limits) -> f64 {
        let (number, k) = (product.types.number, product.sizes()[2] as f64);
        let operands = product.bytes_per_item().into_iter().zip(self.stagings);
        let (mut moved, mut packets) = (0.0, 0.0);
        for (bytes, staging) in operands.filter(|(_, staging)| !staging.is_shared) {
            moved += bytes as f64;
            packets += (bytes / product.types.input.size()) as f64 / staging.width as f64;
        }
        let memory = moved / 11.5;
        let tiles = (self.group_size * self.rounds) as f64 / self.items as f64;
        let [rows, cols] = self.seating.per_item.map(|side| side as f64);
        let words = (number.size() / 4) as f64;
        let multiply_adds = rows * cols * k * words * if number.is_complex() { 2.0 } else { 1.0 };
        let issue =
            (tiles * (multiply_adds + 0.5 * (rows + cols) * k + 60.0) + 12.0 * packets) / 128.0;
        let local = (tiles * 0.75 * (rows + cols) * k * words * 4.0 + 1.4 * moved) / 128.0;
        let registers = 32.0 + words * (self.rounds as f64 * rows * cols + 2.0 * (rows + cols));
        let resident = (local_memory_per_unit(limits) / (self.local_bytes + 1024))
            .min(2048 / self.group_size)
            .min((65536.0 / registers) as usize / self.group_size)
            .clamp(1, 32);
        let serial = 2.0 * self.rounds as f64 * (multiply_adds + (rows + cols) * k);
        let latency =
            (1500.0 + serial + self.items as f64 * memory) / (resident * self.items) as f64;
        let start = 60.0 / self.items as f64;
        [memory, issue, local, latency, start].iter().map(|time| time.powi(3)).sum::<f64>().cbrt()
    }
}

/// What all groups on a multiprocessor share. No interface reports it.
fn local_memory_per_unit(limits: &Limits) -> usize {
    let known = match limits.ptx_arch {
        Some(90..=119) => 228 << 10,
        Some(80 | 87) => 164 << 10,
        Some(_) => 96 << 10,
        None => 64 << 10,
    };
    limits.local_memory.max(known)
}

impl Variant for Packed {
    fn source(&self, product: &Product, device: &DeviceInfo) -> Source {
        let mut source =
            job::source(&ENTRY, product, device, self.group_size, Fixed::Everything, false);
        source.local_bytes = self.local_bytes;
        self.seating.define(&mut source);
        source.define("", "ITEMS", self.items as i64);
        source.define("", "ROUNDS", self.rounds as i64);
        source.define("", "DEPTH_STEP", self.depth_step(product) as i64);
        for ((staging, prefix), start) in self.stagings.iter().zip(PREFIXES).zip(self.starts) {
            staging.define(&mut source, prefix, start);
        }
        source
    }

    fn groups(&self, _: &Product, count: usize) -> usize {
        let runs = count.div_ceil(self.items);
        runs.div_ceil(self.passes).max(runs.min(self.filling_groups))
    }
}

impl fmt::Display for Packed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { items, group_size, rounds, local_bytes, .. }, [rows, cols]) =
            (self, self.seating.per_item);
        let [x, y, c] = self.stagings.map(|staging| staging.width);
        write!(
            f,
            "{items} matrices to a group of {group_size}, {rounds} of {rows}×{cols} sums to a work-item, \
             packets of {x}, {y} and {c}, {local_bytes} bytes of local memory"
        )
    }
}
