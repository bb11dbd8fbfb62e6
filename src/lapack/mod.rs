//! Batched LAPACK: factorisations, solvers, eigenvalues and singular values, in `f32`, `f64`, [`c32`](crate::c32) and
//! [`c64`](crate::c64).
//!
//! ```
//! use manymat::{Batch, Device, Order::RowMajor, lapack};
//!
//! let queue = Device::best()?.queue()?;
//! let a = Batch::<f32>::from_slice(&queue, [2, 2, 2], RowMajor, &[0., 1., 2., 0., 4., 0., 0., 4.])?;
//! let mut b = Batch::<f32>::from_slice(&queue, [2, 2, 1], RowMajor, &[1., 4., 4., 8.])?;
//!
//! let lu = lapack::lu(&queue, a)?;
//! lu.solve_in_place(&queue, &mut b)?;
//! lu.status().check(&queue)?; // the first call that waits
//! assert_eq!(b.to_vec(&queue, RowMajor)?, [2., 1., 1., 2.]);
//! # Ok::<(), manymat::Error>(())
//! ```
//!
//! [`cholesky`], [`lu`], [`qr`], [`eigh`], [`eig`], [`schur()`] and [`svd`] return objects that own their factors. They are built on
//! routines with LAPACK's names, which work on any views, and whose packed factors, pivots and tau have the same
//! meaning as in LAPACK. Each routine has a description, such as [`Gesv`], from which you can make a [`Plan`].
//!
//! # The contract
//! The contract of [`blas`](crate::blas) applies, and in addition:
//! - When a matrix fails, the call still succeeds and the other matrices are not affected. The failure is recorded in
//!   a [`Status`], which stays on the device until you check it.
//! - Every routine terminates on NaN and infinities. Solving with a failed factor gives NaN for that item.
//! - QR, least squares, determinants, eigenvalues and singular values rescale by powers of two, so they overflow only
//!   where their results do. A routine that has a status never reports an overflow as a success.
//! - Pivots, tau and values are stored as one column for each matrix. Pivots count from one.
//! - Inputs broadcast, so one factor can serve a batch of right-hand sides. Outputs do not broadcast.

mod banded;
mod checked;
mod declare;
mod eigen_svd;
mod factors;
mod formulas;
mod indefinite;
mod least_squares;
mod out_of_place;
mod routines;
mod schur;
pub(crate) mod status;
pub(crate) mod trsm;

pub use banded::*;
pub use eigen_svd::{Eig, Eigh, Schur, Svd, eig, eigenvalues, eigh, schur, singular_values, svd};
pub use factors::{Cholesky, Lu, Qr, cholesky, lu, qr};
pub use formulas::*;
pub use indefinite::*;
pub use least_squares::{Gelsd, GelsdInto, gelsd, gelsd_into};
pub use out_of_place::*;
pub use routines::*;
pub use schur::*;
pub use status::Status;

pub use crate::Plan;
pub use crate::problem::formula::Norm;
pub use crate::problem::lapack::{Op, Sign};
