/* The twins of the yardstick's applications in src/apps, for a C MPI. The output is like yardstick.c's.
 * Usage: mpiexec -n RANKS ./apps [substring of the case names to run] */
#pragma GCC optimize("O3") /* for vector loops, which the twins have too */
#include <math.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TRIALS = 7 };
#define TRIAL_SECONDS 0.01
#define W MPI_COMM_WORLD

static int rank, size;
static MPI_Win win;
static uint64_t *part;

static double trial(void (*rounds)(long), long n) {
    MPI_Barrier(W);
    double t = MPI_Wtime();
    rounds(n);
    t = MPI_Wtime() - t;
    MPI_Allreduce(MPI_IN_PLACE, &t, 1, MPI_DOUBLE, MPI_MAX, W);
    return t;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(const char *name, void (*rounds)(long), int bytes, int operations) {
    long n = 1;
    trial(rounds, n);
    while (trial(rounds, n) < TRIAL_SECONDS || trial(rounds, n) < TRIAL_SECONDS) n *= 2;
    double t[TRIALS];
    for (int i = 0; i < TRIALS; i++) t[i] = trial(rounds, n);
    qsort(t, TRIALS, sizeof *t, ascending);
    if (rank == 0) printf("%s\t%d\t%.1f\n", name, bytes, t[TRIALS / 2] * 1e9 / n / operations), fflush(stdout);
}

static void check(int is_right, const char *name) {
    if (!is_right) fprintf(stderr, "%s got wrong data\n", name), MPI_Abort(W, 1);
}

static uint64_t draw(int rank, uint64_t index) {
    uint64_t x = ((((uint64_t)rank + 1) << 40) + index) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
    return x << 32 | x >> 32;
}

static int home(uint64_t scrambled) { return (scrambled >> 32) * size >> 32; }

/* The hints are the promises that both one-sided applications can make. */
static void allocate(size_t words) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "accumulate_ordering", "none");
    MPI_Info_set(info, "accumulate_ops", "same_op");
    MPI_Info_set(info, "same_size", "true");
    MPI_Info_set(info, "same_disp_unit", "true");
    MPI_Win_allocate(words * sizeof *part, sizeof *part, info, W, &part, &win);
    MPI_Info_free(&info);
}

static void clear(size_t words) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
    memset(part, 0, words * sizeof *part);
    MPI_Win_unlock(rank, win);
    MPI_Barrier(W);
}

/* ---- Heat diffusion on a torus ---- */

enum { MAX_SIDE = 32, CHECKED_STEPS = 50 };
static double tiles[2][(MAX_SIDE + 2) * (MAX_SIDE + 2)], *cells = tiles[0], *spare = tiles[1];
static MPI_Comm grid;
static int neighbours[4]; /* north, south, west, east */

/* These are compiled for each side of a tile, as their twins are. */
#define FOR_EACH_SIDE static inline __attribute__((always_inline))

/* A message's tag is the side through which it leaves. The twin receives with blocking calls after its sends, but C MPIs
 * are a little quicker when the receives are posted first. */
FOR_EACH_SIDE void exchange(int side, double tile[][side + 2]) {
    double columns[2][MAX_SIDE], halos[2][MAX_SIDE];
    for (int i = 0; i < side; i++) columns[0][i] = tile[i + 1][1], columns[1][i] = tile[i + 1][side];
    double *in[] = {&tile[side + 1][1], &tile[0][1], halos[1], halos[0]};
    double *out[] = {&tile[1][1], &tile[side][1], columns[0], columns[1]};
    MPI_Request requests[8];
    for (int t = 0; t < 4; t++) MPI_Irecv(in[t], side, MPI_DOUBLE, neighbours[t ^ 1], t, grid, requests + t);
    for (int t = 0; t < 4; t++) MPI_Isend(out[t], side, MPI_DOUBLE, neighbours[t], t, grid, requests + 4 + t);
    MPI_Waitall(8, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < side; i++) tile[i + 1][0] = halos[0][i], tile[i + 1][side + 1] = halos[1][i];
}

FOR_EACH_SIDE void relax(int side, double old[restrict][side + 2], double new[restrict][side + 2]) {
    for (int i = 1; i <= side; i++)
        for (int j = 1; j <= side; j++)
            new[i][j] = 0.2 * (old[i - 1][j] + old[i + 1][j] + old[i][j - 1] + old[i][j + 1] + old[i][j]);
}

FOR_EACH_SIDE void steps(int side, long n) {
    while (n--) {
        double *old = cells;
        exchange(side, (void *)old);
        relax(side, (void *)old, (void *)spare);
        cells = spare, spare = old;
    }
}
static void steps_8(long n) { steps(8, n); }
static void steps_16(long n) { steps(16, n); }
static void steps_32(long n) { steps(32, n); }

