//! Converts between another library's arrays and device buffers.

use std::slice;

use manymat::interop::bindings::adopt_host_pointer;
use manymat::{Any, Buffer, DType, Element, Queue, TensorView, interop};

use crate::dlpack::{Exported, Location};
use crate::error::{Error, Result};
use crate::operand::Operand;

/// Evaluates `$body` with `$T` bound to the Rust type for `$dtype`.
macro_rules! with_type {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_type!($dtype, $T, $body, F16 manymat::f16, BF16 manymat::bf16, F32 f32, F64 f64, C32 manymat::c32, C64 manymat::c64,
            I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64)
    };
    ($dtype:expr, $T:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $(DType::$variant => {
                type $T = $type;
                $body
            })*
            other => Err(Error::of_type(format!("an array of {} cannot be used here", $crate::dtypes::name_of(other)))),
        }
    };
}

pub(crate) use with_type;

fn check_aligned(exported: &Exported) -> Result<()> {
    if exported.is_aligned() {
        Ok(())
    } else {
        Err(Error::of_value("the array's elements are not aligned"))
    }
}

/// Wraps the memory of `exported` as a buffer, for the host or for its CUDA device. Also returns the offset of the
/// element at index zero.
///
/// # Safety
/// `exported` must outlive the buffer. Its memory must not be freed before the work on `queue` has finished.
pub unsafe fn adopt(queue: &Queue, exported: &Exported) -> Result<(Buffer<Any>, usize)> {
    check_aligned(exported)?;
    let (bytes, dtype, (before, len)) =
        (exported.bytes(), exported.dtype, exported.geometry.span());
    if exported.location == Location::Cpu {
        // SAFETY: views reach only the array's elements, which are aligned. `Call` copies an input that overlaps the
        // output.
        let buffer = unsafe { adopt_host_pointer(queue.device(), bytes.start as _, dtype, len) }?;
        return Ok((buffer, before));
    }
    let start = bytes.start - bytes.start % interop::ALIGNMENT;
    let margin = (bytes.start - start) / dtype.size();
    // SAFETY: views reach only the array's elements. `Call` copies an input that overlaps the output.
    let buffer = unsafe {
        interop::adopt_cuda_pointer(queue.device(), start as _, dtype, margin + len, ())
    }?;
    Ok((buffer, margin + before))
}

/// Copies an array from CPU memory to the device. Also returns the offset of the element at index zero.
pub fn upload(queue: &Queue, from: &Exported) -> Result<(Buffer<Any>, usize)> {
    let before = from.geometry.span().0;
    with_type!(from.dtype, T => Ok((Buffer::from_slice(queue, elements::<T>(from)?)?.erase(), before)))
}

/// The range of CPU memory that holds an array of `T`.
pub fn elements<T: Element>(array: &Exported) -> Result<&[T]> {
    check_aligned(array)?;
    if array.location != Location::Cpu || array.dtype != T::DTYPE {
        return Err(Error::of_value("the array is not in the CPU's memory"));
    }
    let (start, (_, len)) = (array.bytes().start, array.geometry.span());
    // SAFETY: the range is aligned and within the array's memory, and every bit pattern is a valid `T`.
    Ok(if len == 0 { &[] } else { unsafe { slice::from_raw_parts(start as *const T, len) } })
}

/// Copies an operand to an array in CPU memory that has the same layout and no gaps.
pub fn download(queue: &Queue, from: &Operand<'_>, to: &Exported) -> Result<()> {
    let (start, (before, len)) = (to.bytes().start, to.geometry.span());
    if len == 0 {
        return Ok(());
    }
    if to.location != Location::Cpu || !to.is_aligned() {
        return Err(Error::of_value("the output array is not in aligned CPU memory"));
    }
    let all = TensorView::from_parts(from.memory.buffer(), from.offset - before, [len], [1])?;
    with_type!(to.dtype, T => {
        // SAFETY: the range is aligned and holds only the elements of the array, which is an output of the call.
        let values = unsafe { slice::from_raw_parts_mut(start as *mut T, len) };
        Ok(all.typed::<T>()?.read(queue, values)?)
    })
}
