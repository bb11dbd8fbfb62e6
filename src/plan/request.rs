//! What a caller asks of the choice of an implementation.

use super::{Path, Policy};
use crate::{Precision, Specialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Request {
    pub(crate) policy: Policy,
    pub(crate) path: Option<Path>,
    /// The position among the implementations that the policy and the path allow, best first.
    pub(crate) index: usize,
    pub(crate) precision: Precision,
    /// Decides which steps of a composed fused program get kernels of their own.
    pub(crate) specialize: Specialize,
    /// The side of the tile that a size class must have. The products of a large solver fix it, to share kernels.
    pub(crate) class_side: Option<u8>,
    /// Whether a winner from tuning replaces the choice that the other fields make.
    pub(crate) takes_winner: bool,
}

impl Request {
    /// The request for the default implementation. A winner from tuning is an entry of its list.
    pub(crate) fn unforced(self) -> Self {
        Self { policy: Policy::Auto, path: None, index: 0, ..self }
    }

    /// The only path that is allowed, if there is such a restriction.
    pub(super) fn forced_path(self) -> Option<Path> {
        self.path.or(self.policy.subgroup_width().map(|_| Path::Subgroup))
    }

    pub(super) fn allows(self, path: Path) -> bool {
        self.path.is_none_or(|asked| asked == path)
            && (self.policy.subgroup_width().is_none() || path == Path::Subgroup)
    }
}
