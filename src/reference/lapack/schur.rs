//! The Schur decomposition by Francis's implicit QR iteration, and what follows from it: eigenvectors, Sylvester's
//! equation and the square root.

use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef};
use itertools::iproduct;

use super::factor::lu;
use super::householder::Reflector;
use super::solve::{fill_nan_if_failed, solve_lu};
use super::{
    NAN, change, divide, elements, exponent, fits, largest_exponent, operated, overflow_status,
    shift, shifted,
};
use crate::problem::lapack::{Op, Sign};
use crate::{DType, c64};

const MAX_SWEEPS: usize = 100;

/// A matrix T that is similar to the given one, which is Z·T·Z⁻¹.
struct Similar {
    t: Mat<c64>,
    z: Mat<c64>,
    is_real: bool,
}

impl Similar {
    /// Scales each column and its row by a power of two, until their largest elements are about equal.
    fn balance(&mut self) {
        let (order, Self { t, z, .. }) = (self.t.nrows(), self);
        for k in (0..order).cycle().take(4 * order * order) {
            let power = (largest_exponent(t.row(k).iter().copied())
                - largest_exponent(t.col(k).iter().copied()))
                / 2;
            if t[(k, k)] != c64::ZERO || (t.row(k).norm_max() > 0.0 && t.col(k).norm_max() > 0.0) {
                shift(t.get_mut(k..k + 1, ..), -power);
                shift(t.get_mut(.., k..k + 1), power);
                shift(z.get_mut(.., k..k + 1), power);
            }
        }
    }

    /// Applies the reflector that maps `x` to a multiple of its first unit vector, from row k on.
    fn transform(&mut self, k: usize, x: &[c64]) {
        let (reflector, rows) = (Reflector::of(x).0, k..k + x.len());
        for col in 0..self.t.ncols() {
            reflector.apply(true, &mut self.t.col_as_slice_mut(col)[rows.clone()]);
        }
        for (matrix, row) in iproduct!(0..2, 0..self.t.nrows()) {
            let matrix = if matrix == 0 { &mut self.t } else { &mut self.z };
            let mut adjoint = Vec::from_iter(rows.clone().map(|col| matrix[(row, col)].conj()));
            reflector.apply(true, &mut adjoint);
            rows.clone().zip(adjoint).for_each(|(col, value)| matrix[(row, col)] = value.conj());
        }
    }

    /// Makes the elements of a column from its subdiagonal to row `end` zero, except for the first.
    fn clear_column(&mut self, col: usize, end: usize) {
        let x = self.t.col_as_slice(col)[col + 1..end].to_vec();
        self.transform(col + 1, &x);
        self.t.col_as_slice_mut(col)[col + 2..end].fill(c64::ZERO);
    }

    /// The eigenvalues of the 2×2 block at row k, less its last element. The larger one is first.
    fn offsets(&self, k: usize) -> [c64; 2] {
        let t = &self.t;
        let parts = [(t[(k, k)] - t[(k + 1, k + 1)]) / 2.0, t[(k, k + 1)], t[(k + 1, k)]];
        let power = largest_exponent(parts.into_iter());
        let [p, b, c] = parts.map(|part| shifted(part, -power));
        let root = (p * p + b * c).sqrt();
        let far = if (p.conj() * root).re < 0.0 { p - root } else { p + root };
        [far, if far == c64::ZERO { far } else { -divide(b * c, far) }].map(|it| shifted(it, power))
    }

    fn sweep(&mut self, [first, last]: [usize; 2], is_exceptional: bool) {
        let (t, exceptional) = (&self.t, c64::new(0.7, 0.6) * self.t[(last, last - 1)].norm());
        let shift =
            t[(last, last)] + if is_exceptional { exceptional } else { self.offsets(last - 1)[1] };
        let mut x = vec![t[(first, first)] - shift, t[(first + 1, first)]];
        if self.is_real {
            let power = largest_exponent(x.iter().copied());
            let [head, below] = [x[0], x[1]].map(|it| shifted(it, -power));
            let row = |i: usize| {
                let shifted =
                    |j: usize| t[(first + i, first + j)] - shift.conj() * f64::from(i == j);
                c64::from((shifted(0) * head + shifted(1) * below).re)
            };
            x = vec![row(0), row(1), row(2)];
        }
        self.transform(first, &x);
        (first..last - 1).for_each(|col| self.clear_column(col, (last + 1).min(col + 1 + x.len())));
    }

