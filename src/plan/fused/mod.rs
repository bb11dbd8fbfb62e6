//! Planning fused programs. A program becomes one kernel if its intermediates fit on the chip, and otherwise a
//! sequence of separate routines.

mod allocation;
mod choose;
mod composed;
mod cost;
#[cfg(test)]
mod tests;
mod write;

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use manymat_device::{Arg, InstructionSet};

use self::choose::Fusion;
use super::lifecycle::{Candidate, Candidates, Family};
use super::schedule::{Schedule, Word};
use super::search::power_of_two_in;
use super::source::scalar_bytes;
use super::{Hardware, Implementation, Path, Policy, Request};
use crate::problem::call::{Chunk, Slot};
use crate::problem::fused::{Graph, Node, Operation};
use crate::problem::matrices::Matrices;
use crate::problem::ops::{PACKET_BYTES, ScalarId};
use crate::reference::batch;
use crate::view::Axis;
use crate::{Any, DType, Error, Result, View, c64, cpu};

/// Every step is inlined into the kernel, and compilers take more than linear time in its length.
const MAX_KERNEL_STEPS: usize = 128;
/// A product's micro-tile is unrolled, which makes it the slowest step to compile.
const MAX_KERNEL_PRODUCTS: usize = 64;
/// Larger batches than this all get the same plan.
const MANY: usize = 1 << 20;

/// The layout of one operand's matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Form {
    strides: [isize; 2],
    is_conjugated: bool,
    is_interleaved: bool,
    /// The stride between items and their alignment, in elements. It is `None` for a plan, which accepts any.
    spacing: Option<(isize, usize)>,
}

/// The operands of a call are the graph's, followed by the status. Its first scalar is always one, and serves as the
/// solvers' α. The graph's scalars follow.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Problem {
    pub(crate) graph: Arc<Graph>,
    forms: Vec<Form>,
    /// The number of items, rounded up to a power of four.
    usual_count: usize,
}

/// The argument that holds the graph's scalar number `index`.
fn scalar(index: usize) -> Word {
    Word::Scalar(ScalarId(1 + index))
}

impl Form {
    pub(crate) fn of(view: &View<'_, Any>, item_stride: isize) -> Self {
        let strides = view.matrix_axes().map(|axis| if axis.len > 1 { axis.stride() } else { 0 });
        let is_farther = |stride: &isize| stride.abs() > item_stride.abs() || *stride == 0;
        let is_interleaved = item_stride != 0 && strides.iter().all(is_farther);
        let starts = view.offset() | item_stride.unsigned_abs();
        let alignment = power_of_two_in(starts, PACKET_BYTES / view.dtype().size());
        let spacing = Some((item_stride, alignment));
        Self { strides, is_conjugated: view.is_conjugated(), is_interleaved, spacing }
    }
}

impl Problem {
    pub(crate) fn new(graph: Arc<Graph>, forms: Vec<Form>, count: usize) -> Self {
        let count = if count == 0 { MANY } else { count.min(MANY) };
        let usual_count = 1 << count.next_power_of_two().ilog2().next_multiple_of(2);
        Self { graph, forms, usual_count }
    }

    /// The same problem for operands with any offsets and any strides from item to item.
    pub(crate) fn for_plan(mut self) -> Self {
        self.forms.iter_mut().for_each(|form| form.spacing = None);
        self
    }

    /// Rejects operands that a plan for this problem would misread. A change of interleaving affects only the speed.
    pub(crate) fn admit(&self, given: &Self) -> Result<()> {
        let mut forms = self.forms.iter().zip(&given.forms).zip(&self.graph.operands);
        let layout = |form: &Form| (form.strides, form.is_conjugated);
        match forms.find(|((own, given), _)| layout(own) != layout(given)) {
            None => Ok(()),
            Some((_, operand)) => Err(Error::PlanMismatch {
                difference: format!("`{}` has other strides or another conjugation", operand.name),
            }),
        }
    }

    /// The rows and columns of an operand.
    fn axes(&self, operand: usize) -> [Axis; 2] {
        [0, 1].map(|axis| {
            Axis::new(self.graph.operands[operand].shape[axis], self.forms[operand].strides[axis])
        })
    }

