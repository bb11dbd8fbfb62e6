//! Edge cases that other libraries have got wrong, checked against known results.

use manymat::lapack::{self, Op};
use manymat::{DType, Diag, Element, Error, Field, Queue, Side, Uplo, blas};

use super::{assert_near, generic_and_specialized, infos, zeros};
use crate::common::{batch, full, queues, rows};

const NAN: f32 = f32::NAN;

fn identity(n: usize) -> Vec<f32> {
    (0..n * n).map(|at| f32::from(at % (n + 1) == 0)).collect()
}

#[test]
fn trsm_does_not_read_a_unit_diagonal() {
    for queue in generic_and_specialized() {
        let (a, mut b) =
            (batch(&queue, [1, 2, 2], &[NAN, NAN, 2., NAN]), batch(&queue, [1, 2, 1], &[1., 5.]));
        blas::trsm(&queue, Side::Left, Uplo::Lower, Diag::Unit, 1.0, &a, &mut b).unwrap();
        assert_eq!(rows(&queue, &b), [1., 3.]);
    }
}

#[test]
fn trsm_reaches_every_column_of_a_wide_operand() {
    const COLS: usize = 524_281;
    for queue in queues() {
        let a = batch(&queue, [1, 2, 2], &[1f32, 0., 1., 1.]);
        let mut b = batch(&queue, [1, 2, COLS], &[vec![2.; COLS], vec![6.; COLS]].concat());
        blas::trsm(&queue, Side::Left, Uplo::Lower, Diag::NonUnit, 1.0, &a, &mut b).unwrap();
        assert!(rows(&queue, &b) == [vec![2.; COLS], vec![4.; COLS]].concat());
    }
}

#[test]
fn cholesky_fails_on_nan_and_on_a_zero_pivot() {
    for queue in generic_and_specialized() {
        let mut a = batch(
            &queue,
            [4, 2, 2],
            &[[9., 3., 3., 5.], [4.; 4], [NAN; 4], [9., 3., 3., 1.]].concat(),
        );
        let status = lapack::potrf(&queue, Uplo::Lower, &mut a).unwrap();
        let error = status.check(&queue).unwrap_err();
        assert!(matches!(error, Error::Matrix { item: 1, info: 2, failures: 3, .. }), "{error:?}");
        assert!(error.to_string().contains("not positive definite"), "{error}");
        assert_eq!(infos(&queue, Ok(status)), [0, 2, 1, 2]);
        assert_eq!(rows(&queue, &a)[..4], [3., 3., 1., 2.]);
    }
}

#[test]
fn a_singular_lu_is_finite() {
    for queue in generic_and_specialized() {
        // In floating point, 49 times its reciprocal is not exactly one.
        for value in [2f32, 49., 41.] {
            let (mut a, mut pivots) = (full(&queue, [1, 3, 3], value), zeros(&queue, [1, 3, 1]));
            assert_eq!(infos(&queue, lapack::getrf(&queue, &mut a, &mut pivots)), [2]);
            assert_eq!(rows(&queue, &pivots), [1, 2, 3]);
            assert_eq!(rows(&queue, &a), [value, value, value, 1., 0., 0., 1., 0., 0.]);
        }
    }
}

#[test]
fn pivoting_compares_every_bit_and_breaks_ties_by_the_first_row() {
    fn check<T: Field + Element>(queue: &Queue, [zero, one, above_one, tiniest]: [T; 4]) {
        const N: usize = 32;
        let columns = [[one, above_one, one], [one, one, one], [zero, zero, tiniest]];
        let mut values = vec![zero; columns.len() * N * N];
        for (matrix, column) in values.chunks_mut(N * N).zip(columns) {
            [3, 17, 30].into_iter().zip(column).for_each(|(row, value)| matrix[row * N] = value);
        }
        let (mut a, mut pivots) = (batch(queue, [3, N, N], &values), zeros(queue, [3, N, 1]));
        assert_eq!(infos(queue, lapack::getrf(queue, &mut a, &mut pivots)), [2; 3]);
        assert_eq!(Vec::from_iter(rows(queue, &pivots).into_iter().step_by(N)), [18, 4, 31]);
    }
    for queue in generic_and_specialized() {
        check(&queue, [0., 1., 1f32.next_up(), f32::MIN_POSITIVE]);
        if queue.device().supports(DType::F64) {
            check(&queue, [0., 1., 1f64.next_up(), 0f64.next_up()]);
        }
    }
}

#[test]
fn check_finds_a_failure_at_the_end_of_a_large_batch() {
    const COUNT: usize = 100_001;
    for queue in queues() {
        let check = |last: f32| {
            let mut a = batch(&queue, [COUNT, 1, 1], &[vec![1.; COUNT - 1], vec![last]].concat());
            lapack::potrf(&queue, Uplo::Lower, &mut a).unwrap().check(&queue)
        };
        assert_eq!(check(4.), Ok(()));
        assert!(matches!(check(-4.), Err(Error::Matrix { item: 100_000, failures: 1, .. })));
    }
}

