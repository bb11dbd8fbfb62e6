//! Detects what four antennas sent to eight, on every subcarrier at once.
//!
//! For a channel H and noise of power σ², the linear estimate of least mean square error is
//! (HᴴH + σ²I)⁻¹·Hᴴy. One kernel forms, factors and solves that.

mod common;

use std::error::Error;

use common::{compare, random, widened};
use fastrand::Rng;
use manymat::Order::ColMajor;
use manymat::faer::Mat;
use manymat::faer::linalg::solvers::Solve;
use manymat::fused::{Builder, Operands, Program};
use manymat::{Batch, Device, c32, c64};

const SUBCARRIERS: usize = 3300;
const RECEIVERS: usize = 8;
const SENDERS: usize = 4;
/// σ², where a symbol's power is one.
const NOISE: f32 = 1.0 / 64.0;

fn detector() -> manymat::Result<Program<c32>> {
    let builder = Builder::new();
    let (h, y) = (builder.input("h", [RECEIVERS, SENDERS]), builder.input("y", [RECEIVERS, 1]));
    let normal = h.adjoint().gram() + builder.scalar("noise") * builder.identity(SENDERS);
    builder.output("x", normal.cholesky().solve(h.adjoint() * y));
    builder.build()
}

/// The nearest symbols of QPSK.
fn symbols(values: &Mat<c32>) -> Mat<c32> {
    let nearest = |z: c32| c32::new(z.re.signum(), z.im.signum()) / 2f32.sqrt();
    Mat::from_fn(SENDERS, 1, |sender, _| nearest(values[(sender, 0)]))
}

fn main() -> Result<(), Box<dyn Error>> {
    let (queue, mut rng) = (Device::best()?.queue()?, Rng::with_seed(1));
    let mut draw = |shape| Vec::from_iter((0..SUBCARRIERS).map(|_| random::<c32>(&mut rng, shape)));
    let channels = draw([RECEIVERS, SENDERS]);
    let sent: Vec<_> = draw([SENDERS, 1]).iter().map(symbols).collect();
    // Random elements have a power of two thirds.
    let noise = draw([RECEIVERS, 1]).into_iter().map(|it| it * f64::from(1.5 * NOISE).sqrt());
    let received: Vec<_> =
        channels.iter().zip(&sent).zip(noise).map(|((h, x), noise)| h * x + noise).collect();

    let (h, y) = (Batch::from_faer(&queue, &channels)?, Batch::from_faer(&queue, &received)?);
    let mut x = Batch::zeros(&queue, [SUBCARRIERS, SENDERS, 1], ColMajor)?;
    let operands = Operands::new().input("h", &h).input("y", &y).scalar("noise", NOISE.into());
    detector()?.run(&queue, &mut operands.output("x", &mut x))?.check(&queue)?;
    let estimates = x.view().to_faer(&queue)?;

    let right =
        estimates.iter().zip(&sent).filter(|(found, sent)| symbols(found) == **sent).count();
    println!("{right} of {SUBCARRIERS} subcarriers were read right, on {}", queue.device());
    let expected = channels.iter().map(widened).zip(&received).map(|(h, y)| {
        let normal = h.adjoint() * &h + Mat::<c64>::identity(SENDERS, SENDERS) * f64::from(NOISE);
        normal.partial_piv_lu().solve(h.adjoint() * widened(y))
    });
    compare("the estimates", &estimates, &Vec::from_iter(expected), 1e-4)
}
