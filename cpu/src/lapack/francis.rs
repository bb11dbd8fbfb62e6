//! Householder reduction to Hessenberg form (`gehd2`), and Francis's implicit QR iteration (`lahqr`).
//!
//! A real matrix gets two shifts in each sweep, and a complex one gets Wilkinson's shift. Its elements must be at most
//! about one. Each transformation is also applied to the columns of Z, which has no rows if it is not wanted.
//!
//! In each sweep, every lane chases a bulge down its own last unreduced block. In the other rows it gets the identity
//! for a reflector, which can change only the sign of a zero. No decision depends on such a sign.

use bytemuck::Zeroable;

use super::householder::{generate, reflect};
use super::should_stop;
use super::status::{Status, record};
use crate::dispatch::for_each_group;
use crate::simd::{Divisor, Mask, Number, Real, Truth};
use crate::view::{Line, View};
use crate::{Matrix, Result};

/// The number of sweeps without a deflation after which an exceptional shift is taken.
const EXCEPTIONAL_PERIOD: f64 = 10.0;
/// After this many, an element is also negligible if it is small compared with the whole matrix.
const MAX_STALLED_SWEEPS: f64 = 40.0;
/// The iteration limit for each eigenvalue. Two or three sweeps are typical.
const MAX_SWEEPS: usize = 60;

/// Overwrites A with its Schur form. If Z is not wanted, only the diagonal blocks of that are right. It records a
/// failure for an item that does not converge.
pub(super) fn triangularize(a: Matrix<'_>, z: Matrix<'_>, status: Status<'_>) -> Result {
    let (work, status) = (a.similar([a.rows(), 1])?, status.0);
    let is_active = a.block().real_matrix([a.rows(), 1])?;
    for_each_group!(N, [a, z, work] => reduce_to_hessenberg::<N>(a, z, work.col(0)));
    for_each_group!(N, [a, z, is_active, status] => iterate::<N>(a, z, is_active.col(0), status));
    if !a.is_complex() {
        for_each_group!(real R, [a, z] => standardize_blocks::<R>(a, z));
    }
    Ok(())
}

#[inline(always)]
fn reduce_to_hessenberg<N: Number>(a: View<'_, N>, z: View<'_, N>, work: Line<'_, N>) {
    for next in 1..a.rows().saturating_sub(1) {
        if should_stop(a.rows()) {
            return;
        }
        let column = a.col(next - 1).from(next);
        let (tau, tail) = (generate(column), column.from(1));
        reflect(tail, tau.conj(), a.corner(next, next));
        for c in [a.corner(0, next), z.corner(0, next)] {
            let product = work.slice(0..c.rows());
            product.copy_from(c.col(0));
            for index in 0..tail.len() {
                product.sub_multiple(c.col(index + 1), -tail.get(index));
            }
            c.col(0).sub_multiple(product, tau);
            for index in 0..tail.len() {
                c.col(index + 1).sub_multiple(product, tau * tail.get(index).conj());
            }
        }
        tail.fill(N::zero());
    }
}

/// The reflector I − τ·v·vᴴ with v = (1, `second`, `third`).
#[derive(Clone, Copy)]
struct Reflector<N> {
    tau: N,
    second: N,
    third: N,
}

impl<N: Number> Reflector<N> {
    /// The reflector whose adjoint maps `bulge` to (β, 0, 0), and β. It is the identity if the tail is zero. A tail whose
    /// squares underflow is kept, because it carries the shifts.
    #[inline(always)]
    fn new([head, second, third]: [N; 3]) -> (Self, N) {
        let tail = second.largest_part().max_bits(third.largest_part());
        let (scale, is_identity) =
            (head.largest_part().max_bits(tail).unit_scale(), tail.is_zero());
        let (first, second, third) = (head.scale(scale), second.scale(scale), third.scale(scale));
        let norm = first.add_square_to(second.add_square_to(third.re() * third.re())).sqrt();
        let beta = Real::blend(first.re().less(Zeroable::zeroed()), norm, -norm);
        let difference = first - N::from_real(beta);
        let weight = N::select(is_identity, N::zero(), difference.reciprocal());
        let tau = N::select(is_identity, N::zero(), difference.scale(-N::Real::one() / beta));
        let beta = N::select(is_identity, head, N::from_real(beta * scale.reciprocal_of_power()));
        (Self { tau, second: second * weight, third: third * weight }, beta)
    }

