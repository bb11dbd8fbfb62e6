//! Transposing contiguous columns of several items into a vector for each element, and back.

use std::ops::Range;

use super::Direction;
use crate::dispatch::with_vector;
use crate::simd::{MAX_LANES, Real, prefetch, transpose};
use crate::view::Groups;
use crate::{Items, Matrix, Operand, Result, Triangle};

/// `parts` has a row for each real part and each imaginary part of the operand's rows.
pub(super) fn transfer(direction: Direction, parts: Matrix<'_>, operand: &Operand<'_>) -> Result {
    let ([rows, cols], block) = (operand.shape, parts.block());
    let per_element = 1 + usize::from(operand.stored.is_complex());
    // Short columns are cheaper to load whole than to leave a triangle out of.
    let is_short = direction == Direction::Load && parts.rows() <= block.group_items;
    let triangle = operand.triangle.filter(|_| !is_short);
    let is_dense = operand.strides[1] == rows as isize
        && parts.strides[1] == parts.strides[0] * parts.rows() as isize;
    let (parts, rows) = match is_dense && triangle.is_none() {
        true => (parts.as_one_column(), rows * cols),
        false => (parts, rows),
    };
    let (_scope, bytes) = (block.scope(), operand.stored.bytes() as isize);
    let lanes = block.groups * block.group_items;
    // SAFETY: the memory is initialised and aligned, and nothing else refers to it within this scope.
    let offsets = unsafe {
        std::slice::from_raw_parts_mut(
            block.scratch.allocate(lanes * size_of::<isize>())?.cast(),
            lanes,
        )
    };
    with_vector!(block.format, V => V::vectorize(#[inline(always)] move || {
        let ahead = list_offsets(operand, offsets);
        let offsets = if parts.group_stride == 0 { &offsets[..V::LANES] } else { offsets };
        for col in 0..parts.cols() {
            let Range { start, end } = Triangle::rows_of(triangle, col, rows);
            let first = operand.data.wrapping_offset((col as isize * operand.strides[1] + start as isize) * bytes);
            let column = Column::<V> { direction, groups: parts.groups(block), col, offsets, ahead };
            // SAFETY: each item has these rows of this column.
            unsafe { column.transfer(start * per_element..end * per_element, first) };
        }
    }));
    Ok(())
}

/// Lists each lane's offset in bytes, and returns that of the next block if it is known. The spare lanes of the last
/// group get copies of its last item.
#[inline(always)]
fn list_offsets(operand: &Operand<'_>, offsets: &mut [isize]) -> isize {
    let (bytes, (own, spare)) =
        (operand.stored.bytes() as isize, offsets.split_at_mut(operand.count));
    let mut next = 0;
    match operand.items {
        Items::Strided(stride) => {
            for offset in &mut *own {
                *offset = next;
                next = next.wrapping_add(stride * bytes);
            }
        }
        Items::Listed(listed) => {
            for (offset, elements) in own.iter_mut().zip(&listed[..operand.count]) {
                *offset = elements * bytes;
            }
        }
        Items::Addresses(addresses) => {
            for (offset, address) in own.iter_mut().zip(&addresses[..operand.count]) {
                *offset = address.wrapping_sub(addresses[0]) as isize;
            }
        }
    }
    spare.fill(own[operand.count - 1]);
    next
}

/// One column of the matrices of a block.
#[derive(Clone, Copy)]
struct Column<'a, V> {
    direction: Direction,
    groups: Groups<'a, V>,
    col: usize,
    offsets: &'a [isize],
    /// How many bytes ahead to prefetch.
    ahead: isize,
}

impl<V: Real> Column<'_, V> {
    /// # Safety
    /// At each lane's offset from `first`, as many numbers must be valid as there are `rows`.
    #[inline(always)]
    unsafe fn transfer(self, mut rows: Range<usize>, mut first: *mut u8) {
        // The compiler leaves out the shuffles that a narrow tile does not need.
        // SAFETY: the caller gives these numbers.
        unsafe {
            while rows.len() >= V::LANES {
                self.transfer_tiles(rows.start..rows.start + V::LANES, V::LANES, first);
                (rows.start, first) = (rows.start + V::LANES, first.wrapping_add(size_of::<V>()));
            }
            match rows.len() {
                0 => {}
                len if V::LANES >= 8 && len <= V::LANES / 4 => {
                    self.transfer_tiles(rows, V::LANES / 4, first)
                }
                len if V::LANES >= 8 && len <= V::LANES / 2 => {
                    self.transfer_tiles(rows, V::LANES / 2, first)
                }
                _ => self.transfer_tiles(rows, V::LANES, first),
            }
        }
    }

    /// # Safety
    /// As for [`transfer`](Self::transfer). The constant `width` is from the number of `rows` to the number of lanes.
    #[inline(always)]
    unsafe fn transfer_tiles(self, rows: Range<usize>, width: usize, first: *mut u8) {
        let len = rows.len();
        for (group, offsets) in self.offsets.chunks_exact(V::LANES).enumerate() {
            let line = self.groups.at(group).col(self.col).slice(rows.clone());
            let mut tile = [V::zeroed(); MAX_LANES];
            if self.direction == Direction::Load {
                for lane in 0..V::LANES {
                    let from = first.wrapping_offset(offsets[lane]);
                    prefetch(from.wrapping_offset(self.ahead));
                    // SAFETY: the caller gives these numbers.
                    tile[lane] = unsafe { V::load_lanes(from.cast(), len) };
                }
                for (index, &vector) in transpose(tile)[..width].iter().enumerate() {
                    if index < len {
                        line.set(index, vector);
                    }
                }
            } else {
                for (index, vector) in tile[..width].iter_mut().enumerate() {
                    *vector = line.get(index.min(len - 1));
                }
                let tile = transpose(tile);
                // Spare lanes go first, so that the last item's own lane overwrites them.
                for lane in (0..V::LANES).rev() {
                    let to = first.wrapping_offset(offsets[lane]);
                    prefetch(to.wrapping_offset(self.ahead));
                    // SAFETY: the caller gives these numbers.
                    unsafe { tile[lane].store_lanes(to.cast(), len) };
                }
            }
        }
    }
}
