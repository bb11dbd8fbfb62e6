//! The cost model that ranks the packed path's tilings.
//!
//! Global memory, local memory and instruction issue work concurrently, and the busiest of them limits
//! a multiprocessor's throughput.

use super::Packed;
use crate::plan::Hardware;
use crate::plan::blas::count::cycles_of_groups;
use crate::plan::blas::problem::Product;
use crate::plan::blas::tiled::MAX_DEPTH;
use crate::plan::hardware::Footprint;
use crate::plan::search::{bottleneck, weights};

weights! {
    /// The weights of the packed path's model.
    pub(in crate::plan::blas) struct Weights {
        /// The fraction of global memory's bandwidth that the kernel achieves.
        memory_efficiency: 0.835714,
        /// The bytes of traffic that cost as much as a gap of padding, which interrupts the packets.
        bytes_per_gap: 8.6,
        /// The cycles of one pass of local memory.
        cycles_per_pass: 0.9,
        /// The cycles to start a group.
        group_start_cycles: 150.0,
        /// The cost of a multiply-add in `f64`, relative to one in `f32`.
        per_f64_multiply_add: 1.73,
        /// The instructions for one read of local memory.
        per_read: 1.2,
        /// The epilogue's instructions for each real or imaginary part of an accumulator.
        per_result_part: 10.0,
        /// The instructions to move one packet between global and local memory.
        per_packet: 4.2,
        /// The slowdown of issue if a group's subgroups do not divide evenly among the schedulers.
        imbalance_loss: 0.35,
        /// The slowdown of issue in a group of one subgroup. It shrinks as groups grow.
        small_group_loss: 0.14,
        /// The slowdown of issue from register pressure, for each 256 bytes of accumulators.
        register_loss: 0.3,
        /// The fraction of its loads' time for which a single-buffered group stalls.
        single_buffer_stall: 0.71,
        /// The same for a double-buffered group.
        double_buffer_stall: 0.27,
        /// The fraction of its issue time for which a group stalls.
        issue_stall: 0.19,
        /// The tail effect of persistent groups, for each 128 KiB of their local memory.
        tail_loss: 0.08,
        /// The cycles for each instruction of a subgroup that has a scheduler to itself.
        instruction_latency: 2.0,
    }
}

/// The registers that a work-item needs besides its accumulators and fragments.
const OTHER_REGISTERS: usize = 32;
/// Tiling a product over several multiprocessors can pay if there are at least this many for each.
const MIN_SPREAD: usize = 4;

/// What one product moves through global memory.
#[derive(Default)]
struct Traffic {
    bytes: f64,
    packets: f64,
    /// The lines or matrices that are followed by padding in local memory.
    gaps: f64,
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
            traffic.gaps += elements / if staging.line_pitch > line { line } else { matrix } as f64;
        }
    }
    traffic
}

/// Whether a tiled path should finish sooner, because the products are large and too few to occupy every
/// multiprocessor. That path spreads each product over several, but pays memory's latency for each panel.
pub(super) fn is_better_spread(product: &Product, device: &Hardware) -> bool {
    let multiplying = product.arithmetic() as f64 / device.issue_width() as f64;
    let moving = product.bytes(1) as f64 / device.arch.l2_bytes_per_cycle;
    let round_trips = product.sizes()[2].div_ceil(MAX_DEPTH) + 1;
    product.usual_count() * MIN_SPREAD <= device.limits.compute_units
        && multiplying + moving > round_trips as f64 * device.arch.memory_latency
}

