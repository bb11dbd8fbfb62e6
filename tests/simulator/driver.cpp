// The functions of libcuda that manymat calls, except those for streams and events, which are in streams.cpp.
#include <dlfcn.h>
#include <elf.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "simulator.h"

using namespace simulator;

std::mutex simulator::device;

// With SIMULATED_CARD=h100 the device describes itself as an H100 SXM does, so that it gets the same plans.
static bool is_h100() {
    static const char* const card = getenv("SIMULATED_CARD");
    if (card && strcmp(card, "h100") != 0) fail("SIMULATED_CARD is %s, but only h100 is simulated", card);
    return card;
}

int simulator::arch() {
    static const char* const chosen = getenv("SIMULATED_ARCH");
    return chosen && !is_h100() ? atoi(chosen) : 90;
}

namespace {

enum Attribute {
    THREADS = 1,
    WARP_SIZE = 10,
    MULTIPROCESSORS = 16,
    WATCHDOG = 17,
    L2_BYTES = 38,
    THREADS_PER_SM = 39,
    MAJOR = 75,
    MINOR = 76,
    SHARED_BYTES_PER_SM = 81,
    REGISTERS_PER_SM = 82,
    SINGLE_TO_DOUBLE_RATIO = 87,
    SHARED_BYTES = 97,
    BLOCKS_PER_SM = 106,
    POOLS = 115,
};

constexpr int DRIVER_VERSION = 13000;

// Memory is committed only when it is touched, so the device may have more than the host.
size_t memory_bytes() {
    static const char* const mib = getenv("SIMULATED_MIB");
    return size_t(mib ? atoi(mib) : is_h100() ? 81079 : 16 << 10) << 20;
}

// The default device has few multiprocessors, so that small problems take several waves.
int multiprocessors() { return is_h100() ? 132 : 4; }

// The A100's and the H100's architectures have larger multiprocessors than the others, and fast doubles.
bool is_data_centre() { return arch() == 80 || (arch() >= 90 && arch() < 110); }

int max_shared_bytes() { return (arch() >= 90 && arch() < 120 ? 227 : arch() == 80 ? 163 : arch() > 80 ? 99 : 64) << 10; }

struct Module {
    void* library;
    std::string kernel;
    void (*run)(void**);
    const int* parameter_sizes;
    u32 shared_bytes = 48 << 10;
};

Status copy(u64 on_device, void* to, const void* from, size_t bytes, u64 stream) {
    return enqueue(stream, [=] {
        global_at(on_device, bytes, 1);
        memcpy(to, from, bytes);
    });
}

}  // namespace

