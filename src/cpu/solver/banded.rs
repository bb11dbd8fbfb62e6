//! Tridiagonal and banded systems.

use manymat_cpu::lapack::Band;
use manymat_cpu::lapack::status::Rule;
use manymat_cpu::{Matrix, Operand, Result};

use super::{Job, Outcome};
use crate::Uplo;
use crate::problem::lapack::{Bandwidths, Op};

impl<'a> Job<'a> {
    /// Band storage for the `diagonals` of a matrix of this `order`, which are given from the highest down. It has
    /// `fill_in` more rows above those.
    fn band_of(&self, order: usize, fill_in: usize, diagonals: &[Operand<'_>]) -> Result<Band<'a>> {
        let rows = fill_in + diagonals.len();
        let (columns, diagonal) = (self.block.matrix([order, rows])?, rows - 2);
        for (row, &given) in (fill_in..).zip(diagonals) {
            let first = usize::from(row < diagonal).min(order);
            self.block
                .load_into(columns.part(first..first + given.shape()[0], row..=row), given)?;
        }
        Ok(Band { rows: columns.t(), diagonal })
    }

    pub(super) fn gtsv(&self, [dl, d, du]: [Operand<'_>; 3], b: Operand<'_>) -> Outcome {
        let order = b.shape()[0];
        let (band, pivots) =
            (self.band_of(order, 1, &[du, d, dl])?, self.block.real_matrix([order, 1])?);
        band.lu(pivots, self.status);
        self.solve_in_band(order, b, |x| band.solve_lu(pivots, false, x))
    }

    pub(super) fn ptsv(&self, [d, e]: [Operand<'_>; 2], b: Operand<'_>) -> Outcome {
        let band = self.band_of(b.shape()[0], 0, &[d, e])?;
        band.cholesky();
        self.solve_definite(band, b)
    }

    /// `gbtrf`, and a solve if B is not empty.
    pub(super) fn gbsv(
        &self,
        widths: Bandwidths,
        ab: Operand<'_>,
        to_pivots: Operand<'_>,
        b: Operand<'_>,
    ) -> Outcome {
        let (band, pivots) =
            (self.general_band(widths, ab)?, self.block.real_matrix(to_pivots.shape())?);
        band.lu(pivots, self.status);
        self.solve_in_band(pivots.rows(), b, |x| band.solve_lu(pivots, false, x))?;
        self.block.store(band.rows, ab)?;
        self.block.store(pivots, to_pivots.of_pivots())
    }

    pub(super) fn gbtrs(
        &self,
        (op, widths): (Op, Bandwidths),
        factors: Operand<'_>,
        pivots: Operand<'_>,
        b: Operand<'_>,
    ) -> Outcome {
        let band = self.general_band(widths, factors.conj_if(op == Op::Adjoint))?;
        let pivots = self.block.load(pivots.of_pivots())?;
        band.check_diagonal(self.status, Rule::Invertible, Some(pivots));
        self.solve_in_band(pivots.rows(), b, |x| band.solve_lu(pivots, op != Op::Plain, x))
    }

    /// `pbtrf` unless `ab` `is_factored`, and a solve if B is not empty.
    pub(super) fn pbsv(
        &self,
        uplo: Uplo,
        is_factored: bool,
        ab: Operand<'_>,
        b: Operand<'_>,
    ) -> Outcome {
        let diagonal = if uplo == Uplo::Lower { 0 } else { ab.shape()[0] - 1 };
        let band = Band { rows: self.block.load(ab)?, diagonal };
        if !is_factored {
            band.cholesky();
            self.block.store(band.rows, ab)?;
        }
        self.solve_definite(band, b)
    }

    fn general_band(
        &self,
        Bandwidths { below, above }: Bandwidths,
        ab: Operand<'_>,
    ) -> Result<Band<'a>> {
        Ok(Band { rows: self.block.load(ab)?, diagonal: below as usize + above as usize })
    }

    fn solve_definite(&self, factor: Band<'_>, b: Operand<'_>) -> Outcome {
        factor.check_diagonal(self.status, Rule::Positive, None);
        self.solve_in_band(factor.rows.cols(), b, |x| factor.solve_cholesky(x))
    }

    fn solve_in_band(
        &self,
        order: usize,
        b: Operand<'_>,
        solve: impl FnOnce(Matrix<'a>),
    ) -> Outcome {
        if b.is_empty() {
            return Ok(());
        }
        let x = self.block.load(b)?;
        solve(x);
        self.store_checked(x, order, b)
    }
}
