//! Cases for trsm and the routines of `manymat::lapack`, verified by LAPACK's own test ratios.
//!
//! Each solver has one row in `routines.rs` and a function in `ratios/`. The tables of cases, the
//! fuzzer, the input generator and the benchmark learn everything else from that row.

mod call;
mod case;
mod description;
mod inputs;
mod matrices;
mod nonsymmetric;
mod packing;
mod ratios;
mod routines;
pub mod table;

pub use case::{Case, Use};
pub(crate) use description::{A, B, LIST};
pub use inputs::{Inputs, Outputs, trial};
pub use matrices::Kind;
pub use routines::Solver;
