// Named barriers, and mbarriers together with the TMA copies that they track.
#include <map>

#include "simulator.h"

namespace simulator {
namespace {

struct Barrier {
    int arrived = 0, passes = 0;
};
Barrier barriers[16];

void barrier(Thread& t) {
    Barrier& barrier = barriers[t.get(0) % std::size(barriers)];
    const bool is_counted = t.at->operands.size() > 1;
    if (is_counted && t.get(1) % WARP != 0) fail("the thread count is not a multiple of the warp size");
    const int passes = barrier.passes;
    for (++barrier.arrived; barrier.passes == passes; block()) {
        if (barrier.arrived == (is_counted ? int(t.get(1)) : live_threads())) {
            barrier = {.passes = passes + 1};
            return unblock_all();
        }
        if (t.at->has("arrive")) return;
    }
}

struct Mbarrier {
    int count, pending;
    int bytes_due = 0;
    bool parity = false;
    std::vector<TmaCopy> copies;

    void advance_phase() {
        if (pending > 0 || bytes_due != 0) return;
        pending = count;
        parity = !parity;
    }
};
std::map<u32, Mbarrier> mbarriers;

// An mbarrier's state is kept outside shared memory. This value takes its place there, so that overwriting it is
// detected.
constexpr u64 CANARY = 0xfff7'fff7'fff7'fff7;

Mbarrier& mbarrier_at(u32 address) {
    const bool has_canary = memcmp(shared_at(address, sizeof CANARY, sizeof CANARY), &CANARY, sizeof CANARY) == 0;
    if (!has_canary || !mbarriers.contains(address)) fail("the mbarrier at %u is not initialised", address);
    return mbarriers[address];
}

void initialise(Thread& t) {
    const int count = t.get(1);
    if (mbarriers.contains(t.get(0)) && !mbarriers[t.get(0)].copies.empty()) fail("the mbarrier is in use");
    memcpy(shared_at(t.get(0), sizeof CANARY, sizeof CANARY), &CANARY, sizeof CANARY);
    mbarriers[t.get(0)] = {count, count};
}

void arrive(Thread& t) {
    Mbarrier& mbarrier = mbarrier_at(t.get(1));
    if (t.at->has("expect_tx")) mbarrier.bytes_due += t.get(2);
    if (--mbarrier.pending < 0) fail("more arrivals than the phase expects");
    mbarrier.advance_phase();
    unblock_all();
}

// try_wait may block for any length of time, so here it blocks until it succeeds.
void try_wait(Thread& t) {
    if (t.get(2) > 1) fail("the parity is %llu", t.get(2));
    for (Mbarrier& mbarrier = mbarrier_at(t.get(1)); mbarrier.parity == t.get(2);) {
        if (mbarrier.copies.empty()) {
            block();
            continue;
        }
        const TmaCopy& copy = mbarrier.copies.back();
        for (size_t at = 0; at < copy.bytes.size(); at += 16) {
            memcpy(shared_at(swizzled(copy.to + at, copy.row_bytes), 16, 16), &copy.bytes[at], 16);
        }
        mbarrier.bytes_due -= copy.bytes.size();
        mbarrier.copies.pop_back();
        mbarrier.advance_phase();
        if (mbarrier.parity != t.get(2) && !mbarrier.copies.empty()) fail("more bytes than the phase expects");
        unblock_all();
    }
    t.set(true);
}

void elect(Members warp) {
    for (Thread& t : warp) t.set(0, 0, 0), t.set(0, 1, t.id % WARP == 0);
}

}  // namespace

void complete_at_wait(u32 mbarrier, TmaCopy copy) {
    memset(shared_at(copy.to, copy.bytes.size(), 16), POISON, copy.bytes.size());
    mbarrier_at(mbarrier).copies.push_back(std::move(copy));
    unblock_all();
}

void end_barriers() {
    for (const auto& [address, mbarrier] : mbarriers) {
        if (!mbarrier.copies.empty()) fail("no thread waited for a TMA copy, at mbarrier %u", address);
    }
    mbarriers.clear();
    for (Barrier& barrier : barriers) barrier = {};
}

const std::vector<Opcode> BARRIER_OPCODES = {
    {"bar.(sync|arrive)", 1, 0, per_thread<barrier>},
    {"bar.warp.sync", WARP, 0, nothing},
    {"elect.sync", WARP, 90, elect},
    {"fence.proxy.async(.shared::cta)?|fence.mbarrier_init.release.cluster", 1, 90, nothing},
    {"griddepcontrol.(wait|launch_dependents)", 1, 90, nothing},
    {"setmaxnreg.(inc|dec).sync.aligned.u32", WARP, 90, nothing},
    {"mbarrier.init.shared(::cta)?.b64", 1, 80, per_thread<initialise>},
    {"mbarrier.arrive(.expect_tx)?(.release.cta)?.shared(::cta)?.b64", 1, 90, per_thread<arrive>},
    {"mbarrier.try_wait.parity(.acquire.cta)?.shared(::cta)?.b64", 1, 90, per_thread<try_wait>},
};

}  // namespace simulator
