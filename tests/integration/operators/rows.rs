use std::f32::consts::LN_2;

use manymat::ops::{self, Post, Reduction};
use manymat::{DType, Result, Tensor};

use super::support::{INF, NAN, Shorthand, assert_close, assert_on_each_path, hosts, queues};

#[test]
fn reductions_take_any_axis() {
    for queue in hosts() {
        let x = queue.counting([2, 3, 2]);
        let along = |axis, reduction| queue.eval(ops::reduce(&x, axis, reduction));
        assert_eq!(along(0, Reduction::Sum), [6., 8., 10., 12., 14., 16.]);
        assert_eq!(along(1, Reduction::Prod), [0., 15., 480., 693.]);
        assert_eq!(along(-2, Reduction::Min), [0., 1., 6., 7.]);
        assert_eq!(along(-1, Reduction::Max), [1., 3., 5., 7., 9., 11.]);
    }
}

#[test]
fn reductions_propagate_nan_and_argmax_returns_the_first_tie() {
    for queue in queues() {
        let x = queue.floats([3, 4], &[1., NAN, 9., NAN, 2., 5., 5., -1., -INF, -INF, -INF, -INF]);
        assert_close(queue.eval(ops::reduce(&x, 1, Reduction::Max)), [NAN, 5., -INF]);
        assert_close(queue.eval(ops::reduce(&x, 1, Reduction::Min)), [NAN, -1., -INF]);
        assert_eq!(queue.eval(ops::argmax(&x, 1)), [1, 1, 0]);
    }
    for queue in hosts() {
        let x = queue.floats([2, 2], &[1., 7., 5., 2.]);
        assert_eq!(queue.eval_as::<i32>(ops::argmax(&x, 0)), [1, 0]);
    }
}

#[test]
fn softmax_hides_masked_elements_and_does_not_overflow() {
    for queue in queues() {
        let x = queue.floats([4, 3], &[1e3, NAN, 1001., 1., 2., 3., -INF, -INF, -INF, NAN, 1., 2.]);
        let keep = queue.tensor([4, 3], &[1u8, 0, 9, 0, 0, 0, 1, 1, 1, 1, 1, 1]);
        let (low, high) = (0.268_941_42f32, 0.731_058_6f32);
        let expected = [low, 0., high, 0., 0., 0., 0., 0., 0., NAN, NAN, NAN];
        assert_on_each_path(&queue, ops::softmax(&x, -1).mask(&keep), [4, 3], expected);
        assert_close(queue.eval(ops::log_softmax(&x, -1).mask(&keep)), expected.map(f32::ln));
    }
}

#[test]
fn softmax_scales_then_adds_its_mask_along_any_axis() {
    for queue in hosts() {
        let (x, mask) =
            (queue.floats([2, 2], &[0., 3., 1., 1.]), queue.floats([2, 1], &[0., LN_2]));
        let down = ops::softmax(&x, 0).scale(std::f64::consts::LN_2).mask(&mask);
        assert_close(queue.eval(down), [0.2, 2. / 3., 0.8, 1. / 3.]);
        let far_apart = queue.vector(&[0f64, -5000.]);
        assert_close(queue.eval(ops::log_softmax(&far_apart, 0)), [0., -5000.]);
    }
}

#[test]
fn softmax_has_8_bit_inputs_and_outputs() {
    for queue in hosts() {
        let x = queue.vector(&[200u8, 200, 201]);
        let softmax = ops::softmax(&x, 0).scale(std::f64::consts::LN_2);
        let levels = queue.eval_as::<u8>(softmax.then(Post::quantize(DType::U8, 1.0 / 256.0, 3)));
        assert_eq!(levels, [67, 67, 131]);
    }
}

#[test]
fn a_row_longer_than_any_group_sums_to_one() {
    const LEN: usize = 50_257;
    for queue in queues() {
        let x = queue.full([2, LEN], 3f32);
        let shares = ops::softmax(&x, -1).then(Post::linear(LEN as f64, 0.0));
        assert_on_each_path(&queue, shares, [2, LEN], vec![1.; 2 * LEN]);
    }
}

#[test]
fn a_large_mean_does_not_cancel_the_variance() {
    for queue in queues() {
        let x = queue.floats([1, 4], &[50_000., 50_001., 50_002., 50_003.]);
        let expected = [-1.341_635_4, -0.447_211_8, 0.447_211_8, 1.341_635_4];
        assert_on_each_path(&queue, ops::layer_norm(&x, -1), [1, 4], expected);
        let as_column = x.reshape([1, 4, 1]).unwrap();
        assert_on_each_path(&queue, ops::group_norm(&as_column, 1, 1), [1, 4, 1], expected);
    }
}

