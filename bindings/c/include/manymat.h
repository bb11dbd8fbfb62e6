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

typedef enum {
    MANYMAT_STATUS_SUCCESS = 0,
    MANYMAT_STATUS_NOT_INITIALIZED = 1,
    MANYMAT_STATUS_ALLOC_FAILED = 3,
    MANYMAT_STATUS_INVALID_VALUE = 7,
    MANYMAT_STATUS_ARCH_MISMATCH = 8,
    MANYMAT_STATUS_MAPPING_ERROR = 11,
    MANYMAT_STATUS_EXECUTION_FAILED = 13,
    MANYMAT_STATUS_INTERNAL_ERROR = 14,
    MANYMAT_STATUS_NOT_SUPPORTED = 15,
    MANYMAT_STATUS_LICENSE_ERROR = 16,
    MANYMAT_STATUS_MATRIX_TYPE_NOT_SUPPORTED = 108,
    MANYMAT_STATUS_ZERO_PIVOT = 110,
    MANYMAT_STATUS_INVALID_LICENSE = 111,
    MANYMAT_STATUS_INVALID_WORKSPACE = 131
} manymatStatus_t;

typedef enum {
    MANYMAT_OP_N = 0,
    MANYMAT_OP_T = 1,
    MANYMAT_OP_C = 2
} manymatOperation_t;

typedef enum {
    MANYMAT_FILL_MODE_LOWER = 0,
    MANYMAT_FILL_MODE_UPPER = 1
} manymatFillMode_t;

typedef enum {
    MANYMAT_SIDE_LEFT = 0,
    MANYMAT_SIDE_RIGHT = 1
} manymatSideMode_t;

typedef enum {
    MANYMAT_DIAG_NON_UNIT = 0,
    MANYMAT_DIAG_UNIT = 1
} manymatDiagType_t;

typedef enum {
    MANYMAT_EIG_MODE_NOVECTOR = 0,
    MANYMAT_EIG_MODE_VECTOR = 1
} manymatEigMode_t;

typedef enum {
    MANYMAT_NORM_ONE = 0,
    MANYMAT_NORM_TWO = 1,
    MANYMAT_NORM_INFINITY = 2,
    MANYMAT_NORM_FROBENIUS = 3
} manymatNorm_t;

typedef enum {
    MANYMAT_SPECIALIZE_BY_SIZE = 0,
    MANYMAT_SPECIALIZE_ALWAYS = 1,
    MANYMAT_SPECIALIZE_NEVER = 2
} manymatSpecialization_t;

typedef enum {
    MANYMAT_POINTER_MODE_HOST = 0,
    MANYMAT_POINTER_MODE_DEVICE = 1
} manymatPointerMode_t;

typedef enum {
    MANYMAT_DEFAULT_MATH = 0,
    MANYMAT_TENSOR_OP_MATH = 1,
    MANYMAT_PEDANTIC_MATH = 2,
    MANYMAT_TF32_TENSOR_OP_MATH = 3,
    MANYMAT_FP32_EMULATED_BF16X9_MATH = 4,
    MANYMAT_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16
} manymatMath_t;

typedef int manymatDataType_t;
enum {
    MANYMAT_R_16F = 2,
    MANYMAT_R_16BF = 14,
    MANYMAT_R_32F = 0,
    MANYMAT_R_64F = 1,
    MANYMAT_C_32F = 4,
    MANYMAT_C_64F = 5,
    MANYMAT_R_8I = 3,
    MANYMAT_R_32I = 10
};

typedef int manymatComputeType_t;
enum {
    MANYMAT_COMPUTE_16F = 64,
    MANYMAT_COMPUTE_16F_PEDANTIC = 65,
    MANYMAT_COMPUTE_32F = 68,
    MANYMAT_COMPUTE_32F_PEDANTIC = 69,
    MANYMAT_COMPUTE_32F_FAST_16F = 74,
    MANYMAT_COMPUTE_32F_FAST_16BF = 75,
    MANYMAT_COMPUTE_32F_FAST_TF32 = 77,
    MANYMAT_COMPUTE_32F_EMULATED_16BFX9 = 78,
    MANYMAT_COMPUTE_64F = 70,
    MANYMAT_COMPUTE_64F_PEDANTIC = 71,
    MANYMAT_COMPUTE_32I = 72,
    MANYMAT_COMPUTE_32I_PEDANTIC = 73
};

typedef enum {
    MANYMAT_GEMM_DEFAULT = -1,
    MANYMAT_GEMM_DFALT = -1,
    MANYMAT_GEMM_ALGO0 = 0,
    MANYMAT_GEMM_ALGO1 = 1,
    MANYMAT_GEMM_ALGO2 = 2,
    MANYMAT_GEMM_ALGO3 = 3,
    MANYMAT_GEMM_ALGO4 = 4,
    MANYMAT_GEMM_ALGO5 = 5,
    MANYMAT_GEMM_ALGO6 = 6,
    MANYMAT_GEMM_ALGO7 = 7,
    MANYMAT_GEMM_ALGO8 = 8,
    MANYMAT_GEMM_ALGO9 = 9,
    MANYMAT_GEMM_ALGO10 = 10,
    MANYMAT_GEMM_ALGO11 = 11,
    MANYMAT_GEMM_ALGO12 = 12,
    MANYMAT_GEMM_ALGO13 = 13,
    MANYMAT_GEMM_ALGO14 = 14,
    MANYMAT_GEMM_ALGO15 = 15,
    MANYMAT_GEMM_ALGO16 = 16,
    MANYMAT_GEMM_ALGO17 = 17,
    MANYMAT_GEMM_ALGO18 = 18,
    MANYMAT_GEMM_ALGO19 = 19,
    MANYMAT_GEMM_ALGO20 = 20,
    MANYMAT_GEMM_ALGO21 = 21,
    MANYMAT_GEMM_ALGO22 = 22,
    MANYMAT_GEMM_ALGO23 = 23,
    MANYMAT_GEMM_DEFAULT_TENSOR_OP = 99,
    MANYMAT_GEMM_DFALT_TENSOR_OP = 99,
    MANYMAT_GEMM_ALGO0_TENSOR_OP = 100,
    MANYMAT_GEMM_ALGO1_TENSOR_OP = 101,
    MANYMAT_GEMM_ALGO2_TENSOR_OP = 102,
    MANYMAT_GEMM_ALGO3_TENSOR_OP = 103,
    MANYMAT_GEMM_ALGO4_TENSOR_OP = 104,
    MANYMAT_GEMM_ALGO5_TENSOR_OP = 105,
    MANYMAT_GEMM_ALGO6_TENSOR_OP = 106,
    MANYMAT_GEMM_ALGO7_TENSOR_OP = 107,
    MANYMAT_GEMM_ALGO8_TENSOR_OP = 108,
    MANYMAT_GEMM_ALGO9_TENSOR_OP = 109,
    MANYMAT_GEMM_ALGO10_TENSOR_OP = 110,
    MANYMAT_GEMM_ALGO11_TENSOR_OP = 111,
    MANYMAT_GEMM_ALGO12_TENSOR_OP = 112,
    MANYMAT_GEMM_ALGO13_TENSOR_OP = 113,
    MANYMAT_GEMM_ALGO14_TENSOR_OP = 114,
    MANYMAT_GEMM_ALGO15_TENSOR_OP = 115,
    MANYMAT_GEMM_AUTOTUNE = 999
} manymatGemmAlgo_t;

typedef enum {
    MANYMAT_CAUSAL_NONE = 0,
    MANYMAT_CAUSAL_TOP_LEFT = 1,
    MANYMAT_CAUSAL_BOTTOM_RIGHT = 2
} manymatCausality_t;

/* Returns the message of the calling thread's most recent error, or "" if there has been none. The string is valid
 * until that thread's next error. */
const char *manymatGetLastError(void);

/* Returns the name of a status's constant. */
const char *manymatGetStatusName(manymatStatus_t status);

/* Returns a short description of a status. */
const char *manymatGetStatusString(manymatStatus_t status);

/* Creates a handle on the calling thread's current CUDA device, and fails if that GPU cannot be used. If the
 * thread has no current device, it uses the one that MANYMAT_DEVICE names, or else the best one. On CUDA, a
 * new handle uses the default stream. */
manymatStatus_t manymatCreate(manymatHandle_t *handle);

/* Creates a handle on the device that a selector names, such as "cuda:1", "opencl:gpu" or "host". */
manymatStatus_t manymatCreateOnDevice(manymatHandle_t *handle, const char *selector);

/* Creates a handle on the device for this process's rank within its node, as set by an MPI launcher, Slurm
 * or torchrun. */
manymatStatus_t manymatCreateForLocalRank(manymatHandle_t *handle);

/* Creates a handle that uses your in-order OpenCL queue. The handle retains the queue. */
manymatStatus_t manymatCreateOnOpenCLQueue(manymatHandle_t *handle, struct _cl_context *context,
    struct _cl_device_id *device, struct _cl_command_queue *queue);

/* Destroys a handle. Work that it has enqueued continues, and memory from manymatMalloc remains valid. */
manymatStatus_t manymatDestroy(manymatHandle_t handle);

/* Gets the selector and name of the handle's device, for display. The string is valid until the handle is
 * destroyed. */
manymatStatus_t manymatGetDeviceName(manymatHandle_t handle, const char **name);

/* Sets the stream for later work. It must belong to the device's primary context. Null is the default
 * stream, which is the only one on devices other than CUDA's. */
manymatStatus_t manymatSetStream(manymatHandle_t handle, struct CUstream_st *stream);

/* Gets the stream that was last set. */
manymatStatus_t manymatGetStream(manymatHandle_t handle, struct CUstream_st **stream);

/* Sets which calls compile a kernel that is specialised for their exact sizes. By default, large calls do,
 * such as those whose operands total 1 MiB or more. */
manymatStatus_t manymatSetSpecialization(manymatHandle_t handle, manymatSpecialization_t rule);

/* Sets whether alpha, beta and rcond are in host memory, which is the default, or in device memory. To read
 * them from device memory, a routine waits for the handle's earlier work, so a graph cannot capture it. */
manymatStatus_t manymatSetPointerMode(manymatHandle_t handle, manymatPointerMode_t mode);

/* Gets the pointer mode. */
manymatStatus_t manymatGetPointerMode(manymatHandle_t handle, manymatPointerMode_t *mode);

/* MANYMAT_TF32_TENSOR_OP_MATH and MANYMAT_TENSOR_OP_MATH allow single-precision products to round their
 * inputs to TF32 for NVIDIA's tensor cores. In all other modes, products use every bit of their inputs. */
manymatStatus_t manymatSetMathMode(manymatHandle_t handle, manymatMath_t mode);

/* Gets the math mode. */
manymatStatus_t manymatGetMathMode(manymatHandle_t handle, manymatMath_t *mode);

/* Waits until all the handle's work has finished. */
manymatStatus_t manymatSynchronize(manymatHandle_t handle);

/* Allocates zeroed memory on the handle's device, and waits for the handle's work. On CUDA, the result is an
 * ordinary device pointer. On other devices, you can add an offset to it and pass it to manymat, but you
 * cannot use it in any other way. */
manymatStatus_t manymatMalloc(manymatHandle_t handle, void **pointer, size_t bytes);

/* Gets a pointer that represents your OpenCL buffer. The buffer is retained until you pass that pointer to
 * manymatFree. */
manymatStatus_t manymatAdoptOpenCLMemory(manymatHandle_t handle, void **pointer, struct _cl_mem *memory);

/* Waits for the handle's work, and then releases a pointer from manymatMalloc or manymatAdoptOpenCLMemory. A
 * null pointer is ignored. */
manymatStatus_t manymatFree(manymatHandle_t handle, void *pointer);

/* Copies bytes from the host to the device after the handle's earlier work, and waits for the copy. */
manymatStatus_t manymatUpload(manymatHandle_t handle, void *to, const void *from, size_t bytes);

/* Copies bytes from the device to the host after the handle's earlier work, and waits for the copy. */
manymatStatus_t manymatDownload(manymatHandle_t handle, void *to, const void *from, size_t bytes);

/* Enqueues a copy of bytes within the handle's device. The two ranges must not overlap. */
manymatStatus_t manymatCopy(manymatHandle_t handle, void *to, const void *from, size_t bytes);

/* Copies a matrix from the host to the device on the default stream, and waits for the copy. The device memory
 * must come from manymat, or belong to the calling thread's current CUDA device. */
manymatStatus_t manymatSetMatrix(int rows, int cols, int element_size, const void *from, int ld_from, void *to,
    int ld_to);

/* The same from the device to the host. */
manymatStatus_t manymatGetMatrix(int rows, int cols, int element_size, const void *from, int ld_from, void *to,
    int ld_to);

