//! The routines that the kernels in `kernels/lapack/` run, and the kernel of each.

use super::unblocked::Unblocked;
use crate::plan::source::Entry;

// The discriminants of the enums down to `Rule` are the codes that the kernels define.

/// The form in which a solve is given its matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Factors {
    Triangular,
    Cholesky,
    Lu,
    TransposedLu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Reflection {
    ByQ,
    ByAdjoint,
    FormQ,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Band {
    Tridiagonal,
    Bidiagonal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Auxiliary {
    Copy,
    Triangle,
    Diagonal,
    Reflectors,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Rescaling {
    Down,
    Back,
    RBack,
    SolutionBack,
    Search,
}

/// The stages of a truncated SVD that one launch runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Stages {
    Bounds = 1,
    Svd,
    Both,
    /// Both, with the inverse of the triangle given in the scratch.
    BothWithInverse = 7,
}

/// The phases of divide and conquer. Each kernel numbers those that it has from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Phase {
    Divide,
    Sort,
    Deflate,
    Rotate,
    Roots,
    Weights,
    Norms,
    RightVectors,
    LeftVectors,
    Finish,
}

/// The condition that a factor's diagonal must satisfy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Rule {
    Anything,
    Invertible,
    Positive,
    /// Invertible, with no element that is negligible compared with its column of R.
    FullRank,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Routine {
    Cholesky,
    Lu,
    UnpivotedLu,
    Inverse,
    /// Inverts the triangle A, with B as scratch. If it `is_solved`, B holds the inverse already.
    TriangularInverse {
        is_solved: bool,
    },
    Qr,
    /// These three are [compound](Task::is_compound).
    LuDeterminant,
    LeastSquares,
    Orthogonalize,
    /// The other kernels of TSQR.
    Premultiply,
    Reconstruct,
    /// Reduces blocks of a tall least-squares problem to their R and Qᴴ·B.
    Compress,
    Solve(Factors),
    Reflect(Reflection),
    Eigen,
    Svd,
    /// The two phases of `Eigen` and `Svd`, as separate kernels.
    Reduce(Band),
    Sweeps(Band),
    /// `Eigen` or `Svd` in the registers of one work-item.
    TinySpectrum(Band),
    /// The phases of `Eigen` and `Svd` that pass their rotations on in a log.
    Condense(Band),
    Chase(Band),
    /// B is the transpose of the vectors, and this many of its rows are in registers. A is not used.
    Rotate {
        in_registers: usize,
    },
    Resume(Band),
    /// The steps of `Eigen` and `Svd` in which many groups share each matrix.
    Normalize {
        band: Band,
        copies: bool,
    },
    NextReflector(Band),
    UpdateTrailing(Band),
    Merge {
        band: Band,
        phase: Phase,
        level: u32,
    },
    /// Finds the rank of a triangular matrix, and solves with its SVD if the rank may not be full.
    TruncatedSvd(Stages),
    Determinant,
    Auxiliary(Auxiliary),
    Swap {
        is_reversed: bool,
    },
    /// Finds the status of a factor and a solution.
    Conclude,
    Rescale(Rescaling),
    Unblocked(Unblocked),
}

/// The kernel in the file of this name.
macro_rules! entry {
    ($name:literal) => {{
        static ENTRY: Entry =
            Entry::starting_early(concat!("lapack_", $name), concat!("lapack/", $name, ".cl"));
        &ENTRY
    }};
}
pub(super) use entry;

impl Routine {
    /// The variant that a kernel which has several is to run.
    pub(super) fn kind_argument(self) -> usize {
        match self {
            Self::Auxiliary(kind) => kind as usize,
            Self::Rescale(rescaling) => rescaling as usize,
            Self::Swap { is_reversed } => is_reversed.into(),
            Self::Normalize { copies, .. } => copies.into(),
            Self::Merge { phase, .. } => match phase {
                Phase::Divide | Phase::Roots | Phase::RightVectors | Phase::Finish => 0,
                Phase::Sort | Phase::Weights | Phase::LeftVectors => 1,
                Phase::Deflate | Phase::Norms => 2,
                Phase::Rotate => 3,
            },
            _ => 0,
        }
    }

    /// The kernel, and its `KIND`.
    pub(super) fn entry(self, has_vectors: bool) -> (&'static Entry, usize) {
        match self {
            Self::Unblocked(kind) => kind.entry(),
            Self::Cholesky => (entry!("cholesky"), 0),
            Self::Lu => (entry!("lu"), 0),
            Self::UnpivotedLu => (entry!("unpivoted"), 0),
            Self::Inverse => (entry!("inverse"), 0),
            Self::TriangularInverse { is_solved } => {
                (entry!("triangular_inverse"), is_solved.into())
            }
            Self::Qr => (entry!("qr"), 0),
            Self::Solve(factors) => (entry!("solve"), factors as usize),
            Self::Reflect(reflection) => (entry!("reflect"), reflection as usize),
            Self::Eigen => (entry!("eigen"), has_vectors.into()),
            Self::Svd => (entry!("svd"), 0),
            Self::Reduce(band) => (entry!("band"), band as usize),
            Self::Sweeps(band) => (entry!("sweeps"), band as usize),
            Self::TinySpectrum(band) => (entry!("tiny_spectrum"), band as usize),
            Self::Condense(band) => (entry!("condense"), band as usize),
            Self::Chase(band) => (entry!("chase"), band as usize),
            Self::Rotate { .. } => (entry!("rotate"), 0),
            Self::Resume(band) => (entry!("resume"), band as usize),
            Self::Normalize { band, .. } => (entry!("normalize"), band as usize),
            Self::NextReflector(band) => (entry!("next_reflector"), band as usize),
            Self::UpdateTrailing(band) => (entry!("update_trailing"), band as usize),
            Self::Merge { band, phase, .. } => {
                let entry = match phase {
                    Phase::Divide | Phase::Sort | Phase::Deflate | Phase::Rotate => {
                        entry!("merge_deflate")
                    }
                    Phase::Roots | Phase::Weights | Phase::Norms => entry!("merge_secular"),
                    Phase::RightVectors | Phase::LeftVectors => entry!("merge_vectors"),
                    Phase::Finish => entry!("merge_finish"),
                };
                (entry, band as usize)
            }
            Self::TruncatedSvd(stages) => (entry!("truncated_svd"), stages as usize),
            Self::Rescale(_) => (entry!("rescale"), 0),
            Self::Determinant => (entry!("determinant"), 0),
            Self::Auxiliary(_) => (entry!("auxiliary"), 0),
            Self::Swap { .. } => (entry!("swap"), 0),
            Self::Conclude => (entry!("conclude"), 0),
            Self::Orthogonalize => (entry!("orthogonalize"), 0),
            Self::LuDeterminant => (entry!("lu_determinant"), 0),
            Self::LeastSquares => (entry!("least_squares"), 0),
            Self::Compress => (entry!("compress"), 0),
            Self::Premultiply => (entry!("premultiply"), 0),
            Self::Reconstruct => (entry!("reconstruct"), 0),
        }
    }
}
