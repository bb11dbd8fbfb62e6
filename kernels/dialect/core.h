// What differs between CUDA and OpenCL C 1.2 in any kernel: qualifiers, ids and barriers.
//
// Every kernel is given GROUP_SIZE, LOCAL_BYTES, PTX_ARCH (0 off NVIDIA) and UNROLLS. It may be given
// RESIDENT_GROUPS, the number of groups that its registers must let share a multiprocessor.
// Its last parameter is `first_group`: work too large for one launch is spread over several.
#pragma once

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;

#ifdef __CUDACC__

typedef long long i64;
typedef unsigned long long u64;
#define GLOBAL
#define LOCAL
#define INLINE static __device__ __forceinline__
#ifdef RESIDENT_GROUPS
#define KERNEL extern "C" __global__ __launch_bounds__(GROUP_SIZE, RESIDENT_GROUPS) void
#else
#define KERNEL extern "C" __global__ __launch_bounds__(GROUP_SIZE) void
#endif
// Hopper swizzles by address, in periods of 1024 bytes.
#define LOCAL_STORAGE(name) extern __shared__ __align__(1024) uint4 name[]

INLINE u32 local_id() {
    __builtin_assume(threadIdx.x < GROUP_SIZE);
    return threadIdx.x;
}
INLINE i64 group_id() { return blockIdx.x; }
INLINE i64 group_count() { return gridDim.x; }
INLINE i64 linear_group_id() { return (i64)blockIdx.y * gridDim.x + blockIdx.x; }
#define group_barrier() __syncthreads()
#define group_barrier_global() __syncthreads()
#define raise_flag(flag) atomicExch((int*)(flag), 1)
#define raise_local_flag raise_flag
#define high_product __umul64hi
#define float_bits __float_as_uint
#define float_from_bits __uint_as_float
#define double_bits(value) ((u64)__double_as_longlong(value))
#define double_from_bits(bits) __longlong_as_double((i64)(bits))

#else

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
typedef long i64;
typedef unsigned long u64;
#define GLOBAL __global
#define LOCAL __local
#define INLINE static inline __attribute__((always_inline))
#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
#define LOCAL_STORAGE(name) __local uint4 name[(LOCAL_BYTES + 15) / 16]

// A remainder by GROUP_SIZE would give the compiler its range, but NVIDIA's driver 580 miscompiles that.
#define local_id() ((u32)get_local_id(0))
#define group_id() ((i64)get_group_id(0))
#define group_count() ((i64)get_num_groups(0))
#define linear_group_id() ((i64)get_group_id(1) * group_count() + group_id())
#define group_barrier() barrier(CLK_LOCAL_MEM_FENCE)
#define group_barrier_global() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define raise_flag(flag) atomic_xchg((volatile GLOBAL int*)(flag), 1)
#define raise_local_flag(flag) atomic_xchg((volatile LOCAL int*)(flag), 1)
#define high_product mul_hi
#define float_bits as_uint
#define float_from_bits as_float
#define double_bits as_ulong
#define double_from_bits as_double

#endif

// The part of a group's storage that starts `bytes` in.
#define LOCAL_AT(type, storage, bytes) ((LOCAL type*)((LOCAL char*)(storage) + (bytes)))

// Arrays stay in registers only if the loops over them are unrolled. Where a CPU runs a kernel shaped
// for a GPU they are in memory anyway, and unrolling would only slow the compiler.
#if UNROLLS
#define UNROLL _Pragma("unroll")
#else
#define UNROLL
#endif
#define NO_UNROLL _Pragma("unroll 1")
// For loops that vanish once their constants are folded.
#define ALWAYS_UNROLL _Pragma("unroll")

// Hide what is known of an int: from both of NVIDIA's compilers, or from its OpenCL's alone.
#if PTX_ARCH
#define OPAQUE(variable) asm volatile("" : "+r"(variable))
#else
#define OPAQUE(variable)
#endif
#ifdef __CUDACC__
#define OPAQUE_IN_OPENCL(variable)
#else
#define OPAQUE_IN_OPENCL OPAQUE
#endif

#if PTX_ARCH
// Whether it holds for any lane of the warp.
INLINE bool any_lane(bool condition) {
    u32 any;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.any.pred p, p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
                 : "=r"(any)
                 : "r"((u32)condition));
    return any != 0;
}
#endif

// Nanoseconds on a clock that all groups share, where HAS_CLOCK.
#define HAS_CLOCK (PTX_ARCH != 0)
#if HAS_CLOCK
INLINE u64 time_stamp() {
    u64 nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
}
#endif

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, least, most) MAX(MIN(value, most), least)
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
