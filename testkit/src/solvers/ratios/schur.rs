//! The ratios of the routines for general eigenvalues and for Sylvester's equation.

use manymat::c64;
use manymat::faer::Mat;
use manymat::lapack::Sign;

use super::{Item, Ratio, Ratios, apply, condition, is_nan, map, norm};
use crate::Matrix;
use crate::solvers::Kind;
use crate::solvers::description::{A, B, C, LIST};
use crate::solvers::inputs::singular_values;
use crate::solvers::nonsymmetric::imbalance;
use crate::verify::positions;

impl Item<'_> {
    /// The ratios of an item that has failed, if it has.
    fn failed_spectrum(&self) -> Option<Ratios> {
        let are_nan = self.after[B..].iter().all(is_nan);
        (self.info != 0)
            .then(|| vec![self.finite_status(), condition("NaN after a failure", are_nan)])
    }

    /// A and the eigenvalues, both divided by the scale of the kind.
    fn unscaled_spectrum(&self) -> [Matrix; 2] {
        [&self.before[A], &self.after[LIST]]
            .map(|it| map(it.as_ref(), |_, _, z| z / self.kind.scale(self.case)))
    }

    /// Whether the complex values of a real matrix are adjacent pairs, in which the positive imaginary part is first.
    fn has_conjugate_pairs(&self, vectors: &Matrix) -> Ratio {
        let (values, is_real) = (&self.after[LIST], !self.case.dtype.is_complex());
        let is_paired = |k: usize| {
            let other = match values[(k, 0)].im {
                0.0 => k,
                im if im > 0.0 => k + 1,
                _ => k.wrapping_sub(1),
            };
            other < values.nrows()
                && values[(other, 0)] == values[(k, 0)].conj()
                && (0..vectors.nrows()).all(|row| vectors[(row, other)] == vectors[(row, k)].conj())
        };
        condition("conjugate pairs", !is_real || (0..values.nrows()).all(is_paired))
    }

    /// A few values must each be an eigenvalue of a nearby matrix, and the sum of all must be the trace. The values of a
    /// badly balanced matrix must be as accurate as those of the balanced one.
    pub(in crate::solvers) fn general_eigenvalues(&self) -> Ratios {
        if let Some(ratios) = self.failed_spectrum() {
            return ratios;
        }
        let ([mut a, values], order) = (self.unscaled_spectrum(), self.order());
        if self.kind == Kind::BadlyBalanced {
            a = map(a.as_ref(), |row, col, z| {
                z * (imbalance(self.case, col) / imbalance(self.case, row))
            });
        }
        let (size, excess) =
            (norm(a.as_ref()), (0..order).map(|k| values[(k, 0)] - a[(k, k)]).sum::<c64>());
        let mut ratios = vec![
            self.finite_status(),
            self.has_conjugate_pairs(&self.after[B]),
            ("the trace", self.ratio(excess.norm(), size)),
        ];
        let step = if self.after[B].ncols() > 0 && self.kind != Kind::BadlyBalanced {
            usize::MAX
        } else {
            1 + order * order / 64
        };
        for k in (0..order).rev().step_by(step) {
            let shifted = map(a.as_ref(), |row, col, z| z - values[(k, 0)] * f64::from(row == col));
            ratios.push((
                "a value's backward error",
                self.ratio(singular_values(&shifted)[order - 1], size),
            ));
        }
        ratios
    }

    pub(in crate::solvers) fn general_eigenvectors(&self) -> Ratios {
        let ([a, values], v, mut ratios) =
            (self.unscaled_spectrum(), &self.after[B], self.general_eigenvalues());
        if self.info != 0 {
            return ratios;
        }
        let residual = &a * v - map(v.as_ref(), |_, col, z| z * values[(col, 0)]);
        ratios.push((
            "A·V − V·Λ",
            self.ratio(norm(residual.as_ref()), norm(a.as_ref()) * norm(v.as_ref())),
        ));
        for vector in v.col_iter() {
            let peak = vector.iter().filter(|z| z.im == 0.0).fold(0.0, |peak, z| z.re.max(peak));
            let largest = vector.iter().fold(0.0, |largest, z| z.norm().max(largest));
            ratios.push(("a vector's norm", self.ratio((vector.norm_l2() - 1.0).abs(), 1.0)));
            ratios.push(("a vector's largest element", self.ratio(largest - peak, 1.0)));
        }
        ratios
    }

    pub(in crate::solvers) fn schur(&self) -> Ratios {
        if let Some(ratios) = self.failed_spectrum() {
            return ratios;
        }
        let ([a, values], z, order) = (self.unscaled_spectrum(), &self.after[B], self.order());
        let t = map(self.after[C].as_ref(), |_, _, z| z / self.kind.scale(self.case));
        let is_pair =
            |k: usize| !self.case.dtype.is_complex() && values[(k, 0)].im > 0.0 && k + 1 < order;
        let is_triangular = positions(t.as_ref()).all(|(row, col)| {
            row <= col || t[(row, col)] == c64::ZERO || (row == col + 1 && is_pair(col))
        });
        let mut ratios = vec![
            self.finite_status(),
            self.has_conjugate_pairs(&Mat::new()),
            condition("the zeros of T", is_triangular),
            ("Z·T·Zᴴ − A", self.distance(&(z * &t * z.adjoint()), &a)),
            ("orthogonality", self.orthogonality(z)),
        ];
        for k in 0..order {
            let (value, own) = (values[(k, 0)], t[(k, k)]);
            ratios.push(condition(
                "a value on the diagonal",
                value.re == own.re && (value.im == own.im || !self.case.dtype.is_complex()),
            ));
            if is_pair(k) {
                let root = (-t[(k, k + 1)].re * t[(k + 1, k)].re).sqrt();
                ratios.push((
                    "an imaginary part",
                    self.ratio((root - value.im).abs(), norm(t.as_ref())),
                ));
            }
        }
        ratios
    }

    pub(in crate::solvers) fn sylvester(&self) -> Ratios {
        let (Self { case, kind, .. }, x) = (self, &self.after[C]);
        if x.nrows() * x.ncols() == 0 {
            return Vec::new();
        }
        if !kind.is_finite() || *kind == Kind::Zero {
            return vec![
                condition("the status", self.info == 1),
                condition("NaN after a failure", is_nan(x)),
            ];
        }
        let unscaled = |slot: usize| {
            let is_stored = |row, col| slot == C || case.stores(row, col);
            map(self.before[slot].as_ref(), |row, col, z| {
                if is_stored(row, col) { z / kind.scale(case) } else { c64::ZERO }
            })
        };
        let (a, b) = (apply(case.op, unscaled(A)), apply(case.op_b, unscaled(B)));
        let left = if case.sign == Sign::Plus { &a * x + x * &b } else { &a * x - x * &b };
        let size = (norm(a.as_ref()) + norm(b.as_ref())) * norm(x.as_ref());
        vec![
            condition("the status", self.info == 0),
            ("the residual", self.ratio(norm((left - unscaled(C)).as_ref()), size)),
        ]
    }
}
