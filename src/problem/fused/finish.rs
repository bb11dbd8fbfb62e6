//! Turns a draft into a list of instructions, without its dead and its repeated nodes.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Draft, Function, Graph, Node, Operation, STATUS_PART, Shape, Step, Tag, Term};
use crate::problem::lapack::{LIST, Solver};

impl Draft {
    pub(crate) fn finish(mut self) -> Graph {
        let status = self.first_of(self.statuses.reported).unwrap_or_default();
        let results = self.graph.operands.iter().filter_map(|operand| operand.result);
        let roots = Vec::from_iter(results.chain([status]));
        self.drop_what_only_derivatives_need();
        self.fold_sums_into_products(&roots);

        let live = self.reachable(&roots, 0, |node| self.dependencies(node));
        let mut writer = Writer::new(&self, &live);
        writer.write_steps(&self.steps(&roots, 0));
        for slot in 0..self.graph.operands.len() {
            let result = self.graph.operands[slot].result.map(|term| writer.own_result(term));
            writer.graph.operands[slot].result = result;
        }
        Graph { status: writer.renamed(status).node, ..writer.graph }
    }

    /// A known result no longer depends on the matrix that it was computed from.
    fn drop_what_only_derivatives_need(&mut self) {
        for node in 0..self.next_index() {
            if let Some((index, slot)) = self.known_slot(node) {
                self.graph.nodes[node] = self.copy_of(self.known_parts[index][slot]);
            } else if !matches!(self.tag(node), Some(Tag::Function(..))) {
                continue;
            }
            self.facts[node].tag = Some(Tag::Constant);
        }
    }

    /// Folds an addition into a product that has no other use, so that the product needs no storage of its own.
    fn fold_sums_into_products(&mut self, roots: &[Term]) {
        let live = self.reachable(roots, 0, |node| self.dependencies(node));
        let mut readers = vec![0; self.next_index()];
        let read = live.iter().flat_map(|&node| self.dependencies(node));
        read.chain(roots.iter().map(|root| root.node)).for_each(|node| readers[node] += 1);
        for index in live {
            let (sign, x, y) = match self.graph.nodes[index].operation {
                Operation::Map(Function::Add, [x, y, _]) => (1, x, y),
                Operation::Map(Function::Subtract, [x, y, _]) => (-1, x, y),
                _ => continue,
            };
            let folded = |product: Term, alpha, addend: Term, beta| {
                let Operation::Product { factors, labels, beta: 0, .. } =
                    self.graph.nodes[product.node].operation
                else {
                    return None;
                };
                let is_free = product.is_plain()
                    && readers[product.node] == 1
                    && x.node != y.node
                    && self.facts[product.node].scope == self.facts[index].scope;
                (is_free && self.graph.shape(x) == self.graph.shape(y))
                    .then_some(Operation::Product { factors, labels, alpha, beta, addend })
            };
            if let Some(operation) = folded(y, sign, x, 1).or_else(|| folded(x, 1, y, sign)) {
                self.graph.nodes[index] = Node::new(operation, self.graph.nodes[index].shape);
            }
        }
    }
}

struct Writer<'a> {
    draft: &'a Draft,
    graph: Graph,
    /// What each node of the draft has become, and the `Begin` of each of its loops.
    terms: HashMap<usize, Term>,
    begins: HashMap<usize, usize>,
    /// The index of each node, by the loop that it is in. A node that reads a variable differs inside and after its
    /// loop.
    known: HashMap<(Node, Option<usize>), usize>,
    /// The matrices whose eigenvectors or singular vectors are used.
    with_vectors: HashSet<(Solver, Term)>,
}

impl<'a> Writer<'a> {
    fn new(draft: &'a Draft, live: &BTreeSet<usize>) -> Self {
        let with_vectors =
            live.iter().filter_map(|&node| match draft.graph.nodes[node].operation {
                Operation::Part { solver, a, slot, .. } if slot != LIST && slot != STATUS_PART => {
                    Some((solver, a))
                }
                _ => None,
            });
        let Graph { dtype, operands, scalars, .. } = &draft.graph;
        let (tables, nodes, terms, begins, known) = Default::default();
        let (dtype, operands, scalars) = (*dtype, operands.clone(), scalars.clone());
        let graph = Graph { dtype, operands, scalars, tables, nodes, status: 0 };
        Self { draft, graph, terms, begins, known, with_vectors: with_vectors.collect() }
    }

    fn renamed(&self, term: Term) -> Term {
        term.applied_to(self.terms[&term.node])
    }

    fn push(&mut self, operation: Operation, shape: Shape) -> Term {
        self.graph.nodes.push(Node::new(operation, shape));
        Term::of(self.graph.nodes.len() - 1)
    }

    fn find_or_push(&mut self, node: Node, scope: Option<usize>) -> Term {
        let nodes = &mut self.graph.nodes;
        Term::of(*self.known.entry((node, scope)).or_insert_with(|| {
            nodes.push(node);
            nodes.len() - 1
        }))
    }

    fn copy(&mut self, term: Term, scope: Option<usize>) -> Term {
        let copy = Node::new(Operation::map(Function::Copy, &[term]), self.graph.shape(term));
        self.find_or_push(copy, scope)
    }

