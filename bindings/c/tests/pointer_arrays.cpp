// Tests the routines that take arrays of pointers. The arrays list the matrices out of order.
#include "support.h"

namespace {

template <class T> OnDevice<T*> pointers(const Matrices<T>& stack) {
    return OnDevice<T*>({stack.start + 2 * stack.stride, stack.start, stack.start + stack.stride});
}
#define LISTED(stack) pointers(stack).start, (stack).ld

template <class T> void products() {
    const T one = 1, zero = 0;
    Matrices<T> a(4, 3), b(4, 5), c(3, 5), triangle(5, 5, 8);
    const OnDevice<T*> shared(std::vector<T*>(COUNT, a.start)), unread(std::vector<T*>(COUNT, nullptr));
    OK(TYPED(gemmBatched)(handle, ADJOINT, N, 3, 5, 4, &one, shared.start, a.ld, LISTED(b), &one, LISTED(c), COUNT));
    EACH_ITEM EXPECT(is_near<T>(c.after(item), a.before(0).adjoint() * b.before(item) + c.before(item)));
    OK(TYPED(gemmBatched)(handle, N, N, 3, 5, 4, &zero, unread.start, 3, unread.start, 4, &zero, LISTED(c), COUNT));
    EACH_ITEM EXPECT(is_near<T>(c.after(item), Matrix::scaling(3, 0) * c.before(item)));

    OK(TYPED(trsmBatched)(handle, MANYMAT_SIDE_RIGHT, UPPER, ADJOINT, MANYMAT_DIAG_NON_UNIT, 4, 5, &one,
                          LISTED(triangle), LISTED(b), COUNT));
    EACH_ITEM EXPECT(is_near<T>(b.after(item) * triangle.before(item).upper().adjoint(), b.before(item)));
}

template <class T> void lu(int n, bool swaps) {
    const std::vector<int> success(COUNT, 0), unset(COUNT, -9);
    OnDevice<int> pivots(std::vector<int>(COUNT * n)), factored(unset), inverted(unset);
    Matrices<T> a(n, n, swaps ? 1e-3 : n), b(n, 2), inverse(n, n);
    int *const list = swaps ? pivots.start : nullptr, info = -9;
    OK(TYPED(getrfBatched)(handle, n, LISTED(a), list, factored.start, COUNT));
    OK(TYPED(getrsBatched)(handle, N, n, 2, LISTED(a), list, LISTED(b), &info, COUNT));
    OK(TYPED(getriBatched)(handle, n, LISTED(a), list, LISTED(inverse), inverted.start, COUNT));
    EXPECT(info == 0 && factored.read() == success && inverted.read() == success);
    EACH_ITEM {
        EXPECT(is_near<T>(a.before(item) * b.after(item), b.before(item)));
        EXPECT(is_near<T>(inverse.after(item) * a.before(item), Matrix::scaling(n, 1)));
    }
    REFUSED("`lda`", TYPED(getrsBatched)(handle, N, n, 2, pointers(a).start, n - 1, list, LISTED(b), &info, COUNT));
    EXPECT(info == -5);
    REFUSED("`a` is null", TYPED(getrfBatched)(handle, n, nullptr, n, list, factored.start, COUNT));
}

template <class T> void singular() {
    OnDevice<T> a({1, 2, 2, 4, 1, 2, 1, 4}), c(std::vector<T>(8));
    OnDevice<T*> as({a.start + 4, a.start}), cs({c.start, c.start + 4});
    OnDevice<int> pivots({0, 0, 0, 0}), factored({-9, -9}), inverted({-9, -9});
    OK(TYPED(getrfBatched)(handle, 2, as.start, 2, pivots.start, factored.start, 2));
    OK(TYPED(getriBatched)(handle, 2, as.start, 2, pivots.start, cs.start, 2, inverted.start, 2));
    EXPECT(pivots.read() == std::vector({2, 2, 2, 2}) && factored.read() == std::vector({0, 2}));
    EXPECT(inverted.read() == std::vector({0, 2}) && c.read()[0] == T(2) && c.read()[4] != c.read()[4]);
}

// Two of these items fill one chunk. With α = 0, their A is never read.
template <class T> void chunks() {
    const int k = (100 << 20) / 2 / sizeof(T);
    const T zero = 0, two = 2;
    OnDevice<T> c({1, 2, 3});
    OnDevice<T*> cs({c.start + 1, c.start + 2, c.start}), unread(std::vector<T*>(3));
    OK(TYPED(gemmBatched)(handle, N, N, 1, 1, k, &zero, unread.start, 1, unread.start, k, &two, cs.start, 1, 3));
    EXPECT(c.read() == std::vector<T>({2, 4, 6}));
}

}  // namespace

template <class T> void test_pointer_arrays() {
    products<T>(), lu<T>(3, true), lu<T>(3, false), lu<T>(40, false), singular<T>(), chunks<T>();
}
template void test_pointer_arrays<float>();
template void test_pointer_arrays<double>();
template void test_pointer_arrays<manymatComplex>();
template void test_pointer_arrays<manymatDoubleComplex>();
