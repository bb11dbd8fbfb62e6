//! From a checked problem to its launches. [`lifecycle`] has the steps that all families share.

pub(crate) mod blas;
mod description;
mod fit;
pub(crate) mod fused;
pub(crate) mod group;
mod hardware;
pub(crate) mod housekeeping;
pub(crate) mod lapack;
mod lifecycle;
#[cfg(test)]
pub(crate) mod made_up;
mod ops;
mod path;
mod planned;
pub(crate) mod ragged;
mod request;
mod schedule;
mod search;
mod size_class;
mod source;
mod team;
#[cfg(test)]
mod utilities;
mod watchdog;

pub use description::Description;
pub(crate) use description::{Described, description_methods};
pub(crate) use hardware::Hardware;
pub(crate) use lifecycle::{Candidate, Family, PLANS_KEPT, PlanCache, Prepared, Problem};
pub use path::{Implementation, Path, Policy};
pub use planned::Plan;
pub(crate) use request::Request;
pub(crate) use schedule::launch;
