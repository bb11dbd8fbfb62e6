//! QR, eigenvalues, singular values and least squares.

use super::Array;
use crate::problem::fused::Tag;
use crate::problem::lapack::{B, C, LIST, Solver, rank_tolerance};
use crate::{Error, Uplo};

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
        let [q, r] = self.parts(Solver::QrInto, [B, C]);
        Qr { q, r }
    }

    /// The eigenvalues and eigenvectors of the Hermitian matrix in its lower triangle. An item fails if it is not
    /// finite. The vectors are not computed if the program does not use them.
    #[track_caller]
    pub fn eigh(self) -> Eigh<'b> {
        let [values, vectors] = self.parts(Solver::Heev(Uplo::Lower), [LIST, B]);
        Eigh { values, vectors }
    }

    /// The thin singular value decomposition. An item fails if it is not finite. The vectors are not computed if the
    /// program does not use them.
    #[track_caller]
    pub fn svd(self) -> Svd<'b> {
        // The solver takes a matrix that is not wide. A matrix and its transpose also share one decomposition.
        let [rows, cols] = self.dims().matrix();
        if rows < cols || (rows == cols && self.term.is_transposed) {
            let [u, values, v] = self.t().parts(Solver::Gesvd, [B, LIST, C]);
            return Svd { u: v.conj(), values, vh: u.swapped() };
        }
        let [u, values, v] = self.parts(Solver::Gesvd, [B, LIST, C]);
        Svd { u, values, vh: v.swapped().conj() }
    }

    /// The X of least norm among those that minimise ‖A·X − B‖, by the SVD. B is a matrix or a vector.
    ///
    /// Singular values up to `rcond` times the largest count as zero. The default is that of
    /// [`lapack::gelsd`](crate::lapack::gelsd).
    #[track_caller]
    pub fn lstsq(self, b: Self, rcond: Option<f64>) -> Self {
        self.trace.record(&[self, b], || {
            let ([rows, cols], dtype) = (self.matrix_shape("a")?, self.trace.dtype);
            let rcond =
                rcond.unwrap_or(rank_tolerance(dtype, rows.max(cols)) as f64 * dtype.epsilon());
            if !(0.0..f64::INFINITY).contains(&rcond) {
                return Err(Error::argument("rcond", format!("{rcond} is negative or not finite")));
            }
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
