// Dot products and Euclidean norms (BLAS's dot and nrm2), as a two-level reduction. The elements of each result are
// divided into `slices`, and one team reduces each slice:
//
//     element   0 1 2 3 4 5 6 7 | 8 9 ...        team_size = 4, slice_len = 8
//     lane      0 1 2 3 0 1 2 3 | 0 1 ...
//     slice     0               | 1
//
// With more than one slice, the results are partial, and a second launch reduces them.
//
// Given: OPERATION, one of the codes below; AXES, the number of axes of `elements`; X_CONJUGATE and Y_CONJUGATE.
#include "common/reduce.h"
#include "blas/squares.h"
#include "blas/walk.h"

#define TOTAL 0  // the sum of x
#define DOT 1    // the sum of x * y
#define NORM 2   // the norm of x

typedef struct {
    // `elements` steps through x and y within one result, and `results` from one result to the next. `outputs` steps
    // through the output.
    Walk elements, results, outputs;
    Offsets start, output_start;
    i64 slices, slice_len, team_size;
} Reduction;

SUBGROUP_KERNEL reduce(Reduction job, GLOBAL const input* x, GLOBAL const input* y, GLOBAL output* out,
                       i64 first_group) {
    LOCAL_STORAGE(storage);
    const u32 team_size = (u32)job.team_size, teams = GROUP_SIZE / team_size, lane = lane_ordered_id() % team_size;
    const Team team = {team_size, 1, LOCAL_AT(real, storage, 0)};
    const i64 count = job.results.count * job.slices;
    const i64 task = (first_group + group_id()) * teams + lane_ordered_id() / team_size;
    const i64 result = task / job.slices, slice = task % job.slices;
    const i64 end = task < count ? MIN((slice + 1) * job.slice_len, job.elements.count) : 0;
    const Offsets start = walk_to(&job.results, (int)job.results.axes, job.start, result);

    number sum = from_real(0);
    Squares squares = {0, 0, 0};
    _Pragma("unroll 4") for (i64 index = slice * job.slice_len + lane; index < end; index += team_size) {
        const Offsets at = walk_to(&job.elements, AXES, start, index);
        const number value = conjugate_if(X_CONJUGATE, from_input(x[at.first]));
        if (OPERATION == TOTAL) sum = add(sum, value);
        if (OPERATION == DOT) sum = multiply_add(value, conjugate_if(Y_CONJUGATE, from_input(y[at.second])), sum);
        if (OPERATION == NORM) add_square(&squares, real_part(value));
        if (OPERATION == NORM && IS_COMPLEX) add_square(&squares, imaginary_part(value));
    }

    if (OPERATION == NORM) {
        squares.small = team_reduce(team, SUM, squares.small);
        squares.medium = team_reduce(team, SUM, squares.medium);
        squares.large = team_reduce(team, SUM, squares.large);
        sum = from_real(root_of(squares));
    } else {
        const real re = team_reduce(team, SUM, real_part(sum));
        sum = from_parts(re, IS_COMPLEX ? team_reduce(team, SUM, imaginary_part(sum)) : 0);
    }
    if (task < count && lane == 0) {
        out[walk_to(&job.outputs, (int)job.outputs.axes, job.output_start, result).first + slice] = to_output(sum);
    }
}
