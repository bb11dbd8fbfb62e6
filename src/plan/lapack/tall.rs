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
//! A₂ has the rows that fill no block. For geqrf, the result is converted to Householder reflectors.

use super::block::Block;
use super::choose::BLOCK;
use super::launch::Parts;
use super::lower::{Kernels, Lowering};
use super::routine::Routine;
use super::size_class::{Class, qr_panel_width};
use super::task::{ONE, Task, ZERO};
use super::teams::{Placement, Teams};
use crate::plan::Hardware;
use crate::plan::hardware::largest_group;
use crate::problem::blas::Level3;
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

/// Q = Q·C, as the transpose of Cᵀ·Qᵀ.
fn multiplying(q: Block, c: Block) -> Task {
    Task::on(Routine::Premultiply, c.t(), q.t())
}

/// The distance from the first row of `block` to the one with this index.
fn rows_apart(block: Block, rows: usize) -> isize {
    block.form.axes[0].stride().wrapping_mul(rows as isize)
}

/// The heights that the blocks of `a` may have, tallest first, in a class of this `width`.
fn heights(width: usize, a: Block) -> impl Iterator<Item = usize> {
    let max_len = MAX_BLOCK_LEN[usize::from(width > 16)];
    HEIGHTS.into_iter().filter(move |&height| height < a.rows() && height * width <= max_len)
}

/// Whether these teams can factor a block, with reductions down its columns that stay within a subgroup.
fn is_narrow(teams: &Teams, device: &Hardware) -> bool {
    teams.is_staged && teams.grid[0] <= device.arch.simd_width
}

impl Tsqr {
    /// The tallest blocks that fit the device, for a panel of up to `width` columns.
    pub(super) fn new(task: &Task, width: usize, device: &Hardware) -> Option<Self> {
        let (a, group_size) = (task.a, GROUP_SIZE.min(largest_group(&device.limits)));
        let of_height = |height: usize| {
            let of_factoring = Class { rows: height, cols: width, nrhs: 0 };
            let of_multiplying = Class { rows: width, cols: width, nrhs: height };
            let row = Teams::staged([1, group_size], Placement::Registers);
            Some(Self {
                height,
                width,
                factoring: of_factoring.teams(
                    &Task::orthogonalizing(a, a, a),
                    device,
                    |teams| is_narrow(teams, device),
                )?,
                multiplying: of_multiplying.fitting(&multiplying(a, a), row, device)?,
            })
        };
        heights(width, a).find_map(of_height)
    }
}

