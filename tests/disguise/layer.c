// An OpenCL layer that makes the real device report the properties of the simulated GPU named by DISGUISE, and
// enforces that GPU's limits on launches. This lets the plans for unavailable devices run.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name, *extensions;
    cl_uint compute_units, wavefront;
    size_t group_size;
    cl_ulong local_bytes;
    // The group size limit of each compiled kernel, if that is below the device's.
    size_t kernel_group_size;
} Disguise;

static const Disguise DISGUISES[] = {
    {"amd", "cl_khr_fp64 cl_khr_subgroup_shuffle cl_amd_device_attribute_query", 8, 64, 256, 64 << 10},
    {"intel", "cl_intel_subgroups cl_intel_required_subgroup_size", 8, 0, 512, 64 << 10},
    {"intel-f64", "cl_khr_fp64 cl_intel_subgroups cl_intel_required_subgroup_size", 8, 0, 512, 64 << 10},
    {"phone", "cl_khr_byte_addressable_store", 2, 0, 32, 16 << 10},
    {"mali", "cl_khr_byte_addressable_store", 4, 0, 512, 32 << 10, 32},
};
static const size_t INTEL_WIDTHS[] = {8, 16, 32};

static const Disguise* worn;
static const cl_icd_dispatch* below;
static cl_icd_dispatch own;

static cl_int answer(const void* value, size_t bytes, size_t room, void* to, size_t* needed) {
    if (to && room < bytes) return CL_INVALID_VALUE;
    if (to) memcpy(to, value, bytes);
    if (needed) *needed = bytes;
    return CL_SUCCESS;
}
#define ANSWER(value) answer(&(value), sizeof(value), room, to, needed)

static cl_int describe(cl_device_id device, cl_device_info what, size_t room, void* to, size_t* needed) {
    const cl_device_type type = CL_DEVICE_TYPE_GPU;
    const cl_uint vector_width = 1;
    switch (what) {
    case CL_DEVICE_TYPE: return ANSWER(type);
    case CL_DEVICE_EXTENSIONS: return answer(worn->extensions, strlen(worn->extensions) + 1, room, to, needed);
    case CL_DEVICE_MAX_COMPUTE_UNITS: return ANSWER(worn->compute_units);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return ANSWER(worn->group_size);
    case CL_DEVICE_LOCAL_MEM_SIZE: return ANSWER(worn->local_bytes);
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT: return ANSWER(vector_width);
    case CL_DEVICE_WAVEFRONT_WIDTH_AMD: return ANSWER(worn->wavefront);
    case CL_DEVICE_SUB_GROUP_SIZES_INTEL: return ANSWER(INTEL_WIDTHS);
    default: return below->clGetDeviceInfo(device, what, room, to, needed);
    }
}

static size_t kernel_group_size(void) { return worn->kernel_group_size ? worn->kernel_group_size : worn->group_size; }

static cl_int describe_kernel(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what, size_t room,
                              void* to, size_t* needed) {
    const size_t group_size = kernel_group_size();
    if (what == CL_KERNEL_WORK_GROUP_SIZE) return ANSWER(group_size);
    return below->clGetKernelWorkGroupInfo(kernel, device, what, room, to, needed);
}

// PoCL adds a barrier to the end of each iteration of a loop that contains barriers. LLVM's jump threading lets some
// work-items skip that barrier in their last iteration, and the others then never finish theirs.
static void forbid_jump_threading(void) {
    static const char* const ARGUMENTS[] = {"disguise", "-jump-threading-threshold=0"};
    void* const pocl = dlopen("libpocl.so.2", RTLD_LAZY | RTLD_NOLOAD);
    void (*parse)(int count, const char* const* arguments, const char* overview);
    if (!pocl) return;
    if (!(parse = dlsym(pocl, "LLVMParseCommandLineOptions"))) abort();
    parse(sizeof ARGUMENTS / sizeof *ARGUMENTS, ARGUMENTS, "");
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
                    void (*notify)(cl_program, void*), void* data) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, forbid_jump_threading);
    // PoCL has Khronos' subgroups in OpenCL C 3.0, and AMD in 2.0.
    char *const changed = strdup(options), *const version = strstr(changed, "CL2.0");
    if (version) version[2] = '3';
    const cl_int status = below->clBuildProgram(program, count, devices, changed, notify, data);
    free(changed);
    return status;
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t* offset, const size_t* size,
                     const size_t* group_size, cl_uint waits, const cl_event* wait_for, cl_event* event) {
    cl_ulong local_bytes;
    const cl_int status =
        below->clGetKernelWorkGroupInfo(kernel, NULL, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local_bytes, &local_bytes, NULL);
    if (status != CL_SUCCESS) return status;
    if (local_bytes > worn->local_bytes) return CL_OUT_OF_RESOURCES;
    if (group_size[0] > kernel_group_size()) return CL_INVALID_WORK_GROUP_SIZE;
    return below->clEnqueueNDRangeKernel(queue, kernel, axes, offset, size, group_size, waits, wait_for, event);
}

cl_int clGetLayerInfo(cl_layer_info what, size_t room, void* to, size_t* needed) {
    const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    return what == CL_LAYER_API_VERSION ? ANSWER(version) : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch* next, cl_uint* own_entries, const cl_icd_dispatch** table) {
    const char* const name = getenv("DISGUISE");
    for (size_t at = 0; name && at < sizeof DISGUISES / sizeof *DISGUISES; ++at) {
        if (strcmp(name, DISGUISES[at].name) == 0) worn = &DISGUISES[at];
    }
    if (!worn) abort();
    below = next;
    own.clGetDeviceInfo = describe;
    own.clGetKernelWorkGroupInfo = describe_kernel;
    own.clBuildProgram = build;
    own.clEnqueueNDRangeKernel = launch;
    *own_entries = entries < sizeof own / sizeof(void*) ? entries : sizeof own / sizeof(void*);
    *table = &own;
    return CL_SUCCESS;
}
