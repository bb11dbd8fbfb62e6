//! Routines that factor a matrix only to use the factors: determinants, explicit QR, and out-of-place solves. A small
//! problem is one kernel. Any other keeps its factors in the workspace.

use super::block::Block;
use super::choose::{self, Algorithm, BLOCK};
use super::cost;
use super::lower::Lowering;
use super::routine::{Factors, Reflection, Routine};
use super::task::Task;
use crate::plan::Hardware;
use crate::plan::search::ranked;
use crate::problem::call::Slot;
use crate::problem::ops::PACKET_BYTES;
use crate::{DType, DeviceKind, Diag, Uplo};

/// The algorithms for a [compound](Task::is_compound) task, best first.
pub(super) fn algorithms(task: &Task, device: &Hardware) -> Vec<Algorithm> {
    let [rows, cols] = task.a.shape();
    let has_kernel = rows >= cols
        && task.blocks().iter().flatten().all(|block| !block.form.conjugate)
        // The scratch for the SVD of a larger R would leave too few matrices resident.
        && (task.routine != Routine::LeastSquares || cols <= BLOCK);
    // Reductions down a column are cheap only within a subgroup.
    let kernels = choose::exact(task, device)
        .filter(|teams| has_kernel && teams.grid[0] <= device.arch.simd_width);
    ranked(kernels, |teams| cost::of(task, teams, device))
        .map(Algorithm::Kernel)
        .chain([Algorithm::InSteps])
        .collect()
}

/// Whether `task` is an out-of-place solve whose A is factored once for the whole batch.
pub(super) fn factors_once(task: &Task, device: &Hardware) -> bool {
    task.is_out_of_place() && task.a.form.is_shared && device.kind != DeviceKind::Cpu
}

impl Lowering<'_> {
    pub(super) fn in_steps(&mut self, task: Task) {
        let (Task { a, b, c, list, status, .. }, [m, n]) = (task, task.a.shape());
        match (task.routine, b, c) {
            (Routine::Orthogonalize, Some(q), Some(r)) => {
                if let Some(tsqr) = self.tsqr_for(&task) {
                    return self.orthogonalize_tall(task, tsqr);
                }
                let (factors, tau) =
                    (self.temporary_like(a, [m, n]), self.temporary(task.dtype(), [r.rows(), 1]));
                self.add(Task {
                    c: Some(factors),
                    status,
                    ..Task::new(Routine::Qr, a).with_list(tau)
                });
                self.add(Task::on(Routine::Reflect(Reflection::FormQ), factors, q).with_list(tau));
                self.add(Task::copy(
                    factors.of_rows(0..r.rows()),
                    Some((Uplo::Upper, Diag::NonUnit)),
                    r,
                ));
            }
            (Routine::LeastSquares, Some(b), Some(x)) => {
                if let Some((a, b)) = self.compressed(a, b) {
                    return self.add(Task { a, b: Some(b), ..task });
                }
                let (factors, both) =
                    (self.temporary_like(a, [m, n]), self.temporary_like(b, [m.max(n), b.cols()]));
                self.add(Task::copy(a, None, factors));
                self.add(Task::copy(b, None, both.of_rows(0..m)));
                self.least_squares(Task { list, status, ..Task::on(Routine::Qr, factors, both) });
                self.add(Task::copy(both.of_rows(0..n), None, x));
            }
            _ => {
                let (factors, pivots) =
                    (self.temporary_like(a, [m, n]), self.temporary(DType::I32, [m, 1]));
                self.add(Task { c: Some(factors), ..Task::new(Routine::Lu, a).with_list(pivots) });
                self.add(Task {
                    b,
                    c,
                    ..Task::new(Routine::Determinant, factors).with_list(pivots)
                });
            }
        }
    }

    /// Splits a Cholesky or LU factorisation that has right-hand sides into two tasks.
    pub(super) fn factor_then_solve(&mut self, task: Task) {
        let (Task { a, b, c, status, .. }, is_shared) = (task, factors_once(&task, self.device));
        let pivots_shape = [a.rows(), 1];
        let (factors, list) = match c {
            None => (a, task.list),
            Some(_) if is_shared => {
                (self.shared(a.form.dtype, a.shape()), Some(self.shared(DType::I32, pivots_shape)))
            }
            Some(_) => (
                self.temporary(a.form.dtype, a.shape()),
                Some(self.temporary(DType::I32, pivots_shape)),
            ),
        };
        let scope = self.schedule.scope;
        self.schedule.scope.is_shared |= is_shared;
        self.add(Task { c: c.and(Some(factors)), list, ..Task::new(task.routine, a) });
        self.schedule.scope = scope;
        // The solve finds the factor's status again, and adds that of the solution.
        let form = if task.routine == Routine::Lu { Factors::Lu } else { Factors::Cholesky };
        self.add(Task { b, c, list, status, ..Task::new(Routine::Solve(form), factors) });
    }

    /// Allocates one column-major matrix in the workspace for the whole batch.
    fn shared(&mut self, dtype: DType, shape: [usize; 2]) -> Block {
        let (mut block, bytes) =
            (Block::scratch(dtype, shape), &mut self.schedule.workspace.fixed_bytes);
        (block.slot, block.offset) = (Some(Slot::Workspace), (*bytes / dtype.size()) as isize);
        *bytes += (block.form.item_stride as usize * dtype.size()).next_multiple_of(PACKET_BYTES);
        (block.form.item_stride, block.form.is_shared) = (0, true);
        block
    }
}
