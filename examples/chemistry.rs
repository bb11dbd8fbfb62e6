//! Integrates Robertson's stiff chemical reactions in many cells at once, by the backward Euler method with
//! Newton iterations.
//!
//! Three species react with rate constants from 0.04 to 3·10⁷, so an explicit method would need a million steps.
//! Each cell scales those constants by its own factor, as a different temperature would. The reaction rates are
//! the sum of a linear and a quadratic form in the concentrations y. The Jacobian and the residual are therefore
//! matrix products, and the whole computation stays on the device.

use std::error::Error;

use manymat::Order::{ColMajor, RowMajor};
use manymat::{Batch, Device, Queue, blas, lapack};

const CELLS: usize = 2000;
const END: f64 = 40.0;
const STEPS: i32 = 150;
/// Each time step is longer than the previous one by this factor, since the fast reactions settle early.
const GROWTH: f64 = 1.09;
const NEWTON_ITERATIONS: usize = 4;
/// The published concentrations at t = 40, for the unscaled rate constants.
const KNOWN: [f64; 3] = [0.715_827_1, 9.185_535e-6, 0.284_163_7];
/// Backward Euler is only first-order accurate.
const TOLERANCE: f64 = 0.02;

/// y′ = L·y + ½·Q(y)·y, where Q(y) is linear in y. So the Jacobian is L + Q(y).
struct Reactions {
    linear: Batch<f64>,
    /// A 9×3 matrix that maps y to the stacked columns of Q(y).
    quadratic: Batch<f64>,
}

impl Reactions {
    fn new(queue: &Queue) -> manymat::Result<Self> {
        let (mut linear, mut quadratic) = (Vec::new(), Vec::new());
        for cell in 0..CELLS {
            let rate_factor = 1.0 + cell as f64 / CELLS as f64;
            // A → B, B + B → B + C, and B + C → A + C.
            let [slow, fast, back] = [0.04, 3e7, 1e4].map(|rate| rate * rate_factor);
            linear.extend([-slow, slow, 0., 0., 0., 0., 0., 0., 0.]);
            quadratic.extend([0.; 9]);
            quadratic.extend([0., 0., 0., 0., -2. * fast, 2. * fast, back, -back, 0.]);
            quadratic.extend([0., 0., 0., back, -back, 0., 0., 0., 0.]);
        }
        Ok(Self {
            linear: Batch::from_slice(queue, [CELLS, 3, 3], ColMajor, &linear)?,
            quadratic: Batch::from_slice(queue, [CELLS, 9, 3], ColMajor, &quadratic)?,
        })
    }
}

/// Solves y = before + dt·y′(y) by Newton's method, starting from y = before.
fn step(queue: &Queue, reactions: &Reactions, dt: f64, y: &mut Batch<f64>) -> manymat::Result<()> {
    let mut before = Batch::<f64>::zeros(queue, [CELLS, 3, 1], ColMajor)?;
    let mut change = Batch::<f64>::zeros(queue, [CELLS, 3, 1], ColMajor)?;
    let mut matrix = Batch::<f64>::zeros(queue, [CELLS, 3, 3], ColMajor)?;
    let mut pivots = Batch::<i32>::zeros(queue, [CELLS, 3, 1], ColMajor)?;
    blas::copy(queue, &*y, &mut before)?;
    for iteration in 1..=NEWTON_ITERATIONS {
        let columns = matrix.view_mut().reshape([CELLS, 9, 1], ColMajor)?;
        blas::gemv(queue, 1.0, &reactions.quadratic, &*y, 0.0, columns)?;

        // change = before − y + dt·y′
        blas::copy(queue, &before, &mut change)?;
        blas::axpby(queue, -1.0, &*y, 1.0, &mut change)?;
        blas::gemv(queue, dt, &reactions.linear, &*y, 1.0, &mut change)?;
        blas::gemv(queue, dt / 2.0, &matrix, &*y, 1.0, &mut change)?;

        // matrix = I − dt·Jacobian
        blas::axpby(queue, -dt, &reactions.linear, -dt, &mut matrix)?;
        blas::add_to_diagonal(queue, 1.0, &mut matrix)?;

        let status = lapack::gesv(queue, &mut matrix, &mut pivots, &mut change)?;
        blas::axpby(queue, 1.0, &change, 1.0, &mut *y)?;
        // A failed solve leaves NaN, which makes every later solve fail too. So it is enough to wait for the
        // status once in each time step.
        if iteration == NEWTON_ITERATIONS {
            status.check(queue)?;
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let queue = Device::best_for::<f64>()?.queue()?;
    let reactions = Reactions::new(&queue)?;
    let mut y = Batch::from_slice(&queue, [CELLS, 3, 1], RowMajor, &[1.0, 0.0, 0.0].repeat(CELLS))?;

    let first = END * (GROWTH - 1.0) / (GROWTH.powi(STEPS) - 1.0);
    for index in 0..STEPS {
        step(&queue, &reactions, first * GROWTH.powi(index), &mut y)?;
    }

    let amounts = y.to_vec(&queue, RowMajor)?;
    let totals = amounts.chunks(3).map(|cell| (cell.iter().sum::<f64>() - 1.0).abs());
    let lost = totals.fold(0.0, f64::max);
    let error = amounts
        .iter()
        .zip(KNOWN)
        .map(|(found, known)| (found / known - 1.0).abs())
        .fold(0.0, f64::max);
    println!("{CELLS} cells on {}, {STEPS} steps to t = {END}", queue.device());
    println!(
        "the first cell has {:.3e}, {:.3e} and {:.3e}, within {:.2}% of the known amounts",
        amounts[0],
        amounts[1],
        amounts[2],
        100.0 * error
    );
    println!("no cell's mass has changed by more than {lost:.1e}");
    if error > TOLERANCE || lost > 1e-9 {
        return Err("the result is wrong".into());
    }
    Ok(())
}
