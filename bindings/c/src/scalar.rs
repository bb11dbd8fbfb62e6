//! α, β and other scalars that are passed by pointer. The handle's pointer mode says where they are.

use std::ffi::c_void;

use manymat::{Float, Order, c64};

use crate::argument::{Pointer, arguments};
use crate::handle::{Context, no_handle};
use crate::options::Location;
use crate::status::{Failure, Result};

/// A scalar that has not been read yet.
pub struct Unread {
    handle: &'static Context,
    name: &'static str,
    at: *const c_void,
}

impl Unread {
    fn new(
        handle: Option<&'static Context>,
        name: &'static str,
        at: *const c_void,
    ) -> Result<Self> {
        if at.is_null() {
            return Err(Failure::null(name));
        }
        Ok(Self { handle: handle.ok_or_else(no_handle)?, name, at })
    }

    /// Reads it. If it is on the device, this waits for the handle's earlier work, which may write it.
    ///
    /// # Safety
    /// It must be a `T`, in the memory that the pointer mode says.
    pub unsafe fn read<T: Float>(&self) -> Result<c64> {
        let mut copy = [0u8; size_of::<c64>()];
        let on_host = match self.handle.scalar_location() {
            Location::Host => self.at,
            Location::Device => {
                let call = self.handle.call(1)?;
                let pointer = Pointer::new::<u8>(self.name, self.at as usize, false)?;
                let bytes = call.columns(pointer, size_of::<T>())?;
                bytes.view()?.typed()?.read(
                    &call.queue,
                    Order::ColMajor,
                    &mut copy[..size_of::<T>()],
                )?;
                copy.as_ptr().cast()
            }
        };
        // SAFETY: it points to the caller's `T`, or to a copy of that.
        Ok(unsafe { on_host.cast::<T>().read_unaligned() }.to_c64())
    }
}

arguments! {
    Scalar<T: Float>(*const T) -> c64 = |at, name, handle| {
        // SAFETY: the caller passes a pointer to a `T`.
        unsafe { Unread::new(*handle, name, at.cast())?.read::<T>() }
    };
    /// A scalar whose type another argument gives.
    UntypedScalar(*const c_void) -> Unread = |at, name, handle| Unread::new(*handle, name, at);
}
