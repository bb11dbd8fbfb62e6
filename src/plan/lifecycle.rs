//! The steps from a problem to a compiled schedule, which are the same for every family of routines.
//!
//! ```text
//! views → problem → candidates → schedule → run
//! ```
//!
//! A [`Family`] supplies only its problem and the candidates for it. Listing and lowering those is a pure function
//! of the problem and the [`Hardware`].

use std::fmt;
use std::sync::Arc;

use manymat_device::{Cache, InstructionSet};

use super::fit::compile_fitted;
use super::schedule::{Executable, Schedule};
use super::{Hardware, Implementation, Path, Request, blas, fused, housekeeping, lapack, ragged};
use crate::cpu::Blocking;
use crate::problem::call::{Call, Chunk};
use crate::problem::ops;
use crate::{Backend, DType, Error, Queue, Result};

/// A problem of one family: checked, plain data that holds all that its kernels may be specialised for.
pub(crate) trait Family: fmt::Display {
    /// The element type, which the device must support.
    fn dtype(&self) -> DType;

    /// Makes the checks that depend on the device or are too slow for every call.
    fn check(&self, _hardware: &Hardware, _request: Request) -> Result<()> {
        Ok(())
    }

    /// The ways to run it with kernels, best first. Those on other paths than `request` allows may be left out.
    fn candidates<'a>(&'a self, hardware: &'a Hardware, request: Request)
    -> Result<Candidates<'a>>;

    /// Its candidates on every back end, if it runs as a problem of another family.
    fn delegated(&self, _hardware: &Hardware, _request: Request) -> Result<Option<Candidates<'_>>> {
        Ok(None)
    }

    /// The ways to run it with the host's SIMD kernels, best first. All are on [`Path::Host`].
    fn host_candidates(&self, set: InstructionSet) -> Candidates<'_>;

    /// Adds the steps that run its reference.
    fn lower_to_reference(&self, schedule: &mut Schedule);

    /// Why `path` cannot run it or is not the first choice, if the family has more to say than its ranking.
    fn why_not(&self, _hardware: &Hardware, _request: Request, _path: Path) -> Option<String> {
        None
    }

    /// What a tuning file calls it. This is a stored format: a problem must keep its key in every release.
    fn key(&self, _request: Request) -> String {
        self.to_string()
    }

    /// Whether every correct implementation may give its results other signs or phases, as with eigenvectors.
    fn has_arbitrary_signs(&self) -> bool {
        false
    }

    /// The cache that keeps its plans, if that is not the device's.
    fn own_cache(&self) -> Option<Arc<PlanCache>> {
        None
    }
}

pub(crate) type Candidates<'a> = Box<dyn Iterator<Item = Candidate<'a>> + 'a>;

type Lower<'a> = Box<dyn FnOnce(&mut Schedule) -> Result<()> + 'a>;

/// One way to run a problem.
pub(crate) struct Candidate<'a> {
    pub(crate) implementation: Implementation,
    lower: Lower<'a>,
}

impl<'a> Candidate<'a> {
    /// `lower` adds its steps to an empty schedule. That happens only if the candidate is taken.
    pub(crate) fn new(
        implementation: Implementation,
        lower: impl FnOnce(&mut Schedule) -> Result<()> + 'a,
    ) -> Self {
        Self { implementation, lower: Box::new(lower) }
    }

    /// A candidate for each of the host's `blockings`, whose one step is `run`.
    pub(crate) fn on_host(
        blockings: impl Iterator<Item = Blocking> + 'a,
        run: impl Fn(Blocking, &Chunk<'_>) -> Result<()> + Clone + Send + Sync + 'static,
    ) -> Candidates<'a> {
        Box::new(blockings.map(move |blocking| {
            let run = run.clone();
            Self::new(Implementation::new(Path::Host, blocking.format), move |schedule| {
                schedule.on_host(move |chunk| run(blocking, chunk));
                Ok(())
            })
        }))
    }

    /// The list that has only this candidate.
    pub(crate) fn alone(self) -> Candidates<'a> {
        Box::new(std::iter::once(self))
    }

    pub(crate) fn schedule(self) -> Result<Schedule> {
        let mut schedule = Schedule::default();
        (self.lower)(&mut schedule).map(|()| schedule)
    }
}

macro_rules! families {
    ($($Variant:ident($Family:ty)),* $(,)?) => {
        /// A problem of any family.
        // Each call builds one on the stack, where boxing the large variants would cost it an allocation.
        #[allow(clippy::large_enum_variant)]
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Problem {
            $($Variant($Family)),*
        }

        impl Problem {
            pub(crate) fn family(&self) -> &dyn Family {
                match self {
                    $(Self::$Variant(problem) => problem),*
                }
            }
        }

        $(impl From<$Family> for Problem {
            fn from(problem: $Family) -> Self {
                Self::$Variant(problem)
            }
        })*
    };
}

families! {
    Product(blas::Product),
    Solver(lapack::Problem),
    Operator(ops::Problem),
    Fused(fused::Problem),
    Ragged(ragged::Problem),
    Update(housekeeping::Update),
    Reduction(housekeeping::Reduction),
    AnyFailure(housekeeping::AnyFailure),
}

const HOST_HAS_NO_KERNELS: &str = "the host device runs no kernels, but `opencl:cpu` does";

