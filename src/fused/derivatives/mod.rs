//! Derivatives, as transformations of a draft.
//!
//! Each operation has one rule, which gives its tangent (`tangents.rs`). Forward mode applies those rules in order
//! (`forward.rs`). Reverse mode (`reverse.rs`) needs only the transposes of the linear operations (`transposes.rs`),
//! because it handles any other node by transposing the operations of its tangent rule.

mod activity;
mod forward;
mod reverse;
mod solvers;
mod spectra;
mod tangents;
mod transposes;

use itertools::Itertools;

use self::forward::Forward;
use super::array::stack;
use super::trace::{Trace, shape_text};
use super::tree::{leaves, with_leaves};
use super::{Array, Builder, Tree};
use crate::problem::fused::{Kind, Tag, Term};
use crate::{Error, Result};

/// A Jacobian with more columns than this is computed by a loop over them.
const MAX_UNROLLED_COLUMNS: usize = 16;

/// A function that has been traced on arguments that are tagged as such.
#[derive(Clone)]
struct Traced<'b> {
    trace: &'b Trace,
    arguments: Vec<Array<'b>>,
    results: Vec<Array<'b>>,
    /// The index of its first node.
    first: usize,
}

impl<'b> Traced<'b> {
    #[track_caller]
    fn new<X: Tree<'b>, Y: Tree<'b>>(
        trace: &'b Trace,
        function: impl FnOnce(X) -> Y,
        at: &X,
    ) -> (Self, Y) {
        let given = leaves(at);
        let tagged =
            trace.attempt(&given, || Ok(given.iter().map(|it| it.tagged(Tag::Argument)).collect()));
        let (arguments, first) = (with_leaves(at, tagged), trace.draft.borrow().next_index());
        let own = leaves(&arguments);
        let returned = function(arguments);
        (Self { trace, arguments: own, results: leaves(&returned), first }, returned)
    }

    fn roots(&self) -> Vec<Term> {
        self.results.iter().map(|result| result.term).collect()
    }

    /// The results, and their tangents for these `tangents` of the arguments.
    fn push_forward(&self, tangents: &[Array<'b>]) -> Result<[Vec<Array<'b>>; 2]> {
        check_like("tangents", tangents, &self.arguments)?;
        let seeds = self
            .arguments
            .iter()
            .zip(tangents)
            .map(|(it, &tangent)| (it.term.node, projected(tangent, *it)));
        let forward =
            Forward::differentiating(self.trace, seeds.collect(), &self.roots(), self.first);
        // Eigenvalues that have been moved apart serve only the derivative.
        let value = |&it: &Array<'b>| {
            if forward.has_spread() { it } else { Array { term: forward.primal(it.term), ..it } }
        };
        let tangent = |&it: &Array<'b>| derivative_like(forward.tangent(it.term), it);
        Ok([self.results.iter().map(value).collect(), self.results.iter().map(tangent).collect()])
    }

    /// The cotangents of the arguments for these `cotangents` of the results.
    fn pull_back(&self, cotangents: &[Array<'b>]) -> Result<Vec<Array<'b>>> {
        check_like("cotangents", cotangents, &self.results)?;
        let arguments = self.arguments.iter().map(|it| it.term.node).collect();
        let roots = Forward::with_spread_spectra(self.trace, &arguments, &self.roots(), self.first);
        let seeds =
            cotangents.iter().zip(&self.results).map(|(&cotangent, &it)| projected(cotangent, it));
        let mut found =
            reverse::gradients(self.trace, &arguments, roots.into_iter().zip(seeds), self.first)?;
        Ok(self
            .arguments
            .iter()
            .map(|&it| derivative_like(found.remove(&it.term.node), it))
            .collect())
    }

    /// The Jacobian of each result with respect to the only argument.
    fn jacobians(&self) -> Result<Vec<Array<'b>>> {
        let (trace, argument) = (self.trace, self.arguments[0]);
        let (len, shape) = (argument.known_elements()?, argument.shape());
        let column = |direction: Array<'b>| {
            let both = trace.attempt(&[], || self.push_forward(&[direction]));
            both.map_or(self.results.clone(), |[_, tangents]| tangents)
        };
        let columns = if len <= MAX_UNROLLED_COLUMNS {
            let unit = |index| {
                trace.table(&shape, (0..len).map(|at| f64::from(u8::from(at == index)).into()))
            };
            let all = (0..len).map(unit).map(column).collect_vec();
            (0..self.results.len())
                .map(|result| stack(trace, &all.iter().map(|it| it[result]).collect_vec(), -1))
                .collect()
        } else {
            let unit = |index| trace.arange(len).equal(index).reshape(&shape).of_kind(Kind::Real);
            let ((), rows) = trace.scan(false, (), trace.arange(len), |(), index: Array<'b>| {
                ((), column(unit(index)))
            });
            let to_columns =
                |rows: Array<'b>| rows.permute((1..rows.rank as isize).chain([0]).collect_vec());
            rows.into_iter().map(to_columns).collect_vec()
        };
        let jacobian = |(columns, result): (Array<'b>, &Array<'b>)| {
            columns.reshape([result.shape(), shape.clone()].concat())
        };
        Ok(columns.into_iter().zip(&self.results).map(jacobian).collect())
    }
}

