//! Compares devices with the reference at sizes where the planner changes kernels, and on values that could lose accuracy.

use manymat::ops::{self, InPlace, Post, Reduction};
use manymat::{DType, Float, Queue, Result, Specialize, Tensor, bf16, c64};

use super::support::Shorthand;
use crate::common::{is_host, queues, reference};

/// Seeded random values within ±1 of `mean`, which are the same on every device.
fn around<T: Float>(queue: &Queue, shape: impl AsRef<[usize]>, mean: f64, seed: u64) -> Tensor<T> {
    let (mut rng, len) = (fastrand::Rng::with_seed(seed), shape.as_ref().iter().product());
    let values = (0..len).map(|_: usize| T::from_c64(c64::from(mean + 2.0 * rng.f64() - 1.0)));
    queue.tensor(shape, &values.collect::<Vec<_>>())
}

/// Compares what `compute` gives on each device with what it gives on the reference.
fn assert_matches_reference<T: Float>(
    tolerance: f64,
    compute: impl Fn(&Queue) -> Result<Vec<T>>,
) -> Result<()> {
    let expected = compute(&reference())?;
    for queue in queues() {
        let found = compute(&queue)?;
        assert_eq!(found.len(), expected.len());
        for (index, (found, expected)) in found.iter().zip(&expected).enumerate() {
            let (a, b) = (found.to_c64().re, expected.to_c64().re);
            let is_near = (a - b).abs() <= tolerance * b.abs().max(1.0);
            assert!(is_near, "element {index} is {a}, not {b}");
        }
    }
    Ok(())
}

/// One ulp of bf16, because a result near a tie may round in either direction.
const BF16_ULP: f64 = 1.0 / 128.0;

/// Runs a group norm with a residual and two outputs, and returns the outputs concatenated.
fn pooled_group_norm<T: Float>(
    queue: &Queue,
    shape: [usize; 4],
    groups: usize,
    mean: f64,
) -> Result<Vec<T>> {
    let (x, residual) = (around::<T>(queue, shape, mean, 1), around::<T>(queue, shape, 0.0, 2));
    let [weight, bias] = [3, 4].map(|seed| around::<T>(queue, [shape[3]], 1.0, seed));
    let norm = ops::group_norm(&x, -1, groups).residual(&residual).weight(&weight).bias(&bias);
    let norm = norm.then(Post::swish(1.0));
    let [mut plain, mut gated] = [5, 6].map(|seed| around::<T>(queue, shape, 99.0, seed));
    let plan = norm.describe((&mut plain, &mut gated)).plan(queue)?;
    // Only the kernels that combine per-channel statistics need a workspace, so this shows that they were chosen.
    assert!(is_host(queue.device()) || plan.workspace_bytes() > 0, "{}", plan.explain());
    plan.run(queue, &norm, (&mut plain, &mut gated))?;
    Ok([queue.read(&plain), queue.read(&gated)].concat())
}

#[test]
fn group_norm_pools_a_few_adjacent_channels() -> Result<()> {
    for (shape, groups) in [([2, 8, 8, 12], 4), ([3, 23, 29, 8], 4), ([1, 24, 47, 16], 8)] {
        assert_matches_reference(1e-5, |queue| {
            pooled_group_norm::<f32>(queue, shape, groups, 0.0)
        })?;
        let in_halves = |queue: &_| pooled_group_norm::<bf16>(queue, shape, groups, 0.0);
        assert_matches_reference(BF16_ULP, in_halves)?;
    }
    Ok(())
}

/// An f32 near 500 is off by up to 2⁻¹⁶, and its square by 2⁻⁷, which would swamp the variance.
#[test]
fn pooling_keeps_a_small_variance_under_a_large_mean() -> Result<()> {
    const SHAPE: [usize; 4] = [2, 8, 8, 12];
    assert_matches_reference(1e-4, |queue| pooled_group_norm::<f32>(queue, SHAPE, 4, 500.0))?;
    assert_matches_reference(BF16_ULP, |queue| pooled_group_norm::<bf16>(queue, SHAPE, 4, 500.0))
}

