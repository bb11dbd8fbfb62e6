//! Comparing results with the reference, under a bound on rounding errors.
//!
//! An element's error may be up to (terms + 2)·ε·magnitude, twice that if it is complex, plus half a
//! unit in the last place of the output type. The magnitude is the same routine on absolute values,
//! as |α||A||B| + |β||C|, and ε is that of the arithmetic.

use manymat::faer::{Mat, MatRef};
use manymat::{DType, Result, c64, reference};

use crate::values::rounded;
use crate::{Case, Routine};

/// Some items of a case before the call. A shared operand is there for each.
pub struct Sample {
    /// The matrices of A, B and C.
    pub operands: [Vec<Mat<c64>>; 3],
}

impl Sample {
    /// The largest error of `results`, over its bound. It passes up to one; a NaN is infinite.
    pub fn error_ratio(&self, case: &Case, results: &[Mat<c64>]) -> Result<f64> {
        let scalars = case.scalars().map(|scalar| rounded(case.output.scalar(), scalar));
        let expected = self.apply(case, scalars)?;
        // What is NaN in an operand is what the routine must ignore.
        let counted = |part: f64| if part.is_nan() { 0.0 } else { part };
        let size = |z: c64| c64::from(counted(z.re).hypot(counted(z.im)));
        let sizes = |matrix: &Mat<c64>| {
            Mat::from_fn(matrix.nrows(), matrix.ncols(), |row, col| size(matrix[(row, col)]))
        };
        let absolute = Self {
            operands: self.operands.each_ref().map(|matrices| matrices.iter().map(sizes).collect()),
        };
        let magnitudes = absolute.apply(case, scalars.map(size))?;

        let (output, parts) = (case.dtypes()[2], if case.input.is_complex() { 2.0 } else { 1.0 });
        let (arithmetic, stored) = (Format::of(case.output.real()), Format::of(output));
        let per_magnitude =
            terms(case).map_or(0.0, |terms| (terms + 2) as f64 * parts * arithmetic.epsilon);
        let mut worst = if results.len() == expected.len() { 0.0 } else { f64::INFINITY };
        for ((result, expected), magnitude) in results.iter().zip(&expected).zip(&magnitudes) {
            for (row, col) in positions(result.as_ref()).filter(|&(row, col)| case.writes(row, col))
            {
                let (result, mut expected) = (result[(row, col)], expected[(row, col)]);
                if per_magnitude == 0.0 {
                    expected = rounded(output, expected);
                }
                let rounding = stored.rounding(expected.norm());
                let bound = if per_magnitude == 0.0 {
                    0.0
                } else {
                    per_magnitude * magnitude[(row, col)].re + rounding
                };
                let is_right =
                    is_same(result, expected) && (expected.is_finite() || case.leaves_output());
                let ratio = if is_right { 0.0 } else { (result - expected).norm() / bound };
                worst = worst.max(if ratio.is_nan() { f64::INFINITY } else { ratio });
            }
        }
        Ok(worst)
    }

    fn apply(&self, case: &Case, [alpha, beta]: [c64; 2]) -> Result<Vec<Mat<c64>>> {
        let (&Case { side, uplo, diag, .. }, [all_a, all_b, all_c]) = (case, &self.operands);
        let mut results = all_c.clone();
        for ((a, b), c) in all_a.iter().zip(all_b).zip(&mut results) {
            let (a, b, mut c) = (a.as_ref(), b.as_ref(), c.as_mut());
            match case.routine {
                Routine::Gemm | Routine::Gemv => reference::gemm(alpha, a, b, beta, c)?,
                Routine::Symm => reference::symm(side, uplo, alpha, a, b, beta, c)?,
                Routine::Hemm => reference::hemm(side, uplo, alpha, a, b, beta, c)?,
                Routine::Trmm => reference::trmm(side, uplo, diag, alpha, a, c)?,
                Routine::TrmmInto => {
                    c.copy_from(b);
                    reference::trmm(side, uplo, diag, alpha, a, c)?;
                }
                Routine::Syrk => reference::syrk(uplo, alpha, a, beta, c)?,
                Routine::Herk => reference::herk(uplo, alpha.re, a, beta.re, c)?,
                Routine::Syr2k => reference::syr2k(uplo, alpha, a, b, beta, c)?,
                Routine::Her2k => reference::her2k(uplo, alpha, a, b, beta.re, c)?,
                Routine::Fill => c.fill(alpha),
                Routine::SetIdentity => c.copy_from(Mat::<c64>::identity(c.nrows(), c.ncols())),
                Routine::AddToDiagonal => {
                    c.diagonal_mut().column_vector_mut().iter_mut().for_each(|z| *z += alpha)
                }
                Routine::Copy => c.copy_from(a),
                Routine::Axpby => reference::axpby(alpha, a, beta, c)?,
                Routine::Dot | Routine::DotOverBatch => c.fill(reference::dot(a, b)?),
                Routine::Norm | Routine::NormOverBatch => c.fill(reference::norm(a).into()),
            }
        }
        let each = results.iter().map(|result| result[(0, 0)]);
        let total = match case.routine {
            Routine::DotOverBatch => each.sum(),
            Routine::NormOverBatch => each.fold(0.0, |norm: f64, part| norm.hypot(part.re)).into(),
            _ => return Ok(results),
        };
        Ok(vec![Mat::full(1, 1, total)])
    }
}

/// The terms of each result's sum, or `None` if results must be exact.
fn terms(case: &Case) -> Option<usize> {
    let [m, n, k] = case.product_sizes();
    match case.routine {
        Routine::Fill | Routine::SetIdentity | Routine::Copy => None,
        Routine::AddToDiagonal | Routine::Axpby => Some(0),
        Routine::Syr2k | Routine::Her2k => Some(2 * k),
        Routine::Dot | Routine::Norm => Some(m * n),
        Routine::DotOverBatch | Routine::NormOverBatch => Some(m * n * case.count()),
        _ => Some(k),
    }
}

/// Equal, with NaN equal to NaN: what must not change may be NaN.
pub(crate) fn is_same(a: c64, b: c64) -> bool {
    let same = |a: f64, b: f64| a == b || (a.is_nan() && b.is_nan());
    same(a.re, b.re) && same(a.im, b.im)
}

pub(crate) fn positions<T>(matrix: MatRef<'_, T>) -> impl Iterator<Item = (usize, usize)> + use<T> {
    let (rows, cols) = matrix.shape();
    (0..cols).flat_map(move |col| (0..rows).map(move |row| (row, col)))
}

pub(crate) struct Format {
    pub(crate) epsilon: f64,
    smallest: f64,
}

impl Format {
    pub(crate) fn of(dtype: DType) -> Self {
        let (fraction_bits, least_exponent) = match dtype {
            DType::F16 => (10, -14),
            DType::BF16 => (7, -126),
            DType::F32 | DType::C32 => (23, -126),
            _ => (52, -1022),
        };
        let epsilon = 0.5f64.powi(fraction_bits);
        Self { epsilon, smallest: epsilon * 2f64.powi(least_exponent) }
    }

    /// The most by which storing changes a value of this size.
    pub(crate) fn rounding(&self, size: f64) -> f64 {
        0.5 * (self.epsilon * size + self.smallest)
    }
}
