//! Large factorisations and solves, as small ones with products between them.

use super::block::Block;
use super::choose::{BLOCK, EXACT_UP_TO};
use super::lower::Lowering;
use super::task::{
    Arrangement, Factors, MINUS_ONE, ONE, Reflection, Rescaling, Routine, Rule, Task, ZERO,
};
use crate::problem::blas::{Level3, Symmetry};
use crate::{DType, Diag, Uplo};

/// Where to cut `len`: at a power of two, so that the parts share kernels.
fn cut(len: usize) -> usize {
    (len.next_power_of_two() / 2).max(BLOCK)
}

impl Lowering<'_> {
    pub(super) fn blocked(&mut self, task: Task) {
        let (a, dtype) = (task.a, task.dtype());
        // An absent operand is one that the routine does not use.
        let [b, list] = [task.b, task.list].map(|block| block.unwrap_or(a));
        let rule = match task.routine {
            Routine::Cholesky => {
                self.cholesky(a.conj_if(a.form.conjugate));
                Rule::Positive
            }
            Routine::Lu => {
                self.lu(a, list, task.pivot_base);
                Rule::Invertible
            }
            Routine::UnpivotedLu => {
                self.unpivoted_lu(a);
                Rule::Invertible
            }
            Routine::TriangularInverse { .. } => {
                let task = Task { b: Some(self.placed(b)), ..task };
                let (routine, rule) = (Routine::Solve(Factors::Triangular), Rule::Anything);
                self.add(Task { routine, rule, b_is_identity: true, status: None, ..task });
                let routine = Routine::TriangularInverse { is_solved: true };
                return self.add_generic(Task { routine, ..task });
            }
            Routine::Qr => {
                let factors = self.scale_down(a, task.b);
                self.qr(a, list);
                // With a B, R stays scaled.
                if task.b.is_some() {
                    return;
                }
                let back = Task::new(Routine::Rescale(Rescaling::RBack), a);
                return self.rescale(Task { status: task.status, ..back }, factors);
            }
            Routine::Solve(factors) => {
                self.solve(task, factors, b, list);
                task.rule
            }
            Routine::Reflect(reflection) if task.is_bounded || reflection == Reflection::FormQ => {
                return self.reflect(a, list, reflection, b);
            }
            Routine::Reflect(reflection) => {
                let factors = self.scale_down(b, None);
                self.reflect(a, list, reflection, b);
                return self.rescale(Task::new(Routine::Rescale(Rescaling::Back), b), factors);
            }
            // Solving X·A = I bounds the same residual as LAPACK's inverse does.
            _ => {
                let copy = self.placed(Block::scratch(dtype, a.shape()));
                let list = Some(self.placed(Block::scratch(DType::I32, [a.rows(), 1])));
                let factor = Task { list, ..Task::new(Routine::Lu, copy) };
                let (routine, status) = (Routine::Solve(Factors::TransposedLu), task.status);
                self.add(Task::copy(a, None, copy));
                self.add(factor);
                let b = Some(a.t());
                return self.add(Task {
                    routine,
                    b,
                    b_is_identity: true,
                    status,
                    ..factor.solve()
                });
            }
        };
        if task.status.is_some() || task.rule != Rule::Anything {
            let list = task.list.filter(|_| matches!(task.routine, Routine::Solve(_)));
            self.add(Task { routine: Routine::Arrange(Arrangement::Judge), rule, list, ..task });
        }
    }

    /// A tall panel's height changes from block to block, so it takes the generic kernel.
    fn add_panel(&mut self, task: Task) {
        if task.a.rows() > EXACT_UP_TO && task.a.cols() <= BLOCK {
            self.add_generic(task)
        } else {
            self.add(task)
        }
    }

    fn cholesky(&mut self, a: Block) {
        let (n, half) = (a.rows(), cut(a.rows()));
        let (first, below, rest) =
            (a.part(0..half, 0..half), a.part(half..n, 0..half), a.part(half..n, half..n));
        self.add(Task::new(Routine::Cholesky, first));
        self.add(Task::triangular(first.conj_if(true), Uplo::Lower, Diag::NonUnit, below.t()));
        let herk = Level3::RankK(Symmetry::Hermitian, Uplo::Lower);
        self.update(herk, MINUS_ONE, [below; 2], ONE, rest);
        self.add(Task::new(Routine::Cholesky, rest));
    }

    fn swap(&mut self, arrangement: Arrangement, pivots: Block, pivot_base: usize, b: Block) {
        self.add(Task {
            list: Some(pivots),
            pivot_base,
            ..Task::on(Routine::Arrange(arrangement), b, b)
        });
    }

    fn lu(&mut self, a: Block, pivots: Block, base: usize) {
        let ([m, n], half) = (a.shape(), cut(pivots.rows()));
        let (early, late) = (pivots.of_rows(0..half), pivots.of_rows(half..pivots.rows()));
        let factor = |a, list, pivot_base| Task {
            list: Some(list),
            pivot_base,
            ..Task::new(Routine::Lu, a)
        };
        let (below, beside, rest) =
            (a.part(half..m, 0..half), a.part(0..half, half..n), a.part(half..m, half..n));
        self.add_panel(factor(a.of_cols(0..half), early, base));
        self.swap(Arrangement::Swap, early, base, a.of_cols(half..n));
        self.add(Task::triangular(a.part(0..half, 0..half), Uplo::Lower, Diag::Unit, beside));
        self.update(Level3::Gemm, MINUS_ONE, [below, beside], ONE, rest);
        self.add_panel(factor(rest, late, base + half));
        self.swap(Arrangement::Swap, late, base + half, below);
    }

    fn unpivoted_lu(&mut self, a: Block) {
        let (n, half) = (a.rows(), cut(a.rows()));
        let [first, beside] = [0..half, half..n].map(|cols| a.part(0..half, cols));
        let [below, rest] = [0..half, half..n].map(|cols| a.part(half..n, cols));
        self.add(Task::new(Routine::UnpivotedLu, first));
        self.add(Task::triangular(first, Uplo::Lower, Diag::Unit, beside));
        self.add(Task::triangular(first.t(), Uplo::Lower, Diag::NonUnit, below.t()));
        self.update(Level3::Gemm, MINUS_ONE, [below, beside], ONE, rest);
        self.add(Task::new(Routine::UnpivotedLu, rest));
    }

    fn solve(&mut self, task: Task, factors: Factors, b: Block, pivots: Block) {
        let (a, with) = (task.a, |a, uplo, diag| Task::triangular(a, uplo, diag, b));
        match factors {
            Factors::Triangular => self.triangular(task, b),
            Factors::Cholesky => {
                self.add(with(a, Uplo::Lower, Diag::NonUnit));
                self.add(with(a.adjoint(), Uplo::Upper, Diag::NonUnit));
            }
            Factors::Lu => {
                self.swap(Arrangement::Swap, pivots, 1, b);
                self.add(with(a, Uplo::Lower, Diag::Unit));
                self.add(with(a, Uplo::Upper, Diag::NonUnit));
            }
            Factors::TransposedLu => {
                self.add(with(a.t(), Uplo::Lower, Diag::NonUnit));
                self.add(with(a.t(), Uplo::Upper, Diag::Unit));
                self.swap(Arrangement::Unswap, pivots, 1, b);
            }
        }
    }

    fn triangular(&mut self, task: Task, b: Block) {
        let (n, half) = (b.rows(), cut(b.rows()));
        let (early, late) = if task.is_lower { (0..half, half..n) } else { (half..n, 0..half) };
        let on = |rows: &std::ops::Range<usize>, alpha| {
            let (a, b) = (task.a.part(rows.clone(), rows.clone()), Some(b.of_rows(rows.clone())));
            Task { a, b, alpha, rule: Rule::Anything, status: None, ..task }
        };
        self.add(on(&early, task.alpha));
        let factors = [task.a.part(late.clone(), early.clone()), b.of_rows(early)];
        self.update(Level3::Gemm, MINUS_ONE, factors, task.alpha, b.of_rows(late.clone()));
        self.add(on(&late, ONE));
    }

    fn qr(&mut self, a: Block, tau: Block) {
        let ([m, n], rooms) = (a.shape(), self.rooms_to_reflect(a));
        for first in (0..tau.rows()).step_by(BLOCK) {
            let end = tau.rows().min(first + BLOCK);
            let (panel, tau) = (a.part(first..m, first..end), tau.of_rows(first..end));
            self.add_panel(Task { list: Some(tau), ..Task::new(Routine::Qr, panel) });
            self.reflect_block(panel, tau, true, a.part(first..m, end..n), rooms);
        }
    }

    fn reflect(&mut self, a: Block, tau: Block, reflection: Reflection, c: Block) {
        let ([m, n], rooms) = (c.shape(), self.rooms_to_reflect(c));
        let mut firsts: Vec<_> = (0..tau.rows()).step_by(BLOCK).collect();
        if reflection != Reflection::ByAdjoint {
            firsts.reverse();
        }
        if reflection == Reflection::FormQ {
            self.set_diagonal(ONE, c);
        }
        for first in firsts {
            let end = tau.rows().min(first + BLOCK);
            // The identity's earlier columns are still zero in these rows.
            let cols = if reflection == Reflection::FormQ { first.min(n)..n } else { 0..n };
            let (panel, tau) = (a.part(first..m, first..end), tau.of_rows(first..end));
            self.reflect_block(
                panel,
                tau,
                reflection == Reflection::ByAdjoint,
                c.part(first..m, cols),
                rooms,
            );
        }
    }

    fn rooms_to_reflect(&mut self, c: Block) -> [Block; 4] {
        let [m, n] = c.shape();
        [[m, BLOCK], [m, BLOCK], [BLOCK; 2], [BLOCK, n]]
            .map(|shape| self.placed(Block::scratch(c.form.dtype, shape)))
    }

    /// With the reflectors V and Y = V·conj(tau), Q·C is C − V·S⁻¹·Yᴴ·C, where S is the upper triangle of
    /// Yᴴ·V with a unit diagonal. For Qᴴ, Y is V·tau and S is lower. So nothing is divided by tau.
    fn reflect_block(
        &mut self,
        panel: Block,
        tau: Block,
        is_adjoint: bool,
        c: Block,
        [v, y, s, w]: [Block; 4],
    ) {
        let ([m, width], n) = (panel.shape(), c.cols());
        if n == 0 {
            return;
        }
        let [v, y] = [v, y].map(|room| room.part(0..m, 0..width));
        let (s, w) = (s.part(0..width, 0..width), w.part(0..width, 0..n));
        let expand = Task::on(Routine::Arrange(Arrangement::Reflectors), panel, v);
        self.add(Task {
            c: Some(y),
            list: Some(tau.conj_if(!is_adjoint)),
            is_unit: true,
            ..expand
        });
        self.update(Level3::Gemm, ONE, [y.adjoint(), v], ZERO, s);
        self.update(Level3::Gemm, ONE, [y.adjoint(), c], ZERO, w);
        self.add(Task::triangular(
            s,
            if is_adjoint { Uplo::Lower } else { Uplo::Upper },
            Diag::Unit,
            w,
        ));
        self.update(Level3::Gemm, MINUS_ONE, [v, w], ONE, c);
    }
}
