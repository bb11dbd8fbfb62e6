//! Matrices on the host in double precision, for tests that work out their own expected values.

use fastrand::Rng;
use manymat::faer::Mat;
use manymat::{Any, Batch, DType, Order, Queue, c64};
use manymat_testkit::{Values, random, rounded};

pub type Matrix = Mat<c64>;

/// A random matrix whose real and imaginary parts are at most one in magnitude, and exact in `dtype`.
pub fn drawn(rng: &mut Rng, dtype: DType, [rows, cols]: [usize; 2]) -> Matrix {
    Mat::from_fn(rows, cols, |_, _| rounded(dtype, random(rng)))
}

/// A random diagonally dominant matrix. Each triangle is well conditioned, and defines a positive definite matrix.
pub fn dominant(rng: &mut Rng, dtype: DType, n: usize) -> Matrix {
    let mut matrix = drawn(rng, dtype, [n, n]);
    (0..n).for_each(|k| matrix[(k, k)] = rounded(dtype, matrix[(k, k)] + 2.0 * n as f64));
    matrix
}

pub fn elements(matrix: &Matrix) -> impl Iterator<Item = c64> {
    matrix.col_iter().flat_map(|col| col.iter().copied())
}

/// Uploads a non-empty list of matrices that all have the same shape.
pub fn uploaded(queue: &Queue, dtype: DType, matrices: &[Matrix], order: Order) -> Batch<Any> {
    let in_order = |matrix: &Matrix| match order {
        Order::ColMajor => Vec::from_iter(elements(matrix)),
        _ => Vec::from_iter(elements(&matrix.transpose().to_owned())),
    };
    let buffer = Values(matrices.iter().flat_map(in_order).collect()).upload(queue, dtype).unwrap();
    Batch::from_buffer(buffer, [matrices.len(), matrices[0].nrows(), matrices[0].ncols()], order)
        .unwrap()
}

/// Allows an error of `roundings` times epsilon times the largest expected element, or times one if that is more.
/// NaNs must be in the same places.
#[track_caller]
pub fn assert_near(found: &Matrix, expected: &Matrix, dtype: DType, roundings: f64, what: &str) {
    assert_eq!(found.shape(), expected.shape(), "{what}");
    let epsilon = if dtype.real() == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON };
    let bound = roundings * epsilon * elements(expected).map(|z| z.norm()).fold(1.0, f64::max);
    for (index, (found, expected)) in elements(found).zip(elements(expected)).enumerate() {
        let is_right =
            if expected.is_nan() { found.is_nan() } else { (found - expected).norm() <= bound };
        assert!(is_right, "{what}, {dtype}: element {index} is {found}, not {expected}");
    }
}
