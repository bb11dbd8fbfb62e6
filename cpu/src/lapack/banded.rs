//! LU with partial pivoting (`gbtf2`) and Cholesky (`pbtf2`) in LAPACK's band storage, and solves with their factors.

use super::should_stop;
use super::status::{Rule, Status, record};
use crate::Matrix;
use crate::dispatch::for_each_group;
use crate::simd::{Divisor, Mask, Number, Real, Truth};
use crate::view::View;

/// A square matrix in band storage.
#[derive(Clone, Copy)]
pub struct Band<'a> {
    /// It has a column for each of the matrix's, and a row for each diagonal.
    pub rows: Matrix<'a>,
    /// The row that has the main diagonal.
    pub diagonal: usize,
}

/// One group's band, indexed as the whole matrix or its transpose.
#[derive(Clone, Copy)]
struct Unpacked<'a, N> {
    rows: View<'a, N>,
    diagonal: usize,
    is_transposed: bool,
}

impl<'a, N: Number> Unpacked<'a, N> {
    #[inline(always)]
    fn new(rows: View<'a, N>, diagonal: usize, is_transposed: bool) -> Self {
        Self { rows, diagonal, is_transposed }
    }

    #[inline(always)]
    fn t(self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self }
    }

    #[inline(always)]
    fn order(self) -> usize {
        self.rows.cols()
    }

    #[inline(always)]
    fn place(self, i: usize, j: usize) -> [usize; 2] {
        if self.is_transposed { [self.diagonal + j - i, i] } else { [self.diagonal + i - j, j] }
    }

    #[inline(always)]
    fn get(self, i: usize, j: usize) -> N {
        let [row, col] = self.place(i, j);
        self.rows.get(row, col)
    }

    #[inline(always)]
    fn set(self, i: usize, j: usize, value: N) {
        let [row, col] = self.place(i, j);
        self.rows.set(row, col, value);
    }

    /// `tbsv` with the triangle that has `width` diagonals beside the main one, or with its conjugate.
    #[inline(always)]
    fn substitute(self, width: usize, is_lower: bool, is_conjugated: bool, b: View<'_, N>) {
        for step in 0..self.order() {
            let k = if is_lower { step } else { self.order() - 1 - step };
            let divisor = Divisor::new(self.get(k, k).conj_if(is_conjugated));
            for col in 0..b.cols() {
                let mut sum = b.get(k, col);
                for distance in (1..width.min(step) + 1).rev() {
                    let other = if is_lower { k - distance } else { k + distance };
                    sum = sum
                        .sub_product(self.get(k, other).conj_if(is_conjugated), b.get(other, col));
                }
                b.set(k, col, divisor.divide(sum));
            }
        }
    }
}

impl Band<'_> {
    fn order(self) -> usize {
        self.rows.cols()
    }

    fn subdiagonals(self) -> usize {
        self.rows.rows() - 1 - self.diagonal
    }

    /// Records the first diagonal element that violates `rule`, or whose pivot is out of range.
    pub fn check_diagonal(self, status: Status<'_>, rule: Rule, pivots: Option<Matrix<'_>>) {
        let diagonal = self.rows.part(self.diagonal..=self.diagonal, ..).t();
        status.check_diagonal(diagonal.broadcast([self.order(); 2]), rule, pivots);
    }

    /// Overwrites it with its LU factors. Its first rows, as many as it has subdiagonals, take the fill-in. It records the
    /// first unusable pivot, or else a factor that is not finite.
    pub fn lu(self, pivots: Matrix<'_>, status: Status<'_>) {
        let (Self { rows, diagonal }, below, status) = (self, self.subdiagonals(), status.0);
        for_each_group!(N, [rows, pivots, status] => {
            eliminate::<N>(Unpacked::new(rows, diagonal, false), below, pivots, status);
        });
    }

    /// Overwrites B with A⁻¹·B, or with A⁻ᵀ·B if `is_transposed`, where this has the LU factors of A.
    pub fn solve_lu(self, pivots: Matrix<'_>, is_transposed: bool, b: Matrix<'_>) {
        let (Self { rows, diagonal }, below) = (self, self.subdiagonals());
        for_each_group!(N, [rows, pivots, b] => {
            let factors = Unpacked::<N>::new(rows, diagonal, false);
            if is_transposed {
                factors.t().substitute(diagonal, true, false, b);
            }
            apply_eliminations(factors, below, pivots, is_transposed, b);
            if !is_transposed {
                factors.substitute(diagonal, false, false, b);
            }
        });
    }

    /// Overwrites the one triangle that it has with the Cholesky factor. A pivot that is not positive is left as it is.
    pub fn cholesky(self) {
        let (Self { rows, diagonal }, width) = (self, self.rows.rows() - 1);
        // The transpose of a Hermitian matrix has the lower factor Uᵀ.
        for_each_group!(N, [rows] => factor_definite::<N>(Unpacked::new(rows, diagonal, diagonal > 0), width));
    }

    /// Overwrites B with A⁻¹·B, where this has the Cholesky factor of A.
    pub fn solve_cholesky(self, b: Matrix<'_>) {
        let (Self { rows, diagonal }, width) = (self, self.rows.rows() - 1);
        for_each_group!(N, [rows, b] => {
            let l = Unpacked::<N>::new(rows, diagonal, diagonal > 0);
            l.substitute(width, true, diagonal > 0, b);
            l.t().substitute(width, false, diagonal == 0, b);
        });
    }
}

