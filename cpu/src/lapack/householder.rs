//! Householder reflectors H = I − τ·v·vᴴ. The first element of v is one, so only its *tail* is stored.

use bytemuck::Zeroable;

use crate::simd::{Number, Real};
use crate::view::{Line, View};

/// The number of columns that share each load of a vector.
pub(super) const COLS: usize = 4;

/// Generates the reflector with Hᴴ·x = (β, 0, …), as `larfg` does. It overwrites x with β and the tail, and returns τ.
///
/// x is first scaled to near one. What remains of a dependent column is rounding error, which can be subnormal, and a
/// reflector that was computed directly from it would be far from orthogonal.
#[inline(always)]
pub(super) fn generate<N: Number>(x: Line<'_, N>) -> N {
    let (scale, tail) = (x.largest().unit_scale(), x.from(1));
    let (head, squares) = (x.get(0).scale(scale), tail.sum_of_squares(scale));
    let is_identity = squares.is_zero() & head.im().is_zero();
    let beta = -head.add_square_to(squares).sqrt().times_sign_of(head.re());
    let difference = head - N::from_real(beta);
    let weight = N::select(is_identity, N::zero(), difference.reciprocal()).broadcast();
    let packet_scale = N::from_real(scale).broadcast().re();
    for span in tail.spans() {
        tail.store(span, tail.load(span).scale(packet_scale) * weight);
    }
    x.set(0, N::select(is_identity, x.get(0), N::from_real(beta * scale.reciprocal_of_power())));
    N::select(is_identity, Zeroable::zeroed(), difference.scale(N::Real::constant(-1.0) / beta))
}

/// Overwrites C with H·C.
#[inline(always)]
pub(super) fn reflect<N: Number>(tail: Line<'_, N>, tau: N, c: View<'_, N>) {
    let whole = c.cols() - c.cols() % COLS;
    for col in 0..whole / COLS {
        reflect_columns(tail, tau, c.columns::<COLS>(col * COLS));
    }
    for col in whole..c.cols() {
        reflect_columns(tail, tau, c.columns::<1>(col));
    }
}

#[inline(always)]
fn reflect_columns<N: Number, const COUNT: usize>(
    tail: Line<'_, N>,
    tau: N,
    columns: [Line<'_, N>; COUNT],
) {
    let mut tails = columns;
    for column in &mut tails {
        *column = column.from(1);
        assert!(column.len() == tail.len());
    }
    let mut factors = [N::Packet::zero(); COUNT];
    for section in tail.sections() {
        let mut dots = [N::Packet::zero(); COUNT];
        for span in section {
            let v = tail.load(span).conj();
            for j in 0..COUNT {
                dots[j] = v.mul_add(tails[j].load(span), dots[j]);
            }
        }
        for j in 0..COUNT {
            factors[j] = factors[j] + dots[j];
        }
    }
    for j in 0..COUNT {
        let factor = tau * (columns[j].get(0) + N::sum(factors[j]));
        columns[j].set(0, columns[j].get(0) - factor);
        factors[j] = factor.broadcast();
    }
    for span in tail.spans() {
        let v = tail.load(span);
        let mut reflected = factors;
        for j in 0..COUNT {
            reflected[j] = tails[j].load(span).sub_product(v, factors[j]);
        }
        for j in 0..COUNT {
            tails[j].store(span, reflected[j]);
        }
    }
}