/* manymatSetMatrix for a vector of n elements. The increments must be positive. */
manymatStatus_t manymatSetVector(int n, int element_size, const void *from, int inc_from, void *to, int inc_to);

/* manymatGetMatrix for a vector of n elements. The increments must be positive. */
manymatStatus_t manymatGetVector(int n, int element_size, const void *from, int inc_from, void *to, int inc_to);

/* manymatSetMatrix on a stream, after its earlier work. Unlike in cuBLAS, it still waits for the copy, so a
 * graph cannot capture it. */
manymatStatus_t manymatSetMatrixAsync(int rows, int cols, int element_size, const void *from, int ld_from, void *to,
    int ld_to, struct CUstream_st *stream);

/* The same for manymatGetMatrix. */
manymatStatus_t manymatGetMatrixAsync(int rows, int cols, int element_size, const void *from, int ld_from, void *to,
    int ld_to, struct CUstream_st *stream);

/* The same for manymatSetVector. */
manymatStatus_t manymatSetVectorAsync(int n, int element_size, const void *from, int inc_from, void *to, int inc_to,
    struct CUstream_st *stream);

/* The same for manymatGetVector. */
manymatStatus_t manymatGetVectorAsync(int n, int element_size, const void *from, int inc_from, void *to, int inc_to,
    struct CUstream_st *stream);

/* C = alpha op(A) op(B) + beta C. */
manymatStatus_t manymatSgemmStridedBatched(manymatHandle_t handle, manymatOperation_t transa,
    manymatOperation_t transb, int m, int n, int k, const float *alpha, const float *a, int lda, long long stride_a,
    const float *b, int ldb, long long stride_b, const float *beta, float *c, int ldc, long long stride_c, int count);
manymatStatus_t manymatDgemmStridedBatched(manymatHandle_t handle, manymatOperation_t transa,
    manymatOperation_t transb, int m, int n, int k, const double *alpha, const double *a, int lda,
    long long stride_a, const double *b, int ldb, long long stride_b, const double *beta, double *c, int ldc,
    long long stride_c, int count);
manymatStatus_t manymatCgemmStridedBatched(manymatHandle_t handle, manymatOperation_t transa,
    manymatOperation_t transb, int m, int n, int k, const manymatComplex *alpha, const manymatComplex *a, int lda,
    long long stride_a, const manymatComplex *b, int ldb, long long stride_b, const manymatComplex *beta,
    manymatComplex *c, int ldc, long long stride_c, int count);
manymatStatus_t manymatZgemmStridedBatched(manymatHandle_t handle, manymatOperation_t transa,
    manymatOperation_t transb, int m, int n, int k, const manymatDoubleComplex *alpha, const manymatDoubleComplex *a,
    int lda, long long stride_a, const manymatDoubleComplex *b, int ldb, long long stride_b,
    const manymatDoubleComplex *beta, manymatDoubleComplex *c, int ldc, long long stride_c, int count);

/* y = alpha op(A) x + beta y, where A is m by n. As in BLAS, y is left unchanged if A is empty. */
manymatStatus_t manymatSgemvStridedBatched(manymatHandle_t handle, manymatOperation_t trans, int m, int n,
    const float *alpha, const float *a, int lda, long long stride_a, const float *x, int incx, long long stride_x,
    const float *beta, float *y, int incy, long long stride_y, int count);
manymatStatus_t manymatDgemvStridedBatched(manymatHandle_t handle, manymatOperation_t trans, int m, int n,
    const double *alpha, const double *a, int lda, long long stride_a, const double *x, int incx, long long stride_x,
    const double *beta, double *y, int incy, long long stride_y, int count);
manymatStatus_t manymatCgemvStridedBatched(manymatHandle_t handle, manymatOperation_t trans, int m, int n,
    const manymatComplex *alpha, const manymatComplex *a, int lda, long long stride_a, const manymatComplex *x,
    int incx, long long stride_x, const manymatComplex *beta, manymatComplex *y, int incy, long long stride_y,
    int count);
manymatStatus_t manymatZgemvStridedBatched(manymatHandle_t handle, manymatOperation_t trans, int m, int n,
    const manymatDoubleComplex *alpha, const manymatDoubleComplex *a, int lda, long long stride_a,
    const manymatDoubleComplex *x, int incx, long long stride_x, const manymatDoubleComplex *beta,
    manymatDoubleComplex *y, int incy, long long stride_y, int count);

/* C = alpha A B + beta C (left side) or alpha B A + beta C (right side), where A is symmetric. Only the
 * triangle uplo of A is read. */
manymatStatus_t manymatSsymmStridedBatched(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    int m, int n, const float *alpha, const float *a, int lda, long long stride_a, const float *b, int ldb,
    long long stride_b, const float *beta, float *c, int ldc, long long stride_c, int count);
manymatStatus_t manymatDsymmStridedBatched(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    int m, int n, const double *alpha, const double *a, int lda, long long stride_a, const double *b, int ldb,
    long long stride_b, const double *beta, double *c, int ldc, long long stride_c, int count);
manymatStatus_t manymatCsymmStridedBatched(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    int m, int n, const manymatComplex *alpha, const manymatComplex *a, int lda, long long stride_a,
    const manymatComplex *b, int ldb, long long stride_b, const manymatComplex *beta, manymatComplex *c, int ldc,
    long long stride_c, int count);
manymatStatus_t manymatZsymmStridedBatched(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    int m, int n, const manymatDoubleComplex *alpha, const manymatDoubleComplex *a, int lda, long long stride_a,
    const manymatDoubleComplex *b, int ldb, long long stride_b, const manymatDoubleComplex *beta,
    manymatDoubleComplex *c, int ldc, long long stride_c, int count);

/* C = alpha A B + beta C (left side) or alpha B A + beta C (right side), where A is Hermitian. Only the
 * triangle uplo of A is read. */
manymatStatus_t manymatChemmStridedBatched(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    int m, int n, const manymatComplex *alpha, const manymatComplex *a, int lda, long long stride_a,
    const manymatComplex *b, int ldb, long long stride_b, const manymatComplex *beta, manymatComplex *c, int ldc,
    long long stride_c, int count);
manymatStatus_t manymatZhemmStridedBatched(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    int m, int n, const manymatDoubleComplex *alpha, const manymatDoubleComplex *a, int lda, long long stride_a,
    const manymatDoubleComplex *b, int ldb, long long stride_b, const manymatDoubleComplex *beta,
    manymatDoubleComplex *c, int ldc, long long stride_c, int count);

/* C = alpha op(A) op(A)^T + beta C. Only the triangle uplo of C is updated. */
manymatStatus_t manymatSsyrkStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    int n, int k, const float *alpha, const float *a, int lda, long long stride_a, const float *beta, float *c,
    int ldc, long long stride_c, int count);
manymatStatus_t manymatDsyrkStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    int n, int k, const double *alpha, const double *a, int lda, long long stride_a, const double *beta, double *c,
    int ldc, long long stride_c, int count);
manymatStatus_t manymatCsyrkStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    int n, int k, const manymatComplex *alpha, const manymatComplex *a, int lda, long long stride_a,
    const manymatComplex *beta, manymatComplex *c, int ldc, long long stride_c, int count);
manymatStatus_t manymatZsyrkStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    int n, int k, const manymatDoubleComplex *alpha, const manymatDoubleComplex *a, int lda, long long stride_a,
    const manymatDoubleComplex *beta, manymatDoubleComplex *c, int ldc, long long stride_c, int count);

/* C = alpha op(A) op(A)^H + beta C. Only the triangle uplo of C is updated. */
manymatStatus_t manymatCherkStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    int n, int k, const float *alpha, const manymatComplex *a, int lda, long long stride_a, const float *beta,
    manymatComplex *c, int ldc, long long stride_c, int count);
manymatStatus_t manymatZherkStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    int n, int k, const double *alpha, const manymatDoubleComplex *a, int lda, long long stride_a,
    const double *beta, manymatDoubleComplex *c, int ldc, long long stride_c, int count);

/* C = alpha op(A) op(B)^T + alpha op(B) op(A)^T + beta C. Only the triangle uplo of C is updated. */
manymatStatus_t manymatSsyr2kStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    int n, int k, const float *alpha, const float *a, int lda, long long stride_a, const float *b, int ldb,
    long long stride_b, const float *beta, float *c, int ldc, long long stride_c, int count);
manymatStatus_t manymatDsyr2kStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    int n, int k, const double *alpha, const double *a, int lda, long long stride_a, const double *b, int ldb,
    long long stride_b, const double *beta, double *c, int ldc, long long stride_c, int count);
manymatStatus_t manymatCsyr2kStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    int n, int k, const manymatComplex *alpha, const manymatComplex *a, int lda, long long stride_a,
    const manymatComplex *b, int ldb, long long stride_b, const manymatComplex *beta, manymatComplex *c, int ldc,
    long long stride_c, int count);
manymatStatus_t manymatZsyr2kStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    int n, int k, const manymatDoubleComplex *alpha, const manymatDoubleComplex *a, int lda, long long stride_a,
    const manymatDoubleComplex *b, int ldb, long long stride_b, const manymatDoubleComplex *beta,
    manymatDoubleComplex *c, int ldc, long long stride_c, int count);

/* C = alpha op(A) op(B)^H + conj(alpha) op(B) op(A)^H + beta C. Only the triangle uplo of C is updated. */
manymatStatus_t manymatCher2kStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    int n, int k, const manymatComplex *alpha, const manymatComplex *a, int lda, long long stride_a,
    const manymatComplex *b, int ldb, long long stride_b, const float *beta, manymatComplex *c, int ldc,
    long long stride_c, int count);
manymatStatus_t manymatZher2kStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    int n, int k, const manymatDoubleComplex *alpha, const manymatDoubleComplex *a, int lda, long long stride_a,
    const manymatDoubleComplex *b, int ldb, long long stride_b, const double *beta, manymatDoubleComplex *c, int ldc,
    long long stride_c, int count);

/* C = alpha op(A) B (left side) or alpha B op(A) (right side), where A is triangular. To work in place, pass
 * B as C too. */
manymatStatus_t manymatStrmmStridedBatched(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, int m, int n, const float *alpha, const float *a, int lda,
    long long stride_a, const float *b, int ldb, long long stride_b, float *c, int ldc, long long stride_c,
    int count);
manymatStatus_t manymatDtrmmStridedBatched(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, int m, int n, const double *alpha, const double *a, int lda,
    long long stride_a, const double *b, int ldb, long long stride_b, double *c, int ldc, long long stride_c,
    int count);
manymatStatus_t manymatCtrmmStridedBatched(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, int m, int n, const manymatComplex *alpha,
    const manymatComplex *a, int lda, long long stride_a, const manymatComplex *b, int ldb, long long stride_b,
    manymatComplex *c, int ldc, long long stride_c, int count);
manymatStatus_t manymatZtrmmStridedBatched(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, int m, int n, const manymatDoubleComplex *alpha,
    const manymatDoubleComplex *a, int lda, long long stride_a, const manymatDoubleComplex *b, int ldb,
    long long stride_b, manymatDoubleComplex *c, int ldc, long long stride_c, int count);

/* B = alpha op(A)^-1 B (left side) or alpha B op(A)^-1 (right side), where A is triangular. */
manymatStatus_t manymatStrsmStridedBatched(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, int m, int n, const float *alpha, const float *a, int lda,
    long long stride_a, float *b, int ldb, long long stride_b, int count);
manymatStatus_t manymatDtrsmStridedBatched(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, int m, int n, const double *alpha, const double *a, int lda,
    long long stride_a, double *b, int ldb, long long stride_b, int count);
manymatStatus_t manymatCtrsmStridedBatched(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, int m, int n, const manymatComplex *alpha,
    const manymatComplex *a, int lda, long long stride_a, manymatComplex *b, int ldb, long long stride_b, int count);
manymatStatus_t manymatZtrsmStridedBatched(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, int m, int n, const manymatDoubleComplex *alpha,
    const manymatDoubleComplex *a, int lda, long long stride_a, manymatDoubleComplex *b, int ldb, long long stride_b,
    int count);

/* gemm for element types that are arguments. A and B have the same type. C has that type too, except that
 * MANYMAT_R_16F, MANYMAT_R_16BF and MANYMAT_R_32F may be mixed. alpha and beta have the precision of
 * compute_type, and are complex if the matrices are. Half types are always summed in single precision. The
 * FAST compute types allow TF32, and algo has no effect. */
