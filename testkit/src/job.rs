//! Cases of every family behind one interface, in jobs that mostly share a kernel.

use manymat::{Device, DeviceError, Error, Path, Queue, Result};

use crate::table::{self, CaseSet, Depth};
use crate::{Failure, Family, Name, Route, Subject, fused, operators, ragged, solvers};

/// One call, or one run of a fused program.
#[allow(missing_docs)]
#[derive(Clone, Debug)]
pub enum AnyCase {
    Routine(crate::Case),
    Solver(solvers::Case),
    Operator(operators::Case),
    Fused(fused::Case),
    Ragged(ragged::Case),
}

/// The outcome of a case.
pub struct Verdict {
    /// What was called.
    pub subject: Subject,
    /// The path that it took, if that is known.
    pub path: Option<Path>,
    /// The worst error, as a fraction of its bound.
    pub result: Result<f64, Failure>,
    /// For a failure, a message with the cause, the route and the whole case.
    pub complaint: Option<String>,
}

impl AnyCase {
    fn subject(&self) -> Subject {
        match self {
            Self::Routine(case) => Subject::Function(Name::Routine(case.routine)),
            Self::Solver(case) => Subject::Function(Name::Solver(case.solver)),
            Self::Operator(case) => Subject::Function(Name::Operator(case.operator)),
            Self::Fused(_) => Subject::Fused,
            Self::Ragged(case) => Subject::Ragged(case.routine()),
        }
    }

    /// Runs the case and checks its results.
    ///
    /// A listed implementation may turn out to need larger groups than its compiled kernel allows. The
    /// path's default is then checked instead, since the library adapts that one to the kernel's limit.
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
        let subject = self.subject();
        let result = match self {
            Self::Routine(case) => crate::trial(queue, case, route),
            Self::Solver(case) => solvers::trial(queue, case, route),
            Self::Fused(case) => fused::trial(queue, case, route),
            Self::Ragged(case) => ragged::trial(queue, case, route),
            Self::Operator(case) => {
                let outcome = operators::trial(queue, case, route);
                let complaint = outcome.complaint(case, route);
                let path = outcome.implementation.map(|taken| taken.path());
                return Verdict { subject, path, result: outcome.result, complaint };
            }
        };
        let complaint =
            result.as_ref().err().map(|failure| format!("{failure}\n    {route:?}\n    {self:?}"));
        Verdict { subject, path: route.forced_path(), result, complaint }
    }

    /// Runs the case and returns the bits of its results.
    pub fn bits(&self, queue: &Queue, route: Route) -> Result<Vec<u64>, Failure> {
        match self {
            Self::Routine(case) => Ok(crate::trial::run(queue, case, route)?.1.bits().collect()),
            Self::Solver(case) => {
                let outputs = solvers::Inputs::new(case)?.run(queue, route)?;
                Ok(outputs.values.iter().flat_map(crate::Values::bits).collect())
            }
            Self::Operator(case) => operators::bits(queue, case, route),
            Self::Fused(case) => fused::bits(queue, case, route),
            Self::Ragged(case) => ragged::bits(queue, case, route),
        }
    }
}

/// One or more cases of one routine. It is the unit of work that threads and processes share out.
#[derive(Clone, Debug)]
pub struct Job {
    /// How the cases are called.
    pub route: Route,
    /// The cases.
    pub cases: Vec<AnyCase>,
}

impl Job {
    /// The table of jobs for these families on `device`.
    pub fn table(device: &Device, depth: Depth, families: &[Family]) -> Result<Vec<Self>> {
        fn each<C>(cases: Vec<(C, Route)>, any: fn(C) -> AnyCase) -> Vec<Job> {
            cases.into_iter().map(|(case, route)| Job::new(route, [case], any)).collect()
        }
        let of_set = |CaseSet { route, cases }| Self::new(route, cases, AnyCase::Routine);
        let mut jobs = Vec::new();
        for family in families {
            jobs.extend(match family {
                Family::Products => table::all(device, depth).into_iter().map(of_set).collect(),
                Family::Solvers => each(solvers::table::all(device, depth)?, AnyCase::Solver),
                Family::Operators => each(operators::table::all(device, depth), AnyCase::Operator),
                Family::Fused => each(fused::table::all(device, depth)?, AnyCase::Fused),
                Family::Ragged => each(ragged::table::all(device, depth), AnyCase::Ragged),
            });
        }
        Ok(jobs)
    }

    pub(crate) fn new<C>(
        route: Route,
        cases: impl IntoIterator<Item = C>,
        any: fn(C) -> AnyCase,
    ) -> Self {
        Self { route, cases: cases.into_iter().map(any).collect() }
    }

    /// What its cases call.
    pub fn subject(&self) -> Subject {
        self.cases[0].subject()
    }

    /// Runs and checks each case.
    pub fn run(&self, queue: &Queue) -> Vec<Verdict> {
        self.cases.iter().map(|case| case.trial(queue, self.route)).collect()
    }
}
