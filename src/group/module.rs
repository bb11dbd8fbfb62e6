use std::fmt;
use std::marker::PhantomData;

use super::{Kernel, Routine};
use crate::plan::group::{Library, Wishes};
use crate::{DType, Device, DeviceError, Element, Error, Field, Policy, Queue, Result};

/// The functions that a kernel is to call on matrices of `T`, and how its work-items form teams.
#[derive(Clone, Debug)]
#[must_use]
pub struct Routines<T> {
    wishes: Wishes,
    element: PhantomData<fn(T)>,
}

impl<T: Field + Element> Default for Routines<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Field + Element> Routines<T> {
    /// None yet.
    pub fn new() -> Self {
        let wishes = Wishes {
            dtype: T::DTYPE,
            routines: Vec::new(),
            policy: Policy::Auto,
            team_size: None,
            teams_to_an_item: 1,
            workspace_limit: usize::MAX,
            max_group_size: usize::MAX,
        };
        Self { wishes, element: PhantomData }
    }
}

impl<T> Routines<T> {
    /// Adds `routine` as the function `name`. Its sides are from 1 to 32,768.
    pub fn with(mut self, name: &str, routine: Routine) -> Self {
        self.wishes.routines.push((name.to_owned(), routine.0));
        self
    }

    /// The most work-items in a team, a power of two. Without it, teams grow with the matrices. A team is
    /// never larger than the device's groups, and on a CPU it is one work-item.
    pub fn team_size(mut self, work_items: usize) -> Self {
        self.wishes.team_size = Some(work_items);
        self
    }

    /// The most work-items in a group. An OpenCL driver may allow a compiled kernel fewer than the device's
    /// limit, and [`Module::compile`] then gives the number in [`DeviceError::GroupTooLarge`].
    pub fn max_group_size(mut self, work_items: usize) -> Self {
        self.wishes.max_group_size = work_items;
        self
    }

    /// Gives each item so many teams, in as many groups as they need, for [`shared`](Routine::shared) routines.
    pub fn teams_per_item(mut self, teams: usize) -> Self {
        self.wishes.teams_to_an_item = teams;
        self
    }

    /// [`Policy::Generic`] uses no subgroup. One with a width uses subgroups of it, and makes it the default
    /// size of a team.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.wishes.policy = policy;
        self
    }

    /// The most local memory that a group's routines may take, in bytes. Without it, that is all there is.
    pub fn workspace_limit(mut self, bytes: usize) -> Self {
        self.wishes.workspace_limit = bytes;
        self
    }

    /// Writes them for `queue`'s device, which cannot be the host. If even one team's matrices exceed the
    /// workspace, the error is [`Error::Length`].
    pub fn module(&self, queue: &Queue) -> Result<Module> {
        let (device, dtype) = (queue.device().clone(), self.wishes.dtype);
        device.check_supports(dtype)?;
        Ok(Module { library: self.wishes.library(device.hardware())?, device, dtype })
    }
}

/// [`Routines`] written for one device.
#[derive(Clone)]
pub struct Module {
    library: Library,
    pub(super) device: Device,
    pub(super) dtype: DType,
}

impl Module {
    /// The text to put before a kernel, to compile it by other means than [`compile`](Self::compile).
    pub fn source(&self) -> &str {
        &self.library.text
    }

    /// The local memory that each group needs, in bytes. On CUDA, that is dynamic shared memory.
    pub fn workspace_bytes(&self) -> usize {
        self.library.local_bytes
    }

    /// The work-items in a team.
    pub fn team_size(&self) -> usize {
        self.library.seats.team_size
    }

    /// The work-items in a group.
    pub fn group_size(&self) -> usize {
        self.library.seats.group_size()
    }

    /// The groups that `count` items need.
    pub fn groups(&self, count: usize) -> Result<usize> {
        let groups = self.library.groups(count).filter(|_| i64::try_from(count).is_ok());
        groups.ok_or_else(|| Error::argument("count", format!("{count} items are too many")))
    }

    /// Compiles the kernel `name` in `source`, or finds it in the device's caches. The compiler's messages
    /// count the lines of `source`, and give `name` as its file.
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
