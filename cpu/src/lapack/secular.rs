//! The secular equation 1 + Σ zᵢ² / (pᵢ − λ) = 0, whose roots are the eigenvalues of diag(p) + z·zᵀ.
//!
//! As in `laed4`, each root is kept as an offset from its nearer pole, so its distances from all poles are accurate.
//! As Gu and Eisenstat do, z is then recomputed from the roots, which makes the vectors orthogonal.

use manymat_device::InstructionSet;

use super::qr_iteration::Form;
use crate::simd::{F64s, Real, with_isa};

/// Bisection alone would end within this many steps. About four are typical.
const MAX_STEPS: usize = 200;

/// The equation's data. The poles are `d` for a tridiagonal matrix, and the squares of `d` for a bidiagonal one.
pub(super) struct Secular<'a> {
    pub(super) form: Form,
    /// In strictly ascending order.
    pub(super) d: &'a [f64],
    /// None is zero.
    pub(super) z: &'a [f64],
}

#[derive(Clone, Copy)]
pub(super) struct Root {
    origin: usize,
    offset: f64,
}

pub(super) struct Solution<'a> {
    equation: Secular<'a>,
    roots: Vec<Root>,
    /// The z for which the computed roots are exact.
    z: Vec<f64>,
}

/// Adds in eight interleaved partial sums, which the compiler keeps in vectors.
#[inline(always)]
fn sum(terms: &[f64]) -> f64 {
    let ((chunks, rest), mut sums) = (terms.as_chunks::<8>(), [0.0; 8]);
    for chunk in chunks {
        sums = std::array::from_fn(|lane| sums[lane] + chunk[lane]);
    }
    ((sums[0] + sums[4]) + (sums[2] + sums[6]))
        + ((sums[1] + sums[5]) + (sums[3] + sums[7]))
        + rest.iter().sum::<f64>()
}

impl<'a> Secular<'a> {
    /// The difference between two poles, from their elements of `d`.
    #[inline(always)]
    fn gap(&self, to: f64, from: f64) -> f64 {
        if self.form == Form::Bidiagonal { (to - from) * (to + from) } else { to - from }
    }

    pub(super) fn solve(self, set: InstructionSet) -> Solution<'a> {
        let (roots, z) =
            with_isa!(set, I => F64s::<I>::vectorize(#[inline(always)] || self.roots_and_z()));
        Solution { equation: self, roots, z }
    }

    #[inline(always)]
    fn roots_and_z(&self) -> (Vec<Root>, Vec<f64>) {
        let (d, count) = (self.d, self.d.len());
        let (mut roots, mut squares) = (Vec::with_capacity(count), vec![1.0; count]);
        let (mut terms, mut slopes) = (vec![0.0; count], vec![0.0; count]);
        for index in 0..count {
            let root = self.root(index, &mut terms, &mut slopes);
            // Löwner's formula, in which each root is paired with the pole that keeps its factor below one.
            let (origin, below, above) = (d[root.origin], d[index], d.get(index + 1));
            for (row, (square, &pole)) in squares.iter_mut().zip(d).enumerate() {
                let paired = above.map_or(-1.0, |&above| {
                    self.gap(pole, if row <= index { above } else { below })
                });
                *square *= (self.gap(pole, origin) - root.offset) / paired;
            }
            roots.push(root);
        }
        (roots, squares.iter().zip(self.z).map(|(square, z)| square.sqrt().copysign(*z)).collect())
    }

    /// The root between pole `index` and the next. Each step solves a model with those two poles, which matches the
    /// slopes of the terms on either side (Li's middle way). A step that would leave the bracket is a bisection.
    #[inline(always)]
    fn root(&self, index: usize, terms: &mut [f64], slopes: &mut [f64]) -> Root {
        let (d, is_last) = (self.d, index + 1 == self.d.len());
        let width = if is_last {
            self.z.iter().map(|z| z * z).sum()
        } else {
            self.gap(d[index + 1], d[index])
        };
        let mut root = Root { origin: index, offset: if is_last { width } else { width / 2.0 } };
        let (mut low, mut high) = (0.0, width);
        for step in 0..MAX_STEPS {
            let origin = d[root.origin];
            for (((term, slope), &pole), &z) in
                terms.iter_mut().zip(&mut *slopes).zip(d).zip(self.z)
            {
                let ratio = z / (self.gap(pole, origin) - root.offset);
                (*term, *slope) = (z * ratio, ratio * ratio);
            }
            let (negative, positive) = (sum(&terms[..=index]), sum(&terms[index + 1..]));
            let (value, [left, right]) =
                (1.0 + negative + positive, [sum(&slopes[..=index]), sum(&slopes[index + 1..])]);
            if value.abs() <= 4.0 * f64::EPSILON * (1.0 + positive - negative) {
                break;
            }
            if step == 0 && value < 0.0 && !is_last {
                (root, low, high) = (Root { origin: index + 1, offset: -root.offset }, -width, 0.0);
            }
            *(if value < 0.0 { &mut low } else { &mut high }) = root.offset;

            // The model is constant − near / x + far / (other − x), where x is the offset.
            let (near_slope, far_slope, other) =
                if root.origin == index { (left, right, width) } else { (right, left, -width) };
            let (x, rest) = (root.offset, other - root.offset);
            let (near, far) = (x * x * near_slope, rest * rest * far_slope);
            let constant = value + x * near_slope - rest * far_slope;
            let (a, b) = (constant * other, constant * other + near + far);
            let discriminant = (b * b - 4.0 * a * near).max(0.0).sqrt();
            let next = match () {
                () if is_last => near / constant,
                () if b > 0.0 => other * (2.0 * near / (b + discriminant)),
                () => other * ((b - discriminant) / (2.0 * a)),
            };
            if next == x || high - low <= 2.0 * f64::EPSILON * x.abs() {
                break;
            }
            root.offset = if low < next && next < high { next } else { (low + high) / 2.0 };
        }
        root
    }
}

impl Solution<'_> {
    /// The eigenvalue or singular value that belongs to a root.
    pub(super) fn value(&self, index: usize) -> f64 {
        let Root { origin, offset } = self.roots[index];
        let pole = self.equation.d[origin];
        if self.equation.form == Form::Bidiagonal {
            (pole * pole + offset).sqrt()
        } else {
            pole + offset
        }
    }

    /// Writes the unit eigenvector or right singular vector of a root, or its left one if `is_left`.
    pub(super) fn vector(
        &self,
        set: InstructionSet,
        index: usize,
        is_left: bool,
        vector: &mut [f64],
    ) {
        with_isa!(set, I => F64s::<I>::vectorize(#[inline(always)] || self.write_vector(index, is_left, vector)));
    }

    #[inline(always)]
    fn write_vector(&self, index: usize, is_left: bool, vector: &mut [f64]) {
        let (Root { origin, offset }, d) = (self.roots[index], self.equation.d);
        let origin = d[origin];
        for ((element, &pole), &z) in vector.iter_mut().zip(d).zip(&self.z) {
            *element =
                z / (self.equation.gap(pole, origin) - offset) * if is_left { pole } else { 1.0 };
        }
        if is_left {
            vector[0] = -1.0;
        }
        let ((chunks, rest), mut squares) = (vector.as_chunks::<8>(), [0.0; 8]);
        for chunk in chunks {
            squares = std::array::from_fn(|lane| squares[lane] + chunk[lane] * chunk[lane]);
        }
        let scale = (sum(&squares) + rest.iter().map(|x| x * x).sum::<f64>()).sqrt().recip();
        vector.iter_mut().for_each(|element| *element *= scale);
    }
}
