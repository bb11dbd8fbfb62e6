//! Copying, filling and scaling matrices.

use num_complex::Complex64;

use crate::dispatch::{for_each_group, with_vector};
use crate::simd::{MAX_LANES, Number, Real, Single, transpose};
use crate::view::View;
use crate::{Matrix, Triangle};

/// Overwrites `to` with `from`. They may be the same matrix, or `from` may be its conjugate.
pub fn copy(to: Matrix<'_>, from: Matrix<'_>) {
    copy_triangle(to, from, None);
}

/// Copies only one `triangle`, if that is given.
pub(crate) fn copy_triangle(to: Matrix<'_>, from: Matrix<'_>, triangle: Option<Triangle>) {
    assert_eq!(to.shape(), from.shape());
    let is_same =
        (to.data, to.strides, to.is_conjugated) == (from.data, from.strides, from.is_conjugated);
    if to.is_empty() || (is_same && to.group_stride == from.group_stride) {
        return;
    }
    if to.is_row_major() {
        return copy_triangle(to.t(), from.t(), triangle.map(Triangle::flipped));
    }
    let is_transposing = to.has_contiguous_columns()
        && !from.has_contiguous_columns()
        && from.t().has_contiguous_columns();
    if is_transposing && triangle.is_none() && !to.is_complex() && !to.block().has_matrix_per_lane()
    {
        return with_vector!(to.block().format, V => {
            for_each_group!(@run V, to, [to, from] => copy_transposing::<V>(to, from))
        });
    }
    for_each_group!(N, [to, from] => copy_columns::<N>(to, from, triangle));
}

#[inline(always)]
fn copy_columns<N: Number>(to: View<'_, N>, from: View<'_, N>, triangle: Option<Triangle>) {
    for col in 0..to.cols() {
        let rows = Triangle::rows_of(triangle, col, to.rows());
        to.col(col).slice(rows.clone()).copy_from(from.col(col).slice(rows));
    }
}

/// Copies contiguous rows to contiguous columns, in square tiles that are transposed in registers.
#[inline(always)]
fn copy_transposing<V: Real<Vector = V>>(to: View<'_, Single<V>>, from: View<'_, Single<V>>) {
    for columns in from.row(0).spans() {
        for rows in to.col(0).spans() {
            let mut tile = [V::zeroed(); MAX_LANES];
            for (index, vector) in tile[..V::LANES].iter_mut().enumerate() {
                *vector = from.row(rows.clamped(index)).load(columns);
            }
            for (index, &vector) in transpose(tile)[..V::LANES].iter().enumerate() {
                if columns.clamped(index) == columns.clamped(0) + index {
                    to.col(columns.clamped(index)).store(rows, vector);
                }
            }
        }
    }
}

/// Sets every element to `value`.
pub fn fill(a: Matrix<'_>, value: impl Into<Complex64>) {
    fill_triangle(a, value.into(), None);
}

fn fill_triangle(a: Matrix<'_>, value: Complex64, triangle: Option<Triangle>) {
    #[inline(always)]
    fn kernel<N: Number>(a: View<'_, N>, value: Complex64, triangle: Option<Triangle>) {
        for col in 0..a.cols() {
            a.col(col)
                .slice(Triangle::rows_of(triangle, col, a.rows()))
                .fill(N::from_complex(value));
        }
    }
    if a.is_empty() {
        return;
    }
    if a.is_row_major() {
        return fill_triangle(a.t(), value, triangle.map(Triangle::flipped));
    }
    for_each_group!(N, [a] => kernel::<N>(a, value, triangle));
}

/// Sets the diagonal to one, and all other elements to zero.
pub fn set_identity(a: Matrix<'_>) {
    fill(a, 0.0);
    fill(a.diagonal(), 1.0);
}

/// What lies outside a triangle, as a triangle of a submatrix.
fn opposite(a: Matrix<'_>, triangle: Triangle) -> Matrix<'_> {
    match triangle {
        Triangle::Lower => a.part(.., a.cols().min(1)..),
        Triangle::Upper => a.part(a.rows().min(1).., ..),
    }
}

/// Sets all elements outside `triangle` to zero.
pub fn keep_triangle(a: Matrix<'_>, triangle: Triangle) {
    fill_triangle(opposite(a, triangle), Complex64::ZERO, Some(triangle.flipped()));
}

/// Completes a symmetric or Hermitian matrix from one `triangle`.
pub fn mirror(a: Matrix<'_>, triangle: Triangle, is_hermitian: bool) {
    /// Below this order, gathering a row costs less than dividing the matrix further.
    const MIN_SPLIT_ORDER: usize = 16;
    if a.rows() >= MIN_SPLIT_ORDER && !a.block().has_matrix_per_lane() {
        let a = if triangle == Triangle::Lower { a } else { a.t() };
        let [[first, above], [below, second]] = a.quadrants((a.rows() / 2).next_multiple_of(8));
        copy(above, below.t().conj_if(is_hermitian));
        return [first, second]
            .into_iter()
            .for_each(|it| mirror(it, Triangle::Lower, is_hermitian));
    }
    let reflection = opposite(a.t().conj_if(is_hermitian), triangle);
    copy_triangle(opposite(a, triangle), reflection, Some(triangle.flipped()));
    if is_hermitian {
        make_diagonal_real(a);
    }
}

/// Sets the imaginary parts of the diagonal to zero.
pub fn make_diagonal_real(a: Matrix<'_>) {
    if a.is_complex() {
        fill(a.diagonal().im(), 0.0);
    }
}

/// α or β of a BLAS routine. A real one scales each part separately, so that an infinity in one does not reach the other.
#[derive(Clone, Copy)]
pub(crate) struct Factor<N> {
    value: N,
    is_real: bool,
}

impl<N: Number> Factor<N> {
    #[inline(always)]
    pub(crate) fn new(value: Complex64) -> Self {
        Self { value: N::from_complex(value), is_real: value.im == 0.0 }
    }

    #[inline(always)]
    pub(crate) fn times(self, other: N) -> N {
        if N::IS_COMPLEX && self.is_real {
            other.scale(self.value.re())
        } else {
            other * self.value
        }
    }
}

/// Multiplies by `factor` as BLAS does, so that zero clears even a NaN.
pub fn scale(a: Matrix<'_>, factor: Complex64) {
    #[inline(always)]
    fn kernel<N: Number>(a: View<'_, N>, factor: Factor<N::Packet>) {
        for col in 0..a.cols() {
            for span in a.col(col).spans() {
                a.col(col).scatter(span, factor.times(a.col(col).gather(span)));
            }
        }
    }
    match factor {
        Complex64::ONE => {}
        Complex64::ZERO => fill(a, 0.0),
        _ if a.is_row_major() => scale(a.t(), factor),
        _ => for_each_group!(N, [a] => kernel::<N>(a, Factor::new(factor))),
    }
}
