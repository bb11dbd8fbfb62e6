//! A [`Real`] with one lane.

use std::ops::{Add, Div, Mul, Neg, Sub};

use bytemuck::{Pod, Zeroable};
use num_traits::Float;

use super::{Primitive, Real, Truth};

/// One element of a matrix whose columns are processed in vectors of type `V`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Single<V: Real>(V::Primitive);

// SAFETY: it is a transparent wrapper of plain data.
unsafe impl<V: Real> Zeroable for Single<V> {}
// SAFETY: it is a transparent wrapper of plain data.
unsafe impl<V: Real> Pod for Single<V> {}

macro_rules! operators {
    ($($Trait:ident::$method:ident),*) => {$(
        impl<V: Real> $Trait for Single<V> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    )*};
}

operators!(Add::add, Sub::sub, Mul::mul, Div::div);

impl<V: Real> Neg for Single<V> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl Truth for bool {
    const NONE: Self = false;

    #[inline(always)]
    fn any(self) -> bool {
        self
    }
}

impl<V: Real> Real for Single<V> {
    type Primitive = V::Primitive;
    type Mask = bool;
    type Vector = V;

    const REGISTERS: usize = V::REGISTERS;
    const IS_FUSED: bool = V::IS_FUSED;

    #[inline(always)]
    fn vectorize<R>(work: impl FnOnce() -> R) -> R {
        V::vectorize(work)
    }

    #[inline(always)]
    fn splat(value: V::Primitive) -> Self {
        Self(value)
    }

    #[inline(always)]
    fn fma(self, factor: Self, addend: Self) -> Self {
        if V::IS_FUSED { Self(self.0.mul_add(factor.0, addend.0)) } else { self * factor + addend }
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }

    #[inline(always)]
    fn less(self, other: Self) -> bool {
        self.0 < other.0
    }

    #[inline(always)]
    fn equals(self, other: Self) -> bool {
        self.0 == other.0
    }

    #[inline(always)]
    fn blend(mask: bool, if_true: Self, if_false: Self) -> Self {
        if mask { if_true } else { if_false }
    }

    #[inline(always)]
    fn sum_of_lanes(self) -> V::Primitive {
        self.0
    }

    #[inline(always)]
    fn and_bits(self, other: Self) -> Self {
        Self(Primitive::with_bits(self.0.bits() & other.0.bits()))
    }

    #[inline(always)]
    fn xor_bits(self, other: Self) -> Self {
        Self(Primitive::with_bits(self.0.bits() ^ other.0.bits()))
    }

    #[inline(always)]
    fn sub_bits(self, other: Self) -> Self {
        Self(Primitive::with_bits(self.0.bits().wrapping_sub(other.0.bits())))
    }

    #[inline(always)]
    fn max_bits(self, other: Self) -> Self {
        Self(Primitive::with_bits(self.0.bits().max(other.0.bits())))
    }

    #[inline(always)]
    fn same_bits(self, other: Self) -> bool {
        self.0.bits() == other.0.bits()
    }

    #[inline(always)]
    unsafe fn load_lanes(from: *const V::Primitive, len: usize) -> Self {
        // SAFETY: the caller gives `len` numbers.
        if len == 0 { Self::zeroed() } else { Self(unsafe { from.read() }) }
    }

    #[inline(always)]
    unsafe fn store_lanes(self, to: *mut V::Primitive, len: usize) {
        if len > 0 {
            // SAFETY: the caller gives `len` numbers.
            unsafe { to.write(self.0) };
        }
    }
}
