//! Helpers for the examples that check their results against faer or a known answer.

#![allow(dead_code, reason = "each example uses only some of them")]

use std::error::Error;

use fastrand::Rng;
use manymat::faer::Mat;
use manymat::{Float, c64};

/// A matrix whose real parts, and imaginary parts if `T` has them, are uniform between −1 and 1.
pub fn random<T: Float>(rng: &mut Rng, [rows, cols]: [usize; 2]) -> Mat<T> {
    let mut part = || 2.0 * rng.f64() - 1.0;
    Mat::from_fn(rows, cols, |_, _| T::from_c64(c64::new(part(), part())))
}

/// Converts a matrix to c64, so that the expected results are computed in double precision.
pub fn widened<T: Float>(matrix: &Mat<T>) -> Mat<c64> {
    Mat::from_fn(matrix.nrows(), matrix.ncols(), |i, j| matrix[(i, j)].to_c64())
}

/// Fails unless each matrix is within `tolerance` of the expected one, relative to its norm.
pub fn compare<T: Float>(
    what: &str,
    found: &[Mat<T>],
    expected: &[Mat<c64>],
    tolerance: f64,
) -> Result<(), Box<dyn Error>> {
    let error = |(found, expected): (_, &Mat<c64>)| {
        (widened(found) - expected).norm_l2() / expected.norm_l2()
    };
    if found.len() != expected.len() {
        return Err(format!("some of {what} are missing").into());
    }
    require_small(&format!("the error of {what}"), found.iter().zip(expected).map(error), tolerance)
}

/// Fails unless all `errors` are within `tolerance` of zero.
pub fn require_small(
    what: &str,
    errors: impl Iterator<Item = f64>,
    tolerance: f64,
) -> Result<(), Box<dyn Error>> {
    // `abs` clears the sign of a NaN, so that `total_cmp` orders it above every number.
    let worst = errors.map(f64::abs).max_by(f64::total_cmp).unwrap_or(f64::NAN);
    println!("{what} is at most {worst:.1e}");
    if worst <= tolerance { Ok(()) } else { Err(format!("{what} is too large").into()) }
}
