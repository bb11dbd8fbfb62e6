//! Loops, with JAX's conventions. A body is traced once, so the code does not grow with the number of steps.

use std::ops::Range;

use super::trace::{Trace, shape_text};
use super::tree::{leaves, with_leaves};
use super::{Array, Builder, Tree};
use crate::problem::fused::{AXES, Kind, is_unknown};
use crate::{Error, Result};

const MAX_STEPS: usize = i32::MAX as usize;

/// A loop that is being traced.
struct Open<'b> {
    trace: &'b Trace,
    of: usize,
    variables: Vec<Array<'b>>,
}

/// The final values and the stacked outputs, or else wider kinds with which the body must be traced again.
type Closed<'b> = std::result::Result<[Vec<Array<'b>>; 2], Vec<Array<'b>>>;

impl<'b> Open<'b> {
    fn new(
        trace: &'b Trace,
        steps: usize,
        is_reversed: bool,
        initial: &[Array<'b>],
    ) -> Result<Self> {
        if !(1..=MAX_STEPS).contains(&steps) && !is_unknown(steps) {
            return Err(Error::argument(
                "steps",
                format!("a loop has from 1 to {MAX_STEPS}, not {steps}"),
            ));
        }
        let mut draft = trace.draft.borrow_mut();
        let of = draft.open_loop(steps, is_reversed);
        let variables =
            initial.iter().map(|&it| Array { term: draft.variable(of, it.term), ..it }).collect();
        Ok(Self { trace, of, variables })
    }

    fn close(&self, next: &[Array<'b>], outputs: &[Array<'b>]) -> Result<Closed<'b>> {
        let Self { trace, of, ref variables } = *self;
        if next.len() != variables.len() {
            let reason = format!(
                "it returns {} arrays to carry, but was given {}",
                next.len(),
                variables.len()
            );
            return Err(Error::argument("body", reason));
        }
        let pairs = || variables.iter().zip(next);
        if let Some((variable, next)) =
            pairs().find(|(variable, next)| variable.dims() != next.dims())
        {
            let shape = shape_text(&variable.shape());
            return Err(next.wrong_shape(
                "carry",
                format!("must keep its initial shape {shape} in every step"),
            ));
        }
        if let Some(output) = outputs.iter().find(|output| output.rank == AXES) {
            return Err(output.wrong_shape("output", "must have at most three axes to be stacked"));
        }
        let updates = Vec::from_iter(pairs().map(|(variable, next)| [variable.term, next.term]));
        let mut draft = trace.draft.borrow_mut();
        draft.close_loop(of, &updates, &Vec::from_iter(outputs.iter().map(|it| it.term)));
        if pairs().any(|(variable, next)| next.kind > variable.kind) {
            return Ok(Err(pairs()
                .map(|(variable, next)| variable.of_kind(variable.kind.max(next.kind)))
                .collect()));
        }
        let finals = Vec::from_iter(
            variables.iter().map(|&it| Array { term: draft.final_value(of, it.term), ..it }),
        );
        let stack = |&it: &Array<'b>| Array {
            term: draft.stack(of, AXES - 1 - it.rank, it.term),
            rank: it.rank + 1,
            ..it
        };
        let stacks = Vec::from_iter(outputs.iter().map(stack));
        drop(draft);
        stacks.iter().try_for_each(|stack| trace.shape("output", &stack.shape()).map(drop))?;
        Ok(Ok([finals, stacks]))
    }
}

