//! The factorisation A = L·D·Lᵀ or L·D·Lᴴ with Bunch and Kaufman's diagonal pivoting (`sytf2`, `hetf2`), and solves with
//! it (`sytrs`, `hetrs`).
//!
//! D has blocks of one and two rows. A lane that takes a block of two rows does nothing in the next step.

use bytemuck::Zeroable;

use super::lu::find_pivot;
use super::should_stop;
use super::status::{Rule, Status, record};
use crate::Matrix;
use crate::dispatch::for_each_group;
use crate::simd::{Divisor, Mask, Number, Real, Truth};
use crate::view::{Line, View};

/// (1 + √17) / 8, which minimises the bound on the growth of the elements.
const PIVOT_THRESHOLD: f64 = 0.640_388_203_202_207_6;

/// A matrix or its factors in a lower triangle, with its pivots as real numbers in LAPACK's form.
#[derive(Clone, Copy)]
pub struct Indefinite<'a> {
    /// The square matrix.
    pub a: Matrix<'a>,
    /// A column.
    pub pivots: Matrix<'a>,
    /// Whether the mirror image of an element is its conjugate.
    pub is_hermitian: bool,
    /// Whether this is an upper triangle in reverse order. The pivots and the status then count from the last row.
    pub is_reversed: bool,
}

impl Indefinite<'_> {
    /// Overwrites A with its factors, and sets the pivots.
    pub fn factor(self) {
        let Self { a, pivots, is_hermitian, is_reversed } = self;
        for_each_group!(N, [a, pivots] => Group::<N> { a, pivots: pivots.col(0), is_hermitian, is_reversed }.factor());
    }

    /// Records the first block of D that is singular or not finite, or whose pivots are not valid.
    pub fn check(self, status: Status<'_>) {
        let (Self { a, pivots, is_hermitian, is_reversed }, status) = (self, status.0);
        for_each_group!(N, [a, pivots, status] => Group::<N> { a, pivots: pivots.col(0), is_hermitian, is_reversed }.check(status));
    }

    /// Overwrites B with A⁻¹·B, using the factors.
    pub fn solve(self, b: Matrix<'_>) {
        let Self { a, pivots, is_hermitian, is_reversed } = self;
        for_each_group!(N, [a, pivots, b] => Group::<N> { a, pivots: pivots.col(0), is_hermitian, is_reversed }.solve(b));
    }
}

#[derive(Clone, Copy)]
struct Group<'a, N: Number> {
    a: View<'a, N>,
    pivots: Line<'a, N::Real>,
    is_hermitian: bool,
    is_reversed: bool,
}

/// The inverse of a block of D, whose elements are divided by those beside its diagonal so that none overflows.
struct Inverse<N: Number> {
    is_pair: Mask<N>,
    /// The block's only element, or the one above its diagonal.
    above: Divisor<N>,
    below: Divisor<N>,
    diagonal: [N; 2],
    determinant: Divisor<N>,
}

impl<N: Number> Inverse<N> {
    /// For a block of one row, the second result is zero.
    #[inline(always)]
    fn times(&self, [x, y]: [N; 2]) -> [N; 2] {
        let (upper, lower, [first, second]) =
            (self.above.divide(x), self.below.divide(y), self.diagonal);
        [
            N::select(self.is_pair, self.determinant.divide(second.mul_add(upper, -lower)), upper),
            N::select(
                self.is_pair,
                self.determinant.divide(first.mul_add(lower, -upper)),
                N::zero(),
            ),
        ]
    }
}

