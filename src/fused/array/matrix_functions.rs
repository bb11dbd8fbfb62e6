//! Functions of a square matrix: its powers, its exponential and its square root.

use super::{Array, concatenate};
use crate::DType;
use crate::problem::fused::{MatrixFunction, Tag};
use crate::problem::lapack::{B, Solver};

/// No number can be halved more often than this before it is at most one.
const MAX_HALVINGS: usize = 1100;

/// The diagonal Padé approximant of the exponential for one precision, from Al-Mohy and Higham's "A new scaling and
/// squaring algorithm for the matrix exponential".
struct Pade {
    degree: usize,
    /// The largest norm for which its backward error is below the unit roundoff.
    max_norm: f64,
    /// The largest norm of a matrix whose sixth power is certain to be finite.
    max_unscaled_norm: f64,
}

impl Pade {
    fn of(dtype: DType) -> Self {
        match dtype.real() {
            DType::F64 => Self { degree: 13, max_norm: 4.25, max_unscaled_norm: 2f64.powi(160) },
            _ => Self { degree: 7, max_norm: 3.9, max_unscaled_norm: 2f64.powi(20) },
        }
    }

    /// The coefficient of the power k in its numerator.
    fn coefficient(&self, k: usize) -> f64 {
        let m = self.degree;
        (0..k).map(|j| (m - j) as f64 / ((2 * m - j) * (j + 1)) as f64).product()
    }

    /// The coefficient of the first term of its error, which has the power 2·degree + 1.
    fn error_coefficient(&self) -> f64 {
        self.coefficient(self.degree).powi(2) / (2 * self.degree + 1) as f64
    }
}

impl<'b> Array<'b> {
    /// The largest sum of the moduli in a column.
    pub(super) fn one_norm(self) -> Self {
        self.abs().sum_along([0]).max()
    }

    /// A square matrix to a whole power, by repeated squaring. For a negative one, a singular item fails.
    #[track_caller]
    pub fn matrix_power(self, exponent: i32) -> Self {
        self.trace.record(&[self], || {
            let (order, bits) = (self.order()?, exponent.unsigned_abs());
            let Some(highest) = bits.checked_ilog2() else {
                return Ok(self.trace.eye([order; 2]).like(self));
            };
            let base = if exponent < 0 { self.inv() } else { self };
            Ok((0..highest).rev().fold(base, |power, bit| {
                let square = power.matmul(power);
                if bits >> bit & 1 == 1 { square.matmul(base) } else { square }
            }))
        })
    }

    /// The matrix exponential, by scaling and squaring. Each item takes only as many squarings as the norms of its powers
    /// call for, which can be far fewer than its own norm suggests. The program gets a loop.
    #[track_caller]
    pub fn expm(self) -> Self {
        self.trace.record(&[self], || {
            let (trace, pade, identity) =
                (self.trace, Pade::of(self.trace.dtype), self.trace.eye([self.order()?; 2]));
            let (scale, a, powers) = self.scaled_for(&pade);
            let polynomial = |first: usize| {
                let terms = |first: usize| {
                    let [x, y, z] =
                        [0, 1, 2].map(|at| pade.coefficient(first + 2 * at) * powers[at]);
                    x + y + z
                };
                let high = (pade.degree > 7).then(|| powers[2].matmul(terms(first + 8)));
                let low = pade.coefficient(first) * identity + terms(first + 2);
                high.map_or(low, |high| low + high)
            };
            let (odd, even) = (a.matmul(polynomial(1)), polynomial(0));
            let approximant = identity + 2.0 * (even - odd).solve(odd);
            let is_scaled = |(scale, _): (Self, Self)| scale.less(1.0);
            let (_, power) =
                trace.while_loop(MAX_HALVINGS, (scale, approximant), is_scaled, |(scale, x)| {
                    (2.0 * scale, x.matmul(x))
                });
            Ok(power.tagged(Tag::Function(MatrixFunction::Exponential, self.term)))
        })
    }

    /// The power of two by which A must be multiplied for `pade`, that product, and its second, fourth and sixth powers.
    fn scaled_for(self, pade: &Pade) -> (Self, Self, [Self; 3]) {
        let (trace, one) = (self.trace, self.constant(1.0));
        let halved = |start, is_large: &dyn Fn(Self) -> Self| {
            trace.while_loop(MAX_HALVINGS, start, is_large, |scale| 0.5 * scale)
        };
        let finite_or_zero = |x: Self| x.is_finite().select(x, 0.0);
        let norm = finite_or_zero(self.one_norm());
        let safe = halved(one, &|scale| (scale * norm).greater(pade.max_unscaled_norm));
        let a = safe * self;
        let square = a.matmul(a);
        let fourth = square.matmul(square);
        let sixth = fourth.matmul(square);
        let growth = finite_or_zero(
            fourth.one_norm().sqrt().sqrt().maximum(sixth.one_norm().pow(1.0 / 6.0)),
        );
        let enough = halved(one, &|scale| (scale * growth).greater(pade.max_norm));

        // Where the powers of |A| are much larger than those of A, the approximant cancels, and needs more scaling.
        let (moduli, size) = ((enough * a).abs(), enough * safe * norm);
        let sums = trace.fori_loop(0..2 * pade.degree as i64, moduli.sum_along([0]), |_, sums| {
            sums.matmul(moduli)
        });
        let error = pade.error_coefficient() / (trace.dtype.epsilon() / 2.0) * sums.max() / size;
        let root = error.is_nan().select(f64::INFINITY, error.pow(0.5 / pade.degree as f64));
        let scale = enough
            * halved(one, &|scale| {
                (scale * root).greater(1.0) & (scale * size).greater(pade.max_norm)
            });

        let factor = scale * scale;
        (
            safe * scale,
            scale * a,
            [factor * square, factor * (factor * fourth), factor * (factor * (factor * sixth))],
        )
    }

    /// The principal square root, as from [`lapack::sqrtm`](crate::lapack::sqrtm). An item fails if it has none, which in
    /// a real program includes one with a negative eigenvalue.
    #[track_caller]
    pub fn sqrtm(self) -> Self {
        self.trace.record(&[self], || {
            self.order()?;
            let root = self.part(Solver::Sqrtm, self.term, B).promoted();
            Ok(root.tagged(Tag::Function(MatrixFunction::SquareRoot, self.term)))
        })
    }

    /// The Fréchet derivative of a `function` at this matrix, in the direction E. It is the upper right block of the
    /// function of [A E; 0 A].
    pub(in crate::fused) fn frechet_derivative(self, function: fn(Self) -> Self, e: Self) -> Self {
        let (trace, order) = (self.trace, self.dims().rows());
        // A large E would need more squarings, and would swamp A in a Schur decomposition.
        let [of_a, of_e] = [self, e]
            .map(|it| it.abs().max())
            .map(|it| it.equal(0.0).select(1.0, it).stop_gradient());
        let rows =
            [[self, e / of_e * (0.125 * of_a)], [trace.zeros(self.dims()).with_rank(2), self]];
        let whole = concatenate(trace, &rows.map(|row| concatenate(trace, &row, 1)), 0);
        function(whole).at((..order, order..)) / (0.125 * of_a) * of_e
    }
}
