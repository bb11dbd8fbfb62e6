//! The nodes that become products and solvers.

use super::Composer;
use super::step::{Step, Tensor};
use crate::plan::lapack::{self, Block, Routine, Rule, Task};
use crate::plan::schedule::Word;
use crate::problem::blas::{Level3, Symmetry};
use crate::problem::call::Slot;
use crate::problem::fused::{
    AXES, Contraction, Factors, Function, Labels, Operation, STATUS_PART, Shape, Term,
};
use crate::problem::lapack::{LIST, Solver};
use crate::{DType, Uplo};

impl Composer<'_> {
    /// Gives `add` the `terms` in a form that a product can take. One that is in an operand whose spacing is not known
    /// until the call is copied to the workspace.
    fn with_known_spacing<const N: usize>(
        &mut self,
        terms: [Term; N],
        add: impl FnOnce(&mut Self, [Tensor; N]),
    ) {
        let mut copies = Vec::new();
        let tensors = terms.map(|term| match self.tensor(term) {
            tensor @ Tensor { start: Block { slot: Some(Slot::Operand(index)), .. }, .. }
                if self.problem.forms[index].spacing.is_none() =>
            {
                let copy = self.temporary(self.graph.dtype, tensor.shape);
                self.copy(tensor, copy);
                copies.push(copy);
                copy
            }
            tensor => tensor,
        });
        add(self, tensors);
        copies.into_iter().for_each(|copy| self.release(copy));
    }

    pub(super) fn routine(&mut self, index: usize, operation: Operation, own: Tensor) {
        if let Operation::Cholesky(x) | Operation::Lu(x) | Operation::Solve { b: x, .. } = operation
        {
            self.copy(self.tensor(x), own);
        }
        // The solvers report no status here, because the graph has nodes of its own for that.
        match operation {
            Operation::Product { factors, labels, alpha, beta, addend } => {
                self.product(factors, labels, [alpha, beta], self.tensor(addend), own);
            }
            Operation::Gram(x) => self.with_known_spacing([x], |this, [x]| {
                let (herk, [one, zero]) = (
                    Level3::RankK(Symmetry::Hermitian, Uplo::Lower),
                    [1.0, 0.0].map(Word::Constant),
                );
                this.lowering.update(herk, one, [x.matrix(); 2], zero, own.matrix());
            }),
            Operation::Cholesky(_) => self.lowering.add(Task::new(Routine::Cholesky, own.matrix())),
            Operation::Lu(_) => {
                let pivots = self.temporary(DType::I32, Shape::of(&[own.shape.rows(), 1]));
                self.pivots.insert(index, pivots);
                self.lowering.add(Task::new(Routine::Lu, own.matrix()).with_list(pivots.matrix()));
            }
            // A large solve is blocked, and then parts of A are factors of products.
            Operation::Solve { factors, a, pivots, .. } => {
                self.with_known_spacing([a], |this, [a]| {
                    let (a, b, list) = (
                        a.matrix(),
                        own.matrix(),
                        this.pivots.get(&pivots.node).map(|it| it.matrix()),
                    );
                    let solve =
                        |factors, a| Task { list, ..Task::on(Routine::Solve(factors), a, b) };
                    this.lowering.add(match factors {
                        Factors::Triangle(uplo, diag) => Task::triangular(a, uplo, diag, b),
                        Factors::Cholesky => solve(lapack::Factors::Cholesky, a),
                        Factors::Lu if pivots.is_transposed => {
                            solve(lapack::Factors::TransposedLu, a.t())
                        }
                        Factors::Lu => solve(lapack::Factors::Lu, a),
                    });
                })
            }
            _ => {}
        }
    }

    /// A product goes to gemm if its axes merge into those of one matrix product.
    fn product(
        &mut self,
        factors: [Term; 2],
        labels: Labels,
        [alpha, beta]: [i8; 2],
        addend: Tensor,
        own: Tensor,
    ) {
        let lens = self.graph.index_lengths(factors, labels);
        self.with_known_spacing(factors, |this, [x, y]| {
            let nest = Contraction::new(lens, labels, [x, y, own, own].map(|it| it.strides));
            if nest.outer.is_empty() && nest.summed.is_empty() {
                if beta != 0 {
                    this.copy(addend, own);
                }
                let [alpha, beta] = [alpha, beta].map(|sign| Word::Constant(sign.into()));
                let [x, y, result] =
                    [(x, 0), (y, 1), (own, 2)].map(|(tensor, nth)| tensor.block(nest.matrix(nth)));
                return this.lowering.update(Level3::Gemm, alpha, [x, y], beta, result);
            }
            let mut step = Step::map(Function::Multiply, own, [x, y, y]);
            for (label, len) in lens.into_iter().enumerate() {
                let stride = |tensor: Tensor, labels: [u8; AXES]| {
                    (0..AXES)
                        .filter(|&axis| usize::from(labels[axis]) == label)
                        .map(|axis| tensor.strides[axis])
                        .sum()
                };
                step.set_axis(label, len, [stride(x, labels[0]), stride(y, labels[1])]);
            }
            this.add(step);
            let (function, arguments) = match [alpha, beta] {
                [_, 0] => return,
                [1, 1] => (Function::Add, [own, addend, addend]),
                [1, _] => (Function::Subtract, [own, addend, addend]),
                _ => (Function::Subtract, [addend, own, own]),
            };
            this.add(Step::map(function, own, arguments));
        });
    }

    /// Sets `result` to the status of `factor` under `test`.
    pub(super) fn check(&mut self, test: Function, factor: Tensor, result: Tensor) {
        let rule = if test == Function::NotPositive { Rule::Positive } else { Rule::Invertible };
        let status = self.temporary(DType::I32, Shape::SCALAR);
        self.lowering.conclude(Task {
            rule,
            status: Some(status.matrix()),
            ..Task::new(Routine::Conclude, factor.matrix())
        });
        self.copy(status, result);
        self.release(status);
    }

    pub(super) fn decompose(
        &mut self,
        solver: Solver,
        a: Term,
        pivots: Term,
        parts: [Option<Term>; 4],
    ) {
        let (dtype, roles) = (self.graph.dtype, solver.roles(self.graph.shape(a).matrix(), [0; 2]));
        // The solver writes its values and its status in their own types.
        let written = std::array::from_fn::<_, 4, _>(|slot| {
            let own = if slot == STATUS_PART { DType::I32 } else { (roles[slot]?.dtype)(dtype) };
            Some(self.temporary(own, self.graph.shape(parts[slot]?)))
        });
        self.with_known_spacing([a], |this, [a]| {
            let mut given = written.map(|it| it.map(Tensor::matrix));
            let status = given[STATUS_PART].replace(a.matrix());
            given[LIST] = given[LIST].or(this.pivots.get(&pivots.node).map(|it| it.matrix()));
            this.lowering.add(Task::for_solver(solver, dtype, given, status));
        });
        for (part, mut tensor) in
            parts.into_iter().zip(written).filter_map(|(part, tensor)| part.zip(tensor))
        {
            if tensor.start.form.dtype != dtype {
                let converted = self.temporary(dtype, tensor.shape);
                self.copy(tensor, converted);
                self.release(std::mem::replace(&mut tensor, converted));
            }
            self.values.insert(part.node, tensor);
        }
    }
}
