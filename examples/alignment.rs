//! Finds the rotation that best aligns each of many sets of points with another, by Kabsch's algorithm.
//!
//! Each second set is the first one, rotated and moved, so the rotation is known.

mod common;

use std::error::Error;

use common::{compare, random, widened};
use fastrand::Rng;
use manymat::Order::ColMajor;
use manymat::faer::Mat;
use manymat::fused::{Builder, Operands, Program};
use manymat::{Batch, Device};

const SETS: usize = 500;
const POINTS: usize = 16;

fn kabsch() -> manymat::Result<Program<f32>> {
    let builder = Builder::new();
    let [p, q] = ["p", "q"].map(|name| {
        let points = builder.input_array(name, [POINTS, 3]);
        points - points.sum_along([0]) / POINTS as f64
    });
    let svd = q.t().matmul(p).svd();
    // If the best orthogonal matrix is a reflection, the direction that matters least is reversed.
    let signs = builder.full([3], 1.0).with(2, svd.u.matmul(svd.vh).det().sign());
    builder.output("rotation", (svd.u * signs).matmul(svd.vh));
    builder.build()
}

fn main() -> Result<(), Box<dyn Error>> {
    let (queue, mut rng) = (Device::best()?.queue()?, Rng::with_seed(1));
    let (mut before, mut after, mut rotations) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..SETS {
        let orthogonal = random::<f32>(&mut rng, [3, 3]).qr().compute_Q();
        let rotation = &orthogonal * f64::from(orthogonal.determinant().signum());
        let (points, shift) =
            (random::<f32>(&mut rng, [POINTS, 3]), random::<f32>(&mut rng, [1, 3]));
        after.push(&points * rotation.transpose() + Mat::<f32>::ones(POINTS, 1) * shift);
        before.push(points);
        rotations.push(widened(&rotation));
    }

    let (p, q) = (Batch::from_faer(&queue, &before)?, Batch::from_faer(&queue, &after)?);
    let mut found = Batch::<f32>::zeros(&queue, [SETS, 3, 3], ColMajor)?;
    let mut operands = Operands::new().input("p", &p).input("q", &q).output("rotation", &mut found);
    kabsch()?.run(&queue, &mut operands)?.check(&queue)?;

    println!("{SETS} sets of {POINTS} points on {}", queue.device());
    compare("the rotations", &found.view().to_faer(&queue)?, &rotations, 1e-5)
}
