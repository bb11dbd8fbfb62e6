//! A fused program as separate routines, with its intermediates in the workspace.

use std::collections::HashMap;

use super::{Problem, scalar};
use crate::plan::lapack::{self, Block, Form, Lowering, Routine, Rule, Task};
use crate::plan::ops::map_matrices;
use crate::plan::schedule::{Schedule, Word};
use crate::plan::{Hardware, Policy, Request};
use crate::problem::blas::{Level3, Symmetry};
use crate::problem::call::Slot;
use crate::problem::fused::{Factors, Function, Node, Operation, Role, Term};
use crate::{DType, Result, Specialize, Uplo, c64};

/// Where a node's matrices are.
#[derive(Clone, Copy)]
struct Value {
    /// Its item stride is zero if all items have the same matrix.
    block: Block,
    /// The pivots of an LU factorisation.
    pivots: Option<Block>,
}

struct Composer<'a> {
    problem: &'a Problem,
    request: Request,
    lowering: Lowering<'a>,
    values: Vec<Value>,
    /// The temporaries that are free for reuse, by their type and their length.
    unused: HashMap<(DType, isize), Vec<Slot>>,
}

pub(super) fn lower(
    problem: &Problem,
    hardware: &Hardware,
    request: Request,
    schedule: &mut Schedule,
) -> Result<()> {
    let (graph, last_uses) = (&problem.graph, problem.graph.last_uses());
    let lowering = Lowering::new(hardware, schedule, problem.usual_count);
    let mut composer =
        Composer { problem, request, lowering, values: Vec::new(), unused: HashMap::new() };
    for (index, &node) in graph.nodes.iter().enumerate() {
        let value = composer.evaluate(node)?;
        composer.values.push(value);
        for input in node.operation.inputs().into_iter().filter(|&input| last_uses[input] == index)
        {
            let Value { block, pivots } = composer.values[input];
            [block].into_iter().chain(pivots).for_each(|block| composer.release(block));
        }
    }
    // Results are written last, because a state is also an input.
    composer.lowering.schedule.scope.is_shared = false;
    for (operand, node) in graph.results() {
        composer.copy(composer.values[node].block, composer.operand(operand))?;
    }
    let status = Block::operand(graph.operands.len(), Block::scratch(DType::I32, [1, 1]).form);
    composer.copy(composer.values[graph.status].block, status)
}

