//! Back-substitution in a Schur form, and Sylvester's equation (`trsyl`).
//!
//! A complex Schur form is triangular. A real one also has a 2×2 block for each pair of complex eigenvalues, which the
//! nonzero element below its diagonal marks. Each lane has its own blocks, so every step solves for a whole 2×2 block,
//! in which a single row or column is padded.

use bytemuck::Zeroable;

use super::should_stop;
use super::status::{Rule, Status, record};
use crate::dispatch::for_each_group;
use crate::simd::{Divisor, Mask, Number, Real, Truth};
use crate::view::View;
use crate::{Matrix, Result};

/// A complex block has only its first element.
pub(super) type SmallBlock<N> = [[N; 2]; 2];

pub(super) const fn max_block<N: Number>() -> usize {
    if N::IS_COMPLEX { 1 } else { 2 }
}

/// The lanes in which rows k − 1 and k form a block. Any k may be given.
#[inline(always)]
pub(super) fn ends_block_of_two<N: Number>(t: View<'_, N>, k: usize) -> Mask<N> {
    if N::IS_COMPLEX || k == 0 || k >= t.rows() {
        Mask::<N>::NONE
    } else {
        !t.get(k, k - 1).is_zero()
    }
}

/// The diagonal block of the rows `first` and `second` in the lanes where they are a pair. In the others, element
/// `single` is repeated along the diagonal.
#[inline(always)]
pub(super) fn diagonal_block<N: Number>(
    t: View<'_, N>,
    is_pair: Mask<N>,
    [first, second]: [usize; 2],
    single: usize,
) -> SmallBlock<N> {
    let (own, zero) = (t.get(single, single), N::zero());
    [
        [
            N::select(is_pair, t.get(first, first), own),
            N::select(is_pair, t.get(first, second), zero),
        ],
        [
            N::select(is_pair, t.get(second, first), zero),
            N::select(is_pair, t.get(second, second), own),
        ],
    ]
}

/// `lasy2`: overwrites `x` with the solution of A·X + X·B = `x`, by Gaussian elimination with partial pivoting on the
/// Kronecker form. A pivot that is smaller than `min_pivot` is raised to that. It returns whether all were invertible.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the loops must unroll")]
fn solve_blocks<N: Number>(
    [a, b]: [SmallBlock<N>; 2],
    min_pivot: N::Real,
    x: &mut SmallBlock<N>,
) -> Mask<N> {
    let (size, zero) = (max_block::<N>(), N::zero());
    let unknowns = size * size;
    let mut m = [[zero; 5]; 4];
    for row in 0..unknowns {
        for col in 0..unknowns {
            let ([p, q], [r, s]) = ([row % size, row / size], [col % size, col / size]);
            m[row][col] = if s == q { a[p][r] } else { zero } + if r == p { b[s][q] } else { zero };
        }
        m[row][unknowns] = x[row % size][row / size];
    }
    let (mut pivots, mut is_regular) = ([Divisor::new(N::one()); 4], !Mask::<N>::NONE);
    for k in 0..unknowns {
        for i in k + 1..unknowns {
            let swaps = m[k][k].abs1().less(m[i][k].abs1());
            for j in k..=unknowns {
                (m[k][j], m[i][j]) =
                    (N::select(swaps, m[i][j], m[k][j]), N::select(swaps, m[k][j], m[i][j]));
            }
        }
        let pivot =
            N::select(m[k][k].largest_part().less(min_pivot), N::from_real(min_pivot), m[k][k]);
        is_regular = is_regular & Rule::Invertible.holds(pivot);
        pivots[k] = Divisor::new(pivot);
        for i in k + 1..unknowns {
            let multiplier = pivots[k].divide(m[i][k]);
            for j in k + 1..=unknowns {
                m[i][j] = m[i][j].sub_product(multiplier, m[k][j]);
            }
        }
    }
    for k in (0..unknowns).rev() {
        let unknown = pivots[k].divide(m[k][unknowns]);
        for i in 0..k {
            m[i][unknowns] = m[i][unknowns].sub_product(m[i][k], unknown);
        }
        x[k % size][k / size] = unknown;
    }
    is_regular
}

/// What a back-substitution does about a system that is nearly singular.
#[derive(Clone, Copy)]
pub(super) enum Guard<R> {
    None,
    /// Each small system is scaled to about one, its pivots are at least the machine epsilon, and the whole solution is
    /// scaled down whenever a new element would exceed two. That keeps an eigenvector finite.
    Overflow,
    /// A right-hand side up to this size is rounding error, so its pivots are raised to the root of that size.
    Noise(R),
}

