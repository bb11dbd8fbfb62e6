//! Conversions between regions of any type and the matrices or the 64-bit integers that operators compute on.

use bytemuck::Pod;

use super::{Element, Region};
use crate::elementwise::copy;
use crate::simd::Primitive;
use crate::{Block, Items, Matrix, Operand, Result, Stored};

/// Evaluates `$body` with `$T` bound to the integer type that `$element` names. A float is taken as its bits.
macro_rules! with_integer {
    ($element:expr, $T:ident => $body:expr) => {
        with_integer!(@each $element, $T, $body,
            Element::I8 => i8, Element::U8 => u8, Element::I16 => i16, Element::I32 => i32, Element::I64 => i64,
            Element::U16 | Element::Float(Stored::F16 | Stored::BF16) => u16,
            Element::U32 | Element::Float(Stored::F32) => u32,
            Element::U64 | Element::Float(Stored::F64) => u64)
    };
    (@each $element:expr, $T:ident, $body:expr, $($pattern:pat => $type:ty),*) => {
        match $element {
            $($pattern => {
                type $T = $type;
                $body
            })*
            element => unreachable!("{element:?} can only be copied"),
        }
    };
}

pub(super) use with_integer;

/// Converts between regions of the same shape, whose columns are contiguous.
#[inline(always)]
fn convert<From: Pod, To>(to: Region<'_>, from: Region<'_>, convert: impl Fn(From) -> To) {
    to.zip([from; 3], |x: From, _: From, _: From| convert(x));
}

impl<'a> Region<'a> {
    fn of_matrix(matrix: Matrix<'a>) -> Self {
        let stored = if matrix.block().format.is_double { Stored::F64 } else { Stored::F32 };
        assert!(!matrix.is_complex() && matrix.block().items == 1);
        // SAFETY: these are the elements of the matrix.
        unsafe { Self::new(matrix.data, Element::Float(stored), matrix.shape(), matrix.strides) }
    }

