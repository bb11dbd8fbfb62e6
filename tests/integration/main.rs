//! manymat through its public interface, on every device that is found.
//!
//! `MANYMAT_DEVICE` narrows that to one. One binary holds all tests, so that they share kernels.

mod accuracy;
mod common;
mod edge_cases;
#[cfg(unix)]
mod fork;
mod fused;
mod group;
mod group_limits;
mod housekeeping;
mod interop;
mod lapack;
mod layout;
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