/// A work-item handles four columns of halves at once. The first shape's columns fit in registers, and the second's
/// do not.
const COLUMNS: [[usize; 3]; 2] = [[2, 13, 12], [2, 1501, 68]];

#[test]
fn layer_norm_works_along_a_strided_axis_of_halves() -> Result<()> {
    COLUMNS.into_iter().try_for_each(|shape| {
        assert_matches_reference(BF16_ULP, |queue| {
            let x = around::<bf16>(queue, shape, 3.0, 1);
            let [weight, bias] = [2, 3].map(|seed| around::<bf16>(queue, [shape[1]], 1.0, seed));
            ops::layer_norm(&x, 1).weight(&weight).bias(&bias).run(queue)?.to_vec(queue)
        })
    })
}

#[test]
fn reductions_work_along_a_strided_axis_of_halves() -> Result<()> {
    for shape in COLUMNS {
        for (reduction, tolerance) in [(Reduction::Sum, 1e-4), (Reduction::Max, 0.0)] {
            assert_matches_reference(tolerance, |queue| {
                let x = around::<bf16>(queue, shape, 0.0, 1);
                Ok(queue.eval_as::<f32>(ops::reduce(&x, 1, reduction)))
            })?;
        }
    }
    Ok(())
}

/// Vector loads are aligned to x's 16-byte packets. Each row starts at a different offset within a packet, so the
/// loads of the weights are unaligned.
fn odd_rows<T: Float>(queue: &Queue) -> Result<Vec<T>> {
    const LEN: usize = 16_411;
    let x = around::<T>(queue, [9, LEN], 3.0, 1);
    let [weight, bias] = [2, 3].map(|seed| around::<T>(queue, [LEN], 1.0, seed));
    ops::layer_norm(&x, -1).weight(&weight).bias(&bias).run(queue)?.to_vec(queue)
}

#[test]
fn long_rows_of_odd_length_line_up_with_their_weights() -> Result<()> {
    assert_matches_reference(1e-5, odd_rows::<f32>)?;
    assert_matches_reference(BF16_ULP, odd_rows::<bf16>)
}

#[test]
fn a_long_row_keeps_its_variance_when_its_start_is_unlike_the_rest() -> Result<()> {
    let mut values = vec![100f32; 1 << 20];
    values[..16].fill(0.0);
    assert_matches_reference(1e-5, |queue| {
        let x = queue.tensor([1, 16, 256, 256], &values);
        ops::group_norm(&x, 1, 1).run(queue)?.to_vec(queue)
    })
}

#[test]
fn a_long_sum_does_not_drift() -> Result<()> {
    assert_matches_reference(1e-6, |queue| {
        let tenths = queue.tensor([1], &[0.1f32]);
        let sum = ops::reduce(tenths.view().broadcast_to([1 << 22])?, 0, Reduction::Sum);
        sum.run(queue)?.to_vec(queue)
    })
}

#[test]
fn integers_stay_exact_and_wrap_in_a_transposing_cast() -> Result<()> {
    for queue in queues() {
        let (wide, narrow) =
            (queue.tensor([8, 8], &[16_777_217; 64]), queue.tensor([8, 8], &[-1i8; 64]));
        let wider: Tensor<i64> = ops::eltwise(wide.view().transpose(0, 1)?).run_as(&queue)?;
        let unsigned: Tensor<u8> = ops::eltwise(narrow.view().transpose(0, 1)?).run_as(&queue)?;
        assert_eq!(
            (queue.read(&wider), queue.read(&unsigned)),
            (vec![16_777_217; 64], vec![255; 64])
        );
    }
    Ok(())
}

