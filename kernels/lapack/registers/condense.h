// Householder tridiagonalisation (hetd2) and bidiagonalisation (gebd2) of a matrix in a team's registers, and the
// accumulation of their reflectors (ung2r). The reflectors wait in memory, each with its tau in place of its leading
// one.
//
// Given, besides the constants of tile.h: PARTIAL_SUMS_AT and PARTIAL_SUMS_PITCH, which lay out a vector for each
// column of a bidiagonalisation's teams.
#pragma once
#include "lapack/registers/broadcast.h"
#include "team/structure.h"

// The largest element is scaled to about this. No norm then overflows when it is squared, and a column whose squares
// underflow is negligible, so columns need no scaling of their own.
#if IS_DOUBLE
#define WORKING_SCALE 0x1p498
#else
#define WORKING_SCALE 0x1p50f
#endif

// Loads `a`, or the Hermitian matrix of its lower triangle, and scales it. It returns the factor that undoes the
// scaling of the band. If `a` is not finite, that factor is NaN and the tile is zero.
INLINE real load_scaled(const Member* member, Tile* tile, Matrix a, bool is_hermitian) {
    const Structured whole = structured(a, is_hermitian ? HERMITIAN : GENERAL, true);
    real largest = 0;
    TILE_COL(c) TILE_ROW(r) {
        const number z = is_held(member, r, c, a, false) ? element_of(whole, ROW_OF(r), COL_OF(c)) : ZERO;
        largest = fmax(largest, is_finite(z) ? largest_part(z) : INF);
        tile->at[r][c] = z;
    }
    largest = reduce_over(member, TEAM_SIZE, MAXIMUM_NUMBER, largest);
    const real scale = unit_scale(largest);
    TILE_COL(c) TILE_ROW(r) tile->at[r][c] = largest < INF ? times(WORKING_SCALE, times(scale, tile->at[r][c])) : ZERO;
    return largest < INF ? unit_scale(scale) : QUIET_NAN;
}

// larfg on elements k + `shift` to `len` - 1 of the broadcast vector `x`. `v` gets the reflector's elements for this
// member's rows.
INLINE Reflector generate_from(const Member* member, Exchange x, int k, int c, int shift, int len, number* v) {
    real squares = 0;
    TILE_ROW(r) {
        const bool is_in_tail = r * TEAM_ROWS >= (c + 1) * TEAM_COLS + shift || ROW_OF(r) > k + shift;
        const bool may_be_in_tail = (r + 1) * TEAM_ROWS > c * TEAM_COLS + shift + 1 && r * TEAM_ROWS < len;
        const number element = may_be_in_tail ? element_for_row(member, x, r) : ZERO;
        v[r] = is_in_tail && HAS_ROW(r, len) ? element : ZERO;
        if (may_be_in_tail) squares += squared(v[r]);
    }
    squares = reduce_over(member, TEAM_ROWS, SUM, squares);
    const number head = x[slot_of(k + shift)];
    const bool is_negligible = squared(head) + squares < MIN_NORMAL / ROUNDOFF;
    const Reflector h = reflector_of(is_negligible ? from_real(real_part(head)) : head, is_negligible ? 0 : squares,
                                     WORKING_SCALE);
    TILE_ROW(r) {
        const bool is_head = r * TEAM_ROWS < (c + 1) * TEAM_COLS + shift && ROW_OF(r) == k + shift;
        if (!IS_ABOVE_DIAGONAL(r, c)) v[r] = is_head ? ONE : multiply(h.tail_factor, v[r]);
    }
    return h;
}

// The element of that reflector for column j of this member's tile, if its shift is one.
INLINE number element_for_col(const Member* member, Exchange x, int k, int c, int len, Reflector h, int j) {
    const number tail = HAS_COL(j, len) ? multiply(h.tail_factor, x[SLOT_OF_COL(j)]) : ZERO;
    return j > c + 1 || COL_OF(j) > k + 1 ? tail : COL_OF(j) == k + 1 ? ONE : ZERO;
}

// Stores that reflector in column k of `reflectors`, which may be empty, and its beta in `betas`. This is a branch, so
// callers put it after the work that has to wait for the reflector.
INLINE void keep_reflector(const Member* member, Matrix betas, Matrix reflectors, int k, int c, int shift, Reflector h,
                           const number* v) {
    if (!OWNS_COL(k)) return;
    if (member->row == 0) REAL_AT(betas, k) = h.beta;
    const Matrix own = trailing(reflectors, member->row, k);
    TILE_ROW(r) {
        if (IS_ABOVE_DIAGONAL(r, c) || !HAS_ROW(r, reflectors.rows)) continue;
        const bool is_in_tail = r * TEAM_ROWS >= (c + 1) * TEAM_COLS + shift || ROW_OF(r) > k + shift;
        if (is_in_tail || ROW_OF(r) == k + shift) set(own, r * TEAM_ROWS, 0, is_in_tail ? v[r] : h.tau);
    }
}

