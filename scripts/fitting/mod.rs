//! Fitting a cost model's weights to timings, for `scripts/fit`. This is a test module of the library.
//!
//! A model only ranks the candidates of one problem, so only the ratios of their times matter. The fit is
//! a nonlinear least-squares problem in the logarithms of those ratios, solved by Levenberg–Marquardt.
//!
//! To fit another family, declare its weights with `weights!`, and give it a module named `fitting` like
//! `products.rs`. That module rebuilds each benchmark cell's problem, makes a [`Cell`] of its candidates
//! and the planner's cost function, and calls [`report`] from an ignored test whose name starts with `fit_`.

use std::fmt::Write;
use std::{env, fs};

use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Side};
use itertools::Itertools;
use serde_json::Value;

/// How strongly each weight is pulled towards its current value, as the residual for a factor of e. This
/// keeps the weights on which the timings have no bearing where they are.
const REGULARISATION: f64 = 0.01;
const ITERATIONS: usize = 40;
/// The step of the finite differences, in the logarithm of a weight.
const STEP: f64 = 1e-4;

/// A struct that was declared by `weights!`.
pub(in crate::plan) trait Parameters: Copy {
    fn fields(&mut self) -> Vec<(&'static str, &mut f64)>;
}

/// One problem, with the candidates that were timed.
pub(in crate::plan) struct Cell<W> {
    seconds: Vec<f64>,
    /// The model's estimates for the same candidates.
    costs: Box<Costs<W>>,
}

type Costs<W> = dyn Fn(&W) -> Vec<f64>;

impl<W: Parameters> Cell<W> {
    /// Pairs each of the `timed` tilings, given by its text and its seconds, with one of the `candidates`.
    ///
    /// Several candidates can have one text. A benchmark lists them as the `current` weights rank them, so
    /// they are paired in that order. It is an error if the planner does not offer a tiling that was timed.
    pub(in crate::plan) fn new<C: ToString + 'static>(
        timed: &[(String, f64)],
        candidates: Vec<C>,
        current: &W,
        cost: impl Fn(&C, &W) -> f64 + 'static,
    ) -> Result<Self, String> {
        let ranked = candidates.into_iter().map(|candidate| (cost(&candidate, current), candidate));
        let ranked = ranked.sorted_by(|a, b| a.0.total_cmp(&b.0));
        let mut unpaired: Vec<_> = ranked.map(|(_, it)| (it.to_string(), it)).collect();
        let pair = |(text, _): &(String, f64)| {
            let index = unpaired.iter().position(|(own, _)| own == text);
            Ok(unpaired.remove(index.ok_or(format!("the planner has no tiling `{text}`"))?).1)
        };
        let paired = timed.iter().map(pair).collect::<Result<Vec<_>, String>>()?;
        Ok(Self {
            seconds: timed.iter().map(|(_, seconds)| *seconds).collect(),
            costs: Box::new(move |weights| paired.iter().map(|it| cost(it, weights)).collect()),
        })
    }

    fn fastest(&self) -> f64 {
        self.seconds.iter().copied().fold(f64::INFINITY, f64::min)
    }

    /// The errors of the estimates' logarithms, less their mean. Slow candidates count for less, since it
    /// matters only that they are not chosen.
    fn residuals(&self, weights: &W) -> Vec<f64> {
        let fastest = self.fastest();
        let errors = (self.costs)(weights).into_iter().zip(&self.seconds);
        let errors: Vec<_> =
            errors.map(|(cost, time)| ((cost / time).ln(), fastest / time)).collect();
        let total: f64 = errors.iter().map(|(_, importance)| importance).sum();
        let mean = errors.iter().map(|(error, importance)| error * importance).sum::<f64>() / total;
        errors.iter().map(|(error, importance)| (error - mean) * importance).collect()
    }

