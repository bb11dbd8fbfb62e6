// The differences between CUDA and OpenCL C 1.2 that every kernel meets: qualifiers, ids and barriers. The kernels use
// OpenCL's terms: a work-item is a CUDA thread, a group is a thread block, and local memory is shared memory.
//
// The planner defines GROUP_SIZE, LOCAL_BYTES, PTX_ARCH (the compute capability, or 0 if the device is not NVIDIA's)
// and UNROLLS for every kernel. It may also define RESIDENT_GROUPS, the occupancy in groups per SM that the compiler
// must leave enough registers for.
//
// Every kernel's last parameter is `first_group`, because work that is too large for one launch is spread over several.
#pragma once

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;

// The OpenCL back end defines NARROWEST_SUBGROUP for Intel's GPUs.
#if defined(NARROWEST_SUBGROUP) && defined(__SPIR__)
#define IS_INTEL_GPU 1
#else
#define IS_INTEL_GPU 0
#endif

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
// Hopper's swizzle is a function of the address and repeats every 1024 bytes, hence the alignment.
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
#define store_atomically(to, word) atomicExch((int*)(to), word)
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
// Intel's compiler loses the unroll pragmas of a function that comes before one that it calls, so that its arrays end up in
// memory. Static functions are emitted after their callers, and others in the order of the source.
#if IS_INTEL_GPU
#define INLINE __attribute__((always_inline))
#else
#define INLINE static inline __attribute__((always_inline))
#endif
#define KERNEL_OF_ANY_WIDTH __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
#define KERNEL_OF_WIDTH(lanes) __attribute__((intel_reqd_sub_group_size(lanes))) KERNEL_OF_ANY_WIDTH
// The lanes of an Intel GPU's subgroup share a fixed number of registers. The compiler takes the widest subgroups in which a
// kernel does not spill, except on the GPUs that have none of 8 lanes. There it takes 32 however much that spills.
#if IS_INTEL_GPU && NARROWEST_SUBGROUP > 8
#define KERNEL KERNEL_OF_WIDTH(NARROWEST_SUBGROUP)
#else
#define KERNEL KERNEL_OF_ANY_WIDTH
#endif
#define LOCAL_STORAGE(name) __local uint4 name[(LOCAL_BYTES + 15) / 16]

// Taking this modulo GROUP_SIZE would tell the compiler its range, but NVIDIA's driver 580 miscompiles that.
#define local_id() ((u32)get_local_id(0))
#define group_id() ((i64)get_group_id(0))
#define group_count() ((i64)get_num_groups(0))
#define linear_group_id() ((i64)get_group_id(1) * group_count() + group_id())
#define group_barrier() barrier(CLK_LOCAL_MEM_FENCE)
#define group_barrier_global() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define store_atomically(to, word) atomic_xchg((volatile GLOBAL int*)(to), word)
#define raise_local_flag(flag) atomic_xchg((volatile LOCAL int*)(flag), 1)
#define high_product mul_hi
#define float_bits as_uint
#define float_from_bits as_float
#define double_bits as_ulong
#define double_from_bits as_double

#endif

#define raise_flag(flag) store_atomically(flag, 1)

// A pointer to the part of a group's local memory that starts at byte offset `bytes`.
#define LOCAL_AT(type, storage, bytes) ((LOCAL type*)((LOCAL char*)(storage) + (bytes)))

// Arrays stay in registers only if the loops over them are unrolled. When a CPU runs a kernel that is tiled for a GPU,
// the arrays are in memory anyway and unrolling would only slow the compiler, so the planner sets UNROLLS to 0.
#if UNROLLS && defined(__AMDGCN__)
// AMD's compiler ignores the plain pragma on a long loop.
#define UNROLL _Pragma("clang loop unroll(full)")
#elif UNROLLS
#define UNROLL _Pragma("unroll")
#else
#define UNROLL
#endif
#define NO_UNROLL _Pragma("unroll 1")
// For loops that disappear once their constants are folded, on any device.
#define ALWAYS_UNROLL _Pragma("unroll")

// Optimisation barriers, which make the compiler forget all that it knows about an int. OPAQUE acts on both of NVIDIA's
// compilers, and OPAQUE_IN_OPENCL only on its OpenCL compiler.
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
// A warp vote: whether the condition holds in any lane of the warp.
INLINE bool any_lane(bool condition) {
    u32 any;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.any.pred p, p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
                 : "=r"(any)
                 : "r"((u32)condition));
    return any != 0;
}
#endif

// Programmatic dependent launch. A kernel whose source `may_start_early` must call this before it accesses memory or
// returns. It waits for the kernels before it to finish, and then lets the next one start to launch.
INLINE void wait_for_earlier_kernels() {
#if defined(__CUDACC__) && PTX_ARCH >= 90
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// `time_stamp` reads a clock in nanoseconds that all groups share. It exists only if HAS_CLOCK is set.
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
