//! The cases of `manymat::ops`, and their verification against the reference.

mod bounds;
mod call;
mod case;
mod chain;
mod data;
mod memory;
mod number;
mod operand;
mod operator;
mod oracle;
pub mod table;
mod trial;

pub use case::{Case, Options, Role, Sparsity};
pub use chain::Step;
pub use data::Data;
pub use memory::{Inputs, Memory};
pub use number::{Array, Number, array, download, upload};
pub use operand::{Backing, Fill, Operand};
pub use operator::{Family, Operator};
pub use oracle::Expected;
pub(crate) use trial::bits;
pub use trial::{Outcome, trial};
