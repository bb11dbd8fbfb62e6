//! Computes the stress of a neo-Hookean solid as the gradient of its energy, at many quadrature points.

mod common;

use std::error::Error;

use common::{compare, random, widened};
use fastrand::Rng;
use manymat::Order::ColMajor;
use manymat::faer::linalg::solvers::DenseSolveCore;
use manymat::faer::{Mat, Scale};
use manymat::fused::{Array, Builder, Operands};
use manymat::{Batch, Device};

const POINTS: usize = 1000;
const MU: f64 = 1.0;
const LAMBDA: f64 = 2.5;

/// The energy density for the deformation gradient F.
fn energy(f: Array<'_>) -> Array<'_> {
    let log_volume = f.det().ln();
    MU * (0.5 * ((f * f).sum() - 3.0) - log_volume) + 0.5 * LAMBDA * log_volume * log_volume
}

fn main() -> Result<(), Box<dyn Error>> {
    let builder = Builder::<f32>::new();
    builder.output("stress", builder.grad(energy, builder.input_array("f", [3, 3])));
    let program = builder.build()?;

    let (queue, mut rng) = (Device::best()?.queue()?, Rng::with_seed(1));
    let deformed = |_| Mat::<f32>::identity(3, 3) + random::<f32>(&mut rng, [3, 3]) * 0.25;
    let gradients: Vec<Mat<f32>> = (0..POINTS).map(deformed).collect();
    let f = Batch::from_faer(&queue, &gradients)?;
    let mut stress = Batch::<f32>::zeros(&queue, [POINTS, 3, 3], ColMajor)?;
    program
        .run(&queue, &mut Operands::new().input("f", &f).output("stress", &mut stress))?
        .check(&queue)?;

    // The closed form is P = μ·F + (λ·ln det F − μ)·F⁻ᵀ.
    let expected = Vec::from_iter(gradients.iter().map(widened).map(|f| {
        &f * MU
            + f.partial_piv_lu().inverse().transpose() * Scale(LAMBDA * f.determinant().ln() - MU)
    }));
    println!("{POINTS} points on {}", queue.device());
    compare("the stresses", &stress.view().to_faer(&queue)?, &expected, 1e-4)
}
