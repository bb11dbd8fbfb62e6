//! The backward pass of attention: the choice among its paths, and the launches that `ops/attention_gradient.h`
//! describes.

use std::fmt;

use super::Tiling;
use super::sequences::{Destination, Gradients, Pass, Sequences, by_key_head};
use crate::plan::Path;
use crate::plan::ops::builder::Builder;
use crate::plan::ops::reduce::RowReduce;
use crate::plan::ops::space::real_for;
use crate::problem::ops::{AttentionBackward, Place, Stage};
use crate::{DType, Result};

/// The reals in a `RowStatistics`.
pub(super) const ROW_STATISTICS: usize = 4;
/// Beyond this sum of the head sizes, a warp's accumulators for dK and dV do not fit in its registers together.
const MAX_JOINT_HEAD_DIMS: usize = 256;

/// The operands of a backward pass as the caller gave them, with the head axes of [`Sequences`].
#[derive(Clone, Copy)]
pub(super) struct Given {
    pub(super) d_out: Place,
    saved: Option<[Place; 2]>,
    pub(super) gradients: [Place; 3],
    /// It has length one along each axis of the scores that it is summed over.
    pub(super) d_mask: Option<Place>,
}

enum Candidate {
    /// The tilings of the launches that own rows and that own keys, and that of a repeated forward pass.
    Tiles(Box<[Tiling; 3]>),
    Composed,
}

impl Given {
    fn new(stage: &Stage, op: AttentionBackward) -> Result<Self> {
        let (k, heads) = (stage[op.forward.qkv[1]], stage.outputs[0].back(3).len);
        let by_key_head = |place: Place| by_key_head(place, k);
        let [dq, dk, dv] = [0, 1, 2].map(|output| by_key_head(stage.outputs[output]));
        let saved =
            op.saved.map(|[out, log]| Ok([by_key_head(stage[out])?, by_key_head(stage[log])?]));
        let d_mask = stage.outputs.get(3).map(|&it| match it.back(3).len == heads {
            true => by_key_head(it),
            false => it.unsqueezed(it.rank() - 3),
        });
        let (saved, d_mask): (Option<Result<_>>, _) = (saved, d_mask.transpose()?);
        Ok(Self {
            d_out: by_key_head(stage[op.d_out])?,
            saved: saved.transpose()?,
            gradients: [dq?, dk?, dv?],
            d_mask,
        })
    }
}

/// The launches that own keys. There are two on tensor cores if the heads are large.
fn key_launches(sequences: &Sequences, gradients: Gradients, is_tensor: bool) -> Vec<Gradients> {
    let [dk, dv] = gradients.dk_dv;
    if !is_tensor || sequences.head_dims().iter().sum::<usize>() <= MAX_JOINT_HEAD_DIMS {
        return vec![gradients];
    }
    vec![
        Gradients { dk_dv: [dk, None], ..gradients },
        Gradients { dk_dv: [None, dv], d_scores: None, ..gradients },
    ]
}

