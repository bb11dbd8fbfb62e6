/* Solves 10,000 linear systems of order 2. */
#include <manymat.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) \
    if ((call) != MANYMAT_STATUS_SUCCESS) fprintf(stderr, "%s\n", manymatGetLastError()), exit(1)

enum { N = 2, COUNT = 10000 };

int main(void) {
    static double a[COUNT][N * N], b[COUNT][N], x[COUNT][N];
    static int info[COUNT];
    for (int i = 0; i < COUNT; ++i) {
        a[i][0] = 1, a[i][1] = 2, a[i][2] = 1, a[i][3] = 4; /* column by column */
        b[i][0] = i + 1, b[i][1] = 2 * i + 4;               /* so x is (i, 1) */
    }

    manymatHandle_t handle;
    void *on_a, *on_b, *on_pivots, *on_info;
    CHECK(manymatCreate(&handle));
    CHECK(manymatMalloc(handle, &on_a, sizeof a));
    CHECK(manymatMalloc(handle, &on_b, sizeof b));
    CHECK(manymatMalloc(handle, &on_pivots, COUNT * N * sizeof(int)));
    CHECK(manymatMalloc(handle, &on_info, sizeof info));
    CHECK(manymatUpload(handle, on_a, a, sizeof a));
    CHECK(manymatUpload(handle, on_b, b, sizeof b));

    CHECK(manymatDgesvStridedBatched(handle, N, 1, on_a, N, N * N, on_pivots, on_b, N, N, on_info, COUNT));

    CHECK(manymatDownload(handle, x, on_b, sizeof x));
    CHECK(manymatDownload(handle, info, on_info, sizeof info));
    int solved = 0;
    for (int i = 0; i < COUNT; ++i) solved += info[i] == 0 && x[i][0] == i && x[i][1] == 1;
    printf("%d of %d systems solved\n", solved, COUNT);

    CHECK(manymatFree(handle, on_a));
    CHECK(manymatFree(handle, on_b));
    CHECK(manymatFree(handle, on_pivots));
    CHECK(manymatFree(handle, on_info));
    CHECK(manymatDestroy(handle));
    return solved != COUNT;
}
