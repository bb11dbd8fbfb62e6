//! The packed path: tilings for `kernels/blas/packed.cl`.

mod cost;
mod shape;
mod staging;

use std::fmt;

use manymat_device::Source;

pub(super) use self::cost::Weights;
use self::shape::Shape;
use self::staging::Staging;
use super::job::{self, Fixed, PREFIXES, ThreadMap};
use super::problem::{Alias, Product};
use super::{Variant, Variants, boxed};
use crate::Limits;
use crate::plan::Hardware;
use crate::plan::schedule::MAX_GROUPS;
use crate::plan::search::{power_of_two_in, ranked};
use crate::plan::source::Entry;

static ENTRY: Entry = Entry::new("packed_product", "blas/packed.cl");

/// Larger matrices are not considered. This also keeps all indices far from overflow.
const MAX_SIDE: usize = 1024;
/// If an item's two factors or its result take more bytes than this, a tiled path is faster.
const MAX_SUITED_BYTES: usize = 70 << 10;
/// The persistent groups for each multiprocessor that keep the device full.
const FILLING_GROUPS: usize = 16;
/// The fewest work-items that copy a matrix of an indirect operand, if it has that many packets.
const MIN_TEAM_SIZE: usize = 32;

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Packed {
    /// The matrices that a group holds at once.
    items: usize,
    group_size: usize,
    rounds: usize,
    folds: [usize; 2],
    threads: ThreadMap,
    /// The layouts of X, Y and C in local memory.
    stagings: [Staging; 3],
    /// Their offsets there, in bytes.
    starts: [usize; 3],
    /// The distance in bytes from the first buffer to the second, or zero if there is only one.
    second_buffer: usize,
    /// The offset in bytes of a table with the position of each item of X, Y and C, if any of those is indirect.
    offsets_at: usize,
    local_bytes: usize,
    /// With a shared operand, the sets of `items` matrices that a group computes after staging it once.
    passes: usize,
    /// A launch makes fewer passes rather than have fewer groups than this.
    filling_groups: usize,
}

/// Whether the packed path should beat the tiled ones.
pub(super) fn suits(product: &Product, device: &Hardware) -> bool {
    let [x, y, c] = product.bytes_per_item();
    x.saturating_add(y).max(c) <= MAX_SUITED_BYTES && !cost::is_better_spread(product, device)
}

pub(super) fn variants(product: &Product, device: &Hardware) -> Variants {
    let cycles = |packed: &Packed| packed.cycles(product, device, &Weights::FITTED);
    Ok(boxed(ranked(tilings(product, device)?, cycles)))
}

/// All tilings that fit the device, unranked, or the reason why there is none.
pub(super) fn tilings(product: &Product, device: &Hardware) -> Result<Vec<Packed>, String> {
    if product.types.input.is_integer() {
        return Err("it does not support integers".into());
    }
    if product.sizes().iter().any(|size| !(1..=MAX_SIDE).contains(size)) {
        return Err(format!("it supports only sizes from 1 to {MAX_SIDE}"));
    }
    if product.has_indirect_operand() && (product.x.is_shared() || product.y.is_shared()) {
        return Err("it does not support an array of pointers beside a shared factor".into());
    }
    let Limits { local_memory, max_group_size, .. } = device.limits;
    let mut tilings: Vec<_> =
        Shape::all(product, device).map(|shape| Packed::new(product, device, shape)).collect();
    // If padding changes nothing, the padded tiling equals the one before it.
    tilings.dedup();
    tilings.retain(|packed| packed.local_bytes <= local_memory);
    if tilings.is_empty() {
        return Err(format!(
            "one product does not fit in {local_memory} bytes of local memory and {max_group_size} work-items"
        ));
    }
    Ok(tilings)
}

impl Packed {
    /// The work-items that copy one matrix of an indirect operand, as `kernels/blas/indirect_stage.h` describes. Their
    /// number divides the group's, and is the largest of those that leave the fewest idle.
    fn team_size(&self, staging: &Staging) -> usize {
        let &Self { items, group_size, .. } = self;
        let min = staging.packets.clamp(1, MIN_TEAM_SIZE);
        let sizes = (min..=group_size).rev().filter(|&size| group_size.is_multiple_of(size));
        let iterations =
            |&size: &usize| items.div_ceil(group_size / size) * staging.packets.div_ceil(size);
        sizes.min_by_key(iterations).unwrap_or(group_size)
    }

