// Tests the routines that take arrays of pointers. The arrays list their matrices out of order, some pointers are
// aligned only to their elements, and the first input repeats a pointer.
#include <algorithm>

#include "support.h"

// Only debug builds export this. A name that is not that of a path allows all paths again.
extern "C" manymatStatus_t manymatTestPath(manymatHandle_t handle, const char* name) __attribute__((weak));

namespace {

// Random matrices with NaN in every gap. Every third one starts one element after a 16-byte boundary.
template <class T> struct Scattered {
    int rows, cols, ld, step;
    std::vector<size_t> offsets;
    std::vector<T> given;
    OnDevice<T> memory;
    OnDevice<T*> table;
    // This is not on a 16-byte boundary either.
    T** array = table.start + 1;

    struct Options {
        // This is added to the diagonal, which is then real.
        double dominance = 0;
        int gap = 0, step = 1;
        bool repeats = false;
    };

    Scattered(int count, int rows, int cols, Options options = {})
        : rows(rows), cols(cols), ld(rows * std::abs(options.step) + options.gap), step(options.step),
          offsets(shuffled(count, options.repeats)), given(random(options.dominance)), memory(given),
          table(pointers()) {}

    Matrix before(int item) const { return of(given, item); }
    std::vector<Matrix> after() const {
        const std::vector<T> values = memory.read();
        bool keeps_gaps = true;
        for (size_t at = 0; at < given.size(); ++at) keeps_gaps &= given[at] == given[at] || values[at] != values[at];
        EXPECT(keeps_gaps);
        std::vector<Matrix> matrices;
        for (size_t item = 0; item < offsets.size(); ++item) matrices.push_back(of(values, item));
        return matrices;
    }

  private:
    static inline std::mt19937 bits;

    size_t slot_len() const { return (ld * cols + 7) / 4 * 4; }
    size_t index(int item, int i, int j) const { return offsets[item] + (step < 0 ? i + 1 - rows : i) * step + j * ld; }
    Matrix of(const std::vector<T>& values, int item) const {
        return Matrix(rows, cols, [&](int i, int j) { return values[index(item, i, j)]; });
    }
    std::vector<size_t> shuffled(int count, bool repeats) const {
        std::vector<size_t> starts;
        for (int slot = 0; slot < count; ++slot) starts.push_back(slot * slot_len() + (slot % 3 == 1));
        std::shuffle(starts.begin(), starts.end(), bits);
        if (repeats && count > 3) starts.back() = starts.front();
        return starts;
    }
    std::vector<T> random(double dominance) const {
        std::uniform_real_distribution<Real<T>> part(-1, 1);
        std::vector<T> values(offsets.size() * slot_len(), T(NAN));
        for (size_t at = 0; at < offsets.size() * rows * cols; ++at) {
            const int item = at / rows / cols, i = at % rows, j = at / rows % cols;
            T value = part(bits);
            if constexpr (IS_COMPLEX<T>) value.imag(part(bits));
            values[index(item, i, j)] = i == j && dominance ? T(std::real(value) + dominance) : value;
        }
        return values;
    }
    std::vector<T*> pointers() const {
        std::vector<T*> all = {nullptr};
        for (size_t offset : offsets) all.push_back(memory.start + offset);
        return all;
    }
};

#define ARRAY(matrices) (matrices).array, (matrices).ld

// Expects `holds` for each item, with what `results` then has for that.
template <class T> void expect_each(const Scattered<T>& results, const char* routine, auto holds) {
    const std::vector<Matrix> after = results.after();
    for (int item = 0; item < (int)after.size(); ++item) {
        const bool is_right = holds(item, after[item]);
        if (!is_right) printf("%s: item %d, of %d by %d\n", routine, item, results.rows, results.cols);
        EXPECT(is_right);
    }
}

struct Infos : OnDevice<int> {
    explicit Infos(int count) : OnDevice(std::vector<int>(count, -9)) {}
    ~Infos() { EXPECT(read() == std::vector<int>(len, 0)); }
};

template <class T> void gemm(int count, int m, int n, int k, bool is_adjoint = false, int gap = 0) {
    const T one = 1;
    const auto op = is_adjoint ? ADJOINT : N;
    Scattered<T> a(count, is_adjoint ? k : m, is_adjoint ? m : k, {.gap = gap, .repeats = true});
    Scattered<T> b(count, is_adjoint ? n : k, is_adjoint ? k : n, {.gap = gap}), c(count, m, n, {.gap = gap});
    OK(TYPED(gemmBatched)(handle, op, op, m, n, k, &one, ARRAY(a), ARRAY(b), &one, ARRAY(c), count));
    const auto applied = [&](const Matrix& x) { return is_adjoint ? x.adjoint() : x; };
    expect_each(c, "gemm", [&](int item, const Matrix& result) {
        return is_near<T>(result, applied(a.before(item)) * applied(b.before(item)) + c.before(item));
    });
}

template <class T> void gemv(int count, int m, int n, int incx, int incy) {
    const T one = 1;
    Scattered<T> a(count, m, n, {.repeats = true}), x(count, m, 1, {.step = incx}), y(count, n, 1, {.step = incy});
    OK(TYPED(gemvBatched)(handle, ADJOINT, m, n, &one, ARRAY(a), x.array, incx, &one, y.array, incy, count));
    expect_each(y, "gemv", [&](int item, const Matrix& result) {
        return is_near<T>(result, a.before(item).adjoint() * x.before(item) + y.before(item));
    });
}

template <class T> void trsm(int count, int m, int n) {
    const T one = 1;
    Scattered<T> a(count, n, n, {.dominance = n + 2.0, .repeats = true}), b(count, m, n);
    OK(TYPED(trsmBatched)(handle, MANYMAT_SIDE_RIGHT, UPPER, ADJOINT, MANYMAT_DIAG_NON_UNIT, m, n, &one, ARRAY(a),
                          ARRAY(b), count));
    expect_each(b, "trsm", [&](int item, const Matrix& x) {
        return is_near<T>(x * a.before(item).upper().adjoint(), b.before(item));
    });
}

// If it `pivots`, each matrix has its rows reversed, so that it needs interchanges and is still well conditioned.
template <class T> void lu(int count, int n, int nrhs, bool pivots) {
    Scattered<T> a(count, n, n, {.dominance = n + 2.0}), b(count, n, nrhs, {.gap = 1}), inverse(count, n, n);
    for (size_t offset : pivots ? a.offsets : std::vector<size_t>()) {
        for (int j = 0; j < n; ++j) std::reverse(&a.given[offset + j * n], &a.given[offset + j * n + n]);
    }
    OK(manymatUpload(handle, a.memory.start, a.given.data(), a.given.size() * sizeof(T)));
    const OnDevice<int> rows(std::vector<int>(count * n));
    int *const list = pivots ? rows.start : nullptr, info = -9;
    OK(TYPED(getrfBatched)(handle, n, ARRAY(a), list, Infos(count).start, count));
    OK(TYPED(getrsBatched)(handle, N, n, nrhs, ARRAY(a), list, ARRAY(b), &info, count));
    OK(TYPED(getriBatched)(handle, n, ARRAY(a), list, ARRAY(inverse), Infos(count).start, count));
    EXPECT(info == 0 && (int)a.after().size() == count);
    expect_each(b, "getrs", [&](int item, const Matrix& x) { return is_near<T>(a.before(item) * x, b.before(item)); });
    expect_each(inverse, "getri", [&](int item, const Matrix& x) {
        return is_near<T>(x * a.before(item), Matrix::scaling(n, 1));
    });
}

template <class T> void matinv(int count, int n, bool is_in_place) {
    Scattered<T> a(count, n, n, {.dominance = n + 2.0, .repeats = !is_in_place}), c(count, n, n, {.gap = 1});
    const Scattered<T>& inverse = is_in_place ? a : c;
    OK(TYPED(matinvBatched)(handle, n, ARRAY(a), ARRAY(inverse), Infos(count).start, count));
    expect_each(inverse, "matinv", [&](int item, const Matrix& x) {
        return is_near<T>(x * a.before(item), Matrix::scaling(n, 1));
    });
}

template <class T> void cholesky(int count, int n, int nrhs) {
    Scattered<T> a(count, n, n, {.dominance = n + 2.0}), b(count, n, nrhs);
    OK(TYPED(potrfBatched)(handle, UPPER, n, ARRAY(a), Infos(count).start, count));
    OK(TYPED(potrsBatched)(handle, UPPER, n, nrhs, ARRAY(a), ARRAY(b), Infos(1).start, count));
    expect_each(a, "potrf", [&](int item, const Matrix& u) {
        const Matrix given = a.before(item), kept(n, n, [&](int i, int j) { return (i > j ? u : given)(i, j); });
        return is_near<T>(u.upper().adjoint() * u.upper(), hermitian(given)) && kept.elements == given.elements;
    });
    expect_each(b, "potrs", [&](int item, const Matrix& x) {
        return is_near<T>(hermitian(a.before(item)) * x, b.before(item));
    });
}

template <class T> void geqrf(int count, int m, int n) {
    Scattered<T> a(count, m, n), tau(count, std::min(m, n), 1);
    int info = -9;
    OK(TYPED(geqrfBatched)(handle, m, n, ARRAY(a), tau.array, &info, count));
    EXPECT(info == 0);
    const std::vector<Matrix> taus = tau.after();
    expect_each(a, "geqrf", [&](int item, const Matrix& factors) {
        Matrix product = factors.upper();
        for (int k = std::min(m, n) - 1; k >= 0; --k) {
            const Matrix v(m, 1, [&](int i, int) { return i > k ? factors(i, k) : Number(i == k); });
            product = product + v * (Matrix::scaling(1, -taus[item](k, 0)) * (v.adjoint() * product));
        }
        return is_near<T>(product, a.before(item));
    });
}

// The solution satisfies the normal equations.
template <class T> void gels(int count, int m, int n, bool has_infos) {
    Scattered<T> a(count, m, n, {.dominance = 8}), b(count, m, 2);
    int info = -9;
    OK(TYPED(gelsBatched)(handle, N, m, n, 2, ARRAY(a), ARRAY(b), &info, has_infos ? Infos(count).start : nullptr,
                          count));
    EXPECT(info == 0);
    expect_each(b, "gels", [&](int item, const Matrix& x) {
        const Matrix adjoint = a.before(item).adjoint();
        return is_near<T>(adjoint * (a.before(item) * x.top(n)), adjoint * b.before(item));
    });
}

template <class T> void solvers(int count, int n) {
    trsm<T>(count, n + 3, n), lu<T>(count, n, 2, true), cholesky<T>(count, n, 1), matinv<T>(count, n, false);
    geqrf<T>(count, n + 4, n);
}

// A scalar of zero hides the pointers to what it multiplies.
template <class T> void zero_scalars() {
    const T zero = 0, two = 2;
    const OnDevice<T*> unread(std::vector<T*>(COUNT, nullptr));
    Scattered<T> c(COUNT, 3, 5), y(COUNT, 3, 1);
    OK(TYPED(gemmBatched)(handle, N, N, 3, 5, 4, &zero, unread.start, 3, unread.start, 4, &two, ARRAY(c), COUNT));
    OK(TYPED(gemvBatched)(handle, N, 3, 4, &zero, unread.start, 3, unread.start, 1, &two, y.array, 1, COUNT));
    for (const Scattered<T>* doubled : {&c, &y}) {
        expect_each(*doubled, "alpha = 0", [&](int item, const Matrix& result) {
            return is_near<T>(result, doubled->before(item) + doubled->before(item));
        });
    }
    OK(TYPED(trsmBatched)(handle, MANYMAT_SIDE_LEFT, UPPER, N, MANYMAT_DIAG_UNIT, 3, 5, &zero, unread.start, 3,
                          ARRAY(c), COUNT));
    expect_each(c, "alpha = 0", [](int, const Matrix& result) { return result.elements == std::vector<Number>(15); });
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

template <class T> void refusals(bool is_host) {
    const T one = 1;
    Scattered<T> a(COUNT, 3, 3), b(COUNT, 3, 3);
    const OnDevice<int> infos({0, 0, 0});
    int info = -9;
    REFUSED("`lda`", TYPED(getrsBatched)(handle, N, 3, 3, a.array, 2, nullptr, ARRAY(b), &info, COUNT));
    EXPECT(info == -5);
    REFUSED("`tau` is null", TYPED(geqrfBatched)(handle, 3, 3, ARRAY(a), nullptr, &info, COUNT));
    EXPECT(info == -5);
    REFUSED("`a` is null", TYPED(getrfBatched)(handle, 3, nullptr, 3, nullptr, infos.start, COUNT));
    REFUSED("`a` reaches", TYPED(potrfBatched)(handle, UPPER, 3, ARRAY(a), infos.start, COUNT + 1));
    REFUSED("`c` may overlap `a`",
            TYPED(gemmBatched)(handle, N, N, 3, 3, 3, &one, ARRAY(a), ARRAY(b), &one, ARRAY(a), COUNT));
    FAILS(NOT_SUPPORTED, "`trans`",
          TYPED(gelsBatched)(handle, ADJOINT, 3, 3, 3, ARRAY(a), ARRAY(b), &info, nullptr, COUNT));
    OK(TYPED(gemmBatched)(handle, N, N, 3, 3, 3, &one, nullptr, 3, nullptr, 3, &one, nullptr, 3, 0));
    if (is_host) {
        for (T* invalid : {(T*)nullptr, a.memory.start + a.memory.len - 8, (T*)((char*)a.memory.start + 1)}) {
            const OnDevice<T*> array({a.memory.start, invalid});
            REFUSED("pointer at index 1", TYPED(getrfBatched)(handle, 3, array.start, 3, nullptr, infos.start, 2));
        }
    } else {
        REFUSED("2^34", TYPED(getrfBatched)(handle, 9, a.array, INT32_MAX, nullptr, infos.start, COUNT));
    }
    expect_each(a, "a refusal", [&](int item, const Matrix& kept) { return kept.elements == a.before(item).elements; });
}

void on_path(const char* path, auto test) {
    if (!manymatTestPath) {
        printf("a release build cannot force the %s path, so the default one is tested\n", path);
        test();
        return;
    }
    OK(manymatTestPath(handle, path));
    test();
    OK(manymatTestPath(handle, ""));
}

// Each kind of kernel once: those that stage many items, load packets, or work in global memory.
template <class T> void sample_of_kernels() {
    on_path("packed", [] { gemm<T>(70, 4, 4, 4); });
    on_path("tensor", [] { gemm<T>(4, 24, 16, 20); });
    on_path("register-tiled", [] { matinv<T>(37, 6, false); });
    gemv<T>(5, 4, 3, -2, 3);
}

template <class T> void all_kernels() {
    for (const char* path : {"generic", "item", "packed", "subgroup", "register-tiled", "aligned-large", "tensor"}) {
        on_path(path, [] { gemm<T>(37, 12, 16, 8, true, 4), gemm<T>(4, 36, 40, 44); });
    }
    on_path("packed", [] { gemm<T>(150, 2, 2, 2), gemm<T>(70, 3, 5, 7), gemm<T>(9, 6, 10, 14, true); });
    // With one matrix for each group, the range of every index is known, which has misled NVRTC.
    on_path("packed", [] { gemm<T>(4, 32, 1, 32), gemm<T>(4, 8, 4, 128); });
    on_path("tensor", [] { gemm<T>(4, 17, 19, 21), gemm<T>(4, 34, 18, 22, true), gemm<T>(3, 136, 132, 140); });
    on_path("split-k", [] { gemm<T>(4, 8, 4, 1028), gemm<T>(1, 4, 4, 516, true); });
    on_path("item", [] { solvers<T>(150, 2); });
    on_path("register-tiled", [] { solvers<T>(37, 12); });
    on_path("packed", [] { trsm<T>(9, 7, 12), matinv<T>(9, 12, true); });
}

// Whatever the planner chooses for kernels of exact sizes: one matrix, panels of right-hand sides, blocks, and TSQR.
template <class T> void all_sizes() {
    OK(manymatSetSpecialization(handle, MANYMAT_SPECIALIZE_ALWAYS));
    gemm<T>(1, 8, 8, 8), gemm<T>(37, 2, 2, 2), gemm<T>(5, 20, 24, 28, true, 1), gemv<T>(37, 32, 16, 1, 1);
    solvers<T>(1, 5), solvers<T>(4, 40), solvers<T>(3, 140);
    trsm<T>(2, 700, 8), lu<T>(4, 8, 300, true), lu<T>(3, 40, 2, false), cholesky<T>(3, 70, 70);
    geqrf<T>(3, 1500, 8), geqrf<T>(4, 8, 20), gels<T>(3, 1500, 8, false), gels<T>(37, 9, 5, true);
    gels<T>(3, 144, 140, true);
    OK(manymatSetSpecialization(handle, MANYMAT_SPECIALIZE_BY_SIZE));
}

}  // namespace

// The simulator takes a second or two to compile each kernel, so a GPU gets only a sample unless CI_IS_FULL is set.
template <class T> void test_pointer_arrays() {
    const char* device;
    OK(manymatGetDeviceName(handle, &device));
    const bool is_host = strncmp(device, "host", 4) == 0, is_full = getenv("CI_IS_FULL") && *getenv("CI_IS_FULL");

    singular<T>(), refusals<T>(is_host);
    if (!is_host) sample_of_kernels<T>();
    if (is_host || is_full) {
        zero_scalars<T>(), gemm<T>(5, 3, 5, 4, true, 1), gemv<T>(5, 4, 3, -2, 3);
        gemm<T>(5, 20, 24, 28), gemv<T>(37, 40, 20, 1, -1), solvers<T>(37, 3), solvers<T>(3, 66);
        lu<T>(5, 3, 2, false), matinv<T>(5, 3, true), cholesky<T>(5, 3, 2), gels<T>(37, 4, 3, false);
        gels<T>(3, 70, 66, true);
    }
    if (is_full && !is_host) all_kernels<T>();
    if (is_full) all_sizes<T>();
}
template void test_pointer_arrays<float>();
template void test_pointer_arrays<double>();
template void test_pointer_arrays<manymatComplex>();
template void test_pointer_arrays<manymatDoubleComplex>();
