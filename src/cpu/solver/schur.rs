//! Eigenvalues of general matrices, the Schur form, Sylvester's equation and the square root.

use manymat_cpu::Operand;
use manymat_cpu::lapack::{self, Vectors};

use super::{Job, Outcome};
use crate::problem::lapack::{Op, Sign};

impl Job<'_> {
    /// `gees` if T is wanted, and otherwise `geev`, whose vectors may be empty.
    pub(super) fn schur(
        &self,
        a: Operand<'_>,
        to_values: Operand<'_>,
        to_vectors: Operand<'_>,
        to_t: Option<Operand<'_>>,
    ) -> Outcome {
        let Self { block, status, .. } = *self;
        let (t, values, vectors) =
            (block.load(a)?, block.matrix_for(to_values)?, block.matrix_for(to_vectors)?);
        let wanted = match to_t {
            Some(_) => Vectors::Schur(vectors),
            None if vectors.is_empty() => Vectors::None,
            None => Vectors::Right(vectors),
        };
        lapack::schur(t, values, wanted, status)?;
        block.store(values, to_values)?;
        block.store(vectors, to_vectors)?;
        to_t.map_or(Ok(()), |to| block.store(t, to))
    }

    pub(super) fn sqrtm(&self, a: Operand<'_>, to: Operand<'_>) -> Outcome {
        let root = self.block.matrix(to.shape())?;
        lapack::square_root(self.block.load(a)?, root, self.status)?;
        self.block.store(root, to)
    }

    pub(super) fn trsyl(
        &self,
        (op_a, op_b, sign): (Op, Op, Sign),
        [a, b, c]: [Operand<'_>; 3],
    ) -> Outcome {
        // The transpose of an upper Schur form is upper again once its rows and columns are reversed.
        let upper = |t: Operand<'_>, op| {
            let is_transposed = op != Op::Plain;
            self.block
                .load(t.t_if(is_transposed).conj_if(op == Op::Adjoint).reversed([is_transposed; 2]))
        };
        let c = c.reversed([op_a, op_b].map(|op| op != Op::Plain));
        let (x, sign) = (self.block.load(c)?, if sign == Sign::Plus { 1.0 } else { -1.0 });
        lapack::sylvester([upper(a, op_a)?, upper(b, op_b)?], sign, x, self.status)?;
        self.store_checked(x, 1, c)
    }
}
