//! What works in the child of a `fork`, and what is refused there.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use manymat::faer::Mat;
use manymat::fused::{Builder, Operands};
use manymat::{
    Backend, Batch, Device, DeviceError, Error, Order, Pinned, Queue, Tensor, blas, lapack, ops,
    ragged, survey,
};

use crate::common::{announce, full, host, is_host, rows};
use crate::process::{in_new_process, new_queue};

/// Enough 2×2 matrices for the host to divide the batch among its threads.
const COUNT: usize = 5000;

/// Runs `test` in a forked child, which is killed if it hangs.
fn in_child(test: impl FnOnce()) {
    // SAFETY: the child runs the library under test, and ends without returning to the test harness.
    unsafe {
        let child = libc::fork();
        assert!(child >= 0);
        if child == 0 {
            libc::alarm(60);
            std::panic::set_hook(Box::new(|panic| announce(&panic.to_string())));
            libc::_exit(catch_unwind(AssertUnwindSafe(test)).is_err().into());
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0);
        assert_ne!(status, libc::SIGALRM, "the child hung");
        assert_eq!(status, 0, "the child failed");
    }
}

fn square(queue: &Queue, twos: &Batch<f32>) {
    let mut c = full(queue, [COUNT, 2, 2], f32::NAN);
    blas::gemm(queue, 1.0, twos, twos, 0.0, &mut c).unwrap();
    assert!(rows(queue, &c).iter().all(|&value| value == 8.0));
}

/// One call of each family that the host runs on its threads.
fn use_every_family(queue: &Queue, twos: &Batch<f32>) {
    square(queue, twos);

    let mut a = full(queue, [COUNT, 2, 2], 0.0f32);
    blas::add_to_diagonal(queue, 4.0, &mut a).unwrap();
    lapack::invert(queue, &mut a).unwrap().check(queue).unwrap();
    assert_eq!(rows(queue, &a), [0.25, 0.0, 0.0, 0.25].repeat(COUNT));

    let builder = Builder::<f32>::new();
    let x = builder.input("x", [2, 2]);
    builder.output("y", x + x);
    let mut operands = Operands::new().input("x", twos).output("y", &mut a);
    builder.build().unwrap().run(queue, &mut operands).unwrap().check(queue).unwrap();
    drop(operands);
    assert!(rows(queue, &a).iter().all(|&value| value == 4.0));

    let zeros = Tensor::<f32>::zeros(queue, [100, 4]).unwrap();
    let shares = ops::softmax(&zeros, -1).run(queue).unwrap();
    assert_eq!(shares.to_vec(queue).unwrap(), [0.25; 400]);

    let identities = [2, 3].map(|n| Mat::<f32>::identity(n, n));
    let mut blocks = ragged::Batch::from_faer(queue, &identities).unwrap();
    ragged::invert(queue, &mut blocks).unwrap().check(queue).unwrap();
}

#[test]
fn the_host_works_in_a_child_and_a_grandchild() {
    in_new_process(is_host, &[], || {
        survey();
        let queue = host();
        let twos = full(&queue, [COUNT, 2, 2], 2.0f32);
        use_every_family(&queue, &twos);
        in_child(|| {
            use_every_family(&queue, &twos);
            in_child(|| use_every_family(&host(), &twos));
        });
        use_every_family(&queue, &twos);
    });
}

#[test]
fn the_host_works_in_a_child_whatever_other_threads_were_doing() {
    in_new_process(is_host, &[], || {
        let (queue, is_over) = (host(), AtomicBool::new(false));
        let mut twos = full(&queue, [2 * COUNT, 2, 2], 2.0f32);
        // Both halves share one buffer's lock, which the other thread holds for much of the time.
        let (ours, mut theirs) = twos.view_mut().split_at_item(COUNT).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    blas::fill(&queue, 1.0, &mut theirs).unwrap();
                    blas::fill(&host(), 1.0, &mut theirs).unwrap();
                    queue.device().clear_cache();
                }
            });
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                for _ in 0..30 {
                    in_child(|| {
                        let mut copy = full(&queue, [COUNT, 2, 2], 0.0f32);
                        blas::axpby(&queue, 1.0, ours.view(), 0.0, &mut copy).unwrap();
                        square(&host(), &copy);
                    });
                }
            }));
            is_over.store(true, Ordering::Relaxed);
            outcome.unwrap();
        });
    });
}

