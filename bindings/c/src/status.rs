//! Status codes and the last error's message.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use manymat::{DeviceError, Error};

/// The values are the same as in cuBLAS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Success = 0,
    NotInitialized = 1,
    AllocFailed = 3,
    InvalidValue = 7,
    ExecutionFailed = 13,
    InternalError = 14,
    NotSupported = 15,
}

/// Each status with its name and meaning.
pub const STATUSES: [(Status, &str, &std::ffi::CStr); 7] = [
    (Status::Success, "SUCCESS", c"success"),
    (
        Status::NotInitialized,
        "NOT_INITIALIZED",
        c"the handle is null, or the device does not exist",
    ),
    (Status::AllocFailed, "ALLOC_FAILED", c"memory is exhausted"),
    (Status::InvalidValue, "INVALID_VALUE", c"an argument is invalid"),
    (Status::ExecutionFailed, "EXECUTION_FAILED", c"the driver or its compiler failed"),
    (Status::InternalError, "INTERNAL_ERROR", c"an internal error occurred in manymat"),
    (Status::NotSupported, "NOT_SUPPORTED", c"the device or stream does not support this call"),
];

pub type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    status: Status,
    message: String,
    /// The name of the invalid parameter, if there is one.
    pub parameter: Option<&'static str>,
}

impl Failure {
    pub fn new(status: Status, message: impl Display) -> Self {
        Self { status, message: message.to_string(), parameter: None }
    }

    /// `reason` completes a sentence whose subject is the parameter, such as "is null".
    pub fn invalid(parameter: &'static str, reason: impl Display) -> Self {
        let failure = Self::new(Status::InvalidValue, format!("`{parameter}` {reason}"));
        Self { parameter: Some(parameter), ..failure }
    }

    pub fn null(parameter: &'static str) -> Self {
        Self::invalid(parameter, "is null")
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use DeviceError::{
            Capturing, Compile, Driver, Forked, GroupTooLarge, NotFound, OutOfMemory,
            SubgroupTooNarrow,
        };
        let status = match &error {
            Error::Device(NotFound { .. } | Forked { .. }) => Status::NotInitialized,
            Error::Device(OutOfMemory { .. }) | Error::HostMemory { .. } => Status::AllocFailed,
            Error::Device(
                Driver { .. } | Compile { .. } | GroupTooLarge { .. } | SubgroupTooNarrow { .. },
            ) => Status::ExecutionFailed,
            Error::Device(Capturing { .. })
            | Error::UnsupportedType { .. }
            | Error::NoImplementation { .. } => Status::NotSupported,
            _ => Status::InvalidValue,
        };
        Self::new(status, error)
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Runs `work`, and keeps a panic from unwinding into the caller.
pub fn guarded(work: impl FnOnce() -> Result) -> Result {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(panic.downcast_ref::<&str>().copied());
        Err(Failure::new(Status::InternalError, message.unwrap_or("a panic")))
    })
}

/// Returns the status code of `outcome`, and records a failure as this thread's last error.
pub fn code_of(function: &str, outcome: Result) -> c_int {
    let Err(Failure { status, message, .. }) = outcome else { return Status::Success as c_int };
    let message = CString::new(format!("{function}: {message}").replace('\0', " "));
    // Thread-local storage may already be destroyed, if this call comes from a handler that runs at thread exit.
    let _ = LAST_ERROR.try_with(|last| last.replace(message.unwrap_or_default()));
    status as c_int
}

#[unsafe(export_name = "manymatGetLastError")]
extern "C" fn last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[unsafe(export_name = "manymatGetStatusString")]
extern "C" fn status_string(code: c_int) -> *const c_char {
    let known = STATUSES.iter().find(|(status, ..)| *status as c_int == code);
    known.map_or(c"unknown status", |(.., meaning)| meaning).as_ptr()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        let code = code_of("f", guarded(|| panic!("at {}\0", std::hint::black_box(1))));
        assert_eq!(code, Status::InternalError as c_int);
        assert_eq!(LAST_ERROR.take().to_str(), Ok("f: at 1 "));
    }
}
