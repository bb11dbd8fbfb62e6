//! The launch of `kernels/lapack/any_failure.cl`.

use manymat_device::Arg;

use crate::plan::fit::within_group_limit;
use crate::plan::schedule::launch;
use crate::plan::source::Entry;
use crate::{Buffer, DType, Queue, Result};

static ANY_FAILURE: Entry = Entry::new("any_failure", "lapack/any_failure.cl");
const GROUP_SIZE: usize = 256;

/// Waits, and tells whether any of `infos` is not zero. Only that answer leaves the device.
pub(crate) fn any_failure(queue: &Queue, infos: &Buffer<i32>) -> Result<bool> {
    let (device, flag) = (queue.device(), Buffer::<i32>::zeros(queue, 1)?);
    let (kernel, group_size) = within_group_limit(device.hardware(), |info| {
        let group_size = GROUP_SIZE.min(info.limits.max_group_size);
        let source = ANY_FAILURE.computing_in(DType::I32, &info.limits, group_size, false);
        Ok((device.raw.kernel(&source)?, group_size))
    })?;
    let count = (infos.len() as i64).to_ne_bytes();
    let args = [Arg::Value(&count), Arg::Read(infos.memory()), Arg::Write(flag.memory())];
    launch(queue, &kernel, infos.len().div_ceil(group_size), &args)?;
    Ok(flag.to_vec(queue)? != [0])
}
