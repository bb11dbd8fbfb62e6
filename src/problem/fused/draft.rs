//! A graph while it is being built, with the failures that each value depends on.

use std::collections::HashMap;

use super::failures::{Failures, Merge, Set, Trie};
use super::{Factors, Function, Graph, Node, Operand, Operation, Role, Term};
use crate::{DType, Diag, Error, Result, c64};

/// A value in a graph that is being built.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traced {
    pub(crate) term: Term,
    /// The statuses that it depends on.
    failures: Set,
}

impl Traced {
    pub(crate) fn t(self) -> Self {
        Self { term: self.term.t(), ..self }
    }
}

/// The methods assume that the shapes of their arguments have been checked.
pub(crate) struct Draft {
    pub(crate) graph: Graph,
    /// The index of each node, for common subexpression elimination.
    known: HashMap<Node, usize>,
    /// Each declared name, with its index among the operands, or `None` for a scalar.
    pub(crate) names: HashMap<String, Option<usize>>,
    failures: Failures,
    /// The memoised results of `first_of`.
    firsts: HashMap<Set, Term>,
    /// The statuses that the results depend on.
    reported: Set,
}

impl Draft {
    pub(crate) fn new(dtype: DType) -> Self {
        let (operands, scalars, nodes) = Default::default();
        let graph = Graph { dtype, operands, scalars, nodes, status: 0 };
        let (known, names, failures, firsts, reported) = Default::default();
        let mut draft = Self { graph, known, names, failures, firsts, reported };
        // Node 0 is zero, so that is the default value.
        draft.constant(c64::ZERO);
        draft
    }

    pub(crate) fn shape(&self, value: Traced) -> [usize; 2] {
        self.graph.shape(value.term)
    }

    pub(super) fn term(&mut self, operation: Operation, shape: [usize; 2]) -> Term {
        let (node, nodes) = (Node { operation, shape }, &mut self.graph.nodes);
        Term::of(*self.known.entry(node).or_insert_with(|| {
            nodes.push(node);
            nodes.len() - 1
        }))
    }

    fn add(&mut self, operation: Operation, shape: [usize; 2], inputs: &[Traced]) -> Traced {
        let unite = |all, input: &Traced| self.failures.merge(Merge::Union, all, input.failures);
        let failures = inputs.iter().fold(Set::default(), unite);
        Traced { term: self.term(operation, shape), failures }
    }

    fn declare(&mut self, name: &str, slot: Option<usize>) -> Result<()> {
        match self.names.insert(name.into(), slot) {
            Some(_) => Err(Error::argument("name", format!("`{name}` is declared twice"))),
            None => Ok(()),
        }
    }

    pub(crate) fn operand(&mut self, name: &str, role: Role, shape: [usize; 2]) -> Result<Traced> {
        self.declare(name, Some(self.graph.operands.len()))?;
        self.graph.operands.push(Operand { name: name.into(), role, shape, result: None });
        Ok(self.add(Operation::Operand(self.graph.operands.len() - 1), shape, &[]))
    }

    pub(crate) fn write(&mut self, slot: usize, value: Traced) {
        self.graph.operands[slot].result = Some(value.term);
        self.reported = self.failures.merge(Merge::Union, self.reported, value.failures);
    }

    pub(crate) fn scalar(&mut self, name: &str) -> Result<Traced> {
        self.declare(name, None)?;
        self.graph.scalars.push(name.into());
        Ok(self.add(Operation::Scalar(self.graph.scalars.len() - 1), [1, 1], &[]))
    }

    pub(crate) fn constant(&mut self, value: c64) -> Traced {
        self.add(Operation::Constant([value.re, value.im].map(f64::to_bits)), [1, 1], &[])
    }

    pub(crate) fn conj(&self, mut value: Traced) -> Traced {
        value.term.is_conjugated ^= self.graph.dtype.is_complex();
        value
    }

    /// Applies `function` to one, two or three `arguments`.
    pub(crate) fn map(
        &mut self,
        function: Function,
        shape: [usize; 2],
        arguments: &[Traced],
    ) -> Traced {
        let terms = std::array::from_fn(|index| arguments[index.min(arguments.len() - 1)].term);
        self.add(Operation::Map(function, terms), shape, arguments)
    }

