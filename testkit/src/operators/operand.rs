use std::fmt;

use fastrand::Rng;
use manymat::DType;

use super::{Number, Role};
use crate::{Placement, Storage};

/// How a tensor's values are drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fill {
    /// Uniform from −1 to 1, or any value of an integer type.
    Any,
    /// Uniform between the two bounds.
    Between(f64, f64),
    /// An integer between the first two fields, multiplied by the third.
    Multiples(i64, i64, f64),
    /// NaN or a large integer, for values that must not affect the result.
    Poison,
}

impl Fill {
    /// Whole numbers from `first` to `last`.
    pub const fn whole(first: i64, last: i64) -> Self {
        Self::Multiples(first, last, 1.0)
    }
}

/// Which buffer holds a tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backing {
    /// It has a buffer of its own.
    Own,
    /// It shares the buffer of another input, as in a merged QKV buffer.
    With(Role),
    /// It is the first output, passed as `InPlace`.
    Output,
}

/// An input or output, without its data.
#[derive(Clone, Debug, PartialEq)]
pub struct Operand {
    /// The type of the elements.
    pub dtype: DType,
    /// Its shape and layout.
    pub placement: Placement,
    /// The buffer that holds it.
    pub backing: Backing,
    /// Its values before the call.
    pub fill: Fill,
    /// A special value, and the fraction of the elements that have it.
    pub sprinkled: Option<(f64, f64)>,
}

impl Operand {
    /// A dense, row-major tensor.
    pub fn new(dtype: DType, shape: &[usize]) -> Self {
        let fastest_first = (0..shape.len()).rev().collect();
        let placement = Storage::default().place_axes(shape.to_vec(), fastest_first);
        Self { dtype, placement, backing: Backing::Own, fill: Fill::Any, sprinkled: None }
    }

    /// Lays out its axes in the given order, with the gaps, offset and directions of `storage`.
    pub fn stored(self, fastest_first: Vec<usize>, storage: Storage) -> Self {
        Self { placement: storage.place_axes(self.placement.shape, fastest_first), ..self }
    }

    /// Changes how its values are drawn.
    pub fn filled(self, fill: Fill) -> Self {
        Self { fill, ..self }
    }

    pub(super) fn with_special(self, value: f64, share: f64) -> Self {
        Self { sprinkled: Some((value, share)), ..self }
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.placement.shape
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.shape().iter().product()
    }

    /// Draws one element.
    pub fn draw(&self, rng: &mut Rng) -> Number {
        let number = match (self.sprinkled, self.fill) {
            (Some((value, share)), _) if rng.f64() < share => Number::Real(value),
            (_, Fill::Any) if self.dtype.is_integer() => Number::Integer(rng.i64(..)),
            (_, Fill::Any) => Number::Real(2.0 * rng.f64() - 1.0),
            (_, Fill::Between(low, high)) => Number::Real(low + (high - low) * rng.f64()),
            (_, Fill::Multiples(first, last, unit)) => {
                Number::Real(rng.i64(first..=last) as f64 * unit)
            }
            (_, Fill::Poison) => Number::poison(self.dtype),
        };
        number.rounded(self.dtype)
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dtype, placement: Placement { shape, strides, offset, .. }, fill, .. } = self;
        write!(f, "{dtype} {shape:?}, strides {strides:?}, offset {offset}, {fill:?}")?;
        if let Some((value, share)) = self.sprinkled {
            write!(f, ", {:.2}% {value}", 100.0 * share)?;
        }
        match self.backing {
            Backing::Own => Ok(()),
            Backing::With(role) => write!(f, ", in the buffer of {role:?}"),
            Backing::Output => write!(f, ", in place"),
        }
    }
}
