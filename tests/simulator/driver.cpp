// The calls of libcuda that manymat makes. Each does its work before it returns.
#include <dlfcn.h>
#include <elf.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <mutex>

#include "simulator.h"

using namespace simulator;

int simulator::arch() {
    static const char* const chosen = getenv("SIMULATED_ARCH");
    return chosen ? atoi(chosen) : 90;
}

namespace {

enum Status { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_IMAGE = 200, NOT_FOUND = 500 };
enum Attribute { THREADS = 1, WARP_SIZE = 10, MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76, SHARED_BYTES = 97 };

// Few, so that small problems take several passes.
constexpr int MULTIPROCESSOR_COUNT = 4;
constexpr size_t MEMORY_BYTES = 16ull << 30;
constexpr int DRIVER_VERSION = 13000;

int most_shared_bytes() { return (arch() >= 90 ? 227 : arch() == 80 ? 163 : arch() > 80 ? 99 : 64) << 10; }

struct Module {
    void* library;
    std::string kernel;
    void (*run)(void**);
    u32 shared_bytes = 48 << 10;
};
using Event = std::chrono::steady_clock::time_point;

std::mutex device;
int context;

template <class T, class Value> Status give(T* to, Value value) {
    *to = value;
    return SUCCESS;
}

Status copy(u64 on_device, void* to, const void* from, size_t bytes) {
    const std::lock_guard lock(device);
    global_at(on_device, bytes, 1);
    memcpy(to, from, bytes);
    return SUCCESS;
}

}  // namespace

extern "C" {

Status cuInit() { return SUCCESS; }
Status cuDriverGetVersion(int* version) { return give(version, DRIVER_VERSION); }
Status cuDeviceGetCount(int* count) { return give(count, 1); }
Status cuDeviceGet(int* handle, int ordinal) { return give(handle, ordinal); }
Status cuDeviceTotalMem_v2(size_t* bytes) { return give(bytes, MEMORY_BYTES); }

// The revision keeps a cache from serving kernels that another build of the simulator compiled.
Status cuDeviceGetName(char* name, int length) {
    snprintf(name, length, "Simulated %s (%s)", arch() >= 90 ? "H100" : arch() == 80 ? "A100" : "GPU", REVISION);
    return SUCCESS;
}

Status cuDeviceGetAttribute(int* value, Attribute attribute) {
    switch (attribute) {
        case THREADS: return give(value, MOST_THREADS);
        case WARP_SIZE: return give(value, WARP);
        case MULTIPROCESSORS: return give(value, MULTIPROCESSOR_COUNT);
        case MAJOR: return give(value, arch() / 10);
        case MINOR: return give(value, arch() % 10);
        case SHARED_BYTES: return give(value, most_shared_bytes());
    }
    fail("device attribute %d is not simulated", attribute);
}

Status cuDevicePrimaryCtxRetain(void** handle) { return give(handle, &context); }
Status cuDevicePrimaryCtxRelease_v2() { return SUCCESS; }
Status cuCtxGetCurrent(void** handle) { return give(handle, &context); }
Status cuCtxSynchronize() { return SUCCESS; }

Status cuMemAlloc_v2(void** memory, size_t bytes) {
    const std::lock_guard lock(device);
    return bytes <= MEMORY_BYTES && (*memory = allocate(bytes)) ? SUCCESS : OUT_OF_MEMORY;
}
Status cuMemFree_v2(void* memory) {
    const std::lock_guard lock(device);
    release(memory);
    return SUCCESS;
}
Status cuMemHostAlloc(void** memory, size_t bytes) { return cuMemAlloc_v2(memory, bytes); }
Status cuMemFreeHost(void* memory) { return cuMemFree_v2(memory); }
Status cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes) { return copy(u64(to), to, from, bytes); }
Status cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes) { return copy(u64(from), to, from, bytes); }
Status cuMemsetD8Async(u64 to, u8 value, size_t bytes) {
    const std::lock_guard lock(device);
    memset(global_at(to, bytes, 1), value, bytes);
    return SUCCESS;
}

Status cuStreamCreate(char** stream) { return give(stream, new char); }
Status cuStreamDestroy_v2(char* stream) { return delete stream, SUCCESS; }
Status cuStreamSynchronize() { return SUCCESS; }
Status cuStreamWaitEvent() { return SUCCESS; }

Status cuEventCreate(Event** event) { return give(event, new Event); }
Status cuEventDestroy_v2(Event* event) { return delete event, SUCCESS; }
Status cuEventRecord(Event* event) { return give(event, Event::clock::now()); }
Status cuEventQuery() { return SUCCESS; }
Status cuEventSynchronize() { return SUCCESS; }
Status cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
    return give(milliseconds, std::chrono::duration<float, std::milli>(*end - *start).count());
}

// The image is a shared object, which ends with its section headers.
Status cuModuleLoadData(Module** module, const Elf64_Ehdr* image) {
    std::string path = std::filesystem::temp_directory_path() / "simulated-kernel-XXXXXX";
    const int file = mkstemp(path.data());
    const ssize_t bytes = image->e_shoff + image->e_shnum * image->e_shentsize;
    void* const library = write(file, image, bytes) == bytes ? dlopen(path.c_str(), RTLD_NOW) : nullptr;
    close(file);
    unlink(path.c_str());
    return library ? give(module, new Module{library}) : INVALID_IMAGE;
}
Status cuModuleUnload(Module* module) {
    dlclose(module->library);
    return delete module, SUCCESS;
}
Status cuModuleGetFunction(Module** function, Module* module, const char* name) {
    module->kernel = name;
    module->run = (void (*)(void**))dlsym(module->library, ("run_" + module->kernel).c_str());
    return module->run ? give(function, module) : NOT_FOUND;
}
// Only the size of the stack is asked for, and a simulated kernel has no registers to run out of.
Status cuFuncGetAttribute(int* value, int, Module*) { return give(value, 0); }
Status cuFuncSetAttribute(Module* function, int, int shared_bytes) {
    return shared_bytes <= most_shared_bytes() ? give(&function->shared_bytes, shared_bytes) : INVALID_VALUE;
}

Status cuLaunchKernel(Module* function, u32 groups_x, u32 groups_y, u32 groups_z, u32 x, u32 y, u32 z,
                      u32 shared_bytes, void*, void** parameters) {
    if (groups_x == 0 || x == 0 || x > MOST_THREADS || shared_bytes > function->shared_bytes) return INVALID_VALUE;
    if (groups_z * y * z != 1) fail("only flat groups in a flat grid are simulated");
    const std::lock_guard lock(device);
    group_count = {groups_x, groups_y, groups_z};
    group_size = {x, y, z};
    launch(function->kernel.c_str(), function->run, parameters, shared_bytes);
    return SUCCESS;
}

}  // extern "C"
