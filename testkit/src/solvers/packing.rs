//! How the banded solvers store a matrix: in LAPACK's band storage, or as separate diagonals.

use manymat::faer::Mat;
use manymat::{Uplo, c64};

use super::description::{A, C, LIST};
use super::{Case, Solver};
use crate::Matrix;
use crate::trial::NAN;

impl Case {
    /// The numbers of diagonals that are stored below and above the main one, if the routine is banded. An LU also
    /// stores its fill-in above those.
    pub(super) fn stored_diagonals(&self) -> Option<[usize; 2]> {
        use Solver::*;
        match self.solver {
            Gtsv => Some([1, 1]),
            Ptsv => Some([1, 0]),
            Gbtrf | Gbtrs | Gbsv => Some(self.bands),
            Pbtrf | Pbtrs | Pbsv if self.uplo == Uplo::Lower => Some([self.bands[0], 0]),
            Pbtrf | Pbtrs | Pbsv => Some([0, self.bands[0]]),
            _ => None,
        }
    }

    /// Which element of the matrix is at this place of a banded routine's operand, if any is.
    pub(super) fn element_at(&self, slot: usize, [row, col]: [usize; 2]) -> Option<[usize; 2]> {
        match (self.solver, slot) {
            (Solver::Gtsv, A) | (Solver::Ptsv, C) => Some([row + 1, row]),
            (Solver::Gtsv, C) | (Solver::Ptsv, A) => Some([row, row]),
            (Solver::Gtsv, LIST) => Some([row, row + 1]),
            (_, A) => {
                let diagonal = self.uses()[A].shape[0] - 1 - self.stored_diagonals()?[0];
                (row + col).checked_sub(diagonal).filter(|&i| i < self.sizes[0]).map(|i| [i, col])
            }
            _ => None,
        }
    }

    /// The operands that hold the band of `a`. A Hermitian matrix is first multiplied by a triangular window, which keeps
    /// it positive definite. The places for fill-in are NaN.
    pub(super) fn packed(&self, a: &Matrix, [below, above]: [usize; 2]) -> [Option<Matrix>; 4] {
        let element = |[i, j]: [usize; 2]| match self.solver.has_hermitian_input() {
            true => a[(i, j)] * (1.0 - i.abs_diff(j) as f64 / (below + above + 1) as f64),
            false if j > i + above => NAN,
            false => a[(i, j)],
        };
        std::array::from_fn(|slot| {
            let ([rows, cols], holds_band) =
                (self.uses()[slot].shape, slot == A || self.element_at(slot, [0; 2]).is_some());
            holds_band.then(|| {
                Mat::from_fn(rows, cols, |row, col| {
                    self.element_at(slot, [row, col]).map_or(NAN, element)
                })
            })
        })
    }

    /// The whole matrix that these operands hold, or if they `are_factors`, only what is stored.
    pub(super) fn unpacked(&self, operands: &[Matrix; 4], are_factors: bool) -> Matrix {
        let (mut a, above) = (
            Matrix::zeros(self.sizes[0], self.sizes[0]),
            self.stored_diagonals().map_or(0, |it| it[1]),
        );
        for (slot, operand) in operands.iter().enumerate() {
            for (row, col) in crate::verify::positions(operand.as_ref()) {
                let Some([i, j]) = self
                    .element_at(slot, [row, col])
                    .filter(|&[i, j]| are_factors || j <= i + above)
                else {
                    continue;
                };
                a[(i, j)] = operand[(row, col)];
                if self.solver.has_hermitian_input() && !are_factors {
                    a[(j, i)] = if i == j { c64::from(a[(i, i)].re) } else { a[(i, j)].conj() };
                }
            }
        }
        a
    }
}
