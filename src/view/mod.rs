//! Element types, layouts, and the owned and borrowed forms of batches and tensors.

mod axes;
mod borrowed;
mod element;
mod layout;
mod nested;
mod owned;
mod pointer_array;
mod strided;
mod tensor;
mod tensor_view;
mod writable;

pub(crate) use axes::{Axes, Axis, MAX_BATCH_AXES, MAX_LEAVES, merge};
pub use borrowed::{Order, View};
pub use element::{Any, DType, Element, ElementOrAny, Field, Float, Numeric, c32, c64};
pub(crate) use element::{known_dtype, reserved_vec, with_float, zeroed_vec};
pub use layout::Layout;
pub use nested::Nested;
pub use owned::{Batch, Buffer};
pub use pointer_array::PointerArray;
pub(crate) use pointer_array::split_position;
pub(crate) use strided::{MAX_RANK, Shape, Strided, axis_index, broadcast_shapes};
pub use tensor::Tensor;
pub use tensor_view::{TensorMut, TensorView};
pub use writable::ViewMut;
