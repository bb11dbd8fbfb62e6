//! Implicit QR with Wilkinson's shift on a real tridiagonal (`steqr`) or bidiagonal (`bdsqr`) matrix.
//!
//! In each sweep, every lane chases a bulge down its own last unreduced block. In the other rows it gets the identity
//! for a rotation, which can change only the sign of a zero. No decision depends on such a sign, and the results'
//! zeros are made positive, so a lane's bits do not depend on what the others are doing.

use super::permute::swap_row;
use super::status::{Status, record};
use crate::dispatch::for_each_group;
use crate::simd::{Number, Real, Truth};
use crate::view::{Line, View};
use crate::{Matrix, Result};

/// The iteration limit for each value, as in LAPACK. About two sweeps are typical.
const MAX_SWEEPS: usize = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Tridiagonal,
    Bidiagonal,
}

/// A real matrix with the diagonal `d` and the superdiagonal `e`, whose last element is zero, and the vectors in which
/// rotations accumulate. Vectors that are not wanted have no rows. A tridiagonal matrix has only `right` ones.
#[derive(Clone, Copy)]
pub(super) struct Band<'a> {
    pub(super) form: Form,
    pub(super) d: Matrix<'a>,
    pub(super) e: Matrix<'a>,
    pub(super) left: Matrix<'a>,
    pub(super) right: Matrix<'a>,
}

impl Band<'_> {
    /// Overwrites `d` with the values, in no order. It records a failure for an item that does not converge.
    pub(super) fn iterate(self, status: Status<'_>) -> Result {
        let Self { form, d, e, left, right } = self;
        let (_scope, status) = (d.block().scope(), status.0);
        let work = d.similar([d.rows(), 2])?;
        for_each_group!(real R, [d, e, left, right, work, status] => {
            let (d, e, is_active) = (d.col(0), e.col(0), work.col(0));
            Iteration::<R> { d, e, is_active, left, right }.run(form, work.col(1), status);
        });
        Ok(())
    }

    /// Sorts eigenvalues into ascending order and singular values into descending order, along with their vectors.
    pub(super) fn sort(self) {
        let Self { form, d, left, right, .. } = self;
        for_each_group!(real R, [d, left, right] => selection_sort::<R>(form, d, [left, right]));
    }
}

#[inline(always)]
fn selection_sort<R: Real>(form: Form, values: View<'_, R>, [left, right]: [View<'_, R>; 2]) {
    let sign = R::constant(if form == Form::Tridiagonal { 1.0 } else { -1.0 });
    for k in 0..values.rows().saturating_sub(1) {
        let (mut least, mut position) = (values.get(k, 0) * sign, R::from_index(k));
        for row in k + 1..values.rows() {
            let key = values.get(row, 0) * sign;
            position = R::blend(key.less(least), R::from_index(row), position);
            least = R::blend(key.less(least), key, least);
        }
        for rows in [values, left.t(), right.t()] {
            if rows.cols() > 0 {
                swap_row(rows, k, position);
            }
        }
    }
}

/// A Givens rotation.
#[derive(Clone, Copy)]
struct Givens<R> {
    cos: R,
    sin: R,
}

impl<R: Real> Givens<R> {
    /// The rotation that maps (x, y) to (length, 0), and that length. It is the identity in the lanes that are not
    /// `active`, and where both are too small to square, and thus negligible in a block whose norm is near one.
    #[inline(always)]
    fn new(x: R, y: R, active: R::Mask) -> (Self, R) {
        let squares = x.fma(x, y * y);
        let rotates = active & (R::min_positive() / R::epsilon()).less(squares);
        let length = squares.sqrt();
        let (cos, sin) =
            (R::blend(rotates, x / length, R::one()), R::blend(rotates, y / length, R::zero()));
        (Self { cos, sin }, R::blend(rotates, length, x))
    }

    #[inline(always)]
    fn apply(self, x: R, y: R) -> (R, R) {
        (x.fma(self.cos, y * self.sin), y.fma(self.cos, -(x * self.sin)))
    }

    /// Rotates columns `k` and `k + 1`.
    #[inline(always)]
    fn accumulate(self, vectors: View<'_, R>, k: usize) {
        if vectors.rows() == 0 {
            return;
        }
        let [first, second] = vectors.columns(k);
        let rotation = Givens { cos: self.cos.broadcast(), sin: self.sin.broadcast() };
        for span in first.spans() {
            let (x, y) = rotation.apply(first.load(span), second.load(span));
            first.store(span, x);
            second.store(span, y);
        }
    }
}

