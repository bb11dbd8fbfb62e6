use std::fmt::{self, Debug};
use std::ops::RangeInclusive;

use bytemuck::Pod;
use half::{bf16, f16};

use crate::{Error, Result};

/// A complex number of two `f32`, the same type as faer's.
#[allow(non_camel_case_types)]
pub type c32 = num_complex::Complex<f32>;
/// A complex number of two `f64`, the same type as faer's.
#[allow(non_camel_case_types)]
pub type c64 = num_complex::Complex<f64>;

/// An element type that can be inspected at run time.
// The position of each variant is its code in `kernels/dialect/types.h`.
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
    /// `i8`
    I8,
    /// `u8`, which also holds masks and the results of comparisons
    U8,
    /// `i16`
    I16,
    /// `u16`
    U16,
    /// `i32`
    I32,
    /// `u32`
    U32,
    /// `i64`
    I64,
    /// `u64`
    U64,
}

/// Evaluates `$body` with `$T` bound to the type that `$dtype` names. The caller must have rejected integer types.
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
            integer => unreachable!("{integer} should have been rejected earlier"),
        }
    };
}
pub(crate) use with_float;

impl DType {
    /// The size of one element, in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::F16 | Self::BF16 | Self::I16 | Self::U16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::C32 | Self::I64 | Self::U64 => 8,
            Self::C64 => 16,
        }
    }

    /// Whether it is a signed or unsigned integer.
    pub fn is_integer(self) -> bool {
        self.integer_range().is_some()
    }

    /// The range of values, if it is an integer type.
    pub(crate) fn integer_range(self) -> Option<RangeInclusive<i128>> {
        let count = || 1 << (8 * self.size());
        match self {
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => Some(-count() / 2..=count() / 2 - 1),
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Some(0..=count() - 1),
            _ => None,
        }
    }

    /// Whether it is [`c32`] or [`c64`].
    pub fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    /// The type of α and β and of the arithmetic, like [`Numeric::Scalar`]. An integer type returns itself.
    pub fn scalar(self) -> Self {
        if matches!(self, Self::F16 | Self::BF16) { Self::F32 } else { self }
    }

    /// The real type that corresponds to [`scalar`](Self::scalar), like [`Numeric::Real`].
    pub fn real(self) -> Self {
        match self {
            Self::C32 => Self::F32,
            Self::C64 => Self::F64,
            _ => self.scalar(),
        }
    }

    /// The complex type of the same precision as [`real`](Self::real), like [`Field::Complex`].
    pub fn complex(self) -> Self {
        if self.real() == Self::F64 { Self::C64 } else { Self::C32 }
    }

    /// The machine epsilon of its arithmetic.
    pub(crate) fn epsilon(self) -> f64 {
        if self.real() == Self::F64 { f64::EPSILON } else { f32::EPSILON.into() }
    }

    /// Rounds `value` to this floating-point type.
    pub(crate) fn round(self, value: c64) -> c64 {
        with_float!(self, T => T::from_c64(value).to_c64())
    }

    /// Rounds `value` to this type. A real type rejects a non-zero imaginary part.
    pub(crate) fn scalar_from(self, operand: &'static str, value: c64) -> Result<c64> {
        if !self.is_complex() && value.im != 0.0 {
            return Err(Error::Type { operand, found: Self::C64, other: self });
        }
        Ok(self.round(value))
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_ascii_lowercase())
    }
}

mod sealed {
    pub trait Sealed {
        const KNOWN: Option<super::DType>;
    }
}

/// Implemented by every [`Element`] and by [`Any`].
pub trait ElementOrAny: sealed::Sealed + 'static {}

impl<T: sealed::Sealed + 'static> ElementOrAny for T {}

/// The type that `T` names, unless it is [`Any`].
pub(crate) fn known_dtype<T: ElementOrAny>() -> Option<DType> {
    T::KNOWN
}

/// A type that a buffer can hold.
pub trait Element: sealed::Sealed + Pod + Debug + PartialEq + Send + Sync {
    /// The run-time tag of this type.
    const DTYPE: DType;
}

/// A type that [`blas`](crate::blas) computes with: every [`Float`], and [`Any`].
pub trait Numeric: sealed::Sealed + 'static {
    /// The type of α and β and of the arithmetic: `f32` for the half types, otherwise the type itself.
    type Scalar: Float;
    /// The type of the real part of a `Scalar`.
    type Real: Float;
}

/// A real or complex floating-point element.
pub trait Float: Element + Numeric {
    /// Converts the value, exactly, to complex double precision.
    fn to_c64(self) -> c64;
    /// Rounds `value` to this type. Real types drop the imaginary part, and half types round to `f32` first.
    fn from_c64(value: c64) -> Self;
}

/// A type that [`lapack`](crate::lapack) computes with: `f32`, `f64`, [`c32`], [`c64`] and [`Any`].
pub trait Field: Numeric {
    /// The type of eigenvalues and singular values: [`Numeric::Real`], but [`Any`] for `Any`.
    type Part: Field;
    /// The type of a general matrix's eigenvalues: the complex type of the same precision, or [`Any`] for `Any`.
    type Complex: Field;
}

macro_rules! fields {
    ($($T:ty: $Part:ty, $Complex:ty);*) => {$(
        impl Field for $T {
            type Part = $Part;
            type Complex = $Complex;
        }
    )*};
}

fields!(f32: f32, c32; f64: f64, c64; c32: f32, c32; c64: f64, c64; Any: Any, Any);

/// Stands for an element type that is known only at run time, as in `View<Any>`.
///
/// Routines check the [`DType`]s of such views when called, and take their scalars as [`c64`].
#[derive(Clone, Copy, Debug)]
pub enum Any {}

impl sealed::Sealed for Any {
    const KNOWN: Option<DType> = None;
}

impl Numeric for Any {
    type Scalar = c64;
    type Real = f64;
}

macro_rules! elements {
    ($($T:ty: $dtype:ident),*) => {$(
        impl sealed::Sealed for $T {
            const KNOWN: Option<DType> = Some(DType::$dtype);
        }

        impl Element for $T {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

elements!(i8: I8, u8: U8, i16: I16, u16: U16, i32: I32, u32: U32, i64: I64, u64: U64);

macro_rules! floats {
    ($($T:ty: $dtype:ident, $Scalar:ty, $Real:ty, $x:ident => $widen:expr, $z:ident => $narrow:expr;)*) => {$(
        elements!($T: $dtype);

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

/// Allocates zeros on the host without aborting on failure, since a broadcast view can be larger than any memory.
pub(crate) fn zeroed_vec<T: Element>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::HostMemory { len, dtype: T::DTYPE })
}

/// Like [`Vec::with_capacity`], but returns an error if the allocation fails.
pub(crate) fn reserved_vec<T>(capacity: usize) -> Result<Vec<T>> {
    let (mut values, len) = (Vec::new(), capacity.saturating_mul(size_of::<T>()));
    values.try_reserve_exact(capacity).map_err(|_| Error::HostMemory { len, dtype: DType::U8 })?;
    Ok(values)
}
