//! The launch of `kernels/blas/listed.cl`.

use manymat_device::{Arg, Source};

use super::schedule::launch;
use super::source::Entry;
use crate::{Any, Batch, Buffer, DType, Limits, Queue, Result};

static COPY: Entry = Entry::new("copy_listed", "blas/listed.cl");
const GROUP_SIZE: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Gather,
    Scatter,
}

fn source(dtype: DType, limits: &Limits) -> Source {
    let mut source = COPY.computing_in(dtype, limits, GROUP_SIZE, true);
    source.define("", "ELEMENT_BYTES", dtype.size() as i64);
    source
}

/// Copies between a column-major `batch` and the matrices at `addresses` from the `first` on, whose columns
/// are `leading` elements apart. The caller answers for those.
pub(crate) fn copy(
    queue: &Queue,
    direction: Direction,
    (addresses, first, leading): (&Buffer<Any>, usize, usize),
    batch: &Batch<Any>,
) -> Result<()> {
    let (buffer, scatters) = (batch.buffer(), direction == Direction::Scatter);
    let source = source(buffer.dtype(), &queue.device().hardware().limits);
    let task = [first, batch.count(), batch.rows(), batch.cols(), leading, scatters.into()];
    let task = task.map(|word| word as i64);
    let access = if scatters { Arg::Read } else { Arg::Write };
    let args = [
        Arg::Value(bytemuck::bytes_of(&task)),
        Arg::Read(addresses.memory()),
        access(buffer.memory()),
    ];
    launch(queue, &queue.device().raw.kernel(&source)?, buffer.len().div_ceil(GROUP_SIZE), &args)
}

#[test]
#[ignore = "needs NVRTC on the library path"]
fn nvrtc_compiles_listed_copies() {
    super::made_up::compile_with_nvrtc(|device| {
        let named = |dtype: DType| (dtype.to_string(), source(dtype, &device.limits));
        [DType::F32, DType::F64, DType::C64].map(named).into()
    });
}
