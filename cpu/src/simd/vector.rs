//! pulp's vectors as [`Real`]s.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use bytemuck::{Pod, Zeroable, bytes_of, cast};

use super::{Isa, Real, Truth};

/// Implements methods of two arguments, each by one of pulp's on the wrapped values.
macro_rules! operators {
    ($Type:ident: $($Trait:ident::$method:ident = $pulp:ident),*) => {$(
        impl<I: Isa> $Trait for $Type<I> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(I::token().$pulp(self.0, other.0))
            }
        }
    )*};
}

macro_rules! vector {
    (
        $Vector:ident($floats:ident) of $T:ty, $Mask:ident($masks:ident);
        arithmetic: $splat:ident, $add:ident, $sub:ident, $mul:ident, $div:ident, $fma:ident, $sqrt:ident, $sum:ident;
        comparisons: $less:ident, $equal:ident, $select:ident;
        masks: $and_masks:ident, $or_masks:ident, $not_mask:ident;
        bits: $($on_bits:ident = $integer:ident),*; $equal_bits:ident
    ) => {
        #[doc = concat!("A SIMD register of `", stringify!($T), "`.")]
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub(crate) struct $Vector<I: Isa>(I::$floats);

        #[derive(Clone, Copy)]
        pub(crate) struct $Mask<I: Isa>(I::$masks);

        // SAFETY: it is a transparent wrapper of plain data.
        unsafe impl<I: Isa> Zeroable for $Vector<I> {}
        // SAFETY: it is a transparent wrapper of plain data.
        unsafe impl<I: Isa> Pod for $Vector<I> {}

        operators!($Vector: Add::add = $add, Sub::sub = $sub, Mul::mul = $mul, Div::div = $div);
        operators!($Mask: BitAnd::bitand = $and_masks, BitOr::bitor = $or_masks);

        impl<I: Isa> Neg for $Vector<I> {
            type Output = Self;

            #[inline(always)]
            fn neg(self) -> Self {
                self.xor_bits(Self::splat(-0.0))
            }
        }

        impl<I: Isa> Not for $Mask<I> {
            type Output = Self;

            #[inline(always)]
            fn not(self) -> Self {
                Self(I::token().$not_mask(self.0))
            }
        }

        impl<I: Isa> Truth for $Mask<I> {
            // SAFETY: every mask is `Zeroable`.
            const NONE: Self = Self(unsafe { std::mem::zeroed() });

            #[inline(always)]
            fn any(self) -> bool {
                bytes_of(&self.0) != bytes_of(&Self::NONE.0)
            }
        }

        impl<I: Isa> Real for $Vector<I> {
            type Primitive = $T;
            type Mask = $Mask<I>;
            type Vector = Self;

            const REGISTERS: usize = I::REGISTER_COUNT;
            const IS_FUSED: bool = I::IS_FUSED;

            #[inline(always)]
            fn vectorize<R>(work: impl FnOnce() -> R) -> R {
                I::token().vectorize(work)
            }

            #[inline(always)]
            fn splat(value: $T) -> Self {
                Self(I::token().$splat(value))
            }

            #[inline(always)]
            fn fma(self, factor: Self, addend: Self) -> Self {
                match I::IS_FUSED {
                    true => Self(I::token().$fma(self.0, factor.0, addend.0)),
                    false => self * factor + addend,
                }
            }

            #[inline(always)]
            fn sqrt(self) -> Self {
                Self(I::token().$sqrt(self.0))
            }

            #[inline(always)]
            fn less(self, other: Self) -> Self::Mask {
                $Mask(I::token().$less(self.0, other.0))
            }

            #[inline(always)]
            fn equals(self, other: Self) -> Self::Mask {
                $Mask(I::token().$equal(self.0, other.0))
            }

            #[inline(always)]
            fn blend(mask: Self::Mask, if_true: Self, if_false: Self) -> Self {
                Self(I::token().$select(mask.0, if_true.0, if_false.0))
            }

            #[inline(always)]
            fn sum_of_lanes(self) -> $T {
                I::token().$sum(self.0)
            }

            #[inline(always)]
            fn zip(pair: [Self; 2]) -> [Self; 2] {
                if Self::LANES == 1 { pair } else { cast(I::zip::<$T>(cast(pair))) }
            }

            #[inline(always)]
            fn unzip(zipped: [Self; 2]) -> [Self; 2] {
                if Self::LANES == 1 { zipped } else { cast(I::unzip::<$T>(cast(zipped))) }
            }

            $(
                #[inline(always)]
                fn $on_bits(self, other: Self) -> Self {
                    cast(I::token().$integer(cast(self), cast(other)))
                }
            )*

            #[inline(always)]
            fn same_bits(self, other: Self) -> Self::Mask {
                $Mask(I::token().$equal_bits(cast(self), cast(other)))
            }

            #[inline(always)]
            unsafe fn load_lanes(from: *const $T, len: usize) -> Self {
                // SAFETY: the caller gives `len` numbers.
                unsafe {
                    match len == Self::LANES {
                        true => from.cast::<Self>().read_unaligned(),
                        false if Self::LANES == 1 => Self::zeroed(),
                        false => cast(I::load_words(from.cast(), len * size_of::<$T>() / 4)),
                    }
                }
            }

            #[inline(always)]
            unsafe fn store_lanes(self, to: *mut $T, len: usize) {
                // SAFETY: the caller gives `len` numbers.
                unsafe {
                    match len == Self::LANES {
                        true => to.cast::<Self>().write_unaligned(self),
                        false if Self::LANES == 1 => {}
                        false => I::store_words(to.cast(), len * size_of::<$T>() / 4, cast(self)),
                    }
                }
            }
        }
    };
}

vector! {
    F32s(f32s) of f32, M32s(m32s);
    arithmetic: splat_f32s, add_f32s, sub_f32s, mul_f32s, div_f32s, mul_add_f32s, sqrt_f32s, reduce_sum_f32s;
    comparisons: less_than_f32s, equal_f32s, select_f32s;
    masks: and_m32s, or_m32s, not_m32s;
    bits: and_bits = and_u32s, xor_bits = xor_u32s, sub_bits = sub_u32s, max_bits = max_u32s; equal_u32s
}

vector! {
    F64s(f64s) of f64, M64s(m64s);
    arithmetic: splat_f64s, add_f64s, sub_f64s, mul_f64s, div_f64s, mul_add_f64s, sqrt_f64s, reduce_sum_f64s;
    comparisons: less_than_f64s, equal_f64s, select_f64s;
    masks: and_m64s, or_m64s, not_m64s;
    bits: and_bits = and_u64s, xor_bits = xor_u64s, sub_bits = sub_u64s, max_bits = max_u64s; equal_u64s
}
