// Dropout, and the counter-based generator of its masks: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
#pragma once
#include "dialect/number.h"

// Returns four random words. The key is `seed`, and the 128-bit counter is `block` followed by `stream`.
INLINE Packet philox(u64 seed, u64 block, u64 stream) {
    Packet state = {{(u32)block, (u32)(block >> 32), (u32)stream, (u32)(stream >> 32)}};
    UNROLL for (u32 round = 0; round < 10; ++round) {
        const u64 first = (u64)state.word[0] * 0xD2511F53u, second = (u64)state.word[2] * 0xCD9E8D57u;
        state.word[0] = (u32)(second >> 32) ^ state.word[1] ^ ((u32)seed + round * 0x9E3779B9u);
        state.word[1] = (u32)second;
        state.word[2] = (u32)(first >> 32) ^ state.word[3] ^ ((u32)(seed >> 32) + round * 0xBB67AE85u);
        state.word[3] = (u32)first;
    }
    return state;
}

// Gives one random word for each element index. It caches the last block, which four consecutive indices share.
typedef struct {
    u64 seed, stream, block;
    Packet words;
} Generator;

INLINE Generator generator_of(u64 seed, u64 stream) {
    const Generator generator = {seed, stream, ~(u64)0, zero_packet()};
    return generator;
}

INLINE u32 random_word(Generator* generator, u64 index) {
    if (generator->block != index / 4) {
        generator->block = index / 4;
        generator->words = philox(generator->seed, generator->block, generator->stream);
    }
    const u32* word = generator->words.word;
    const u32 w0 = word[0], w1 = word[1], w2 = word[2], w3 = word[3];
    return index & 2 ? (index & 1 ? w3 : w2) : (index & 1 ? w1 : w0);
}

INLINE real dropout(real value, bool is_dropped, real scale) { return is_dropped ? 0 : value * scale; }