impl<N: Number> Group<'_, N> {
    #[inline(always)]
    fn mirrored(self, value: N) -> N {
        value.conj_if(self.is_hermitian)
    }

    #[inline(always)]
    fn get(self, i: usize, j: usize) -> N {
        let stored = self.a.get(i.max(j), i.min(j));
        if self.is_hermitian && i == j {
            N::from_real(stored.re())
        } else {
            stored.conj_if(self.is_hermitian && i < j)
        }
    }

    #[inline(always)]
    fn set(self, i: usize, j: usize, value: N) {
        self.a.set(i.max(j), i.min(j), value.conj_if(self.is_hermitian && i < j));
    }

    /// How the caller counts row k, from one.
    #[inline(always)]
    fn number_of(self, k: usize) -> usize {
        if self.is_reversed { self.a.rows() - k } else { k + 1 }
    }

    /// The row after k, or k itself if there is none.
    #[inline(always)]
    fn after(self, k: usize) -> usize {
        (k + 1).min(self.a.rows() - 1)
    }

    #[inline(always)]
    fn inverse_at(self, k: usize, is_pair: Mask<N>) -> Inverse<N> {
        let (next, own) = (self.after(k), self.get(k, k));
        // Only a column of zeros has a zero pivot.
        let single = N::select(own.is_zero(), N::one(), own);
        let above = Divisor::new(N::select(is_pair, self.get(k, next), single));
        let below = Divisor::new(N::select(is_pair, self.get(next, k), N::one()));
        let diagonal = [above.divide(own), below.divide(self.get(next, next))];
        let determinant = N::select(is_pair, diagonal[0].mul_add(diagonal[1], -N::one()), N::one());
        Inverse { is_pair, above, below, diagonal, determinant: Divisor::new(determinant) }
    }

    /// Swaps rows and columns `own` and `other` of the trailing submatrix that starts at row k, in these `lanes`.
    #[inline(always)]
    fn swap(self, lanes: Mask<N>, k: usize, own: usize, other: usize) {
        for i in (k..self.a.rows()).filter(|&i| i != other) {
            let moved = if i == own { other } else { i };
            let (here, there) = (self.get(i, own), self.get(moved, other));
            self.set(i, own, N::select(lanes, there, here));
            self.set(moved, other, N::select(lanes, here, there));
        }
        let between = self.get(other, own);
        self.set(other, own, N::select(lanes, self.mirrored(between), between));
    }

    /// Chooses the block at row k in the lanes that `act`, and brings it there. It returns the lanes where it has two rows.
    #[inline(always)]
    fn pivot(self, k: usize, acts: Mask<N>) -> Mask<N> {
        let (order, threshold) = (self.a.rows(), N::Real::constant(PIVOT_THRESHOLD));
        let (mut is_pair, mut stored) =
            (Mask::<N>::NONE, N::Real::constant(self.number_of(k) as f64));
        let (own, candidate) = (self.get(k, k).abs1(), find_pivot(self.a.col(k), self.after(k)));
        for row in k + 1..order {
            let in_column = self.get(row, k).abs1();
            let lanes =
                acts & candidate.same_bits(Real::from_index(row)) & own.less(threshold * in_column);
            if !lanes.any() {
                continue;
            }
            let mut in_row = in_column;
            for j in (k + 1..order).filter(|&j| j != row) {
                in_row = in_row.max_bits(self.get(row, j).abs1());
            }
            let moves = lanes & !(threshold * in_column * (in_column / in_row)).less(own);
            let pairs = moves & self.get(row, row).abs1().less(threshold * in_row);
            for (lanes, own) in [(moves & !pairs, k), (pairs, k + 1)] {
                if lanes.any() && own != row {
                    self.swap(lanes, k, own, row);
                }
            }
            let number = N::Real::constant(self.number_of(row) as f64);
            (is_pair, stored) =
                (is_pair | pairs, Real::blend(moves, Real::blend(pairs, -number, number), stored));
        }
        self.pivots.set(k, Real::blend(acts, stored, self.pivots.get(k.saturating_sub(1))));
        is_pair
    }

    #[inline(always)]
    fn factor(self) {
        let (Self { a, .. }, mut is_pair) = (self, Mask::<N>::NONE);
        // With several lanes no step is skipped, so that even the signs of zeros do not depend on the others.
        let is_masked = N::Real::LANES > 1;
        for k in (0..a.rows()).take_while(|_| !should_stop(a.rows())) {
            let acts = !is_pair;
            is_pair = self.pivot(k, acts);
            a.set(k, k, self.get(k, k));
            let (inverse, next) = (self.inverse_at(k, is_pair), self.after(k));
            for j in (k + 1..a.rows()).filter(|_| is_masked || acts.any()) {
                let (given, updates) =
                    ([a.get(j, k), a.get(j, next)], if j == next { acts & !is_pair } else { acts });
                let [x, y] = inverse.times([self.mirrored(given[0]), self.mirrored(given[1])]);
                a.col(j).from(j).sub_multiple(a.col(k).from(j), N::select(updates, x, N::zero()));
                a.set(j, k, N::select(updates, self.mirrored(x), given[0]));
                if j > next && (is_masked || is_pair.any()) {
                    a.col(j).from(j).sub_multiple(a.col(next).from(j), y);
                    a.set(j, next, N::select(is_pair, self.mirrored(y), given[1]));
                }
            }
        }
    }

    #[inline(always)]
    fn check(self, status: View<'_, N::Real>) {
        let (order, zero, mut is_pair) = (self.a.rows(), N::Real::zeroed(), Mask::<N>::NONE);
        for k in 0..order {
            let (acts, pivot, next) = (!is_pair, self.pivots.get(k), self.after(k));
            is_pair = acts & pivot.less(zero);
            let is_in_range =
                !pivot.is_zero() & pivot.abs().less(Real::constant(order as f64 + 1.0));
            let are_finite = self.get(k, k).is_finite() & self.get(next, next).is_finite();
            let is_block = pivot.equals(self.pivots.get(next))
                & Rule::Invertible.holds(self.get(next, k))
                & are_finite;
            let is_usable = (if next > k { is_pair & is_block } else { Mask::<N>::NONE })
                | (!is_pair & Rule::Invertible.holds(self.get(k, k)));
            record(status, acts & !(is_in_range & is_usable), self.number_of(k));
        }
    }

    /// Swaps row k of B with its pivot's row, in these `lanes`.
    #[inline(always)]
    fn interchange(self, lanes: Mask<N>, k: usize, b: View<'_, N>) {
        let pivot = self.pivots.get(k).abs();
        for row in 0..b.rows() {
            let swaps = lanes & pivot.equals(Real::constant(self.number_of(row) as f64));
            for col in 0..if swaps.any() { b.cols() } else { 0 } {
                let (own, other) = (b.get(k, col), b.get(row, col));
                b.set(k, col, N::select(swaps, other, own));
                b.set(row, col, N::select(swaps, own, other));
            }
        }
    }

    #[inline(always)]
    fn solve(self, b: View<'_, N>) {
        let (Self { a, pivots, .. }, zero, mut is_pair) =
            (self, N::Real::zeroed(), Mask::<N>::NONE);
        for k in (0..a.rows()).take_while(|_| !should_stop(a.rows())) {
            let (acts, next) = (!is_pair, self.after(k));
            is_pair = acts & pivots.get(k).less(zero);
            self.interchange(acts & !is_pair, k, b);
            self.interchange(is_pair, next, b);
            let inverse = self.inverse_at(k, is_pair);
            for col in 0..b.cols() {
                let (x, given) = (b.col(col), [b.get(k, col), b.get(next, col)]);
                let [first, second] = inverse.times(given);
                x.from(k + 1)
                    .sub_multiple(a.col(k).from(k + 1), N::select(acts, given[0], N::zero()));
                x.from(next + 1).sub_multiple(
                    a.col(next).from(next + 1),
                    N::select(is_pair, given[1], N::zero()),
                );
                x.set(next, N::select(is_pair, second, x.get(next)));
                x.set(k, N::select(acts, first, given[0]));
            }
        }
        // Going upwards, the first row of a block of two comes last, and its interchange is that of the row below.
        let mut is_first = Mask::<N>::NONE;
        for k in (0..a.rows()).rev().take_while(|_| !should_stop(a.rows())) {
            let next = self.after(k);
            for col in 0..b.cols() {
                let mut sum = b.get(k, col);
                for i in k + 1..a.rows() {
                    let element = if i == next {
                        N::select(is_first, N::zero(), a.get(i, k))
                    } else {
                        a.get(i, k)
                    };
                    sum = sum.sub_product(self.mirrored(element), b.get(i, col));
                }
                b.set(k, col, sum);
            }
            let is_in_pair = pivots.get(k).less(zero);
            self.interchange(!is_in_pair, k, b);
            self.interchange(is_first, next, b);
            is_first = is_in_pair & !is_first;
        }
    }
}
