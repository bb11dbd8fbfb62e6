//! Cases of any kind, in runs that mostly share a kernel.

use std::fmt;

use manymat::{Device, DeviceError, Error, Path, Policy, Queue, Result};

use crate::operators::{self, Operator};
use crate::solvers::{self, Solver};
use crate::table::{self, Depth, Group};
use crate::{Failure, Route, Routine};

/// What a case calls.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    Routine(Routine),
    Solver(Solver),
    Operator(Operator),
}

impl Name {
    /// Every one.
    pub fn all() -> Vec<Self> {
        let routines = Routine::PRODUCTS.into_iter().chain(Routine::HOUSEKEEPING);
        routines
            .map(Self::Routine)
            .chain(Solver::ALL.map(Self::Solver))
            .chain(Operator::all().map(Self::Operator))
            .collect()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Routine(routine) => routine.fmt(f),
            Self::Solver(solver) => solver.fmt(f),
            Self::Operator(operator) => operator.fmt(f),
        }
    }
}

/// One call.
#[allow(missing_docs)]
#[derive(Clone, Debug)]
pub enum AnyCase {
    Routine(crate::Case),
    Solver(solvers::Case),
    Operator(operators::Case),
}

/// How a case went.
pub struct Verdict {
    /// What was called.
    pub name: Name,
    /// The path that it took, if that is known.
    pub path: Option<Path>,
    /// The worst error, as a share of its bound.
    pub result: Result<f64, Failure>,
    /// If it failed, all that is needed to find out why.
    pub complaint: Option<String>,
}

impl AnyCase {
    fn name(&self) -> Name {
        match self {
            Self::Routine(case) => Name::Routine(case.routine),
            Self::Solver(case) => Name::Solver(case.solver),
            Self::Operator(case) => Name::Operator(case.operator),
        }
    }

    /// Runs it and checks the results.
    ///
    /// A listed implementation may turn out to need larger groups than its compiled kernel allows. The
    /// path's default is then checked in its place, since the library fits that one to the kernel.
    pub fn trial(&self, queue: &Queue, route: Route) -> Verdict {
        let verdict = self.trial_exactly(queue, route);
        match (route, &verdict.result) {
            (
                Route::Planned { policy, path, index: 1.. },
                Err(Failure::Refused(Error::Device(DeviceError::GroupTooLarge { .. }))),
            ) => self.trial_exactly(queue, Route::Planned { policy, path, index: 0 }),
            _ => verdict,
        }
    }

    fn trial_exactly(&self, queue: &Queue, route: Route) -> Verdict {
        let name = self.name();
        let result = match self {
            Self::Routine(case) => crate::trial(queue, case, route),
            Self::Solver(case) => solvers::trial(queue, case, route),
            Self::Operator(case) => {
                let outcome = operators::trial(queue, case, route);
                let complaint = outcome.complaint(case, route);
                let path = outcome.implementation.map(|taken| taken.path());
                return Verdict { name, path, result: outcome.result, complaint };
            }
        };
        let complaint =
            result.as_ref().err().map(|failure| format!("{failure}\n    {route:?}\n    {self:?}"));
        Verdict { name, path: route.forced_path(), result, complaint }
    }

    /// Runs it, and gives the bits of the results.
    pub fn bits(&self, queue: &Queue, route: Route) -> Result<Vec<u64>, Failure> {
        match self {
            Self::Routine(case) => Ok(crate::trial::run(queue, case, route)?.1.bits().collect()),
            Self::Solver(case) => {
                let outputs = solvers::Inputs::new(case)?.run(queue, route)?;
                Ok(outputs.values.iter().flat_map(crate::Values::bits).collect())
            }
            Self::Operator(case) => operators::bits(queue, case, route),
        }
    }
}

impl Route {
    /// The only path that it allows, if any.
    pub fn forced_path(self) -> Option<Path> {
        match self {
            Self::Planned { policy: Policy::Generic, path: None, .. } => Some(Path::Generic),
            Self::Planned { path, .. } => path,
            Self::OneLine => None,
        }
    }
}

/// One or more cases of one routine.
#[derive(Clone, Debug)]
pub struct Job {
    /// How they are called.
    pub route: Route,
    /// The cases.
    pub cases: Vec<AnyCase>,
}

impl Job {
    /// The tables of routines, solvers and operators for `device`.
    pub fn all(device: &Device, depth: Depth) -> Result<Vec<Self>> {
        let of_group = |Group { route, cases }| Self::new(route, cases, AnyCase::Routine);
        let routines = table::all(device, depth).into_iter().map(of_group);
        let solvers = solvers::table::all(device, depth)?.into_iter();
        let operators = operators::table::all(device, depth).into_iter();
        Ok(routines
            .chain(solvers.map(|(case, route)| Self::new(route, [case], AnyCase::Solver)))
            .chain(operators.map(|(case, route)| Self::new(route, [case], AnyCase::Operator)))
            .collect())
    }

    pub(crate) fn new<C>(
        route: Route,
        cases: impl IntoIterator<Item = C>,
        any: fn(C) -> AnyCase,
    ) -> Self {
        Self { route, cases: cases.into_iter().map(any).collect() }
    }

    /// What its cases call.
    pub fn name(&self) -> Name {
        self.cases[0].name()
    }

    /// Runs and checks each case.
    pub fn run(&self, queue: &Queue) -> Vec<Verdict> {
        self.cases.iter().map(|case| case.trial(queue, self.route)).collect()
    }
}
