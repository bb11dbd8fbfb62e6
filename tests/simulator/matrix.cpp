// The tensor cores: mma.sync, wgmma, ldmatrix and stmatrix. The fragment layouts are those of the PTX manual, in whose
// terms a lane is 4·groupID + threadID_in_group.
#include <cmath>
#include <cstdio>

#include "simulator.h"

namespace simulator {
namespace {

enum Type { F16, BF16, TF32, F32, F64, S8, U8, S32 };
constexpr const char* TYPE_NAMES[] = {"f16", "bf16", "tf32", "f32", "f64", "s8", "u8", "s32"};
constexpr int TYPE_BYTES[] = {2, 2, 4, 4, 8, 1, 1, 4};

double decode(Type type, u64 bits) {
    switch (type) {
        case F16: return float(std::bit_cast<_Float16>(u16(bits)));
        case BF16: return std::bit_cast<float>(u32(bits << 16));
        case TF32: return std::bit_cast<float>(u32(bits & ~0x1fff));
        case F32: return std::bit_cast<float>(u32(bits));
        case F64: return std::bit_cast<double>(bits);
        case S8: return int8_t(bits);
        case U8: return u8(bits);
        default: return int(bits);
    }
}

// Tensor cores round single-precision accumulators towards zero.
u64 encode(Type type, double sum) {
    if (type == F64) return std::bit_cast<u64>(sum);
    if (type == S32) return int64_t(sum);
    const float nearest = sum;
    return std::bit_cast<u32>(nearest) - (std::isfinite(nearest) && std::fabs(nearest) > std::fabs(sum));
}

struct Shape {
    int m, n, k;
    Type sum, a, b;

    explicit Shape(const Instruction& instruction) {
        std::vector<Type> types;
        for (const std::string& word : instruction.words) {
            if (word[0] == 'm' && isdigit(word[1])) sscanf(word.c_str(), "m%dn%dk%d", &m, &n, &k);
            for (size_t type = 0; type < std::size(TYPE_NAMES); ++type) {
                if (word == TYPE_NAMES[type]) types.push_back(Type(type));
            }
        }
        sum = types[0], a = types[1], b = types[2];
    }
};

// The rows of A or the columns of B, each of k elements.
using Factor = std::vector<double>;

// Gathers a factor from its fragments. Consecutive registers step down `blocks` blocks of eight rows, and then along
// the depth. Each warp has its own rows.
Factor from_registers(Members members, int operand, Type type, int blocks, int k) {
    const int per_register = std::max(4 / TYPE_BYTES[type], 1), registers = blocks * k / 4 / per_register;
    if (int(members[0].at->operands[operand].size()) != registers) fail("a factor needs %d registers", registers);
    Factor factor(members.size() / 4 * blocks * k);
    for (size_t id = 0; id < members.size(); ++id) {
        for (int r = 0; r < registers; ++r) {
            const int row = (id / WARP * blocks + r % blocks) * 8 + id % WARP / 4;
            const int depth = (r / blocks * 4 + id % 4) * per_register;
            const u64 bits = members[id].get(operand, r);
            for (int i = 0; i < per_register; ++i) {
                factor[row * k + depth + i] = decode(type, bits >> 8 * TYPE_BYTES[type] * i);
            }
        }
    }
    return factor;
}

// The new value of the i-th accumulator of thread `id`.
u64 multiply_add(const Shape& shape, const Factor& a, const Factor& b, int id, int i, u64 before) {
    const int row = id / WARP * 16 + id % WARP / 4 + i / 2 % 2 * 8, column = i / 4 * 8 + id % 4 * 2 + i % 2;
    double sum = decode(shape.sum, before);
    for (int p = 0; p < shape.k; ++p) sum = std::fma(a[row * shape.k + p], b[column * shape.k + p], sum);
    return encode(shape.sum, sum);
}

void mma(Members warp) {
    const Shape shape(*warp[0].at);
    const Factor a = from_registers(warp, 1, shape.a, shape.m / 8, shape.k);
    const Factor b = from_registers(warp, 2, shape.b, 1, shape.k);
    for (int lane = 0; lane < WARP; ++lane) {
        for (int i = 0; i < shape.m * shape.n / WARP; ++i) {
            warp[lane].set(0, i, multiply_add(shape, a, b, lane, i, warp[lane].get(3, i)));
        }
    }
}

void move_matrices(Members warp) {
    const bool loads = warp[0].at->has("ldmatrix"), transposes = warp[0].at->has("trans");
    const int registers = loads ? 0 : 1, matrices = warp[0].at->operands[registers].size();
    u16* rows[WARP];
    for (int row = 0; row < 8 * matrices; ++row) rows[row] = (u16*)shared_at(warp[row].get(1 - registers), 16, 16);
    for (int lane = 0; lane < WARP; ++lane) {
        for (int matrix = 0; matrix < matrices; ++matrix) {
            const auto element = [&](int half) -> u16& {
                const int row = lane / 4, column = lane % 4 * 2 + half;
                return transposes ? rows[8 * matrix + column][row] : rows[8 * matrix + row][column];
            };
            if (loads) {
                warp[lane].set(registers, matrix, u32(element(1)) << 16 | element(0));
            } else {
                const u32 word = warp[lane].get(registers, matrix);
                element(0) = word, element(1) = word >> 16;
            }
        }
    }
}

// A factor in shared memory, as a wgmma matrix descriptor describes it.
struct SharedOperand {
    u64 descriptor;
    bool is_mn_major;
    Type type;
    int rows, k;

