//! Implicit QR with Wilkinson's shift, on a real tridiagonal or bidiagonal matrix.

use super::householder::{Columns, Number};
use super::largest_exponent;

/// The iteration limit per value, as in LAPACK. Two or three sweeps are typical.
const MAX_SWEEPS: usize = 30;
/// The deflation threshold, for a block that is scaled so that its largest element is between one and two.
const NEGLIGIBLE: f64 = 2.0 * f64::EPSILON;

/// A Givens rotation.
#[derive(Clone, Copy)]
struct Givens {
    cos: f64,
    sin: f64,
}

impl Givens {
    /// Returns the rotation that maps (x, y) to (length, 0), and that length, like `lartg`.
    fn of(x: f64, y: f64) -> (Self, f64) {
        // Scale tiny inputs up, because a subnormal length has too few digits to divide by.
        let scale = if x.abs().max(y.abs()) < 1e-150 { 2f64.powi(600) } else { 1.0 };
        let (x, y) = (scale * x, scale * y);
        match (x * x + y * y).sqrt() {
            0.0 => (Self { cos: 1.0, sin: 0.0 }, 0.0),
            length => (Self { cos: x / length, sin: y / length }, length / scale),
        }
    }

    fn apply<N: Number>(self, x: N, y: N) -> (N, N) {
        (x * self.cos + y * self.sin, y * self.cos - x * self.sin)
    }

    /// Rotates a pair of `vectors`. It does nothing if no vectors are being accumulated.
    fn apply_to_columns<N: Number>(self, vectors: &mut [Vec<N>], pair: [usize; 2]) {
        let Ok([first, second]) = vectors.get_disjoint_mut(pair) else { return };
        for (x, y) in first.iter_mut().zip(second) {
            (*x, *y) = self.apply(*x, *y);
        }
    }
}

/// The eigenvalue of [a b; b c] that is nearer c.
fn wilkinson_shift(a: f64, b: f64, c: f64) -> f64 {
    let ratio = (a - c) / (2.0 * b);
    c - b / (ratio + ratio.hypot(1.0).copysign(ratio))
}

/// A real diagonal `d` and superdiagonal `e`, with the accumulated vectors, which are empty if they are not wanted. A
/// tridiagonal matrix has only `left` vectors.
pub(super) struct Band<N> {
    pub(super) d: Vec<f64>,
    pub(super) e: Vec<f64>,
    pub(super) left: Columns<N>,
    pub(super) right: Columns<N>,
}

impl<N: Number> Band<N> {
    /// Applies `sweep` to each unreduced block until the matrix is diagonal. Returns `None` if it does not converge.
    ///
    /// Blocks that are separated by exact zeros are scaled independently, so a small block keeps its accuracy.
    pub(super) fn diagonalize(&mut self, sweep: fn(&mut Self, usize, usize)) -> Option<()> {
        let (mut top, mut sweeps_left) = (0, MAX_SWEEPS * self.d.len());
        while top < self.d.len() {
            let bottom = (top..self.e.len()).find(|&k| self.e[k] == 0.0).unwrap_or(self.e.len());
            let (d, e) = (&mut self.d[top..=bottom], &mut self.e[top..bottom]);
            let exponent = largest_exponent(d.iter().chain(&*e).map(Into::into));
            d.iter_mut().chain(e).for_each(|x| *x = libm::scalbn(*x, -exponent));

            let mut last = bottom;
            while last > top {
                let gap = (top..last).rfind(|&k| self.e[k].abs() <= NEGLIGIBLE);
                match gap.map_or(top, |k| k + 1) {
                    first if first == last => last -= 1,
                    first => {
                        sweeps_left = sweeps_left.checked_sub(1)?;
                        sweep(self, first, last);
                    }
                }
            }
            self.d[top..=bottom].iter_mut().for_each(|x| *x = libm::scalbn(*x, exponent));
            top = bottom + 1;
        }
        Some(())
    }

    pub(super) fn sweep_tridiagonal(&mut self, first: usize, last: usize) {
        let Self { d, e, left, .. } = self;
        let mut x = d[first] - wilkinson_shift(d[last - 1], e[last - 1], d[last]);
        let mut bulge = e[first];
        for k in first..last {
            let (rotation, length) = Givens::of(x, bulge);
            if k > first {
                e[k - 1] = length;
            }
            let Givens { cos, sin } = rotation;
            let mixed = sin * (d[k + 1] - d[k]) + 2.0 * cos * e[k];
            (d[k], d[k + 1], e[k]) =
                (d[k] + sin * mixed, d[k + 1] - sin * mixed, cos * mixed - e[k]);
            x = e[k];
            if k + 1 < last {
                (bulge, e[k + 1]) = rotation.apply(0.0, e[k + 1]);
            }
            rotation.apply_to_columns(left, [k, k + 1]);
        }
    }

    /// A Golub–Kahan SVD step. A zero on the diagonal would stall it, so in that case the block is split instead.
    pub(super) fn sweep_bidiagonal(&mut self, first: usize, last: usize) {
        if let Some(zero) = (first..=last).find(|&k| self.d[k].abs() <= NEGLIGIBLE) {
            return self.split_at_zero(first, zero, last);
        }
        let Self { d, e, left, right } = self;
        let (before, between, end) = (d[last - 1], e[last - 1], d[last]);
        let shift = wilkinson_shift(before * before + between * between, between * end, end * end);
        let (mut x, mut bulge) = (d[first] * d[first] - shift, d[first] * e[first]);
        for k in first..last {
            let (rotation, length) = Givens::of(x, bulge);
            if k > first {
                e[k - 1] = length;
            }
            (x, e[k]) = rotation.apply(d[k], e[k]);
            (bulge, d[k + 1]) = rotation.apply(0.0, d[k + 1]);
            rotation.apply_to_columns(right, [k, k + 1]);

            let (rotation, length) = Givens::of(x, bulge);
            d[k] = length;
            (e[k], d[k + 1]) = rotation.apply(e[k], d[k + 1]);
            x = e[k];
            if k + 1 < last {
                (bulge, e[k + 1]) = rotation.apply(0.0, e[k + 1]);
            }
            rotation.apply_to_columns(left, [k, k + 1]);
        }
    }

    /// Annihilates the off-diagonal element in the row of a zero diagonal element, or in its column if it is last.
    fn split_at_zero(&mut self, first: usize, zero: usize, last: usize) {
        let Self { d, e, left, right } = self;
        d[zero] = 0.0;
        let mut bulge = std::mem::take(&mut e[zero.min(last - 1)]);
        let (vectors, rows): (_, Vec<_>) = match zero < last {
            true => (left, (zero + 1..=last).collect()),
            false => (right, (first..last).rev().collect()),
        };
        for (step, &k) in rows.iter().enumerate() {
            let (rotation, length) = Givens::of(d[k], bulge);
            d[k] = length;
            if let Some(&next) = rows.get(step + 1) {
                let between = &mut e[k.min(next)];
                (*between, bulge) = rotation.apply(*between, 0.0);
            }
            rotation.apply_to_columns(vectors, [k, zero]);
        }
    }
}
