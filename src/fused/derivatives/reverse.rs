//! Reverse mode, which takes cotangents from the results back to the arguments.

use std::collections::BTreeMap;

use super::activity::{Nodes, active_nodes, differentiated};
use super::forward::Forward;
use super::{tangents, transposes};
use crate::fused::Array;
use crate::fused::trace::Trace;
use crate::problem::fused::{Function, Node, Operation, Reduction, Shape, Step, Tag, Term, View};
use crate::{Error, Result};

/// A cotangent is zero wherever its mask is false, whatever its value is there.
///
/// A selection only sets the mask, which is applied as late as possible. Multiplying a zero by the derivative of a branch
/// that was not taken would give NaN if that branch is not finite.
#[derive(Clone, Copy)]
struct Cotangent<'b> {
    value: Array<'b>,
    mask: Option<Array<'b>>,
}

impl<'b> Cotangent<'b> {
    fn plain(value: Array<'b>) -> Self {
        Self { value, mask: None }
    }

    fn applied(self) -> Array<'b> {
        self.mask.map_or(self.value, |mask| mask.select(self.value, 0.0))
    }

    /// The same with a mask that holds for a whole item or not at all, and so can pass through any operation.
    fn with_uniform_mask(self) -> Self {
        if self.mask.is_none_or(|mask| mask.dims() == Shape::SCALAR) {
            self
        } else {
            Self::plain(self.applied())
        }
    }

    fn has_mask_of(self, other: Self) -> bool {
        self.mask.map(|it| it.term) == other.mask.map(|it| it.term)
    }
}

/// The cotangent of each of the `sources` that has one, given those of some terms from node `first` on.
pub(super) fn gradients<'b>(
    trace: &'b Trace,
    sources: &Nodes,
    seeds: impl Iterator<Item = (Term, Array<'b>)>,
    first: usize,
) -> Result<BTreeMap<usize, Array<'b>>> {
    let found = Reverse::run(
        trace,
        sources,
        seeds.map(|(term, value)| (term, Cotangent::plain(value))).collect(),
        first,
    )?;
    Ok(found.into_iter().map(|(node, cotangent)| (node, cotangent.applied())).collect())
}

struct Reverse<'b> {
    trace: &'b Trace,
    active: Nodes,
    /// The sum so far for each node that has not been visited.
    cotangents: BTreeMap<usize, Cotangent<'b>>,
}

impl<'b> Reverse<'b> {
    fn run(
        trace: &'b Trace,
        sources: &Nodes,
        seeds: Vec<(Term, Cotangent<'b>)>,
        first: usize,
    ) -> Result<BTreeMap<usize, Cotangent<'b>>> {
        let roots = Vec::from_iter(seeds.iter().map(|&(term, _)| term));
        let (active, steps) = (
            active_nodes(&trace.draft.borrow(), sources, &roots, first),
            trace.draft.borrow().steps(&roots, first),
        );
        let mut reverse = Self { trace, active, cotangents: BTreeMap::new() };
        seeds.into_iter().for_each(|(term, cotangent)| reverse.accumulate(term, cotangent));
        for step in steps.iter().rev().take_while(|_| trace.error.borrow().is_none()) {
            match step {
                &Step::Node(node) => reverse.visit_node(node),
                Step::Loop { of, body, results } => reverse.visit_loop(*of, body, results),
            }?;
        }
        Ok(reverse.cotangents)
    }

