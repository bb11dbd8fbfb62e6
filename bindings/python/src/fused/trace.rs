//! A builder of fused programs for Python, which refers to its arrays by integer ids.

use std::cell::RefCell;
use std::thread::{self, ThreadId};

use manymat::fused::{Access, Array, Builder, Index, IndexArray, Kind, Pullback};
use manymat::{Any, Diag, c64};
use pyo3::prelude::*;

use super::{KINDS, Output, Program, control, name_of_kind, operations};
use crate::blas::uplo_of;
use crate::dtypes::named;
use crate::error::{Error, Result};

/// An array's id, shape and kind.
pub(super) type Traced = (usize, Vec<usize>, &'static str);
/// An argument's name, role, kind and shape, and for indices the length of the axis that they refer to.
pub(super) type Declared = (String, String, String, Vec<usize>, usize);

/// What Python's ids stand for.
pub(super) struct Scope<'b> {
    pub(super) builder: &'b Builder<Any>,
    /// Whether every array gets the program's own type, as in a program without a signature.
    pub(super) promotes: bool,
    arrays: RefCell<Vec<Array<'b>>>,
    indices: RefCell<Vec<(IndexArray<'b>, usize)>>,
    pub(super) pullbacks: RefCell<Vec<Pullback<'b, Vec<Array<'b>>>>>,
}

self_cell::self_cell!(
    struct State {
        owner: Builder<Any>,
        #[not_covariant]
        dependent: Scope,
    }
);

#[pyclass(frozen, module = "manymat._native")]
pub struct Trace {
    thread: ThreadId,
    /// This is `None` once tracing has finished. It is borrowed again while the body of a loop is traced.
    state: RefCell<Option<State>>,
}

// SAFETY: only the thread that made it uses its state. Another may drop it, but then has the only reference, and the
// arrays borrow nothing but the builder, which is `Send`.
unsafe impl Send for Trace {}
// SAFETY: as above.
unsafe impl Sync for Trace {}

pub(super) fn entry<T: Clone>(all: &RefCell<Vec<T>>, id: usize) -> Result<T> {
    all.borrow().get(id).cloned().ok_or_else(|| Error::of_value("the program has no such value"))
}

impl<'b> Scope<'b> {
    pub(super) fn get(&self, id: usize) -> Result<Array<'b>> {
        entry(&self.arrays, id)
    }

    pub(super) fn all(&self, ids: &[usize]) -> Result<Vec<Array<'b>>> {
        ids.iter().map(|&id| self.get(id)).collect()
    }

    /// Gives `array` an id, unless the builder has met an error.
    pub(super) fn keep(&self, array: Array<'b>) -> Result<Traced> {
        self.builder.check()?;
        let (array, mut arrays) =
            (if self.promotes { array.promoted() } else { array }, self.arrays.borrow_mut());
        arrays.push(array);
        Ok((arrays.len() - 1, array.shape(), name_of_kind(array.kind())))
    }

    pub(super) fn keep_all(
        &self,
        arrays: impl IntoIterator<Item = Array<'b>>,
    ) -> Result<Vec<Traced>> {
        self.builder.check()?;
        arrays.into_iter().map(|array| self.keep(array)).collect()
    }
}

impl Trace {
    fn own_state(&self) -> Result<&RefCell<Option<State>>> {
        let is_own = thread::current().id() == self.thread;
        is_own.then_some(&self.state).ok_or_else(|| {
            Error::of_value("the value belongs to a program that another thread is tracing")
        })
    }

    fn with<R>(&self, step: impl for<'b> FnOnce(&Scope<'b>) -> Result<R>) -> Result<R> {
        self.own_state()?
            .borrow()
            .as_ref()
            .ok_or_else(finished)?
            .with_dependent(|_, scope| step(scope))
    }
}

fn finished() -> Error {
    Error::of_value("the value belongs to a program whose tracing has finished")
}

#[pymethods]
impl Trace {
    #[new]
    fn new(dtype: &str, promotes: bool) -> Result<Self> {
        let state = State::new(Builder::of(named(dtype)?)?, |builder| {
            let (arrays, indices, pullbacks) = Default::default();
            Scope { builder, promotes, arrays, indices, pullbacks }
        });
        Ok(Self { thread: thread::current().id(), state: Some(state).into() })
    }

