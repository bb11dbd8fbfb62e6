//! Tests of manymat's public interface, on every device that is found.
//!
//! Set `MANYMAT_DEVICE` to test one device. All tests are in one binary, so that they share compiled kernels.

mod accuracy;
mod common;
mod edge_cases;
#[cfg(unix)]
mod fork;
mod fused;
mod group;
mod group_limits;
mod host;
mod housekeeping;
mod interop;
mod lapack;
mod layout;
mod lifecycle;
mod matrices;
mod operators;
mod plans;
mod process;
mod properties;
mod ragged;
mod refusals;
mod runtime;
mod stress;
mod transfers;
mod tuning;
mod views;
