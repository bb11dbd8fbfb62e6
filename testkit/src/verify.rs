//! Comparing results with the reference, under a bound on rounding errors.
//!
//! An element's error may be up to (terms + 2)·ε·magnitude, twice that if it is complex, plus half a
//! unit in the last place of the output type. The magnitude is the same routine on absolute values,
//! as |α||A||B| + |β||C|, and ε is that of the arithmetic. Where tf32 is allowed, its own ε times the
//! magnitude is added.

use manymat::faer::{Mat, MatRef};
use manymat::reference::{self, Wide};
use manymat::{Any, DType, Float, Order, Precision, Queue, Result, View, c64};

use crate::trial::NAN;
use crate::values::{for_type, rounded};
use crate::{Case, Contents, Routine};

/// Each of a term's two factors may be rounded by half of this.
const TF32_EPSILON: f64 = 1.0 / 1024.0;

/// Some items of a case before the call. A shared operand is there for each.
pub struct Sample {
    /// The matrices of A, B and C.
    pub operands: [Vec<Mat<c64>>; 3],
}

/// What the items of a sample must give.
pub struct Expected {
    /// Each element's value and bound, item after item, in column-major order.
    elements: Vec<(c64, f64)>,
    /// For each element of one item.
    is_written: Vec<bool>,
    unbounded: Unbounded,
}

/// What is right where the reference's result is not finite.
#[derive(Clone, Copy)]
enum Unbounded {
    /// Nothing: the reference has read what must not matter.
    Nothing,
    Same,
    /// The order of a sum decides between NaN and an infinity.
    AnyNotFinite,
    Anything,
}

impl Expected {
    /// The largest error of `results`, over its bound. It passes up to one; a NaN is infinite.
    pub fn error_ratio(&self, results: impl ExactSizeIterator<Item = c64>) -> f64 {
        let mut worst = if results.len() == self.elements.len() { 0.0 } else { f64::INFINITY };
        let elements = results.zip(&self.elements).zip(self.is_written.iter().cycle());
        for ((result, &(expected, bound)), _) in elements.filter(|(_, is_written)| **is_written) {
            let is_right = match if expected.is_finite() { Unbounded::Same } else { self.unbounded }
            {
                Unbounded::Nothing => false,
                Unbounded::Same => is_same(result, expected),
                Unbounded::AnyNotFinite => !result.is_finite(),
                Unbounded::Anything => true,
            };
            let ratio = if is_right { 0.0 } else { modulus(result - expected) / bound };
            worst = if ratio.is_nan() { f64::INFINITY } else { ratio.max(worst) };
        }
        worst
    }

    /// The same for the results that `view` holds.
    pub fn error_ratio_of(&self, queue: &Queue, view: View<'_, Any>) -> Result<f64> {
        fn ratio<T: Float>(of: &Expected, queue: &Queue, view: View<'_, Any>) -> Result<f64> {
            let results = view.typed::<T>()?.to_vec(queue, Order::ColMajor)?;
            Ok(of.error_ratio(results.into_iter().map(T::to_c64)))
        }
        for_type!(view.dtype(), ratio(self, queue, view))
    }
}

impl Sample {
    /// What the call must give.
    pub fn expected(&self, case: &Case) -> Result<Expected> {
        self.within(case, terms(case))
    }

    /// The same for operands whose products add up without rounding, in any order.
    pub fn expected_of_exact_sums(&self, case: &Case) -> Result<Expected> {
        self.within(case, terms(case).map(|_| 0))
    }

