//! Transfers one number at a time, which take any strides and convert the type.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::Direction;
use crate::simd::Primitive;
use crate::{Items, Matrix, Operand, Stored, Triangle};

/// A two-dimensional array of numbers, by the address of the first and two strides in bytes.
#[derive(Clone, Copy)]
struct Grid {
    start: *mut u8,
    /// The inner stride, then the outer one.
    strides: [isize; 2],
}

/// Converts the numbers of a stored grid and a grid in scratch memory, which have these inner and outer lengths.
type Convert = unsafe fn(Direction, Grid, Grid, [usize; 2]);

/// `parts` has a row for each real part and each imaginary part of the operand's rows.
pub(super) fn transfer(direction: Direction, parts: Matrix<'_>, operand: &Operand<'_>) {
    let ([rows, cols], block) = (operand.shape, parts.block());
    let convert = if block.format.is_double {
        converter::<f64>(operand.stored)
    } else {
        converter::<f32>(operand.stored)
    };
    let (lanes, lane_stride) = (block.group_items, block.format.primitive_bytes() as isize);
    let (bytes, per_element) =
        (operand.stored.bytes() as isize, 1 + isize::from(operand.stored.is_complex()));
    let [down, across] = operand.strides.map(|stride| stride * bytes);
    // Interleaved batches and short columns go across the lanes of whole groups. The rest go down their columns.
    let (whole_groups, item_stride) = match operand.items {
        Items::Strided(stride)
            if lanes > 1 && (rows <= lanes || stride.abs() < operand.strides[0].abs()) =>
        {
            (block.items / lanes, stride * bytes)
        }
        _ => (0, 0),
    };
    // The spare lanes of the last group get copies of its last item.
    let end = if direction == Direction::Load { block.groups * lanes } else { block.items };
    for (col, part) in (0..cols).flat_map(|col| (0..per_element).map(move |part| (col, part))) {
        let scratch = |row: usize, item: usize, strides| {
            let within = (row as isize * per_element + part) * parts.strides[0]
                + col as isize * parts.strides[1];
            let (group, lane) = ((item >> lanes.ilog2()) as isize, (item & (lanes - 1)) as isize);
            Grid {
                start: parts
                    .data
                    .wrapping_offset(within + group * parts.group_stride + lane * lane_stride),
                strides,
            }
        };
        let stored = |row: usize, item: usize, strides| {
            let within = row as isize * down
                + col as isize * across
                + part * operand.stored.part_bytes() as isize;
            Grid {
                start: operand.start_of(item.min(block.items - 1)).wrapping_offset(within),
                strides,
            }
        };
        let rows = Triangle::rows_of(operand.triangle, col, rows);
        for row in rows.clone().filter(|_| whole_groups > 0) {
            let stored = stored(row, 0, [item_stride, item_stride * lanes as isize]);
            // SAFETY: every item has this element, and `convert` is for the types of the operand and the block.
            unsafe {
                convert(
                    direction,
                    stored,
                    scratch(row, 0, [lane_stride, parts.group_stride]),
                    [lanes, whole_groups],
                )
            };
        }
        for item in whole_groups * lanes..end {
            let scratch = scratch(rows.start, item, [per_element * parts.strides[0], 0]);
            // SAFETY: the item has these rows, and `convert` is for the types of the operand and the block.
            unsafe {
                convert(direction, stored(rows.start, item, [down, 0]), scratch, [rows.len(), 1])
            };
        }
    }
}

fn converter<T: Primitive>(stored: Stored) -> Convert {
    macro_rules! by {
        ($load:expr, $store:expr) => {
            // SAFETY: the caller of a `Convert` gives valid grids of these types.
            |direction, stored, scratch, lens| unsafe {
                match direction {
                    Direction::Load => convert_each(scratch, stored, lens, $load),
                    Direction::Store => convert_each(stored, scratch, lens, $store),
                }
            }
        };
    }
    match stored {
        Stored::F16 if size_of::<T>() == size_of::<f32>() => convert_halves,
        Stored::F16 => by!(|x: f16| T::of(x.into()), |x: T| f16::from_f64(x.widened())),
        Stored::BF16 => {
            by!(|x: bf16| T::of(x.to_f32().into()), |x: T| bf16::from_f32(x.widened() as f32))
        }
        Stored::F32 | Stored::C32 => by!(|x: f32| T::of(x.into()), |x: T| x.widened() as f32),
        Stored::F64 | Stored::C64 => by!(T::of, T::widened),
        Stored::Boolean => {
            by!(|x: u8| T::of(u8::from(x != 0).into()), |x: T| u8::from(!x.is_zero()))
        }
        // Adding 1.5·2⁵² moves a small whole number into the low bits, which is faster than a saturating conversion.
        Stored::Integer => {
            by!(|x: i32| T::of(x.into()), |x: T| (x.widened() + (3u64 << 51) as f64).to_bits()
                as i32)
        }
        // A pivot that is not positive becomes an index that is too large for any matrix.
        Stored::Pivot => by!(|x: u32| T::with_bits(x.wrapping_sub(1).into()), |x: T| (x.bits()
            as u32)
            .wrapping_add(1)),
    }
}

/// # Safety
/// Both grids must have aligned numbers of their types for these lengths.
#[inline(always)]
unsafe fn convert_each<From, To>(
    to: Grid,
    from: Grid,
    [len, lines]: [usize; 2],
    convert: impl Fn(From) -> To,
) {
    for line in 0..lines as isize {
        let source = from.start.wrapping_offset(line * from.strides[1]).cast::<From>();
        let target = to.start.wrapping_offset(line * to.strides[1]).cast::<To>();
        // SAFETY: the caller gives these numbers. The first loop is one that the compiler can vectorise.
        unsafe {
            if [from.strides[0], to.strides[0]]
                == [size_of::<From>() as isize, size_of::<To>() as isize]
            {
                (0..len).for_each(|at| target.add(at).write(convert(source.add(at).read())));
            } else {
                for at in 0..len as isize {
                    target
                        .byte_offset(at * to.strides[0])
                        .write(convert(source.byte_offset(at * from.strides[0]).read()));
                }
            }
        }
    }
}

/// The [`Convert`] between `f16` and `f32`. A contiguous line uses the processor's vector conversions.
unsafe fn convert_halves(
    direction: Direction,
    stored: Grid,
    scratch: Grid,
    lens @ [len, lines]: [usize; 2],
) {
    use std::slice::{from_raw_parts, from_raw_parts_mut};
    let (halves, singles) = (stored.start.cast::<f16>(), scratch.start.cast::<f32>());
    // SAFETY: the caller gives these numbers, and scratch memory is not an operand's.
    unsafe {
        match (direction, lines == 1 && [stored.strides[0], scratch.strides[0]] == [2, 4]) {
            (Direction::Load, true) => {
                from_raw_parts(halves, len).convert_to_f32_slice(from_raw_parts_mut(singles, len))
            }
            (Direction::Store, true) => {
                from_raw_parts_mut(halves, len).convert_from_f32_slice(from_raw_parts(singles, len))
            }
            (Direction::Load, false) => convert_each(scratch, stored, lens, f16::to_f32),
            (Direction::Store, false) => convert_each(stored, scratch, lens, f16::from_f32),
        }
    }
}
