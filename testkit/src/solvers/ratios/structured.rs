//! The ratios of the routines for banded and for indefinite matrices.

use manymat::faer::Mat;
use manymat::faer::perm::{swap_cols_idx, swap_rows_idx};
use manymat::{Uplo, c64};

use super::{Item, Ratio, Ratios, THRESHOLD, apply, condition, is_nan, map, upper};
use crate::Matrix;
use crate::solvers::Solver;
use crate::solvers::description::{A, B, LIST};
use crate::solvers::inputs::singular_values;
use crate::verify::positions;

fn is_finite(a: &Matrix) -> bool {
    positions(a.as_ref()).all(|at| a[at].is_finite())
}

impl Item<'_> {
    /// A matrix that is not finite or has a column of zeros must fail. Any other may only if it is nearly singular.
    fn status_for(&self, a: &Matrix) -> Ratio {
        let is_nearly_singular = || {
            let values = singular_values(a);
            self.ratio(values[values.len() - 1], values[0]) < THRESHOLD
        };
        let holds = match is_finite(a) {
            false => self.info != 0,
            true if a.col_iter().any(|column| column.norm_max() == 0.0) => {
                (1..=a.nrows() as i32).contains(&self.info)
            }
            true => self.info == 0 || is_nearly_singular(),
        };
        condition("the status", holds)
    }

    /// The status for A, the residual of any solution, and the `product` of the factors if they were stored.
    fn factored_and_solved(&self, a: &Matrix, product: impl FnOnce() -> Option<Matrix>) -> Ratios {
        let mut ratios = vec![self.status_for(a)];
        if self.after[B].ncols() > 0 && self.info <= a.nrows() as i32 {
            ratios.push(self.solution(B, || a.clone()));
        }
        ratios.extend(
            product().map(|product| ("the product of the factors", self.distance(&product, a))),
        );
        ratios
    }

    /// The residual of a solve with factors whose product is `a`. A solution that overflows is not checked.
    fn solved_with(&self, a: impl FnOnce() -> Matrix) -> Ratios {
        let (x, order) = (&self.after[B], self.order() as i32);
        match self.info {
            info if info > order => Vec::new(),
            0 => {
                let a = a();
                let overflowed = Item { info: order + 1, ..self.clone() };
                vec![if is_finite(x) {
                    self.residual(&a, x, &self.before[B])
                } else {
                    overflowed.status_for(&a)
                }]
            }
            _ => vec![condition("NaN after a failure", is_nan(x))],
        }
    }

    pub(in crate::solvers) fn tridiagonal(&self) -> Ratios {
        self.factored_and_solved(&self.case.unpacked(&self.before, false), || None)
    }

    /// Undoes each step of the elimination. A pivot outside the band makes the result NaN.
    fn band_lu_product(&self, operands: &[Matrix; 4]) -> Matrix {
        let (factors, order) = (self.case.unpacked(operands, true), self.order());
        let mut a = upper(&factors);
        for k in (0..order).rev() {
            let (end, pivot) =
                (order.min(k + self.case.bands[0] + 1), operands[LIST][(k, 0)].re as usize);
            if !(k + 1..=end).contains(&pivot) {
                return Mat::full(order, order, f64::NAN.into());
            }
            for (row, col) in (k + 1..end).flat_map(|row| (k..order).map(move |col| (row, col))) {
                a[(row, col)] = a[(row, col)] + factors[(row, k)] * a[(k, col)];
            }
            swap_rows_idx(a.as_mut(), k, pivot - 1);
        }
        a
    }

    pub(in crate::solvers) fn band_lu(&self) -> Ratios {
        let a = self.case.unpacked(&self.before, false);
        self.factored_and_solved(&a, || is_finite(&a).then(|| self.band_lu_product(&self.after)))
    }

    pub(in crate::solvers) fn band_lu_solve(&self) -> Ratios {
        self.solved_with(|| apply(self.case.op, self.band_lu_product(&self.before)))
    }

    fn band_cholesky_product(&self, operands: &[Matrix; 4]) -> Matrix {
        let t = self.case.unpacked(operands, true);
        if self.case.uplo == Uplo::Lower { &t * t.adjoint() } else { t.adjoint() * &t }
    }

    pub(in crate::solvers) fn band_cholesky(&self) -> Ratios {
        let product = || (self.info == 0).then(|| self.band_cholesky_product(&self.after));
        self.factored_and_solved(&self.case.unpacked(&self.before, false), product)
    }

    pub(in crate::solvers) fn band_cholesky_solve(&self) -> Ratios {
        self.solved_with(|| self.band_cholesky_product(&self.before))
    }

    /// The whole symmetric or Hermitian matrix whose stored triangle is in `a`.
    fn mirrored(&self, a: &Matrix) -> Matrix {
        match self.case.solver {
            Solver::Hetrf | Solver::Hetrs => self.whole(a, true),
            _ => map(
                a.as_ref(),
                |row, col, z| if self.case.stores(row, col) { z } else { a[(col, row)] },
            ),
        }
    }

    /// Undoes each step of Bunch and Kaufman's factorisation. An upper triangle is a lower one in reverse order.
    fn indefinite_product(&self, [factors, _, _, pivots]: &[Matrix; 4]) -> Matrix {
        let (order, is_upper) = (self.order(), self.case.uplo == Uplo::Upper);
        let at = |k: usize| if is_upper { order - 1 - k } else { k };
        let in_order = |a: Matrix| Mat::from_fn(order, order, |row, col| a[(at(row), at(col))]);
        let (factors, mut a, mut end) =
            (in_order(self.mirrored(factors)), Matrix::zeros(order, order), order);
        while end > 0 {
            let pivot = pivots[(at(end - 1), 0)].re;
            let k = end - 1 - usize::from(pivot < 0.0);
            let own = |row: usize, col: usize| c64::from(f64::from(row == col));
            let l = Mat::from_fn(order - k, end - k, |row, col| {
                if k + row < end { own(row, col) } else { factors[(k + row, k + col)] }
            });
            let mirror = Mat::from_fn(end - k, order - k, |row, col| {
                if k + col < end { own(row, col) } else { factors[(k + row, k + col)] }
            });
            let mut rest = a.get_mut(k.., k..);
            rest += l * factors.get(k..end, k..end) * mirror;
            let other = at(pivot.abs() as usize - 1);
            swap_rows_idx(a.as_mut(), end - 1, other);
            swap_cols_idx(a.as_mut(), end - 1, other);
            end = k;
        }
        in_order(a)
    }

    pub(in crate::solvers) fn indefinite(&self) -> Ratios {
        let a = self.mirrored(&self.before[A]);
        self.factored_and_solved(&a, || is_finite(&a).then(|| self.indefinite_product(&self.after)))
    }

    pub(in crate::solvers) fn indefinite_solve(&self) -> Ratios {
        self.solved_with(|| self.indefinite_product(&self.before))
    }
}
