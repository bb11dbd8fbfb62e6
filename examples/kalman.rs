//! Runs a square-root Kalman filter over each of many time series, and differentiates its log-likelihood.
//!
//! A state is a position and a velocity in the plane, and a measurement is a position. The filter keeps an upper
//! triangular root of its covariance, and one QR factorisation both predicts and updates that. The gradient is with
//! respect to the standard deviations of the process and of the sensor, as fitting them would need.

mod common;

use std::error::Error;

use common::{random, require_small};
use fastrand::Rng;
use manymat::faer::Mat;
use manymat::faer::linalg::solvers::DenseSolveCore;
use manymat::fused::{Array, Builder, Operands, Program};
use manymat::{Device, Diag, Tensor, Uplo};

const FILTERS: usize = 100;
const STEPS: usize = 30;
const NOISE: [f64; 2] = [0.3, 0.5];
const TRANSITION: [f64; 16] = [1., 0., 0.1, 0., 0., 1., 0., 0.1, 0., 0., 1., 0., 0., 0., 0., 1.];

fn log_likelihood<'b>(builder: &'b Builder<f64>, noise: Array<'b>, series: Array<'b>) -> Array<'b> {
    let f = builder.constant_array([4, 4], &TRANSITION);
    let sensor = builder.concatenate(&[noise.at(1) * builder.eye(2), builder.full([2, 4], 0.0)], 1);
    let start = (builder.full([4], 0.0), builder.eye(4), builder.full([], 0.0));
    let ((_, _, total), ()) = builder.scan(start, series, |(x, root, total), z| {
        let x = f.matmul(x);
        let predicted = builder.concatenate(&[root.matmul(f.t()), noise.at(0) * builder.eye(4)], 0);
        let below = builder.concatenate(&[predicted.at((.., ..2)), predicted], 1);
        let r = builder.concatenate(&[sensor, below], 0).qr().r;

        let innovation_root = r.at((..2, ..2)).t();
        let white = innovation_root.solve_triangular(Uplo::Lower, Diag::NonUnit, z - x.at(..2));
        let surprise = 0.5 * white.matmul(white) + innovation_root.diagonal(0).abs().ln().sum();
        ((x + white.matmul(r.at((..2, 2..))), r.at((2.., 2..)), total - surprise), ())
    });
    total
}

fn program() -> manymat::Result<Program<f64>> {
    let builder = Builder::new();
    let noise = builder.shared_array("noise", [2]);
    let series = builder.input_array("series", [builder.any_length(), 2]);
    let (value, gradient) =
        builder.value_and_grad(|noise| log_likelihood(&builder, noise, series), noise);
    builder.output("results", builder.concatenate(&[value.expand_dims(0), gradient], 0));
    builder.build()
}

/// The textbook filter, which keeps the covariance itself. Each column of `series` is a measurement.
fn expected([process, sensor]: [f64; 2], series: &Mat<f64>) -> f64 {
    let (f, h) = (Mat::from_fn(4, 4, |i, j| TRANSITION[4 * i + j]), Mat::<f64>::identity(2, 4));
    let (mut x, mut p, mut total) = (Mat::<f64>::zeros(4, 1), Mat::<f64>::identity(4, 4), 0.0);
    for z in series.col_iter() {
        (x, p) = (&f * x, &f * p * f.transpose() + Mat::<f64>::identity(4, 4) * process.powi(2));
        let s = &h * &p * h.transpose() + Mat::<f64>::identity(2, 2) * sensor.powi(2);
        let (inverse, e) = (s.partial_piv_lu().inverse(), z.as_mat() - &h * &x);
        let gain = &p * h.transpose() * &inverse;
        total -= ((e.transpose() * inverse * &e)[(0, 0)] + s.determinant().ln()) / 2.0;
        (x, p) = (x + &gain * e, &p - gain * &h * &p);
    }
    total
}

fn main() -> Result<(), Box<dyn Error>> {
    let (queue, mut rng) = (Device::best_for::<f64>()?.queue()?, Rng::with_seed(1));
    let all: Vec<Mat<f64>> = (0..FILTERS).map(|_| random(&mut rng, [2, STEPS])).collect();
    let values = all.iter().flat_map(|series| series.col_iter().flat_map(|z| z.iter().copied()));
    let series = Tensor::from_slice(&queue, [FILTERS, STEPS, 2], &Vec::from_iter(values))?;
    let noise = Tensor::from_slice(&queue, [2], &NOISE)?;
    let mut results = Tensor::<f64>::zeros(&queue, [FILTERS, 3])?;

    let given = Operands::new().input_tensor("noise", &noise).input_tensor("series", &series);
    program()?.run(&queue, &mut given.output_tensor("results", &mut results))?.check(&queue)?;

    println!("{FILTERS} filters over {STEPS} steps on {}", queue.device());
    let wanted = all.iter().flat_map(|series| {
        let at = |dq, dr| expected([NOISE[0] + dq, NOISE[1] + dr], series);
        [
            at(0.0, 0.0),
            (at(1e-6, 0.0) - at(-1e-6, 0.0)) / 2e-6,
            (at(0.0, 1e-6) - at(0.0, -1e-6)) / 2e-6,
        ]
    });
    let errors =
        results.to_vec(&queue)?.into_iter().zip(wanted).map(|(found, wanted)| found - wanted);
    require_small("the error of the likelihoods and their gradients", errors, 1e-6)
}
