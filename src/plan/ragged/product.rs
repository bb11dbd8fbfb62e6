//! The jobs and kernels of a pass of products.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use itertools::iproduct;
use manymat_device::Source;

use super::passes::{Pass, Sum, passes};
use super::{Launch, Matrices, Place, Program, table};
use crate::plan::Hardware;
use crate::plan::fit::within_group_limit;
use crate::plan::hardware::LOCKSTEP;
use crate::plan::source::Entry;
use crate::plan::team::{GroupShape, IN_GLOBAL, IN_LOCAL, Needs, SharedTile};
use crate::problem::blas::Level3;
use crate::{DType, DeviceKind, Queue, Result, Uplo};

static PRODUCT: Entry = Entry::new("ragged_product", "ragged/product.cl");

/// The side of a block, and the patch of each of its team's work-items.
const STAGED: [(usize, [usize; 2]); 5] =
    [(4, [1, 4]), (8, [1, 8]), (16, [2, 8]), (24, [3, 6]), (32, [4, 8])];
const UNSTAGED: (usize, [usize; 2]) = (16, [4, 2]);
const ON_CPU: (usize, [usize; 2]) = (64, [4, 4]);
const MAX_SUM_BYTES: usize = 288;
const GROUP_SIZE: usize = 64;

/// `Job` of the kernel.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Job {
    result: Place,
    corner: [i64; 2],
    first_term: i64,
    terms: i64,
    rounds: i64,
}

/// One kernel, for the blocks of up to some size.
#[derive(Clone, Copy, Debug)]
pub(super) struct Class {
    block: usize,
    patch: [usize; 2],
    group_shape: GroupShape,
    needs: Needs,
    shared_tile: Option<SharedTile>,
}

impl Class {
    /// The one that reads its factors where they are, and then those that fit the device, smallest first.
    pub(super) fn all(dtype: DType, device: &Hardware) -> Vec<Self> {
        let staged = STAGED.into_iter().filter_map(|(block, patch @ [down, across])| {
            let team_size = block * block / (down * across);
            let shared_tile = SharedTile::new([block; 2], dtype, team_size);
            let needs = Needs { dtype, team_len: 2 * shared_tile.len, spans_group: false };
            let fits = |group_shape: &GroupShape| {
                group_shape.team_size == team_size
                    && down * across * dtype.size() <= MAX_SUM_BYTES
                    && group_shape.local_bytes(needs, device) <= device.limits.local_memory
            };
            let group_shape =
                GroupShape::filling(GROUP_SIZE, team_size, device).and_fewer().find(fits)?;
            Some(Self { block, patch, group_shape, needs, shared_tile: Some(shared_tile) })
        });
        let (block, patch) = if device.kind == DeviceKind::Cpu { ON_CPU } else { UNSTAGED };
        let group_shape = GroupShape::filling(GROUP_SIZE, LOCKSTEP, device);
        let needs = Needs { dtype, team_len: 0, spans_group: false };
        [Self { block, patch, group_shape, needs, shared_tile: None }]
            .into_iter()
            .chain(staged)
            .collect()
    }

    pub(super) fn source(&self, device: &Hardware) -> Source {
        let mut source =
            self.group_shape.source(&PRODUCT, self.needs, IN_GLOBAL | IN_LOCAL, false, device);
        for (name, value) in [
            ("IS_STAGED", self.shared_tile.is_some().into()),
            ("BLOCK", self.block),
            ("MICRO_TILE_ROWS", self.patch[0]),
            ("MICRO_TILE_COLS", self.patch[1]),
            ("TILE_PITCH", self.shared_tile.map_or(0, |shared_tile| shared_tile.pitch)),
        ] {
            source.define("", name, value as i64);
        }
        source
    }

    /// One for each block that has an element to write.
    fn jobs(&self, pass: &Pass, Sum { result, terms }: &Sum) -> impl Iterator<Item = Job> {
        let steps = |[x, _]: &[Place; 2]| x.shape()[1].div_ceil(self.block);
        let rounds = pass.terms[terms.clone()].iter().map(steps).sum::<usize>() as i64;
        let [rows, cols] = result.shape().map(|side| (0..side).step_by(self.block));
        let holds = |&(col, row): &(usize, usize)| {
            pass.task.triangle.is_none_or(|uplo: Uplo| uplo.holds(row, col))
        };
        iproduct!(cols, rows).filter(holds).map(move |(col, row)| Job {
            result: *result,
            corner: [row as i64, col as i64],
            first_term: terms.start as i64,
            terms: terms.len() as i64,
            rounds,
        })
    }

    /// Teams that share barriers take the same rounds, so each group gets jobs that are alike.
    fn fill_groups(&self, jobs: &mut Vec<Job>) {
        jobs.sort_by_key(|job| std::cmp::Reverse(job.rounds));
        jobs.resize(jobs.len().next_multiple_of(self.group_shape.teams), Job::default());
        for group in jobs.chunks_mut(self.group_shape.teams) {
            let rounds = group[0].rounds;
            group.iter_mut().for_each(|job| job.rounds = rounds);
        }
    }
}

/// The smallest of `classes` that takes a sum's result whole and each term in two rounds, or else the largest.
fn class_of(classes: &[Class], pass: &Pass, sum: &Sum) -> usize {
    let depths = pass.terms[sum.terms.clone()].iter().map(|[x, _]| x.shape()[1].div_ceil(2));
    let side = depths.chain(sum.result.shape()).max().unwrap_or(0);
    let holding =
        classes.iter().position(|class| class.shared_tile.is_some() && side <= class.block);
    if pass.task.is_sum { 0 } else { holding.unwrap_or(classes.len() - 1) }
}

impl Program {
    /// `products` has each one's A, B and C, sorted by C. A call that `is_generic` has one kernel for each type.
    pub(crate) fn of_products(
        queue: &Queue,
        (routine, dtype): (Level3, DType),
        operands: [Matrices<'_>; 3],
        products: &[[usize; 3]],
        is_generic: bool,
    ) -> Result<Self> {
        let (passes, workspace) = passes(routine, operands, products);
        let launches = within_group_limit(queue.device().hardware(), |info| {
            let mut classes = Class::all(dtype, info);
            classes.truncate(if is_generic { 1 } else { usize::MAX });
            Self::launches_of(queue, &passes, &classes, info)
        })?;
        Ok(Self { launches, workspace_bytes: workspace.saturating_mul(dtype.size()) })
    }

    /// One for each class that a pass has work for.
    fn launches_of(
        queue: &Queue,
        passes: &[Pass],
        classes: &[Class],
        info: &Hardware,
    ) -> Result<Vec<Launch>> {
        let mut launches = Vec::new();
        for pass in passes.iter().filter(|pass| !pass.sums.is_empty()) {
            let mut by_class = BTreeMap::<_, Vec<_>>::new();
            for sum in &pass.sums {
                let class = class_of(classes, pass, sum);
                by_class.entry(class).or_default().extend(classes[class].jobs(pass, sum));
            }
            let terms = table(queue, &pass.terms)?;
            for (class, mut jobs) in by_class.into_iter().filter(|(_, jobs)| !jobs.is_empty()) {
                let class = &classes[class];
                class.fill_groups(&mut jobs);
                launches.push(Launch {
                    kernel: queue.device().raw.kernel(&class.source(info))?,
                    groups: jobs.len() / class.group_shape.teams,
                    task: pass.task.words(),
                    scalars: pass.scalars.into(),
                    tables: vec![table(queue, &jobs)?, terms.clone()],
                    homes: pass.homes.into_iter().zip([false, false, true]).collect(),
                });
            }
        }
        Ok(launches)
    }
}