    /// Makes a real 2×2 block triangular if its eigenvalues are real, and otherwise makes its diagonal elements equal.
    fn standardize(&mut self, k: usize) {
        if self.offsets(k)[0].im != 0.0 {
            let t = &self.t;
            let (sum, gap) =
                ((t[(k, k + 1)] + t[(k + 1, k)]).re, (t[(k, k)] - t[(k + 1, k + 1)]).re);
            self.transform(k, &[sum.hypot(gap) + sum.abs(), -gap * sum.signum()].map(c64::from));
            self.t[(k + 1, k + 1)] = self.t[(k, k)];
        }
        if let [far @ c64 { im: 0.0, .. }, _] = self.offsets(k) {
            self.transform(k, &[far, self.t[(k + 1, k)]]);
            self.t[(k + 1, k)] = c64::ZERO;
        }
    }

    /// Returns whether the iteration converged.
    fn triangularize(&mut self) -> bool {
        let (mut end, mut sweeps) = (self.t.nrows(), 0);
        (0..end.saturating_sub(2)).for_each(|col| self.clear_column(col, end));
        while end > 0 && sweeps < MAX_SWEEPS {
            let mut first = end - 1;
            while first > 0 && self.t[(first, first - 1)].norm() > f64::EPSILON / 4.0 {
                first -= 1;
            }
            if first > 0 {
                self.t[(first, first - 1)] = c64::ZERO;
            }
            if end - first > 1 + usize::from(self.is_real) {
                sweeps += 1;
                self.sweep([first, end - 1], sweeps % 10 == 0);
                continue;
            }
            if end - first == 2 {
                self.standardize(first);
            }
            (end, sweeps) = (first, 0);
        }
        end == 0
    }

    fn value(&self, k: usize) -> c64 {
        let imaginary = |first: usize| {
            (self.t[(first, first + 1)].norm().sqrt()) * self.t[(first + 1, first)].norm().sqrt()
        };
        match k {
            _ if is_pair(self.t.rb(), k + 1) => self.t[(k, k)] + c64::I * imaginary(k),
            _ if is_pair(self.t.rb(), k) => self.t[(k, k)] - c64::I * imaginary(k - 1),
            _ => self.t[(k, k)],
        }
    }

    /// Eigenvector k is the null vector of the leading part of T − λ·I, which is found from its LU factors.
    fn vector(&self, k: usize) -> Mat<c64> {
        if is_pair(self.t.rb(), k) {
            return self.vector(k - 1).conjugate().to_owned();
        }
        let (end, value) = (k + 1 + usize::from(is_pair(self.t.rb(), k + 1)), self.value(k));
        let mut u = Mat::from_fn(end, end, |i, j| self.t[(i, j)] - value * f64::from(i == j));
        lu(u.rb_mut(), Mat::zeros(end, 1).rb_mut());
        let mut x = Mat::from_fn(end, 1, |i, _| c64::from(f64::from(i + 1 == end)));
        for i in (0..end - 1).rev() {
            let pivot =
                if u[(i, i)].norm() < f64::EPSILON { f64::EPSILON.into() } else { u[(i, i)] };
            x[(i, 0)] = -divide((i + 1..end).map(|j| u[(i, j)] * x[(j, 0)]).sum(), pivot);
            let power = exponent(x[(i, 0)]).max(0);
            shift(x.rb_mut(), -power);
        }
        let mut v = self.z.get(.., ..end) * x;
        let peak = elements(v.rb())
            .fold(c64::ZERO, |peak, it| if it.norm() > peak.norm() { it } else { peak });
        change(v.rb_mut(), |_, _, it| if it == peak { c64::ONE } else { divide(it, peak) });
        let norm = v.norm_l2();
        change(v.rb_mut(), |_, _, it| it / norm);
        v
    }
}

/// Whether rows k − 1 and k of a real Schur form are one block.
fn is_pair(t: MatRef<'_, c64>, k: usize) -> bool {
    (1..t.nrows()).contains(&k) && t[(k, k - 1)] != c64::ZERO
}

