//! The scalars of a call.

use crate::{DType, Error, Result, c64};

/// A scalar argument, converted from any primitive number. Unlike an `f64`, it holds every 64-bit integer exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scalar(Value);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Value {
    Real(f64),
    Integer(i128),
    /// Only the routines of linear algebra take one.
    Complex(c64),
}

macro_rules! from {
    ($variant:ident: $($T:ty),*) => {$(
        impl From<$T> for Scalar {
            fn from(value: $T) -> Self {
                Self(Value::$variant(value as _))
            }
        }
    )*};
}
from!(Real: f32, f64);
from!(Integer: i8, u8, i16, u16, i32, u32, i64, u64, isize, usize);

impl Scalar {
    pub(crate) fn complex(value: c64) -> Self {
        Self(Value::Complex(value))
    }

    pub(crate) fn to_c64(self) -> c64 {
        match self.0 {
            Value::Real(value) => value.into(),
            Value::Integer(value) => (value as f64).into(),
            Value::Complex(value) => value,
        }
    }

    pub(crate) fn real(self) -> f64 {
        self.to_c64().re
    }

    /// The value of a scalar that has passed [`check_integral`](Self::check_integral).
    pub(crate) fn integer(self) -> i128 {
        if let Value::Integer(value) = self.0 { value } else { self.real() as i128 }
    }

    /// Refuses a value that is not a whole number of up to 64 bits, if `dtype` is an integer.
    pub(crate) fn check_integral(self, name: &'static str, dtype: DType) -> Result<()> {
        let fits = (i64::MIN.into()..=u64::MAX.into()).contains(&self.integer());
        if dtype.is_integer() && !(fits && self.real().fract() == 0.0) {
            let reason = format!("{dtype} needs a whole number, not {}", self.real());
            return Err(Error::argument(name, reason));
        }
        Ok(())
    }

    /// Refuses a zero point that the 8-bit type `dtype` cannot hold. Other types take only zero.
    pub(crate) fn check_zero_point(self, dtype: DType) -> Result<()> {
        if dtype.integer_range().unwrap_or(0..=0).contains(&self.integer()) {
            return Ok(());
        }
        let reason = format!("{} is not a valid zero point for {dtype}", self.integer());
        Err(Error::argument("zero_point", reason))
    }
}
