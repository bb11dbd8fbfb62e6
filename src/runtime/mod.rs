//! Devices, queues and the memory that calls allocate.

pub(crate) mod device;
pub(crate) mod intercept;
pub(crate) mod precompile;
pub(crate) mod queue;
mod rank;
pub(crate) mod workspace;
