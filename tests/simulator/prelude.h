// The built-in types and functions of CUDA C++ that the kernels use.
#pragma once
#include "interface.h"

#define __device__
#define __forceinline__ inline
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((condition) ? (void)0 : __builtin_trap())
#define threadIdx simulator::thread_index
#define blockIdx simulator::group_index
#define blockDim simulator::group_size
#define gridDim simulator::group_count

typedef __SIZE_TYPE__ size_t;

#define VECTORS(name, type)                                 \
    struct alignas(2 * sizeof(type)) name##2 { type x, y; }; \
    struct alignas(16) name##4 { type x, y, z, w; };
VECTORS(int, int)
VECTORS(uint, unsigned)
VECTORS(float, float)
VECTORS(double, double)
#undef VECTORS

#define UNARY(name)                                                  \
    inline float name(float x) { return __builtin_##name##f(x); }    \
    inline float name##f(float x) { return __builtin_##name##f(x); } \
    inline double name(double x) { return __builtin_##name(x); }
#define BINARY(name)                                                             \
    inline float name(float x, float y) { return __builtin_##name##f(x, y); }    \
    inline float name##f(float x, float y) { return __builtin_##name##f(x, y); } \
    inline double name(double x, double y) { return __builtin_##name(x, y); }
UNARY(fabs) UNARY(sqrt) UNARY(floor) UNARY(ceil) UNARY(rint) UNARY(round) UNARY(trunc)
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log1p)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(erf) UNARY(erfc)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
BINARY(atan2) BINARY(hypot) BINARY(fmin) BINARY(fmax) BINARY(pow) BINARY(copysign)
#undef UNARY
#undef BINARY

inline float ldexp(float x, int power) { return __builtin_ldexpf(x, power); }
inline double ldexp(double x, int power) { return __builtin_ldexp(x, power); }
inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
template <class T> T rsqrt(T x) { return 1 / sqrt(x); }
template <class T> T sinpi(T x) { return __builtin_sinl(x * __builtin_acosl(-1)); }
template <class T> T cospi(T x) { return __builtin_cosl(x * __builtin_acosl(-1)); }
template <class T> bool isnan(T x) { return __builtin_isnan(x); }
template <class T> bool isinf(T x) { return __builtin_isinf(x); }
template <class T> T min(T a, T b) { return b < a || a != a ? b : a; }
template <class T> T max(T a, T b) { return b > a || a != a ? b : a; }

inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return __uint128_t(a) * b >> 64;
}
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }

// Only one thread runs at a time, so fences and atomics need no synchronisation.
inline void __threadfence() {}
template <class T, class Value> T atomicExch(T* at, Value value) {
    const T old = *at;
    *at = value;
    return old;
}
template <class T, class Value> T atomicAdd(T* at, Value value) { return atomicExch(at, *at + value); }

inline size_t __cvta_generic_to_shared(const void* pointer) {
    return (const unsigned char*)pointer - simulator::shared_window;
}

inline void* __cvta_shared_to_generic(size_t address) { return (void*)(simulator::shared_window + address); }

inline void __syncthreads() {
    static simulator::Statement barrier = {"bar.sync 0;", ""};
    simulator::execute(barrier, nullptr);
}

namespace simulator {

template <class T> __attribute__((always_inline)) inline unsigned long long bits(T value) {
    return (unsigned long long)value;
}
inline unsigned long long bits(float value) { return __float_as_uint(value); }
inline unsigned long long bits(double value) { return __double_as_longlong(value); }

template <class T> T parameter(const void* bytes) {
    T value;
    __builtin_memcpy(&value, bytes, sizeof value);
    return value;
}

template <int... index, class... Parameter> void call_with(void (*kernel)(Parameter...), void** parameters) {
    kernel(parameter<Parameter>(parameters[index])...);
}

template <class... Parameter> void call(void (*kernel)(Parameter...), void** parameters) {
    call_with<__integer_pack(sizeof...(Parameter))...>(kernel, parameters);
}

// The size of each of a kernel's parameters, followed by a zero.
template <class... Parameter> const int* sizes(void (*)(Parameter...)) {
    static const int list[] = {sizeof(Parameter)..., 0};
    return list;
}

}  // namespace simulator
