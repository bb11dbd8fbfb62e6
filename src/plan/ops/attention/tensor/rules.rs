//! Heuristics for when attention uses tensor cores, and with which tiling. They were derived from timings on an
//! H100.

use itertools::iproduct;

use super::super::{Destination, Sequences, decode};
use super::{BLOCK, FACTOR_BYTES, Problem, Tensor};
use crate::plan::hardware::WGMMA_WARPS;
use crate::plan::ops::builder::{Builder, distinct};
use crate::plan::search::power_of_two_in;
use crate::problem::ops::PACKET_BYTES;
use crate::{DType, Result};

/// The accumulators of a larger head would not fit in registers.
const MAX_HEAD_DIM: usize = 256;
/// The warps of a typical `mma.sync` tile.
const WARPS: usize = 4;
/// The blocks that one `wgmma` covers along each side.
const WGMMA_BLOCKS: usize = 4;
/// A sequence of up to this many blocks of keys is best done in a single step.
const ONE_STEP_BLOCKS: usize = 6;
/// A head of up to this many blocks leaves enough registers for steps of four blocks of keys.
const SMALL_HEAD: usize = 4;
/// How many tiles share a group, when each is one warp and one step.
const TILES_PER_GROUP: usize = 2;
/// The warps that each multiprocessor needs to stream keys at full memory bandwidth.
const SATURATING_WARPS: usize = 3;

/// A sequence's rows and keys, in blocks.
fn blocks_of(sequences: &Sequences) -> [usize; 2] {
    [sequences.rows(), sequences.keys()].map(|len| len.div_ceil(BLOCK).max(1))
}

/// `first`, then the `others`.
fn preferring<const N: usize>(first: usize, others: [usize; N]) -> Vec<usize> {
    distinct([first].into_iter().chain(others))
}

impl Problem {
    fn new(sequences: &Sequences, to: &Destination<'_>) -> Result<Option<Self>> {
        let factor = match sequences.dtype() {
            // bf16 holds any i8 exactly, and has the range for a weight times the scale of V.
            DType::BF16 | DType::I8 => DType::BF16,
            DType::F16 if sequences.scales.is_none() => DType::F16,
            _ => return Ok(None),
        };
        let head_dims = sequences.head_dims();
        if !head_dims.iter().all(|head_dim| (1..=MAX_HEAD_DIM).contains(head_dim)) {
            return Ok(None);
        }
        let mut space = sequences.space(sequences.gqa_ratio(), 1, to)?;
        let longest = space.max_vec_len(PACKET_BYTES / FACTOR_BYTES);
        // `cp.async` needs full, aligned vectors of at least four bytes.
        let whole = power_of_two_in(head_dims[0] | head_dims[1], longest);
        space.set_vec_len(whole);
        let uses_cp_async = whole > 1
            && factor == sequences.dtype()
            && (0..sequences.qkv.len()).all(|operand| space.is_aligned(operand));
        Ok(Some(Self {
            factor,
            head_dims: head_dims.map(|head_dim| head_dim.div_ceil(BLOCK)),
            vec_len: if uses_cp_async { whole } else { longest },
            is_plain: sequences.mask.is_none() && sequences.scales.is_none(),
            uses_cp_async,
        }))
    }
}