    /// Indices have ids of their own.
    fn declare(&self, declared: Declared) -> Result<Traced> {
        let (name, role, kind, shape, size) = declared;
        let kind = KINDS.into_iter().find(|it| it.1 == kind).map_or(Kind::Real, |it| it.0);
        self.with(|scope @ Scope { builder, .. }| match &*role {
            "indices" => {
                scope.indices.borrow_mut().push((builder.indices(&name, &shape, size), size));
                builder.check()?;
                Ok((scope.indices.borrow().len() - 1, shape, name_of_kind(kind)))
            }
            "scalar" if kind == Kind::Complex => {
                scope.keep(builder.scalar_array(&name).reshape(shape))
            }
            "scalar" => scope.keep(builder.scalar_array(&name).re().reshape(shape)),
            "shared" => scope.keep(builder.declare(&name, Access::Shared, kind, shape)),
            "state" => scope.keep(builder.declare(&name, Access::State, kind, shape)),
            _ => scope.keep(builder.declare(&name, Access::Input, kind, shape)),
        })
    }

    fn constant(&self, shape: Vec<usize>, values: Vec<c64>) -> Result<Traced> {
        self.with(|scope| scope.keep(scope.builder.constant_array(shape, &values)))
    }

    fn apply(&self, operation: &str, ids: Vec<usize>, integers: Vec<isize>) -> Result<Vec<Traced>> {
        self.with(|scope| {
            scope.keep_all(operations::apply(
                scope.builder,
                operation,
                &scope.all(&ids)?,
                &integers,
            )?)
        })
    }

    fn einsum(&self, subscripts: &str, ids: Vec<usize>) -> Result<Traced> {
        self.with(|scope| scope.keep(scope.builder.einsum(subscripts, &scope.all(&ids)?)))
    }

    fn lstsq(&self, a: usize, b: usize, rcond: Option<f64>) -> Result<Traced> {
        self.with(|scope| scope.keep(scope.get(a)?.lstsq(scope.get(b)?, rcond)))
    }

    fn pinv(&self, a: usize, rcond: Option<f64>) -> Result<Traced> {
        self.with(|scope| scope.keep(scope.get(a)?.pinv(rcond)))
    }

    fn matrix_rank(&self, a: usize, rcond: Option<f64>) -> Result<Traced> {
        self.with(|scope| scope.keep(scope.get(a)?.matrix_rank(rcond)))
    }

    fn cond(&self, a: usize, order: &str) -> Result<Traced> {
        let norm = crate::linalg::norm_of(order)?;
        self.with(|scope| scope.keep(scope.get(a)?.cond(norm)))
    }

    fn solve_triangular(&self, a: usize, b: usize, uplo: &str, unit_diag: bool) -> Result<Traced> {
        let (uplo, diag) = (uplo_of(uplo)?, if unit_diag { Diag::Unit } else { Diag::NonUnit });
        self.with(|scope| scope.keep(scope.get(a)?.solve_triangular(uplo, diag, scope.get(b)?)))
    }

    /// Reads a part of `x`, or replaces it with `value`. Each axis has a kind of index, two bounds, and a position, a
    /// step or an id.
    fn index(
        &self,
        x: usize,
        index: Vec<(String, Option<isize>, Option<isize>, isize)>,
        value: Option<usize>,
    ) -> Result<Traced> {
        self.with(|scope| {
            let convert = |(kind, start, end, number): (String, _, _, isize)| {
                Ok(match &*kind {
                    "at" => Index::At(number),
                    "slice" => Index::Slice { start, end, step: number },
                    "computed" => Index::Computed(scope.get(number.unsigned_abs())?),
                    _ => Index::NewAxis,
                })
            };
            let (x, index) =
                (scope.get(x)?, index.into_iter().map(convert).collect::<Result<Vec<_>>>()?);
            scope.keep(match value {
                Some(value) => x.with(index, scope.get(value)?),
                None => x.at(index),
            })
        })
    }

    fn gather(&self, x: usize, indices: usize) -> Result<Traced> {
        self.with(|scope| scope.keep(scope.get(x)?.gather(entry(&scope.indices, indices)?.0)))
    }

