//! A model of a packed kernel's time, which ranks its tilings.
//!
//! A multiprocessor has several resources that work at once, and the busiest sets the pace. The
//! constants are an H100's, fitted to timings from `manymat bench --implementations`.

use super::Packed;
use crate::Limits;
use crate::plan::blas::count::{
    CACHE_BYTES_PER_CYCLE, LONE_CYCLES_PER_INSTRUCTION, TRIP_CYCLES, cycles_of_groups,
};
use crate::plan::blas::problem::Product;
use crate::plan::blas::tiled::DEEPEST;
use crate::plan::hardware::{self, LOCKSTEP, RESERVED_LOCAL_BYTES, local_memory_per_unit, passes};
use crate::plan::search::bottleneck;

const SCHEDULERS: f64 = hardware::SCHEDULERS as f64;

/// What global memory gives one multiprocessor in a cycle.
const BYTES_PER_CYCLE: f64 = 11.7;
/// What a padded line or matrix costs in bytes, by breaking a run of packets.
const BYTES_PER_BREAK: f64 = 8.6;
const GROUP_START_CYCLES: f64 = 150.0;
/// Instructions, for a read of local memory, for each part of a sum on its way out, and for a packet.
const PER_READ: f64 = 1.2;
const PER_PART: f64 = 10.0;
const PER_PACKET: f64 = 4.2;
/// The share of its loads' time that a group waits, with one buffer and with two.
const EXPOSED_LOADS: [f64; 2] = [0.71, 0.27];
/// The multiprocessors to a product from which spreading it can pay.
const MIN_SPREAD: usize = 4;

/// What one product moves through global memory.
#[derive(Default)]
struct Traffic {
    bytes: f64,
    packets: f64,
    breaks: f64,
}

fn traffic(packed: &Packed, product: &Product) -> Traffic {
    let (mut traffic, types) = (Traffic::default(), product.types);
    for (index, staging) in
        packed.stagings.iter().enumerate().filter(|(_, staging)| !staging.is_shared)
    {
        let (bytes, operand) = (product.bytes_per_item()[index], product.operands()[index]);
        let elements = (bytes / if index == 2 { types.output } else { types.input }.size()) as f64;
        let (line, matrix) = (operand.line_axes()[0].len, operand.rows * operand.cols);
        traffic.bytes += bytes as f64;
        traffic.packets += elements / staging.width as f64;
        if staging.item_pitch > matrix {
            traffic.breaks +=
                elements / if staging.line_pitch > line { line } else { matrix } as f64;
        }
    }
    traffic
}

/// The groups that share a multiprocessor, and hide each other's waits.
fn resident_groups(packed: &Packed, product: &Product, limits: &Limits) -> f64 {
    let [rows, cols] = packed.seating.per_item;
    let registers =
        32 + product.types.number.size() / 4 * (packed.rounds * rows * cols + 3 * (rows + cols));
    let by_memory = local_memory_per_unit(limits) / (packed.local_bytes + RESERVED_LOCAL_BYTES);
    by_memory.min(2048.min(65536 / registers) / packed.group_size).clamp(1, 32) as f64
}

/// Whether the products are too few for a multiprocessor each, and so large that tiles spread over the idle
/// ones end sooner, despite a trip to memory for each panel.
pub(super) fn is_better_spread(product: &Product, limits: &Limits) -> bool {
    let multiplying = product.arithmetic() as f64 / (SCHEDULERS * LOCKSTEP as f64);
    let moving = product.bytes(1) as f64 / CACHE_BYTES_PER_CYCLE;
    let trips = product.sizes()[2].div_ceil(DEEPEST) + 1;
    product.usual_count() * MIN_SPREAD <= limits.compute_units
        && multiplying + moving > trips as f64 * TRIP_CYCLES
}