// The reflector of a single real element is the identity.
#define IS_TRIVIAL(head, len) (!IS_COMPLEX && (head) == (len) - 1)

// With w = tau A v, each step is the rank-two update A - w v^H - v (w - (conj(tau) v^H w) v)^H of both triangles.
INLINE void tridiagonalize(Member* member, Tile* tile, Matrix d, Matrix e, Matrix reflectors) {
    const int n = d.rows;
    EACH_STEP(k, c, n - 1) {
        EXCHANGE_BUFFER(column);
        broadcast_column(member, tile, k, c, column);
        number v[TILE_ROWS], v_for_cols[TILE_COLS], w_for_cols[TILE_COLS], w[TILE_ROWS];
        const Reflector h = generate_from(member, column, k, c, 1, n, v);
        if (TEAM_COLS == 1 && IS_TRIVIAL(k + 1, n)) {
            keep_reflector(member, e, reflectors, k, c, 1, h, v);
            continue;
        }

        EXCHANGE_BUFFER(product);
        LATER_COL(j, c) {
            number sum = ZERO;
            LATER_ROW(r, c) sum = multiply_add(conjugate(tile->at[r][j]), v[r], sum);
            sum = multiply(h.tau, sum_over(member, TEAM_ROWS, sum));
            w_for_cols[j] = IS_COL_AFTER(j, k, c) ? sum : ZERO;
            v_for_cols[j] = element_for_col(member, column, k, c, n, h, j);
        }
        if (member->row == 0) LATER_COL(j, c) product[SLOT_OF_COL(j)] = w_for_cols[j];
        keep_reflector(member, e, reflectors, k, c, 1, h, v);
        team_barrier();

        number dot = ZERO;
        LATER_ROW(r, c) {
            const number element = element_for_row(member, product, r);
            w[r] = IS_ROW_AFTER(r, k, c) && HAS_ROW(r, n) ? element : ZERO;
            dot = multiply_add(conjugate(v[r]), w[r], dot);
        }
        const real correction = reduce_over(member, TEAM_ROWS, SUM, real_part(multiply(conjugate(h.tau), dot)));
        LATER_COL(j, c) {
            // The multiples of w and of v to subtract from column j.
            const number of_w = conjugate(v_for_cols[j]);
            const number of_v = add(conjugate(w_for_cols[j]), times(-correction, of_w));
            LATER_ROW(r, c) tile->at[r][j] = subtract_product(v[r], of_v, subtract_product(w[r], of_w, tile->at[r][j]));
        }
    }
    // No step has changed an element of the diagonal that came before it.
    TILE_COL(c) {
        // NVIDIA's compiler would turn a selection into an index and move the tile to the stack, so this multiplies.
        real diagonal = 0;
        TILE_ROW(r) {
            if (IS_ABOVE_DIAGONAL(r, c) || IS_BELOW_DIAGONAL(r, c)) continue;
            diagonal += (real)(ROW_OF(r) == COL_OF(c)) * real_part(tile->at[r][c]);
        }
        if (HAS_COL(c, n) && member->row == COL_OF(c) % TEAM_ROWS) {
            REAL_AT(d, COL_OF(c)) = (1 / WORKING_SCALE) * diagonal;
        }
    }
    team_barrier();
}

// Replaces each of `sums`, which belong to this member's later rows, with its total over the team's columns.
INLINE void sum_across(Member* member, int c, number* sums) {
#if TEAM_COLS > 1
    LOCAL number* const partial =
        LOCAL_AT(number, member->storage, PARTIAL_SUMS_AT) + member->team * TEAM_COLS * PARTIAL_SUMS_PITCH;
    LATER_ROW(r, c) partial[member->col * PARTIAL_SUMS_PITCH + SLOT_OF_ROW(r)] = sums[r];
    team_barrier();
    EXCHANGE_BUFFER(totals);
    UNROLL for (int top = 0; top < EXCHANGE_LEN; top += TEAM_SIZE) {
        const int slot = top + member->lane, finished = c * TEAM_COLS - c * TEAM_COLS % (TEAM_ROWS * SLOT_WIDTH);
        if (top + TEAM_SIZE <= finished || (top + TEAM_SIZE > EXCHANGE_LEN && slot >= EXCHANGE_LEN)) continue;
        number halves[2] = {partial[slot], partial[PARTIAL_SUMS_PITCH + slot]};
        UNROLL for (int col = 2; col < TEAM_COLS; ++col) {
            halves[col % 2] = add(halves[col % 2], partial[col * PARTIAL_SUMS_PITCH + slot]);
        }
        totals[slot] = add(halves[0], halves[1]);
    }
    team_barrier();
    LATER_ROW(r, c) sums[r] = element_for_row(member, totals, r);
#endif
}

