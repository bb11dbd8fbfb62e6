// A group's threads, the instructions that they run, and the memory that they reach.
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
// Fills what must not be read. It makes a NaN of every float type.
constexpr u8 POISON = 0xff;

struct Thread;
// The threads that run an instruction together.
using Team = std::span<Thread>;

// An instruction as the PTX manual names it.
struct Form {
    // A regular expression for the opcode.
    const char* pattern;
    int team_size;
    int least_arch;
    void (*run)(Team);
};
extern const std::vector<Form> SCALAR_FORMS, COPY_FORMS, MATRIX_FORMS, BARRIER_FORMS;

struct Operand {
    enum { LITERAL, INPUT, OUTPUT, LOCAL } kind = LITERAL;
    int index = 0, bytes = 8;
    // A literal's value, or an address's displacement.
    u64 constant = 0;
};

struct Instruction {
    std::string opcode;
    // The opcode, cut at its dots.
    std::vector<std::string> words;
    // Each is one operand, or all those in a pair of brackets.
    std::vector<std::vector<Operand>> operands;
    const Form* form = nullptr;
    // It runs if this predicate is not `skipped_if`.
    Operand guard = {.constant = 1};
    bool skipped_if = false;
    // Where a branch goes.
    size_t target = 0;

    bool has(std::string_view word) const;
};

// Asynchronous work, in the batches that commit_group makes.
template <class Work> struct Batches {
    std::vector<Work> open;
    std::deque<std::vector<Work>> committed;

    void commit() { committed.emplace_back().swap(open); }
    bool empty() const {
        for (const auto& batch : committed) {
            if (!batch.empty()) return false;
        }
        return open.empty();
    }
    void finish_all_but(size_t newest) {
        for (; committed.size() > newest; committed.pop_front()) {
            for (Work& work : committed.front()) work.finish();
        }
    }
};

struct Thread {
    enum { READY, MEETING, BLOCKED, DONE } state;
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

template <void run(Thread&)> void alone(Team team) { run(team[0]); }
inline void nothing(Team) {}

// threads.cpp
[[noreturn]] __attribute__((format(printf, 1, 2))) void fail(const char* format, ...);
void launch(const char* name, void (*kernel)(void**), void** parameters, u32 shared_bytes);
Thread& current_thread();
// Returns when the team has met and run the current instruction.
void meet();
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
// These check the bounds and the alignment.
u8* global_at(u64 address, size_t bytes, size_t alignment);
u8* shared_at(u64 address, size_t bytes, size_t alignment);
// A shared address, with its 16-byte pieces permuted within rows of `row_bytes`.
inline u32 swizzled(u32 address, u32 row_bytes) { return address ^ (address >> 7 & (row_bytes / 16 - 1)) << 4; }

// Each unit checks at a group's end that nothing is in flight, and forgets the group.
void end_barriers(), end_copies(), end_matrix_work();

// barriers.cpp
struct BulkCopy {
    u32 to, row_bytes;
    std::vector<u8> bytes;
};
// The copy lands when a thread waits for the mbarrier.
void land_at_wait(u32 mbarrier, BulkCopy copy);

// driver.cpp: as 90 for compute capability 9.0.
int arch();
// Held by whatever uses the device or its streams.
extern std::mutex device;

enum Status { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_IMAGE = 200, NOT_FOUND = 500 };

template <class T, class Value> Status give(T* to, Value value) {
    *to = value;
    return SUCCESS;
}

// streams.cpp
Status enqueue(u64 stream, std::function<void()> command);
// For a call that a thread must relax its capture mode for.
void check_beside_capture(const char* call);

}  // namespace simulator
