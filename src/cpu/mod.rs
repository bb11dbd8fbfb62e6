//! The host device's back end, which runs each family's problems on the SIMD kernels of [`manymat_cpu`].
//!
//! A batch is divided into blocks of items. One thread takes a block from its operands to its results, so the memory
//! that a call needs does not grow with its count. A block that is interrupted stores no further matrix.

mod blocks;
pub(crate) mod fused;
pub(crate) mod housekeeping;
pub(crate) mod ops;
pub(crate) mod product;
pub(crate) mod ragged;
pub(crate) mod solver;

pub(crate) use blocks::{Blocking, Cost};
use manymat_cpu::Triangle;

use crate::Uplo;

impl From<Uplo> for Triangle {
    fn from(uplo: Uplo) -> Self {
        if uplo == Uplo::Lower { Self::Lower } else { Self::Upper }
    }
}
