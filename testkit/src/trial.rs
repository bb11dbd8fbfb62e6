//! One case, run on poisoned memory and checked in full.

use std::fmt;

use manymat::faer::Mat;
use manymat::{Diag, Queue, c64};

use crate::values::rounded;
use crate::verify::{is_same, positions};
use crate::{Case, Placement, Route, Routine, Sample, Values};

pub(crate) const NAN: c64 = c64::new(f64::NAN, f64::NAN);
/// Fills what a routine must not write. A NaN would hide the writing of another.
pub(crate) const UNTOUCHED: c64 = c64::new(-768.0, 384.0);

/// How a trial went wrong.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// The call failed.
    Refused(manymat::Error),
    /// A result is off by this many times its bound.
    Inaccurate(f64),
    /// A result is off by this many times its bound. The text tells the first wrong element.
    Wrong(f64, String),
    /// This element of the output's buffer changed, though it is not part of the result.
    Trespassed(usize),
}

impl From<manymat::Error> for Failure {
    fn from(error: manymat::Error) -> Self {
        Self::Refused(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(error) => error.fmt(f),
            Self::Inaccurate(ratio) => write!(f, "an error is {ratio:.3} times its bound"),
            Self::Wrong(_, first) => f.write_str(first),
            Self::Trespassed(at) => {
                write!(f, "element {at} of the buffer was written, outside the result")
            }
        }
    }
}

impl std::error::Error for Failure {}

/// Runs `case` on random data, with NaN in all that must not matter. It gives the buffers before, and C's after.
pub(crate) fn run(
    queue: &Queue,
    case: &Case,
    route: Route,
) -> manymat::Result<([Values; 3], Values)> {
    let (placements, dtypes) = (case.placements(), case.dtypes());
    let lens: u64 = placements.iter().map(|placement| placement.len as u64).sum();
    let mut rng = fastrand::Rng::with_seed(lens ^ case.seed);
    let before = [0, 1, 2].map(|operand| {
        let mut values = vec![if operand == 2 { UNTOUCHED } else { NAN }; placements[operand].len];
        let [rows, cols] =
            if is_input(case, operand) { placements[operand].matrix() } else { [0; 2] };
        for (at, row, col) in elements(case, &placements[operand]) {
            let value = case.contents.draw(dtypes, rows * cols, &mut rng);
            values[at] = poisoned(case, operand, row, col, value);
        }
        Values(values.into_iter().map(|value| rounded(dtypes[operand], value)).collect())
    });

    let [a, b, c] = [0, 1, 2].map(|operand| before[operand].upload(queue, dtypes[operand]));
    let (a, b, mut c) = (a?, b?, c?);
    let inputs = [placements[0].view(&a)?, placements[1].view(&b)?];
    case.call(queue, route, inputs, placements[2].view_mut(&mut c)?)?;
    Ok((before, Values::download(queue, &c)?))
}

/// Runs `case`, checks all of C's buffer, and gives the worst error ratio.
pub fn trial(queue: &Queue, case: &Case, route: Route) -> Result<f64, Failure> {
    let (placements, (before, mut after)) = (case.placements(), run(queue, case, route)?);
    let operands = [0, 1, 2]
        .map(|operand| matrices(case, case.count(), &placements[operand], &before[operand]));
    let results = matrices(case, result_count(case), &placements[2], &after);
    let results = results.iter().flat_map(|c| positions(c.as_ref()).map(|at| c[at]));
    let ratio =
        Sample { operands }.expected(case)?.error_ratio(Vec::from_iter(results).into_iter());
    if ratio > 1.0 {
        return Err(Failure::Inaccurate(ratio));
    }
    for (at, ..) in elements(case, &placements[2]).filter(|&(_, row, col)| case.writes(row, col)) {
        after.0[at] = before[2].0[at];
    }
    match after.0.iter().zip(&before[2].0).position(|(after, before)| !is_same(*after, *before)) {
        Some(at) => Err(Failure::Trespassed(at)),
        None => Ok(ratio),
    }
}

fn is_input(case: &Case, operand: usize) -> bool {
    operand < 2 || case.routine == Routine::Trmm
}

fn result_count(case: &Case) -> usize {
    if case.routine.is_over_batch() { 1 } else { case.count() }
}

/// The batch axes of the operand itself, which are shorter than the case's where it is shared.
fn own_batch<'a>(case: &Case, placement: &'a Placement) -> &'a [usize] {
    &placement.shape[..case.batch.len()]
}

/// The place, row and column of each of an operand's elements.
fn elements<'a>(
    case: &Case,
    placement: &'a Placement,
) -> impl Iterator<Item = (usize, usize, usize)> + use<'a> {
    let (batch, [rows, cols]) = (own_batch(case, placement), placement.matrix());
    (0..batch.iter().product::<usize>() * rows * cols).map(move |index| {
        let (row, col) = (index % rows, index / rows % cols);
        (placement.at(batch, index / (rows * cols), row, col), row, col)
    })
}

fn matrices(case: &Case, count: usize, placement: &Placement, values: &Values) -> Vec<Mat<c64>> {
    let ([rows, cols], batch) =
        (placement.matrix(), case.batch.iter().map(|&len| len.max(1)).collect::<Vec<_>>());
    let element = |item, row, col| {
        let value = values.0[placement.at(&batch, item, row, col)];
        if placement.conjugate { value.conj() } else { value }
    };
    (0..count).map(|item| Mat::from_fn(rows, cols, |row, col| element(item, row, col))).collect()
}

/// `value`, or NaN as far as the contract says that this element does not matter.
fn poisoned(case: &Case, operand: usize, row: usize, col: usize, value: c64) -> c64 {
    let routine = case.routine;
    let has_alpha = routine == Routine::Axpby || Routine::PRODUCTS.contains(&routine);
    let is_structured = operand == 0 && routine.has_side();
    let is_hermitian =
        [(0, Routine::Hemm), (2, Routine::Herk), (2, Routine::Her2k)].contains(&(operand, routine));
    let is_ignored = (is_input(case, operand) && has_alpha && case.scalars()[0] == c64::ZERO)
        || (is_structured && !case.is_in_triangle(row, col))
        || (is_structured && routine.has_diag() && case.diag == Diag::Unit && row == col)
        || (operand == 2 && case.writes(row, col) && !case.reads_output());
    if is_ignored {
        NAN
    } else if is_hermitian && row == col {
        c64::new(value.re, f64::NAN)
    } else {
        value
    }
}
