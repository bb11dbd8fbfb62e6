//! Real numbers, one in each lane.

use std::fmt::Debug;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use bytemuck::Pod;

/// The most lanes of any vector.
pub(crate) const MAX_LANES: usize = 16;

/// `f32` or `f64`.
pub(crate) trait Primitive: Pod + Debug + num_traits::Float + Send + Sync {
    /// The number of stored bits of the significand.
    const FRACTION_BITS: u32;

    fn of(value: f64) -> Self;
    fn widened(self) -> f64;
    fn bits(self) -> u64;
    /// The number with the low part of these bits.
    fn with_bits(bits: u64) -> Self;
}

macro_rules! primitives {
    ($($T:ty),*) => {$(
        impl Primitive for $T {
            const FRACTION_BITS: u32 = <$T>::MANTISSA_DIGITS - 1;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as _
            }

            #[inline(always)]
            fn widened(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn bits(self) -> u64 {
                self.to_bits().into()
            }

            #[inline(always)]
            fn with_bits(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }
        }
    )*};
}

primitives!(f32, f64);

/// The outcome of a comparison in each lane.
pub(crate) trait Truth:
    Copy + BitAnd<Output = Self> + BitOr<Output = Self> + Not<Output = Self>
{
    const NONE: Self;

    fn any(self) -> bool;
}

/// A real number in each lane.
///
/// A lane can also hold an *index*, such as the row of a pivot. That is stored as an integer in the lane's bits, since
/// an `f32` cannot count all the rows of a tall matrix.
pub(crate) trait Real:
    Pod
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    type Primitive: Primitive;
    type Mask: Truth;
    /// The SIMD vector that it is, or is a lane of.
    type Vector: Real<Primitive = Self::Primitive>;

    const LANES: usize = size_of::<Self>() / size_of::<Self::Primitive>();
    /// The number of vector registers.
    const REGISTERS: usize;
    const IS_FUSED: bool;

    /// Runs `work` with the features of the instruction set. It must be an `#[inline(always)]` closure.
    fn vectorize<R>(work: impl FnOnce() -> R) -> R;
    fn splat(value: Self::Primitive) -> Self;
    /// `self·factor + addend`, rounded once if the processor can do that.
    fn fma(self, factor: Self, addend: Self) -> Self;
    fn sqrt(self) -> Self;
    fn less(self, other: Self) -> Self::Mask;
    fn equals(self, other: Self) -> Self::Mask;
    fn blend(mask: Self::Mask, if_true: Self, if_false: Self) -> Self;
    /// The sum of the lanes, in a fixed order.
    fn sum_of_lanes(self) -> Self::Primitive;

    /// Interleaves the lanes of two vectors.
    #[inline(always)]
    fn zip(pair: [Self; 2]) -> [Self; 2] {
        pair
    }

    /// The inverse of [`zip`](Self::zip).
    #[inline(always)]
    fn unzip(zipped: [Self; 2]) -> [Self; 2] {
        zipped
    }

    // These take the bits of each lane as an unsigned integer.
    fn and_bits(self, other: Self) -> Self;
    fn xor_bits(self, other: Self) -> Self;
    fn sub_bits(self, other: Self) -> Self;
    /// Of two magnitudes, this is the larger, and NaN counts as larger than infinity.
    fn max_bits(self, other: Self) -> Self;
    fn same_bits(self, other: Self) -> Self::Mask;

    /// Loads the first `len` lanes, and fills the rest with zeros.
    ///
    /// # Safety
    /// `from` must be valid for reading `len` numbers, and `len` must be at most [`LANES`](Self::LANES).
    unsafe fn load_lanes(from: *const Self::Primitive, len: usize) -> Self;

    /// Stores the first `len` lanes.
    ///
    /// # Safety
    /// `to` must be valid for writing `len` numbers, and `len` must be at most [`LANES`](Self::LANES).
    unsafe fn store_lanes(self, to: *mut Self::Primitive, len: usize);

    #[inline(always)]
    fn lanes(&self) -> &[Self::Primitive] {
        // SAFETY: every implementation is an array of `LANES` primitives.
        unsafe { std::slice::from_raw_parts(std::ptr::from_ref(self).cast(), Self::LANES) }
    }

    #[inline(always)]
    fn lanes_mut(&mut self) -> &mut [Self::Primitive] {
        // SAFETY: every implementation is an array of `LANES` primitives.
        unsafe { std::slice::from_raw_parts_mut(std::ptr::from_mut(self).cast(), Self::LANES) }
    }

    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self::splat(Primitive::of(value))
    }

    #[inline(always)]
    fn epsilon() -> Self {
        Self::splat(num_traits::Float::epsilon())
    }

    /// The smallest normal number.
    #[inline(always)]
    fn min_positive() -> Self {
        Self::splat(num_traits::Float::min_positive_value())
    }

    #[inline(always)]
    fn from_index(index: usize) -> Self {
        Self::splat(Primitive::with_bits(index as u64))
    }

    #[inline(always)]
    fn index(&self, lane: usize) -> usize {
        self.lanes()[lane].bits() as usize
    }

    /// The [`max_bits`](Self::max_bits) of all lanes, in every lane.
    #[inline(always)]
    fn max_of_lanes(mut self) -> Self {
        for _ in 0..Self::LANES.ilog2() {
            let [even, odd] = Self::unzip([self; 2]);
            self = even.max_bits(odd);
        }
        self
    }

    #[inline(always)]
    fn abs(self) -> Self {
        self.and_bits(Self::splat(Primitive::with_bits(!Self::Primitive::of(-0.0).bits())))
    }

    /// `-self` in the lanes where the sign bit of `other` is set.
    #[inline(always)]
    fn times_sign_of(self, other: Self) -> Self {
        self.xor_bits(other.and_bits(Self::constant(-0.0)))
    }

    /// The power of two that brings this magnitude to between one and two, or as near as a normal number can.
    #[inline(always)]
    fn unit_scale(self) -> Self {
        let (least, most) = (Self::min_positive(), Self::constant(1.0) / Self::min_positive());
        let power = self.and_bits(Self::constant(f64::INFINITY)).max_bits(least);
        Self::blend(power.less(most), power, most).reciprocal_of_power()
    }

    /// The reciprocal of a normal power of two, which is found by negating its exponent.
    #[inline(always)]
    fn reciprocal_of_power(self) -> Self {
        Self::splat(Primitive::with_bits(2 * Self::Primitive::of(1.0).bits())).sub_bits(self)
    }
}

/// Transposes the square matrix whose rows are the first [`Real::LANES`] vectors, by repeated perfect shuffles.
#[inline(always)]
pub(crate) fn transpose<V: Real>(mut rows: [V; MAX_LANES]) -> [V; MAX_LANES] {
    for _ in 0..V::LANES.ilog2() {
        let before = rows;
        for row in 0..V::LANES / 2 {
            [rows[2 * row], rows[2 * row + 1]] = V::zip([before[row], before[row + V::LANES / 2]]);
        }
    }
    rows
}
