// Tests with the caller's own streams, queues and memory. The drivers are loaded at run time, so that this builds
// without their SDKs.
#include <dlfcn.h>

#include "support.h"

namespace {

template <class Result, class... Argument> Result call(const char* library, const char* name, Argument... arguments) {
    void* const function = dlsym(dlopen(library, RTLD_NOW), name);
    EXPECT(function != nullptr);
    return ((Result (*)(Argument...))function)(arguments...);
}
#define CUDA(name, ...) EXPECT(call<int>("libcuda.so.1", #name, __VA_ARGS__) == 0)
#define OPENCL(name, ...) EXPECT(call<int>("libOpenCL.so.1", #name, __VA_ARGS__) == 0)
#define NEW(Object, name, ...) call<Object*>("libOpenCL.so.1", #name, __VA_ARGS__, nullptr)

constexpr size_t NONE = 0;
const float ONE = 1, ZERO = 0;

}  // namespace

void test_streams() {
    constexpr int GLOBAL_CAPTURE = 0;
    void *context, *graph, *runnable;
    CUstream_st *stream, *found;
    manymatHandle_t own;
    CUDA(cuDevicePrimaryCtxRetain, &context, 0);
    CUDA(cuCtxPushCurrent_v2, context);
    CUDA(cuStreamCreate, &stream, 0);
    OK(manymatCreate(&own));

    struct alignas(16) Memory {
        float gap = -1, a[2] = {256, 3}, c = 0;
        float* pointers[1];
        int info = -9;
    } memory, *on_device;
    CUDA(cuMemAlloc_v2, &on_device, sizeof memory);
    memory.pointers[0] = on_device->a;
    const auto reset = [&] { CUDA(cuMemcpyHtoDAsync_v2, on_device, &memory, sizeof memory, stream); };
    const auto work = [&] {
        OK(manymatSpotrfStridedBatched(own, LOWER, 1, on_device->a, 1, 1, &on_device->info, 1));
        OK(manymatSgetrfBatched(own, 1, on_device->pointers, 1, nullptr, &on_device->info, 1));
        OK(manymatSgemmStridedBatched(own, N, N, 1, 1, 1, &ONE, on_device->a, 1, 0, on_device->a + 1, 1, 0, &ONE,
                                      &on_device->c, 1, 0, 1));
    };

    // c = c a[1] a[1] + a[0] c
    const auto scale_by_device_scalars = [&] {
        float *const a = on_device->a, *const c = &on_device->c;
        OK(manymatSetPointerMode(own, MANYMAT_POINTER_MODE_DEVICE));
        const auto status = manymatSgemmStridedBatched(own, N, N, 1, 1, 1, c, a + 1, 1, 0, a + 1, 1, 0, a, c, 1, 0, 1);
        OK(manymatSetPointerMode(own, MANYMAT_POINTER_MODE_HOST));
        return status;
    };

    // This runs first on the default stream, with which the new stream synchronises.
    reset(), work(), reset();
    OK(manymatSetStream(own, stream));
    OK(manymatGetStream(own, &found));
    EXPECT(found == stream);
    CUDA(cuStreamBeginCapture_v2, stream, GLOBAL_CAPTURE);
    work();
    FAILS(NOT_SUPPORTED, "during its capture", manymatSynchronize(own));
    FAILS(NOT_SUPPORTED, "during its capture", manymatGetVectorAsync(2, 4, on_device, 2, &memory, 1, stream));
    FAILS(NOT_SUPPORTED, "during its capture", scale_by_device_scalars());
    CUDA(cuStreamEndCapture, stream, &graph);
    CUDA(cuGraphInstantiateWithFlags, &runnable, graph, NONE);
    CUDA(cuGraphLaunch, runnable, stream);
    CUDA(cuGraphLaunch, runnable, stream);
    OK(manymatDownload(own, &memory, on_device, sizeof memory));
    EXPECT(memory.gap == -1 && memory.a[0] == 4 && memory.c == 16 * 3 + 4 * 3 && memory.info == 0);

    // The scalars are read after the earlier work on the stream, which changes them to 66 and 2.
    CUDA(cuGraphLaunch, runnable, stream);
    OK(scale_by_device_scalars());
    OK(manymatGetVectorAsync(1, 4, &on_device->c, 1, &memory.c, 1, stream));
    EXPECT(memory.c == 66 * 3 * 3 + 2 * 66);

    // As with cuBLAS, the stream may be destroyed before the handle.
    work();
    CUDA(cuStreamSynchronize, stream);
    CUDA(cuGraphExecDestroy, runnable);
    CUDA(cuGraphDestroy, graph);
    CUDA(cuStreamDestroy_v2, stream);
    OK(manymatSetStream(own, nullptr));
    work();
    OK(manymatSynchronize(own));
    OK(manymatDestroy(own));
    CUDA(cuMemFree_v2, on_device);
    CUDA(cuCtxPopCurrent_v2, &context);
}

void test_opencl_queue() {
    constexpr size_t ANY_DEVICE = 0xffffffff, COPY_HOST_POINTER = 1 << 5;
    void* platform;
    _cl_device_id* device;
    OPENCL(clGetPlatformIDs, 1, &platform, nullptr);
    OPENCL(clGetDeviceIDs, platform, ANY_DEVICE, 1, &device, nullptr);
    float values[3] = {2, 3, NAN}, *pointer;
    const auto context = NEW(_cl_context, clCreateContext, nullptr, 1, &device, nullptr, nullptr);
    const auto queue = NEW(_cl_command_queue, clCreateCommandQueue, context, device, NONE);
    const auto memory = NEW(_cl_mem, clCreateBuffer, context, COPY_HOST_POINTER, sizeof values, values);

    manymatHandle_t own;
    OK(manymatCreateOnOpenCLQueue(&own, context, device, queue));
    REFUSED("another context", manymatAdoptOpenCLMemory(handle, (void**)&pointer, memory));
    OK(manymatAdoptOpenCLMemory(own, (void**)&pointer, memory));
    REFUSED("belongs to", manymatDownload(handle, values, pointer, 4));
    OK(manymatSgemmStridedBatched(own, N, N, 1, 1, 1, &ONE, pointer, 1, 0, pointer + 1, 1, 0, &ZERO,
                                  pointer + 2, 1, 0, 1));
    OK(manymatFree(own, pointer));
    OK(manymatDestroy(own));

    OPENCL(clEnqueueReadBuffer, queue, memory, 1, NONE, sizeof values, values, 0, nullptr, nullptr);
    EXPECT(values[2] == 6);
    OPENCL(clReleaseMemObject, memory);
    OPENCL(clReleaseCommandQueue, queue);
    OPENCL(clReleaseContext, context);
}