impl Packed {
    /// The estimated cycles for a batch of the usual count.
    pub(in crate::plan::blas) fn cycles(
        &self,
        product: &Product,
        device: &Hardware,
        weights: &Weights,
    ) -> f64 {
        let (number, k, items) =
            (product.types.number, product.sizes()[2] as f64, self.items as f64);
        let ([rows, cols], [x, y, _]) =
            (self.threads.micro_tile.map(|side| side as f64), self.stagings);
        let (lanes, schedulers) = (device.arch.simd_width, device.arch.schedulers as f64);
        let micro_tiles =
            self.items / (self.folds[0] * self.folds[1]) * self.threads.thread_count();
        let subgroups = micro_tiles.div_ceil(lanes) as f64 / items;

        let Traffic { bytes, packets, gaps } = traffic(self, product);
        let bandwidth = weights.memory_efficiency * device.arch.memory_bytes_per_cycle;
        let memory = (bytes + weights.bytes_per_gap * gaps) / bandwidth;

        let reads = [rows * k / x.read_width as f64, cols * k / y.read_width as f64];
        let passes = reads[0] * self.read_passes(product, device, 0)
            + reads[1] * self.read_passes(product, device, 1)
            + rows * cols * self.write_passes(product, device);
        let local = weights.cycles_per_pass * subgroups * passes;

        let parts = if number.is_complex() { 2.0 } else { 1.0 };
        let precision = if number.real().size() == 8 { weights.per_f64_multiply_add } else { 1.0 };
        let instructions = rows * cols * k * parts * parts * precision
            + weights.per_read * (reads[0] + reads[1])
            + weights.per_result_part * rows * cols * parts;
        let in_group = self.group_size.div_ceil(lanes) as f64;
        let imbalance = match in_group > 2.0 {
            true => (in_group / schedulers).ceil() * schedulers / in_group - 1.0,
            false => 0.0,
        };
        let issue = (subgroups * instructions + weights.per_packet * packets / lanes as f64)
            / schedulers
            * (1.0 + weights.imbalance_loss * imbalance)
            * (1.0 + weights.small_group_loss / in_group)
            * (1.0 + weights.register_loss * rows * cols * number.size() as f64 / 256.0);

        // The resident groups hide each other's stalls.
        let load_stall = match self.second_buffer {
            0 => weights.single_buffer_stall,
            _ => weights.double_buffer_stall,
        };
        let resident = device.occupancy(self.footprint(product)).max(1) as f64;
        let stalls = (load_stall * memory + weights.issue_stall * issue) / resident;
        let tail = match x.is_shared || y.is_shared {
            true => 1.0 + weights.tail_loss * self.local_bytes as f64 / f64::from(128 << 10),
            false => 1.0,
        };
        let start = weights.group_start_cycles / items;
        let per_product = tail * bottleneck([memory, local, issue + stalls, start]);

        let own_packets = packets * items / self.group_size as f64;
        let own_instructions = self.rounds as f64 * instructions + weights.per_packet * own_packets;
        let latency = device.arch.memory_latency + weights.instruction_latency * own_instructions;
        let groups = (product.usual_count() as f64 / items).ceil();
        cycles_of_groups(groups, per_product * items, latency, device)
    }

    fn footprint(&self, product: &Product) -> Footprint {
        let [rows, cols] = self.threads.micro_tile;
        let numbers = self.rounds * rows * cols + 3 * (rows + cols);
        let registers = OTHER_REGISTERS + product.types.number.size() / 4 * numbers;
        Footprint { group_size: self.group_size, registers, local_bytes: self.local_bytes }
    }

    /// The item, row and column of a work-item's first accumulator.
    fn first_accumulator(&self, product: &Product, lane: usize) -> (usize, [usize; 2]) {
        let (threads, [m, n, _]) = (self.threads, product.sizes());
        let [down, across] = threads.coordinates(lane % threads.thread_count());
        let (row, col) = (down * threads.vectors[0], across * threads.vectors[1]);
        let first_item = lane / threads.thread_count() * self.folds[0] * self.folds[1];
        (first_item + row / m + col / n, [row % m, col % n])
    }

    /// The passes of local memory for a subgroup's read of a factor, which is 0 for X and 1 for Y.
    fn read_passes(&self, product: &Product, device: &Hardware, factor: usize) -> f64 {
        let (staging, size) = (self.stagings[factor], product.types.input.size());
        device.bank_passes(staging.read_width * size, |lane| {
            let (item, place) = self.first_accumulator(product, lane);
            staging.offset(item, place[factor], 0) * size
        })
    }

    /// The passes of local memory for a subgroup's write of one accumulator from each lane.
    fn write_passes(&self, product: &Product, device: &Hardware) -> f64 {
        let (staging, size) = (self.stagings[2], product.types.number.size());
        // Adjacent rows are written as one vector.
        let vector = self.threads.vectors[0].min(staging.read_width);
        let passes = device.bank_passes(vector * size, |lane| {
            let (item, [row, col]) = self.first_accumulator(product, lane);
            staging.offset(item, row, col) * size
        });
        passes / vector as f64
    }
}
