//! Opening NVIDIA's libraries, and tables of their functions.
//!
//! They are opened by name at run time, so that one build works with any release or with none. Statuses
//! and other enumerations are plain integers, since a newer release may give a value that we do not know.

use std::ffi::{CStr, OsStr, c_char};
use std::mem::ManuallyDrop;

use libloading::Library;

/// Declares a table of a library's functions, all of which return a status. Those that it lacks are `None`.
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
    // SAFETY: these libraries' initialisers have no conditions.
    unsafe { Library::new(name.as_ref()) }.ok().map(ManuallyDrop::new)
}

/// A library's `name` for a status, or the number if it has none.
///
/// # Safety
/// `name` must be null or a C string.
pub(super) unsafe fn name_or_number(name: *const c_char, status: i32) -> String {
    if name.is_null() {
        return format!("status {status}");
    }
    // SAFETY: the caller answers for the string.
    unsafe { CStr::from_ptr(name) }.to_string_lossy().into()
}
