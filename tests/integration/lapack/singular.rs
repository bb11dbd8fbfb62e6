//! Small, exactly singular matrices, for which plain elimination with fused multiply-adds leaves a tiny pivot.

use manymat::{Batch, DType, Field, Float, Queue, c32, c64, lapack};

use super::{assert_near, generic_and_specialized, infos, singular_2x2, zeros};
use crate::common::{batch, full, rows};

/// Which matrices are reported as singular. It asserts that the inverse, the solve and the determinant agree.
fn found_singular<T: Field + Float>(queue: &Queue, n: usize, values: &[f32]) -> Vec<bool> {
    let values = Vec::from_iter(values.iter().map(|&x| T::from_c64(f64::from(x).into())));
    let count = values.len() / (n * n);
    let a = batch(queue, [count, n, n], &values);
    let (b, mut x) =
        (full(queue, [count, n, 1], T::from_c64(c64::ONE)), zeros(queue, [count, n, 1]));
    let mut inverse: Batch<T> = zeros(queue, [count, n, n]);
    let failed = |status| Vec::from_iter(infos(queue, status).into_iter().map(|info| info != 0));

    let by_inverse = failed(lapack::invert_into(queue, &a, &mut inverse));
    let by_solve = failed(lapack::solve_into(queue, &a, &b, &mut x));
    let det = rows(queue, &lapack::lu(queue, a).unwrap().det(queue).unwrap());
    let by_det = Vec::from_iter(det.into_iter().map(|det| det.to_c64() == c64::ZERO));
    assert!(by_inverse == by_solve && by_solve == by_det, "order {n} on {queue:?}");
    by_det
}

#[test]
fn every_singular_2x2_of_small_integers_is_found() {
    let matrices = singular_2x2();
    for queue in generic_and_specialized() {
        assert_eq!(found_singular::<f32>(&queue, 2, &matrices), [true; 209]);
        assert_eq!(found_singular::<c32>(&queue, 2, &matrices), [true; 209]);
        if queue.device().supports(DType::F64) {
            assert_eq!(found_singular::<f64>(&queue, 2, &matrices), [true; 209]);
        }
    }
}

/// The first thousand singular matrices in a fixed sequence of those with elements from 1 to 9.
fn singular_integer_matrices(n: usize) -> Vec<f32> {
    fn det(a: &[i32], n: usize, cols: &[usize]) -> i32 {
        let term = |(at, &col): (usize, &usize)| {
            let minor = det(&a[n..], n, &[&cols[..at], &cols[at + 1..]].concat());
            [1, -1][at % 2] * a[col] * minor
        };
        if cols.is_empty() { 1 } else { cols.iter().enumerate().map(term).sum() }
    }
    let mut state = 1u64;
    let mut digit = move || {
        state = state * 48_271 % 0x7fff_ffff;
        (state % 9) as i32 + 1
    };
    let all = std::iter::repeat_with(|| Vec::from_iter((0..n * n).map(|_| digit())));
    let cols = Vec::from_iter(0..n);
    all.filter(|a| det(a, n, &cols) == 0).take(1000).flatten().map(|x| x as f32).collect()
}

#[test]
fn more_singular_matrices_of_order_3_and_4_are_found_than_by_numpy() {
    // The numbers of these matrices for which NumPy 2.4 with OpenBLAS raises an error.
    for (n, by_numpy) in [(3, 873), (4, 716)] {
        let matrices = singular_integer_matrices(n);
        for queue in generic_and_specialized() {
            let mut found = vec![found_singular::<f32>(&queue, n, &matrices)];
            if queue.device().supports(DType::F64) {
                found.push(found_singular::<f64>(&queue, n, &matrices));
            }
            for count in found.iter().map(|found| found.iter().filter(|&&is| is).count()) {
                assert!(count >= by_numpy, "{count} of order {n} on {queue:?}");
            }
        }
    }
}

#[test]
fn a_difference_in_the_last_bit_is_no_rounding_error() {
    let values = [[1., 1., 1., 1f32.next_up()], [1., 1., 1., 1f32.next_down()]].concat();
    for queue in generic_and_specialized() {
        assert_eq!(found_singular::<f32>(&queue, 2, &values), [false; 2]);
        let mut a = batch(&queue, [2, 2, 2], &values);
        lapack::invert(&queue, &mut a).unwrap().check(&queue).unwrap();
        assert_near(&rows(&queue, &a)[3..4], &[1. / f32::EPSILON]);
    }
}

#[test]
fn lu_without_pivots_also_finds_singular_matrices() {
    for queue in generic_and_specialized() {
        let mut a = batch(&queue, [209, 2, 2], &singular_2x2());
        assert_eq!(infos(&queue, lapack::getrf_unpivoted(&queue, &mut a)), [2; 209]);
    }
}