    pub(crate) fn product(&mut self, x: Traced, y: Traced) -> Traced {
        let product =
            Operation::Product { factors: [x.term, y.term], alpha: 1, beta: 0, addend: x.term };
        self.add(product, [self.shape(x)[0], self.shape(y)[1]], &[x, y])
    }

    pub(crate) fn gram(&mut self, x: Traced) -> Traced {
        let shape = [self.shape(x)[0]; 2];
        let lower = self.add(Operation::Gram(x.term), shape, &[x]);
        self.map(Function::Mirror, shape, &[lower])
    }

    pub(crate) fn factor(&mut self, factors: Factors, a: Traced) -> Traced {
        match factors {
            Factors::Cholesky => self.add(Operation::Cholesky(a.term), self.shape(a), &[a]),
            Factors::Lu => self.add(Operation::Lu(a.term), self.shape(a), &[a]),
            Factors::Triangle(..) => a,
        }
    }

    /// Returns `value`, but with NaN and a nonzero status for the items whose `factors` in `a` are unusable.
    pub(crate) fn unless_failed(&mut self, factors: Factors, a: Traced, value: Traced) -> Traced {
        let test = match factors {
            Factors::Cholesky => Function::NotPositive,
            Factors::Triangle(_, Diag::Unit) => return value,
            _ => Function::NotInvertible,
        };
        let (status, nan) =
            (self.map(test, [1, 1], &[a]), self.constant(c64::new(f64::NAN, f64::NAN)));
        let guarded = self.map(Function::Select, self.shape(value), &[status, nan, value]);
        Traced { failures: self.failures.with(guarded.failures, status.term.node), ..guarded }
    }

    pub(crate) fn solve(&mut self, factors: Factors, a: Traced, b: Traced) -> Traced {
        // A solve starts by copying B anyway, so that copy inserts the NaN, which spreads to the whole solution.
        let b = self.unless_failed(factors, a, b);
        self.add(Operation::Solve { factors, a: a.term, b: b.term }, self.shape(b), &[a, b])
    }

    /// A failure that only one branch depends on counts only if that branch is taken.
    pub(crate) fn select(&mut self, shape: [usize; 2], arguments: [Traced; 3]) -> Traced {
        let term = self.map(Function::Select, shape, &arguments).term;
        let [always, taken, other] = arguments.map(|value| value.failures);
        let both = self.failures.merge(Merge::Intersection, taken, other);
        let mut failures = self.failures.merge(Merge::Union, always, both);
        let exclusive =
            [taken, other].map(|branch| self.failures.merge(Merge::Difference, branch, failures));
        if exclusive != [Set::default(); 2] {
            let [taken, other] = exclusive.map(|set| self.first_of(set).unwrap_or_default());
            let either = Operation::Map(Function::Select, [arguments[0].term, taken, other]);
            let status = self.term(either, [1, 1]).node;
            failures = self.failures.with(failures, status);
        }
        Traced { term, failures }
    }

    /// A node that selects the first nonzero status of a set, or `None` if the set is empty.
    fn first_of(&mut self, statuses: Set) -> Option<Term> {
        if let Some(&known) = self.firsts.get(&statuses) {
            return Some(known);
        }
        let first = match self.failures.trie(statuses)? {
            Trie::Status(status) => Term::of(status),
            Trie::Halves(halves) => match halves.map(|half| self.first_of(half)) {
                [Some(low), Some(high)] => {
                    self.term(Operation::Map(Function::Select, [low, low, high]), [1, 1])
                }
                [low, high] => low.or(high)?,
            },
        };
        self.firsts.insert(statuses, first);
        Some(first)
    }

    pub(crate) fn finish(mut self) -> Graph {
        self.graph.status = self.first_of(self.reported).unwrap_or_default().node;
        // A result that is just an operand gets a copy, because a state may be overwritten before that result is.
        for slot in 0..self.graph.operands.len() {
            let Operand { result: Some(term), shape, .. } = self.graph.operands[slot] else {
                continue;
            };
            if !term.is_plain() || self.graph.nodes[term.node].operation.is_given() {
                let copy = self.term(Operation::Map(Function::Copy, [term; 3]), shape);
                self.graph.operands[slot].result = Some(copy);
            }
        }
        self.graph.pruned().with_sums_in_products().pruned()
    }
}
