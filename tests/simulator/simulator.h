// What the simulator's files share: a group's threads, the PTX instructions that they run, and the memory that they
// access.
#pragma once
#include <bit>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "interface.h"

namespace simulator {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = unsigned long long;

constexpr int WARP = 32, WARPGROUP = 128, MAX_THREADS = 1024;
// The byte that fills memory which must not be read. It forms a NaN in every floating-point type.
constexpr u8 POISON = 0xff;

struct Thread;
// The threads that execute one instruction together: a single thread, a warp or a warpgroup.
using Members = std::span<Thread>;

// The definition of a family of instructions, named as in the PTX manual.
struct Opcode {
    // A regular expression for the opcode.
    const char* pattern;
    int width;
    int min_arch;
    void (*run)(Members);
};
extern const std::vector<Opcode> SCALAR_OPCODES, COPY_OPCODES, MATRIX_OPCODES, BARRIER_OPCODES;

struct Operand {
    enum { LITERAL, INPUT, OUTPUT, LOCAL } kind = LITERAL;
    int index = 0, bytes = 8;
    // A literal's value, or an address's displacement.
    u64 constant = 0;
};

struct Instruction {
    std::string opcode;
    // The opcode, split at its dots.
    std::vector<std::string> words;
    // Each entry is one operand, or all the operands within a pair of brackets or braces.
    std::vector<std::vector<Operand>> operands;
    const Opcode* definition = nullptr;
    // The instruction is skipped if the predicate `guard` equals `skipped_if`.
    Operand guard = {.constant = 1};
    bool skipped_if = false;
    // The index of a branch's target.
    size_t target = 0;

    bool has(std::string_view word) const;
};

// Asynchronous operations in flight, in the groups that commit_group forms.
template <class Work> struct CommitGroups {
    std::vector<Work> open;
    std::deque<std::vector<Work>> committed;

    void commit() { committed.emplace_back().swap(open); }
    bool empty() const {
        for (const auto& group : committed) {
            if (!group.empty()) return false;
        }
        return open.empty();
    }
    void finish_all_but(size_t pending) {
        for (; committed.size() > pending; committed.pop_front()) {
            for (Work& work : committed.front()) work.finish();
        }
    }
};

struct Thread {
    enum { READY, CONVERGING, BLOCKED, DONE } state;
    int id;
    void* stack_pointer;
    const Instruction* at;
    const u64* arguments;
    // The registers that an `asm` statement declares.
    u64 locals[8];

    void* place(const Operand& operand);
    u64 get(const Operand& operand);
    u64 get(int operand, int part = 0) { return get(at->operands.at(operand).at(part)); }
    float get_float(int operand) { return std::bit_cast<float>(u32(get(operand))); }
    void set(int operand, int part, u64 bits);
    void set(u64 bits) { set(0, 0, bits); }
    void set_float(float value) { set(std::bit_cast<u32>(value)); }
};

template <void run(Thread&)> void per_thread(Members members) { run(members[0]); }
inline void nothing(Members) {}

// threads.cpp
[[noreturn]] __attribute__((format(printf, 1, 2))) void fail(const char* format, ...);
void launch(const char* name, void (*kernel)(void**), void** parameters, u32 shared_bytes);
Thread& current_thread();
// Suspends the thread until its whole warp or warpgroup has reached the current instruction and executed it.
void converge();
// Lets other threads run until some thread calls `unblock_all`.
void block();
void unblock_all();
int live_threads();

// memory.cpp
void* allocate(size_t bytes);
void release(void* memory);
size_t allocated_bytes();
void reset_shared(u32 bytes);
void check_shared_margin();
// These translate an address, and check its bounds and alignment.
u8* global_at(u64 address, size_t bytes, size_t alignment);
u8* shared_at(u64 address, size_t bytes, size_t alignment);
// Applies the swizzle of TMA and wgmma, which permutes the 16-byte pieces within each row of `row_bytes`.
inline u32 swizzled(u32 address, u32 row_bytes) { return address ^ (address >> 7 & (row_bytes / 16 - 1)) << 4; }

// At the end of a group, these check that none of its operations is still in flight, and reset their state.
void end_barriers(), end_copies(), end_matrix_work();

// barriers.cpp
struct TmaCopy {
    u32 to, row_bytes;
    std::vector<u8> bytes;
};
// The copy's data arrives only when a thread waits on the mbarrier.
void complete_at_wait(u32 mbarrier, TmaCopy copy);

// driver.cpp
// The simulated compute capability, such as 90 for 9.0.
int arch();
// Must be held to use the device or its streams.
extern std::mutex device;

enum Status { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_IMAGE = 200, NOT_FOUND = 500 };

template <class T, class Value> Status give(T* to, Value value) {
    *to = value;
    return SUCCESS;
}

// streams.cpp
Status enqueue(u64 stream, std::function<void()> command);
// Fails if the thread is capturing a graph and has not relaxed its capture mode, which `call` requires.
void check_beside_capture(const char* call);

}  // namespace simulator
