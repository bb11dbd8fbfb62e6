//! When attention takes tensor cores, and in which tiling. The rules follow an H100's times.

use itertools::iproduct;

use super::super::{Destination, Sequences, decode};
use super::{BLOCK, FACTOR_BYTES, Problem, Tensor};
use crate::plan::ops::builder::{Builder, distinct};
use crate::plan::search::power_of_two_in;
use crate::problem::ops::PACKET_BYTES;
use crate::{DType, Result};

/// The results of a deeper head would not stay in registers.
const DEEPEST: usize = 256;
/// The warps of a usual tile, and those that share one of Hopper's instructions.
const WARPS: usize = 4;
/// The blocks that such an instruction takes of each side.
const SQUARE: usize = 4;
/// The blocks of keys that are best taken in one step.
const SHORT: usize = 6;
/// The blocks of a head that leave registers for a step of four blocks.
const SHALLOW: usize = 4;
/// The sequences of one warp and one step that share a group.
const SHORT_TILES: usize = 2;
/// The warps that a multiprocessor needs to stream keys at the memory's rate.
const FILLING_WARPS: usize = 3;

/// Those of a sequence's rows and of its keys.
fn blocks_of(sequences: &Sequences) -> [usize; 2] {
    [sequences.rows(), sequences.keys()].map(|len| len.div_ceil(BLOCK).max(1))
}

/// `first`, then the `others`.
fn led_by<const N: usize>(first: usize, others: [usize; N]) -> Vec<usize> {
    distinct([first].into_iter().chain(others))
}

impl Problem {
    fn new(sequences: &Sequences, to: &Destination<'_>) -> Result<Option<Self>> {
        let factor = match sequences.dtype() {
            // It holds any i8 exactly, and has the range for a weight times a value's scale.
            DType::BF16 | DType::I8 => DType::BF16,
            DType::F16 if sequences.scales.is_none() => DType::F16,
            _ => return Ok(None),
        };
        let depths = sequences.depths();
        if !depths.iter().all(|depth| (1..=DEEPEST).contains(depth)) {
            return Ok(None);
        }
        let mut frame = sequences.frame(sequences.sharing(), 1, to)?;
        let longest = frame.longest_runs(PACKET_BYTES / FACTOR_BYTES);
        // Copies take whole, aligned runs of at least a word.
        let whole = power_of_two_in(depths[0] | depths[1], longest);
        frame.set_runs(whole);
        let is_copied = whole > 1
            && factor == sequences.dtype()
            && (0..sequences.qkv.len()).all(|operand| frame.is_packed(operand));
        Ok(Some(Self {
            factor,
            depths: depths.map(|depth| depth.div_ceil(BLOCK)),
            run_len: if is_copied { whole } else { longest },
            is_plain: sequences.mask.is_none() && sequences.scales.is_none(),
            is_copied,
        }))
    }
}

