//! Large eigenvalue problems and SVDs on a GPU. Every phase is spread over many groups, so one matrix fills the device.
//!
//! Each step of the Householder reduction is a pair of launches. The band is then solved by divide and conquer, and its
//! vectors are multiplied by the reflectors.

use super::auxiliary::slices_of;
use super::block::Block;
use super::choose;
use super::lower::Lowering;
use super::routine::{Band, Phase, Routine};
use super::task::{ONE, Task, ZERO};
use super::teams::Teams;
use crate::plan::hardware::largest_group;

/// The rows of a member, the columns and the depth of a tile of `lapack/merge_vectors.cl`.
pub(super) const MERGED_TILE: [usize; 3] = [2, 16, 32];
const MERGING_GROUP_SIZE: usize = 128;

/// The columns of the table, as `lapack/merge.h` defines them.
const VALUE: usize = 0;
const COUPLING: usize = 1;
const UNSCALE: usize = 2;
const TABLE_COLS: usize = 19;

/// The vectors of a reduction, as `lapack/next_reflector.cl` defines them.
const OF_ROWS: usize = 0;
const OF_COLS: usize = 1;
const REFLECTOR: usize = 2;
const PRODUCT: usize = 3;
const VECTORS: usize = 4;

impl Lowering<'_> {
    pub(super) fn divide_and_conquer(&mut self, task: Task) {
        let ([m, n], dtype, band) = (task.a.shape(), task.dtype(), task.band());
        let table =
            self.temporary(dtype.real(), [n + usize::from(band == Band::Bidiagonal), TABLE_COLS]);
        let [reflectors, taus] = [[m, n], [n, 2]].map(|shape| self.temporary(dtype, shape));
        self.set_diagonal(ZERO, table);
        self.normalize(task.a, reflectors, band, table.part(0..1, UNSCALE..UNSCALE + 1));
        self.reduce_in_steps(reflectors, band, taus, table);

        let (right, left) = self.merge_all(band, table, task.c.is_some());
        let results = match left.zip(task.c) {
            Some((left, v)) => vec![(task.vectors(), left), (Some(v), right)],
            None => vec![(task.vectors(), right)],
        };
        for (wanted, vectors) in results {
            let routine = Routine::Merge { band, phase: Phase::Finish, level: 0 };
            let finish = Task::on(routine, wanted.unwrap_or(reflectors.of_rows(0..0)), vectors);
            let finish = Task {
                list: task.list,
                scratch: Some(table),
                status: task.status,
                slices: n,
                ..finish
            };
            self.launch(finish, self.single_team(self.device.arch.simd_width));
        }
        self.back_transform(&task, reflectors, taus);
    }

    fn single_team(&self, size: usize) -> Teams {
        Teams::generic([size.min(largest_group(&self.device.limits)), 1], 1)
    }

    fn normalize(&mut self, a: Block, to: Block, band: Band, unscale: Block) {
        let slices = slices_of(a);
        let magnitudes = self.temporary(unscale.form.dtype, [slices, 1]);
        for copies in [false, true] {
            let task = Task::on(Routine::Normalize { band, copies }, a, to).with_list(magnitudes);
            self.launch(
                Task { c: Some(unscale), slices, ..task },
                choose::generic_for(usize::MAX, &task, self.device),
            );
        }
    }

    /// Overwrites `a` with its reflectors, and writes its band to `table`.
    fn reduce_in_steps(&mut self, a: Block, band: Band, taus: Block, table: Block) {
        let ([m, n], is_hermitian) = (a.shape(), band == Band::Tridiagonal);
        let vectors = self.temporary(a.form.dtype, [m, VECTORS + 1]);
        self.set_diagonal(ZERO, vectors);
        let vector = |col: usize, first: usize| vectors.part(first..m, col..col + 1);
        let teams = choose::generic_for(
            usize::MAX,
            &Task::new(Routine::NextReflector(band), a),
            self.device,
        );

        // The first step has no update to finish, so its last tau is a zero that nothing overwrites.
        let mut last_tau = vector(VECTORS, 0);
        let sides = if is_hermitian { 1 } else { 2 };
        for (k, side) in (0..sides * (n - 1) + 1).map(|step| (step / sides, step % sides)) {
            let trailing = if side == 0 { a.part(k..m, k..n) } else { a.part(k..m, k + 1..n).t() };
            let tau = taus.part(k..k + 1, side..side + 1);
            let elements = table.part(k..k + 1, [VALUE, COUPLING][side]..COUPLING + 1);
            let next =
                Task::on(Routine::NextReflector(band), trailing, elements).with_list(last_tau);
            self.launch(Task { c: Some(tau), scratch: Some(vectors), ..next }, teams);
            last_tau = tau;

            let first_row = usize::from(is_hermitian);
            let rest = trailing.part(first_row..trailing.rows(), 1..trailing.cols());
            let update = Task::on(Routine::UpdateTrailing(band), rest, vector(OF_ROWS, first_row));
            let update = Task {
                c: Some(vector(OF_COLS, 1)),
                scratch: Some(vector(PRODUCT, 0)),
                slices: rest.cols().div_ceil(teams.grid[1]),
                ..update.with_list(vector(REFLECTOR, 0))
            };
            if rest.cols() > 0 {
                self.launch(update, teams);
            }
        }
    }

    /// Solves the band in `table`. It returns its right vectors or eigenvectors, and its left vectors if it `needs_left`.
    fn merge_all(&mut self, band: Band, table: Block, needs_left: bool) -> (Block, Option<Block>) {
        let (len, subgroup) = (table.rows(), self.single_team(self.device.arch.simd_width));
        let merging = self.single_team(MERGING_GROUP_SIZE);
        // Each merge reads one of a pair and writes the other. Neither has anything outside its nodes' diagonal blocks.
        let mut identities = || {
            let pair = [(); 2].map(|()| self.temporary(table.form.dtype, [len, len]));
            pair.into_iter().for_each(|vectors| self.set_diagonal(ONE, vectors));
            pair
        };
        let (mut right, mut left) = (identities(), needs_left.then(identities));

        let by_members = |count: usize| count.div_ceil(subgroup.size());
        let task = |phase, level, slices, b, c| Task {
            c,
            slices,
            ..Task::on(Routine::Merge { band, phase, level }, table, b)
        };
        if band == Band::Tridiagonal {
            self.launch(task(Phase::Divide, 0, by_members(len), right[0], None), subgroup);
        }
        for level in (0..len.next_power_of_two().ilog2()).rev() {
            let (nodes, max_len) = (1 << level, len.div_ceil(1 << level));
            for (phase, slices) in [
                (Phase::Sort, len),
                (Phase::Deflate, by_members(nodes)),
                (Phase::Rotate, by_members(len)),
                (Phase::Roots, len),
                (Phase::Weights, len),
                (Phase::Norms, len),
            ] {
                self.launch(
                    task(phase, level, slices, right[0], left.map(|pair| pair[0])),
                    subgroup,
                );
            }
            let tiles = max_len.div_ceil(MERGED_TILE[0] * merging.size())
                * max_len.div_ceil(MERGED_TILE[1]);
            let sides =
                [(Phase::RightVectors, Some(&mut right)), (Phase::LeftVectors, left.as_mut())];
            for (phase, pair) in sides.into_iter().filter_map(|(phase, pair)| Some((phase, pair?)))
            {
                self.launch(task(phase, level, nodes * tiles, pair[0], Some(pair[1])), merging);
                pair.reverse();
            }
        }
        (right[0], left.map(|pair| pair[0]))
    }
}
