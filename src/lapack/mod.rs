//! Batched LAPACK: solving, factoring and diagonalising, in `f32`, `f64`, [`c32`](crate::c32) and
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
//! [`cholesky`], [`lu`], [`qr`], [`eigh`] and [`svd`] give objects that own their factors. Below them are
//! routines with LAPACK's names, which work on any views and whose packed factors, pivots and tau mean what
//! LAPACK's do. Each of those has a description, such as [`Gesv`], from which a [`Plan`] is made.
//!
//! # The contract
//! That of [`blas`](crate::blas) holds, and also:
//! - A matrix that fails is no error of the call. Its [`Status`] says so, on the device until it is asked
//!   for, and the other matrices are not affected.
//! - Every routine ends on NaN and infinities. Solving with a failed factor gives that item NaN.
//! - QR, least squares, determinants and spectra scale by powers of two, so they overflow only where their results
//!   do. A routine that has a status never reports an overflow as a success.
//! - Pivots, tau and values are columns, one for each matrix. Pivots count from one.
//! - Inputs broadcast, so one factor can serve a batch of right-hand sides. Outputs do not.

mod checked;
mod declare;
mod factors;
mod least_squares;
mod out_of_place;
mod routines;
mod spectra;
pub(crate) mod status;
pub(crate) mod trsm;

pub use factors::{Cholesky, Lu, Qr, cholesky, lu, qr};
pub use least_squares::{Gelsd, gelsd};
pub use out_of_place::*;
pub use routines::*;
pub use spectra::{Eigh, Svd, eigenvalues, eigh, singular_values, svd};
pub use status::Status;

pub use crate::Plan;
pub use crate::problem::lapack::Op;