    /// Multiplies a column by I − τ·v·vᴴ. Only a real reflector `has_third` element.
    #[inline(always)]
    fn apply(self, has_third: bool, [x, y, z]: [N; 3]) -> [N; 3] {
        let sum = if has_third { self.third.mul_add(z, x) } else { x };
        let weight = self.tau * self.second.conj().mul_add(y, sum);
        [x - weight, y.sub_product(weight, self.second), z.sub_product(weight, self.third)]
    }

    /// The similarity transformation that starts at row k. All unreduced blocks lie in the rows `first` to `last`, and
    /// without a Z, nothing else is updated.
    #[inline(always)]
    fn transform(self, k: usize, [first, last]: [usize; 2], a: View<'_, N>, z: View<'_, N>) {
        let has_third = !N::IS_COMPLEX && k + 2 <= last;
        let [top, end] = if z.rows() > 0 { [0, a.cols()] } else { [first, last + 1] };
        let third = k + 1 + usize::from(has_third);
        let adjoint = Self { tau: self.tau.conj(), ..self };
        let [xs, ys, zs] = [a.row(k), a.row(k + 1), a.row(third)];
        for col in k..end {
            let [x, y, z] = adjoint.apply(has_third, [xs.get(col), ys.get(col), zs.get(col)]);
            zs.set(col, z);
            ys.set(col, y);
            xs.set(col, x);
        }
        let transposed = Reflector {
            tau: self.tau.broadcast(),
            second: self.second.conj().broadcast(),
            third: self.third.broadcast(),
        };
        for (c, rows) in [(a, top..last.min(third + 1) + 1), (z, 0..z.rows())] {
            let [xs, ys, zs] = [
                c.col(k).slice(rows.clone()),
                c.col(k + 1).slice(rows.clone()),
                c.col(third).slice(rows),
            ];
            for span in xs.spans() {
                let [x, y, z] =
                    transposed.apply(has_third, [xs.load(span), ys.load(span), zs.load(span)]);
                zs.store(span, z);
                ys.store(span, y);
                xs.store(span, x);
            }
        }
    }
}

/// The parts of the principal square root of a complex number, which is at most about one.
#[inline(always)]
pub(super) fn complex_root<R: Real>([re, im]: [R; 2]) -> [R; 2] {
    let (scale, half, zero) =
        (re.abs().max_bits(im.abs()).unit_scale(), R::constant(0.5), R::zeroed());
    let modulus = (re * scale).fma(re * scale, im * scale * (im * scale)).sqrt() / scale;
    let larger = (half * (modulus + re.abs())).sqrt();
    let smaller = R::blend(larger.is_zero(), zero, half * im.abs() / larger);
    let imaginary = R::blend(re.less(zero), larger, smaller);
    [R::blend(re.less(zero), smaller, larger), R::blend(im.less(zero), -imaginary, imaginary)]
}

/// For a block [a b; c d] with p = (a − d) / 2, these are p, b and c divided by a power of two that is near the largest.
#[derive(Clone, Copy)]
struct Quadratic<N: Number> {
    p: N,
    b: N,
    c: N,
    discriminant: N,
    size: N::Real,
}

impl<N: Number> Quadratic<N> {
    #[inline(always)]
    fn new([a, b, c, d]: [N; 4]) -> Self {
        let p = (a - d).scale(Real::constant(0.5));
        let scale =
            p.largest_part().max_bits(b.largest_part()).max_bits(c.largest_part()).unit_scale();
        let (p, b, c) = (p.scale(scale), b.scale(scale), c.scale(scale));
        Self { p, b, c, discriminant: p.mul_add(p, b * c), size: scale.reciprocal_of_power() }
    }

    /// The eigenvalues less d, in units of `size` and with the smaller first. In a real block they must be real.
    #[inline(always)]
    fn offsets(self) -> [N; 2] {
        let (re, zero) = (self.discriminant.re(), N::Real::zeroed());
        let [re, im] = if N::IS_COMPLEX {
            complex_root([re, self.discriminant.im()])
        } else {
            [re.abs().sqrt(), zero]
        };
        let root = N::from_parts(re, im);
        let far = self.p + N::select((self.p.conj() * root).re().less(zero), -root, root);
        [N::select(far.is_zero(), N::zero(), -(Divisor::new(far).divide(self.b) * self.c)), far]
    }
}

#[inline(always)]
fn block_at<N: Number>(a: View<'_, N>, k: usize) -> [N; 4] {
    [a.get(k, k), a.get(k, k + 1), a.get(k + 1, k), a.get(k + 1, k + 1)]
}

