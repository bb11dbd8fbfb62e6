//! A submatrix of each item of an operand or a temporary.

use std::ops::Range;

use super::problem::Form;
use crate::DType;
use crate::plan::blas::Matrices;
use crate::problem::call::Slot;
use crate::problem::ops::PACKET_BYTES;
use crate::view::Axis;

#[derive(Clone, Copy, Debug)]
pub(in crate::plan) struct Block {
    /// Its place in global memory. Scratch that only one kernel needs has none, and may stay in local memory.
    pub(in crate::plan) slot: Option<Slot>,
    pub(in crate::plan) form: Form,
    /// The offset of the block from the start of the item's whole matrix, in elements.
    pub(in crate::plan) offset: isize,
}

impl Block {
    /// Dense column-major scratch, with each item aligned to a packet.
    pub(in crate::plan) fn scratch(dtype: DType, [rows, cols]: [usize; 2]) -> Self {
        let alignment = PACKET_BYTES / dtype.size();
        let item_stride = (rows * cols).next_multiple_of(alignment) as isize;
        let form = Form { item_stride, alignment, ..Form::dense(dtype, [rows, cols]) };
        Self { slot: None, form, offset: 0 }
    }

    /// The whole of the call's operand `index`.
    pub(in crate::plan) fn operand(index: usize, form: Form) -> Self {
        Self { slot: Some(Slot::Operand(index)), form, offset: 0 }
    }

    pub(in crate::plan) fn shape(&self) -> [usize; 2] {
        self.form.axes.map(|axis| axis.len)
    }

    pub(in crate::plan) fn rows(&self) -> usize {
        self.shape()[0]
    }

    pub(in crate::plan) fn cols(&self) -> usize {
        self.shape()[1]
    }

    pub(in crate::plan) fn t(mut self) -> Self {
        self.form.axes.reverse();
        self
    }

    pub(in crate::plan) fn conj_if(mut self, condition: bool) -> Self {
        self.form.conjugate ^= condition && self.form.dtype.is_complex();
        self
    }

    pub(in crate::plan) fn adjoint(self) -> Self {
        self.t().conj_if(true)
    }

    /// The same block with the order of its rows, of its columns or of both reversed.
    pub(super) fn reversed(mut self, axes: [bool; 2]) -> Self {
        for (axis, _) in self.form.axes.iter_mut().zip(axes).filter(|&(_, is_reversed)| is_reversed)
        {
            self.offset += axis.len.saturating_sub(1) as isize * axis.stride();
            *axis = Axis::new(axis.len, -axis.stride());
        }
        self
    }

    pub(in crate::plan) fn part(mut self, rows: Range<usize>, cols: Range<usize>) -> Self {
        for (axis, range) in self.form.axes.iter_mut().zip([rows, cols]) {
            self.offset += range.start as isize * axis.stride();
            axis.len = range.len();
        }
        self
    }

    pub(in crate::plan) fn of_rows(self, rows: Range<usize>) -> Self {
        self.part(rows, 0..self.cols())
    }

    pub(in crate::plan) fn of_cols(self, cols: Range<usize>) -> Self {
        self.part(0..self.rows(), cols)
    }

    /// Partitions it after row and column `at`, into A₁₁, A₁₂, A₂₁ and A₂₂.
    pub(super) fn quadrants(self, at: usize) -> [Self; 4] {
        let [top, bottom] = [0..at, at..self.rows()].map(|rows| self.of_rows(rows));
        let (left, right) = (|it: Self| it.of_cols(0..at), |it: Self| it.of_cols(at..it.cols()));
        [left(top), right(top), left(bottom), right(bottom)]
    }

    /// Whether the layout is column-major, or at least no closer to row-major.
    pub(in crate::plan) fn is_col_major(&self) -> bool {
        let [down, across] = self.form.axes.map(|axis| axis.stride().unsigned_abs());
        down <= across
    }

    /// Whether the batch is interleaved: consecutive items are closer together than a matrix's own elements.
    pub(in crate::plan) fn is_interleaved(&self) -> bool {
        let item_stride = self.form.item_stride.unsigned_abs();
        let mut long_axes = self.form.axes.iter().filter(|axis| axis.len > 1);
        item_stride > 0 && long_axes.all(|axis| axis.stride().unsigned_abs() > item_stride)
    }

    /// The block as an operand of a product. The product's planner needs only the alignment of the offset, not its
    /// value.
    pub(in crate::plan) fn matrices(&self) -> Matrices {
        let Form { dtype, axes, conjugate, alignment, is_indirect, .. } = self.form;
        Matrices {
            dtype,
            offset: self.offset.unsigned_abs() | alignment,
            axes,
            conjugate,
            is_indirect,
        }
    }
}