manymatStatus_t manymatGemmStridedBatchedEx(manymatHandle_t handle, manymatOperation_t transa,
    manymatOperation_t transb, int m, int n, int k, const void *alpha, const void *a, manymatDataType_t type_a,
    int lda, long long stride_a, const void *b, manymatDataType_t type_b, int ldb, long long stride_b,
    const void *beta, void *c, manymatDataType_t type_c, int ldc, long long stride_c, int count,
    manymatComputeType_t compute_type, manymatGemmAlgo_t algo);

/* gemm in which the matrices, alpha and beta are all MANYMAT_R_16F. The sums are in single precision. */
manymatStatus_t manymatHgemmStridedBatched(manymatHandle_t handle, manymatOperation_t transa,
    manymatOperation_t transb, int m, int n, int k, const void *alpha, const void *a, int lda, long long stride_a,
    const void *b, int ldb, long long stride_b, const void *beta, void *c, int ldc, long long stride_c, int count);

/* Cholesky factorisation A = L L^H or U^H U of a positive definite A. The factor overwrites the triangle
 * uplo of A. */
manymatStatus_t manymatSpotrfStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, float *a, int lda,
    long long stride_a, int *info, int count);
manymatStatus_t manymatDpotrfStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, double *a,
    int lda, long long stride_a, int *info, int count);
manymatStatus_t manymatCpotrfStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, manymatComplex *a,
    int lda, long long stride_a, int *info, int count);
manymatStatus_t manymatZpotrfStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n,
    manymatDoubleComplex *a, int lda, long long stride_a, int *info, int count);

/* Solves A X = B, given the Cholesky factor from potrf. X overwrites B. */
manymatStatus_t manymatSpotrsStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int nrhs,
    const float *a, int lda, long long stride_a, float *b, int ldb, long long stride_b, int count);
manymatStatus_t manymatDpotrsStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int nrhs,
    const double *a, int lda, long long stride_a, double *b, int ldb, long long stride_b, int count);
manymatStatus_t manymatCpotrsStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int nrhs,
    const manymatComplex *a, int lda, long long stride_a, manymatComplex *b, int ldb, long long stride_b, int count);
manymatStatus_t manymatZpotrsStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int nrhs,
    const manymatDoubleComplex *a, int lda, long long stride_a, manymatDoubleComplex *b, int ldb, long long stride_b,
    int count);

/* Solves A X = B for a positive definite A, by potrf followed by potrs. The factor overwrites A, and X
 * overwrites B. */
manymatStatus_t manymatSposvStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int nrhs, float *a,
    int lda, long long stride_a, float *b, int ldb, long long stride_b, int *info, int count);
manymatStatus_t manymatDposvStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int nrhs,
    double *a, int lda, long long stride_a, double *b, int ldb, long long stride_b, int *info, int count);
manymatStatus_t manymatCposvStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int nrhs,
    manymatComplex *a, int lda, long long stride_a, manymatComplex *b, int ldb, long long stride_b, int *info,
    int count);
manymatStatus_t manymatZposvStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int nrhs,
    manymatDoubleComplex *a, int lda, long long stride_a, manymatDoubleComplex *b, int ldb, long long stride_b,
    int *info, int count);

/* LU factorisation P A = L U with partial pivoting. The factors overwrite A, and each item has n pivots. If
 * pivots is null, the factorisation does not pivot. */
manymatStatus_t manymatSgetrfStridedBatched(manymatHandle_t handle, int n, float *a, int lda, long long stride_a,
    int *pivots, int *info, int count);
manymatStatus_t manymatDgetrfStridedBatched(manymatHandle_t handle, int n, double *a, int lda, long long stride_a,
    int *pivots, int *info, int count);
manymatStatus_t manymatCgetrfStridedBatched(manymatHandle_t handle, int n, manymatComplex *a, int lda,
    long long stride_a, int *pivots, int *info, int count);
manymatStatus_t manymatZgetrfStridedBatched(manymatHandle_t handle, int n, manymatDoubleComplex *a, int lda,
    long long stride_a, int *pivots, int *info, int count);

/* The same for an m by n A. Each item has min(m, n) pivots, and pivots must not be null. */
manymatStatus_t manymatSgetrfRectangularStridedBatched(manymatHandle_t handle, int m, int n, float *a, int lda,
    long long stride_a, int *pivots, int *info, int count);
manymatStatus_t manymatDgetrfRectangularStridedBatched(manymatHandle_t handle, int m, int n, double *a, int lda,
    long long stride_a, int *pivots, int *info, int count);
manymatStatus_t manymatCgetrfRectangularStridedBatched(manymatHandle_t handle, int m, int n, manymatComplex *a,
    int lda, long long stride_a, int *pivots, int *info, int count);
manymatStatus_t manymatZgetrfRectangularStridedBatched(manymatHandle_t handle, int m, int n, manymatDoubleComplex *a,
    int lda, long long stride_a, int *pivots, int *info, int count);

/* Solves op(A) X = B, given the factors and pivots from getrf. X overwrites B. Pass null pivots if getrf did
 * not pivot. */
manymatStatus_t manymatSgetrsStridedBatched(manymatHandle_t handle, manymatOperation_t trans, int n, int nrhs,
    const float *a, int lda, long long stride_a, const int *pivots, float *b, int ldb, long long stride_b, int count);
manymatStatus_t manymatDgetrsStridedBatched(manymatHandle_t handle, manymatOperation_t trans, int n, int nrhs,
    const double *a, int lda, long long stride_a, const int *pivots, double *b, int ldb, long long stride_b,
    int count);
manymatStatus_t manymatCgetrsStridedBatched(manymatHandle_t handle, manymatOperation_t trans, int n, int nrhs,
    const manymatComplex *a, int lda, long long stride_a, const int *pivots, manymatComplex *b, int ldb,
    long long stride_b, int count);
manymatStatus_t manymatZgetrsStridedBatched(manymatHandle_t handle, manymatOperation_t trans, int n, int nrhs,
    const manymatDoubleComplex *a, int lda, long long stride_a, const int *pivots, manymatDoubleComplex *b, int ldb,
    long long stride_b, int count);

/* Solves A X = B, by getrf followed by getrs. The factors overwrite A, and X overwrites B. pivots must not
 * be null. */
manymatStatus_t manymatSgesvStridedBatched(manymatHandle_t handle, int n, int nrhs, float *a, int lda,
    long long stride_a, int *pivots, float *b, int ldb, long long stride_b, int *info, int count);
manymatStatus_t manymatDgesvStridedBatched(manymatHandle_t handle, int n, int nrhs, double *a, int lda,
    long long stride_a, int *pivots, double *b, int ldb, long long stride_b, int *info, int count);
manymatStatus_t manymatCgesvStridedBatched(manymatHandle_t handle, int n, int nrhs, manymatComplex *a, int lda,
    long long stride_a, int *pivots, manymatComplex *b, int ldb, long long stride_b, int *info, int count);
manymatStatus_t manymatZgesvStridedBatched(manymatHandle_t handle, int n, int nrhs, manymatDoubleComplex *a, int lda,
    long long stride_a, int *pivots, manymatDoubleComplex *b, int ldb, long long stride_b, int *info, int count);

/* Computes C = A^-1, given the factors and pivots from getrf. Pass null pivots if getrf did not pivot. */
manymatStatus_t manymatSgetriStridedBatched(manymatHandle_t handle, int n, const float *a, int lda,
    long long stride_a, const int *pivots, float *c, int ldc, long long stride_c, int *info, int count);
manymatStatus_t manymatDgetriStridedBatched(manymatHandle_t handle, int n, const double *a, int lda,
    long long stride_a, const int *pivots, double *c, int ldc, long long stride_c, int *info, int count);
manymatStatus_t manymatCgetriStridedBatched(manymatHandle_t handle, int n, const manymatComplex *a, int lda,
    long long stride_a, const int *pivots, manymatComplex *c, int ldc, long long stride_c, int *info, int count);
manymatStatus_t manymatZgetriStridedBatched(manymatHandle_t handle, int n, const manymatDoubleComplex *a, int lda,
    long long stride_a, const int *pivots, manymatDoubleComplex *c, int ldc, long long stride_c, int *info,
    int count);

/* QR factorisation A = Q R of an m by n A. R and the Householder reflectors overwrite A, and each item has
 * min(m, n) elements of tau. */
manymatStatus_t manymatSgeqrfStridedBatched(manymatHandle_t handle, int m, int n, float *a, int lda,
    long long stride_a, float *tau, int *info, int count);
manymatStatus_t manymatDgeqrfStridedBatched(manymatHandle_t handle, int m, int n, double *a, int lda,
    long long stride_a, double *tau, int *info, int count);
manymatStatus_t manymatCgeqrfStridedBatched(manymatHandle_t handle, int m, int n, manymatComplex *a, int lda,
    long long stride_a, manymatComplex *tau, int *info, int count);
manymatStatus_t manymatZgeqrfStridedBatched(manymatHandle_t handle, int m, int n, manymatDoubleComplex *a, int lda,
    long long stride_a, manymatDoubleComplex *tau, int *info, int count);

/* Forms the first n columns of the m by m matrix Q, given its k reflectors from geqrf in A and tau. */
manymatStatus_t manymatSorgqrStridedBatched(manymatHandle_t handle, int m, int n, int k, const float *a, int lda,
    long long stride_a, const float *tau, float *q, int ldq, long long stride_q, int count);
manymatStatus_t manymatDorgqrStridedBatched(manymatHandle_t handle, int m, int n, int k, const double *a, int lda,
    long long stride_a, const double *tau, double *q, int ldq, long long stride_q, int count);
manymatStatus_t manymatCungqrStridedBatched(manymatHandle_t handle, int m, int n, int k, const manymatComplex *a,
    int lda, long long stride_a, const manymatComplex *tau, manymatComplex *q, int ldq, long long stride_q,
    int count);
manymatStatus_t manymatZungqrStridedBatched(manymatHandle_t handle, int m, int n, int k,
    const manymatDoubleComplex *a, int lda, long long stride_a, const manymatDoubleComplex *tau,
    manymatDoubleComplex *q, int ldq, long long stride_q, int count);

/* C = op(Q) C (left side) or C op(Q) (right side), where C is m by n. Q is given by its k reflectors from
 * geqrf in A and tau. */
manymatStatus_t manymatSormqrStridedBatched(manymatHandle_t handle, manymatSideMode_t side, manymatOperation_t trans,
    int m, int n, int k, const float *a, int lda, long long stride_a, const float *tau, float *c, int ldc,
    long long stride_c, int count);
manymatStatus_t manymatDormqrStridedBatched(manymatHandle_t handle, manymatSideMode_t side, manymatOperation_t trans,
    int m, int n, int k, const double *a, int lda, long long stride_a, const double *tau, double *c, int ldc,
    long long stride_c, int count);
manymatStatus_t manymatCunmqrStridedBatched(manymatHandle_t handle, manymatSideMode_t side, manymatOperation_t trans,
    int m, int n, int k, const manymatComplex *a, int lda, long long stride_a, const manymatComplex *tau,
    manymatComplex *c, int ldc, long long stride_c, int count);
manymatStatus_t manymatZunmqrStridedBatched(manymatHandle_t handle, manymatSideMode_t side, manymatOperation_t trans,
    int m, int n, int k, const manymatDoubleComplex *a, int lda, long long stride_a, const manymatDoubleComplex *tau,
    manymatDoubleComplex *c, int ldc, long long stride_c, int count);

/* Computes the least-squares solution of A X = B for an m by n A of full rank, or the minimum-norm solution
 * if m < n. A is overwritten. B has max(m, n) rows, and X overwrites the first n of them. */
manymatStatus_t manymatSgelsStridedBatched(manymatHandle_t handle, int m, int n, int nrhs, float *a, int lda,
    long long stride_a, float *b, int ldb, long long stride_b, int *info, int count);
manymatStatus_t manymatDgelsStridedBatched(manymatHandle_t handle, int m, int n, int nrhs, double *a, int lda,
    long long stride_a, double *b, int ldb, long long stride_b, int *info, int count);
manymatStatus_t manymatCgelsStridedBatched(manymatHandle_t handle, int m, int n, int nrhs, manymatComplex *a,
    int lda, long long stride_a, manymatComplex *b, int ldb, long long stride_b, int *info, int count);
manymatStatus_t manymatZgelsStridedBatched(manymatHandle_t handle, int m, int n, int nrhs, manymatDoubleComplex *a,
    int lda, long long stride_a, manymatDoubleComplex *b, int ldb, long long stride_b, int *info, int count);

/* Computes the minimum-norm least-squares solution of A X = B for an m by n A of any rank. A is overwritten.
 * B has max(m, n) rows, and X overwrites the first n of them. Singular values up to rcond times the largest
 * are treated as zero, and rank receives the number of the others for each item. A negative rcond selects
 * the default: max(m, n) times the machine epsilon, capped in single precision at 1024 times the epsilon. */
