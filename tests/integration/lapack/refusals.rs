//! Bad input gets a typed error that names the operand, and changes nothing.

use manymat::lapack::{self, Op};
use manymat::{Diag, Error, Side, Uplo, blas, f16};

use super::zeros;
use crate::common::{full, host, is_host, queues, rows};

#[track_caller]
fn assert_shape<T>(result: manymat::Result<T>, name: &str) {
    let error = result.err();
    assert!(matches!(error, Some(Error::Shape { operand, .. }) if operand == name), "{error:?}");
}

#[test]
fn shapes_that_do_not_fit() {
    for queue in &queues().collect::<Vec<_>>() {
        let (mut a, mut tall) = (full(queue, [2, 3, 3], 7f32), full(queue, [2, 3, 2], 7f32));
        let (mut pivots, mut short) =
            (zeros::<i32>(queue, [2, 3, 1]), zeros::<f32>(queue, [2, 2, 1]));
        assert_shape(lapack::potrf(queue, Uplo::Lower, &mut tall), "a");
        assert_shape(lapack::invert(queue, &mut tall), "a");
        assert_shape(lapack::getrf(queue, &mut tall, &mut pivots), "pivots");
        assert_shape(lapack::gesv(queue, &mut a, &mut pivots, &mut short), "b");
        assert_shape(lapack::geqrf(queue, &mut a, &mut short), "tau");
        assert_shape(lapack::orgqr(queue, &tall, &short, &mut zeros(queue, [2, 3, 4])), "q");
        assert_shape(
            lapack::ormqr(
                queue,
                Side::Right,
                Op::Plain,
                &tall,
                &short,
                &mut zeros(queue, [2, 3, 2]),
            ),
            "c",
        );
        assert_shape(lapack::gels(queue, tall.view_mut().t(), &mut short), "b");
        assert_shape(lapack::heev_values(queue, Uplo::Lower, &a, &mut short), "values");
        assert_shape(
            blas::trsm(queue, Side::Right, Uplo::Lower, Diag::Unit, 1.0, &a, &mut tall),
            "b",
        );
        // Outputs are never broadcast, and inputs only along axes of length one.
        assert_shape(lapack::getrf(queue, &mut a, &mut zeros(queue, [1, 3, 1])), "pivots");
        assert_shape(lapack::posv(queue, Uplo::Lower, &mut a, &mut zeros(queue, [4, 3, 1])), "b");
        assert_shape(lapack::potrs(queue, Uplo::Lower, &a, &mut zeros(queue, [3, 3, 1])), "factor");
        assert_eq!([rows(queue, &a), rows(queue, &tall)].concat(), [7.; 30]);
    }
}

#[test]
fn types_and_devices_that_do_not_fit() {
    for queue in &queues().collect::<Vec<_>>() {
        let mut halves = zeros::<f16>(queue, [1, 2, 2]);
        let error = lapack::invert(queue, halves.view_mut().erase()).unwrap_err();
        assert!(matches!(error, Error::TypeNotTaken { operand: "a", .. }), "{error}");
        let mut a = zeros::<f32>(queue, [1, 2, 2]);
        let error = lapack::potrs(queue, Uplo::Lower, a.view().erase(), halves.view_mut().erase())
            .unwrap_err();
        assert!(matches!(error, Error::Type { operand: "b", .. }), "{error}");
        if !is_host(queue.device()) {
            let error = lapack::getrf(queue, &mut a, &mut zeros(&host(), [1, 2, 1])).unwrap_err();
            assert!(
                matches!(error, Error::Device(_)) && error.to_string().contains("pivots"),
                "{error}"
            );
        }
    }
}
