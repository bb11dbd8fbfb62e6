//! Eigenvalues of Hermitian matrices and singular values, by reduction to a real band (`heev` and `gesvd`).
//!
//! The results of an item that is not finite, overflows or does not converge are NaN, and its status is the number of
//! values.

use super::divide_and_conquer::MAX_UNDIVIDED_ORDER;
use super::qr::{self, Application, generate_q};
use super::qr_iteration::{Band, Form};
use super::reduction::{bidiagonalize, tridiagonalize};
use super::scaling::{Scaling, Target};
use super::status::Status;
use crate::elementwise::{copy, fill, keep_triangle, make_diagonal_real, set_identity};
use crate::{Matrix, Result, Triangle};

/// A matrix with at least this many times as many rows as columns is reduced to its R before its SVD.
const MIN_ASPECT_FOR_QR: usize = 3;

/// Vectors that are wanted, and the reflectors that turn those of the band into them.
#[derive(Clone, Copy)]
struct Vectors<'a> {
    /// Column-major.
    result: Matrix<'a>,
    reflectors: Matrix<'a>,
    tau: Matrix<'a>,
    /// The number of leading rows that the reflectors leave as they are.
    skipped: usize,
}

impl Vectors<'_> {
    /// Sets the result to the product of the reflectors.
    fn generate(self) -> Result {
        let Self { result, reflectors, tau, skipped } = self;
        set_identity(result.part(..skipped, ..));
        set_identity(result.part(.., ..skipped));
        generate_q(reflectors.part(skipped.., ..), tau, result.part(skipped.., skipped..))
    }

    /// Sets the result to the product of the reflectors with the real, square vectors `of_band`.
    fn transform(self, of_band: Matrix<'_>) -> Result {
        let Self { result, reflectors, tau, skipped } = self;
        fill(result.part(if result.is_complex() { 0 } else { of_band.rows() }.., ..), 0.0);
        copy(result.part(..of_band.rows(), ..).re(), of_band);
        qr::apply(reflectors.part(skipped.., ..), tau, Application::Q, result.part(skipped.., ..))
    }
}

/// Overwrites `d` with the sorted values of a band, and computes those of its left and right `vectors` that are given.
fn solve_band(
    form: Form,
    [d, e]: [Matrix<'_>; 2],
    vectors: [Option<Vectors<'_>>; 2],
    status: Status<'_>,
) -> Result {
    let (block, order, none) = (d.block(), d.rows(), d.part(..0, ..));
    if block.has_matrix_per_lane() || order <= MAX_UNDIVIDED_ORDER || vectors[1].is_none() {
        vectors.into_iter().flatten().try_for_each(Vectors::generate)?;
        let [left, right] = vectors.map(|vectors| vectors.map_or(none, |it| it.result.as_real()));
        let band = Band { form, d, e, left, right };
        band.iterate(status)?;
        band.sort();
        return Ok(());
    }
    let [left, right] = vectors.map(|it| it.map_or(Ok(none), |_| block.real_matrix([order; 2])));
    let band = Band { form, d, e, left: left?, right: right? };
    set_identity(band.left);
    set_identity(band.right);
    band.divide_and_conquer(status)?;
    band.sort();
    let mut pairs = vectors.into_iter().zip([band.left, band.right]);
    pairs.try_for_each(|(vectors, of_band)| vectors.map_or(Ok(()), |it| it.transform(of_band)))
}

/// Runs `decompose` while A is scaled to near one, and then scales the `values` back and checks them.
fn while_scaled(
    a: Matrix<'_>,
    values: Matrix<'_>,
    vectors: &[Matrix<'_>],
    status: Status<'_>,
    decompose: impl FnOnce(Status<'_>) -> Result,
) -> Result {
    if values.is_empty() {
        return Ok(());
    }
    let scaling = Scaling::apply(a, Target::One)?;
    status.check_finite(scaling.largest, values.rows());
    decompose(status)?;
    scaling.undo(values);
    status.check_finite(values, values.rows());
    vectors.iter().chain([&values]).for_each(|&result| status.invalidate(result));
    Ok(())
}

/// The eigenvalues, in ascending order, of the Hermitian matrix in the lower triangle of A, which is overwritten.
/// `vectors` must be column-major.
pub fn eigen(
    a: Matrix<'_>,
    values: Matrix<'_>,
    vectors: Option<Matrix<'_>>,
    status: Status<'_>,
) -> Result {
    keep_triangle(a, Triangle::Lower);
    make_diagonal_real(a);
    while_scaled(a, values, vectors.as_slice(), status, |status| {
        let (tau, e) = (a.similar([a.rows() - 1, 1])?, values.similar(values.shape())?);
        tridiagonalize(a, tau, values, e)?;
        let vectors = vectors.map(|result| Vectors { result, reflectors: a, tau, skipped: 1 });
        solve_band(Form::Tridiagonal, [values, e], [None, vectors], status)
    })
}

/// The singular values, in descending order, of a square or tall A, which is overwritten. The thin U and V in `vectors`
/// must be column-major.
pub fn svd(
    a: Matrix<'_>,
    values: Matrix<'_>,
    vectors: Option<[Matrix<'_>; 2]>,
    status: Status<'_>,
) -> Result {
    while_scaled(a, values, vectors.as_slice().as_flattened(), status, |status| {
        let order = a.cols();
        if a.rows() < MIN_ASPECT_FOR_QR * order {
            return svd_by_reduction(a, values, vectors, status);
        }
        let (tau, r) = (a.similar([order, 1])?, a.similar([order; 2])?);
        qr::factor(a, tau)?;
        copy(r, a.part(..order, ..));
        keep_triangle(r, Triangle::Upper);
        svd_by_reduction(r, values, vectors.map(|[u, v]| [u.part(..order, ..), v]), status)?;
        vectors.map_or(Ok(()), |[u, _]| {
            fill(u.part(order.., ..), 0.0);
            qr::apply(a, tau, Application::Q, u)
        })
    })
}

fn svd_by_reduction(
    a: Matrix<'_>,
    values: Matrix<'_>,
    vectors: Option<[Matrix<'_>; 2]>,
    status: Status<'_>,
) -> Result {
    let order = a.cols();
    let (right, tau, e) =
        (a.similar([order; 2])?, a.similar([order, 2])?, values.similar([order, 1])?);
    bidiagonalize(a, right, tau, [values, e])?;
    let vectors = vectors.map_or([None; 2], |[u, v]| {
        [
            Some(Vectors { result: u, reflectors: a, tau: tau.part(.., ..1), skipped: 0 }),
            Some(Vectors {
                result: v,
                reflectors: right,
                tau: tau.part(..order - 1, 1..),
                skipped: 1,
            }),
        ]
    });
    solve_band(Form::Bidiagonal, [values, e], vectors, status)
}
