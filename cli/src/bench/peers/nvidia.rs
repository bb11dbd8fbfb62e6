//! What cuBLAS and cuSOLVER have in common.

use std::ffi::{c_int, c_void};
use std::ptr;

use anyhow::{Context, Result};
use libloading::Library;
use manymat::{Buffer, DType, Queue, interop};
use manymat_testkit::solvers::Use;

use super::open;
use crate::bench::solvers::Operands;
use crate::bench::timing;

pub type Pointer = *mut c_void;

/// `CUBLAS_FILL_MODE_LOWER`, and the first of the other options: left, not transposed, not unit.
pub const LOWER: c_int = 0;
pub const USUAL: c_int = 0;

/// Calls a library's function, whose parameters must have exactly the arguments' types, and checks its status.
macro_rules! call {
    ($library:expr, $name:expr, $($argument:expr),* $(,)?) => {{
        let name: &str = &$name;
        let function = $library.get::<unsafe extern "C" fn($(call!(@type $argument)),*) -> std::ffi::c_int>(name)?;
        let status = function($($argument),*);
        if status == 0 { Ok(()) } else { Err(anyhow::anyhow!("{name} gave status {status}")) }
    }};
    (@type $argument:expr) => { _ };
}
pub(super) use call;

/// A library's handle, which works on a queue's stream.
pub struct Session {
    pub library: Library,
    pub handle: Pointer,
    destroy: &'static str,
    /// Keeps the context, and the stream that the handle uses.
    _queue: Queue,
}

impl Session {
    /// From the first of `files` that loads, and its functions to create, bind and destroy a handle.
    pub fn open(
        queue: &Queue,
        name: &str,
        files: &[&str],
        [create, bind, destroy]: [&'static str; 3],
    ) -> Result<Self> {
        let needs_cuda = || format!("{name} needs a CUDA device, not {}", queue.device());
        let stream = interop::cuda_stream(queue).with_context(needs_cuda)?;
        let (library, driver) = (open(files)?, open(&["libcuda.so.1", "nvcuda.dll"])?);
        let (mut context, mut handle): (Pointer, Pointer) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: these are the functions' types, and the stream is live. The library works in the
        // thread's current context, so that becomes the stream's.
        unsafe {
            call!(driver, "cuStreamGetCtx", stream, &raw mut context)?;
            call!(driver, "cuCtxSetCurrent", context)?;
            call!(library, create, &raw mut handle)?;
            call!(library, bind, handle, stream)?;
        }
        Ok(Self { library, handle, destroy, _queue: queue.clone() })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let destroy = || -> Result<()> {
            // SAFETY: that is the function's type, and the handle is not used again.
            unsafe { call!(self.library, self.destroy, self.handle) }
        };
        drop(destroy());
    }
}

/// `cudaDataType`
pub fn data_type(dtype: DType) -> Option<c_int> {
    let codes = [
        (DType::F32, 0),
        (DType::F64, 1),
        (DType::F16, 2),
        (DType::C32, 4),
        (DType::C64, 5),
        (DType::BF16, 14),
    ];
    codes.into_iter().find(|(known, _)| *known == dtype).map(|(_, code)| code)
}

pub fn address<T>(buffer: &Buffer<T>) -> Pointer {
    interop::cuda_pointer(buffer).unwrap_or(ptr::null_mut())
}

/// The start of a solver's batch, as these libraries take it.
pub struct Items {
    /// LAPACK's letter for the type.
    pub letter: char,
    pub sizes: [c_int; 3],
    pub count: c_int,
    /// For each operand: its first matrix, and a table on the device of where each matrix is.
    pub starts: [Pointer; 4],
    pub tables: [Pointer; 4],
    pub infos: Pointer,
    _memory: (Vec<Buffer<u64>>, Buffer<i32>),
}

/// A table on the device of the addresses of `count` matrices of so many bytes.
pub fn table(queue: &Queue, start: Pointer, bytes: usize, count: usize) -> Result<Buffer<u64>> {
    let addresses: Vec<_> = (0..count).map(|item| (start as usize + item * bytes) as u64).collect();
    Ok(Buffer::from_slice(queue, &addresses)?)
}

impl Items {
    pub fn new(queue: &Queue, operands: &Operands<'_>, repeats: usize) -> Result<Self> {
        let case = operands.cell.case(repeats);
        let (starts, count) = (operands.buffers.each_ref().map(address), case.count());
        let of_operand = |(start, it): (Pointer, Use)| {
            let bytes = it.shape[0] * it.shape[1] * it.dtype.size();
            table(queue, start, bytes, if bytes > 0 { count } else { 0 })
        };
        let tables =
            starts.into_iter().zip(case.uses()).map(of_operand).collect::<Result<Vec<_>>>()?;
        let infos = Buffer::zeros(queue, count)?;
        Ok(Self {
            letter: [['S', 'D'], ['C', 'Z']][usize::from(case.dtype.is_complex())]
                [case.dtype.real().size() / 8],
            sizes: case.sizes.map(|size| size as c_int),
            count: count.try_into()?,
            starts,
            tables: std::array::from_fn(|slot| address(&tables[slot])),
            infos: address(&infos),
            _memory: (tables, infos),
        })
    }
}

/// Times `call` on so many repeats. One that works `in_b` finds a copy of A there.
pub fn time_calls(
    queue: &Queue,
    operands: &mut Operands<'_>,
    repeats: usize,
    in_b: bool,
    call: impl Fn() -> Result<()>,
) -> Result<f64> {
    let reset = |operands: &mut Operands<'_>| {
        operands.reset(queue, repeats)?;
        if in_b { operands.restore(queue, [0, 1], repeats) } else { Ok(()) }
    };
    timing::on_device(queue, operands, reset, |_| call())
}

/// The least of some routines' times. One that refuses the problem does not count, unless all do.
pub fn fastest(times: impl IntoIterator<Item = Result<f64>>) -> Result<Option<f64>> {
    let (times, refusals): (Vec<_>, Vec<_>) = times.into_iter().partition(Result::is_ok);
    let least = times.into_iter().flatten().min_by(f64::total_cmp);
    least.map(Ok).or(refusals.into_iter().next()).transpose()
}
