// Staging for an indirect operand of the packed path, whose matrices are not one sequence in global memory.
//
// The group first reads the pointers of all such operands into tables in local memory, so that it waits for them only
// once. A team of work-items then copies one matrix in each round. Each work-item keeps its place within the matrices,
// so that its addresses differ by constants:
//
//     work-item   0 1 2 3 | 4 5 6 7        teams of 4, for matrices of 7 packets
//     round 0     item 0  | item 1         step 0 has packets 0 to 3, and step 1 has packets 4 to 6
//     round 1     item 2  | item 3
//
// If any operand is indirect, the planner defines OFFSETS_AT, the byte offset of the tables, and P_TEAM_SIZE for each
// operand P. It sets P_DENSE if a matrix has no gaps. No factor is shared, and no packet crosses between matrices.
#pragma once
#include "blas/packed_product.h"

#ifndef OFFSETS_AT
#define OFFSETS_AT 0
#define X_TEAM_SIZE GROUP_SIZE
#define Y_TEAM_SIZE GROUP_SIZE
#define C_TEAM_SIZE GROUP_SIZE
#endif

// For X, Y or C, which `operand` numbers from zero, the offset in its buffer of each of the group's matrices.
INLINE LOCAL i64* offsets_of(LOCAL uint4* storage, int operand) {
    return LOCAL_AT(i64, storage, OFFSETS_AT) + operand * ITEMS;
}

INLINE void read_pointers(const Job* job, GLOBAL const input* x, GLOBAL const input* y, GLOBAL output* c, i64 first,
                          u32 items, LOCAL uint4* storage) {
    NO_UNROLL for (u32 item = local_id(); item < items; item += GROUP_SIZE) {
        const i64 of_x = ITEM_OFFSET(job, &job->x, x, first + item), of_y = ITEM_OFFSET(job, &job->y, y, first + item);
        const i64 of_c = ITEM_OFFSET(job, &job->c, c, first + item);
        if (X_IS_INDIRECT) offsets_of(storage, 0)[item] = of_x;
        if (Y_IS_INDIRECT) offsets_of(storage, 1)[item] = of_y;
        if (C_IS_INDIRECT) offsets_of(storage, 2)[item] = of_c;
    }
    group_barrier();
}

#define ROUNDS_OF(team_size) CEIL_DIV(ITEMS, GROUP_SIZE / (team_size))
#define STEPS_OF(team_size, len, width) CEIL_DIV(len, (team_size) * (width))

// One of the calling work-item's packets.
typedef struct {
    bool exists;
    // Its matrix, the index of its first element in the group's sequence, and its offset in local memory.
    u32 item, index, in_local;
    // Its offset from the start of its matrix in global memory.
    i64 in_global;
} OwnPacket;

// The first element of a matrix that the calling work-item copies. If NVRTC 13.0 knows the range of such an index, it
// can lose the mask that rounds the index down to the start of its line.
INLINE u32 first_element(Staging staging, u32 team_size) {
    u32 own = local_id() % team_size * staging.width;
    OPAQUE(own);
    return own;
}

INLINE OwnPacket own_packet(const Operand* operand, Staging staging, u32 team_size, u32 own, u32 items, u32 round,
                            u32 step) {
    const u32 len = matrix_len(staging), stride = team_size * staging.width, shift = step * stride;
    const Place at = place_of(staging, own + shift);
    OwnPacket packet;
    packet.item = round * (GROUP_SIZE / team_size) + local_id() / team_size;
    packet.exists = packet.item < items && (shift + stride <= len || own + shift < len);
    packet.index = packet.item * len + own + shift;
    packet.in_local = staging.line_pitch == line_len(staging) ? packet.item * staging.item_pitch + own + shift
                                                              : local_offset(staging, packet.item, at.row, at.col);
    packet.in_global =
        staging.is_dense ? (i64)own + shift : at.row * operand->row_stride + at.col * operand->col_stride;
    return packet;
}

