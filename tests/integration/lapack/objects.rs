//! The factorisation objects `Cholesky`, `Lu` and `Qr`.

use manymat::{Batch, Error, Order, Uplo, c32, lapack};

use super::assert_near;
use crate::common::{batch, queues, rows};

#[test]
fn cholesky_solves_and_inverts_from_either_triangle() {
    let (i, nan) = (c32::I, c32::new(f32::NAN, 0.));
    for queue in queues() {
        for (uplo, stored) in [
            (Uplo::Lower, [4f32.into(), nan, 2. * i, 2f32.into()]),
            (Uplo::Upper, [4f32.into(), -2. * i, nan, 2f32.into()]),
        ] {
            let llt = lapack::cholesky(&queue, uplo, batch(&queue, [1, 2, 2], &stored)).unwrap();
            llt.status().check(&queue).unwrap();
            assert_eq!(
                rows(&queue, &llt.l(&queue).unwrap()),
                [2f32.into(), c32::ZERO, i, c32::ONE]
            );
            assert_eq!(
                rows(&queue, &llt.inverse(&queue).unwrap()),
                [0.5f32.into(), 0.5 * i, -0.5 * i, c32::ONE]
            );
            // One factor is broadcast over a batch of right-hand sides.
            let x = llt
                .solve(
                    &queue,
                    &batch(&queue, [2, 2, 1], &[4f32.into(), 2. * i, -2. * i, 2f32.into()]),
                )
                .unwrap();
            assert_eq!(rows(&queue, &x), [c32::ONE, c32::ZERO, c32::ZERO, c32::ONE]);
        }
    }
}

#[test]
fn a_triangle_is_copied_from_any_view_of_the_same_shape() {
    let (i, nan) = (c32::I, c32::new(f32::NAN, 0.));
    for queue in queues() {
        let a = batch(&queue, [1, 2, 2], &[i, 2. * i, nan, 3. * i]);
        let mut b = batch(&queue, [2, 2, 2], &[nan; 8]);
        lapack::copy_triangle(&queue, Uplo::Lower, a.adjoint(), &mut b).unwrap();
        assert_eq!(rows(&queue, &b), [-i, c32::ZERO, -2. * i, -3. * i].repeat(2));

        let row = a.view().submatrix(..1, ..).unwrap();
        let refused = lapack::copy_triangle(&queue, Uplo::Upper, row, &mut b);
        assert!(matches!(refused, Err(Error::Shape { operand: "b", .. })));
    }
}

#[test]
fn lu_unpacks_a_wide_matrix() {
    for queue in queues() {
        let lu =
            lapack::lu(&queue, batch::<f32>(&queue, [1, 2, 3], &[1., 1., 1., 2., 4., 6.])).unwrap();
        assert_eq!(rows(&queue, lu.pivots()), [2, 2]);
        assert_eq!(rows(&queue, &lu.l(&queue).unwrap()), [1., 0., 0.5, 1.]);
        assert_eq!(rows(&queue, &lu.u(&queue).unwrap()), [2., 4., 6., 0., -1., -2.]);
        assert!(lu.inverse(&queue).unwrap_err().to_string().contains("must be square"));
    }
}

#[test]
fn one_right_hand_side_is_broadcast_and_a_failed_item_gets_nan() {
    for queue in queues() {
        let a = [[0., 1., 2., 0.], [1., 2., 2., 4.], [4., 0., 0., 4.]].concat();
        let lu = lapack::lu(&queue, batch::<f32>(&queue, [3, 2, 2], &a)).unwrap();
        let b = Batch::from_slice(&queue, [2, 1], Order::ColMajor, &[4., 8.]).unwrap();
        let x = rows(&queue, &lu.solve(&queue, &b).unwrap());
        assert!(
            x[..2] == [4., 4.] && x[2].is_nan() && x[3].is_nan() && x[4..] == [1., 2.],
            "{x:?}"
        );
        assert!(lu.status().check(&queue).unwrap_err().to_string().starts_with("matrix 1 "));
    }
}

#[test]
fn qr_gives_its_factors_and_the_pseudo_inverse() {
    for queue in queues() {
        let qr =
            lapack::qr(&queue, batch::<f32>(&queue, [1, 3, 2], &[3., 0., 4., 0., 0., 2.])).unwrap();
        assert_near(&rows(&queue, &qr.r(&queue).unwrap()), &[-5., 0., 0., -2.]);
        assert_near(&rows(&queue, &qr.q(&queue).unwrap()), &[-0.6, 0., -0.8, 0., 0., -1.]);
        assert_near(&rows(&queue, &qr.inverse(&queue).unwrap()), &[0.12, 0.16, 0., 0., 0., 0.5]);

        let singular =
            lapack::qr(&queue, batch::<f32>(&queue, [1, 2, 2], &[1., 0., 1., 0.])).unwrap();
        assert!(rows(&queue, &singular.inverse(&queue).unwrap()).iter().all(|x| x.is_nan()));
    }
}