extern "C" {

Status cuInit() { return SUCCESS; }
Status cuDriverGetVersion(int* version) { return give(version, DRIVER_VERSION); }
Status cuGetErrorName(Status status, const char** name) {
    switch (status) {
        case SUCCESS: return give(name, "CUDA_SUCCESS");
        case INVALID_VALUE: return give(name, "CUDA_ERROR_INVALID_VALUE");
        case OUT_OF_MEMORY: return give(name, "CUDA_ERROR_OUT_OF_MEMORY");
        case INVALID_IMAGE: return give(name, "CUDA_ERROR_INVALID_IMAGE");
        case NOT_FOUND: return give(name, "CUDA_ERROR_NOT_FOUND");
    }
    return INVALID_VALUE;
}
Status cuDeviceGetCount(int* count) { return give(count, 1); }
Status cuDeviceGet(int* handle, int ordinal) { return give(handle, ordinal); }
Status cuDeviceTotalMem_v2(size_t* bytes) { return give(bytes, memory_bytes()); }

// The revision keeps a cache from serving kernels that another build of the simulator compiled. A real card's name
// has no revision, so run it with MANYMAT_CACHE_DIR empty.
Status cuDeviceGetName(char* name, int length) {
    if (is_h100()) return snprintf(name, length, "NVIDIA H100 80GB HBM3"), SUCCESS;
    snprintf(name, length, "Simulated %s (%s)", arch() >= 90 ? "H100" : arch() == 80 ? "A100" : "GPU", REVISION);
    return SUCCESS;
}

Status cuDeviceGetAttribute(int* value, Attribute attribute) {
    switch (attribute) {
        case THREADS: return give(value, MAX_THREADS);
        case WARP_SIZE: return give(value, WARP);
        case MULTIPROCESSORS: return give(value, multiprocessors());
        case WATCHDOG: return give(value, !is_data_centre());
        case MAJOR: return give(value, arch() / 10);
        case MINOR: return give(value, arch() % 10);
        case POOLS: return give(value, false);
        case SHARED_BYTES: return give(value, max_shared_bytes());
        case SHARED_BYTES_PER_SM: return give(value, max_shared_bytes() + (arch() >= 80 ? 1 << 10 : 0));
        case REGISTERS_PER_SM: return give(value, 64 << 10);
        case THREADS_PER_SM: return give(value, is_data_centre() ? 2048 : arch() > 80 ? 1536 : 1024);
        case BLOCKS_PER_SM: return give(value, is_data_centre() ? 32 : arch() >= 89 ? 24 : 16);
        case SINGLE_TO_DOUBLE_RATIO: return give(value, is_data_centre() ? 2 : arch() > 80 ? 64 : 32);
        case L2_BYTES: return give(value, (arch() >= 90 ? 50 : arch() == 80 ? 40 : 4) << 20);
    }
    fail("device attribute %d is not simulated", attribute);
}

Status cuMemAlloc_v2(void** memory, size_t bytes) {
    check_beside_capture(__func__);
    const std::lock_guard lock(device);
    return bytes <= memory_bytes() - allocated_bytes() && (*memory = allocate(bytes)) ? SUCCESS : OUT_OF_MEMORY;
}
Status cuMemFree_v2(void* memory) {
    check_beside_capture(__func__);
    const std::lock_guard lock(device);
    release(memory);
    return SUCCESS;
}
Status cuMemHostAlloc(void** memory, size_t bytes) { return cuMemAlloc_v2(memory, bytes); }
Status cuMemFreeHost(void* memory) { return cuMemFree_v2(memory); }
Status cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, u64 stream) {
    return copy(u64(to), to, from, bytes, stream);
}
Status cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, u64 stream) {
    return copy(u64(from), to, from, bytes, stream);
}
Status cuMemsetD8Async(u64 to, u8 value, size_t bytes, u64 stream) {
    return enqueue(stream, [=] { memset(global_at(to, bytes, 1), value, bytes); });
}

// The image is a shared object. Its length is not given, but it ends with its section headers.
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
    if (!module->run) return NOT_FOUND;
    module->parameter_sizes = ((const int* (*)())dlsym(module->library, ("sizes_" + module->kernel).c_str()))();
    return give(function, module);
}
// manymat asks only for the stack size, to detect spills. A simulated kernel never spills.
Status cuFuncGetAttribute(int* value, int, Module*) { return give(value, 0); }
Status cuFuncSetAttribute(Module* function, int, int shared_bytes) {
    return shared_bytes <= max_shared_bytes() ? give(&function->shared_bytes, shared_bytes) : INVALID_VALUE;
}

Status cuLaunchKernel(Module* function, u32 groups_x, u32 groups_y, u32 groups_z, u32 x, u32 y, u32 z,
                      u32 shared_bytes, u64 stream, void** parameters) {
    if (groups_x == 0 || x == 0 || x > MAX_THREADS || shared_bytes > function->shared_bytes) return INVALID_VALUE;
    if (groups_z * y * z != 1) fail("only flat groups in a flat grid are simulated");
    std::vector<std::string> values;
    for (const int* size = function->parameter_sizes; *size; ++size) values.emplace_back((char*)*parameters++, *size);
    return enqueue(stream, [=]() mutable {
        std::vector<void*> addresses;
        for (auto& value : values) addresses.push_back(value.data());
        group_count = {groups_x, groups_y, groups_z};
        group_size = {x, y, z};
        launch(function->kernel.c_str(), function->run, addresses.data(), shared_bytes);
    });
}

struct LaunchConfig {
    u32 groups_x, groups_y, groups_z, x, y, z, shared_bytes;
    u64 stream;
};

// Kernels never overlap here, so the attributes do not matter.
Status cuLaunchKernelEx(const LaunchConfig* it, Module* function, void** parameters) {
    return cuLaunchKernel(function, it->groups_x, it->groups_y, it->groups_z, it->x, it->y, it->z, it->shared_bytes,
                          it->stream, parameters);
}

}  // extern "C"
