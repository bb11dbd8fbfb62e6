//! Launching kernels.

use arrayvec::ArrayVec;
use manymat_device::{Arg, Kernel};

use crate::{Queue, Result};

/// The groups of one launch. Their work-items can be counted in 32 bits, as some devices need.
pub(super) const MAX_GROUPS: usize = 1 << 21;

/// Launches one of the library's kernels with arguments made from checked views, or a kernel that its
/// user answers for.
#[allow(unsafe_code)]
pub(crate) fn launch(
    queue: &Queue,
    kernel: &Kernel,
    groups: usize,
    args: &[Arg<'_>],
) -> Result<()> {
    for first in (0..groups).step_by(MAX_GROUPS) {
        let first_group = (first as i64).to_ne_bytes();
        let args: ArrayVec<_, { Arg::MAX_COUNT }> =
            args.iter().copied().chain([Arg::Value(&first_group)]).collect();
        // SAFETY: a kernel touches only the elements of the views that its job was made from. Views
        // lie within their buffers, and the one that is written was borrowed uniquely.
        unsafe { queue.raw.launch(kernel, MAX_GROUPS.min(groups - first) as u32, &args) }?;
    }
    Ok(())
}
