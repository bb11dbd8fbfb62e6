//! Threads, queues and lifetimes.

use std::thread;

use manymat::{Batch, Device, Order, Pinned, Specialize, blas};

use crate::common::{counting, devices, full, queues, rows};

#[test]
fn threads_do_not_share_kernel_arguments() {
    for shared in queues() {
        thread::scope(|scope| {
            for thread in 1..=8 {
                let queue =
                    if thread % 2 == 0 { shared.clone() } else { shared.device().queue().unwrap() };
                scope.spawn(move || {
                    let (a, mut c) =
                        (full(&queue, [1, 2, 2], thread as f32), full(&queue, [1, 2, 2], 0.0f32));
                    (0..1000).for_each(|_| blas::gemm(&queue, 1.0, &a, &a, 1.0, &mut c).unwrap());
                    assert_eq!(rows(&queue, &c), [2000.0 * (thread * thread) as f32; 4]);
                });
            }
        });
    }
}

#[test]
fn queues_that_share_a_buffer_keep_their_order() {
    const SHAPE: [usize; 3] = [1 << 12, 16, 16];
    for device in devices() {
        let queues = [(); 3].map(|()| device.queue().unwrap());
        let mut source = full(&queues[0], SHAPE, 0.0f32);
        let mut sums = [(); 2].map(|()| full(&queues[0], SHAPE, 0.0f32));
        // Each write must wait for two readers, and each read for the write.
        for step in 1..=20 {
            blas::fill(&queues[step % 3], step as f32, &mut source).unwrap();
            for (reader, sum) in sums.iter_mut().enumerate() {
                blas::axpby(&queues[(step + 1 + reader) % 3], 1.0, &source, 1.0, sum).unwrap();
            }
        }
        assert!(sums.iter().all(|sum| rows(&queues[1], sum).iter().all(|&value| value == 210.0)));
    }
}

#[test]
fn freed_memory_is_not_overwritten_while_pending_work_reads_it() {
    const SHAPE: [usize; 3] = [(1 << 12) + 1, 16, 16];
    for device in devices() {
        let (slow, eager) = (device.queue().unwrap(), device.queue().unwrap());
        let (ones, mut sum) = (full(&slow, SHAPE, 1.0f32), full(&slow, SHAPE, 0.0f32));
        (0..50).for_each(|_| blas::axpby(&slow, 1.0, &ones, 1.0, &mut sum).unwrap());
        drop((ones, slow));
        let zeros = Batch::<f32>::zeros(&eager, SHAPE, Order::RowMajor).unwrap();
        assert!(rows(&eager, &zeros).iter().all(|&value| value == 0.0));
        assert!(rows(&eager, &sum).iter().all(|&value| value == 50.0));
    }
}

#[test]
fn split_views_are_written_from_two_threads_and_read_from_a_third_queue() {
    for device in devices() {
        let mut a = full(&device.queue().unwrap(), [2000, 8, 8], 0.0f32);
        let (first, second) = a.view_mut().split_at_item(1000).unwrap();
        thread::scope(|scope| {
            for mut half in [first, second] {
                scope.spawn(move || {
                    let queue = device.queue().unwrap();
                    (0..100).for_each(|_| blas::add_to_diagonal(&queue, 1.0, &mut half).unwrap());
                });
            }
        });
        assert_eq!(rows(&device.queue().unwrap(), a.view().diagonal()), [100.0; 16_000]);
    }
}

#[test]
fn a_pipeline_over_two_queues_gives_every_chunk() {
    for device in devices() {
        let (transfers, compute) = (device.queue().unwrap(), device.queue().unwrap());
        let mut chunks = [(); 4].map(|()| {
            (
                Pinned::<f32>::zeros(device, 1 << 16).unwrap(),
                full(&compute, [1 << 16, 1, 1], 0.0f32),
            )
        });
        let start = transfers.record().unwrap();
        for (index, (pinned, batch)) in chunks.iter_mut().enumerate() {
            pinned.as_mut_slice().unwrap().fill(index as f32);
            batch.view_mut().upload(&transfers, Order::RowMajor, pinned).unwrap();
            compute.wait_for(&transfers.record().unwrap()).unwrap();
            blas::add_to_diagonal(&compute, 0.5, &mut *batch).unwrap();
            batch.view().download(&compute, Order::RowMajor, pinned).unwrap();
        }
        let end = compute.record().unwrap();
        for (index, (pinned, _)) in chunks.iter().enumerate() {
            assert!(pinned.as_slice().unwrap().iter().all(|&value| value == index as f32 + 0.5));
        }
        assert!(!end.since(&start).unwrap().is_zero() && start.since(&end).unwrap().is_zero());
        assert!(end.is_done().unwrap());
    }
}

#[test]
fn a_buffer_outlives_its_device_handle_on_another_thread() {
    for id in devices().iter().map(|device| device.info().id.as_str()) {
        let a = counting(&Device::open(id).unwrap().queue().unwrap(), [1, 2, 2]);
        let elsewhere =
            thread::spawn(move || rows(&Device::open(id).unwrap().queue().unwrap(), a.t()));
        assert_eq!(elsewhere.join().unwrap(), [0.0, 2.0, 1.0, 3.0]);
    }
}

#[test]
fn every_specialisation_policy_gives_the_right_result() {
    for queue in queues() {
        for rule in [Specialize::BySize, Specialize::Always, Specialize::Never] {
            let (a, mut c) = (counting(&queue, [2, 2, 2]), full(&queue, [2, 2, 2], f32::NAN));
            blas::gemm(&queue.specializing(rule), 1.0, &a, a.t(), 0.0, &mut c).unwrap();
            assert_eq!(rows(&queue, &c), [1., 3., 3., 13., 41., 59., 59., 85.]);
        }
    }
}