    fn within(&self, case: &Case, terms: Option<usize>) -> Result<Expected> {
        let scalars = case.scalars().map(|scalar| rounded(case.output.scalar(), scalar));
        let mut values = match case.output.is_complex() {
            true => self.apply(case, scalars, |z| z)?,
            false => self.apply(case, scalars, |z| z.re)?,
        };
        // What is not finite in an operand is ignored, or leaves nothing to bound.
        let counted = |part: f64| if part.is_finite() { part } else { 0.0 };
        let size = |z: c64| modulus(c64::new(counted(z.re), counted(z.im)));
        let magnitudes = self.apply(case, scalars, size)?;

        let (output, parts) = (case.dtypes()[2], if case.input.is_complex() { 2.0 } else { 1.0 });
        let (arithmetic, stored) = (Format::of(case.output.real()), Format::of(output));
        let is_rounded = case.precision == Precision::Tf32 && case.input.real() == DType::F32;
        let of_inputs = if is_rounded { TF32_EPSILON * (1.0 + TF32_EPSILON) } else { 0.0 };
        let per_magnitude =
            terms.map(|terms| (terms + 2) as f64 * parts * arithmetic.epsilon + of_inputs);
        let bounded = |(value, magnitude): (c64, c64)| match per_magnitude {
            Some(factor) => (value, factor * magnitude.re + stored.rounding(modulus(value))),
            None => (rounded(output, value), 0.0),
        };
        let [rows, cols] = case.placements()[2].matrix();
        let is_written = (0..rows * cols).map(|at| case.writes(at % rows, at / rows)).collect();
        let unbounded = match case.contents {
            _ if case.leaves_output() => Unbounded::Same,
            // A NaN may meet the zeros beside a triangle, and so reach any element of its item.
            Contents::NotFinite if case.routine.has_diag() => {
                let items = values.chunks_mut((rows * cols).max(1));
                items
                    .filter(|item| !item.iter().all(|z| z.is_finite()))
                    .for_each(|item| item.fill(NAN));
                Unbounded::Anything
            }
            Contents::NotFinite => Unbounded::AnyNotFinite,
            _ => Unbounded::Nothing,
        };
        Ok(Expected {
            elements: values.into_iter().zip(magnitudes).map(bounded).collect(),
            is_written,
            unbounded,
        })
    }

    /// The elements of the results, when all operands and scalars have gone through `convert`.
    fn apply<W: Wide>(
        &self,
        case: &Case,
        scalars: [c64; 2],
        convert: impl Fn(c64) -> W,
    ) -> Result<Vec<c64>> {
        let (&Case { side, uplo, diag, .. }, [alpha, beta]) = (case, scalars.map(&convert));
        let [real_alpha, real_beta] = [alpha, beta].map(|scalar| scalar.to_c64().re);
        let converted = |matrix: &Mat<c64>| {
            Mat::from_fn(matrix.nrows(), matrix.ncols(), |row, col| convert(matrix[(row, col)]))
        };
        let ([all_a, all_b, all_c], mut results) = (&self.operands, Vec::new());
        for ((a, b), c) in all_a.iter().zip(all_b).zip(all_c) {
            let [a, b, mut result] = [a, b, c].map(converted);
            let (a, b, mut c) = (a.as_ref(), b.as_ref(), result.as_mut());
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
                Routine::Herk => reference::herk(uplo, real_alpha, a, real_beta, c)?,
                Routine::Syr2k => reference::syr2k(uplo, alpha, a, b, beta, c)?,
                Routine::Her2k => reference::her2k(uplo, alpha, a, b, real_beta, c)?,
                Routine::Fill => c.fill(alpha),
                Routine::SetIdentity => c.copy_from(Mat::<W>::identity(c.nrows(), c.ncols())),
                Routine::AddToDiagonal => {
                    let diagonal = c.diagonal_mut().column_vector_mut().iter_mut();
                    diagonal.for_each(|z| *z = W::from_c64(z.to_c64() + alpha.to_c64()))
                }
                Routine::Copy => c.copy_from(a),
                Routine::Axpby => reference::axpby(alpha, a, beta, c)?,
                Routine::Dot | Routine::DotOverBatch => c.fill(reference::dot(a, b)?),
                Routine::Norm | Routine::NormOverBatch => {
                    c.fill(W::from_c64(reference::norm(a).into()))
                }
            }
            results.extend(positions(result.as_ref()).map(|at| result[at].to_c64()));
        }
        Ok(match case.routine {
            Routine::DotOverBatch => vec![results.iter().sum()],
            Routine::NormOverBatch => {
                vec![results.iter().fold(0.0, |norm: f64, part| norm.hypot(part.re)).into()]
            }
            _ => results,
        })
    }
}

/// |z|, without the cost of `hypot` where z is real.
fn modulus(z: c64) -> f64 {
    if z.im == 0.0 { z.re.abs() } else { z.norm() }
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
