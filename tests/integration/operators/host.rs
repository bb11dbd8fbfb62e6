//! What the host promises for operators, on sizes that span several of its tiles and threads.

use manymat::interop::bindings::Interrupt;
use manymat::ops::{self, Block, Causal, Pairing, Post, Reduction, SparseWeights};
use manymat::{Error, Float, Queue, Result, Tensor, TensorView};

use super::support::Shorthand;
use crate::common::{is_host, queues, reference};

fn host_queues() -> impl Iterator<Item = Queue> {
    queues().filter(|queue| is_host(queue.device()))
}

fn random(len: usize, seed: u64) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| 2.0 * rng.f32() - 1.0).collect()
}

fn random_tensor(queue: &Queue, shape: &[usize], seed: u64) -> Tensor<f32> {
    queue.tensor(shape, &random(shape.iter().product(), seed))
}

/// The shape of an item: heads, positions and channels.
const ITEM: [usize; 3] = [2, 150, 144];

/// The results of operators that treat each item of `x` by itself, and then of some that sum over the items.
fn results(queue: &Queue, x: TensorView<'_, f32>) -> Result<[Vec<Vec<f32>>; 2]> {
    let ([items, width], keys) = ([x.shape()[0], ITEM[2]], x.narrow(1, ..1)?);
    let (weight, bias) =
        (random_tensor(queue, &[208, width], 1), random_tensor(queue, &[width], 2));
    let mut pruned = queue.read(&weight);
    pruned.iter_mut().step_by(3).for_each(|value| *value = 0.0);
    let sparse = SparseWeights::from_dense(queue, [208, width], Block::B16x1, &pruned)?;
    let indices = queue.vector(&Vec::from_iter((0..ITEM[1] as i32).map(|at| at * at % 7)));
    let long_rows = x.reshape([items, ITEM.iter().product()])?;
    let attention = ops::mha_dense(x, keys, keys).causal(Causal::TopLeft);
    let (dq, dk, dv) = attention.clone().backward(x).run(queue)?;
    let (dx, dweight, dbias) = ops::layer_norm(x, -1).weight(&bias).backward(x).run(queue)?;
    let of_items = [
        ops::eltwise(x).then(Post::gelu()).run(queue)?,
        ops::softmax(x, -1).run(queue)?,
        ops::log_softmax(x, 2).run(queue)?,
        ops::softmax(long_rows, 1).run(queue)?,
        ops::softmax_backward(long_rows, long_rows, 1).run(queue)?,
        ops::reduce(long_rows, 1, Reduction::Max).run(queue)?,
        ops::rms_norm(long_rows, 1).run(queue)?,
        ops::group_norm(x, -1, 4).bias(&bias).run(queue)?,
        ops::linear(x, &weight).then(Post::tanh()).run(queue)?,
        ops::linear(x.select(1, 0)?.select(1, 0)?, &weight).run(queue)?,
        ops::sparse_matmul(x, &sparse).run(queue)?,
        ops::scatter_add(x, 2, &indices, 7).run(queue)?,
        ops::rope(x, Pairing::Adjacent, 1e4).run(queue)?,
        attention.run(queue)?,
        dq,
        dk,
        dv,
        dx,
    ];
    Ok([&of_items[..], &[dweight, dbias]].map(|all| all.iter().map(|it| queue.read(it)).collect()))
}

fn batch(queue: &Queue, items: usize) -> Tensor<f32> {
    random_tensor(queue, &[&[items][..], &ITEM].concat(), 0)
}

#[test]
fn operators_of_many_tiles_agree_with_the_reference() -> Result<()> {
    let x = batch(&reference(), 1);
    let expected = results(&reference(), x.view())?.concat();
    for queue in host_queues() {
        let found = results(&queue, batch(&queue, 1).view())?.concat();
        for (index, (found, expected)) in found.iter().zip(&expected).enumerate() {
            let largest = expected.iter().fold(0f32, |largest, it| largest.max(it.abs()));
            let is_near =
                |(found, expected): (&f32, &f32)| (found - expected).abs() <= 2e-5 * largest;
            assert!(
                found.len() == expected.len() && found.iter().zip(expected).all(is_near),
                "result {index}"
            );
        }
    }
    Ok(())
}