manymatStatus_t manymatSgelsdStridedBatched(manymatHandle_t handle, int m, int n, int nrhs, float *a, int lda,
    long long stride_a, float *b, int ldb, long long stride_b, const float *rcond, int *rank, int *info, int count);
manymatStatus_t manymatDgelsdStridedBatched(manymatHandle_t handle, int m, int n, int nrhs, double *a, int lda,
    long long stride_a, double *b, int ldb, long long stride_b, const double *rcond, int *rank, int *info, int count);
manymatStatus_t manymatCgelsdStridedBatched(manymatHandle_t handle, int m, int n, int nrhs, manymatComplex *a,
    int lda, long long stride_a, manymatComplex *b, int ldb, long long stride_b, const float *rcond, int *rank,
    int *info, int count);
manymatStatus_t manymatZgelsdStridedBatched(manymatHandle_t handle, int m, int n, int nrhs, manymatDoubleComplex *a,
    int lda, long long stride_a, manymatDoubleComplex *b, int ldb, long long stride_b, const double *rcond,
    int *rank, int *info, int count);

/* Eigendecomposition A = Z diag(w) Z^H of a symmetric or Hermitian A. Only the triangle uplo of A is read.
 * Each item has n eigenvalues w, in ascending order. With MANYMAT_EIG_MODE_NOVECTOR, Z is ignored. */
manymatStatus_t manymatSsyevStridedBatched(manymatHandle_t handle, manymatEigMode_t jobz, manymatFillMode_t uplo,
    int n, const float *a, int lda, long long stride_a, float *w, float *z, int ldz, long long stride_z, int *info,
    int count);
manymatStatus_t manymatDsyevStridedBatched(manymatHandle_t handle, manymatEigMode_t jobz, manymatFillMode_t uplo,
    int n, const double *a, int lda, long long stride_a, double *w, double *z, int ldz, long long stride_z,
    int *info, int count);
manymatStatus_t manymatCheevStridedBatched(manymatHandle_t handle, manymatEigMode_t jobz, manymatFillMode_t uplo,
    int n, const manymatComplex *a, int lda, long long stride_a, float *w, manymatComplex *z, int ldz,
    long long stride_z, int *info, int count);
manymatStatus_t manymatZheevStridedBatched(manymatHandle_t handle, manymatEigMode_t jobz, manymatFillMode_t uplo,
    int n, const manymatDoubleComplex *a, int lda, long long stride_a, double *w, manymatDoubleComplex *z, int ldz,
    long long stride_z, int *info, int count);

/* Thin singular value decomposition A = U diag(s) V^H of an m by n A. With k = min(m, n), each item has k
 * singular values s in descending order, an m by k U and an n by k V. With MANYMAT_EIG_MODE_NOVECTOR, U and
 * V are ignored. */
manymatStatus_t manymatSgesvdStridedBatched(manymatHandle_t handle, manymatEigMode_t jobz, int m, int n,
    const float *a, int lda, long long stride_a, float *s, float *u, int ldu, long long stride_u, float *v, int ldv,
    long long stride_v, int *info, int count);
manymatStatus_t manymatDgesvdStridedBatched(manymatHandle_t handle, manymatEigMode_t jobz, int m, int n,
    const double *a, int lda, long long stride_a, double *s, double *u, int ldu, long long stride_u, double *v,
    int ldv, long long stride_v, int *info, int count);
manymatStatus_t manymatCgesvdStridedBatched(manymatHandle_t handle, manymatEigMode_t jobz, int m, int n,
    const manymatComplex *a, int lda, long long stride_a, float *s, manymatComplex *u, int ldu, long long stride_u,
    manymatComplex *v, int ldv, long long stride_v, int *info, int count);
manymatStatus_t manymatZgesvdStridedBatched(manymatHandle_t handle, manymatEigMode_t jobz, int m, int n,
    const manymatDoubleComplex *a, int lda, long long stride_a, double *s, manymatDoubleComplex *u, int ldu,
    long long stride_u, manymatDoubleComplex *v, int ldv, long long stride_v, int *info, int count);

/* Solves a tridiagonal system with partial pivoting. d has n elements, and dl and du have n - 1. They are not
 * modified, and the strides between their items may be zero. X overwrites B. */
manymatStatus_t manymatSgtsvStridedBatched(manymatHandle_t handle, int n, int nrhs, const float *dl,
    long long stride_dl, const float *d, long long stride_d, const float *du, long long stride_du, float *b, int ldb,
    long long stride_b, int *info, int count);
manymatStatus_t manymatDgtsvStridedBatched(manymatHandle_t handle, int n, int nrhs, const double *dl,
    long long stride_dl, const double *d, long long stride_d, const double *du, long long stride_du, double *b,
    int ldb, long long stride_b, int *info, int count);
manymatStatus_t manymatCgtsvStridedBatched(manymatHandle_t handle, int n, int nrhs, const manymatComplex *dl,
    long long stride_dl, const manymatComplex *d, long long stride_d, const manymatComplex *du, long long stride_du,
    manymatComplex *b, int ldb, long long stride_b, int *info, int count);
manymatStatus_t manymatZgtsvStridedBatched(manymatHandle_t handle, int n, int nrhs, const manymatDoubleComplex *dl,
    long long stride_dl, const manymatDoubleComplex *d, long long stride_d, const manymatDoubleComplex *du,
    long long stride_du, manymatDoubleComplex *b, int ldb, long long stride_b, int *info, int count);

/* Solves a positive definite tridiagonal system with the diagonal d and the subdiagonal e, which are not
 * modified. d has the same type as e, and its imaginary parts are ignored. X overwrites B. */
manymatStatus_t manymatSptsvStridedBatched(manymatHandle_t handle, int n, int nrhs, const float *d,
    long long stride_d, const float *e, long long stride_e, float *b, int ldb, long long stride_b, int *info,
    int count);
manymatStatus_t manymatDptsvStridedBatched(manymatHandle_t handle, int n, int nrhs, const double *d,
    long long stride_d, const double *e, long long stride_e, double *b, int ldb, long long stride_b, int *info,
    int count);
manymatStatus_t manymatCptsvStridedBatched(manymatHandle_t handle, int n, int nrhs, const manymatComplex *d,
    long long stride_d, const manymatComplex *e, long long stride_e, manymatComplex *b, int ldb, long long stride_b,
    int *info, int count);
manymatStatus_t manymatZptsvStridedBatched(manymatHandle_t handle, int n, int nrhs, const manymatDoubleComplex *d,
    long long stride_d, const manymatDoubleComplex *e, long long stride_e, manymatDoubleComplex *b, int ldb,
    long long stride_b, int *info, int count);

/* LU factorisation with partial pivoting of an n by n matrix with kl subdiagonals and ku superdiagonals. AB
 * is in LAPACK's band storage with 2 kl + ku + 1 rows, and the factors overwrite it. */
manymatStatus_t manymatSgbtrfStridedBatched(manymatHandle_t handle, int n, int kl, int ku, float *ab, int ldab,
    long long stride_ab, int *pivots, int *info, int count);
manymatStatus_t manymatDgbtrfStridedBatched(manymatHandle_t handle, int n, int kl, int ku, double *ab, int ldab,
    long long stride_ab, int *pivots, int *info, int count);
manymatStatus_t manymatCgbtrfStridedBatched(manymatHandle_t handle, int n, int kl, int ku, manymatComplex *ab,
    int ldab, long long stride_ab, int *pivots, int *info, int count);
manymatStatus_t manymatZgbtrfStridedBatched(manymatHandle_t handle, int n, int kl, int ku, manymatDoubleComplex *ab,
    int ldab, long long stride_ab, int *pivots, int *info, int count);

/* Solves op(A) X = B, given the factors and pivots from gbtrf. X overwrites B. */
manymatStatus_t manymatSgbtrsStridedBatched(manymatHandle_t handle, manymatOperation_t trans, int n, int kl, int ku,
    int nrhs, const float *ab, int ldab, long long stride_ab, const int *pivots, float *b, int ldb,
    long long stride_b, int count);
manymatStatus_t manymatDgbtrsStridedBatched(manymatHandle_t handle, manymatOperation_t trans, int n, int kl, int ku,
    int nrhs, const double *ab, int ldab, long long stride_ab, const int *pivots, double *b, int ldb,
    long long stride_b, int count);
manymatStatus_t manymatCgbtrsStridedBatched(manymatHandle_t handle, manymatOperation_t trans, int n, int kl, int ku,
    int nrhs, const manymatComplex *ab, int ldab, long long stride_ab, const int *pivots, manymatComplex *b, int ldb,
    long long stride_b, int count);
manymatStatus_t manymatZgbtrsStridedBatched(manymatHandle_t handle, manymatOperation_t trans, int n, int kl, int ku,
    int nrhs, const manymatDoubleComplex *ab, int ldab, long long stride_ab, const int *pivots,
    manymatDoubleComplex *b, int ldb, long long stride_b, int count);

/* Solves A X = B, by gbtrf followed by gbtrs. The factors overwrite AB, and X overwrites B. */
manymatStatus_t manymatSgbsvStridedBatched(manymatHandle_t handle, int n, int kl, int ku, int nrhs, float *ab,
    int ldab, long long stride_ab, int *pivots, float *b, int ldb, long long stride_b, int *info, int count);
manymatStatus_t manymatDgbsvStridedBatched(manymatHandle_t handle, int n, int kl, int ku, int nrhs, double *ab,
    int ldab, long long stride_ab, int *pivots, double *b, int ldb, long long stride_b, int *info, int count);
manymatStatus_t manymatCgbsvStridedBatched(manymatHandle_t handle, int n, int kl, int ku, int nrhs,
    manymatComplex *ab, int ldab, long long stride_ab, int *pivots, manymatComplex *b, int ldb, long long stride_b,
    int *info, int count);
manymatStatus_t manymatZgbsvStridedBatched(manymatHandle_t handle, int n, int kl, int ku, int nrhs,
    manymatDoubleComplex *ab, int ldab, long long stride_ab, int *pivots, manymatDoubleComplex *b, int ldb,
    long long stride_b, int *info, int count);

/* Cholesky factorisation of a positive definite matrix with kd diagonals on each side. AB has its triangle
 * uplo in LAPACK's band storage with kd + 1 rows, and the factor overwrites it. */
manymatStatus_t manymatSpbtrfStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int kd, float *ab,
    int ldab, long long stride_ab, int *info, int count);
manymatStatus_t manymatDpbtrfStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int kd,
    double *ab, int ldab, long long stride_ab, int *info, int count);
manymatStatus_t manymatCpbtrfStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int kd,
    manymatComplex *ab, int ldab, long long stride_ab, int *info, int count);
manymatStatus_t manymatZpbtrfStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int kd,
    manymatDoubleComplex *ab, int ldab, long long stride_ab, int *info, int count);

/* Solves A X = B, given the factor from pbtrf. X overwrites B. */
manymatStatus_t manymatSpbtrsStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int kd, int nrhs,
    const float *ab, int ldab, long long stride_ab, float *b, int ldb, long long stride_b, int count);
manymatStatus_t manymatDpbtrsStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int kd, int nrhs,
    const double *ab, int ldab, long long stride_ab, double *b, int ldb, long long stride_b, int count);
manymatStatus_t manymatCpbtrsStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int kd, int nrhs,
    const manymatComplex *ab, int ldab, long long stride_ab, manymatComplex *b, int ldb, long long stride_b,
    int count);
manymatStatus_t manymatZpbtrsStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int kd, int nrhs,
    const manymatDoubleComplex *ab, int ldab, long long stride_ab, manymatDoubleComplex *b, int ldb,
    long long stride_b, int count);

/* Solves A X = B, by pbtrf followed by pbtrs. The factor overwrites AB, and X overwrites B. */
manymatStatus_t manymatSpbsvStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int kd, int nrhs,
    float *ab, int ldab, long long stride_ab, float *b, int ldb, long long stride_b, int *info, int count);
manymatStatus_t manymatDpbsvStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int kd, int nrhs,
    double *ab, int ldab, long long stride_ab, double *b, int ldb, long long stride_b, int *info, int count);
manymatStatus_t manymatCpbsvStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int kd, int nrhs,
    manymatComplex *ab, int ldab, long long stride_ab, manymatComplex *b, int ldb, long long stride_b, int *info,
    int count);
manymatStatus_t manymatZpbsvStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int kd, int nrhs,
    manymatDoubleComplex *ab, int ldab, long long stride_ab, manymatDoubleComplex *b, int ldb, long long stride_b,
    int *info, int count);