impl Builder<'_> {
    /// The candidates, best first.
    pub(in super::super) fn tensor_attentions(
        &self,
        sequences: &Sequences,
        to: &Destination<'_>,
    ) -> Result<Vec<Tensor>> {
        let (device, limits) = (self.device, &self.limits);
        let Some(problem) = Problem::new(sequences, to)?.filter(|_| limits.has_tensor_cores())
        else {
            return Ok(Vec::new());
        };
        let mut tilings = variants(self.best_mma(sequences, problem), sequences);
        // A group that is alone on its multiprocessor leaves it idle at every barrier.
        tilings.sort_by_key(|tensor| tensor.resident(device) < 2);
        let [rows, keys] = blocks_of(sequences);
        let at = if rows > WARPS / 2 && keys > ONE_STEP_BLOCKS { 0 } else { tilings.len() };
        tilings.splice(at..at, self.wgmma_tilings(sequences, problem));
        Ok(distinct(tilings.into_iter().filter(|tensor| tensor.fits(device))))
    }

    /// Whether `best` is expected to beat the other paths.
    pub(in super::super) fn suits_tensor_cores(
        &self,
        sequences: &Sequences,
        best: &Tensor,
    ) -> bool {
        if decode::suits(sequences) {
            return best.problem.uses_cp_async && self.fills(sequences.count() / SATURATING_WARPS);
        }
        let longest_packed = if best.problem.uses_cp_async { BLOCK / 2 } else { BLOCK };
        sequences.rows().max(sequences.keys()) > longest_packed
    }

    fn fills(&self, groups: usize) -> bool {
        groups >= self.limits.compute_units
    }

    /// The preferred `mma.sync` tiling, which may not fit the device.
    fn best_mma(&self, sequences: &Sequences, problem: Problem) -> Tensor {
        let ([rows, keys], is_small_head) =
            (blocks_of(sequences), problem.max_head_blocks() <= SMALL_HEAD);
        let tall = Tensor {
            tiles: 1,
            warps: WARPS,
            warpgroup: 1,
            row_blocks: 2,
            key_blocks: if is_small_head { 4 } else { 2 },
            stages: if is_small_head { 2 } else { 3 },
            q_in_registers: is_small_head,
            problem,
        };
        let tall_tiles = sequences.count() * sequences.rows().div_ceil(tall.rows());
        if keys <= ONE_STEP_BLOCKS {
            let warps = if rows <= ONE_STEP_BLOCKS { rows } else { WARPS };
            let row_blocks = if problem.max_head_blocks() <= SMALL_HEAD / 2 { 2 } else { 1 };
            Tensor { warps, row_blocks, key_blocks: keys, ..tall }
        } else if rows == 1 {
            let stages = if self.fills(tall_tiles / (SATURATING_WARPS + 1)) { 2 } else { 3 };
            Tensor { key_blocks: 2, stages, q_in_registers: true, ..tall }
        } else if keys <= 2 * ONE_STEP_BLOCKS && problem.max_head_blocks() <= SMALL_HEAD / 2 {
            // There is so little arithmetic that it pays to prefetch most of the keys at the start.
            let row_blocks = if sequences.causal.is_some() { 1 } else { 2 };
            Tensor { row_blocks, key_blocks: 2, stages: 3, ..tall }
        } else if rows > WARPS && problem.is_plain && self.fills(tall_tiles) {
            tall
        } else {
            Tensor { row_blocks: 1, key_blocks: 4, stages: 2, q_in_registers: true, ..tall }
        }
    }

    /// The `wgmma` tilings, best first.
    fn wgmma_tilings(&self, sequences: &Sequences, problem: Problem) -> Vec<Tensor> {
        let is_whole_tiles =
            problem.head_dims.iter().all(|head_dim| head_dim.is_multiple_of(WGMMA_BLOCKS));
        if !self.device.has_wgmma() || !is_whole_tiles {
            return Vec::new();
        }
        // Two warpgroups per tile halve the loads of K and V, which matters for large heads.
        let [rows, keys] = blocks_of(sequences);
        let pairs_up = problem.max_head_blocks() > SMALL_HEAD
            && rows > WGMMA_WARPS
            && self.fills(sequences.count() * rows.div_ceil(2 * WGMMA_WARPS));
        let warpgroups = if pairs_up { [2, 1] } else { [1, 2] };
        let shaped = |(key_blocks, stages, warpgroups): (usize, usize, usize)| Tensor {
            tiles: 1,
            warps: warpgroups * WGMMA_WARPS,
            warpgroup: WGMMA_WARPS,
            row_blocks: 1,
            key_blocks,
            stages: if keys <= key_blocks { 1 } else { stages },
            q_in_registers: false,
            problem,
        };
        iproduct!([WGMMA_BLOCKS, 2 * WGMMA_BLOCKS], [2, 3], warpgroups).map(shaped).collect()
    }
}

/// `best` and its neighbours. The later parameters vary first, so they are the first to change if `best` does not
/// fit.
fn variants(best: Tensor, sequences: &Sequences) -> Vec<Tensor> {
    let [rows, keys] = blocks_of(sequences);
    let shapes = iproduct!(
        preferring(best.warps, [WARPS, WARPS / 2]),
        preferring(best.key_blocks, [4, 2, 8, 1]),
        preferring(best.row_blocks, [1, 2]),
        preferring(best.stages, [2, 3]),
        [best.q_in_registers, !best.q_in_registers]
    );
    let shaped = shapes.map(|(warps, key_blocks, row_blocks, stages, q_in_registers)| {
        let (row_blocks, is_one_step) = (row_blocks.min(rows), keys <= key_blocks);
        let warps = warps.min(rows.div_ceil(row_blocks));
        Tensor {
            tiles: if warps == 1 && is_one_step { TILES_PER_GROUP } else { 1 },
            warps,
            row_blocks,
            key_blocks: key_blocks.min(keys),
            stages: if is_one_step { 1 } else { stages },
            q_in_registers: q_in_registers && !is_one_step,
            ..best
        }
    });
    shaped.collect()
}