fn check_like(name: &'static str, given: &[Array<'_>], wanted: &[Array<'_>]) -> Result<()> {
    if given.len() != wanted.len() {
        return Err(Error::argument(
            name,
            format!("there are {} arrays, not {}", given.len(), wanted.len()),
        ));
    }
    match given.iter().zip(wanted).find(|(given, wanted)| given.dims() != wanted.dims()) {
        Some((given, wanted)) => {
            Err(given.wrong_shape(name, format!("must be {}", shape_text(&wanted.shape()))))
        }
        None => Ok(()),
    }
}

/// A real array varies only in the real direction.
fn projected<'b>(derivative: Array<'b>, primal: Array<'b>) -> Array<'b> {
    if primal.kind == Kind::Complex { derivative } else { derivative.re().of_kind(Kind::Real) }
}

/// A tangent or cotangent, or else zeros, with the shape and the kind of its `primal`.
fn derivative_like<'b>(derivative: Option<Array<'b>>, primal: Array<'b>) -> Array<'b> {
    let derivative = derivative.unwrap_or_else(|| primal.trace.zeros(primal.dims()));
    projected(derivative, primal).like(primal).of_kind(primal.kind.max(Kind::Real))
}

impl<T> Builder<T> {
    /// Forward mode: returns `function(at)`, and its derivative in the direction of `tangents`.
    #[track_caller]
    pub fn jvp<'b, X: Tree<'b>, Y: Tree<'b>>(
        &'b self,
        function: impl FnOnce(X) -> Y,
        at: X,
        tangents: X,
    ) -> (Y, Y) {
        let ((traced, results), tangents) =
            (Traced::new(&self.trace, function, &at), leaves(&tangents));
        let used = [&traced.results[..], &tangents].concat();
        let (values, tangents) =
            self.trace.attempt(&used, || traced.push_forward(&tangents)).map(Into::into).unzip();
        (with_leaves(&results, values), with_leaves(&results, tangents))
    }

    /// Reverse mode: returns `function(at)`, and a function that multiplies cotangents of the results by the transposed
    /// Jacobian. As in JAX, that is the plain transpose, without a conjugate.
    #[track_caller]
    pub fn vjp<'b, X: Tree<'b>, Y: Tree<'b>>(
        &'b self,
        function: impl FnOnce(X) -> Y,
        at: X,
    ) -> (Y, Pullback<'b, X>) {
        let (traced, results) = Traced::new(&self.trace, function, &at);
        (results, Pullback { traced, at })
    }

    /// Returns `function(at)`, which must be a single real number, and its gradient. For a complex argument x + iy, that
    /// is ∂/∂x − i·∂/∂y as in JAX, so a descent goes against its conjugate.
    #[track_caller]
    pub fn value_and_grad<'b, X: Tree<'b>>(
        &'b self,
        function: impl FnOnce(X) -> Array<'b>,
        at: X,
    ) -> (Array<'b>, X) {
        let (value, pullback) = self.vjp(function, at);
        let one = self.trace.record(&[value], || match value.dims().elements() {
            1 if value.kind < Kind::Complex => Ok(value.constant(1.0)),
            1 => Err(Error::argument(
                "function",
                "its result is complex, but a gradient needs a real one",
            )),
            _ => Err(value.wrong_shape("function", "must return one element to have a gradient")),
        });
        (value, pullback.of(one))
    }

    /// The gradient alone.
    ///
    /// ```
    /// # let builder = manymat::fused::Builder::<f64>::new();
    /// // The stress of a neo-Hookean material is the gradient of its energy.
    /// let f = builder.input_array("f", [3, 3]);
    /// let stress = builder.grad(|f| 0.5 * (f * f).sum() - f.det().ln(), f);
    /// # builder.output("stress", stress);
    /// # builder.build()?;
    /// # Ok::<(), manymat::Error>(())
    /// ```
    #[track_caller]
    pub fn grad<'b, X: Tree<'b>>(&'b self, function: impl FnOnce(X) -> Array<'b>, at: X) -> X {
        self.value_and_grad(function, at).1
    }

    /// The Jacobian of each result, by forward mode. Its axes are those of the result, followed by those of `at`. For a
    /// complex argument it has the derivatives along the real axis, which are those of a holomorphic function.
    #[track_caller]
    pub fn jacfwd<'b, Y: Tree<'b>>(
        &'b self,
        function: impl FnOnce(Array<'b>) -> Y,
        at: Array<'b>,
    ) -> Y {
        let (traced, results) = Traced::new(&self.trace, function, &at);
        with_leaves(&results, self.trace.attempt(&traced.results, || traced.jacobians()))
    }
}

/// The transposed Jacobian of a function, from [`Builder::vjp`].
#[derive(Clone)]
pub struct Pullback<'b, X> {
    traced: Traced<'b>,
    at: X,
}

impl<'b, X: Tree<'b>> Pullback<'b, X> {
    /// The cotangents of the arguments, for these `cotangents` of the results.
    #[track_caller]
    pub fn of(&self, cotangents: impl Tree<'b>) -> X {
        let (traced, cotangents) = (&self.traced, leaves(&cotangents));
        let used = [&traced.results[..], &traced.arguments, &cotangents].concat();
        with_leaves(&self.at, traced.trace.attempt(&used, || traced.pull_back(&cotangents)))
    }
}

impl<X> std::fmt::Debug for Pullback<'_, X> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pullback")
            .field("arguments", &self.traced.arguments)
            .finish_non_exhaustive()
    }
}
