// Hopper's multiply-adds, through CUDA only: four warps start one together, and do not wait for it.
//
// It reads local memory in squares of 64 lines of 128 bytes. Within each line, packet p is in place
// p ^ line % 8, which spreads a column of packets over the banks.
//
// Given: INPUT_TYPE; ROW_ATOMS, an eighth of B's rows; for integers X_IS_UNSIGNED (B) and Y_IS_UNSIGNED (A).
#pragma once
#include "dialect/mma.h"

#define SQUARE_LINES 64
#define SQUARE_LINE_BYTES 128
#define SQUARE_BYTES (SQUARE_LINES * SQUARE_LINE_BYTES)

// An operand that starts in the first line of a square or, if its lines are depths, in every eighth.
INLINE u64 describe_operand(LOCAL const void* start) {
    const u64 swizzles = 1, to_next_square = SQUARE_BYTES / 16, to_eighth_line = 8 * SQUARE_LINE_BYTES / 16;
    return swizzles << 62 | to_eighth_line << 32 | to_next_square << 16 | local_address(start) / 16;
}

#if IS_INTEGER
#define BYTE_TYPE_0 ".s8"
#define BYTE_TYPE_1 ".u8"
#define DEPTH_AND_TYPES "k32.s32" JOIN(BYTE_TYPE_, Y_IS_UNSIGNED) JOIN(BYTE_TYPE_, X_IS_UNSIGNED)
#define ONE(i) "+r"(sums[i])
#else
#define HALF_TYPES_0 "k16.f32.f16.f16"
#define HALF_TYPES_1 "k16.f32.bf16.bf16"
#define DEPTH_AND_TYPES JOIN(HALF_TYPES_, INPUT_TYPE)
#define ONE(i) "+f"(sums[i])
#endif

// The instruction names each of its sums, and there are 32 for each square of B.
#define SUMS_8(i) ONE(i), ONE(i + 1), ONE(i + 2), ONE(i + 3), ONE(i + 4), ONE(i + 5), ONE(i + 6), ONE(i + 7)
#define SUMS_32(i) SUMS_8(i), SUMS_8(i + 8), SUMS_8(i + 16), SUMS_8(i + 24)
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
#define ALL_SUMS SUMS_32(0)
#elif ROW_ATOMS == 16
#define SHAPE_AND_OPERANDS "m64n128" DEPTH_AND_TYPES " {" NAMES_64 "}, %64, %65"
#define ALL_SUMS SUMS_32(0), SUMS_32(32)
#elif ROW_ATOMS == 24
#define SHAPE_AND_OPERANDS "m64n192" DEPTH_AND_TYPES " {" NAMES_96 "}, %96, %97"
#define ALL_SUMS SUMS_32(0), SUMS_32(32), SUMS_32(64)
#else
#define SHAPE_AND_OPERANDS "m64n256" DEPTH_AND_TYPES " {" NAMES_128 "}, %128, %129"
#define ALL_SUMS SUMS_32(0), SUMS_32(32), SUMS_32(64), SUMS_32(96)
#endif

#define WGMMA(options) \
    asm volatile("wgmma.mma_async.sync.aligned." SHAPE_AND_OPERANDS ", 1" options ";" : ALL_SUMS : "l"(a), "l"(b))

// Starts to add 64 rows of A by all of B, over 32 bytes of depth. Each warp gets 16 of A's rows, as
// ROW_ATOMS of the sums of dialect/mma.h. The lines of integers must run along the depth.
INLINE void start_mma(number* sums, u64 a, bool a_is_along_depth, u64 b, bool b_is_along_depth) {
#if IS_INTEGER
    WGMMA("");
#else
    if (a_is_along_depth && b_is_along_depth) WGMMA(", 1, 1, 0, 0");
    if (a_is_along_depth && !b_is_along_depth) WGMMA(", 1, 1, 0, 1");
    if (!a_is_along_depth && b_is_along_depth) WGMMA(", 1, 1, 1, 0");
    if (!a_is_along_depth && !b_is_along_depth) WGMMA(", 1, 1, 1, 1");
#endif
}

#if ROW_ATOMS == 8 && !IS_INTEGER
#define WGMMA_OF_WORDS(options)                                                           \
    asm volatile("wgmma.mma_async.sync.aligned.m64n64" DEPTH_AND_TYPES " {" NAMES_32 "}," \
                 " {%32, %33, %34, %35}, %36, 1, 1, 1" options ";"                        \
                 : ALL_SUMS                                                               \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))

// The same with A in registers, as dialect/mma.h takes it. In a loop, A must be made anew in each turn:
// NVRTC 13.0 may give the registers of one that is kept to another.
INLINE void start_mma_of_words(number* sums, const u32* a, u64 b, bool b_is_along_depth) {
    if (b_is_along_depth) WGMMA_OF_WORDS(", 0");
    if (!b_is_along_depth) WGMMA_OF_WORDS(", 1");
}

// Keeps the compiler from making A any later than this.
INLINE void pin_words(u32* a) { asm volatile("" : "+r"(a[0]), "+r"(a[1]), "+r"(a[2]), "+r"(a[3])); }
#endif

INLINE void begin_mma_batch() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void end_mma_batch() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
#define AWAIT_MMA_BATCHES(newest) asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(newest) : "memory")

// Keeps the compiler from moving any use of the sums past this point.
INLINE void pin_sums(number* sums) { asm volatile("" : ALL_SUMS::"memory"); }
