//! A part of each item's matrix: of an operand, or of a temporary.

use std::ops::Range;

use super::problem::Form;
use crate::DType;
use crate::plan::blas::Matrices;
use crate::problem::ops::PACKET_BYTES;
use crate::view::Axis;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Home {
    /// One of a call's operands, or its status.
    Operand(usize),
    /// After the temporaries that take so many bytes for each item.
    Workspace(usize),
    /// Room that only one kernel needs, and that it may have in local memory.
    Room,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub(super) home: Home,
    pub(super) form: Form,
    /// From the start of the item's whole matrix.
    pub(super) offset: isize,
}

impl Block {
    /// Columns without gaps.
    pub(super) fn room(dtype: DType, [rows, cols]: [usize; 2]) -> Self {
        let packet = PACKET_BYTES / dtype.size();
        let form = Form {
            dtype,
            axes: [Axis::new(rows, 1), Axis::new(cols, rows as isize)],
            conjugate: false,
            item_stride: (rows * cols).next_multiple_of(packet) as isize,
            alignment: packet,
        };
        Self { home: Home::Room, form, offset: 0 }
    }

    pub(super) fn shape(&self) -> [usize; 2] {
        self.form.axes.map(|axis| axis.len)
    }

    pub(super) fn rows(&self) -> usize {
        self.shape()[0]
    }

    pub(super) fn cols(&self) -> usize {
        self.shape()[1]
    }

    pub(super) fn t(mut self) -> Self {
        self.form.axes.reverse();
        self
    }

    pub(super) fn conj_if(mut self, is_wanted: bool) -> Self {
        self.form.conjugate ^= is_wanted && self.form.dtype.is_complex();
        self
    }

    pub(super) fn adjoint(self) -> Self {
        self.t().conj_if(true)
    }

    pub(super) fn part(mut self, rows: Range<usize>, cols: Range<usize>) -> Self {
        for (axis, range) in self.form.axes.iter_mut().zip([rows, cols]) {
            self.offset += range.start as isize * axis.stride();
            axis.len = range.len();
        }
        self
    }

    pub(super) fn of_rows(self, rows: Range<usize>) -> Self {
        self.part(rows, 0..self.cols())
    }

    pub(super) fn of_cols(self, cols: Range<usize>) -> Self {
        self.part(0..self.rows(), cols)
    }

    /// Whether a column's elements are no farther apart than a row's.
    pub(super) fn is_by_cols(&self) -> bool {
        let [down, across] = self.form.axes.map(|axis| axis.stride().unsigned_abs());
        down <= across
    }

    /// Whether neighbouring items are closer than a matrix's own elements.
    pub(super) fn is_interleaved(&self) -> bool {
        let apart = self.form.item_stride.unsigned_abs();
        let mut long = self.form.axes.iter().filter(|axis| axis.len > 1);
        apart > 0 && long.all(|axis| axis.stride().unsigned_abs() > apart)
    }

    /// For the product engine, which needs only the alignment of the offset.
    pub(super) fn matrices(&self) -> Matrices {
        let Form { dtype, axes, conjugate, alignment, .. } = self.form;
        Matrices { dtype, offset: self.offset.unsigned_abs() | alignment, axes, conjugate }
    }
}
