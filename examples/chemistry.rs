//! Integrates Robertson's stiff chemical reactions in many cells at once, as one kernel.
//!
//! Three species react with rate constants from 0.04 to 3·10⁷, so an explicit method would need a million steps.
//! Each cell scales those constants by its own factor, as a different temperature would, and adapts its own time step.
//! The method is the linearly implicit Rosenbrock pair of Shampine and Reichelt, whose Jacobian comes from `jacfwd`.

mod common;

use std::error::Error;
use std::f64::consts::SQRT_2;

use manymat::fused::{Array, Builder, Operands, Program};
use manymat::{Device, Tensor};

const CELLS: usize = 2000;
const MAX_STEPS: usize = 1000;
const RELATIVE_TOLERANCE: f64 = 1e-5;
const ABSOLUTE_TOLERANCE: f64 = 1e-10;
/// The published concentrations at t = 40, for the unscaled rate constants.
const KNOWN: [f64; 3] = [0.715_827_1, 9.185_535e-6, 0.284_163_7];

/// A → B, B + B → B + C, and B + C → A + C.
fn rates<'b>(builder: &'b Builder<f64>, y: Array<'b>) -> Array<'b> {
    let [a, b, c] = [0, 1, 2].map(|species| y.at(species));
    let (slow, fast, back) = (0.04 * a, 3e7 * b * b, 1e4 * b * c);
    builder.stack(&[back - slow, slow - back - fast, fast], 0)
}

fn integrator() -> manymat::Result<Program<f64>> {
    let builder = Builder::new();
    let (scale, end) = (builder.input_array("scale", []), builder.input_array("end", []));
    let f = |y| scale * rates(&builder, y);
    let start = (builder.full([], 0.0), builder.full([], 1e-6), builder.state_array("y", [3]));

    let (_, _, y) = builder.while_loop(
        MAX_STEPS,
        start,
        |(t, _, _)| t.less(end),
        |(t, h, y)| {
            let h = h.minimum(end - t);
            let w = (builder.eye(3) - h / (2.0 + SQRT_2) * builder.jacfwd(f, y)).lu();
            let k1 = w.solve(f(y));
            let middle = f(y + 0.5 * h * k1);
            let k2 = w.solve(middle - k1) + k1;
            let next = y + h * k2;
            let k3 = w.solve(f(next) - (6.0 + SQRT_2) * (k2 - middle) - 2.0 * (k1 - f(y)));

            let allowed = ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * next.abs();
            let error = h / 6.0 * ((k1 - 2.0 * k2 + k3).abs() / allowed).max();
            let growth = (0.8 * error.pow(-1.0 / 3.0)).maximum(0.2).minimum(5.0);
            let is_accepted = error.less_equal(1.0);
            (is_accepted.select(t + h, t), h * growth, is_accepted.select(next, y))
        },
    );
    builder.update("y", y);
    builder.build()
}

fn main() -> Result<(), Box<dyn Error>> {
    let queue = Device::best_for::<f64>()?.queue()?;
    // A cell that reacts twice as fast for half as long ends with the same concentrations.
    let scales = Vec::from_iter((0..CELLS).map(|cell| 1.0 + 99.0 * cell as f64 / CELLS as f64));
    let ends = Vec::from_iter(scales.iter().map(|scale| 40.0 / scale));
    let (scales, ends) = (
        Tensor::from_slice(&queue, [CELLS], &scales)?,
        Tensor::from_slice(&queue, [CELLS], &ends)?,
    );
    let mut y = Tensor::from_slice(&queue, [CELLS, 3], &[1.0, 0.0, 0.0].repeat(CELLS))?;

    let given = Operands::new().input_tensor("scale", &scales).input_tensor("end", &ends);
    integrator()?.run(&queue, &mut given.output_tensor("y", &mut y))?.check(&queue)?;

    let amounts = y.to_vec(&queue)?;
    println!("{CELLS} cells on {}; the first ends with {:.4?}", queue.device(), &amounts[..3]);
    let ratios = amounts.iter().zip(KNOWN.iter().cycle()).map(|(found, known)| found / known);
    common::require_small("the error of the concentrations", ratios.map(|ratio| ratio - 1.0), 1e-3)
}
