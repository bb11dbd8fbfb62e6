//! Elements at the ends of their type's range, and results that are very close to zero.

use itertools::Itertools;
use manymat::ops::kind::Kind;
use manymat::ops::{self, Block, Operator, Post, SparseWeights};
use manymat::{DType, Float, Path, Queue, Result, Tensor, bf16};

use super::support::{Shorthand, assert_close, queues};

const PATTERN: [f64; 4] = [-3., -1., 1., 3.];

fn tensor<T: Float>(
    queue: &Queue,
    shape: &[usize],
    values: impl IntoIterator<Item = f64>,
) -> Tensor<T> {
    queue.tensor(shape, &values.into_iter().map(|value| T::from_c64(value.into())).collect_vec())
}

fn reals<T: Float>(queue: &Queue, tensor: &Tensor<T>) -> Vec<f64> {
    queue.read(tensor).into_iter().map(|value| value.to_c64().re).collect()
}

/// Checks the relative error of each element separately, however small its expected value is.
#[track_caller]
fn assert_relatively_close(found: &[f64], expected: impl IntoIterator<Item = f64>, tolerance: f64) {
    for (index, (found, expected)) in found.iter().zip_eq(expected).enumerate() {
        let error = (found - expected).abs();
        assert!(
            error <= tolerance * expected.abs(),
            "element {index} is {found:e}, not {expected:e}"
        );
    }
}

/// The results of the first implementation and of the last, which on a CPU is the one designed for GPUs.
fn results<T: Float>(
    queue: &Queue,
    operator: Operator<'_, impl Kind, Tensor<T>>,
) -> Result<Vec<Vec<f64>>> {
    let mut out = queue.full(operator.run(queue)?.shape(), T::from_c64(f64::NAN.into()));
    let description = operator.describe(&mut out);
    let indices = [0, description.implementations(queue)?.len() - 1].into_iter().unique();
    let run = |index| {
        description.clone().implementation(index).plan(queue)?.run(queue, &operator, &mut out)?;
        Ok(reals(queue, &out))
    };
    indices.map(run).collect()
}

/// Each row repeats `PATTERN` times one of `scales`. Those are powers of two, so the data is exact.
fn check_norms_are_scale_invariant<T: Float>(
    queue: &Queue,
    scales: &[f64],
    tolerance: f64,
) -> Result<()> {
    let rows = |len: usize| {
        scales.iter().flat_map(move |scale| (0..len).map(move |at| scale * PATTERN[at % 4]))
    };
    let expected = |len: usize| (0..scales.len() * len).map(|at| PATTERN[at % 4] / 5f64.sqrt());
    let (short, long) = (tensor::<T>(queue, &[scales.len(), 4], rows(4)), 4400);
    let x = tensor::<T>(queue, &[scales.len(), long], rows(long));
    // With channels last, each channel is constant, so all of the variance is between channels.
    let image = x.view().unflatten(1, [long / 4, 4])?;
    let norms = [
        (ops::layer_norm(&short, 1), 4),
        (ops::rms_norm(&x, 1), long),
        (ops::group_norm(image, -1, 1), long),
    ];
    for (norm, len) in norms {
        for found in results(queue, norm.epsilon(0.0))? {
            assert_relatively_close(&found, expected(len), tolerance);
        }
    }
    Ok(())
}

#[test]
fn norms_handle_the_whole_exponent_range() -> Result<()> {
    let powers = |exponents: [i32; 6]| exponents.map(|exponent| f64::from(exponent).exp2());
    for queue in queues() {
        check_norms_are_scale_invariant::<f32>(
            &queue,
            &powers([66, 0, 126, -70, -126, -149]),
            1e-6,
        )?;
        check_norms_are_scale_invariant::<bf16>(
            &queue,
            &powers([66, 0, 126, -70, -126, -133]),
            4e-3,
        )?;
        if queue.device().supports(DType::F64) {
            let scales = powers([520, 0, 1022, -530, -1022, -1074]);
            check_norms_are_scale_invariant::<f64>(&queue, &scales, 1e-14)?;
        }
    }
    Ok(())
}

