/* Level-3 Fortran BLAS over manymat's C interface, for Netlib's testers to preload. Any error ends the process.
 *
 * If MANYMAT_NETLIB_PATH names a path, it is forced on every call that it supports. This needs a debug build.
 * The path of each call is appended to the file MANYMAT_NETLIB_LOG. */
#include <ctype.h>
#include <manymat.h>
#include <stdio.h>
#include <stdlib.h>

manymatStatus_t manymatTestPath(manymatHandle_t handle, const char *name);

enum { BUFFERS = 3, BUFFER_BYTES = 1 << 20 };

static manymatHandle_t handle;
static void *buffers[BUFFERS];
static const char *device, *forced;
static FILE *calls;

static void check(manymatStatus_t status) {
    if (status != MANYMAT_STATUS_SUCCESS) fprintf(stderr, "%s\n", manymatGetLastError()), abort();
}

static void start(void) {
    if (handle) return;
    check(manymatCreate(&handle));
    check(manymatGetDeviceName(handle, &device));
    for (int at = 0; at < BUFFERS; ++at) check(manymatMalloc(handle, &buffers[at], BUFFER_BYTES));
    forced = getenv("MANYMAT_NETLIB_PATH");
    calls = fopen(getenv("MANYMAT_NETLIB_LOG"), "a");
}

static int is(const char *option, char letter) { return toupper(*option) == letter; }

#define OP(trans) (is(trans, 'N') ? MANYMAT_OP_N : is(trans, 'T') ? MANYMAT_OP_T : MANYMAT_OP_C)
#define SIDE (is(side, 'L') ? MANYMAT_SIDE_LEFT : MANYMAT_SIDE_RIGHT)
#define UPLO (is(uplo, 'L') ? MANYMAT_FILL_MODE_LOWER : MANYMAT_FILL_MODE_UPPER)
#define DIAG (is(diag, 'U') ? MANYMAT_DIAG_UNIT : MANYMAT_DIAG_NON_UNIT)

/* The host and device copies of a matrix, including the gaps between its columns. */
typedef struct {
    void *on_host, *on_device;
    size_t bytes;
} Copy;

/* Successive matrices use the device buffers in rotation. */
static Copy upload(void *matrix, size_t size, int ld, const char *trans, int rows, int cols) {
    static int next;
    const int len = is(trans, 'N') ? rows : cols, lines = is(trans, 'N') ? cols : rows;
    start();
    const Copy copy = {matrix, buffers[next++ % BUFFERS], len * lines == 0 ? 0 : size * ((lines - 1) * ld + len)};
    check(manymatUpload(handle, copy.on_device, matrix, copy.bytes));
    return copy;
}

/* The gaps are downloaded too, so that the tester sees any stray write. */
static void download(Copy copy) { check(manymatDownload(handle, copy.on_host, copy.on_device, copy.bytes)); }

/* MATRIX declares a matrix parameter. COPY uploads it, given the size of op(x). USE passes the n-th copy to a routine. */
#define MATRIX(T, x) T *x, int *ld##x
#define COPY(x, trans, rows, cols) upload(x, sizeof *x, *ld##x, trans, *(rows), *(cols))
#define USE(n, x) copies[n].on_device, *ld##x, 0

