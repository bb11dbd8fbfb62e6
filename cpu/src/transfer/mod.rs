//! Moving matrices between the caller's memory and a block's scratch memory.

mod convert;
mod lanes;

use crate::elementwise::{copy, copy_triangle};
use crate::{Block, Items, Matrix, Operand, Result, Stored, check_interrupt};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Load,
    Store,
}

impl Block {
    /// A copy of `operand`, which may be overwritten. With a row in each lane, it is column-major.
    pub fn load(&self, operand: Operand<'_>) -> Result<Matrix<'_>> {
        let matrix = self.matrix_for(operand)?;
        self.load_into(matrix, operand)?;
        Ok(matrix)
    }

    /// `operand` itself if kernels can use it where it is, and otherwise a copy. It must not be written.
    #[inline]
    pub fn read<'a>(&'a self, operand: Operand<'a>) -> Result<Matrix<'a>> {
        if let Some(matrix) = self.in_place(operand) {
            return Ok(matrix);
        }
        let mut matrix = self.matrix_for(operand)?;
        // All groups share one copy of an operand that all items share.
        if matches!(operand.items, Items::Strided(0)) {
            matrix.group_stride = 0;
        }
        self.transfer(Direction::Load, matrix, operand)?;
        Ok(matrix.conj_if(operand.is_conjugated))
    }

    /// A matrix of unspecified contents, in the layout from which it is fastest to store `operand`.
    #[inline]
    pub fn matrix_for(&self, operand: Operand<'_>) -> Result<Matrix<'_>> {
        let ([rows, cols], is_complex) = (operand.shape, operand.stored.is_complex());
        match self.has_matrix_per_lane() && operand.is_row_major() {
            true => self.allocate([cols, rows], is_complex).map(Matrix::t),
            false => self.allocate([rows, cols], is_complex),
        }
    }

    /// `operand` as a matrix, if kernels can use it where it is.
    #[inline]
    pub fn in_place<'a>(&'a self, operand: Operand<'a>) -> Option<Matrix<'a>> {
        assert_eq!(operand.count, self.items);
        let Items::Strided(item_stride) = operand.items else { return None };
        if self.has_matrix_per_lane() || !self.computes_in(operand.stored) {
            return None;
        }
        let in_bytes = |stride: isize| stride.wrapping_mul(operand.stored.bytes() as isize);
        let (data, strides) = (operand.start_of(0), operand.strides.map(in_bytes));
        let is_complex = operand.stored.is_complex();
        // SAFETY: a group is one item, and the operand's elements are valid and have the block's type.
        let matrix = unsafe {
            Matrix::new(self, data, operand.shape, strides, in_bytes(item_stride), is_complex)
        };
        Some(matrix.conj_if(operand.is_conjugated))
    }

    /// Overwrites `matrix` with `operand`.
    pub fn load_into(&self, matrix: Matrix<'_>, operand: Operand<'_>) -> Result {
        if let Some(given) = self.in_place(operand) {
            copy_triangle(matrix, given, operand.triangle.filter(|_| !given.is_row_major()));
            return Ok(());
        }
        self.transfer(Direction::Load, matrix, operand)?;
        if operand.is_conjugated {
            copy(matrix, matrix.conj_if(true));
        }
        Ok(())
    }

    /// Overwrites `operand` with `matrix`, unless the call has been interrupted. A real operand gets the real parts.
    pub fn store(&self, matrix: Matrix<'_>, operand: Operand<'_>) -> Result {
        check_interrupt()?;
        let matrix = if operand.stored.is_complex() { matrix } else { matrix.re() };
        let (matrix, operand) =
            (matrix.conj_if(operand.is_conjugated), operand.conj_if(operand.is_conjugated));
        match self.in_place(operand) {
            Some(target) => copy_triangle(target, matrix, operand.triangle),
            None => self.transfer(Direction::Store, matrix, operand)?,
        }
        Ok(())
    }

    fn computes_in(&self, stored: Stored) -> bool {
        match self.format.is_double {
            true => matches!(stored, Stored::F64 | Stored::C64),
            false => matches!(stored, Stored::F32 | Stored::C32),
        }
    }

    fn transfer(&self, direction: Direction, matrix: Matrix<'_>, operand: Operand<'_>) -> Result {
        assert!(std::ptr::eq(matrix.block(), self) && operand.count == self.items);
        assert!(
            matrix.shape() == operand.shape && matrix.is_complex() == operand.stored.is_complex()
        );
        if matrix.is_empty() {
            return Ok(());
        }
        let (matrix, operand) =
            if operand.is_row_major() { (matrix.t(), operand.t()) } else { (matrix, operand) };
        if !matrix.has_contiguous_columns() || matrix.is_conjugated {
            let _scope = self.scope();
            let staged = matrix.similar(matrix.shape())?;
            if direction == Direction::Store {
                copy(staged, matrix);
            }
            self.transfer(direction, staged, operand)?;
            if direction == Direction::Load {
                copy(matrix, staged);
            }
            return Ok(());
        }
        let is_vectorised = self.computes_in(operand.stored) && operand.has_contiguous_columns();
        match self.has_matrix_per_lane() && is_vectorised {
            true => lanes::transfer(direction, matrix.as_real(), &operand)?,
            false => convert::transfer(direction, matrix.as_real(), &operand),
        }
        Ok(())
    }
}
