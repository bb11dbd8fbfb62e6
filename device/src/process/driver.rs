//! A driver works only in the process that started it.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};

use super::generation;
use crate::{Backend, DeviceError, Result};

const NOT_STARTED: u32 = u32::MAX;

/// For each back end, the generation of the process that started its driver.
static STARTED_IN: [AtomicU32; Backend::ALL.len()] = [const { AtomicU32::new(NOT_STARTED) }; _];

impl Backend {
    /// Records whether this process has initialised the back end's driver.
    pub(crate) fn set_started(self, is_started: bool) {
        let generation = if is_started { generation() } else { NOT_STARTED };
        STARTED_IN[self as usize].store(generation, Ordering::Release);
    }

    /// Whether an ancestor of this process started the driver.
    #[inline]
    pub(crate) fn is_inherited(self) -> bool {
        let started_in = STARTED_IN[self as usize].load(Ordering::Acquire);
        started_in != NOT_STARTED && started_in != generation()
    }

    #[inline]
    pub(crate) fn check_not_inherited(self) -> Result<()> {
        if self.is_inherited() { Err(DeviceError::Forked { backend: self }) } else { Ok(()) }
    }
}

/// An object whose destructor calls a driver. A forked child leaks it instead, because that call may never return.
#[derive(Clone)]
pub(crate) struct DriverObject<T> {
    object: ManuallyDrop<T>,
    pub(crate) backend: Backend,
}

impl<T> DriverObject<T> {
    pub(crate) fn new(backend: Backend, object: T) -> Self {
        Self { object: ManuallyDrop::new(object), backend }
    }

    /// The object, if this process may call its driver.
    pub(crate) fn usable(&self) -> Result<&T> {
        self.backend.check_not_inherited().map(|()| &*self.object)
    }
}

impl<T> Deref for DriverObject<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

impl<T> Drop for DriverObject<T> {
    fn drop(&mut self) {
        if !self.backend.is_inherited() {
            // SAFETY: the object is not used again.
            unsafe { ManuallyDrop::drop(&mut self.object) };
        }
    }
}
