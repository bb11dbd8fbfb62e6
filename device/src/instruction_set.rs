//! The SIMD instruction sets that the host device has code for.

use std::fmt;

/// A SIMD instruction set. Each one that the processor has is a host device of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InstructionSet {
    /// x86-64-v4: AVX-512 F, BW, CD, DQ and VL.
    Avx512,
    /// x86-64-v3: AVX2 and FMA.
    Avx2,
    /// The Advanced SIMD instructions of 64-bit Arm.
    Neon,
    /// Plain Rust, for any processor.
    Portable,
}

impl InstructionSet {
    /// Widest first.
    pub const ALL: [Self; 4] = [Self::Avx512, Self::Avx2, Self::Neon, Self::Portable];

    /// Whether this processor has it.
    pub fn is_available(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => pulp::x86::V4::is_available(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => pulp::x86::V3::is_available(),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => pulp::aarch64::Neon::is_available(),
            other => other == Self::Portable,
        }
    }

    /// Those that this processor has, widest first. There is at least one.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|set| set.is_available())
    }

    /// What follows `host:` in its device's selector.
    pub(crate) fn selector(self) -> String {
        format!("{self:?}").to_ascii_lowercase()
    }
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Avx512 => "AVX-512",
            Self::Avx2 => "AVX2",
            Self::Neon => "NEON",
            Self::Portable => "portable code",
        })
    }
}
