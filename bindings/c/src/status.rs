//! Status codes and the last error's message.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use manymat::{DeviceError, Error};

/// Declares the statuses, with their names in C and their meanings.
macro_rules! statuses {
    ($($Variant:ident = $code:literal, $name:ident, $meaning:literal;)*) => {
        /// The values below 100 are the same as in cuBLAS. Some exist only so that a ported program can name them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Status {
            $($Variant = $code),*
        }

        /// Each status with its name and meaning, which both end in a null character.
        pub const STATUSES: &[(Status, &str, &str)] = &[$((
            Status::$Variant,
            concat!("MANYMAT_STATUS_", stringify!($name), "\0"),
            concat!($meaning, "\0"),
        )),*];
    };
}

statuses! {
    Success = 0, SUCCESS, "success";
    NotInitialized = 1, NOT_INITIALIZED, "the handle is null, or the device does not exist";
    AllocFailed = 3, ALLOC_FAILED, "memory is exhausted";
    InvalidValue = 7, INVALID_VALUE, "an argument is invalid";
    ArchMismatch = 8, ARCH_MISMATCH, "the device lacks a feature";
    MappingError = 11, MAPPING_ERROR, "device memory could not be accessed";
    ExecutionFailed = 13, EXECUTION_FAILED, "the driver or its compiler failed";
    InternalError = 14, INTERNAL_ERROR, "an internal error occurred in manymat";
    NotSupported = 15, NOT_SUPPORTED, "the device or stream does not support this call";
    LicenseError = 16, LICENSE_ERROR, "a licence could not be checked";
    // Only cuSOLVER has these. Its own values collide with cuBLAS's, so 100 is added to them.
    MatrixTypeNotSupported = 108, MATRIX_TYPE_NOT_SUPPORTED, "the matrix type is not supported";
    ZeroPivot = 110, ZERO_PIVOT, "a pivot is zero";
    InvalidLicense = 111, INVALID_LICENSE, "a licence is invalid";
    InvalidWorkspace = 131, INVALID_WORKSPACE, "the workspace is invalid";
}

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

/// The name and the meaning of a status, as C strings.
fn texts(code: c_int) -> [*const c_char; 2] {
    let known = STATUSES.iter().find(|(status, ..)| *status as c_int == code);
    let texts = known.map_or(["unknown status\0"; 2], |&(_, name, meaning)| [name, meaning]);
    texts.map(|text| text.as_ptr().cast())
}

#[unsafe(export_name = "manymatGetStatusName")]
extern "C" fn status_name(code: c_int) -> *const c_char {
    texts(code)[0]
}

#[unsafe(export_name = "manymatGetStatusString")]
extern "C" fn status_string(code: c_int) -> *const c_char {
    texts(code)[1]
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
