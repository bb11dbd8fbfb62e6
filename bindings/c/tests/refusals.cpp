// Invalid input must return an error status and a message that names the parameter, and must write nothing.
#include <climits>
#include <thread>

#include "support.h"

namespace {

const float ONE = 1;

// A valid call, in which each test makes one argument invalid.
struct Gemm {
    manymatHandle_t on = handle;
    manymatOperation_t transa = N;
    int m = 2, k = 2, lda = 2, count = 2;
    const float *alpha = &ONE, *a;
    float* c;
    long long stride_a = 4, stride_c = 4;

    manymatStatus_t with(auto change) const {
        Gemm g = *this;
        change(g);
        return manymatSgemmStridedBatched(g.on, g.transa, N, g.m, 2, g.k, g.alpha, g.a, g.lda, g.stride_a, a, 2, 4,
                                          &ONE, g.c, 2, g.stride_c, g.count);
    }
};
#define WITH(...) gemm.with([&](Gemm& g) { __VA_ARGS__; })

void operands() {
    const std::vector<float> ones(8, 1);
    OnDevice<float> a(ones), c(ones);
    const Gemm gemm{.a = a.start, .c = c.start};
    FAILS(NOT_INITIALIZED, "`handle` is null", WITH(g.on = nullptr));
    REFUSED("`transa` is 3", WITH(g.transa = manymatOperation_t(3)));
    REFUSED("manymatSgemmStridedBatched: `m` is -1, which is negative", WITH(g.m = -1));
    REFUSED("`count` is -2147483648", WITH(g.count = INT_MIN));
    REFUSED("`lda` is 1, but must be at least 2", WITH(g.lda = 1));
    REFUSED("`lda` is -2", WITH(g.lda = -2));
    REFUSED("`alpha` is null", WITH(g.alpha = nullptr));
    REFUSED("`a` is null", WITH(g.a = nullptr));
    REFUSED("`c` is null", WITH(g.c = nullptr));
    REFUSED("`a` is not aligned to 4 bytes", WITH(g.a = (float*)((char*)a.start + 2)));
    REFUSED("`c` reaches bytes 4 to 36 of an allocation of 32", WITH(g.c = c.start + 1));
    REFUSED("`a` reaches bytes -16", WITH(g.stride_a = -4));
    REFUSED("`a` reaches", WITH(g.stride_a = LLONG_MIN, g.count = g.lda = INT_MAX));
    REFUSED("`c` is invalid", WITH(g.stride_c = 3));
    REFUSED("`c` is invalid", WITH(g.stride_c = 0));
    REFUSED("`c` may overlap `a`", WITH(g.a = c.start + 3, g.stride_a = 0));
    REFUSED("`incx` is zero",
            manymatSgemvStridedBatched(handle, N, 2, 2, &ONE, a.start, 2, 0, a.start, 0, 0, &ONE, c.start, 1, 0, 1));
    REFUSED("`info` is null", manymatSpotrfStridedBatched(handle, LOWER, 2, c.start, 2, 4, nullptr, 2));
    REFUSED("`info` may overlap `a`", manymatSpotrfStridedBatched(handle, LOWER, 2, c.start, 2, 4, (int*)c.start, 2));
    REFUSED("`k` is 3", manymatSorgqrStridedBatched(handle, 2, 2, 3, a.start, 2, 0, a.start, c.start, 2, 0, 1));
    const manymatComplex one = 1;
    REFUSED("`trans`",
            manymatCsyrkStridedBatched(handle, LOWER, ADJOINT, 0, 0, &one, nullptr, 1, 0, &one, nullptr, 1, 0, 1));

    // An empty operand may be null, and a batch of one item may have any stride.
    OK(WITH(g.m = 0, g.a = g.c = nullptr));
    OK(WITH(g.count = 0, g.a = g.c = nullptr));
    OK(WITH(g.k = 0, g.a = nullptr, g.count = 1, g.stride_c = LLONG_MIN));
    OK(manymatSgetriStridedBatched(handle, 0, nullptr, 1, 0, nullptr, nullptr, 1, 0, nullptr, 0));
    EXPECT(c.read() == ones);
    OK(WITH(g.a = a.start + 4, g.stride_a = -4));
    EXPECT(c.read() == std::vector<float>(8, 3));

    // In the device pointer mode, a scalar is checked like any other operand.
    OK(manymatSetPointerMode(handle, MANYMAT_POINTER_MODE_DEVICE));
    REFUSED("`alpha` reaches bytes 30 to 34", WITH(g.alpha = (float*)((char*)a.start + 30)));
    OK(manymatSetPointerMode(handle, MANYMAT_POINTER_MODE_HOST));
}

void memory() {
    void* pointer = nullptr;
    float on_host[2] = {};
    FAILS(ALLOC_FAILED, "cannot allocate", manymatMalloc(handle, &pointer, SIZE_MAX));
    EXPECT(pointer == nullptr);
    REFUSED("`pointer` is null", manymatMalloc(handle, nullptr, 4));
    OK(manymatMalloc(handle, &pointer, 4));
    REFUSED("`to` reaches bytes 0 to 8", manymatUpload(handle, pointer, on_host, 8));
    REFUSED("`from` reaches", manymatDownload(handle, on_host, pointer, SIZE_MAX));
    REFUSED("`from` is null", manymatUpload(handle, pointer, nullptr, 4));
    REFUSED("`to` is null", manymatDownload(handle, nullptr, pointer, 4));
    REFUSED("not the start of a live allocation", manymatFree(handle, (char*)pointer + 1));
    OK(manymatFree(handle, pointer));
    REFUSED("not the start of a live allocation", manymatFree(handle, pointer));
    OK(manymatFree(handle, nullptr));

    // Only CUDA accepts pointers that manymat did not allocate.
    manymatHandle_t host;
    OK(manymatCreateOnDevice(&host, "host"));
    REFUSED("`to` is not within live memory", manymatUpload(host, on_host, on_host, 4));
    OK(manymatMalloc(host, &pointer, 4));
    OK(manymatFree(host, pointer));
    REFUSED("`from` is not within live memory", manymatDownload(handle, on_host, pointer, 4));
    OK(manymatDestroy(host));
}

void transfers() {
    const std::vector<char> bytes = {1, 2, 3, 4, 5, 6, 7};
    OnDevice<char> memory(bytes);
    char *const on_device = memory.start, on_host[8] = {};
    REFUSED("`element_size` is zero", manymatSetVector(1, 0, on_host, 1, on_device, 1));
    REFUSED("`inc_to` is -1", manymatSetVector(1, 1, on_host, 1, on_device, -1));
    REFUSED("`ld_from` is 1, but must be at least 2", manymatGetMatrix(2, 2, 1, on_device, 1, on_host, 2));
    REFUSED("`to` reaches bytes 0 to 8", manymatSetMatrix(2, 2, 2, on_host, 2, on_device, 2));
    REFUSED("`to` reaches", manymatSetMatrix(INT_MAX, INT_MAX, INT_MAX, on_host, INT_MAX, on_device, INT_MAX));
    REFUSED("`from` is null", manymatSetMatrix(1, 1, 1, nullptr, 1, on_device, 1));
    REFUSED("`from` is null", manymatGetMatrix(1, 1, 1, nullptr, 1, on_host, 1));
    REFUSED("`to` may overlap `from`", manymatCopy(handle, on_device + 2, on_device, 3));
    OK(manymatSetMatrix(0, 2, 1, nullptr, 1, nullptr, 1));
    OK(manymatCopy(handle, nullptr, nullptr, 0));
    EXPECT(memory.read() == bytes);
    OK(manymatCopy(handle, on_device + 3, on_device, 3));
    OK(manymatGetVector(7, 1, on_device, 1, on_host, 1));
    EXPECT(memcmp(on_host, "\1\2\3\1\2\3\7", 8) == 0);
}

void types() {
    const OnDevice<float> memory({3, 5});
    const float *a = memory.start;
    const auto gemm = [&](int type_a, int type_b, int type_c, int compute, int algo = MANYMAT_GEMM_DEFAULT) {
        return manymatGemmStridedBatchedEx(handle, N, N, 1, 1, 1, &ONE, a, type_a, 1, 0, a, type_b, 1, 0, &ONE,
                                           memory.start + 1, type_c, 1, 0, 1, compute, manymatGemmAlgo_t(algo));
    };
    constexpr int HALF = MANYMAT_R_16F, SINGLE = MANYMAT_R_32F, BYTE = MANYMAT_R_8I;
    FAILS(NOT_SUPPORTED, "no product of f16 and f32 into f32", gemm(HALF, SINGLE, SINGLE, MANYMAT_COMPUTE_32F));
    FAILS(NOT_SUPPORTED, "computes in f16", gemm(HALF, HALF, SINGLE, MANYMAT_COMPUTE_16F));
    FAILS(NOT_SUPPORTED, "computes in f64", gemm(SINGLE, SINGLE, SINGLE, MANYMAT_COMPUTE_64F));
    FAILS(NOT_SUPPORTED, "into c32", gemm(SINGLE, SINGLE, MANYMAT_C_32F, MANYMAT_COMPUTE_32F));
    FAILS(NOT_SUPPORTED, "of i8 and i8", gemm(BYTE, BYTE, MANYMAT_R_32I, MANYMAT_COMPUTE_32I));
    FAILS(NOT_SUPPORTED, "of i8 and i8", gemm(BYTE, BYTE, SINGLE, MANYMAT_COMPUTE_32F));
    REFUSED("`type_b` is 28", gemm(SINGLE, 28, SINGLE, MANYMAT_COMPUTE_32F));
    REFUSED("`compute_type` is 66", gemm(SINGLE, SINGLE, SINGLE, 66));
    REFUSED("`algo` is 24", gemm(SINGLE, SINGLE, SINGLE, MANYMAT_COMPUTE_32F, 24));
    FAILS(NOT_SUPPORTED, "`dtype` is i8", manymatSoftmax(handle, BYTE, 1, 1, a, 0, memory.start + 1, 0, 1));
    REFUSED("`y` may overlap `weight`", manymatRmsNorm(handle, SINGLE, 1, 0, a, 0, a + 1, a, memory.start + 1, 0, 1));
    EXPECT(memory.read() == std::vector<float>({3, 5}));
}

void ragged_shapes() {
    const int lens[] = {2, 1}, negative[] = {1, -1};
    const long long same[] = {0, 0};
    const std::vector<float> ones(12, 1);
    const OnDevice<float> memory(ones);
    manymatShapes_t squares = nullptr, overlapping, single;
    REFUSED("`cols` is -1 for matrix 1", manymatCreateShapes(&squares, 2, lens, negative, nullptr, nullptr));
    REFUSED("`lds` is 1 for matrix 0, but must be at least 2",
            manymatCreateShapes(&squares, 2, lens, lens, negative, same));
    REFUSED("`rows` is null", manymatCreateShapes(&squares, 2, nullptr, lens, nullptr, nullptr));
    REFUSED("`shapes` is null", manymatDestroyShapes(squares));
    OK(manymatCreateShapes(&squares, 2, lens, lens, nullptr, nullptr));
    OK(manymatCreateShapes(&overlapping, 2, lens, lens, nullptr, same));
    OK(manymatCreateShapes(&single, 1, lens, lens, nullptr, nullptr));
    const auto update = [&](manymatShapes_t of_a, int start_of_c, manymatShapes_t of_c) {
        return manymatSsyrkRagged(handle, LOWER, N, &ONE, memory.start, of_a, &ONE, memory.start + start_of_c, of_c);
    };
    REFUSED("`shapes_a` is null", update(nullptr, 5, squares));
    REFUSED("`c` may overlap `a`", update(squares, 4, squares));
    REFUSED("`c` reaches bytes 32 to 52", update(squares, 8, squares));
    REFUSED("`c` is invalid", update(squares, 5, overlapping));
    REFUSED("`a`", update(squares, 5, single));
    REFUSED("(item 1)", update(single, 5, squares));
    EXPECT(memory.read() == ones);
    for (manymatShapes_t shapes : {squares, overlapping, single}) OK(manymatDestroyShapes(shapes));
}

void handles() {
    manymatHandle_t other = nullptr;
    REFUSED("`handle` is null", manymatCreate(nullptr));
    REFUSED("`selector` is null", manymatCreateOnDevice(&other, nullptr));
    REFUSED("does not name a device", manymatCreateOnDevice(&other, "\xff"));
    FAILS(NOT_INITIALIZED, "no device matches", manymatCreateOnDevice(&other, "cuda:999"));
    REFUSED("it is null", manymatCreateOnOpenCLQueue(&other, nullptr, nullptr, nullptr));
    FAILS(NOT_INITIALIZED, "`handle` is null", manymatDestroy(other));
    REFUSED("`rule` is 3", manymatSetSpecialization(handle, manymatSpecialization_t(3)));
    REFUSED("`mode` is 5", manymatSetMathMode(handle, manymatMath_t(5)));
    REFUSED("`mode` is null", manymatGetPointerMode(handle, nullptr));
    REFUSED("`params` is null", manymatXsyevjSetTolerance(nullptr, 1));
    std::thread([] { EXPECT(*manymatGetLastError() == 0); }).join();
    EXPECT(strcmp(manymatGetStatusString(MANYMAT_STATUS_ALLOC_FAILED), "memory is exhausted") == 0);
    EXPECT(strcmp(manymatGetStatusString(manymatStatus_t(2)), "unknown status") == 0);
}

}  // namespace

void test_refusals() { operands(), memory(), transfers(), types(), ragged_shapes(), handles(); }
