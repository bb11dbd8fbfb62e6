//! The volume step of a discontinuous Galerkin method for elastic waves, as one kernel.
//!
//! Each element has a matrix Q with the coefficients of 9 quantities in 56 basis functions. For each spatial
//! direction, all elements share a stiffness matrix K, and each element has its own flux Jacobian A. The step
//! adds dt·Σ K·Q·A to Q.

mod common;

use std::array::from_fn;
use std::error::Error;

use common::{compare, random, widened};
use fastrand::Rng;
use manymat::faer::Mat;
use manymat::fused::{Builder, Operands, Program};
use manymat::lapack::Status;
use manymat::{Batch, Device};

const ELEMENTS: usize = 500;
const BASIS: usize = 56;
const QUANTITIES: usize = 9;
const TIME_STEP: f32 = 0.125;
/// The names of each direction's K and A.
const DIRECTIONS: [[&str; 2]; 3] = [["kx", "ax"], ["ky", "ay"], ["kz", "az"]];

fn volume_step() -> manymat::Result<Program<f32>> {
    let builder = Builder::new();
    let q = builder.state("q", [BASIS, QUANTITIES]);
    let [x, y, z] = DIRECTIONS
        .map(|[k, a]| builder.shared(k, [BASIS; 2]) * q * builder.input(a, [QUANTITIES; 2]));
    builder.update("q", q + builder.scalar("dt") * (x + y + z));
    builder.build()
}

fn main() -> Result<(), Box<dyn Error>> {
    let (queue, mut rng) = (Device::best()?.queue()?, Rng::with_seed(1));
    let mut draw = |count, shape| Vec::from_iter((0..count).map(|_| random(&mut rng, shape)));
    let fields: Vec<Mat<f32>> = draw(ELEMENTS, [BASIS, QUANTITIES]);
    let factors: [_; 3] = from_fn(|_| [draw(1, [BASIS; 2]), draw(ELEMENTS, [QUANTITIES; 2])]);

    let mut q = Batch::from_faer(&queue, &fields)?;
    let batches = factors.iter().flatten().map(|matrices| Batch::from_faer(&queue, matrices));
    let batches = batches.collect::<Result<Vec<_>, _>>()?;
    let mut operands = Operands::new().output("q", &mut q).scalar("dt", TIME_STEP);
    for (name, batch) in DIRECTIONS.into_iter().flatten().zip(&batches) {
        operands = operands.input(name, batch);
    }

    // Making a plan compiles the kernel before a time loop would start. The plan can also explain how it will
    // run.
    let plan = volume_step()?.describe(&operands).plan(&queue)?;
    println!("{ELEMENTS} elements: {}", plan.explain());
    plan.run(&queue, &mut operands, &mut Status::new(&queue, ELEMENTS)?)?;

    let expected = fields.iter().map(widened).enumerate().map(|(element, q)| {
        let terms = factors.iter().map(|[k, a]| widened(&k[0]) * &q * widened(&a[element]));
        terms.fold(q.clone(), |sum, term| sum + term * f64::from(TIME_STEP))
    });
    compare("the fields", &q.view().to_faer(&queue)?, &Vec::from_iter(expected), 1e-5)
}
