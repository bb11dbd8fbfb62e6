//! The launch of `kernels/lapack/unpivoted.cl`.

use manymat_device::{Arg, Buffer, Source};

use super::fit::within_group_limit;
use super::hardware::LOCKSTEP;
use super::schedule::launch;
use super::source::Entry;
use super::team::{GroupShape, IN_GLOBAL, Needs};
use crate::plan::Hardware;
use crate::{Any, DType, Queue, Result, View};

static UNPIVOTED: Entry = Entry::new("lapack_unpivoted", "lapack/unpivoted.cl");
const GROUP_SIZE: usize = 128;

/// What is done before the status is read from the diagonal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Work {
    /// A is factored in place.
    Eliminate,
    /// Nothing: A holds factors.
    Judge,
}

fn source(dtype: DType, n: usize, device: &Hardware) -> (Source, GroupShape) {
    let group_shape = GroupShape::filling(GROUP_SIZE, n.next_power_of_two().min(LOCKSTEP), device);
    let needs = Needs { dtype, team_len: 0, spans_group: false };
    (group_shape.source(&UNPIVOTED, needs, IN_GLOBAL, false, device), group_shape)
}

/// `status` has an element for each of `count` items.
pub(crate) fn run(
    queue: &Queue,
    work: Work,
    a: View<'_, Any>,
    (status, count): (&Buffer, usize),
) -> Result<()> {
    let (device, n) = (queue.device(), a.rows());
    let (kernel, group_shape) = within_group_limit(device.hardware(), |info| {
        let (source, group_shape) = source(a.dtype(), n, info);
        Ok((device.raw.kernel(&source)?, group_shape))
    })?;

    let (eliminates, [rows, cols]) = (work == Work::Eliminate, a.matrix_axes());
    let strides = [a.item_stride("a", count, true)?, rows.stride(), cols.stride()];
    // `Task` of the kernel.
    let mut words = vec![count as i64, n as i64, eliminates.into(), a.offset() as i64];
    words.extend(strides.map(|stride| stride as i64));
    let access = if eliminates { Arg::Write } else { Arg::Read };
    let task = Arg::Value(bytemuck::cast_slice(&words));
    let args = [task, access(a.memory()), Arg::Write(status)];
    launch(queue, &kernel, count.div_ceil(group_shape.teams), &args)
}

#[test]
#[ignore = "needs NVRTC on the library path"]
fn nvrtc_compiles_unpivoted_lu() {
    super::made_up::compile_with_nvrtc(|device| {
        let named = |(dtype, n)| (format!("{dtype} {n}"), source(dtype, n, device).0);
        [(DType::F32, 1), (DType::F64, 7), (DType::C32, 16), (DType::C64, 32)].map(named).into()
    });
}
