// An OpenCL layer that makes the real device report the properties of the simulated GPU named by DISGUISE, and
// enforces that GPU's limits on launches. This lets the plans for unavailable devices run.
#include "gpus.h"

#include <CL/cl_layer.h>
#include <dlfcn.h>
#include <pthread.h>

static const cl_icd_dispatch* below;
static cl_icd_dispatch own;

static cl_int describe(cl_device_id device, cl_device_info what, QUERY) {
    const cl_int status = describe_gpu(what, room, to, needed);
    return status == UNANSWERED ? below->clGetDeviceInfo(device, what, room, to, needed) : status;
}

static cl_int describe_kernel(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what, QUERY) {
    switch (what) {
    case CL_KERNEL_WORK_GROUP_SIZE: return ANSWER(size_t, kernel_group_size());
    // A CPU's stack says nothing about a GPU's registers.
    case CL_KERNEL_PRIVATE_MEM_SIZE:
    case CL_KERNEL_SPILL_MEM_SIZE_INTEL: return ANSWER(cl_ulong, 0);
    default: return below->clGetKernelWorkGroupInfo(kernel, device, what, room, to, needed);
    }
}

static bool is_amd(void) { return strstr(gpu()->extensions, "cl_amd_"); }

// Puts stand-ins for AMD's built-in functions in front of the source. PoCL makes a whole group one subgroup, which they
// divide into wavefronts. As on the GPU, a lane's address wraps around.
static cl_program create(cl_context context, cl_uint count, const char** texts, const size_t* lengths, cl_int* status) {
    char wavefront[32];
    const char* const all[] = {
        wavefront,
        "#define __builtin_amdgcn_mbcnt_lo(mask, base) (min(get_sub_group_local_id() % WAVEFRONT, 32u) + (base))\n"
        "#define __builtin_amdgcn_mbcnt_hi(mask, base) (sub_sat(get_sub_group_local_id() % WAVEFRONT, 32u) + (base))\n"
        "#define __builtin_amdgcn_ds_bpermute(address, word) "
        "sub_group_shuffle(word, get_sub_group_local_id() / WAVEFRONT * WAVEFRONT + (address) / 4 % WAVEFRONT)\n",
        texts[0],
    };
    if (!is_amd()) return below->clCreateProgramWithSource(context, count, texts, lengths, status);
    if (count != 1) abort();
    snprintf(wavefront, sizeof wavefront, "#define WAVEFRONT %uu\n", gpu()->subgroup);
    const size_t all_lengths[] = {0, 0, lengths ? lengths[0] : 0};
    return below->clCreateProgramWithSource(context, 3, (const char**)all, all_lengths, status);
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
    // The stand-ins for AMD's functions need OpenCL C 3.0.
    char *const changed = strdup(options), *const version = strstr(changed, "CL1.2");
    if (version && is_amd()) memcpy(version, "CL3.0", strlen("CL3.0"));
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
    if (local_bytes > gpu()->local_kib << 10) return CL_OUT_OF_RESOURCES;
    if (group_size[0] > kernel_group_size()) return CL_INVALID_WORK_GROUP_SIZE;
    return below->clEnqueueNDRangeKernel(queue, kernel, axes, offset, size, group_size, waits, wait_for, event);
}

cl_int clGetLayerInfo(cl_layer_info what, QUERY) {
    return what == CL_LAYER_API_VERSION ? ANSWER(cl_layer_api_version, CL_LAYER_API_VERSION_100) : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch* next, cl_uint* own_entries, const cl_icd_dispatch** table) {
    below = next;
    own.clGetDeviceInfo = describe;
    own.clGetKernelWorkGroupInfo = describe_kernel;
    own.clCreateProgramWithSource = create;
    own.clBuildProgram = build;
    own.clEnqueueNDRangeKernel = launch;
    *own_entries = entries < sizeof own / sizeof(void*) ? entries : sizeof own / sizeof(void*);
    *table = &own;
    return CL_SUCCESS;
}
