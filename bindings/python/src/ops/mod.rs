//! The neural-network operators.

mod prepared;
mod run;
mod sdpa;
mod table;

pub use prepared::{SortedIndices, SparseWeights};
use pyo3::prelude::*;
pub use run::operator;
pub use sdpa::attention;

type Object<'py> = Bound<'py, PyAny>;
