// Hopper's asynchronous warpgroup matrix multiply-accumulate (wgmma), which is available only through CUDA. The four
// warps of a warpgroup issue each instruction together and wait for it later.
//
// The operands in local memory use the 128-byte swizzle, in blocks of 64 lines of 128 bytes. Packet p of a line is
// stored at position p ^ (line % 8), which spreads a column of packets over the banks. An operand is K-major if its
// lines run along the depth, and MN-major if each line is one depth.
//
// The kernel needs INPUT_TYPE, and ROW_ATOMS, which is the number of rows of B divided by 8. For integers it also needs
// X_IS_UNSIGNED, which describes B, and Y_IS_UNSIGNED, which describes A.
#pragma once
#include "dialect/mma.h"

#define SWIZZLE_BLOCK_LINES 64
#define SWIZZLE_LINE_BYTES 128
#define SWIZZLE_BLOCK_BYTES (SWIZZLE_BLOCK_LINES * SWIZZLE_LINE_BYTES)

// The matrix descriptor of an operand. It must start in the first line of a swizzled block or, if it is MN-major, in a
// line whose index is a multiple of eight. The panels of an MN-major operand, each 128 bytes wide, have `lines` lines.
INLINE u64 wgmma_panel_descriptor(LOCAL const void* start, int lines) {
    const u64 swizzle_mode = 1, leading_offset = lines * SWIZZLE_LINE_BYTES / 16, stride_offset = 8 * SWIZZLE_LINE_BYTES / 16;
    return swizzle_mode << 62 | stride_offset << 32 | leading_offset << 16 | local_address(start) / 16;
}

INLINE u64 wgmma_descriptor(LOCAL const void* start) { return wgmma_panel_descriptor(start, SWIZZLE_BLOCK_LINES); }

#if IS_INTEGER
#define BYTE_TYPE_0 ".s8"
#define BYTE_TYPE_1 ".u8"
#define DEPTH_AND_TYPES "k32.s32" JOIN(BYTE_TYPE_, Y_IS_UNSIGNED) JOIN(BYTE_TYPE_, X_IS_UNSIGNED)
#define ACC_1(i) "+r"(acc[i])
#else
#define HALF_TYPES_0 "k16.f32.f16.f16"
#define HALF_TYPES_1 "k16.f32.bf16.bf16"
#define DEPTH_AND_TYPES JOIN(HALF_TYPES_, INPUT_TYPE)
#define ACC_1(i) "+f"(acc[i])
#endif

// The instruction lists every accumulator register. There are 32 for each 64 rows of B.
#define ACC_4(i) ACC_1(i), ACC_1(i + 1), ACC_1(i + 2), ACC_1(i + 3)
#define ACC_16(i) ACC_4(i), ACC_4(i + 4), ACC_4(i + 8), ACC_4(i + 12)
#define ACC_32(i) ACC_16(i), ACC_16(i + 16)
#define NAMES_32                                                                       \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"             \
    ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_64 NAMES_32                                                              \
    ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47" \
    ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define NAMES_96 NAMES_64                                                              \
    ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79" \
    ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define NAMES_128 NAMES_96                                                                             \
    ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111"     \
    ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"

#if ROW_ATOMS == 8
#define SHAPE_AND_OPERANDS "m64n64" DEPTH_AND_TYPES " {" NAMES_32 "}, %32, %33"
#define ACCUMULATORS ACC_32(0)
#elif ROW_ATOMS == 16
#define SHAPE_AND_OPERANDS "m64n128" DEPTH_AND_TYPES " {" NAMES_64 "}, %64, %65"
#define ACCUMULATORS ACC_32(0), ACC_32(32)
#elif ROW_ATOMS == 24
#define SHAPE_AND_OPERANDS "m64n192" DEPTH_AND_TYPES " {" NAMES_96 "}, %96, %97"
#define ACCUMULATORS ACC_32(0), ACC_32(32), ACC_32(64)
#else
#define SHAPE_AND_OPERANDS "m64n256" DEPTH_AND_TYPES " {" NAMES_128 "}, %128, %129"
#define ACCUMULATORS ACC_32(0), ACC_32(32), ACC_32(64), ACC_32(96)
#endif

