//! Batches whose matrices differ in size, and sums of products whose operands are selected by index lists.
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
//! [`Shapes`] is an immutable list of each matrix's size and position in a buffer. The routines have the same contract
//! as those of [`blas`](crate::blas) and [`lapack`](crate::lapack), and work in `f32`, `f64`, `c32` and `c64`.
//! An input with one matrix is shared by all items.
//!
//! The first call with given shapes checks every item, sorts the work into size classes, and waits while the resulting
//! tables are uploaded to the device. The output's `Shapes` caches that plan, so later calls do no per-matrix work on
//! the host. See `docs/ragged.md` for more.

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
