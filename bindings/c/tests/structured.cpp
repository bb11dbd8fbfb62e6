// Tests the routines for general eigenvalues, matrix functions, and banded and indefinite matrices.
#include "support.h"

namespace {

template <class T> using Complex = std::complex<Real<T>>;

template <class T> struct List : OnDevice<T> {
    explicit List(int len) : OnDevice<T>(std::vector<T>(COUNT * len)) {}
};

template <class T> void nonsymmetric() {
    Matrices<T> a(4, 4), t(4, 4), z(4, 4), c(4, 4), shifted(1, 1, 9), x(4, 1);
    Matrices<Complex<T>> v(4, 4);
    List<Complex<T>> w(4), w_alone(4);
    OK(TYPED(geevStridedBatched)(handle, MANYMAT_EIG_MODE_VECTOR, 4, STRIDED(a), w.start, STRIDED(v), Info().start, COUNT));
    OK(TYPED(geevStridedBatched)(handle, MANYMAT_EIG_MODE_NOVECTOR, 4, STRIDED(a), w_alone.start, nullptr, 0, 0,
                                 Info().start, COUNT));
    EACH_ITEM EXPECT(is_near<T>(a.before(item) * v.after(item), v.after(item) * diagonal(w, item, 4)));
    EACH_ITEM EXPECT(is_near<T>(diagonal(w, item, 4), diagonal(w_alone, item, 4)));
    OK(TYPED(geesStridedBatched)(handle, 4, STRIDED(a), w.start, STRIDED(t), STRIDED(z), Info().start, COUNT));
    OK(TYPED(trsylStridedBatched)(handle, ADJOINT, N, 1, 4, 1, STRIDED(t), STRIDED(shifted), STRIDED(x), Info().start, COUNT));
    EACH_ITEM {
        EXPECT(is_near<T>(z.after(item) * t.after(item) * z.after(item).adjoint(), a.before(item)));
        EXPECT(is_near<T>(t.after(item).adjoint() * x.after(item) + x.after(item) * shifted.before(item), x.before(item)));
    }
    REFUSED("isgn", TYPED(trsylStridedBatched)(handle, N, N, 0, 4, 4, STRIDED(t), STRIDED(t), STRIDED(c), List<int>(1).start, COUNT));
}

// The matrix whose main diagonal is in this `row` of its band storage, with so many diagonals `above` that.
Matrix unpacked(const Matrix& band, int row, int above) {
    return Matrix(band.cols, band.cols, [&](int i, int j) {
        return j - i <= above && row + i - j < band.rows ? band(row + i - j, j) : 0;
    });
}

template <class T> void banded() {
    OnDevice<T> beside({-1, -1, -1}), d({3, 3, 3, 3});
    const Matrix tridiagonal(4, 4, [](int i, int j) { return i == j ? 3 : abs(i - j) == 1 ? -1 : 0; });
    Matrices<T> general(4, 2), definite(4, 2), apart(4, 2), together(4, 2), ab(5, 4), ab_too(5, 4);
    OK(TYPED(gtsvStridedBatched)(handle, 4, 2, beside.start, 0, d.start, 0, beside.start, 0, STRIDED(general), Info().start, COUNT));
    OK(TYPED(ptsvStridedBatched)(handle, 4, 2, d.start, 0, beside.start, 0, STRIDED(definite), Info().start, COUNT));
    List<int> pivots(4);
    OK(TYPED(gbtrfStridedBatched)(handle, 4, 1, 2, STRIDED(ab), pivots.start, Info().start, COUNT));
    OK(TYPED(gbtrsStridedBatched)(handle, ADJOINT, 4, 1, 2, 2, STRIDED(ab), pivots.start, STRIDED(apart), COUNT));
    OK(TYPED(gbsvStridedBatched)(handle, 4, 1, 2, 2, STRIDED(ab_too), pivots.start, STRIDED(together), Info().start, COUNT));
    EACH_ITEM {
        EXPECT(is_near<T>(tridiagonal * general.after(item), general.before(item)));
        EXPECT(is_near<T>(tridiagonal * definite.after(item), definite.before(item)));
        EXPECT(is_near<T>(unpacked(ab.before(item), 3, 2).adjoint() * apart.after(item), apart.before(item)));
        EXPECT(is_near<T>(unpacked(ab_too.before(item), 3, 2) * together.after(item), together.before(item)));
    }

    const std::vector<T> lower = {3, -1, 3, -1, 3, -1, 3, 0};
    OnDevice<T> factor(lower), factor_too(lower);
    OnDevice<int> info({7, 7});
    Matrices<T> first(4, 2), second(4, 2);
    OK(TYPED(pbtrfStridedBatched)(handle, LOWER, 4, 1, factor.start, 2, 8, info.start, 1));
    OK(TYPED(pbtrsStridedBatched)(handle, LOWER, 4, 1, 2, factor.start, 2, 0, STRIDED(first), COUNT));
    OK(TYPED(pbsvStridedBatched)(handle, LOWER, 4, 1, 2, factor_too.start, 2, 8, STRIDED(second), info.start + 1, 1));
    EXPECT(info.read() == std::vector({0, 0}) && is_near<T>(tridiagonal * second.after(0), second.before(0)));
    EACH_ITEM EXPECT(is_near<T>(tridiagonal * first.after(item), first.before(item)));
}

template <class T> void pivoted() {
    Matrices<T> a(4, 4, -3), b(4, 2), s(4, 4, -3), c(4, 2), wide(3, 4);
    List<int> pivots(4);
    OK(EITHER(sytrfStridedBatched, hetrfStridedBatched)(handle, UPPER, 4, STRIDED(a), pivots.start, Info().start, COUNT));
    OK(EITHER(sytrsStridedBatched, hetrsStridedBatched)(handle, UPPER, 4, 2, STRIDED(a), pivots.start, STRIDED(b), COUNT));
    OK(TYPED(sytrfStridedBatched)(handle, LOWER, 4, STRIDED(s), pivots.start, Info().start, COUNT));
    OK(TYPED(sytrsStridedBatched)(handle, LOWER, 4, 2, STRIDED(s), pivots.start, STRIDED(c), COUNT));
    List<T> tau(3);
    OK(TYPED(geqp3StridedBatched)(handle, 3, 4, STRIDED(wide), pivots.start, tau.start, Info().start, COUNT));
    const std::vector<int> columns = pivots.read();
    EACH_ITEM {
        const Matrix lower = s.before(item), given = wide.before(item), r = wide.after(item).upper();
        const Matrix symmetric(4, 4, [&](int i, int j) { return lower(std::max(i, j), std::min(i, j)); });
        const Matrix permuted(3, 4, [&](int i, int j) { return given(i, columns[4 * item + j] - 1); });
        EXPECT(is_near<T>(hermitian(a.before(item)) * b.after(item), b.before(item)));
        EXPECT(is_near<T>(symmetric * c.after(item), c.before(item)));
        EXPECT(is_near<T>(r.adjoint() * r, permuted.adjoint() * permuted));
    }
}

template <class T> void functions() {
    Matrices<T> a(3, 3, 4), small(3, 3), root(3, 3), inverse(3, 3), pseudo(3, 3), exponential(3, 3), u(3, 3), p(3, 3), z(3, 3);
    const Real<T> automatic = -1;
    List<Real<T>> w(3), cond(1), rcond(1);
    List<int> rank(1);
    OK(TYPED(sqrtmStridedBatched)(handle, 3, STRIDED(a), STRIDED(root), Info().start, COUNT));
    OK(TYPED(matrixPowerStridedBatched)(handle, 3, -1, STRIDED(a), STRIDED(inverse), Info().start, COUNT));
    OK(TYPED(pinvStridedBatched)(handle, 3, 3, STRIDED(a), &automatic, STRIDED(pseudo), Info().start, COUNT));
    OK(TYPED(expmStridedBatched)(handle, 3, STRIDED(small), STRIDED(exponential), Info().start, COUNT));
    OK(TYPED(polarStridedBatched)(handle, MANYMAT_SIDE_LEFT, 3, 3, STRIDED(a), STRIDED(u), STRIDED(p), Info().start, COUNT));
    OK(EITHER(sygvStridedBatched, hegvStridedBatched)(handle, UPPER, 3, STRIDED(p), STRIDED(a), w.start, STRIDED(z), Info().start, COUNT));
    OK(TYPED(matrixRankStridedBatched)(handle, 3, 2, STRIDED(a), &automatic, rank.start, Info().start, COUNT));
    OK(TYPED(condStridedBatched)(handle, MANYMAT_NORM_TWO, 3, 3, STRIDED(u), cond.start, Info().start, COUNT));
    OnDevice<T> factors({2, 0, 0, 8});
    OnDevice<Real<T>> norms(std::vector<Real<T>>(COUNT, 8));
    OK(TYPED(geconStridedBatched)(handle, MANYMAT_NORM_ONE, 2, factors.start, 2, 0, norms.start, rcond.start, Info().start, COUNT));
    EXPECT(rank.read() == std::vector<int>(COUNT, 2) && rcond.read() == std::vector<Real<T>>(COUNT, 0.25));
    EACH_ITEM {
        Matrix series = Matrix::scaling(3, 1);
        for (int k = 30; k > 0; --k) series = Matrix::scaling(3, 1) + Matrix::scaling(3, 1.0 / k) * small.before(item) * series;
        EXPECT(is_near<T>(exponential.after(item), series));
        EXPECT(is_near<T>(root.after(item) * root.after(item), a.before(item)));
        EXPECT(is_near<T>(inverse.after(item) * a.before(item), Matrix::scaling(3, 1)));
        EXPECT(is_near<T>(pseudo.after(item), inverse.after(item)));
        EXPECT(is_near<T>(p.after(item) * u.after(item), a.before(item)));
        EXPECT(is_near<T>(p.after(item) * z.after(item), hermitian(a.before(item)) * z.after(item) * diagonal(w, item, 3)));
        EXPECT(is_near<T>(diagonal(cond, item, 1), Matrix::scaling(1, 1)));
    }

    Matrices<T> x(3, 1);
    OK(TYPED(choleskyUpdateStridedBatched)(handle, UPPER, 3, STRIDED(a), x.start, x.stride, Info().start, COUNT));
    EACH_ITEM {
        const Matrix before = a.before(item).upper(), after = a.after(item).upper();
        EXPECT(is_near<T>(after.adjoint() * after, before.adjoint() * before + x.before(item) * x.before(item).adjoint()));
    }
    OK(TYPED(choleskyDowndateStridedBatched)(handle, UPPER, 3, STRIDED(a), x.start, x.stride, Info().start, COUNT));
    EACH_ITEM EXPECT(is_near<T>(a.after(item), a.before(item)));
}

// These factors are exact, and need row interchanges.
template <class T> void rectangular_lu() {
    OnDevice<T> tall({1, 2, 4, 4, 1, 0}), wide({1, 2, 3, 2, 5, 4});
    OnDevice<int> pivots({0, 0, 0, 0, -9}), info({-9, -9});
    OK(TYPED(getrfRectangularStridedBatched)(handle, 3, 2, tall.start, 3, 6, pivots.start, info.start, 1));
    OK(TYPED(getrfRectangularStridedBatched)(handle, 2, 3, wide.start, 2, 6, pivots.start + 2, info.start + 1, 1));
    EXPECT(pivots.read() == std::vector({3, 3, 2, 2, -9}) && info.read() == std::vector({0, 0}));
    EXPECT(tall.read() == std::vector<T>({4, 0.25, 0.5, 0, 4, 0.25}));
    EXPECT(wide.read() == std::vector<T>({2, 0.5, 2, 2, 4, 3}));
}

}  // namespace

template <class T> void test_structured() {
    nonsymmetric<T>(), banded<T>(), pivoted<T>(), functions<T>(), rectangular_lu<T>();
}
template void test_structured<float>();
template void test_structured<double>();
template void test_structured<manymatComplex>();
template void test_structured<manymatDoubleComplex>();
