// Tests softmax, the norms and attention on padded operands.
#include "support.h"

namespace {

template <class T> constexpr manymatDataType_t DTYPE = sizeof(T) == 4 ? MANYMAT_R_32F : MANYMAT_R_64F;
#define VECTORS(batch) (batch).start, (batch).stride

Matrix map(const Matrix& x, auto function) {
    return Matrix(x.rows, x.cols, [&](int i, int j) { return function(x(i, j).real(), i); });
}

double sum(const Matrix& x) {
    double total = 0;
    for (Number element : x.elements) total += element.real();
    return total;
}

// The softmax of the first `len` elements of a column. The others become zero.
Matrix softmax(const Matrix& x, double scale, int len) {
    const Matrix powers = map(x, [&](double value, int i) { return i < len ? exp(scale * value) : 0; });
    return map(powers, [&](double value, int) { return len > 0 ? value / sum(powers) : 0; });
}

template <class T> void rows() {
    constexpr int LEN = 7;
    const Matrices<T> x(LEN, 1), y(LEN, 1), weight(LEN, 1), bias(LEN, 1);
    OK(manymatSoftmax(handle, DTYPE<T>, LEN, 3, VECTORS(x), VECTORS(y), COUNT));
    EACH_ITEM EXPECT(is_near<T>(y.after(item), softmax(x.before(item), 3, LEN)));
    OK(manymatLogSoftmax(handle, DTYPE<T>, LEN, 3, VECTORS(x), VECTORS(y), COUNT));
    EACH_ITEM {
        const Matrix powers = map(y.after(item), [](double value, int) { return exp(value); });
        EXPECT(is_near<T>(powers, softmax(x.before(item), 3, LEN)));
    }

    const auto normalised = [&](const Matrix& x, double mean) {
        const double variance = sum(map(x, [&](double value, int) { return pow(value - mean, 2); })) / LEN;
        const Matrix factors = weight.before(0);
        return map(x, [&](double value, int i) { return (value - mean) / sqrt(variance + 0.5) * factors(i, 0); });
    };
    OK(manymatLayerNorm(handle, DTYPE<T>, LEN, 0.5, VECTORS(x), weight.start, bias.start, VECTORS(y), COUNT));
    EACH_ITEM EXPECT(is_near<T>(y.after(item), normalised(x.before(item), sum(x.before(item)) / LEN) + bias.before(0)));
    OK(manymatRmsNorm(handle, DTYPE<T>, LEN, 0.5, VECTORS(x), weight.start, nullptr, VECTORS(y), COUNT));
    EACH_ITEM EXPECT(is_near<T>(y.after(item), normalised(x.before(item), 0)));
}

// Each column of a matrix is one position, and holds all its heads. Two query heads share each key head.
template <class T> void attention(manymatCausality_t causal, bool has_counts) {
    constexpr int HEADS = 4, KEY_HEADS = 2, QUERIES = 3, KEYS = 5, D = 4, DV = 2;
    const Matrices<T> q(HEADS * D, QUERIES), k(KEY_HEADS * D, KEYS), v(KEY_HEADS * DV, KEYS), o(HEADS * DV, QUERIES);
    const std::vector<int> counts = has_counts ? std::vector({4, 0, 5}) : std::vector(COUNT, KEYS);
    const OnDevice<int> key_counts(counts);
    OK(manymatAttention(handle, DTYPE<T>, causal, HEADS, KEY_HEADS, QUERIES, KEYS, D, DV, 2, q.start, q.ld, D, q.stride,
                        k.start, k.ld, D, k.stride, v.start, v.ld, DV, v.stride,
                        has_counts ? key_counts.start : nullptr, o.start, o.ld, DV, o.stride, COUNT));
    const auto part = [](const Matrix& all, int head, int len, int first, int positions) {
        return Matrix(len, positions, [&](int i, int j) { return all(head * len + i, first + j); });
    };
    EACH_ITEM {
        const Matrix results = o.after(item);
        for (int at = 0; at < HEADS * QUERIES; ++at) {
            const int head = at / QUERIES, query = at % QUERIES;
            const int last = query + (causal == MANYMAT_CAUSAL_BOTTOM_RIGHT ? counts[item] - QUERIES : 0);
            const int seen = causal == MANYMAT_CAUSAL_NONE ? counts[item] : std::min(last + 1, counts[item]);
            const Matrix keys = part(k.before(item), head / 2, D, 0, KEYS);
            const Matrix weights = softmax(keys.adjoint() * part(q.before(item), head, D, query, 1), 2, seen);
            const Matrix values = part(v.before(item), head / 2, DV, 0, KEYS);
            EXPECT(is_near<T>(part(results, head, DV, query, 1), values * weights));
        }
    }
}

}  // namespace

template <class T> void test_operators() {
    rows<T>();
    attention<T>(MANYMAT_CAUSAL_NONE, false), attention<T>(MANYMAT_CAUSAL_NONE, true);
    attention<T>(MANYMAT_CAUSAL_TOP_LEFT, false), attention<T>(MANYMAT_CAUSAL_BOTTOM_RIGHT, true);
}
template void test_operators<float>();
template void test_operators<double>();