    Factor read() const {
        const auto field = [&](int shift) { return u32(descriptor >> shift & 0x3fff) << 4; };
        const u32 start = field(0), leading = field(16), stride = field(32);
        const u32 mode = descriptor >> 62, width = 256 >> mode, bytes = TYPE_BYTES[type];
        if (mode == 0 || (descriptor >> 49 & 7) != 0) fail("only swizzles with no base offset are simulated");
        Factor factor(rows * k);
        for (int row = 0; row < rows; ++row) {
            for (int p = 0; p < k; ++p) {
                const u32 offset = is_mn_major
                    ? row * bytes % width + row * bytes / width * leading + p % 8 * width + p / 8 * stride
                    : row % 8 * width + row / 8 * stride + p * bytes;
                u32 bits = 0;
                memcpy(&bits, shared_at(swizzled(start + offset, width), bytes, 1), bytes);
                factor[row * k + p] = decode(type, bits);
            }
        }
        return factor;
    }
};

// A wgmma in flight. Its accumulators change only at wgmma.wait_group, and its factors must not change before then.
struct Wgmma {
    Shape shape;
    bool accumulates;
    Factor a, b;
    std::vector<std::pair<SharedOperand, Factor>> sources;
    std::vector<u32*> accumulators;

    void finish() {
        for (const auto& [source, at_start] : sources) {
            if (memcmp(source.read().data(), at_start.data(), at_start.size() * sizeof(double)) != 0) {
                fail("a factor in shared memory changed while a wgmma was in flight");
            }
        }
        const int per_member = shape.n / 2;
        for (size_t at = 0; at < accumulators.size(); ++at) {
            u32& accumulator = *accumulators[at];
            accumulator = multiply_add(shape, a, b, at / per_member, at % per_member, accumulates ? accumulator : 0);
        }
    }
};

struct Warpgroup {
    CommitGroups<Wgmma> in_flight;
    bool has_fenced = false;
} warpgroups[MAX_THREADS / WARPGROUP];

Warpgroup& state_of(Members members) { return warpgroups[members[0].id / WARPGROUP]; }

void start_wgmma(Members members) {
    if (!state_of(members).has_fenced) fail("no wgmma.fence precedes it");
    const auto& operands = members[0].at->operands;
    const auto uniform = [&](size_t operand) {
        for (Thread& t : members) {
            if (t.get(operand) != members[0].get(operand)) fail("operand %zu differs between threads", operand);
        }
        return members[0].get(operand);
    };
    Wgmma wgmma = {Shape(*members[0].at), uniform(3) != 0};
    const Shape& shape = wgmma.shape;
    if (int(operands[0].size()) != shape.n / 2) fail("the accumulators need %d registers", shape.n / 2);
    if (shape.sum == F32 && (uniform(4) != 1 || uniform(5) != 1)) fail("negated factors are not simulated");
    const bool may_transpose = TYPE_BYTES[shape.a] == 2;
    const auto from_descriptor = [&](int operand, size_t transpose, Type type, int rows) {
        const SharedOperand source = {uniform(operand), may_transpose && uniform(transpose), type, rows, shape.k};
        return wgmma.sources.emplace_back(source, source.read()).second;
    };
    const bool has_registers = operands[1].size() > 1;
    wgmma.a = has_registers ? from_registers(members, 1, shape.a, 2, shape.k) : from_descriptor(1, 6, shape.a, shape.m);
    wgmma.b = from_descriptor(2, operands.size() - 1, shape.b, shape.n);
    for (Thread& t : members) {
        for (const Operand& operand : operands[0]) wgmma.accumulators.push_back((u32*)t.place(operand));
    }
    state_of(members).in_flight.open.push_back(std::move(wgmma));
}

void fence(Members members) { state_of(members).has_fenced = true; }
void commit(Members members) { state_of(members).in_flight.commit(); }
void wait_group(Members members) { state_of(members).in_flight.finish_all_but(members[0].get(0)); }

}  // namespace

void end_matrix_work() {
    for (Warpgroup& warpgroup : warpgroups) {
        if (!warpgroup.in_flight.empty()) fail("no thread waited for a wgmma");
        warpgroup.in_flight.committed.clear();
        warpgroup.has_fenced = false;
    }
}

const std::vector<Opcode> MATRIX_OPCODES = {
    {"ldmatrix.sync.aligned.(m8n8.x[124](.trans)?|x[124](.trans)?.m8n8).shared.b16", WARP, 75, move_matrices},
    {"stmatrix.sync.aligned.(m8n8.x[124](.trans)?|x[124](.trans)?.m8n8).shared.b16", WARP, 90, move_matrices},
    {"mma.sync.aligned.m16n8k(8|16).row.col.f32.(f16.f16|bf16.bf16).f32", WARP, 80, mma},
    {"mma.sync.aligned.m16n8k[48].row.col.f32.tf32.tf32.f32", WARP, 80, mma},
    {"mma.sync.aligned.m16n8k(16|32).row.col.s32.[su]8.[su]8.s32", WARP, 80, mma},
    {"mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64", WARP, 80, mma},
    {"mma.sync.aligned.m16n8k(4|8|16).row.col.f64.f64.f64.f64", WARP, 90, mma},
    {"wgmma.mma_async.sync.aligned.m64n[0-9]+(k16.f32.(f16.f16|bf16.bf16)|k8.f32.tf32.tf32|k32.s32.[su]8.[su]8)",
     WARPGROUP, 90, start_wgmma},
    {"wgmma.fence.sync.aligned", WARPGROUP, 90, fence},
    {"wgmma.commit_group.sync.aligned", WARPGROUP, 90, commit},
    {"wgmma.wait_group.sync.aligned", WARPGROUP, 90, wait_group},
};

}  // namespace simulator