    /// The scalars, the operands and the status of a call on the host.
    fn on_host<'a>(&self, chunk: &Chunk<'a>) -> (Vec<c64>, Vec<Matrices<'a>>, Matrices<'a>) {
        let (call, forms) = (&chunk.call, &self.forms);
        let operand =
            |index| Matrices::of(call, index, self.axes(index), forms[index].is_conjugated);
        let scalars = (0..self.graph.scalars.len()).map(|index| scalar(index).value(chunk));
        (
            scalars.collect(),
            (0..forms.len()).map(operand).collect(),
            Matrices::scalars(call, forms.len()),
        )
    }

    /// The candidates that run it as one kernel, best first, or the reason why there is none.
    fn fusions(&self, hardware: &Hardware, request: Request) -> Result<Vec<Fusion>, String> {
        let is_product =
            |node: &&Node| matches!(node.operation, Operation::Product { .. } | Operation::Gram(_));
        let compiles_quickly = self.graph.steps() <= MAX_KERNEL_STEPS
            && self.graph.nodes.iter().filter(is_product).count() <= MAX_KERNEL_PRODUCTS;
        // The caller can insist on one kernel, however long that takes to compile.
        let insists = matches!(request.path, Some(Path::Item | Path::Packed));
        if request.policy == Policy::Generic {
            Err("no kernel may be compiled for this program".into())
        } else if compiles_quickly || insists {
            choose::fusions(self, hardware)
        } else {
            Err(format!(
                "a kernel of more than {MAX_KERNEL_STEPS} steps or {MAX_KERNEL_PRODUCTS} products is slow to compile"
            ))
        }
    }

    fn lower_fused(&self, fusion: Fusion, hardware: &Hardware, schedule: &mut Schedule) {
        let (teams, scalars) = (fusion.group_shape.teams, self.graph.scalars.len());
        let pair = if self.graph.dtype.real() == DType::F64 { DType::C64 } else { DType::C32 };
        schedule.launch(write::source(self, fusion, hardware), true, move |chunk, launcher| {
            let (operands, count) = (chunk.call.operands, chunk.call.count());
            let groups = count.div_ceil(teams);
            // `Arguments` of `fused/steps.h`. C has no empty arrays, so there is at least one scalar.
            let items = operands.iter().flat_map(|it| [it.offset as i64, 0, it.strides[0] as i64]);
            let words = [count as i64, groups as i64].into_iter().chain(items);
            let values =
                (0..scalars).map(|index| scalar(index).value(chunk)).pad_using(1, |_| c64::ZERO);
            let mut bytes: Vec<u8> = words.flat_map(i64::to_ne_bytes).collect();
            bytes.extend(values.flat_map(|value| scalar_bytes(pair, value)));
            let memory = (0..operands.len())
                .map(|index| chunk.argument(Slot::Operand(index), operands[index].is_written));
            launcher.launch(groups, &[Arg::Value(&bytes)].into_iter().chain(memory).collect_vec())
        });
    }
}

impl Family for Problem {
    fn dtype(&self) -> DType {
        self.graph.dtype
    }

    fn candidates<'a>(
        &'a self,
        hardware: &'a Hardware,
        request: Request,
    ) -> Result<Candidates<'a>> {
        let fusions = self.fusions(hardware, request);
        let cause =
            fusions.as_ref().err().map_or(String::new(), |reason| format!(", since {reason}"));
        let composed = Implementation::new(Path::Composed, format!("separate routines{cause}"));
        let composed = Candidate::new(composed, move |schedule| {
            composed::lower(self, hardware, request, schedule)
        });
        let fused = fusions.unwrap_or_default().into_iter().map(move |fusion| {
            Candidate::new(Implementation::new(fusion.path(), fusion), move |schedule| {
                self.lower_fused(fusion, hardware, schedule);
                Ok(())
            })
        });
        Ok(Box::new(fused.chain([composed])))
    }

    fn host_candidates(&self, set: InstructionSet) -> Candidates<'_> {
        let (problem, program) =
            (self.clone(), Arc::new(cpu::fused::Program::new(self.graph.clone())));
        Candidate::on_host(
            program.cost().blockings(set, self.graph.dtype),
            move |blocking, chunk| {
                let (scalars, operands, status) = problem.on_host(chunk);
                program.run(blocking, &scalars, &operands, &status)
            },
        )
    }

    fn lower_to_reference(&self, schedule: &mut Schedule) {
        let problem = self.clone();
        schedule.on_host(move |chunk| {
            let (scalars, operands, status) = problem.on_host(chunk);
            batch::fused(&problem.graph, &scalars, &operands, &status)
        });
    }

    fn key(&self, _: Request) -> String {
        let layout = |form: &Form| {
            let conjugate = if form.is_conjugated { ", conjugate" } else { "" };
            let interleaved = if form.is_interleaved { ", interleaved" } else { "" };
            format!("strides {} {}{conjugate}{interleaved}", form.strides[0], form.strides[1])
        };
        let graph = manymat_device::digest(&format!("{:?}", self.graph));
        let layouts = self.forms.iter().map(layout).join("; ");
        format!("fused program {graph}, count {}; {layouts}", self.usual_count)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a program of {} steps in {}", self.graph.steps(), self.graph.dtype)
    }
}
