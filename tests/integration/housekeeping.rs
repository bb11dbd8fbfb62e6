//! Special cases of copies and reductions that random data does not reach.

use manymat::{Batch, Order, Over, bf16, blas, c32, f16};

use crate::common::{batch, counting, full, queues, rows};

#[test]
fn a_copy_within_one_type_keeps_every_bit() {
    for queue in queues() {
        let bits = [0x7f80_0001, 0xffc1_2345, 0x8000_0000, 0x0000_0001];
        let (x, mut y) =
            (batch(&queue, [1, 2, 2], &bits.map(f32::from_bits)), full(&queue, [1, 2, 2], 0.0f32));
        blas::copy(&queue, x.t(), &mut y).unwrap();
        assert_eq!(rows(&queue, y.t()).into_iter().map(f32::to_bits).collect::<Vec<_>>(), bits);
    }
}

#[test]
fn halves_round_to_nearest_even_and_keep_special_values() {
    let ties = [
        1.0 + 2f32.powi(-11),
        1.0 + 3.0 * 2f32.powi(-11),
        1.0 + 2f32.powi(-8),
        1.0 + 3.0 * 2f32.powi(-8),
    ];
    let values =
        [&ties[..], &[65520.0, f32::MAX, f32::NEG_INFINITY, 3e-8, f32::from_bits(0x7fff_ffff)]]
            .concat();
    for queue in queues() {
        let x = batch(&queue, [9, 1, 1], &values);
        let (mut half, mut bfloat) =
            (full(&queue, [9, 1, 1], f16::ZERO), full(&queue, [9, 1, 1], bf16::ZERO));
        blas::copy(&queue, &x, &mut half).unwrap();
        blas::copy(&queue, &x, &mut bfloat).unwrap();
        let (half, bfloat) = (rows(&queue, &half), rows(&queue, &bfloat));
        assert_eq!(
            half[..8],
            values[..8].iter().map(|&value| f16::from_f32(value)).collect::<Vec<_>>()
        );
        assert_eq!(
            bfloat[..8],
            values[..8].iter().map(|&value| bf16::from_f32(value)).collect::<Vec<_>>()
        );
        assert!(half[8].is_nan() && bfloat[8].is_nan());
    }
}

#[test]
fn a_real_copies_into_a_complex() {
    for queue in queues() {
        let mut y = full(&queue, [1, 1, 2], c32::I);
        blas::copy(&queue, &counting(&queue, [1, 1, 2]), &mut y).unwrap();
        assert_eq!(rows(&queue, &y), [c32::ZERO, c32::ONE]);
    }
}

#[test]
fn a_norm_avoids_overflow_and_underflow_and_propagates_nan() {
    let (huge, tiny, infinity) = (2f32.powi(120), 2f32.powi(-120), f32::INFINITY);
    let pairs = [
        [3.0 * huge, -4.0 * huge],
        [3.0 * tiny, 4.0 * tiny],
        [huge, tiny],
        [0.0, 0.0],
        [1.0, -infinity],
    ];
    let with_nan = [[f32::NAN, huge], [tiny, f32::NAN], [f32::NAN, 1.0]];
    for queue in queues() {
        let (x, mut norms) = (
            batch(&queue, [8, 1, 2], [&pairs[..], &with_nan].concat().as_flattened()),
            full(&queue, [8, 1, 1], -1.0f32),
        );
        blas::norm(&queue, Over::EachItem, &x, &mut norms).unwrap();
        let norms = rows(&queue, &norms);
        assert_eq!(norms[..5], [5.0 * huge, 5.0 * tiny, huge, 0.0, infinity]);
        assert!(norms[5..].iter().all(|norm| norm.is_nan()), "{norms:?}");
    }
}

#[test]
fn long_reductions_count_every_element_once() {
    for queue in queues() {
        let (ones, mut out) =
            (full(&queue, [1000, 40, 100], 1.0f32), full(&queue, [1, 1, 1], 0.0f32));
        blas::dot(&queue, Over::Batch, &full(&queue, [1, 40, 100], 2.0), &ones, &mut out).unwrap();
        assert_eq!(rows(&queue, &out), [8e6]);
        blas::norm(&queue, Over::Batch, &ones, &mut out).unwrap();
        assert!((rows(&queue, &out)[0] - 2000.0).abs() < 0.01);
    }
}

#[test]
fn the_inner_product_takes_a_conjugated_view() {
    for queue in queues() {
        let (x, mut out) = (full(&queue, [1, 2, 1], c32::I), full(&queue, [1, 1, 1], c32::ZERO));
        blas::dot(&queue, Over::EachItem, x.view().conj(), &x, &mut out).unwrap();
        assert_eq!(rows(&queue, &out), [c32::new(2.0, 0.0)]);
    }
}

#[test]
fn new_batches_do_not_expose_stale_pooled_memory() {
    for queue in queues() {
        drop(full(&queue, [3, 2, 3], f32::NAN));
        assert_eq!(
            rows(&queue, &Batch::<f32>::zeros(&queue, [3, 2, 3], Order::RowMajor).unwrap()),
            [0.0; 18]
        );
        drop(full(&queue, [3, 2, 3], f32::NAN));
        let identity = Batch::<f32>::identity(&queue, [3, 2, 3], Order::ColMajor).unwrap();
        assert_eq!(rows(&queue, &identity), [1.0, 0.0, 0.0, 0.0, 1.0, 0.0].repeat(3));
    }
}
