//! A custom kernel that calls group routines. It solves the discrete Lyapunov equation X = A·X·Aᵀ + Q for each
//! item.
//!
//! X is the steady-state covariance of the stable system x′ = A·x + noise. Each round of Smith's iteration
//! doubles the number of terms in the sum, and all rounds work in local memory. The same source runs on CUDA and
//! OpenCL. The host device cannot run kernels, so a machine without a GPU needs an OpenCL driver for its CPU.

mod common;

use std::error::Error;

use common::{compare, random, widened};
use fastrand::Rng;
use manymat::Order::ColMajor;
use manymat::faer::Mat;
use manymat::group::{Arg, Routine, Routines};
use manymat::{Backend, Batch, Device};

const SYSTEMS: usize = 1000;
const N: usize = 12;
const ROUNDS: i32 = 6;

const SOURCE: &str = "
MM_KERNEL lyapunov(MM_VIEW(a), MM_VIEW(q), MM_VIEW(result), int rounds, MM_LAUNCH) {
    MM_BEGIN(team);
    copy(team, MM_MATRIX(team, a), power(team));
    copy(team, MM_MATRIX(team, q), x(team));
    for (int done = 0; done < rounds; ++done) {
        multiply(team, 1, power(team), x(team), 0, scratch(team));
        multiply(team, 1, scratch(team), mm_t(power(team)), 1, x(team));
        multiply(team, 1, power(team), power(team), 0, scratch(team));
        copy(team, scratch(team), power(team));
    }
    copy(team, x(team), MM_MATRIX(team, result));
}";

fn main() -> Result<(), Box<dyn Error>> {
    let mut device = Device::best()?;
    if device.info().backend == Backend::Host {
        device = Device::open("opencl:cpu")?;
    }
    let (queue, mut rng) = (device.queue()?, Rng::with_seed(1));
    let module = Routines::<f32>::new()
        .with("copy", Routine::copy(N, N))
        .with("multiply", Routine::gemm(N, N, N).unstaged())
        .with("power", Routine::local(N, N))
        .with("x", Routine::local(N, N))
        .with("scratch", Routine::local(N, N))
        .module(&queue)?;
    let kernel = module.compile("lyapunov", SOURCE)?;

    let stable = |_| random::<f32>(&mut rng, [N, N]) / (N as f64).sqrt();
    let systems: Vec<_> = (0..SYSTEMS).map(stable).collect();
    let a = Batch::from_faer(&queue, &systems)?;
    let q = Batch::<f32>::identity(&queue, [1, N, N], ColMajor)?;
    let mut x = Batch::<f32>::zeros(&queue, [SYSTEMS, N, N], ColMajor)?;
    let args = [Arg::view(&a), Arg::view(&q), Arg::view_mut(&mut x), Arg::scalar(ROUNDS)];
    // SAFETY: the kernel takes three views of N×N and an `int`, and writes only the third view.
    unsafe { kernel.launch(&queue, SYSTEMS, &args) }?;

    let (team, bytes) = (module.team_size(), module.workspace_bytes());
    println!("{SYSTEMS} systems on {}: teams of {team}, {bytes} bytes to a group", queue.device());
    let step_by_step = |a: Mat<_>| {
        let step = |x: Mat<_>, _| &a * x * a.transpose() + Mat::<manymat::c64>::identity(N, N);
        (0..1 << ROUNDS).fold(Mat::zeros(N, N), step)
    };
    let expected: Vec<_> = systems.iter().map(widened).map(step_by_step).collect();
    compare("the covariances", &x.view().to_faer(&queue)?, &expected, 1e-4)
}
