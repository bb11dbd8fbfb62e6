//! Finds where the Lorenz system's steady convection is stable, from the eigenvalues of its Jacobian on a grid of
//! parameters.

mod common;

use std::error::Error;

use common::require_small;
use manymat::Order::RowMajor;
use manymat::{Batch, Device, lapack};

const BETA: f64 = 8.0 / 3.0;
/// The numbers of values of the Prandtl number σ and of the Rayleigh number ρ.
const GRID: [usize; 2] = [12, 60];

/// The Jacobian at the fixed point x = y = √(β·(ρ − 1)), z = ρ − 1.
fn jacobian(sigma: f64, rho: f64) -> [f64; 9] {
    let x = (BETA * (rho - 1.0)).sqrt();
    [-sigma, sigma, 0.0, 1.0, -1.0, -x, x, x, -BETA]
}

fn main() -> Result<(), Box<dyn Error>> {
    let sigmas = Vec::from_iter((0..GRID[0]).map(|step| 6.0 + step as f64));
    let rhos = Vec::from_iter((0..GRID[1]).map(|step| 15.0 + 0.4 * step as f64));
    let grid = sigmas.iter().flat_map(|&sigma| rhos.iter().map(move |&rho| jacobian(sigma, rho)));
    let elements = Vec::from_iter(grid.flatten().map(|element| element as f32));

    let queue = Device::best()?.queue()?;
    let jacobians = Batch::from_slice(&queue, [GRID[0], GRID[1], 3, 3], RowMajor, &elements)?;
    let modes = lapack::eig(&queue, &jacobians)?;
    modes.status.check(&queue)?;

    // A disturbance grows at the rate of the largest real part. Stability ends where that changes its sign.
    let values = modes.values.to_vec(&queue, RowMajor)?;
    let rates = Vec::from_iter(
        values
            .chunks(3)
            .map(|it| it.iter().map(|value| f64::from(value.re)).fold(f64::MIN, f64::max)),
    );
    let mut errors = Vec::new();
    for (&sigma, rates) in sigmas.iter().zip(rates.chunks(GRID[1])) {
        let last = rates.iter().rposition(|&rate| rate < 0.0).filter(|&last| last + 1 < GRID[1]);
        let last = last.ok_or("the boundary is outside the grid")?;
        let onset =
            rhos[last] + (rhos[1] - rhos[0]) * rates[last] / (rates[last] - rates[last + 1]);
        println!("σ = {sigma:2}: stable up to ρ = {onset:.2}");
        // This Hopf bifurcation has a closed form.
        errors.push(onset - sigma * (sigma + BETA + 3.0) / (sigma - BETA - 1.0));
    }
    require_small("the error of the boundary", errors.into_iter(), 2e-3)
}
