//! Random cases without end, in numbered rounds.
//!
//! A round depends only on the device, the seed and its number, so any one can be run again alone. Compiles are the
//! cost, so a round that takes a specialised kernel has one problem, with many counts, scalars and kinds of data. On
//! the generic kernels, each of its cases is another problem.

mod routines;
mod solvers;

use fastrand::Rng;
use manymat::{Implementation, Path, Policy, Queue, Result};

use crate::table::{Depth, any_storage, pick};
use crate::{AnyCase, Arrangement, Job, Name, Route, Storage, operators};

/// The multiply-adds that the reference is given for one case, and for one round.
const CASE_TERMS: usize = 1 << 15;
const ROUND_TERMS: usize = 1 << 24;
const MAX_CASES: usize = 150;
const MAX_BRIEF_CASES: usize = 3;

/// The choices of one round.
struct Draw<'a> {
    rng: Rng,
    queue: &'a Queue,
    depth: Depth,
}

/// Round `number`, which calls one of `names`, or anything if there are none.
pub fn round(queue: &Queue, depth: Depth, names: &[Name], seed: u64, number: u64) -> Result<Job> {
    let mut rng = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ number).fork();
    // The products have the most paths, so they get half of the rounds.
    let name = match names {
        [] if rng.usize(..5) < 2 => Name::Routine(pick(&mut rng, &crate::Routine::PRODUCTS)),
        [] => pick(&mut rng, &Name::all()),
        _ => pick(&mut rng, names),
    };
    let mut draw = Draw { rng, queue, depth };
    match name {
        Name::Routine(routine) => draw.routine(routine),
        Name::Solver(solver) => draw.solver(solver),
        Name::Operator(operator) => Ok(draw.operator(operator)),
    }
}

impl Draw<'_> {
    fn one_in(&mut self, times: usize) -> bool {
        self.rng.usize(..times) == 0
    }

    /// A length up to about `most`: often tiny, often at the edge of a tile, and now and then zero.
    fn len(&mut self, most: usize) -> usize {
        let most = if self.depth == Depth::Brief { most.min(40) } else { most };
        match self.rng.usize(..40) {
            0 => 0,
            1..=12 => self.rng.usize(1..=8),
            13..=24 => self.rng.usize(1..=most.min(33)),
            25..=32 => (1 << self.rng.u32(2..=most.ilog2())) + self.rng.usize(..3) - 1,
            _ => self.rng.usize(1..=most),
        }
    }

    /// As the tables' are, or with any gaps, offset and directions.
    fn storage(&mut self) -> Storage {
        let usual = any_storage(&mut self.rng);
        if !self.one_in(3) {
            return usual;
        }
        let gaps =
            [self.rng.usize(..5).saturating_sub(2), self.rng.usize(..10), self.rng.usize(..20)];
        Storage { gaps, offset: self.rng.usize(..20), reversed: self.rng.u8(..16), ..usual }
    }

    /// The axes of a batch of items that have so many multiply-adds. The first has at least two.
    fn batch(&mut self, terms: usize) -> Vec<usize> {
        let inner: &[usize] =
            pick(&mut self.rng, &[&[][..], &[], &[], &[], &[3], &[1, 2], &[2, 1, 2]]);
        let inner = if terms > CASE_TERMS { &[] } else { inner };
        [&[self.count(terms * inner.iter().product::<usize>())], inner].concat()
    }

    fn count(&mut self, terms: usize) -> usize {
        let is_long = self.depth != Depth::Brief && self.one_in(16);
        let most = (CASE_TERMS * if is_long { 16 } else { 1 } / (terms + 256)).max(3);
        self.rng.usize(2..=most)
    }

    /// `batch` with another first length, unless that would change strides or alignment, and so the kernel.
    fn recounted(&mut self, batch: &[usize], storages: &[Storage], terms: usize) -> Vec<usize> {
        let depends =
            |it: &Storage| it.arrangement == Arrangement::Interleaved || it.reversed >> 2 != 0;
        let mut batch = batch.to_vec();
        if !storages.iter().any(depends) {
            batch[0] = self.count(terms * batch[1..].iter().product::<usize>());
        }
        batch
    }

    /// How many cases a round has, if each has so many multiply-adds.
    fn cases(&self, terms: usize) -> usize {
        let most = if self.depth == Depth::Brief { MAX_BRIEF_CASES } else { MAX_CASES };
        (ROUND_TERMS / terms.max(1)).clamp(2, most)
    }

    /// Any path among `listed` but the generic one, and half the time its best implementation.
    fn route(&mut self, listed: &[Implementation]) -> Route {
        let mut paths = Path::ALL.to_vec();
        let on = |path| listed.iter().filter(|it| it.path() == path).count();
        paths.retain(|&path| path != Path::Generic && on(path) > 0);
        let Some(path) = self.rng.choice(paths) else { return Route::GENERIC };
        let index = if self.rng.bool() { 0 } else { self.rng.usize(..on(path)) };
        Route::Planned { policy: Policy::Auto, path: Some(path), index }
    }

    fn operator(&mut self, operator: operators::Operator) -> Job {
        let (case, route) =
            operators::table::random(self.queue.device(), self.depth, operator, self.rng.u64(..));
        // The oracle spends about as long on an element as the reference does on a hundred terms.
        let elements: usize = case.inputs.values().chain(&case.outputs).map(|it| it.count()).sum();
        let seeds = Vec::from_iter((0..self.cases(100 * elements)).map(|_| self.rng.u64(..)));
        let cases = seeds.into_iter().map(|seed| operators::Case { seed, ..case.clone() });
        Job::new(route, cases, AnyCase::Operator)
    }
}
