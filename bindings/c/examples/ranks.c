/* Splits a batch across MPI ranks, each of which uses one device of its node: mpirun -n 2 ./ranks */
#include <manymat.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) \
    if ((call) != MANYMAT_STATUS_SUCCESS) fprintf(stderr, "%s\n", manymatGetLastError()), MPI_Abort(MPI_COMM_WORLD, 1)

enum { N = 4, TOTAL = 10001 };

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int first = TOTAL * rank / ranks, count = TOTAL * (rank + 1) / ranks - first;

    /* Item i is i times the identity. */
    const size_t bytes = sizeof(double[N * N]) * count;
    double(*items)[N * N] = calloc(1, bytes);
    for (int i = 0; i < count; ++i) {
        for (int k = 0; k < N; ++k) items[i][k * (N + 1)] = first + i;
    }

    manymatHandle_t handle;
    void *a, *squares;
    const char *device;
    const double one = 1, zero = 0;
    CHECK(manymatCreateForLocalRank(&handle));
    CHECK(manymatGetDeviceName(handle, &device));
    CHECK(manymatSetSpecialization(handle, MANYMAT_SPECIALIZE_ALWAYS));
    CHECK(manymatMalloc(handle, &a, bytes));
    CHECK(manymatMalloc(handle, &squares, bytes));
    CHECK(manymatUpload(handle, a, items, bytes));
    CHECK(manymatDgemmStridedBatched(handle, MANYMAT_OP_N, MANYMAT_OP_N, N, N, N, &one, a, N, N * N, a, N, N * N,
                                     &zero, squares, N, N * N, count));
    CHECK(manymatDownload(handle, items, squares, bytes));

    double own = 0, sum;
    for (int i = 0; i < count; ++i) own += items[i][0];
    MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d of %d squared %d matrices on %s; the sum over all is %.0f\n", rank, ranks, count,
           device, sum);

    CHECK(manymatFree(handle, a));
    CHECK(manymatFree(handle, squares));
    CHECK(manymatDestroy(handle));
    free(items);
    MPI_Finalize();
    return sum != (TOTAL - 1.0) * TOTAL * (2 * TOTAL - 1) / 6;
}
