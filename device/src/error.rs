use crate::Backend;

/// The result of a device call.
pub type Result<T> = std::result::Result<T, DeviceError>;

/// A failure of a device, its driver or its compiler.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    /// A device selector has an unknown syntax.
    #[error(
        "`{selector}` does not name a device: use `cuda`, `cuda:N`, `opencl`, `opencl:N`, \
         `opencl:gpu`, `opencl:cpu`, `host`, `host:avx512`, `host:avx2`, `host:neon` or `host:portable`"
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
        /// What is missing, and which devices are available.
        reason: String,
    },
    /// The device is out of memory, or the size exceeds its limit for one allocation.
    #[error("{device} cannot allocate {bytes} bytes (its limit for one allocation is {largest})")]
    #[non_exhaustive]
    OutOfMemory {
        /// The device's id.
        device: String,
        /// The requested size.
        bytes: usize,
        /// The largest allocation that the device allows when none of its memory is in use.
        largest: u64,
    },
    /// Memory, a kernel or an event was used with another device's queue.
    #[error("{what} belongs to {owner}, but the queue is on {device}")]
    #[non_exhaustive]
    WrongDevice {
        /// The object that is on the wrong device.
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
    /// The device's compiler rejected a kernel.
    #[error("kernel `{kernel}` did not compile:\n{log}")]
    #[non_exhaustive]
    Compile {
        /// The kernel's entry point.
        kernel: String,
        /// The compiler's messages.
        log: String,
    },
    /// A compiled kernel cannot be launched with the group size that it was written for.
    #[error("kernel `{kernel}` needs {needed} work-items per group, but can have only {allowed}")]
    #[non_exhaustive]
    GroupTooLarge {
        /// The kernel's entry point.
        kernel: String,
        /// Its group size.
        needed: usize,
        /// The largest group size that the device allows for this kernel.
        allowed: usize,
    },
    /// The driver has compiled a kernel for subgroups that its shuffles do not fit in.
    #[error(
        "kernel `{kernel}` needs subgroups of {needed} work-items, but was compiled for {found}"
    )]
    SubgroupTooNarrow {
        /// The kernel's entry point.
        kernel: String,
        /// The work-items that it shuffles among.
        needed: usize,
        /// The width that the driver chose.
        found: usize,
    },
    /// A caller's context, queue or memory cannot be adopted.
    #[error("cannot adopt {what}: {reason}")]
    #[non_exhaustive]
    CannotAdopt {
        /// The object that was to be adopted.
        what: &'static str,
        /// What is wrong with it.
        reason: String,
    },
    /// A caller's CUDA context, or the context of their stream, is not the device's primary context.
    #[error("cannot adopt {what}: manymat works only in the primary context of {device}")]
    #[non_exhaustive]
    NotPrimaryContext {
        /// The object that was to be adopted.
        what: &'static str,
        /// The device's id.
        device: String,
    },
    /// An adopted read-only buffer was passed as an output.
    #[error("a buffer that was created with CL_MEM_READ_ONLY cannot be an output")]
    #[non_exhaustive]
    ReadOnly {},
    /// A call would have to synchronise a stream that is being captured in a CUDA graph. The capture remains valid.
    #[error(
        "cannot wait for a stream during its capture in a CUDA graph: move blocking transfers and \
         calls to `finish` outside the capture"
    )]
    #[non_exhaustive]
    Capturing {},
    /// The driver was initialised before this process was forked, and is unusable in the child.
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
        /// The driver function that was called.
        call: &'static str,
        /// The driver's name for the error code.
        status: String,
    },
}

impl DeviceError {
    pub(crate) fn cannot_adopt(what: &'static str, reason: impl Into<String>) -> Self {
        Self::CannotAdopt { what, reason: reason.into() }
    }
}
