// Matrices on the host and the device, for testing through the header alone.
#ifndef SUPPORT_H
#define SUPPORT_H

#include <manymat.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <tuple>
#include <vector>

extern manymatHandle_t handle;
extern int checks;

inline void expect(bool holds, const char* condition, const char* file, int line) {
    ++checks;
    if (!holds) printf("%s:%d: not %s\nThe last error: %s\n", file, line, condition, manymatGetLastError()), exit(1);
}

#define EXPECT(condition) expect(condition, #condition, __FILE__, __LINE__)
#define OK(call) EXPECT((call) == MANYMAT_STATUS_SUCCESS)
// Expects a call to fail with this status and with a message that contains this text.
#define FAILS(status, text, call) EXPECT((call) == MANYMAT_STATUS_##status && strstr(manymatGetLastError(), text))
#define REFUSED(text, call) FAILS(INVALID_VALUE, text, call)

template <class T> using Real = decltype(std::abs(T()));
template <class T> constexpr bool IS_COMPLEX = !std::is_same_v<T, Real<T>>;

// Selects the function for the type T. The complex functions may have a different name from the real ones.
#define EITHER(real, complex)                             \
    std::get<2 * IS_COMPLEX<T> + (sizeof(Real<T>) == 8)>( \
        std::tuple(&manymatS##real, &manymatD##real, &manymatC##complex, &manymatZ##complex))
#define TYPED(name) EITHER(name, name)
#define STRIDED(stack) (stack).start, (stack).ld, (stack).stride

constexpr auto N = MANYMAT_OP_N, ADJOINT = MANYMAT_OP_C;
constexpr auto LOWER = MANYMAT_FILL_MODE_LOWER, UPPER = MANYMAT_FILL_MODE_UPPER;
constexpr int COUNT = 3;

using Number = std::complex<double>;

struct Matrix {
    int rows, cols;
    std::vector<Number> elements;

    Matrix(int rows, int cols, auto element) : rows(rows), cols(cols) {
        for (int at = 0; at < rows * cols; ++at) elements.push_back(element(at % rows, at / rows));
    }
    Number operator()(int i, int j) const { return elements[i + j * rows]; }
    Matrix operator*(const Matrix& b) const {
        return Matrix(rows, b.cols, [&](int i, int j) {
            Number sum = 0;
            for (int k = 0; k < cols; ++k) sum += (*this)(i, k) * b(k, j);
            return sum;
        });
    }
    Matrix operator+(const Matrix& b) const {
        return Matrix(rows, cols, [&](int i, int j) { return (*this)(i, j) + b(i, j); });
    }
    Matrix adjoint() const {
        return Matrix(cols, rows, [&](int i, int j) { return conj((*this)(j, i)); });
    }
    Matrix top(int count) const { return Matrix(count, cols, *this); }
    Matrix upper() const {
        return Matrix(rows, cols, [&](int i, int j) { return i <= j ? (*this)(i, j) : 0; });
    }
    static Matrix scaling(int n, Number by) {
        return Matrix(n, n, [&](int i, int j) { return i == j ? by : 0; });
    }
};

// Sizes and elements are at most about 40, so rounding errors stay far below this tolerance, and a wrong element
// is far above it.
template <class T> bool is_near(const Matrix& x, const Matrix& y) {
    bool all = x.rows == y.rows && x.cols == y.cols;
    for (size_t at = 0; all && at < x.elements.size(); ++at) {
        all = abs(x.elements[at] - y.elements[at]) < 4096 * std::numeric_limits<Real<T>>::epsilon();
    }
    return all;
}

template <class T> struct OnDevice {
    T* start;
    size_t len;

    explicit OnDevice(const std::vector<T>& values) : len(values.size()) {
        OK(manymatMalloc(handle, (void**)&start, len * sizeof(T)));
        OK(manymatUpload(handle, start, values.data(), len * sizeof(T)));
    }
    OnDevice(const OnDevice&) = delete;
    ~OnDevice() { OK(manymatFree(handle, start)); }
    std::vector<T> read() const {
        std::vector<T> values(len);
        OK(manymatDownload(handle, values.data(), start, len * sizeof(T)));
        return values;
    }
};

// COUNT random matrices that start at an odd element, with NaN in every gap.
template <class T> struct Matrices {
    int rows, cols, ld;
    long long stride;
    std::vector<T> given;
    OnDevice<T> memory;
    T* start;

    // Adds `dominance` to the diagonal, and makes it real.
    Matrices(int rows, int cols, double dominance = 0)
        : rows(rows), cols(cols), ld(rows + 1), stride(ld * cols + 2), given(random(dominance)), memory(given),
          start(memory.start + 1) {}

    Matrix before(int item) const { return of(given, item); }
    Matrix after(int item) const {
        const std::vector<T> values = memory.read();
        bool keeps_gaps = true;
        for (size_t at = 0; at < given.size(); ++at) keeps_gaps &= given[at] == given[at] || values[at] != values[at];
        EXPECT(keeps_gaps);
        return of(values, item);
    }

  private:
    Matrix of(const std::vector<T>& values, int item) const {
        return Matrix(rows, cols, [&](int i, int j) { return values[1 + item * stride + i + j * ld]; });
    }
    std::vector<T> random(double dominance) const {
        static std::mt19937 bits;
        std::uniform_real_distribution<Real<T>> part(-1, 1);
        std::vector<T> values(1 + COUNT * stride, T(NAN));
        for (int at = 0; at < COUNT * rows * cols; ++at) {
            const int item = at / rows / cols, i = at % rows, j = at / rows % cols;
            T value = part(bits);
            if constexpr (IS_COMPLEX<T>) value.imag(part(bits));
            values[1 + item * stride + i + j * ld] = i == j && dominance ? T(std::real(value) + dominance) : value;
        }
        return values;
    }
};

#define EACH_ITEM for (int item = 0; item < COUNT; ++item)

inline Matrix hermitian(const Matrix& upper) {
    return Matrix(upper.rows, upper.cols, [&](int i, int j) { return i <= j ? upper(i, j) : conj(upper(j, i)); });
}

template <class T> Matrix diagonal(const OnDevice<T>& lists, int item, int n) {
    const std::vector<T> values = lists.read();
    return Matrix(n, n, [&](int i, int j) { return i == j ? values[item * n + i] : 0; });
}

struct Info : OnDevice<int> {
    Info() : OnDevice(std::vector<int>(COUNT, -9)) {}
    ~Info() { EXPECT(read() == std::vector<int>(COUNT, 0)); }
};

template <class T> void test_routines();
template <class T> void test_structured();
template <class T> void test_jacobi();
template <class T> void test_ragged();
template <class T> void test_operators();
template <class T> void test_pointer_arrays();
void test_refusals(), test_streams(), test_opencl_queue();

#endif
