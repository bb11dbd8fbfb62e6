//! The operators, and their gradients for `manymat.torch`.

mod rows;
mod sdpa;

use pyo3::prelude::*;
pub use rows::{layer_norm, layer_norm_backward, softmax, softmax_backward};
pub use sdpa::{attention, attention_backward};

type Object<'py> = Bound<'py, PyAny>;
