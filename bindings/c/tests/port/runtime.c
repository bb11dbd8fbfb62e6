/* The few functions of CUDA's runtime that program.cpp calls, for devices on which the real one cannot run. With
 * ON_DRIVER they call CUDA's driver, which may be the simulator. Otherwise they use manymat's own memory. */
#include <cuda_runtime_api.h>

#ifdef ON_DRIVER
#include <cuda.h>

/* As in the real runtime, the first call makes the primary context current. */
static int start(void) {
    static CUcontext context;
    return !context && (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
}

cudaError_t cudaMalloc(void **pointer, size_t bytes) { return start() || cuMemAlloc((CUdeviceptr *)pointer, bytes); }
cudaError_t cudaFree(void *pointer) { return start() || cuMemFree((CUdeviceptr)pointer); }
cudaError_t cudaStreamCreate(cudaStream_t *stream) { return start() || cuStreamCreate(stream, CU_STREAM_DEFAULT); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return start() || cuStreamSynchronize(stream); }
#else
#include <manymat.h>

static manymatHandle_t handle;

static int start(void) { return !handle && manymatCreate(&handle); }

cudaError_t cudaMalloc(void **pointer, size_t bytes) { return start() || manymatMalloc(handle, pointer, bytes); }
cudaError_t cudaFree(void *pointer) { return start() || manymatFree(handle, pointer); }
cudaError_t cudaStreamCreate(cudaStream_t *stream) { return *stream = NULL, cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return stream || start() || manymatSynchronize(handle); }
#endif