    fn fori_loop(
        &self,
        lower: i64,
        upper: i64,
        initial: Vec<usize>,
        body: &Bound<'_, PyAny>,
    ) -> Result<Vec<Traced>> {
        self.with(|scope| control::fori_loop(scope, lower..upper, &initial, body))
    }

    fn scan(
        &self,
        initial: Vec<usize>,
        sequences: Vec<usize>,
        reverse: bool,
        body: &Bound<'_, PyAny>,
    ) -> Result<Vec<Traced>> {
        self.with(|scope| control::scan(scope, &initial, &sequences, reverse, body))
    }

    fn while_loop(
        &self,
        max_steps: usize,
        initial: Vec<usize>,
        condition: &Bound<'_, PyAny>,
        body: &Bound<'_, PyAny>,
    ) -> Result<Vec<Traced>> {
        self.with(|scope| control::while_loop(scope, max_steps, &initial, [condition, body]))
    }

    fn jvp(
        &self,
        function: &Bound<'_, PyAny>,
        at: Vec<usize>,
        tangents: Vec<usize>,
    ) -> Result<Vec<Traced>> {
        self.with(|scope| control::jvp(scope, function, &at, &tangents))
    }

    fn vjp(&self, function: &Bound<'_, PyAny>, at: Vec<usize>) -> Result<usize> {
        self.with(|scope| control::vjp(scope, function, &at))
    }

    fn pull_back(&self, pullback: usize, cotangents: Vec<usize>) -> Result<Vec<Traced>> {
        self.with(|scope| {
            scope.keep_all(entry(&scope.pullbacks, pullback)?.of(scope.all(&cotangents)?))
        })
    }

    fn grad(&self, function: &Bound<'_, PyAny>, at: Vec<usize>) -> Result<Vec<Traced>> {
        self.with(|scope| control::grad(scope, function, &at))
    }

    fn jacfwd(&self, function: &Bound<'_, PyAny>, at: usize) -> Result<Vec<Traced>> {
        self.with(|scope| control::jacfwd(scope, function, at))
    }

    fn keep_gaps(&self) -> Result<()> {
        self.with(|scope| {
            scope.builder.keep_gaps();
            Ok(())
        })
    }

    fn with_factors(
        &self,
        function: &Bound<'_, PyAny>,
        known: Option<Vec<usize>>,
    ) -> Result<Vec<Traced>> {
        self.with(|scope| control::with_factors(scope, function, known.as_deref()))
    }

    /// Each result has the id of its array, and where it goes: "" for an array of its own, "sum of the batch", "scatter
    /// by indices" with the id of those, or else the name of the state that it updates.
    fn finish(
        &self,
        results: Vec<(usize, String, usize)>,
        structure: Py<PyAny>,
    ) -> Result<Program> {
        let outputs = self.with(|scope @ Scope { builder, .. }| {
            let declare = |(index, (id, target, indices)): (usize, (usize, String, usize))| {
                // This cannot clash with the name of a parameter, because it contains a space.
                let (name, value) = (format!("result {index}"), scope.get(id)?);
                let (shape, kind) = (value.shape(), value.kind());
                let sum = Output {
                    name: name.clone(),
                    shape: shape.clone(),
                    kind: kind.max(Kind::Real),
                    is_per_item: false,
                };
                Ok(match &*target {
                    "" => {
                        builder.output(&name, value);
                        Output { name, shape, kind, is_per_item: true }
                    }
                    "sum of the batch" => {
                        builder.batch_sum(&name, value);
                        sum
                    }
                    "scatter by indices" => {
                        let (indices, size) = entry(&scope.indices, indices)?;
                        builder.scatter_add(&name, indices, value);
                        Output {
                            shape: [&[size], shape.get(indices.ndim()..).unwrap_or_default()]
                                .concat(),
                            ..sum
                        }
                    }
                    _ => {
                        builder.update(&target, value);
                        Output { name: target, shape, kind, is_per_item: true }
                    }
                })
            };
            let outputs = results.into_iter().enumerate().map(declare).collect::<Result<_>>()?;
            builder.check().map(|()| outputs).map_err(Error::from)
        })?;
        let state = self
            .state
            .try_borrow_mut()
            .ok()
            .and_then(|mut state| state.take())
            .ok_or_else(finished)?;
        Ok(Program { program: state.into_owner().build()?, outputs, structure })
    }
}
