//! The public names of the ways to run a problem: paths, policies and implementations.

use std::fmt;

use crate::{Error, Limits, Result};

macro_rules! paths {
    ($($(#[$doc:meta])* $Path:ident = $name:literal,)*) => {
        /// A kind of kernel, or of sequence of kernels. [`Plan::explain`](crate::Plan::explain) says why one was taken.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Path {
            $($(#[$doc])* $Path,)*
        }

        impl Path {
            /// Every path.
            pub const ALL: &[Self] = &[$(Self::$Path),*];
        }

        impl fmt::Display for Path {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$Path => $name),* })
            }
        }
    };
}

paths! {
    /// The host device's own SIMD code, which needs no driver and no compiler.
    Host = "host",
    /// A few kernels for each type, with sizes, strides and options as arguments.
    Generic = "generic",
    /// One work-item takes each matrix, or each column of tiles of a large one. This suits OpenCL on CPUs, and
    /// interleaved batches on GPUs.
    Item = "item",
    /// A group takes many small matrices or short sequences, and stages them whole in local memory.
    Packed = "packed",
    /// A subgroup, or part of one, takes each matrix and exchanges operands by shuffles.
    Subgroup = "subgroup",
    /// A group takes each tile of a larger matrix or of a long sequence, with any strides.
    RegisterTiled = "register-tiled",
    /// The same, with 16-byte loads, where offsets and strides allow them.
    AlignedLarge = "aligned-large",
    /// NVIDIA's tensor cores, from compute capability 8.0.
    Tensor = "tensor",
    /// Each work-item takes a few vectors of elements: the elementwise and indexing routines.
    Elementwise = "elementwise",
    /// A team of work-items takes each row: softmax, norms, reductions, and products with few rows.
    Rows = "rows",
    /// A work-item takes some channels of some tokens, and visits only the blocks that are not zero.
    Sparse = "sparse",
    /// Attention with few queries, whose keys are spread over work-items and groups.
    Decode = "decode",
    /// Several kernels with their intermediate results in the workspace. Examples are attention as a product, a
    /// softmax and a product; a factorisation followed by a solve; and a fused program as separate routines.
    Composed = "composed",
    /// Few products with long sums, in slices that another path multiplies into the workspace.
    SplitK = "split-k",
    /// A large factorisation or solve, as small ones with products between them.
    Blocked = "blocked",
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
    /// The kernels of a product or a solver serve a whole class of sizes, and take the sizes as arguments. They are far
    /// faster than the generic ones. A routine that has no such kernels takes those of `Auto`.
    SizeClass,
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
            Self::Auto | Self::Generic | Self::SizeClass => None,
            Self::Subgroup16 => Some(16),
            Self::Subgroup32 => Some(32),
            Self::Subgroup64 => Some(64),
        }
    }

    /// Refuses a subgroup width that the device lacks.
    pub(super) fn check(self, limits: &Limits) -> Result<()> {
        let available = limits.subgroup_widths.clone();
        let missing = self.subgroup_width().filter(|width| !available.contains(width));
        missing.map_or(Ok(()), |requested| Err(Error::SubgroupWidth { requested, available }))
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
