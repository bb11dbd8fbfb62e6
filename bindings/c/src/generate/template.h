/* manymat: batched BLAS and LAPACK on CUDA and OpenCL. Generated from bindings/c/src; docs/c.md is its manual.
 *
 * Each routine works on a batch of count independent problems, which are called items.
 *
 * - Matrices are column-major. A stride is the number of elements from one item's matrix to the next. An input whose
 *   stride is zero is shared by all items.
 * - alpha, beta and rcond are in host memory, unless you change the pointer mode. Matrices, pivots, tau, eigenvalues,
 *   singular values, rank and info are in device memory.
 * - Pivots count from one. info has one element for each item: zero on success, and otherwise LAPACK's info. A matrix
 *   that cannot be factored does not make the call fail.
 * - A routine returns as soon as its work is enqueued. If it rejects an argument, it has written nothing. */
#ifndef MANYMAT_H
#define MANYMAT_H

#include <stddef.h>

/* The complex types are CUDA's if cuComplex.h was included first, and otherwise the standard ones of C or C++. */
#if defined(CU_COMPLEX_H_)
typedef cuComplex manymatComplex;
typedef cuDoubleComplex manymatDoubleComplex;
#elif defined(__cplusplus)
#include <complex>
typedef std::complex<float> manymatComplex;
typedef std::complex<double> manymatDoubleComplex;
#else
typedef float _Complex manymatComplex;
typedef double _Complex manymatDoubleComplex;
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The types that cudaStream_t, cl_context, cl_device_id, cl_command_queue and cl_mem point to. */
struct CUstream_st;
struct _cl_context;
struct _cl_device_id;
struct _cl_command_queue;
struct _cl_mem;

/* A handle holds a device and the stream or queue for its work. It may be used from any thread. */
typedef struct manymatContext *manymatHandle_t;

/* The sizes and positions of the matrices of a ragged batch. */
typedef struct manymatShapes *manymatShapes_t;

/* The counterpart of cuSOLVER's syevjInfo_t and gesvdjInfo_t. */
typedef struct manymatJacobiInfo *manymatJacobiInfo_t;

@ENUMERATIONS@

/* Returns the message of the calling thread's most recent error, or "" if there has been none. The string is valid
 * until that thread's next error. */
const char *manymatGetLastError(void);

/* Returns the name of a status's constant. */
const char *manymatGetStatusName(manymatStatus_t status);

/* Returns a short description of a status. */
const char *manymatGetStatusString(manymatStatus_t status);

@FUNCTIONS@

#ifdef __cplusplus
}
#endif

#endif
