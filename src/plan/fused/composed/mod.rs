//! A fused program without loops as separate routines, with its intermediates in the workspace.

mod routines;
mod step;

use std::collections::HashMap;

use self::step::{Step, Tensor};
use super::locations::{Location, Locations};
use super::{Problem, scalar};
use crate::plan::lapack::{self, Block, Lowering};
use crate::plan::schedule::{Schedule, Word};
use crate::plan::source::scalar_bytes;
use crate::plan::{Hardware, Policy, Request};
use crate::problem::call::Slot;
use crate::problem::fused::{
    AXES, Arrays, Form, Function, Graph, Node, Operation, Role, Shape, Term, View, from_bits,
};
use crate::{DType, Specialize};

struct Composer<'a> {
    problem: &'a Problem,
    graph: &'a Graph,
    locations: &'a Locations,
    request: Request,
    lowering: Lowering<'a>,
    /// Where each node is. Its item stride is zero if all items have the same array.
    values: HashMap<usize, Tensor>,
    /// The pivots of each LU factorisation.
    pivots: HashMap<usize, Tensor>,
    /// The temporaries that are free for reuse, by their type and their length.
    unused: HashMap<(DType, isize), Vec<Slot>>,
}

pub(super) fn lower(
    problem: &Problem,
    locations: &Locations,
    hardware: &Hardware,
    request: Request,
    schedule: &mut Schedule,
) {
    let (graph, last_uses) = (&*problem.graph, problem.graph.last_uses());
    let (lowering, (values, pivots, unused)) =
        (Lowering::new(hardware, schedule, problem.usual_count), Default::default());
    let mut composer =
        Composer { problem, graph, locations, request, lowering, values, pivots, unused };
    for (index, &node) in graph.nodes.iter().enumerate() {
        composer.evaluate(index, node);
        for input in
            graph.storage_of(node.operation).into_iter().filter(|&input| last_uses[input] == index)
        {
            let both = [composer.values.remove(&input), composer.pivots.remove(&input)];
            both.into_iter().flatten().for_each(|tensor| composer.release(tensor));
        }
    }
    // Results are written last, because a state is also an input.
    composer.lowering.schedule.scope.is_shared = false;
    let results = graph.results().map(|(slot, node)| (composer.operand(slot), node));
    for (to, node) in
        Vec::from_iter(results.chain([(located(locations.status, false), graph.status)]))
    {
        composer.copy(composer.values[&node], to);
    }
}

/// The arrays at a location, which `is_shared` if all items have the same one.
pub(super) fn located(Location { slot, shape, form }: Location, is_shared: bool) -> Tensor {
    // Only the product engine relies on the spacing. Other kernels get it from each call.
    let any_stride = if form.is_interleaved { 1 } else { isize::MAX };
    let (item_stride, alignment) =
        form.spacing.unwrap_or((if is_shared { 0 } else { any_stride }, 1));
    let start = lapack::Form {
        conjugate: form.is_conjugated,
        item_stride,
        alignment,
        is_shared,
        is_indirect: false,
        ..lapack::Form::dense(form.dtype, [1; 2])
    };
    Tensor {
        start: Block { slot: Some(slot), form: start, offset: 0 },
        shape,
        strides: form.strides,
    }
}

