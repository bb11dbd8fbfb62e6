//! AVX-512 and AVX2.

use std::arch::x86_64::*;

use bytemuck::cast;
use pulp::x86::{V3, V4};

use super::Isa;

/// For each 32-bit word of a zipped or unzipped pair of 512-bit vectors, the word of the other pair that it is.
const fn permutation<T>(is_zip: bool) -> [u32; 32] {
    let (words, lanes) = (size_of::<T>() / 4, 64 / size_of::<T>());
    let (mut sources, mut at) = ([0; 32], 0);
    while at < 32 {
        let lane = at / words;
        let source =
            if is_zip { lane % 2 * lanes + lane / 2 } else { lane % lanes * 2 + lane / lanes };
        sources[at] = (source * words + at % words) as u32;
        at += 1;
    }
    sources
}

#[inline(always)]
fn permute([x, y]: [pulp::u32x16; 2], sources: [u32; 32]) -> [pulp::u32x16; 2] {
    let ([low, high], simd) = (cast::<_, [__m512i; 2]>(sources), V4::token().avx512f);
    [
        cast(simd._mm512_permutex2var_epi32(cast(x), low, cast(y))),
        cast(simd._mm512_permutex2var_epi32(cast(x), high, cast(y))),
    ]
}

impl Isa for V4 {
    #[inline(always)]
    fn token() -> Self {
        // SAFETY: see the trait.
        unsafe { Self::new_unchecked() }
    }

    #[inline(always)]
    fn zip<T>(pair: [Self::u32s; 2]) -> [Self::u32s; 2] {
        permute(pair, const { permutation::<T>(true) })
    }

    #[inline(always)]
    fn unzip<T>(zipped: [Self::u32s; 2]) -> [Self::u32s; 2] {
        permute(zipped, const { permutation::<T>(false) })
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
    let (simd, indices) = (V3::token(), cast([0, 1, 2, 3, 4, 5, 6, 7]));
    simd.avx2._mm256_cmpgt_epi32(simd.avx._mm256_set1_epi32(len as i32), indices)
}

/// The lower halves of two vectors, and their upper halves.
#[inline(always)]
fn transpose_halves(x: __m256, y: __m256) -> [__m256; 2] {
    let avx = V3::token().avx;
    [avx._mm256_permute2f128_ps::<0x20>(x, y), avx._mm256_permute2f128_ps::<0x31>(x, y)]
}

impl Isa for V3 {
    #[inline(always)]
    fn token() -> Self {
        // SAFETY: see the trait.
        unsafe { Self::new_unchecked() }
    }

    #[inline(always)]
    fn zip<T>([x, y]: [Self::u32s; 2]) -> [Self::u32s; 2] {
        let avx = Self::token().avx;
        cast(match size_of::<T>() {
            4 => transpose_halves(
                avx._mm256_unpacklo_ps(cast(x), cast(y)),
                avx._mm256_unpackhi_ps(cast(x), cast(y)),
            ),
            _ => transpose_halves(
                cast(avx._mm256_unpacklo_pd(cast(x), cast(y))),
                cast(avx._mm256_unpackhi_pd(cast(x), cast(y))),
            ),
        })
    }

    #[inline(always)]
    fn unzip<T>([x, y]: [Self::u32s; 2]) -> [Self::u32s; 2] {
        let ([x, y], avx) = (transpose_halves(cast(x), cast(y)), Self::token().avx);
        match size_of::<T>() {
            4 => cast([avx._mm256_shuffle_ps::<0x88>(x, y), avx._mm256_shuffle_ps::<0xdd>(x, y)]),
            _ => cast([
                avx._mm256_unpacklo_pd(cast(x), cast(y)),
                avx._mm256_unpackhi_pd(cast(x), cast(y)),
            ]),
        }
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
