// Turns the compiler's warnings into errors. If MANYMAT_STRICT_KERNELS is set, as it is in CI, src/plan/source.rs puts
// the library's text between this file and dialect/strict_end.h. A user's own kernel text comes after both.
//
// The most important warning is -Wundef: without it, a macro that the planner forgets to define is silently zero in an
// #if. Unused functions are allowed, because a header serves several kernels. The simulator's compile.py passes the
// same warnings to g++ as options, since its preprocessor ignores such pragmas.
#if defined(__CUDACC__)
#pragma nv_diagnostic push
// NVRTC has no groups of warnings. These are an undefined macro in an #if, a variable that is read before it is set,
// and a missing return statement.
#pragma nv_diag_error 193, 549, 940
#elif defined(__clang__)
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Weverything"
#pragma clang diagnostic error "-Wall"
#pragma clang diagnostic error "-Wundef"
#pragma clang diagnostic ignored "-Wunused-function"
#endif
