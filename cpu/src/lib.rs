//! The SIMD kernels of `manymat`'s host device.
//!
//! This crate is internal to `manymat` and has no stable interface. It is separate so that its kernels, which are
//! compiled for several instruction sets, are always optimised and are built only once.
//!
//! A thread takes a [`Block`] of items, [loads](Block::load) their [operands](Operand) into scratch memory, runs
//! routines on the resulting [`Matrix`] handles, and [stores](Block::store) the results. Blocked algorithms work on
//! those handles and are not generic. Only their innermost kernels are compiled for each type of number.

mod block;
mod dispatch;
pub mod elementwise;
mod error;
mod interrupt;
pub mod lapack;
mod map;
mod matrix;
mod operand;
pub mod ops;
mod product;
mod scratch;
mod simd;
mod threads;
mod transfer;
mod view;

pub use block::{Block, Format, Mapping};
pub use error::{Error, Result};
pub use interrupt::{Interrupt, check_interrupt, uninterrupted};
pub use map::{Function, map};
pub use matrix::{Matrix, Triangle};
pub use operand::{Items, Operand, Stored};
pub use product::{multiply, multiply_lower, multiply_triangular};
pub use scratch::Scope;
pub use threads::in_parallel;
