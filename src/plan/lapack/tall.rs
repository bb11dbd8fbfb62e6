//! Matrices that are too tall for one team.
//!
//! TSQR factors blocks of rows independently, stacks their R factors, and factors that stack in the same way. Each block
//! is left as its explicit Q, and is later multiplied by its part of the stack's Q:
//!
//! ```text
//! A₀   Q₀ R₀        R₀   C₀           Q₀ C₀
//! A₁ = Q₁ R₁        R₁ = C₁ R     Q = Q₁ C₁
//! A₂       A₂       A₂   C₂              C₂
//! ```
//!
//! A₂ has the rows that fill no block. The result is converted to Householder reflectors, as geqrf returns them.

use super::block::Block;
use super::launch::Parts;
use super::lower::Lowering;
use super::size_class::Class;
use super::task::{Routine, Task, ZERO};
use super::teams::{Placement, Teams};
use crate::plan::Hardware;
use crate::plan::hardware::largest_group;
use crate::view::Axis;
use crate::{Diag, Uplo};

/// The heights of a block, and the most elements in one. A block is at least four times as tall as its R.
const HEIGHTS: [usize; 3] = [512, 256, 128];
const MAX_BLOCK_LEN: [usize; 2] = [4096, 8192];
const GROUP_SIZE: usize = 128;

/// The classes of a TSQR's kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tsqr {
    height: usize,
    width: usize,
    factoring: Teams,
    multiplying: Teams,
}

fn orthogonalizing(a: Block, r: Block) -> Task {
    let tau = Block::scratch(a.form.dtype, [a.cols(), 1]);
    Task { c: Some(r), ..Task::new(Routine::Orthogonalize, a).with_list(tau) }
}

/// Q = Q·C, as the transpose of Cᵀ·Qᵀ.
fn multiplying(q: Block, c: Block) -> Task {
    Task::on(Routine::Premultiply, c.t(), q.t())
}

/// The distance from the first row of `block` to the one with this index.
fn rows_apart(block: Block, rows: usize) -> isize {
    block.form.axes[0].stride().wrapping_mul(rows as isize)
}

impl Tsqr {
    /// The tallest blocks that fit the device, for a panel of up to `width` columns.
    pub(super) fn new(task: &Task, width: usize, device: &Hardware) -> Option<Self> {
        let (a, group_size) = (task.a, GROUP_SIZE.min(largest_group(&device.limits)));
        let of_height = |height: usize| {
            let is_narrow =
                |teams: &Teams| teams.is_staged && teams.grid[0] <= device.arch.simd_width;
            let of_factoring = Class { rows: height, cols: width, nrhs: 0 };
            let of_multiplying = Class { rows: width, cols: width, nrhs: height };
            let row = Teams::staged([1, group_size], Placement::Registers);
            Some(Self {
                height,
                width,
                factoring: of_factoring.teams(&orthogonalizing(a, a), device, is_narrow)?,
                multiplying: of_multiplying.fitting(&multiplying(a, a), row, device)?,
            })
        };
        let max_len = MAX_BLOCK_LEN[usize::from(width > 16)];
        HEIGHTS
            .into_iter()
            .filter(|&height| height < a.rows() && height * width <= max_len)
            .find_map(of_height)
    }
}

impl Lowering<'_> {
    /// The QR factorisation of `a`, which must have no huge elements.
    pub(super) fn tsqr(&mut self, a: Block, tau: Block, tsqr: Tsqr) {
        let n = a.cols();
        let [packed, u] = [(); 2].map(|()| self.temporary_like(a, [n, n]));
        let stack = self.orthogonalize_blocks(a, packed, tsqr);

        let task = Task::on(Routine::Reconstruct, a.of_rows(0..n), stack.of_rows(0..n));
        let task = Task { c: Some(packed), scratch: Some(u), ..task.with_list(tau) };
        let class = Class { rows: tsqr.width, cols: tsqr.width, nrhs: tsqr.width };
        let grid = [tsqr.width, (tsqr.multiplying.size() / tsqr.width).max(1)];
        let staged = class.fitting(&task, Teams::staged(grid, Placement::Memory), self.device);
        self.launch(task, staged.unwrap_or_else(|| self.generic_teams(&task)));

        // The reflectors are Q·U⁻¹ below the top square. The stack is far smaller than Q, so U⁻¹ is applied there.
        self.add(Task::triangular(u.t(), Uplo::Lower, Diag::NonUnit, stack.t()));
        self.multiply_blocks(a, stack, tsqr);
        self.add(Task::copy(packed, None, a.of_rows(0..n)));
    }

    /// Replaces each block of `a` with its own Q, and `r` with the R of all of `a`. It returns the Q of the stack.
    fn orthogonalize_blocks(&mut self, a: Block, r: Block, tsqr: Tsqr) -> Block {
        let ([m, n], height) = (a.shape(), tsqr.height);
        let blocks = m / height;
        let stack = self.temporary_like(a, [blocks * n + m % height, n]);
        let parts: Parts = Axis {
            len: blocks,
            strides: [rows_apart(a, height), 0, rows_apart(stack, n), 0, 0, 0],
        };
        self.launch_parts(
            orthogonalizing(a.of_rows(0..height), stack.of_rows(0..n)),
            tsqr.factoring,
            parts,
        );
        if m % height > 0 {
            self.add(Task::copy(
                a.of_rows(blocks * height..m),
                None,
                stack.of_rows(blocks * n..stack.rows()),
            ));
        }
        if stack.rows() <= height {
            self.launch(orthogonalizing(stack, r), tsqr.factoring);
        } else {
            let upper = self.orthogonalize_blocks(stack, r, tsqr);
            self.multiply_blocks(stack, upper, tsqr);
        }
        stack
    }

    /// Multiplies each block of `a` by its part of `stack`.
    fn multiply_blocks(&mut self, a: Block, stack: Block, tsqr: Tsqr) {
        let ([m, n], height) = (a.shape(), tsqr.height);
        let blocks = m / height;
        let parts = Axis {
            len: blocks,
            strides: [rows_apart(stack, n), rows_apart(a, height), 0, 0, 0, 0],
        };
        self.launch_parts(
            multiplying(a.of_rows(0..height), stack.of_rows(0..n)),
            tsqr.multiplying,
            parts,
        );
        if m % height > 0 {
            self.add(Task::copy(
                stack.of_rows(blocks * n..stack.rows()),
                None,
                a.of_rows(blocks * height..m),
            ));
        }
    }

    /// With A = Q·R and R = U·S·Vᴴ, the left vectors of A are Q·U.
    pub(super) fn qr_then_svd(&mut self, task: Task) {
        let ([m, n], dtype) = (task.a.shape(), task.dtype());
        let factors = self.temporary_like(task.a, [m, n]);
        let [tau, r] = [[n, 1], [n, n]].map(|shape| self.temporary(dtype, shape));
        self.add(Task { c: Some(factors), ..Task::new(Routine::Qr, task.a).with_list(tau) });
        self.add(Task::copy(factors.of_rows(0..n), Some((Uplo::Upper, Diag::NonUnit)), r));
        let top = task.vectors().map_or(Block::scratch(dtype, [n, n]), |u| u.of_rows(0..n));
        self.add(Task { a: r, b: Some(top), ..task });
        if let Some(u) = task.vectors() {
            self.set_diagonal(ZERO, u.of_rows(n..m));
            self.add(Task { is_bounded: true, ..Task::reflecting(factors, tau, false, false, u) });
        }
    }
}
