//! Forward mode, which traces a part of the draft again, and gives each active node a tangent.

use std::collections::{HashMap, HashSet};

use super::activity::{Nodes, active_nodes, differentiated};
use super::{spectra, tangents};
use crate::fused::Array;
use crate::fused::trace::Trace;
use crate::problem::fused::{Node, Operation, Step, Tag, Term};
use crate::problem::lapack::{LIST, Solver};

pub(super) struct Forward<'b> {
    trace: &'b Trace,
    /// What each node and each loop has become. Others stay as they are.
    pub(super) primals: HashMap<usize, Term>,
    pub(super) loops: HashMap<usize, usize>,
    /// The nodes that get tangents. A tangent that is missing is zero.
    active: Nodes,
    tangents: HashMap<usize, Array<'b>>,
    /// The decompositions whose vectors are differentiated, so that their values must be [spread](spectra::spread).
    spectra: HashSet<(Solver, Term)>,
}

impl<'b> Forward<'b> {
    /// One that computes no tangents.
    pub(super) fn new(trace: &'b Trace) -> Self {
        let (primals, loops, active, tangents, spectra) = Default::default();
        Self { trace, primals, loops, active, tangents, spectra }
    }

    fn analysing(trace: &'b Trace, sources: &Nodes, roots: &[Term], first: usize) -> Self {
        let active = active_nodes(&trace.draft.borrow(), sources, roots, first);
        let spectra = active.range(first..).filter_map(|&node| match trace.node(node).operation {
            Operation::Part {
                solver: solver @ (Solver::Heev(_) | Solver::Gesvd), a, slot, ..
            } if slot != LIST => Some((solver, a)),
            _ => None,
        });
        Self { spectra: spectra.collect(), active, ..Self::new(trace) }
    }

    /// Propagates the tangents of the `seeds`, which come before node `first`, to the `roots`.
    pub(super) fn differentiating(
        trace: &'b Trace,
        seeds: HashMap<usize, Array<'b>>,
        roots: &[Term],
        first: usize,
    ) -> Self {
        let analysed = Self::analysing(trace, &seeds.keys().copied().collect(), roots, first);
        let (mut forward, steps) =
            (Self { tangents: seeds, ..analysed }, trace.draft.borrow().steps(roots, first));
        forward.run(&steps);
        forward
    }

    /// The `roots` to differentiate in reverse mode.
    pub(super) fn with_spread_spectra(
        trace: &'b Trace,
        sources: &Nodes,
        roots: &[Term],
        first: usize,
    ) -> Vec<Term> {
        let mut forward =
            Self { active: Nodes::new(), ..Self::analysing(trace, sources, roots, first) };
        if forward.has_spread() {
            let steps = trace.draft.borrow().steps(roots, first);
            forward.run(&steps);
        }
        roots.iter().map(|&root| forward.primal(root)).collect()
    }

    pub(super) fn has_spread(&self) -> bool {
        !self.spectra.is_empty()
    }

    pub(super) fn primal(&self, term: Term) -> Term {
        self.primals.get(&term.node).map_or(term, |&new| term.applied_to(new))
    }