/* Factorisation A = L D L^T or U D U^T of a symmetric A with Bunch-Kaufman pivoting. The factors overwrite the
 * triangle uplo of A, and each item has n pivots. */
manymatStatus_t manymatSsytrfStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, float *a, int lda,
    long long stride_a, int *pivots, int *info, int count);
manymatStatus_t manymatDsytrfStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, double *a,
    int lda, long long stride_a, int *pivots, int *info, int count);
manymatStatus_t manymatCsytrfStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, manymatComplex *a,
    int lda, long long stride_a, int *pivots, int *info, int count);
manymatStatus_t manymatZsytrfStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n,
    manymatDoubleComplex *a, int lda, long long stride_a, int *pivots, int *info, int count);

/* Solves A X = B, given the factors and pivots from sytrf. X overwrites B. */
manymatStatus_t manymatSsytrsStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int nrhs,
    const float *a, int lda, long long stride_a, const int *pivots, float *b, int ldb, long long stride_b, int count);
manymatStatus_t manymatDsytrsStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int nrhs,
    const double *a, int lda, long long stride_a, const int *pivots, double *b, int ldb, long long stride_b,
    int count);
manymatStatus_t manymatCsytrsStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int nrhs,
    const manymatComplex *a, int lda, long long stride_a, const int *pivots, manymatComplex *b, int ldb,
    long long stride_b, int count);
manymatStatus_t manymatZsytrsStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int nrhs,
    const manymatDoubleComplex *a, int lda, long long stride_a, const int *pivots, manymatDoubleComplex *b, int ldb,
    long long stride_b, int count);

/* The same as sytrf for a Hermitian A. */
manymatStatus_t manymatChetrfStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, manymatComplex *a,
    int lda, long long stride_a, int *pivots, int *info, int count);
manymatStatus_t manymatZhetrfStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n,
    manymatDoubleComplex *a, int lda, long long stride_a, int *pivots, int *info, int count);

/* Solves A X = B, given the factors and pivots from hetrf. X overwrites B. */
manymatStatus_t manymatChetrsStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int nrhs,
    const manymatComplex *a, int lda, long long stride_a, const int *pivots, manymatComplex *b, int ldb,
    long long stride_b, int count);
manymatStatus_t manymatZhetrsStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int nrhs,
    const manymatDoubleComplex *a, int lda, long long stride_a, const int *pivots, manymatDoubleComplex *b, int ldb,
    long long stride_b, int count);

/* QR factorisation with column pivoting, A P = Q R, whose factors are stored as by geqrf. jpvt gets the n
 * columns of A in the order of A P, counted from one. Unlike in LAPACK, it is only an output. */
manymatStatus_t manymatSgeqp3StridedBatched(manymatHandle_t handle, int m, int n, float *a, int lda,
    long long stride_a, int *jpvt, float *tau, int *info, int count);
manymatStatus_t manymatDgeqp3StridedBatched(manymatHandle_t handle, int m, int n, double *a, int lda,
    long long stride_a, int *jpvt, double *tau, int *info, int count);
manymatStatus_t manymatCgeqp3StridedBatched(manymatHandle_t handle, int m, int n, manymatComplex *a, int lda,
    long long stride_a, int *jpvt, manymatComplex *tau, int *info, int count);
manymatStatus_t manymatZgeqp3StridedBatched(manymatHandle_t handle, int m, int n, manymatDoubleComplex *a, int lda,
    long long stride_a, int *jpvt, manymatDoubleComplex *tau, int *info, int count);

/* Eigenvalues w and right eigenvectors V of a general A, which is not modified. Both are complex, even if A is
 * real. Each vector has norm one. With MANYMAT_EIG_MODE_NOVECTOR, V is ignored. */
manymatStatus_t manymatSgeevStridedBatched(manymatHandle_t handle, manymatEigMode_t jobvr, int n, const float *a,
    int lda, long long stride_a, manymatComplex *w, manymatComplex *v, int ldv, long long stride_v, int *info,
    int count);
manymatStatus_t manymatDgeevStridedBatched(manymatHandle_t handle, manymatEigMode_t jobvr, int n, const double *a,
    int lda, long long stride_a, manymatDoubleComplex *w, manymatDoubleComplex *v, int ldv, long long stride_v,
    int *info, int count);
manymatStatus_t manymatCgeevStridedBatched(manymatHandle_t handle, manymatEigMode_t jobvr, int n,
    const manymatComplex *a, int lda, long long stride_a, manymatComplex *w, manymatComplex *v, int ldv,
    long long stride_v, int *info, int count);
manymatStatus_t manymatZgeevStridedBatched(manymatHandle_t handle, manymatEigMode_t jobvr, int n,
    const manymatDoubleComplex *a, int lda, long long stride_a, manymatDoubleComplex *w, manymatDoubleComplex *v,
    int ldv, long long stride_v, int *info, int count);

/* Schur decomposition A = Z T Z^H, without modifying A. T and Z are real if A is. The n eigenvalues w are
 * always complex. */
manymatStatus_t manymatSgeesStridedBatched(manymatHandle_t handle, int n, const float *a, int lda,
    long long stride_a, manymatComplex *w, float *t, int ldt, long long stride_t, float *z, int ldz,
    long long stride_z, int *info, int count);
manymatStatus_t manymatDgeesStridedBatched(manymatHandle_t handle, int n, const double *a, int lda,
    long long stride_a, manymatDoubleComplex *w, double *t, int ldt, long long stride_t, double *z, int ldz,
    long long stride_z, int *info, int count);
manymatStatus_t manymatCgeesStridedBatched(manymatHandle_t handle, int n, const manymatComplex *a, int lda,
    long long stride_a, manymatComplex *w, manymatComplex *t, int ldt, long long stride_t, manymatComplex *z,
    int ldz, long long stride_z, int *info, int count);
manymatStatus_t manymatZgeesStridedBatched(manymatHandle_t handle, int n, const manymatDoubleComplex *a, int lda,
    long long stride_a, manymatDoubleComplex *w, manymatDoubleComplex *t, int ldt, long long stride_t,
    manymatDoubleComplex *z, int ldz, long long stride_z, int *info, int count);

/* Solves op(A) X + isgn X op(B) = C for Schur forms A and B of orders m and n, where isgn is 1 or -1. X
 * overwrites C. info is 1 if there is no unique solution, and 2 if it overflows. */
manymatStatus_t manymatStrsylStridedBatched(manymatHandle_t handle, manymatOperation_t trana,
    manymatOperation_t tranb, int isgn, int m, int n, const float *a, int lda, long long stride_a, const float *b,
    int ldb, long long stride_b, float *c, int ldc, long long stride_c, int *info, int count);
manymatStatus_t manymatDtrsylStridedBatched(manymatHandle_t handle, manymatOperation_t trana,
    manymatOperation_t tranb, int isgn, int m, int n, const double *a, int lda, long long stride_a, const double *b,
    int ldb, long long stride_b, double *c, int ldc, long long stride_c, int *info, int count);
manymatStatus_t manymatCtrsylStridedBatched(manymatHandle_t handle, manymatOperation_t trana,
    manymatOperation_t tranb, int isgn, int m, int n, const manymatComplex *a, int lda, long long stride_a,
    const manymatComplex *b, int ldb, long long stride_b, manymatComplex *c, int ldc, long long stride_c, int *info,
    int count);
manymatStatus_t manymatZtrsylStridedBatched(manymatHandle_t handle, manymatOperation_t trana,
    manymatOperation_t tranb, int isgn, int m, int n, const manymatDoubleComplex *a, int lda, long long stride_a,
    const manymatDoubleComplex *b, int ldb, long long stride_b, manymatDoubleComplex *c, int ldc, long long stride_c,
    int *info, int count);

/* Solves A Z = B Z diag(w) for a symmetric or Hermitian A and a positive definite B. Only their triangles uplo
 * are read. Each item has n eigenvalues w in ascending order, and Z^H B Z is the identity. */
manymatStatus_t manymatSsygvStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, const float *a,
    int lda, long long stride_a, const float *b, int ldb, long long stride_b, float *w, float *z, int ldz,
    long long stride_z, int *info, int count);
manymatStatus_t manymatDsygvStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, const double *a,
    int lda, long long stride_a, const double *b, int ldb, long long stride_b, double *w, double *z, int ldz,
    long long stride_z, int *info, int count);
manymatStatus_t manymatChegvStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n,
    const manymatComplex *a, int lda, long long stride_a, const manymatComplex *b, int ldb, long long stride_b,
    float *w, manymatComplex *z, int ldz, long long stride_z, int *info, int count);
manymatStatus_t manymatZhegvStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n,
    const manymatDoubleComplex *a, int lda, long long stride_a, const manymatDoubleComplex *b, int ldb,
    long long stride_b, double *w, manymatDoubleComplex *z, int ldz, long long stride_z, int *info, int count);

/* Computes the n by m pseudo-inverse X of an m by n A. rcond is as for gelsd. */
manymatStatus_t manymatSpinvStridedBatched(manymatHandle_t handle, int m, int n, const float *a, int lda,
    long long stride_a, const float *rcond, float *x, int ldx, long long stride_x, int *info, int count);
manymatStatus_t manymatDpinvStridedBatched(manymatHandle_t handle, int m, int n, const double *a, int lda,
    long long stride_a, const double *rcond, double *x, int ldx, long long stride_x, int *info, int count);
manymatStatus_t manymatCpinvStridedBatched(manymatHandle_t handle, int m, int n, const manymatComplex *a, int lda,
    long long stride_a, const float *rcond, manymatComplex *x, int ldx, long long stride_x, int *info, int count);
manymatStatus_t manymatZpinvStridedBatched(manymatHandle_t handle, int m, int n, const manymatDoubleComplex *a,
    int lda, long long stride_a, const double *rcond, manymatDoubleComplex *x, int ldx, long long stride_x,
    int *info, int count);

/* Counts the singular values of an m by n A that exceed rcond times the largest. rcond is as for gelsd. */
manymatStatus_t manymatSmatrixRankStridedBatched(manymatHandle_t handle, int m, int n, const float *a, int lda,
    long long stride_a, const float *rcond, int *rank, int *info, int count);
manymatStatus_t manymatDmatrixRankStridedBatched(manymatHandle_t handle, int m, int n, const double *a, int lda,
    long long stride_a, const double *rcond, int *rank, int *info, int count);
manymatStatus_t manymatCmatrixRankStridedBatched(manymatHandle_t handle, int m, int n, const manymatComplex *a,
    int lda, long long stride_a, const float *rcond, int *rank, int *info, int count);
manymatStatus_t manymatZmatrixRankStridedBatched(manymatHandle_t handle, int m, int n, const manymatDoubleComplex *a,
    int lda, long long stride_a, const double *rcond, int *rank, int *info, int count);

/* Computes the condition number of an m by n A, which must be square unless the norm is MANYMAT_NORM_TWO. */
manymatStatus_t manymatScondStridedBatched(manymatHandle_t handle, manymatNorm_t norm, int m, int n, const float *a,
    int lda, long long stride_a, float *cond, int *info, int count);
manymatStatus_t manymatDcondStridedBatched(manymatHandle_t handle, manymatNorm_t norm, int m, int n, const double *a,
    int lda, long long stride_a, double *cond, int *info, int count);
manymatStatus_t manymatCcondStridedBatched(manymatHandle_t handle, manymatNorm_t norm, int m, int n,
    const manymatComplex *a, int lda, long long stride_a, float *cond, int *info, int count);
manymatStatus_t manymatZcondStridedBatched(manymatHandle_t handle, manymatNorm_t norm, int m, int n,
    const manymatDoubleComplex *a, int lda, long long stride_a, double *cond, int *info, int count);

/* Computes the reciprocal condition number in the 1-norm or the infinity norm, given the factors from getrf
 * and each item's norm anorm before that. */
manymatStatus_t manymatSgeconStridedBatched(manymatHandle_t handle, manymatNorm_t norm, int n, const float *a,
    int lda, long long stride_a, const float *anorm, float *rcond, int *info, int count);
manymatStatus_t manymatDgeconStridedBatched(manymatHandle_t handle, manymatNorm_t norm, int n, const double *a,
    int lda, long long stride_a, const double *anorm, double *rcond, int *info, int count);
manymatStatus_t manymatCgeconStridedBatched(manymatHandle_t handle, manymatNorm_t norm, int n,
    const manymatComplex *a, int lda, long long stride_a, const float *anorm, float *rcond, int *info, int count);
manymatStatus_t manymatZgeconStridedBatched(manymatHandle_t handle, manymatNorm_t norm, int n,
    const manymatDoubleComplex *a, int lda, long long stride_a, const double *anorm, double *rcond, int *info,
    int count);

