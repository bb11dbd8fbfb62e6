//! Rank-one changes of a Cholesky factor.

use super::{Array, stack};
use crate::problem::fused::Factors;

impl<'b> Array<'b> {
    /// The Cholesky factor of L·Lᴴ + x·xᴴ, by Givens rotations. L is the lower triangle of this matrix, and may be
    /// singular. The program gets a loop.
    #[track_caller]
    pub fn cholesky_update(self, x: Self) -> Self {
        self.rotated_with(x, |[own, other], [column, x]| {
            let length = stack(self.trace, &[own, other], 0).norm();
            let is_zero = length.equal(0.0);
            let (cos, sin) =
                (is_zero.select(1.0, own / length), is_zero.select(0.0, other / length));
            (length, [cos.conj() * column + sin.conj() * x, cos * x - sin * column])
        })
    }

    /// The Cholesky factor of L·Lᴴ − x·xᴴ. An item fails if that is not positive definite. The hyperbolic rotations are
    /// applied in the mixed form of Bojanczyk, Brent, van Dooren and de Hoog, which is stable. The program gets a loop.
    #[track_caller]
    pub fn cholesky_downdate(self, x: Self) -> Self {
        let factor = self.rotated_with(x, |[own, other], [column, x]| {
            let length = (own.abs() - other.abs()).sqrt() * (own.abs() + other.abs()).sqrt();
            let column = (own / length).conj() * column - (other / length).conj() * x;
            (length, [column, length / own.conj() * x - other / own.conj() * column])
        });
        self.trace.record(&[factor], || Ok(factor.guarding(Factors::Cholesky, factor)))
    }

    /// Goes through the columns of L. `rotate` gets the elements of a column and of x that are in the diagonal's row, and
    /// both whole vectors. It returns the new diagonal element and the new vectors.
    #[track_caller]
    fn rotated_with(
        self,
        x: Self,
        rotate: impl Fn([Self; 2], [Self; 2]) -> (Self, [Self; 2]),
    ) -> Self {
        self.trace.record(&[self, x], || {
            let order = self.order()?;
            if x.shape() != [order] {
                return Err(x.wrong_shape("x", format!("must be a vector of {order} elements")));
            }
            let sequences = [self.tril(0).t(), self.trace.eye([order; 2])];
            let (_, columns) = self.trace.scan(false, x, sequences, |x, [column, is_diagonal]| {
                let heads = [column, x].map(|vector| is_diagonal.select(vector, 0.0).sum());
                let (diagonal, [column, x]) = rotate(heads, [column, x]);
                (is_diagonal.select(0.0, x), is_diagonal.select(diagonal, column))
            });
            Ok(columns.t().tril(0))
        })
    }
}
