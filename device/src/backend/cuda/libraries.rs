//! Opening NVIDIA's libraries, and tables of their functions.
//!
//! They are loaded by name at run time, so that one build works with any CUDA release or with none. Status codes and
//! other enumerations are plain integers, because a newer release may return an unknown value.

use std::ffi::{CStr, OsStr, c_char};
use std::mem::ManuallyDrop;

use libloading::Library;

/// Declares a table of a library's functions, which all return a status code. A missing function is `None`.
macro_rules! function_table {
    ($(#[$doc:meta])* struct $Table:ident: extern $abi:literal { $($name:ident($($Parameter:ty),*);)* }) => {
        $(#[$doc])*
        #[allow(non_snake_case, clippy::type_complexity)]
        #[derive(Clone, Copy, Debug)]
        pub(super) struct $Table {
            $(pub(super) $name: Option<unsafe extern $abi fn($($Parameter),*) -> std::ffi::c_int>,)*
        }

        impl $Table {
            /// The library must never be unloaded.
            fn of(library: &libloading::Library) -> Self {
                // SAFETY: these are the types in NVIDIA's headers.
                Self { $($name: unsafe { library.get(stringify!($name)) }.ok().map(|it| *it),)* }
            }
        }
    };
}
pub(super) use function_table;

/// The library with this name or path, if it loads. It stays loaded, since NVIDIA's libraries register
/// handlers that run at exit.
pub(super) fn open(name: impl AsRef<OsStr>) -> Option<ManuallyDrop<Library>> {
    // SAFETY: these libraries' initialisers have no preconditions.
    unsafe { Library::new(name.as_ref()) }.ok().map(ManuallyDrop::new)
}

/// Converts a library's `name` for a status code to a string, or formats the code if the name is null.
///
/// # Safety
/// `name` must be null or a C string.
pub(super) unsafe fn name_or_number(name: *const c_char, status: i32) -> String {
    if name.is_null() {
        return format!("status {status}");
    }
    // SAFETY: the caller guarantees that the string is valid.
    unsafe { CStr::from_ptr(name) }.to_string_lossy().into()
}