#[test]
fn sums_of_f64_are_rounded_once_for_a_narrower_output() -> Result<()> {
    for queue in queues().filter(|queue| queue.device().supports(DType::F64)) {
        let (terms, firsts) = (queue.tensor([3], &[1e10, 1.0, -1e10]), queue.tensor([3], &[0; 3]));
        let (mut single, mut half) = (queue.full([1], 2f32), queue.full([1], bf16::ONE));
        ops::scatter_add(&terms, 0, &firsts, 1).run_into(&queue, &mut single)?;
        ops::scatter_add(&terms, 0, &firsts, 1).run_into(&queue, &mut half)?;
        assert_eq!(
            (queue.read(&single), queue.read(&half)),
            (vec![3.0], vec![bf16::from_f32(2.0)])
        );
    }
    Ok(())
}

#[test]
fn a_norm_of_f64_sums_a_narrower_gradient_in_f64() -> Result<()> {
    for queue in queues().filter(|queue| queue.device().supports(DType::F64)) {
        let (x, dy) = (queue.full([2, 1], 1f64), queue.tensor([2, 1], &[16_777_216f32, 1.0]));
        let (_, _, dbias) = ops::rms_norm(&x, -1).backward(&dy).run(&queue)?;
        assert_eq!(queue.read(&dbias), [16_777_217.0]);
    }
    Ok(())
}

#[test]
fn an_f64_output_keeps_its_precision_with_a_narrower_source() -> Result<()> {
    for queue in queues().filter(|queue| queue.device().supports(DType::F64)) {
        let (first, mut sums) = (queue.tensor([1], &[0]), queue.tensor([1], &[1e300]));
        ops::scatter_add(&queue.tensor([1], &[1f32]), 0, &first, 1).run_into(&queue, &mut sums)?;
        let picked: Tensor<f64> =
            ops::gather(&queue.tensor([1], &[16_777_217]), 0, &first).run_as(&queue)?;
        assert_eq!((queue.read(&sums), queue.read(&picked)), (vec![1e300], vec![16_777_217.0]));
    }
    Ok(())
}

#[test]
fn a_subnormal_scale_gives_no_level_below_minus_127() -> Result<()> {
    for queue in queues() {
        let (levels, _) =
            ops::dynamic_quant(&queue.tensor([1], &[-f32::from_bits(190)])).run(&queue)?;
        assert_eq!(queue.read(&levels), [-127]);
    }
    Ok(())
}

#[test]
fn a_query_that_sees_no_key_keeps_its_nan_out_of_the_gradients() -> Result<()> {
    assert_matches_reference(1e-6, |queue| {
        let (q, k) =
            (queue.tensor([1, 2, 1], &[0.5, f32::NAN]), queue.tensor([1, 2, 1], &[1f32, -1.0]));
        let (keep, d_out) = (queue.tensor([2, 1], &[1u8, 0]), queue.tensor([1, 2, 1], &[1f32; 2]));
        let (dq, dk, dv) = ops::mha_dense(&q, &k, &k).mask(&keep).backward(&d_out).run(queue)?;
        Ok([queue.read(&dq), queue.read(&dk), queue.read(&dv)].concat())
    })
}

#[test]
fn a_linear_layer_of_many_rows_with_a_bias_an_activation_and_a_residual() -> Result<()> {
    assert_matches_reference(1e-5, |queue| {
        let queue = &queue.specializing(Specialize::Always);
        let (x, weight) =
            (around::<f32>(queue, [3, 23, 70], 0.0, 1), around::<f32>(queue, [80, 70], 0.0, 2));
        let (bias, mut y) =
            (around::<f32>(queue, [80], 0.0, 3), around::<f32>(queue, [3, 23, 80], 0.0, 4));
        let layer =
            ops::linear(&x, &weight).bias(&bias).then(Post::gelu()).then(Post::add(InPlace));
        layer.run_into(queue, &mut y)?;
        y.to_vec(queue)
    })
}