/// `gees` if `t` has elements, and otherwise `geev`, whose `vectors` may be empty.
pub(super) fn decompose(
    a: MatRef<'_, c64>,
    dtype: DType,
    mut outputs: [MatMut<'_, c64>; 3],
) -> i32 {
    let ([values, vectors, t], order) = (&mut outputs, a.nrows());
    let mut similar =
        Similar { t: a.cloned(), z: Mat::identity(order, order), is_real: !dtype.is_complex() };
    if t.nrows() == 0 {
        similar.balance();
    }
    let power = largest_exponent(elements(similar.t.rb()));
    shift(similar.t.rb_mut(), -power);
    let has_converged = fits(dtype, a) && similar.triangularize();
    change(values.rb_mut(), |k, _, _| shifted(similar.value(k), power));
    change(t.rb_mut(), |i, j, _| shifted(similar.t[(i, j)], power));
    for k in 0..vectors.ncols() {
        let vector = if t.nrows() == 0 && has_converged {
            similar.vector(k)
        } else {
            similar.z.get(.., k..k + 1).cloned()
        };
        vectors.rb_mut().get_mut(.., k..k + 1).copy_from(vector);
    }
    if has_converged && outputs.iter().all(|output| fits(dtype, output.rb())) {
        return 0;
    }
    outputs.iter_mut().for_each(|output| output.fill(NAN));
    order as i32
}

/// Solves for each block of columns by one dense system in Kronecker form.
pub(super) fn sylvester(
    (op_a, op_b, sign): (Op, Op, Sign),
    dtype: DType,
    forms: [MatRef<'_, c64>; 2],
    c: MatMut<'_, c64>,
) -> i32 {
    let below = usize::from(!dtype.is_complex());
    let forms = forms.map(|t| {
        Mat::from_fn(
            t.nrows(),
            t.ncols(),
            |i, j| if i <= j + below { t[(i, j)] } else { c64::ZERO },
        )
    });
    let is_schur_form =
        |t: &Mat<c64>| (1..t.nrows()).all(|k| !(is_pair(t.rb(), k) && is_pair(t.rb(), k + 1)));
    let mut info = i32::from(!forms.iter().all(is_schur_form));
    let (a, mut b) = (operated(op_a, forms[0].rb()), operated(op_b, forms[1].rb()));
    change(b.rb_mut(), |_, _, value| if sign == Sign::Plus { value } else { -value });
    let (b, mut x) = if op_b == Op::Plain {
        (b.rb(), c)
    } else {
        (b.reverse_rows_and_cols(), c.reverse_cols_mut())
    };
    let m = a.nrows();
    for left in (0..b.ncols()).filter(|&left| !is_pair(b, left)) {
        let len = m * (1 + usize::from(is_pair(b, left + 1)));
        let mut system = Mat::from_fn(len, len, |row, col| {
            let of_a = if row / m == col / m { a[(row % m, col % m)] } else { c64::ZERO };
            of_a + if row % m == col % m { b[(left + col / m, left + row / m)] } else { c64::ZERO }
        });
        let mut rhs = Mat::from_fn(len, 1, |row, _| {
            let (i, j) = (row % m, left + row / m);
            x[(i, j)] - (0..left).map(|k| x[(i, k)] * b[(k, j)]).sum::<c64>()
        });
        let mut pivots = Mat::zeros(len, 1);
        lu(system.rb_mut(), pivots.rb_mut());
        info = info.max(solve_lu(system.rb(), pivots.rb(), Op::Plain, rhs.rb_mut()).min(1));
        (0..len).for_each(|row| x[(row % m, left + row / m)] = rhs[(row, 0)]);
    }
    overflow_status(fill_nan_if_failed(info, x.rb_mut()), dtype, 1, x.rb())
}

/// Triangularises A in complex arithmetic, and then takes the root by Björck and Hammarling's recurrence.
pub(super) fn square_root(a: MatRef<'_, c64>, dtype: DType, mut root: MatMut<'_, c64>) -> i32 {
    let (order, power) = (a.nrows(), largest_exponent(elements(a)) / 2);
    let mut similar = Similar { t: a.cloned(), z: Mat::identity(order, order), is_real: false };
    shift(similar.t.rb_mut(), -2 * power);
    let (has_converged, noise) =
        (fits(dtype, a) && similar.triangularize(), 4.0 * order as f64 * dtype.epsilon());
    let Similar { t: mut u, z, .. } = similar;
    for j in 0..order {
        u[(j, j)] = if u[(j, j)].re < 0.0 && u[(j, j)].norm() <= noise {
            c64::ZERO
        } else {
            u[(j, j)].sqrt()
        };
        for i in (0..j).rev() {
            let (rest, sum) = (
                u[(i, j)] - (i + 1..j).map(|k| u[(i, k)] * u[(k, j)]).sum::<c64>(),
                u[(i, i)] + u[(j, j)],
            );
            u[(i, j)] = if rest.norm() <= noise && sum.norm() < noise.sqrt() {
                c64::ZERO
            } else {
                divide(rest, sum)
            };
        }
    }
    let x = &z * &u * z.adjoint();
    let largest_imaginary = elements(x.rb()).fold(0.0, |largest, it| it.im.abs().max(largest));
    let has_type = dtype.is_complex() || largest_imaginary <= noise.sqrt() * x.norm_max();
    change(root.rb_mut(), |i, j, _| shifted(x[(i, j)], power));
    let exists = has_converged && has_type && fits(dtype, root.rb());
    fill_nan_if_failed(i32::from(!exists), root)
}
