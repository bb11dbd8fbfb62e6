//! The cases that manymat's tests, `manymat check` and `manymat bench` run, and their verification.
//!
//! It uses only manymat's public interface, and has no stable interface of its own.

mod call;
mod case;
mod contents;
pub mod fuzz;
mod job;
pub mod operators;
mod routine;
pub mod solvers;
mod storage;
pub mod table;
mod trial;
mod values;
mod verify;

pub use call::{Described, Route};
pub use case::{Case, FLOATS};
pub use contents::Contents;
pub use job::{AnyCase, Job, Name, Verdict};
pub use routine::Routine;
pub use storage::{Arrangement, Placement, Storage};
pub use trial::{Failure, trial};
pub use values::{Values, random, rounded};
pub use verify::{Expected, Sample};
