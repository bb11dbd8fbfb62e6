//! NEON, which has no masked loads or stores.

use std::arch::aarch64::*;

use bytemuck::cast;
use pulp::aarch64::Neon;

use super::Isa;

impl Isa for Neon {
    #[inline(always)]
    fn token() -> Self {
        // SAFETY: see the trait.
        unsafe { Self::new_unchecked() }
    }

    #[inline(always)]
    fn zip<T>([x, y]: [Self::u32s; 2]) -> [Self::u32s; 2] {
        // SAFETY: the processor has NEON.
        unsafe {
            match size_of::<T>() {
                4 => [cast(vzip1q_u32(cast(x), cast(y))), cast(vzip2q_u32(cast(x), cast(y)))],
                _ => [cast(vzip1q_u64(cast(x), cast(y))), cast(vzip2q_u64(cast(x), cast(y)))],
            }
        }
    }

    #[inline(always)]
    fn unzip<T>([x, y]: [Self::u32s; 2]) -> [Self::u32s; 2] {
        match size_of::<T>() {
            // SAFETY: the processor has NEON.
            4 => unsafe {
                [cast(vuzp1q_u32(cast(x), cast(y))), cast(vuzp2q_u32(cast(x), cast(y)))]
            },
            _ => Self::zip::<T>([x, y]),
        }
    }
}