#[test]
fn pivots_stay_in_range_for_nan() {
    for queue in generic_and_specialized() {
        let mut a = batch(&queue, [3, 5, 5], &[identity(5), vec![NAN; 25], identity(5)].concat());
        let mut pivots = zeros(&queue, [3, 5, 1]);
        assert_eq!(infos(&queue, lapack::getrf(&queue, &mut a, &mut pivots)), [0, 1, 0]);
        let (a, pivots) = (rows(&queue, &a), rows(&queue, &pivots));
        assert!(pivots.iter().all(|pivot| (1..=5).contains(pivot)), "{pivots:?}");
        assert_eq!([&a[..25], &a[50..]], [&identity(5); 2]);
        assert_eq!([&pivots[..5], &pivots[10..]], [[1, 2, 3, 4, 5]; 2]);
    }
}

#[test]
fn an_out_of_range_pivot_gives_nan_only_in_its_own_item() {
    for queue in generic_and_specialized() {
        let factors = batch(&queue, [1, 2, 2], &identity(2));
        let pivots = batch(&queue, [4, 2, 1], &[2, 2, 3, 2, 1, 0, i32::MIN, i32::MAX]);
        let mut b = batch(&queue, [4, 2, 1], &[1., 2.].repeat(4));
        lapack::getrs(&queue, Op::Plain, &factors, &pivots, &mut b).unwrap();
        let b = rows(&queue, &b);
        assert!(b[..2] == [2., 1.] && b[2..].iter().all(|x| x.is_nan()), "{b:?}");
    }
}

#[test]
fn eigenvalues_and_singular_values_terminate_on_nan_and_infinity() {
    for queue in generic_and_specialized() {
        let good = [2., 1., 1., 2.];
        let a = batch(
            &queue,
            [4, 2, 2],
            &[good, [1., NAN, NAN, 1.], [f32::INFINITY, 0., 0., 1.], good].concat(),
        );
        let (eigh, svd) =
            (lapack::eigh(&queue, Uplo::Lower, &a).unwrap(), lapack::svd(&queue, &a).unwrap());
        for (values, status, wanted) in
            [(eigh.values, eigh.status, [1., 3.]), (svd.values, svd.status, [3., 1.])]
        {
            assert_eq!(infos(&queue, Ok(status)), [0, 2, 2, 0]);
            let values = rows(&queue, &values);
            assert_near(&[&values[..2], &values[6..]].concat(), &wanted.repeat(2));
            assert!(values[2..6].iter().all(|value| value.is_nan()));
        }
    }
}

#[test]
fn a_tiny_decoupled_block_keeps_its_relative_accuracy() {
    const SMALL: f32 = 1e-12;
    for queue in queues() {
        let a =
            batch(&queue, [1, 3, 3], &[1., 0., 0., 0., 2. * SMALL, SMALL, 0., SMALL, 2. * SMALL]);
        let values = rows(&queue, &lapack::eigenvalues(&queue, Uplo::Lower, &a).unwrap().0);
        assert!(
            (values[0] / SMALL - 1.).abs() < 1e-3 && (values[1] / SMALL - 3.).abs() < 1e-3,
            "{values:?}"
        );
    }
}

#[test]
fn a_determinant_overflows_only_if_its_value_does() {
    for queue in queues() {
        let diagonals = [[1e30, 1e30, -1e-30], [1e30; 3], [1., 0., 1.]];
        let values = diagonals.map(|[a, b, c]| [a, 0., 0., 0., b, 0., 0., 0., c]).concat();
        let lu = lapack::lu(&queue, batch::<f32>(&queue, [3, 3, 3], &values)).unwrap();
        let (det, (sign, log)) =
            (rows(&queue, &lu.det(&queue).unwrap()), lu.log_det(&queue).unwrap());
        assert_near(&det[..1], &[-1e30]);
        assert_eq!(det[1..], [f32::INFINITY, 0.]);
        assert_eq!(rows(&queue, &sign), [-1., 1., 0.]);
        assert_near(&rows(&queue, &log)[..2], &[1e30f32.ln(), 3. * 1e30f32.ln()]);
        assert_eq!(rows(&queue, &log)[2], f32::NEG_INFINITY);
    }
}

#[test]
fn a_workspace_of_nan_changes_nothing() {
    for queue in queues() {
        let solve = || {
            let mut a = batch(&queue, [1, 3, 2], &[1f32, 0., 1., 1., 1., 2.]);
            let mut b = batch(&queue, [1, 3, 1], &[0., 2., 1.]);
            let values = lapack::singular_values(&queue, &a).unwrap().0;
            lapack::gels(&queue, &mut a, &mut b).unwrap().check(&queue).unwrap();
            [rows(&queue, &values), rows(&queue, &b)]
        };
        let first = solve();
        // Freeing these fills the pool with NaN, and workspaces come from the pool.
        drop([4, 8, 16, 24, 32, 64].map(|len| full(&queue, [1, len, 1], NAN)));
        assert_eq!(solve(), first);
    }
}
