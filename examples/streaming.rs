//! Streams chunks of data from many sensor arrays through the device, and whitens the samples of each array.
//!
//! For each array, G = X·Xᴴ/samples is the covariance of its channels. Newton–Schulz iterations, which need only
//! matrix products, make W converge to G^(-1/2). One queue uploads the next chunk while another queue computes.

use std::error::Error;

use manymat::{Batch, Device, Order::ColMajor, Over, Pinned, Queue, Side, Uplo, blas, c32};

const CHUNKS: usize = 6;
const ARRAYS: usize = 2048;
const CHANNELS: usize = 4;
const SAMPLES: usize = 32;
const STEPS: usize = 14;
const TOLERANCE: f32 = 1e-4;

/// Simulates an instrument. It produces noise in which each channel picks up half of the previous channel's
/// signal.
fn acquire(rng: &mut fastrand::Rng, samples: &mut [c32]) {
    for sample in samples.chunks_mut(CHANNELS) {
        let mut signal = c32::ZERO;
        for channel in sample {
            signal = 0.5 * signal + c32::new(rng.f32() - 0.5, rng.f32() - 0.5);
            *channel = signal;
        }
    }
}

/// Whitens `x`. For each array, returns the distance between the covariance of the result and the identity.
fn whiten(queue: &Queue, x: &Batch<c32>) -> manymat::Result<Batch<f32>> {
    let (one, zero, square) = (c32::ONE, c32::ZERO, [ARRAYS, CHANNELS, CHANNELS]);
    let mut g = Batch::<c32>::zeros(queue, square, ColMajor)?;
    blas::herk(queue, Uplo::Lower, 1.0 / SAMPLES as f32, x, 0.0, &mut g)?;

    // Allocations come from the memory pool, so creating temporaries here does not wait for the device.
    let mut w = Batch::<c32>::identity(queue, square, ColMajor)?;
    let mut wg = Batch::<c32>::zeros(queue, square, ColMajor)?;
    let mut step = Batch::<c32>::zeros(queue, square, ColMajor)?;
    for _ in 0..STEPS {
        // W = (3·I − W·G·Wᴴ)/2 · W
        blas::hemm(queue, Side::Right, Uplo::Lower, one, &g, &w, zero, &mut wg)?;
        blas::gemm(queue, -0.5 * one, &wg, w.adjoint(), zero, &mut step)?;
        blas::add_to_diagonal(queue, 1.5 * one, &mut step)?;
        blas::gemm(queue, one, &step, &w, zero, &mut wg)?;
        std::mem::swap(&mut w, &mut wg);
    }

    let mut white = Batch::<c32>::zeros(queue, [ARRAYS, CHANNELS, SAMPLES], ColMajor)?;
    blas::gemm(queue, one, &w, x, zero, &mut white)?;
    blas::gemm(queue, one / SAMPLES as f32, &white, white.adjoint(), zero, &mut g)?;
    blas::add_to_diagonal(queue, -one, &mut g)?;
    let mut distances = Batch::zeros(queue, [ARRAYS, 1, 1], ColMajor)?;
    blas::norm(queue, Over::EachItem, &g, &mut distances)?;
    Ok(distances)
}

fn main() -> Result<(), Box<dyn Error>> {
    let device = Device::best()?;
    let (transfers, compute) = (device.queue()?, device.queue()?);
    let slot = || -> manymat::Result<_> {
        let samples = Batch::zeros(&transfers, [ARRAYS, CHANNELS, SAMPLES], ColMajor)?;
        Ok((Pinned::zeros(&device, ARRAYS * CHANNELS * SAMPLES)?, samples))
    };
    let (mut slots, mut rng, mut results) =
        ([slot()?, slot()?], fastrand::Rng::with_seed(1), Vec::new());

    for chunk in 0..CHUNKS {
        let (staging, samples) = &mut slots[chunk % 2];
        acquire(&mut rng, staging.as_mut_slice()?);
        samples.view_mut().upload(&transfers, ColMajor, staging)?;
        let distances = whiten(&compute, samples)?;
        // With this event, the next upload to this slot waits only for this chunk, and can overlap the
        // computation on the next chunk.
        let done = compute.record()?;
        results.push((distances, done));
        if let Some((_, done)) = chunk.checked_sub(1).map(|earlier| &results[earlier]) {
            transfers.wait_for(done)?;
        }
    }

    let mut distances = Vec::new();
    for (chunk, _) in &results {
        distances.extend(chunk.to_vec(&compute, ColMajor)?);
    }
    let worst =
        distances.iter().map(|distance| distance.abs()).max_by(f32::total_cmp).unwrap_or(0.0);
    println!(
        "{device}: whitened {} arrays; the worst is {worst:.1e} from the identity",
        distances.len()
    );
    if worst <= TOLERANCE { Ok(()) } else { Err(format!("that is above {TOLERANCE:.0e}").into()) }
}
