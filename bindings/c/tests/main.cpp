// Tests the C interface on the device that MANYMAT_DEVICE names. Its first argument lists BLAS type letters:
// tests sdcz [all]
//
// On CUDA and OpenCL, it leaves out the routines whose kernels take long to compile, unless it is given `all`.
#include "support.h"

manymatHandle_t handle;
int checks;

namespace {

bool is_opencl, tests_all;

template <class T> void test_type() {
    test_routines<T>();
    if (!is_opencl) test_pointer_arrays<T>();
    if (!tests_all) return;
    test_structured<T>(), test_jacobi<T>(), test_ragged<T>();
    if constexpr (!IS_COMPLEX<T>) test_operators<T>();
}

}  // namespace

int main(int argc, char** argv) {
    const char *types = argc > 1 ? argv[1] : "sdcz", *device;
    OK(manymatCreate(&handle));
    OK(manymatGetDeviceName(handle, &device));
    tests_all = strncmp(device, "host", 4) == 0 || (argc > 2 && strcmp(argv[2], "all") == 0);
    const bool is_cuda = strncmp(device, "cuda", 4) == 0;
    is_opencl = strncmp(device, "opencl", 6) == 0;

    test_refusals();
    if (strchr(types, 's')) test_type<float>();
    if (strchr(types, 'd')) test_type<double>();
    if (strchr(types, 'c')) test_type<manymatComplex>();
    if (strchr(types, 'z')) test_type<manymatDoubleComplex>();
    if (is_opencl) {
        test_opencl_queue();
        FAILS(NOT_SUPPORTED, "need CUDA", manymatSgetrfBatched(handle, 0, nullptr, 1, nullptr, nullptr, 0));
    }
    if (is_cuda) {
        test_streams();
    } else {
        OK(manymatSetStream(handle, nullptr));
        FAILS(NOT_SUPPORTED, "need CUDA", manymatSetStream(handle, (CUstream_st*)1));
        FAILS(NOT_SUPPORTED, "need CUDA",
              manymatSetVectorAsync(1, 4, &checks, 1, OnDevice<int>({0}).start, 1, (CUstream_st*)1));
    }
    printf("C interface, %s on %s: %d checks passed%s%s%s\n", types, device, checks,
           is_cuda ? "" : "; not streams, which need CUDA",
           is_opencl ? "; not arrays of pointers" : "; not a caller's OpenCL queue",
           tests_all ? "" : "; not the ragged routines, the operators or the less common solvers");
    OK(manymatDestroy(handle));
}
