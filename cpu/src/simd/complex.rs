//! Complex numbers, with their real and imaginary parts in separate vectors.

use std::ops::{Add, Mul, Neg, Sub};

use bytemuck::{Pod, Zeroable};

use super::{Number, Real};

/// The real and imaginary parts of a complex number in each lane.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Complex<R>(R, R);

// SAFETY: it is two fields of the same plain type, so it has no padding.
unsafe impl<R: Real> Zeroable for Complex<R> {}
// SAFETY: it is two fields of the same plain type, so it has no padding.
unsafe impl<R: Real> Pod for Complex<R> {}

impl<R: Real> Add for Complex<R> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl<R: Real> Sub for Complex<R> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1)
    }
}

impl<R: Real> Mul for Complex<R> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, Self(re, im): Self) -> Self {
        Self((-self.1).fma(im, self.0 * re), self.1.fma(re, self.0 * im))
    }
}

impl<R: Real> Neg for Complex<R> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}

impl<R: Real> Number for Complex<R> {
    type Real = R;
    type Packet = Complex<R::Vector>;

    const IS_COMPLEX: bool = true;

    #[inline(always)]
    fn from_parts(re: R, im: R) -> Self {
        Self(re, im)
    }

    #[inline(always)]
    fn re(self) -> R {
        self.0
    }

    #[inline(always)]
    fn im(self) -> R {
        self.1
    }

    #[inline(always)]
    fn mul_add(self, Self(re, im): Self, addend: Self) -> Self {
        Self((-self.1).fma(im, self.0.fma(re, addend.0)), self.1.fma(re, self.0.fma(im, addend.1)))
    }

    #[inline(always)]
    fn broadcast(self) -> Self::Packet {
        Complex(self.0.broadcast(), self.1.broadcast())
    }

    #[inline(always)]
    fn sum(packet: Self::Packet) -> Self {
        Self(R::sum(packet.0), R::sum(packet.1))
    }

    #[inline(always)]
    fn largest(packet: R::Vector) -> R {
        R::largest(packet)
    }

    #[inline(always)]
    unsafe fn load(from: *const Self, len: usize) -> Self::Packet {
        if Self::PACKET == 1 {
            // SAFETY: the caller gives one element, which is a whole packet.
            return unsafe { from.cast::<Self::Packet>().read() };
        }
        let (parts, first) = (from.cast::<R::Primitive>(), (2 * len).min(Self::PACKET));
        // SAFETY: the caller gives twice `len` parts.
        let [re, im] = Real::unzip(unsafe {
            [Real::load_lanes(parts, first), Real::load_lanes(parts.add(first), 2 * len - first)]
        });
        Complex(re, im)
    }

    #[inline(always)]
    unsafe fn store(to: *mut Self, len: usize, packet: Self::Packet) {
        if Self::PACKET == 1 {
            // SAFETY: the caller gives one element, which is a whole packet.
            return unsafe { to.cast::<Self::Packet>().write(packet) };
        }
        let (parts, first) = (to.cast::<R::Primitive>(), (2 * len).min(Self::PACKET));
        let [low, high] = Real::zip([packet.0, packet.1]);
        // SAFETY: the caller gives twice `len` parts.
        unsafe {
            low.store_lanes(parts, first);
            high.store_lanes(parts.add(first), 2 * len - first);
        }
    }
}