impl Lowering<'_> {
    /// The QR factorisation of `a`, which must have no huge elements.
    pub(super) fn tsqr(&mut self, a: Block, tau: Block, tsqr: Tsqr) {
        let n = a.cols();
        let [packed, u] = [(); 2].map(|()| self.temporary_like(a, [n, n]));
        let stack = self.orthogonalize_blocks(Task::orthogonalizing(a, a, packed), tsqr);

        let task = Task::on(Routine::Reconstruct, a.of_rows(0..n), stack.of_rows(0..n));
        let task = Task { c: Some(packed), scratch: Some(u), ..task.with_list(tau) };
        let class = Class { rows: tsqr.width, cols: tsqr.width, nrhs: tsqr.width };
        let grid = [tsqr.width, (tsqr.multiplying.size() / tsqr.width).max(1)];
        let staged = class.fitting(&task, Teams::staged(grid, Placement::Memory), self.device);
        self.launch(task, staged.unwrap_or_else(|| self.kernels.generic_teams(&task, self.device)));

        // The reflectors are Q·U⁻¹ below the top square. The stack is far smaller than Q, so U⁻¹ is applied there.
        self.add(Task::triangular(u.t(), Uplo::Lower, Diag::NonUnit, stack.t()));
        self.multiply_blocks(a, stack, tsqr);
        self.add(Task::copy(packed, None, a.of_rows(0..n)));
    }

    /// The TSQR for a task of [`Routine::Orthogonalize`], if its matrix is a single tall panel.
    pub(super) fn tsqr_for(&self, task: &Task) -> Option<Tsqr> {
        let Task { a, .. } = task;
        let suits = self.kernels != Kernels::Generic
            && (1..=BLOCK).contains(&a.cols())
            && !a.form.conjugate;
        suits.then(|| Tsqr::new(task, qr_panel_width(a.cols()), self.device)).flatten()
    }

    /// Adds a task of [`Routine::Orthogonalize`], whose B may be its A.
    pub(super) fn orthogonalize_tall(&mut self, task: Task, tsqr: Tsqr) {
        if task.a.rows() <= tsqr.height {
            return self.launch(task, tsqr.factoring);
        }
        let outer = std::mem::replace(&mut self.kernels, Kernels::Blocks(tsqr.width));
        let stack = self.orthogonalize_blocks(task, tsqr);
        self.multiply_blocks(task.b.unwrap_or(task.a), stack, tsqr);
        self.kernels = outer;
    }

    /// The same without the last product: each block of B gets only its own Q. It returns the Q of the stack.
    fn orthogonalize_blocks(&mut self, task: Task, tsqr: Tsqr) -> Block {
        let (a, q, [m, n], height) =
            (task.a, task.b.unwrap_or(task.a), task.a.shape(), tsqr.height);
        let blocks = m / height;
        let stack = self.temporary_like(a, [blocks * n + m % height, n]);
        let strides = [rows_apart(a, height), rows_apart(q, height), rows_apart(stack, n), 0, 0, 0];
        let first =
            Task::orthogonalizing(a.of_rows(0..height), q.of_rows(0..height), stack.of_rows(0..n));
        self.launch_parts(first, tsqr.factoring, Parts { len: blocks, strides });
        if m % height > 0 {
            self.add(Task::copy(
                a.of_rows(blocks * height..m),
                None,
                stack.of_rows(blocks * n..stack.rows()),
            ));
        }
        self.orthogonalize_tall(Task { a: stack, b: Some(stack), ..task }, tsqr);
        stack
    }

    /// Multiplies each block of `a` by its part of `stack`.
    fn multiply_blocks(&mut self, a: Block, stack: Block, tsqr: Tsqr) {
        let ([m, n], height) = (a.shape(), tsqr.height);
        let blocks = m / height;
        let parts = Parts {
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

    /// A square least-squares problem that has the same solutions and singular values as a tall one, from a TSQR that
    /// keeps no Q. It is `None` unless A and B together are a narrow panel of several blocks.
    pub(super) fn compressed(&mut self, a: Block, b: Block) -> Option<(Block, Block)> {
        let (n, width) = (a.cols(), a.cols() + b.cols());
        let suits = self.kernels != Kernels::Generic
            && (1..=BLOCK).contains(&n)
            && (1..=BLOCK).contains(&b.cols())
            && !(a.form.conjugate || b.form.conjugate);
        let level = |a: Block, b, list, stack: Block| Task {
            c: Some(stack.of_rows(0..n)),
            list,
            scratch: Some(Block::scratch(a.form.dtype, [n, 1])),
            ..Task::on(Routine::Compress, a, b)
        };
        let below = |stack: Block| {
            (stack.of_cols(0..n), stack.of_cols(n..width), Some(stack.of_cols(width..width + 1)))
        };
        let teams_for = |(a, b, list): (Block, Block, _), rows: usize| {
            let class = Class { rows, cols: qr_panel_width(n), nrhs: b.cols().next_power_of_two() };
            let task = level(a, b, list, Block::scratch(a.form.dtype, [n, width + 1]));
            class.teams(&task, self.device, |teams| is_narrow(teams, self.device))
        };
        let any_stack = below(Block::scratch(a.form.dtype, [2 * n, width + 1]));
        let (height, mut teams, later_teams) =
            heights(qr_panel_width(n), a).filter(|_| suits).find_map(|height| {
                Some((height, teams_for((a, b, None), height)?, teams_for(any_stack, height)?))
            })?;

        let (mut a, mut b, mut scales) = (a, b, None);
        while a.rows() > n {
            let slices = a.rows().div_ceil(height);
            let stack = self.temporary(a.form.dtype, [slices * n, width + 1]);
            self.launch(Task { slices, ..level(a, b, scales, stack) }, teams);
            ((a, b, scales), teams) = (below(stack), later_teams);
        }
        Some((a, b))
    }

    /// With A = Q·R and R = U·S·Vᴴ, the left vectors of A are Q·U.
    pub(super) fn qr_then_svd(&mut self, task: Task) {
        let (a, [m, n]) = (task.a, task.a.shape());
        let r = self.temporary_like(a, [n, n]);
        let Some(u) = task.vectors() else {
            let q = self.temporary_like(a, [m, n]);
            self.add(Task::orthogonalizing(a, q, r));
            return self.add(Task { a: r, b: Some(Block::scratch(task.dtype(), [n, n])), ..task });
        };
        let (of_r, outer) = (self.temporary_like(u, [n, n]), self.kernels);
        // A TSQR leaves the Q of each block in U. The vectors of R then multiply only the far smaller stack.
        let tsqr = self.tsqr_for(&task);
        let (q, product) = match tsqr {
            Some(tsqr) => {
                self.kernels = Kernels::Blocks(tsqr.width);
                let stack = self.orthogonalize_blocks(Task::orthogonalizing(a, u, r), tsqr);
                self.kernels = outer;
                (stack, self.temporary_like(stack, stack.shape()))
            }
            None => {
                let q = self.temporary_like(a, [m, n]);
                self.add(Task::orthogonalizing(a, q, r));
                (q, u)
            }
        };
        self.add(Task { a: r, b: Some(of_r), ..task });
        self.kernels = Kernels::SizeClass;
        self.update(Level3::Gemm, ONE, [q, of_r], ZERO, product);
        if let Some(tsqr) = tsqr {
            self.kernels = Kernels::Blocks(tsqr.width);
            self.multiply_blocks(u, product, tsqr);
        }
        self.kernels = outer;
    }
}