/// Each lane's last unreduced block that is larger than a block of a Schur form.
struct Unreduced<N: Number> {
    exists: Mask<N>,
    last: N::Real,
    /// Its trailing 2×2 block.
    corner: [N; 4],
    /// The size of its first element below the diagonal.
    first_coupling: N::Real,
    /// The rows in which the blocks of all lanes lie.
    span: [usize; 2],
}

impl<N: Number> Unreduced<N> {
    /// Sets `is_active` to one for each element of the subdiagonal that is in the block. No block is below row `end`.
    #[inline(always)]
    fn find(a: View<'_, N>, end: usize, is_active: Line<'_, N::Real>) -> Self {
        let (mut active, zero) = (Mask::<N>::NONE, N::Real::zeroed());
        let (corner, span) = ([N::zero(); 4], [end, 0]);
        let mut block = Self { exists: active, last: zero, corner, first_coupling: zero, span };
        for k in (0..end).rev() {
            let is_coupled = !a.get(k + 1, k).is_zero();
            let is_large = match k {
                _ if N::IS_COMPLEX => is_coupled,
                0 => Mask::<N>::NONE,
                _ => is_coupled & !a.get(k, k - 1).is_zero(),
            };
            let is_last = is_large & !block.exists;
            if is_last.any() {
                for (kept, element) in block.corner.iter_mut().zip(block_at(a, k)) {
                    *kept = N::select(is_last, element, *kept);
                }
                block.last = Real::blend(is_last, Real::constant((k + 1) as f64), block.last);
                (block.exists, block.span[1]) = (block.exists | is_last, block.span[1].max(k + 1));
            }
            active = is_last | (active & is_coupled);
            block.span[0] = if active.any() { k } else { block.span[0] };
            block.first_coupling =
                Real::blend(active, a.get(k + 1, k).abs1(), block.first_coupling);
            is_active.set(k, Real::blend(active, N::Real::one(), zero));
        }
        block
    }

    /// The real and imaginary parts of the corner's eigenvalue that is nearer its last element. In the lanes where
    /// `perturbation` is not zero, it is that element plus an exceptional offset.
    #[inline(always)]
    fn shift(&self, perturbation: N::Real) -> [N::Real; 2] {
        let (q, [.., c, d], zero) = (Quadratic::new(self.corner), self.corner, N::Real::zeroed());
        let [near, _] = q.offsets();
        let is_pair = if N::IS_COMPLEX { Mask::<N>::NONE } else { q.discriminant.re().less(zero) };
        let re = Real::blend(is_pair, q.p.re(), near.re()) * q.size;
        let im = Real::blend(is_pair, q.discriminant.re().abs().sqrt(), near.im()) * q.size;
        let (is_usual, size) = (perturbation.is_zero(), c.abs1() + self.first_coupling);
        [
            d.re() + Real::blend(is_usual, re, perturbation * size),
            d.im() + Real::blend(is_usual, im, N::Real::constant(0.66) * size),
        ]
    }
}

/// A multiple of column k of (A − shift), times (A − conj(shift)) if A is real, for a block that starts there.
#[inline(always)]
fn first_bulge<N: Number>(a: View<'_, N>, k: usize, [re, im]: [N::Real; 2]) -> [N; 3] {
    let [first, beside, below, second] = block_at(a, k);
    let head = first - N::from_parts(re, im);
    if N::IS_COMPLEX {
        return [head, below, N::zero()];
    }
    let scale = (head.abs1() + im + below.abs1()).unit_scale();
    let below = below.scale(scale);
    let squares = head.mul_add(head.scale(scale), N::from_real(im * (scale * im)));
    [
        below.mul_add(beside, squares),
        below * (head + (second - N::from_real(re))),
        below * a.get(k + 2, k + 1),
    ]
}

