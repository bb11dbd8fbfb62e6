//! The fitted weights of the tensor path's model.

use crate::plan::search::weights;

weights! {
    /// They are fitted so that the first tiling is fast. They rank well, but overstate the time.
    pub(in crate::plan::blas) struct Weights {
        /// A scheduler's cycles for one `mma.sync` in `f64`.
        per_f64_atom: 32.0,
        /// The same in any other type.
        per_atom: 7.27,
        /// A scheduler's cycles for one atom of a `wgmma`.
        per_wgmma_atom: 4.0,
        /// The slowdown of `mma.sync` if no other group fills a warp's stalls.
        lone_warp_loss: 0.221,
        /// The slowdown of tensor cores if a group's warps do not divide evenly among the schedulers.
        imbalance_loss: 0.106,

        /// A warp's fixed instructions in each step with `cp.async`.
        per_step: 38.8,
        /// The same with TMA.
        per_tma_step: 98.1,
        /// The instructions for one `cp.async`.
        per_copy: 11.3,
        /// The instructions for each pass of local memory that reads fragments.
        per_read: 0.422,
        /// The further instructions for such a pass if `f32` is widened to `f64`.
        per_widening: 0.463,
        /// A warp's fixed instructions in the epilogue.
        per_tile: 58.3,
        /// The epilogue's instructions for each real or imaginary part of an accumulator.
        per_result_part: 7.18,
        /// The epilogue's instructions for each packet that it stores.
        per_packet: 2.32,

        /// The cycles that a group waits for its first panels.
        start_wait: 1860.0,
        /// The further cycles of that wait with TMA.
        tma_start_wait: 1040.0,
        /// The latency in cycles of a later panel's copy.
        copy_wait: 3020.0,
        /// The cycles to load a panel on a symmetric or Hermitian factor's diagonal, through registers.
        diagonal_wait: 5340.0,
        /// The cycles at each step's barrier.
        barrier_wait: 117.0,
        /// The latency in cycles of each instruction of the main loop.
        step_instruction_wait: 3.39,
        /// The latency in cycles of each instruction of the epilogue.
        store_instruction_wait: 4.81,

        /// The cycles to read a line of L2 by `cp.async`.
        per_line: 1.93,
        /// The same by TMA.
        per_tma_line: 1.63,
        /// The further cycles for a line if `cp.async`'s 16-byte packets start within a sector.
        per_split_line: 1.0,
        /// The same by TMA.
        per_split_tma_line: 1.2,
        /// The cycles to write a sector of L2.
        per_stored_sector: 2.32,
        /// The fraction of L2 that retains data while other data streams through it.
        l2_retained_share: 0.305176,
        /// A batch that is smaller than this fraction of L2 is likely to be there already.
        cached_batch_share: 0.572204,
        /// How many times faster such a batch is loaded.
        cached_speedup: 2.0,

        /// The fraction of global memory's bandwidth that the kernel achieves.
        memory_efficiency: 0.921429,
        /// The slowdown of global memory if only one group is resident.
        lone_group_loss: 0.025,
        /// The slowdown of global memory for each factor with misaligned lines.
        misaligned_loss: 0.0298,
        /// The slowdown for copies of under 16 bytes, which pass through L1, if local memory leaves no L1.
        narrow_copy_loss: 0.27,
        /// The slowdown for each factor whose TMA boxes start within a sector.
        split_tma_loss: 0.012,

        /// The fraction of the time of issue and local memory that is added even if they are not the
        /// bottleneck. They still delay it at times, and they draw power, which lowers the clock.
        instruction_overhead: 0.0451,
        /// The same for the time of L2.
        l2_overhead: 0.242,
        /// The same for a group's stalls.
        stall_overhead: 0.0454,
    }
}
