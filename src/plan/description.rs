//! A call that is described ahead of time, so that it can be made into a plan.

use super::{Problem, Request};
use crate::{Implementation, Queue, Result};

/// The types, layouts and options of any one call, from [`Queue::describe`].
///
/// Most routines also have a typed description with the same methods, such as [`Gemm`](crate::blas::Gemm).
#[derive(Clone, Debug)]
#[must_use]
pub struct Description {
    pub(crate) described: Described,
}

/// What every kind of description holds.
#[derive(Clone, Debug)]
pub(crate) struct Described {
    /// The problem, or the reason why the operands do not fit together.
    pub(crate) problem: Result<Problem>,
    /// The number of items to reserve workspace for, or zero for very many.
    pub(crate) count: usize,
    pub(crate) request: Request,
    pub(crate) owns_workspace: bool,
}

impl Described {
    pub(crate) fn new(problem: Result<impl Into<Problem>>, count: usize) -> Self {
        let request = Request { takes_winner: true, ..Request::default() };
        Self { problem: problem.map(Into::into), count, request, owns_workspace: true }
    }

    pub(crate) fn problem(&self) -> Result<&Problem> {
        self.problem.as_ref().map_err(Clone::clone)
    }

    pub(crate) fn implementations(&self, queue: &Queue) -> Result<Vec<Implementation>> {
        let (family, device) = (self.problem()?.family(), queue.device());
        device.check_supports(family.dtype())?;
        family.implementations(device.hardware(), queue.asking(self.request))
    }
}

/// Declares the methods that all descriptions have. The type has the field `described` and those that are listed.
macro_rules! description_methods {
    ($($field:ident),*) => {
        /// Restricts the choice of path. Only products have a subgroup path.
        pub fn policy(mut self, policy: $crate::Policy) -> Self {
            self.described.request.policy = policy;
            self.described.request.takes_winner &= policy == $crate::Policy::Auto;
            self
        }

        /// Allows only `path`. Planning then fails, with the reason, if that path cannot run the problem.
        pub fn path(mut self, path: $crate::Path) -> Self {
            self.described.request.path = Some(path);
            self.described.request.takes_winner = false;
            self
        }

        /// Takes entry `index` of [`implementations`](Self::implementations) in place of the default.
        pub fn implementation(mut self, index: usize) -> Self {
            self.described.request.index = index;
            self.described.request.takes_winner = false;
            self
        }

        /// Makes a plan that allocates no workspace. If it needs one, run it on a queue
        /// [that has one](crate::Queue::with_workspace).
        pub fn without_workspace(mut self) -> Self {
            self.described.owns_workspace = false;
            self
        }

        /// The ways to run it on `queue`'s device that the policy and the path allow. They are sorted best
        /// first, as far as can be told without tuning. The list may differ between releases.
        pub fn implementations(
            &self,
            queue: &$crate::Queue,
        ) -> $crate::Result<Vec<$crate::Implementation>> {
            self.described.implementations(queue)
        }

        /// Compiles it for `queue`'s device, or finds it in that device's caches.
        pub fn plan(&self, queue: &$crate::Queue) -> $crate::Result<$crate::Plan<Self>> {
            let copy = Self { described: self.described.clone(), $($field: self.$field.clone()),* };
            $crate::Plan::new(queue, &self.described, copy)
        }
    };
}
pub(crate) use description_methods;

impl Description {
    description_methods!();
}
