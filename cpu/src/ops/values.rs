//! Chains of elementwise functions on a tile, which reuse one matrix of scratch memory.

use super::map::map;
use super::reduce::reduce;
use super::{Function, Input, Reduction};
use crate::{Matrix, Result};

/// A real matrix that is being computed on. Its first function copies it, unless it may be overwritten.
pub struct Values<'a> {
    matrix: Matrix<'a>,
    is_writable: bool,
}

impl<'a> Values<'a> {
    /// It leaves `matrix` unchanged.
    pub fn of(matrix: Matrix<'a>) -> Self {
        Self { matrix, is_writable: false }
    }

    /// It overwrites `matrix`, if that has contiguous columns.
    pub fn in_place(matrix: Matrix<'a>) -> Self {
        Self { matrix, is_writable: matrix.has_contiguous_columns() }
    }

    /// The values so far.
    pub fn matrix(&self) -> Matrix<'a> {
        self.matrix
    }

    /// The same values with contiguous columns, so that they need not be gathered each time that they are read.
    pub fn contiguous(self) -> Result<Self> {
        if self.matrix.has_contiguous_columns() {
            Ok(self)
        } else {
            self.matrix.packed().map(Self::in_place)
        }
    }

    /// Replaces the values with `function` of the `inputs`.
    pub fn map(self, function: Function, inputs: &[Input<'_>]) -> Result<Self> {
        let own = self.matrix;
        let result = if self.is_writable { own } else { own.block().padded_matrix(own.shape())? };
        map(result, function, inputs, own).map(|()| Self::in_place(result))
    }

    /// Multiplies by `factor`, and adds `addend`.
    pub fn mul_add<'b>(
        self,
        factor: impl Into<Input<'b>>,
        addend: impl Into<Input<'b>>,
    ) -> Result<Self> {
        self.map(Function::MulAdd, &[Input::Own, factor.into(), addend.into()])
    }

    /// Subtracts `shift`, and multiplies by `factor`.
    pub fn sub_mul<'b>(
        self,
        shift: impl Into<Input<'b>>,
        factor: impl Into<Input<'b>>,
    ) -> Result<Self> {
        self.map(Function::SubMul, &[Input::Own, shift.into(), factor.into()])
    }

    /// Adds `factor` times `other`.
    pub fn add_product<'b>(
        self,
        factor: impl Into<Input<'b>>,
        other: impl Into<Input<'b>>,
    ) -> Result<Self> {
        self.map(Function::MulAdd, &[factor.into(), other.into(), Input::Own])
    }

    /// Adds `other`.
    pub fn plus<'b>(self, other: impl Into<Input<'b>>) -> Result<Self> {
        self.mul_add(1.0, other)
    }

    /// Multiplies by `factor`.
    pub fn times<'b>(self, factor: impl Into<Input<'b>>) -> Result<Self> {
        match factor.into() {
            Input::Constant(1.0) => Ok(self),
            // Adding −0 changes nothing, not even the sign of a zero.
            factor => self.mul_add(factor, -0.0),
        }
    }

    /// Replaces the values with `other` wherever `keep` is zero.
    pub fn keep_where(self, keep: Matrix<'_>, other: f64) -> Result<Self> {
        self.map(Function::Select, &[keep.into(), Input::Own, other.into()])
    }

    /// The `reduction` of each column, with `other` as its second argument.
    pub fn reduce<'b>(
        &self,
        reduction: Reduction,
        other: impl Into<Input<'b>>,
    ) -> Result<Vec<f64>> {
        reduce(reduction, self.matrix, other.into())
    }

    /// The sum of each column.
    pub fn sums(&self) -> Result<Vec<f64>> {
        self.reduce(Reduction::Dot, 1.0)
    }
}
