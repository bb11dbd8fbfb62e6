// An OpenCL library with no device behind it, for tests/disguise/spills.py. It reports the GPU that DISGUISE names, and
// builds programs with that GPU's real compiler, so manymat plans and plans again just as it would there. Memory has no
// contents, and commands do nothing.
#define _GNU_SOURCE
#include "gpus.h"

#include <stdatomic.h>
#include <stdint.h>

// A kernel is the same object as its program, which is never freed.
struct _cl_program {
    char *source, *log;
    cl_ulong private_bytes, spilled_bytes;
};

static void* created(cl_int* status) {
    static atomic_uintptr_t next = 1;
    if (status) *status = CL_SUCCESS;
    return (void*)atomic_fetch_add(&next, 1);
}

static cl_int list_one(void** to, cl_uint* count) {
    if (to) *to = (void*)GPUS;
    if (count) *count = 1;
    return CL_SUCCESS;
}

static cl_int enqueued(cl_event* event) {
    if (event) *event = created(NULL);
    return CL_SUCCESS;
}

cl_int clGetPlatformIDs(cl_uint, cl_platform_id* to, cl_uint* count) { return list_one((void**)to, count); }
cl_int clGetPlatformInfo(cl_platform_id, cl_platform_info, QUERY) { return ANSWER_TEXT("offline"); }
cl_int clGetDeviceIDs(cl_platform_id, cl_device_type, cl_uint, cl_device_id* to, cl_uint* count) {
    return list_one((void**)to, count);
}

cl_int clGetDeviceInfo(cl_device_id, cl_device_info what, QUERY) {
    static const size_t ITEM_SIZES[] = {1024, 1024, 1024};
    switch (what) {
    case CL_DEVICE_VERSION: return ANSWER_TEXT("OpenCL 3.0");
    case CL_DEVICE_PLATFORM: return ANSWER(const void*, GPUS);
    case CL_DEVICE_AVAILABLE:
    case CL_DEVICE_COMPILER_AVAILABLE: return ANSWER(cl_bool, CL_TRUE);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return ANSWER(cl_ulong, 64ull << 30);
    case CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS: return ANSWER(cl_uint, 3);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES: return answer(ITEM_SIZES, sizeof ITEM_SIZES, room, to, needed);
    case CL_DEVICE_SINGLE_FP_CONFIG: return ANSWER(cl_device_fp_config, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT);
    default: return describe_gpu(what, room, to, needed) == CL_SUCCESS ? CL_SUCCESS : CL_INVALID_VALUE;
    }
}

cl_program clCreateProgramWithSource(cl_context, cl_uint, const char** texts, const size_t* lengths, cl_int* status) {
    const cl_program program = calloc(1, sizeof *program);
    program->source = strndup(texts[0], lengths[0]);
    *status = CL_SUCCESS;
    return program;
}

// Runs OFFLINE_COMPILER with the source on its standard input. It prints its report, or its errors.
cl_int clBuildProgram(cl_program program, cl_uint, const cl_device_id*, const char* options,
                      void (*)(cl_program, void*), void*) {
    FILE* const source = tmpfile();
    char* command;
    size_t capacity = 0;
    if (!source || fputs(program->source, source) < 0 || fflush(source) != 0) abort();
    if (asprintf(&command, "\"$OFFLINE_COMPILER\" %s </dev/fd/%d 2>&1", options, fileno(source)) < 0) abort();
    FILE* const output = popen(command, "r");
    if (!output || getdelim(&program->log, &capacity, '\0', output) < 0) abort();
    const int fields = sscanf(program->log, "%lu bytes private, %lu", &program->private_bytes, &program->spilled_bytes);
    fclose(source);
    free(command);
    return pclose(output) == 0 && fields == 2 ? CL_SUCCESS : CL_BUILD_PROGRAM_FAILURE;
}

cl_int clGetProgramBuildInfo(cl_program program, cl_device_id, cl_program_build_info, QUERY) {
    return ANSWER_TEXT(program->log);
}
cl_int clGetProgramInfo(cl_program, cl_program_info, QUERY) { return ANSWER_TEXT(""); }

cl_kernel clCreateKernel(cl_program program, const char*, cl_int* status) {
    *status = CL_SUCCESS;
    return (cl_kernel)program;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id, cl_kernel_work_group_info what, QUERY) {
    switch (what) {
    case CL_KERNEL_WORK_GROUP_SIZE: return ANSWER(size_t, kernel_group_size());
    case CL_KERNEL_PRIVATE_MEM_SIZE: return ANSWER(cl_ulong, ((cl_program)kernel)->private_bytes);
    case CL_KERNEL_SPILL_MEM_SIZE_INTEL: return ANSWER(cl_ulong, ((cl_program)kernel)->spilled_bytes);
    default: return CL_INVALID_VALUE;
    }
}

cl_context clCreateContext(const cl_context_properties*, cl_uint, const cl_device_id*,
                           void (*)(const char*, const void*, size_t, void*), void*, cl_int* status) {
    return created(status);
}
cl_command_queue clCreateCommandQueue(cl_context, cl_device_id, cl_command_queue_properties, cl_int* status) {
    return created(status);
}
cl_mem clCreateBuffer(cl_context, cl_mem_flags, size_t, void*, cl_int* status) { return created(status); }

#define COMMAND cl_uint, const cl_event *, cl_event *event
cl_int clEnqueueWriteBuffer(cl_command_queue, cl_mem, cl_bool, size_t, size_t, const void*, COMMAND) {
    return enqueued(event);
}
cl_int clEnqueueReadBuffer(cl_command_queue, cl_mem, cl_bool, size_t, size_t, void*, COMMAND) { return enqueued(event); }
cl_int clEnqueueFillBuffer(cl_command_queue, cl_mem, const void*, size_t, size_t, size_t, COMMAND) {
    return enqueued(event);
}
cl_int clEnqueueNDRangeKernel(cl_command_queue, cl_kernel, cl_uint, const size_t*, const size_t*, const size_t*, COMMAND) {
    return enqueued(event);
}
cl_int clEnqueueMarkerWithWaitList(cl_command_queue, COMMAND) { return enqueued(event); }
cl_int clEnqueueBarrierWithWaitList(cl_command_queue, COMMAND) { return enqueued(event); }
cl_int clGetEventInfo(cl_event, cl_event_info, QUERY) { return ANSWER(cl_int, CL_COMPLETE); }

#define DOES_NOTHING(function, ...) \
    cl_int function(__VA_ARGS__) { return CL_SUCCESS; }
DOES_NOTHING(clSetKernelArg, cl_kernel, cl_uint, size_t, const void*)
DOES_NOTHING(clWaitForEvents, cl_uint, const cl_event*)
DOES_NOTHING(clFlush, cl_command_queue)
DOES_NOTHING(clFinish, cl_command_queue)
DOES_NOTHING(clReleaseCommandQueue, cl_command_queue)
DOES_NOTHING(clReleaseContext, cl_context)
DOES_NOTHING(clReleaseEvent, cl_event)
DOES_NOTHING(clReleaseKernel, cl_kernel)
DOES_NOTHING(clReleaseMemObject, cl_mem)
DOES_NOTHING(clReleaseProgram, cl_program)
