use manymat::ops::{self, Comparison, Post};
use manymat::{DType, Result, Tensor, bf16, f16};

use super::support::{INF, NAN, Shorthand, assert_close, hosts, queues};
use crate::common::reference;

#[test]
fn add_broadcasts_both_ways_through_any_strides() -> Result<()> {
    for queue in queues() {
        let (column, row) = (queue.floats([2, 1], &[10., 20.]), queue.counting([3]));
        let mut out = queue.full([3, 4], 7.0f32);
        let inner = out.view_mut().narrow(1, 1..3)?.transpose(0, 1)?;
        ops::add(&column, row.view().slice(0, 2, 3, -1)?).alpha(0.5).run_into(&queue, inner)?;
        assert_eq!(queue.read(&out), [7., 11., 21., 7., 7., 10.5, 20.5, 7., 7., 10., 20., 7.]);
    }
    Ok(())
}

#[test]
fn alpha_scales_the_second_operand_of_each_binary_operator() {
    for queue in hosts() {
        let (a, b) = (queue.vector(&[6f32, -1., 0.]), queue.vector(&[1.5f32, 0., 0.]));
        assert_eq!(queue.eval(ops::sub(&a, &b).alpha(2)), [3., -1., 0.]);
        assert_eq!(queue.eval(ops::mul(&a, &b).alpha(2)), [18., 0., 0.]);
        assert_close(queue.eval(ops::div(&a, &b).alpha(2)), [2., -INF, NAN]);
        assert_eq!(queue.eval(ops::compare(&a, Comparison::Equal, &b).alpha(4)), [1, 0, 1]);
    }
}

#[test]
fn integers_are_exact_beyond_what_a_double_holds() {
    for queue in queues() {
        let (a, b) = (queue.vector(&[1i64 << 60, i64::MAX]), queue.vector(&[1i64, 1]));
        let alpha = (1i64 << 55) + 1;
        let expected = [(1 << 60) + alpha, i64::MIN + (1 << 55)];
        assert_eq!(queue.eval(ops::add(&a, &b).alpha(alpha)), expected);
    }
}

#[test]
fn an_integer_quotient_truncates_and_never_traps() {
    for queue in queues() {
        let (a, b) = (queue.vector(&[-7, 7, 5, i32::MIN]), queue.vector(&[2, -2, 0, -1]));
        assert_eq!(queue.eval(ops::div(&a, &b)), [-3, -3, 0, i32::MIN]);
    }
}

#[test]
fn integers_wrap_in_their_own_type() {
    for queue in hosts() {
        let (large, two) = (queue.vector(&[u64::MAX]), queue.vector(&[2u64]));
        assert_eq!(queue.eval(ops::div(&large, &two)), [u64::MAX / 2]);
        assert_eq!(queue.eval(ops::mul(&large, &large)), [1]);
        assert_eq!(queue.eval(ops::compare(&large, Comparison::Greater, &two)), [1]);
        let (a, b) = (queue.vector(&[3u8, 200]), queue.vector(&[5u8, 130]));
        assert_eq!(queue.eval(ops::sub(&a, &b)), [254, 70]);
        assert_eq!(queue.eval(ops::add(&a, &b).alpha(-1.0)), [254, 70]);
        assert_eq!(queue.eval(ops::div(&a, &b).alpha(2)), [0, 50], "2·130 is 4");
        let shorts = queue.vector(&[-300i16]);
        assert_eq!(queue.eval(ops::mul(&shorts, &shorts)), [24_464]);
    }
}

#[test]
fn only_not_equal_holds_for_nan() {
    for queue in hosts() {
        let (a, two) = (queue.vector(&[1., 2., 3., NAN]), queue.full([], 2f32));
        for (comparison, expected) in [
            (Comparison::Equal, [0, 1, 0, 0]),
            (Comparison::NotEqual, [1, 0, 1, 1]),
            (Comparison::Less, [1, 0, 0, 0]),
            (Comparison::LessOrEqual, [1, 1, 0, 0]),
            (Comparison::Greater, [0, 0, 1, 0]),
            (Comparison::GreaterOrEqual, [0, 1, 1, 0]),
        ] {
            assert_eq!(queue.eval(ops::compare(&a, comparison, &two)), expected, "{comparison:?}");
        }
    }
}

#[test]
fn select_ignores_the_operand_that_it_does_not_take() {
    for queue in queues() {
        let condition = queue.tensor([2, 1], &[200u8, 0]);
        let (a, b) = (queue.floats([2, 2], &[1., 2., NAN, NAN]), queue.vector(&[8f32, 9.]));
        assert_eq!(queue.eval(ops::select(&condition, &a, &b)), [1., 2., 8., 9.]);
    }
}

#[test]
fn copies_within_a_type_keep_every_bit() -> Result<()> {
    // A signalling NaN, a negative zero, the least subnormal and a NaN with a payload.
    const BITS: [u16; 4] = [0x7C01, 0x8000, 0x0001, 0xFE55];
    let bits = |values: Vec<f16>| values.into_iter().map(f16::to_bits).collect::<Vec<_>>();
    for queue in queues() {
        let x = queue.tensor([2, 2], &BITS.map(f16::from_bits));
        let transposed = queue.eval(ops::eltwise(x.view().transpose(0, 1)?));
        assert_eq!(bits(transposed), [BITS[0], BITS[2], BITS[1], BITS[3]]);
    }
    for queue in hosts() {
        let x = queue.tensor([1, 1, 4], &BITS.map(f16::from_bits));
        assert_eq!(bits(queue.eval(ops::select(&queue.full([], 1u8), &x, &x))), BITS);
        assert_eq!(bits(queue.eval(ops::gather(&x, 0, &queue.vector(&[0])))), BITS);
        let (keys, values) = ops::kv_append(&x, &x).run(&queue)?;
        assert_eq!([bits(queue.read(&keys)), bits(queue.read(&values))], [BITS; 2]);
    }
    Ok(())
}

