//! Compares the results of `blas` routines with the reference, under a componentwise error bound.
//!
//! An element that sums k terms may be off by (k + 2)·ε·magnitude, or twice that if it is complex, plus
//! half an ulp of the output type. The magnitude is the result of the same routine on absolute values,
//! such as |α||A||B| + |β||C|, and ε is the machine epsilon of the type that the device computes in.
//! Where tf32 is allowed, its own ε times the magnitude is added.

use manymat::faer::{Mat, MatRef};
use manymat::reference::{self, Wide};
use manymat::{Any, DType, Float, Order, Precision, Queue, Result, View, c64};

use crate::trial::NAN;
use crate::values::{for_type, rounded};
use crate::{Case, Contents, Failure, Routine};

/// Rounding to tf32 changes each of a term's two factors by at most half of this, relatively.
const TF32_EPSILON: f64 = 1.0 / 1024.0;

/// The operands of some items of a case, before the call. A shared operand is repeated for each item.
pub struct Sample {
    /// The matrices of A, B and C.
    pub operands: [Vec<Mat<c64>>; 3],
}

/// The expected results of a sample.
pub struct Expected {
    /// Each element's value and bound, item after item, in column-major order.
    elements: Vec<(c64, f64)>,
    /// Whether the routine writes each element of one item.
    is_written: Vec<bool>,
    unbounded: Unbounded,
}

/// Which results are accepted where the reference's result is not finite.
#[derive(Clone, Copy)]
enum Unbounded {
    /// None, because the reference must have read a NaN that it should have ignored.
    Nothing,
    Same,
    /// NaN or an infinity, since the order of summation decides which.
    AnyNotFinite,
    Anything,
}

impl Expected {
    pub(crate) fn values(&self) -> Vec<c64> {
        self.elements.iter().map(|&(value, _)| value).collect()
    }

    /// The largest ratio of an error to its bound. Up to one passes, and an unexpected NaN gives infinity.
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

    /// Computes [`error_ratio`](Self::error_ratio) for results that are on a device.
    pub fn error_ratio_of(&self, queue: &Queue, view: View<'_, Any>) -> Result<f64> {
        fn ratio<T: Float>(of: &Expected, queue: &Queue, view: View<'_, Any>) -> Result<f64> {
            let results = view.typed::<T>()?.to_vec(queue, Order::ColMajor)?;
            Ok(of.error_ratio(results.into_iter().map(T::to_c64)))
        }
        for_type!(view.dtype(), ratio(self, queue, view))
    }
}

impl Sample {
    /// Computes the expected results and their bounds.
    pub fn expected(&self, case: &Case) -> Result<Expected> {
        self.within(case, terms(case))
    }

    /// Computes the expected results with tighter bounds, for operands whose sums are exact in any order.
    pub fn expected_of_exact_sums(&self, case: &Case) -> Result<Expected> {
        self.within(case, terms(case).map(|_| 0))
    }

    fn within(&self, case: &Case, terms: Option<usize>) -> Result<Expected> {
        let scalars = case.scalars().map(|scalar| rounded(case.output.scalar(), scalar));
        let mut values = match case.output.is_complex() {
            true => self.apply(case, scalars, |z| z)?,
            false => self.apply(case, scalars, |z| z.re)?,
        };
        // A value that is not finite is either never read, or gives a result that needs no bound.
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
            // A kernel may multiply a NaN by the zeros outside a triangle, so it can reach any element of its item.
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

    /// Runs the reference after applying `convert` to every operand and scalar.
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
pub(crate) fn modulus(z: c64) -> f64 {
    if z.im == 0.0 { z.re.abs() } else { z.norm() }
}

/// Compares one matrix's elements with their expected values. Each may be off by `tolerance`·ε times the
/// largest expected element, or times one if that is larger. NaN must be exactly where it is expected.
///
/// This normwise limit on the forward error is far tighter than a worst-case bound, but it is empirical,
/// and holds only for well-conditioned problems. So the fuzzer does not use it.
pub(crate) fn forward_error_ratio(
    found: &[c64],
    expected: &[c64],
    dtype: DType,
    tolerance: f64,
) -> Result<f64, Failure> {
    let largest = expected.iter().map(|&z| modulus(z)).fold(1.0, f64::max);
    let (bound, mut worst) = (tolerance * Format::of(dtype).epsilon * largest, 0.0);
    for (index, (&found, &expected)) in found.iter().zip(expected).enumerate() {
        let is_equal = found == expected || (found.is_nan() && expected.is_nan());
        let ratio = if is_equal { 0.0 } else { modulus(found - expected) / bound };
        let ratio = if ratio.is_nan() { f64::INFINITY } else { ratio };
        if ratio > 1.0 {
            let text = format!("element {index} is {found}, not {expected} ± {bound:.1e}");
            return Err(Failure::Wrong(ratio, text));
        }
        worst = ratio.max(worst);
    }
    Ok(worst)
}

/// The number of terms in each result's sum, or `None` if the results must be exact.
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

/// Equality that treats NaN as equal to NaN, since memory that must not change often holds NaN.
pub(crate) fn is_same(a: c64, b: c64) -> bool {
    let same = |a: f64, b: f64| a == b || (a.is_nan() && b.is_nan());
    same(a.re, b.re) && same(a.im, b.im)
}

pub(crate) fn positions<T>(matrix: MatRef<'_, T>) -> impl Iterator<Item = (usize, usize)> + use<T> {
    let (rows, cols) = matrix.shape();
    (0..cols).flat_map(move |col| (0..rows).map(move |row| (row, col)))
}

/// The precision and range of a floating-point type.
pub(crate) struct Format {
    pub(crate) epsilon: f64,
    /// The smallest subnormal number.
    smallest: f64,
}

impl Format {
    pub(crate) fn of(dtype: DType) -> Self {
        let (fraction_bits, min_exponent) = match dtype {
            DType::F16 => (10, -14),
            DType::BF16 => (7, -126),
            DType::F32 | DType::C32 => (23, -126),
            _ => (52, -1022),
        };
        let epsilon = 0.5f64.powi(fraction_bits);
        Self { epsilon, smallest: epsilon * 2f64.powi(min_exponent) }
    }

    pub(crate) fn min_normal(&self) -> f64 {
        self.smallest / self.epsilon
    }

    /// The largest error of rounding a value of this size to the format.
    pub(crate) fn rounding(&self, size: f64) -> f64 {
        0.5 * (self.epsilon * size + self.smallest)
    }
}
