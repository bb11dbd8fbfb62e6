//! From a problem to the steps that run it. This is a pure function of the problem and the device.

use manymat_device::Source;

use super::block::{Block, Storage};
use super::choose::{self, Way};
use super::problem::Problem;
use super::task::{Arrangement, Routine, Scalar, Task};
use super::teams::Teams;
use crate::plan::Hardware;
use crate::plan::blas::Product;
use crate::plan::{Implementation, Path, Policy, Request};
use crate::problem::blas::Level3;
use crate::problem::lapack::Solver;
use crate::view::Axis;
use crate::{Backend, Diag, Result, Uplo};

/// One launch of a kernel, whose task is repeated for each of B's `panels`.
pub(super) struct Launch {
    pub(super) task: Task,
    pub(super) teams: Teams,
    pub(super) panels: usize,
    pub(super) source: Source,
}

/// C = α·product + β·C.
pub(super) struct Update {
    pub(super) product: Product,
    pub(super) blocks: [Block; 3],
    pub(super) scalars: [Scalar; 2],
}

pub(super) enum Step {
    Launch(Box<Launch>),
    Update(Box<Update>),
}

pub(super) struct Lowering<'a> {
    pub(super) device: &'a Hardware,
    pub(super) is_generic: bool,
    usual_count: usize,
    pub(super) steps: Vec<Step>,
    /// Of workspace, for each item.
    pub(super) item_bytes: usize,
}

/// The ways that `request`'s policy and path allow, best first. `None` is the host's.
pub(super) fn candidates(
    problem: &Problem,
    device: &Hardware,
    request: Request,
) -> Vec<Option<Way>> {
    let Some(task) = Task::of(problem) else { return Vec::new() };
    let ways = match (request.policy, problem.solver) {
        (Policy::Subgroup16 | Policy::Subgroup32 | Policy::Subgroup64, _) => Vec::new(),
        _ if device.backend == Backend::Host => vec![None],
        (_, Solver::Gels | Solver::Gelsd) => vec![Some(Way::Composed)],
        (Policy::Generic, _) => vec![Some(Way::Kernel(choose::generic(&task, device)))],
        _ => choose::ways(&task, device).into_iter().map(Some).collect(),
    };
    ways.into_iter()
        .filter(|way| request.path.is_none_or(|path| path == describe(*way).path))
        .collect()
}

pub(super) fn describe(way: Option<Way>) -> Implementation {
    match way {
        Some(way) => Implementation { path: way.path(), tiles: way.to_string() },
        None => Implementation {
            path: Path::Host,
            tiles: "the reference, in double precision on all cores".into(),
        },
    }
}

impl<'a> Lowering<'a> {
    /// The implementation that `request` picks, and its steps.
    pub(super) fn of(
        problem: &Problem,
        device: &'a Hardware,
        request: Request,
    ) -> Result<(Implementation, Self)> {
        let way = request.pick(candidates(problem, device, request), device)?;
        let (is_generic, usual_count) = (request.policy == Policy::Generic, problem.usual_count);
        let mut lowering =
            Self { device, is_generic, usual_count, steps: Vec::new(), item_bytes: 0 };
        match way.zip(Task::of(problem)) {
            Some((_, task)) if matches!(problem.solver, Solver::Gels | Solver::Gelsd) => {
                lowering.least_squares(task)
            }
            Some((way, task)) => lowering.add_by(task, way),
            None => {}
        }
        Ok((describe(way), lowering))
    }

    /// `room`, given a place in the workspace unless it has one.
    pub(super) fn placed(&mut self, room: Block) -> Block {
        if room.home != Storage::Scratch {
            return room;
        }
        let home = Storage::Workspace(self.item_bytes);
        let bytes = room.form.item_stride.unsigned_abs().saturating_mul(room.form.dtype.size());
        self.item_bytes = self.item_bytes.saturating_add(bytes);
        Block { home, ..room }
    }

    pub(super) fn add(&mut self, task: Task) {
        match self.is_generic {
            true => self.add_generic(task),
            false => self.add_by(task, choose::ways(&task, self.device)[0]),
        }
    }

    pub(super) fn add_generic(&mut self, task: Task) {
        self.add_by(task, Way::Kernel(choose::generic(&task, self.device)));
    }

    fn add_by(&mut self, task: Task, way: Way) {
        match way {
            Way::Kernel(teams) => self.launch_in_panels(task, teams),
            _ if task.is_apart() => {
                let task = self.copied(task);
                self.add_by(task, way);
            }
            Way::Blocked => self.blocked(task),
            Way::Banded => self.banded(task),
            Way::Composed => {
                self.add(Task { b: None, status: None, ..task });
                self.add(task.solve());
            }
        }
    }

    /// Copies the inputs of a task that is apart, and gives the one that works on those copies.
    fn copied(&mut self, task: Task) -> Task {
        let [c, list, scratch] = [task.c, task.list, task.scratch.filter(|_| task.b.is_some())]
            .map(|room| room.map(|room| self.placed(room)));
        let a = scratch.or(c).unwrap_or(task.a);
        let triangle = (task.routine == Routine::Cholesky).then_some((Uplo::Lower, Diag::NonUnit));
        self.add(Task::copy(task.a, triangle, a));
        if let Some((b, x)) = task.b.zip(c) {
            self.add(Task::copy(b, None, x));
        }
        Task { a, b: task.b.and(c), list, ..task.in_place() }
    }

    fn launch_in_panels(&mut self, task: Task, teams: Teams) {
        let Some(panel) = teams.panel else { return self.launch(task, teams, 1) };
        // A status depends on all panels, so it takes a step of its own.
        let (whole, panelled) = (task.sides() / panel, Task { status: None, ..task });
        self.launch(panelled.of_sides(0..panel), teams, whole);
        if whole * panel < task.sides() {
            self.launch(panelled.of_sides(whole * panel..task.sides()), teams, 1);
        }
        if task.status.is_some() {
            self.add(Task { routine: Routine::Arrange(Arrangement::Judge), ..task });
        }
    }

    pub(super) fn launch(&mut self, mut task: Task, teams: Teams, panels: usize) {
        if !teams.is_staged {
            [task.b, task.list, task.scratch] =
                [task.b, task.list, task.scratch].map(|room| room.map(|room| self.placed(room)));
        }
        let source = teams.source(&task, self.device);
        self.steps.push(Step::Launch(Box::new(Launch { task, teams, panels, source })));
    }

    /// C = α·A·B + β·C, or the like.
    pub(super) fn update(
        &mut self,
        routine: Level3,
        alpha: Scalar,
        [a, b]: [Block; 2],
        beta: Scalar,
        c: Block,
    ) {
        let blocks = [a, b, c];
        let items =
            Axis { len: self.usual_count, strides: blocks.map(|block| block.form.item_stride) };
        let product = Product::of(routine, blocks.map(|block| block.matrices()), &[items]);
        if !c.shape().contains(&0) {
            self.steps.push(Step::Update(Box::new(Update {
                product,
                blocks,
                scalars: [alpha, beta],
            })));
        }
    }

    /// B = α·I.
    pub(super) fn set_diagonal(&mut self, alpha: Scalar, b: Block) {
        self.add(Task { alpha, ..Task::on(Routine::Arrange(Arrangement::Diagonal), b, b) });
    }
}
