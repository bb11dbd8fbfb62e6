//! What the table of cases does not reach in the solvers for general eigenvalues and for banded systems.

use manymat::Order::{ColMajor, RowMajor};
use manymat::{Batch, Buffer, Error, ViewMut, c32, lapack};

use crate::common::queues;

/// Each step of the back-substitution in a Jordan block divides by a rounding error.
#[test]
fn the_eigenvectors_of_a_long_jordan_block_are_finite() {
    const ORDER: usize = 40;
    let jordan = Vec::from_iter((0..ORDER * ORDER).map(|at| f32::from(at % (ORDER + 1) < 2)));
    for queue in queues() {
        let a = Batch::from_slice(&queue, [1, ORDER, ORDER], RowMajor, &jordan).unwrap();
        let eig = lapack::eig(&queue, &a).unwrap();
        eig.status.check(&queue).unwrap();
        assert_eq!(eig.values.to_vec(&queue, RowMajor).unwrap(), [c32::ONE; ORDER]);
        for vector in eig.vectors.to_vec(&queue, ColMajor).unwrap().chunks(ORDER) {
            assert!(
                (vector[0].re - 1.0).abs() < 1e-6 && vector[1..].iter().all(|it| it.norm() < 1e-6)
            );
        }
    }
}

/// The longer systems keep their checkpoints in a workspace. A zero diagonal needs an interchange in every other step.
#[test]
fn tridiagonal_systems_lie_along_any_axis_of_a_grid() {
    for (queue, shape) in itertools::iproduct!(queues(), [[18, 20, 16], [2, 600, 16]]) {
        let (strides, len) = ([shape[1] * shape[2], shape[2], 1], shape.iter().product());
        let x = Vec::from_iter((0..len).map(|at: usize| (at * 7 % 11) as f32));
        for [first, second, along] in [[1, 2, 0], [0, 2, 1], [0, 1, 2]] {
            let (order, step) = (shape[along], strides[along]);
            let neighbours = |at: usize| match at / step % order {
                0 => x[at + step],
                place if place + 1 == order => -x[at - step],
                _ => x[at + step] - x[at - step],
            };
            let mut grid =
                Buffer::from_slice(&queue, &Vec::from_iter((0..len).map(neighbours))).unwrap();
            let [dl, d, du] =
                [(order - 1, -1f32), (order, 0.0), (order - 1, 1.0)].map(|(len, value)| {
                    Batch::from_slice(&queue, [1, len, 1], RowMajor, &vec![value; len]).unwrap()
                });
            let lines = [strides[first], strides[second], step, 0].map(|stride| stride as isize);
            let b =
                ViewMut::from_parts(&mut grid, 0, [shape[first], shape[second], order, 1], lines)
                    .unwrap();
            lapack::gtsv(&queue, &dl, &d, &du, b).unwrap().check(&queue).unwrap();
            assert!(
                grid.to_vec(&queue).unwrap() == x,
                "axis {along} of {shape:?} on {}",
                queue.device()
            );
        }
    }
}

#[test]
fn a_band_of_the_wrong_height_is_refused_with_the_right_one() {
    let queue = queues().next().unwrap();
    let mut ab = Batch::<f32>::zeros(&queue, [1, 3, 5], ColMajor).unwrap();
    let mut pivots = Batch::<i32>::zeros(&queue, [1, 5, 1], ColMajor).unwrap();
    let error = lapack::gbtrf(&queue, 1, 1, &mut ab, &mut pivots).unwrap_err();
    assert!(error.to_string().contains("2·kl + ku + 1 = 4 rows"), "{error}");
    let error = lapack::gbtrf(&queue, usize::MAX, usize::MAX, &mut ab, &mut pivots).unwrap_err();
    assert!(matches!(error, Error::Shape { operand: "ab", .. }));
}
