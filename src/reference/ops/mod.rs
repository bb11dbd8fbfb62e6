//! The operators in double precision, which the host device runs.

use crate::Result;
use crate::operation::{Bindings, Problem};

/// Runs checked stages on the host device's memory.
pub(crate) fn run(
    _: &Problem,
    _: &Bindings<'_>,
    _workspace: &manymat_device::Buffer,
) -> Result<()> {
    Err(crate::Error::NoImplementation { reason: "no reference".into() })
}
