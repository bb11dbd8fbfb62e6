//! Least squares on matrices that are rank-deficient or nearly so.

use manymat::lapack::{self, Gelsd, Status};
use manymat::{Error, Queue};

use super::{assert_near, generic_and_specialized, infos, singular_2x2, zeros};
use crate::common::{batch, queues, rows};

/// The solutions and ranks for one right-hand side each. `b` has max(m, n) rows.
fn gelsd(
    queue: &Queue,
    rcond: Option<f64>,
    [m, n]: [usize; 2],
    a: &[f32],
    b: &[f32],
) -> (Vec<f32>, Vec<i32>) {
    let count = a.len() / (m * n);
    let (mut a, mut b) = (batch(queue, [count, m, n], a), batch(queue, [count, m.max(n), 1], b));
    let mut ranks = zeros(queue, [count, 1, 1]);
    lapack::gelsd(queue, rcond, &mut a, &mut b, &mut ranks).unwrap().check(queue).unwrap();
    (rows(queue, b.view().submatrix(..n, ..).unwrap()), rows(queue, &ranks))
}

const REPEATED_COLUMN: [f32; 6] = [1., 1., 2., 2., 3., 3.];
const LINE: [f32; 6] = [1., 0., 1., 1., 1., 2.];

#[test]
fn gelsd_gives_the_solution_of_least_norm() {
    for queue in generic_and_specialized() {
        let (a, b) =
            ([REPEATED_COLUMN, LINE, [0.; 6]].concat(), [1., 2., 4., 0., 2., 1., 1., 1., 1.]);
        let (x, ranks) = gelsd(&queue, None, [3, 2], &a, &b);
        assert_near(&x, &[17. / 28., 17. / 28., 0.5, 0.5, 0., 0.]);
        assert_eq!(ranks, [1, 2, 0]);

        let (x, ranks) =
            gelsd(&queue, None, [2, 3], &[1., 2., 3., 1., 2., 3.], &[1., 3., f32::NAN]);
        assert_near(&x, &[1. / 7., 2. / 7., 3. / 7.]);
        assert_eq!(ranks, [1]);
    }
}

#[test]
fn every_singular_2x2_of_small_integers_has_rank_one() {
    for queue in generic_and_specialized() {
        assert_eq!(gelsd(&queue, None, [2, 2], &singular_2x2(), &[1.; 2 * 209]).1, [1; 209]);
        let (mut a, mut b) =
            (batch(&queue, [209, 2, 2], &singular_2x2()), zeros(&queue, [209, 2, 1]));
        assert_eq!(infos(&queue, lapack::gels(&queue, &mut a, &mut b)), [2; 209]);
    }
}

#[test]
fn gels_and_a_qr_flag_a_dependent_column_but_not_a_small_one() {
    let (a, b) =
        ([REPEATED_COLUMN, [1., 0., 1., 1e-20, 1., 2e-20]].concat(), [1., 2., 4., 0., 2., 1.]);
    for queue in generic_and_specialized() {
        let (mut factors, mut x) = (batch(&queue, [2, 3, 2], &a), batch(&queue, [2, 3, 1], &b));
        assert_eq!(infos(&queue, lapack::gels(&queue, &mut factors, &mut x)), [2, 0]);
        let qr = lapack::qr(&queue, batch(&queue, [2, 3, 2], &a)).unwrap();
        let by_qr = qr.solve(&queue, &batch(&queue, [2, 3, 1], &b)).unwrap();
        for x in [x.view().submatrix(..2, ..).unwrap(), by_qr.view()].map(|x| rows(&queue, x)) {
            assert!(x[0].is_nan() && x[1].is_nan(), "{x:?}");
            assert_near(&x[2..], &[0.5, 0.5e20]);
        }
    }
}

#[test]
fn rcond_decides_which_singular_values_count() {
    let (a, b) = ([4., 0., 0., 0.04], [4., 4.]);
    for queue in queues() {
        let cases = [
            (None, 100.),
            (Some(0.009), 100.),
            (Some(0.011), 0.),
            (Some(-1.), 100.),
            (Some(1e-300), 100.),
        ];
        for (rcond, second) in cases {
            assert_near(&gelsd(&queue, rcond, [2, 2], &a, &b).0, &[1., second]);
        }

        let (mut a, mut x) = (batch(&queue, [1, 2, 2], &a), batch(&queue, [1, 2, 1], &b));
        let (mut rank, mut status) = (zeros(&queue, [1, 1, 1]), Status::new(&queue, 1).unwrap());
        let refusal = lapack::gelsd(&queue, Some(f64::NAN), &mut a, &mut x, &mut rank).unwrap_err();
        assert!(matches!(refusal, Error::Argument { name: "rcond", .. }), "{refusal}");
        assert_eq!(rows(&queue, &x), b);
        let plan = Gelsd::new(&a, &x, &rank).plan(&queue).unwrap();
        plan.run(&queue, Some(0.5), &mut a, &mut x, &mut rank, &mut status).unwrap();
        assert_near(&rows(&queue, &x), &[1., 0.]);
    }
}

#[test]
fn rank_deficiency_is_found_when_r_has_no_small_diagonal_element() {
    // Ones on the diagonal and minus ones above it leave one singular value of about 3·2⁻³⁰.
    const N: usize = 30;
    let a = Vec::from_iter(
        (0..N * N).map(|at| f32::from(at % N == at / N) - f32::from(at % N > at / N)),
    );
    for queue in generic_and_specialized() {
        let (x, ranks) = gelsd(&queue, None, [N, N], &a, &[1.; N]);
        assert!(ranks == [N as i32 - 1] && x.iter().all(|x| x.abs() < 4.), "{ranks:?} {x:?}");
    }
}

#[test]
fn a_very_tall_fit_in_single_precision_keeps_its_rank() {
    const M: usize = 200_000;
    let point = |row: usize| row as f32 / M as f32;
    // The cubic's design matrix has a condition number above 100, and the other has two equal columns.
    let cubic = (0..M).flat_map(|row| [0, 1, 2, 3].map(|power| point(row).powi(power)));
    let a = Vec::from_iter(cubic.chain((0..M).flat_map(|row| [1., 1., point(row), 0.])));
    let b = Vec::from_iter((0..2 * M).map(|row| 2. + point(row % M)));
    for queue in queues() {
        let (x, ranks) = gelsd(&queue, None, [M, 4], &a, &b);
        let wanted = [2., 1., 0., 0., 1., 1., 1., 0.];
        assert!(
            ranks == [4, 2] && x.iter().zip(wanted).all(|(x, y)| (x - y).abs() < 1e-2),
            "{ranks:?} {x:?}"
        );
    }
}
