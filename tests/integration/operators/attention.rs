use std::f64::consts::LN_2;

use manymat::ops::{self, Block, Causal, Post, SparseWeights};
use manymat::{DType, Error, Float, Queue, Result, Tensor, bf16, c64, f16};

use super::support::{INF, NAN, Shorthand, assert_close, assert_on_each_path, hosts, queues};

/// One head of size one.
fn sequence(queue: &Queue, values: &[f32]) -> Tensor<f32> {
    queue.floats([1, 1, values.len(), 1], values)
}

#[test]
fn grouped_query_heads_use_their_own_key_and_value_head() {
    for queue in queues() {
        // In units of ln 2, query heads 0 and 1 score the first key head (0, 0) and (0, 1), and heads
        // 2 and 3 score the second (1, 0) and (2, 0).
        let (q, k) = (
            queue.floats([4, 1, 1], &[0., 1., 1., 2.]),
            queue.floats([2, 2, 1], &[0., 1., 1., 0.]),
        );
        let v = queue.floats([2, 2, 1], &[6., 12., 30., 0.]);
        let attention = ops::mha_dense(&q, &k, &v).scale(LN_2);
        assert_on_each_path(&queue, attention, [4, 1, 1], [9., 10., 20., 24.]);
    }
}

#[test]
fn a_fully_masked_row_gives_zeros() {
    for queue in queues() {
        let (zeros, v) = (sequence(&queue, &[0., 0.]), sequence(&queue, &[2., 4.]));
        let keep = queue.tensor([2, 2], &[1u8, 1, 0, 0]);
        let attention = ops::mha_dense(&zeros, &zeros, &v).mask(&keep);
        assert_on_each_path(&queue, attention, [1, 1, 2, 1], [3., 0.]);
    }
}

#[test]
fn a_nan_in_a_masked_key_does_not_reach_the_result() {
    for queue in queues() {
        let [q, k, v] = [&[1.][..], &[0., NAN], &[7., 9.]].map(|values| sequence(&queue, values));
        let keep = queue.vector(&[1u8, 0]);
        assert_on_each_path(&queue, ops::mha_dense(&q, &k, &v).mask(&keep), [1, 1, 1, 1], [7.]);
    }
}

#[test]
fn a_causal_mask_has_either_alignment_and_hides_nan() {
    for queue in queues() {
        let check = |alignment, keys: [f32; 3], expected: &[f32]| {
            let q = queue.zeros([1, 1, expected.len(), 1]);
            let (k, v) = (sequence(&queue, &keys), sequence(&queue, &[3., 6., 9.]));
            let attention = ops::mha_dense(&q, &k, &v).causal(alignment);
            assert_on_each_path(&queue, attention, q.shape(), expected);
        };
        check(Causal::BottomRight, [0.; 3], &[6.]);
        check(Causal::TopLeft, [0.; 3], &[3.]);
        check(Causal::BottomRight, [0., 0., NAN], &[0., 3., 4.5, NAN]);
        check(Causal::TopLeft, [0., 0., NAN], &[3., 4.5, NAN, NAN]);
    }
}

#[test]
fn key_counts_are_clamped_and_hide_keys_and_values() {
    for queue in queues() {
        let (q, counts) = (queue.zeros([4, 1, 2, 1]), queue.vector(&[2, 0, -5, i64::MAX]));
        let valid = |values: [f32; 3]| {
            let items = [[values[0], values[1], NAN], [NAN; 3], [NAN; 3], values];
            queue.floats([4, 1, 3, 1], &items.concat())
        };
        let (k, v) = (valid([0.; 3]), valid([3., 6., 9.]));
        let attention = ops::mha_dense(&q, &k, &v).key_counts(&counts).causal(Causal::BottomRight);
        assert_on_each_path(&queue, attention, [4, 1, 2, 1], [3., 4.5, 0., 0., 0., 0., 4.5, 6.]);
    }
}