// The offset of the matrix that the calling work-item's team has in this round, or of another if it has none.
INLINE i64 own_offset(LOCAL const i64* offsets, u32 team_size, u32 items, u32 round) {
    return offsets[MIN(round * (GROUP_SIZE / team_size) + local_id() / team_size, items - 1)];
}

// `stage_in` for the matrices at these `offsets`.
INLINE void stage_in_indirect(const Operand* operand, Staging staging, u32 team_size, GLOBAL const input* buffer,
                              LOCAL const i64* offsets, LOCAL input* to, u32 items) {
    const u32 own = first_element(staging, team_size);
    UNROLL for (u32 round = 0; round < ROUNDS_OF(team_size); ++round) {
        GLOBAL const input* matrix = buffer + own_offset(offsets, team_size, items, round);
        const bool is_aligned = !is_unaligned(true, matrix, staging.width, sizeof(input));
        UNROLL for (u32 step = 0; step < STEPS_OF(team_size, matrix_len(staging), staging.width); ++step) {
            const OwnPacket packet = own_packet(operand, staging, team_size, own, items, round, step);
            if (packet.exists && is_aligned) {
                cp_async(to + packet.in_local, matrix + packet.in_global, staging.width * sizeof(input));
            } else if (packet.exists) {
                cp_async_unaligned(to + packet.in_local, matrix + packet.in_global, staging.width, sizeof(input));
            }
        }
    }
}

#define C_ROUNDS ROUNDS_OF(C_TEAM_SIZE)
#define C_STEPS STEPS_OF(C_TEAM_SIZE, M * N, C_WIDTH)

// Runs `statement` for each `packet` of C that this work-item stores, with its `address` and whether that `is_aligned`.
#define FOR_EACH_RESULT(statement)                                                                       \
    UNROLL for (u32 round = 0; round < C_ROUNDS; ++round) {                                              \
        GLOBAL output* matrix = c + own_offset(offsets, C_TEAM_SIZE, items, round);                      \
        const bool is_aligned = !is_unaligned(true, matrix, C_WIDTH, sizeof(output));                    \
        UNROLL for (u32 step = 0; step < C_STEPS; ++step) {                                              \
            const OwnPacket packet = own_packet(&job->c, staging, C_TEAM_SIZE, own, items, round, step); \
            const Place at = place_of(staging, packet.index);                                            \
            GLOBAL output* address = matrix + packet.in_global;                                          \
            if (packet.exists && !is_outside((int)job->c.triangle, at.row, at.col)) statement;           \
        }                                                                                                \
    }

INLINE Packet load_results(GLOBAL const output* from, bool is_aligned) {
    return is_aligned ? load_packet(from, C_WIDTH * sizeof(output)) : load_unaligned(from, C_WIDTH, sizeof(output));
}

// `store_staged` for the matrices at these `offsets`.
INLINE void store_indirect(const Job* job, const IterSpace* space, Staging staging, LOCAL const number* results,
                           GLOBAL output* c, LOCAL const i64* offsets, i64 first, u32 items, number alpha,
                           number beta) {
    const u32 own = first_element(staging, C_TEAM_SIZE);
    Packet values[C_ROUNDS][C_STEPS];
    UNROLL for (u32 i = 0; i < C_ROUNDS * C_STEPS; ++i) values[i / C_STEPS][i % C_STEPS] = zero_packet();
    if (reads_old(beta)) FOR_EACH_RESULT(values[round][step] = load_results(address, is_aligned))
    FOR_EACH_RESULT({
        Packet* value = &values[round][step];
        update_packet(job, space, staging, results, c, first, packet.index, packet.in_local, alpha, beta, value);
        if (is_aligned) store_packet(address, *value, C_WIDTH * sizeof(output));
        else store_unaligned(address, *value, C_WIDTH, sizeof(output));
    })
}
