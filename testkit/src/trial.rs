//! Runs one case of `blas` with NaN in all memory that it must not read, and checks its whole output buffer.

use std::fmt;

use fastrand::Rng;
use manymat::{Diag, Queue, c64};

use crate::verify::{is_same, positions};
use crate::{Case, Expected, Matrix, Placement, Route, Routine, Sample, Values};

pub(crate) const NAN: c64 = c64::new(f64::NAN, f64::NAN);
/// Fills the memory that a routine must not write. If that held NaN, writing a NaN there would not show.
pub(crate) const UNTOUCHED: c64 = c64::new(-768.0, 384.0);

/// Why a case failed.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// The call returned an error.
    Refused(manymat::Error),
    /// A result is off by this many times its bound.
    Inaccurate(f64),
    /// A result is off by this many times its bound. The text describes a wrong element.
    Wrong(f64, String),
    /// This element of the output's buffer changed, though it is not part of the result.
    StrayWrite(usize),
}

impl Failure {
    /// Prefixes the message with the part of the case that failed.
    pub(crate) fn about(self, part: &str) -> Self {
        let ratio = match self {
            Self::Refused(_) => return self,
            Self::Inaccurate(ratio) | Self::Wrong(ratio, _) => ratio,
            Self::StrayWrite(_) => f64::INFINITY,
        };
        Self::Wrong(ratio, format!("{part}: {self}"))
    }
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
            Self::StrayWrite(at) => {
                write!(f, "element {at} of the buffer was written, outside the result")
            }
        }
    }
}

impl std::error::Error for Failure {}

/// Generates the buffer of A, B or C. It does not depend on the case's sizes, only on `placement`.
pub(crate) fn random_operand(
    case: &Case,
    operand: usize,
    placement: &Placement,
    rng: &mut Rng,
) -> Values {
    let mut values = vec![if operand == 2 { UNTOUCHED } else { NAN }; placement.len];
    let [rows, cols] = if is_input(case, operand) { placement.matrix() } else { [0; 2] };
    for (at, row, col) in elements(case, placement) {
        let value = case.contents.draw(case.dtypes(), rows * cols, rng);
        values[at] = poisoned(case, operand, row, col, value);
    }
    Values(values).rounded(case.dtypes()[operand])
}

/// Runs `case` on random data. It returns all three buffers before the call, and C's buffer after it.
pub(crate) fn run(
    queue: &Queue,
    case: &Case,
    route: Route,
) -> manymat::Result<([Values; 3], Values)> {
    let (placements, dtypes) = (case.placements(), case.dtypes());
    let lens: u64 = placements.iter().map(|placement| placement.len as u64).sum();
    let rng = &mut Rng::with_seed(lens ^ case.seed);
    let before = [0, 1, 2].map(|operand| random_operand(case, operand, &placements[operand], rng));

    let [a, b, c] = [0, 1, 2].map(|operand| before[operand].upload(queue, dtypes[operand]));
    let (a, b, mut c) = (a?, b?, c?);
    let inputs = [placements[0].view(&a)?, placements[1].view(&b)?];
    case.call(queue, route, inputs, placements[2].view_mut(&mut c)?)?;
    Ok((before, Values::download(queue, &c)?))
}

/// Runs `case`, checks all of C's buffer, and returns the worst error as a fraction of its bound.
pub fn trial(queue: &Queue, case: &Case, route: Route) -> Result<f64, Failure> {
    let (placements, (before, after)) = (case.placements(), run(queue, case, route)?);
    let operands = [0, 1, 2]
        .map(|operand| matrices(case, case.count(), &placements[operand], &before[operand]));
    verify(case, &Sample { operands }.expected(case)?, &placements[2], &before[2], after)
}

/// Checks C's buffer: the results must be within their bounds, and every other element unchanged.
pub(crate) fn verify(
    case: &Case,
    expected: &Expected,
    placement: &Placement,
    before: &Values,
    after: Values,
) -> Result<f64, Failure> {
    let results = matrices(case, result_count(case), placement, &after);
    let results = results.iter().flat_map(|c| positions(c.as_ref()).map(|at| c[at]));
    let ratio = expected.error_ratio(Vec::from_iter(results).into_iter());
    if ratio > 1.0 {
        return Err(Failure::Inaccurate(ratio));
    }
    let written = elements(case, placement).filter(|&(_, row, col)| case.writes(row, col));
    check_unchanged(before, after, written.map(|(at, ..)| at))?;
    Ok(ratio)
}

/// Fails if a buffer has changed anywhere except at the indices in `written`.
pub(crate) fn check_unchanged(
    before: &Values,
    mut after: Values,
    written: impl IntoIterator<Item = usize>,
) -> Result<(), Failure> {
    written.into_iter().for_each(|at| after.0[at] = before.0[at]);
    let changed =
        after.0.iter().zip(&before.0).position(|(after, before)| !is_same(*after, *before));
    changed.map_or(Ok(()), |at| Err(Failure::StrayWrite(at)))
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

/// The index in the buffer, the row and the column of each of an operand's elements.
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

fn matrices(case: &Case, count: usize, placement: &Placement, values: &Values) -> Vec<Matrix> {
    let batch = Vec::from_iter(case.batch.iter().map(|&len| len.max(1)));
    (0..count).map(|item| values.matrix(placement, &batch, item)).collect()
}

/// The value to store in an element: `value`, or NaN in any part that must not affect the result.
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
