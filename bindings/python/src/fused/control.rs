//! Loops and derivatives, which call back to Python to trace a function.

use std::cell::RefCell;
use std::ops::Range;

use manymat::fused::Array;
use pyo3::prelude::*;

use super::trace::{Scope, Traced};
use crate::error::{Error, Result};

/// Calls Python's functions, which take a list of arrays and return a list of ids. An exception cannot propagate through
/// the builder, so it is kept until that has returned.
struct Callbacks<'s, 'b> {
    scope: &'s Scope<'b>,
    raised: RefCell<Option<Error>>,
}

impl<'s, 'b> Callbacks<'s, 'b> {
    fn new(scope: &'s Scope<'b>) -> Self {
        Self { scope, raised: None.into() }
    }

    /// The results of `function`, or `None` once any has raised.
    fn call(&self, function: &Bound<'_, PyAny>, arguments: &[Array<'b>]) -> Option<Vec<Array<'b>>> {
        let attempt = || {
            let returned = function.call1((self.scope.keep_all(arguments.iter().copied())?,))?;
            self.scope.all(&returned.extract::<Vec<usize>>()?)
        };
        let outcome = self.raised.borrow().is_none().then_some(attempt)?();
        outcome.map_err(|error| self.raised.replace(Some(error))).ok()
    }

    /// The only result of `function`, or zero.
    fn call_for_one(&self, function: &Bound<'_, PyAny>, arguments: &[Array<'b>]) -> Array<'b> {
        let first = self.call(function, arguments).and_then(|results| results.first().copied());
        first.unwrap_or_else(|| self.scope.builder.full([], 0.0))
    }

    fn finish(self, results: impl IntoIterator<Item = Array<'b>>) -> Result<Vec<Traced>> {
        self.raised.take().map_or_else(|| self.scope.keep_all(results), Err)
    }
}

pub(super) fn fori_loop(
    scope: &Scope<'_>,
    range: Range<i64>,
    initial: &[usize],
    body: &Bound<'_, PyAny>,
) -> Result<Vec<Traced>> {
    let python = Callbacks::new(scope);
    let last = scope.builder.fori_loop(range, scope.all(initial)?, |counter, carry| {
        python.call(body, &[&[counter], &carry[..]].concat()).unwrap_or(carry)
    });
    python.finish(last)
}

/// The body takes the carry followed by the elements, and returns the carry followed by what is stacked.
pub(super) fn scan(
    scope: &Scope<'_>,
    initial: &[usize],
    sequences: &[usize],
    reverse: bool,
    body: &Bound<'_, PyAny>,
) -> Result<Vec<Traced>> {
    let (python, builder) = (Callbacks::new(scope), scope.builder);
    let step = |carry: Vec<_>, elements: Vec<_>| {
        let mut next = python.call(body, &[carry.clone(), elements].concat()).unwrap_or(carry);
        let outputs = next.split_off(initial.len().min(next.len()));
        (next, outputs)
    };
    let (initial, sequences) = (scope.all(initial)?, scope.all(sequences)?);
    let (last, stacks) = if reverse {
        builder.scan_reversed(initial, sequences, step)
    } else {
        builder.scan(initial, sequences, step)
    };
    python.finish([last, stacks].concat())
}

pub(super) fn while_loop(
    scope: &Scope<'_>,
    max_steps: usize,
    initial: &[usize],
    [condition, body]: [&Bound<'_, PyAny>; 2],
) -> Result<Vec<Traced>> {
    let python = Callbacks::new(scope);
    let test = |carry: Vec<_>| python.call_for_one(condition, &carry);
    let last = scope.builder.while_loop(max_steps, scope.all(initial)?, test, |carry| {
        python.call(body, &carry).unwrap_or(carry)
    });
    python.finish(last)
}

/// Returns the results, followed by their tangents.
pub(super) fn jvp(
    scope: &Scope<'_>,
    function: &Bound<'_, PyAny>,
    at: &[usize],
    tangents: &[usize],
) -> Result<Vec<Traced>> {
    let python = Callbacks::new(scope);
    let traced = |arguments: Vec<_>| python.call(function, &arguments).unwrap_or_default();
    let (values, tangents) = scope.builder.jvp(traced, scope.all(at)?, scope.all(tangents)?);
    python.finish([values, tangents].concat())
}

/// Returns the id of the pullback.
pub(super) fn vjp(scope: &Scope<'_>, function: &Bound<'_, PyAny>, at: &[usize]) -> Result<usize> {
    let python = Callbacks::new(scope);
    let (_, pullback) = scope
        .builder
        .vjp(|arguments| python.call(function, &arguments).unwrap_or_default(), scope.all(at)?);
    scope.pullbacks.borrow_mut().push(pullback);
    python.finish([]).map(|_| scope.pullbacks.borrow().len() - 1)
}

pub(super) fn grad(
    scope: &Scope<'_>,
    function: &Bound<'_, PyAny>,
    at: &[usize],
) -> Result<Vec<Traced>> {
    let python = Callbacks::new(scope);
    // A program that promotes every array does not know whether this one is real.
    let real = |arguments: Vec<_>| {
        let value = python.call_for_one(function, &arguments);
        if scope.promotes { value.re() } else { value }
    };
    let gradients = scope.builder.grad(real, scope.all(at)?);
    python.finish(gradients)
}

/// Returns the results of `function`, followed by the factors of its decompositions.
pub(super) fn with_factors(
    scope: &Scope<'_>,
    function: &Bound<'_, PyAny>,
    known: Option<&[usize]>,
) -> Result<Vec<Traced>> {
    let (python, known) = (Callbacks::new(scope), known.map(|ids| scope.all(ids)).transpose()?);
    let (results, factors) = scope
        .builder
        .with_factors(known.as_deref(), || python.call(function, &[]).unwrap_or_default());
    python.finish([results, factors].concat())
}

pub(super) fn jacfwd(
    scope: &Scope<'_>,
    function: &Bound<'_, PyAny>,
    at: usize,
) -> Result<Vec<Traced>> {
    let python = Callbacks::new(scope);
    let jacobians = scope
        .builder
        .jacfwd(|argument| python.call(function, &[argument]).unwrap_or_default(), scope.get(at)?);
    python.finish(jacobians)
}
