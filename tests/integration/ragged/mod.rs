//! Ragged and indexed batches.

mod products;
mod refusals;
mod solvers;
