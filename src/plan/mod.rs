//! From a checked problem to a launch: choosing a path and its tiles, the source, and the caches.
//!
//! Choosing is a pure function of the problem and the device's limits.

pub(crate) mod blas;
pub(crate) mod elementwise;
mod fit;
pub(crate) mod fused;
pub(crate) mod group;
mod hardware;
pub(crate) mod lapack;
pub(crate) mod listed;
#[cfg(test)]
mod made_up;
pub(crate) mod ops;
pub(crate) mod ragged;
mod request;
mod schedule;
mod search;
mod source;
mod team;
pub(crate) mod unpivoted;
#[cfg(test)]
mod utilities;

use std::fmt;
use std::sync::Arc;

pub(crate) use hardware::Hardware;
use manymat_device::{Cache, Kernel};
pub(crate) use request::{Request, request_methods};
pub(crate) use schedule::launch;

use crate::problem::blas::Update;
use crate::{Error, Limits, Result};

/// A family of kernels. [`Plan::explain`](crate::blas::Plan::explain) says why one was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Path {
    /// The [reference](mod@crate::reference), on the host device.
    Host,
    /// A few kernels for each type, with sizes, strides and options as arguments.
    Generic,
    /// A work-item to each matrix, or to each cache block of a large one: for CPUs, and for
    /// interleaved batches on GPUs.
    Item,
    /// Many small matrices or short sequences to a group, staged whole in local memory.
    Packed,
    /// A subgroup, or part of one, to each matrix, exchanging operands by shuffle.
    Subgroup,
    /// A group to each tile of a larger matrix or of a long sequence, with any strides.
    RegisterTiled,
    /// The same, with 16-byte loads, where offsets and strides allow them.
    AlignedLarge,
    /// NVIDIA's tensor cores, from compute capability 8.0.
    Tensor,
    /// A run of elements to each work-item: the elementwise and indexing operators.
    Elementwise,
    /// A team of work-items to each row: softmax, norms, reductions, and products with few rows.
    Rows,
    /// A work-item to some channels of some tokens, over the blocks that are not zero.
    Sparse,
    /// Attention with few queries, whose keys are spread over work-items and groups.
    Decode,
    /// Attention as a product, a softmax and a product, with the scores in the workspace; or a factorisation
    /// and a solve, or the steps of a large spectrum or of a fused program, in kernels of their own.
    Composed,
    /// Few products with long sums, in slices that another path multiplies into the workspace.
    SplitK,
    /// A large factorisation or solve, as small ones with products between them.
    Blocked,
}

impl Path {
    /// Every path.
    pub const ALL: &[Self] = &[
        Self::Host,
        Self::Generic,
        Self::Item,
        Self::Packed,
        Self::Subgroup,
        Self::RegisterTiled,
        Self::AlignedLarge,
        Self::Tensor,
        Self::Elementwise,
        Self::Rows,
        Self::Sparse,
        Self::Decode,
        Self::Composed,
        Self::SplitK,
        Self::Blocked,
    ];
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Host => "host",
            Self::Generic => "generic",
            Self::Item => "item",
            Self::Packed => "packed",
            Self::Subgroup => "subgroup",
            Self::RegisterTiled => "register-tiled",
            Self::AlignedLarge => "aligned-large",
            Self::Tensor => "tensor",
            Self::Elementwise => "elementwise",
            Self::Rows => "rows",
            Self::Sparse => "sparse",
            Self::Decode => "decode",
            Self::Composed => "composed",
            Self::SplitK => "split-k",
            Self::Blocked => "blocked",
        })
    }
}

/// A restriction on the choice of path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Policy {
    /// The path expected to be fastest.
    #[default]
    Auto,
    /// No kernel is compiled for the problem: the generic path, with k split if that pays, or on the
    /// host the host's.
    Generic,
    /// The subgroup path, 16 lanes wide. It is an error if the device has no such subgroups.
    Subgroup16,
    /// The subgroup path, 32 lanes wide. It is an error if the device has no such subgroups.
    Subgroup32,
    /// The subgroup path, 64 lanes wide. It is an error if the device has no such subgroups.
    Subgroup64,
}

impl Policy {
    fn subgroup_width(self) -> Option<usize> {
        match self {
            Self::Auto | Self::Generic => None,
            Self::Subgroup16 => Some(16),
            Self::Subgroup32 => Some(32),
            Self::Subgroup64 => Some(64),
        }
    }

    /// Refuses a width that the device lacks.
    fn check(self, limits: &Limits) -> Result<()> {
        let available = &limits.subgroup_widths;
        match self.subgroup_width().filter(|width| !available.contains(width)) {
            Some(requested) => {
                Err(Error::SubgroupWidth { requested, available: available.clone() })
            }
            None => Ok(()),
        }
    }
}

/// One way to run a problem: a path with its tiles. It displays as a line of text for people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Implementation {
    path: Path,
    tiles: String,
}

impl Implementation {
    /// The family that it belongs to.
    pub fn path(&self) -> Path {
        self.path
    }

    #[cfg(test)]
    pub(crate) fn made_up(path: Path, tiles: impl ToString) -> Self {
        Self { path, tiles: tiles.to_string() }
    }
}

impl fmt::Display for Implementation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.tiles)
    }
}

/// The plans that a device has made.
pub(crate) struct PlanCache {
    products: Cache<(blas::Product, Request), Arc<blas::Prepared>>,
    operators: Cache<(crate::problem::ops::Problem, Request), Arc<ops::Program>>,
    solvers: Cache<(lapack::Problem, Request), Arc<lapack::Program>>,
    fused: Cache<(fused::Problem, Request), Arc<fused::Prepared>>,
    /// By flavour, operation and group size.
    updates: Cache<(elementwise::Flavour, Update, usize), Kernel>,
}

impl PlanCache {
    pub(crate) const PLANS_KEPT: usize = 1024;

    pub(crate) fn clear(&self) {
        self.products.clear();
        self.operators.clear();
        self.solvers.clear();
        self.fused.clear();
        self.updates.clear();
    }
}

impl Default for PlanCache {
    fn default() -> Self {
        Self {
            products: Cache::new(Self::PLANS_KEPT),
            operators: Cache::new(Self::PLANS_KEPT),
            solvers: Cache::new(Self::PLANS_KEPT),
            fused: Cache::new(Self::PLANS_KEPT),
            updates: Cache::new(Self::PLANS_KEPT),
        }
    }
}