#[test]
fn the_bits_of_an_item_depend_on_neither_its_neighbours_nor_its_alignment() -> Result<()> {
    for queue in host_queues() {
        let (x, len) = (batch(&queue, 3), ITEM.iter().product::<usize>());
        let [together, _] = results(&queue, x.view())?;
        let unaligned = queue.vector(&[&[0.0], &queue.read(&x)[2 * len..]].concat());
        let [alone, _] =
            results(&queue, unaligned.view().narrow(0, 1..)?.reshape([&[1][..], &ITEM].concat())?)?;
        for (index, (together, alone)) in together.iter().zip(alone).enumerate() {
            assert!(together[2 * alone.len()..] == alone, "result {index}");
        }
    }
    Ok(())
}

#[test]
fn the_bits_do_not_depend_on_the_number_of_threads() -> Result<()> {
    for queue in host_queues().take(1) {
        let x = batch(&queue, 8);
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| {
                let total = ops::reduce(x.view().reshape([x.view().len()])?, 0, Reduction::Sum);
                Ok::<_, Error>((results(&queue, x.view())?, queue.eval(total)))
            })
        });
        assert!(one? == three?);
    }
    Ok(())
}

#[test]
fn long_sums_of_bytes_are_exact() -> Result<()> {
    const DEPTH: usize = 30_000;
    // The sum passes 2²⁴ by far, and then returns to a small odd number.
    let signs = Vec::from_iter((0..DEPTH).map(|at| if at < DEPTH / 2 { 127i8 } else { -127 }));
    let mut levels = vec![253u8; DEPTH];
    levels[0] = 254;
    for queue in host_queues() {
        let (x, weight) = (queue.tensor([1, DEPTH], &levels), queue.tensor([1, DEPTH], &signs));
        assert_eq!(queue.eval_as::<f32>(ops::linear(&x, &weight)), [127.0]);
    }
    Ok(())
}

/// The factor by which a function magnifies the rounding error of an exponent.
type Condition = fn(f64) -> f64;

fn check_functions<T: Float>(queue: &Queue, [tiny, epsilon]: [f64; 2], limit: f64) {
    let steps = (-2000..=2000).map(|step| f64::from(step) / 2000.0);
    let points = Vec::from_iter(steps.flat_map(|step| [step * 1e-4, step * 6.0, step * limit]));
    let points = Vec::from_iter(points.into_iter().map(|x| T::from_c64(x.into())));
    let functions: [(_, Condition); 5] = [
        (Post::exp(), |_| 0.0),
        (Post::tanh(), |_| 0.0),
        (Post::sigmoid(), |_| 0.0),
        (Post::gelu(), |x| x.min(0.0).powi(2)),
        (Post::gelu_tanh(), |x| x.min(0.0).abs().powi(3)),
    ];
    for (post, condition) in functions {
        let [found, expected] = [queue, &reference()]
            .map(|queue| queue.eval(ops::eltwise(&queue.vector(&points)).then(post.clone())));
        for ((x, found), expected) in points.iter().zip(found).zip(expected) {
            let [x, found, expected] = [*x, found, expected].map(|it| it.to_c64().re);
            let bound =
                (4.0 + 2.0 * condition(x)) * epsilon * expected.abs() + tiny * x.abs().max(1.0);
            assert!(
                found == expected || (found - expected).abs() <= bound,
                "{post:?} of {x} is {found:e}, not {expected:e}"
            );
        }
    }
}

#[test]
fn elementary_functions_are_relatively_accurate_over_their_whole_range() {
    for queue in host_queues() {
        check_functions::<f32>(&queue, [f32::MIN_POSITIVE.into(), f32::EPSILON.into()], 110.0);
        check_functions::<f64>(&queue, [f64::MIN_POSITIVE, f64::EPSILON], 760.0);
    }
}

/// Without the interruption, each of these calls would run for days.
#[test]
fn a_long_call_stops_when_it_is_interrupted() -> Result<()> {
    for queue in host_queues().take(1) {
        let one = queue.full([1, 1, 1], 1f32);
        let vast = one.view().broadcast_to([1, 1 << 50, 1])?;
        let calls: [&dyn Fn() -> Result<Tensor<f32>>; 3] = [
            &|| ops::reduce(vast, 1, Reduction::Sum).run(&queue),
            &|| ops::transpose_matmul(vast.transpose(1, 2)?, vast).run(&queue),
            &|| ops::mha_dense(&one, vast, vast).run(&queue),
        ];
        for call in calls {
            let interrupt = Interrupt::default();
            let outcome = std::thread::scope(|scope| {
                scope.spawn(|| {
                    std::thread::sleep(std::time::Duration::from_millis(20));
                    interrupt.raise();
                });
                interrupt.run(call)
            });
            assert!(matches!(outcome, Err(Error::Interrupted { .. })), "{outcome:?}");
        }
    }
    Ok(())
}
