use crate::Backend;

/// The result of a device call.
pub type Result<T> = std::result::Result<T, DeviceError>;

/// A failure of a device, its driver or its compiler.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    /// A device selector is not of a known form.
    #[error(
        "`{selector}` does not name a device: use `cuda`, `cuda:N`, `opencl`, `opencl:N`, \
         `opencl:gpu`, `opencl:cpu` or `host`"
    )]
    #[non_exhaustive]
    BadSelector {
        /// The text that was given.
        selector: String,
    },
    /// No usable device matches a selector.
    #[error("no device matches `{selector}`: {reason}")]
    #[non_exhaustive]
    NotFound {
        /// The text that was given.
        selector: String,
        /// What is missing, and what there is instead.
        reason: String,
    },
    /// An allocation does not fit.
    #[error("{device} cannot allocate {bytes} bytes (its largest allocation is {largest} bytes)")]
    #[non_exhaustive]
    OutOfMemory {
        /// The device's id.
        device: String,
        /// The size asked for.
        bytes: usize,
        /// The most that one allocation may hold when the device is empty.
        largest: u64,
    },
    /// Memory, a kernel or an event was used with another device's queue.
    #[error("{what} belongs to {owner}, but the queue is on {device}")]
    #[non_exhaustive]
    WrongDevice {
        /// The thing that was misplaced.
        what: &'static str,
        /// The id of the device that it belongs to.
        owner: String,
        /// The id of the queue's device.
        device: String,
    },
    /// A transfer reaches past the end of a buffer.
    #[error("{bytes} bytes at offset {offset} do not fit in a buffer of {capacity} bytes")]
    #[non_exhaustive]
    OutOfRange {
        /// The first byte of the transfer.
        offset: usize,
        /// Its length.
        bytes: usize,
        /// The buffer's length.
        capacity: usize,
    },
    /// The device's compiler refused a kernel.
    #[error("kernel `{kernel}` did not compile:\n{log}")]
    #[non_exhaustive]
    Compile {
        /// The kernel's entry point.
        kernel: String,
        /// The compiler's messages.
        log: String,
    },
    /// A compiled kernel cannot run in groups as large as it was written for.
    #[error("kernel `{kernel}` needs groups of {needed} items, but the device allows it {allowed}")]
    #[non_exhaustive]
    GroupTooLarge {
        /// The kernel's entry point.
        kernel: String,
        /// Its group size.
        needed: usize,
        /// The largest group that the device would run it in.
        allowed: usize,
    },
    /// A caller's context, queue or memory cannot be worked in.
    #[error("cannot adopt {what}: {reason}")]
    #[non_exhaustive]
    CannotAdopt {
        /// The thing that was given.
        what: &'static str,
        /// What is wrong with it.
        reason: String,
    },
    /// A caller's CUDA context, or that of their stream, is not the one that manymat works in.
    #[error("cannot adopt {what}: only the primary context of {device} will do")]
    #[non_exhaustive]
    NotPrimaryContext {
        /// The thing that was given.
        what: &'static str,
        /// The device's id.
        device: String,
    },
    /// An adopted buffer that kernels may only read was given as an output.
    #[error("an output's buffer is CL_MEM_READ_ONLY")]
    #[non_exhaustive]
    ReadOnly {},
    /// A call has to wait for a stream that is being captured in a CUDA graph. The capture goes on.
    #[error(
        "cannot wait for a stream during its capture in a graph: transfer and finish before or after"
    )]
    #[non_exhaustive]
    Capturing {},
    /// This process was forked from one that had started the driver, which cannot work here.
    #[error(
        "{backend} was started before this process was forked, and cannot work in the child: start \
         child processes with `spawn` instead of `fork`, or use the device `host` in them"
    )]
    #[non_exhaustive]
    Forked {
        /// The back end whose driver was inherited.
        backend: Backend,
    },
    /// A driver call failed.
    #[error("{call} failed: {status}")]
    #[non_exhaustive]
    Driver {
        /// The driver's function.
        call: &'static str,
        /// The driver's name for the failure.
        status: String,
    },
}

impl DeviceError {
    pub(crate) fn cannot_adopt(what: &'static str, reason: impl Into<String>) -> Self {
        Self::CannotAdopt { what, reason: reason.into() }
    }
}
