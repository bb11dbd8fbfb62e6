//! Sets of status nodes, which say what each value of a draft depends on.
//!
//! Every value has such a set, and a long program's sets are large and nearly equal. Copying them would make
//! building quadratic. So a set is a binary trie whose subtrees are shared (hash-consed), and the results of
//! operations are memoised. An operation then takes time only for the subtrees that it has not seen before.

use std::collections::HashMap;

/// A handle to a set that is stored in [`Failures`]. The default is the empty set, and equal sets have equal handles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Set(Option<usize>);

/// A set that is not empty. All statuses lie at the same depth, and each level decides one bit of them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Trie {
    Status(usize),
    /// The lower statuses, then the higher ones.
    Halves([Set; 2]),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Merge {
    Union,
    Intersection,
    Difference,
}

/// The storage of all sets of one draft.
#[derive(Default)]
pub(super) struct Failures {
    tries: Vec<Trie>,
    known: HashMap<Trie, Set>,
    merged: HashMap<(Merge, Set, Set), Set>,
}

impl Failures {
    pub(super) fn trie(&self, set: Set) -> Option<Trie> {
        set.0.map(|index| self.tries[index])
    }

    fn set_of(&mut self, trie: Trie) -> Set {
        if trie == Trie::Halves(Default::default()) {
            return Set::default();
        }
        *self.known.entry(trie).or_insert_with(|| {
            self.tries.push(trie);
            Set(Some(self.tries.len() - 1))
        })
    }

    /// `set` with one more status.
    pub(super) fn with(&mut self, set: Set, status: usize) -> Set {
        let leaf = self.set_of(Trie::Status(status));
        let single = (0..usize::BITS).fold(leaf, |below, bit| {
            let mut halves = [Set::default(); 2];
            halves[status >> bit & 1] = below;
            self.set_of(Trie::Halves(halves))
        });
        self.merge(Merge::Union, set, single)
    }

    pub(super) fn merge(&mut self, how: Merge, a: Set, b: Set) -> Set {
        let halves = match (self.trie(a), self.trie(b)) {
            (Some(Trie::Halves(x)), Some(Trie::Halves(y))) if a != b => {
                [0, 1].map(|i| (x[i], y[i]))
            }
            // They are equal, or one is empty.
            _ => {
                return match how {
                    Merge::Union => Set(a.0.or(b.0)),
                    Merge::Intersection => Set(a.0.and(b.0)),
                    Merge::Difference if a == b => Set::default(),
                    Merge::Difference => a,
                };
            }
        };
        if let Some(&known) = self.merged.get(&(how, a, b)) {
            return known;
        }
        let halves = halves.map(|(a, b)| self.merge(how, a, b));
        let result = self.set_of(Trie::Halves(halves));
        self.merged.insert((how, a, b), result);
        result
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn statuses(failures: &Failures, set: Set) -> Vec<usize> {
        match failures.trie(set) {
            None => Vec::new(),
            Some(Trie::Status(status)) => vec![status],
            Some(Trie::Halves(halves)) => halves.map(|half| statuses(failures, half)).concat(),
        }
    }

    #[test]
    fn sets_agree_with_ordered_sets() {
        let (mut failures, mut rng) = (Failures::default(), fastrand::Rng::with_seed(1));
        let mut sets = vec![(Set::default(), BTreeSet::new())];
        for _ in 0..500 {
            let [(a, x), (b, y)] = [(); 2].map(|()| sets[rng.usize(..sets.len())].clone());
            let status = rng.usize(..40);
            let (set, expected) = match rng.usize(..6) {
                0 => (failures.merge(Merge::Intersection, a, b), &x & &y),
                1 => (failures.merge(Merge::Difference, a, b), &x - &y),
                2 | 3 => (failures.merge(Merge::Union, a, b), &x | &y),
                _ => (failures.with(a, status), &x | &BTreeSet::from([status])),
            };
            assert_eq!(statuses(&failures, set), Vec::from_iter(expected.iter().copied()));
            sets.push((set, expected));
        }
    }

    #[test]
    fn a_growing_set_takes_linear_storage() {
        let (mut failures, mut set, statuses) = (Failures::default(), Set::default(), 1000);
        for status in 0..statuses {
            set = failures.with(set, status);
        }
        assert!(failures.tries.len() <= statuses * (2 * usize::BITS as usize + 1));
    }
}
