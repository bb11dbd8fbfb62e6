//! Elements of any real type on the host, and their transfer to and from a device.

use std::fmt;

use manymat::{Any, Buffer, DType, Element, Float, Queue, Result, TensorView, bf16, f16};
use ndarray::ArrayD;

use crate::verify::is_same;

/// An element, held exactly.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// An element of a floating-point type.
    Real(f64),
    /// An element of an integer type. A u64 keeps its bits.
    Integer(i64),
}

/// A tensor on the host.
pub type Array = ArrayD<Number>;
/// Magnitudes or errors, element by element.
pub(super) type Reals = ArrayD<f64>;

/// The array of `values`, which are in row-major order.
pub fn array<T>(shape: &[usize], values: impl IntoIterator<Item = T>) -> ArrayD<T> {
    ArrayD::from_shape_vec(shape, Vec::from_iter(values)).expect("a value for each element")
}

pub(super) trait Stored: Element {
    fn of(number: Number) -> Self;
    fn number(self) -> Number;
}

macro_rules! stored {
    (floats $($Float:ty),*; integers $($Integer:ty),*) => {
        $(impl Stored for $Float {
            fn of(number: Number) -> Self {
                Self::from_c64(number.real().into())
            }

            fn number(self) -> Number {
                Number::Real(self.to_c64().re)
            }
        })*
        $(impl Stored for $Integer {
            fn of(number: Number) -> Self {
                match number {
                    Number::Real(value) => value as Self,
                    Number::Integer(value) => value as Self,
                }
            }

            fn number(self) -> Number {
                Number::Integer(self as i64)
            }
        })*
    };
}
stored!(floats f16, bf16, f32, f64; integers i8, u8, i16, u16, i32, u32, i64, u64);

/// Evaluates `$body` with `$T` as the type that `$dtype` names.
macro_rules! with_type {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_type!(@each $dtype, $T, $body, F16 manymat::f16, BF16 manymat::bf16, F32 f32, F64 f64,
            I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64)
    };
    (@each $dtype:expr, $T:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $(manymat::DType::$variant => {
                type $T = $type;
                $body
            })*
            complex => unreachable!("no operator takes {complex}"),
        }
    };
}
pub(super) use with_type;

impl Number {
    /// A value that makes any result wrong if it is read: NaN, or a large integer.
    pub(super) fn poison(dtype: DType) -> Self {
        if dtype.is_integer() {
            Self::Integer(i64::MAX / 3 * 2 + 1).rounded(dtype)
        } else {
            Self::Real(f64::NAN)
        }
    }

    /// Rounds or converts it to `dtype`.
    pub(super) fn rounded(self, dtype: DType) -> Self {
        with_type!(dtype, T => T::of(self).number())
    }

    pub(super) fn real(self) -> f64 {
        match self {
            Self::Real(value) => value,
            Self::Integer(value) => value as f64,
        }
    }

    /// Its magnitude. NaN and infinities count as zero, since they must be ignored or reproduced exactly.
    pub(super) fn size(self) -> f64 {
        finite(self.real().abs())
    }
}

pub(super) fn finite(value: f64) -> f64 {
    if value.is_finite() { value } else { 0.0 }
}

/// NaN equals NaN.
impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => a == b,
            _ => is_same(self.real().into(), other.real().into()),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Real(value) => write!(f, "{value:?}"),
            Self::Integer(value) => value.fmt(f),
        }
    }
}

pub(super) fn typed<T: Stored>(numbers: &[Number]) -> Vec<T> {
    numbers.iter().copied().map(T::of).collect()
}

/// A buffer of `numbers`, rounded to `dtype`.
pub fn upload(queue: &Queue, dtype: DType, numbers: &[Number]) -> Result<Buffer<Any>> {
    with_type!(dtype, T => Ok(Buffer::from_slice(queue, &typed::<T>(numbers))?.erase()))
}

/// Reads all of `buffer` by a plain transfer, so that no kernel is involved.
pub fn download(queue: &Queue, buffer: &Buffer<Any>) -> Result<Vec<Number>> {
    let all = TensorView::from_parts(buffer, 0, [buffer.len()], [1])?;
    with_type!(buffer.dtype(), T => Ok(all.typed::<T>()?.to_vec(queue)?.into_iter().map(T::number).collect()))
}
