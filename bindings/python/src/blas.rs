//! The level-3 routines.

use manymat::{Any, Diag, Queue, Side, Uplo, View, ViewMut, blas, c64};
use pyo3::prelude::*;

use crate::argument::Argument;
use crate::call::Call;
use crate::dtypes::check_field;
use crate::error::{Error, Result};
use crate::geometry::broadcast;
use crate::library::scalar;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Routine {
    Gemm,
    Symm,
    Hemm,
    Syrk,
    Herk,
    Syr2k,
    Her2k,
    Trmm,
    Trsm,
}

/// Looks up the word `given` among the `choices` for the option `name`.
pub fn choice<T: Copy>(name: &str, given: &str, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|choice| choice.0 == given).map(|choice| choice.1).ok_or_else(|| {
        let words: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        Error::of_value(format!("`{name}` is {given:?}, but must be one of {words:?}"))
    })
}

pub fn uplo_of(word: &str) -> Result<Uplo> {
    choice("uplo", word, &[("lower", Uplo::Lower), ("upper", Uplo::Upper)])
}

/// A Hermitian update stays Hermitian only if these are real.
pub fn check_real_scalars(routine: &str, alpha: c64, beta: c64) -> Result<()> {
    let scalars = match routine {
        "herk" if alpha.im != 0.0 || beta.im != 0.0 => "`alpha` and `beta`",
        "her2k" if beta.im != 0.0 => "`beta`",
        _ => return Ok(()),
    };
    Err(Error::of_type(format!("{scalars} of {routine} must be real")))
}

struct Product {
    routine: Routine,
    side: Side,
    uplo: Uplo,
    diag: Diag,
    alpha: c64,
    beta: c64,
}

impl Product {
    fn new(
        name: &str,
        (side, uplo, unit_diag): Options<'_>,
        alpha: c64,
        beta: c64,
    ) -> Result<Self> {
        use Routine::*;
        let routines = [
            ("gemm", Gemm),
            ("symm", Symm),
            ("hemm", Hemm),
            ("syrk", Syrk),
            ("herk", Herk),
            ("syr2k", Syr2k),
            ("her2k", Her2k),
            ("trmm", Trmm),
            ("trsm", Trsm),
        ];
        let routine = choice("routine", name, &routines)?;
        check_real_scalars(name, alpha, beta)?;
        let side = choice("side", side, &[("left", Side::Left), ("right", Side::Right)])?;
        let diag = if unit_diag { Diag::Unit } else { Diag::NonUnit };
        Ok(Self { routine, side, uplo: uplo_of(uplo)?, diag, alpha, beta })
    }

    fn writes_a_triangle(&self) -> bool {
        matches!(self.routine, Routine::Syrk | Routine::Herk | Routine::Syr2k | Routine::Her2k)
    }

    fn result_shape(&self, [a_rows, _]: [usize; 2], b @ [_, b_cols]: [usize; 2]) -> [usize; 2] {
        match self.routine {
            Routine::Gemm => [a_rows, b_cols],
            _ if self.writes_a_triangle() => [a_rows; 2],
            _ => b,
        }
    }

    fn run(
        &self,
        queue: &Queue,
        [a, b]: [View<'_, Any>; 2],
        mut c: ViewMut<'_, Any>,
    ) -> manymat::Result<()> {
        let Self { routine, side, uplo, diag, alpha, beta } = *self;
        match routine {
            Routine::Gemm => blas::gemm(queue, alpha, a, b, beta, c),
            Routine::Symm => blas::symm(queue, side, uplo, alpha, a, b, beta, c),
            Routine::Hemm => blas::hemm(queue, side, uplo, alpha, a, b, beta, c),
            Routine::Syrk => blas::syrk(queue, uplo, alpha, a, beta, c),
            Routine::Herk => blas::herk(queue, uplo, alpha.re, a, beta.re, c),
            Routine::Syr2k => blas::syr2k(queue, uplo, alpha, a, b, beta, c),
            Routine::Her2k => blas::her2k(queue, uplo, alpha, a, b, beta.re, c),
            Routine::Trmm => blas::trmm_into(queue, side, uplo, diag, alpha, a, b, c),
            Routine::Trsm => {
                blas::copy(queue, b, &mut c)?;
                blas::trsm(queue, side, uplo, diag, alpha, a, c)
            }
        }
    }
}

/// `side`, `uplo` and `unit_diag`.
type Options<'a> = (&'a str, &'a str, bool);

/// Runs any level-3 routine. For a rank-k update, the caller passes `a` as `b` too.
#[pyfunction]
pub fn product<'py>(
    routine: &str,
    options: Options<'_>,
    #[pyo3(from_py_with = scalar)] alpha: c64,
    a: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    #[pyo3(from_py_with = scalar)] beta: c64,
    c: Option<&Bound<'py, PyAny>>,
) -> Result<Bound<'py, PyAny>> {
    let beta = if c.is_some() { beta } else { c64::ZERO };
    let product = Product::new(routine, options, alpha, beta)?;
    let (py, b) = (a.py(), Some(b).filter(|b| !b.is(a)));
    let (a, b) = (Argument::new("a", a)?, Argument::optional("b", b)?);
    let c = c.map(|c| Argument::output("c", c)).transpose()?;
    let call = Call::new(py, [&a].into_iter().chain(&b).chain(&c))?;

    let (a_batch, a_shape) = a.matrices(Error::of_value)?;
    let (b_batch, b_shape) = b.as_ref().unwrap_or(&a).matrices(Error::of_value)?;
    let batch = broadcast([a_batch, b_batch])?;
    let mut dtype = call.promoted([&a].into_iter().chain(&b).map(Argument::dtype))?;
    if let Some(c) = &c {
        if c.dtype().is_integer() {
            return Err(Error::of_type("`c` holds integers or bools, but must be real or complex"));
        }
        let (c_batch, _) = c.matrices(Error::of_value)?;
        if broadcast([&batch, c_batch])?[..] != *c_batch {
            let message = format!(
                "`c` has the leading axes {c_batch:?}, but the inputs' {batch:?} do not broadcast to them"
            );
            return Err(Error::of_value(message));
        }
        // float16 and bfloat16 inputs can be multiplied into a float32 `c` without being converted.
        if c.dtype().scalar() != dtype.scalar() {
            dtype = call.promoted([dtype, c.dtype()])?;
        }
    }
    if product.routine == Routine::Trsm {
        check_field(dtype)?;
    }

    let input = |argument| call.input_unaliased(argument, dtype, c.as_ref());
    let (left, right) = (input(&a)?, b.as_ref().map(input).transpose()?);
    let mut output = match &c {
        Some(c) => call.in_place(c)?,
        None => call.matrices(dtype, &batch, &product.result_shape(a_shape, b_shape))?,
    };
    let needs_zeros = c.is_none() && product.writes_a_triangle();
    call.run(|queue| {
        if needs_zeros {
            blas::fill(queue, c64::ZERO, output.batch_view_mut()?)?;
        }
        let factors = [&left, right.as_ref().unwrap_or(&left)];
        output.write_from(factors, |factors, c| product.run(queue, factors, c))
    })?;
    match &c {
        Some(c) => call.write_back(c, &output),
        None => call.result(output),
    }
}
