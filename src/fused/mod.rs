//! Fused programs: a function of one item's small arrays, which runs on a whole batch as one kernel.
//!
//! ```
//! use manymat::fused::{Builder, Operands};
//! use manymat::{Device, Tensor};
//!
//! // The gradient of ln det F, which is the transposed inverse of F.
//! let builder = Builder::<f32>::new();
//! let f = builder.input_array("f", [2, 2]);
//! builder.output("gradient", builder.grad(|f| f.det().ln(), f));
//! let program = builder.build()?;
//!
//! let queue = Device::best()?.queue()?;
//! let f = Tensor::from_slice(&queue, [2, 2, 2], &[2f32, 0., 0., 4., 1., 1., 0., 1.])?;
//! let mut gradient = Tensor::<f32>::zeros(&queue, [2, 2, 2])?;
//! let mut operands = Operands::new().input_tensor("f", &f).output_tensor("gradient", &mut gradient);
//! program.run(&queue, &mut operands)?.check(&queue)?;
//! assert_eq!(gradient.to_vec(&queue)?, [0.5, 0., 0., 0.25, 1., 0., -1., 1.]);
//! # Ok::<(), manymat::Error>(())
//! ```
//!
//! Declare the operands on a [`Builder`], and combine what it returns into a [`Program`]. An [`Array`] follows NumPy's
//! rules, and a [`Value`] is a matrix with the notation of linear algebra. The builder also has the loops and the
//! derivatives. A program is independent of any device. It is compiled for the layout of its [`Operands`] when it first
//! runs, or ahead of time as a [`Plan`]. `docs/fused.md` is the guide.

mod array;
mod builder;
mod checked;
mod derivatives;
pub(crate) mod formulas;
mod loops;
mod mesh;
mod operands;
mod operators;
mod program;
mod trace;
mod tree;
mod value;

pub use array::{Array, Cholesky, Eigh, Index, IntoArray, IntoIndex, Lu, Polar, Qr, Svd};
pub use builder::{Access, Builder};
pub use derivatives::Pullback;
pub use mesh::{IndexArray, Indices};
pub use operands::Operands;
pub use program::{Description, Plan, Program};
pub use tree::Tree;
pub use value::Value;

pub use crate::problem::fused::Kind;