    /// A result that is only a view or an operand gets a copy, because a state may be overwritten before it is read.
    fn own_result(&mut self, term: Term) -> Term {
        let term = self.renamed(term);
        let operation = self.graph.nodes[term.node].operation;
        let is_own = term.is_plain() && !operation.is_given() && !operation.is_view();
        if is_own { term } else { self.copy(term, None) }
    }

    fn write_steps(&mut self, steps: &[Step]) {
        for step in steps {
            match step {
                // A loop has written its variables already.
                Step::Node(node) if self.terms.contains_key(node) => {}
                &Step::Node(node) => {
                    let term = self.write_node(node);
                    self.terms.insert(node, term);
                }
                Step::Loop { of, body, results } => self.write_loop(*of, body, results),
            }
        }
    }

    fn write_node(&mut self, index: usize) -> Term {
        let (node, scope) = (self.draft.graph.nodes[index], self.draft.facts[index].scope);
        let operation = match node.operation.with_inputs(|input| self.terms[&input]) {
            Operation::Map(_, [value, ..]) if self.draft.tag(index).is_some() => return value,
            Operation::Part { solver, a, pivots, slot } => {
                let used = self.narrowed(solver, node.operation.terms()[0]);
                return self.write_decomposition(used, [a, pivots], scope)[slot]
                    .unwrap_or_default();
            }
            Operation::Table(table) => {
                self.graph.tables.push(self.draft.graph.tables[table].clone());
                Operation::Table(self.graph.tables.len() - 1)
            }
            Operation::Counter(of) => Operation::Counter(self.begins[&of]),
            Operation::Element { of, axis, sequence } => {
                Operation::Element { of: self.begins[&of], axis, sequence }
            }
            operation => operation,
        };
        self.find_or_push(Node { operation, ..node }, scope)
    }

    /// The solver that leaves out the vectors of `a`, if they are not used.
    fn narrowed(&self, solver: Solver, a: Term) -> Solver {
        match solver {
            _ if self.with_vectors.contains(&(solver, a)) => solver,
            Solver::Heev(uplo) => Solver::HeevValues(uplo),
            Solver::Gesvd => Solver::GesvdValues,
            _ => solver,
        }
    }

    /// Writes a decomposition unless that has been done, and returns its parts.
    fn write_decomposition(
        &mut self,
        solver: Solver,
        [a, pivots]: [Term; 2],
        scope: Option<usize>,
    ) -> [Option<Term>; 4] {
        let with = |parts| Operation::Decompose { solver, a, pivots, parts };
        let key = (Node::new(with([None; 4]), Shape::SCALAR), scope);
        if let Some(&index) = self.known.get(&key)
            && let Operation::Decompose { parts, .. } = self.graph.nodes[index].operation
        {
            return parts;
        }
        let roles = solver.roles(self.graph.shape(a).matrix(), [0; 2]);
        let mut shapes =
            roles.map(|it| it.filter(|it| it.is_written).map(|it| Shape::of(&it.shape)));
        shapes[STATUS_PART] = solver.is_spectral().then_some(Shape::SCALAR);
        let parts = shapes.map(|shape| shape.map(|shape| self.push(Operation::Blank, shape)));
        let index = self.push(with(parts), Shape::SCALAR).node;
        self.known.insert(key, index);
        parts
    }

    fn write_loop(&mut self, of: usize, body: &[Step], results: &[usize]) {
        let (draft, looped) = (self.draft, self.draft.loop_of(of));
        let updates = draft.updates(body);
        for node in updates.iter().map(|&(variable, _)| variable).chain(results.iter().copied()) {
            let Node { operation, shape, .. } = draft.graph.nodes[node];
            let term = match operation.with_inputs(|input| self.terms[&input]) {
                Operation::Map(_, [variable, ..]) => variable,
                storage => self.push(storage, shape),
            };
            self.terms.insert(node, term);
        }
        let (steps, is_reversed) = (looped.steps, looped.is_reversed);
        let condition = looped.condition.map(|variable| self.renamed(variable));
        let begin =
            self.push(Operation::Begin { steps, is_reversed, condition }, Shape::SCALAR).node;
        self.begins.insert(of, begin);
        self.write_steps(body);

        for &stack in results {
            let Some(Tag::Stack { axis, value, .. }) = draft.tag(stack) else { continue };
            let (from, sequence) = (self.renamed(value), self.terms[&stack]);
            let shape = self.graph.shape(from);
            let to = self.push(Operation::Element { of: begin, axis, sequence }, shape);
            self.push(Operation::Assign { to, from }, shape);
        }
        // All variables change at once, so one that is a view of another is copied first.
        let variables =
            HashSet::<_>::from_iter(updates.iter().map(|(node, _)| self.terms[node].node));
        let mut assignments = Vec::new();
        for (variable, next) in updates {
            let (to, from) = (self.terms[&variable], self.renamed(next));
            if from != to {
                let is_variable = variables.contains(&self.graph.locate(from).node);
                assignments.push((to, if is_variable { self.copy(from, Some(of)) } else { from }));
            }
        }
        for (to, from) in assignments {
            self.push(Operation::Assign { to, from }, self.graph.shape(to));
        }
        self.push(Operation::End(begin), Shape::SCALAR);
    }
}
