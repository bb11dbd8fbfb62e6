// Arithmetic, conversions and shuffles.
#include <algorithm>
#include <chrono>
#include <cmath>

#include "simulator.h"

namespace simulator {
namespace {

constexpr u16 HALF_NAN = 0x7fff;

u16 narrowed(const Instruction& instruction, float value) {
    if (std::isnan(value)) return HALF_NAN;
    if (instruction.words[2][0] == 'f') return std::bit_cast<u16>(_Float16(value));
    const u32 bits = std::bit_cast<u32>(value), kept = bits >> 16, lost = bits & 0xffff;
    return kept + (lost > 0x8000 || (lost == 0x8000 && kept % 2 == 1));
}

void narrow(Thread& t) { t.set(narrowed(*t.at, t.get_float(1))); }
void narrow_pair(Thread& t) { t.set(u32(narrowed(*t.at, t.get_float(1))) << 16 | narrowed(*t.at, t.get_float(2))); }
void widen(Thread& t) { t.set_float(std::bit_cast<_Float16>(u16(t.get(1)))); }
void to_tf32(Thread& t) { t.set((t.get(1) + (std::isfinite(t.get_float(1)) ? 0x1000 : 0)) & ~0x1fff); }

void to_byte(Thread& t) {
    const float value = t.at->has("rni") ? std::rint(t.get_float(1)) : t.get_float(1);
    const float minimum = t.at->has("s8") ? INT8_MIN : 0;
    t.set(std::isnan(value) ? 0 : int(std::clamp(value, minimum, minimum + UINT8_MAX)));
}

void min_or_max(Thread& t) {
    const float a = t.get_float(1), b = t.get_float(2);
    t.set_float(std::isunordered(a, b) ? NAN : t.at->has("min") ? std::min(a, b) : std::max(a, b));
}

void power_of_two(Thread& t) {
    const float power = std::exp2(t.get_float(1));
    t.set_float(std::fpclassify(power) == FP_SUBNORMAL ? 0 : power);
}

// The result has the largest error that the manual allows: the last bit of a float, or the whole lower word of a
// double.
void approximate_reciprocal(Thread& t) {
    const auto of = [&](double x) { return 1 / (t.at->has("rsqrt") ? std::sqrt(x) : x); };
    if (t.at->has("f64")) return t.set(std::bit_cast<u64>(of(std::bit_cast<double>(t.get(1) >> 32 << 32))) >> 32 << 32);
    const float exact = of(t.get_float(1));
    t.set_float(std::isnormal(exact) ? std::nextafter(exact, 0.f) : exact);
}

void dp4a(Thread& t) {
    const auto byte = [&](int operand, int index) {
        const u8 bits = t.get(operand) >> 8 * index;
        return t.at->words[operand] == "s32" ? int(int8_t(bits)) : int(bits);
    };
    u32 sum = t.get(3);
    for (int index = 0; index < 4; ++index) sum += byte(1, index) * byte(2, index);
    t.set(sum);
}

void permute_bytes(Thread& t) {
    const u64 bytes = t.get(2) << 32 | u32(t.get(1));
    u32 result = 0;
    for (int index = 0; index < 4; ++index) {
        const int selector = t.get(3) >> 4 * index & 15;
        const int8_t byte = bytes >> 8 * (selector & 7);
        result |= u32(u8(selector & 8 ? byte >> 7 : byte)) << 8 * index;
    }
    t.set(result);
}

void compare(Thread& t) { t.set((u32(t.get(1)) == u32(t.get(2))) == t.at->has("eq")); }
void select(Thread& t) { t.set(t.get(t.get(3) ? 1 : 2)); }

// The only register that the kernels move is %globaltimer.
void read_clock(Thread& t) { t.set(std::chrono::steady_clock::now().time_since_epoch().count()); }

void shuffle(Members warp) {
    u32 words[WARP];
    for (size_t lane = 0; lane < WARP; ++lane) {
        words[lane] = lane < warp.size() && warp[lane].state != Thread::DONE ? warp[lane].get(1) : ~0u;
    }
    for (Thread& t : warp) {
        if (t.state == Thread::DONE) continue;
        if (u32(t.get(4)) != ~0u) fail("only whole warps are simulated");
        const int lane = t.id % WARP, b = t.get(2) % WARP, clamp = t.get(3) % WARP, segment = (t.get(3) >> 8) % WARP;
        const int first = lane & segment, last = first | (clamp & ~segment);
        const int from = t.at->words[2][0] == 'b' ? lane ^ b : first | (b & ~segment);
        t.set(words[from <= last ? from : lane]);
    }
}

void vote_any(Members warp) {
    const bool any = std::ranges::any_of(warp, [](Thread& t) { return t.get(1) != 0; });
    for (Thread& t : warp) t.set(any);
}

void warp_minimum(Members warp) {
    u32 minimum = ~0u;
    for (Thread& t : warp) minimum = std::min(minimum, u32(t.get(1)));
    for (Thread& t : warp) t.set(minimum);
}

}  // namespace

const std::vector<Opcode> SCALAR_OPCODES = {
    {"cvt.f32.f16", 1, 0, per_thread<widen>},
    {"cvt.rn.f16.f32", 1, 0, per_thread<narrow>},
    {"cvt.rn.bf16.f32", 1, 80, per_thread<narrow>},
    {"cvt.rn.b?f16x2.f32", 1, 80, per_thread<narrow_pair>},
    {"cvt.rna.tf32.f32", 1, 80, per_thread<to_tf32>},
    {"cvt.r[zn]i(.sat)?.[su]8.f32", 1, 0, per_thread<to_byte>},
    {"(min|max).NaN.f32", 1, 80, per_thread<min_or_max>},
    {"ex2.approx.ftz.f32", 1, 0, per_thread<power_of_two>},
    {"(rcp|rsqrt).approx.ftz.f(32|64)", 1, 0, per_thread<approximate_reciprocal>},
    {"dp4a.[su]32.[su]32", 1, 61, per_thread<dp4a>},
    {"prmt.b32", 1, 0, per_thread<permute_bytes>},
    {"setp.(eq|ne).[bsu]32", 1, 0, per_thread<compare>},
    {"selp.[bsu]32", 1, 0, per_thread<select>},
    {"mov.u64", 1, 0, per_thread<read_clock>},
    {"shfl.sync.(idx|bfly).b32", WARP, 0, shuffle},
    {"vote.sync.any.pred", WARP, 0, vote_any},
    {"redux.sync.min.u32", WARP, 80, warp_minimum},
};

}  // namespace simulator
