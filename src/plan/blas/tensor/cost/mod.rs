//! The cost model that ranks the tensor path's tilings.
//!
//! Global memory, L2, local memory, the tensor cores and instruction issue work concurrently. The busiest
//! of them limits a multiprocessor's throughput, unless too few groups are resident to hide latency.

mod traffic;
mod weights;
mod work;

pub(in crate::plan::blas) use self::weights::Weights;
use self::work::Work;
use super::Tensor;
use super::shape::{ATOM, Copies, MISALIGNED, mma_depth};
use crate::DType;
use crate::plan::Hardware;
use crate::plan::blas::Variant;
use crate::plan::blas::problem::{Operand, PACKET_BYTES, Product};
use crate::plan::hardware::MMA_LANES;
use crate::plan::search::bottleneck;

/// A tiling, and all that its estimate depends on.
struct Model<'a> {
    tensor: &'a Tensor,
    product: &'a Product,
    device: &'a Hardware,
    weights: &'a Weights,
    work: Work,
}

impl Tensor {
    /// The estimated cycles for a batch of the usual count.
    pub(in crate::plan::blas) fn cycles(
        &self,
        product: &Product,
        device: &Hardware,
        weights: &Weights,
    ) -> f64 {
        let folded = self.folded(product, product.usual_count());
        let product = folded.as_ref().unwrap_or(product);
        let work = Work::new(self, product, device);
        Model { tensor: self, product, device, weights, work }.cycles()
    }
}

impl Model<'_> {
    /// For one step, the passes of local memory that read the panels, and the warps' `cp.async` instructions.
    fn reads_and_copies(&self) -> [f64; 2] {
        let (shape, product) = (&self.tensor.shape, self.product);
        let size = product.types.input.size();
        let readers = [shape.warps[1] / shape.warps_together(), shape.warps[0]];
        let of = |factor: &Operand, axis: usize| {
            let elements = (shape.tile()[axis] * shape.depth) as f64;
            let (passes, width) = match shape.copy_width(product, factor) {
                MISALIGNED if size == 2 && !factor.lines_are_cols() => (4, PACKET_BYTES / size),
                MISALIGNED => (2, PACKET_BYTES / size),
                width => (1, width),
            };
            let reads = elements * (passes * size * readers[axis]) as f64
                / self.device.arch.bank_row_bytes as f64;
            let copies = elements / (width * MMA_LANES) as f64;
            [reads, if shape.copies == Copies::Tma { 0.0 } else { copies }]
        };
        let (x, y) = (of(&product.x, 0), of(&product.y, 1));
        [x[0] + y[0], x[1] + y[1]]
    }

    fn cycles(&self) -> f64 {
        let Self { tensor: Tensor { shape, multiplied, .. }, product, device, weights, .. } = self;
        let Work { tiles, resident, steps, diagonal_steps, busy, .. } = self.work;
        let types = product.types;
        let uses_tma = shape.copies == Copies::Tma;
        let ([rows, cols], depth) = (shape.tile().map(|side| side as f64), shape.depth as f64);
        let (warps, uses_wgmma) = ((shape.warps[0] * shape.warps[1]) as f64, shape.uses_wgmma);
        let (schedulers, bank_row) =
            (device.arch.schedulers as f64, device.arch.bank_row_bytes as f64);
        let (input_bytes, result_bytes) =
            (types.input.size() as f64, rows * cols * types.output.size() as f64);
        let planes = if types.input.is_complex() { 2.0 } else { 1.0 };

        // The tensor cores.
        let atoms = planes * planes * (shape.atoms[0] * shape.atoms[1]) as f64 * depth
            / mma_depth(*multiplied) as f64;
        let (per_atom, lost) = match (multiplied, uses_wgmma) {
            (_, true) => (weights.per_wgmma_atom, 0.0),
            (DType::F64, _) => (weights.per_f64_atom, weights.lone_warp_loss),
            _ => (weights.per_atom, weights.lone_warp_loss),
        };
        let imbalance =
            if warps > 2.0 && warps % schedulers != 0.0 { weights.imbalance_loss } else { 0.0 };
        let per_scheduler = resident * warps / schedulers;
        let on_busiest = if resident > 2.0 { per_scheduler } else { per_scheduler.ceil() };
        let multiplying = steps * atoms * per_atom * busy * on_busiest / resident
            * (1.0 + imbalance + lost / resident);

        // Local memory.
        let [reads, copies] = self.reads_and_copies();
        let packets = rows * cols / (MMA_LANES * product.c.line_width().min(ATOM[0])) as f64;
        let local = steps * (reads + (rows + cols) * depth * input_bytes / bank_row)
            + 2.0 * (result_bytes / bank_row + packets);

        // Instruction issue.
        let widens = *multiplied == DType::F64 && types.number.real() == DType::F32;
        let per_read = weights.per_read + if widens { weights.per_widening } else { 0.0 };
        let of_fragments = if uses_wgmma { 0.0 } else { per_read * reads / warps + atoms };
        let per_step = if uses_tma { weights.per_tma_step } else { weights.per_step };
        let in_step = per_step + weights.per_copy * copies / warps + of_fragments;
        let parts = planes * rows * cols / MMA_LANES as f64;
        let in_store = weights.per_tile
            + (weights.per_result_part * parts + weights.per_packet * packets) / warps;
        let issue = warps * (steps * in_step + in_store) / schedulers;

        // The latency of one tile, if no other group hides it.
        let multiplying_alone = atoms * per_atom * (warps / schedulers).ceil();
        let step = multiplying_alone
            + if uses_wgmma { 0.0 } else { weights.barrier_wait }
            + if uses_wgmma && uses_tma { 0.0 } else { weights.step_instruction_wait * in_step };
        let in_flight = (shape.lookahead + usize::from(uses_tma)) as f64;
        let first_wait = weights.start_wait + if uses_tma { weights.tma_start_wait } else { 0.0 };
        let (start, stalled) = match shape.persists && tiles > resident {
            true => (0.0, steps),
            false => (first_wait, (steps - shape.lookahead as f64).max(0.0)),
        };
        let latency = start
            + steps * step
            + stalled * (weights.copy_wait / in_flight - step).max(0.0)
            + diagonal_steps * weights.diagonal_wait
            + weights.store_instruction_wait * in_store;

        let (l2, memory) = (self.l2_cycles(), self.memory_cycles());
        let limit = bottleneck([memory.max(l2), multiplying, local.max(issue), latency / resident]);
        let stalls = (latency - steps * multiplying_alone) / resident;
        let overhead = weights.instruction_overhead * (local + issue)
            + weights.l2_overhead * l2
            + weights.stall_overhead * stalls;
        tiles * (limit + overhead)
    }
}