impl Builder<'_> {
    pub(in crate::plan::ops) fn attention_backward(
        &mut self,
        stage: &Stage,
        op: AttentionBackward,
    ) -> Result<()> {
        let (mut sequences, given) = (Sequences::new(stage, op.forward)?, Given::new(stage, op)?);
        self.find_key_ranges(&mut sequences, None)?;
        let Candidate::Tiles(tilings) = self.choose_backward(&sequences, given)? else {
            return self.composed_backward(&sequences, given);
        };
        let [of_rows, of_keys, of_forward] = *tilings;
        let is_tensor = of_rows.path() == Path::Tensor;
        let gradients = self.temporaries(&sequences, given, is_tensor)?;
        self.summarize_mask(&mut sequences, of_rows)?;
        if gradients.d_out != given.d_out {
            self.copy(given.d_out, gradients.d_out, &[])?;
        }
        if given.saved.is_none() {
            let [out, log_sum_exp] = gradients.saved;
            self.launch_tiles(
                &sequences,
                Pass::Forward(&Destination::rows(out, Some(log_sum_exp), &[])),
                of_forward,
            )?;
        }
        self.launch_tiles(&sequences, Pass::Queries(&gradients), of_rows)?;
        // The kernel does not visit the blocks that are hidden.
        gradients.d_scores.map_or(Ok(()), |d_scores| self.fill_with_zeros(d_scores))?;
        for launch in key_launches(&sequences, gradients, is_tensor) {
            self.launch_tiles(&sequences, Pass::Keys(&launch), of_keys)?;
        }
        match gradients.d_scores.zip(given.d_mask) {
            Some((d_scores, d_mask)) if d_scores != d_mask => self.sum_to(d_scores, d_mask),
            _ => Ok(()),
        }
    }

    fn choose_backward(&mut self, sequences: &Sequences, given: Given) -> Result<Candidate> {
        let mut candidates = Vec::new();
        if given.gradients.iter().all(|gradient| !gradient.layout.is_empty()) {
            let (tensor, tiled) = (
                self.backward_tilings(sequences, given, true)?,
                self.backward_tilings(sequences, given, false)?,
            );
            let is_long =
                matches!(tensor.first(), Some([Tiling::Tensor(best), ..]) if best.suits(sequences));
            let all = if is_long { [tensor, tiled] } else { [tiled, tensor] };
            candidates.extend(
                all.concat().into_iter().map(|it| (it[0].path(), Candidate::Tiles(it.into()))),
            );
        }
        self.choose(candidates.into_iter().chain([(Path::Composed, Candidate::Composed)]))
    }

    /// The candidates with tensor cores or without, best first. Each pairs tilings of equal rank.
    fn backward_tilings(
        &mut self,
        sequences: &Sequences,
        given: Given,
        is_tensor: bool,
    ) -> Result<Vec<[Tiling; 3]>> {
        // The tilings depend on the temporaries' types and strides, but do not reserve them yet.
        let before = self.workspace;
        let gradients = self.temporaries(sequences, given, is_tensor)?;
        self.workspace = before;
        let tilings = |pass| -> Result<Vec<Tiling>> {
            Ok(match is_tensor {
                true => self
                    .tensor_attentions(sequences, pass)?
                    .into_iter()
                    .map(Tiling::Tensor)
                    .collect(),
                false => {
                    self.tiled_attentions(sequences, pass)?.into_iter().map(Tiling::Tiled).collect()
                }
            })
        };
        let launches = key_launches(sequences, gradients, is_tensor);
        let widest = launches[usize::from(launches.len() > 1 && sequences.head_dims().is_sorted())];
        let (of_rows, of_keys) =
            (tilings(Pass::Queries(&gradients))?, tilings(Pass::Keys(&widest))?);
        let [out, log_sum_exp] = gradients.saved;
        let to = Destination::rows(out, Some(log_sum_exp), &[]);
        let of_forward =
            if given.saved.is_some() { of_rows.clone() } else { tilings(Pass::Forward(&to))? };
        let pairs = of_rows.into_iter().zip(of_keys.into_iter().cycle());
        Ok(pairs
            .filter_map(|(of_rows, of_keys)| Some([of_rows, of_keys, *of_forward.first()?]))
            .collect())
    }

    /// Reserves what the kernels need in the workspace.
    fn temporaries(
        &mut self,
        sequences: &Sequences,
        given: Given,
        is_tensor: bool,
    ) -> Result<Gradients> {
        let (Given { mut d_out, gradients: [dq, dk, dv], .. }, real) =
            (given, real_for(sequences.dtype()));
        let (shape, leading) = (d_out.shape(), d_out.rank() - 3);
        // The gradient of a sum is one broadcast element, which would keep all operands from being staged as vectors.
        if d_out.back(1).stride() != 1 && sequences.qkv[0].back(1).stride() == 1 {
            d_out = self.workspace.take(d_out.dtype, &shape)?;
        }
        let saved = match given.saved {
            Some(saved) => saved,
            None => {
                let out = self
                    .workspace
                    .take(if is_tensor { sequences.dtype() } else { real }, &shape)?;
                [out, self.workspace.take(real, &shape[..leading + 2])?]
            }
        };
        let statistics = self
            .workspace
            .take(real, &[&shape[..leading], &[1, sequences.rows() * ROW_STATISTICS]].concat())?;
        let d_scores =
            given.d_mask.map(|d_mask| self.unsummed(sequences, d_mask, real)).transpose()?;
        let statistics = statistics.spliced(leading + 1, 1, &[])?;
        Ok(Gradients { d_out, saved, statistics, dq, dk_dv: [Some(dk), Some(dv)], d_scores })
    }

    /// Where the kernel writes dS. It can sum that only over all rows of a sequence.
    fn unsummed(&mut self, sequences: &Sequences, d_mask: Place, real: DType) -> Result<Place> {
        let (mut shape, rank) = (sequences.qkv[0].shape(), d_mask.rank());
        shape[rank - 1] = sequences.keys();
        if d_mask.back(2).len * d_mask.back(3).len == 1 {
            shape[rank - 3..rank - 1].fill(1);
        }
        if shape == d_mask.shape() { Ok(d_mask) } else { self.workspace.take(real, &shape) }
    }

    /// Sums `terms` along the axes in which `out` has length one.
    pub(super) fn sum_to(&mut self, terms: Place, out: Place) -> Result<()> {
        let along = Vec::from_iter(
            (0..out.rank()).filter(|&axis| out.axes()[axis].len != terms.axes()[axis].len),
        );
        if along.is_empty() {
            return self.copy(terms, out, &[]);
        }
        self.reduce_rows(RowReduce::sum(terms, &along, terms.dtype, out))
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tiles(tilings) => write!(f, "dQ by {}; dK and dV by {}", tilings[0], tilings[1]),
            Self::Composed => f.write_str("five products, a softmax and its gradient"),
        }
    }
}
