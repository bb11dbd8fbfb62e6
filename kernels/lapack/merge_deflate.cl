// The first phases of a merge, which find its secular equation: laed2 and lasd2. lapack/merge.h has the method. B has
// the right vectors or the eigenvectors, and C has any left vectors.
#include "lapack/givens.h"
#include "lapack/merge.h"

// The values of `task.kind`.
#define DIVIDE 0   // takes the terms of rank one out of a tridiagonal matrix, with a member for each column
#define SORT 1     // finds z and sorts the values, with a team for each column
#define DEFLATE 2  // with one member for each node
#define ROTATE 3   // applies the deflation's rotations to the vectors, with a member for each row

// Relative to the node's largest element.
#define TOLERANCE (8 * ROUNDOFF)

// The place of a value in the order. That of a bidiagonal node's middle row is zero, and must come first.
INLINE real key_of(Matrix table, Node node, int column) {
    return KIND == BIDIAGONAL && column == node.middle ? -1 : ENTRY(table, VALUE, column);
}

INLINE void sort(const Member* member, Matrix table, Node node, int column, Matrix right) {
    const real below = ENTRY(table, COUPLING, node.middle), key = key_of(table, node, column);
    const real above = KIND == TRIDIAGONAL ? fabs(below) : ENTRY(table, VALUE, node.middle);
    const int end = KIND == TRIDIAGONAL ? node.last + 1 : node.last;
    real largest = fmax(fabs(above), fabs(below)), earlier = 0;
    EACH(other, node.first, end) {
        const real other_key = key_of(table, node, (int)other);
        largest = fmax(largest, fabs(ENTRY(table, VALUE, other)));
        earlier += other_key < key || (other_key == key && other < column);
    }
    const real scale = unit_scale(reduce_over(member, TEAM_SIZE, MAXIMUM_NUMBER, largest));
    earlier = reduce_over(member, TEAM_SIZE, SUM, earlier);
    if (member->lane != 0) return;
    const int place = column == end ? column : node.first + (int)earlier;
    const bool is_above = column <= node.middle;
    ENTRY(table, SORTED_VALUE, place) = scale * (KIND == BIDIAGONAL ? fmax(key, (real)0) : key);
    ENTRY(table, SORTED_Z, place) = scale * (is_above ? above : below) * get(right, node.middle + !is_above, column);
    ENTRY(table, SORTED_COLUMN, place) = column;
    if (column == node.first) ENTRY(table, NODE_SCALE, node.first) = scale;
}

INLINE void record_deflation(Matrix table, int place, real column, real partner, Givens rotation) {
    ENTRY(table, COLUMN, place) = column;
    ENTRY(table, PARTNER, place) = partner;
    ENTRY(table, COSINE, place) = rotation.cosine;
    ENTRY(table, SINE, place) = rotation.sine;
}

// A value deflates if its element of z is negligible, or can be rotated into that of a nearly equal value. It returns
// the number of values that are kept.
INLINE int deflate(Matrix table, Node node) {
    const Givens none = {1, 0, 0};
    if (node.first == node.last) {
        record_deflation(table, node.last, node.last, -1, none);
        return 0;
    }
    // The z of a tridiagonal matrix has the coupling as a factor, but the secular equation needs its square root.
    const real coupling = ENTRY(table, NODE_SCALE, node.first) * fabs(ENTRY(table, COUPLING, node.middle));
    const real weight = KIND == TRIDIAGONAL ? 1 / sqrt(coupling) : 1;
    int kept = node.first, deflated = node.last;
    real kept_value = -INF, kept_z = 0, kept_column = -1;
    if (KIND == BIDIAGONAL) {
        // The null vectors of the two halves give one for the whole node, and one that the middle row takes.
        const Givens rotation = givens_of(ENTRY(table, SORTED_Z, node.first), ENTRY(table, SORTED_Z, node.last));
        record_deflation(table, deflated--, node.last, node.middle, rotation);
        kept_value = 0, kept_column = node.middle;
        kept_z = copysign(fmax(fabs(rotation.length), TOLERANCE), rotation.length);
        ENTRY(table, POLE, kept) = 0, ENTRY(table, Z, kept) = kept_z, ENTRY(table, COLUMN, kept) = kept_column;
        ++kept;
    }
    for (int place = kept; kept <= deflated; ++place) {
        const real value = ENTRY(table, SORTED_VALUE, place), z = ENTRY(table, SORTED_Z, place);
        const real column = ENTRY(table, SORTED_COLUMN, place);
        if (fabs(z) <= TOLERANCE) {
            record_deflation(table, deflated--, column, -1, none);
        } else if (value - kept_value <= TOLERANCE) {
            const Givens rotation = givens_of(kept_z, z);
            record_deflation(table, deflated--, column, kept_column, rotation);
            kept_z = rotation.length;
            ENTRY(table, Z, kept - 1) = weight * kept_z;
        } else {
            kept_value = value, kept_z = z, kept_column = column;
            ENTRY(table, POLE, kept) = value, ENTRY(table, Z, kept) = weight * z, ENTRY(table, COLUMN, kept) = column;
            ++kept;
        }
    }
    return kept - node.first;
}

INLINE void rotate_in_row(Matrix vectors, extent row, int partner, int column, real cosine, real sine) {
    number element = get(vectors, row, partner);
    set(vectors, row, partner, rotate_pair(cosine, sine, &element, get(vectors, row, column)));
    set(vectors, row, column, element);
}

INLINE void rotate_row(Matrix table, Node node, extent row, Matrix right, Matrix left) {
    const int first_deflated = node.first + (int)ENTRY(table, KEPT_COUNT, node.first);
    for (int place = node.last; place >= first_deflated; --place) {
        const int partner = (int)ENTRY(table, PARTNER, place), column = (int)ENTRY(table, COLUMN, place);
        if (partner < 0) continue;
        const real cosine = ENTRY(table, COSINE, place), sine = ENTRY(table, SINE, place);
        rotate_in_row(right, row, partner, column, cosine, sine);
        if (left.cols > 0 && partner != node.middle) rotate_in_row(left, row, partner, column, cosine, sine);
    }
}

SUBGROUP_KERNEL lapack_merge_deflate(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, real), bs = BATCH(B, b, real), cs = BATCH(C, c, real);
    const Matrix table = matrix_of(member, as), right = matrix_of(member, bs);
    const i64 slice = slice_index(task, range), own = slice * TEAM_SIZE + member->lane;

    if (task.kind == SORT) {
        const Node node = node_with(task, table, slice);
        if (node.first < node.last) sort(member, table, node, (int)slice, right);
    } else if (task.kind == DEFLATE && own < (i64)1 << task.level) {
        const Node node = node_at(task, table, own);
        ENTRY(table, KEPT_COUNT, node.first) = deflate(table, node);
    } else if (task.kind == ROTATE && own < table.rows) {
        rotate_row(table, node_with(task, table, own), own, right, matrix_of(member, cs));
    } else if (task.kind == DIVIDE && own < table.rows) {
        ENTRY(table, VALUE, own) -= fabs(ENTRY(table, COUPLING, own)) + (own > 0 ? fabs(ENTRY(table, COUPLING, own - 1)) : 0);
    }
}
