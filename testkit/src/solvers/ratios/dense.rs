//! The ratios of the dense factorisations, solves and decompositions.

use manymat::faer::Mat;
use manymat::lapack::Op;
use manymat::{DType, Side, c64};

use super::{
    Item, Ratios, apply, condition, from_lu, is_nan, map, norm, q_of, times_q, unit_lower, upper,
};
use crate::Matrix;
use crate::solvers::description::{A, B, C, LIST};
use crate::solvers::matrices::roundoff;
use crate::solvers::{Case, Kind};
use crate::verify::{is_same, positions};

/// Where a routine has no status and its A comes from a failed
/// factorisation, its result is unspecified: such an item only must not disturb its neighbours.
impl Item<'_> {
    pub(in crate::solvers) fn triangular_solve(&self) -> Ratios {
        let (Self { case, before: [a, b, ..], .. }, x) = (self, &self.after[B]);
        if case.alpha() == c64::ZERO {
            return vec![condition("zero", norm(x.as_ref()) == 0.0)];
        }
        if self.info != 0 {
            return Vec::new();
        }
        let on_left = |a| apply(if case.side == Side::Left { Op::Plain } else { Op::Transpose }, a);
        let b = map(b.as_ref(), |_, _, z| z * case.alpha());
        vec![self.residual(&on_left(self.whole(a, false)), &on_left(x.clone()), &on_left(b))]
    }

    pub(in crate::solvers) fn cholesky(&self) -> Ratios {
        let (a, factor) = (self.whole(&self.before[A], true), &self.after[A]);
        // After a failure, only the leading block before the failing pivot is factored.
        let done = if self.info > 0 { a.nrows().min(self.info as usize - 1) } else { a.nrows() };
        let lead = |a: &Matrix| a.get(..done, ..done).to_owned();
        let is_positive = (0..done).all(|k| factor[(k, k)].re > 0.0 && factor[(k, k)].im == 0.0);
        vec![
            self.elimination_status(),
            ("L·Lᴴ − A", self.distance(&self.cholesky_product(&lead(factor)), &lead(&a))),
            condition("a positive diagonal", is_positive),
        ]
    }

    pub(in crate::solvers) fn cholesky_solve(&self) -> Ratios {
        vec![self.solution(B, || self.cholesky_product(&self.before[A]))]
    }

    pub(in crate::solvers) fn cholesky_and_solve(&self) -> Ratios {
        [self.cholesky(), vec![self.solution(B, || self.whole(&self.before[A], true))]].concat()
    }

    pub(in crate::solvers) fn lu(&self) -> Ratios {
        let (a, [factors, _, _, pivots]) = (&self.before[A], &self.after);
        let is_in_range = (0..pivots.nrows())
            .all(|k| (k + 1..=a.nrows()).contains(&(pivots[(k, 0)].re as usize)));
        let mut ratios =
            vec![self.elimination_status(), condition("the pivots' range", is_in_range)];
        if is_in_range && self.kind.is_finite() {
            // Complex pivots are chosen by |re| + |im|, so a multiplier's modulus can reach √2.
            let (l, max) =
                (unit_lower(factors), if self.case.dtype.is_complex() { 1.415 } else { 1.0 });
            ratios.push(condition(
                "the multipliers' size",
                positions(l.as_ref()).all(|at| l[at].norm() <= max),
            ));
            ratios.push(("P·L·U − A", self.distance(&from_lu(factors, pivots), a)));
        }
        ratios
    }

    pub(in crate::solvers) fn lu_solve(&self) -> Ratios {
        vec![self.solution(B, || apply(self.case.op, from_lu(&self.before[A], &self.before[LIST])))]
    }

    pub(in crate::solvers) fn lu_and_solve(&self) -> Ratios {
        [self.lu(), vec![self.solution(B, || self.before[A].clone())]].concat()
    }

    pub(in crate::solvers) fn inverse(&self) -> Ratios {
        let (a, x) = (&self.before[A], &self.after[A]);
        if self.info != 0 {
            return vec![self.elimination_status(), condition("NaN after a failure", is_nan(x))];
        }
        vec![self.elimination_status(), self.inverse_residual(a, x)]
    }

    pub(in crate::solvers) fn triangular_inverse(&self) -> Ratios {
        let [t, x, expected] =
            [&self.before, &self.after, &self.expected].map(|it| self.whole(&it[A], false));
        let (n, is_finite) =
            (t.nrows(), |a: &Matrix| positions(a.as_ref()).all(|at| a[at].is_finite()));
        let failure = (0..n).position(|k| t[(k, k)] == c64::ZERO || !t[(k, k)].is_finite());
        match failure {
            Some(k) => {
                let mut stored =
                    positions(x.as_ref()).filter(|&(row, col)| self.case.stores(row, col));
                vec![
                    condition("the status", self.info == k as i32 + 1),
                    condition("NaN after a failure", stored.all(|at| x[at].re.is_nan())),
                ]
            }
            None if !is_finite(&expected) => {
                vec![condition("the status", self.info == n as i32 + 1)]
            }
            None => vec![
                condition("the status", self.info == 0),
                self.residual(&t, &x, &Mat::identity(n, n)),
            ],
        }
    }

    pub(in crate::solvers) fn determinant(&self) -> Ratios {
        if !self.kind.is_finite() {
            return Vec::new();
        }
        let min_normal = match self.case.dtype.real() {
            DType::F32 => f32::MIN_POSITIVE.into(),
            _ => f64::MIN_POSITIVE,
        };
        let of = |slot: usize, min_size: f64| {
            positions(self.after[slot].as_ref()).map(move |at| {
                let (found, wanted) = (self.after[slot][at], self.expected[slot][at]);
                if is_same(found, wanted) || (found.is_infinite() && wanted.is_infinite()) {
                    return 0.0;
                }
                self.ratio((found - wanted).norm(), wanted.norm().max(min_size))
            })
        };
        of(B, min_normal).chain(of(C, 1.0)).map(|ratio| ("the determinant", ratio)).collect()
    }

    /// Two correct factorisations give the same determinant only if the matrix is well conditioned or has a zero column.
    pub(in crate::solvers) fn determinant_of_matrix(&self) -> Ratios {
        use Kind::{
            Diagonal, Dominant, Huge, NearOverflow, Random, Repeated, Tiny, Zero, ZeroColumn,
        };
        match self.kind {
            Random | Diagonal | Repeated | Huge | Tiny | NearOverflow | Dominant | Zero
            | ZeroColumn => self.determinant(),
            _ => Vec::new(),
        }
    }

    pub(in crate::solvers) fn explicit_qr(&self) -> Ratios {
        if self.info != 0 {
            return vec![self.finite_status()];
        }
        let [_, q, r, _] = &self.after;
        let is_real = (0..r.nrows()).all(|k| r[(k, k)].im == 0.0);
        vec![
            self.finite_status(),
            ("Q·R − A", self.distance(&(q * r), &self.before[A])),
            ("Qᴴ·Q − I", self.orthogonality(q)),
            condition("a triangle with a real diagonal", is_real && *r == upper(r)),
        ]
    }

    pub(in crate::solvers) fn qr(&self) -> Ratios {
        if self.info != 0 {
            return vec![self.finite_status()];
        }
        // All columns of Q would take too long to check in a very tall matrix.
        const MAX_COLS_OF_Q: usize = 512;
        let cols = self.case.sizes[0].min(MAX_COLS_OF_Q).max(self.order());
        let (q, r) = (q_of(&self.after[A], &self.after[LIST], cols), upper(&self.after[A]));
        let is_real = (0..r.nrows()).all(|k| r[(k, k)].im == 0.0);
        vec![
            self.finite_status(),
            ("Q·R − A", self.distance(&(q.get(.., ..r.nrows()) * r), &self.before[A])),
            ("Qᴴ·Q − I", self.orthogonality(&q)),
            condition("a real diagonal", is_real),
        ]
    }

    /// Applies the ratios of geqrf to A·P. Downdated norms are accurate to about √ε, so R's diagonal may rise by that much.
    pub(in crate::solvers) fn pivoted_qr(&self) -> Ratios {
        let (given, r) = (&self.before[A], &self.after[A]);
        let places = Vec::from_iter(self.after[B].col(0).iter().map(|place| place.re as usize));
        if !(1..=given.ncols()).all(|col| places.contains(&col)) {
            return vec![condition("a permutation", false)];
        }
        let mut permuted = self.clone();
        permuted.before[A] = map(given.as_ref(), |row, col, _| given[(row, places[col] - 1)]);
        let (slack, size) = (1.0 + 8.0 * roundoff(self.case.dtype).sqrt(), |k: usize| {
            r[(k, k)].norm() * self.safe_scale()
        });
        let rises = (1..self.order())
            .filter(|_| self.info == 0)
            .map(|k| (size(k) - slack * size(k - 1)).max(0.0));
        rises
            .map(|rise| ("a rise of the diagonal", self.ratio(rise, size(0))))
            .chain(permuted.qr())
            .collect()
    }

    pub(in crate::solvers) fn explicit_q(&self) -> Ratios {
        if self.info != 0 {
            return Vec::new();
        }
        let found = &self.after[B];
        vec![("Q", self.distance(found, &q_of(&self.before[A], &self.before[LIST], found.ncols())))]
    }

    pub(in crate::solvers) fn product_with_q(&self) -> Ratios {
        if self.info != 0 {
            return Vec::new();
        }
        let [reflectors, c, _, tau] = &self.before;
        // The reflections of a C that is near overflow have larger intermediate values than their result.
        let scale = self.safe_scale();
        let c = &map(c.as_ref(), |_, _, z| z * scale);
        let transposed =
            |flip: Op, op| apply(flip, times_q(&apply(flip, c.clone()), op, reflectors, tau));
        let product = match (self.case.side, self.case.op) {
            (Side::Right, op) => times_q(c, op, reflectors, tau),
            (Side::Left, Op::Plain) => transposed(Op::Adjoint, Op::Adjoint),
            (Side::Left, op) => transposed(op, Op::Plain),
        };
        vec![("Q·C", self.distance(&self.after[B], &map(product.as_ref(), |_, _, z| z / scale)))]
    }

    pub(in crate::solvers) fn full_rank_solution(&self) -> Ratios {
        let [m, n, _] = self.case.sizes;
        [vec![self.pivot_status(|| self.is_nearly_singular())], self.least_squares(m < n)].concat()
    }

    pub(in crate::solvers) fn minimum_norm_solution(&self) -> Ratios {
        [vec![self.finite_status()], self.least_squares(false), self.rank_and_known_solution()]
            .concat()
    }

    pub(in crate::solvers) fn eigen(&self) -> Ratios {
        self.spectrum(&self.whole(&self.before[A], true), &self.after[B], 1.0)
    }

    pub(in crate::solvers) fn svd(&self) -> Ratios {
        self.spectrum(&self.before[A], &self.after[C], -1.0)
    }

    /// Applies the ratios of the in-place routine, with C in the place of the overwritten A.
    pub(in crate::solvers) fn out_of_place(&self) -> Ratios {
        let (case, c) =
            (&Case { solver: self.case.solver.in_place(), ..self.case.clone() }, &self.after[C]);
        let [before, mut after, expected] =
            [&self.before, &self.after, &self.expected].map(Clone::clone);
        after.swap(A, C);
        let in_place = Item { case, before, after, expected, ..*self };
        let mut ratios = (case.solver.description().ratios)(&in_place);
        let is_clean = positions(c.as_ref())
            .all(|(row, col)| case.stores(row, col) || c[(row, col)] == c64::ZERO);
        ratios.push(condition("zeros outside the triangle", is_clean));
        ratios
    }

    /// Applies the ratios of gelsd, with the solution in the place of the overwritten B.
    pub(in crate::solvers) fn out_of_place_least_squares(&self) -> Ratios {
        let [before, mut after, mut expected] =
            [&self.before, &self.after, &self.expected].map(Clone::clone);
        after.swap(B, C);
        expected.swap(B, C);
        Item { before, after, expected, ..*self }.minimum_norm_solution()
    }

    pub(in crate::solvers) fn out_of_place_solve(&self) -> Ratios {
        vec![self.elimination_status(), self.solution(C, || self.before[A].clone())]
    }
}
