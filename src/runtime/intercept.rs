//! Describing, planning and tuning whatever one-line calls a piece of a program makes.
//!
//! The program gets a handle to its queue that intercepts each call once its problem is known. That works for every
//! family, so no routine needs a description of its own.

use std::sync::Arc;

use manymat_device::process::Mutex;

use super::precompile::Precompilation;
use crate::plan::{Described, Problem, Request};
use crate::problem::call::Call;
use crate::tuning::{Report, Sample, Search};
use crate::{Description, Error, Plan, Queue, Result};

/// What has been recorded so far. It is `None` once the program has returned, so that a handle which outlives
/// the program works as usual.
pub(super) type Recording<T> = Arc<Mutex<Option<Vec<T>>>>;

#[derive(Clone)]
pub(crate) enum Interceptor {
    /// Keeps each distinct problem with its largest number of items, and runs nothing.
    Describe(Recording<(Problem, usize)>),
    /// Keeps a copy of the first operands of each distinct problem, and lets the call run.
    Sample(Recording<Sample>),
    /// Keeps each call, and runs nothing.
    Precompile(Precompilation),
    Plans(Arc<[Plan]>),
}

impl Interceptor {
    /// Returns whether it has dealt with the call, which must then not run as usual.
    pub(crate) fn intercept(
        &self,
        queue: &Queue,
        problem: &Problem,
        request: Request,
        call: Call<'_>,
    ) -> Result<bool> {
        match self {
            Self::Describe(problems) => {
                let Some(problems) = &mut *problems.lock() else { return Ok(false) };
                match problems.iter_mut().find(|(known, _)| known == problem) {
                    Some((_, count)) => *count = call.count().max(*count),
                    None => problems.push((problem.clone(), call.count())),
                }
                Ok(true)
            }
            Self::Sample(samples) => {
                if let Some(samples) = &mut *samples.lock()
                    && samples.iter().all(|sample| sample.problem != *problem)
                    && has_a_choice(queue, problem)?
                {
                    samples.push(Sample::copy_of(queue, problem.clone(), call)?);
                }
                Ok(false)
            }
            Self::Precompile(calls) => {
                Ok(calls.record(queue.device(), problem, request, call.count()))
            }
            Self::Plans(plans) => {
                let Some(plan) = plans.iter().find(|plan| plan.problem() == problem) else {
                    let difference = format!("the queue has no plan for {}", problem.family());
                    return Err(Error::PlanMismatch { difference });
                };
                plan.run_call(queue, call).map(|()| true)
            }
        }
    }
}

fn has_a_choice(queue: &Queue, problem: &Problem) -> Result<bool> {
    let request = queue.asking(Default::default());
    Ok(problem.family().allowed(queue.device().hardware(), request)?.nth(1).is_some())
}

/// Copies of the operands of one device's one-line calls, on which their problems can be tuned.
#[derive(Clone)]
pub struct Samples(Recording<Sample>);

impl Samples {
    /// Starts an empty recording.
    pub fn start() -> Self {
        Self(Arc::new(Mutex::new(Some(Vec::new()))))
    }

    /// A handle to `queue` whose calls are sampled, until the recording has ended.
    pub fn recording(&self, queue: Queue) -> Queue {
        Queue { interceptor: Some(Interceptor::Sample(self.0.clone())), ..queue }
    }

    /// Ends the recording without tuning anything.
    pub fn abandon(&self) {
        self.0.lock().take();
    }

    /// Ends the recording, and tunes each of its problems on `queue`.
    pub fn tune(&self, queue: &Queue, mut search: Search<'_>) -> Result<Vec<Report>> {
        let samples = self.0.lock().take().unwrap_or_default();
        let request = queue.asking(Default::default());
        samples.into_iter().map(|sample| sample.tune(queue, request, &mut search)).collect()
    }
}