/* Polar decomposition of an m by n A, into an m by n U and a positive semidefinite P. That is A = P U with an
 * m by m P (left side), or A = U P with an n by n P (right side). */
manymatStatus_t manymatSpolarStridedBatched(manymatHandle_t handle, manymatSideMode_t side, int m, int n,
    const float *a, int lda, long long stride_a, float *u, int ldu, long long stride_u, float *p, int ldp,
    long long stride_p, int *info, int count);
manymatStatus_t manymatDpolarStridedBatched(manymatHandle_t handle, manymatSideMode_t side, int m, int n,
    const double *a, int lda, long long stride_a, double *u, int ldu, long long stride_u, double *p, int ldp,
    long long stride_p, int *info, int count);
manymatStatus_t manymatCpolarStridedBatched(manymatHandle_t handle, manymatSideMode_t side, int m, int n,
    const manymatComplex *a, int lda, long long stride_a, manymatComplex *u, int ldu, long long stride_u,
    manymatComplex *p, int ldp, long long stride_p, int *info, int count);
manymatStatus_t manymatZpolarStridedBatched(manymatHandle_t handle, manymatSideMode_t side, int m, int n,
    const manymatDoubleComplex *a, int lda, long long stride_a, manymatDoubleComplex *u, int ldu, long long stride_u,
    manymatDoubleComplex *p, int ldp, long long stride_p, int *info, int count);

/* Computes the matrix exponential X of A. */
manymatStatus_t manymatSexpmStridedBatched(manymatHandle_t handle, int n, const float *a, int lda,
    long long stride_a, float *x, int ldx, long long stride_x, int *info, int count);
manymatStatus_t manymatDexpmStridedBatched(manymatHandle_t handle, int n, const double *a, int lda,
    long long stride_a, double *x, int ldx, long long stride_x, int *info, int count);
manymatStatus_t manymatCexpmStridedBatched(manymatHandle_t handle, int n, const manymatComplex *a, int lda,
    long long stride_a, manymatComplex *x, int ldx, long long stride_x, int *info, int count);
manymatStatus_t manymatZexpmStridedBatched(manymatHandle_t handle, int n, const manymatDoubleComplex *a, int lda,
    long long stride_a, manymatDoubleComplex *x, int ldx, long long stride_x, int *info, int count);

/* Computes the principal square root X of A. A real A with a negative eigenvalue fails. */
manymatStatus_t manymatSsqrtmStridedBatched(manymatHandle_t handle, int n, const float *a, int lda,
    long long stride_a, float *x, int ldx, long long stride_x, int *info, int count);
manymatStatus_t manymatDsqrtmStridedBatched(manymatHandle_t handle, int n, const double *a, int lda,
    long long stride_a, double *x, int ldx, long long stride_x, int *info, int count);
manymatStatus_t manymatCsqrtmStridedBatched(manymatHandle_t handle, int n, const manymatComplex *a, int lda,
    long long stride_a, manymatComplex *x, int ldx, long long stride_x, int *info, int count);
manymatStatus_t manymatZsqrtmStridedBatched(manymatHandle_t handle, int n, const manymatDoubleComplex *a, int lda,
    long long stride_a, manymatDoubleComplex *x, int ldx, long long stride_x, int *info, int count);

/* Computes X = A^k. For a negative k, a singular A fails. */
manymatStatus_t manymatSmatrixPowerStridedBatched(manymatHandle_t handle, int n, int k, const float *a, int lda,
    long long stride_a, float *x, int ldx, long long stride_x, int *info, int count);
manymatStatus_t manymatDmatrixPowerStridedBatched(manymatHandle_t handle, int n, int k, const double *a, int lda,
    long long stride_a, double *x, int ldx, long long stride_x, int *info, int count);
manymatStatus_t manymatCmatrixPowerStridedBatched(manymatHandle_t handle, int n, int k, const manymatComplex *a,
    int lda, long long stride_a, manymatComplex *x, int ldx, long long stride_x, int *info, int count);
manymatStatus_t manymatZmatrixPowerStridedBatched(manymatHandle_t handle, int n, int k,
    const manymatDoubleComplex *a, int lda, long long stride_a, manymatDoubleComplex *x, int ldx, long long stride_x,
    int *info, int count);

/* Turns the Cholesky factor in the triangle uplo of A into that of the matrix plus x x^H. */
manymatStatus_t manymatScholeskyUpdateStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, float *a,
    int lda, long long stride_a, const float *x, long long stride_x, int *info, int count);
manymatStatus_t manymatDcholeskyUpdateStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n,
    double *a, int lda, long long stride_a, const double *x, long long stride_x, int *info, int count);
manymatStatus_t manymatCcholeskyUpdateStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n,
    manymatComplex *a, int lda, long long stride_a, const manymatComplex *x, long long stride_x, int *info,
    int count);
manymatStatus_t manymatZcholeskyUpdateStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n,
    manymatDoubleComplex *a, int lda, long long stride_a, const manymatDoubleComplex *x, long long stride_x,
    int *info, int count);

/* The same for the matrix minus x x^H, which fails if that is not positive definite. */
manymatStatus_t manymatScholeskyDowndateStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n,
    float *a, int lda, long long stride_a, const float *x, long long stride_x, int *info, int count);
manymatStatus_t manymatDcholeskyDowndateStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n,
    double *a, int lda, long long stride_a, const double *x, long long stride_x, int *info, int count);
manymatStatus_t manymatCcholeskyDowndateStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n,
    manymatComplex *a, int lda, long long stride_a, const manymatComplex *x, long long stride_x, int *info,
    int count);
manymatStatus_t manymatZcholeskyDowndateStridedBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n,
    manymatDoubleComplex *a, int lda, long long stride_a, const manymatDoubleComplex *x, long long stride_x,
    int *info, int count);

/* gemm on arrays of pointers. The arrays are in device memory too. OpenCL has no addresses, so no routine
 * takes such arrays there. */
manymatStatus_t manymatSgemmBatched(manymatHandle_t handle, manymatOperation_t transa, manymatOperation_t transb,
    int m, int n, int k, const float *alpha, const float *const *a, int lda, const float *const *b, int ldb,
    const float *beta, float *const *c, int ldc, int count);
manymatStatus_t manymatDgemmBatched(manymatHandle_t handle, manymatOperation_t transa, manymatOperation_t transb,
    int m, int n, int k, const double *alpha, const double *const *a, int lda, const double *const *b, int ldb,
    const double *beta, double *const *c, int ldc, int count);
manymatStatus_t manymatCgemmBatched(manymatHandle_t handle, manymatOperation_t transa, manymatOperation_t transb,
    int m, int n, int k, const manymatComplex *alpha, const manymatComplex *const *a, int lda,
    const manymatComplex *const *b, int ldb, const manymatComplex *beta, manymatComplex *const *c, int ldc,
    int count);
manymatStatus_t manymatZgemmBatched(manymatHandle_t handle, manymatOperation_t transa, manymatOperation_t transb,
    int m, int n, int k, const manymatDoubleComplex *alpha, const manymatDoubleComplex *const *a, int lda,
    const manymatDoubleComplex *const *b, int ldb, const manymatDoubleComplex *beta, manymatDoubleComplex *const *c,
    int ldc, int count);

/* gemv on arrays of pointers. */
manymatStatus_t manymatSgemvBatched(manymatHandle_t handle, manymatOperation_t trans, int m, int n,
    const float *alpha, const float *const *a, int lda, const float *const *x, int incx, const float *beta,
    float *const *y, int incy, int count);
manymatStatus_t manymatDgemvBatched(manymatHandle_t handle, manymatOperation_t trans, int m, int n,
    const double *alpha, const double *const *a, int lda, const double *const *x, int incx, const double *beta,
    double *const *y, int incy, int count);
manymatStatus_t manymatCgemvBatched(manymatHandle_t handle, manymatOperation_t trans, int m, int n,
    const manymatComplex *alpha, const manymatComplex *const *a, int lda, const manymatComplex *const *x, int incx,
    const manymatComplex *beta, manymatComplex *const *y, int incy, int count);
manymatStatus_t manymatZgemvBatched(manymatHandle_t handle, manymatOperation_t trans, int m, int n,
    const manymatDoubleComplex *alpha, const manymatDoubleComplex *const *a, int lda,
    const manymatDoubleComplex *const *x, int incx, const manymatDoubleComplex *beta, manymatDoubleComplex *const *y,
    int incy, int count);

/* trsm on arrays of pointers. */
manymatStatus_t manymatStrsmBatched(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, int m, int n, const float *alpha, const float *const *a,
    int lda, float *const *b, int ldb, int count);
manymatStatus_t manymatDtrsmBatched(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, int m, int n, const double *alpha, const double *const *a,
    int lda, double *const *b, int ldb, int count);
manymatStatus_t manymatCtrsmBatched(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, int m, int n, const manymatComplex *alpha,
    const manymatComplex *const *a, int lda, manymatComplex *const *b, int ldb, int count);
manymatStatus_t manymatZtrsmBatched(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, int m, int n, const manymatDoubleComplex *alpha,
    const manymatDoubleComplex *const *a, int lda, manymatDoubleComplex *const *b, int ldb, int count);

/* getrf on an array of pointers. */
manymatStatus_t manymatSgetrfBatched(manymatHandle_t handle, int n, float *const *a, int lda, int *pivots, int *info,
    int count);
manymatStatus_t manymatDgetrfBatched(manymatHandle_t handle, int n, double *const *a, int lda, int *pivots,
    int *info, int count);
manymatStatus_t manymatCgetrfBatched(manymatHandle_t handle, int n, manymatComplex *const *a, int lda, int *pivots,
    int *info, int count);
manymatStatus_t manymatZgetrfBatched(manymatHandle_t handle, int n, manymatDoubleComplex *const *a, int lda,
    int *pivots, int *info, int count);

/* getrs on arrays of pointers. As in cuBLAS, this function's info is in host memory. It is set to -j if the
 * j-th parameter after the handle is invalid, and otherwise to zero. */
manymatStatus_t manymatSgetrsBatched(manymatHandle_t handle, manymatOperation_t trans, int n, int nrhs,
    const float *const *a, int lda, const int *pivots, float *const *b, int ldb, int *info, int count);
manymatStatus_t manymatDgetrsBatched(manymatHandle_t handle, manymatOperation_t trans, int n, int nrhs,
    const double *const *a, int lda, const int *pivots, double *const *b, int ldb, int *info, int count);
manymatStatus_t manymatCgetrsBatched(manymatHandle_t handle, manymatOperation_t trans, int n, int nrhs,
    const manymatComplex *const *a, int lda, const int *pivots, manymatComplex *const *b, int ldb, int *info,
    int count);
manymatStatus_t manymatZgetrsBatched(manymatHandle_t handle, manymatOperation_t trans, int n, int nrhs,
    const manymatDoubleComplex *const *a, int lda, const int *pivots, manymatDoubleComplex *const *b, int ldb,
    int *info, int count);

/* getri on arrays of pointers. */
manymatStatus_t manymatSgetriBatched(manymatHandle_t handle, int n, const float *const *a, int lda,
    const int *pivots, float *const *c, int ldc, int *info, int count);
manymatStatus_t manymatDgetriBatched(manymatHandle_t handle, int n, const double *const *a, int lda,
    const int *pivots, double *const *c, int ldc, int *info, int count);
manymatStatus_t manymatCgetriBatched(manymatHandle_t handle, int n, const manymatComplex *const *a, int lda,
    const int *pivots, manymatComplex *const *c, int ldc, int *info, int count);
manymatStatus_t manymatZgetriBatched(manymatHandle_t handle, int n, const manymatDoubleComplex *const *a, int lda,
    const int *pivots, manymatDoubleComplex *const *c, int ldc, int *info, int count);

/* Computes C = A^-1 on arrays of pointers, for any n. To work in place, pass A as C too. */
manymatStatus_t manymatSmatinvBatched(manymatHandle_t handle, int n, const float *const *a, int lda, float *const *c,
    int ldc, int *info, int count);
manymatStatus_t manymatDmatinvBatched(manymatHandle_t handle, int n, const double *const *a, int lda,
    double *const *c, int ldc, int *info, int count);
manymatStatus_t manymatCmatinvBatched(manymatHandle_t handle, int n, const manymatComplex *const *a, int lda,
    manymatComplex *const *c, int ldc, int *info, int count);
manymatStatus_t manymatZmatinvBatched(manymatHandle_t handle, int n, const manymatDoubleComplex *const *a, int lda,
    manymatDoubleComplex *const *c, int ldc, int *info, int count);

/* geqrf on arrays of pointers. Each pointer of tau is to min(m, n) elements. info is in host memory, as for
 * getrsBatched. */
