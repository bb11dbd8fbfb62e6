//! Fused programs: chains of matrix operations that run as one kernel, which keeps the intermediate values on chip.
//!
//! ```
//! use manymat::fused::{Builder, Operands};
//! use manymat::{Batch, Device, Order::RowMajor};
//!
//! // Ridge regression: x = (AᵀA + λI)⁻¹·Aᵀb.
//! let builder = Builder::<f32>::new();
//! let (a, b) = (builder.input("a", [3, 1]), builder.input("b", [3, 1]));
//! let normal = a.t().gram() + builder.scalar("lambda") * builder.identity(1);
//! builder.output("x", normal.cholesky().solve(a.t() * b));
//! let ridge = builder.build()?;
//!
//! let queue = Device::best()?.queue()?;
//! let a = Batch::<f32>::from_slice(&queue, [2, 3, 1], RowMajor, &[1., 1., 1., 1., 1., -1.])?;
//! let b = Batch::<f32>::from_slice(&queue, [2, 3, 1], RowMajor, &[1., 2., 5., 4., 4., 4.])?;
//! let mut x = Batch::<f32>::zeros(&queue, [2, 1, 1], RowMajor)?;
//! let operands = Operands::new().input("a", &a).input("b", &b).scalar("lambda", 1.0);
//! ridge.run(&queue, &mut operands.output("x", &mut x))?.check(&queue)?;
//! assert_eq!(x.to_vec(&queue, RowMajor)?, [2., 1.]);
//! # Ok::<(), manymat::Error>(())
//! ```
//!
//! Declare the operands on a [`Builder`], and combine the [`Value`]s that it returns into a [`Program`]. A program is
//! independent of any device. It is compiled for the layout of its [`Operands`] when it first runs, or ahead of time
//! as a [`Plan`]. See `docs/fused.md` for how it runs.

mod builder;
mod operands;
mod operators;
mod program;
mod value;

pub use builder::Builder;
pub use operands::Operands;
pub use program::{Description, Plan, Program};
pub use value::{Cholesky, Lu, Value};
