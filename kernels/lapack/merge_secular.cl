// Solves a merge's secular equation 1 + sum z_k^2 / (pole_k - x) = 0, as laed4 and lasd4 do. Gu and Eisenstat's z is then
// computed from the roots, which makes the vectors orthogonal. Each slice is one root. lapack/merge.h has the method.
#include "lapack/merge.h"

// The values of `task.kind`, in the order of their launches.
#define ROOTS 0
#define WEIGHTS 1  // also stores each root as the value of its column
#define NORMS 2

// Bisection alone would end within this many steps. About four are typical.
#define MAX_STEPS 300

// The sum of the terms on one side of a root, and its slope times the distance to the nearest pole on that side. The slope
// alone could overflow.
typedef struct {
    real sum, scaled_slope;
} Terms;

INLINE Terms terms_of(const Member* member, Matrix own, int from, int to, real origin, real offset, real nearest) {
    Terms terms = {0, 0};
    EACH(k, from, to) {
        const real z = ENTRY(own, Z, k), inverse = 1 / (gap(ENTRY(own, POLE, k), origin) - offset);
        terms.sum += z * (z * inverse);
        terms.scaled_slope += z * (z * inverse) * (nearest * inverse);
    }
    terms.sum = reduce_over(member, TEAM_SIZE, SUM, terms.sum);
    terms.scaled_slope = reduce_over(member, TEAM_SIZE, SUM, terms.scaled_slope);
    return terms;
}

// The root between pole `index` and the next. Each step solves a model with those two poles, which matches the slopes
// of the terms on either side (Li's middle way). A step that would leave the bracket is a bisection.
INLINE void find_root(const Member* member, Matrix own, int count, int index) {
    const bool is_last = index + 1 == count;
    real origin = ENTRY(own, POLE, index), squares = 0;
    EACH(k, 0, is_last ? count : 0) squares += squared(ENTRY(own, Z, k));
    squares = reduce_over(member, TEAM_SIZE, SUM, squares);
    const real width = is_last ? squares : gap(ENTRY(own, POLE, index + 1), origin);

    real offset = is_last ? width : width / 2, low = 0, high = width;
    bool is_from_left = true, is_done = false;
    NO_UNROLL for (int step = 0; step < MAX_STEPS && !is_done; ++step) {
        const real to_left = is_from_left ? -offset : -width - offset, to_right = is_from_left ? width - offset : -offset;
        const Terms left = terms_of(member, own, 0, index + 1, origin, offset, to_left);
        const Terms right = terms_of(member, own, index + 1, count, origin, offset, to_right);
        const real value = 1 + left.sum + right.sum;
        if (step == 0 && value < 0 && !is_last) {
            is_from_left = false, origin = ENTRY(own, POLE, index + 1), offset = -offset, low = -width, high = 0;
        }
        low = value < 0 ? offset : low, high = value < 0 ? high : offset;

        // The model is constant - nearer / x + farther / (other - x), where x is the offset.
        const real of_left = to_left * left.scaled_slope, of_right = to_right * right.scaled_slope;
        const real nearer = is_from_left ? of_left : of_right, other = is_from_left ? width : -width;
        const real constant_term = value - left.scaled_slope - right.scaled_slope;
        const real a = constant_term * other, b = a + of_left + of_right;
        const real root = sqrt(fmax(b * b - 4 * a * nearer, (real)0));
        const real next = is_last ? nearer / constant_term : other * (b > 0 ? 2 * nearer / (b + root) : (b - root) / (2 * a));
        is_done = fabs(value) <= 8 * ROUNDOFF * (1 + right.sum - left.sum) || next == offset ||
                  high - low <= 4 * ROUNDOFF * fabs(offset);
        offset = is_done ? offset : low < next && next < high ? next : (low + high) / 2;
    }
    if (member->lane == 0) ENTRY(own, ORIGIN, index) = origin, ENTRY(own, OFFSET, index) = offset;
}

// Loewner's formula, in which each root is paired with the pole that keeps its factor below one.
INLINE real exact_z(const Member* member, Matrix own, int count, int index) {
    const real pole = ENTRY(own, POLE, index);
    real square = 1;
    EACH(root, 0, count) {
        const real paired = root + 1 == count ? -1 : gap(pole, ENTRY(own, POLE, root + (index <= root)));
        square *= (gap(pole, ENTRY(own, ORIGIN, root)) - ENTRY(own, OFFSET, root)) / paired;
    }
    return copysign(sqrt(reduce_over(member, TEAM_SIZE, PRODUCT, square)), ENTRY(own, Z, index));
}

INLINE real normalizing_factor(const Member* member, Matrix own, int count, int root, bool is_left) {
    real squares = 0;
    EACH(k, 0, count) squares += squared(vector_element(own, (int)k, root, is_left));
    return 1 / sqrt(reduce_over(member, TEAM_SIZE, SUM, squares));
}

SUBGROUP_KERNEL lapack_merge_secular(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, real);
    const Matrix table = matrix_of(member, as);
    const Node node = node_with(task, table, slice_index(task, range));
    const Matrix own = rows_of(table, node);
    const int count = (int)ENTRY(own, KEPT_COUNT, 0), index = (int)slice_index(task, range) - node.first;
    if (index >= count) return;

    if (task.kind == ROOTS) {
        find_root(member, own, count, index);
    } else if (task.kind == WEIGHTS) {
        const real z = exact_z(member, own, count, index), origin = ENTRY(own, ORIGIN, index);
        const real offset = ENTRY(own, OFFSET, index);
        const real value = KIND == BIDIAGONAL ? sqrt(origin * origin + offset) : origin + offset;
        if (member->lane != 0) return;
        ENTRY(own, EXACT_Z, index) = z;
        ENTRY(table, VALUE, (int)ENTRY(own, COLUMN, index)) = unit_scale(ENTRY(own, NODE_SCALE, 0)) * value;
    } else {
        const real of_right = normalizing_factor(member, own, count, index, false);
        const real of_left = KIND == BIDIAGONAL ? normalizing_factor(member, own, count, index, true) : 0;
        if (member->lane == 0) ENTRY(own, RIGHT_FACTOR, index) = of_right, ENTRY(own, LEFT_FACTOR, index) = of_left;
    }
}
