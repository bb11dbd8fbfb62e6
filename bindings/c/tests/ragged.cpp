// Tests each ragged routine, on matrices that are padded and stored in reverse order.
#include "support.h"

namespace {

constexpr int ORDERS[COUNT] = {3, 0, 5}, TWOS[COUNT] = {2, 2, 2};

// The top left corners of the matrices of a strided batch, whose last matrix is the first item.
template <class T> struct Ragged : Matrices<T> {
    const int *row_counts, *col_counts;
    manymatShapes_t shapes;

    Ragged(const int* rows, const int* cols, double dominance = 0)
        : Matrices<T>(5, 5, dominance), row_counts(rows), col_counts(cols) {
        const int lds[COUNT] = {this->ld, this->ld, this->ld};
        const long long offsets[COUNT] = {2 * this->stride, this->stride, 0};
        OK(manymatCreateShapes(&shapes, COUNT, rows, cols, lds, offsets));
    }
    ~Ragged() { OK(manymatDestroyShapes(shapes)); }
    Matrix before(int item) const { return corner(item, Matrices<T>::before(COUNT - 1 - item)); }
    Matrix after(int item) const { return corner(item, Matrices<T>::after(COUNT - 1 - item)); }

  private:
    Matrix corner(int item, const Matrix& whole) const { return Matrix(row_counts[item], col_counts[item], whole); }
};
#define RAGGED(batch) (batch).start, (batch).shapes

Matrix transposed(const Matrix& a) {
    return Matrix(a.cols, a.rows, [&](int i, int j) { return a(j, i); });
}

template <class T> void products() {
    const T one = 1, zero = 0;
    const Real<T> real_one = 1, real_zero = 0;
    const Ragged<T> a(TWOS, ORDERS), b(TWOS, ORDERS), c(ORDERS, ORDERS), square(ORDERS, ORDERS, 1);
    const auto expect_upper = [&](manymatStatus_t status, auto expected) {
        OK(status);
        EACH_ITEM EXPECT(is_near<T>(c.after(item).upper(), expected(a.before(item), b.before(item)).upper()));
    };
    OK(TYPED(gemmRagged)(handle, ADJOINT, N, &one, RAGGED(a), RAGGED(b), &one, RAGGED(c)));
    EACH_ITEM EXPECT(is_near<T>(c.after(item), a.before(item).adjoint() * b.before(item) + c.before(item)));

    using M = const Matrix&;
    expect_upper(TYPED(syrkRagged)(handle, UPPER, MANYMAT_OP_T, &one, RAGGED(a), &zero, RAGGED(c)),
                 [](M a, M) { return transposed(a) * a; });
    expect_upper(EITHER(syrkRagged, herkRagged)(handle, UPPER, ADJOINT, &real_one, RAGGED(a), &real_zero, RAGGED(c)),
                 [](M a, M) { return a.adjoint() * a; });
    expect_upper(TYPED(syr2kRagged)(handle, UPPER, MANYMAT_OP_T, &one, RAGGED(a), RAGGED(b), &zero, RAGGED(c)),
                 [](M a, M b) { return transposed(a) * b + transposed(b) * a; });
    expect_upper(
        EITHER(syr2kRagged, her2kRagged)(handle, UPPER, ADJOINT, &one, RAGGED(a), RAGGED(b), &real_zero, RAGGED(c)),
        [](M a, M b) { return a.adjoint() * b + b.adjoint() * a; });

    constexpr auto RIGHT = MANYMAT_SIDE_RIGHT;
    OK(EITHER(symmRagged, hemmRagged)(handle, RIGHT, UPPER, &one, RAGGED(square), RAGGED(a), &zero, RAGGED(b)));
    EACH_ITEM EXPECT(is_near<T>(b.after(item), a.before(item) * hermitian(square.before(item))));
    OK(TYPED(symmRagged)(handle, RIGHT, UPPER, &one, RAGGED(square), RAGGED(a), &zero, RAGGED(b)));
    EACH_ITEM {
        const Matrix s = square.before(item);
        const Matrix symmetric(s.rows, s.cols, [&](int i, int j) { return i <= j ? s(i, j) : s(j, i); });
        EXPECT(is_near<T>(b.after(item), a.before(item) * symmetric));
    }
}

template <class T> void triangles() {
    constexpr auto LEFT = MANYMAT_SIDE_LEFT;
    const T one = 1;
    const Ragged<T> a(ORDERS, ORDERS, 8), b(ORDERS, TWOS);
    OK(TYPED(trmmRagged)(handle, LEFT, UPPER, ADJOINT, MANYMAT_DIAG_NON_UNIT, &one, RAGGED(a), RAGGED(b)));
    EACH_ITEM EXPECT(is_near<T>(b.after(item), a.before(item).upper().adjoint() * b.before(item)));
    OK(TYPED(trsmRagged)(handle, LEFT, UPPER, ADJOINT, MANYMAT_DIAG_NON_UNIT, &one, RAGGED(a), RAGGED(b)));
    EACH_ITEM EXPECT(is_near<T>(b.after(item), b.before(item)));
}

template <class T> void solvers() {
    const Ragged<T> definite(ORDERS, ORDERS, 8), general(ORDERS, ORDERS, 8), inverted(ORDERS, ORDERS, 8);
    const Ragged<T> x(ORDERS, TWOS), y(ORDERS, TWOS);
    OnDevice<int> pivots(std::vector<int>(10, -9));
    OK(TYPED(potrfRagged)(handle, UPPER, RAGGED(definite), Info().start));
    OK(TYPED(potrsRagged)(handle, UPPER, RAGGED(definite), RAGGED(x)));
    OK(TYPED(getrfRagged)(handle, RAGGED(general), pivots.start + 1, Info().start));
    OK(TYPED(getrsRagged)(handle, ADJOINT, RAGGED(general), pivots.start + 1, RAGGED(y)));
    OK(TYPED(invertRagged)(handle, RAGGED(inverted), Info().start));
    EXPECT(pivots.read() == std::vector({-9, 1, 2, 3, 1, 2, 3, 4, 5, -9}));
    EACH_ITEM {
        EXPECT(is_near<T>(hermitian(definite.before(item)) * x.after(item), x.before(item)));
        EXPECT(is_near<T>(general.before(item).adjoint() * y.after(item), y.before(item)));
        EXPECT(is_near<T>(inverted.before(item) * inverted.after(item), Matrix::scaling(ORDERS[item], 1)));
    }
}

}  // namespace

template <class T> void test_ragged() { products<T>(), triangles<T>(), solvers<T>(); }
template void test_ragged<float>();
template void test_ragged<double>();
template void test_ragged<manymatComplex>();
template void test_ragged<manymatDoubleComplex>();