#[track_caller]
fn assert_suggests_spawn<T>(outcome: manymat::Result<T>) {
    let error = outcome.err().expect("the call must be refused");
    assert!(matches!(error, Error::Device(DeviceError::Forked { .. })), "{error}");
    assert!(error.to_string().contains("`spawn`"), "{error}");
}

#[test]
fn a_child_forked_after_a_survey_gets_an_error_that_suggests_spawn() {
    in_new_process(
        |device| !is_host(device),
        &[],
        || {
            survey();
            in_child(|| assert_suggests_spawn(Device::best()));
        },
    );
}

#[test]
fn inherited_queues_and_buffers_are_refused_and_can_be_dropped() {
    in_new_process(
        |device| !is_host(device),
        &[],
        || {
            let (queue, closed) = (new_queue(), new_queue());
            let device = queue.device().clone();
            let (twos, pooled) =
                (full(&queue, [COUNT, 2, 2], 2.0f32), full(&queue, [COUNT, 2, 2], 0.0f32));
            let mut c = full(&closed, [COUNT, 2, 2], 0.0f32);
            let pinned = Pinned::<f32>::zeros(&device, 4).unwrap();
            // This work may be unfinished at the fork.
            blas::gemm(&closed, 1.0, &twos, &twos, 0.0, &mut c).unwrap();
            let event = closed.record().unwrap();
            drop((closed, pooled));

            let mut inherited = Some((queue, device, twos, c, pinned, event));
            in_child(|| {
                let (queue, device, twos, mut c, pinned, event) = inherited.take().unwrap();
                assert_suggests_spawn(blas::gemm(&queue, 1.0, &twos, &twos, 0.0, &mut c));
                assert_suggests_spawn(blas::fill(&queue, 1.0, &mut c));
                assert_suggests_spawn(c.view().to_vec(&queue, Order::RowMajor));
                assert_suggests_spawn(Batch::<f32>::zeros(&queue, [COUNT, 2, 2], Order::RowMajor));
                assert_suggests_spawn(queue.finish());
                assert_suggests_spawn(queue.record());
                assert_suggests_spawn(queue.wait_for(&event));
                assert_suggests_spawn(event.wait());
                assert_suggests_spawn(event.is_done());
                assert_suggests_spawn(pinned.as_slice());
                assert_suggests_spawn(device.queue());
                assert_suggests_spawn(Device::open(&device.info().id));
                device.trim();
                device.clear_cache();
                drop((queue, device, twos, c, pinned, event));
                square(&host(), &full(&host(), [COUNT, 2, 2], 2.0));
            });
            let (queue, _, twos, c, ..) = inherited.unwrap();
            assert!(rows(&queue, &c).iter().all(|&value| value == 8.0));
            square(&queue, &twos);
        },
    );
}

#[test]
fn a_back_end_that_the_parent_did_not_ask_for_works_in_the_child() {
    in_new_process(
        |device| !is_host(device),
        &[],
        || {
            square(&host(), &full(&host(), [COUNT, 2, 2], 2.0));
            // A failed request for a CUDA device does not initialise OpenCL either.
            let is_cuda = std::env::var("MANYMAT_DEVICE").unwrap().starts_with("cuda");
            if !is_cuda {
                assert!(Device::open("cuda:999").is_err());
            }
            in_child(|| {
                let queue = new_queue();
                assert_eq!(queue.device().info().backend == Backend::Cuda, is_cuda);
                square(&queue, &full(&queue, [COUNT, 2, 2], 2.0));
            });
        },
    );
}
