// Tests the C interface on the device that MANYMAT_DEVICE names. The argument lists BLAS type letters: tests sdcz
#include "support.h"

manymatHandle_t handle;
int checks;

namespace {

bool is_cuda, is_host;

template <class T> void test_type() {
    test_routines<T>();
    // The suite has these kernels, and they would take long to compile here.
    if (is_host) test_structured<T>();
    if (is_cuda) test_pointer_arrays<T>();
}

}  // namespace

int main(int argc, char** argv) {
    const char *types = argc > 1 ? argv[1] : "sdcz", *device;
    OK(manymatCreate(&handle));
    OK(manymatGetDeviceName(handle, &device));
    is_host = strncmp(device, "host", 4) == 0;
    is_cuda = strncmp(device, "cuda", 4) == 0;
    const bool is_opencl = strncmp(device, "opencl", 6) == 0;

    test_refusals();
    if (strchr(types, 's')) test_type<float>();
    if (strchr(types, 'd')) test_type<double>();
    if (strchr(types, 'c')) test_type<manymatComplex>();
    if (strchr(types, 'z')) test_type<manymatDoubleComplex>();
    if (is_opencl) test_opencl_queue();
    if (is_cuda) {
        test_streams();
    } else {
        FAILS(NOT_SUPPORTED, "need CUDA", manymatSetStream(handle, nullptr));
        FAILS(NOT_SUPPORTED, "need CUDA", manymatSgetrfBatched(handle, 0, nullptr, 1, nullptr, nullptr, 0));
    }
    printf("C interface, %s on %s: %d checks passed%s%s%s\n", types, device, checks,
           is_cuda ? "" : "; not streams or pointer arrays, which need CUDA",
           is_opencl ? "" : "; not a caller's OpenCL queue",
           is_host ? "" : "; not the banded, indefinite and nonsymmetric solvers");
    OK(manymatDestroy(handle));
}