#[inline(always)]
fn iterate<N: Number>(
    a: View<'_, N>,
    z: View<'_, N>,
    is_active: Line<'_, N::Real>,
    status: View<'_, N::Real>,
) {
    let (zero, one, epsilon) = (N::Real::zeroed(), N::Real::one(), N::Real::epsilon());
    let tiny = N::Real::min_positive() / (epsilon * epsilon);
    let (mut end, mut sweeps_left) = (a.rows() - 1, MAX_SWEEPS * a.rows().max(10));
    let (mut last, mut stalled, mut period_ends) = (zero, zero, zero);
    let mut perturbation = one;
    while !should_stop(a.rows()) {
        let has_stalled = !stalled.less(Real::constant(MAX_STALLED_SWEEPS));
        for k in 0..end {
            let is_lenient = has_stalled & N::Real::constant(k as f64).less(last);
            let beside = a.get(k, k).abs1() + a.get(k + 1, k + 1).abs1();
            let bound = epsilon * beside.max_bits(Real::blend(is_lenient, one, tiny));
            // NaN counts as negligible, which ends its sweeps.
            a.set(
                k + 1,
                k,
                N::select(bound.less(a.get(k + 1, k).abs1()), a.get(k + 1, k), N::zero()),
            );
        }
        let block = Unreduced::find(a, end, is_active);
        if !block.exists.any() || sweeps_left == 0 {
            return record(status, block.exists, a.rows());
        }
        let (goes_on, period) =
            (block.exists & block.last.equals(last), Real::constant(EXCEPTIONAL_PERIOD));
        stalled = Real::blend(goes_on, stalled + one, one);
        period_ends = Real::blend(goes_on, period_ends, period);
        let is_exceptional = stalled.equals(period_ends);
        period_ends = Real::blend(is_exceptional, period_ends + period, period_ends);
        // Successive exceptional shifts are on alternate sides.
        let other_side = N::Real::constant(0.25) - perturbation;
        perturbation = Real::blend(is_exceptional, other_side, perturbation);
        perturbation = Real::blend(goes_on, perturbation, Real::constant(-0.5));
        (last, end, sweeps_left) = (block.last, block.span[1], sweeps_left - 1);
        let shift = block.shift(Real::blend(is_exceptional, perturbation, zero));
        sweep(a, z, is_active, block.span, shift);
    }
}

#[inline(always)]
fn sweep<N: Number>(
    a: View<'_, N>,
    z: View<'_, N>,
    is_active: Line<'_, N::Real>,
    span @ [first, last]: [usize; 2],
    shift: [N::Real; 2],
) {
    let mut was_active = Mask::<N>::NONE;
    for k in first..last {
        let active = !is_active.get(k).is_zero();
        let (starts, continues) = (active & !was_active, active & was_active);
        was_active = active;
        if !active.any() {
            continue;
        }
        let mut bulge = if starts.any() { first_bulge(a, k, shift) } else { [N::zero(); 3] };
        let has_third = !N::IS_COMPLEX && k + 2 <= last;
        for (index, element) in bulge.iter_mut().enumerate() {
            *element = N::select(starts, *element, N::zero());
            if k > first && (index < 2 || has_third) {
                let given = a.get(k + index, k - 1);
                *element = N::select(continues, given, *element);
                a.set(k + index, k - 1, N::select(continues, N::zero(), given));
            }
        }
        let (reflector, beta) = Reflector::new(bulge);
        if k > first {
            a.set(k, k - 1, N::select(continues, beta, a.get(k, k - 1)));
        }
        reflector.transform(k, span, a, z);
    }
}

/// `lanv2`: gives each 2×2 block equal diagonal elements if its eigenvalues are complex or nearly equal, and then makes
/// it triangular if they are real.
#[inline(always)]
fn standardize_blocks<R: Real>(a: View<'_, R>, z: View<'_, R>) {
    let zero = R::zeroed();
    for step in 0..2 * (a.rows() - 1) {
        let (k, is_first) = (step / 2, step % 2 == 0);
        let block @ [first, _, below, corner] = block_at(a, k);
        let q = Quadratic::new(block);
        let (applies, column, offsets) = if is_first {
            let (sum, twice) = (q.b + q.c, q.p + q.p);
            let scale = sum.abs().max_bits(twice.abs()).unit_scale();
            let (sum, twice) = (sum * scale, twice * scale);
            let is_close = q.discriminant.less(R::epsilon() * R::constant(4.0));
            let head = sum.fma(sum, twice * twice).sqrt() + sum.abs();
            (
                is_close & !first.equals(corner),
                [head, R::blend(sum.less(zero), twice, -twice)],
                [q.p; 2],
            )
        } else {
            let [near, far] = q.offsets();
            (!q.discriminant.less(zero), [far, q.c], [far, near])
        };
        let applies = applies & !below.is_zero();
        if !applies.any() {
            continue;
        }
        let (reflector, _) = Reflector::new([column[0], R::blend(applies, column[1], zero), zero]);
        reflector.transform(k, [k, k + 1], a, z);
        for (row, offset) in (k..).zip(offsets) {
            a.set(row, row, R::blend(applies, offset.fma(q.size, corner), a.get(row, row)));
        }
        if !is_first {
            a.set(k + 1, k, R::blend(applies, zero, a.get(k + 1, k)));
        }
    }
}
