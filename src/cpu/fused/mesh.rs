//! Gathers, scatters and sums over the batch, which go through the callers' memory one element at a time.

use std::ops::{AddAssign, Range};

use manymat_cpu::{Items, Operand, Stored, in_parallel};

use super::tensor::Tensor;
use crate::cpu::blocks::{Run, stored_as};
use crate::problem::fused::{AXES, Arrays, Assembly};
use crate::view::{Axis, with_float};
use crate::{DType, Element, Result, c32, c64};

/// The rows of a result that one task sums.
const TASK_ROWS: usize = 1 << 12;
/// Each pass of a sum over the batch adds up this many rows into one.
const FAN_IN: usize = 64;

/// The elements of a buffer that a call has borrowed. Tasks may write different ones at once.
#[derive(Clone, Copy)]
struct Memory<T>(*mut T, usize);

// SAFETY: the functions below give each element that is written to only one task.
#[allow(unsafe_code)]
unsafe impl<T> Sync for Memory<T> {}

#[allow(unsafe_code)]
impl<T: Element> Memory<T> {
    fn of(arrays: &Arrays<'_>) -> Self {
        let start = arrays
            .buffer
            .host_address()
            .expect("a call checks that its operands are on its device");
        Self(start.cast(), arrays.buffer.bytes() / size_of::<T>())
    }

    fn get(self, at: usize) -> T {
        assert!(at < self.1);
        // SAFETY: the element is within the buffer, and no other task writes it.
        unsafe { self.0.add(at).read() }
    }

    fn set(self, at: usize, value: T) {
        assert!(at < self.1);
        // SAFETY: the element is within the buffer, and no other task uses it.
        unsafe { self.0.add(at).write(value) }
    }
}

/// Fills the dense, row-major `result` from `values`, whose items are this far apart. If a value is larger than a
/// `stored` element, its first part is taken.
#[allow(unsafe_code)]
fn load<T>(
    result: Tensor<'_>,
    values: &[T],
    stored: Stored,
    items: Axis,
    is_conjugated: bool,
) -> manymat_cpu::Result {
    let (len, is_complex) = (result.shape.elements(), matches!(stored, Stored::C32 | Stored::C64));
    if !is_complex {
        result.clear_imaginary_parts();
    }
    let column = if is_complex { result.column } else { result.column.re() };
    let (start, step) = (values.as_ptr().cast_mut().cast(), size_of::<T>() / stored.bytes());
    assert!(values.len() >= len + (items.len - 1) * items.stride() as usize);
    // SAFETY: `values` has these elements, and they are only read.
    let operand = unsafe {
        Operand::new(
            start,
            stored,
            [len, 1],
            [step as isize, 0],
            Items::Strided(items.stride()),
            items.len,
        )
    };
    column.block().load_into(column, operand.conj_if(is_conjugated))
}

pub(super) fn load_table(result: Tensor<'_>, run: &Run, table: &[[u64; 2]]) -> manymat_cpu::Result {
    let stored = if result.column.block().format().is_complex { Stored::C64 } else { Stored::F64 };
    load(result, table, stored, Axis::new(run.items().len(), 0), false)
}