#[test]
fn rms_norm_adds_the_residual_first_and_subtracts_no_mean() {
    for queue in queues() {
        let (x, residual) = (queue.floats([2, 2], &[0., 5., -3., -3.]), queue.vector(&[1f32, 2.]));
        let weight = queue.vector(&[6f32, 12.]);
        let norm = ops::rms_norm(&x, -1).residual(&residual).weight(&weight).epsilon(11.0);
        let second = 13.5f32.sqrt();
        assert_close(queue.eval(norm), [1., 14., -12. / second, -12. / second]);
    }
}

#[test]
fn the_column_form_writes_a_float_and_a_quantised_result() -> Result<()> {
    for queue in hosts() {
        let x = queue.floats([1, 2, 3], &[1., 8., 0., 3., 2., 10.]);
        let (weight, bias) = (queue.vector(&[2f32, 3.]), queue.vector(&[10f32, 20.]));
        let shifts = queue.vector(&[0f32, 1., 2.]);
        let norm = ops::layer_norm(&x, 1).epsilon(0.0).weight(&weight).bias(&bias);
        let (plain, levels): (Tensor<f32>, Tensor<u8>) =
            norm.then(Post::add(&shifts)).then(Post::quantize(DType::U8, 0.5, 1)).run_as(&queue)?;
        assert_eq!(queue.read(&plain), [8., 12., 8., 23., 17., 23.]);
        assert_eq!(queue.read(&levels), [17, 27, 21, 47, 37, 51]);
    }
    Ok(())
}

#[test]
fn given_statistics_replace_those_of_x() {
    for queue in hosts() {
        let x = queue.floats([2, 2], &[3., 5., 7., 14.]);
        let (mean, variance) = (queue.vector(&[1f32, 2.]), queue.vector(&[3f32, 8.]));
        let norm = ops::layer_norm(&x, 0).epsilon(1.0).statistics(&mean, &variance);
        assert_eq!(queue.eval(norm), [1., 1., 3., 4.]);
    }
}

#[test]
fn group_norm_takes_channels_first_or_last() -> Result<()> {
    for queue in hosts() {
        // Each group of two channels differs from its mean by ±1 and ±7, so its standard deviation is five.
        let sample = [1., -1., 7., -7., 107., 101., 99., 93.];
        let x = queue.floats([2, 4, 2], &[sample, sample.map(|x| -3. * x)].concat());
        let (weight, bias) =
            (queue.vector(&[5f32, 10., 5., 10.]), queue.vector(&[0f32, 0., 1., 2.]));
        let expected =
            [[1., -1., 14., -14., 8., 2., 0., -12.], [-1., 1., -14., 14., -6., 0., 4., 16.]];
        let norm = |x, axis| ops::group_norm(x, axis, 2).epsilon(0.0).weight(&weight).bias(&bias);
        assert_close(queue.eval(norm(x.view(), 1)), expected.concat());
        let channels_last = norm(x.view().transpose(1, 2)?, -1).run(&queue)?;
        assert_close(channels_last.view().transpose(1, 2)?.to_vec(&queue)?, expected.concat());
    }
    Ok(())
}

#[test]
fn dynamic_quant_rounds_to_even_and_zeroes_rows_without_a_scale() -> Result<()> {
    for queue in queues() {
        let rows = [[-254., 1., 3., 5.], [0.; 4], [1., NAN, 2., INF], [1., 2., -INF, 3.]];
        let (levels, scales) =
            ops::dynamic_quant(&queue.floats([4, 4], &rows.concat())).run(&queue)?;
        assert_eq!(queue.read(&levels), [[-127, 0, 2, 2], [0; 4], [0; 4], [0; 4]].concat());
        assert_eq!(scales.shape(), [4, 1]);
        assert_close(queue.read(&scales), [2., 0., NAN, INF]);
    }
    Ok(())
}

#[test]
fn dynamic_quant_breaks_ties_as_single_precision_does() -> Result<()> {
    let scale = 1f32 / 127.0;
    let near_ties = (0..127u8).map(|level| (f32::from(level) + 0.5) * scale);
    let row: Vec<_> = near_ties.chain([1.0]).collect();
    let expected: Vec<_> = row.iter().map(|x| (x / scale).round_ties_even() as i8).collect();
    for queue in queues() {
        assert_eq!(queue.read(&ops::dynamic_quant(&queue.vector(&row)).run(&queue)?.0), expected);
    }
    Ok(())
}
