/* Solves 1,000 linear systems whose orders range from 1 to 6, as one ragged batch. */
#include <manymat.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) \
    if ((call) != MANYMAT_STATUS_SUCCESS) fprintf(stderr, "%s\n", manymatGetLastError()), exit(1)

enum { MAX_ORDER = 6, COUNT = 1000 };

int main(void) {
    static double a[COUNT * MAX_ORDER * MAX_ORDER], b[COUNT * MAX_ORDER];
    static int orders[COUNT], ones[COUNT], info[COUNT];
    int elements = 0, unknowns = 0;
    for (int i = 0; i < COUNT; ++i) {
        /* The matrix is the identity plus a matrix of ones, and every unknown of system i is i. */
        const int n = orders[i] = 1 + i % MAX_ORDER;
        ones[i] = 1;
        for (int k = 0; k < n * n; ++k) a[elements++] = 1 + (k % (n + 1) == 0);
        for (int k = 0; k < n; ++k) b[unknowns++] = (n + 1) * i;
    }

    manymatHandle_t handle;
    manymatShapes_t squares, columns;
    void *on_a, *on_b, *on_info;
    CHECK(manymatCreate(&handle));
    CHECK(manymatCreateShapes(&squares, COUNT, orders, orders, NULL, NULL));
    CHECK(manymatCreateShapes(&columns, COUNT, orders, ones, NULL, NULL));
    CHECK(manymatMalloc(handle, &on_a, sizeof a));
    CHECK(manymatMalloc(handle, &on_b, sizeof b));
    CHECK(manymatMalloc(handle, &on_info, sizeof info));
    CHECK(manymatUpload(handle, on_a, a, sizeof a));
    CHECK(manymatUpload(handle, on_b, b, sizeof b));

    CHECK(manymatDpotrfRagged(handle, MANYMAT_FILL_MODE_LOWER, on_a, squares, on_info));
    CHECK(manymatDpotrsRagged(handle, MANYMAT_FILL_MODE_LOWER, on_a, squares, on_b, columns));

    CHECK(manymatDownload(handle, b, on_b, sizeof b));
    CHECK(manymatDownload(handle, info, on_info, sizeof info));
    int solved = 0;
    const double *x = b;
    for (int i = 0; i < COUNT; ++i) {
        double error = 0;
        for (int k = 0; k < orders[i]; ++k) error += fabs(*x++ - i);
        solved += info[i] == 0 && error < 1e-10;
    }
    printf("%d of %d systems of mixed orders solved\n", solved, COUNT);

    CHECK(manymatFree(handle, on_a));
    CHECK(manymatFree(handle, on_b));
    CHECK(manymatFree(handle, on_info));
    CHECK(manymatDestroyShapes(squares));
    CHECK(manymatDestroyShapes(columns));
    CHECK(manymatDestroy(handle));
    return solved != COUNT;
}
