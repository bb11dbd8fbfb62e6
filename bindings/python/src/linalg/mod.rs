//! NumPy's and SciPy's solvers, composed from the library's LAPACK routines. None of them modifies its arguments.
//!
//! The parameter `check` is described at [`Call::solve`].

mod factors;
mod failures;
mod functions;
mod nonsymmetric;
mod solves;
mod spectra;
mod structured;

pub use factors::{cholesky, det, householder_product, lu_factor, pivoted_qr, qr};
pub use functions::{cond, expm, matrix_power, matrix_rank, norm_of, pinv, polar, sqrtm};
use manymat::DType;
pub use nonsymmetric::{eig, schur, solve_sylvester};
use pyo3::prelude::*;
pub use solves::{inv, lstsq, solve};
pub use spectra::{eigh, generalized_eigh, svd};
pub use structured::{
    cho_solve, ldl_factor, ldl_solve, lu_solve, op_of, solve_banded, solve_structured,
    solve_triangular, tridiagonal_solve,
};

use crate::argument::Argument;
use crate::call::Call;
use crate::dtypes::check_field;
use crate::error::{Error, Result};
use crate::geometry::{Shape, broadcast};
use crate::operand::Operand;

type Results<'py> = Result<Vec<Bound<'py, PyAny>>>;

/// A call on several `arguments`, whose items have so many axes. It also returns their common type and batch axes.
fn call_on<'a, 'py, const N: usize>(
    py: Python<'py>,
    arguments: [&'a Argument<'a>; N],
    ranks: [usize; N],
) -> Result<(Call<'a, 'py>, DType, Shape)> {
    let mut batches = Vec::new();
    for (argument, rank) in arguments.into_iter().zip(ranks) {
        let (name, shape) = (argument.name, argument.shape());
        let too_few =
            || Error::of_value(format!("`{name}` has shape {shape:?}, which has too few axes"));
        batches.push(&shape[..shape.len().checked_sub(rank).ok_or_else(too_few)?]);
    }
    let call = Call::new(py, arguments)?;
    let dtype = check_field(call.promoted(arguments.map(Argument::dtype))?)?;
    Ok((call, dtype, broadcast(batches)?))
}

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

    /// The same problem in complex numbers, if `condition` holds.
    fn complex_if(self, condition: bool) -> Result<Self> {
        if !condition || self.dtype.is_complex() {
            return Ok(self);
        }
        let (dtype, real) = (self.dtype.complex(), &self.a);
        let mut a = self.per_matrix(dtype, &self.shape)?;
        self.call.run(|queue| a.copy_from(queue, real))?;
        Ok(Self { a, dtype, ..self })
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
