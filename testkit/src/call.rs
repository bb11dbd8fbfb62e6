//! Makes the call that a case of `blas` describes.

use manymat::blas::{self, Gemm, Gemv, Hemm, Her2k, Herk, Symm, Syr2k, Syrk, Trmm, TrmmInto};
use manymat::tuning::{Report, Search};
use manymat::{Any, Buffer, Implementation, Over, Path, Policy, Queue, Result, View, ViewMut};

use crate::{Case, Routine};

/// How a case is called. The housekeeping routines have only one-line calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Through the routine's function, which chooses the implementation itself.
    OneLine,
    /// Through a plan.
    Planned {
        /// The plan's policy.
        policy: Policy,
        /// The only path allowed, if any.
        path: Option<Path>,
        /// An index into the implementations that the policy and the path allow.
        index: usize,
    },
}

impl Route {
    /// The plan that a large one-line call takes.
    pub const BEST: Self = Self::Planned { policy: Policy::Auto, path: None, index: 0 };

    /// A plan that uses only the generic kernels.
    pub const GENERIC: Self = Self::Planned { policy: Policy::Generic, path: None, index: 0 };

    /// A plan that uses the kernels of a size class.
    pub const SIZE_CLASS: Self = Self::Planned { policy: Policy::SizeClass, path: None, index: 0 };

    /// The best plan on `path`.
    pub const fn on(path: Path) -> Self {
        Self::Planned { policy: Policy::Auto, path: Some(path), index: 0 }
    }

    /// The only path that the route allows, if it is restricted to one.
    pub fn forced_path(self) -> Option<Path> {
        match self {
            Self::Planned { policy: Policy::Generic, path: None, .. } => Some(Path::Generic),
            Self::Planned { path, .. } => path,
            Self::OneLine => None,
        }
    }
}

/// Invokes `$use!` with the routine's function, its description, its options, its inputs and its arguments.
macro_rules! with_product {
    ($case:expr, $a:ident, $b:ident, $use:ident, $otherwise:expr) => {{
        #[allow(unused_variables)]
        let (&Case { side, uplo, diag, .. }, [alpha, beta]) = ($case, $case.scalars());
        match $case.routine {
            Routine::Gemm => $use!(gemm, Gemm, (), ($a, $b), (alpha, $a, $b, beta)),
            Routine::Gemv => $use!(gemv, Gemv, (), ($a, $b), (alpha, $a, $b, beta)),
            Routine::Symm => $use!(symm, Symm, (side, uplo), ($a, $b), (alpha, $a, $b, beta)),
            Routine::Hemm => $use!(hemm, Hemm, (side, uplo), ($a, $b), (alpha, $a, $b, beta)),
            Routine::Trmm => $use!(trmm, Trmm, (side, uplo, diag), ($a), (alpha, $a)),
            Routine::TrmmInto => {
                $use!(trmm_into, TrmmInto, (side, uplo, diag), ($a, $b), (alpha, $a, $b))
            }
            Routine::Syrk => $use!(syrk, Syrk, (uplo), ($a), (alpha, $a, beta)),
            Routine::Herk => $use!(herk, Herk, (uplo), ($a), (alpha.re, $a, beta.re)),
            Routine::Syr2k => $use!(syr2k, Syr2k, (uplo), ($a, $b), (alpha, $a, $b, beta)),
            Routine::Her2k => $use!(her2k, Her2k, (uplo), ($a, $b), (alpha, $a, $b, beta.re)),
            _ => $otherwise,
        }
    }};
}

macro_rules! describe {
    ($description:expr, $policy:expr, $path:expr) => {{
        let description = $description.policy($policy);
        match $path {
            Some(path) => description.path(path),
            None => description,
        }
    }};
}

