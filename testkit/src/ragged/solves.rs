//! Ragged factorisations and solves.

use manymat::lapack::Status;
use manymat::{Queue, Result, ragged};

use super::Layout;
use super::operand::Operand;
use crate::solvers::Solver::{self, *};
use crate::solvers::{A, B, Case, Inputs, LIST, Outputs};
use crate::{Failure, Values};

/// A solver on square matrices of differing orders.
#[derive(Clone, Debug)]
pub struct Solves {
    /// The routine with its type, options, kinds and seed. Its sizes, batch and storages are ignored.
    pub call: Case,
    /// Each item's order and number of right-hand sides.
    pub sizes: Vec<[usize; 2]>,
    /// Whether all items share the first one's A, and so its order. This is ignored if A is written.
    pub shares_a: bool,
}

impl Solves {
    pub(super) const SOLVERS: [Solver; 6] = [Trsm, Potrf, Potrs, Getrf, Getrs, Invert];

    fn shares_a(&self) -> bool {
        self.shares_a && !self.call.uses()[A].is_written
    }

    /// One item as a uniform batch. A and the pivots depend only on the kind, the order, the seed and
    /// their own storage, so items that agree in those get identical buffers for them.
    fn item(&self, layout: Layout, index: usize) -> Case {
        let (source, kinds) = (if self.shares_a() { 0 } else { index }, self.call.kinds);
        let ([order, _], [_, sides]) = (self.sizes[source], self.sizes[index]);
        Case {
            sizes: [order, order, sides],
            batch: vec![1],
            storages: [0, 1, 2, 3]
                .map(|slot| layout.storage(slot, if slot == B { index } else { source })),
            kinds: &kinds[source % kinds.len()..],
            seed: self.call.seed.wrapping_add(source as u64),
            ..self.call.clone()
        }
    }

    /// Generates the operands, runs the call, and returns each item's buffers before and after.
    fn run(&self, queue: &Queue, layout: Layout) -> Result<Vec<(Inputs, Outputs)>, Failure> {
        let items = Vec::from_iter((0..self.sizes.len()).map(|index| self.item(layout, index)));
        let inputs = items.iter().map(Inputs::new).collect::<Result<Vec<_>>>()?;
        let placements = Vec::from_iter(items.iter().map(Case::placements));
        let upload = |slot: usize| {
            let count = if self.shares_a() && slot != B { 1 } else { items.len() };
            let matrices = (0..count).map(|at| (&placements[at][slot], &inputs[at].values[slot]));
            Operand::upload(queue, self.call.uses()[slot].dtype, layout.transposed[slot], matrices)
        };
        let (mut a, mut b, mut list) = (upload(A)?, upload(B)?, upload(LIST)?);
        let Case { solver, side, uplo, diag, op, .. } = self.call;
        let mut status: Option<Status> = None;
        match solver {
            Trsm => {
                ragged::trsm(queue, side, uplo, diag, self.call.alpha(), a.view()?, b.view_mut()?)?
            }
            Potrf => status = Some(ragged::potrf(queue, uplo, a.view_mut()?)?),
            Potrs => ragged::potrs(queue, uplo, a.view()?, b.view_mut()?)?,
            Invert => status = Some(ragged::invert(queue, a.view_mut()?)?),
            Getrf => {
                let mut pivots = list.into_pivots()?;
                status = Some(ragged::getrf(queue, a.view_mut()?, pivots.view_mut()?)?);
                list = pivots.erase();
            }
            Getrs => {
                let pivots = list.into_pivots()?;
                ragged::getrs(queue, op, a.view()?, pivots.view()?, b.view_mut()?)?;
                list = pivots.erase();
            }
            other => unreachable!("{other} has no ragged form"),
        }

        let infos = status.map(|status| status.infos().to_vec(queue)).transpose()?;
        let [a, b, list] = [a.download(queue)?, b.download(queue)?, list.download(queue)?];
        let with_outputs = |(index, inputs): (usize, Inputs)| {
            let own = |all: &[Values]| all[if all.len() == 1 { 0 } else { index }].clone();
            let values = [own(&a), own(&b), inputs.values[2].clone(), own(&list)];
            (inputs, Outputs { values, infos: infos.as_ref().map(|infos| vec![infos[index]]) })
        };
        Ok(inputs.into_iter().enumerate().map(with_outputs).collect())
    }

    pub(super) fn trial(
        &self,
        queue: &Queue,
        layout: Layout,
        tolerance: Option<f64>,
    ) -> Result<f64, Failure> {
        let check = |(inputs, outputs): &(Inputs, Outputs)| {
            inputs.check_untouched(outputs)?;
            let ratio = inputs.judge(outputs)?;
            let Some(tolerance) = tolerance else { return Ok(ratio) };
            Ok(ratio.max(inputs.compare_with_reference(outputs, tolerance)?))
        };
        self.run(queue, layout)?.iter().enumerate().try_fold(0.0, |worst: f64, (index, item)| {
            let about = |failure: Failure| failure.about(&format!("matrix {index}, taken alone"));
            Ok(worst.max(check(item).map_err(about)?))
        })
    }

    pub(super) fn bits(&self, queue: &Queue, layout: Layout) -> Result<Vec<u64>, Failure> {
        let items = self.run(queue, layout)?;
        Ok(items.iter().flat_map(|(_, outputs)| &outputs.values).flat_map(Values::bits).collect())
    }
}
