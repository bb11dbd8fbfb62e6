//! Typed calls into C libraries that are loaded at run time, so that the command builds and runs without them.

use anyhow::{Context, Result};
use libloading::Library;
use manymat::{Float, c32, c64};

/// Loads the first of `files` that is found. It stays loaded, because these libraries keep state in static storage.
pub fn open(files: &[&str]) -> Result<&'static Library> {
    // SAFETY: the initialisers of these libraries have no preconditions.
    let library = files.iter().find_map(|file| unsafe { Library::new(*file) }.ok());
    let missing = || format!("none of {} is on the library path", files.join(", "));
    Ok(Box::leak(Box::new(library.with_context(missing)?)))
}

/// Finds a function, for a peer that calls it too often to look it up each time.
///
/// # Safety
/// `F` must be the type of a pointer to that function.
pub unsafe fn function<F: Copy>(library: &'static Library, name: &str) -> Result<F> {
    // SAFETY: the caller guarantees the type, and the library stays loaded.
    let symbol = unsafe { library.get::<F>(name) };
    Ok(*symbol.with_context(|| format!("this version of the library has no {name}"))?)
}

/// One of the four types of BLAS.
pub trait Scalar: Float {
    /// The type of eigenvalues and singular values.
    type Part;
    /// The letter that stands for the type in the names of functions.
    const LETTER: char;

    /// Chooses between the real and the complex spelling of a name, such as `syev` and `heev`.
    fn spelling(real: &'static str, complex: &'static str) -> &'static str {
        if Self::DTYPE.is_complex() { complex } else { real }
    }
}

macro_rules! scalars {
    ($($T:ty: $Part:ty, $letter:literal;)*) => {$(
        impl Scalar for $T {
            type Part = $Part;
            const LETTER: char = $letter;
        }
    )*};
}
scalars! {
    f32: f32, 'S';
    f64: f64, 'D';
    c32: f32, 'C';
    c64: f64, 'Z';
}

/// Declares C functions as methods of a struct whose only field is the library.
///
/// Each function returns a status, and the method turns any status but zero into an error. A function that
/// the library lacks is an error too, when it is called. A declaration with `<T>` stands for the S, D, C and Z
/// functions, and gives their name as arguments to `format!`.
macro_rules! functions {
    ($Api:ident: $(fn $method:ident($($parameter:ident: $Type:ty),*) = $name:literal;)*) => {
        #[allow(clippy::too_many_arguments)]
        impl $Api {$(
            pub unsafe fn $method(&self, $($parameter: $Type),*) -> anyhow::Result<()> {
                type Function = unsafe extern "C" fn($($Type),*) -> std::ffi::c_int;
                // Small products are timed with the host's part of the call, which must not include a lookup.
                static FUNCTION: std::sync::OnceLock<Option<Function>> = std::sync::OnceLock::new();
                // SAFETY: the declaration follows the library's header.
                let find = || unsafe { self.0.get::<Function>($name) }.ok().map(|symbol| *symbol);
                let function = *FUNCTION.get_or_init(find);
                // SAFETY: the caller meets the function's own conditions.
                let status = function.map(|function| unsafe { function($($parameter),*) });
                $crate::bench::peers::library::check($name, status)
            }
        )*}
    };
    ($Api:ident: $(fn $method:ident<$T:ident>($($parameter:ident: $Type:ty),*) = ($($name:expr),*);)*) => {
        #[allow(clippy::too_many_arguments)]
        impl $Api {$(
            pub unsafe fn $method<$T: $crate::bench::peers::library::Scalar>(
                &self,
                $($parameter: $Type),*
            ) -> anyhow::Result<()> {
                let name = format!($($name),*);
                // SAFETY: the declaration follows the library's header, and the caller meets the function's
                // own conditions.
                let status = unsafe {
                    let function = self.0.get::<unsafe extern "C" fn($($Type),*) -> std::ffi::c_int>(&*name);
                    function.ok().map(|function| function($($parameter),*))
                };
                $crate::bench::peers::library::check(&name, status)
            }
        )*}
    };
}
pub(super) use functions;

/// Checks the status of a call, which is `None` if the function was not found.
pub fn check(name: &str, status: Option<i32>) -> Result<()> {
    let status = status.with_context(|| format!("this version of the library has no {name}"))?;
    anyhow::ensure!(status == 0, "{name} returned status {status}");
    Ok(())
}