manymatStatus_t manymatSgeqrfBatched(manymatHandle_t handle, int m, int n, float *const *a, int lda,
    float *const *tau, int *info, int count);
manymatStatus_t manymatDgeqrfBatched(manymatHandle_t handle, int m, int n, double *const *a, int lda,
    double *const *tau, int *info, int count);
manymatStatus_t manymatCgeqrfBatched(manymatHandle_t handle, int m, int n, manymatComplex *const *a, int lda,
    manymatComplex *const *tau, int *info, int count);
manymatStatus_t manymatZgeqrfBatched(manymatHandle_t handle, int m, int n, manymatDoubleComplex *const *a, int lda,
    manymatDoubleComplex *const *tau, int *info, int count);

/* gels on arrays of pointers. As in cuBLAS, trans must be MANYMAT_OP_N. info is in host memory, as for
 * getrsBatched. Unless it is null, device_info receives the info of each item. */
manymatStatus_t manymatSgelsBatched(manymatHandle_t handle, manymatOperation_t trans, int m, int n, int nrhs,
    float *const *a, int lda, float *const *b, int ldb, int *info, int *device_info, int count);
manymatStatus_t manymatDgelsBatched(manymatHandle_t handle, manymatOperation_t trans, int m, int n, int nrhs,
    double *const *a, int lda, double *const *b, int ldb, int *info, int *device_info, int count);
manymatStatus_t manymatCgelsBatched(manymatHandle_t handle, manymatOperation_t trans, int m, int n, int nrhs,
    manymatComplex *const *a, int lda, manymatComplex *const *b, int ldb, int *info, int *device_info, int count);
manymatStatus_t manymatZgelsBatched(manymatHandle_t handle, manymatOperation_t trans, int m, int n, int nrhs,
    manymatDoubleComplex *const *a, int lda, manymatDoubleComplex *const *b, int ldb, int *info, int *device_info,
    int count);

/* potrf on an array of pointers, as in cuSOLVER. */
manymatStatus_t manymatSpotrfBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, float *const *a, int lda,
    int *info, int count);
manymatStatus_t manymatDpotrfBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, double *const *a,
    int lda, int *info, int count);
manymatStatus_t manymatCpotrfBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, manymatComplex *const *a,
    int lda, int *info, int count);
manymatStatus_t manymatZpotrfBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n,
    manymatDoubleComplex *const *a, int lda, int *info, int count);

/* potrs on arrays of pointers, as in cuSOLVER but for any nrhs. A is only read. info is one element of device
 * memory for the whole batch, which is set to zero. */
manymatStatus_t manymatSpotrsBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int nrhs,
    float *const *a, int lda, float *const *b, int ldb, int *info, int count);
manymatStatus_t manymatDpotrsBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int nrhs,
    double *const *a, int lda, double *const *b, int ldb, int *info, int count);
manymatStatus_t manymatCpotrsBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int nrhs,
    manymatComplex *const *a, int lda, manymatComplex *const *b, int ldb, int *info, int count);
manymatStatus_t manymatZpotrsBatched(manymatHandle_t handle, manymatFillMode_t uplo, int n, int nrhs,
    manymatDoubleComplex *const *a, int lda, manymatDoubleComplex *const *b, int ldb, int *info, int count);

/* Creates the parameters of syevjBatched, heevjBatched or gesvdjBatched. */
manymatStatus_t manymatCreateSyevjInfo(manymatJacobiInfo_t *params);
manymatStatus_t manymatCreateGesvdjInfo(manymatJacobiInfo_t *params);

/* Destroys the parameters. */
manymatStatus_t manymatDestroySyevjInfo(manymatJacobiInfo_t params);
manymatStatus_t manymatDestroyGesvdjInfo(manymatJacobiInfo_t params);

/* Has no effect, because the solvers always converge to working precision. */
manymatStatus_t manymatXsyevjSetTolerance(manymatJacobiInfo_t params, double tolerance);
manymatStatus_t manymatXgesvdjSetTolerance(manymatJacobiInfo_t params, double tolerance);

/* Has no effect, because the solvers always converge to working precision. */
manymatStatus_t manymatXsyevjSetMaxSweeps(manymatJacobiInfo_t params, int max_sweeps);
manymatStatus_t manymatXgesvdjSetMaxSweeps(manymatJacobiInfo_t params, int max_sweeps);

/* Has no effect, because the results are always sorted. */
manymatStatus_t manymatXsyevjSetSortEig(manymatJacobiInfo_t params, int sorts);
manymatStatus_t manymatXgesvdjSetSortEig(manymatJacobiInfo_t params, int sorts);

/* Checks the sizes, and gets the number of elements that work needs. That is always one. */
manymatStatus_t manymatSsyevjBatched_bufferSize(manymatHandle_t handle, manymatEigMode_t jobz,
    manymatFillMode_t uplo, int n, const float *a, int lda, const float *w, int *lwork, manymatJacobiInfo_t params,
    int count);
manymatStatus_t manymatDsyevjBatched_bufferSize(manymatHandle_t handle, manymatEigMode_t jobz,
    manymatFillMode_t uplo, int n, const double *a, int lda, const double *w, int *lwork, manymatJacobiInfo_t params,
    int count);
manymatStatus_t manymatCheevjBatched_bufferSize(manymatHandle_t handle, manymatEigMode_t jobz,
    manymatFillMode_t uplo, int n, const manymatComplex *a, int lda, const float *w, int *lwork,
    manymatJacobiInfo_t params, int count);
manymatStatus_t manymatZheevjBatched_bufferSize(manymatHandle_t handle, manymatEigMode_t jobz,
    manymatFillMode_t uplo, int n, const manymatDoubleComplex *a, int lda, const double *w, int *lwork,
    manymatJacobiInfo_t params, int count);

/* syev or heev with cuSOLVER's arguments. The matrices are lda n elements apart, and with
 * MANYMAT_EIG_MODE_VECTOR the eigenvectors overwrite them. work is not used. */
manymatStatus_t manymatSsyevjBatched(manymatHandle_t handle, manymatEigMode_t jobz, manymatFillMode_t uplo, int n,
    float *a, int lda, float *w, float *work, int lwork, int *info, manymatJacobiInfo_t params, int count);
manymatStatus_t manymatDsyevjBatched(manymatHandle_t handle, manymatEigMode_t jobz, manymatFillMode_t uplo, int n,
    double *a, int lda, double *w, double *work, int lwork, int *info, manymatJacobiInfo_t params, int count);
manymatStatus_t manymatCheevjBatched(manymatHandle_t handle, manymatEigMode_t jobz, manymatFillMode_t uplo, int n,
    manymatComplex *a, int lda, float *w, manymatComplex *work, int lwork, int *info, manymatJacobiInfo_t params,
    int count);
manymatStatus_t manymatZheevjBatched(manymatHandle_t handle, manymatEigMode_t jobz, manymatFillMode_t uplo, int n,
    manymatDoubleComplex *a, int lda, double *w, manymatDoubleComplex *work, int lwork, int *info,
    manymatJacobiInfo_t params, int count);

/* Checks the sizes, and gets the number of elements that work needs. That is always one. */
manymatStatus_t manymatSgesvdjBatched_bufferSize(manymatHandle_t handle, manymatEigMode_t jobz, int m, int n,
    const float *a, int lda, const float *s, const float *u, int ldu, const float *v, int ldv, int *lwork,
    manymatJacobiInfo_t params, int count);
manymatStatus_t manymatDgesvdjBatched_bufferSize(manymatHandle_t handle, manymatEigMode_t jobz, int m, int n,
    const double *a, int lda, const double *s, const double *u, int ldu, const double *v, int ldv, int *lwork,
    manymatJacobiInfo_t params, int count);
manymatStatus_t manymatCgesvdjBatched_bufferSize(manymatHandle_t handle, manymatEigMode_t jobz, int m, int n,
    const manymatComplex *a, int lda, const float *s, const manymatComplex *u, int ldu, const manymatComplex *v,
    int ldv, int *lwork, manymatJacobiInfo_t params, int count);
manymatStatus_t manymatZgesvdjBatched_bufferSize(manymatHandle_t handle, manymatEigMode_t jobz, int m, int n,
    const manymatDoubleComplex *a, int lda, const double *s, const manymatDoubleComplex *u, int ldu,
    const manymatDoubleComplex *v, int ldv, int *lwork, manymatJacobiInfo_t params, int count);

/* The full singular value decomposition A = U diag(s) V^H with cuSOLVER's arguments. A is m by n, U is m by m,
 * and V is n by n. Their matrices are lda n, ldu m and ldv n elements apart. A is not modified, and work is not
 * used. With MANYMAT_EIG_MODE_NOVECTOR, U and V are ignored. */
manymatStatus_t manymatSgesvdjBatched(manymatHandle_t handle, manymatEigMode_t jobz, int m, int n, float *a, int lda,
    float *s, float *u, int ldu, float *v, int ldv, float *work, int lwork, int *info, manymatJacobiInfo_t params,
    int count);
manymatStatus_t manymatDgesvdjBatched(manymatHandle_t handle, manymatEigMode_t jobz, int m, int n, double *a,
    int lda, double *s, double *u, int ldu, double *v, int ldv, double *work, int lwork, int *info,
    manymatJacobiInfo_t params, int count);
manymatStatus_t manymatCgesvdjBatched(manymatHandle_t handle, manymatEigMode_t jobz, int m, int n, manymatComplex *a,
    int lda, float *s, manymatComplex *u, int ldu, manymatComplex *v, int ldv, manymatComplex *work, int lwork,
    int *info, manymatJacobiInfo_t params, int count);
manymatStatus_t manymatZgesvdjBatched(manymatHandle_t handle, manymatEigMode_t jobz, int m, int n,
    manymatDoubleComplex *a, int lda, double *s, manymatDoubleComplex *u, int ldu, manymatDoubleComplex *v, int ldv,
    manymatDoubleComplex *work, int lwork, int *info, manymatJacobiInfo_t params, int count);

/* Describes count column-major matrices of differing sizes. The arrays are in host memory, and are copied.
 * Matrix i starts offsets[i] elements after the pointer that you pass to a routine. If offsets is null, each
 * matrix follows the one before it. If lds is null, the columns are not padded. Plans are cached in the
 * shapes, so create them once and reuse them. */
manymatStatus_t manymatCreateShapes(manymatShapes_t *shapes, int count, const int *rows, const int *cols,
    const int *lds, const long long *offsets);

/* Destroys shapes. Work that has been enqueued with them continues. */
manymatStatus_t manymatDestroyShapes(manymatShapes_t shapes);

/* gemm on ragged batches. Each operand's shapes are those of its matrices as they are stored, before op. In all
 * ragged routines, an input that has only one matrix is shared by all items. */
manymatStatus_t manymatSgemmRagged(manymatHandle_t handle, manymatOperation_t transa, manymatOperation_t transb,
    const float *alpha, const float *a, manymatShapes_t shapes_a, const float *b, manymatShapes_t shapes_b,
    const float *beta, float *c, manymatShapes_t shapes_c);
manymatStatus_t manymatDgemmRagged(manymatHandle_t handle, manymatOperation_t transa, manymatOperation_t transb,
    const double *alpha, const double *a, manymatShapes_t shapes_a, const double *b, manymatShapes_t shapes_b,
    const double *beta, double *c, manymatShapes_t shapes_c);
manymatStatus_t manymatCgemmRagged(manymatHandle_t handle, manymatOperation_t transa, manymatOperation_t transb,
    const manymatComplex *alpha, const manymatComplex *a, manymatShapes_t shapes_a, const manymatComplex *b,
    manymatShapes_t shapes_b, const manymatComplex *beta, manymatComplex *c, manymatShapes_t shapes_c);
manymatStatus_t manymatZgemmRagged(manymatHandle_t handle, manymatOperation_t transa, manymatOperation_t transb,
    const manymatDoubleComplex *alpha, const manymatDoubleComplex *a, manymatShapes_t shapes_a,
    const manymatDoubleComplex *b, manymatShapes_t shapes_b, const manymatDoubleComplex *beta,
    manymatDoubleComplex *c, manymatShapes_t shapes_c);

/* symm on ragged batches. */
manymatStatus_t manymatSsymmRagged(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    const float *alpha, const float *a, manymatShapes_t shapes_a, const float *b, manymatShapes_t shapes_b,
    const float *beta, float *c, manymatShapes_t shapes_c);
manymatStatus_t manymatDsymmRagged(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    const double *alpha, const double *a, manymatShapes_t shapes_a, const double *b, manymatShapes_t shapes_b,
    const double *beta, double *c, manymatShapes_t shapes_c);