    /// Adds to the cotangent of `term`. Axes along which `term` was broadcast are summed, and others are broadcast.
    fn accumulate(&mut self, term: Term, mut added: Cotangent<'b>) {
        if !self.active.contains(&term.node) {
            return;
        }
        let (shape, given) = (self.trace.array(term).dims(), added.value.dims());
        let summed = Shape(std::array::from_fn(|axis| given[axis].min(shape[axis])));
        if summed != given {
            added = added.with_uniform_mask();
        }
        let value = added.value.reduced(Reduction::Sum, summed).expanded(shape);
        let oriented = |it: Array<'b>| {
            if term.is_transposed && it.dims() != Shape::SCALAR { it.swapped() } else { it }
        };
        let (value, mask) = (
            oriented(if term.is_conjugated { value.conj() } else { value }),
            added.mask.map(oriented),
        );
        let added = Cotangent { value, mask };
        let sum = match self.cotangents.get(&term.node) {
            None => added,
            Some(&before) if before.has_mask_of(added) => {
                Cotangent { value: before.value + value, mask }
            }
            Some(before) => Cotangent::plain(before.applied() + added.applied()),
        };
        self.cotangents.insert(term.node, sum);
    }

    fn visit_node(&mut self, index: usize) -> Result<()> {
        let Some(cotangent) = self.cotangents.remove(&index) else { return Ok(()) };
        let (trace, Node { operation, .. }) = (self.trace, self.trace.node(index));
        let (inputs, is_tagged) = (
            differentiated(&trace.draft.borrow(), index),
            trace.draft.borrow().tag(index).is_some(),
        );
        let cotangent = match operation {
            Operation::Map(Function::Select, [condition, ..])
                if !trace.draft.borrow().is_status(condition) =>
            {
                let condition = trace.array(condition);
                for (branch, is_taken) in inputs.into_iter().zip([condition.truth(), !condition]) {
                    let mask = cotangent.mask.map_or(is_taken, |outer| outer & is_taken);
                    self.accumulate(branch, Cotangent { mask: Some(mask), ..cotangent });
                }
                return Ok(());
            }
            Operation::View(source, view) => {
                self.visit_view(source, view, cotangent.with_uniform_mask());
                return Ok(());
            }
            Operation::Map(function, _) if function.is_elementwise() && !is_tagged => cotangent,
            _ => cotangent.with_uniform_mask(),
        };
        for (input, &term) in inputs.iter().enumerate() {
            if !self.active.contains(&term.node) {
                continue;
            }
            let found = match transposes::of(trace, index, input, cotangent.value) {
                Some(value) => Some(Cotangent { value, ..cotangent }),
                None => self.transposed_tangent(index, &inputs, input, cotangent)?,
            };
            found.into_iter().for_each(|found| self.accumulate(term, found));
        }
        Ok(())
    }

    /// Traces the tangent rule of a node for one of its `inputs`, and runs reverse mode through that linear function.
    fn transposed_tangent(
        &self,
        index: usize,
        inputs: &[Term],
        input: usize,
        cotangent: Cotangent<'b>,
    ) -> Result<Option<Cotangent<'b>>> {
        let trace = self.trace;
        let placeholder = trace.array(inputs[input]).tagged(Tag::Argument);
        let given =
            Vec::from_iter((0..inputs.len()).map(|at| (at == input).then_some(placeholder)));
        let first = trace.draft.borrow().next_index();
        let Some(tangent) = tangents::of(trace, index, &given) else { return Ok(None) };
        let mut found = Self::run(
            trace,
            &[placeholder.term.node].into(),
            vec![(tangent.term, cotangent)],
            first,
        )?;
        Ok(found.remove(&placeholder.term.node))
    }

    /// Updates only the elements of the view, so that many small views of one array stay cheap.
    fn visit_view(&mut self, source: Term, view: View, cotangent: Cotangent<'b>) {
        let given = cotangent.value.dims();
        let shape =
            Shape(std::array::from_fn(|axis| if view.moves_along(axis) { given[axis] } else { 1 }));
        let part = cotangent.value.reduced(Reduction::Sum, shape);
        let (part, view) = (
            if source.is_conjugated { part.conj() } else { part },
            view.t_if(source.is_transposed),
        );
        let added = Cotangent { value: part, ..cotangent };
        let (before, added) = match self.cotangents.get(&source.node) {
            Some(&before) if !before.has_mask_of(added) => {
                (Some(before.applied()), Cotangent::plain(added.applied()))
            }
            before => (before.map(|it| it.value), added),
        };
        let value = match before {
            Some(before) => before.placed(view, before.viewed(view, shape) + added.value),
            None => self.trace.zeros(self.trace.node(source.node).shape).placed(view, added.value),
        };
        self.cotangents.insert(source.node, Cotangent { value, ..added });
    }

    /// The value that a variable of the loop `old` had, at the position of the loop `of`. The old loop stores them all.
    fn stored(&self, old: usize, of: usize, variable: usize) -> Result<Array<'b>> {
        let (trace, shape, mut value) =
            (self.trace, self.trace.node(variable).shape, Term::of(variable));
        // The steps need an axis of their own.
        if shape[0] > 1 {
            trace.array(value).known_elements()?;
            let flat =
                Node::new(Operation::map(Function::Reshape, &[value]), Shape::of(&shape.stacked()));
            value = trace.draft.borrow_mut().add(flat);
        }
        let stack = trace.draft.borrow_mut().stack(old, 0, value);
        trace
            .shape("the values that reverse mode stores of a loop", &*trace.array(stack).dims())?;
        let element = trace.array(trace.draft.borrow_mut().element(of, 0, stack));
        Ok(if shape[0] > 1 { element.reshaped_by_columns(shape) } else { element })
    }

    /// A second loop goes through the steps in the opposite order. It computes each step again from the stored
    /// variables, and carries their cotangents.
    fn visit_loop(&mut self, old: usize, body: &[Step], results: &[usize]) -> Result<()> {
        let (trace, draft) = (self.trace, &self.trace.draft);
        let given = results
            .iter()
            .filter_map(|result| Some((*result, self.cotangents.remove(result)?.applied())));
        let (given, looped) = (Vec::from_iter(given), draft.borrow().loop_of(old));
        if given.is_empty() {
            return Ok(());
        }
        if looped.condition.is_some() {
            let reason = "reverse mode cannot go through `while_loop`, whose number of steps is not known: use \
                          `fori_loop` or `scan`, or forward mode";
            return Err(Error::argument("function", reason));
        }
        let updates = draft.borrow().updates(body);
        let of = draft.borrow_mut().open_loop(looped.steps, !looped.is_reversed);
        let (mut step, mut sources) = (Forward::new(trace), self.active.clone());
        step.loops.insert(old, of);

        // The inputs of a step are its variables and the elements of its sequences.
        let mut elements = Vec::new();
        for node in body.iter().filter_map(Step::node) {
            let input = match trace.node(node).operation {
                Operation::Variable(_) => self.stored(old, of, node)?,
                Operation::Element { of: own, axis, sequence } if own == old => {
                    elements.push((node, axis, sequence));
                    trace.array(draft.borrow_mut().element(of, axis, sequence))
                }
                _ => continue,
            };
            let input = input.tagged(Tag::Argument).term;
            step.primals.insert(node, input);
            sources.extend(self.active.contains(&node).then_some(input.node));
        }
        let first = draft.borrow().next_index();
        step.run(body);

        let (mut seeds, mut carried) = (Vec::new(), Vec::new());
        let source_of = |result| differentiated(&draft.borrow(), result)[0];
        for &(variable, next) in
            updates.iter().filter(|(variable, _)| self.active.contains(variable))
        {
            let is_own = |&&(result, _): &&(usize, _)| {
                draft.borrow().tag(result) == Some(Tag::Final(old))
                    && source_of(result).node == variable
            };
            let last =
                tangents::sum(given.iter().filter(is_own).map(|&(_, cotangent)| Some(cotangent)));
            let last = last.unwrap_or_else(|| trace.zeros(trace.node(variable).shape));
            let cotangent = trace.array(draft.borrow_mut().variable(of, last.term));
            seeds.push((step.primal(next), cotangent));
            carried.push((variable, cotangent.term));
        }
        for &(result, cotangent) in &given {
            let tag = draft.borrow().tag(result);
            if let Some(Tag::Stack { axis, value, .. }) = tag {
                seeds.push((
                    step.primal(value),
                    trace.array(draft.borrow_mut().element(of, axis, cotangent.term)),
                ));
            }
        }
        let mut found = gradients(trace, &sources, seeds.into_iter(), first)?;
        let mut of_input = |node: usize| found.remove(&step.primal(Term::of(node)).node);

        // Each variable of the new loop, with its next value and the term whose cotangent it ends as.
        let mut sums = Vec::new();
        for (variable, cotangent) in carried {
            let next =
                of_input(variable).unwrap_or_else(|| trace.zeros(trace.node(variable).shape));
            sums.push(([cotangent, next.term], trace.node(variable).operation.terms()[0]));
        }
        let emitted = elements
            .into_iter()
            .filter_map(|(node, axis, sequence)| Some((of_input(node)?.term, axis, sequence)));
        let emitted = Vec::from_iter(emitted);
        // What remains belongs to values from outside the loop, which every step adds to.
        for (outer, added) in found {
            let zeros = trace.zeros(added.dims()).term;
            let total = trace.array(draft.borrow_mut().variable(of, zeros));
            sums.push(([total.term, (total + added).term], Term::of(outer)));
        }

        let updates = Vec::from_iter(sums.iter().map(|&(update, _)| update));
        draft.borrow_mut().close_loop(of, &updates, &Vec::from_iter(emitted.iter().map(|it| it.0)));
        for ([variable, _], term) in sums {
            let total = draft.borrow_mut().final_value(of, variable);
            self.accumulate(term, Cotangent::plain(trace.array(total)));
        }
        for (value, axis, sequence) in emitted {
            let stack = draft.borrow_mut().stack(of, axis, value);
            self.accumulate(sequence, Cotangent::plain(trace.array(stack)));
        }
        Ok(())
    }
}