#[test]
fn a_float_becomes_an_integer_by_truncating_and_clamping() {
    for queue in queues() {
        let x = queue.vector(&[1.9, -1.9, 300., -INF, NAN]);
        assert_eq!(queue.eval_as::<i8>(ops::eltwise(&x)), [1, -1, 127, -128, 0]);
    }
}

#[test]
fn other_casts_wrap_or_round_once() {
    for queue in hosts() {
        let integers = queue.vector(&[-1, 257]);
        assert_eq!(queue.eval_as::<u8>(ops::eltwise(&integers)), [255, 1]);
        assert_eq!(queue.eval_as::<u64>(ops::eltwise(&integers)), [u64::MAX, 257]);
        assert_eq!(queue.eval_as::<i64>(ops::eltwise(&queue.vector(&[u32::MAX]))), [(1 << 32) - 1]);
        // Just above the midpoint of two f32 values, by less than f64 can resolve.
        let above_tie = queue.vector(&[(1u64 << 63) + (1 << 39) + 1]);
        let expected = ((1u64 << 63) + (1 << 40)) as f32;
        assert_eq!(queue.eval_as::<f32>(ops::eltwise(&above_tie)), [expected]);
        let ties = queue.vector(&[257f32, 259., 70_000.]);
        let as_bf16 = [256., 260., 70_144.].map(bf16::from_f32);
        assert_eq!(queue.eval_as::<bf16>(ops::eltwise(&ties)), as_bf16);
        assert_eq!(queue.eval_as::<f16>(ops::eltwise(&ties))[2], f16::INFINITY);
    }
}

#[test]
fn iota_counts() {
    for queue in queues() {
        assert_eq!(queue.eval_as::<f32>(ops::iota(DType::F32, 3, 1, -0.25)), [1., 0.75, 0.5]);
    }
    for queue in hosts() {
        let wrapping = ops::iota(DType::U64, 3, u64::MAX - 1, 1);
        assert_eq!(queue.eval_as::<u64>(wrapping), [u64::MAX - 1, u64::MAX, 0]);
        let roots = ops::iota(DType::F64, 2, 4, 5).then(Post::sqrt());
        assert_eq!(queue.eval_as::<f64>(roots), [2., 3.]);
    }
}

#[test]
fn a_given_mask_drops_where_it_is_positive_even_a_nan() {
    for queue in queues() {
        let (x, mask) =
            (queue.floats([2, 3], &[1., NAN, 3., 4., INF, 6.]), queue.vector(&[0, 2, -1]));
        assert_eq!(queue.eval(ops::dropout_with_mask(&x, &mask, 2.0)), [2., 0., 6., 8., 0., 12.]);
    }
}

#[test]
fn dropout_matches_the_published_philox_test_vector() {
    // Random123's known answer for a counter and key of zero.
    const WORDS: [u32; 4] = [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8];
    for queue in queues() {
        let x = queue.full([4], 1f32);
        for (index, word) in WORDS.into_iter().enumerate() {
            let is_dropped = |threshold: u32| {
                queue.eval(ops::dropout(&x, f64::from(threshold) / 2f64.powi(32), 0))[index] == 0.0
            };
            assert_eq!([word, word + 1].map(is_dropped), [false, true], "word {index}");
        }
        assert_eq!(queue.eval(ops::dropout(&x, 0.0, 5)), [1.; 4]);
        assert_eq!(queue.eval(ops::dropout(&queue.full([4], NAN), 1.0, 5)), [0.; 4]);
    }
}

#[test]
fn a_dropout_mask_depends_on_all_of_the_seed_and_stream_and_on_no_stride() -> Result<()> {
    let mask = |queue: &manymat::Queue, (seed, stream)| {
        queue.eval(ops::dropout(&queue.full([40, 100], 3f32), 0.25, seed).stream(stream))
    };
    let generators = [(0, 0), (1, 0), (1 << 32, 0), (0, 1), (0, 1 << 32)];
    let masks = generators.map(|generator| mask(&reference(), generator));
    for (index, values) in masks.iter().enumerate() {
        let kept = values.iter().filter(|&&value| value == 4.0).count();
        assert!(kept.abs_diff(3000) < 110, "{kept} is four deviations from the mean");
        assert!(!masks[..index].contains(values));
    }
    for queue in queues() {
        for (generator, expected) in generators.into_iter().zip(&masks) {
            assert_close(mask(&queue, generator), expected);
        }
        let (x, mut out): (_, Tensor<f32>) = (queue.full([], 3f32), queue.zeros([100, 40]));
        ops::dropout(x.view().broadcast_to([40, 100])?, 0.25, 0)
            .run_into(&queue, out.view_mut().transpose(0, 1)?)?;
        assert_close(out.view().transpose(0, 1)?.to_vec(&queue)?, &masks[0]);
    }
    Ok(())
}
