//! Blocked factorisations and solves. Most recurse on halves of the matrix, and QR works in panels, as geqrf does.

use std::ops::Range;

use super::block::Block;
use super::choose::{BLOCK, MAX_EXACT_ORDER};
use super::lower::{Kernels, Lowering};
use super::routine::{Auxiliary, Factors, Reflection, Rescaling, Routine, Rule};
use super::size_class::{DIAGONAL_BLOCK, factored_panel_width, qr_panel_width};
use super::task::{MINUS_ONE, ONE, Task, ZERO};
use crate::problem::blas::{Level3, Symmetry};
use crate::{DType, Diag, Uplo};

/// Where to split a dimension. It is a power of two, so that the parts can share kernels.
fn split(len: usize) -> usize {
    len.next_power_of_two() / 2
}

/// The column ranges of the panels for `count` reflectors.
fn panels(count: usize, width: usize) -> impl DoubleEndedIterator<Item = Range<usize>> {
    (0..count).step_by(width).map(move |first| first..count.min(first + width))
}

impl Lowering<'_> {
    pub(super) fn blocked(&mut self, task: Task) {
        let outer = self.kernels;
        // Exact kernels for all blocks of a large matrix would take far too long to compile.
        if task.a.rows().max(task.a.cols()) > MAX_EXACT_ORDER
            && !matches!(outer, Kernels::Blocks(_))
        {
            self.kernels = Kernels::Blocks(match task.routine {
                Routine::Qr => factored_panel_width(&task, self.device),
                Routine::Reflect(_) => qr_panel_width(task.a.cols()),
                _ => DIAGONAL_BLOCK,
            });
        }
        self.add_blocks(task);
        self.kernels = outer;
    }

    fn add_blocks(&mut self, task: Task) {
        let (a, dtype) = (task.a, task.dtype());
        // A stands in for the operands that the routine does not use.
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
                let task = Task { b: Some(self.allocate(b)), ..task };
                let (routine, rule) = (Routine::Solve(Factors::Triangular), Rule::Anything);
                self.add(Task { routine, rule, b_is_identity: true, status: None, ..task });
                let routine = Routine::TriangularInverse { is_solved: true };
                return self.add_generic(Task { routine, ..task });
            }
            Routine::Qr => {
                let factors = self.scale_down(a, task.b);
                self.qr(a, list);
                // Least squares passes a B to receive the scale factor, and needs R to stay scaled.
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
            // Only the inverse remains.
            _ => {
                let factors = self.temporary(dtype, a.shape());
                let pivots = self.temporary(DType::I32, [a.rows(), 1]);
                self.add(Task::copy(a, None, factors));
                self.add(Task::new(Routine::Lu, factors).with_list(pivots));
                let inverse = Task::inverse_from_lu(factors, pivots, a);
                return self.add(Task { status: task.status, ..inverse });
            }
        };
        if task.status.is_some() || task.rule != Rule::Anything {
            let list = task.list.filter(|_| matches!(task.routine, Routine::Solve(_)));
            self.conclude(Task { rule, list, ..task });
        }
    }

    /// Factors the top square of `a`, and solves for the rows below it. Recursing on columns alone keeps the number of
    /// steps in proportion to the order.
    fn cholesky(&mut self, a: Block) {
        let half = split(a.cols());
        let [_, _, a21, a22] = a.quadrants(half);
        let (square, below) = (0..a22.cols(), a22.cols()..a22.rows());
        self.cholesky_panel(a.of_cols(0..half));
        let (herk, beside) =
            (Level3::RankK(Symmetry::Hermitian, Uplo::Lower), a21.of_rows(square.clone()));
        self.update(herk, MINUS_ONE, [beside; 2], ONE, a22.of_rows(square));
        let factors = [a21.of_rows(below.clone()), beside.adjoint()];
        self.update(Level3::Gemm, MINUS_ONE, factors, ONE, a22.of_rows(below));
        self.cholesky_panel(a22);
    }

    fn cholesky_panel(&mut self, a: Block) {
        if a.cols() > DIAGONAL_BLOCK {
            return self.cholesky(a);
        }
        let [a11, _, a21, _] = a.quadrants(a.cols());
        self.add(Task::new(Routine::Cholesky, a11));
        if a21.rows() > 0 {
            self.add(Task::triangular(a11.conj_if(true), Uplo::Lower, Diag::NonUnit, a21.t()));
        }
    }

    fn lu(&mut self, a: Block, pivots: Block, base: usize) {
        let half = if a.cols() > a.rows() { a.rows() } else { split(a.cols()) };
        let (early, late) = (pivots.of_rows(0..half), pivots.of_rows(half..pivots.rows()));
        let factor = |a, pivot_base| Task { pivot_base, ..Task::new(Routine::Lu, a) };
        let [a11, a12, a21, a22] = a.quadrants(half);
        self.add(factor(a.of_cols(0..half), base).with_list(early));
        self.swap(early, base, false, a.of_cols(half..a.cols()));
        self.add(Task::triangular(a11, Uplo::Lower, Diag::Unit, a12));
        if late.rows() > 0 {
            self.update(Level3::Gemm, MINUS_ONE, [a21, a12], ONE, a22);
            self.add(factor(a22, base + half).with_list(late));
            self.swap(late, base + half, false, a21);
        }
    }

    fn unpivoted_lu(&mut self, a: Block) {
        let [a11, a12, a21, a22] = a.quadrants(split(a.rows()));
        self.add(Task::new(Routine::UnpivotedLu, a11));
        self.add(Task::triangular(a11, Uplo::Lower, Diag::Unit, a12));
        self.add(Task::triangular(a11.t(), Uplo::Lower, Diag::NonUnit, a21.t()));
        self.update(Level3::Gemm, MINUS_ONE, [a21, a12], ONE, a22);
        self.add(Task::new(Routine::UnpivotedLu, a22));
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
                self.swap(pivots, 1, false, b);
                self.add(with(a, Uplo::Lower, Diag::Unit));
                self.add(with(a, Uplo::Upper, Diag::NonUnit));
            }
            Factors::TransposedLu => {
                self.add(with(a.t(), Uplo::Lower, Diag::NonUnit));
                self.add(with(a.t(), Uplo::Upper, Diag::Unit));
                self.swap(pivots, 1, true, b);
            }
        }
    }

    fn triangular(&mut self, task: Task, b: Block) {
        let (n, half) = (b.rows(), split(b.rows()));
        let (early, late) = if task.is_lower { (0..half, half..n) } else { (half..n, 0..half) };
        let on = |rows: &Range<usize>, alpha| {
            let (a, b) = (task.a.part(rows.clone(), rows.clone()), Some(b.of_rows(rows.clone())));
            Task { a, b, alpha, rule: Rule::Anything, status: None, ..task }
        };
        self.add(on(&early, task.alpha));
        let factors = [task.a.part(late.clone(), early.clone()), b.of_rows(early)];
        self.update(Level3::Gemm, MINUS_ONE, factors, task.alpha, b.of_rows(late.clone()));
        self.add(on(&late, ONE));
    }

    fn qr(&mut self, a: Block, tau: Block) {
        let [m, n] = a.shape();
        let width =
            if let Kernels::Blocks(width) = self.kernels { width.min(BLOCK) } else { BLOCK };
        // A single panel updates no other columns.
        let scratch =
            if n > tau.rows().min(width) { self.reflector_scratch(tau, a) } else { [a; 4] };
        for Range { start, end } in panels(tau.rows(), width) {
            let (panel, tau) = (a.part(start..m, start..end), tau.of_rows(start..end));
            self.add(Task::new(Routine::Qr, panel).with_list(tau));
            self.reflect_block(panel, tau, true, a.part(start..m, end..n), scratch);
        }
    }

    fn reflect(&mut self, a: Block, tau: Block, reflection: Reflection, c: Block) {
        let ([m, n], scratch) = (c.shape(), self.reflector_scratch(tau, c));
        let (is_adjoint, all) = (reflection == Reflection::ByAdjoint, panels(tau.rows(), BLOCK));
        let in_order: Vec<_> = if is_adjoint { all.collect() } else { all.rev().collect() };
        if reflection == Reflection::FormQ {
            self.set_diagonal(ONE, c);
        }
        for Range { start, end } in in_order {
            // The identity's earlier columns are still zero in these rows.
            let cols = if reflection == Reflection::FormQ { start.min(n)..n } else { 0..n };
            let (panel, tau) = (a.part(start..m, start..end), tau.of_rows(start..end));
            self.reflect_block(panel, tau, is_adjoint, c.part(start..m, cols), scratch);
        }
    }

    /// The V, Y, S and W that [`reflect_block`](Self::reflect_block) needs for any part of `c`.
    fn reflector_scratch(&mut self, tau: Block, c: Block) -> [Block; 4] {
        let [m, n] = c.shape();
        let width = tau.rows().min(BLOCK);
        let [v, y] = [(); 2].map(|()| self.temporary_like(c, [m, width]));
        let [s, w] = [[width; 2], [width, n]].map(|shape| self.temporary(c.form.dtype, shape));
        [v, y, s, w]
    }

    /// Applies a block of reflectors to C by the UT transform, in a form that never divides by tau.
    ///
    /// With the reflectors V and Y = V·conj(tau), Q·C is C − V·S⁻¹·Yᴴ·C, where S is the upper triangle of Yᴴ·V with a
    /// unit diagonal. For Qᴴ, Y is V·tau and S is the lower triangle.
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
        let [v, y] = [v, y].map(|scratch| scratch.part(0..m, 0..width));
        let (s, w) = (s.part(0..width, 0..width), w.part(0..width, 0..n));
        let expand = Task::on(Routine::Auxiliary(Auxiliary::Reflectors), panel, v);
        self.add(Task { c: Some(y), is_unit: true, ..expand.with_list(tau.conj_if(!is_adjoint)) });
        self.update(Level3::Gemm, ONE, [y.adjoint(), v], ZERO, s);
        self.update(Level3::Gemm, ONE, [y.adjoint(), c], ZERO, w);
        let uplo = if is_adjoint { Uplo::Lower } else { Uplo::Upper };
        self.add(Task::triangular(s, uplo, Diag::Unit, w));
        self.update(Level3::Gemm, MINUS_ONE, [v, w], ONE, c);
    }
}
