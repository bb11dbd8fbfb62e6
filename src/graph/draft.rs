//! A graph while it is being built, with the failures that each value depends on.

use std::collections::{BTreeSet, HashMap};

use super::{Factors, Function, Graph, Node, Operand, Operation, Role, Term};
use crate::{DType, Diag, c64};

/// A value of a draft.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Drafted {
    pub(crate) term: Term,
    /// Which of the draft's sets of statuses it depends on. The first is empty.
    failures: usize,
}

impl Drafted {
    pub(crate) fn t(self) -> Self {
        Self { term: self.term.t(), ..self }
    }
}

/// It takes shapes on trust.
pub(crate) struct Draft {
    pub(crate) graph: Graph,
    /// So that what is asked for twice is made once.
    known: HashMap<Node, usize>,
    failures: Vec<BTreeSet<usize>>,
    /// The statuses that the results depend on.
    reported: BTreeSet<usize>,
}

impl Draft {
    pub(crate) fn new(dtype: DType) -> Self {
        let (operands, scalars, nodes) = Default::default();
        let graph = Graph { dtype, operands, scalars, nodes, status: 0 };
        let (known, reported) = Default::default();
        let mut draft = Self { graph, known, failures: vec![BTreeSet::new()], reported };
        // The default value is this zero.
        draft.constant(c64::ZERO);
        draft
    }

    pub(crate) fn shape(&self, value: Drafted) -> [usize; 2] {
        self.graph.shape(value.term)
    }

    pub(super) fn term(&mut self, operation: Operation, shape: [usize; 2]) -> Term {
        let (node, nodes) = (Node { operation, shape }, &mut self.graph.nodes);
        Term::of(*self.known.entry(node).or_insert_with(|| {
            nodes.push(node);
            nodes.len() - 1
        }))
    }

    fn failures_of(&self, values: &[Drafted]) -> BTreeSet<usize> {
        values.iter().flat_map(|value| &self.failures[value.failures]).copied().collect()
    }

    fn failing(&mut self, term: Term, failures: BTreeSet<usize>) -> Drafted {
        self.failures.push(failures);
        Drafted { term, failures: self.failures.len() - 1 }
    }

    fn add(&mut self, operation: Operation, shape: [usize; 2], inputs: &[Drafted]) -> Drafted {
        let term = self.term(operation, shape);
        self.failing(term, self.failures_of(inputs))
    }

    pub(crate) fn operand(&mut self, name: &str, role: Role, shape: [usize; 2]) -> Drafted {
        self.graph.operands.push(Operand { name: name.into(), role, shape, result: None });
        self.add(Operation::Operand(self.graph.operands.len() - 1), shape, &[])
    }

    pub(crate) fn write(&mut self, slot: usize, value: Drafted) {
        self.graph.operands[slot].result = Some(value.term);
        self.reported.extend(&self.failures[value.failures]);
    }

    pub(crate) fn scalar(&mut self, name: &str) -> Drafted {
        self.graph.scalars.push(name.into());
        self.add(Operation::Scalar(self.graph.scalars.len() - 1), [1, 1], &[])
    }

    pub(crate) fn constant(&mut self, value: c64) -> Drafted {
        self.add(Operation::Constant([value.re, value.im].map(f64::to_bits)), [1, 1], &[])
    }

    pub(crate) fn conj(&self, mut value: Drafted) -> Drafted {
        value.term.is_conjugated ^= self.graph.dtype.is_complex();
        value
    }

    /// Of one to three `arguments`.
    pub(crate) fn map(
        &mut self,
        function: Function,
        shape: [usize; 2],
        arguments: &[Drafted],
    ) -> Drafted {
        let terms = std::array::from_fn(|index| arguments[index.min(arguments.len() - 1)].term);
        self.add(Operation::Map(function, terms), shape, arguments)
    }

    pub(crate) fn product(&mut self, x: Drafted, y: Drafted) -> Drafted {
        let product =
            Operation::Product { factors: [x.term, y.term], alpha: 1, beta: 0, addend: x.term };
        self.add(product, [self.shape(x)[0], self.shape(y)[1]], &[x, y])
    }

    pub(crate) fn gram(&mut self, x: Drafted) -> Drafted {
        let shape = [self.shape(x)[0]; 2];
        let lower = self.add(Operation::Gram(x.term), shape, &[x]);
        self.map(Function::Mirror, shape, &[lower])
    }

    /// `a`, factored.
    pub(crate) fn factor(&mut self, factors: Factors, a: Drafted) -> Drafted {
        match factors {
            Factors::Cholesky => self.add(Operation::Cholesky(a.term), self.shape(a), &[a]),
            Factors::Lu => self.add(Operation::Lu(a.term), self.shape(a), &[a]),
            Factors::Triangle(..) => a,
        }
    }

    /// `value`, or NaN and a failure where the `factors` in `a` have failed.
    pub(crate) fn unless_failed(
        &mut self,
        factors: Factors,
        a: Drafted,
        value: Drafted,
    ) -> Drafted {
        let test = match factors {
            Factors::Cholesky => Function::NotPositive,
            Factors::Triangle(_, Diag::Unit) => return value,
            _ => Function::NotInvertible,
        };
        let (status, nan) =
            (self.map(test, [1, 1], &[a]), self.constant(c64::new(f64::NAN, f64::NAN)));
        let spoilt = self.map(Function::Select, self.shape(value), &[status, nan, value]);
        let mut failures = self.failures_of(&[spoilt]);
        failures.insert(status.term.node);
        self.failing(spoilt.term, failures)
    }

    pub(crate) fn solve(&mut self, factors: Factors, a: Drafted, b: Drafted) -> Drafted {
        // A solve starts with a copy of B in any case, and NaN there reaches all of the solution.
        let b = self.unless_failed(factors, a, b);
        self.add(Operation::Solve { factors, a: a.term, b: b.term }, self.shape(b), &[a, b])
    }

    /// A failure on only one side counts only if that side is taken.
    pub(crate) fn select(&mut self, shape: [usize; 2], arguments: [Drafted; 3]) -> Drafted {
        let term = self.map(Function::Select, shape, &arguments).term;
        let [always, taken, other] = arguments.map(|value| self.failures_of(&[value]));
        let mut failures = &always | &(&taken & &other);
        let sides = [taken, other].map(|side| &side - &failures);
        if sides.iter().any(|side| !side.is_empty()) {
            let [taken, other] = sides.map(|side| self.first_of(&side));
            let either = Operation::Map(Function::Select, [arguments[0].term, taken, other]);
            failures.insert(self.term(either, [1, 1]).node);
        }
        self.failing(term, failures)
    }

    /// The first of `statuses` that is not zero.
    fn first_of(&mut self, statuses: &BTreeSet<usize>) -> Term {
        let either = |first, second| {
            self.term(Operation::Map(Function::Select, [first, first, second]), [1, 1])
        };
        statuses.iter().copied().map(Term::of).reduce(either).unwrap_or_default()
    }

    pub(crate) fn finish(mut self) -> Graph {
        self.graph.status = self.first_of(&self.reported.clone()).node;
        // A state is written while the program may still need what it held, so no result is an operand.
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
