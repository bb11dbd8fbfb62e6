//! Householder reduction to a real tridiagonal (`hetd2`) or bidiagonal (`gebd2`) matrix.
//!
//! The diagonal goes to `d`, and the elements beside it to `e`, whose last element is set to zero.

use bytemuck::Zeroable;

use super::householder::{COLS, generate, reflect};
use super::{should_stop, unrolled};
use crate::dispatch::for_each_group;
use crate::elementwise::fill;
use crate::simd::{Number, Real};
use crate::view::{Line, View};
use crate::{Matrix, Result, check_interrupt};

/// Reduces the lower triangle of a Hermitian A. Below its subdiagonal, that gets the reflectors of Q.
pub(super) fn tridiagonalize(
    a: Matrix<'_>,
    tau: Matrix<'_>,
    d: Matrix<'_>,
    e: Matrix<'_>,
) -> Result {
    let work = a.similar([a.rows(), 2])?;
    fill(work, 0.0);
    for_each_group!(N, [a, tau, d, e, work] => tridiagonal_kernel::<N>(a, tau, [d, e], work));
    check_interrupt()
}

/// Each step changes A to A − v·wᴴ − w·vᴴ. That update is delayed until the next step multiplies A by its own
/// reflector u, so that each step passes over A only once.
#[inline(always)]
fn tridiagonal_kernel<N: Number>(
    a: View<'_, N>,
    tau: View<'_, N>,
    [d, e]: [View<'_, N::Real>; 2],
    work: View<'_, N>,
) {
    let order = a.rows();
    // There is no update before the first step, so both of its vectors are zero.
    let (mut v, mut w, mut product) = (work.col(0), work.col(0), work.col(1));
    for k in 0..order {
        let (column, next) = (a.col(k), k + 1);
        column.from(k).sub_multiple(v.from(k), w.get(k).conj());
        column.from(k).sub_multiple(w.from(k), v.get(k).conj());
        d.set(k, 0, column.get(k).re());
        if next == order || should_stop(order - k) {
            return e.set(k, 0, Zeroable::zeroed());
        }
        let factor = generate(column.from(next));
        tau.set(k, 0, factor);
        e.set(k, 0, column.get(next).re());
        column.set(next, N::one());

        product.from(next).fill(N::zero());
        // The odd columns are the longest ones, so the rest end where a packet does if the order is a round number.
        let whole = order - (order - next) / COLS * COLS;
        for col in next..whole {
            update_and_multiply::<N, 1>(a, col, [v, w, column, product]);
        }
        for strip in 0..(order - whole) / COLS {
            update_and_multiply::<N, COLS>(a, whole + strip * COLS, [v, w, column, product]);
        }

        // With p = A·u, the next w is τ·p − (|τ|²·uᴴ·p / 2)·u.
        let (u, p, mut overlap) = (column.from(next), product.from(next), N::Packet::zero());
        for span in u.spans() {
            overlap = u.load(span).conj().mul_add(p.load(span), overlap);
        }
        let weight =
            N::sum(overlap).re() * factor.add_square_to(Zeroable::zeroed()) * Real::constant(0.5);
        let weight = N::from_real(weight).broadcast();
        for span in u.spans() {
            p.store(span, (p.load(span) * factor.broadcast()).sub_product(u.load(span), weight));
        }
        (v, w, product) = (column, product, w);
    }
}

/// Subtracts v·wᴴ + w·vᴴ from some columns of the lower triangle, and adds their share of A·u to the product.
#[inline(always)]
fn update_and_multiply<N: Number, const COUNT: usize>(
    a: View<'_, N>,
    first: usize,
    [v, w, u, product]: [Line<'_, N>; 4],
) {
    let (end, mut sums) = (first + COUNT, [N::zero(); COUNT]);
    unrolled!(j in 0..COUNT => {
        let (of_v, of_w, of_u) = (w.get(first + j).conj(), v.get(first + j).conj(), u.get(first + j));
        for i in j..COUNT {
            let row = first + i;
            let element = a.get(row, first + j).sub_product(v.get(row), of_v).sub_product(w.get(row), of_w);
            let element = if i == j { N::from_real(element.re()) } else { element };
            a.set(row, first + j, element);
            sums[i] = element.mul_add(of_u, sums[i]);
            if i > j {
                sums[j] = element.conj().mul_add(u.get(row), sums[j]);
            }
        }
    });
    let mut factors = [[N::Packet::zero(); 3]; COUNT];
    for (col, factors) in (first..).zip(&mut factors) {
        *factors =
            [w.get(col).conj().broadcast(), v.get(col).conj().broadcast(), u.get(col).broadcast()];
    }
    let (columns, below) = (a.corner(end, first).columns::<COUNT>(0), product.from(end));
    let (v, w, u, len) = (v.from(end), w.from(end), u.from(end), below.len());
    assert!(v.len() == len && w.len() == len && u.len() == len && columns[0].len() == len);
    let mut dots = [N::Packet::zero(); COUNT];
    for span in below.spans() {
        let (v, w, u, mut sum) = (v.load(span), w.load(span), u.load(span), below.load(span));
        for j in 0..COUNT {
            let [of_v, of_w, of_u] = factors[j];
            let element = columns[j].load(span).sub_product(v, of_v).sub_product(w, of_w);
            columns[j].store(span, element);
            dots[j] = element.conj().mul_add(u, dots[j]);
            sum = element.mul_add(of_u, sum);
        }
        below.store(span, sum);
    }
    for j in 0..COUNT {
        product.set(first + j, product.get(first + j) + sums[j] + N::sum(dots[j]));
    }
}

/// Reduces a square or tall A to Qᴴ·A·P. Below its diagonal, A gets the reflectors of Q. Below its subdiagonal,
/// the square `right` gets those of P. The two columns of `tau` are for Q and for P.
pub(super) fn bidiagonalize(
    a: Matrix<'_>,
    right: Matrix<'_>,
    tau: Matrix<'_>,
    [d, e]: [Matrix<'_>; 2],
) -> Result {
    let work = a.similar([a.rows(), 1])?;
    for_each_group!(N, [a, right, tau, d, e, work] => bidiagonal_kernel::<N>(a, right, tau, [d, e], work.col(0)));
    check_interrupt()
}

/// Each reflection from the right changes A to A − w·uᴴ. That update is delayed until the next reflection from the
/// left reaches a column, so that each step writes A only once.
#[inline(always)]
fn bidiagonal_kernel<N: Number>(
    a: View<'_, N>,
    right: View<'_, N>,
    tau: View<'_, N>,
    [d, e]: [View<'_, N::Real>; 2],
    w: Line<'_, N>,
) {
    let order = a.cols();
    for k in 0..order {
        let (next, mut start) = (k + 1, k);
        while start < order {
            let end = order.min(if start == k { next } else { start + COLS });
            for col in (if k == 0 { end } else { start })..end {
                a.col(col).from(k).sub_multiple(w.from(k), right.get(col, k - 1).conj());
            }
            if start == k {
                tau.set(k, 0, generate(a.col(k).from(k)));
            } else {
                reflect(
                    a.col(k).from(next),
                    tau.get(k, 0).conj(),
                    a.first_cols(end).corner(k, start),
                );
            }
            start = end;
        }
        d.set(k, 0, a.get(k, k).re());
        if next == order || should_stop(order - k) {
            return e.set(k, 0, Zeroable::zeroed());
        }

        let u = right.col(k).from(next);
        for index in 0..u.len() {
            u.set(index, a.get(k, next + index).conj());
        }
        tau.set(k, 1, generate(u));
        e.set(k, 0, u.get(0).re());
        u.set(0, N::one());
        let (rest, whole) = (a.corner(next, next), u.len() - u.len() % COLS);
        w.from(next).fill(N::zero());
        // Going backwards finds the columns that were just written still in the cache.
        for col in whole..u.len() {
            add_columns::<N, 1>(w.from(next), rest, col, u, tau.get(k, 1));
        }
        for strip in (0..whole / COLS).rev() {
            add_columns::<N, COLS>(w.from(next), rest, strip * COLS, u, tau.get(k, 1));
        }
    }
}

/// Adds the share of some columns in τ·A·u to `sum`.
#[inline(always)]
fn add_columns<N: Number, const COUNT: usize>(
    sum: Line<'_, N>,
    a: View<'_, N>,
    first: usize,
    u: Line<'_, N>,
    tau: N,
) {
    let (columns, mut factors) = (a.columns::<COUNT>(first), [N::Packet::zero(); COUNT]);
    for (j, factor) in factors.iter_mut().enumerate() {
        *factor = (tau * u.get(first + j)).broadcast();
    }
    assert!(a.rows() == sum.len());
    for span in sum.spans() {
        let mut total = sum.load(span);
        for j in 0..COUNT {
            total = columns[j].load(span).mul_add(factors[j], total);
        }
        sum.store(span, total);
    }
}
