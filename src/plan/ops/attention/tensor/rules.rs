//! Heuristics for when attention uses tensor cores, and with which tiling. They were derived from timings on an
//! H100.

use itertools::iproduct;

use super::super::decode;
use super::super::sequences::{Pass, Sequences};
use super::{BLOCK, FACTOR_BYTES, Problem, Tensor};
use crate::plan::hardware::WGMMA_WARPS;
use crate::plan::ops::builder::{Builder, distinct};
use crate::plan::search::power_of_two_in;
use crate::problem::ops::{PACKET_BYTES, Place};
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
/// The persistent kernel needs this many keys, and this share of the rows that it computes must exist.
const MIN_SPECIALIZED_KEYS: usize = 256;
const MIN_USEFUL_ROWS: f64 = 0.85;

/// The operand numbers of Q, K, V and the result's gradient.
const FACTORS: [usize; 4] = [0, 1, 2, 7];

/// Whether each row of a mask is contiguous and starts at a multiple of a packet.
fn has_aligned_rows(mask: &Place) -> bool {
    let (per_packet, others) = (PACKET_BYTES / mask.dtype.size(), &mask.axes()[..mask.rank() - 1]);
    mask.back(1).stride() == 1
        && mask.offset.is_multiple_of(per_packet)
        && others
            .iter()
            .all(|axis| axis.len < 2 || axis.stride().unsigned_abs().is_multiple_of(per_packet))
}

/// `first`, then the `others`.
fn preferring<const N: usize>(first: usize, others: [usize; N]) -> Vec<usize> {
    distinct([first].into_iter().chain(others))
}

impl Problem {
    fn new(sequences: &Sequences, pass: Pass<'_>) -> Result<Option<Self>> {
        let factor = match sequences.dtype() {
            // bf16 holds any i8 exactly, and has the range for a weight times the scale of V.
            DType::BF16 | DType::I8 => DType::BF16,
            DType::F16 if sequences.scales.is_none() => DType::F16,
            _ => return Ok(None),
        };
        let head_dims = sequences.head_dims();
        let (gradients, blocks) =
            (pass.gradients(), head_dims.map(|head_dim| head_dim.div_ceil(BLOCK)));
        if !head_dims.iter().all(|head_dim| (1..=MAX_HEAD_DIM).contains(head_dim))
            || gradients.is_some_and(|it| it.d_out.dtype != factor)
        {
            return Ok(None);
        }
        let mut space = sequences.space(1, pass)?;
        let longest = space.max_vec_len(PACKET_BYTES / FACTOR_BYTES);
        // `cp.async` needs full, aligned vectors of at least four bytes.
        let whole = power_of_two_in(head_dims[0] | head_dims[1], longest);
        space.set_vec_len(whole);
        let uses_cp_async = whole > 1
            && factor == sequences.dtype()
            && FACTORS[..3 + gradients.iter().len()]
                .iter()
                .all(|&operand| space.is_aligned(operand));
        let staged_mask =
            sequences.mask.filter(|mask| mask.dtype != DType::F64 && has_aligned_rows(mask));
        Ok(Some(Self {
            factor,
            head_dims: blocks,
            accumulated_blocks: blocks
                .into_iter()
                .zip(pass.accumulates())
                .filter(|it| it.1)
                .map(|it| it.0)
                .sum(),
            is_backward: gradients.is_some(),
            owns_keys: pass.owns_keys(),
            vec_len: if uses_cp_async { whole } else { longest },
            is_plain: sequences.mask.or(sequences.seeds).is_none()
                && sequences.scales.is_none()
                && sequences.soft_cap.is_none(),
            uses_cp_async,
            staged_mask_bytes: staged_mask.map(|mask| mask.dtype.size()),
        }))
    }

    /// The lines of a sequence that its tiles own and that they stream, in blocks.
    fn blocks_of(&self, sequences: &Sequences) -> [usize; 2] {
        let [rows, keys] =
            [sequences.rows(), sequences.keys()].map(|len| len.div_ceil(BLOCK).max(1));
        if self.owns_keys { [keys, rows] } else { [rows, keys] }
    }
}