/// The eigenvalue of [a b; b c] that is nearer c.
#[inline(always)]
fn wilkinson_shift<R: Real>(a: R, b: R, c: R) -> R {
    let half = (a - c) * R::constant(0.5);
    let root = half.fma(half, b * b).sqrt();
    c - b * b / (half + R::blend(half.less(R::zero()), -root, root))
}

/// The deflation test, for a block whose largest element is near one. NaN counts as negligible, which ends its sweeps.
#[inline(always)]
fn is_negligible<R: Real>(element: R) -> R::Mask {
    !(R::epsilon() * R::constant(2.0)).less(element.abs())
}

/// What each lane's last unreduced block is like.
struct Unreduced<R: Real> {
    exists: R::Mask,
    /// Whether a diagonal element is negligible.
    is_singular: R::Mask,
    /// Its last two diagonal elements, with the one beside the diagonal between them.
    corner: [R; 3],
}

#[derive(Clone, Copy)]
struct Iteration<'a, R> {
    d: Line<'a, R>,
    e: Line<'a, R>,
    /// One for each element of `e` that is in its lane's last unreduced block, and zero for the others.
    is_active: Line<'a, R>,
    left: View<'a, R>,
    right: View<'a, R>,
}

impl<R: Real> Iteration<'_, R> {
    #[inline(always)]
    fn run(self, form: Form, scales: Line<'_, R>, status: View<'_, R>) {
        let Self { d, e, left, right, .. } = self;
        self.equilibrate(scales);
        let (mut end, mut sweeps_left) = (d.len() - 1, MAX_SWEEPS * d.len());
        loop {
            while end > 0 && !(!is_negligible(e.get(end - 1))).any() {
                end -= 1;
            }
            if end == 0 {
                break;
            }
            let Unreduced { exists, is_singular, corner: [a, b, c] } = self.find_unreduced(end);
            if sweeps_left == 0 {
                record(status, exists, d.len());
                break;
            }
            sweeps_left -= 1;
            if form == Form::Tridiagonal {
                self.sweep_tridiagonal(end, wilkinson_shift(a, b, c));
                continue;
            }
            self.sweep_bidiagonal(
                end,
                !is_singular,
                wilkinson_shift(a.fma(a, b * b), b * c, c * c),
            );
            if is_singular.any() {
                self.sweep_without_shift(end, is_singular);
            }
        }
        for k in 0..d.len() {
            let is_flipped =
                if form == Form::Bidiagonal { d.get(k).less(R::zero()) } else { Truth::NONE };
            let sign = R::blend(is_flipped, -R::one(), R::one());
            d.set(k, d.get(k) * sign * scales.get(k).reciprocal_of_power() + R::zero());
            for (vectors, sign) in [(left, R::one()), (right, sign)] {
                if vectors.rows() > 0 {
                    let column = vectors.col(k);
                    for span in column.spans() {
                        column.store(span, column.load(span).fma(sign.broadcast(), Number::zero()));
                    }
                }
            }
        }
    }

    /// Scales the blocks between exact zeros independently, so that a small block keeps its accuracy.
    #[inline(always)]
    fn equilibrate(self, scales: Line<'_, R>) {
        let (Self { d, e, .. }, mut largest) = (self, R::zero());
        for k in 0..d.len() {
            largest = largest.max_bits(d.get(k).abs()).max_bits(e.get(k).abs());
            scales.set(k, largest);
            largest = R::blend(e.get(k).is_zero(), R::zero(), largest);
        }
        for k in (0..d.len()).rev() {
            largest = R::blend(e.get(k).is_zero(), scales.get(k), largest);
            scales.set(k, largest.unit_scale());
            d.set(k, d.get(k) * scales.get(k));
            e.set(k, e.get(k) * scales.get(k));
        }
    }

    /// Sets `is_active`. In every lane, the elements of `e` from `end` on must be negligible.
    #[inline(always)]
    fn find_unreduced(self, end: usize) -> Unreduced<R> {
        let (Self { d, e, is_active, .. }, mut active) = (self, R::Mask::NONE);
        let mut block = Unreduced { exists: active, is_singular: active, corner: [R::one(); 3] };
        is_active.set(end, R::zero());
        for k in (0..end).rev() {
            let (is_coupled, here) = (!is_negligible(e.get(k)), [d.get(k), e.get(k), d.get(k + 1)]);
            let is_last = is_coupled & !block.exists;
            for (kept, element) in block.corner.iter_mut().zip(here) {
                *kept = R::blend(is_last, element, *kept);
            }
            active = is_last | (active & is_coupled);
            block.exists = block.exists | is_last;
            block.is_singular =
                block.is_singular | (active & (is_negligible(here[0]) | is_negligible(here[2])));
            is_active.set(k, R::blend(active, R::one(), R::zero()));
        }
        block
    }

    #[inline(always)]
    fn active_at(self, k: usize) -> R::Mask {
        R::zero().less(self.is_active.get(k))
    }

    /// Sets the element of `e` above row `k`, in the lanes whose bulge has come from there.
    #[inline(always)]
    fn set_previous(self, k: usize, continues: R::Mask, value: R) {
        if k > 0 {
            self.e.set(k - 1, R::blend(continues, value, self.e.get(k - 1)));
        }
    }

    /// Rotates the element of `e` below row `k` if it is in the block, and returns the new bulge.
    #[inline(always)]
    fn push_bulge(self, k: usize, rotation: Givens<R>) -> R {
        let below = self.e.get(k + 1);
        self.e.set(k + 1, R::blend(self.active_at(k + 1), below * rotation.cos, below));
        below * rotation.sin
    }

    #[inline(always)]
    fn sweep_tridiagonal(self, end: usize, shift: R) {
        let Self { d, e, right, .. } = self;
        let (mut x, mut bulge, mut active) = (R::one(), R::zero(), R::Mask::NONE);
        for k in 0..end {
            let continues = active & self.active_at(k);
            active = self.active_at(k);
            if !active.any() {
                continue;
            }
            let (above, beside, below) = (d.get(k), e.get(k), d.get(k + 1));
            let (rotation, length) = Givens::new(
                R::blend(continues, x, above - shift),
                R::blend(continues, bulge, beside),
                active,
            );
            self.set_previous(k, continues, length);
            let Givens { cos, sin } = rotation;
            let mixed = sin.fma(below - above, cos * (beside + beside));
            d.set(k, sin.fma(mixed, above));
            d.set(k + 1, below.sub_product(sin, mixed));
            x = cos.fma(mixed, -beside);
            e.set(k, x);
            bulge = self.push_bulge(k, rotation);
            rotation.accumulate(right, k);
        }
    }

    /// A Golub–Kahan step in the given `lanes`.
    #[inline(always)]
    fn sweep_bidiagonal(self, end: usize, lanes: R::Mask, shift: R) {
        let Self { d, e, left, right, .. } = self;
        let (mut x, mut bulge, mut active) = (R::one(), R::zero(), R::Mask::NONE);
        for k in 0..end {
            let continues = active & self.active_at(k);
            active = lanes & self.active_at(k);
            if !active.any() {
                continue;
            }
            let (above, beside, below) = (d.get(k), e.get(k), d.get(k + 1));
            let start = (above.fma(above, -shift), above * beside);
            let (of_columns, length) = Givens::new(
                R::blend(continues, x, start.0),
                R::blend(continues, bulge, start.1),
                active,
            );
            self.set_previous(k, continues, length);
            let (above, beside) = of_columns.apply(above, beside);
            let (of_rows, length) = Givens::new(above, below * of_columns.sin, active);
            let (beside, below) = of_rows.apply(beside, below * of_columns.cos);
            d.set(k, length);
            e.set(k, beside);
            d.set(k + 1, below);
            (x, bulge) = (beside, self.push_bulge(k, of_rows));
            of_columns.accumulate(right, k);
            of_rows.accumulate(left, k);
        }
    }

    /// Demmel and Kahan's zero-shift step. A zero on the diagonal stalls the usual step, but this one deflates it.
    #[inline(always)]
    fn sweep_without_shift(self, end: usize, lanes: R::Mask) {
        let (Self { d, e, left, right, .. }, mut active) = (self, R::Mask::NONE);
        let [mut of_columns, mut of_rows] = [Givens { cos: R::one(), sin: R::zero() }; 2];
        for k in 0..end {
            let continues = active & self.active_at(k);
            active = lanes & self.active_at(k);
            // The rotations before a lane's first row are the identity, as the recurrence needs.
            let (above, below) = (d.get(k), d.get(k + 1));
            let flushed = [
                R::blend(is_negligible(above), R::zero(), above),
                R::blend(is_negligible(below), R::zero(), below),
            ];
            let (length, diagonal);
            (of_columns, length) = Givens::new(flushed[0] * of_columns.cos, e.get(k), active);
            self.set_previous(k, continues, of_rows.sin * length);
            (of_rows, diagonal) =
                Givens::new(of_rows.cos * length, flushed[1] * of_columns.sin, active);
            let (is_last, rest) = (active & !self.active_at(k + 1), flushed[1] * of_columns.cos);
            d.set(k, R::blend(active, diagonal, above));
            e.set(k, R::blend(is_last, rest * of_rows.sin, e.get(k)));
            d.set(k + 1, R::blend(is_last, rest * of_rows.cos, below));
            of_columns.accumulate(right, k);
            of_rows.accumulate(left, k);
        }
    }
}
