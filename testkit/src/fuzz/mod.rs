//! An unbounded sequence of random cases, in numbered rounds.
//!
//! A round depends only on the device, the selection, the seed and its number, so it can be replayed
//! alone. Compiling dominates the time, so a round on a specialised kernel keeps to one problem and
//! varies its counts, scalars and data. On the generic kernels, every case is a different problem.

mod fused;
mod ragged;
mod routines;
mod solvers;

use fastrand::Rng;
use manymat::{Implementation, Path, Policy, Queue, Result};

use crate::table::{Depth, any_storage, pick};
use crate::{AnyCase, Arrangement, Job, Name, Route, Routine, Storage, Subject, operators};

/// The reference's budget of multiply-adds for one case, and for one round.
const CASE_TERMS: usize = 1 << 15;
const ROUND_TERMS: usize = 1 << 24;
const MAX_CASES: usize = 150;
const MAX_BRIEF_CASES: usize = 3;

/// Makes the random choices of one round.
struct Generator<'a> {
    rng: Rng,
    queue: &'a Queue,
    depth: Depth,
}

/// Generates round `number`, which tests one of `subjects`. There must be at least one.
pub fn round(
    queue: &Queue,
    depth: Depth,
    subjects: &[Subject],
    seed: u64,
    number: u64,
) -> Result<Job> {
    let mut rng = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ number).fork();
    let weighted = subjects.iter().flat_map(|&subject| vec![subject; weight(subject)]);
    let subject = pick(&mut rng, &Vec::from_iter(weighted));
    let mut generator = Generator { rng, queue, depth };
    match subject {
        Subject::Function(Name::Routine(routine)) => generator.routine(routine),
        Subject::Function(Name::Solver(solver)) => generator.solver(solver),
        Subject::Function(Name::Operator(operator)) => Ok(generator.operator(operator)),
        Subject::Fused => generator.fused(),
        Subject::Ragged(routine) => Ok(generator.ragged(routine)),
    }
}

/// How often a subject is chosen, relative to the others. The products have the most paths, so together
/// they get about half of all rounds. One subject stands for all fused programs.
fn weight(subject: Subject) -> usize {
    match subject {
        Subject::Function(Name::Routine(routine)) if Routine::PRODUCTS.contains(&routine) => 10,
        Subject::Fused => 12,
        _ => 1,
    }
}

impl Generator<'_> {
    fn one_in(&mut self, times: usize) -> bool {
        self.rng.usize(..times) == 0
    }

    /// A length up to about `max`. It is often tiny, often at the edge of a tile, and occasionally zero.
    fn len(&mut self, max: usize) -> usize {
        let max = if self.depth == Depth::Brief { max.min(40) } else { max };
        match self.rng.usize(..40) {
            0 => 0,
            1..=12 => self.rng.usize(1..=8),
            13..=24 => self.rng.usize(1..=max.min(33)),
            25..=32 => (1 << self.rng.u32(2..=max.ilog2())) + self.rng.usize(..3) - 1,
            _ => self.rng.usize(1..=max),
        }
    }

    /// A layout like those of the tables, or one with a wider range of gaps, offsets and directions.
    fn storage(&mut self) -> Storage {
        let usual = any_storage(&mut self.rng);
        if !self.one_in(3) {
            return usual;
        }
        let gaps =
            [self.rng.usize(..5).saturating_sub(2), self.rng.usize(..10), self.rng.usize(..20)];
        Storage { gaps, offset: self.rng.usize(..20), reversed: self.rng.u8(..16), ..usual }
    }

    /// The axes of a batch whose items each cost `terms` multiply-adds. The first has a length of at least two.
    fn batch(&mut self, terms: usize) -> Vec<usize> {
        let inner: &[usize] =
            pick(&mut self.rng, &[&[][..], &[], &[], &[], &[3], &[1, 2], &[2, 1, 2]]);
        let inner = if terms > CASE_TERMS { &[] } else { inner };
        [&[self.count(terms * inner.iter().product::<usize>())], inner].concat()
    }

    fn count(&mut self, terms: usize) -> usize {
        let is_long = self.depth != Depth::Brief && self.one_in(16);
        let max = (CASE_TERMS * if is_long { 16 } else { 1 } / (terms + 256)).max(3);
        self.rng.usize(2..=max)
    }

    /// Redraws the first length of `batch`, unless that would change strides or alignment, and so the kernel.
    fn recounted(&mut self, batch: &[usize], storages: &[Storage], terms: usize) -> Vec<usize> {
        let depends =
            |it: &Storage| it.arrangement == Arrangement::Interleaved || it.reversed >> 2 != 0;
        let mut batch = batch.to_vec();
        if !storages.iter().any(depends) {
            batch[0] = self.count(terms * batch[1..].iter().product::<usize>());
        }
        batch
    }

    /// The number of cases in a round, if each costs `terms` multiply-adds.
    fn cases(&self, terms: usize) -> usize {
        let max = if self.depth == Depth::Brief { MAX_BRIEF_CASES } else { MAX_CASES };
        (ROUND_TERMS / terms.max(1)).clamp(2, max)
    }

    /// Chooses a specialised path among `listed`, and then either its best implementation or a random one.
    fn route(&mut self, listed: &[Implementation]) -> Route {
        let mut paths = Path::ALL.to_vec();
        let on = |path| listed.iter().filter(|it| it.path() == path).count();
        paths.retain(|&path| path != Path::Generic && on(path) > 0);
        let Some(path) = self.rng.choice(paths) else { return Route::GENERIC };
        if self.one_in(6) {
            return Route::SIZE_CLASS;
        }
        let index = if self.rng.bool() { 0 } else { self.rng.usize(..on(path)) };
        Route::Planned { policy: Policy::Auto, path: Some(path), index }
    }

    fn operator(&mut self, operator: operators::Operator) -> Job {
        let (case, route) =
            operators::table::random(self.queue.device(), self.depth, operator, self.rng.u64(..));
        // Verifying one element of an operator costs about as much as a hundred multiply-adds.
        let elements: usize = case.inputs.values().chain(&case.outputs).map(|it| it.count()).sum();
        let seeds = Vec::from_iter((0..self.cases(100 * elements)).map(|_| self.rng.u64(..)));
        let cases = seeds.into_iter().map(|seed| operators::Case { seed, ..case.clone() });
        Job::new(route, cases, AnyCase::Operator)
    }
}