impl Composer<'_> {
    fn operand(&self, index: usize) -> Block {
        let (form, axes) = (self.problem.forms[index], self.problem.axes(index));
        let is_shared = self.problem.graph.operands[index].role == Role::Shared;
        // Only the product engine relies on the spacing. Other kernels get it from each call.
        let any_stride = if form.is_interleaved { 1 } else { isize::MAX };
        let (item_stride, alignment) =
            form.spacing.unwrap_or((if is_shared { 0 } else { any_stride }, 1));
        let (dtype, conjugate) = (self.problem.graph.dtype, form.is_conjugated);
        Block::operand(index, Form { dtype, axes, conjugate, item_stride, alignment, is_shared })
    }

    fn block(&self, term: Term) -> Block {
        let block = self.values[term.node].block;
        (if term.is_transposed { block.t() } else { block }).conj_if(term.is_conjugated)
    }

    /// A column-major temporary for the steps of the current node.
    fn temporary(&mut self, dtype: DType, shape: [usize; 2]) -> Block {
        let block = Block::scratch(dtype, shape);
        let slot = self.unused.get_mut(&(dtype, block.form.item_stride)).and_then(Vec::pop);
        let mut block = self.lowering.allocate(Block { slot, ..block });
        if self.lowering.schedule.scope.is_shared {
            block.form.item_stride = 0;
        }
        block
    }

    fn release(&mut self, Block { slot, form, .. }: Block) {
        if let Some(slot @ Slot::Temporary { .. }) = slot {
            let len = Block::scratch(form.dtype, form.axes.map(|axis| axis.len)).form.item_stride;
            self.unused.entry((form.dtype, len)).or_default().push(slot);
        }
    }

    fn map(&mut self, function: Function, arguments: [Block; 3], result: Block) -> Result<()> {
        map_matrices(function, arguments, result, self.lowering.device, self.lowering.schedule)
    }

    fn copy(&mut self, from: Block, to: Block) -> Result<()> {
        self.map(Function::Copy, [from; 3], to)
    }

    /// Decides whether a node's steps get specialised kernels, by the same rule as for one-line calls of their size.
    fn begin(&mut self, Node { operation, shape: [rows, cols] }: Node) {
        let inputs = operation.inputs().into_iter().map(|input| self.values[input].block);
        let is_shared = inputs.clone().all(|block| block.form.item_stride == 0);
        let count = if is_shared { 1 } else { self.problem.usual_count };
        let len =
            inputs.clone().map(|block| block.rows() * block.cols()).sum::<usize>() + rows * cols;
        let depth = inputs.flat_map(|block| block.shape()).min().unwrap_or(1);
        let bytes = len.saturating_mul(count * self.problem.graph.dtype.size());
        let Request { policy, specialize, precision, .. } = self.request;
        let specialize = if policy == Policy::Generic { Specialize::Never } else { specialize };
        let policy = specialize.policy_for(bytes, (rows * cols).saturating_mul(depth));
        (self.lowering.kernels, self.lowering.precision) = (policy.into(), precision);
        self.lowering.usual_count = count;
        self.lowering.schedule.scope.is_shared = is_shared;
    }

    /// Gives `add` the `block` in a form that a product can take. If it is an operand whose spacing is not known until
    /// the call, that is a copy in the workspace.
    fn with_known_spacing(
        &mut self,
        block: Block,
        add: impl FnOnce(&mut Self, Block) -> Result<()>,
    ) -> Result<()> {
        match block.slot {
            Some(Slot::Operand(index)) if self.problem.forms[index].spacing.is_none() => {
                let copy = self.temporary(block.form.dtype, block.shape());
                self.copy(block, copy)?;
                add(self, copy).map(|()| self.release(copy))
            }
            _ => add(self, block),
        }
    }

    fn multiply(
        &mut self,
        routine: Level3,
        signs: [i8; 2],
        [a, b]: [Block; 2],
        result: Block,
    ) -> Result<()> {
        let [alpha, beta] = signs.map(|sign| Word::Constant(sign.into()));
        self.with_known_spacing(a, |this, a| {
            this.with_known_spacing(if routine == Level3::Gemm { b } else { a }, |this, b| {
                this.lowering.update(routine, alpha, [a, b], beta, result);
                Ok(())
            })
        })
    }

    fn evaluate(&mut self, node @ Node { operation, shape }: Node) -> Result<Value> {
        if let Operation::Operand(index) = operation {
            return Ok(Value { block: self.operand(index), pivots: None });
        }
        self.begin(node);
        let (own, mut pivots) = (self.temporary(self.problem.graph.dtype, shape), None);
        match operation {
            Operation::Operand(_) => {}
            Operation::Scalar(index) => self.lowering.set_diagonal(scalar(index), own),
            Operation::Constant(bits) => {
                let [re, im] = bits.map(f64::from_bits);
                self.lowering.set_diagonal(Word::Complex(c64::new(re, im)), own);
            }
            Operation::Map(function, terms) => {
                self.evaluate_map(function, terms.map(|term| self.block(term)), own)?
            }
            Operation::Product { factors, alpha, beta, addend } => {
                if beta != 0 {
                    self.copy(self.block(addend), own)?;
                }
                let factors = factors.map(|term| self.block(term));
                self.multiply(Level3::Gemm, [alpha, beta], factors, own)?;
            }
            Operation::Gram(x) => {
                let herk = Level3::RankK(Symmetry::Hermitian, Uplo::Lower);
                self.multiply(herk, [1, 0], [self.block(x); 2], own)?;
            }
            // The solvers report no status here, because the graph has nodes of its own for that.
            Operation::Cholesky(a) => {
                self.copy(self.block(a), own)?;
                self.lowering.add(Task::new(Routine::Cholesky, own));
            }
            Operation::Lu(a) => {
                self.copy(self.block(a), own)?;
                pivots = Some(self.temporary(DType::I32, [shape[0], 1]));
                self.lowering.add(Task { list: pivots, ..Task::new(Routine::Lu, own) });
            }
            Operation::Solve { factors, a, b } => {
                self.copy(self.block(b), own)?;
                let list = self.values[a.node].pivots;
                // A large solve is blocked, and then parts of A are factors of products.
                self.with_known_spacing(self.block(a), |this, a| {
                    let solve = |factors| Task::on(Routine::Solve(factors), a, own);
                    this.lowering.add(match factors {
                        Factors::Triangle(uplo, diag) => Task::triangular(a, uplo, diag, own),
                        Factors::Cholesky => solve(lapack::Factors::Cholesky),
                        Factors::Lu => Task { list, ..solve(lapack::Factors::Lu) },
                    });
                    Ok(())
                })?;
            }
        }
        Ok(Value { block: own, pivots })
    }

    /// Adds a function. Those that are not elementwise need other views of their operands, or the status kernel.
    fn evaluate_map(
        &mut self,
        function: Function,
        arguments @ [x, ..]: [Block; 3],
        result: Block,
    ) -> Result<()> {
        let rule = match function {
            Function::NotPositive => Rule::Positive,
            Function::NotInvertible => Rule::Invertible,
            Function::Mirror => return self.map(function, [x, x.adjoint(), x], result),
            Function::Reshape => {
                let axes = Form::dense(x.form.dtype, x.shape()).axes;
                return self.copy(x, Block { form: Form { axes, ..result.form }, ..result });
            }
            _ => return self.map(function, arguments, result),
        };
        let status = self.temporary(DType::I32, [1, 1]);
        self.lowering.conclude(Task {
            rule,
            status: Some(status),
            ..Task::new(Routine::Conclude, x)
        });
        self.copy(status, result).map(|()| self.release(status))
    }
}
