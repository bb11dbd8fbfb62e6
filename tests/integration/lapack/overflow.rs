//! Representable results are correct even near overflow, and an overflow is always reported.

use manymat::lapack::{self, Op};
use manymat::{DType, Error, Field, Float, Queue, Side, Uplo};

use super::{assert_near, generic_and_specialized, infos, zeros};
use crate::common::{batch, queues, rows};

const MAX: f32 = f32::MAX;

#[test]
fn qr_and_least_squares_work_up_to_the_largest_numbers() {
    fn check<T: Field + Float>(queue: &Queue, scale: f64) {
        let scaled = |shape, values: &[f64]| {
            batch(
                queue,
                shape,
                &Vec::from_iter(values.iter().map(|x| T::from_c64((x * scale).into()))),
            )
        };
        let read = |values: Vec<T>, unit: f64| {
            Vec::from_iter(values.iter().map(|x| (x.to_c64().re / unit) as f32))
        };
        let (a, b) = ([4., 1., 3., -1., 0., 1.], [5., 2., 1.]);
        let qr = lapack::qr(queue, scaled([1, 3, 2], &a)).unwrap();
        qr.status().check(queue).unwrap();
        assert_near(&read(rows(queue, &qr.r(queue).unwrap()), scale)[..2], &[-5., -0.2]);
        assert_near(
            &read(rows(queue, &qr.solve(queue, &scaled([1, 3, 1], &b)).unwrap()), 1.),
            &[1., 1.],
        );
        let mut c = scaled([1, 3, 1], &[4., 3., 0.]);
        lapack::ormqr(queue, Side::Left, Op::Adjoint, qr.factors(), qr.tau(), &mut c).unwrap();
        assert_near(&read(rows(queue, &c), scale), &[-5., 0., 0.]);

        // In the second matrix, neither R nor the norm of B is representable.
        let (a, b) = ([a, [7., 0., 7., 0., 0., 7.]].concat(), [b, [7.; 3]].concat());
        for finds_rank in [false, true] {
            let (mut a, mut b) = (scaled([2, 3, 2], &a), scaled([2, 3, 1], &b));
            let status = match finds_rank {
                true => lapack::gelsd(queue, None, &mut a, &mut b, &mut zeros(queue, [2, 1, 1])),
                false => lapack::gels(queue, &mut a, &mut b),
            };
            assert_eq!(infos(queue, status), [0, 0]);
            assert_near(&read(rows(queue, b.view().submatrix(..2, ..).unwrap()), 1.), &[1.; 4]);
        }
    }
    for queue in generic_and_specialized() {
        check::<f32>(&queue, 2f64.powi(125));
        if queue.device().supports(DType::F64) {
            check::<f64>(&queue, 2f64.powi(1021));
        }
    }
}

#[test]
fn a_factor_or_a_spectrum_that_overflows_fails() {
    for queue in generic_and_specialized() {
        // The norm of the first column overflows, and in the second matrix only the element beside the diagonal.
        let a = batch(&queue, [2, 2, 2], &[MAX, 0., MAX, 1., 1., MAX, 1., 0.9 * MAX]);
        let status = lapack::geqrf_into(
            &queue,
            &a,
            &mut zeros(&queue, [2, 2, 2]),
            &mut zeros(&queue, [2, 2, 1]),
        );
        assert_eq!(infos(&queue, status), [1, 2]);

        let mut wide = batch(&queue, [1, 2, 3], &[1., 0., MAX, -1., 1., MAX]);
        assert_eq!(
            infos(&queue, lapack::getrf(&queue, &mut wide, &mut zeros(&queue, [1, 2, 1]))),
            [3]
        );

        let a = batch(&queue, [1, 2, 2], &[MAX; 4]);
        assert_eq!(infos(&queue, Ok(lapack::eigenvalues(&queue, Uplo::Lower, &a).unwrap().1)), [2]);
        assert_eq!(infos(&queue, Ok(lapack::singular_values(&queue, &a).unwrap().1)), [2]);
    }
}

/// Each solver's status for A = `value`·I and a B of ones, except that the last element of B is `last`.
fn statuses_of_solves(queue: &Queue, [n, sides]: [usize; 2], value: f32, last: f32) -> Vec<i32> {
    let a = Vec::from_iter((0..n * n).map(|at| if at % (n + 1) == 0 { value } else { 0. }));
    let b = [vec![1.; n * sides - 1], vec![last]].concat();
    let (a, b) = (|| batch(queue, [1, n, n], &a), || batch(queue, [1, n, sides], &b));
    let mut x = b();
    let statuses = [
        lapack::gesv(queue, &mut a(), &mut zeros(queue, [1, n, 1]), &mut b()),
        lapack::posv(queue, Uplo::Lower, &mut a(), &mut b()),
        lapack::gels(queue, &mut a(), &mut b()),
        lapack::gelsd(queue, None, &mut a(), &mut b(), &mut zeros(queue, [1, 1, 1])),
        lapack::solve_into(queue, &a(), &b(), &mut x),
    ];
    assert_near(&rows(queue, &x)[..1], &[1. / value]);
    statuses.into_iter().flat_map(|status| infos(queue, status)).collect()
}

#[test]
fn a_solution_that_overflows_fails_and_keeps_its_other_columns() {
    for queue in generic_and_specialized() {
        assert_eq!(statuses_of_solves(&queue, [2, 2], 0.25, MAX), [3; 5]);
        assert_eq!(statuses_of_solves(&queue, [2, 2], 4., MAX), [0; 5]);
    }
    // This many right-hand sides are divided among several teams.
    for queue in queues() {
        assert_eq!(statuses_of_solves(&queue, [2, 150], 0.25, MAX), [3; 5]);
    }
}

#[test]
fn an_inverse_that_overflows_fails() {
    for queue in generic_and_specialized() {
        let a = || batch(&queue, [1, 2, 2], &[1e-20f32, 1., 0., 1e-20]);
        let error = lapack::invert(&queue, &mut a()).unwrap().check(&queue).unwrap_err();
        assert!(
            matches!(error, Error::Matrix { info: 3, .. })
                && error.to_string().contains("overflowed"),
            "{error}"
        );
        let (lu, mut inverse) = (lapack::lu(&queue, a()).unwrap(), zeros(&queue, [1, 2, 2]));
        assert_eq!(
            infos(&queue, lapack::getri(&queue, lu.factors(), lu.pivots(), &mut inverse)),
            [3]
        );
    }
}
