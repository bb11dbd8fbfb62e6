//! Copying an operand's matrices between the host device's buffers and arrays of double precision.

use std::ops::Range;

use faer::{MatMut, MatRef};

use crate::problem::matrices::Matrices;
use crate::reference::Wide;
use crate::reference::elements::Elements;
use crate::view::{Axis, with_float, zeroed_vec};
use crate::{DType, Element, Float, Result, Uplo, c64};

/// A copy of some consecutive matrices, each in column-major order.
pub(super) struct Copied<W> {
    pub(super) values: Vec<W>,
    pub(super) shape: [usize; 2],
}

impl<W> Copied<W> {
    pub(super) fn matrix(&self, item: usize) -> MatRef<'_, W> {
        let [rows, cols] = self.shape;
        let values = &self.values[item * rows * cols..][..rows * cols];
        MatRef::from_column_major_slice(values, rows, cols)
    }

    pub(super) fn matrix_mut(&mut self, item: usize) -> MatMut<'_, W> {
        let [rows, cols] = self.shape;
        let values = &mut self.values[item * rows * cols..][..rows * cols];
        MatMut::from_column_major_slice_mut(values, rows, cols)
    }
}

impl Matrices<'_> {
    /// Gives `visit` each element's position in a copy of `items`, its row and column, and its position in the buffer.
    fn for_each(&self, items: &Range<usize>, mut visit: impl FnMut(usize, [usize; 2], usize)) {
        let ([rows, cols], mut copied) = (self.axes, 0);
        for item in items.clone().take_while(|_| rows.len > 0) {
            let start = self.offset.wrapping_add_signed(Axis::offsets(&self.batch, item)[0]);
            for col in 0..cols.len {
                for row in 0..rows.len {
                    let within = row as isize * rows.stride() + col as isize * cols.stride();
                    visit(copied, [row, col], start.wrapping_add_signed(within));
                    copied += 1;
                }
            }
        }
    }

    pub(super) fn gather_as<T: Element, W: Float>(
        &self,
        items: &Range<usize>,
        convert: impl Fn(T) -> W,
    ) -> Result<Copied<W>> {
        let mut values = zeroed_vec(items.len() * self.len())?;
        let stored = Elements::<T>::of(self.buffer);
        self.for_each(items, |copied, _, at| values[copied] = convert(stored.get(at)));
        Ok(Copied { values, shape: self.axes.map(|axis| axis.len) })
    }

    pub(super) fn scatter_as<T: Element>(
        &self,
        items: &Range<usize>,
        triangle: Option<Uplo>,
        value: impl Fn(usize) -> T,
    ) {
        let stored = Elements::<T>::of(self.buffer);
        self.for_each(items, |copied, [row, col], at| {
            if triangle.is_none_or(|uplo| uplo.holds(row, col)) {
                stored.set(at, value(copied));
            }
        });
    }

    pub(super) fn gather<W: Wide>(&self, items: &Range<usize>) -> Result<Copied<W>> {
        let widen = |z: c64| W::from_c64(if self.conjugate { z.conj() } else { z });
        if self.dtype == DType::I32 {
            return self.gather_as(items, |index: i32| widen(f64::from(index).into()));
        }
        with_float!(self.dtype, T => self.gather_as(items, |x: T| widen(x.to_c64())))
    }

    /// Writes `values` to the matrices of `items`, or to just one `triangle` of each.
    pub(super) fn scatter<W: Wide>(
        &self,
        items: &Range<usize>,
        triangle: Option<Uplo>,
        values: &[W],
    ) {
        let value = |copied: usize| values[copied].to_c64();
        match self.dtype {
            DType::I32 => self.scatter_as(items, triangle, |copied| value(copied).re as i32),
            dtype => with_float!(dtype, T => {
                self.scatter_as(items, triangle, |copied| T::from_c64(value(copied)));
            }),
        }
    }
}
