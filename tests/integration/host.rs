//! What the host device promises beyond accuracy, which the tables check.

use manymat::interop::bindings::Interrupt;
use manymat::lapack::Status;
use manymat::{
    Batch, Error, Field, Float, Order::RowMajor, Queue, Result, Uplo, blas, c32, c64, fused,
    lapack, reference,
};

use crate::common::{batch, full, is_host, queues, rows};
use crate::process::{in_new_process, new_queue, status_kib};

fn host_queues() -> impl Iterator<Item = Queue> {
    queues().filter(|queue| is_host(queue.device()))
}

/// A square matrix in row-major order. Successive items need different pivots and different numbers of sweeps, or fail.
fn matrix<T: Float>(item: usize, order: usize) -> Vec<T> {
    let mut rng = fastrand::Rng::with_seed(item as u64);
    let element = |at: usize| {
        let (row, col, random) =
            (at / order, at % order, c64::new(rng.f64() - 0.5, rng.f64() - 0.5));
        let on_diagonal = f64::from(row == col);
        T::from_c64(match item % 7 {
            1 => random + on_diagonal * order as f64,
            2 if at == order => f64::NAN.into(),
            3 => random * on_diagonal,
            4 => ((row * col % 3) as f64 - 1.0).into(),
            5 => random * 1e36 * 0.3f64.powi(row as i32),
            _ => random,
        })
    };
    (0..order * order).map(element).collect()
}

/// The bits of the results of each item of `items`, for many routines. Every NaN counts as the same.
fn results<T: Float<Scalar = T> + Field<Part: Float>>(
    queue: &Queue,
    items: &[usize],
    order: usize,
) -> Result<Vec<Vec<u64>>> {
    let (shape, mut all) = ([items.len(), order, order], vec![Vec::new(); items.len()]);
    let values = Vec::from_iter(items.iter().flat_map(|&item| matrix::<T>(item, order)));
    let (given, one, zero) =
        (|| batch(queue, shape, &values), T::from_c64(c64::ONE), T::from_c64(c64::ZERO));
    let mut keep = |found: Vec<c64>| {
        let bits = |part: f64| if part.is_nan() { u64::MAX } else { part.to_bits() };
        for (all, own) in all.iter_mut().zip(found.chunks(found.len() / items.len())) {
            all.extend(own.iter().flat_map(|z| [bits(z.re), bits(z.im)]));
        }
    };
    fn wide<T: Float>(queue: &Queue, batch: &Batch<T>) -> Vec<c64> {
        rows(queue, batch).into_iter().map(T::to_c64).collect()
    }
    let infos = |status: &Status| {
        status.infos().to_vec(queue).unwrap().into_iter().map(|it| f64::from(it).into()).collect()
    };

    let (a, mut c) = (given(), given());
    blas::gemm(queue, one, &a, a.adjoint(), zero, &mut c)?;
    keep(wide(queue, &c));
    keep(infos(&lapack::potrf(queue, Uplo::Lower, &mut c)?));
    keep(wide(queue, &c));
    keep(infos(&lapack::invert_into(queue, &a, &mut c)?));
    keep(wide(queue, &c));
    let (mut factors, mut x, mut rank) =
        (given(), given(), Batch::zeros(queue, [items.len(), 1, 1], RowMajor)?);
    keep(infos(&lapack::gelsd(queue, None, &mut factors, &mut x, &mut rank)?));
    keep(wide(queue, &factors));
    keep(wide(queue, &x));
    let eigen = lapack::eigh(queue, Uplo::Lower, &a)?;
    keep(wide(queue, &eigen.values));
    keep(wide(queue, &eigen.vectors));
    let svd = lapack::svd(queue, &a)?;
    keep(wide(queue, &svd.values));
    keep(wide(queue, &svd.u));
    keep(wide(queue, &svd.v));
    Ok(all)
}

