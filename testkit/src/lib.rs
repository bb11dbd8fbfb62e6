//! The cases that manymat's tests, `manymat check` and `manymat bench` run, and their verification.
//!
//! The files at the top level cover the products and housekeeping routines of `blas`, and hold what all
//! families share. Each other family has a module with the same parts: a `Case`, a `table` of cases and
//! a `trial` that runs and verifies one. A [`Job`] holds cases of any family.
//!
//! This crate uses only manymat's public interface, and has no stable interface of its own.

mod call;
mod case;
mod contents;
pub mod fused;
pub mod fuzz;
mod job;
pub mod operators;
pub mod ragged;
mod routine;
pub mod solvers;
mod storage;
mod subject;
pub mod table;
mod trial;
mod values;
mod verify;

pub use call::{Described, Route};
pub use case::{Case, FLOATS};
pub use contents::Contents;
pub use job::{AnyCase, Job, Verdict};
pub use routine::Routine;
pub use storage::{Arrangement, Placement, Storage};
pub use subject::{Family, Name, Subject};
pub use trial::{Failure, trial};
use values::Matrix;
pub use values::{Values, random, rounded};
pub use verify::{Expected, Sample};
