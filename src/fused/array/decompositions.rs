//! QR, eigenvalues, singular values, the polar decomposition and least squares.

use super::Array;
use crate::problem::fused::Tag;
use crate::problem::lapack::{B, C, LIST, Solver};
use crate::{Diag, Side, Uplo};

/// The thin factorisation A = Q·R.
#[derive(Clone, Copy, Debug)]
pub struct Qr<'b> {
    /// It has min(m, n) orthonormal columns.
    pub q: Array<'b>,
    /// It is upper triangular, with a real diagonal.
    pub r: Array<'b>,
}

/// The decomposition A = V·diag(values)·Vᴴ of a Hermitian matrix.
#[derive(Clone, Copy, Debug)]
pub struct Eigh<'b> {
    /// A real vector in ascending order.
    pub values: Array<'b>,
    /// The eigenvectors, as columns.
    pub vectors: Array<'b>,
}

/// The thin singular value decomposition A = U·diag(values)·Vᴴ.
#[derive(Clone, Copy, Debug)]
pub struct Svd<'b> {
    /// The left singular vectors, as columns.
    pub u: Array<'b>,
    /// A real vector in descending order.
    pub values: Array<'b>,
    /// The conjugate transpose of V, as in NumPy.
    pub vh: Array<'b>,
}

/// The polar decomposition A = U·P or P·U.
#[derive(Clone, Copy, Debug)]
pub struct Polar<'b> {
    /// It has A's shape, and orthonormal rows or columns.
    pub u: Array<'b>,
    /// It is Hermitian and positive semidefinite.
    pub p: Array<'b>,
}

impl<'b> Array<'b> {
    /// The results of `solver` in these `slots`. The list is a vector.
    #[track_caller]
    fn parts<const N: usize>(self, solver: Solver, slots: [usize; N]) -> [Self; N] {
        let part = |slot| match self.part(solver, self.term, slot) {
            values if slot == LIST => values.swapped().with_rank(1),
            matrix => matrix,
        };
        let parts = self.trace.attempt(&[self], || {
            self.matrix_shape("a")?;
            if let Solver::Heev(_) = solver {
                self.order()?;
            }
            Ok(slots.map(part))
        });
        parts.unwrap_or([self; N])
    }

    /// The thin QR factorisation, by Householder reflections.
    #[track_caller]
    pub fn qr(self) -> Qr<'b> {
        let [q, r] = self.decomposed(Solver::QrInto, |a| a.parts(Solver::QrInto, [B, C]));
        Qr { q, r }
    }

    /// The eigenvalues and eigenvectors of the Hermitian matrix in its lower triangle. An item fails if it is not
    /// finite. The vectors are not computed if the program does not use them.
    #[track_caller]
    pub fn eigh(self) -> Eigh<'b> {
        let solver = Solver::Heev(Uplo::Lower);
        let [values, vectors] = self.decomposed(solver, |a| a.parts(solver, [LIST, B]));
        Eigh { values, vectors }
    }

    /// The solutions of A·V = B·V·diag(values), with Vᴴ·B·V = I. A is Hermitian and B is positive definite, and only
    /// their lower triangles are read.
    #[track_caller]
    #[doc(alias = "hegv")]
    pub fn generalized_eigh(self, b: Self) -> Eigh<'b> {
        let pairs = self.trace.attempt(&[self, b], || {
            let order = self.order()?;
            if b.shape() != [order; 2] {
                return Err(b.wrong_shape("b", format!("must be {order}×{order}, like `a`")));
            }
            let l = b.cholesky().l();
            let divided = |x| l.solve_triangular(Uplo::Lower, Diag::NonUnit, x);
            let Eigh { values, vectors } = divided(divided(self.mirrored()).adjoint()).eigh();
            Ok(Eigh {
                values,
                vectors: l.adjoint().solve_triangular(Uplo::Upper, Diag::NonUnit, vectors),
            })
        });
        pairs.unwrap_or(Eigh { values: self, vectors: self })
    }

    /// The polar decomposition, by the SVD. P stands on the given `side` of U.
    #[track_caller]
    pub fn polar(self, side: Side) -> Polar<'b> {
        let Svd { u, vh, .. } = self.svd();
        let u = u.matmul(vh);
        let half = 0.5
            * if side == Side::Right { u.adjoint().matmul(self) } else { self.matmul(u.adjoint()) };
        Polar { u, p: half + half.adjoint() }
    }

    /// The thin singular value decomposition. An item fails if it is not finite. The vectors are not computed if the
    /// program does not use them.
    #[track_caller]
    pub fn svd(self) -> Svd<'b> {
        let [u, values, vh] = self.decomposed(Solver::Gesvd, |a| {
            // The solver takes a matrix that is not wide. A matrix and its transpose also share one decomposition.
            let [rows, cols] = a.dims().matrix();
            if rows < cols || (rows == cols && a.term.is_transposed) {
                let [u, values, v] = a.t().parts(Solver::Gesvd, [B, LIST, C]);
                return [v.conj(), values, u.swapped()];
            }
            let [u, values, v] = a.parts(Solver::Gesvd, [B, LIST, C]);
            [u, values, v.swapped().conj()]
        });
        Svd { u, values, vh }
    }

    /// The X of least norm among those that minimise ‖A·X − B‖, by the SVD. B is a matrix or a vector.
    ///
    /// Singular values up to `rcond` times the largest count as zero. The default is that of
    /// [`lapack::gelsd`](crate::lapack::gelsd).
    #[track_caller]
    pub fn lstsq(self, b: Self, rcond: Option<f64>) -> Self {
        self.trace.record(&[self, b], || {
            let (rcond, rows) = (self.cutoff(rcond)?, self.dims().rows());
            let Svd { u, values, vh } = self.svd();
            let values = values.expand_dims(1);
            let is_negligible = values.less_equal(rcond * values.at(0));
            b.as_columns(rows, |b| {
                let x =
                    vh.adjoint().matmul(is_negligible.select(0.0, u.adjoint().matmul(b) / values));
                x.tagged(Tag::LeastSquares { a: self.term, b: b.term, rcond })
            })
        })
    }
}