#[test]
fn a_constant_row_has_no_deviation_however_large_it_is() -> Result<()> {
    for queue in queues() {
        let values = [1.1e12, 1.3e20, 1.7e30, f32::MAX.into()];
        let x = tensor::<f32>(&queue, &[4, 231], values.into_iter().flat_map(|it| [it; 231]));
        assert_eq!(queue.eval(ops::layer_norm(&x, 1)), [0.; 4 * 231]);
        assert_eq!(
            queue.eval(ops::group_norm(x.view().unflatten(1, [77, 3])?, -1, 1)),
            [0.; 4 * 231]
        );
        // Only ε is left to divide the centred gradient by.
        let dy = tensor::<f32>(&queue, &[4, 231], (0..4 * 231).map(|at| f64::from(at % 3 - 1)));
        let dx = queue.eval_as::<f32>(ops::layer_norm(&x, 1).epsilon(0.25).backward(&dy));
        assert_close(dx, queue.read(&dy).iter().map(|dy| 2. * dy).collect_vec());
    }
    Ok(())
}

fn gradients_scale_inversely<T: Float>(
    queue: &Queue,
    scales: [f64; 2],
    tolerance: f64,
) -> Result<()> {
    let x =
        tensor::<T>(queue, &[2, 4], scales.iter().flat_map(|scale| PATTERN.map(|it| it * scale)));
    let dy = tensor::<T>(queue, &[2, 4], [1., 0., 0., 0.].repeat(2));
    let (dx, dweight): (Tensor<T>, Tensor<T>) =
        ops::layer_norm(&x, 1).epsilon(0.0).backward(&dy).run_as(queue)?;
    let root = 5f64.sqrt();
    let expected =
        scales.iter().flat_map(|scale| [0.3, -0.4, -0.1, 0.2].map(|it| it / root / scale));
    assert_relatively_close(&reals(queue, &dx), expected, tolerance);
    assert_relatively_close(&reals(queue, &dweight), [-6. / root, 0., 0., 0.], tolerance);
    Ok(())
}

#[test]
fn gradients_of_norms_take_very_large_and_very_small_rows() -> Result<()> {
    for queue in queues() {
        gradients_scale_inversely::<f32>(&queue, [1e30, 1e-30], 1e-5)?;
        if queue.device().supports(DType::F64) {
            gradients_scale_inversely::<f64>(&queue, [1e300, 1e-300], 1e-13)?;
        }
    }
    Ok(())
}

#[test]
fn a_sparse_product_and_given_statistics_may_be_very_large() -> Result<()> {
    for queue in queues() {
        let column = PATTERN.map(|it| it as f32 * 1e20);
        let weights = SparseWeights::from_dense(&queue, [4, 1], Block::B4x1, &column)?;
        let (one, zeros) = (queue.full([1, 1], 1f32), queue.zeros([1, 4]));
        let norm = ops::layernormalized_spmm(ops::sparse_matmul(&one, &weights), &zeros);
        assert_close(queue.eval_as::<f32>(norm), PATTERN.map(|it| (it / 5f64.sqrt()) as f32));

        let [x, mean, variance] = [3e38f32, -3e38, 4e36].map(|value| queue.full([1], value));
        assert_close(queue.eval(ops::layer_norm(&x, 0).statistics(&mean, &variance)), [3e20]);
    }
    Ok(())
}

/// A row of `len` scores, all −40 but for a zero at `peak`.
fn peaked(len: usize, peak: usize) -> impl Iterator<Item = f64> {
    (0..len).map(move |at| if at == peak { 0. } else { -40. })
}

