//! All that differs between instruction sets, beyond what pulp already hides.

use pulp::Simd;

/// One of pulp's instruction sets.
///
/// These types are named only by [`with_isa`], after it has checked that the processor has the instructions. That
/// is why `token` is safe.
pub(crate) trait Isa: Simd {
    /// Whether it has a fused multiply-add.
    const IS_FUSED: bool = true;

    fn token() -> Self;

    /// Loads the first `len` 32-bit words of a vector, and fills the rest with zeros.
    ///
    /// # Safety
    /// `from` must be valid for reading `len` words, and those must fit in a vector.
    #[inline(always)]
    unsafe fn load_words(from: *const u32, len: usize) -> Self::u32s {
        let mut vector: Self::u32s = bytemuck::Zeroable::zeroed();
        let words: &mut [u32] = bytemuck::cast_slice_mut(std::slice::from_mut(&mut vector));
        for (index, word) in words.iter_mut().enumerate() {
            // SAFETY: the caller gives `len` words.
            *word = if index < len { unsafe { from.add(index).read() } } else { 0 };
        }
        vector
    }

    /// Stores the first `len` 32-bit words of a vector.
    ///
    /// # Safety
    /// `to` must be valid for writing `len` words, and those must fit in a vector.
    #[inline(always)]
    unsafe fn store_words(to: *mut u32, len: usize, vector: Self::u32s) {
        let words: &[u32] = bytemuck::cast_slice(std::slice::from_ref(&vector));
        for (index, &word) in words.iter().enumerate() {
            if index < len {
                // SAFETY: the caller gives `len` words.
                unsafe { to.add(index).write(word) };
            }
        }
    }
}

/// Arrays of 16 bytes, which the compiler maps to whatever vector instructions its target always has.
pub(crate) type Portable = pulp::Scalar128b;

impl Isa for Portable {
    const IS_FUSED: bool = false;

    #[inline(always)]
    fn token() -> Self {
        Self
    }
}

#[cfg(target_arch = "aarch64")]
impl Isa for pulp::aarch64::Neon {
    #[inline(always)]
    fn token() -> Self {
        // SAFETY: see the trait.
        unsafe { Self::new_unchecked() }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;
    use pulp::x86::{V3, V4};

    use super::Isa;

    impl Isa for V4 {
        #[inline(always)]
        fn token() -> Self {
            // SAFETY: see the trait.
            unsafe { Self::new_unchecked() }
        }

        #[inline(always)]
        unsafe fn load_words(from: *const u32, len: usize) -> Self::u32s {
            // SAFETY: masked-off words are not accessed.
            cast(unsafe { _mm512_maskz_loadu_epi32(((1u32 << len) - 1) as u16, from.cast()) })
        }

        #[inline(always)]
        unsafe fn store_words(to: *mut u32, len: usize, vector: Self::u32s) {
            // SAFETY: masked-off words are not accessed.
            unsafe { _mm512_mask_storeu_epi32(to.cast(), ((1u32 << len) - 1) as u16, cast(vector)) }
        }
    }

    #[inline(always)]
    fn first_words(len: usize) -> __m256i {
        let simd = V3::token();
        let indices = cast([0, 1, 2, 3, 4, 5, 6, 7]);
        simd.avx2._mm256_cmpgt_epi32(simd.avx._mm256_set1_epi32(len as i32), indices)
    }

    impl Isa for V3 {
        #[inline(always)]
        fn token() -> Self {
            // SAFETY: see the trait.
            unsafe { Self::new_unchecked() }
        }

        #[inline(always)]
        unsafe fn load_words(from: *const u32, len: usize) -> Self::u32s {
            // SAFETY: masked-off words are not accessed.
            cast(unsafe { _mm256_maskload_epi32(from.cast(), first_words(len)) })
        }

        #[inline(always)]
        unsafe fn store_words(to: *mut u32, len: usize, vector: Self::u32s) {
            // SAFETY: masked-off words are not accessed.
            unsafe { _mm256_maskstore_epi32(to.cast(), first_words(len), cast(vector)) }
        }
    }
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes no register.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// Evaluates `$body` with `$I` bound to the [`Isa`] that `$set` names. It panics if the processor lacks that set.
macro_rules! with_isa {
    ($set:expr, $I:ident => $body:expr) => {
        match $set {
            #[cfg(target_arch = "x86_64")]
            manymat_device::InstructionSet::Avx512 if pulp::x86::V4::is_available() => {
                type $I = pulp::x86::V4;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            manymat_device::InstructionSet::Avx2 if pulp::x86::V3::is_available() => {
                type $I = pulp::x86::V3;
                $body
            }
            #[cfg(target_arch = "aarch64")]
            manymat_device::InstructionSet::Neon if pulp::aarch64::Neon::is_available() => {
                type $I = pulp::aarch64::Neon;
                $body
            }
            manymat_device::InstructionSet::Portable => {
                type $I = $crate::simd::Portable;
                $body
            }
            _ => unreachable!("a host device has only instruction sets that the processor has"),
        }
    };
}
pub(crate) use with_isa;