impl Tensor {
    /// Whether the sequences are long enough for this to beat the packed path.
    pub(in super::super) fn suits(&self, sequences: &Sequences) -> bool {
        let longest_packed = if self.problem.uses_cp_async { BLOCK / 2 } else { BLOCK };
        sequences.rows().max(sequences.keys()) > longest_packed
    }
}

impl Builder<'_> {
    /// The candidates, best first.
    pub(in super::super) fn tensor_attentions(
        &self,
        sequences: &Sequences,
        pass: Pass<'_>,
    ) -> Result<Vec<Tensor>> {
        let (device, limits) = (self.device, &self.limits);
        let Some(problem) = Problem::new(sequences, pass)?.filter(|_| limits.has_tensor_cores())
        else {
            return Ok(Vec::new());
        };
        let best = if problem.is_backward {
            best_backward_mma(problem)
        } else {
            self.best_mma(sequences, problem)
        };
        let mut tilings = variants(best, sequences);
        // A group that is alone on its multiprocessor leaves it idle at every barrier.
        tilings.sort_by_key(|tensor| tensor.resident(device) < 2);
        let [owned, streamed] = problem.blocks_of(sequences);
        let one_step = if problem.is_backward { WGMMA_BLOCKS - 1 } else { ONE_STEP_BLOCKS };
        let at = if owned > WARPS / 2 && streamed > one_step { 0 } else { tilings.len() };
        tilings.splice(at..at, self.wgmma_tilings(sequences, pass, problem));
        Ok(distinct(
            tilings.into_iter().filter(|tensor| tensor.has_kernel() && tensor.fits(device)),
        ))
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
        best.suits(sequences)
    }

    fn fills(&self, groups: usize) -> bool {
        groups >= self.limits.compute_units
    }

    /// The preferred `mma.sync` tiling of the forward pass, which may not fit the device.
    fn best_mma(&self, sequences: &Sequences, problem: Problem) -> Tensor {
        let ([rows, keys], is_small_head) =
            (problem.blocks_of(sequences), problem.max_head_blocks() <= SMALL_HEAD);
        let tall = Tensor {
            tiles: 1,
            warps: WARPS,
            warpgroup: 1,
            row_blocks: 2,
            step_blocks: if is_small_head { 4 } else { 2 },
            stages: if is_small_head { 2 } else { 3 },
            q_in_registers: is_small_head,
            is_specialized: false,
            problem,
        };
        let tall_tiles = sequences.count() * sequences.rows().div_ceil(tall.lines());
        if keys <= ONE_STEP_BLOCKS {
            let warps = if rows <= ONE_STEP_BLOCKS { rows } else { WARPS };
            let row_blocks = if problem.max_head_blocks() <= SMALL_HEAD / 2 { 2 } else { 1 };
            Tensor { warps, row_blocks, step_blocks: keys, ..tall }
        } else if rows == 1 {
            let stages = if self.fills(tall_tiles / (SATURATING_WARPS + 1)) { 2 } else { 3 };
            Tensor { step_blocks: 2, stages, q_in_registers: true, ..tall }
        } else if keys <= 2 * ONE_STEP_BLOCKS && problem.max_head_blocks() <= SMALL_HEAD / 2 {
            // There is so little arithmetic that it pays to prefetch most of the keys at the start.
            let row_blocks = if sequences.causal.is_some() { 1 } else { 2 };
            Tensor { row_blocks, step_blocks: 2, stages: 3, ..tall }
        } else if rows > WARPS && problem.is_plain && self.fills(tall_tiles) {
            tall
        } else {
            Tensor { row_blocks: 1, step_blocks: 4, stages: 2, q_in_registers: true, ..tall }
        }
    }

    /// The `wgmma` tilings, best first.
    fn wgmma_tilings(
        &self,
        sequences: &Sequences,
        pass: Pass<'_>,
        problem: Problem,
    ) -> Vec<Tensor> {
        let is_whole_tiles =
            problem.head_dims.iter().all(|head_dim| head_dim.is_multiple_of(WGMMA_BLOCKS));
        if !self.device.has_wgmma() || !is_whole_tiles {
            return Vec::new();
        }
        // Two warpgroups per tile halve the loads of K and V, which matters for large heads.
        let [rows, keys] = problem.blocks_of(sequences);
        let pairs_up = problem.max_head_blocks() > SMALL_HEAD
            && rows > WGMMA_WARPS
            && self.fills(sequences.count() * rows.div_ceil(2 * WGMMA_WARPS));
        let warpgroups = if pairs_up { [2, 1] } else { [1, 2] };
        let shaped = |(step_blocks, stages, warpgroups): (usize, usize, usize)| Tensor {
            tiles: 1,
            warps: warpgroups * WGMMA_WARPS,
            warpgroup: WGMMA_WARPS,
            row_blocks: 1,
            step_blocks,
            stages: if keys <= step_blocks { 1 } else { stages },
            q_in_registers: false,
            is_specialized: false,
            problem,
        };
        let plain = iproduct!([WGMMA_BLOCKS, 2 * WGMMA_BLOCKS], [2, 3], warpgroups).map(shaped);
        let mut tilings: Vec<_> = plain.collect();
        // A small head has more softmax for each product, which takes more consumers to hide. They have fewer
        // registers each, and so take shorter steps.
        let (consumers, step_blocks) = match problem.max_head_blocks() {
            ..=SMALL_HEAD => (4, WGMMA_BLOCKS),
            _ => (2, 2 * WGMMA_BLOCKS),
        };
        let one = shaped((step_blocks, consumers, consumers));
        let specialized = Tensor { stages: consumers, is_specialized: true, ..one };
        if matches!(pass, Pass::Forward(to) if specialized.can_specialize(sequences, to)) {
            let wins = self.suits_specialization(sequences, &specialized);
            tilings.insert(if wins { 0 } else { tilings.len() }, specialized);
        }
        tilings
    }

    /// Whether the persistent kernel is expected to win. Its tiles are large, and are divided among the groups in
    /// advance, so it needs enough of them to waste few rows.
    fn suits_specialization(&self, sequences: &Sequences, specialized: &Tensor) -> bool {
        let (queries, lines) = (sequences.queries(), specialized.lines());
        // Under a causal mask, groups take tiles in pairs, and half of the work on the diagonal is wasted.
        let (together, min_keys) = match sequences.causal {
            Some(_) => (2, 4 * lines),
            None => (1, MIN_SPECIALIZED_KEYS),
        };
        let heads = sequences.count() * sequences.gqa_ratio();
        let round = together * self.limits.compute_units;
        let computed_rows = (heads * queries.div_ceil(lines)).next_multiple_of(round) * lines;
        !sequences.has_window()
            && sequences.keys() >= min_keys
            && (heads * queries) as f64 >= MIN_USEFUL_ROWS * computed_rows as f64
    }
}

