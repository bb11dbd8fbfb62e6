//! What a caller asks of the choice of an implementation.

use super::{Path, Policy};
use crate::plan::Hardware;
use crate::{Error, Precision, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Request {
    pub(crate) policy: Policy,
    pub(crate) path: Option<Path>,
    /// Among the implementations that the policy and path leave, best first.
    pub(crate) index: usize,
    /// Whether the index was asked for, even as zero.
    pub(crate) has_index: bool,
    pub(crate) precision: Precision,
}

impl Request {
    /// The one that is asked for, of the `ways` that the policy and path leave.
    pub(super) fn pick<W>(self, ways: Vec<W>, device: &Hardware) -> Result<W> {
        let reason = match (ways.len(), self.path) {
            (len, _) if self.index < len => return Ok({ ways }.swap_remove(self.index)),
            (0, Some(path)) => format!("the {path} path cannot run this problem on {device}"),
            (0, None) => format!("this routine has no path for the policy {:?}", self.policy),
            (len, _) => format!("entry {} was asked for, but the list has {len}", self.index),
        };
        Err(Error::NoImplementation { reason })
    }
}

/// Declares the methods by which every description narrows the choice. It keeps a `Request` in this field.
macro_rules! request_methods {
    ($($field:ident).+) => {
        /// Allows only `path`. Planning fails, with the reason, if it cannot run the problem.
        pub fn path(mut self, path: $crate::Path) -> Self {
            self.$($field).+.path = Some(path);
            self
        }

        /// Takes entry `index` of [`implementations`](Self::implementations), not the default.
        pub fn implementation(mut self, index: usize) -> Self {
            let request = &mut self.$($field).+;
            (request.index, request.has_index) = (index, true);
            self
        }
    };
}
pub(crate) use request_methods;
