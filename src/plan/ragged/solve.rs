//! The jobs and kernels of a factorisation or solve.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use manymat_device::{Kernel, Source};

use super::{Home, Launch, Matrices, Place, Program, Scalar, table};
use crate::plan::Hardware;
use crate::plan::Request;
use crate::plan::fit::fitted;
use crate::plan::lapack::padded;
use crate::plan::source::Entry;
use crate::problem::lapack::{Op, Solver};
use crate::{DType, DeviceKind, Diag, Queue, Result, Side, Uplo};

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

    /// For a `solver` on the left, with any Cholesky factor below. It also gives the teams of a group.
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
fn normalised<'a>(
    solver: Solver,
    a: Matrices<'a>,
    b: Matrices<'a>,
) -> (Solver, Matrices<'a>, Matrices<'a>) {
    match solver {
        Solver::Trsm(Side::Right, uplo, diag) => {
            (Solver::Trsm(Side::Left, uplo.flipped(), diag), a.t_if(true), b.t_if(true))
        }
        Solver::Potrf(Uplo::Upper) => (Solver::Potrf(Uplo::Lower), a.t_if(true), b),
        Solver::Potrs(Uplo::Upper) => (Solver::Potrs(Uplo::Lower), a.t_if(true).conj_if(true), b),
        Solver::Getrs(Op::Adjoint) => (Solver::Getrs(Op::Transpose), a.conj_if(true), b),
        _ => (solver, a, b),
    }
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

/// Each run of so many `teams` has one order. The largest come first, so that the last groups end together.
fn in_groups(mut jobs: Vec<Job>, teams: usize) -> Vec<Job> {
    jobs.sort_by_key(|job| Reverse(job.a.sides[0]));
    let mut grouped = Vec::with_capacity(jobs.len());
    for alike in jobs.chunk_by(|a, b| a.a.sides[0] == b.a.sides[0]) {
        grouped.extend(alike);
        grouped.resize(grouped.len().next_multiple_of(teams), Job { item: -1, ..Job::default() });
    }
    grouped
}

impl Program {
    /// The operands are A, B and the pivots, and A stands for any that the solver lacks. When it is launched,
    /// the status follows them.
    pub(crate) fn of_solver(
        queue: &Queue,
        (solver, dtype): (Solver, DType),
        [a, b, pivots]: [Matrices<'_>; 3],
        is_generic: bool,
    ) -> Result<Self> {
        let (device, (solver, a, b)) = (queue.device(), normalised(solver, a, b));
        let factors = matches!(solver, Solver::Potrf(_) | Solver::Getrf | Solver::Invert);
        let may_stage = !is_generic && device.hardware().kind != DeviceKind::Cpu;

        let (mut by_class, mut indices) = (BTreeMap::<_, Vec<_>>::new(), 0);
        let mut add = |mut job: Job| {
            if solver == Solver::Invert {
                job.list = Place::appended(&mut indices, [job.a.sides[0], 1]);
            }
            by_class.entry(Class::of(&job, may_stage)).or_default().push(job);
        };
        for item in 0..b.places.len() {
            let job =
                Job { a: a.at(item), list: pivots.at(item), item: item as i64, ..Job::default() };
            if factors { add(job) } else { panels(b.at(item)).for_each(|b| add(Job { b, ..job })) }
        }

        let (uplo, diag) = if let Solver::Trsm(_, uplo, diag) = solver {
            (uplo, diag)
        } else {
            (Uplo::Lower, Diag::NonUnit)
        };
        let list = if solver == Solver::Invert { Home::Workspace } else { Home::Operand(2) };
        let launch = |(class, jobs): (Class, Vec<Job>)| {
            let compile = |info: &Hardware| {
                let (source, teams) = class.source(solver, dtype, info)?;
                Ok((device.raw.kernel(&source)?, teams))
            };
            let spills = |(kernel, _): &(Kernel, usize)| kernel.spills();
            let (kernel, teams) = fitted(device.hardware(), Request::default(), compile, spills)?;
            let jobs = in_groups(jobs, teams);
            Ok(Launch {
                kernel,
                groups: jobs.len() / teams,
                task: [uplo == Uplo::Lower, diag == Diag::Unit, a.is_conjugated]
                    .map(i64::from)
                    .into(),
                scalars: vec![Scalar::Alpha],
                tables: vec![table(queue, &jobs)?],
                homes: vec![
                    (Home::Operand(0), factors),
                    (Home::Operand(1), !factors),
                    (list, solver == Solver::Getrf),
                    (Home::Operand(3), factors),
                ],
            })
        };
        let launches = by_class.into_iter().map(launch).collect::<Result<_>>()?;
        Ok(Self { launches, workspace_bytes: indices.saturating_mul(DType::I32.size()) })
    }
}