    pub(super) fn tangent(&self, term: Term) -> Option<Array<'b>> {
        let tangent = *self.tangents.get(&term.node)?;
        let is_zero = self.trace.draft.borrow().as_constant(tangent.term) == Some(crate::c64::ZERO);
        (!is_zero).then_some(Array { term: term.applied_to(tangent.term), ..tangent }.with_rank(4))
    }

    fn tangent_or_zeros(&self, term: Term) -> Term {
        self.tangent(term).unwrap_or_else(|| self.trace.zeros(self.trace.array(term).dims())).term
    }

    /// Nodes that have a primal already are skipped.
    pub(super) fn run(&mut self, steps: &[Step]) {
        for step in steps {
            match step {
                _ if self.trace.error.borrow().is_some() => return,
                Step::Node(node) if self.primals.contains_key(node) => {}
                &Step::Node(node) => self.run_node(node),
                Step::Loop { of, body, results } => self.run_loop(*of, body, results),
            }
        }
    }

    fn run_node(&mut self, index: usize) {
        let (trace, old, tag) =
            (self.trace, self.trace.node(index), self.trace.draft.borrow().tag(index));
        let mut operation = old.operation.with_inputs(|node| self.primal(Term::of(node)));
        if let Operation::Counter(of) | Operation::Element { of, .. } = &mut operation {
            *of = self.loops.get(of).copied().unwrap_or(*of);
        }
        let copied = || trace.array(operation.terms()[0]);
        let mut value = match tag {
            Some(Tag::LeastSquares { a, b, rcond }) => {
                copied().tagged(Tag::LeastSquares { a: self.primal(a), b: self.primal(b), rcond })
            }
            Some(Tag::Function(function, a)) => {
                copied().tagged(Tag::Function(function, self.primal(a)))
            }
            Some(tag) => copied().tagged(tag),
            None => trace.add_node(Node { operation, ..old }),
        };
        if self.active.contains(&index) && trace.error.borrow().is_none() {
            let inputs = differentiated(&trace.draft.borrow(), index);
            let given = Vec::from_iter(inputs.into_iter().map(|term| self.tangent(term)));
            self.tangents.extend(
                tangents::of(trace, value.term.node, &given).map(|tangent| (index, tangent)),
            );
        }
        if let Operation::Part { solver, a, slot: LIST, .. } = old.operation
            && self.spectra.contains(&(solver, a))
        {
            value = spectra::spread(solver, value);
        }
        self.primals.insert(index, value.term);
    }

    /// The new loop carries a tangent beside each active variable.
    fn run_loop(&mut self, old: usize, body: &[Step], results: &[usize]) {
        let (trace, draft) = (self.trace, &self.trace.draft);
        let (looped, updates) = (draft.borrow().loop_of(old), draft.borrow().updates(body));
        let of = draft.borrow_mut().open_loop(looped.steps, looped.is_reversed);
        self.loops.insert(old, of);
        for &(variable, _) in &updates {
            let initial = trace.node(variable).operation.terms()[0];
            let primal = draft.borrow_mut().variable(of, self.primal(initial));
            self.primals.insert(variable, primal);
            if self.active.contains(&variable) {
                let initial = self.tangent_or_zeros(initial);
                self.tangents
                    .insert(variable, trace.array(draft.borrow_mut().variable(of, initial)));
            }
        }
        if let Some(condition) = looped.condition {
            draft.borrow_mut().set_condition(of, self.primal(condition));
        }
        self.run(body);

        let mut new_updates = Vec::new();
        for &(variable, next) in &updates {
            new_updates.push([self.primals[&variable], self.primal(next)]);
            new_updates.extend(
                self.tangents.get(&variable).map(|it| [it.term, self.tangent_or_zeros(next)]),
            );
        }
        // Each result takes a variable or a value of the body, and perhaps its tangent.
        let sources = Vec::from_iter(results.iter().map(|&result| {
            let source = differentiated(&draft.borrow(), result)[0];
            (self.primal(source), self.tangent(source).map(|it| it.term))
        }));
        let emitted =
            sources.iter().flat_map(|&(primal, tangent)| tangent.into_iter().chain([primal]));
        draft.borrow_mut().close_loop(of, &new_updates, &Vec::from_iter(emitted));
        for (&result, (primal, tangent)) in results.iter().zip(sources) {
            let tag = draft.borrow().tag(result);
            let take = |source| match tag {
                Some(Tag::Stack { axis, .. }) => draft.borrow_mut().stack(of, axis, source),
                _ => draft.borrow_mut().final_value(of, source),
            };
            self.primals.insert(result, take(primal));
            self.tangents.extend(tangent.map(|tangent| (result, trace.array(take(tangent)))));
        }
    }
}
