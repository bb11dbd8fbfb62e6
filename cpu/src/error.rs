use manymat_device::DeviceError;

/// Why a routine did not finish.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Scratch memory of this size could not be allocated.
    #[error("the host cannot allocate {bytes} bytes")]
    OutOfMemory {
        /// The size of the request.
        bytes: usize,
    },
    /// An [`Interrupt`](crate::Interrupt) was raised.
    #[error("the call was interrupted")]
    Interrupted,
    /// The threads could not be started.
    #[error(transparent)]
    Device(#[from] DeviceError),
}

/// The result of a routine.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;