static void diffuse(const char *name, int side, void (*steps)(long)) {
    int dims[2], periodic[2], place[2];
    MPI_Cart_get(grid, 2, dims, periodic, place);
    /* A diagonal wave keeps its shape, and fades by a known factor at each step. */
    double down = 2 * M_PI / (dims[0] * side), across = 2 * M_PI / (dims[1] * side);
    double height = pow(0.2 * (1 + 2 * cos(down) + 2 * cos(across)), CHECKED_STEPS);
#define CELL(i, j) cells[i * (side + 2) + j]
#define WAVE(i, j) sin(down * (place[0] * side + i) + across * (place[1] * side + j))
    for (int i = 1; i <= side; i++)
        for (int j = 1; j <= side; j++) CELL(i, j) = 1 + WAVE(i, j);
    steps(CHECKED_STEPS);
    for (int i = 1; i <= side; i++)
        for (int j = 1; j <= side; j++) check(fabs(CELL(i, j) - 1 - height * WAVE(i, j)) < 1e-9, name);
    measure(name, steps, side * sizeof(double), 1);
}

static void stencil(const char *name) {
    int dims[2] = {0, 0}, periodic[2] = {1, 1};
    MPI_Dims_create(size, 2, dims);
    MPI_Cart_create(W, 2, dims, periodic, 0, &grid);
    for (int d = 0; d < 2; d++) MPI_Cart_shift(grid, d, 1, neighbours + 2 * d, neighbours + 2 * d + 1);
    diffuse(name, 8, steps_8), diffuse(name, 16, steps_16), diffuse(name, 32, steps_32);
    MPI_Comm_free(&grid);
}

/* ---- Random updates of a table ---- */

enum { WORDS = 1 << 20, BATCH = 1024, CHECKED_BATCHES = 256 };

static void updates(long batches) {
    static uint64_t done, bits[BATCH]; /* an operand must last until the flush */
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    while (batches--) {
        for (int i = 0; i < BATCH; i++) {
            bits[i] = draw(rank, done++);
            MPI_Accumulate(bits + i, 1, MPI_UINT64_T, home(bits[i]), bits[i] % WORDS, 1, MPI_UINT64_T, MPI_BXOR, win);
        }
        MPI_Win_flush_all(win);
    }
    MPI_Win_unlock_all(win);
}

static void random_access(const char *name) {
    allocate(WORDS);
    clear(WORDS);
    updates(CHECKED_BATCHES);
    MPI_Barrier(W);
    uint64_t *expected = calloc(WORDS, sizeof *expected);
    for (int origin = 0; origin < size; origin++)
        for (int i = 0; i < CHECKED_BATCHES * BATCH; i++) {
            uint64_t bits = draw(origin, i);
            if (home(bits) == rank) expected[bits % WORDS] ^= bits;
        }
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
    check(!memcmp(part, expected, WORDS * sizeof *part), name);
    MPI_Win_unlock(rank, win);
    free(expected);

    measure(name, updates, sizeof *part, BATCH);
    MPI_Win_free(&win);
}

/* ---- A hash table with linear probing. A slot is a key, which is zero while it is free, and a value ---- */

enum { SLOTS = 1 << 15, KEYS = SLOTS / 2 };

static void insert(uint64_t key, uint64_t value) {
    const uint64_t vacant = 0;
    uint64_t found;
    for (int target = home(key), i = 0; i < SLOTS; i++) {
        MPI_Aint at = 2 * ((key + i) % SLOTS);
        MPI_Compare_and_swap(&key, &vacant, &found, MPI_UINT64_T, target, at, win);
        MPI_Win_flush_local(target, win);
        if (found != vacant) continue;
        MPI_Put(&value, 1, MPI_UINT64_T, target, at + 1, 1, MPI_UINT64_T, win);
        MPI_Win_flush(target, win);
        return;
    }
    fprintf(stderr, "a part of the table is full\n"), MPI_Abort(W, 1);
}

static int find(uint64_t key, uint64_t *value) {
    uint64_t slot[2];
    for (int target = home(key), i = 0; i < SLOTS; i++) {
        MPI_Get(slot, 2, MPI_UINT64_T, target, 2 * ((key + i) % SLOTS), 2, MPI_UINT64_T, win);
        MPI_Win_flush_local(target, win);
        if (slot[0] == 0) break;
        if (slot[0] == key) return *value = slot[1], 1;
    }
    return 0;
}

static void fillings(long rounds) {
    while (rounds--) {
        uint64_t value, found = 0;
        clear(2 * SLOTS);
        MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
        for (int i = 0; i < KEYS; i++) insert(draw(rank, i), i);
        MPI_Barrier(W);
        for (int i = 0; i < KEYS; i++) found += find(draw((rank + 1) % size, i), &value) && value == i;
        MPI_Win_unlock_all(win);
        MPI_Barrier(W);
        check(found == KEYS, "app/hash_table");
    }
}

static void hash_table(const char *name) {
    allocate(2 * SLOTS);
    measure(name, fillings, 2 * sizeof *part, 2 * KEYS);
    MPI_Win_free(&win);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(W, &rank);
    MPI_Comm_size(W, &size);
    const char *names[] = {"app/stencil", "app/random_access", "app/hash_table"};
    void (*const applications[])(const char *) = {stencil, random_access, hash_table};
    for (int i = 0; i < 3; i++)
        if (argc < 2 || strstr(names[i], argv[1])) applications[i](names[i]);
    return MPI_Finalize();
}