/// The description of any product, behind one interface.
pub trait Described: Send + Sync {
    /// Lists the implementations on `path`, or on all paths, best first.
    fn list(&self, queue: &Queue, path: Option<Path>) -> Result<Vec<Implementation>>;
    /// Compiles the kernels of `route`. For a one-line call, these are its specialised kernels.
    fn prepare(&self, queue: &Queue, route: Route) -> Result<Implementation>;
    /// Autotunes it over the implementations on `path`, or on all paths.
    fn tune(&self, queue: &Queue, path: Option<Path>, search: Search<'_>) -> Result<Report>;
}

macro_rules! described {
    ($($Name:ident),*) => {$(
        impl Described for $Name<Any> {
            fn list(&self, queue: &Queue, path: Option<Path>) -> Result<Vec<Implementation>> {
                describe!(self.clone(), Policy::Auto, path).implementations(queue)
            }

            fn prepare(&self, queue: &Queue, route: Route) -> Result<Implementation> {
                let Route::Planned { policy, path, index } = route else {
                    return Ok(self.plan(queue)?.implementation().clone());
                };
                let plan = describe!(self.clone(), policy, path).implementation(index).plan(queue)?;
                Ok(plan.implementation().clone())
            }

            fn tune(&self, queue: &Queue, path: Option<Path>, search: Search<'_>) -> Result<Report> {
                describe!(self.clone(), Policy::Auto, path).tune(queue, search)
            }
        }
    )*};
}
described!(Gemm, Gemv, Symm, Hemm, Trmm, TrmmInto, Syrk, Herk, Syr2k, Her2k);

impl Case {
    /// Enqueues the call.
    pub fn call(
        &self,
        queue: &Queue,
        route: Route,
        [a, b]: [View<'_, Any>; 2],
        c: ViewMut<'_, Any>,
    ) -> Result<()> {
        let queue = &queue.with_precision(self.precision);
        macro_rules! call {
            ($function:ident, $Name:ident, ($($option:expr),*), ($($input:expr),*), ($($argument:expr),*)) => {
                match route {
                    Route::OneLine => blas::$function(queue, $($option,)* $($argument,)* c),
                    Route::Planned { policy, path, index } => {
                        let description = describe!($Name::new($($option,)* $(self.planned($input)?,)* self.planned(View::from(&c))?), policy, path);
                        description.implementation(index).plan(queue)?.run(queue, $($argument,)* c)
                    }
                }
            };
        }
        with_product!(self, a, b, call, self.call_housekeeping(queue, [a, b], c))
    }

    /// The items of `view` that a plan is made for.
    fn planned<'a>(&self, view: View<'a, Any>) -> Result<View<'a, Any>> {
        match self.planned_for {
            Some(len) if view.layout().shape()[0] == self.batch[0] => view.items(..len),
            _ => Ok(view),
        }
    }

    fn call_housekeeping(
        &self,
        queue: &Queue,
        [a, b]: [View<'_, Any>; 2],
        c: ViewMut<'_, Any>,
    ) -> Result<()> {
        let [alpha, beta] = self.scalars();
        let over = if self.routine.is_over_batch() { Over::Batch } else { Over::EachItem };
        match self.routine {
            Routine::Fill => blas::fill(queue, alpha, c),
            Routine::SetIdentity => blas::set_identity(queue, c),
            Routine::AddToDiagonal => blas::add_to_diagonal(queue, alpha, c),
            Routine::Copy => blas::copy(queue, a, c),
            Routine::Axpby => blas::axpby(queue, alpha, a, beta, c),
            Routine::Dot | Routine::DotOverBatch => blas::dot(queue, over, a, b, c),
            _ => blas::norm(queue, over, a, c),
        }
    }

    /// Describes a product on these views. The housekeeping routines have no description.
    fn describe_on(&self, [a, b, c]: [View<'_, Any>; 3]) -> Option<Box<dyn Described>> {
        macro_rules! boxed {
            ($function:ident, $Name:ident, ($($option:expr),*), ($($input:expr),*), $arguments:tt) => {
                Some(Box::new($Name::new($($option,)* $($input,)* c)))
            };
        }
        with_product!(self, a, b, boxed, None)
    }

    /// Describes a product for the count that the case plans for. This briefly allocates the operands.
    pub fn describe(&self, queue: &Queue) -> Result<Option<Box<dyn Described>>> {
        let (placements, dtypes) = (self.placements(), self.dtypes());
        let [a, b, c] = [0, 1, 2].map(|at| Buffer::zeros_of(queue, dtypes[at], placements[at].len));
        let buffers = [a?, b?, c?];
        let [a, b, c] =
            [0, 1, 2].map(|operand| self.planned(placements[operand].view(&buffers[operand])?));
        Ok(self.describe_on([a?, b?, c?]))
    }

    /// Compiles the kernels that `route` would take for a large batch, without allocating one.
    pub fn prepare(&self, queue: &Queue, route: Route) -> Result<Option<Implementation>> {
        let described = self.without_items(queue, |views| Ok(self.describe_on(views)))?;
        described.map(|described| described.prepare(queue, route)).transpose()
    }

    /// Calls `work` with views that have the case's strides and an empty first axis.
    fn without_items<R>(
        &self,
        queue: &Queue,
        work: impl FnOnce([View<'_, Any>; 3]) -> Result<R>,
    ) -> Result<R> {
        let [a, b, c] = self.dtypes().map(|dtype| Buffer::zeros_of(queue, dtype, 0));
        let (buffers, mut placements) = ([a?, b?, c?], self.placements());
        for placement in &mut placements {
            if placement.shape[0] != self.batch[0] {
                placement.strides[0] = 0;
            }
            placement.shape[0] = 0;
        }
        let [a, b, c] = [0, 1, 2].map(|operand| placements[operand].view(&buffers[operand]));
        work([a?, b?, c?])
    }
}
