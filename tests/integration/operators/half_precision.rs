//! Attention and norms in f16, on long sequences, wide rows and values that could lose accuracy.

use manymat::ops::{self, Causal, Post};
use manymat::{Backend, Float, Queue, Result, Tensor, f16};

use super::support::Shorthand;
use crate::common::reference;

fn random<T: Float>(queue: &Queue, shape: [usize; 3], scale: f64, seed: u64) -> Tensor<T> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let values = (0..shape.iter().product())
        .map(|_: usize| T::from_c64((scale * (2.0 * rng.f64() - 1.0)).into()));
    queue.tensor(shape, &Vec::from_iter(values))
}

/// Compares the results of each device with the reference, relative to the largest element of each.
fn assert_matches_reference(
    tolerance: f32,
    compute: impl Fn(&Queue) -> Result<Vec<Tensor<f32>>>,
) -> Result<()> {
    let read = |queue: &Queue| Ok(Vec::from_iter(compute(queue)?.iter().map(|it| queue.read(it))));
    let expected: Result<Vec<_>> = read(&reference());
    for queue in crate::common::queues() {
        for (output, (found, expected)) in
            read(&queue)?.iter().zip(expected.as_ref().unwrap()).enumerate()
        {
            let largest = expected.iter().fold(0f32, |largest, value| largest.max(value.abs()));
            let wrong = found
                .iter()
                .zip(expected)
                .find(|(a, b)| a.is_nan() || (*a - *b).abs() > tolerance * largest);
            assert!(
                largest > 0.0 && wrong.is_none(),
                "output {output} has {wrong:?}, and its largest is {largest}"
            );
        }
    }
    Ok(())
}

/// Hugging Face's models mask with the lowest float, which swallows the logarithm in a padded row's log-sum-exp. In
/// f16, these gradients of the scores would also be subnormal.
#[test]
fn the_gradients_survive_a_huge_mask_and_a_tiny_seed() -> Result<()> {
    const SHAPE: [usize; 3] = [1, 40, 16];
    assert_matches_reference(4e-3, |queue| {
        let [q, k, v, d_out] = [(1.0, 1), (1.0, 2), (1e-3, 3), (1e-3, 4)]
            .map(|(scale, seed)| random::<f16>(queue, SHAPE, scale, seed));
        let mask = queue.floats(
            [40, 1],
            &Vec::from_iter((0..40).map(|row| [0., f32::MIN, -f32::INFINITY][row % 3])),
        );
        let attention = ops::mha_dense(&q, &k, &v).mask(&mask);
        let (out, log_sum_exp): (Tensor<f32>, Tensor<f32>) = attention.run_as(queue)?;
        let (dq, dk, dv) = attention.backward(&d_out).saved(&out, &log_sum_exp).run_as(queue)?;
        assert_eq!(queue.read::<f32>(&dq)[32..48], [0.; 16], "the third row is fully masked");
        Ok(vec![dq, dk, dv])
    })
}

/// Runs `call` with the persistent kernel on a Hopper GPU, and with the usual one on any other device.
fn persistently<R>(queue: &Queue, call: impl Fn(&Queue) -> Result<R>) -> Result<R> {
    let info = queue.device().info();
    if info.backend != Backend::Cuda || info.limits.ptx_arch != Some(90) {
        return call(queue);
    }
    let description = queue.describe(&call)?.remove(0);
    let listed = description.implementations(queue)?;
    let index = listed.iter().position(|it| it.to_string().contains("warp-specialised")).unwrap();
    call(&queue.with_plans([description.implementation(index).plan(queue)?]))
}

/// The simulator has few multiprocessors, so each persistent group takes several tiles. The cases have an odd number of
/// tiles, shared key heads, a head that ends within a TMA box, and rows that see no key.
#[test]
fn long_sequences_in_half_precision_match_the_reference() -> Result<()> {
    let cases = [
        (128, [300, 260], None),
        (128, [390, 140], Some(Causal::BottomRight)),
        (56, [520, 200], Some(Causal::TopLeft)),
    ];
    cases.into_iter().try_for_each(|(head_dim, [queries, keys], causal)| {
        assert_matches_reference(4e-3, |queue| {
            let [q, k, v] = [(4, queries, 4.0, 1), (2, keys, 1.0, 2), (2, keys, 1.0, 3)].map(
                |(heads, len, scale, seed)| {
                    random::<f16>(queue, [heads, len, head_dim], scale, seed)
                },
            );
            let attention = || ops::mha_dense(&q, &k, &v);
            let attention = causal.map_or_else(attention, |it| attention().causal(it));
            let (out, log_sum_exp): (Tensor<f16>, Tensor<f32>) =
                persistently(queue, |queue| attention.run_as(queue))?;
            // A row without keys has a logarithm of minus infinity, which this replaces with zero.
            let log_sum_exp = ops::eltwise(&log_sum_exp).then(Post::relu()).run(queue)?;
            Ok(vec![ops::eltwise(&out).run_as(queue)?, log_sum_exp])
        })
    })
}

/// The sums of such wide rows stay in local memory where that has room.
#[test]
fn the_gradients_of_a_wide_norm_match_the_reference() -> Result<()> {
    assert_matches_reference(1e-4, |queue| {
        let [x, dy] = [1, 2].map(|seed| random::<f16>(queue, [1, 9, 16_000], 1.0, seed));
        let (_, dweight, dbias): (Tensor<f16>, _, _) =
            ops::layer_norm(&x, -1).backward(&dy).run_as(queue)?;
        Ok(vec![dweight, dbias])
    })
}
