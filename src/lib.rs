//! Batched BLAS and LAPACK for millions of small matrices, and the operators of neural networks, on CUDA and OpenCL.
//!
//! manymat compiles a kernel for the exact problem at run time, packs many matrices into each
//! work-group and moves every byte once.
//!
//! ```
//! use manymat::{Batch, Device, Order, blas};
//!
//! let queue = Device::best()?.queue()?;
//! // Shapes are [count, rows, cols]. A batch of one is shared by all.
//! let turn = Batch::<f32>::from_slice(&queue, [1, 2, 2], Order::RowMajor, &[0., -1., 1., 0.])?;
//! let points = Batch::from_slice(&queue, [3, 2, 1], Order::RowMajor, &[1., 0., 0., 1., 2., 3.])?;
//! let mut turned = Batch::<f32>::zeros(&queue, [3, 2, 1], Order::RowMajor)?;
//!
//! blas::gemm(&queue, 1.0, &turn, &points, 0.0, &mut turned)?;
//! assert_eq!(turned.to_vec(&queue, Order::RowMajor)?, [0., 1., -1., 0., -3., 2.]);
//! # Ok::<(), manymat::Error>(())
//! ```
//!
//! - A [`Device`] gives [`Queue`]s, on which work runs in order and asynchronously.
//! - A [`Batch`] owns matrices on a device. [`View`] and [`ViewMut`] borrow them with any strides.
//! - [`blas`] has the routines, as one-line calls and as [`Plan`]s that are made ahead of time.
//! - [`lapack`] solves, factors and diagonalises.
//! - [`ragged`] does both for matrices of differing sizes, and sums products that index lists pick.
//! - [`fused`] runs a chain of those in one kernel.
//! - [`group`] has routines to call from your own kernel.
//! - [`ops`] has the operators of neural networks, on [`Tensor`]s.
//! - [`interop`] works in another library's streams and memory.
//! - [`tuning`] times the implementations of a routine on your device, and keeps the fastest.
//! - [`mod@reference`] has every routine on the CPU in double precision, to check results against.

#![deny(unsafe_code)]

pub mod blas;
mod cpu;
mod error;
pub mod fused;
pub mod group;
pub mod interop;
pub mod lapack;
pub mod ops;
mod plan;
mod problem;
pub mod ragged;
pub mod reference;
mod runtime;
mod transfer;
pub mod tuning;
mod view;

pub use error::{Error, Result};
pub use faer;
pub use half::{bf16, f16};
pub use manymat_device::{
    Backend, DeviceError, DeviceInfo, DeviceKind, Limits, Missing, Survey, survey,
};
pub use plan::{Description, Implementation, Path, Plan, Policy};
pub use problem::blas::{Diag, Over, Side, Uplo};
pub use runtime::device::Device;
pub use runtime::queue::{Event, Precision, Queue, Specialize};
pub use transfer::Pinned;
pub use view::{
    Any, Batch, Buffer, DType, Element, ElementOrAny, Field, Float, Layout, Nested, Numeric, Order,
    Tensor, TensorMut, TensorView, View, ViewMut, c32, c64,
};

/// The manual, so that its examples are compiled.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($page:ident = $file:literal),*) => {
            $(#[doc = include_str!(concat!("../docs/", $file, ".md"))] mod $page {})*
        };
    }
    pages!(
        tutorial = "tutorial",
        fused = "fused",
        group = "group-routines",
        interop = "interop",
        operators = "operators"
    );
    pages!(ragged = "ragged", routines = "routines", tuning = "tuning");
}
