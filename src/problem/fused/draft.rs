//! A graph while it is being built.
//!
//! Its nodes are in no loop's list. Each belongs to the innermost loop that it depends on, so a computation that is the
//! same in every step moves out of its loop by itself.

use std::collections::HashMap;

use super::failures::Set;
use super::loops::Loop;
use super::status::Statuses;
use super::{Graph, Kind, Node, Operand, Operation, Role, Shape, Table, Term, from_bits, to_bits};
use crate::{DType, Error, Result, c64};

/// What a node means beyond its operation. The first five are on copies, which `finish` removes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tag {
    /// An argument of a function that is being differentiated, as opposed to other uses of the same value.
    Argument,
    /// A value whose derivative is taken to be zero.
    Constant,
    /// The least-squares solution for `a` and `b`, whose derivative has a rule of its own.
    LeastSquares { a: Term, b: Term, rcond: f64 },
    /// The same for a function of this matrix.
    Function(MatrixFunction, Term),
    /// A matrix that is decomposed. If its factors are known, this has their index in the draft.
    Decomposed(Option<usize>),
    /// The value of one of this loop's variables after its last step.
    Final(usize),
    /// A variable's value in the next step.
    Next(Term),
    /// A blank node that receives `value` in each step of a loop, at the loop's position along `axis`.
    Stack { of: usize, axis: usize, value: Term },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MatrixFunction {
    Exponential,
    SquareRoot,
    PseudoInverse,
    /// (A + Aᴴ) / 2.
    HermitianPart,
    /// A row of eigenvalues, above their eigenvectors.
    Eigenpairs,
    /// L and U in one matrix, without pivoting.
    LuFactors,
}

/// What a draft knows about each node.
#[derive(Clone, Copy, Default)]
pub(super) struct Facts {
    /// The innermost loop that it belongs to.
    pub(super) scope: Option<usize>,
    /// The statuses that it depends on.
    pub(super) failures: Set,
    pub(super) tag: Option<Tag>,
}

/// The methods assume that the shapes of their arguments have been checked.
pub(crate) struct Draft {
    pub(crate) graph: Graph,
    /// Each declared name, with its index among the operands, or `None` for a scalar.
    pub(crate) names: HashMap<String, Option<usize>>,
    /// The index of each node and each table, for common subexpression elimination.
    known: HashMap<Node, usize>,
    tables: HashMap<Table, usize>,
    pub(super) facts: Vec<Facts>,
    pub(super) loops: Vec<Loop>,
    /// The innermost loop whose body is being built.
    pub(super) open: Option<usize>,
    pub(super) statuses: Statuses,
    /// The value of each part of the decompositions that need not be computed. Their status is zero.
    pub(super) known_parts: Vec<[Term; 4]>,
}

impl Draft {
    pub(crate) fn new(dtype: DType) -> Self {
        let (operands, scalars, tables, nodes) = Default::default();
        let graph = Graph { dtype, operands, scalars, tables, nodes, status: 0 };
        let (names, known, tables, facts, loops, open, statuses, known_parts) = Default::default();
        let mut draft =
            Self { graph, names, known, tables, facts, loops, open, statuses, known_parts };
        // Node 0 is zero, so that is the default term.
        draft.constant(c64::ZERO);
        draft
    }

    /// The index that the next new node will have.
    pub(crate) fn next_index(&self) -> usize {
        self.graph.nodes.len()
    }

    pub(crate) fn tag(&self, node: usize) -> Option<Tag> {
        self.facts[node].tag
    }

    /// Whether `term` is outside of all loops that have been closed.
    pub(crate) fn is_visible(&self, term: Term) -> bool {
        self.facts[term.node].scope.is_none_or(|of| self.loops[of].is_open)
    }

    /// Adds a node that is never merged with an equal one.
    pub(super) fn push(&mut self, node: Node, facts: Facts) -> Term {
        self.graph.nodes.push(node);
        self.facts.push(facts);
        Term::of(self.facts.len() - 1)
    }

    /// An inner loop has a larger number than those around it.
    fn scope_of(&self, operation: Operation) -> Option<usize> {
        match operation {
            Operation::Counter(of) | Operation::Element { of, .. } => Some(of),
            _ => operation.inputs().into_iter().filter_map(|node| self.facts[node].scope).max(),
        }
    }

    /// Finds or adds a node, without the failures that it depends on.
    pub(super) fn add_untracked(&mut self, node: Node) -> Term {
        if let Some(&index) = self.known.get(&node) {
            return Term::of(index);
        }
        self.known.insert(node, self.next_index());
        self.push(node, Facts { scope: self.scope_of(node.operation), ..Facts::default() })
    }

