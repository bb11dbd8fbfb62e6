//! All that differs between instruction sets, beyond what pulp already hides.

#[cfg(target_arch = "aarch64")]
mod arm;
#[cfg(target_arch = "x86_64")]
mod x86;

use pulp::Simd;

/// One of pulp's instruction sets. The shuffles take vectors of elements of type `T`, which has 32 or 64 bits.
///
/// These types are named only by [`with_isa`], after it has checked that the processor has the instructions. That
/// is why `token` is safe.
pub(crate) trait Isa: Simd {
    /// Whether it has a fused multiply-add.
    const IS_FUSED: bool = true;

    fn token() -> Self;

    /// Interleaves the elements of two vectors.
    fn zip<T>(pair: [Self::u32s; 2]) -> [Self::u32s; 2];

    /// The inverse of [`zip`](Self::zip).
    fn unzip<T>(zipped: [Self::u32s; 2]) -> [Self::u32s; 2];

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

/// Vectors of one lane, for any processor.
impl Isa for pulp::Scalar {
    const IS_FUSED: bool = false;

    #[inline(always)]
    fn token() -> Self {
        Self
    }

    #[inline(always)]
    fn zip<T>(pair: [u32; 2]) -> [u32; 2] {
        pair
    }

    #[inline(always)]
    fn unzip<T>(zipped: [u32; 2]) -> [u32; 2] {
        zipped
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
                type $I = pulp::Scalar;
                $body
            }
            _ => unreachable!("a host device has only instruction sets that the processor has"),
        }
    };
}
pub(crate) use with_isa;
