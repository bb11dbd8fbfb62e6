//! Element types, layouts, and the owned and borrowed forms of a batch.

mod axes;
mod borrowed;
mod element;
mod layout;
mod nested;
mod owned;
mod writable;

pub(crate) use axes::{Axes, Axis, MOST_BATCH_AXES, merge};
pub use borrowed::{Order, View};
pub use element::{Any, DType, Element, Float, Numeric, c32, c64};
pub(crate) use element::{with_float, zeroed_vec};
pub use layout::Layout;
pub use nested::Nested;
pub use owned::{Batch, Buffer};
pub use writable::ViewMut;
