// Global and shared memory. Both are surrounded by guard pages, which catch stray accesses by ordinary C++ loads and
// stores.
#include <sys/mman.h>

#include <algorithm>
#include <map>

#include "simulator.h"

namespace simulator {
namespace {

constexpr size_t PAGE = 4096, GUARD = 1 << 20, ALLOCATION_ALIGNMENT = 256;

std::map<u64, size_t, std::greater<>> allocations;
size_t total_bytes;
u32 shared_end;

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

u8* reserve(size_t bytes) {
    void* pages = mmap(nullptr, bytes + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? nullptr : (u8*)pages + GUARD;
}

void check_alignment(u64 address, size_t alignment) {
    if (address % alignment != 0) fail("address %#llx is not a multiple of %zu", address, alignment);
}

}  // namespace

u8* shared_window = reserve(GUARD);

void* allocate(size_t bytes) {
    const size_t whole = round_up(bytes, PAGE);
    u8* const pages = reserve(whole);
    if (!pages || mprotect(pages, whole, PROT_READ | PROT_WRITE) != 0) return nullptr;
    u8* const memory = pages + whole - round_up(bytes, ALLOCATION_ALIGNMENT);
    memset(pages, POISON, std::min(whole, 64 * GUARD));
    allocations[u64(memory)] = bytes;
    total_bytes += bytes;
    return memory;
}

void release(void* memory) {
    const size_t bytes = allocations.extract(u64(memory)).mapped();
    total_bytes -= bytes;
    munmap((u8*)(u64(memory) / PAGE * PAGE) - GUARD, round_up(bytes, PAGE) + 2 * GUARD);
}

size_t allocated_bytes() { return total_bytes; }

void reset_shared(u32 bytes) {
    const size_t whole = round_up(DYNAMIC_SHARED_START + bytes, PAGE);
    if (whole != round_up(shared_end, PAGE)) {
        mprotect(shared_window, GUARD, PROT_NONE);
        mprotect(shared_window, whole, PROT_READ | PROT_WRITE);
    }
    shared_end = DYNAMIC_SHARED_START + bytes;
    memset(shared_window, POISON, whole);
}

void check_shared_margin() {
    for (auto [from, to] : {std::pair<u32, u32>(0, DYNAMIC_SHARED_START), {shared_end, round_up(shared_end, PAGE)}}) {
        for (u32 at = from; at < to; ++at) {
            if (shared_window[at] != POISON) fail("shared address %u was written, and is out of bounds", at);
        }
    }
}

u8* global_at(u64 address, size_t bytes, size_t alignment) {
    check_alignment(address, alignment);
    const auto owner = allocations.lower_bound(address);
    if (bytes > 0 && (owner == allocations.end() || address + bytes > owner->first + owner->second)) {
        fail("%zu bytes at global address %#llx are out of bounds", bytes, address);
    }
    return (u8*)address;
}

u8* shared_at(u64 address, size_t bytes, size_t alignment) {
    check_alignment(address, alignment);
    if (address < DYNAMIC_SHARED_START || address + bytes > shared_end) {
        fail("%zu bytes at shared address %llu are outside %u to %u", bytes, address, DYNAMIC_SHARED_START, shared_end);
    }
    return shared_window + address;
}

// Kernels are compiled with -fsanitize=alignment, which calls this.
struct Mismatch {
    const char* file;
    u32 line, column;
    struct {
        u16 kind, width;
        char name[];
    }* type;
};
extern "C" void __ubsan_handle_type_mismatch_v1(const Mismatch* mismatch, void* address) {
    fail("a %s at %p is misaligned", mismatch->type->name, address);
}

}  // namespace simulator
