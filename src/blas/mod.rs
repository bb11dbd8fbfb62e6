//! Batched BLAS: products, triangular solves, elementwise updates, dot products and norms.
//!
//! Each routine applies to every matrix of its output. An input's batch axes broadcast to the
//! output's. Transposes and conjugates are views: pass `a.t()`, `a.adjoint()` or `a.view().conj()`.
//! Calls enqueue their work and return.
//!
//! # The contract
//! - The following never affect a result, even if they hold NaN: C if β = 0, A and B if α = 0, the triangle that is
//!   not stored, a unit diagonal, and the imaginary part of a Hermitian diagonal. If k = 0, the result is β·C.
//! - Nothing but the output's own elements is written: not padding, nor the other triangle.
//! - Arithmetic is that of [`Numeric::Scalar`](crate::Numeric::Scalar) or wider, without fast-math, and
//!   without tf32 unless the queue's [`Precision`](crate::Precision) allows it. The output may be of
//!   another type with the same scalar, as `f32` for `f16` inputs.
//! - The same call on the same device, with the same tuning, gives the same bits, and no matrix affects another.
//! - A call that returns an error from its checks has written nothing.
//!
//! # Plans
//! A one-line call such as [`gemm`] looks its plan up in a cache, and compiles one on first use as
//! [`Specialize`](crate::Specialize) says. A description such as [`Gemm`] makes a [`Plan`] ahead of time.

mod checked;
mod level3;
mod reduce;
mod sample;
mod update;

pub use level3::{Gemm, Gemv, Hemm, Her2k, Herk, Symm, Syr2k, Syrk, Trmm, TrmmInto};
pub use level3::{gemm, gemv, hemm, her2k, herk, symm, syr2k, syrk, trmm, trmm_into};
pub use reduce::{dot, norm};
pub use update::{add_to_diagonal, axpby, copy, fill, set_identity};

pub use crate::Plan;
pub use crate::lapack::trsm::{Trsm, trsm};