/// Estimated cycles for the usual count of products.
pub(super) fn cycles(packed: &Packed, product: &Product, limits: &Limits) -> f64 {
    let (number, k, items) = (product.types.number, product.sizes()[2] as f64, packed.items as f64);
    let ([rows, cols], [x, y, _]) =
        (packed.seating.per_item.map(|side| side as f64), packed.stagings);
    let (parts, is_double) =
        (if number.is_complex() { 2.0 } else { 1.0 }, number.real().size() == 8);
    let tiles = packed.items / (packed.folds[0] * packed.folds[1]) * packed.seating.seats();
    let subgroups = tiles.div_ceil(LOCKSTEP) as f64 / items;
    let Traffic { bytes, packets, breaks } = traffic(packed, product);
    let memory = (bytes + BYTES_PER_BREAK * breaks) / BYTES_PER_CYCLE;

    let reads = [rows * k / x.read_width as f64, cols * k / y.read_width as f64];
    let passes = reads[0] * read_passes(packed, product, 0)
        + reads[1] * read_passes(packed, product, 1)
        + rows * cols * write_passes(packed, product);
    let local = 0.9 * subgroups * passes;

    let multiply_adds = rows * cols * k * parts * parts * if is_double { 1.73 } else { 1.0 };
    let instructions =
        multiply_adds + PER_READ * (reads[0] + reads[1]) + PER_PART * rows * cols * parts;
    let issue = (subgroups * instructions + PER_PACKET * packets / LOCKSTEP as f64) / SCHEDULERS;
    // Issue suffers from subgroups that load the schedulers unevenly, from few of them, and from the
    // registers of large tiles.
    let in_group = packed.group_size.div_ceil(LOCKSTEP) as f64;
    let unevenness = if in_group > 2.0 {
        (in_group / SCHEDULERS).ceil() * SCHEDULERS / in_group - 1.0
    } else {
        0.0
    };
    let busy = issue
        * (1.0 + 0.35 * unevenness)
        * (1.0 + 0.14 / in_group)
        * (1.0 + 0.3 * rows * cols * number.size() as f64 / 256.0);
    let resident = resident_groups(packed, product, limits);
    let waits =
        (EXPOSED_LOADS[usize::from(packed.second_buffer > 0)] * memory + 0.19 * busy) / resident;

    // Groups that make several passes over much memory end raggedly.
    let tail = if x.is_shared || y.is_shared {
        1.0 + 0.08 * packed.local_bytes as f64 / f64::from(1 << 17)
    } else {
        1.0
    };
    let each = tail * bottleneck([memory, local, busy + waits, GROUP_START_CYCLES / items]);

    let own_packets = packets * items / packed.group_size as f64;
    let own_instructions = packed.rounds as f64 * instructions + PER_PACKET * own_packets;
    let alone = TRIP_CYCLES + LONE_CYCLES_PER_INSTRUCTION * own_instructions;
    let count = product.usual_count() as f64;
    cycles_of_groups((count / items).ceil(), each * items, alone, limits)
}

/// The item, row and column of a work-item's first sum.
fn first_sum(packed: &Packed, product: &Product, lane: usize) -> (usize, [usize; 2]) {
    let (seating, [m, n, _]) = (packed.seating, product.sizes());
    let [down, across] = seating.seat(lane % seating.seats());
    let (row, col) = (down * seating.runs[0], across * seating.runs[1]);
    (
        lane / seating.seats() * packed.folds[0] * packed.folds[1] + row / m + col / n,
        [row % m, col % n],
    )
}

/// The passes that local memory needs for one read of a factor by a subgroup. `factor` is 0 for X.
fn read_passes(packed: &Packed, product: &Product, factor: usize) -> f64 {
    let (staging, size) = (packed.stagings[factor], product.types.input.size());
    let address = |lane| {
        let (item, place) = first_sum(packed, product, lane);
        staging.offset(item, place[factor], 0) * size
    };
    passes(std::array::from_fn(address), staging.read_width * size)
}

/// The same for one write of a sum.
fn write_passes(packed: &Packed, product: &Product) -> f64 {
    let (staging, size) = (packed.stagings[2], product.types.number.size());
    let address = |lane| {
        let (item, [row, col]) = first_sum(packed, product, lane);
        staging.offset(item, row, col) * size
    };
    // Adjacent rows go out together.
    let run = packed.seating.runs[0].min(staging.read_width);
    passes(std::array::from_fn(address), run * size) / run as f64
}
