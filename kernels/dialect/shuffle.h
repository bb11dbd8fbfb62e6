// Subgroup (warp) shuffles, which read a register of another work-item. All work-items of the group must make each call
// together.
//
// The planner defines SUBGROUP_WIDTH, and SHUFFLE as one of the codes below. The hardware's subgroups may be any multiple
// of that width.
#pragma once
#include "dialect/number.h"

#define SHUFFLE_PTX 0
#define SHUFFLE_INTEL 1
#define SHUFFLE_KHRONOS 2
#define SHUFFLE_NONE 3  // subgroups of one
#define SHUFFLE_AMD 4

#if SHUFFLE != SHUFFLE_INTEL
#define SUBGROUP_KERNEL KERNEL
#elif IS_INTEL_GPU && SUBGROUP_WIDTH == NARROWEST_SUBGROUP
#define SUBGROUP_KERNEL KERNEL
#else
#define SUBGROUP_KERNEL KERNEL_OF_WIDTH(SUBGROUP_WIDTH)
#endif

// Like `local_id`, but guaranteed to number the lanes of each subgroup consecutively.
#if SHUFFLE == SHUFFLE_PTX || SHUFFLE == SHUFFLE_AMD || SHUFFLE == SHUFFLE_NONE
#define lane_ordered_id() local_id()
#else
#define lane_ordered_id() (get_sub_group_id() * get_max_sub_group_size() + get_sub_group_local_id())
#endif

// The vectoriser of Intel's CPU runtime 2026.2 can drop the second iteration of a loop that starts at a lane's own
// index and provably runs twice. Adding a zero that the compiler cannot see hides the range of the index.
#if SHUFFLE == SHUFFLE_INTEL
#define hide_range(index) ((index) + (int)get_work_dim() - 1)
#else
#define hide_range(index) (index)
#endif

// Returns the `word` of lane `from` of the caller's team. A team is an aligned range of `team_size` lanes.
INLINE u32 shuffle_word(u32 word, u32 from, u32 team_size) {
#if SHUFFLE == SHUFFLE_PTX
    u32 segment_and_clamp = (32 - team_size) << 8 | 31;
    asm volatile("shfl.sync.idx.b32 %0, %0, %1, %2, 0xffffffff;"
                 : "+r"(word)
                 : "r"(from), "r"(segment_and_clamp));
    return word;
#elif SHUFFLE == SHUFFLE_INTEL
    return intel_sub_group_shuffle(word, get_sub_group_local_id() / team_size * team_size + from);
#elif SHUFFLE == SHUFFLE_KHRONOS
    return sub_group_shuffle(word, get_sub_group_local_id() / team_size * team_size + from);
#elif SHUFFLE == SHUFFLE_AMD
    // The instruction addresses lanes in bytes.
    const u32 lane = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
    return (u32)__builtin_amdgcn_ds_bpermute((int)(4 * (lane / team_size * team_size + from)), (int)word);
#else
    return word;
#endif
}

// A butterfly shuffle: returns the `word` of the lane whose index is the caller's XOR `flip`.
INLINE u32 shuffle_xor(u32 word, u32 flip) {
#if SHUFFLE == SHUFFLE_PTX
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, 0xffffffff;" : "+r"(word) : "r"(flip));
    return word;
#else
    return shuffle_word(word, lane_ordered_id() % SUBGROUP_WIDTH ^ flip, SUBGROUP_WIDTH);
#endif
}

INLINE real shuffle_xor_real(real value, u32 flip) {
    const u64 bits = real_to_bits(REAL_TYPE, value);
    const u64 high = IS_DOUBLE ? shuffle_xor((u32)(bits >> 32), flip) : 0;
    return real_from_bits(REAL_TYPE, high << 32 | shuffle_xor((u32)bits, flip));
}

INLINE number team_shuffle(number value, u32 from, u32 team_size) {
    union {
        number whole;
        u32 word[sizeof(number) / 4];
    } bits;
    bits.whole = value;
    UNROLL for (int w = 0; w < (int)sizeof(number) / 4; ++w) {
        bits.word[w] = shuffle_word(bits.word[w], from, team_size);
    }
    return bits.whole;
}
