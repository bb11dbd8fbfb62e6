//! Solves the heat equation on a square by the alternating direction implicit (ADI) method of Peaceman and Rachford.
//!
//! Each half step is a tridiagonal solve along every line of the grid. Both directions are views of the same memory, and
//! all lines share one matrix.

mod common;

use std::error::Error;
use std::f64::consts::PI;

use common::require_small;
use manymat::Order::RowMajor;
use manymat::{Batch, Buffer, Device, ViewMut, blas, lapack};

/// The number of interior points along each side. The temperature is zero on the boundary.
const POINTS: usize = 63;
const STEPS: usize = 20;
const END: f64 = 0.02;

/// The temperature at a point of the grid, from the exact solution with two modes.
fn exact(point: usize, time: f64) -> f64 {
    let [x, y] =
        [point % POINTS, point / POINTS].map(|index| (index + 1) as f64 / (POINTS + 1) as f64);
    let mode = |j: f64, k: f64| {
        (j * PI * x).sin() * (k * PI * y).sin() * (-(j * j + k * k) * PI * PI * time).exp()
    };
    mode(1.0, 1.0) + mode(1.0, 2.0)
}

fn main() -> Result<(), Box<dyn Error>> {
    let queue = Device::best()?.queue()?;
    // The matrix is M = I − (Δt / 2)·D, where D takes second differences.
    let ratio = (END / STEPS as f64 / 2.0 * ((POINTS + 1) as f64).powi(2)) as f32;
    let diagonal =
        Batch::from_slice(&queue, [1, POINTS, 1], RowMajor, &[1.0 + 2.0 * ratio; POINTS])?;
    let beside = Batch::from_slice(&queue, [1, POINTS - 1, 1], RowMajor, &[-ratio; POINTS - 1])?;

    let initial = Vec::from_iter((0..POINTS * POINTS).map(|point| exact(point, 0.0) as f32));
    let (mut temperature, mut solved) =
        (Buffer::from_slice(&queue, &initial)?, Buffer::zeros(&queue, initial.len())?);
    let (along_x, along_y) = ([POINTS as isize, 1, 0], [1, POINTS as isize, 0]);
    for strides in [along_x, along_y].into_iter().cycle().take(2 * STEPS) {
        // Each line is one right-hand side.
        let mut u = ViewMut::from_parts(&mut temperature, 0, [POINTS, POINTS, 1], strides)?;
        let mut v = ViewMut::from_parts(&mut solved, 0, [POINTS, POINTS, 1], strides)?;
        // The explicit and the implicit half together are M⁻¹·(2·I − M), which is 2·M⁻¹ − I.
        blas::copy(&queue, u.view(), v.view_mut())?;
        lapack::gtsv(&queue, &beside, &diagonal, &beside, v.view_mut())?.check(&queue)?;
        blas::axpby(&queue, 2.0, v.view(), -1.0, u.view_mut())?;
    }

    println!("{STEPS} steps on {POINTS}×{POINTS} points on {}", queue.device());
    let found = temperature.to_vec(&queue)?;
    let errors =
        found.iter().enumerate().map(|(point, &found)| f64::from(found) - exact(point, END));
    require_small("the error of the temperature", errors, 5e-4)
}
