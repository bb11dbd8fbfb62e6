//! A tensor as a list of lines, and exact copies between its tiles and strided matrices.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::region::{Loop, copy_nested, with_unsigned};
use super::{Element, Region};

const MAX_AXES: usize = 12;

/// A length, and a stride in bytes.
#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    stride: isize,
}

/// Some axes that are indexed by one number, like a mode of a CuTe layout. The first axis varies fastest.
struct Mode {
    /// There is at least one.
    axes: ArrayVec<Axis, MAX_AXES>,
    len: usize,
}

/// Consecutive indices of a mode, whose elements are given by two axes.
#[derive(Clone, Copy)]
struct Piece {
    /// The position of its first index within the range that it is a piece of.
    position: usize,
    offset: isize,
    inner: Axis,
    outer: Axis,
}

impl Piece {
    /// The position and the offset of the first element of each run along the inner axis.
    fn runs(self) -> impl Iterator<Item = (usize, isize)> {
        let Self { position, offset, inner, outer } = self;
        (0..outer.len)
            .map(move |run| (position + run * inner.len, offset + run as isize * outer.stride))
    }
}

impl Mode {
    /// It coalesces adjacent axes wherever the strides allow.
    fn new(given: &[(usize, isize)], element: Element) -> Self {
        let mut axes = ArrayVec::<Axis, MAX_AXES>::new();
        for &(len, stride) in given.iter().filter(|(len, _)| *len != 1) {
            // This wraps only in an empty tensor.
            let stride = stride.wrapping_mul(element.bytes() as isize);
            match axes.last_mut() {
                Some(last) if last.stride.checked_mul(last.len as isize) == Some(stride) => {
                    last.len *= len
                }
                _ => axes.push(Axis { len, stride }),
            }
        }
        if axes.is_empty() {
            axes.push(Axis { len: 1, stride: element.bytes() as isize });
        }
        Self { len: axes.iter().map(|axis| axis.len).product(), axes }
    }

    #[inline]
    fn offset(&self, mut index: usize) -> isize {
        assert!(index < self.len);
        let (mut offset, last) = (0, self.axes.len() - 1);
        for axis in &self.axes[..last] {
            offset += (index % axis.len) as isize * axis.stride;
            index /= axis.len;
        }
        offset + index as isize * self.axes[last].stride
    }

    /// The longest piece at this `position` within `range`.
    fn piece(&self, range: &Range<usize>, position: usize) -> Piece {
        assert!(range.end <= self.len);
        let (start, first) = (range.start + position, self.axes[0]);
        let (mut inner, mut outer) =
            (Axis { len: range.end - start, ..first }, Axis { len: 1, stride: 0 });
        if let Some(&second) = self.axes.get(1) {
            inner.len = inner.len.min(first.len - start % first.len);
            if inner.len == first.len {
                let len = ((range.end - start) / first.len)
                    .min(second.len - start / first.len % second.len);
                outer = Axis { len, ..second };
            }
        }
        Piece { position, offset: self.offset(start), inner, outer }
    }

    fn pieces(&self, range: &Range<usize>) -> impl Iterator<Item = Piece> {
        let at = move |position| (position < range.len()).then(|| self.piece(range, position));
        std::iter::successors(
            at(0),
            move |last| at(last.position + last.inner.len * last.outer.len),
        )
    }
}

/// Whether a copy goes from a grid or to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Read,
    Write,
}

impl Direction {
    /// Orders a property of a region and the same of a grid as the target's and then the source's.
    fn order<T>(self, of_region: T, of_grid: T) -> [T; 2] {
        if self == Self::Read { [of_region, of_grid] } else { [of_grid, of_region] }
    }
}

/// A tensor in the caller's memory, as a list of lines. Some of its axes go along a line, and the others number the
/// lines.
pub struct Grid {
    data: *mut u8,
    pub(super) element: Element,
    along: Mode,
    across: Mode,
}

// SAFETY: whoever makes a grid promises that its tasks do not race.
unsafe impl Sync for Grid {}

impl Grid {
    /// Each axis is a length and a stride in elements. In both lists, the fastest axis comes first.
    ///
    /// # Safety
    /// All elements must be aligned, and those that are read must be initialised. They must outlive the grid and every
    /// matrix that is read from it. While one thread writes an element, no other may access it.
    pub unsafe fn new(
        data: *mut u8,
        element: Element,
        along: &[(usize, isize)],
        across: &[(usize, isize)],
    ) -> Self {
        Self { data, element, along: Mode::new(along, element), across: Mode::new(across, element) }
    }

    /// The type of its elements.
    pub fn element(&self) -> Element {
        self.element
    }

    /// A tile where it is, if two strides describe it.
    pub(super) fn region<'a>(
        &self,
        along: &Range<usize>,
        lines: &Range<usize>,
    ) -> Option<Region<'a>> {
        if along.is_empty() || lines.is_empty() {
            return None;
        }
        let (down, across) = (self.along.piece(along, 0), self.across.piece(lines, 0));
        let (shape, strides) =
            ([along.len(), lines.len()], [down.inner.stride, across.inner.stride]);
        let data = self.data.wrapping_offset(down.offset + across.offset);
        // SAFETY: these are elements of the grid, which outlive whatever is read from it.
        (shape == [down.inner.len, across.inner.len])
            .then(|| unsafe { Region::new(data, self.element, shape, strides) })
    }

    /// Copies between a tile and `region`.
    pub(super) fn copy(
        &self,
        direction: Direction,
        [along, lines]: [&Range<usize>; 2],
        region: Region<'_>,
    ) {
        assert!(region.element == self.element && region.shape == [along.len(), lines.len()]);
        let [row_stride, col_stride] = region.strides;
        let axis = |own: Axis, in_region| Loop {
            len: own.len,
            strides: direction.order(in_region, own.stride),
        };
        for across in self.across.pieces(lines) {
            for (col, line_offset) in across.runs() {
                for down in self.along.pieces(along) {
                    let within = down.position as isize * row_stride + col as isize * col_stride;
                    let addresses = direction.order(
                        region.data.wrapping_offset(within),
                        self.data.wrapping_offset(down.offset + line_offset),
                    );
                    let loops = [
                        axis(down.inner, row_stride),
                        axis(down.outer, row_stride * down.inner.len as isize),
                        axis(across.inner, col_stride),
                    ];
                    // SAFETY: the pieces are within the grid, and their positions are within the region.
                    unsafe { copy_nested(self.element.bytes(), addresses, loops) };
                }
            }
        }
    }

    /// Copies between a part of each of the listed `lines` and a column of `region`. It skips the lines that are `None`.
    pub(super) fn copy_listed(
        &self,
        direction: Direction,
        along: &Range<usize>,
        lines: &[Option<usize>],
        region: Region<'_>,
    ) {
        assert!(region.element == self.element && region.shape == [along.len(), lines.len()]);
        let [row_stride, col_stride] = region.strides;
        for down in self.along.pieces(along) {
            let run = Loop {
                len: down.inner.len,
                strides: direction.order(row_stride, down.inner.stride),
            };
            for (row, offset) in down.runs() {
                with_unsigned!(self.element.bytes(), T => for (col, line) in lines.iter().enumerate() {
                    let Some(line) = *line else { continue };
                    let addresses = direction.order(
                        region.data.wrapping_offset(row as isize * row_stride + col as isize * col_stride),
                        self.data.wrapping_offset(offset + self.across.offset(line)),
                    );
                    // SAFETY: the run is within the grid, and its position is within the region.
                    unsafe { run.copy::<T>(addresses) };
                });
            }
        }
    }
}
