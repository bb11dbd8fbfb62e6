//! Cases of trsm and `lapack`, judged by LAPACK's own test ratios.

mod call;
mod case;
mod inputs;
mod matrices;
mod ratios;
pub mod table;

pub use case::{Case, Solver, Use};
pub use inputs::{Inputs, Outputs, trial};
pub use matrices::Kind;
