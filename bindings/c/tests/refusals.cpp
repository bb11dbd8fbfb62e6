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

void handles() {
    manymatHandle_t other = nullptr;
    REFUSED("`handle` is null", manymatCreate(nullptr));
    REFUSED("`selector` is null", manymatCreateOnDevice(&other, nullptr));
    REFUSED("does not name a device", manymatCreateOnDevice(&other, "\xff"));
    FAILS(NOT_INITIALIZED, "no device matches", manymatCreateOnDevice(&other, "cuda:999"));
    REFUSED("it is null", manymatCreateOnOpenCLQueue(&other, nullptr, nullptr, nullptr));
    FAILS(NOT_INITIALIZED, "`handle` is null", manymatDestroy(other));
    REFUSED("`rule` is 3", manymatSetSpecialization(handle, manymatSpecialization_t(3)));
    std::thread([] { EXPECT(*manymatGetLastError() == 0); }).join();
    EXPECT(strcmp(manymatGetStatusString(MANYMAT_STATUS_ALLOC_FAILED), "memory is exhausted") == 0);
    EXPECT(strcmp(manymatGetStatusString(manymatStatus_t(2)), "unknown status") == 0);
}

}  // namespace

void test_refusals() { operands(), memory(), handles(); }
