//! Capture in CUDA graphs. Each test runs in its own process, because other threads can invalidate a capture.

use std::ptr;

use cudarc::driver::sys::{CUgraphExec, CUstreamCaptureMode};
use manymat::blas::Gemm;
use manymat::lapack::{Potrf, Status};
use manymat::{
    Backend, Batch, Buffer, Device, DeviceError, Error, Order, Path, Tensor, Uplo, blas, lapack,
    ops,
};

use super::cuda::{Caller, driver};
use super::{SMALL, SQUARED, small_batch};
use crate::common::{batch, full, rows};
use crate::process::in_new_process;

fn with_caller(test: impl FnOnce(&mut Caller)) {
    let is_cuda = |device: &Device| device.info().backend == Backend::Cuda;
    in_new_process(is_cuda, &[], || test(&mut Caller::new(&Device::best().unwrap())));
}

struct Graph(CUgraphExec);

impl Graph {
    /// Captures `work` in global mode, which is the strictest and the one that PyTorch uses.
    fn capture(caller: &Caller, work: impl FnOnce()) -> Self {
        let (mut graph, mut runnable) = (ptr::null_mut(), ptr::null_mut());
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
        driver!(cuStreamBeginCapture_v2(caller.stream, mode));
        work();
        driver!(cuStreamEndCapture(caller.stream, &mut graph));
        driver!(cuGraphInstantiateWithFlags(&mut runnable, graph, 0));
        driver!(cuGraphDestroy(graph));
        Self(runnable)
    }

    fn run(&self, caller: &Caller) {
        driver!(cuGraphLaunch(self.0, caller.stream));
        driver!(cuStreamSynchronize(caller.stream));
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        driver!(cuGraphExecDestroy(self.0));
    }
}

#[test]
fn plans_are_captured_without_allocating_and_run_with_the_graph() {
    with_caller(|caller| {
        let queue = caller.queue();
        let pointers = [SMALL, [0.0; 4]].map(|values| caller.upload(&values));
        let [a, mut c] = pointers.map(|pointer| small_batch(caller.adopt(pointer, 4)));
        let [long, mut dot] = [[1, 1, 1 << 14], [1, 1, 1]].map(|shape| full(&queue, shape, 1.0f32));
        let mut roots = batch(&queue, [2, 1, 1], &[256.0f32, -1.0]);
        let [x, mut y] = [(); 2].map(|()| Tensor::<f32>::zeros(&queue, [3, 4]).unwrap());
        let mut status = Status::new(&queue, 2).unwrap();

        let gemm = Gemm::new(&a, &a, &c).plan(&queue).unwrap();
        let sliced = Gemm::new(&long, long.t(), &dot).path(Path::SplitK).plan(&queue).unwrap();
        let potrf = Potrf::new(Uplo::Lower, &roots).plan(&queue).unwrap();
        let softmax = ops::softmax(&x, -1).describe(&mut y).plan(&queue).unwrap();
        let reserved = queue.device().reserved_bytes();
        let graph = Graph::capture(caller, || {
            gemm.run(&queue, 1.0, &a, &a, 1.0, &mut c).unwrap();
            sliced.run(&queue, 1.0, &long, long.t(), 1.0, &mut dot).unwrap();
            potrf.run(&queue, &mut roots, &mut status).unwrap();
            softmax.run(&queue, &ops::softmax(&x, -1), &mut y).unwrap();
        });
        assert_eq!(queue.device().reserved_bytes(), reserved);
        assert_eq!(rows(&queue, &c), [0.0; 4]);

        (0..3).for_each(|_| graph.run(caller));
        assert_eq!(rows(&queue, &c), SQUARED.map(|value| 3.0 * value));
        assert_eq!(rows(&queue, &dot), [1.0 + 3.0 * 16384.0]);
        assert_eq!(rows(&queue, &roots)[0], 2.0);
        assert_eq!(status.infos().to_vec(&queue).unwrap(), [0, 1]);
        assert_eq!(y.to_vec(&queue).unwrap(), [0.25; 12]);
    });
}

#[test]
fn a_graph_keeps_its_kernels_and_memory_until_it_is_destroyed() {
    with_caller(|caller| {
        let (pointer, device) = (caller.upload(&[16.0; 4]), caller.device.clone());
        // Nothing is compiled or allocated beforehand, and every manymat object is dropped during the capture.
        let graph = Graph::capture(caller, || {
            let (queue, buffer) = (caller.queue(), caller.adopt(pointer, 4));
            let mut a = Batch::from_buffer(buffer, [4, 1, 1], Order::ColMajor).unwrap();
            drop(lapack::potrf(&queue, Uplo::Lower, &mut a).unwrap());
        });
        device.clear_cache();
        let queue = caller.queue();
        let like_the_status = Buffer::from_slice(&queue, &[7; 4]).unwrap();
        graph.run(caller);
        assert_eq!(caller.download(pointer, 4), [4.0; 4]);
        assert_eq!(like_the_status.to_vec(&queue).unwrap(), [7; 4]);

        drop((graph, like_the_status));
        // The driver releases the graph's objects asynchronously, on its own thread.
        let is_free = |_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            device.trim();
            device.reserved_bytes() == 0
        };
        assert!((0..500).any(is_free));
    });
}

#[test]
fn a_capture_follows_work_on_other_queues_and_refuses_to_wait() {
    with_caller(|caller| {
        let (queue, open) = (caller.queue(), caller.device.queue().unwrap());
        let [mut x, mut y] = [(); 2].map(|()| full(&open, [1 << 12, 4, 4], 0.0f32));
        blas::fill(&open, 1.0, &mut x).unwrap();
        blas::fill(&caller.device.queue().unwrap(), 2.0, &mut y).unwrap();
        let graph = Graph::capture(caller, || {
            blas::axpby(&queue, 1.0, &x, 1.0, &mut y).unwrap();
            let upload = Buffer::from_slice(&queue, &SMALL);
            for error in [queue.finish().err(), y.buffer().to_vec(&queue).err(), upload.err()] {
                assert!(matches!(error, Some(Error::Device(DeviceError::Capturing { .. }))));
            }
        });
        graph.run(caller);
        assert!(rows(&queue, &y).iter().all(|&value| value == 3.0));
    });
}