impl dyn Family + '_ {
    /// The candidates that `request`'s policy and path allow, best first.
    pub(crate) fn allowed<'a>(
        &'a self,
        hardware: &'a Hardware,
        request: Request,
    ) -> Result<impl Iterator<Item = Candidate<'a>>> {
        self.check(hardware, request)?;
        let delegated = self.delegated(hardware, request)?;
        let all = match (delegated, hardware.backend, hardware.limits.instruction_set) {
            (Some(all), ..) => all,
            (_, Backend::Host, Some(set)) => self.host_candidates(set),
            (_, Backend::Host, None) => {
                let reference =
                    Implementation::new(Path::Host, "the reference, in double precision");
                let lower = |schedule: &mut Schedule| {
                    self.lower_to_reference(schedule);
                    Ok(())
                };
                Candidate::new(reference, lower).alone()
            }
            _ => self.candidates(hardware, request)?,
        };
        Ok(all.filter(move |candidate| request.allows(candidate.implementation.path())))
    }

    pub(crate) fn implementations(
        &self,
        hardware: &Hardware,
        request: Request,
    ) -> Result<Vec<Implementation>> {
        match self.allowed(hardware, request) {
            Ok(all) => Ok(all.map(|candidate| candidate.implementation).collect()),
            Err(Error::NoImplementation { .. }) => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    /// The candidate that `request` asks for, or an error that says why there is none.
    pub(crate) fn choose<'a>(
        &'a self,
        hardware: &'a Hardware,
        request: Request,
    ) -> Result<Candidate<'a>> {
        if let Some(candidate) = self.allowed(hardware, request)?.nth(request.index) {
            return Ok(candidate);
        }
        let reason = match (self.allowed(hardware, request)?.count(), request.forced_path()) {
            (0, Some(path)) => {
                let cause = match hardware.backend {
                    Backend::Host => Some(HOST_HAS_NO_KERNELS.into()),
                    _ => self.why_not(hardware, request, path),
                };
                let cause = cause.map_or(String::new(), |cause| format!(": {cause}"));
                format!("the {path} path cannot run this problem on {hardware}{cause}")
            }
            (len, _) => format!("entry {} was asked for, but the list has {len}", request.index),
        };
        Err(Error::NoImplementation { reason })
    }

    /// A line for each path other than `taken` that could have run it, or that the family can comment on.
    pub(super) fn other_paths(&self, hardware: &Hardware, request: Request, taken: Path) -> String {
        if hardware.backend == Backend::Host {
            return format!("\n  no other path: {HOST_HAS_NO_KERNELS}");
        }
        let listed = self.implementations(hardware, request.unforced()).unwrap_or_default();
        let cause =
            if request == request.unforced() { "it ranks lower" } else { "it was not asked for" };
        let line = |&path: &Path| {
            let best = listed.iter().find(|other| other.path() == path);
            let ranking = || best.map(|best| format!("{cause}, with {}", best.tiles));
            let reason = self.why_not(hardware, request, path).or_else(ranking)?;
            Some(format!("\n  not {path}: {reason}"))
        };
        Path::ALL.iter().filter(|&&path| path != taken).filter_map(line).collect()
    }
}

/// The implementation that was chosen for a problem, compiled.
pub(crate) struct Prepared {
    pub(crate) implementation: Implementation,
    pub(crate) executable: Executable,
    /// The line of `explain` that says how it won in tuning, or why a tuning file or a winner was not used.
    pub(crate) tuning: Option<Result<String, String>>,
}

/// Compiled schedules by their problem, their request, and the [state](crate::tuning::Winners::generation) of the
/// tuning results. A cached call therefore costs the same with and without tuning.
pub(crate) type PlanCache = Cache<(Problem, Request, u64), Arc<Prepared>>;

/// The number of plans that a device keeps.
pub(crate) const PLANS_KEPT: usize = 1024;

impl Problem {
    /// Compiles the implementation that `request` asks for, or finds it in the cache.
    pub(crate) fn prepare(self, queue: &Queue, request: Request) -> Result<Arc<Prepared>> {
        let (device, own_cache) = (queue.device(), self.family().own_cache());
        let key = (self, request, device.winners.generation());
        own_cache.as_ref().unwrap_or(&device.plans).get_or_make(&key, || {
            let family = key.0.family();
            device.check_supports(family.dtype())?;
            let compile = |request: Request| {
                let (implementation, executable) = compile_fitted(queue, request, |hardware| {
                    let candidate = family.choose(hardware, request)?;
                    Ok((candidate.implementation.clone(), candidate.schedule()?))
                })?;
                Ok(Prepared { implementation, executable, tuning: None })
            };
            device.winners.apply(family, device.hardware(), request, compile).map(Arc::new)
        })
    }

    /// Runs a one-line call. A `call` with no items is only checked.
    pub(crate) fn call(self, queue: &Queue, request: Request, call: Call<'_>) -> Result<()> {
        call.check(queue)?;
        if call.count() == 0 {
            return Ok(());
        }
        if let Some(interceptor) = &queue.interceptor
            && interceptor.intercept(queue, &self, request, call)?
        {
            return Ok(());
        }
        let executable = &self.prepare(queue, request)?.executable;
        let bytes = executable.workspace_bytes(call.count());
        queue.with_workspace_of(bytes, |workspace| executable.run(queue, call, workspace))
    }
}
