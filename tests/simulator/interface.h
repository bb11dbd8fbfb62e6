// The interface between a compiled kernel and the simulator. It includes no headers, so that kernels compile quickly.
#pragma once

#pragma GCC visibility push(default)
namespace simulator {

struct Dimensions {
    unsigned x, y, z;
};

// One `asm` statement, which is parsed when it is first reached.
struct Statement {
    const char* text;
    // The constraints of its operands, separated by commas.
    const char* constraints;
    const struct Program* parsed;
};

// `arguments` has the address of each output, then the bits of each input.
void execute(Statement& statement, const unsigned long long* arguments);

extern Dimensions thread_index, group_index, group_size, group_count;
extern unsigned char* shared_window;

// CUDA keeps the first KiB of a group's shared addresses for itself.
constexpr unsigned DYNAMIC_SHARED_START = 1024;

}  // namespace simulator
#pragma GCC visibility pop
