//! Keeping memory and kernels alive for as long as a captured CUDA graph can use them.

use std::ffi::c_void;
use std::ptr;

use super::driver::{Handle, call};
use crate::Result;
use crate::backend::Kept;
use crate::process::Mutex;

const CU_USER_OBJECT_NO_DESTRUCTOR_SYNC: u32 = 1;

/// The objects of destroyed graphs. A user object's destructor must not call the driver, so they are dropped later.
static RELEASED: Mutex<Vec<Kept>> = Mutex::new(Vec::new());

/// Drops the references that destroyed graphs held.
pub(crate) fn drop_released() {
    let released = std::mem::take(&mut *RELEASED.lock());
    drop(released);
}

unsafe extern "system" fn release(kept: *mut c_void) {
    // SAFETY: the pointer is the box that `keep` leaked, and the driver calls this only once.
    RELEASED.lock().push(*unsafe { Box::from_raw(kept.cast::<Kept>()) });
}

/// Keeps `kept` alive until the graph that `stream` is capturing, its clones and their launches are all gone.
///
/// # Safety
/// The stream must be live, and its context current.
pub(super) unsafe fn keep(stream: Handle, kept: Kept) -> Result<()> {
    let (mut status, mut graph, mut object) = (0, ptr::null_mut(), ptr::null_mut());
    // SAFETY: the null arguments are optional, and the user object takes ownership of the box.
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
