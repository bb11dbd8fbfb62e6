//! Graphs under capture, which keep what their commands use.

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::sys::{self, CUgraph, CUresult, CUstream, CUstreamCaptureStatus};

use super::{call, check, libraries};
use crate::Result;
use crate::backend::Kept;
use crate::process::Mutex;

/// What destroyed graphs kept. The driver's callback may not call the driver, so it cannot drop them.
static RELEASED: Mutex<Vec<Kept>> = Mutex::new(Vec::new());

/// Drops what only destroyed graphs still hold.
pub(crate) fn drop_released() {
    let released = std::mem::take(&mut *RELEASED.lock());
    drop(released);
}

unsafe extern "C" fn release(kept: *mut c_void) {
    // SAFETY: this is the box of `keep`, and the driver calls once.
    RELEASED.lock().push(*unsafe { Box::from_raw(kept.cast::<Kept>()) });
}

/// Holds `kept` until the graph that `stream` is captured into, its copies and their runs are all gone.
///
/// # Safety
/// The stream must be live, and its context current.
pub(super) unsafe fn keep(stream: CUstream, kept: Kept) -> Result<()> {
    // Of the forms that give the graph, only this one is in every driver since 11.3.
    const NAME: &str = "cuStreamGetCaptureInfo_v2";
    type CaptureInfo = unsafe extern "system" fn(
        CUstream,
        *mut CUstreamCaptureStatus,
        *mut u64,
        *mut CUgraph,
        *mut c_void,
        *mut usize,
    ) -> CUresult;
    let no_sync = sys::CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC as u32;
    let mut status = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
    let (mut graph, mut object) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: that is the function's type, its null arguments are optional, and the box is the object's.
    unsafe {
        let info = libraries::function::<CaptureInfo>(NAME)?;
        let outcome = info(
            stream,
            &mut status,
            ptr::null_mut(),
            &mut graph,
            ptr::null_mut(),
            ptr::null_mut(),
        );
        check(NAME, outcome)?;
        let kept = Box::into_raw(Box::new(kept)).cast();
        call!(cuUserObjectCreate(&mut object, kept, Some(release), 1, no_sync))?;
        let retained = call!(cuGraphRetainUserObject(graph, object, 1, 0));
        retained.and(call!(cuUserObjectRelease(object, 1)))
    }
}