impl Queue {
    /// Describes the one-line calls that `program` makes on the handle that it is given, without running them.
    ///
    /// There is one description for each distinct problem, in the order of the calls. Operands are checked as
    /// usual, but no routine or plan computes anything, and results in new memory are zero. Uploads, downloads and
    /// your own kernels still run.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, Queue, blas};
    /// # let queue = Device::best()?.queue()?;
    /// let x = Batch::<f32>::from_slice(&queue, [1, 1, 2], RowMajor, &[1., 2.])?;
    /// let mut y = Batch::<f32>::zeros(&queue, [1, 1, 2], RowMajor)?;
    /// let mut step = |queue: &Queue| blas::axpby(queue, 2.0, &x, 1.0, &mut y);
    ///
    /// let plan = queue.describe(&mut step)?[0].plan(&queue)?;
    /// println!("{}", plan.explain());
    /// step(&queue.with_plans([plan]))?;
    /// assert_eq!(y.to_vec(&queue, RowMajor)?, [2., 4.]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    pub fn describe<R>(
        &self,
        program: impl FnOnce(&Self) -> Result<R>,
    ) -> Result<Vec<Description>> {
        let describe =
            |(problem, count)| Description { described: Described::new(Ok(problem), count) };
        let recording = Arc::new(Mutex::new(Some(Vec::new())));
        let interceptor = Some(Interceptor::Describe(recording.clone()));
        let outcome = program(&Self { interceptor, ..self.clone() });
        let problems = recording.lock().take().unwrap_or_default();
        outcome.map(|_| problems.into_iter().map(describe).collect())
    }

    /// A handle to the same queue whose one-line calls run through `plans`, and so never compile or allocate a
    /// workspace. A call for which there is no plan is refused with [`Error::PlanMismatch`].
    ///
    /// The calls must have the types, shapes, strides and options that were [described](Self::describe). Uploads,
    /// downloads and checks of a status need no plan.
    #[must_use]
    pub fn with_plans(&self, plans: impl IntoIterator<Item = Plan>) -> Self {
        Self { interceptor: Some(Interceptor::Plans(plans.into_iter().collect())), ..self.clone() }
    }

    /// Runs `program` once, and then [tunes](crate::tuning) each problem of its one-line calls that has more than one
    /// implementation. It returns a report for each of those, in the order of the calls.
    ///
    /// Each problem is timed on copies of the buffers that its first call was given, which are kept in host memory
    /// until then. An implementation can win only if its results agree with those of the default.
    ///
    /// ```no_run
    /// # use manymat::{Batch, Device, Order::ColMajor, Uplo, lapack, tuning::Search};
    /// # let queue = Device::best()?.queue()?;
    /// let mut a = Batch::<f32>::identity(&queue, [100_000, 12, 12], ColMajor)?;
    /// for report in queue.tune(Search::new(), |queue| lapack::potrf(queue, Uplo::Lower, &mut a))? {
    ///     println!("{} takes {:?}", report.winner, report.time);
    /// }
    /// # Ok::<(), manymat::Error>(())
    /// ```
    pub fn tune<R>(
        &self,
        search: Search<'_>,
        program: impl FnOnce(&Self) -> Result<R>,
    ) -> Result<Vec<Report>> {
        let samples = Samples::start();
        program(&samples.recording(self.clone())).inspect_err(|_| samples.abandon())?;
        samples.tune(self, search)
    }

    /// The handle for the library's own calls within a transfer or a check of a status. Those must always run.
    pub(crate) fn unintercepted(&self) -> Self {
        Self { interceptor: None, ..self.clone() }
    }

    /// Whether its calls are only being recorded, so that nothing may be computed.
    pub(crate) fn is_describing(&self) -> bool {
        match &self.interceptor {
            Some(Interceptor::Describe(problems)) => problems.lock().is_some(),
            Some(Interceptor::Precompile(calls)) => calls.is_recording(),
            _ => false,
        }
    }
}