#[test]
fn the_batch_may_exceed_a_grid_axis() {
    const SHAPE: [usize; 4] = [65_537, 1, 2, 1];
    let values: Vec<_> = (0..SHAPE[0]).flat_map(|item| [(item % 251) as f32; 2]).collect();
    for queue in queues() {
        let (zeros, v) = (queue.zeros(SHAPE), queue.floats(SHAPE, &values));
        assert_on_each_path(&queue, ops::mha_dense(&zeros, &zeros, &v), SHAPE, &values);
        let [zeros, v] = [zeros, v].map(|tensor| tensor.reshape([1, SHAPE[0], 2, 1]).unwrap());
        assert_on_each_path(&queue, ops::mha_dense(&zeros, &zeros, &v), v.shape(), &values);
    }
}

#[test]
fn the_default_scale_and_a_float_mask_show_in_the_log_sum_exp() -> Result<()> {
    for queue in hosts() {
        let (q, k) =
            (queue.full([1, 2, 4], 1f32), queue.floats([1, 2, 4], &[[1.; 4], [3.; 4]].concat()));
        let v = queue.floats([1, 2, 2], &[1., 10., 3., 30.]);
        // The scores are 4/√4 and 12/√4, and the mask makes them equal.
        let mask = queue.floats([2, 2], &[0., -4., -INF, -INF]);
        let (out, log_sum_exp): (Tensor<f32>, Tensor<f32>) =
            ops::mha_dense(&q, &k, &v).mask(&mask).run_as(&queue)?;
        assert_close(queue.read(&out), [2., 20., 0., 0.]);
        assert_close(queue.read(&log_sum_exp), [2. + LN_2 as f32, -INF]);
    }
    Ok(())
}

#[test]
fn a_merged_qkv_buffer_is_three_views() -> Result<()> {
    for queue in hosts() {
        // [positions, Q K V, heads, 1]
        let merged =
            queue.floats([2, 3, 2, 1], &[0., 1., 0., 0., 6., 3., 1., 2., 1., -1., 12., 18.]);
        let [q, k, v] = [0, 1, 2].map(|part| merged.view().select(1, part)?.transpose(0, 1));
        assert_close(queue.eval(ops::mha_dense(q?, k?, v?).scale(LN_2)), [9., 10., 8., 6.]);
    }
    Ok(())
}

#[test]
fn transpose_mha_takes_bytes_with_scales_and_a_key_mask() {
    for queue in hosts() {
        // [batch, heads, head size, positions]
        let of = |values: [i8; 6]| queue.tensor([1, 1, 2, 3], &values);
        let (q, k, v) = (of([0, 2, 0, 0, 0, 4]), of([0, 1, 9, 0, 1, 9]), of([3, 6, 99, 30, 0, 99]));
        let (q_scale, k_scales) = (queue.full([], 0.25f32), queue.floats([3, 1], &[1., 2., 1.]));
        let (v_scales, mask) =
            (queue.floats([3, 1], &[10., 5., 1.]), queue.vector(&[0., 0., -INF]));
        // The queries weigh the values (30, 300) and (30, 0) as 1 : 1, 1 : 2 and 1 : 4.
        let attention = ops::transpose_mha(&q, &k, &v)
            .scale(LN_2)
            .scales(&q_scale, &k_scales, &v_scales)
            .mask(&mask)
            .then(Post::quantize(DType::U8, 2.0, 100));
        assert_eq!(queue.eval_as::<u8>(attention), [115, 115, 115, 175, 150, 130]);
    }
}

#[test]
fn the_block_projects_densely_or_sparsely_and_merges_its_heads() -> Result<()> {
    for queue in hosts() {
        let x = queue.floats([1, 2, 1], &[0., 1.]);
        let to_q = SparseWeights::from_dense(&queue, [4, 1], Block::B4x1, &[0f32, 1., 1., 2.])?;
        let (to_k, to_v) = (queue.floats([2, 1], &[1., -1.]), queue.floats([2, 1], &[6., -30.]));
        let (v_bias, shifts) =
            (queue.vector(&[6f32, 30.]), queue.vector(&[0f32, 100., 200., 300.]));
        let v = ops::linear(&x, &to_v).bias(&v_bias);
        let block =
            ops::attention_block(ops::sparse_matmul(&x, &to_q), ops::linear(&x, &to_k), v, 4, 2);
        let expected = [9., 109., 215., 315., 9., 110., 220., 324.];
        assert_on_each_path(
            &queue,
            block.scale(LN_2).then(Post::add(&shifts)),
            [1, 2, 4],
            expected,
        );
    }
    Ok(())
}

