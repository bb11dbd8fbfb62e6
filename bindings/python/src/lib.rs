//! The extension module `manymat._native`. The modules in `python/manymat` wrap it with the public signatures and
//! documentation.
//!
//! Every function follows the same steps. It wraps its arrays as `Argument`s. From those, a `Call` chooses the
//! queue and the array type of the results, and creates `Operand`s on the device. The library then runs on views
//! of the operands, with the GIL released.

mod allocator;
mod argument;
mod array;
mod backlog;
mod blas;
mod call;
mod compiling;
mod dlpack;
mod dtypes;
mod error;
mod fused;
mod geometry;
mod library;
mod linalg;
mod ndarray;
mod operand;
mod ops;
mod options;
mod queues;
mod ragged;
mod signals;
mod transfer;
mod xla;

use pyo3::prelude::*;

#[pymodule(module = "manymat")]
mod _native {
    #[pymodule_export]
    use crate::{
        array::{Array, asarray},
        blas::product,
        fused::{Indices, Program, Trace, run_program},
        linalg::{
            cho_solve, cholesky, cond, det, eig, eigh, expm, generalized_eigh, householder_product,
            inv, ldl_factor, ldl_solve, lstsq, lu_factor, lu_solve, matrix_power, matrix_rank,
            pinv, pivoted_qr, polar, qr, schur, solve, solve_banded, solve_structured,
            solve_sylvester, solve_triangular, sqrtm, svd, tridiagonal_solve,
        },
        ops::{SortedIndices, SparseWeights, attention, operator},
        options::{explain, is_precompiling, precompile, set_precision, set_specialization, tune},
        queues::{devices, synchronize, trim},
        ragged::{RaggedIndices, Shapes, ragged_routine},
        xla::{register_xla_program, register_xla_routine, xla_handlers},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::compiling::install(module)?;
        super::fill_cells(module.py())
    }
}

/// Initialises every PyO3 once-cell that a call can reach. PyO3 releases the GIL while it initialises one. If
/// another thread forked at that moment, the child would wait for that cell for ever.
fn fill_cells(py: Python<'_>) -> PyResult<()> {
    library::Library::load(py)?;
    ndarray::empty(py, &[], manymat::DType::F64)?;
    // PyO3 uses cells for imported exceptions, and for the attribute names that the last two calls look up.
    let _ = [py.get_type::<error::LinAlgError>(), py.get_type::<error::AxisError>()];
    py.get_type::<array::Array>().fully_qualified_name()?;
    pyo3::types::PyInt::new(py, 0).extract::<manymat::c64>().map(drop)
}
