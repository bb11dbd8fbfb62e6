//! What cuBLAS and cuSOLVER have in common.

use std::ffi::{c_int, c_void};
use std::ptr;

use anyhow::{Context, Result};
use libloading::Library;
use manymat::{Buffer, DType, Queue, interop};
use manymat_testkit::solvers::Use;

use super::library::{functions, open};
use crate::bench::solvers::Operands;
use crate::bench::timing;

/// `cudaStream_t`
pub type Stream = *mut c_void;
/// An array on the device that holds the address of each matrix of a batch.
pub type PointerArray<T> = *const *mut T;

/// `cublasFillMode_t`. Like the other enumerations, it has only the values that the benchmarks use.
#[repr(C)]
pub enum FillMode {
    Lower = 0,
}

/// `cudaDataType`
#[derive(Clone, Copy)]
#[repr(C)]
pub enum DataType {
    F32 = 0,
    F64 = 1,
    F16 = 2,
    C32 = 4,
    C64 = 5,
    BF16 = 14,
}

impl DataType {
    pub fn of(dtype: DType) -> Result<Self> {
        Ok(match dtype {
            DType::F32 => Self::F32,
            DType::F64 => Self::F64,
            DType::F16 => Self::F16,
            DType::C32 => Self::C32,
            DType::C64 => Self::C64,
            DType::BF16 => Self::BF16,
            _ => anyhow::bail!("NVIDIA's libraries are not timed in {dtype}"),
        })
    }
}

struct Driver(&'static Library);

functions! { Driver:
    fn stream_context(stream: Stream, context: *mut *mut c_void) = "cuStreamGetCtx";
    fn set_current_context(context: *mut c_void) = "cuCtxSetCurrent";
}

/// Returns the queue's stream and makes its context current, because NVIDIA's libraries work in the thread's
/// current context. `library` is named in the error if the queue is not CUDA's.
pub fn enter_context(queue: &Queue, library: &str) -> Result<Stream> {
    let needs_cuda = || format!("{library} needs a CUDA device, not {}", queue.device());
    let stream = interop::cuda_stream(queue).with_context(needs_cuda)?;
    let (driver, mut context) = (Driver(open(&["libcuda.so.1", "nvcuda.dll"])?), ptr::null_mut());
    // SAFETY: the queue keeps its stream and its context alive.
    unsafe {
        driver.stream_context(stream, &mut context)?;
        driver.set_current_context(context)?;
    }
    Ok(stream)
}

/// The buffer's address on the device.
pub fn address<T>(buffer: &Buffer<T>) -> *mut T {
    interop::cuda_pointer(buffer).unwrap_or(ptr::null_mut()).cast()
}

/// Uploads the addresses of `count` matrices of `bytes` each, which follow one another from `start`.
pub fn pointer_array<T>(
    queue: &Queue,
    start: *mut T,
    bytes: usize,
    count: usize,
) -> Result<Buffer<u64>> {
    let addresses: Vec<_> = (0..count).map(|item| (start as usize + item * bytes) as u64).collect();
    Ok(Buffer::from_slice(queue, &addresses)?)
}

/// The first items of a solver's operands, as NVIDIA's libraries take them.
pub struct Batch<T> {
    /// The rows and columns of A, and the number of right-hand sides.
    pub sizes: [c_int; 3],
    pub count: c_int,
    /// The first elements of A, B, C and the list. A list of pivots or real values must be cast to its own type.
    pub starts: [*mut T; 4],
    pub pointer_arrays: [PointerArray<T>; 4],
    /// LAPACK's `info` for each item.
    pub infos: *mut c_int,
    _memory: (Vec<Buffer<u64>>, Buffer<i32>),
}

impl<T> Batch<T> {
    /// The items of the first `repeats` copies of the cell's sample.
    pub fn new(queue: &Queue, operands: &Operands<'_>, repeats: usize) -> Result<Self> {
        let case = operands.cell.case(repeats);
        let starts = operands.buffers.each_ref().map(|buffer| address(buffer).cast());
        let upload = |(start, used): (*mut T, Use)| {
            let bytes = used.shape[0] * used.shape[1] * used.dtype.size();
            pointer_array(queue, start, bytes, if bytes > 0 { case.count() } else { 0 })
        };
        let arrays = starts.into_iter().zip(case.uses()).map(upload).collect::<Result<Vec<_>>>()?;
        let infos = Buffer::zeros(queue, case.count())?;
        Ok(Self {
            sizes: case.sizes.map(|size| size as c_int),
            count: case.count().try_into()?,
            starts,
            pointer_arrays: std::array::from_fn(|slot| address(&arrays[slot]).cast_const().cast()),
            infos: address(&infos),
            _memory: (arrays, infos),
        })
    }
}

/// Times `call` on `repeats` copies of the sample. With `copy_a_to_b`, each call finds A in B's place too. That
/// is for a peer that overwrites its input with the result that our routine writes to B.
pub fn time_calls(
    queue: &Queue,
    operands: &mut Operands<'_>,
    repeats: usize,
    copy_a_to_b: bool,
    call: impl Fn() -> Result<()>,
) -> Result<f64> {
    let reset = |operands: &mut Operands<'_>| {
        operands.reset(queue, repeats)?;
        if copy_a_to_b { operands.restore(queue, [0, 1], repeats) } else { Ok(()) }
    };
    timing::on_device(queue, operands, reset, |_| call())
}

/// The shortest of several routines' times. A routine that fails is ignored, unless all of them fail.
pub fn fastest(times: impl IntoIterator<Item = Result<f64>>) -> Result<Option<f64>> {
    let (times, failures): (Vec<_>, Vec<_>) = times.into_iter().partition(Result::is_ok);
    let shortest = times.into_iter().flatten().min_by(f64::total_cmp);
    shortest.map(Ok).or(failures.into_iter().next()).transpose()
}
