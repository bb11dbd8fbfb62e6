use manymat::DType;
use manymat::ops::{self, Post};

use super::support::{INF, NAN, Shorthand, assert_close, hosts, queues};

#[test]
fn each_function_has_its_known_values() {
    for queue in hosts() {
        let x = queue.vector(&[-1f64, 2.]);
        for (post, expected) in [
            (Post::exp(), [0.36787944117144233, 7.38905609893065]),
            (Post::sqrt(), [f64::NAN, std::f64::consts::SQRT_2]),
            (Post::tanh(), [-0.7615941559557649, 0.9640275800758169]),
            (Post::sigmoid(), [0.2689414213699951, 0.8807970779778823]),
            (Post::gelu(), [-0.15865525393145707, 1.9544997361036416]),
            (Post::gelu_tanh(), [-0.15880800939172324, 1.954597694087775]),
            (Post::relu(), [0., 2.]),
            (Post::leaky_relu(0.25), [-0.25, 2.]),
            (Post::linear(3.0, 0.5), [-2.5, 6.5]),
            (Post::swish(2.0), [-0.11920292202211755, 1.964027580075817]),
            (Post::dequantize(0.5, 3), [-2., -0.5]),
        ] {
            println!("{post:?}");
            assert_close(queue.eval(ops::eltwise(&x).then(post)), expected);
        }
    }
}

#[test]
fn activations_survive_large_inputs_and_keep_nan() {
    for queue in queues() {
        let x = queue.vector(&[-1e30, -200., 200., 1e30, NAN]);
        for post in [Post::gelu(), Post::gelu_tanh(), Post::swish(1.0), Post::relu()] {
            println!("{post:?}");
            assert_close(queue.eval(ops::eltwise(&x).then(post)), [0., 0., 200., 1e30, NAN]);
        }
        let infinite = queue.vector(&[-INF, INF]);
        assert_eq!(queue.eval(ops::eltwise(&infinite).then(Post::relu())), [0., INF]);
    }
}

#[test]
fn quantize_rounds_half_to_even_after_the_zero_point_and_saturates() {
    for queue in queues() {
        let x = queue.vector(&[1., 3., 5., -5., 1e9, -INF, NAN]);
        let levels = queue.eval_as::<i8>(ops::eltwise(&x).then(Post::quantize(DType::I8, 2.0, 1)));
        assert_eq!(levels, [2, 2, 4, -2, 127, -128, 1]);
    }
}

#[test]
fn scales_may_be_per_channel() {
    for queue in hosts() {
        let (x, scales) = (queue.floats([2, 2], &[1., 8., -9., 21.]), queue.vector(&[0.5f32, 4.]));
        let quantize = ops::eltwise(&x).then(Post::quantize_per_channel(DType::U8, &scales, 10));
        assert_eq!(queue.eval_as::<u8>(quantize.clone()), [12, 12, 0, 15]);
        let round_trip = quantize.then(Post::dequantize_per_channel(&scales, 10));
        assert_eq!(queue.eval(round_trip), [1., 8., -5., 20.]);
    }
}

#[test]
fn a_chain_runs_in_order_with_broadcast_tensors_of_any_float_type() {
    for queue in queues() {
        let (x, row) = (queue.counting([2, 2]), queue.vector(&[1f32, -2.]));
        let column = queue.tensor([2, 1], &[10., 3.].map(manymat::bf16::from_f32));
        let chain = ops::eltwise(&x)
            .then(Post::add(&row))
            .then(Post::mul(&column))
            .then(Post::relu())
            .then(Post::sub(&x));
        assert_eq!(queue.eval(chain), [10., -1., 7., 0.]);
    }
}

#[test]
fn every_operator_that_takes_post_ops_applies_them() {
    for queue in hosts() {
        let (x, ones) = (queue.full([1, 1, 1], 2f32), queue.full([1], 1u8));
        let (zero, shift) = (queue.vector(&[0]), || Post::linear(1.0, 10.0));
        let results = [
            queue.eval(ops::mul(&x, &x).then(shift())),
            queue.eval(ops::select(&ones, &x, &x).then(shift())),
            queue.eval(ops::dropout_with_mask(&x, &ones, 1.0).then(shift())),
            queue.eval(ops::reduce(&x, 0, ops::Reduction::Sum).then(shift())),
            queue.eval(ops::softmax(&x, 0).then(shift())),
            queue.eval(ops::group_norm(&x, 1, 1).then(shift())),
            queue.eval(ops::gather(&x, 0, &zero).then(shift())),
            queue.eval(ops::transpose_matmul(&x, &x).then(shift())),
            queue.eval(ops::mha_dense(&x, &x, &x).then(shift())),
        ];
        assert_eq!(results.concat(), [14., 12., 10., 12., 11., 10., 12., 14., 12.]);
    }
}