fn neighbours_do_not_matter<T: Float<Scalar = T> + Field<Part: Float>>() {
    for (queue, order) in
        host_queues().flat_map(|queue| [2, 5, 19, 67].map(|order| (queue.clone(), order)))
    {
        let items = Vec::from_iter(0..if order < 20 { 37 } else { 7 });
        let together = results::<T>(&queue, &items, order).unwrap();
        let shuffled = Vec::from_iter(items.iter().map(|item| item * 5 % items.len()));
        for (&item, found) in shuffled.iter().zip(results::<T>(&queue, &shuffled, order).unwrap()) {
            assert!(found == together[item], "item {item} of order {order} depends on its place");
        }
        for (item, expected) in together.iter().enumerate().take(7) {
            let alone = results::<T>(&queue, &[item], order).unwrap();
            assert!(alone[0] == *expected, "item {item} of order {order} is different alone");
        }
    }
}

#[test]
fn the_bits_of_an_item_depend_on_neither_its_lane_nor_its_neighbours() {
    neighbours_do_not_matter::<f32>();
    neighbours_do_not_matter::<f64>();
    neighbours_do_not_matter::<c32>();
}

#[test]
fn the_bits_do_not_depend_on_the_number_of_threads() {
    let pools =
        [1, 3].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    // Threads share the blocks of the first batch, and the products within the one matrix of the second.
    for (queue, (count, order)) in
        host_queues().take(1).flat_map(|it| [(300, 12), (1, 420)].map(|size| (it.clone(), size)))
    {
        let items = Vec::from_iter(0..count);
        let [one, three] = pools
            .each_ref()
            .map(|pool| pool.install(|| results::<f32>(&queue, &items, order).unwrap()));
        assert!(one == three, "{count} matrices of order {order}");
    }
}

// Each thread has its own scratch memory, which grows to other addresses if the thread has had other work.
#[test]
fn the_bits_do_not_depend_on_the_thread_that_computes_them() {
    let queue = host_queues().next().unwrap();
    let after = |earlier_order: usize| {
        let work = || [earlier_order, 67].map(|order| results::<c64>(&queue, &[0], order).unwrap());
        let [_, found] = std::thread::scope(|scope| scope.spawn(work).join().unwrap());
        found
    };
    let expected = after(1);
    assert!((70..110).step_by(5).all(|earlier_order| after(earlier_order) == expected));
}

#[test]
fn single_precision_is_computed_in_single_precision() {
    let exact = reference::device().unwrap().queue().unwrap();
    let cancelled = |queue: &Queue| {
        let builder = fused::Builder::<f32>::new();
        let x = builder.input("x", [1, 1]);
        builder.output("y", (x + builder.constant(1.0)) - x);
        let (x, mut y) = (full(queue, [1, 1, 1], 1e9f32), full(queue, [1, 1, 1], 7f32));
        builder
            .build()
            .unwrap()
            .run(queue, &mut fused::Operands::new().input("x", &x).output("y", &mut y))
            .and_then(|status| status.check(queue))
            .unwrap();
        rows(queue, &y)
    };
    assert_eq!(cancelled(&exact), [1.0]);
    host_queues().for_each(|queue| assert_eq!(cancelled(&queue), [0.0]));
}

#[test]
fn a_pivot_can_be_a_row_that_single_precision_cannot_count_to() {
    let rows_of_a = (1 << 24) + 2;
    for queue in host_queues().take(1) {
        let (mut a, mut pivots) =
            (full(&queue, [1, rows_of_a, 1], 1f32), full(&queue, [1, 1, 1], 0));
        blas::fill(&queue, 2.0, a.view_mut().submatrix(rows_of_a - 2..rows_of_a - 1, ..).unwrap())
            .unwrap();
        lapack::getrf(&queue, &mut a, &mut pivots).unwrap().check(&queue).unwrap();
        assert_eq!(rows(&queue, &pivots), [(1 << 24) + 1]);
    }
}