    /// Finds or adds a node.
    pub(crate) fn add(&mut self, node: Node) -> Term {
        let (index, term) = (self.next_index(), self.add_untracked(node));
        if term.node == index {
            self.facts[index].failures = self.failures_of(index);
        }
        term
    }

    /// A copy of `value` that has one of the first five tags.
    pub(crate) fn tagged(&mut self, value: Term, tag: Tag) -> Term {
        let facts = Facts { tag: Some(tag), ..self.facts[value.node] };
        self.push(self.copy_of(value), facts)
    }

    /// A copy of `value` that has no derivative, and depends on no status.
    pub(crate) fn without_failures(&mut self, value: Term) -> Term {
        let copy = self.tagged(value, Tag::Constant);
        self.facts[copy.node].failures = Set::default();
        copy
    }

    pub(crate) fn is_in_loop(&self) -> bool {
        self.open.is_some()
    }

    /// The tag for a matrix that is about to be decomposed.
    pub(crate) fn new_decomposition(&mut self, is_known: bool) -> Tag {
        Tag::Decomposed(is_known.then(|| {
            self.known_parts.push(Default::default());
            self.known_parts.len() - 1
        }))
    }

    /// The index of the known decomposition that `node` is a part of, and its slot.
    pub(super) fn known_slot(&self, node: usize) -> Option<(usize, usize)> {
        let Operation::Part { a, slot, .. } = self.graph.nodes[node].operation else { return None };
        let Tag::Decomposed(index) = self.tag(a.node)? else { return None };
        Some((index?, slot))
    }

    /// Notes that `part` of a known decomposition is equal to `value`, which must be an earlier node.
    pub(crate) fn assume(&mut self, part: Term, value: Term) {
        if let Some((index, slot)) = self.known_slot(part.node) {
            self.known_parts[index][slot] = part.applied_to(value);
        }
    }

    pub(super) fn copy_of(&self, value: Term) -> Node {
        Node::new(Operation::map(super::Function::Copy, &[value]), self.graph.shape(value))
    }

    fn declare(&mut self, name: &str, slot: Option<usize>) -> Result<()> {
        match self.names.insert(name.into(), slot) {
            Some(_) => Err(Error::argument("name", format!("`{name}` is declared twice"))),
            None => Ok(()),
        }
    }

    /// Declares an operand, and returns its index.
    pub(crate) fn operand(
        &mut self,
        name: &str,
        role: Role,
        kind: Kind,
        shape: &[usize],
    ) -> Result<usize> {
        let slot = self.graph.operands.len();
        self.declare(name, Some(slot))?;
        let (name, rank, shape) = (name.into(), shape.len(), Shape::of(shape));
        self.graph.operands.push(Operand { name, role, shape, rank, kind, result: None });
        Ok(slot)
    }

    pub(crate) fn write(&mut self, slot: usize, value: Term) -> Result<()> {
        if self.open.is_some() {
            return Err(Error::argument(
                "value",
                "a result cannot be written from the body of a loop",
            ));
        }
        self.graph.operands[slot].result = Some(value);
        self.statuses.report(self.facts[value.node].failures);
        Ok(())
    }

    pub(crate) fn scalar(&mut self, name: &str) -> Result<Term> {
        self.declare(name, None)?;
        self.graph.scalars.push(name.into());
        Ok(self.add(Node::new(Operation::Scalar(self.graph.scalars.len() - 1), Shape::SCALAR)))
    }

    pub(crate) fn constant(&mut self, value: c64) -> Term {
        self.add(Node::new(Operation::Constant(to_bits(value)), Shape::SCALAR))
    }

    /// A constant array with these `values` in row-major order.
    pub(crate) fn table(&mut self, shape: Shape, values: &[c64]) -> Term {
        let (table, all) = (Table::from_iter(values.iter().copied().map(to_bits)), &mut self.graph);
        let index = *self.tables.entry(table.clone()).or_insert_with(|| {
            all.tables.push(table);
            all.tables.len() - 1
        });
        self.add(Node::new(Operation::Table(index), shape))
    }

    /// The value that all elements of `term` are known to have, if it is a view of a single constant.
    pub(crate) fn as_constant(&self, term: Term) -> Option<c64> {
        let located = self.graph.locate(term);
        let (Node { operation, shape, .. }, view) = (self.graph.nodes[located.node], located.view);
        let bits = match operation {
            Operation::Constant(bits) => bits,
            Operation::Table(index) if view.0.iter().all(|it| it.step == 0) => {
                *self.graph.tables[index].get(view.strided(shape.row_major()).offset as usize)?
            }
            _ => return None,
        };
        Some(if located.is_conjugated { from_bits(bits).conj() } else { from_bits(bits) })
    }
}