/// Overwrites the first `end` rows of `x` with the solution of T·X + X·B = `x`. `x` has a column for each of B's. It
/// returns the lanes in which the equation was regular.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the loops must unroll")]
pub(super) fn substitute_back<N: Number>(
    t: View<'_, N>,
    end: usize,
    b: SmallBlock<N>,
    guard: Guard<N::Real>,
    x: View<'_, N>,
) -> Mask<N> {
    let (size, zero, one) = (max_block::<N>(), N::Real::zeroed(), N::Real::one());
    let (mut is_regular, is_guarded) = (!Mask::<N>::NONE, matches!(guard, Guard::Overflow));
    for row in (0..end).rev() {
        let (is_pair, above) = (ends_block_of_two(t, row), row.saturating_sub(1));
        let acts = !ends_block_of_two(t, row + 1);
        let mut blocks = [diagonal_block(t, is_pair, [above, row], row), b];
        let mut next = [[N::zero(); 2]; 2];
        for col in 0..size {
            next[0][col] = N::select(is_pair, x.get(above, col), x.get(row, col));
            next[1][col] = N::select(is_pair, x.get(row, col), N::zero());
        }
        let mut gain = one;
        if is_guarded {
            gain = largest_in(blocks[0]).max_bits(largest_in(b)).unit_scale();
            for element in blocks.as_flattened_mut().as_flattened_mut() {
                *element = element.scale(gain);
            }
        }
        let min_pivot = match guard {
            Guard::None => zero,
            Guard::Overflow => N::Real::epsilon(),
            Guard::Noise(noise) => Real::blend(noise.less(largest_in(next)), zero, noise.sqrt()),
        };
        is_regular = is_regular & (solve_blocks(blocks, min_pivot, &mut next) | !acts);

        let largest = largest_in(next);
        let shrinks = acts & N::Real::constant(2.0).less(largest * gain);
        if is_guarded && shrinks.any() {
            let shrinking =
                Real::blend(shrinks, largest.unit_scale() * gain.reciprocal_of_power(), one);
            for col in 0..size {
                x.col(col).scale(shrinking);
            }
            gain = Real::blend(shrinks, largest.unit_scale(), gain);
        }
        for col in 0..size {
            let [upper, lower] = [next[0][col].scale(gain), next[1][col].scale(gain)];
            let own = N::select(acts, N::select(is_pair, lower, upper), x.get(row, col));
            x.col(col).slice(0..row).sub_multiple(t.col(row).slice(0..row), own);
            x.set(above, col, N::select(acts & is_pair, upper, x.get(above, col)));
            x.set(row, col, own);
        }
    }
    is_regular
}

#[inline(always)]
pub(super) fn largest_in<N: Number>([[a, b], [c, d]]: SmallBlock<N>) -> N::Real {
    let rest = b.largest_part().max_bits(c.largest_part()).max_bits(d.largest_part());
    if N::IS_COMPLEX { a.largest_part() } else { a.largest_part().max_bits(rest) }
}

/// Overwrites C with the solution of A·X + `sign`·X·B = C, for upper Schur forms A and B. It records status 1 if there is
/// no unique solution.
pub fn sylvester([a, b]: [Matrix<'_>; 2], sign: f64, c: Matrix<'_>, status: Status<'_>) -> Result {
    let (x, status) = (c.similar([c.rows(), 2])?, status.0);
    for_each_group!(N, [a, b, c, x, status] => {
        record::<<N as Number>::Real>(status, !solve_columns::<N>([a, b], Real::constant(sign), c, x), 1);
    });
    Ok(())
}

/// Bartels and Stewart's substitution. It returns the lanes that succeeded.
#[inline(always)]
fn solve_columns<N: Number>(
    [a, b]: [View<'_, N>; 2],
    sign: N::Real,
    c: View<'_, N>,
    x: View<'_, N>,
) -> Mask<N> {
    let mut is_regular = !Mask::<N>::NONE;
    for t in [a, b] {
        for k in (1..t.rows()).filter(|_| !N::IS_COMPLEX) {
            let overlaps = ends_block_of_two(t, k) & ends_block_of_two(t, k + 1);
            is_regular = is_regular & t.get(k, k - 1).is_finite() & !overlaps;
        }
    }
    for left in (0..c.cols()).take_while(|_| !should_stop(c.rows())) {
        let (acts, is_pair) = (!ends_block_of_two(b, left), ends_block_of_two(b, left + 1));
        let cols = [left, (left + 1).min(c.cols() - 1)];
        for (index, &col) in cols[..max_block::<N>()].iter().enumerate() {
            x.col(index).copy_from(c.col(col));
            for known in 0..left {
                x.col(index).sub_multiple(c.col(known), b.get(known, col).scale(sign));
            }
        }
        for row in (0..c.rows()).filter(|_| !N::IS_COMPLEX) {
            x.set(row, 1, N::select(is_pair, x.get(row, 1), N::zero()));
        }
        let mut block = diagonal_block(b, is_pair, cols, left);
        for element in block.as_flattened_mut() {
            *element = element.scale(sign);
        }
        is_regular = is_regular & (substitute_back(a, c.rows(), block, Guard::None, x) | !acts);
        for (index, is_stored) in
            [acts, acts & is_pair].into_iter().enumerate().take(max_block::<N>())
        {
            for row in 0..c.rows() {
                c.set(
                    row,
                    cols[index],
                    N::select(is_stored, x.get(row, index), c.get(row, cols[index])),
                );
            }
        }
    }
    is_regular
}
