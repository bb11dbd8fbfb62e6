// Tests the routines that have cuSOLVER's arguments in every type. port/program.cpp has their padded layouts.
#include "support.h"

namespace {

constexpr auto WITH = MANYMAT_EIG_MODE_VECTOR, WITHOUT = MANYMAT_EIG_MODE_NOVECTOR;

template <class T> std::vector<T> consecutive(const Matrices<T>& batch) {
    std::vector<T> values;
    EACH_ITEM for (int at = 0; at < batch.rows * batch.cols; ++at) {
        values.push_back(batch.given[1 + item * batch.stride + at % batch.rows + at / batch.rows * batch.ld]);
    }
    return values;
}

template <class T> Matrix matrix(const OnDevice<T>& batch, int item, int rows, int cols) {
    const std::vector<T> values = batch.read();
    return Matrix(rows, cols, [&](int i, int j) { return values[(item * cols + j) * rows + i]; });
}

template <class T> void eigenproblem(manymatJacobiInfo_t params) {
    const auto solve = EITHER(syevjBatched, heevjBatched);
    const Matrices<T> given(4, 4, 1);
    const OnDevice<T> a(consecutive(given));
    const OnDevice<Real<T>> w(std::vector<Real<T>>(COUNT * 4)), w_alone(w.read());
    OK(solve(handle, WITHOUT, UPPER, 4, a.start, 4, w_alone.start, nullptr, 1, Info().start, params, COUNT));
    OK(solve(handle, WITH, UPPER, 4, a.start, 4, w.start, nullptr, 1, Info().start, params, COUNT));
    EACH_ITEM {
        const Matrix z = matrix(a, item, 4, 4);
        EXPECT(is_near<T>(z * diagonal(w, item, 4) * z.adjoint(), hermitian(given.before(item))));
        EXPECT(is_near<T>(diagonal(w, item, 4), diagonal(w_alone, item, 4)));
    }
}

// U and V must be unitary whatever the rank is. The first item is zero, and the second is all ones.
template <class T> void svd(manymatJacobiInfo_t params, int m, int n) {
    const int k = std::min(m, n), ldu = std::max(m, 1);
    std::vector<T> values = consecutive(Matrices<T>(m, n));
    for (int at = 0; at < 2 * m * n; ++at) values[at] = at / (m * n);
    const OnDevice<T> a(values), u(std::vector<T>(COUNT * m * m, NAN)), v(std::vector<T>(COUNT * n * n, NAN));
    const OnDevice<Real<T>> s(std::vector<Real<T>>(COUNT * k)), s_alone(s.read());
    OK(TYPED(gesvdjBatched)(handle, WITH, m, n, a.start, ldu, s.start, u.start, ldu, v.start, n, nullptr, 1,
                            Info().start, params, COUNT));
    OK(TYPED(gesvdjBatched)(handle, WITHOUT, m, n, a.start, ldu, s_alone.start, nullptr, 0, nullptr, 0, nullptr, 1,
                            Info().start, params, COUNT));
    EACH_ITEM {
        const Matrix left = matrix(u, item, m, m), right = matrix(v, item, n, n), sigma = diagonal(s, item, k);
        EXPECT(is_near<T>(left.adjoint() * left, Matrix::scaling(m, 1)));
        EXPECT(is_near<T>(right.adjoint() * right, Matrix::scaling(n, 1)));
        EXPECT(is_near<T>(Matrix(m, k, left) * sigma * Matrix(n, k, right).adjoint(), matrix(a, item, m, n)));
        EXPECT(is_near<T>(sigma, diagonal(s_alone, item, k)));
    }
}

}  // namespace

template <class T> void test_jacobi() {
    manymatJacobiInfo_t params;
    OK(manymatCreateGesvdjInfo(&params));
    eigenproblem<T>(params), svd<T>(params, 5, 3), svd<T>(params, 2, 5), svd<T>(params, 3, 3), svd<T>(params, 0, 2);
    OK(manymatDestroyGesvdjInfo(params));
}
template void test_jacobi<float>();
template void test_jacobi<double>();
template void test_jacobi<manymatComplex>();
template void test_jacobi<manymatDoubleComplex>();
