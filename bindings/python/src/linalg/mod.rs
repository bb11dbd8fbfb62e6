//! NumPy's solvers, composed of LAPACK's routines. None changes its arguments.
//!
//! Those that take `check` run as [`Call::solve`] does.

mod factors;
mod failures;
mod solves;
mod spectra;

pub use factors::{cholesky, det, lu_factor, qr};
use manymat::DType;
use pyo3::prelude::*;
pub use solves::{inv, lstsq, solve};
pub use spectra::{eigh, svd};

use crate::argument::Argument;
use crate::call::Call;
use crate::dtypes::check_field;
use crate::error::{Error, Result};
use crate::operand::Operand;

type Results<'py> = Result<Vec<Bound<'py, PyAny>>>;

/// A call on the matrices `a`, and perhaps on right-hand sides.
struct Problem<'a, 'py> {
    call: Call<'a, 'py>,
    dtype: DType,
    /// Evenly spaced, as [`Operand::stack`] takes them.
    a: Operand<'a>,
    batch: &'a [usize],
    shape: [usize; 2],
}

impl<'a, 'py> Problem<'a, 'py> {
    fn new(py: Python<'py>, a: &'a Argument<'a>, b: Option<&'a Argument<'a>>) -> Result<Self> {
        let (batch, shape) = a.matrices(Error::of_linalg)?;
        let call = Call::new(py, [a].into_iter().chain(b))?;
        let dtype = check_field(call.promoted([a].into_iter().chain(b).map(Argument::dtype))?)?;
        let a = call.evenly_spaced(call.input(a, dtype)?, batch)?;
        Ok(Self { a, call, dtype, batch, shape })
    }

    fn square(py: Python<'py>, a: &'a Argument<'a>, b: Option<&'a Argument<'a>>) -> Result<Self> {
        match a.matrices(Error::of_linalg)? {
            (_, [rows, cols]) if rows == cols => Self::new(py, a, b),
            _ => {
                Err(Error::of_linalg(format!("`a` has shape {:?}, but must be square", a.shape())))
            }
        }
    }

    /// A new `item` for each matrix.
    fn each(&self, dtype: DType, item: &[usize]) -> Result<Operand<'static>> {
        self.call.matrices(dtype, self.batch, item)
    }

    /// min(m, n).
    fn order(&self) -> usize {
        self.shape[0].min(self.shape[1])
    }
}
