//! The kernels of the operators and of the housekeeping routines.
//!
//! A [`Grid`] views a tensor of any type and any strides as a list of lines. A task reads a [`Tile`] of it as a
//! [`Matrix`](crate::Matrix) with a column for each line, takes that through a few vector loops as [`Values`] while it
//! stays in cache, and writes it to another grid. Only those loops are compiled for each instruction set.

mod columns;
mod convert;
mod exact;
mod grid;
mod map;
mod philox;
mod products;
mod reduce;
mod region;
mod softmax;
mod tile;
mod values;

pub use columns::Input;
pub use exact::IntegerFunction;
pub use grid::Grid;
pub use map::Function;
pub use philox::random_words;
pub use products::{SparseBlocks, add_to_columns, multiply_in_order, multiply_sparse};
pub use reduce::Reduction;
pub use region::{Element, Region};
pub use softmax::OnlineSoftmax;
pub use tile::Tile;
pub use values::Values;
