/* Writes a matrix in quarters on 4 ranks, or reads and checks it in cyclic columns on 3. It is matrix.rs in C.
 * Usage: matrix write|read REPRESENTATION PATH */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 300, COLUMNS = 502, HEADER = 24, BLOCK = 4 };
static double values[ROWS * COLUMNS];

static double entry(int index) { return index * 0.37 - 1000; }

int main(int argc, char **argv) {
    int rank, count = 0, wrong = 0, sizes[] = {ROWS, COLUMNS};
    MPI_File file;
    MPI_Datatype share;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    int writes = !strcmp(argv[1], "write");
    int shape[] = {ROWS / 2, COLUMNS / 2}, corner[] = {rank / 2 * shape[0], rank % 2 * shape[1]};
    if (writes) MPI_Type_create_subarray(2, sizes, shape, corner, MPI_ORDER_C, MPI_DOUBLE, &share);
    else
        MPI_Type_create_darray(3, rank, 2, sizes, (int[]){MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_CYCLIC},
                               (int[]){MPI_DISTRIBUTE_DFLT_DARG, BLOCK}, (int[]){1, 3}, MPI_ORDER_C, MPI_DOUBLE, &share);
    MPI_Type_commit(&share);
    MPI_File_open(MPI_COMM_WORLD, argv[3], writes ? MPI_MODE_CREATE | MPI_MODE_WRONLY : MPI_MODE_RDONLY,
                  MPI_INFO_NULL, &file);
    MPI_File_set_view(file, HEADER, MPI_DOUBLE, share, argv[2], MPI_INFO_NULL);
    if (writes) {
        for (int row = corner[0]; row < corner[0] + shape[0]; row++)
            for (int column = corner[1]; column < corner[1] + shape[1]; column++)
                values[count++] = entry(row * COLUMNS + column);
        MPI_File_write_all(file, values, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    } else {
        int bytes;
        MPI_Type_size(share, &bytes);
        MPI_File_read_all(file, values, bytes / sizeof(double), MPI_DOUBLE, MPI_STATUS_IGNORE);
        for (int index = 0; index < ROWS * COLUMNS; index++)
            if (index % COLUMNS / BLOCK % 3 == rank) wrong += values[count++] != entry(index);
        if (wrong) fprintf(stderr, "rank %d has read %d wrong values\n", rank, wrong);
    }
    MPI_File_close(&file);
    MPI_Finalize();
    return wrong != 0;
}
