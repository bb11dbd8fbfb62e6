//! The kinds of parameter that exported functions take. Each has the layout of its C type, and is checked before
//! the function's body sees it.

use std::ffi::{CStr, c_char, c_int, c_longlong, c_void};
use std::mem::MaybeUninit;

use manymat::{DType, Element};

use crate::handle::Context;
pub use crate::scalar::Scalar;
use crate::status::{Failure, Result};

pub trait Argument: Copy {
    type Checked;

    /// A handle stores itself in `handle`, for the checks of the later arguments.
    ///
    /// # Safety
    /// A pointer must either be null, or point to what the header documents for the whole call.
    unsafe fn check(
        self,
        name: &'static str,
        handle: &mut Option<&'static Context>,
    ) -> Result<Self::Checked>;

    /// Runs after the call, whose parameters have the names `parameters`.
    ///
    /// # Safety
    /// The same as for `check`.
    unsafe fn report(self, _outcome: &Result, _parameters: &[&str]) {}
}

/// Declares kinds of parameter. Each is a transparent wrapper of a C type, with an expression that checks it.
macro_rules! arguments {
    ($(
        $(#[$doc:meta])*
        $Name:ident$(<$T:ident: $Bound:path>)?($Raw:ty) -> $Checked:ty =
            |$raw:ident, $name:pat_param $(, $handle:ident)?| $check:expr;
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $Name$(<$T>)?($Raw);

        impl$(<$T: $Bound + Copy + 'static>)? $crate::argument::Argument for $Name$(<$T>)? {
            type Checked = $Checked;

            unsafe fn check(
                self,
                $name: &'static str,
                _handle: &mut Option<&'static $crate::handle::Context>,
            ) -> $crate::status::Result<$Checked> {
                let Self($raw) = self;
                $(let $handle = _handle;)?
                $check
            }
        }
    )*};
}
pub(crate) use arguments;

/// A value with its parameter's name, for a check that also needs other arguments.
#[derive(Clone, Copy)]
pub struct Named<V> {
    pub name: &'static str,
    pub value: V,
}

/// The caller's pointer to device memory.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub name: &'static str,
    pub address: usize,
    pub dtype: DType,
    pub is_written: bool,
}

impl Pointer {
    pub fn new<T: Element>(name: &'static str, address: usize, is_written: bool) -> Result<Self> {
        Ok(Self { name, address, dtype: T::DTYPE, is_written })
    }
}

/// An array of such pointers in device memory. The address is that of the array, and the other fields describe
/// the matrices that it points to.
#[derive(Clone, Copy)]
pub struct PointerArray(pub Pointer);

/// The caller's pointer to device memory, whose element type another argument gives.
#[derive(Clone, Copy)]
pub struct Untyped(Pointer);

impl Untyped {
    pub fn of(self, dtype: DType) -> Pointer {
        Pointer { dtype, ..self.0 }
    }
}

arguments! {
    Size(c_int) -> usize = |len, name| {
        let error = |_| Failure::invalid(name, format!("is {len}, which is negative"));
        usize::try_from(len).map_err(error)
    };
    Integer(c_int) -> i32 = |value, _| Ok(value);
    Double(f64) -> f64 = |value, _| Ok(value);
    Bytes(usize) -> usize = |bytes, _| Ok(bytes);
    Leading(c_int) -> Named<c_int> = |value, name| Ok(Named { name, value });
    Stride(c_longlong) -> isize = |stride, _| Ok(stride as isize);
    Increment(c_int) -> isize = |step, name| match step {
        0 => Err(Failure::invalid(name, "is zero")),
        _ => Ok(step as isize),
    };

    In<T: Element>(*const T) -> Pointer = |at, name| Pointer::new::<T>(name, at as usize, false);
    Out<T: Element>(*mut T) -> Pointer = |at, name| Pointer::new::<T>(name, at as usize, true);
    UntypedIn(*const c_void) -> Untyped =
        |at, name| Pointer::new::<u8>(name, at as usize, false).map(Untyped);
    UntypedOut(*mut c_void) -> Untyped =
        |at, name| Pointer::new::<u8>(name, at as usize, true).map(Untyped);
    InArray<T: Element>(*const *const T) -> PointerArray =
        |at, name| Pointer::new::<T>(name, at as usize, false).map(PointerArray);
    OutArray<T: Element>(*const *mut T) -> PointerArray =
        |at, name| Pointer::new::<T>(name, at as usize, true).map(PointerArray);

    Text(*const c_char) -> String = |at, name| match at.is_null() {
        true => Err(Failure::null(name)),
        // SAFETY: the caller passes a pointer to a C string.
        false => Ok(unsafe { CStr::from_ptr(at) }.to_string_lossy().into()),
    };
    /// An output parameter in host memory.
    HostOutput<T: Sized>(*mut T) -> &'static mut MaybeUninit<T> = |at, name| {
        // SAFETY: the caller passes a pointer to writable memory for a `T`.
        unsafe { at.cast::<MaybeUninit<T>>().as_mut() }.ok_or_else(|| Failure::null(name))
    };
    /// An array in host memory, whose length another argument gives.
    HostArray<T: Sized>(*const T) -> Named<*const T> = |value, name| Ok(Named { name, value });
    HostOut(*mut u8) -> Named<*mut u8> = |value, name| Ok(Named { name, value });
    /// A driver's handle or an address. The function that uses it checks it.
    Opaque(*mut c_void) -> *mut c_void = |handle, _| Ok(handle);
}

// These aliases have different types in the header.
pub type HostIn = HostArray<u8>;
pub type NewInteger = HostOutput<c_int>;
pub type Address = Opaque;
pub type CudaStream = Opaque;
pub type ClContext = Opaque;
pub type ClDevice = Opaque;
pub type ClQueue = Opaque;
pub type ClMemory = Opaque;

/// LAPACK's `info` in host memory. It is set to −j if the j-th parameter after the handle is invalid, and
/// otherwise to zero.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct HostInfo(*mut c_int);

impl Argument for HostInfo {
    type Checked = ();

    unsafe fn check(self, name: &'static str, _: &mut Option<&'static Context>) -> Result {
        if self.0.is_null() { Err(Failure::null(name)) } else { Ok(()) }
    }

    unsafe fn report(self, outcome: &Result, parameters: &[&str]) {
        let invalid = outcome.as_ref().err().and_then(|failure| failure.parameter);
        let position = parameters.iter().position(|name| Some(*name) == invalid);
        // SAFETY: it is null, or points at an `int`.
        if let Some(info) = unsafe { self.0.as_mut() } {
            *info = -(position.unwrap_or(0) as c_int);
        }
    }
}
