//! MIMO detection: recovers the symbols that four antennas transmitted to eight receivers, on every subcarrier at
//! once.
//!
//! For a channel matrix H and noise power σ², the linear minimum mean square error (MMSE) estimate of the symbols
//! is (HᴴH + σ²I)⁻¹·Hᴴy. One kernel forms, factors and solves that system.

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
const TRANSMITTERS: usize = 4;
/// The noise power σ², relative to the power of a symbol.
const NOISE: f32 = 1.0 / 64.0;

fn detector() -> manymat::Result<Program<c32>> {
    let builder = Builder::new();
    let (h, y) =
        (builder.input("h", [RECEIVERS, TRANSMITTERS]), builder.input("y", [RECEIVERS, 1]));
    let normal = h.adjoint().gram() + builder.scalar("noise") * builder.identity(TRANSMITTERS);
    builder.output("x", normal.cholesky().solve(h.adjoint() * y));
    builder.build()
}

/// Rounds each value to the nearest QPSK symbol.
fn symbols(values: &Mat<c32>) -> Mat<c32> {
    let nearest = |z: c32| c32::new(z.re.signum(), z.im.signum()) / 2f32.sqrt();
    Mat::from_fn(TRANSMITTERS, 1, |transmitter, _| nearest(values[(transmitter, 0)]))
}

fn main() -> Result<(), Box<dyn Error>> {
    let (queue, mut rng) = (Device::best()?.queue()?, Rng::with_seed(1));
    let mut draw = |shape| Vec::from_iter((0..SUBCARRIERS).map(|_| random::<c32>(&mut rng, shape)));
    let channels = draw([RECEIVERS, TRANSMITTERS]);
    let sent: Vec<_> = draw([TRANSMITTERS, 1]).iter().map(symbols).collect();
    // The elements that `random` draws have a mean power of 2/3.
    let noise = draw([RECEIVERS, 1]).into_iter().map(|it| it * f64::from(1.5 * NOISE).sqrt());
    let received: Vec<_> =
        channels.iter().zip(&sent).zip(noise).map(|((h, x), noise)| h * x + noise).collect();

    let (h, y) = (Batch::from_faer(&queue, &channels)?, Batch::from_faer(&queue, &received)?);
    let mut x = Batch::zeros(&queue, [SUBCARRIERS, TRANSMITTERS, 1], ColMajor)?;
    let operands = Operands::new().input("h", &h).input("y", &y).scalar("noise", NOISE.into());
    detector()?.run(&queue, &mut operands.output("x", &mut x))?.check(&queue)?;
    let estimates = x.view().to_faer(&queue)?;

    let right =
        estimates.iter().zip(&sent).filter(|(found, sent)| symbols(found) == **sent).count();
    println!("{right} of {SUBCARRIERS} subcarriers were read right, on {}", queue.device());
    let expected = channels.iter().map(widened).zip(&received).map(|(h, y)| {
        let normal =
            h.adjoint() * &h + Mat::<c64>::identity(TRANSMITTERS, TRANSMITTERS) * f64::from(NOISE);
        normal.partial_piv_lu().solve(h.adjoint() * widened(y))
    });
    compare("the estimates", &estimates, &Vec::from_iter(expected), 1e-4)
}