    fn new(product: &Product, device: &Hardware, shape: Shape) -> Self {
        let Shape { micro_tile, items, folds, rounds, is_double_buffered, .. } = shape;
        let [x, y, c] = [0, 1, 2].map(|index| Staging::new(product, index, shape, device));

        // Shared factors come first. The results start after them, and overwrite the other factors.
        let y_bytes = if product.alias == Alias::YIsX { 0 } else { y.bytes };
        let shared_bytes = usize::from(x.is_shared) * x.bytes + usize::from(y.is_shared) * y_bytes;
        let starts = match product.alias {
            Alias::YIsX => [0, 0, shared_bytes],
            _ if y.is_shared => [y.bytes, 0, shared_bytes],
            _ => [0, x.bytes, shared_bytes],
        };
        let buffer = (x.bytes + y_bytes - shared_bytes).max(c.bytes);
        let second_buffer = if is_double_buffered { buffer } else { 0 };

        // A vector read must stay within one work-item's rows or, along k, within one unrolled step.
        let depth_step = depth_step(product, micro_tile);
        let [x, y] = [(x, micro_tile[0]), (y, micro_tile[1])].map(|(staging, rows)| {
            let within = if staging.lines_are_cols { rows } else { depth_step };
            Staging { read_width: power_of_two_in(within, staging.read_width), ..staging }
        });
        let [m, n, _] = product.sizes();
        let threads = ThreadMap {
            micro_tile,
            items: [(folds[0] * m).div_ceil(micro_tile[0]), (folds[1] * n).div_ceil(micro_tile[1])],
            vectors: [x, y]
                .map(|staging| if staging.lines_are_cols { staging.read_width } else { 1 }),
        };
        let busy = (items / (folds[0] * folds[1]) * threads.thread_count()).div_ceil(rounds);
        let padded = busy.next_multiple_of(device.arch.simd_width);
        let offsets_at = shared_bytes + buffer + second_buffer;
        let offsets = if product.has_indirect_operand() { 3 * items } else { 0 };
        Self {
            items,
            group_size: padded.min(device.limits.max_group_size),
            rounds,
            folds,
            threads,
            stagings: [x, y, c],
            starts,
            second_buffer,
            offsets_at,
            local_bytes: offsets_at + offsets * size_of::<i64>(),
            passes: (8 * shared_bytes)
                .div_ceil(buffer)
                .clamp(if is_double_buffered { 8 } else { 2 }, 32),
            filling_groups: FILLING_GROUPS * device.limits.compute_units,
        }
    }
}

/// How far the loop along k is unrolled: enough to read whole packets, without bloating the code.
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
        self.threads.define(&mut source);
        source.define("", "ITEMS", self.items as i64);
        source.define("", "FOLD_ROWS", self.folds[0] as i64);
        source.define("", "FOLD_COLS", self.folds[1] as i64);
        source.define("", "SECOND_BUFFER", self.second_buffer as i64);
        source.define("", "ROUNDS", self.rounds as i64);
        source.define("", "DEPTH_STEP", depth_step(product, self.threads.micro_tile) as i64);
        for ((staging, prefix), start) in self.stagings.iter().zip(PREFIXES).zip(self.starts) {
            staging.define(&mut source, prefix, start);
        }
        if product.has_indirect_operand() {
            source.define("", "OFFSETS_AT", self.offsets_at as i64);
            for (staging, prefix) in self.stagings.iter().zip(PREFIXES) {
                source.define(prefix, "TEAM_SIZE", self.team_size(staging) as i64);
            }
        }
        source
    }

    fn groups(&self, _: &Product, count: usize) -> usize {
        let sets = count.div_ceil(self.items);
        if !self.stagings.iter().any(|staging| staging.is_shared) {
            return sets;
        }
        sets.div_ceil(self.passes).max(sets.min(self.filling_groups)).min(MAX_GROUPS)
    }
}

impl fmt::Display for Packed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { items, group_size, rounds, local_bytes, .. }, [rows, cols]) =
            (self, self.threads.micro_tile);
        let [x, y, c] = self.stagings.map(|staging| staging.width);
        let buffers = if self.second_buffer > 0 { ", double-buffered" } else { "" };
        let folded = if self.folds == [1, 1] { "" } else { " folded into one" };
        write!(
            f,
            "{items} matrices{folded} to a group of {group_size}, {rounds} of {rows}×{cols} accumulators to a work-item, \
             packets of {x}, {y} and {c}, {local_bytes} bytes of local memory{buffers}"
        )
    }
}
