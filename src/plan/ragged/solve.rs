//! The jobs and kernels of a factorisation or solve.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use manymat_device::Source;

use super::{Matrices, Place, Problem, STATUS};
use crate::plan::Hardware;
use crate::plan::Request;
use crate::plan::fit::compile_fitted;
use crate::plan::lapack::padded;
use crate::plan::schedule::{Argument, Arguments, Nested, Schedule, Word};
use crate::plan::source::Entry;
use crate::problem::call::{Operand, Slot};
use crate::problem::lapack::{Op, Solver};
use crate::{DType, Diag, Result, Side, Uplo};

static SOLVE: Entry = Entry::new("ragged_solve", "ragged/solve.cl");

/// The largest order of A and the most columns of B in each class. Larger matrices stay in global memory.
const ORDERS: [usize; 8] = [4, 8, 12, 16, 20, 24, 28, 32];
const PANELS: [usize; 3] = [1, 4, 16];
const LARGER: usize = 64;
const WIDEST_PANEL: usize = PANELS[PANELS.len() - 1];

/// `Job` of the kernel.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Job {
    a: Place,
    b: Place,
    list: Place,
    item: i64,
}

/// The sizes that one kernel is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Class {
    pub(super) sizes: [usize; 2],
    pub(super) stages: bool,
}

impl Class {
    fn of(job: &Job, may_stage: bool) -> Self {
        let padded = |sizes: &[usize], size| sizes.iter().copied().find(|&padded| size <= padded);
        let (order, sides) = (padded(&ORDERS, job.a.shape()[0]), padded(&PANELS, job.b.shape()[1]));
        let sizes = [order.unwrap_or(LARGER), sides.unwrap_or(WIDEST_PANEL)];
        Self { sizes, stages: may_stage && order.is_some() }
    }

    /// For a `solver` on the left, with any Cholesky factor below. It also returns the number of teams in a group.
    pub(super) fn source(
        self,
        solver: Solver,
        dtype: DType,
        device: &Hardware,
    ) -> Result<(Source, usize)> {
        let (mut source, teams) =
            padded::source(&SOLVE, (solver, dtype), self.sizes, self.stages, device)?;
        let routine = match solver {
            Solver::Potrf(_) => 0,
            Solver::Getrf => 1,
            Solver::Invert => 2,
            Solver::Trsm(..) => 3,
            Solver::Potrs(_) => 4,
            Solver::Getrs(Op::Plain) => 5,
            _ => 6,
        };
        source.define("", "ROUTINE", routine);
        Ok((source, teams))
    }
}

/// The same work with A on the left, any Cholesky factor below, and no conjugation but A's own.
fn normalised(solver: Solver, a: &Matrices, b: &Matrices) -> (Solver, Matrices, Matrices) {
    let (solver, a) = match solver {
        Solver::Trsm(Side::Right, uplo, diag) => {
            return (Solver::Trsm(Side::Left, uplo.flipped(), diag), a.t(), b.t());
        }
        Solver::Potrf(Uplo::Upper) => (Solver::Potrf(Uplo::Lower), a.t()),
        Solver::Potrs(Uplo::Upper) => (Solver::Potrs(Uplo::Lower), a.t().conj_if(true)),
        Solver::Getrs(Op::Adjoint) => (Solver::Getrs(Op::Transpose), a.conj_if(true)),
        _ => (solver, a.clone()),
    };
    (solver, a, b.clone())
}

/// B's columns are independent, so teams can take a few each.
fn panels(b: Place) -> impl Iterator<Item = Place> {
    let [rows, cols] = b.sides;
    (0..if rows > 0 { cols } else { 0 }).step_by(WIDEST_PANEL).map(move |first| Place {
        offset: b.offset + first * b.strides[1],
        sides: [rows, (cols - first).min(WIDEST_PANEL as i64)],
        ..b
    })
}

/// Pads the jobs so that all `teams` of a group have matrices of one order. The largest come first, so that the last groups end together.
fn in_groups(mut jobs: Vec<Job>, teams: usize) -> Vec<Job> {
    jobs.sort_by_key(|job| Reverse(job.a.sides[0]));
    let mut grouped = Vec::with_capacity(jobs.len());
    for alike in jobs.chunk_by(|a, b| a.a.sides[0] == b.a.sides[0]) {
        grouped.extend(alike);
        grouped.resize(grouped.len().next_multiple_of(teams), Job { item: -1, ..Job::default() });
    }
    grouped
}

/// Adds a step for each class that has jobs. Each is a nested schedule, because how the jobs are grouped depends on
/// the teams that the class's kernel has in the end.
pub(super) fn lower(problem: &Problem, solver: Solver, is_generic: bool, schedule: &mut Schedule) {
    let (dtype, [a, b, pivots]) = (problem.dtype, &problem.operands);
    let (solver, a, b) = normalised(solver, a, b);
    let factors = matches!(solver, Solver::Potrf(_) | Solver::Getrf | Solver::Invert);
    let (mut by_class, mut workspace_len) = (BTreeMap::<_, Vec<_>>::new(), 0);
    let mut add = |mut job: Job| {
        if solver == Solver::Invert {
            job.list = Place::appended(&mut workspace_len, [job.a.sides[0], 1]);
        }
        by_class.entry(Class::of(&job, !is_generic)).or_default().push(job);
    };
    for item in 0..b.count() {
        let job = Job { a: a.at(item), list: pivots.at(item), item: item as i64, ..Job::default() };
        if factors { add(job) } else { panels(b.at(item)).for_each(|b| add(Job { b, ..job })) }
    }
    schedule.workspace.fixed_bytes = workspace_len.saturating_mul(DType::I32.size());

    let (uplo, diag) = if let Solver::Trsm(_, uplo, diag) = solver {
        (uplo, diag)
    } else {
        (Uplo::Lower, Diag::NonUnit)
    };
    let task = [uplo == Uplo::Lower, diag == Diag::Unit, a.is_conjugated].map(i64::from);
    let list = if solver == Solver::Invert { Slot::Workspace } else { Slot::Operand(2) };
    let operands = [Slot::Operand(0), Slot::Operand(1), list, Slot::Operand(STATUS)];
    let writes = [factors, !factors, matches!(solver, Solver::Getrf | Solver::Invert), factors];
    for (class, jobs) in by_class {
        let lower = move |hardware: &Hardware| {
            let ((source, teams), mut schedule) =
                (class.source(solver, dtype, hardware)?, Schedule::default());
            let jobs = in_groups(jobs.clone(), teams);
            let mut list = vec![
                Argument::fixed(task),
                Argument::Number(dtype, Word::ALPHA),
                Argument::Read(schedule.table(&jobs)),
            ];
            list.extend((0..4).map(|index| {
                (if writes[index] { Argument::Write } else { Argument::Read })(Slot::Operand(index))
            }));
            schedule.launch_fixed(
                source,
                true,
                jobs.len() / teams,
                Arguments { list, real: dtype.real() },
            );
            Ok(((), schedule))
        };
        schedule.nest(Nested {
            compile: Box::new(move |queue| {
                Ok(compile_fitted(queue, Request::default(), lower)?.1.into())
            }),
            operands: operands.map(|slot| Operand::new("operand", slot, dtype)).into(),
            scalars: vec![Word::ALPHA],
            usual_count: 1,
        });
    }
}
