//! Transposing contiguous columns of several items into a vector for each element, and back.

use std::ops::Range;

use super::Direction;
use crate::block::with_vector;
use crate::simd::{MAX_LANES, Real, prefetch, transpose};
use crate::view::Line;
use crate::{Items, Matrix, Operand, Triangle};

/// `parts` has a row for each real part and each imaginary part of the operand's rows.
pub(super) fn transfer(direction: Direction, parts: Matrix<'_>, operand: &Operand<'_>) {
    let ([rows, cols], block) = (operand.shape, parts.block());
    let per_element = parts.rows() / rows;
    // Short columns are cheaper to load whole than to leave a triangle out of.
    let is_short = direction == Direction::Load && parts.rows() <= block.group_items;
    let triangle = operand.triangle.filter(|_| !is_short);
    let is_dense = operand.strides[1] == rows as isize
        && parts.strides[1] == parts.strides[0] * parts.rows() as isize;
    let (parts, rows) = match is_dense && triangle.is_none() {
        true => (parts.as_one_column(), rows * cols),
        false => (parts, rows),
    };
    with_vector!(block.format, V => V::vectorize(
        #[inline(always)]
        || {
            let groups = parts.groups::<V>(block);
            let ahead = match operand.items {
                Items::Strided(stride) => stride * (block.items * per_element) as isize,
                Items::Listed(_) => 0,
            };
            for group in 0..block.groups {
                let first = group * V::LANES;
                let count = V::LANES.min(block.items - first);
                // The spare lanes of the last group get copies of its last item.
                let mut starts = [std::ptr::null_mut(); MAX_LANES];
                for (lane, start) in starts[..V::LANES].iter_mut().enumerate() {
                    *start = operand.start_of(first + lane.min(count - 1)).cast();
                }
                for col in 0..parts.cols() {
                    let Range { start, end } = Triangle::rows_of(triangle, col, rows);
                    let line = groups.at(group).col(col).slice(start * per_element..end * per_element);
                    let offset = (col as isize * operand.strides[1] + start as isize) * per_element as isize;
                    // SAFETY: each item has these rows of this column.
                    unsafe { transfer_line(direction, line, &starts, offset, ahead) };
                }
            }
        },
    ));
}

/// # Safety
/// From `offset` numbers after each lane's start, as many numbers must be valid as `line` has.
#[inline(always)]
unsafe fn transfer_line<V: Real>(
    direction: Direction,
    line: Line<'_, V>,
    starts: &[*mut V::Primitive; MAX_LANES],
    offset: isize,
    ahead: isize,
) {
    let mut at = 0;
    while at < line.len() {
        let (rest, offset) = (line.from(at), offset + at as isize);
        for start in &starts[..V::LANES] {
            prefetch(start.wrapping_offset(offset + ahead).cast());
        }
        // The compiler leaves out the shuffles that a shorter tile does not need.
        // SAFETY: the caller gives these numbers.
        unsafe {
            if rest.len() >= V::LANES {
                transfer_tile(direction, rest.slice(0..V::LANES), V::LANES, starts, offset);
            } else if V::LANES >= 8 && rest.len() <= V::LANES / 4 {
                transfer_tile(direction, rest, V::LANES / 4, starts, offset);
            } else if V::LANES >= 8 && rest.len() <= V::LANES / 2 {
                transfer_tile(direction, rest, V::LANES / 2, starts, offset);
            } else {
                transfer_tile(direction, rest, V::LANES, starts, offset);
            }
        }
        at += V::LANES;
    }
}

/// # Safety
/// As for [`transfer_line`]. `max_len` is a constant, at least the length of `line` and at most the number of lanes.
#[inline(always)]
unsafe fn transfer_tile<V: Real>(
    direction: Direction,
    line: Line<'_, V>,
    max_len: usize,
    starts: &[*mut V::Primitive; MAX_LANES],
    offset: isize,
) {
    let mut tile = [V::zeroed(); MAX_LANES];
    if direction == Direction::Load {
        for lane in 0..V::LANES {
            // SAFETY: the caller gives these numbers.
            tile[lane] = unsafe { V::load_lanes(starts[lane].offset(offset), line.len()) };
        }
        let tile = transpose(tile);
        for (index, &vector) in tile[..max_len].iter().enumerate() {
            if index < line.len() {
                line.set(index, vector);
            }
        }
    } else {
        for (index, vector) in tile[..max_len].iter_mut().enumerate() {
            *vector = line.get(index.min(line.len() - 1));
        }
        let tile = transpose(tile);
        // Spare lanes go first, so that the last item's own lane overwrites them.
        for lane in (0..V::LANES).rev() {
            // SAFETY: the caller gives these numbers.
            unsafe { tile[lane].store_lanes(starts[lane].offset(offset), line.len()) };
        }
    }
}
