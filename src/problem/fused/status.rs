//! Which failures each value of a draft depends on, and the nodes that combine them into an item's status.

use std::collections::HashMap;

use super::failures::{Failures, Merge, Set, Trie};
use super::{Draft, Function, Node, Operation, Reduction, STATUS_PART, Shape, Term};
use crate::problem::lapack::Solver;

/// The statuses that are not a position on a factor's diagonal.
pub(crate) const TOO_MANY_STEPS: i32 = -1;
pub(crate) const NO_SPECTRUM: i32 = -2;
pub(crate) const BAD_INDEX: i32 = -3;
pub(crate) const NO_SQUARE_ROOT: i32 = -4;
/// Only a formula checks its operands and results in this way.
pub(crate) const NOT_FINITE: i32 = -5;

#[derive(Default)]
pub(super) struct Statuses {
    pub(super) sets: Failures,
    /// The memoised results of `first_of`.
    firsts: HashMap<Set, Term>,
    /// The statuses that the results depend on.
    pub(super) reported: Set,
}

impl Statuses {
    pub(super) fn report(&mut self, failures: Set) {
        self.reported = self.sets.merge(Merge::Union, self.reported, failures);
    }
}

impl Draft {
    /// Whether `term` is a status. Selecting by one replaces a failed result with NaN, and discards no failure.
    pub(crate) fn is_status(&self, term: Term) -> bool {
        matches!(self.graph.nodes[term.node].operation, Operation::Map(it, _) if it.is_status())
    }

    pub(super) fn union_of(&mut self, terms: impl IntoIterator<Item = Term>) -> Set {
        let sets = terms.into_iter().map(|term| self.facts[term.node].failures);
        sets.fold(Set::default(), |all, set| self.statuses.sets.merge(Merge::Union, all, set))
    }

    /// The statuses that a new node depends on.
    pub(super) fn failures_of(&mut self, index: usize) -> Set {
        let operation = self.graph.nodes[index].operation;
        let own = match operation {
            Operation::Map(Function::Select, terms) if !self.is_status(terms[0]) => {
                return self.failures_of_selection(terms);
            }
            Operation::Map(function, _) if function.is_status() => Some(index),
            Operation::Part { solver, a, pivots, .. } if solver.is_spectral() => {
                let part = Operation::Part { solver, a, pivots, slot: STATUS_PART };
                let unconverged = self.add_untracked(Node::new(part, Shape::SCALAR));
                let code = if solver == Solver::Sqrtm { NO_SQUARE_ROOT } else { NO_SPECTRUM };
                Some(self.status_if(unconverged, code).node)
            }
            _ => None,
        };
        let inherited = self.union_of(operation.terms());
        own.map_or(inherited, |status| self.statuses.sets.with(inherited, status))
    }

    pub(super) fn select_status(&mut self, terms: [Term; 3]) -> Term {
        self.add_untracked(Node::new(Operation::Map(Function::Select, terms), Shape::SCALAR))
    }

    /// `code` for the items whose `condition` is not zero.
    pub(super) fn status_if(&mut self, condition: Term, code: i32) -> Term {
        let code = self.constant(f64::from(code).into());
        self.select_status([condition, code, Term::default()])
    }

    /// A failure that only one branch depends on counts only if some element takes that branch.
    fn failures_of_selection(&mut self, terms @ [condition, ..]: [Term; 3]) -> Set {
        let [always, taken, other] = terms.map(|term| self.facts[term.node].failures);
        let sets = &mut self.statuses.sets;
        let both = sets.merge(Merge::Intersection, taken, other);
        let common = sets.merge(Merge::Union, always, both);
        let exclusive = [taken, other].map(|branch| sets.merge(Merge::Difference, branch, common));
        if exclusive == [Set::default(); 2] {
            return common;
        }
        let [taken, other] = exclusive.map(|set| self.first_of(set).unwrap_or_default());
        let (shape, zero) = (self.graph.shape(condition), Term::default());
        let status = if shape == Shape::SCALAR {
            self.select_status([condition, taken, other])
        } else {
            let is_other =
                self.add(Node::new(Operation::map(Function::Equal, &[condition, zero]), shape));
            let [all_other, any_other] = [Reduction::Minimum, Reduction::Maximum]
                .map(|how| self.add(Node::new(Operation::Reduce(how, is_other), Shape::SCALAR)));
            let taken = self.select_status([all_other, zero, taken]);
            let other = self.select_status([any_other, other, zero]);
            self.select_status([taken, taken, other])
        };
        self.statuses.sets.with(common, status.node)
    }

    /// A node that selects the first nonzero status of a set, or `None` if the set is empty.
    pub(super) fn first_of(&mut self, statuses: Set) -> Option<Term> {
        if let Some(&known) = self.statuses.firsts.get(&statuses) {
            return Some(known);
        }
        let first = match self.statuses.sets.trie(statuses)? {
            Trie::Status(status) => Term::of(status),
            Trie::Halves(halves) => match halves.map(|half| self.first_of(half)) {
                [Some(low), Some(high)] => self.select_status([low, low, high]),
                [low, high] => low.or(high)?,
            },
        };
        self.statuses.firsts.insert(statuses, first);
        Some(first)
    }
}
