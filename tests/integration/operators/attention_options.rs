//! Attention's windows, soft cap, packed sequences and dropout.

use manymat::ops::{self, Causal};
use manymat::{Queue, Result, Tensor};

use super::support::{NAN, Shorthand, assert_close, assert_on_each_path, hosts, queues};

/// With zeros for Q and K, a result is the mean of the values that its query sees.
fn zeros_and_values(queue: &Queue, values: &[f32]) -> [Tensor<f32>; 2] {
    [queue.zeros([1, values.len(), 1]), queue.floats([1, values.len(), 1], values)]
}

#[test]
fn a_window_is_centred_on_the_diagonal_of_the_causal_mask() {
    for queue in hosts() {
        let ([k, v], q) = (zeros_and_values(&queue, &[1., 2., 4., 8.]), queue.zeros([1, 2, 1]));
        let attention = || ops::mha_dense(&q, &k, &v);
        assert_close(queue.eval(attention().window(0, 1)), [1.5, 3.]);
        assert_close(queue.eval(attention().window(1, 9).causal(Causal::BottomRight)), [3., 6.]);
        assert_close(queue.eval(attention().window(usize::MAX, usize::MAX)), [3.75; 2]);
    }
}

#[test]
fn the_soft_cap_comes_before_the_mask() {
    for queue in hosts() {
        let of = |values: &[f32]| queue.floats([1, values.len(), 1], values);
        let (q, k, v, mask) = (of(&[1.]), of(&[1e4, 0.]), of(&[1., 0.]), queue.vector(&[0f32, 2.]));
        assert_close(queue.eval(ops::mha_dense(&q, &k, &v).soft_cap(2.0).mask(&mask)), [0.5]);
    }
}

#[test]
fn packed_sequences_see_only_themselves() {
    for queue in queues() {
        // The second sequence is empty, and the last token is in none.
        let [zeros, v] = zeros_and_values(&queue, &[1., 3., 4., 8., 12., NAN]);
        let offsets = queue.vector(&[0, 2, 2, 5]);
        let attention = ops::mha_dense(&zeros, &zeros, &v).offsets(&offsets, &offsets);
        assert_on_each_path(
            &queue,
            attention.causal(Causal::TopLeft),
            [1, 6, 1],
            [1., 2., 4., 6., 8., 0.],
        );
    }
}

#[test]
fn invalid_offsets_set_the_flag_and_give_zeros() -> Result<()> {
    for queue in queues() {
        let ([zeros, v], valid) =
            (zeros_and_values(&queue, &[1., 3., 5.]), queue.vector(&[0i64, 2, 3]));
        for offsets in [
            [0, 2, 3],
            [0, 3, 2],
            [-1, 2, 3],
            [0, 2, 4],
            [0, 2, (1 << 32) + 3],
            [0, i64::MAX, i64::MIN],
        ] {
            let (given, is_valid) = (queue.vector(&offsets), offsets == [0, 2, 3]);
            for (of_queries, of_keys) in [(&given, &valid), (&valid, &given)] {
                let attention = ops::mha_dense(&zeros, &zeros, &v).offsets(of_queries, of_keys);
                let (out, _, flag): (Tensor<f32>, Tensor<f32>, Tensor<i32>) =
                    attention.run_as(&queue)?;
                assert_close(queue.read(&out), if is_valid { [2., 2., 5.] } else { [0.; 3] });
                assert_eq!(queue.read(&flag), [i32::from(!is_valid)], "{offsets:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn dropout_draws_the_documented_words() -> Result<()> {
    const KEYS: usize = 20;
    for queue in hosts() {
        // Two query heads share the keys, and V is the identity, so the result is the weights.
        let (q, k, seeds) = (queue.zeros([2, 9, 1]), queue.zeros([1, KEYS, 1]), queue.vector(&[7]));
        let identity = Vec::from_iter((0..KEYS * KEYS).map(|at| f32::from(at % (KEYS + 1) == 0)));
        let (v, each) =
            (queue.floats([1, KEYS, KEYS], &identity), queue.full([4 * KEYS], 1.0 / KEYS as f32));
        let weights = queue.eval(ops::mha_dense(&q, &k, &v).dropout(0.5, &seeds));
        for (line, found) in weights.chunks(KEYS).enumerate() {
            let row = line % 9 * 2 + line / 9;
            let drawn = queue.eval(ops::dropout(&each, 0.5, 7).stream(row as u64 & !8));
            let element = |key: usize| drawn[4 * (key & !8) + 2 * (row / 8 % 2) + key / 8 % 2];
            assert_close(found, Vec::from_iter((0..KEYS).map(element)));
        }
        assert_eq!(queue.eval(ops::mha_dense(&q, &k, &v).dropout(1.0, &seeds)), [0.; 18 * KEYS]);
    }
    Ok(())
}

#[test]
fn the_backward_pass_needs_a_workspace_that_is_linear_in_the_sequence() -> Result<()> {
    const POSITIONS: usize = 1 << 14;
    for queue in crate::common::queues() {
        let (x, bias) = (queue.zeros([1, POSITIONS, 8]), queue.zeros([POSITIONS]));
        let backward = ops::mha_dense(&x, &x, &x).mask(&bias).backward(&x);
        let [mut dq, mut dk, mut dv] = [(); 3].map(|()| queue.zeros(x.shape()));
        let outputs = (&mut dq, &mut dk, &mut dv, &mut queue.zeros([POSITIONS]));
        let bytes = backward.describe(outputs).without_workspace().plan(&queue)?.workspace_bytes();
        assert!(bytes <= 2 * size_of::<f32>() * 8 * POSITIONS, "{bytes} bytes");
    }
    Ok(())
}