/// Sets `result` to the rows of `array`, which has `rank` axes, at the `indices` of each item of `run`.
pub(super) fn gather(
    result: Tensor<'_>,
    run: &Run,
    array: &Arrays<'_>,
    rank: usize,
    indices: &Arrays<'_>,
) -> manymat_cpu::Result {
    fn picked<T: Element>(
        array: &Arrays<'_>,
        [rows, cols]: [Axis; 2],
        indices: Memory<u32>,
        positions: Range<usize>,
    ) -> Vec<T> {
        let (memory, mut all) =
            (Memory::<T>::of(array), Vec::with_capacity(positions.len() * cols.len));
        let at = |row: u32, col: usize| {
            array
                .offset
                .wrapping_add_signed(row as isize * rows.stride() + col as isize * cols.stride())
        };
        match cols.len {
            1 => all.extend(positions.map(|position| memory.get(at(indices.get(position), 0)))),
            len => positions.for_each(|position| {
                all.extend((0..len).map(|col| memory.get(at(indices.get(position), col))))
            }),
        }
        all
    }
    let (axes, items) = (Arrays::rows_and_cols(array.shape, array.strides, rank), run.items());
    let first = indices.position(items.start, [0; AXES]);
    let (positions, lists) =
        (first..first + items.len() * indices.shape.elements(), Memory::of(indices));
    let (stored, items) =
        (stored_as(array.dtype), Axis::new(items.len(), result.shape.elements() as isize));
    match array.dtype {
        DType::U8 => {
            load(result, &picked::<u8>(array, axes, lists, positions), stored, items, false)
        }
        dtype => {
            with_float!(dtype, T => load(result, &picked::<T>(array, axes, lists, positions), stored, items, array.is_conjugated))
        }
    }
}

pub(crate) fn assemble(assembly: &Assembly<'_>) -> Result<()> {
    Ok(match assembly.result.dtype {
        DType::F32 => assemble_as::<f32>(assembly),
        DType::F64 => assemble_as::<f64>(assembly),
        DType::C32 => assemble_as::<c32>(assembly),
        _ => assemble_as::<c64>(assembly),
    }?)
}

/// Runs `work` for each index below `count`, which takes about so many `cycles`.
fn for_each(
    count: usize,
    cycles: usize,
    work: impl Fn(Range<usize>) + Sync,
) -> manymat_cpu::Result {
    in_parallel(
        count.div_ceil(TASK_ROWS),
        cycles.saturating_mul(TASK_ROWS.min(count)).max(1),
        &|task| {
            work(task * TASK_ROWS..count.min((task + 1) * TASK_ROWS));
            Ok(())
        },
    )
}

fn assemble_as<T: Element + AddAssign + Default>(assembly: &Assembly<'_>) -> manymat_cpu::Result {
    let Assembly { values, result, first_item, scatter } = assembly;
    let (from, to, len) =
        (Memory::<T>::of(values), Memory::<T>::of(result), values.shape.elements());
    let so_far = |at| if *first_item == 0 { T::default() } else { to.get(at) };
    let Some((indices, [rows, cols])) = scatter else {
        let mut count = values.items.len;
        while count > 1 {
            let (total, kept) = (count * len, count.div_ceil(FAN_IN) * len);
            for_each(kept, FAN_IN, |sums| {
                for shift in (kept..total).step_by(kept) {
                    for at in
                        sums.start + values.offset..sums.end.min(total - shift) + values.offset
                    {
                        let mut sum = from.get(at);
                        sum += from.get(at + shift);
                        from.set(at, sum);
                    }
                }
            })?;
            count = kept / len;
        }
        for (nth, index) in result.shape.indices().enumerate() {
            let mut sum = so_far(result.position(0, index));
            sum += from.get(values.offset + nth);
            to.set(result.position(0, index), sum);
        }
        return Ok(());
    };
    let (lists, each) = (Memory::<u32>::of(indices), indices.shape.elements());
    let (first, count) = (first_item * each, values.items.len * each);
    for_each(rows.len, 4 * (1 + count / rows.len) * cols.len, |own| {
        for col in 0..cols.len {
            for row in own.clone() {
                let at = result.offset.wrapping_add_signed(
                    row as isize * rows.stride() + col as isize * cols.stride(),
                );
                let (begin, end) = (lists.get(row) as usize, lists.get(row + 1) as usize);
                let (mut total, mut part) = (so_far(at), T::default());
                for entry in begin..end {
                    let source = (lists.get(entry) as usize).wrapping_sub(first);
                    if source < count {
                        part += from.get(values.offset + source * cols.len + col);
                    }
                    // A long list is summed in parts, which keeps its rounding errors small.
                    if (entry - begin) % TASK_ROWS == TASK_ROWS - 1 {
                        total += std::mem::take(&mut part);
                    }
                }
                total += part;
                to.set(at, total);
            }
        }
    })
}
