//! A builder whose values Python knows by number.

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
    struct Draft {
        owner: Builder<Any>,
        #[covariant]
        dependent: Values,
    }
);

// SAFETY: a builder is `Send`. Its values are not only because they borrow it, and all of them move with it.
unsafe impl Send for Draft {}

/// A value's number and shape.
type Traced = (usize, (usize, usize));

#[pyclass(frozen, module = "manymat._native")]
pub struct Trace {
    /// Until it is finished.
    draft: Mutex<Option<Draft>>,
}

fn finished() -> Error {
    Error::of_value("the value is of a program that has been traced already")
}

fn pick<'b>(values: &[Value<'b>], numbers: &[usize]) -> Result<Vec<Value<'b>>> {
    let picked = numbers.iter().map(|&number| values.get(number).copied());
    picked.collect::<Option<_>>().ok_or_else(|| Error::of_value("the program has no such value"))
}

impl Trace {
    /// Adds what `step` makes of the values with these `numbers`.
    fn add(
        &self,
        numbers: &[usize],
        step: impl for<'b> FnOnce(&'b Builder<Any>, &[Value<'b>]) -> Result<Value<'b>>,
    ) -> Result<Traced> {
        self.draft.lock().as_mut().ok_or_else(finished)?.with_dependent_mut(|builder, values| {
            let value = step(builder, &pick(values, numbers)?)?;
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
        let draft = Draft::new(Builder::of(named(dtype)?)?, |_| Vec::new());
        Ok(Self { draft: Mutex::new(Some(draft)) })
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

    /// In row-major order, where the builder's is column-major.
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
        let draft = self.draft.lock().take().ok_or_else(finished)?;
        let results = pick(draft.borrow_dependent(), &results)?;
        let declare = |(index, value): (usize, Value<'_>)| {
            // No parameter has a space in its name.
            let name = format!("result {index}");
            draft.borrow_owner().output(&name, value);
            (name, value.shape())
        };
        let outputs = results.into_iter().enumerate().map(declare).collect();
        let steps = draft.borrow_dependent().len();
        Ok(Program { program: draft.into_owner().build()?, outputs, is_tuple, may_fail, steps })
    }
}