#define RUN(name, ...)                                                               \
    const char *path = forced;                                                       \
    if (path) check(manymatTestPath(handle, path));                                  \
    manymatStatus_t status = manymat##name##StridedBatched(handle, __VA_ARGS__, 1);  \
    if (path && status == MANYMAT_STATUS_NOT_SUPPORTED) {                            \
        check(manymatTestPath(handle, ""));                                          \
        path = NULL, status = manymat##name##StridedBatched(handle, __VA_ARGS__, 1); \
    }                                                                                \
    check(status);                                                                   \
    fprintf(calls, "%s %s %s\n", #name, path ? path : "generic", device);            \
    download(copies[sizeof copies / sizeof *copies - 1])

#define GEMM(symbol, name, T)                                                                             \
    void symbol(char *transa, char *transb, int *m, int *n, int *k, T *alpha, MATRIX(T, a), MATRIX(T, b), \
                T *beta, MATRIX(T, c)) {                                                                  \
        const Copy copies[] = {COPY(a, transa, m, k), COPY(b, transb, k, n), COPY(c, "N", m, n)};         \
        RUN(name, OP(transa), OP(transb), *m, *n, *k, alpha, USE(0, a), USE(1, b), beta, USE(2, c));      \
    }

#define SYMM(symbol, name, T)                                                                          \
    void symbol(char *side, char *uplo, int *m, int *n, T *alpha, MATRIX(T, a), MATRIX(T, b), T *beta, \
                MATRIX(T, c)) {                                                                        \
        const int *k = is(side, 'L') ? m : n;                                                          \
        const Copy copies[] = {COPY(a, "N", k, k), COPY(b, "N", m, n), COPY(c, "N", m, n)};            \
        RUN(name, SIDE, UPLO, *m, *n, alpha, USE(0, a), USE(1, b), beta, USE(2, c));                   \
    }

/* manymat's trmm is out of place, so it gets B a second time as its result. */
#define TRIANGULAR(symbol, name, T, ...)                                                                 \
    void symbol(char *side, char *uplo, char *trans, char *diag, int *m, int *n, T *alpha, MATRIX(T, a), \
                MATRIX(T, b)) {                                                                          \
        const int *k = is(side, 'L') ? m : n;                                                            \
        const Copy copies[] = {COPY(a, "N", k, k), COPY(b, "N", m, n)};                                  \
        RUN(name, SIDE, UPLO, OP(trans), DIAG, *m, *n, alpha, USE(0, a), __VA_ARGS__);                   \
    }

#define RANK_K(symbol, name, T, Scalar)                                                             \
    void symbol(char *uplo, char *trans, int *n, int *k, Scalar *alpha, MATRIX(T, a), Scalar *beta, \
                MATRIX(T, c)) {                                                                     \
        const Copy copies[] = {COPY(a, trans, n, k), COPY(c, "N", n, n)};                           \
        RUN(name, UPLO, OP(trans), *n, *k, alpha, USE(0, a), beta, USE(1, c));                      \
    }

#define RANK_2K(symbol, name, T, Beta)                                                                     \
    void symbol(char *uplo, char *trans, int *n, int *k, T *alpha, MATRIX(T, a), MATRIX(T, b), Beta *beta, \
                MATRIX(T, c)) {                                                                            \
        const Copy copies[] = {COPY(a, trans, n, k), COPY(b, trans, n, k), COPY(c, "N", n, n)};            \
        RUN(name, UPLO, OP(trans), *n, *k, alpha, USE(0, a), USE(1, b), beta, USE(2, c));                  \
    }

#define ANY_TYPE(x, X, T)                                  \
    GEMM(x##gemm_, X##gemm, T)                             \
    SYMM(x##symm_, X##symm, T)                             \
    TRIANGULAR(x##trmm_, X##trmm, T, USE(1, b), USE(1, b)) \
    TRIANGULAR(x##trsm_, X##trsm, T, USE(1, b))            \
    RANK_K(x##syrk_, X##syrk, T, T)                        \
    RANK_2K(x##syr2k_, X##syr2k, T, T)

#define COMPLEX_TYPE(x, X, T, Real)    \
    ANY_TYPE(x, X, T)                  \
    SYMM(x##hemm_, X##hemm, T)         \
    RANK_K(x##herk_, X##herk, T, Real) \
    RANK_2K(x##her2k_, X##her2k, T, Real)

ANY_TYPE(s, S, float)
ANY_TYPE(d, D, double)
COMPLEX_TYPE(c, C, manymatComplex, float)
COMPLEX_TYPE(z, Z, manymatDoubleComplex, double)
