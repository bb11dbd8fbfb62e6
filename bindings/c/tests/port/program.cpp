// A program for cuBLAS and cuSOLVER that checks its own results. It must pass with those libraries as it is, and with
// manymat after from-cublas.sed has renamed it.
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cusolverDn.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define EXPECT(condition) \
    if (++checks, !(condition)) printf("line %d: not %s\n", __LINE__, #condition), exit(1)
#define CUDA_CHECK(call) EXPECT((call) == cudaSuccess)
#define CUBLAS_CHECK(call) EXPECT((call) == CUBLAS_STATUS_SUCCESS)
#define CUSOLVER_CHECK(call) EXPECT((call) == CUSOLVER_STATUS_SUCCESS)

namespace {

constexpr int COUNT = 3;
int checks;
cublasHandle_t cublasH;
cusolverDnHandle_t cusolverH;
cudaStream_t stream;

// Small integers, which every type holds exactly.
float pattern(int index) { return float(index * 7 % 11 - 5); }

// An array on the host, with a copy on the device.
template <class T, int LEN> struct Array {
    T host[LEN];
    T* device;

    Array() {
        CUDA_CHECK(cudaMalloc((void**)&device, sizeof host));
        memset((void*)host, 0, sizeof host);
    }
    explicit Array(int first) : Array() {
        for (int i = 0; i < LEN; ++i) host[i] = T(pattern(first + i));
        upload();
    }
    ~Array() { CUDA_CHECK(cudaFree(device)); }
    void upload() { CUBLAS_CHECK(cublasSetVectorAsync(LEN, sizeof(T), host, 1, device, 1, stream)); }
    void download() {
        CUBLAS_CHECK(cublasGetVectorAsync(LEN, sizeof(T), device, 1, host, 1, stream));
        CUDA_CHECK(cudaStreamSynchronize(stream));
    }
};

// The cases of a switch must be distinct.
bool is_error(cublasStatus_t status) {
    switch (status) {
        case CUBLAS_STATUS_NOT_INITIALIZED:
        case CUBLAS_STATUS_ALLOC_FAILED:
        case CUBLAS_STATUS_INVALID_VALUE:
        case CUBLAS_STATUS_ARCH_MISMATCH:
        case CUBLAS_STATUS_MAPPING_ERROR:
        case CUBLAS_STATUS_EXECUTION_FAILED:
        case CUBLAS_STATUS_INTERNAL_ERROR:
        case CUBLAS_STATUS_NOT_SUPPORTED:
        case CUBLAS_STATUS_LICENSE_ERROR: return true;
        default: return false;
    }
}

void settings() {
    EXPECT(is_error(cublasSetPointerMode(nullptr, CUBLAS_POINTER_MODE_HOST)));
    EXPECT(strcmp(cublasGetStatusName(CUBLAS_STATUS_MAPPING_ERROR), "CUBLAS_STATUS_MAPPING_ERROR") == 0);
    const cublasMath_t modes[] = {
        CUBLAS_TF32_TENSOR_OP_MATH,
        cublasMath_t(CUBLAS_PEDANTIC_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), CUBLAS_DEFAULT_MATH};
    for (cublasMath_t mode : modes) {
        cublasMath_t found;
        CUBLAS_CHECK(cublasSetMathMode(cublasH, mode));
        CUBLAS_CHECK(cublasGetMathMode(cublasH, &found));
        EXPECT(found == mode);
    }
}

// A 2×3 matrix goes through three different leading dimensions. No padding may change.
void transfers() {
    Array<float, 12> padded(0);
    const float matrix[9] = {10, 11, -1, 12, 13, -1, 14, 15, -1};
    float back[15] = {}, row[5] = {};
    CUBLAS_CHECK(cublasSetMatrix(2, 3, sizeof(float), matrix, 3, padded.device, 4));
    CUBLAS_CHECK(cublasGetMatrix(2, 3, sizeof(float), padded.device, 4, back, 5));
    padded.download();
    for (int i = 0; i < 12; ++i) EXPECT(padded.host[i] == (i % 4 < 2 ? matrix[i / 4 * 3 + i % 4] : pattern(i)));
    for (int i = 0; i < 15; ++i) EXPECT(back[i] == (i % 5 < 2 ? matrix[i / 5 * 3 + i % 5] : 0));

    CUBLAS_CHECK(cublasSetVector(3, sizeof(float), matrix, 3, padded.device + 1, 4));
    CUBLAS_CHECK(cublasGetVector(3, sizeof(float), padded.device + 1, 4, row, 2));
    EXPECT(row[0] == 10 && row[1] == 0 && row[2] == 12 && row[3] == 0 && row[4] == 14);

    CUBLAS_CHECK(cublasSetMatrixAsync(1, 2, sizeof(float), matrix + 1, 3, padded.device, 1, stream));
    CUBLAS_CHECK(cublasGetMatrixAsync(1, 2, sizeof(float), padded.device, 1, row, 4, stream));
    CUDA_CHECK(cudaStreamSynchronize(stream));
    EXPECT(row[0] == 11 && row[2] == 12 && row[4] == 13);
    EXPECT(cublasSetVector(3, sizeof(float), matrix, 0, padded.device, 1) == CUBLAS_STATUS_INVALID_VALUE);
}

// C = 2 Aᵀ B - C, where A is 4×2 and B is 4×3.
template <class In, class Out, class Scalar, class Multiply> void product(Multiply multiply) {
    Array<In, COUNT * 8> a(1);
    Array<In, COUNT * 12> b(2);
    Array<Out, COUNT * 6> c(3);
    const Scalar alpha = 2.0f, beta = -1.0f;
    CUBLAS_CHECK(multiply(&alpha, a.device, b.device, &beta, c.device));
    c.download();
    for (int at = 0; at < COUNT * 6; ++at) {
        const int item = at / 6, i = at % 2, j = at % 6 / 2;
        float sum = 0;
        for (int k = 0; k < 4; ++k) sum += float(a.host[item * 8 + i * 4 + k]) * float(b.host[item * 12 + j * 4 + k]);
        EXPECT(float(c.host[at]) == 2 * sum - pattern(3 + at));
    }
}

template <class Compute>
auto with_types(cudaDataType in, cublasDataType_t out, Compute compute, cublasGemmAlgo_t algo) {
    return [=](const void* alpha, const void* a, const void* b, const void* beta, void* c) {
        return cublasGemmStridedBatchedEx(cublasH, CUBLAS_OP_T, CUBLAS_OP_N, 2, 3, 4, alpha, a, in, 4, 8, b, in, 4, 12,
                                          beta, c, out, 2, 6, COUNT, compute, algo);
    };
}

void products() {
    constexpr cublasGemmAlgo_t ANY = CUBLAS_GEMM_DEFAULT;
    product<__half, __half, __half>(with_types(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F, ANY));
    product<__half, __half, float>(with_types(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F, ANY));
    product<__half, float, float>(with_types(CUDA_R_16F, CUDA_R_32F, CUDA_R_32F, CUBLAS_GEMM_DEFAULT_TENSOR_OP));
    product<__nv_bfloat16, __nv_bfloat16, float>(with_types(CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F, ANY));
    product<float, float, float>(with_types(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, ANY));
    product<double, double, double>(with_types(CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, ANY));
    product<__half, __half, __half>([](const __half* alpha, __half* a, __half* b, const __half* beta, __half* c) {
        return cublasHgemmStridedBatched(cublasH, CUBLAS_OP_T, CUBLAS_OP_N, 2, 3, 4, alpha, a, 4, 8, b, 4, 12, beta, c,
                                         2, 6, COUNT);
    });
}

// Each call's α is the result of the call before it.
void scalars_on_the_device() {
    Array<cuComplex, 5> x;
    x.host[0] = make_cuComplex(0, 0), x.host[1] = make_cuComplex(1, 1), x.host[2] = make_cuComplex(2, 0);
    x.upload();
    const cuComplex *zero = x.device, *a = x.device + 1;
    cublasPointerMode_t mode;
    CUBLAS_CHECK(cublasSetPointerMode(cublasH, CUBLAS_POINTER_MODE_DEVICE));
    CUBLAS_CHECK(cublasGetPointerMode(cublasH, &mode));
    CUBLAS_CHECK(cublasCgemmStridedBatched(cublasH, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, x.device + 2, a, 1, 0, a, 1, 0,
                                           zero, x.device + 3, 1, 1, 1));
    CUBLAS_CHECK(cublasGemmStridedBatchedEx(cublasH, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, x.device + 3, a, CUDA_C_32F, 1,
                                            0, a, CUDA_C_32F, 1, 0, zero, x.device + 4, CUDA_C_32F, 1, 1, 1,
                                            CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    CUBLAS_CHECK(cublasSetPointerMode(cublasH, CUBLAS_POINTER_MODE_HOST));
    x.download();
    EXPECT(mode == CUBLAS_POINTER_MODE_DEVICE && x.host[3].y == 4 && x.host[4].x == -8 && x.host[4].y == 0);
}

void expect_orthonormal(const double* q, int n, int ld) {
    for (int at = 0; at < n * n; ++at) {
        double dot = 0;
        for (int k = 0; k < n; ++k) dot += q[at % n * ld + k] * q[at / n * ld + k];
        EXPECT(std::abs(dot - (at % n == at / n)) < 1e-12);
    }
}

void eigenproblems() {
    constexpr int N = 3, LD = 4;
    constexpr cusolverEigMode_t JOB = CUSOLVER_EIG_MODE_VECTOR;
    constexpr cublasFillMode_t LOWER = CUBLAS_FILL_MODE_LOWER;
    Array<double, COUNT * LD * N> a(0);
    Array<double, COUNT * N> w;
    Array<int, COUNT> info(1);
    syevjInfo_t params;
    double* work;
    int lwork;
    CUSOLVER_CHECK(cusolverDnCreateSyevjInfo(&params));
    CUSOLVER_CHECK(cusolverDnXsyevjSetTolerance(params, 1e-15));
    CUSOLVER_CHECK(cusolverDnXsyevjSetMaxSweeps(params, 30));
    CUSOLVER_CHECK(cusolverDnXsyevjSetSortEig(params, 1));
    CUSOLVER_CHECK(
        cusolverDnDsyevjBatched_bufferSize(cusolverH, JOB, LOWER, N, a.device, LD, w.device, &lwork, params, COUNT));
    CUDA_CHECK(cudaMalloc((void**)&work, lwork * sizeof(double)));
    CUSOLVER_CHECK(cusolverDnDsyevjBatched(cusolverH, JOB, LOWER, N, a.device, LD, w.device, work, lwork, info.device,
                                           params, COUNT));
    a.download(), w.download(), info.download();
    for (int item = 0; item < COUNT; ++item) {
        const double *z = a.host + item * LD * N, *values = w.host + item * N;
        EXPECT(info.host[item] == 0 && values[0] <= values[1] && values[1] <= values[2]);
        expect_orthonormal(z, N, LD);
        for (int j = 0; j < N; ++j) {
            for (int i = j; i < N; ++i) {
                double sum = 0;
                for (int k = 0; k < N; ++k) sum += z[k * LD + i] * values[k] * z[k * LD + j];
                EXPECT(std::abs(sum - pattern((item * N + j) * LD + i)) < 1e-12);
            }
        }
    }
    CUDA_CHECK(cudaFree(work));
    CUSOLVER_CHECK(cusolverDnDestroySyevjInfo(params));
}

template <int M, int N> void singular_values() {
    constexpr int K = M < N ? M : N, LD = 5;
    constexpr cusolverEigMode_t JOB = CUSOLVER_EIG_MODE_VECTOR;
    Array<double, COUNT * LD * N> a(0), v;
    Array<double, COUNT * LD * M> u;
    Array<double, COUNT * K> s;
    Array<int, COUNT> info(1);
    gesvdjInfo_t params;
    double* work;
    int lwork;
    CUSOLVER_CHECK(cusolverDnCreateGesvdjInfo(&params));
    CUSOLVER_CHECK(cusolverDnXgesvdjSetTolerance(params, 1e-15));
    CUSOLVER_CHECK(cusolverDnDgesvdjBatched_bufferSize(cusolverH, JOB, M, N, a.device, LD, s.device, u.device, LD,
                                                       v.device, LD, &lwork, params, COUNT));
    CUDA_CHECK(cudaMalloc((void**)&work, lwork * sizeof(double)));
    CUSOLVER_CHECK(cusolverDnDgesvdjBatched(cusolverH, JOB, M, N, a.device, LD, s.device, u.device, LD, v.device, LD,
                                            work, lwork, info.device, params, COUNT));
    u.download(), s.download(), v.download(), info.download();
    for (int item = 0; item < COUNT; ++item) {
        const double *left = u.host + item * LD * M, *right = v.host + item * LD * N, *values = s.host + item * K;
        EXPECT(info.host[item] == 0 && values[0] >= values[1]);
        expect_orthonormal(left, M, LD), expect_orthonormal(right, N, LD);
        for (int at = 0; at < M * N; ++at) {
            const int i = at % M, j = at / M;
            double sum = 0;
            for (int k = 0; k < K; ++k) sum += left[k * LD + i] * values[k] * right[k * LD + j];
            EXPECT(std::abs(sum - a.host[(item * N + j) * LD + i]) < 1e-12);
        }
    }
    CUDA_CHECK(cudaFree(work));
    CUSOLVER_CHECK(cusolverDnDestroyGesvdjInfo(params));
}

// Matrices of order 3 with a leading dimension of 4, whose array of pointers lists them in reverse order.
struct Listed {
    Array<double, COUNT * 12> values;
    Array<double*, COUNT> pointers;
    double given[COUNT * 12];

    // A matrix whose diagonal is increased is symmetric and positive definite.
    explicit Listed(int first, double diagonal = 0) {
        for (int at = 0; at < COUNT * 12; ++at) {
            const int i = at % 4, j = at % 12 / 4, index = diagonal ? at / 12 + i + j : at;
            given[at] = values.host[at] = pattern(first + index) + (i == j ? diagonal : 0);
        }
        for (int item = 0; item < COUNT; ++item) pointers.host[item] = values.device + (COUNT - 1 - item) * 12;
        values.upload(), pointers.upload();
    }
    operator double**() const { return pointers.device; }
    const double* result() { return values.download(), values.host; }
};

// Expects the first `cols` columns of A X to be those of B, or of the identity if B is null.
void expect_product(const double* a, const double* x, const double* b, int cols) {
    for (int at = 0; at < COUNT * 12; ++at) {
        const int start = at / 12 * 12, i = at % 4, j = at % 12 / 4;
        if (i == 3 || j >= cols) continue;
        double sum = 0;
        for (int k = 0; k < 3; ++k) sum += a[start + 4 * k + i] * x[start + 4 * j + k];
        EXPECT(std::abs(sum - (b ? b[at] : i == j)) < 1e-12);
    }
}

void arrays_of_pointers() {
    constexpr cublasOperation_t N = CUBLAS_OP_N;
    constexpr cublasFillMode_t LOWER = CUBLAS_FILL_MODE_LOWER;
    const double one = 1, zero = 0;
    Array<int, COUNT * 3> pivots;
    Array<int, COUNT> infos(1);
    int info = -9;
    const auto expect_success = [&](int count) {
        infos.download();
        for (int item = 0; item < count; ++item) {
            EXPECT(infos.host[item] == 0);
            infos.host[item] = -9;
        }
        infos.upload();
    };

    Listed a(0, 20), b(1), c(2), y(3), inverse(4);
    CUBLAS_CHECK(cublasDgemmBatched(cublasH, N, N, 3, 3, 3, &one, a, 4, b, 4, &zero, c, 4, COUNT));
    CUBLAS_CHECK(cublasDgemvBatched(cublasH, N, 3, 3, &one, a, 4, b, 1, &zero, y, 1, COUNT));
    CUBLAS_CHECK(cublasDmatinvBatched(cublasH, 3, a, 4, inverse, 4, infos.device, COUNT));
    expect_success(COUNT), expect_product(a.given, inverse.result(), nullptr, 3);
    expect_product(a.given, b.given, c.result(), 3), expect_product(a.given, b.given, y.result(), 1);

    CUBLAS_CHECK(cublasDgetrfBatched(cublasH, 3, a, 4, pivots.device, infos.device, COUNT));
    CUBLAS_CHECK(cublasDgetrsBatched(cublasH, N, 3, 3, a, 4, pivots.device, b, 4, &info, COUNT));
    EXPECT(info == 0);
    expect_success(COUNT), expect_product(a.given, b.result(), b.given, 3);
    CUBLAS_CHECK(cublasDgetriBatched(cublasH, 3, a, 4, pivots.device, c, 4, infos.device, COUNT));
    expect_success(COUNT), expect_product(a.given, c.result(), nullptr, 3);

    Listed definite(5, 20), x(6);
    CUSOLVER_CHECK(cusolverDnDpotrfBatched(cusolverH, LOWER, 3, definite, 4, infos.device, COUNT));
    expect_success(COUNT);
    CUSOLVER_CHECK(cusolverDnDpotrsBatched(cusolverH, LOWER, 3, 1, definite, 4, x, 4, infos.device, COUNT));
    expect_success(1), expect_product(definite.given, x.result(), x.given, 1);

    Listed fitted(7, 20), sides(8), factored(7, 20), tau(0);
    CUBLAS_CHECK(cublasDgelsBatched(cublasH, N, 3, 3, 2, fitted, 4, sides, 4, &info, infos.device, COUNT));
    expect_success(COUNT), expect_product(fitted.given, sides.result(), sides.given, 2);
    CUBLAS_CHECK(cublasDgeqrfBatched(cublasH, 3, 3, factored, 4, tau, &info, COUNT));
    const double *factors = factored.result(), *scales = tau.result();
    for (int start = 0; start < COUNT * 12; start += 12) {
        const double *column = factored.given + start, norm = std::hypot(column[0], column[1], column[2]);
        EXPECT(std::abs(factors[start] + norm) < 1e-12 && std::abs(scales[start] - 1 - column[0] / norm) < 1e-12);
    }
}

}  // namespace

int main() {
    CUDA_CHECK(cudaStreamCreate(&stream));
    CUBLAS_CHECK(cublasCreate(&cublasH));
    CUSOLVER_CHECK(cusolverDnCreate(&cusolverH));
    CUBLAS_CHECK(cublasSetStream(cublasH, stream));
    CUSOLVER_CHECK(cusolverDnSetStream(cusolverH, stream));
    settings(), transfers(), products(), scalars_on_the_device();
    eigenproblems(), singular_values<4, 2>(), singular_values<2, 4>(), arrays_of_pointers();
    CUSOLVER_CHECK(cusolverDnDestroy(cusolverH));
    CUBLAS_CHECK(cublasDestroy(cublasH));
    printf("A program for cuBLAS and cuSOLVER: %d checks passed\n", checks);
}
