//! Devices, queues, memory and run-time compilation for `manymat`, over CUDA, OpenCL and the host.
//!
//! This crate contains no linear algebra. It is internal to `manymat` and has no stable interface. Depend on
//! `manymat` instead, which re-exports what programs need.

mod adopt;
mod backend;
mod buffer;
mod cache;
mod compiling;
mod device;
mod discovery;
mod disk_cache;
mod error;
pub mod files;
mod info;
mod instruction_set;
mod kernel;
mod pool;
pub mod process;
mod queue;
mod timeline;

pub use backend::Handles;
pub use backend::cuda::nvrtc;
pub use backend::cuda::tensor_map::{TensorMap, TmaLayout};
pub use backend::host::advise_huge_pages;
pub use buffer::{Buffer, PinnedBuffer};
pub use cache::Cache;
pub use compiling::{compile_in_parallel, set_compile_runner};
pub use device::Device;
pub use discovery::{Missing, Survey, devices_of, select, survey, unusable_gpus};
pub use error::{DeviceError, Result};
pub use info::{
    Backend, DeviceInfo, DeviceKind, Limits, Microarchitecture, Multiprocessor, Shuffle,
};
pub use instruction_set::InstructionSet;
pub use kernel::{Arg, Kernel, Source, digest};
pub use queue::Queue;
pub use timeline::Event;
