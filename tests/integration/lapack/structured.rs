//! Structured matrices that produce subnormal numbers and repeated values, which random matrices never do.

use manymat::faer::Mat;
use manymat::{Batch, DType, Queue, Uplo, lapack};

use crate::common::{batch, queues, rows};

fn in_double_precision() -> impl Iterator<Item = Queue> {
    queues().filter(|queue| queue.device().supports(DType::F64))
}

#[track_caller]
fn assert_orthogonal(queue: &Queue, q: &Batch<f64>) {
    let q = &q.view().to_faer(queue).unwrap()[0];
    let error = (q.transpose() * q - Mat::<f64>::identity(q.ncols(), q.ncols())).norm_max();
    assert!(error < 1e-13, "{error} on {queue:?}");
}

#[test]
fn the_q_of_a_constant_matrix_is_orthogonal() {
    for queue in in_double_precision() {
        let qr = lapack::qr(&queue, batch(&queue, [1, 48, 48], &[1f64; 48 * 48])).unwrap();
        assert_orthogonal(&queue, &qr.q(&queue).unwrap());
    }
}

#[test]
fn the_vectors_of_a_periodic_matrix_are_orthogonal() {
    const N: usize = 130;
    let values = Vec::from_iter((0..N * N).map(|at| (at / N * (at % N) % 7) as f64));
    for queue in in_double_precision() {
        let queue = queue.specializing(manymat::Specialize::Never);
        let a = batch(&queue, [1, N, N], &values);
        let (svd, eigh) =
            (lapack::svd(&queue, &a).unwrap(), lapack::eigh(&queue, Uplo::Lower, &a).unwrap());
        [&svd.u, &svd.v, &eigh.vectors].into_iter().for_each(|q| assert_orthogonal(&queue, q));
        assert!(rows(&queue, &svd.values).is_sorted_by(|a, b| a >= b));
    }
}

#[test]
fn eigenvalues_are_found_beside_elements_whose_squares_underflow() {
    let mut values = [0f64; 16];
    for (k, neighbour) in [1e-170, 1e-170, 1.].into_iter().enumerate() {
        values[5 * k + 4] = neighbour;
    }
    for queue in in_double_precision() {
        let (found, status) =
            lapack::eigenvalues(&queue, Uplo::Lower, &batch(&queue, [1, 4, 4], &values)).unwrap();
        status.check(&queue).unwrap();
        let found = rows(&queue, &found);
        assert!(
            found.iter().zip([-1., 0., 0., 1.]).all(|(x, y)| (x - y).abs() < 1e-15),
            "{found:?}"
        );
    }
}
