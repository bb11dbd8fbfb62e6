//! Attention: the choice among the paths of its forward pass.

mod backward;
mod composed;
mod decode;
mod prepare;
mod sequences;
mod tensor;
mod tiled;

use std::fmt;

use self::decode::Decode;
use self::sequences::{Destination, Pass, Sequences, by_key_head};
use self::tensor::Tensor;
use self::tiled::Tiled;
use super::builder::Builder;
use super::chain::map_tensors;
use crate::plan::hardware::Footprint;
use crate::plan::{Hardware, Path};
use crate::problem::ops::{Attention, Stage};
use crate::{Backend, Result};

/// The tiling of a kernel in which tiles own some lines of a sequence and stream the others.
#[derive(Clone, Copy)]
enum Tiling {
    Tensor(Tensor),
    Tiled(Tiled),
}

enum Candidate {
    Tiles(Tiling),
    Decode(Decode),
    Composed,
}

impl Tiling {
    fn path(&self) -> Path {
        match self {
            Self::Tensor(_) => Path::Tensor,
            Self::Tiled(tiled) => tiled.path(),
        }
    }
}

/// The local memory beyond which more resident groups are assumed not to help through OpenCL. This is a fitted limit:
/// without it, the tilings that rank first for long `f32` sequences are up to 6% slower on Hopper.
const USEFUL_OPENCL_LOCAL_BYTES: usize = 160 << 10;

/// The occupancy of a kernel whose registers are an estimate that is not yet rounded. It is at least one.
fn resident_groups(device: &Hardware, footprint: Footprint) -> usize {
    let registers = footprint.registers.next_multiple_of(device.arch.register_granule);
    let resident = device.occupancy(Footprint { registers, ..footprint });
    let useful =
        USEFUL_OPENCL_LOCAL_BYTES / (footprint.local_bytes + device.arch.reserved_local_bytes);
    if device.backend == Backend::OpenCl { resident.min(useful) } else { resident }.max(1)
}

impl Builder<'_> {
    pub(super) fn attention(&mut self, stage: &Stage, op: Attention) -> Result<()> {
        let (mut sequences, k) = (Sequences::new(stage, op)?, stage[op.qkv[1]]);
        self.find_key_ranges(&mut sequences, stage.outputs.get(2).copied())?;
        if stage.outputs.iter().take(2).all(|output| output.layout.is_empty()) {
            return Ok(());
        }
        let log_sum_exp = stage.outputs.get(1).map(|&place| by_key_head(place, k)).transpose()?;
        let chain = map_tensors(&stage.chain(), |place| by_key_head(place, k))?;
        let to = Destination::rows(by_key_head(stage.outputs[0], k)?, log_sum_exp, &chain);
        match self.choose(self.forward_candidates(&sequences, &to)?)? {
            Candidate::Tiles(tiling) => {
                self.summarize_mask(&mut sequences, tiling)?;
                self.launch_tiles(&sequences, Pass::Forward(&to), tiling)
            }
            Candidate::Decode(decode) => self.launch_decode(&sequences, to, decode),
            Candidate::Composed => self.composed_attention(&sequences, &to),
        }
    }

    /// The candidates, best first.
    fn forward_candidates(
        &self,
        sequences: &Sequences,
        to: &Destination<'_>,
    ) -> Result<Vec<(Path, Candidate)>> {
        let of_tiles = |tiling: Tiling| (tiling.path(), Candidate::Tiles(tiling));
        let tiled = self.tiled_attentions(sequences, Pass::Forward(to))?.into_iter();
        let tiled = tiled.map(Tiling::Tiled).map(of_tiles);
        let decode = self.decodes(sequences).into_iter();
        let decode = decode.map(|decode| (Path::Decode, Candidate::Decode(decode)));
        let mut candidates: Vec<_> = match self.is_cpu() || decode::suits(sequences) {
            true => decode.chain(tiled).collect(),
            false => tiled.chain(decode).collect(),
        };
        let tensor = self.tensor_attentions(sequences, Pass::Forward(to))?;
        let is_preferred =
            tensor.first().is_some_and(|best| self.suits_tensor_cores(sequences, best));
        let at = if is_preferred { 0 } else { candidates.len() };
        candidates.splice(at..at, tensor.into_iter().map(Tiling::Tensor).map(of_tiles));
        candidates.push((Path::Composed, Candidate::Composed));
        Ok(candidates)
    }

    fn launch_tiles(
        &mut self,
        sequences: &Sequences,
        pass: Pass<'_>,
        tiling: Tiling,
    ) -> Result<()> {
        match tiling {
            Tiling::Tensor(tensor) => self.launch_tensor(sequences, pass, tensor),
            Tiling::Tiled(tiled) => self.launch_tiled(sequences, pass, tiled),
        }
    }
}

impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tensor(tensor) => tensor.fmt(f),
            Self::Tiled(tiled) => tiled.fmt(f),
        }
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tiles(tiling) => tiling.fmt(f),
            Self::Decode(decode) => decode.fmt(f),
            Self::Composed => f.write_str("a product, a softmax and a product"),
        }
    }
}
