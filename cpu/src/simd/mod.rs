//! The number types that kernels are written over.
//!
//! A [`Real`] is either a SIMD vector, whose lanes belong to different matrices, or a [`Single`] number. A [`Number`]
//! is a `Real` or a [`Complex`] pair of them. A kernel that is generic over `Number` therefore serves four element
//! types, every instruction set and both [mappings](crate::Mapping) of matrices to lanes.
//!
//! Kernels go down columns one *packet* at a time. With a matrix in each lane, a packet is one element. With a single
//! matrix, it is as many consecutive elements as fill a register.
//!
//! Code gets an instruction set's features only if it is inlined into [`Real::vectorize`]. So every function that
//! computes with these types is `#[inline(always)]`, and uses `for` loops rather than closures.

mod complex;
mod divisor;
mod isa;
pub(crate) mod math;
mod number;
mod real;
mod single;
mod vector;

pub(crate) use complex::Complex;
pub(crate) use divisor::Divisor;
pub(crate) use isa::{Isa, prefetch, with_isa};
pub(crate) use number::{Mask, Number};
pub(crate) use real::{MAX_LANES, Primitive, Real, Truth, transpose};
pub(crate) use single::Single;
pub(crate) use vector::{F32s, F64s};
