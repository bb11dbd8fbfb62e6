//! Graphs under capture, which keep what their commands use.

use std::ffi::c_void;
use std::ptr;

use super::driver::{Handle, call};
use crate::Result;
use crate::backend::Kept;
use crate::process::Mutex;

const CU_USER_OBJECT_NO_DESTRUCTOR_SYNC: u32 = 1;

/// What destroyed graphs kept. The driver's callback may not call the driver, so it cannot drop them.
static RELEASED: Mutex<Vec<Kept>> = Mutex::new(Vec::new());

/// Drops what only destroyed graphs still hold.
pub(crate) fn drop_released() {
    let released = std::mem::take(&mut *RELEASED.lock());
    drop(released);
}

unsafe extern "system" fn release(kept: *mut c_void) {
    // SAFETY: this is the box of `keep`, and the driver calls once.
    RELEASED.lock().push(*unsafe { Box::from_raw(kept.cast::<Kept>()) });
}

/// Holds `kept` until the graph that `stream` is captured into, its copies and their runs are all gone.
///
/// # Safety
/// The stream must be live, and its context current.
pub(super) unsafe fn keep(stream: Handle, kept: Kept) -> Result<()> {
    let (mut status, mut graph, mut object) = (0, ptr::null_mut(), ptr::null_mut());
    // SAFETY: the null arguments are optional, and the box is the object's.
    unsafe {
        let (id, nodes, count) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
        call!(cuStreamGetCaptureInfo_v2(stream, &mut status, id, &mut graph, nodes, count))?;
        let kept = Box::into_raw(Box::new(kept)).cast();
        call!(cuUserObjectCreate(
            &mut object,
            kept,
            release,
            1,
            CU_USER_OBJECT_NO_DESTRUCTOR_SYNC
        ))?;
        let retained = call!(cuGraphRetainUserObject(graph, object, 1, 0));
        retained.and(call!(cuUserObjectRelease(object, 1)))
    }
}
