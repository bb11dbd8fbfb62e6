//! manymat for C and Fortran. A test generates the header and the Fortran module in `include/` from the
//! declarations in this crate.

#[cfg(not(target_pointer_width = "64"))]
compile_error!(
    "a 64-bit target is needed, because OpenCL buffers get synthetic addresses from 2^62"
);

mod argument;
mod blas;
mod call;
mod export;
mod functions;
#[cfg(test)]
mod generate;
mod handle;
mod jacobi;
mod lapack;
mod memory;
mod mixed_precision;
mod operators;
mod options;
mod overlap;
mod pointer_arrays;
mod ragged;
mod scalar;
mod shapes;
mod status;
mod structured;
mod transfer;
