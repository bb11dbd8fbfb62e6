//! The loops of a draft. A loop is opened, gets its variables and its body, and is closed. Its results can then be
//! taken, also much later, as reverse-mode differentiation does for the values that it needs of each step.

use super::draft::Facts;
use super::failures::Set;
use super::{Draft, Node, Operation, Shape, TOO_MANY_STEPS, Tag, Term};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Loop {
    /// The number of steps, or with a condition the most.
    pub(crate) steps: usize,
    /// Whether its position goes down from the last one.
    pub(crate) is_reversed: bool,
    /// The variable that is zero once an item has finished.
    pub(crate) condition: Option<Term>,
    pub(super) parent: Option<usize>,
    pub(super) is_open: bool,
    /// The index of the first node that was added after it was opened.
    pub(super) first: usize,
    /// The statuses that its results depend on.
    failures: Set,
}

impl Draft {
    pub(crate) fn loop_of(&self, of: usize) -> Loop {
        self.loops[of]
    }

    /// Opens a loop within the one that is open, and returns its number.
    pub(crate) fn open_loop(&mut self, steps: usize, is_reversed: bool) -> usize {
        let (parent, first, failures) = (self.open, self.next_index(), Set::default());
        let (condition, is_open) = (None, true);
        self.loops.push(Loop { steps, is_reversed, condition, parent, is_open, first, failures });
        *self.open.insert(self.loops.len() - 1)
    }

    /// The condition of the innermost open loop that has one.
    pub(crate) fn open_condition(&self) -> Option<Term> {
        std::iter::successors(self.open, |&of| self.loops[of].parent)
            .find_map(|of| self.loops[of].condition)
    }

    pub(crate) fn set_condition(&mut self, of: usize, variable: Term) {
        self.loops[of].condition = Some(variable);
    }

    /// A new variable of an open loop. Its `initial` value must not depend on that loop.
    pub(crate) fn variable(&mut self, of: usize, initial: Term) -> Term {
        let node = Node::new(Operation::Variable(initial), self.graph.shape(initial));
        self.push(node, Facts { scope: Some(of), ..Facts::default() })
    }

    /// Closes a loop. `updates` has each variable with its next value, and `emitted` the values that will be stacked.
    pub(crate) fn close_loop(&mut self, of: usize, updates: &[[Term; 2]], emitted: &[Term]) {
        for &[variable, next] in updates {
            self.facts[variable.node].tag = Some(Tag::Next(next));
        }
        // A further variable keeps the first failure of any step.
        let of_step = self.union_of(updates.iter().map(|&[_, next]| next).chain(emitted.to_vec()));
        let status = self.first_of(of_step).map(|first| {
            let variable = self.variable(of, Term::default());
            let next = self.select_status([variable, variable, first]);
            self.facts[variable.node].tag = Some(Tag::Next(next));
            variable
        });
        (self.loops[of].is_open, self.open) = (false, self.loops[of].parent);

        let initial =
            |&[variable, _]: &[Term; 2]| self.graph.nodes[variable.node].operation.terms();
        let mut failures = self.union_of(Vec::from_iter(updates.iter().flat_map(initial)));
        let status = status.map(|variable| self.final_value(of, variable));
        let unfinished = self.loops[of].condition.map(|condition| {
            let is_running = self.final_value(of, condition);
            self.status_if(is_running, TOO_MANY_STEPS)
        });
        for status in status.into_iter().chain(unfinished) {
            failures = self.statuses.sets.with(failures, status.node);
        }
        self.loops[of].failures = failures;
    }

    fn result(&mut self, of: usize, node: Node, tag: Tag) -> Term {
        let Loop { parent, failures, .. } = self.loops[of];
        self.push(node, Facts { scope: parent, failures, tag: Some(tag) })
    }

    /// What a variable of a closed loop holds at the end.
    pub(crate) fn final_value(&mut self, of: usize, variable: Term) -> Term {
        self.result(of, self.copy_of(variable), Tag::Final(of))
    }

    /// The `value` of each step of a closed loop, stacked along an `axis` on which it has length one.
    pub(crate) fn stack(&mut self, of: usize, axis: usize, value: Term) -> Term {
        let shape = self.graph.shape(value).with(axis, self.loops[of].steps);
        self.result(of, Node::new(Operation::Blank, shape), Tag::Stack { of, axis, value })
    }

    /// The part of `sequence` at the position of an open loop.
    pub(crate) fn element(&mut self, of: usize, axis: usize, sequence: Term) -> Term {
        let shape = self.graph.shape(sequence).with(axis, 1);
        self.add(Node::new(Operation::Element { of, axis, sequence }, shape))
    }

    pub(crate) fn counter(&mut self, of: usize) -> Term {
        self.add(Node::new(Operation::Counter(of), Shape::SCALAR))
    }

    /// The loop that `node` is a result of.
    pub(super) fn source_loop(&self, node: usize) -> Option<usize> {
        match self.tag(node)? {
            Tag::Final(of) | Tag::Stack { of, .. } => Some(of),
            _ => None,
        }
    }
}