    /// The time of the candidate that the model ranks first, over that of the fastest.
    fn slowdown(&self, weights: &W) -> f64 {
        let first = (self.costs)(weights).into_iter().position_min_by(f64::total_cmp);
        self.seconds[first.expect("a cell has candidates")] / self.fastest()
    }
}

/// The fraction of time that the model's choices lose to the fastest candidates, as a geometric mean.
pub(in crate::plan) fn regret<W: Parameters>(cells: &[&Cell<W>], weights: &W) -> f64 {
    let sum: f64 = cells.iter().map(|cell| cell.slowdown(weights).ln()).sum();
    (sum / cells.len() as f64).exp_m1()
}

/// The weights near `start` that explain the cells' times best. They keep their signs.
pub(in crate::plan) fn fit<W: Parameters>(cells: &[&Cell<W>], mut start: W) -> W {
    let len = start.fields().len();
    let scaled = |logs: &Col<f64>| {
        let mut weights = start;
        for ((_, weight), log) in weights.fields().into_iter().zip(logs.iter()) {
            *weight *= log.exp();
        }
        weights
    };
    let residuals = |logs: &Col<f64>| -> Col<f64> {
        let weights = scaled(logs);
        let of_cells = cells.iter().flat_map(|cell| cell.residuals(&weights));
        of_cells.chain(logs.iter().map(|log| REGULARISATION * log)).collect()
    };

    let (mut logs, mut damping) = (Col::zeros(len), 1.0);
    for _ in 0..ITERATIONS {
        let now = residuals(&logs);
        let mut jacobian = Mat::zeros(now.nrows(), len);
        for index in 0..len {
            let mut nudged = logs.clone();
            nudged[index] += STEP;
            jacobian.col_mut(index).copy_from((residuals(&nudged) - &now) / STEP);
        }
        let normal = jacobian.transpose() * &jacobian + Mat::<f64>::identity(len, len) * damping;
        let cholesky = normal.llt(Side::Lower).expect("the costs are finite");
        let next = &logs - cholesky.solve(jacobian.transpose() * &now);
        match residuals(&next).norm_l2() < now.norm_l2() {
            true => (logs, damping) = (next, damping / 3.0),
            false => damping *= 10.0,
        }
    }
    scaled(&logs)
}

/// Fits the weights of `model`, and lists them with the regret before and after.
pub(in crate::plan) fn report<W: Parameters>(
    model: &str,
    cells: &[Cell<W>],
    mut current: W,
) -> String {
    let cells: Vec<_> = cells.iter().filter(|cell| cell.seconds.len() > 1).collect();
    if cells.len() < 2 {
        return format!("{model}: fewer than two cells have several timed tilings\n");
    }
    let mut fitted = fit(&cells, current);
    // The regret on cells that the fit has not seen shows whether it generalises.
    let half = |parity| cells.iter().copied().skip(parity).step_by(2).collect_vec();
    let held_out = [0, 1].map(|parity| regret(&half(parity), &fit(&half(1 - parity), current)));
    let mut text = format!(
        "{model}: {} cells, regret {:.2}% before, {:.2}% after, {:.2}% after in two-fold cross-validation\n",
        cells.len(),
        100.0 * regret(&cells, &current),
        100.0 * regret(&cells, &fitted),
        50.0 * (held_out[0] + held_out[1]),
    );
    for ((name, new), (_, old)) in fitted.fields().into_iter().zip(current.fields()) {
        let rounded: f64 = format!("{new:.2e}").parse().unwrap();
        writeln!(text, "    {:<40}// was {old:?}", format!("{name}: {rounded:?},")).unwrap();
    }
    text
}

/// The rows of the benchmark files that `scripts/fit` was given.
pub(in crate::plan) fn given_rows() -> Vec<Value> {
    let paths = env::var_os("MANYMAT_TIMINGS").expect("run this through scripts/fit");
    let read = |path| {
        let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        serde_json::from_str::<Vec<_>>(&text).unwrap_or_else(|error| panic!("{path:?}: {error}"))
    };
    env::split_paths(&paths).flat_map(read).collect()
}
