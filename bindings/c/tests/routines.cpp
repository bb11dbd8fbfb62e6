// Tests each strided routine on a padded batch. Netlib's testers cover all options of level 3, but only on one
// item.
#include "support.h"

namespace {

template <class T> void products() {
    const T two = 2, one = 1, zero = 0;
    Matrices<T> a(4, 3), b(4, 5), c(3, 5), square(4, 4), into(4, 5);
    OK(TYPED(gemmStridedBatched)(handle, ADJOINT, N, 3, 5, 4, &two, a.start, a.ld, 0, STRIDED(b), &one, STRIDED(c),
                                 COUNT));
    const Matrix shared = Matrix::scaling(3, 2) * a.before(0).adjoint();
    EACH_ITEM EXPECT(is_near<T>(c.after(item), shared * b.before(item) + c.before(item)));

    // x is the first row of b, in reverse order. y is the first column of `into`.
    OK(TYPED(gemvStridedBatched)(handle, N, 4, 3, &one, STRIDED(a), b.start, -b.ld, b.stride, &zero, into.start, 1,
                                 into.stride, COUNT));
    EACH_ITEM {
        const Matrix x(3, 1, [&](int i, int) { return b.before(item)(0, 2 - i); });
        EXPECT(is_near<T>(Matrix(4, 1, into.after(item)), a.before(item) * x));
    }

    OK(TYPED(trmmStridedBatched)(handle, MANYMAT_SIDE_LEFT, UPPER, ADJOINT, MANYMAT_DIAG_NON_UNIT, 4, 5, &one,
                                 STRIDED(square), STRIDED(b), STRIDED(into), COUNT));
    EACH_ITEM EXPECT(is_near<T>(into.after(item), square.before(item).upper().adjoint() * b.before(item)));

    // The operands are blocks of one matrix, as in the trailing update of a blocked LU.
    OK(TYPED(gemmStridedBatched)(handle, N, N, 2, 2, 2, &one, square.start + 2, square.ld, square.stride,
                                 square.start + 2 * square.ld, square.ld, square.stride, &zero,
                                 square.start + 2 + 2 * square.ld, square.ld, square.stride, COUNT));
    EACH_ITEM {
        const Matrix m = square.after(item);
        const auto block = [&](int row, int col) {
            return Matrix(2, 2, [&](int i, int j) { return m(row + i, col + j); });
        };
        EXPECT(is_near<T>(block(2, 2), block(2, 0) * block(0, 2)));
    }
}

template <class T> void cholesky() {
    Matrices<T> a(4, 4, 8), b(4, 2), at_once(4, 4, 8), x(4, 2);
    OK(TYPED(potrfStridedBatched)(handle, UPPER, 4, STRIDED(a), Info().start, COUNT));
    OK(TYPED(potrsStridedBatched)(handle, UPPER, 4, 2, STRIDED(a), STRIDED(b), COUNT));
    OK(TYPED(posvStridedBatched)(handle, UPPER, 4, 2, STRIDED(at_once), STRIDED(x), Info().start, COUNT));
    EACH_ITEM {
        EXPECT(is_near<T>(a.after(item).upper().adjoint() * a.after(item).upper(), hermitian(a.before(item))));
        EXPECT(is_near<T>(hermitian(a.before(item)) * b.after(item), b.before(item)));
        EXPECT(is_near<T>(hermitian(at_once.before(item)) * x.after(item), x.before(item)));
    }

    // Each item has its own status, and info may start anywhere.
    OnDevice<T> signs({4, -1, 9});
    OnDevice<int> info({7, 7, 7, 7, 7});
    OK(TYPED(potrfStridedBatched)(handle, LOWER, 1, signs.start, 1, 1, info.start + 1, 3));
    EXPECT(info.read() == std::vector({7, 0, 1, 0, 7}));
}

template <class T> void lu() {
    OnDevice<int> pivots(std::vector<int>(COUNT * 4));
    for (int* list : {pivots.start, (int*)nullptr}) {
        Matrices<T> a(4, 4, 8), b(4, 2), inverse(4, 4);
        OK(TYPED(getrfStridedBatched)(handle, 4, STRIDED(a), list, Info().start, COUNT));
        OK(TYPED(getrsStridedBatched)(handle, ADJOINT, 4, 2, STRIDED(a), list, STRIDED(b), COUNT));
        OK(TYPED(getriStridedBatched)(handle, 4, STRIDED(a), list, STRIDED(inverse), Info().start, COUNT));
        EACH_ITEM {
            EXPECT(is_near<T>(a.before(item).adjoint() * b.after(item), b.before(item)));
            EXPECT(is_near<T>(a.before(item) * inverse.after(item), Matrix::scaling(4, 1)));
        }
    }
    OnDevice<T> swapped({1, 2, 1, 4}), kept({1, 2, 1, 4}), b({2, 6});
    OnDevice<int> info({-9});
    OK(TYPED(gesvStridedBatched)(handle, 2, 1, swapped.start, 2, 4, pivots.start, b.start, 2, 2, info.start, 1));
    OK(TYPED(getrfStridedBatched)(handle, 2, kept.start, 2, 4, nullptr, info.start, 1));
    EXPECT(swapped.read() == std::vector<T>({2, 0.5, 4, -1}) && pivots.read()[0] == 2 && pivots.read()[1] == 2);
    EXPECT(kept.read() == std::vector<T>({1, 2, 1, 2}) && b.read() == std::vector<T>({1, 1}));
}

template <class T> void qr() {
    Matrices<T> a(5, 3), q(5, 5), c(2, 5), tall(5, 3, 4), b(5, 2);
    OnDevice<T> tau(std::vector<T>(COUNT * 3));
    OK(TYPED(geqrfStridedBatched)(handle, 5, 3, STRIDED(a), tau.start, Info().start, COUNT));
    OK(EITHER(orgqrStridedBatched, ungqrStridedBatched)(handle, 5, 5, 3, STRIDED(a), tau.start, STRIDED(q), COUNT));
    OK(EITHER(ormqrStridedBatched, unmqrStridedBatched)(handle, MANYMAT_SIDE_RIGHT, ADJOINT, 2, 5, 3, STRIDED(a),
                                                        tau.start, STRIDED(c), COUNT));
    OK(TYPED(gelsStridedBatched)(handle, 5, 3, 2, STRIDED(tall), STRIDED(b), Info().start, COUNT));
    EACH_ITEM {
        EXPECT(is_near<T>(q.after(item) * a.after(item).upper(), a.before(item)));
        EXPECT(is_near<T>(c.after(item), c.before(item) * q.after(item).adjoint()));
        const Matrix m = tall.before(item);
        EXPECT(is_near<T>(m.adjoint() * m * b.after(item).top(3), m.adjoint() * b.before(item)));
    }

    // The second column repeats the first.
    OnDevice<T> repeated({1, 2, 3, 1, 2, 3}), sides({1, 2, 4});
    OnDevice<int> rank({-9}), info({-9});
    const Real<T> rcond = -1;
    OK(TYPED(gelsdStridedBatched)(handle, 3, 2, 1, repeated.start, 3, 6, sides.start, 3, 3, &rcond, rank.start,
                                  info.start, 1));
    EXPECT(rank.read()[0] == 1 && info.read()[0] == 0);
    for (int i : {0, 1}) EXPECT(std::abs(sides.read()[i] - T(17) / T(28)) < 1e-5);
}

template <class T> void spectra() {
    constexpr auto WITH = MANYMAT_EIG_MODE_VECTOR, WITHOUT = MANYMAT_EIG_MODE_NOVECTOR;
    const auto eigen = EITHER(syevStridedBatched, heevStridedBatched);
    const std::vector<Real<T>> none(COUNT * 3);
    Matrices<T> a(3, 3, 1), z(3, 3), wide(3, 4), u(3, 3), v(4, 3);
    OnDevice<Real<T>> w(none), w_alone(none), s(none), s_alone(none);
    OK(eigen(handle, WITH, UPPER, 3, STRIDED(a), w.start, STRIDED(z), Info().start, COUNT));
    OK(eigen(handle, WITHOUT, UPPER, 3, STRIDED(a), w_alone.start, nullptr, 0, 0, Info().start, COUNT));
    OK(TYPED(gesvdStridedBatched)(handle, WITH, 3, 4, STRIDED(wide), s.start, STRIDED(u), STRIDED(v),
                                  Info().start, COUNT));
    OK(TYPED(gesvdStridedBatched)(handle, WITHOUT, 3, 4, STRIDED(wide), s_alone.start, nullptr, 0, 0, nullptr, 0, 0,
                                  Info().start, COUNT));
    EACH_ITEM {
        EXPECT(is_near<T>(z.after(item) * diagonal(w, item, 3) * z.after(item).adjoint(), hermitian(a.before(item))));
        EXPECT(is_near<T>(u.after(item) * diagonal(s, item, 3) * v.after(item).adjoint(), wide.before(item)));
        EXPECT(is_near<T>(diagonal(w, item, 3), diagonal(w_alone, item, 3)));
        EXPECT(is_near<T>(diagonal(s, item, 3), diagonal(s_alone, item, 3)));
    }
}

}  // namespace

template <class T> void test_routines() { products<T>(), cholesky<T>(), lu<T>(), qr<T>(), spectra<T>(); }
template void test_routines<float>();
template void test_routines<double>();
template void test_routines<manymatComplex>();
template void test_routines<manymatDoubleComplex>();
