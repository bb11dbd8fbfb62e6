//! Philox4x32-10, of Salmon, Moraes, Dror and Shaw, on many counters at once.

use std::ops::Range;

use manymat_device::InstructionSet;

use crate::simd::{F32s, Real, with_isa};

const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

/// The words at these `indices` of a seed's `stream`. Each counter gives four consecutive words.
pub fn random_words(
    set: InstructionSet,
    seed: u64,
    stream: u64,
    indices: Range<usize>,
) -> Vec<u32> {
    let counters = indices.start / 4..indices.end.div_ceil(4);
    let mut words = vec![0; 4 * counters.len()];
    with_isa!(set, I => F32s::<I>::vectorize(
        #[inline(always)]
        || {
            // The compiler vectorises this loop.
            for (index, four) in words.as_chunks_mut().0.iter_mut().enumerate() {
                *four = philox((counters.start + index) as u64, stream, seed);
            }
        },
    ));
    words.drain(..indices.start % 4);
    words.truncate(indices.len());
    words
}

#[inline(always)]
fn philox(counter: u64, stream: u64, seed: u64) -> [u32; 4] {
    let mut state = [counter as u32, (counter >> 32) as u32, stream as u32, (stream >> 32) as u32];
    let mut key = [seed as u32, (seed >> 32) as u32];
    for _ in 0..10 {
        let [a, b, c, d] = state;
        let (first, second) = (MULTIPLIERS[0] * u64::from(a), MULTIPLIERS[1] * u64::from(c));
        state = [
            (second >> 32) as u32 ^ b ^ key[0],
            second as u32,
            (first >> 32) as u32 ^ d ^ key[1],
            first as u32,
        ];
        key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
    }
    state
}