impl Builder<'_> {
    /// Best first.
    pub(in super::super) fn tensor_attentions(
        &self,
        sequences: &Sequences,
        to: &Destination<'_>,
    ) -> Result<Vec<Tensor>> {
        let limits = &self.limits;
        let Some(problem) = Problem::new(sequences, to)?.filter(|_| limits.has_tensor_cores())
        else {
            return Ok(Vec::new());
        };
        let mut tilings = variants(self.by_warps(sequences, problem), sequences);
        // A group alone leaves its multiprocessor idle at each barrier.
        tilings.sort_by_key(|tensor| tensor.resident(limits) < 2);
        let [rows, keys] = blocks_of(sequences);
        let at = if rows > WARPS / 2 && keys > SHORT { 0 } else { tilings.len() };
        tilings.splice(at..at, self.by_crews(sequences, problem));
        Ok(distinct(tilings.into_iter().filter(|tensor| tensor.fits(limits))))
    }

    /// Whether `best` should beat the other paths.
    pub(in super::super) fn suits_tensor_cores(
        &self,
        sequences: &Sequences,
        best: &Tensor,
    ) -> bool {
        if decode::suits(sequences) {
            return best.problem.is_copied && self.fills(sequences.count() / FILLING_WARPS);
        }
        let longest_packed = if best.problem.is_copied { BLOCK / 2 } else { BLOCK };
        sequences.rows().max(sequences.keys()) > longest_packed
    }

    fn fills(&self, groups: usize) -> bool {
        groups >= self.limits.compute_units
    }

    /// The best tiling in which warps multiply alone, whether or not it fits.
    fn by_warps(&self, sequences: &Sequences, problem: Problem) -> Tensor {
        let ([rows, keys], is_shallow) = (blocks_of(sequences), problem.deepest() <= SHALLOW);
        let tall = Tensor {
            tiles: 1,
            warps: WARPS,
            crew: 1,
            row_blocks: 2,
            key_blocks: if is_shallow { 4 } else { 2 },
            stages: if is_shallow { 2 } else { 3 },
            holds_queries: is_shallow,
            problem,
        };
        let tall_tiles = sequences.count() * sequences.rows().div_ceil(tall.rows());
        if keys <= SHORT {
            let warps = if rows <= SHORT { rows } else { WARPS };
            let row_blocks = if problem.deepest() <= SHALLOW / 2 { 2 } else { 1 };
            Tensor { warps, row_blocks, key_blocks: keys, ..tall }
        } else if rows == 1 {
            let stages = if self.fills(tall_tiles / (FILLING_WARPS + 1)) { 2 } else { 3 };
            Tensor { key_blocks: 2, stages, holds_queries: true, ..tall }
        } else if keys <= 2 * SHORT && problem.deepest() <= SHALLOW / 2 {
            // With so little to multiply, it pays to have most keys on their way from the start.
            let row_blocks = if sequences.causal.is_some() { 1 } else { 2 };
            Tensor { row_blocks, key_blocks: 2, stages: 3, ..tall }
        } else if rows > WARPS && problem.is_plain && self.fills(tall_tiles) {
            tall
        } else {
            Tensor { row_blocks: 1, key_blocks: 4, stages: 2, holds_queries: true, ..tall }
        }
    }

    /// Hopper's tilings, best first.
    fn by_crews(&self, sequences: &Sequences, problem: Problem) -> Vec<Tensor> {
        let is_in_squares = problem.depths.iter().all(|depth| depth.is_multiple_of(SQUARE));
        if !self.device.has_wgmma() || !is_in_squares {
            return Vec::new();
        }
        // Two crews halve the reads of K and V, which matters for deep heads.
        let [rows, keys] = blocks_of(sequences);
        let pairs_up = problem.deepest() > SHALLOW
            && rows > WARPS
            && self.fills(sequences.count() * rows.div_ceil(2 * WARPS));
        let crews = if pairs_up { [2, 1] } else { [1, 2] };
        let shaped = |(key_blocks, stages, crews): (usize, usize, usize)| Tensor {
            tiles: 1,
            warps: crews * WARPS,
            crew: WARPS,
            row_blocks: 1,
            key_blocks,
            stages: if keys <= key_blocks { 1 } else { stages },
            holds_queries: false,
            problem,
        };
        iproduct!([SQUARE, 2 * SQUARE], [2, 3], crews).map(shaped).collect()
    }
}

/// `best` and others of its kind. Where it does not fit, the last of their choices gives way first.
fn variants(best: Tensor, sequences: &Sequences) -> Vec<Tensor> {
    let [rows, keys] = blocks_of(sequences);
    let shapes = iproduct!(
        led_by(best.warps, [WARPS, WARPS / 2]),
        led_by(best.key_blocks, [4, 2, 8, 1]),
        led_by(best.row_blocks, [1, 2]),
        led_by(best.stages, [2, 3]),
        [best.holds_queries, !best.holds_queries]
    );
    let shaped = shapes.map(|(warps, key_blocks, row_blocks, stages, holds_queries)| {
        let (row_blocks, is_one_step) = (row_blocks.min(rows), keys <= key_blocks);
        let warps = warps.min(rows.div_ceil(row_blocks));
        Tensor {
            tiles: if warps == 1 && is_one_step { SHORT_TILES } else { 1 },
            warps,
            row_blocks,
            key_blocks: key_blocks.min(keys),
            stages: if is_one_step { 1 } else { stages },
            holds_queries: holds_queries && !is_one_step,
            ..best
        }
    });
    shaped.collect()
}
