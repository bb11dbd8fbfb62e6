//! The kinds of matrix that are hard for the QR iteration on a general matrix.

use fastrand::Rng;
use manymat::faer::Mat;
use manymat::{DType, c64};

use super::matrices::{random_matrix, roundoff, times_adjoint, unitary};
use super::{Case, Kind};
use crate::Matrix;

/// The power of two by which a badly balanced matrix has its row k multiplied and its column k divided.
pub(super) fn imbalance(case: &Case, k: usize) -> f64 {
    let step = if case.dtype.real() == DType::F32 { 9 } else { 60 };
    2f64.powi(step * (k * 5 % 7) as i32)
}

/// A matrix of this `kind`, if it is one of them.
pub(super) fn matrix(kind: Kind, case: &Case, rng: &mut Rng) -> Option<Matrix> {
    let (order, dtype) = (case.sizes[0], case.dtype);
    let with = |element: &dyn Fn(usize, usize) -> f64| {
        Mat::from_fn(order, order, |i, j| c64::from(element(i, j)))
    };
    Some(match kind {
        Kind::Defective => {
            let (jordan, q) = (
                with(&|i, j| f64::from(j == i || (j == i + 1 && j % 4 != 0))),
                unitary(dtype, order, rng),
            );
            times_adjoint(times_adjoint(jordan, &q).adjoint().to_owned(), &q)
        }
        Kind::Companion => {
            let mut a = with(&|i, j| f64::from(i == j + 1));
            a.get_mut(..order.min(1), ..).copy_from(random_matrix(
                dtype,
                [order.min(1), order],
                rng,
            ));
            a
        }
        Kind::Permutation => with(&|i, j| f64::from(i == (j + 1) % order)),
        Kind::BadlyBalanced => {
            let a = random_matrix(dtype, [order; 2], rng);
            Mat::from_fn(order, order, |i, j| a[(i, j)] * (imbalance(case, i) / imbalance(case, j)))
        }
        Kind::Nilpotent => {
            let mut places = Vec::from_iter(0..order);
            rng.shuffle(&mut places);
            let a = random_matrix(dtype, [order; 2], rng);
            Mat::from_fn(order, order, |i, j| a[(i, j)] * f64::from(places[i] < places[j]))
        }
        Kind::Stagnating => {
            let coupling = roundoff(dtype).powf(0.2 + 0.7 * rng.f64());
            with(&|i, j| match (i ^ 1 == j, i.abs_diff(j) == 1) {
                (true, _) => 1.0,
                (_, true) if i < j => coupling,
                (_, true) => -coupling,
                _ => 0.0,
            })
        }
        _ => return None,
    })
}
