//! NumPy's solvers, composed from the library's LAPACK routines. None of them modifies its arguments.
//!
//! The parameter `check` is described at [`Call::solve`].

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

/// A call of a solver on the matrices `a`, and possibly on right-hand sides.
struct Problem<'a, 'py> {
    call: Call<'a, 'py>,
    dtype: DType,
    /// The matrices are evenly spaced, as [`Operand::batch_view`] requires.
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

    /// Allocates an output that has the shape `item` for each matrix of `a`.
    fn per_matrix(&self, dtype: DType, item: &[usize]) -> Result<Operand<'static>> {
        self.call.matrices(dtype, self.batch, item)
    }

    /// min(m, n).
    fn order(&self) -> usize {
        self.shape[0].min(self.shape[1])
    }
}
