//! Transfers one number at a time, which take any strides and convert the type.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::Direction;
use crate::simd::Primitive;
use crate::{Items, Matrix, Operand, Stored, Triangle};

/// Equally spaced numbers, by the address of the first and the stride in bytes.
type Run = (*mut u8, isize);
/// Converts so many numbers from the second run to the first.
type Convert = unsafe fn(Run, Run, usize);

/// `parts` has a row for each real part and each imaginary part of the operand's rows.
pub(super) fn transfer(direction: Direction, parts: Matrix<'_>, operand: &Operand<'_>) {
    let ([rows, cols], block) = (operand.shape, parts.block());
    let convert = match block.format.is_double {
        true => converter::<f64>(direction, operand.stored),
        false => converter::<f32>(direction, operand.stored),
    };
    let transfer = |scratch: Run, stored: Run, len| {
        // SAFETY: the loops below give runs within the matrix and the operand, and `convert` is for their types.
        unsafe {
            match direction {
                Direction::Load => convert(scratch, stored, len),
                Direction::Store => convert(stored, scratch, len),
            }
        }
    };
    let (lanes, lane_stride) = (block.group_items, block.format.primitive_bytes() as isize);
    let per_element = (parts.rows() / rows) as isize;
    let [down, across] = operand.strides.map(|stride| stride * operand.stored.bytes() as isize);
    // Interleaved batches and short columns are transferred across the lanes, and all others down their columns.
    let item_stride = match operand.items {
        Items::Strided(stride)
            if lanes > 1 && (rows < 4 || stride.abs() < operand.strides[0].abs()) =>
        {
            Some(stride * operand.stored.bytes() as isize)
        }
        _ => None,
    };
    for group in 0..block.groups {
        let (first, count) = (group * lanes, lanes.min(block.items - group * lanes));
        for (col, part) in (0..cols).flat_map(|col| (0..per_element).map(move |part| (col, part))) {
            let scratch = |row: usize, lane: usize| {
                let within = (row as isize * per_element + part) * parts.strides[0];
                let column = group as isize * parts.group_stride + col as isize * parts.strides[1];
                parts.data.wrapping_offset(column + within + lane as isize * lane_stride)
            };
            let stored = |row: usize, lane: usize| {
                let part = part * operand.stored.part_bytes() as isize;
                let start = operand.start_of(first + lane.min(count - 1));
                start.wrapping_offset(row as isize * down + col as isize * across + part)
            };
            let rows = Triangle::rows_of(operand.triangle, col, rows);
            let done = item_stride.map_or(0, |stride| {
                let across_lanes =
                    |row| transfer((scratch(row, 0), lane_stride), (stored(row, 0), stride), count);
                rows.clone().for_each(across_lanes);
                count
            });
            // The spare lanes of the last group get copies of its last item.
            for lane in done..if direction == Direction::Load { lanes } else { count } {
                let scratch = (scratch(rows.start, lane), per_element * parts.strides[0]);
                transfer(scratch, (stored(rows.start, lane), down), rows.len());
            }
        }
    }
}

fn converter<T: Primitive>(direction: Direction, stored: Stored) -> Convert {
    macro_rules! by {
        ($load:expr, $store:expr) => {
            // SAFETY: the caller of a `Convert` gives valid runs of these types.
            unsafe {
                match direction {
                    Direction::Load => |to, from, len| convert_each(to, from, len, $load),
                    Direction::Store => |to, from, len| convert_each(to, from, len, $store),
                }
            }
        };
    }
    match stored {
        Stored::F16 if size_of::<T>() == size_of::<f32>() => match direction {
            Direction::Load => widen_halves,
            Direction::Store => narrow_to_halves,
        },
        Stored::F16 => by!(|x: f16| T::of(x.into()), |x: T| f16::from_f64(x.widened())),
        Stored::BF16 => {
            by!(|x: bf16| T::of(x.to_f32().into()), |x: T| bf16::from_f32(x.widened() as f32))
        }
        Stored::F32 | Stored::C32 => by!(|x: f32| T::of(x.into()), |x: T| x.widened() as f32),
        Stored::F64 | Stored::C64 => by!(T::of, T::widened),
        Stored::Integer => by!(|x: i32| T::of(x.into()), |x: T| x.widened() as i32),
        // A pivot that is not positive becomes an index that is too large for any matrix.
        Stored::Pivot => by!(|x: u32| T::with_bits(x.wrapping_sub(1).into()), |x: T| (x.bits()
            as u32)
            .wrapping_add(1)),
    }
}

/// # Safety
/// The runs must each have `len` aligned numbers of their types.
#[inline(always)]
unsafe fn convert_each<From, To>(to: Run, from: Run, len: usize, convert: impl Fn(From) -> To) {
    let (source, target) = (from.0.cast::<From>(), to.0.cast::<To>());
    // SAFETY: the caller gives these numbers. The first loop is one that the compiler can vectorise.
    unsafe {
        if (from.1, to.1) == (size_of::<From>() as isize, size_of::<To>() as isize) {
            (0..len).for_each(|at| target.add(at).write(convert(source.add(at).read())));
        } else {
            for at in 0..len as isize {
                target
                    .byte_offset(at * to.1)
                    .write(convert(source.byte_offset(at * from.1).read()));
            }
        }
    }
}

/// # Safety
/// As for [`convert_each`].
unsafe fn widen_halves(to: Run, from: Run, len: usize) {
    // SAFETY: the caller gives these numbers, and scratch memory is not an operand's.
    unsafe {
        if (from.1, to.1) != (2, 4) {
            return convert_each(to, from, len, f16::to_f32);
        }
        let halves = std::slice::from_raw_parts(from.0.cast::<f16>(), len);
        halves.convert_to_f32_slice(std::slice::from_raw_parts_mut(to.0.cast(), len));
    }
}

/// # Safety
/// As for [`convert_each`].
unsafe fn narrow_to_halves(to: Run, from: Run, len: usize) {
    // SAFETY: the caller gives these numbers, and scratch memory is not an operand's.
    unsafe {
        if (from.1, to.1) != (4, 2) {
            return convert_each(to, from, len, f16::from_f32);
        }
        let halves = std::slice::from_raw_parts_mut(to.0.cast::<f16>(), len);
        halves.convert_from_f32_slice(std::slice::from_raw_parts(from.0.cast(), len));
    }
}