// Reduces a square or tall matrix to A = Q B conj(P)^H. Q's reflectors are kept from the diagonal down, and P's from
// the superdiagonal to the right.
INLINE void bidiagonalize(Member* member, Tile* tile, int rows, Matrix d, Matrix e, Matrix reflectors) {
    const int n = d.rows;
    EACH_STEP(k, c, n) {
        number v[TILE_ROWS];
        EXCHANGE_BUFFER(column);
        broadcast_column(member, tile, k, c, column);
        const Reflector left = generate_from(member, column, k, c, 0, rows, v);
        LATER_COL(j, c) {
            const number own_tau = IS_COL_AFTER(j, k, c) ? conjugate(left.tau) : ZERO;
            reflect_column(member, tile, j, v, c * TEAM_COLS / TEAM_ROWS, own_tau);
        }
        keep_reflector(member, d, reflectors, k, c, 0, left, v);
        if (k == n - 1) continue;

        EXCHANGE_BUFFER(row);
        broadcast_row(member, tile, k, c, row);
        const Reflector right = generate_from(member, row, k, c, 1, n, v);
        if (TEAM_COLS == 1 && IS_TRIVIAL(k + 1, n)) {
            keep_reflector(member, e, transposed(reflectors), k, c, 1, right, v);
            continue;
        }
        number v_for_cols[TILE_COLS], sums[TILE_ROWS];
        LATER_COL(j, c) v_for_cols[j] = element_for_col(member, row, k, c, n, right, j);
        LATER_ROW(r, c) {
            sums[r] = ZERO;
            LATER_COL(j, c) sums[r] = multiply_add(conjugate(v_for_cols[j]), tile->at[r][j], sums[r]);
        }
        keep_reflector(member, e, transposed(reflectors), k, c, 1, right, v);
        sum_across(member, c, sums);
        LATER_COL(j, c) v_for_cols[j] = multiply(conjugate(right.tau), v_for_cols[j]);
        LATER_ROW(r, c) {
            const number sum = IS_ROW_AFTER(r, k, c) ? sums[r] : ZERO;
            LATER_COL(j, c) tile->at[r][j] = subtract_product(sum, v_for_cols[j], tile->at[r][j]);
        }
    }
    team_barrier();
}

// Forms the first `cols` columns of the product of the `reflectors`, by backward accumulation. The reflectors start
// `shift` rows below the diagonal.
INLINE void form_q(const Member* member, Tile* tile, Matrix reflectors, int cols, int shift) {
    TILE_COL(c) TILE_ROW(r) tile->at[r][c] = IS_ROW_AT(r, COL_OF(c), c) ? ONE : ZERO;
    TILE_COL(nth) {
        const int c = TILE_COLS - 1 - nth;
        const int owners = MIN(TEAM_COLS, cols - c * TEAM_COLS);
        UNROLL_COL_OWNERS for (int owner = owners - 1; owner >= (c == 0 ? shift : 0); --owner) {
            const int k = c * TEAM_COLS + owner;
            if (IS_TRIVIAL(k, reflectors.rows)) continue;
            const Matrix own = trailing(reflectors, member->row, k - shift);
            number v[TILE_ROWS];
            TILE_ROW(r) {
                const bool is_in_tail = IS_ROW_AFTER(r, k, c) && HAS_ROW(r, reflectors.rows);
                v[r] = is_in_tail ? get(own, r * TEAM_ROWS, 0) : IS_ROW_AT(r, k, c) ? ONE : ZERO;
            }
            const number tau = get(reflectors, k, k - shift);
            TILE_COL(j) if (j >= c) reflect_column(member, tile, j, v, c * TEAM_COLS / TEAM_ROWS, tau);
        }
    }
    // The caller may now overwrite the reflectors.
    team_barrier();
}

// The reflectors of a bidiagonalisation whose product is V, for `form_q` with a shift of one.
INLINE Matrix right_reflectors(Matrix reflectors) { return conjugated(transposed(reflectors)); }
