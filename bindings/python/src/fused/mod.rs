//! Fused programs, which `manymat.fused` traces from a Python function.

mod control;
mod indices;
mod operations;
mod run;
mod trace;

pub use indices::Indices;
use manymat::Any;
use manymat::fused::{self, Kind};
use pyo3::prelude::*;
pub use run::run_program;
pub use trace::Trace;

/// What Python calls each kind.
const KINDS: [(Kind, &str); 3] =
    [(Kind::Boolean, "boolean"), (Kind::Real, "real"), (Kind::Complex, "complex")];

fn name_of_kind(kind: Kind) -> &'static str {
    KINDS[kind as usize].1
}

/// One result of a program.
pub struct Output {
    /// Its operand's name, which is that of an argument if it updates that in place.
    pub name: String,
    shape: Vec<usize>,
    kind: Kind,
    /// Whether each item has its own, rather than adding to one for the whole batch.
    is_per_item: bool,
}

/// A program that has been traced for one element type and one shape of each argument.
#[pyclass(frozen, module = "manymat._native")]
pub struct Program {
    pub program: fused::Program<Any>,
    pub outputs: Vec<Output>,
    /// How Python nests the results.
    structure: Py<PyAny>,
}
