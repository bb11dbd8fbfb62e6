//! From another library's array to a buffer, and back.

use std::slice;

use manymat::{Any, Buffer, DType, Queue, TensorView, bf16, c32, c64, f16, interop};

use crate::dlpack::{Lent, Place};
use crate::dtypes::name_of;
use crate::error::{Error, Result};

/// Evaluates `$body` with `$T` as one of the types that operands have.
macro_rules! with_type {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_type!($dtype, $T, $body, F16 f16, BF16 bf16, F32 f32, F64 f64, C32 c32, C64 c64,
            I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64)
    };
    ($dtype:expr, $T:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $(DType::$variant => {
                type $T = $type;
                $body
            })*
            other => Err(Error::of_type(format!("an array of {} cannot be used here", name_of(other)))),
        }
    };
}

fn check_aligned(lent: &Lent) -> Result<()> {
    if lent.is_aligned() {
        Ok(())
    } else {
        Err(Error::of_value("the array's elements are not aligned"))
    }
}

/// A buffer over the CUDA memory of `lent`, and the offset of the first element.
///
/// # Safety
/// `lent` must outlive the buffer. Its memory must not be freed ahead of the work on `queue`.
pub unsafe fn adopt(queue: &Queue, lent: &Lent) -> Result<(Buffer<Any>, usize)> {
    check_aligned(lent)?;
    let (bytes, dtype, (before, len)) = (lent.bytes(), lent.dtype, lent.geometry.span());
    let start = bytes.start - bytes.start % interop::ALIGNMENT;
    let margin = (bytes.start - start) / dtype.size();
    // SAFETY: views reach only the array's elements. `Call` copies an input that overlaps the output.
    let buffer = unsafe {
        interop::adopt_cuda_pointer(queue.device(), start as _, dtype, margin + len, ())
    }?;
    Ok((buffer, margin + before))
}

/// A copy on the device of an array in the CPU's memory, and the offset of the first element.
pub fn upload(queue: &Queue, from: &Lent) -> Result<(Buffer<Any>, usize)> {
    check_aligned(from)?;
    let (start, (before, len)) = (from.bytes().start, from.geometry.span());
    if from.place != Place::Cpu {
        return Err(Error::of_value("the array is not in the CPU's memory"));
    }
    with_type!(from.dtype, T => {
        // SAFETY: the run is aligned and inside the array's memory, and any bits are a value.
        let values = if len == 0 { &[] } else { unsafe { slice::from_raw_parts(start as *const T, len) } };
        Ok((Buffer::from_slice(queue, values)?.erase(), before))
    })
}

/// Fills an array in the CPU's memory, which has no gaps, from a buffer that is laid out like it.
pub fn download(queue: &Queue, buffer: &Buffer<Any>, to: &Lent) -> Result<()> {
    let (start, (_, len)) = (to.bytes().start, to.geometry.span());
    if len == 0 {
        return Ok(());
    }
    if to.place != Place::Cpu || !to.is_aligned() {
        return Err(Error::of_value("the result's array is not aligned memory of the CPU"));
    }
    let all = TensorView::from_parts(buffer, 0, [len], [1])?;
    with_type!(to.dtype, T => {
        // SAFETY: the run is aligned and holds just the array's elements, which the call is to write.
        let values = unsafe { slice::from_raw_parts_mut(start as *mut T, len) };
        Ok(all.typed::<T>()?.read(queue, values)?)
    })
}