impl Composer<'_> {
    fn operand(&self, slot: usize) -> Tensor {
        located(self.locations.operands[slot], self.graph.operands[slot].role == Role::Shared)
    }

    fn tensor(&self, term: Term) -> Tensor {
        let located = self.graph.locate(term);
        let tensor = self.values[&located.node].viewed(located.view, self.graph.shape(term));
        Tensor { start: tensor.start.conj_if(located.is_conjugated), ..tensor }
    }

    /// A temporary for the steps of the current node.
    fn temporary(&mut self, dtype: DType, shape: Shape) -> Tensor {
        let block = Block::scratch(dtype, shape.stacked());
        let slot = self.unused.get_mut(&(dtype, block.form.item_stride)).and_then(Vec::pop);
        let mut start = self.lowering.allocate(Block { slot, ..block });
        if self.lowering.schedule.scope.is_shared {
            start.form.item_stride = 0;
        }
        Tensor { start, shape, strides: Form::by_columns(dtype, shape).strides }
    }

    fn release(&mut self, Tensor { start, shape, .. }: Tensor) {
        if let Some(slot @ Slot::Temporary { .. }) = start.slot {
            let len = Block::scratch(start.form.dtype, shape.stacked()).form.item_stride;
            self.unused.entry((start.form.dtype, len)).or_default().push(slot);
        }
    }

    fn add(&mut self, step: Step) {
        step.add_to(self.graph.dtype, self.lowering.device, self.lowering.schedule);
    }

    fn copy(&mut self, from: Tensor, to: Tensor) {
        self.add(Step::map(Function::Copy, to, [from; 3]));
    }

    /// Decides whether a node's steps get specialised kernels, by the same rule as for one-line calls of their size.
    fn begin(&mut self, Node { operation, shape, .. }: Node) {
        let inputs = Vec::from_iter(
            self.graph
                .storage_of(operation)
                .into_iter()
                .filter_map(|input| self.values.get(&input)),
        );
        let is_shared = inputs.iter().all(|it| it.start.form.item_stride == 0)
            && !matches!(operation, Operation::Gather { .. });
        let count = if is_shared { 1 } else { self.problem.usual_count };
        let largest =
            inputs.iter().map(|it| it.shape.elements()).fold(shape.elements(), usize::max);
        let len = inputs.iter().map(|it| it.shape.elements()).sum::<usize>() + shape.elements();
        let depth = inputs.iter().flat_map(|it| it.shape.matrix()).min().unwrap_or(1);
        let bytes = len.saturating_mul(count * self.graph.dtype.size());
        let Request { policy, specialize, precision, .. } = self.request;
        let specialize = if policy == Policy::Generic { Specialize::Never } else { specialize };
        let elements = if operation.is_instruction() { largest } else { shape.elements() };
        let policy = specialize.policy_for(bytes, elements.saturating_mul(depth));
        (self.lowering.kernels, self.lowering.precision) = (policy.into(), precision);
        self.lowering.usual_count = count;
        self.lowering.schedule.scope.is_shared = is_shared;
    }

    fn evaluate(&mut self, index: usize, node @ Node { operation, shape, is_real }: Node) {
        let dtype = self.graph.dtype;
        let given = match operation {
            Operation::Operand(slot) => Some(self.operand(slot)),
            Operation::Table(table) => {
                let bytes = self.graph.tables[table]
                    .iter()
                    .flat_map(|&bits| scalar_bytes(dtype, from_bits(bits)));
                let slot = self.lowering.schedule.table(&Vec::from_iter(bytes));
                Some(located(
                    Location {
                        slot,
                        shape,
                        form: Form { spacing: None, ..Form::dense(dtype, shape) },
                    },
                    true,
                ))
            }
            _ => None,
        };
        self.values.extend(given.map(|tensor| (index, tensor)));
        if given.is_some() || operation.is_view() || operation == Operation::Blank {
            return;
        }
        self.begin(node);
        if let Operation::Decompose { solver, a, pivots, parts } = operation {
            return self.decompose(solver, a, pivots, parts);
        }
        let own = self.temporary(dtype, shape);
        self.values.insert(index, own);
        match operation {
            Operation::Scalar(index) => self.lowering.set_diagonal(scalar(index), own.matrix()),
            Operation::Constant(bits) => {
                self.lowering.set_diagonal(Word::Complex(from_bits(bits)), own.matrix())
            }
            Operation::Gather { array, indices } => {
                let (rows, list) = (self.operand(array), self.operand(indices));
                let [down, across] = Arrays::rows_and_cols(
                    rows.shape,
                    rows.strides,
                    self.graph.operands[array].rank,
                );
                let [_, first, second, third] = list.strides;
                let (rows, list) = (
                    Tensor { strides: [0, 0, 0, across.stride()], ..rows },
                    Tensor { strides: [first, second, third, 0], ..list },
                );
                self.add(Step {
                    gather_stride: down.stride(),
                    ..Step::map(Function::Copy, own, [rows, list, list])
                });
            }
            Operation::Map(function, terms) => {
                self.map(function, is_real, terms.map(|term| self.tensor(term)), own)
            }
            Operation::Place { view, part, into } => {
                self.copy(self.tensor(into), own);
                self.copy(self.tensor(part), own.viewed(view, self.graph.shape(part)));
            }
            Operation::Reduce(reduction, x) => {
                let (x, mut step) =
                    (self.tensor(x), Step::map(Function::Copy, own, [self.tensor(x); 3]));
                for axis in (0..AXES).filter(|&axis| shape[axis] == 1) {
                    step.set_axis(2 * AXES - 1 - axis, x.shape[axis], [x.strides[axis]; 2]);
                }
                self.add(Step { reduction, ..step });
            }
            _ => self.routine(index, operation, own),
        }
    }

    /// Adds a function. Those that are not elementwise need other views of their operands, or the status kernel.
    fn map(
        &mut self,
        function: Function,
        is_real: bool,
        mut arguments: [Tensor; 3],
        result: Tensor,
    ) {
        let [x, ..] = arguments;
        match function {
            Function::NotPositive | Function::NotInvertible => {
                return self.check(function, x, result);
            }
            Function::Reshape => {
                return self.copy(
                    x,
                    Tensor {
                        shape: x.shape,
                        strides: Form::by_columns(self.graph.dtype, x.shape).strides,
                        ..result
                    },
                );
            }
            Function::Mirror => {
                let transposed = x.viewed(View::whole(x.shape).t_if(true), x.shape);
                arguments[1] = Tensor { start: transposed.start.conj_if(true), ..transposed };
            }
            _ => {}
        }
        self.add(Step { is_real, ..Step::map(function, result, arguments) });
    }
}
