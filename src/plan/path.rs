//! The public names of the ways to run a problem: paths, policies and implementations.

use std::fmt;

use crate::{Error, Limits, Result};

/// A kind of kernel, or of sequence of kernels. [`Plan::explain`](crate::Plan::explain) says why one was taken.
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
    /// Each work-item takes a few vectors of elements: the elementwise and indexing routines.
    Elementwise,
    /// A team of work-items to each row: softmax, norms, reductions, and products with few rows.
    Rows,
    /// A work-item to some channels of some tokens, over the blocks that are not zero.
    Sparse,
    /// Attention with few queries, whose keys are spread over work-items and groups.
    Decode,
    /// Several kernels with their intermediate results in the workspace. Examples are attention as a product, a
    /// softmax and a product; a factorisation followed by a solve; and a fused program as separate routines.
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
    /// No kernel is compiled for this problem in particular. It takes the generic path, with k split if that is
    /// faster. The host device takes its own path.
    Generic,
    /// The subgroup path, 16 lanes wide. It is an error if the device has no such subgroups.
    Subgroup16,
    /// The subgroup path, 32 lanes wide. It is an error if the device has no such subgroups.
    Subgroup32,
    /// The subgroup path, 64 lanes wide. It is an error if the device has no such subgroups.
    Subgroup64,
}

impl Policy {
    pub(super) fn subgroup_width(self) -> Option<usize> {
        match self {
            Self::Auto | Self::Generic => None,
            Self::Subgroup16 => Some(16),
            Self::Subgroup32 => Some(32),
            Self::Subgroup64 => Some(64),
        }
    }

    /// Refuses a subgroup width that the device lacks.
    pub(super) fn check(self, limits: &Limits) -> Result<()> {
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
    pub(super) tiles: String,
}

impl Implementation {
    /// The path that it belongs to.
    pub fn path(&self) -> Path {
        self.path
    }

    pub(crate) fn new(path: Path, tiles: impl ToString) -> Self {
        Self { path, tiles: tiles.to_string() }
    }
}

impl fmt::Display for Implementation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.tiles)
    }
}