/// The preferred `mma.sync` tiling of a backward pass, before it is cut down to the sequence.
fn best_backward_mma(problem: Problem) -> Tensor {
    let step_blocks = if problem.accumulated_blocks <= 2 * SMALL_HEAD { 4 } else { 2 };
    Tensor {
        tiles: 1,
        warps: WARPS,
        warpgroup: 1,
        row_blocks: 1,
        step_blocks,
        stages: 2,
        q_in_registers: false,
        is_specialized: false,
        problem,
    }
}

/// `best` and its neighbours. The later parameters vary first, so they are the first to change if `best` does not
/// fit.
fn variants(best: Tensor, sequences: &Sequences) -> Vec<Tensor> {
    let [rows, keys] = best.problem.blocks_of(sequences);
    let shapes = iproduct!(
        preferring(best.warps, [WARPS, WARPS / 2]),
        preferring(best.step_blocks, [4, 2, 8, 1]),
        preferring(best.row_blocks, [1, 2]),
        preferring(best.stages, [2, 3]),
        [best.q_in_registers, !best.q_in_registers]
    );
    let shaped = shapes.map(|(warps, step_blocks, row_blocks, stages, q_in_registers)| {
        let (row_blocks, is_one_step) = (row_blocks.min(rows), keys <= step_blocks);
        let warps = warps.min(rows.div_ceil(row_blocks));
        Tensor {
            tiles: if warps == 1 && is_one_step { TILES_PER_GROUP } else { 1 },
            warps,
            row_blocks,
            step_blocks: step_blocks.min(keys),
            stages: if is_one_step { 1 } else { stages },
            q_in_registers: q_in_registers && !is_one_step,
            ..best
        }
    });
    shaped.collect()
}
