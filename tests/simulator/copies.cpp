// Vector stores, cp.async and TMA. An asynchronous copy fills its destination with NaN at once, and delivers the data
// as late as PTX allows, so that a missing wait gives a wrong result.
#include <algorithm>

#include "simulator.h"

namespace simulator {
namespace {

void store(Thread& t) {
    const size_t words = t.at->operands[1].size();
    u32* const to = (u32*)global_at(t.get(0), 4 * words, 4 * words);
    for (size_t word = 0; word < words; ++word) to[word] = t.get(1, word);
}

struct Copy {
    u8 *to, *from;
    size_t bytes, source_bytes;

    void finish() { std::fill(std::copy_n(from, source_bytes, to), to + bytes, 0); }
};
CommitGroups<Copy> copies[MAX_THREADS];

void cp_async(Thread& t) {
    const size_t bytes = t.get(2), source_bytes = t.at->operands.size() > 3 ? t.get(3) : bytes;
    if (source_bytes > bytes) fail("%zu bytes are read for a copy of %zu", source_bytes, bytes);
    u8* const to = shared_at(t.get(0), bytes, bytes);
    const Copy copy = {to, global_at(t.get(1), source_bytes, bytes), bytes, source_bytes};
    memset(copy.to, POISON, bytes);
    copies[t.id].open.push_back(copy);
}
void commit(Thread& t) { copies[t.id].commit(); }
void wait_group(Thread& t) { copies[t.id].finish_all_but(t.get(0)); }
void wait_all(Thread& t) { commit(t), copies[t.id].finish_all_but(0); }

constexpr int MAX_RANK = 5;

// What the simulator keeps in the 128 opaque bytes of a CUtensorMap.
struct TensorMap {
    static constexpr u64 MAGIC = 0x70616d;
    u64 magic, address;
    u64 lengths[MAX_RANK], strides[MAX_RANK];
    u16 box[MAX_RANK], rank, row_bytes;
};
static_assert(sizeof(TensorMap) <= 128);

void tma_load(Thread& t) {
    const TensorMap& map = *(const TensorMap*)t.get(1, 0);
    if (u64(&map) % 64 != 0 || map.magic != TensorMap::MAGIC) fail("no tensor map, or a misaligned one");
    if (t.at->operands[1].size() != 1u + map.rank) fail("the tensor map has rank %d", map.rank);
    const size_t element_bytes = map.strides[0];
    if (int(t.get(1, 1)) * element_bytes % 16 != 0) fail("the box does not start at a multiple of 16 bytes");
    size_t elements = 1;
    for (int axis = 0; axis < map.rank; ++axis) elements *= map.box[axis];
    shared_at(t.get(0), elements * element_bytes, 128);
    TmaCopy copy = {u32(t.get(0)), map.row_bytes, std::vector<u8>(elements * element_bytes)};
    for (size_t row = 0; row < elements / map.box[0]; ++row) {
        u64 from = map.address;
        bool is_inside = true;
        for (size_t axis = 1, rest = row; axis < map.rank; rest /= map.box[axis++]) {
            const u64 index = int(t.get(1, 1 + axis)) + rest % map.box[axis];
            is_inside &= index < map.lengths[axis];
            from += index * map.strides[axis];
        }
        const int64_t start = int(t.get(1, 1)), first = std::max<int64_t>(start, 0);
        const int64_t bytes = (std::min<int64_t>(start + map.box[0], map.lengths[0]) - first) * element_bytes;
        if (!is_inside || bytes <= 0) continue;
        memcpy(&copy.bytes[(row * map.box[0] + first - start) * element_bytes],
               global_at(from + first * element_bytes, bytes, 1), bytes);
    }
    complete_at_wait(t.get(2), std::move(copy));
}

}  // namespace

// This makes the checks that the driver's manual lists. Interleaving, element strides and NaN fill are not simulated.
extern "C" int cuTensorMapEncodeTiled(TensorMap* map, u32 type, u32 rank, u64 address, const u64* lengths,
                                      const u64* strides, const u32* box, const u32* element_strides,
                                      u32 interleave, u32 swizzle, u32 promotion, u32 fill) {
    constexpr u32 BYTES_OF_TYPE[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4}, MAX_SWIZZLE = 3, MAX_PROMOTION = 3;
    const auto require = [](bool holds, const char* what) {
        if (!holds) fail("cuTensorMapEncodeTiled needs %s", what);
    };
    require(u64(map) % 64 == 0 && address % 16 == 0, "an aligned map and tensor");
    require(type < std::size(BYTES_OF_TYPE) && swizzle <= MAX_SWIZZLE && promotion <= MAX_PROMOTION, "known options");
    require(interleave == 0 && fill == 0, "options that are simulated");
    require(1 <= rank && rank <= MAX_RANK, "a rank from 1 to 5");
    *map = {.magic = TensorMap::MAGIC, .address = address, .rank = u16(rank), .row_bytes = u16(16 << swizzle)};
    for (u32 axis = 0; axis < rank; ++axis) {
        require(1 <= lengths[axis] && lengths[axis] <= 1ull << 32, "lengths from 1 to 2^32");
        require(1 <= box[axis] && box[axis] <= 256, "a box with sides from 1 to 256");
        require(element_strides[axis] == 1, "element strides that are simulated");
        require(axis == 0 || (strides[axis - 1] % 16 == 0 && strides[axis - 1] < 1ull << 40),
                "strides that are multiples of 16 below 2^40");
        map->lengths[axis] = lengths[axis];
        map->strides[axis] = axis == 0 ? BYTES_OF_TYPE[type] : strides[axis - 1];
        map->box[axis] = box[axis];
    }
    const u32 row_bytes = box[0] * BYTES_OF_TYPE[type];
    require(row_bytes % 16 == 0, "rows of whole 16 bytes");
    require(swizzle == 0 || row_bytes == map->row_bytes, "rows as long as the swizzle");
    return 0;
}

void end_copies() {
    for (auto& pending : std::span(copies, group_size.x)) pending.open.clear(), pending.committed.clear();
}

#define TMA_LOAD "cp.async.bulk.tensor.[1-5]d.shared::(cluster|cta).global(.tile)?.mbarrier::complete_tx::bytes"

const std::vector<Opcode> COPY_OPCODES = {
    {"st.global.v[24].b32", 1, 0, per_thread<store>},
    {"prefetch.(global.L2|tensormap)", 1, 0, nothing},
    {"cp.async.c[ag].shared.global(.L2::(64|128|256)B)?", 1, 80, per_thread<cp_async>},
    {"cp.async.commit_group", 1, 80, per_thread<commit>},
    {"cp.async.wait_group", 1, 80, per_thread<wait_group>},
    {"cp.async.wait_all", 1, 80, per_thread<wait_all>},
    {TMA_LOAD, 1, 90, per_thread<tma_load>},
};

}  // namespace simulator