#[inline(always)]
fn eliminate<N: Number>(
    a: Unpacked<'_, N>,
    below: usize,
    pivots: View<'_, N::Real>,
    status: View<'_, N::Real>,
) {
    let (order, above, mut are_finite) = (a.order(), a.diagonal, !Mask::<N>::NONE);
    for j in 0..order {
        for row in above.saturating_sub(j)..below {
            a.rows.set(row, j, N::zero());
        }
    }
    for k in (0..order).take_while(|_| !should_stop(below)) {
        let (bottom, right) = (order.min(k + below + 1), order.min(k + above + 1));
        let (mut largest, mut row) = (a.get(k, k).abs1(), N::Real::from_index(k));
        for i in k + 1..bottom {
            // This counts NaN as the largest, so that the status reports it.
            let larger = largest.max_bits(a.get(i, k).abs1());
            (largest, row) =
                (larger, Real::blend(larger.same_bits(largest), row, Real::from_index(i)));
        }
        pivots.set(k, 0, row);
        for i in k + 1..bottom {
            let is_pivot = row.same_bits(Real::from_index(i));
            for j in k..if is_pivot.any() { right } else { k } {
                let (own, other) = (a.get(k, j), a.get(i, j));
                a.set(k, j, N::select(is_pivot, other, own));
                a.set(i, j, N::select(is_pivot, own, other));
            }
        }
        let pivot = a.get(k, k);
        record(status, !Rule::Invertible.holds(pivot), k + 1);
        let divisor = Divisor::new(N::select(pivot.is_zero(), N::one(), pivot));
        for i in k + 1..bottom {
            a.set(i, k, divisor.divide(a.get(i, k)));
        }
        for j in k + 1..right {
            let factor = a.get(k, j);
            are_finite = are_finite & factor.is_finite();
            for i in k + 1..bottom {
                a.set(i, j, a.get(i, j).sub_product(a.get(i, k), factor));
            }
        }
    }
    record(status, !are_finite, order + 1);
}

/// Applies the interchanges and eliminations to B, or their transposes in reverse order.
#[inline(always)]
fn apply_eliminations<N: Number>(
    l: Unpacked<'_, N>,
    below: usize,
    pivots: View<'_, N::Real>,
    is_transposed: bool,
    b: View<'_, N>,
) {
    for step in 0..l.order() {
        let k = if is_transposed { l.order() - 1 - step } else { step };
        let (rows, pivot) = (k + 1..l.order().min(k + below + 1), pivots.get(k, 0));
        for col in 0..b.cols() {
            let mut own = b.get(k, col);
            for i in rows.clone().filter(|_| is_transposed) {
                own = own.sub_product(l.get(i, k), b.get(i, col));
            }
            for i in rows.clone() {
                let (is_pivot, other) = (pivot.same_bits(Real::from_index(i)), b.get(i, col));
                b.set(i, col, N::select(is_pivot, own, other));
                own = N::select(is_pivot, other, own);
            }
            b.set(k, col, own);
            for i in rows.clone().filter(|_| !is_transposed) {
                b.set(i, col, b.get(i, col).sub_product(l.get(i, k), own));
            }
        }
    }
}

#[inline(always)]
fn factor_definite<N: Number>(a: Unpacked<'_, N>, width: usize) {
    for k in (0..a.order()).take_while(|_| !should_stop(width)) {
        let (end, pivot) = (a.order().min(k + width + 1), a.get(k, k).re());
        let (root, is_positive) = (pivot.sqrt(), N::Real::zero().less(pivot));
        a.set(k, k, N::from_real(Real::blend(is_positive, root, pivot)));
        let inverse = N::Real::one() / root;
        for i in k + 1..end {
            a.set(i, k, a.get(i, k).scale(inverse));
        }
        for j in k + 1..end {
            for i in j..end {
                a.set(i, j, a.get(i, j).sub_product(a.get(i, k), a.get(j, k).conj()));
            }
        }
    }
}
