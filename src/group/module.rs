use std::fmt;
use std::marker::PhantomData;

use super::{Kernel, Routine};
use crate::plan::group::{Library, Specification};
use crate::{DType, Device, DeviceError, Element, Error, Field, Policy, Queue, Result};

/// A builder for the functions that a kernel will call on matrices of `T`, and for how its work-items form teams.
#[derive(Clone, Debug)]
#[must_use]
pub struct Routines<T> {
    specification: Specification,
    element: PhantomData<fn(T)>,
}

impl<T: Field + Element> Default for Routines<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Field + Element> Routines<T> {
    /// An empty set of routines.
    pub fn new() -> Self {
        Self { specification: Specification::new(T::DTYPE), element: PhantomData }
    }
}

impl<T> Routines<T> {
    /// Adds `routine` as the function `name`. Each dimension of its matrices must be from 1 to 32,768.
    pub fn with(mut self, name: &str, routine: Routine) -> Self {
        self.specification.routines.push((name.to_owned(), routine.0));
        self
    }

    /// Sets the maximum number of work-items in a team, which must be a power of two. By default, teams grow with the
    /// matrices. A team is never larger than the device's largest group, and on a CPU it is always one work-item.
    pub fn team_size(mut self, work_items: usize) -> Self {
        self.specification.team_size = Some(work_items);
        self
    }

    /// Sets the maximum number of work-items in a group. An OpenCL driver may allow a compiled kernel fewer than the
    /// device's limit. [`Module::compile`] then fails with [`DeviceError::GroupTooLarge`], which has the number to pass
    /// here.
    pub fn max_group_size(mut self, work_items: usize) -> Self {
        self.specification.max_group_size = work_items;
        self
    }

    /// Gives each item several teams, which split the work of [`shared`](Routine::shared) routines. An item's teams can
    /// span several groups.
    pub fn teams_per_item(mut self, teams: usize) -> Self {
        self.specification.teams_per_item = teams;
        self
    }

    /// Chooses how subgroups are used. [`Policy::Generic`] uses none. A policy with a width uses subgroups of that
    /// width, and makes it the default team size.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.specification.policy = policy;
        self
    }

    /// Limits the local memory that a group's routines may use, in bytes. The default is the device's limit.
    pub fn workspace_limit(mut self, bytes: usize) -> Self {
        self.specification.workspace_limit = bytes;
        self
    }

    /// Generates the routines for `queue`'s device, which cannot be the host. It fails with [`Error::Length`] if the
    /// matrices of even one team exceed the workspace limit.
    pub fn module(&self, queue: &Queue) -> Result<Module> {
        let (device, dtype) = (queue.device().clone(), self.specification.dtype);
        device.check_supports(dtype)?;
        Ok(Module { library: self.specification.library(device.hardware())?, device, dtype })
    }
}

/// [`Routines`] that have been generated for one device.
#[derive(Clone)]
pub struct Module {
    library: Library,
    pub(super) device: Device,
    pub(super) dtype: DType,
}

impl Module {
    /// The source to put in front of a kernel that you compile yourself, rather than with [`compile`](Self::compile).
    pub fn source(&self) -> &str {
        &self.library.text
    }

    /// The local memory that each group needs, in bytes. On CUDA, that is dynamic shared memory.
    pub fn workspace_bytes(&self) -> usize {
        self.library.local_bytes
    }

    /// The number of work-items in a team.
    pub fn team_size(&self) -> usize {
        self.library.group_shape.team_size
    }

    /// The number of work-items in a group.
    pub fn group_size(&self) -> usize {
        self.library.group_shape.group_size()
    }

    /// The number of groups that `count` items need.
    pub fn groups(&self, count: usize) -> Result<usize> {
        let Library { teams_per_item, group_shape, .. } = self.library;
        let teams = count.checked_mul(teams_per_item).filter(|_| i64::try_from(count).is_ok());
        teams.map(|teams| teams.div_ceil(group_shape.teams)).ok_or_else(|| {
            Error::argument("count", format!("{count} items are more than one launch can index"))
        })
    }

    /// Compiles the kernel `name` in `source`, or finds it in the device's caches. Compiler messages use the line
    /// numbers of `source`, and give `name` as its file.
    pub fn compile(&self, name: &str, source: &str) -> Result<Kernel> {
        let source = self.library.source(name, source)?;
        let compiled = self.device.raw.kernel(&source).map_err(|mut error| {
            if let DeviceError::Compile { log, .. } = &mut error {
                *log = Library::in_users_lines(log, name, &source);
            }
            error
        })?;
        Ok(Kernel { compiled, module: self.clone() })
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module")
            .field("device", &self.device)
            .field("team_size", &self.team_size())
            .field("group_size", &self.group_size())
            .field("workspace_bytes", &self.workspace_bytes())
            .finish()
    }
}
