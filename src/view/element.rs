use std::fmt::{self, Debug};

use bytemuck::Pod;
use half::{bf16, f16};

use crate::{Error, Result};

/// A complex number of two `f32`, the same type as faer's.
#[allow(non_camel_case_types)]
pub type c32 = num_complex::Complex<f32>;
/// A complex number of two `f64`, the same type as faer's.
#[allow(non_camel_case_types)]
pub type c64 = num_complex::Complex<f64>;

/// An element type, as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// [`struct@f16`]
    F16,
    /// [`bf16`]
    BF16,
    /// `f32`
    F32,
    /// `f64`
    F64,
    /// [`c32`]
    C32,
    /// [`c64`]
    C64,
}

/// Evaluates `$body` with `$T` as the type that `$dtype` names.
macro_rules! with_float {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::view::with_float!(@each $dtype, $T, $body,
            F16 $crate::f16, BF16 $crate::bf16, F32 f32, F64 f64, C32 $crate::c32, C64 $crate::c64)
    };
    (@each $dtype:expr, $T:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $T = $type;
                $body
            })*
        }
    };
}
pub(crate) use with_float;

impl DType {
    /// The size of one element, in bytes.
    pub fn size(self) -> usize {
        with_float!(self, T => size_of::<T>())
    }

    /// Whether it is [`c32`] or [`c64`].
    pub fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    /// The type of α, β and the arithmetic: [`Numeric::Scalar`].
    pub fn scalar(self) -> Self {
        with_float!(self, T => <T as Numeric>::Scalar::DTYPE)
    }

    /// The real part of that: [`Numeric::Real`].
    pub fn real(self) -> Self {
        with_float!(self, T => <T as Numeric>::Real::DTYPE)
    }

    /// `value` rounded to this type. An imaginary part is refused if it has none.
    pub(crate) fn scalar_from(self, operand: &'static str, value: c64) -> Result<c64> {
        if !self.is_complex() && value.im != 0.0 {
            return Err(Error::Type { operand, found: Self::C64, other: self });
        }
        Ok(with_float!(self, T => T::from_c64(value).to_c64()))
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_ascii_lowercase())
    }
}

mod sealed {
    pub trait Sealed {}
}

/// A type that a buffer can hold.
pub trait Element: sealed::Sealed + Pod + Debug + PartialEq + Send + Sync {
    /// This type, as a value.
    const DTYPE: DType;
}

/// A type that routines compute with: every [`Float`], and [`Any`].
pub trait Numeric: sealed::Sealed + 'static {
    /// The type of α and β and of the arithmetic: `f32` for the half types, otherwise the type itself.
    type Scalar: Float;
    /// The real part of `Scalar`.
    type Real: Float;
}

/// A real or complex floating-point element.
pub trait Float: Element + Numeric {
    /// The same value in double precision.
    fn to_c64(self) -> c64;
    /// `value`, rounded. Real types drop its imaginary part, and half types round through `f32`.
    fn from_c64(value: c64) -> Self;
}

/// Stands for an element type that is known only at run time, as in `View<Any>`.
///
/// Routines check the [`DType`]s of such views when called, and take their scalars as [`c64`].
#[derive(Clone, Copy, Debug)]
pub enum Any {}

impl sealed::Sealed for Any {}

impl Numeric for Any {
    type Scalar = c64;
    type Real = f64;
}

macro_rules! floats {
    ($($T:ty: $dtype:ident, $Scalar:ty, $Real:ty, $x:ident => $widen:expr, $z:ident => $narrow:expr;)*) => {$(
        impl sealed::Sealed for $T {}

        impl Element for $T {
            const DTYPE: DType = DType::$dtype;
        }

        impl Numeric for $T {
            type Scalar = $Scalar;
            type Real = $Real;
        }

        impl Float for $T {
            #[inline]
            fn to_c64(self) -> c64 {
                let $x = self;
                $widen
            }

            #[inline]
            fn from_c64($z: c64) -> Self {
                $narrow
            }
        }
    )*};
}

floats! {
    f16: F16, f32, f32, x => x.to_f64().into(), z => f16::from_f32(z.re as f32);
    bf16: BF16, f32, f32, x => x.to_f64().into(), z => bf16::from_f32(z.re as f32);
    f32: F32, f32, f32, x => f64::from(x).into(), z => z.re as f32;
    f64: F64, f64, f64, x => x.into(), z => z.re;
    c32: C32, c32, f32, x => c64::new(x.re.into(), x.im.into()), z => c32::new(z.re as f32, z.im as f32);
    c64: C64, c64, f64, x => x, z => z;
}

/// Zeros on the host. A view with strides of zero can ask for more than there is.
pub(crate) fn zeroed_vec<T: Element>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::HostMemory { len, dtype: T::DTYPE })
}
