//! The jobs and kernels of a factorisation or solve.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use manymat_device::Source;

use super::{Matrices, Place, Problem, STATUS};
use crate::plan::Hardware;
use crate::plan::lapack::padded;
use crate::plan::schedule::{Argument, Arguments, Nested, Schedule, Word};
use crate::plan::source::Entry;
use crate::problem::call::{Operand, Slot};
use crate::problem::lapack::{Op, Solver};
use crate::{DType, Diag, Side, Uplo};

static SOLVE: Entry = Entry::new("ragged_solve", "ragged/solve.cl");

/// The size classes for the order of A and for the number of columns of B. Larger matrices stay in global memory.
const ORDERS: [usize; 8] = [4, 8, 12, 16, 20, 24, 28, 32];
const PANELS: [usize; 3] = [1, 4, 16];
/// The order that the teams for those larger matrices are shaped for.
const LARGE_ORDER: usize = 64;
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

/// A size class, which has one kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Class {
    /// The largest order of A and the most columns of B.
    pub(super) sizes: [usize; 2],
    pub(super) stages: bool,
}

impl Class {
    fn of(job: &Job, may_stage: bool) -> Self {
        let padded = |sizes: &[usize], size| sizes.iter().copied().find(|&padded| size <= padded);
        let (order, nrhs) = (padded(&ORDERS, job.a.shape()[0]), padded(&PANELS, job.b.shape()[1]));
        let sizes = [order.unwrap_or(LARGE_ORDER), nrhs.unwrap_or(WIDEST_PANEL)];
        Self { sizes, stages: may_stage && order.is_some() }
    }

    /// The kernel for a [`normalised`] `solver`, and the number of teams in each of its groups.
    pub(super) fn source(self, solver: Solver, dtype: DType, device: &Hardware) -> (Source, usize) {
        let (mut source, teams) =
            padded::source(&SOLVE, (solver, dtype), self.sizes, self.stages, device);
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
        (source, teams)
    }
}

/// Restates a problem by changing only its views, so that A is on the left, a Cholesky factor is in the lower
/// triangle, and any conjugation is part of A's view.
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

/// Splits B into panels of columns, which different teams can solve independently.
fn panels(b: Place) -> impl Iterator<Item = Place> {
    let [rows, cols] = b.dims;
    (0..if rows > 0 { cols } else { 0 }).step_by(WIDEST_PANEL).map(move |first| Place {
        offset: b.offset + first * b.strides[1],
        dims: [rows, (cols - first).min(WIDEST_PANEL as i64)],
        ..b
    })
}

/// Sorts and pads the jobs so that all `teams` of a group have matrices of the same order. The largest come first, so
/// that the launch ends with short jobs.
fn in_groups(mut jobs: Vec<Job>, teams: usize) -> Vec<Job> {
    jobs.sort_by_key(|job| Reverse(job.a.dims[0]));
    let mut grouped = Vec::with_capacity(jobs.len());
    for alike in jobs.chunk_by(|a, b| a.a.dims[0] == b.a.dims[0]) {
        grouped.extend(alike);
        grouped.resize(grouped.len().next_multiple_of(teams), Job { item: -1, ..Job::default() });
    }
    grouped
}

/// Adds a step for each class that has jobs. Each is a nested schedule, because the grouping of its jobs depends on
/// the number of teams in a group, which can change if the kernel is planned again after a spill.
pub(super) fn lower(problem: &Problem, solver: Solver, is_generic: bool, schedule: &mut Schedule) {
    let (dtype, [a, b, pivots]) = (problem.dtype, &problem.operands);
    let (solver, a, b) = normalised(solver, a, b);
    let is_factorisation = matches!(solver, Solver::Potrf(_) | Solver::Getrf | Solver::Invert);
    let (mut by_class, mut workspace_len) = (BTreeMap::<_, Vec<_>>::new(), 0);
    let mut add = |mut job: Job| {
        if solver == Solver::Invert {
            job.list = Place::appended(&mut workspace_len, [job.a.dims[0], 1]);
        }
        by_class.entry(Class::of(&job, !is_generic)).or_default().push(job);
    };
    for item in 0..b.count() {
        let job = Job { a: a.at(item), list: pivots.at(item), item: item as i64, ..Job::default() };
        if is_factorisation {
            add(job)
        } else {
            panels(b.at(item)).for_each(|b| add(Job { b, ..job }))
        }
    }
    schedule.workspace.fixed_bytes = workspace_len.saturating_mul(DType::I32.size());

    let (uplo, diag) = match solver {
        Solver::Trsm(_, uplo, diag) => (uplo, diag),
        _ => (Uplo::Lower, Diag::NonUnit),
    };
    let task = [uplo == Uplo::Lower, diag == Diag::Unit, a.is_conjugated].map(i64::from);
    let list = if solver == Solver::Invert { Slot::Workspace } else { Slot::Operand(2) };
    let operands = [Slot::Operand(0), Slot::Operand(1), list, Slot::Operand(STATUS)];
    let writes_list = matches!(solver, Solver::Getrf | Solver::Invert);
    let writes = [is_factorisation, !is_factorisation, writes_list, is_factorisation];
    for (class, jobs) in by_class {
        let lower = move |hardware: &Hardware| {
            let (source, teams) = class.source(solver, dtype, hardware);
            let (jobs, mut schedule) = (in_groups(jobs.clone(), teams), Schedule::default());
            let mut list = vec![Argument::fixed(task), Argument::Number(dtype, Word::ALPHA)];
            list.push(Argument::Read(schedule.table(&jobs)));
            list.extend((0..4).map(|index| {
                (if writes[index] { Argument::Write } else { Argument::Read })(Slot::Operand(index))
            }));
            let arguments = Arguments { list, real: dtype.real() };
            schedule.launch_fixed(source, true, jobs.len() / teams, arguments);
            Ok(schedule)
        };
        schedule.nest(Nested {
            lower: Box::new(lower),
            operands: operands.map(|slot| Operand::new("operand", slot, dtype)).into(),
            scalars: vec![Word::ALPHA],
            usual_count: 1,
        });
    }
}
