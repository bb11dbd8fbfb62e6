// The public interface of a user's kernel, which docs/group-routines.md documents. Only the names here that start with
// mm_ or MM_ are stable. Every other name of the library is given a private prefix when it is copied into the user's
// source.
//
// Given: TEAMS_PER_ITEM.
#pragma once
#include "common/dropout.h"
#include "team/elements.h"

#define MM_KERNEL SUBGROUP_KERNEL
#define MM_INLINE INLINE
#define MM_GLOBAL GLOBAL
#define MM_LOCAL LOCAL
#define MM_GROUP_SIZE GROUP_SIZE
#define MM_TEAM_SIZE TEAM_SIZE
#define MM_HAS_CLOCK HAS_CLOCK

typedef i64 mm_index;
typedef real mm_real;
typedef number mm_number;
typedef Matrix mm_matrix;

MM_INLINE mm_number mm_from_parts(mm_real re, mm_real im) { return from_parts(re, im); }
MM_INLINE mm_number mm_from_real(mm_real re) { return from_real(re); }
MM_INLINE mm_real mm_re(mm_number z) { return real_part(z); }
MM_INLINE mm_real mm_im(mm_number z) { return imaginary_part(z); }
MM_INLINE mm_number mm_add(mm_number a, mm_number b) { return add(a, b); }
MM_INLINE mm_number mm_multiply(mm_number a, mm_number b) { return multiply(a, b); }

typedef struct {
    Member member;
    i64 item;
    // The team's index among the teams of its item.
    int index_in_item;
    bool is_absent;
} mm_team;

MM_INLINE mm_team mm_join(MM_LOCAL void* workspace, mm_index count, mm_index group) {
    const Member member = join_team((LOCAL uint4*)workspace);
    const i64 nth = group * TEAMS + member.team, item = nth / TEAMS_PER_ITEM;
    const mm_team team = {member, item, (int)(nth % TEAMS_PER_ITEM), TEAMS > 1 && item >= count};
    return team;
}

#define MM_LAUNCH mm_index mm_count, mm_index mm_first_group
#define MM_BEGIN(name)                                                                \
    LOCAL_STORAGE(mm_workspace);                                                      \
    const mm_team name = mm_join(mm_workspace, mm_count, mm_first_group + group_id())

MM_INLINE mm_index mm_item(mm_team team) { return team.item; }
MM_INLINE bool mm_has_item(mm_team team) { return !team.is_absent; }
MM_INLINE int mm_turn(mm_team team) { return team.index_in_item; }
MM_INLINE int mm_lane(mm_team team) { return team.member.lane; }
MM_INLINE mm_index mm_linear_group_id() { return linear_group_id(); }
MM_INLINE void mm_barrier(mm_team team) { team_barrier(); }

MM_INLINE mm_matrix mm_global_matrix(mm_team team, MM_GLOBAL const void* start, int rows, int cols,
                                     mm_index row_stride, mm_index col_stride) {
    Matrix m = global_matrix(start, rows, cols, row_stride, col_stride);
    m.is_absent = team.is_absent;
    return m;
}

MM_INLINE mm_matrix mm_local_matrix(MM_LOCAL void* start, int rows, int cols, int col_stride) {
    return local_matrix(start, rows, cols, col_stride);
}

// The layout of a view that is passed to a kernel. The first two fields are in bytes, and the strides after them in
// elements.
typedef struct {
    i64 start, item_stride, rows, cols, row_stride, col_stride, conjugate;
} Geometry;

INLINE Matrix item_of(mm_team team, GLOBAL char* memory, Geometry view) {
    GLOBAL char* const start = memory + view.start + team.item * view.item_stride;
    const Matrix m = mm_global_matrix(team, start, view.rows, view.cols, view.row_stride, view.col_stride);
    return conjugated_if(view.conjugate != 0, m);
}

#define MM_VIEW(name) GLOBAL char *mm_memory_of_##name, Geometry mm_geometry_of_##name
#define MM_MATRIX(team, name) item_of(team, mm_memory_of_##name, mm_geometry_of_##name)

MM_INLINE int mm_rows(mm_matrix m) { return m.rows; }
MM_INLINE int mm_cols(mm_matrix m) { return m.cols; }
MM_INLINE mm_matrix mm_t(mm_matrix m) { return transposed(m); }
MM_INLINE mm_matrix mm_conj(mm_matrix m) { return conjugated(m); }
MM_INLINE mm_matrix mm_submatrix(mm_matrix m, int row, int col, int rows, int cols) {
    return sized(trailing(m, row, col), rows, cols);
}
MM_INLINE mm_number mm_get(mm_matrix m, int row, int col) { return get(m, row, col); }
MM_INLINE void mm_set(mm_matrix m, int row, int col, mm_number value) { set(m, row, col, value); }

#define MM_SUM SUM
#define MM_PRODUCT PRODUCT
#define MM_MIN MINIMUM
#define MM_MAX MAXIMUM

MM_INLINE mm_real mm_team_reduce(mm_team team, int reduction, mm_real value) {
    return reduce_over(&team.member, TEAM_SIZE, reduction, value);
}

MM_INLINE mm_real mm_group_reduce(mm_team team, int reduction, mm_real value) {
    return reduce_over(&team.member, GROUP_SIZE, reduction, value);
}

MM_INLINE bool mm_lane_is_set(mm_team team, MM_GLOBAL const unsigned* mask) {
    return mask[team.member.lane / 32] >> team.member.lane % 32 & 1;
}

MM_INLINE mm_real mm_dropout(mm_real value, float probability, mm_index seed, mm_index stream, mm_index element) {
    Generator generator = generator_of(seed, stream);
    const bool is_dropped = random_word(&generator, element) < (u64)(probability * 0x1p32f);
    return dropout(value, is_dropped, 1 / (1 - (real)probability));
}

#if HAS_CLOCK
MM_INLINE mm_index mm_time_stamp() { return time_stamp(); }
#endif
