//! Real and complex arithmetic under one interface.

use std::ops::{Add, Mul, Neg, Sub};

use bytemuck::{Pod, Zeroable, cast};
use num_complex::Complex64;

use super::Real;

/// The outcome of comparing two `N`.
pub(crate) type Mask<N> = <<N as Number>::Real as Real>::Mask;

/// A real or complex number in each lane.
pub(crate) trait Number:
    Pod + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Neg<Output = Self>
{
    type Real: Real;
    /// Consecutive elements of a column, with their real parts in one register.
    type Packet: Number;

    const IS_COMPLEX: bool;
    /// The number of elements in a packet.
    const PACKET: usize = size_of::<Self::Packet>() / size_of::<Self>();

    /// A real type ignores `im`.
    fn from_parts(re: Self::Real, im: Self::Real) -> Self;
    fn re(self) -> Self::Real;
    fn im(self) -> Self::Real;
    /// `self·factor + addend`.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// A packet that has `self` for every element.
    fn broadcast(self) -> Self::Packet;
    /// The sum of the elements of a packet.
    fn sum(packet: Self::Packet) -> Self;
    /// The largest of a packet of magnitudes.
    fn largest(packet: <Self::Packet as Number>::Real) -> Self::Real;

    /// Loads a packet of `len` contiguous elements, followed by zeros.
    ///
    /// # Safety
    /// `from` must be valid for reading `len` elements, and `len` must be from one to [`PACKET`](Self::PACKET).
    unsafe fn load(from: *const Self, len: usize) -> Self::Packet;

    /// Stores the first `len` elements of a packet.
    ///
    /// # Safety
    /// `to` must be valid for writing `len` elements, and `len` must be from one to [`PACKET`](Self::PACKET).
    unsafe fn store(to: *mut Self, len: usize, packet: Self::Packet);

    #[inline(always)]
    fn zero() -> Self {
        Self::zeroed()
    }

    #[inline(always)]
    fn one() -> Self {
        Self::from_real(Real::constant(1.0))
    }

    #[inline(always)]
    fn from_real(re: Self::Real) -> Self {
        Self::from_parts(re, Zeroable::zeroed())
    }

    #[inline(always)]
    fn from_complex(value: Complex64) -> Self {
        Self::from_parts(Real::constant(value.re), Real::constant(value.im))
    }

    #[inline(always)]
    fn conj(self) -> Self {
        Self::from_parts(self.re(), -self.im())
    }

    #[inline(always)]
    fn conj_if(self, is_conjugated: bool) -> Self {
        if Self::IS_COMPLEX && is_conjugated { self.conj() } else { self }
    }

    #[inline(always)]
    fn scale(self, factor: Self::Real) -> Self {
        Self::from_parts(self.re() * factor, self.im() * factor)
    }

    /// `self − x·y`.
    #[inline(always)]
    fn sub_product(self, x: Self, y: Self) -> Self {
        x.mul_add(-y, self)
    }

    #[inline(always)]
    fn select(mask: Mask<Self>, if_true: Self, if_false: Self) -> Self {
        let re = Real::blend(mask, if_true.re(), if_false.re());
        Self::from_parts(re, Real::blend(mask, if_true.im(), if_false.im()))
    }

    /// `|self|² + addend`.
    #[inline(always)]
    fn add_square_to(self, addend: Self::Real) -> Self::Real {
        let sum = self.re().fma(self.re(), addend);
        if Self::IS_COMPLEX { self.im().fma(self.im(), sum) } else { sum }
    }

    /// `|re| + |im|`, by which LAPACK chooses pivots.
    #[inline(always)]
    fn abs1(self) -> Self::Real {
        if Self::IS_COMPLEX { self.re().abs() + self.im().abs() } else { self.re().abs() }
    }

    /// The larger of `|re|` and `|im|`, or NaN if either is.
    #[inline(always)]
    fn largest_part(self) -> Self::Real {
        if Self::IS_COMPLEX { self.re().abs().max_bits(self.im().abs()) } else { self.re().abs() }
    }

    #[inline(always)]
    fn is_zero(self) -> Mask<Self> {
        self.largest_part().equals(Zeroable::zeroed())
    }

    #[inline(always)]
    fn is_finite(self) -> Mask<Self> {
        self.largest_part().less(Real::constant(f64::INFINITY))
    }

    /// `1 / self`, for a number whose square neither overflows nor underflows.
    #[inline(always)]
    fn reciprocal(self) -> Self {
        let one = Self::Real::constant(1.0);
        match Self::IS_COMPLEX {
            true => self.conj().scale(one / self.add_square_to(Zeroable::zeroed())),
            false => Self::from_real(one / self.re()),
        }
    }
}

impl<R: Real> Number for R {
    type Real = R;
    type Packet = R::Vector;

    const IS_COMPLEX: bool = false;

    #[inline(always)]
    fn from_parts(re: R, _: R) -> R {
        re
    }

    #[inline(always)]
    fn re(self) -> R {
        self
    }

    #[inline(always)]
    fn im(self) -> R {
        R::zeroed()
    }

    #[inline(always)]
    fn mul_add(self, factor: R, addend: R) -> R {
        self.fma(factor, addend)
    }

    #[inline(always)]
    fn broadcast(self) -> R::Vector {
        if Self::PACKET == 1 { cast(self) } else { Real::splat(self.lanes()[0]) }
    }

    #[inline(always)]
    fn sum(packet: R::Vector) -> R {
        if Self::PACKET == 1 { cast(packet) } else { R::splat(packet.sum_of_lanes()) }
    }

    #[inline(always)]
    fn largest(packet: R::Vector) -> R {
        if Self::PACKET == 1 {
            return cast(packet);
        }
        R::splat(packet.max_of_lanes().lanes()[0])
    }

    #[inline(always)]
    unsafe fn load(from: *const R, len: usize) -> R::Vector {
        let lanes = if Self::PACKET == 1 { R::LANES } else { len };
        // SAFETY: the caller gives `len` elements, which are so many lanes.
        unsafe { Real::load_lanes(from.cast(), lanes) }
    }

    #[inline(always)]
    unsafe fn store(to: *mut R, len: usize, packet: R::Vector) {
        let lanes = if Self::PACKET == 1 { R::LANES } else { len };
        // SAFETY: the caller gives `len` elements, which are so many lanes.
        unsafe { packet.store_lanes(to.cast(), lanes) }
    }
}
