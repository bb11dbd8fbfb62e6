//! BLAS and LAPACK routines to call from your own kernel, which runs on CUDA and OpenCL alike.
//!
//! Each item of a batch is handled by one team of work-items. Describe the functions that the kernel needs with
//! [`Routines`]. That gives a [`Module`], which has their source, their workspace size and the launch configuration.
//! `docs/group-routines.md` lists everything that a kernel can use.
//!
//! ```
//! use manymat::group::{Arg, Routine, Routines};
//! use manymat::{Backend, Batch, Device, Order::RowMajor};
//!
//! const CUBE: &str = "
//! MM_KERNEL cube(MM_VIEW(a), MM_VIEW(result), MM_LAUNCH) {
//!     MM_BEGIN(team);
//!     const mm_matrix a = MM_MATRIX(team, a);
//!     multiply(team, 1, a, a, 0, square(team));
//!     multiply(team, 1, a, square(team), 0, MM_MATRIX(team, result));
//! }";
//!
//! // The host runs no kernels, so a machine without a GPU needs an OpenCL driver for its CPU.
//! let mut device = Device::best()?;
//! if device.info().backend == Backend::Host {
//!     device = Device::open("opencl:cpu")?;
//! }
//! let queue = device.queue()?;
//! let routines = Routines::<f32>::new()
//!     .with("multiply", Routine::gemm(2, 2, 2))
//!     .with("square", Routine::local(2, 2));
//! let kernel = routines.module(&queue)?.compile("cube", CUBE)?;
//!
//! let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 0., 1.])?;
//! let mut cubes = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
//! // SAFETY: the kernel takes two views of 2×2, and writes only the second.
//! unsafe { kernel.launch(&queue, 1, &[Arg::view(&a), Arg::view_mut(&mut cubes)]) }?;
//! assert_eq!(cubes.to_vec(&queue, RowMajor)?, [1., 3., 0., 1.]);
//! # Ok::<(), manymat::Error>(())
//! ```

mod kernel;
mod module;
mod routine;

pub use kernel::{Arg, Kernel};
pub use module::{Module, Routines};
pub use routine::Routine;
