//! Batches whose matrices differ in size, and products that index lists pick and sum.
//!
//! ```
//! use manymat::ragged::{self, Batch, Shapes};
//! use manymat::{Buffer, Device, Order::RowMajor};
//!
//! let queue = Device::best()?.queue()?;
//! let shapes = Shapes::packed([[1, 1], [2, 2]], RowMajor)?;
//! let buffer = Buffer::<f32>::from_slice(&queue, &[4., 1., 2., 0., 1.])?;
//! let mut blocks = Batch::from_buffer(buffer, &shapes)?;
//! ragged::invert(&queue, &mut blocks)?.check(&queue)?;
//! assert_eq!(blocks.buffer().to_vec(&queue)?, [0.25, 1., -2., 0., 1.]);
//! # Ok::<(), manymat::Error>(())
//! ```
//!
//! [`Shapes`] says where each matrix is in a buffer, and never changes. The routines are those of
//! [`blas`](crate::blas) and [`lapack`](crate::lapack) with the same contract, in `f32`, `f64`, `c32` and `c64`.
//! An input with one matrix is shared by all items.
//!
//! The first call on some shapes checks every item, sorts the work by size and waits until its tables are on
//! the device. The output's `Shapes` keeps those, so later calls do nothing for each matrix on the host.
//! `docs/ragged.md` says more.

mod batch;
mod call;
mod indices;
mod level3;
mod shapes;
mod solvers;

pub use batch::{Batch, View, ViewMut};
pub use indices::Indices;
pub use level3::{gemm, gemm_indexed, hemm, her2k, herk, symm, syr2k, syrk, trmm};
pub use shapes::{Placement, Shapes};
pub use solvers::{getrf, getrs, invert, potrf, potrs, trsm};