#[test]
fn log_softmax_is_relatively_accurate_near_zero() -> Result<()> {
    for (queue, len) in queues().flat_map(|queue| [3, 20_000].map(|len| (queue.clone(), len))) {
        let rows = || [0, len / 2, len - 1].into_iter().flat_map(|peak| peaked(len, peak));
        let expected = || rows().map(|score| score - (len - 1) as f64 * (-40f64).exp());
        let x = tensor::<f32>(&queue, &[3, len], rows());
        for found in results(&queue, ops::log_softmax(&x, 1))? {
            assert_relatively_close(&found, expected(), 1e-5);
        }
        if queue.device().supports(DType::F64) {
            let x = tensor::<f64>(&queue, &[3, len], rows());
            assert_relatively_close(&queue.eval(ops::log_softmax(&x, 1)), expected(), 1e-12);
        }
    }
    Ok(())
}

/// The result and the log-sum-exp of one query, on each path that can run it.
fn attended(
    queue: &Queue,
    operator: Operator<'_, impl Kind, impl Sized>,
) -> Result<Vec<(Path, [f64; 2])>> {
    let (mut out, mut log_sum_exp) = (queue.zeros([1, 1, 1]), queue.zeros([1, 1]));
    let description = operator.describe((&mut out, &mut log_sum_exp));
    let paths = description.implementations(queue)?.into_iter().map(|it| it.path()).unique();
    let run = |path| {
        let plan = description.clone().path(path).plan(queue)?;
        plan.run(queue, &operator, (&mut out, &mut log_sum_exp))?;
        Ok((path, [&out, &log_sum_exp].map(|it| reals(queue, it)[0])))
    };
    paths.map(run).collect()
}

#[test]
fn the_log_sum_exp_of_attention_is_relatively_accurate_near_zero() -> Result<()> {
    for (queue, keys) in queues().flat_map(|queue| [3, 600].map(|keys| (queue.clone(), keys))) {
        let (q, k) = (queue.full([1, 1, 1], bf16::ONE), peaked(keys, keys * 2 / 3));
        let k = tensor::<bf16>(&queue, &[1, keys, 1], k);
        for (path, [_, log_sum_exp]) in attended(&queue, ops::mha_dense(&q, &k, &k))? {
            println!("{keys} keys on the {path} path");
            assert_relatively_close(&[log_sum_exp], [(keys - 1) as f64 * (-40f64).exp()], 1e-4);
        }
    }
    Ok(())
}

#[test]
fn a_mask_of_the_least_finite_value_weighs_its_keys_equally() -> Result<()> {
    // The decode path splits these keys into slices, and must weight each slice by its number of keys.
    const KEYS: usize = 600;
    for queue in queues() {
        let (q, k) = (queue.full([1, 1, 1], bf16::ONE), queue.full([1, KEYS, 1], bf16::ONE));
        let v = tensor::<bf16>(&queue, &[1, KEYS, 1], (0..KEYS).map(|key| f64::from(key < 100)));
        let (mask, count) = (queue.full([KEYS], f32::MIN), queue.full([], 400));
        let attention = ops::mha_dense(&q, &k, &v).mask(&mask).key_counts(&count);
        for (path, found) in attended(&queue, attention)? {
            println!("on the {path} path");
            assert_relatively_close(&found, [0.25, f32::MIN.into()], 1e-5);
        }
    }
    Ok(())
}

#[test]
fn softmax_quantisation_and_activations_handle_the_largest_floats() -> Result<()> {
    const MAX: f32 = f32::MAX;
    for queue in queues() {
        let x = queue.vector(&[MAX, -MAX, MAX, -1e20]);
        assert_eq!(queue.eval(ops::softmax(&x, 0)), [0.5, 0., 0.5, 0.]);
        assert_eq!(queue.read(&ops::dynamic_quant(&x).run(&queue)?.0), [127, -127, 127, 0]);
        let after = |post| queue.eval(ops::eltwise(&x).then(post));
        assert_eq!(after(Post::sigmoid()), [1., 0., 1., 0.]);
        assert_close(after(Post::tanh()), [1., -1., 1., -1.]);
        for rectifier in [Post::swish(1.0), Post::gelu(), Post::gelu_tanh()] {
            assert_eq!(after(rectifier), [MAX, 0., MAX, 0.]);
        }
    }
    Ok(())
}
