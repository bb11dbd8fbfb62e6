// Warp-level matrix multiply-accumulate (mma.sync) and ldmatrix on NVIDIA's tensor cores, from compute capability 8.0.
// All 32 lanes must make each call together, and every type argument is a constant.
//
//     acc[16 by 8] += A[16 by depth] * transpose(B[8 by depth])
//
// The fragments are laid out by quads of four consecutive lanes. Quad q holds row q of B, and rows q and q + 8 of A and
// of the accumulators. Each register of A or B holds one double, or a 32-bit word of narrower elements.
//
//                  depth                          column     0 1 2 3 4 5 6 7
//     lane       0 1 2 3   0 1 2 3                lane       0 0 1 1 2 2 3 3
//     row q       a[0]      a[2]                  row q      acc[0], acc[1]
//     row q + 8   a[1]      a[3]                  row q + 8  acc[2], acc[3]
//     B's row q   b[0]      b[1]
#pragma once
#include "dialect/number.h"
#include "dialect/warp_sync.h"

#define WARP_SIZE 32

INLINE u32 warp_id() { return local_id() / WARP_SIZE; }
INLINE u32 lane_id() { return local_id() % WARP_SIZE; }
INLINE u32 quad_id() { return lane_id() / 4; }
INLINE u32 lane_in_quad() { return local_id() % 4; }

// Returns the same pointer, forced into a register. CUDA's compiler would otherwise recompute it at each use.
INLINE LOCAL u8* held_in_register(LOCAL u8* pointer) {
#ifdef __CUDACC__
    u32 address = local_address(pointer);
    asm volatile("" : "+r"(address));
    pointer = (u8*)__cvta_shared_to_generic(address);
#endif
    return pointer;
}

#define LDMATRIX_X4(how)                                                                   \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])          \
                 : "r"(address)                                                            \
                 : "memory")
#define LDMATRIX_X2(how)                                                           \
    asm volatile("ldmatrix.sync.aligned.m8n8.x2" how ".shared.b16 {%0, %1}, [%2];" \
                 : "=r"(words[0]), "=r"(words[1])                                  \
                 : "r"(address)                                                    \
                 : "memory")

// Loads two or four matrices, each of eight 16-byte lines. Lane 8m + q passes the address of line q of matrix m, and
// quad q receives that line in words[m]. With `transposes`, it receives the q-th 16 bits of every line instead.
INLINE void ldmatrix(u32* words, int matrices, bool transposes, LOCAL const void* line) {
    const u32 address = local_address(line);
    if (matrices == 4 && transposes) LDMATRIX_X4(".trans");
    if (matrices == 4 && !transposes) LDMATRIX_X4("");
    if (matrices == 2 && transposes) LDMATRIX_X2(".trans");
    if (matrices == 2 && !transposes) LDMATRIX_X2("");
}

#define MMA(shape_and_types, ACC, IN)                                               \
    asm volatile("mma.sync.aligned." shape_and_types                                \
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : ACC(acc[0]), ACC(acc[1]), ACC(acc[2]), ACC(acc[3])               \
                 : IN(a[0]), IN(a[1]), IN(a[2]), IN(a[3]), IN(b[0]), IN(b[1]))

// Multiplies a depth of 16 in F16 or BF16, or a depth of 8 in F32 that `to_tf32` has rounded.
INLINE void mma_floats(int type, float* acc, const u32* a, const u32* b) {
    if (type == F16) MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f", "r");
    if (type == BF16) MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f", "r");
    if (type == F32) MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f", "r");
}

// Multiplies a depth of 32. Each of A and B may be I8 or U8.
INLINE void mma_bytes(int a_type, int b_type, int* acc, const u32* a, const u32* b) {
    if (a_type == I8 && b_type == I8) MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r", "r");
    if (a_type == I8 && b_type == U8) MMA("m16n8k32.row.col.s32.s8.u8.s32", "+r", "r");
    if (a_type == U8 && b_type == I8) MMA("m16n8k32.row.col.s32.u8.s8.s32", "+r", "r");
    if (a_type == U8 && b_type == U8) MMA("m16n8k32.row.col.s32.u8.u8.s32", "+r", "r");
}

// Multiplies a depth of 8. Hopper reaches its full rate only with the 16-row instruction, which Ampere lacks.
INLINE void mma_doubles(double* acc, const double* a, const double* b) {
#if PTX_ARCH >= 90
    MMA("m16n8k8.row.col.f64.f64.f64.f64", "+d", "d");
#else
    ALWAYS_UNROLL for (int i = 0; i < 4; ++i) {
        asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                     : "+d"(acc[i % 2 * 2]), "+d"(acc[i % 2 * 2 + 1])
                     : "d"(a[i]), "d"(b[i / 2]));
    }
#endif
}

// Rounds a float, given as its bits, to the nearest tf32, which has ten bits of fraction.
INLINE u32 to_tf32(u32 bits) {
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(float_from_bits(bits)));
    return bits;
}