manymatStatus_t manymatCsymmRagged(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    const manymatComplex *alpha, const manymatComplex *a, manymatShapes_t shapes_a, const manymatComplex *b,
    manymatShapes_t shapes_b, const manymatComplex *beta, manymatComplex *c, manymatShapes_t shapes_c);
manymatStatus_t manymatZsymmRagged(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    const manymatDoubleComplex *alpha, const manymatDoubleComplex *a, manymatShapes_t shapes_a,
    const manymatDoubleComplex *b, manymatShapes_t shapes_b, const manymatDoubleComplex *beta,
    manymatDoubleComplex *c, manymatShapes_t shapes_c);

/* hemm on ragged batches. */
manymatStatus_t manymatChemmRagged(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    const manymatComplex *alpha, const manymatComplex *a, manymatShapes_t shapes_a, const manymatComplex *b,
    manymatShapes_t shapes_b, const manymatComplex *beta, manymatComplex *c, manymatShapes_t shapes_c);
manymatStatus_t manymatZhemmRagged(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    const manymatDoubleComplex *alpha, const manymatDoubleComplex *a, manymatShapes_t shapes_a,
    const manymatDoubleComplex *b, manymatShapes_t shapes_b, const manymatDoubleComplex *beta,
    manymatDoubleComplex *c, manymatShapes_t shapes_c);

/* syrk on ragged batches. */
manymatStatus_t manymatSsyrkRagged(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    const float *alpha, const float *a, manymatShapes_t shapes_a, const float *beta, float *c,
    manymatShapes_t shapes_c);
manymatStatus_t manymatDsyrkRagged(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    const double *alpha, const double *a, manymatShapes_t shapes_a, const double *beta, double *c,
    manymatShapes_t shapes_c);
manymatStatus_t manymatCsyrkRagged(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    const manymatComplex *alpha, const manymatComplex *a, manymatShapes_t shapes_a, const manymatComplex *beta,
    manymatComplex *c, manymatShapes_t shapes_c);
manymatStatus_t manymatZsyrkRagged(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    const manymatDoubleComplex *alpha, const manymatDoubleComplex *a, manymatShapes_t shapes_a,
    const manymatDoubleComplex *beta, manymatDoubleComplex *c, manymatShapes_t shapes_c);

/* herk on ragged batches. */
manymatStatus_t manymatCherkRagged(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    const float *alpha, const manymatComplex *a, manymatShapes_t shapes_a, const float *beta, manymatComplex *c,
    manymatShapes_t shapes_c);
manymatStatus_t manymatZherkRagged(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    const double *alpha, const manymatDoubleComplex *a, manymatShapes_t shapes_a, const double *beta,
    manymatDoubleComplex *c, manymatShapes_t shapes_c);

/* syr2k on ragged batches. */
manymatStatus_t manymatSsyr2kRagged(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    const float *alpha, const float *a, manymatShapes_t shapes_a, const float *b, manymatShapes_t shapes_b,
    const float *beta, float *c, manymatShapes_t shapes_c);
manymatStatus_t manymatDsyr2kRagged(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    const double *alpha, const double *a, manymatShapes_t shapes_a, const double *b, manymatShapes_t shapes_b,
    const double *beta, double *c, manymatShapes_t shapes_c);
manymatStatus_t manymatCsyr2kRagged(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    const manymatComplex *alpha, const manymatComplex *a, manymatShapes_t shapes_a, const manymatComplex *b,
    manymatShapes_t shapes_b, const manymatComplex *beta, manymatComplex *c, manymatShapes_t shapes_c);
manymatStatus_t manymatZsyr2kRagged(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    const manymatDoubleComplex *alpha, const manymatDoubleComplex *a, manymatShapes_t shapes_a,
    const manymatDoubleComplex *b, manymatShapes_t shapes_b, const manymatDoubleComplex *beta,
    manymatDoubleComplex *c, manymatShapes_t shapes_c);

/* her2k on ragged batches. */
manymatStatus_t manymatCher2kRagged(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    const manymatComplex *alpha, const manymatComplex *a, manymatShapes_t shapes_a, const manymatComplex *b,
    manymatShapes_t shapes_b, const float *beta, manymatComplex *c, manymatShapes_t shapes_c);
manymatStatus_t manymatZher2kRagged(manymatHandle_t handle, manymatFillMode_t uplo, manymatOperation_t trans,
    const manymatDoubleComplex *alpha, const manymatDoubleComplex *a, manymatShapes_t shapes_a,
    const manymatDoubleComplex *b, manymatShapes_t shapes_b, const double *beta, manymatDoubleComplex *c,
    manymatShapes_t shapes_c);

/* trmm on ragged batches. The result overwrites B. */
manymatStatus_t manymatStrmmRagged(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, const float *alpha, const float *a, manymatShapes_t shapes_a,
    float *b, manymatShapes_t shapes_b);
manymatStatus_t manymatDtrmmRagged(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, const double *alpha, const double *a, manymatShapes_t shapes_a,
    double *b, manymatShapes_t shapes_b);
manymatStatus_t manymatCtrmmRagged(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, const manymatComplex *alpha, const manymatComplex *a,
    manymatShapes_t shapes_a, manymatComplex *b, manymatShapes_t shapes_b);
manymatStatus_t manymatZtrmmRagged(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, const manymatDoubleComplex *alpha,
    const manymatDoubleComplex *a, manymatShapes_t shapes_a, manymatDoubleComplex *b, manymatShapes_t shapes_b);

/* trsm on ragged batches. */
manymatStatus_t manymatStrsmRagged(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, const float *alpha, const float *a, manymatShapes_t shapes_a,
    float *b, manymatShapes_t shapes_b);
manymatStatus_t manymatDtrsmRagged(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, const double *alpha, const double *a, manymatShapes_t shapes_a,
    double *b, manymatShapes_t shapes_b);
manymatStatus_t manymatCtrsmRagged(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, const manymatComplex *alpha, const manymatComplex *a,
    manymatShapes_t shapes_a, manymatComplex *b, manymatShapes_t shapes_b);
manymatStatus_t manymatZtrsmRagged(manymatHandle_t handle, manymatSideMode_t side, manymatFillMode_t uplo,
    manymatOperation_t trans, manymatDiagType_t diag, const manymatDoubleComplex *alpha,
    const manymatDoubleComplex *a, manymatShapes_t shapes_a, manymatDoubleComplex *b, manymatShapes_t shapes_b);

/* potrf on a ragged batch. */
manymatStatus_t manymatSpotrfRagged(manymatHandle_t handle, manymatFillMode_t uplo, float *a,
    manymatShapes_t shapes_a, int *info);
manymatStatus_t manymatDpotrfRagged(manymatHandle_t handle, manymatFillMode_t uplo, double *a,
    manymatShapes_t shapes_a, int *info);
manymatStatus_t manymatCpotrfRagged(manymatHandle_t handle, manymatFillMode_t uplo, manymatComplex *a,
    manymatShapes_t shapes_a, int *info);
manymatStatus_t manymatZpotrfRagged(manymatHandle_t handle, manymatFillMode_t uplo, manymatDoubleComplex *a,
    manymatShapes_t shapes_a, int *info);

/* potrs on ragged batches. */
manymatStatus_t manymatSpotrsRagged(manymatHandle_t handle, manymatFillMode_t uplo, const float *a,
    manymatShapes_t shapes_a, float *b, manymatShapes_t shapes_b);
manymatStatus_t manymatDpotrsRagged(manymatHandle_t handle, manymatFillMode_t uplo, const double *a,
    manymatShapes_t shapes_a, double *b, manymatShapes_t shapes_b);
manymatStatus_t manymatCpotrsRagged(manymatHandle_t handle, manymatFillMode_t uplo, const manymatComplex *a,
    manymatShapes_t shapes_a, manymatComplex *b, manymatShapes_t shapes_b);
manymatStatus_t manymatZpotrsRagged(manymatHandle_t handle, manymatFillMode_t uplo, const manymatDoubleComplex *a,
    manymatShapes_t shapes_a, manymatDoubleComplex *b, manymatShapes_t shapes_b);

/* getrf on a ragged batch of square matrices. Each matrix's pivots follow those of the one before it. */
manymatStatus_t manymatSgetrfRagged(manymatHandle_t handle, float *a, manymatShapes_t shapes_a, int *pivots,
    int *info);
manymatStatus_t manymatDgetrfRagged(manymatHandle_t handle, double *a, manymatShapes_t shapes_a, int *pivots,
    int *info);
manymatStatus_t manymatCgetrfRagged(manymatHandle_t handle, manymatComplex *a, manymatShapes_t shapes_a, int *pivots,
    int *info);
manymatStatus_t manymatZgetrfRagged(manymatHandle_t handle, manymatDoubleComplex *a, manymatShapes_t shapes_a,
    int *pivots, int *info);

/* getrs on ragged batches. */
manymatStatus_t manymatSgetrsRagged(manymatHandle_t handle, manymatOperation_t trans, const float *a,
    manymatShapes_t shapes_a, const int *pivots, float *b, manymatShapes_t shapes_b);
manymatStatus_t manymatDgetrsRagged(manymatHandle_t handle, manymatOperation_t trans, const double *a,
    manymatShapes_t shapes_a, const int *pivots, double *b, manymatShapes_t shapes_b);
manymatStatus_t manymatCgetrsRagged(manymatHandle_t handle, manymatOperation_t trans, const manymatComplex *a,
    manymatShapes_t shapes_a, const int *pivots, manymatComplex *b, manymatShapes_t shapes_b);
manymatStatus_t manymatZgetrsRagged(manymatHandle_t handle, manymatOperation_t trans, const manymatDoubleComplex *a,
    manymatShapes_t shapes_a, const int *pivots, manymatDoubleComplex *b, manymatShapes_t shapes_b);

/* Overwrites each matrix of a ragged batch with its inverse. */
manymatStatus_t manymatSinvertRagged(manymatHandle_t handle, float *a, manymatShapes_t shapes_a, int *info);
manymatStatus_t manymatDinvertRagged(manymatHandle_t handle, double *a, manymatShapes_t shapes_a, int *info);
manymatStatus_t manymatCinvertRagged(manymatHandle_t handle, manymatComplex *a, manymatShapes_t shapes_a, int *info);
manymatStatus_t manymatZinvertRagged(manymatHandle_t handle, manymatDoubleComplex *a, manymatShapes_t shapes_a,
    int *info);

/* y = softmax(scale x), for count vectors of n contiguous elements. In all operators, dtype is the type of every
 * floating-point operand: MANYMAT_R_16F, MANYMAT_R_16BF, MANYMAT_R_32F or MANYMAT_R_64F. */
manymatStatus_t manymatSoftmax(manymatHandle_t handle, manymatDataType_t dtype, int n, double scale, const void *x,
    long long stride_x, void *y, long long stride_y, int count);

/* The logarithm of manymatSoftmax, computed so that it does not underflow. */
manymatStatus_t manymatLogSoftmax(manymatHandle_t handle, manymatDataType_t dtype, int n, double scale,
    const void *x, long long stride_x, void *y, long long stride_y, int count);

/* y = (x - mean) / sqrt(variance + epsilon) weight + bias, for count vectors of n contiguous elements. All
 * items share the vectors weight and bias, either of which may be null. */
manymatStatus_t manymatLayerNorm(manymatHandle_t handle, manymatDataType_t dtype, int n, double epsilon,
    const void *x, long long stride_x, const void *weight, const void *bias, void *y, long long stride_y, int count);

/* The same for y = x / sqrt(mean of x^2 + epsilon) weight + bias. */
manymatStatus_t manymatRmsNorm(manymatHandle_t handle, manymatDataType_t dtype, int n, double epsilon, const void *x,
    long long stride_x, const void *weight, const void *bias, void *y, long long stride_y, int count);

/* Scaled dot-product attention. Each query's result in O is the sum of the values, weighted by the softmax of
 * scale times its dot products with the keys. A query or key has d contiguous elements, and a value or result
 * has dv. Each tensor has three strides: between positions, between heads and between items. Query head h uses
 * key head h / (heads / key_heads). key_counts is null, or has the number of valid keys of each item. */
manymatStatus_t manymatAttention(manymatHandle_t handle, manymatDataType_t dtype, manymatCausality_t causal,
    int heads, int key_heads, int queries, int keys, int d, int dv, double scale, const void *q,
    long long position_stride_q, long long head_stride_q, long long stride_q, const void *k,
    long long position_stride_k, long long head_stride_k, long long stride_k, const void *v,
    long long position_stride_v, long long head_stride_v, long long stride_v, const int *key_counts, void *o,
    long long position_stride_o, long long head_stride_o, long long stride_o, int count);

#ifdef __cplusplus
}
#endif

#endif
