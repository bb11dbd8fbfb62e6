//! Tracks many targets with a bank of Kalman filters. The prediction and the update run as one kernel.
//!
//! A state consists of a position and a velocity in three dimensions, and a measurement is a position. A missing
//! measurement is marked with NaN, and makes that filter skip the update.

mod common;

use std::error::Error;

use common::{compare, random, widened};
use fastrand::Rng;
use manymat::Order::ColMajor;
use manymat::faer::Mat;
use manymat::faer::linalg::solvers::Solve;
use manymat::fused::{Builder, Operands, Program};
use manymat::{Batch, Device, c64};

const FILTERS: usize = 1000;
const STEPS: usize = 10;
const STATE: usize = 6;
const MEASURED: usize = 3;
const TIME_STEP: f32 = 0.1;
const PROCESS_NOISE: f32 = 0.01;
const SENSOR_NOISE: f32 = 0.25;
const MISSING_FRACTION: f32 = 0.2;

fn step() -> manymat::Result<Program<f32>> {
    let builder = Builder::new();
    let (f, h) = (builder.shared("f", [STATE, STATE]), builder.shared("h", [MEASURED, STATE]));
    let (x, p) = (builder.state("x", [STATE, 1]), builder.state("p", [STATE, STATE]));
    let z = builder.input("z", [MEASURED, 1]);

    let x = f * x;
    let p = f * p * f.t() + builder.scalar("q") * builder.identity(STATE);

    let hp = h * p;
    let innovation = hp * h.t() + builder.scalar("r") * builder.identity(MEASURED);
    let gain = innovation.cholesky().solve(hp).t();
    let is_measured = (z.t() * z).is_finite();
    builder.update("x", is_measured.select(x + gain * (z - h * x), x));
    builder.update("p", is_measured.select(p - gain * hp, p));
    builder.build()
}

/// The same step for a single filter, computed with faer as a reference.
fn expected_step([f, h]: &[Mat<c64>; 2], z: &Mat<c64>, x: &mut Mat<c64>, p: &mut Mat<c64>) {
    let noise = |n, level| Mat::<c64>::identity(n, n) * f64::from(level);
    *x = f * &*x;
    *p = f * &*p * f.transpose() + noise(STATE, PROCESS_NOISE);
    if z.is_all_finite() {
        let innovation = h * &*p * h.transpose() + noise(MEASURED, SENSOR_NOISE);
        let gain = innovation.partial_piv_lu().rsolve(&*p * h.transpose());
        *x = &*x + &gain * (z - h * &*x);
        *p = &*p - &gain * h * &*p;
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let (queue, mut rng, step) = (Device::best()?.queue()?, Rng::with_seed(1), step()?);
    let mut f = Mat::<f32>::identity(STATE, STATE);
    (0..MEASURED).for_each(|axis| f[(axis, MEASURED + axis)] = TIME_STEP);
    let h = Mat::<f32>::identity(MEASURED, STATE);
    let model = [&f, &h].map(widened);
    let (f, h) = (Batch::from_faer(&queue, &[f])?, Batch::from_faer(&queue, &[h])?);

    let starts: Vec<Mat<f32>> = (0..FILTERS).map(|_| random(&mut rng, [STATE, 1])).collect();
    let mut x = Batch::from_faer(&queue, &starts)?;
    let mut p = Batch::identity(&queue, [FILTERS, STATE, STATE], ColMajor)?;
    let mut expected_x: Vec<_> = starts.iter().map(widened).collect();
    let mut expected_p = vec![Mat::identity(STATE, STATE); FILTERS];

    for _ in 0..STEPS {
        let measure = |_| match rng.f32() < MISSING_FRACTION {
            true => Mat::full(MEASURED, 1, f32::NAN),
            false => random(&mut rng, [MEASURED, 1]),
        };
        let measurements: Vec<_> = (0..FILTERS).map(measure).collect();
        let z = Batch::from_faer(&queue, &measurements)?;
        let given = Operands::new().input("f", &f).input("h", &h).input("z", &z);
        let given = given.scalar("q", PROCESS_NOISE).scalar("r", SENSOR_NOISE);
        step.run(&queue, &mut given.output("x", &mut x).output("p", &mut p))?.check(&queue)?;

        for ((z, x), p) in measurements.iter().zip(&mut expected_x).zip(&mut expected_p) {
            expected_step(&model, &widened(z), x, p);
        }
    }

    println!("{FILTERS} filters, {STEPS} steps on {}", queue.device());
    compare("the states", &x.view().to_faer(&queue)?, &expected_x, 1e-4)?;
    compare("the covariances", &p.view().to_faer(&queue)?, &expected_p, 1e-4)
}