    fn operand(self, stored: Stored) -> Operand<'a> {
        let strides = self.strides.map(|stride| stride >> stored.bytes().trailing_zeros());
        // SAFETY: these are the elements of the region.
        unsafe { Operand::new(self.data, stored, self.shape, strides, Items::Strided(0), 1) }
    }

    /// Its values in the arithmetic of `block`, with any strides. The result must not be written.
    pub fn to_matrix(self, block: &'a Block) -> Result<Matrix<'a>> {
        let mut distinct = self;
        for axis in [0, 1].into_iter().filter(|&axis| self.strides[axis] == 0) {
            distinct.shape[axis] = self.shape[axis].min(1);
        }
        let matrix = match distinct.is_row_major() {
            true => distinct.t().widened(block)?.t(),
            false => distinct.widened(block)?,
        };
        Ok(matrix.broadcast(self.shape))
    }

    fn widened(self, block: &'a Block) -> Result<Matrix<'a>> {
        if let Element::Float(stored) = self.element {
            return block.read(self.operand(stored));
        }
        let (matrix, from) = (block.matrix(self.shape)?, self.contiguous(block)?);
        let to = Self::of_matrix(matrix);
        with_integer!(self.element, T => match block.format.is_double {
            true => convert(to, from, |x: T| x as f64),
            false => convert(to, from, |x: T| x as f32),
        });
        Ok(matrix)
    }

    /// Overwrites it with `matrix`. An integer is truncated and clamped, and is zero for NaN.
    pub(super) fn store(self, matrix: Matrix<'_>) -> Result {
        let block = matrix.block();
        match self.element {
            // Halves are rounded by way of f32, as on every device.
            Element::Float(half @ (Stored::F16 | Stored::BF16)) if block.format.is_double => {
                let singles = Region::allocate(block, Element::Float(Stored::F32), self.shape)?;
                singles.store(matrix)?;
                return block.store(singles.to_matrix(block)?, self.operand(half));
            }
            _ if self.element == Region::of_matrix(matrix).element => {
                self.copy_reals_from(matrix);
                return Ok(());
            }
            Element::Float(stored) => return block.store(matrix, self.operand(stored)),
            _ => {}
        }
        let from = Region::of_matrix(matrix.contiguous()?);
        self.by_columns(block, |to| {
            with_integer!(self.element, T => match block.format.is_double {
                true => convert(to, from, |x: f64| x as T),
                false => convert(to, from, |x: f32| x as T),
            });
        })
    }

    /// Overwrites it with `matrix`, which has its type.
    fn copy_reals_from(self, matrix: Matrix<'_>) {
        let from = Region::of_matrix(matrix);
        // The axis along which a matrix of several rows and columns is contiguous.
        let contiguous = |it: Region<'_>| {
            it.strides
                .iter()
                .position(|&stride| stride == it.element.bytes() as isize)
                .filter(|_| it.shape[0] > 1 && it.shape[1] > 1)
        };
        match (contiguous(self), contiguous(from)) {
            (Some(first), Some(second)) if first != second => {
                // SAFETY: these are the elements of the region, which have the type of the block's matrices.
                let to = unsafe {
                    Matrix::new(matrix.block(), self.data, self.shape, self.strides, 0, false)
                };
                // This transposes them in registers.
                copy(to, matrix);
            }
            _ => self.copy_from(from),
        }
    }

    /// Lets `write` overwrite a region with contiguous columns, and copies that to this one unless they are the same.
    pub(super) fn by_columns(self, block: &Block, write: impl FnOnce(Region<'_>)) -> Result {
        let staged = match self.has_contiguous_columns() {
            true => self,
            false => Region::allocate(block, self.element, self.shape)?,
        };
        write(staged);
        if !self.has_contiguous_columns() {
            self.copy_from(staged);
        }
        Ok(())
    }

    /// # Safety
    /// `words` must be valid for the elements of `shape`, as long as the result is used.
    unsafe fn of_words(words: *mut i64, shape @ [rows, _]: [usize; 2]) -> Self {
        // SAFETY: the caller gives these elements.
        unsafe { Self::new(words.cast(), Element::I64, shape, [8, 8 * rows as isize]) }
    }

    /// Its elements column by column, each extended to 64 bits. A float is taken as its bits.
    // The cast is needed for all types but one.
    #[allow(clippy::unnecessary_cast)]
    pub fn to_words(self, block: &Block) -> Result<Vec<i64>> {
        let from = if self.shape[0] == 1 { self.t() } else { self }.contiguous(block)?;
        let len = from.shape[0] * from.shape[1];
        let bytes = len.saturating_mul(size_of::<i64>());
        let mut words =
            bytemuck::try_zeroed_vec(len).map_err(|()| crate::Error::OutOfMemory { bytes })?;
        // SAFETY: the vector has an element for each of the region's.
        let to = unsafe { Self::of_words(words.as_mut_ptr(), from.shape) };
        with_integer!(self.element, T => convert(to, from, |x: T| x as i64));
        Ok(words)
    }

    /// The inverse of [`to_words`](Self::to_words). It keeps the low bits of each word.
    pub(super) fn store_words(self, block: &Block, words: &[i64]) -> Result {
        assert_eq!(words.len(), self.shape[0] * self.shape[1]);
        // SAFETY: the slice has an element for each of the region's, and is only read.
        let from = unsafe { Self::of_words(words.as_ptr().cast_mut(), self.shape) };
        self.by_columns(
            block,
            |to| with_integer!(self.element, T => convert(to, from, |x: i64| x as T)),
        )
    }
}

impl Block {
    /// A new matrix of unspecified contents, in which no vector reaches from one column into the next. A load would
    /// otherwise have to wait for the partial store before it.
    pub fn padded_matrix(&self, [rows, cols]: [usize; 2]) -> Result<Matrix<'_>> {
        let padded = rows.next_multiple_of(self.format.vector_lanes());
        Ok(self.real_matrix([padded, cols])?.part(..rows, ..))
    }

    /// A new matrix whose element in each row and column is `element(row, col)`. It is called column by column.
    pub fn tabulate(
        &self,
        shape: [usize; 2],
        mut element: impl FnMut(usize, usize) -> f64,
    ) -> Result<Matrix<'_>> {
        #[inline(always)]
        fn fill<T: Primitive>(matrix: Matrix<'_>, mut element: impl FnMut(usize, usize) -> f64) {
            for col in 0..matrix.cols() {
                let column =
                    matrix.data.wrapping_offset(col as isize * matrix.strides[1]).cast::<T>();
                for row in 0..matrix.rows() {
                    // SAFETY: the new matrix has contiguous columns of `T`.
                    unsafe { column.add(row).write(T::of(element(row, col))) };
                }
            }
        }
        assert!(!self.has_matrix_per_lane() && self.items == 1);
        let matrix = self.padded_matrix(shape)?;
        match self.format.is_double {
            true => fill::<f64>(matrix, &mut element),
            false => fill::<f32>(matrix, &mut element),
        }
        Ok(matrix)
    }
}

impl Matrix<'_> {
    /// A copy of a real matrix, with contiguous columns.
    pub fn packed(self) -> Result<Self> {
        let packed = self.block().padded_matrix(self.shape())?;
        Region::of_matrix(packed).copy_reals_from(self);
        Ok(packed)
    }

    /// Itself if its columns are contiguous, and otherwise a copy whose columns are.
    pub fn contiguous(self) -> Result<Self> {
        if self.has_contiguous_columns() { Ok(self) } else { self.packed() }
    }
}
