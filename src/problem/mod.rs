//! Each family's problems as plain data, with the rules for their operands' shapes and types.

pub(crate) mod blas;
pub(crate) mod call;
pub(crate) mod formula;
pub(crate) mod fused;
pub(crate) mod lapack;
pub(crate) mod matrices;
pub(crate) mod ops;