#[test]
fn scratch_memory_does_not_grow_with_the_batch() {
    in_new_process(is_host, &[("RAYON_NUM_THREADS", "2")], || {
        let (queue, count) = (new_queue(), 1 << 17);
        let identities = |cols| Batch::<f32>::identity(&queue, [count, 6, cols], RowMajor).unwrap();
        let [a, mut vectors, mut values] = [6, 6, 1].map(identities);
        let [few, all] = [count / 64, count].map(|count| {
            let (values, mut vectors) = (
                values.view_mut().items(..count).unwrap(),
                vectors.view_mut().items(..count).unwrap(),
            );
            let a = a.view().items(..count).unwrap();
            let _ = lapack::invert_into(&queue, a, &mut vectors).unwrap();
            lapack::heev(&queue, Uplo::Lower, a, values, &mut vectors)
                .unwrap()
                .check(&queue)
                .unwrap();
            status_kib("VmHWM:")
        });
        // One operand has 18 MiB, and the statuses have 1 MiB.
        assert!(all - few < 4 << 10, "{few} KiB, and then {all}");
    });
}

/// Adding these terms one after another in single precision would lose the third digit.
#[test]
fn long_sums_stay_accurate() {
    let len = 1 << 22;
    for queue in host_queues() {
        let (mut a, mut b) = (full(&queue, [1, len, 1], 0.3f32), full(&queue, [1, len, 1], 0.9f32));
        let mut dot = full(&queue, [1, 1, 1], 0f32);
        blas::gemm(&queue, 1.0 / len as f32, a.t(), &b, 0.0, &mut dot).unwrap();
        lapack::gels(&queue, &mut a, &mut b).unwrap().check(&queue).unwrap();
        let found = [rows(&queue, &dot)[0] / 0.27, rows(&queue, &b)[0] / 3.0];
        assert!(found.iter().all(|ratio| (ratio - 1.0).abs() < 2e-4), "{found:?}");
    }
}

/// The values of a block that is tiny beside the others are accurate relative to that block.
#[test]
fn a_decoupled_block_keeps_its_accuracy() {
    for (queue, order) in
        host_queues().flat_map(|queue| [6, 140].map(|order| (queue.clone(), order)))
    {
        let (size, tiny) = (order * 2 / 3, 1e-30);
        let element = |at: usize| {
            let (row, col) = (at / order, at % order);
            let second_difference = [2.0, -1.0].get(row.abs_diff(col)).unwrap_or(&0.0);
            second_difference
                * if row.max(col) < size { tiny } else { f64::from(row.min(col) >= size) }
        };
        let a = batch(&queue, [1, order, order], &Vec::from_iter((0..order * order).map(element)));
        let ascending = rows(&queue, &lapack::eigh(&queue, Uplo::Lower, &a).unwrap().values);
        let descending = rows(&queue, &lapack::svd(&queue, &a).unwrap().values);
        for k in 0..size {
            let exact =
                2.0 - 2.0 * (std::f64::consts::PI * (k + 1) as f64 / (size + 1) as f64).cos();
            for found in [ascending[k], descending[order - 1 - k]] {
                assert!(
                    (found / tiny - exact).abs() < 1e-13,
                    "value {k} of order {order} is {found}"
                );
            }
        }
    }
}

#[test]
fn an_interrupted_call_writes_nothing_and_the_next_one_works() {
    for queue in host_queues() {
        // The batch is large enough to be divided among threads.
        let count = 1 << 17;
        let (a, mut c, interrupt) = (
            full(&queue, [count, 1, 1], 4f32),
            full(&queue, [count, 1, 1], 4f32),
            Interrupt::default(),
        );
        interrupt.raise();
        let outcomes = interrupt.run(|| {
            let factored = lapack::potrf(&queue, Uplo::Lower, &mut c).map(drop);
            [
                factored,
                blas::gemm(&queue, 1.0, &a, &a, 0.0, &mut c),
                blas::fill(&queue, 0.0, &mut c),
            ]
        });
        assert!(
            outcomes.iter().all(|it| matches!(it, Err(Error::Interrupted { .. }))),
            "{outcomes:?}"
        );
        assert_eq!(rows(&queue, &c), vec![4.0; count]);
        blas::gemm(&queue, 1.0, &a, &a, 0.0, &mut c).unwrap();
        assert_eq!(rows(&queue, &c), vec![16.0; count]);
    }
}
