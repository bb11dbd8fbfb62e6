//! Differentiates a field on many spectral elements, along all three axes.
//!
//! Each element is a cube of p×p×p Chebyshev points, stored with x varying fastest. A single p×p matrix D
//! differentiates along a line of points. The three directions use three different views of the same memory.

use std::error::Error;
use std::f64::consts::PI;

use manymat::blas::Gemm;
use manymat::{Batch, Device, Order::ColMajor, survey};

const P: usize = 8;
/// The number of elements along each side of the unit cube.
const SIDE: usize = 24;
const ELEMENTS: usize = SIDE * SIDE * SIDE;
/// Rounding the field to f32 causes an error of about ε·p²·SIDE in its derivative. The discretisation error is
/// smaller than that.
const TOLERANCE: f64 = 1e-3;

/// The coordinates of an element's points along one axis, from 0 to the element's width.
fn points() -> [f64; P] {
    std::array::from_fn(|i| (1.0 - (PI * i as f64 / (P - 1) as f64).cos()) / (2.0 * SIDE as f64))
}

/// D[i, j] is the derivative at point i of the Lagrange polynomial that is one at point j and zero at the others.
fn differentiation_matrix() -> Vec<f32> {
    let x = points();
    let others = |i| (0..P).filter(move |&other| other != i);
    let spread = |i: usize| others(i).map(|other| x[i] - x[other]).product::<f64>();
    let entry = |i: usize, j: usize| match i == j {
        true => others(i).map(|other| 1.0 / (x[i] - x[other])).sum(),
        false => spread(i) / (spread(j) * (x[i] - x[j])),
    };
    (0..P * P).map(|at| entry(at % P, at / P) as f32).collect()
}

/// The position of every point of every element.
fn positions() -> impl Iterator<Item = [f64; 3]> {
    let x = points();
    (0..ELEMENTS * P * P * P).map(move |at| {
        let digit = |number: usize, base: usize, place| number / base.pow(place) % base;
        [0, 1, 2].map(|axis| {
            digit(at / P.pow(3), SIDE, axis) as f64 / SIDE as f64 + x[digit(at, P, axis)]
        })
    })
}

fn field([x, y, z]: [f64; 3]) -> f64 {
    (2.0 * x).sin() * (3.0 * y).cos() * (-z).exp()
}

fn gradient(at @ [x, y, z]: [f64; 3]) -> [f64; 3] {
    let along_x = 2.0 * (2.0 * x).cos() * (3.0 * y).cos() * (-z).exp();
    let along_y = -3.0 * (2.0 * x).sin() * (3.0 * y).sin() * (-z).exp();
    [along_x, along_y, -field(at)]
}

fn main() -> Result<(), Box<dyn Error>> {
    let queue = Device::best()?.queue()?;
    println!("device: {}", queue.device());
    for gpu in survey().missing.iter().filter(|missing| missing.gpu_present) {
        println!("a GPU cannot be used through {}: {}", gpu.backend, gpu.reason);
    }

    let d = Batch::from_slice(&queue, [1, P, P], ColMajor, &differentiation_matrix())?;
    let values: Vec<_> = positions().map(|at| field(at) as f32).collect();
    let u = Batch::from_slice(&queue, [ELEMENTS, P, P * P], ColMajor, &values)?;
    let u_y = u.view().reshape([ELEMENTS, P, P, P], ColMajor)?;
    let u_z = u.view().reshape([ELEMENTS, P * P, P], ColMajor)?;
    let mut dx = Batch::<f32>::zeros(&queue, [ELEMENTS, P, P * P], ColMajor)?;
    let mut dy = Batch::<f32>::zeros(&queue, [ELEMENTS, P, P, P], ColMajor)?;
    let mut dz = Batch::<f32>::zeros(&queue, [ELEMENTS, P * P, P], ColMajor)?;

    let along_x = Gemm::new(&d, &u, &dx).plan(&queue)?;
    let along_y = Gemm::new(u_y, d.t(), &dy).plan(&queue)?;
    let along_z = Gemm::new(u_z, d.t(), &dz).plan(&queue)?;
    for (axis, plan) in [("x", &along_x), ("y", &along_y), ("z", &along_z)] {
        println!("path along {axis}: {}", plan.implementation());
    }

    let mut differentiate = || {
        let start = queue.record()?;
        along_x.run(&queue, 1.0, &d, &u, 0.0, &mut dx)?;
        along_y.run(&queue, 1.0, u_y, d.t(), 0.0, &mut dy)?;
        along_z.run(&queue, 1.0, u_z, d.t(), 0.0, &mut dz)?;
        queue.record()?.since(&start)
    };
    differentiate()?; // Some drivers finish compiling on the first launch.
    let time = differentiate()?;
    let billions = values.len() as f64 / time.as_secs_f64() / 1e9;
    let (gigabytes, gigaflops) = (billions * 6.0 * 4.0, billions * 6.0 * P as f64);
    println!(
        "rate: {ELEMENTS} elements of {P}³ in {time:.2?}, {gigabytes:.1} GB/s, {gigaflops:.1} GFLOP/s"
    );

    let computed =
        [dx.to_vec(&queue, ColMajor)?, dy.to_vec(&queue, ColMajor)?, dz.to_vec(&queue, ColMajor)?];
    let errors = positions().map(gradient).enumerate().flat_map(|(at, exact)| {
        [0, 1, 2].map(|axis| (f64::from(computed[axis][at]) - exact[axis]).abs())
    });
    let error = errors.max_by(f64::total_cmp).unwrap_or(0.0);
    println!("largest error against the analytic gradient: {error:.1e}");

    if error <= TOLERANCE {
        Ok(())
    } else {
        Err(format!("the error is above {TOLERANCE:.0e}").into())
    }
}