#define WGMMA_SS(options) \
    asm volatile("wgmma.mma_async.sync.aligned." SHAPE_AND_OPERANDS ", 1" options ";" : ACCUMULATORS : "l"(a), "l"(b))

// Starts to multiply 64 rows of A by all of B, over 32 bytes of depth. Each warp accumulates 16 rows of A, in ROW_ATOMS
// accumulator fragments with the layout of dialect/mma.h. Integer operands must be K-major.
INLINE void wgmma(number* acc, u64 a, bool a_is_k_major, u64 b, bool b_is_k_major) {
#if IS_INTEGER
    WGMMA_SS("");
#else
    if (a_is_k_major && b_is_k_major) WGMMA_SS(", 1, 1, 0, 0");
    if (a_is_k_major && !b_is_k_major) WGMMA_SS(", 1, 1, 0, 1");
    if (!a_is_k_major && b_is_k_major) WGMMA_SS(", 1, 1, 1, 0");
    if (!a_is_k_major && !b_is_k_major) WGMMA_SS(", 1, 1, 1, 1");
#endif
}

#if !IS_INTEGER
#define WGMMA_OF(shape, operands, accumulators, inputs) \
    asm volatile("wgmma.mma_async.sync.aligned." shape DEPTH_AND_TYPES operands ";" : accumulators : inputs)
#define ACC_64 ACC_32(0), ACC_32(32)
#define DESCRIPTORS "l"(a), "l"(b)
#define WGMMA_K_MAJOR(scale_d)                                                                                        \
    if (rows == 64) WGMMA_OF("m64n64", " {" NAMES_32 "}, %32, %33, " scale_d ", 1, 1, 0, 0", ACC_32(0), DESCRIPTORS); \
    else WGMMA_OF("m64n128", " {" NAMES_64 "}, %64, %65, " scale_d ", 1, 1, 0, 0", ACC_64, DESCRIPTORS)

// The same for K-major operands, where B has 64 or 128 `rows` whatever ROW_ATOMS is. Unless it `accumulates`, it
// overwrites the accumulators.
INLINE void wgmma_k_major(number* acc, int rows, u64 a, u64 b, bool accumulates) {
    if (accumulates) { WGMMA_K_MAJOR("1"); }
    else { WGMMA_K_MAJOR("0"); }
}

// The same for an MN-major B, with A in registers as a fragment of dialect/mma.h. In a loop, A must be recomputed in
// every iteration, because NVRTC 13.0 may give the registers of a loop-invariant A to another value.
INLINE void wgmma_from_registers(number* acc, int rows, const u32* a, u64 b) {
#define A_AND_B "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b)
    if (rows == 64) WGMMA_OF("m64n64", " {" NAMES_32 "}, {%32, %33, %34, %35}, %36, 1, 1, 1, 1", ACC_32(0), A_AND_B);
    else WGMMA_OF("m64n128", " {" NAMES_64 "}, {%64, %65, %66, %67}, %68, 1, 1, 1, 1", ACC_64, A_AND_B);
}

// Keeps the compiler from delaying the computation of A past this point.
INLINE void fence_fragment(u32* a) { asm volatile("" : "+r"(a[0]), "+r"(a[1]), "+r"(a[2]), "+r"(a[3])); }
#endif

INLINE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
#define WGMMA_WAIT(pending) asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory")

// Keeps the compiler from moving any use of the accumulators across this point.
INLINE void fence_accumulators(number* acc) { asm volatile("" : ACCUMULATORS::"memory"); }

// A warpgroup lowers or raises the registers of each of its work-items to `count`, which is a multiple of eight.
#define RELEASE_REGISTERS(count) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(count))
#define TAKE_REGISTERS(count) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(count))
