//! The host's time for one call, beside that of a bare launch of an empty kernel.

use std::time::{Duration, Instant};

use criterion::Criterion;
use cudarc::driver::{CudaContext, result};
use manymat::blas::{self, Gemm};
use manymat::{
    Backend, Batch, Device, Diag, Order, Queue, Side, Specialize, Tensor, Uplo, interop, ops,
};
use manymat_device::{Source, nvrtc};

/// The number of calls between waits. More would fill the driver's queue, and measure the device instead of the host.
const BURST: u64 = 256;

fn time_calls(criterion: &mut Criterion, name: &str, wait: impl Fn(), mut call: impl FnMut()) {
    criterion.bench_function(name, |bencher| {
        bencher.iter_custom(|calls| {
            let burst = |first: u64| {
                wait();
                let start = Instant::now();
                (first..calls.min(first + BURST)).for_each(|_| call());
                start.elapsed()
            };
            (0..calls).step_by(BURST as usize).map(burst).sum::<Duration>()
        });
    });
}

/// `cuLaunchKernel` and nothing else.
fn bare_cuda_launch(criterion: &mut Criterion, queue: &Queue) {
    let info = queue.device().info();
    let _current = CudaContext::new(info.id.trim_start_matches("cuda:").parse().unwrap()).unwrap();
    let source = Source::new("empty", "extern \"C\" __global__ void empty() {}".into(), 32);
    let cubin =
        nvrtc::Compiler::load().unwrap().compile(&source, info.limits.ptx_arch.unwrap()).unwrap();
    let stream = interop::cuda_stream(queue).unwrap().cast();
    // SAFETY: the binary is the compiler's, and the device's context is current.
    let function = unsafe {
        let module = result::module::load_data(cubin.binary.as_ptr().cast()).unwrap();
        result::module::get_function(module, c"empty".into()).unwrap()
    };
    // SAFETY: the kernel takes no arguments and touches no memory.
    let launch = || unsafe {
        result::launch_kernel(function, (1, 1, 1), (32, 1, 1), 0, stream, &mut []).unwrap()
    };
    time_calls(criterion, "bare launch", || queue.finish().unwrap(), launch);
}

/// The device layer's launch, with no argument to set or track.
fn bare_opencl_launch(criterion: &mut Criterion, id: &str) {
    let device = manymat_device::Device::open(id).unwrap();
    let kernel =
        device.kernel(&Source::new("empty", "__kernel void empty() {}".into(), 1)).unwrap();
    let queue = device.queue().unwrap();
    // SAFETY: the kernel takes no arguments and touches no memory.
    let launch = || unsafe { queue.launch(&kernel, 1, &[]).unwrap() };
    time_calls(criterion, "bare launch", || queue.finish().unwrap(), launch);
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let queue = Device::best().unwrap().queue().unwrap().specializing(Specialize::Always);
    println!("{}", queue.device());
    match queue.device().info().backend {
        Backend::Cuda => bare_cuda_launch(&mut criterion, &queue),
        Backend::OpenCl => bare_opencl_launch(&mut criterion, &queue.device().info().id),
        _ => println!("this device launches no kernels"),
    }

    let [a, b, mut c] =
        [(); 3].map(|()| Batch::<f32>::identity(&queue, [16, 4, 4], Order::ColMajor).unwrap());
    let (plan, wait) = (Gemm::new(&a, &b, &c).plan(&queue).unwrap(), || queue.finish().unwrap());
    time_calls(&mut criterion, "one-line gemm", wait, || {
        blas::gemm(&queue, 1.0, &a, &b, 0.0, &mut c).unwrap()
    });
    time_calls(&mut criterion, "planned gemm", wait, || {
        plan.run(&queue, 1.0, &a, &b, 0.0, &mut c).unwrap()
    });
    time_calls(&mut criterion, "one-line axpby", wait, || {
        blas::axpby(&queue, 1.0, &a, 0.0, &mut c).unwrap()
    });
    time_calls(&mut criterion, "one-line trsm", wait, || {
        blas::trsm(&queue, Side::Left, Uplo::Lower, Diag::NonUnit, 1.0, &a, &mut c).unwrap()
    });
    let [x, mut y] = [(); 2].map(|()| Tensor::<f32>::zeros(&queue, [16, 16]).unwrap());
    time_calls(&mut criterion, "one-line softmax", wait, || {
        ops::softmax(&x, -1).run_into(&queue, &mut y).unwrap()
    });
    criterion.final_summary();
}
