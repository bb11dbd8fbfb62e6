//! Recovery from running out of memory, and bounds on the memory that is held.

use manymat::{
    Batch, Buffer, DType, DeviceError, Error, Order, Queue, Tensor, Uplo, blas, lapack, ops,
};
use manymat_testkit::{Case, Route, Routine, trial};

use crate::common::{announce, full, is_gpu, is_host, queues, rows};
use crate::process::{new_queue, resident_kib, with_own_cache};

#[test]
#[ignore = "stress"]
fn a_full_device_refuses_and_then_recovers() {
    let is_exhausted =
        |error: &Error| matches!(error, Error::Device(DeviceError::OutOfMemory { .. }));
    for queue in queues() {
        let info = queue.device().info();
        if !is_gpu(queue.device()) {
            announce(&format!("not covered on {info}, whose memory is the system's: exhaustion"));
            continue;
        }
        let product =
            || trial(&queue, &Case::new(Routine::Gemm, DType::F32, [8; 3], 1000), Route::BEST);
        product().unwrap();
        let kept = full(&queue, [1 << 14, 4, 4], 3.0f32);
        let (memory, mut hoard) = (info.memory.unwrap() as usize, Vec::new());
        for bytes in [memory / 16, memory / 256, 256 << 10] {
            let refusal = loop {
                match Buffer::<u8>::zeros(&queue, bytes) {
                    Ok(buffer) => hoard.push(buffer),
                    Err(error) => break error,
                }
                assert!(
                    queue.device().reserved_bytes() < 2 * memory as u64,
                    "{info} refuses nothing"
                );
            };
            assert!(is_exhausted(&refusal), "{refusal}");
        }
        assert!(lapack::svd(&queue, &kept).is_err_and(|error| is_exhausted(&error)));

        // The pool now holds all of the device's memory, in blocks of the wrong sizes.
        drop(hoard);
        Buffer::<u8>::zeros(&queue, memory / 5).unwrap();
        lapack::svd(&queue, &kept).unwrap().status.check(&queue).unwrap();
        product().unwrap();
        assert!(rows(&queue, &kept).iter().all(|&value| value == 3.0));
        queue.device().trim();
    }
}

#[test]
#[ignore = "stress"]
fn ten_times_the_batch_takes_at_most_ten_times_the_memory() {
    fn identities(queue: &Queue, count: usize) -> Batch<f32> {
        Batch::identity(queue, [count, 8, 8], Order::ColMajor).unwrap()
    }
    let calls: [fn(&Queue, usize); 4] = [
        |queue, count| {
            let a = identities(queue, count);
            blas::gemm(queue, 1.0, &a, &a, 0.0, &mut identities(queue, count)).unwrap();
        },
        |queue, count| {
            drop(
                lapack::gels(queue, &mut identities(queue, count), &mut identities(queue, count))
                    .unwrap(),
            )
        },
        |queue, count| drop(lapack::eigh(queue, Uplo::Lower, &identities(queue, count)).unwrap()),
        |queue, count| {
            let x = Tensor::<f32>::zeros(queue, [count, 1, 8, 8]).unwrap();
            ops::mha_dense(&x, &x, &x).run(queue).unwrap();
        },
    ];
    for (queue, call) in
        Vec::from_iter(queues()).iter().flat_map(|queue| calls.map(|call| (queue, call)))
    {
        let [usual, tenfold] = [10_000, 100_000].map(|count| {
            queue.device().trim();
            let before = queue.device().reserved_bytes();
            // The pool still holds everything that the call allocated.
            call(queue, count);
            queue.device().reserved_bytes() - before
        });
        assert!(usual > 0 && tenfold <= 10 * usual, "{usual} bytes, then {tenfold}");
    }
}

/// Runs a product, a solve and a softmax on ones, with shapes that are unique to `index`.
fn calls_of_shape(queue: &Queue, index: usize) {
    let [m, n, k] = [1, 22, 22 * 22].map(|period| index / period % 22 + 1);
    let (a, b) = (full(queue, [2, m, k], 1.0f32), full(queue, [2, k, n], 1.0f32));
    let mut c = full(queue, [2, m, n], f32::NAN);
    blas::gemm(queue, 1.0, &a, &b, 0.0, &mut c).unwrap();
    assert_eq!(rows(queue, &c), vec![k as f32; 2 * m * n]);

    let [m, n] = [index % 40 + 1, index / 40 + 1];
    let (a, b) = (
        Batch::identity(queue, [1, m, m], Order::ColMajor).unwrap(),
        full(queue, [1, m, n], 1.0f32),
    );
    let mut x = full(queue, [1, m, n], f32::NAN);
    lapack::solve_into(queue, &a, &b, &mut x).unwrap().check(queue).unwrap();
    assert_eq!(rows(queue, &x), vec![1.0; m * n]);

    let shares = ops::softmax(x.view().tensor().unwrap(), -1).run(queue).unwrap();
    assert!(
        shares.to_vec(queue).unwrap().iter().all(|share| (share * n as f32 - 1.0).abs() < 1e-6)
    );
}

#[test]
#[ignore = "stress"]
fn ten_thousand_shapes_take_few_kernels_and_bounded_memory() {
    const MAX_KERNELS: usize = 64;
    with_own_cache(
        |device| !is_host(device),
        |folder| {
            let queue = new_queue();
            let kernels = || std::fs::read_dir(folder).unwrap().count();
            let before = kernels();
            // The first pass visits every size class, and fills the plan caches.
            let [early, late] = [[0].as_slice(), &[1, 2]].map(|remainders| {
                let indices = (0..10_000).filter(|index| remainders.contains(&(index % 3)));
                indices.for_each(|index| calls_of_shape(&queue, index));
                resident_kib()
            });
            let (compiled, pooled) = (kernels() - before, queue.device().reserved_bytes());
            announce(&format!(
                "{compiled} kernels, {early} and then {late} KiB resident, {pooled} bytes pooled"
            ));
            assert!(compiled <= MAX_KERNELS && late - early < 64 << 10 && pooled < 64 << 20);
        },
    );
}