#[test]
fn post_ops_see_the_merged_heads_concatenated() {
    for queue in queues() {
        // Two queries for each of four heads, which share two key heads. A query of 0, 1 or 2 weighs
        // the first key head's values as 1 : 1, 1 : 2 or 1 : 4, and the second's the other way round.
        let q = queue.floats([4, 2, 1], &[0., 1., 1., 2., 2., 0., 0., 1.]);
        let k = queue.floats([2, 2, 1], &[0., 1., 1., 0.]);
        let v = queue.floats([2, 2, 2], &[0., 30., 30., 0., 60., 0., 0., 120.]);
        let shifts = queue.counting([2, 8]);
        let attention =
            ops::mha_dense(&q, &k, &v).scale(LN_2).merge_heads().then(Post::add(&shifts));
        let merged =
            [[15., 15., 20., 10., 48., 24., 30., 60.], [20., 10., 24., 6., 30., 60., 40., 40.]];
        let shifted = merged.as_flattened().iter().zip(0u8..).map(|(x, by)| x + f32::from(by));
        assert_on_each_path(&queue, attention, [2, 8], shifted.collect::<Vec<_>>());
    }
}

#[test]
fn merged_heads_have_no_gradient() {
    for queue in hosts() {
        let (x, d_out) = (queue.zeros([2, 3, 4]), queue.zeros([3, 8]));
        let outcome = ops::mha_dense(&x, &x, &x).merge_heads().backward(&d_out).run(&queue);
        assert!(matches!(outcome, Err(Error::Argument { name: "backward", .. })), "{outcome:?}");
    }
}

/// A sequence length that needs several iterations and tiles on every path.
const LONG: usize = 300;

/// Each query's result when key j has the score `scale * score(j)` and the value j mod 100.
fn attend_in_halves<T: Float>(queue: &Queue, scale: f64, score: impl Fn(usize) -> f64) -> Vec<f32> {
    const SHAPE: [usize; 3] = [1, LONG, 64];
    let first_column = |of: &dyn Fn(usize) -> f64| {
        let mut values = vec![T::from_c64(c64::ZERO); LONG * SHAPE[2]];
        let firsts = values.iter_mut().step_by(SHAPE[2]).enumerate();
        firsts.for_each(|(key, first)| *first = T::from_c64(of(key).into()));
        queue.tensor(SHAPE, &values)
    };
    let (q, k) = (first_column(&|_| 1.0), first_column(&score));
    let v = first_column(&|key| (key % 100) as f64);
    let attention = ops::mha_dense(&q, &k, &v).scale(scale);
    queue.eval_as::<f32>(attention).into_iter().step_by(SHAPE[2]).collect()
}

/// The tensor path folds the scale into the exponent, and rescales its accumulators only when necessary.
#[test]
fn halves_take_any_scale_and_scores_of_any_size() {
    fn check<T: Float>(queue: &Queue) {
        let gives = |scale, score: &dyn Fn(usize) -> f64, expected: f32| {
            let results = attend_in_halves::<T>(queue, scale, score);
            // The dominant weight is a power of two, up to the rounding of its exponent.
            let is_near = |result: &f32| (result - expected).abs() <= 1e-3 * expected;
            assert!(results.iter().all(is_near), "{} at a scale of {scale}", results[0]);
        };
        let peak = |key: usize| -(key.abs_diff(217) as f64);
        for scale in [30.0, 1e9, 1e30] {
            gives(scale, &|key| peak(key) + 7.0, 17.0);
            gives(-scale, &|key| 7.0 - peak(key), 17.0);
        }
        gives(0.0, &peak, 49.5);
        gives(1.0, &|key| if key < 200 { f64::NEG_INFINITY } else { -3e4 }, 49.5);
    }
    for queue in queues() {
        check::<f16>(&queue);
        check::<bf16>(&queue);
    }
}
