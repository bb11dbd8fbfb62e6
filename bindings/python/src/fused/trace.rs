//! A builder of fused programs for Python, which refers to its values by integer ids.

use manymat::fused::{Builder, Value};
use manymat::interop::bindings::Mutex;
use manymat::{Any, Diag, c64};
use pyo3::prelude::*;

use super::Program;
use crate::blas::uplo_of;
use crate::dtypes::named;
use crate::error::{Error, Result};

type Values<'b> = Vec<Value<'b>>;

self_cell::self_cell!(
    struct BuilderState {
        owner: Builder<Any>,
        #[covariant]
        dependent: Values,
    }
);

// SAFETY: a builder is `Send`. Its values are not, but only because they borrow it, and they all move with it.
unsafe impl Send for BuilderState {}

/// A value's id and shape.
type Traced = (usize, (usize, usize));

#[pyclass(frozen, module = "manymat._native")]
pub struct Trace {
    /// This is `None` once tracing has finished.
    state: Mutex<Option<BuilderState>>,
}

fn finished() -> Error {
    Error::of_value("the value belongs to a program whose tracing has finished")
}

fn look_up<'b>(values: &[Value<'b>], ids: &[usize]) -> Result<Vec<Value<'b>>> {
    let picked = ids.iter().map(|&id| values.get(id).copied());
    picked.collect::<Option<_>>().ok_or_else(|| Error::of_value("the program has no such value"))
}

impl Trace {
    /// Calls `step` on the values with these `ids`, and records the value that it returns.
    fn add(
        &self,
        ids: &[usize],
        step: impl for<'b> FnOnce(&'b Builder<Any>, &[Value<'b>]) -> Result<Value<'b>>,
    ) -> Result<Traced> {
        self.state.lock().as_mut().ok_or_else(finished)?.with_dependent_mut(|builder, values| {
            let value = step(builder, &look_up(values, ids)?)?;
            builder.check()?;
            values.push(value);
            Ok((values.len() - 1, value.shape().into()))
        })
    }
}

#[pymethods]
impl Trace {
    #[new]
    fn new(dtype: &str) -> Result<Self> {
        let state = BuilderState::new(Builder::of(named(dtype)?)?, |_| Vec::new());
        Ok(Self { state: Mutex::new(Some(state)) })
    }

    fn matrix(&self, name: &str, shape: [usize; 2], is_shared: bool) -> Result<Traced> {
        let declare = if is_shared { Builder::shared } else { Builder::input };
        self.add(&[], |builder, _| Ok(declare(builder, name, shape)))
    }

    fn scalar(&self, name: &str) -> Result<Traced> {
        self.add(&[], |builder, _| Ok(builder.scalar(name)))
    }

    fn constant(&self, value: c64) -> Result<Traced> {
        self.add(&[], |builder, _| Ok(builder.constant(value)))
    }

    fn identity(&self, n: usize) -> Result<Traced> {
        self.add(&[], |builder, _| Ok(builder.identity(n)))
    }

    /// Reshapes in row-major order, as NumPy does. The builder's own `reshape` is column-major.
    fn reshape(&self, x: usize, rows: usize, cols: usize) -> Result<Traced> {
        self.add(&[x], |_, x| Ok(x[0].t().reshape([cols, rows]).t()))
    }

    fn solve_triangular(&self, a: usize, b: usize, uplo: &str, unit_diag: bool) -> Result<Traced> {
        let (uplo, diag) = (uplo_of(uplo)?, if unit_diag { Diag::Unit } else { Diag::NonUnit });
        self.add(&[a, b], |_, both| Ok(both[0].solve_triangular(uplo, diag, both[1])))
    }

    fn apply(&self, operation: &str, arguments: Vec<usize>) -> Result<Traced> {
        self.add(&arguments, |_, arguments| {
            Ok(match (operation, arguments) {
                ("t", &[x]) => x.t(),
                ("conj", &[x]) => x.conj(),
                ("gram", &[x]) => x.gram(),
                ("neg", &[x]) => -x,
                ("abs", &[x]) => x.abs(),
                ("re", &[x]) => x.re(),
                ("sqrt", &[x]) => x.sqrt(),
                ("exp", &[x]) => x.exp(),
                ("ln", &[x]) => x.ln(),
                ("is_finite", &[x]) => x.is_finite(),
                ("cholesky", &[x]) => x.cholesky().l(),
                ("add", &[x, y]) => x + y,
                ("sub", &[x, y]) => x - y,
                ("matmul", &[x, y]) => x * y,
                ("mul", &[x, y]) => x.mul_elements(y),
                ("div", &[x, y]) => x.div_elements(y),
                ("greater", &[x, y]) => x.greater_than(y),
                ("solve_cholesky", &[a, b]) => a.cholesky().solve(b),
                ("solve_lu", &[a, b]) => a.lu().solve(b),
                ("select", &[condition, x, y]) => condition.select(x, y),
                _ => return Err(Error::of_value(format!("there is no operation `{operation}`"))),
            })
        })
    }

    fn finish(&self, results: Vec<usize>, is_tuple: bool, may_fail: bool) -> Result<Program> {
        let state = self.state.lock().take().ok_or_else(finished)?;
        let results = look_up(state.borrow_dependent(), &results)?;
        let declare = |(index, value): (usize, Value<'_>)| {
            // This cannot clash with the name of a parameter, because it contains a space.
            let name = format!("result {index}");
            state.borrow_owner().output(&name, value);
            (name, value.shape())
        };
        let outputs = results.into_iter().enumerate().map(declare).collect();
        let steps = state.borrow_dependent().len();
        Ok(Program { program: state.into_owner().build()?, outputs, is_tuple, may_fail, steps })
    }
}
