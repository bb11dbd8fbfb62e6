// What the drivers of some GPUs report, as far as manymat asks. The environment variable DISGUISE chooses one of them.
#pragma once
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_ext.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *disguise, *name, *driver, *extensions;
    cl_uint compute_units;
    size_t group_size;
    cl_ulong local_kib;
    // The narrowest subgroup. Intel's GPUs also have every wider one up to 32.
    cl_uint subgroup;
    // Intel's compute units are vector engines, of which an Xe-core has so many.
    cl_uint engines_per_core;
    // The group size limit of each compiled kernel, if that is below the device's.
    size_t kernel_group_size;
} Gpu;

#define ROCM "3635.0 (HSA1.1,LC)", "cl_khr_fp64 cl_khr_fp16 cl_khr_subgroups cl_amd_device_attribute_query"
#define NEO                                                                                   \
    "22.43.24595", "cl_khr_fp16 cl_khr_subgroups cl_khr_subgroup_shuffle cl_intel_subgroups " \
                   "cl_intel_required_subgroup_size cl_intel_device_attribute_query"
#define MATRIX_ENGINES " cl_intel_subgroup_matrix_multiply_accumulate"

static const Gpu GPUS[] = {
    {"gfx90a", "gfx90a:sramecc+:xnack-", ROCM, 104, 256, 64, 64},
    {"gfx942", "gfx942:sramecc+:xnack-", ROCM, 304, 256, 64, 64},
    {"gfx1100", "gfx1100", ROCM, 48, 256, 64, 32},
    {"dg2", "Intel(R) Arc(TM) A770 Graphics", NEO MATRIX_ENGINES, 512, 1024, 64, 8, 16},
    {"pvc", "Intel(R) Data Center GPU Max 1550", NEO MATRIX_ENGINES " cl_khr_fp64", 512, 1024, 128, 16, 8},
    {"tgllp", "Intel(R) Iris(R) Xe Graphics", NEO, 96, 512, 64, 8, 16},
    // These are made up.
    {"khronos", "a GPU with only Khronos' shuffles", "1", "cl_khr_fp64 cl_khr_subgroup_shuffle", 8, 1024, 64, 32},
    {"phone", "a small GPU", "1", "cl_khr_byte_addressable_store", 2, 32, 16},
    {"mali", "a GPU that limits each kernel", "1", "cl_khr_byte_addressable_store", 4, 512, 32, 0, 0, 32},
};

static const Gpu* gpu(void) {
    const char* const name = getenv("DISGUISE");
    for (size_t at = 0; name && at < sizeof GPUS / sizeof *GPUS; ++at) {
        if (strcmp(name, GPUS[at].disguise) == 0) return &GPUS[at];
    }
    fprintf(stderr, "DISGUISE names none of the GPUs in %s\n", __FILE__);
    abort();
}

static size_t kernel_group_size(void) { return gpu()->kernel_group_size ? gpu()->kernel_group_size : gpu()->group_size; }

// The last parameters of every query, and the ways to answer one.
#define QUERY size_t room, void *to, size_t *needed
#define ANSWER(type, value) answer(&(type){value}, sizeof(type), room, to, needed)
#define ANSWER_TEXT(text) answer(text, strlen(text) + 1, room, to, needed)
enum { UNANSWERED = 1 };

static cl_int answer(const void* value, size_t bytes, QUERY) {
    if (to && room < bytes) return CL_INVALID_VALUE;
    if (to) memcpy(to, value, bytes);
    if (needed) *needed = bytes;
    return CL_SUCCESS;
}

static cl_int describe_gpu(cl_device_info what, QUERY) {
    static const size_t INTEL_WIDTHS[] = {8, 16, 32};
    const size_t lacking = gpu()->subgroup / 16;
    switch (what) {
    case CL_DEVICE_TYPE: return ANSWER(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_NAME: return ANSWER_TEXT(gpu()->name);
    case CL_DRIVER_VERSION: return ANSWER_TEXT(gpu()->driver);
    case CL_DEVICE_EXTENSIONS: return ANSWER_TEXT(gpu()->extensions);
    case CL_DEVICE_MAX_COMPUTE_UNITS: return ANSWER(cl_uint, gpu()->compute_units);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return ANSWER(size_t, gpu()->group_size);
    case CL_DEVICE_LOCAL_MEM_SIZE: return ANSWER(cl_ulong, gpu()->local_kib << 10);
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT: return ANSWER(cl_uint, 1);
    case CL_DEVICE_MAX_NUM_SUB_GROUPS: return ANSWER(cl_uint, gpu()->subgroup ? gpu()->group_size / gpu()->subgroup : 0);
    case CL_DEVICE_WAVEFRONT_WIDTH_AMD: return ANSWER(cl_uint, gpu()->subgroup);
    case CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL: return ANSWER(cl_uint, gpu()->engines_per_core);
    case CL_DEVICE_SUB_GROUP_SIZES_INTEL:
        return answer(INTEL_WIDTHS + lacking, (3 - lacking) * sizeof(size_t), room, to, needed);
    default: return UNANSWERED;
    }
}
