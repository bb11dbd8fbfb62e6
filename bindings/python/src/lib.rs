//! `manymat._native`, which the modules in `python/manymat` give their signatures and documentation.
//!
//! Each function takes the same steps. Its arrays become `Argument`s. From those a `Call` settles the queue and
//! the kind of the results, and makes `Operand`s on the device. The library runs on their views, without the GIL.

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
mod operand;
mod ops;
mod queues;
mod signals;
mod transfer;

use pyo3::prelude::*;

#[pymodule(module = "manymat")]
mod _native {
    #[pymodule_export]
    use crate::{
        array::{Array, asarray},
        blas::product,
        fused::{Program, Trace, run_program},
        linalg::{cholesky, det, eigh, inv, lstsq, lu_factor, qr, solve, svd},
        ops::{
            attention, attention_backward, layer_norm, layer_norm_backward, softmax,
            softmax_backward,
        },
        queues::{devices, trim},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::compiling::install(module)?;
        super::fill_cells(module.py())
    }
}

/// Fills each of PyO3's once-cells that a call may reach. PyO3 releases the GIL while it fills one, so another
/// thread could fork just then, and the child would wait for that cell for ever.
fn fill_cells(py: Python<'_>) -> PyResult<()> {
    library::Library::load(py)?;
    // PyO3 keeps imported exceptions in cells, and the names of the attributes that these two look up.
    let _ = [py.get_type::<error::LinAlgError>(), py.get_type::<error::AxisError>()];
    py.get_type::<array::Array>().fully_qualified_name()?;
    pyo3::types::PyInt::new(py, 0).extract::<manymat::c64>().map(drop)
}
