// Runs a launch's groups one after another, with their threads as fibers.
//
// Warps are scheduled in a seeded random order, and each runs until it blocks, so a missing barrier changes results.
#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <utility>

#include "simulator.h"

// Saves x86-64's callee-saved registers and the stack pointer, and restores those of another fiber.
extern "C" void switch_stack(void** save, void* restore);
asm(R"(.text
switch_stack:
    push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx
    ret)");

namespace simulator {

Dimensions thread_index, group_index, group_size, group_count;

namespace {

constexpr int SAVED_REGISTERS = 6;
// This is not a power of two, so that the tops of the stacks fall in different cache sets.
constexpr size_t STACK_BYTES = (256 << 10) + 1088;

struct {
    const char* name;
    void (*kernel)(void**);
    void** parameters;
} running;
std::vector<Thread> threads;
Thread* current;
int live;
void* scheduler;
std::minstd_rand order;

void suspend(decltype(Thread::state) state) {
    current->state = state;
    switch_stack(&current->stack_pointer, scheduler);
}

void thread_main() {
    running.kernel(running.parameters);
    --live;
    // A barrier may have been waiting for this thread alone.
    unblock_all();
    suspend(Thread::DONE);
}

void start(int id) {
    static char* const stacks = (char*)mmap(nullptr, MAX_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    void** const return_address = (void**)(stacks + (id + 1) * STACK_BYTES) - 2;
    *return_address = (void*)thread_main;
    threads[id] = {.state = Thread::READY, .id = id, .stack_pointer = return_address - SAVED_REGISTERS};
}

Members members_of(int id, int size) {
    const size_t first = id / size * size;
    return Members(threads).subspan(first, std::min<size_t>(size, threads.size() - first));
}

// Executes the instruction at which `thread` waits, or returns false if some of its warp or warpgroup have not arrived.
bool run_collective(Thread& thread) {
    const Opcode& definition = *thread.at->definition;
    const Members members = members_of(thread.id, definition.width);
    int present = 0;
    for (const Thread& other : members) {
        if (other.state == Thread::DONE) continue;
        if (other.state != Thread::CONVERGING || other.at != thread.at) return false;
        ++present;
    }
    current = &thread;
    if (present < definition.width && thread.at->has("aligned")) fail("only %d threads take part", present);
    definition.run(members);
    for (Thread& other : members) {
        if (other.state == Thread::CONVERGING) other.state = Thread::READY;
    }
    return true;
}

bool unblocked;

// Runs a warp until it blocks, and returns whether it made any progress.
bool run_warp(Members warp) {
    for (bool progressed = false;; progressed = true) {
        bool ran = false;
        const size_t first = order();
        for (size_t lane = 0; lane < warp.size(); ++lane) {
            current = &warp[(first + lane) % warp.size()];
            if (current->state != Thread::READY) continue;
            thread_index.x = current->id;
            switch_stack(&scheduler, current->stack_pointer);
            ran = true;
        }
        const auto waiting = std::ranges::find(warp, Thread::CONVERGING, &Thread::state);
        if (waiting == warp.end() || !run_collective(*waiting)) return progressed || ran;
    }
}

[[noreturn]] void report_deadlock() {
    const Instruction* last = nullptr;
    for (const Thread& thread : threads) {
        const Instruction* at = thread.state == Thread::DONE ? nullptr : thread.at;
        if (thread.id == 0 || at != last) {
            fprintf(stderr, "from thread %d: %s\n", thread.id, at ? at->opcode.c_str() : "returned");
        }
        last = at;
    }
    current = nullptr;
    fail("deadlock, or threads that must run an instruction together have diverged");
}

void run_group() {
    live = threads.size();
    for (int id = 0; id < live; ++id) start(id);
    std::vector<int> warps((live + WARP - 1) / WARP);
    std::iota(warps.begin(), warps.end(), 0);
    while (live > 0) {
        std::ranges::shuffle(warps, order);
        if (std::ranges::none_of(warps, [](int warp) { return run_warp(members_of(warp * WARP, WARP)); })) {
            if (!std::exchange(unblocked, false)) report_deadlock();
            for (Thread& thread : threads) {
                if (thread.state == Thread::BLOCKED) thread.state = Thread::READY;
            }
        }
    }
    current = nullptr;
    end_barriers(), end_copies(), end_matrix_work();
    check_shared_margin();
}

void report_signal(int signal, siginfo_t* info, void*) {
    if (signal == SIGSEGV) fail("an access at %p is out of bounds", info->si_addr);
    fail("a false assumption, or a division by zero");
}

}  // namespace

Thread& current_thread() { return *current; }
int live_threads() { return live; }
void converge() { suspend(Thread::CONVERGING); }
void block() { suspend(Thread::BLOCKED); }
void unblock_all() { unblocked = true; }

void fail(const char* format, ...) {
    fprintf(stderr, "CUDA simulator");
    if (running.name) fprintf(stderr, ", %s, group %u", running.name, group_index.x);
    if (current) fprintf(stderr, ", thread %d", current->id);
    if (current && current->at) fprintf(stderr, ", %s", current->at->opcode.c_str());
    fprintf(stderr, ": ");
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "\n");
    abort();
}

void launch(const char* name, void (*kernel)(void**), void** parameters, u32 shared_bytes) {
    struct sigaction report = {}, before[NSIG];
    report.sa_sigaction = report_signal;
    report.sa_flags = SA_SIGINFO;
    const auto signals = {SIGSEGV, SIGILL, SIGFPE};
    for (int signal : signals) sigaction(signal, &report, &before[signal]);
    running = {name, kernel, parameters};
    threads.resize(group_size.x);
    order.seed();
    for (group_index.y = 0; group_index.y < group_count.y; ++group_index.y) {
        for (group_index.x = 0; group_index.x < group_count.x; ++group_index.x) {
            reset_shared(shared_bytes);
            run_group();
        }
    }
    running = {};
    for (int signal : signals) sigaction(signal, &before[signal], nullptr);
}

}  // namespace simulator