impl Trace {
    /// Traces a loop. `body` is given its number, unless there has been an error.
    #[track_caller]
    fn run_loop<'b, C: Tree<'b>, Y: Tree<'b>>(
        &'b self,
        (steps, is_reversed): (usize, bool),
        initial: C,
        mut body: impl FnMut(Option<usize>, C) -> (C, Y),
    ) -> (C, Y) {
        let mut starts = leaves(&initial);
        loop {
            let open = self.attempt(&starts, || Open::new(self, steps, is_reversed, &starts));
            let variables = open.as_ref().map(|open| open.variables.clone());
            let (next, outputs) =
                body(open.as_ref().map(|open| open.of), with_leaves(&initial, variables));
            let returned = [leaves(&next), leaves(&outputs)];
            let Some(open) = open else { return (initial, outputs) };
            match self.attempt(&returned.concat(), || open.close(&returned[0], &returned[1])) {
                Some(Ok([finals, stacks])) => {
                    return (
                        with_leaves(&initial, Some(finals)),
                        with_leaves(&outputs, Some(stacks)),
                    );
                }
                Some(Err(widened)) => {
                    starts.iter_mut().zip(widened).for_each(|(start, it)| start.kind = it.kind)
                }
                None => return (initial, outputs),
            }
        }
    }

    #[track_caller]
    pub(super) fn scan<'b, C: Tree<'b>, X: Tree<'b>, Y: Tree<'b>>(
        &'b self,
        is_reversed: bool,
        initial: C,
        sequences: X,
        mut body: impl FnMut(C, X) -> (C, Y),
    ) -> (C, Y) {
        let all = leaves(&sequences);
        let steps = self.attempt(&all, || {
            let steps = all.first().and_then(|first| first.shape().first().copied());
            let steps = steps.ok_or_else(|| {
                Error::argument("sequences", "the first must be an array with an axis")
            })?;
            match all.iter().find(|it| it.shape().first() != Some(&steps)) {
                Some(other) => {
                    Err(other.wrong_shape("sequences", "must all have the same first axis"))
                }
                None => Ok(steps),
            }
        });
        self.run_loop((steps.unwrap_or(1), is_reversed), initial, |of, carry| {
            let element = |of, it: Array<'b>| {
                let term = self.draft.borrow_mut().element(of, AXES - it.rank, it.term);
                Array { term, rank: it.rank - 1, ..it }
            };
            let elements = of.map(|of| all.iter().map(|&it| element(of, it)).collect());
            body(carry, with_leaves(&sequences, elements))
        })
    }

    #[track_caller]
    pub(super) fn fori_loop<'b, C: Tree<'b>>(
        &'b self,
        range: Range<i64>,
        initial: C,
        mut body: impl FnMut(Array<'b>, C) -> C,
    ) -> C {
        if range.is_empty() {
            return initial;
        }
        let (trace, steps) = (self, range.end.abs_diff(range.start).min(MAX_STEPS as u64 + 1));
        let step = |of: Option<usize>, carry| {
            let counter = of.map(|of| trace.draft.borrow_mut().counter(of)).unwrap_or_default();
            let counter = trace.array(counter).with_rank(0).of_kind(Kind::Real);
            (body(if range.start == 0 { counter } else { counter + range.start as f64 }, carry), ())
        };
        trace.run_loop((steps as usize, false), initial, step).0
    }

    #[track_caller]
    pub(super) fn while_loop<'b, C: Tree<'b>>(
        &'b self,
        max_steps: usize,
        initial: C,
        mut condition: impl FnMut(C) -> Array<'b>,
        mut body: impl FnMut(C) -> C,
    ) -> C {
        let trace = self;
        let mut test = |carry: &C| {
            let truth = condition(with_leaves(carry, None));
            trace.record(&[truth], || match truth.dims().elements() {
                1 => Ok(truth.with_rank(0).truth()),
                _ => Err(truth.wrong_shape("condition", "must have one element")),
            })
        };
        // An item that has left an outer loop takes no steps in this one.
        let outer = trace.draft.borrow().open_condition();
        let first = test(&initial);
        let first = outer.map_or(first, |outer| first & trace.array(outer).like(first));
        let step = |of: Option<usize>, (is_running, carry): (Array<'b>, C)| {
            of.iter().for_each(|&of| trace.draft.borrow_mut().set_condition(of, is_running.term));
            let mut before = leaves(&carry).into_iter();
            let next = body(carry);
            let goes_on = is_running.select(test(&next), is_running);
            // Items that share their instructions with others go on after they have finished, but change nothing.
            let masked = next.map_arrays(&mut |next| match before.next() {
                Some(before) if before.dims() == next.dims() && before.term != next.term => {
                    is_running.select(next, before)
                }
                _ => next,
            });
            ((goes_on, masked), ())
        };
        let ((_, last), ()) = trace.run_loop((max_steps, false), (first, initial), step);
        last
    }
}

impl<T> Builder<T> {
    /// Runs `carry = body(i, carry)` for each i of `range`, and returns the last carry. `i` is a real array without axes.
    ///
    /// ```
    /// # let builder = manymat::fused::Builder::<f32>::new();
    /// // Newton's iteration for the orthogonal polar factor.
    /// let f = builder.input_array("f", [3, 3]);
    /// let r = builder.fori_loop(0..8, f, |_, x| 0.5 * (x + x.inv().t()));
    /// # builder.output("r", r);
    /// # builder.build()?;
    /// # Ok::<(), manymat::Error>(())
    /// ```
    #[track_caller]
    pub fn fori_loop<'b, C: Tree<'b>>(
        &'b self,
        range: Range<i64>,
        initial: C,
        body: impl FnMut(Array<'b>, C) -> C,
    ) -> C {
        self.trace.fori_loop(range, initial, body)
    }

    /// Runs `(carry, y) = body(carry, x)` for each x along the first axis of `sequences`. It returns the last carry, and
    /// the values of y stacked along a new first axis.
    ///
    /// A sequence that is an input or an output is streamed from or to memory, so it can be of
    /// [any length](Self::any_length).
    #[track_caller]
    pub fn scan<'b, C: Tree<'b>, X: Tree<'b>, Y: Tree<'b>>(
        &'b self,
        initial: C,
        sequences: X,
        body: impl FnMut(C, X) -> (C, Y),
    ) -> (C, Y) {
        self.trace.scan(false, initial, sequences, body)
    }

    /// A [`scan`](Self::scan) that goes from the last x to the first. Each y has the position of its x.
    #[track_caller]
    pub fn scan_reversed<'b, C: Tree<'b>, X: Tree<'b>, Y: Tree<'b>>(
        &'b self,
        initial: C,
        sequences: X,
        body: impl FnMut(C, X) -> (C, Y),
    ) -> (C, Y) {
        self.trace.scan(true, initial, sequences, body)
    }

    /// Runs `carry = body(carry)` for as long as `condition(carry)` is true, and returns the last carry.
    ///
    /// Each item stops on its own. One whose condition is still true after `max_steps` keeps its last carry, and fails.
    /// Reverse-mode derivatives cannot go through this loop.
    #[track_caller]
    pub fn while_loop<'b, C: Tree<'b>>(
        &'b self,
        max_steps: usize,
        initial: C,
        condition: impl FnMut(C) -> Array<'b>,
        body: impl FnMut(C) -> C,
    ) -> C {
        self.trace.while_loop(max_steps, initial, condition, body)
    }
}
