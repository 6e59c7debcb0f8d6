/* The twins of the wide cases in ../src/wide, which says what each does. The output is that of yardstick.c, with a
 * digest of each case's results before its time.
 * Usage: mpiexec -n 2 ./wide [substring of the case names to run] */
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uint64_t word;
#define WORD MPI_UINT64_T
#define W MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define EACH(i, count) for (long i = 0; i < (count); i++)
enum { TRIALS = 5, MAX_RANKS = 1024, MAX_THINGS = 10000 };

/* ---- The harness ---- */

static int rank, ranks, peer, root, size, len, checking;
static word *sent, *got, *result;
static long result_len;
static char name[96];
static double trial_seconds;

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Ends the trial of *rounds rounds, if there is one, and starts the next. Returns 0 when there is none left. */
static int next_trial(long *rounds, int operations) {
    static double start, times[TRIALS];
    static int done; /* trials that count; from -3 to -1 the warm-up, and two that show the rounds to be enough */
    if (checking) return !(*rounds)++;
    if (!*rounds) *rounds = ranks > 2 && size <= 32 << 10 ? ranks : 1, done = -3;
    else {
        double t = MPI_Wtime() - start;
        MPI_Allreduce(MPI_IN_PLACE, &t, 1, MPI_DOUBLE, MPI_MAX, W);
        if (done == -3) *rounds = 1;
        if (done >= 0) times[done] = t;
        if ((done == -2 || done == -1) && t < trial_seconds) *rounds *= 2, done = -2;
        else if (++done == TRIALS) {
            qsort(times, TRIALS, sizeof *times, ascending);
            if (rank == 0) printf("%s\t%d\t%.1f\n", name, size, times[TRIALS / 2] * 1e9 / *rounds / operations), fflush(stdout);
            return 0;
        }
    }
    MPI_Barrier(W);
    start = MPI_Wtime();
    return 1;
}
#define TIME_ROUNDS(operations) for (long rounds = 0; next_trial(&rounds, operations);)
#define TIME_EACH(operations) TIME_ROUNDS(operations) for (long left = rounds; left-- && (root = root + 1 == ranks ? 0 : root + 1, 1);)
#define TIME TIME_EACH(1)
#define BOUNCE(send, ...) TIME_EACH(2) EACH(step, 2) if (step == rank) { send; } else { __VA_ARGS__; }
#define BOUNCE_INTO(...) BOUNCE(MPI_Send(sent, len, WORD, peer, 0, W), __VA_ARGS__)
#define ON_ORIGIN(...) TIME_ROUNDS(1) { if (rank == 0) EACH(round, rounds) { __VA_ARGS__; } MPI_Barrier(W); }

/* Sizes end with -1. */
static struct { const char *family, *name; const int *sizes; void (*body)(void); } cases[256];
static int case_count;
#define SIZES(...) ((const int[]){__VA_ARGS__, -1})
#define CASE(family, title, list, ...)                                                  \
    static void family##_##title(void) { __VA_ARGS__; }                                 \
    static const int *const family##_##title##_sizes = list;                            \
    __attribute__((constructor)) static void add_##family##_##title(void) {             \
        cases[case_count++] = (typeof(*cases)){#family, #title, family##_##title##_sizes, family##_##title}; \
    }

/* Makes a new result, before the last one is freed. */
static word *fresh_result(long count) {
    word *last = result;
    result = malloc(8 * (result_len = count));
    free(last);
    return result;
}
static word *copy_of_data(void) { return memcpy(fresh_result(len), sent, size); }
static int len_of(int rank) { return len - rank % 2 * (len / 2); }

static MPI_Win win;
static word *part;
static void open_window(long count) {
    MPI_Win_allocate(8 * count, 8, MPI_INFO_NULL, W, &part, &win);
    memcpy(part, sent, 8 * count);
    MPI_Barrier(W);
}
static void close_window(long count) {
    MPI_Barrier(W);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
    memcpy(fresh_result(count), part, 8 * count);
    MPI_Win_unlock(rank, win);
    MPI_Win_free(&win);
}
#define WITH_WINDOW(...) open_window((long)ranks * len); __VA_ARGS__; close_window((long)ranks * len)
#define LOCKED(...) MPI_Win_lock_all(0, win); __VA_ARGS__; MPI_Win_unlock_all(win)
#define FLUSHED(...) WITH_WINDOW(LOCKED(ON_ORIGIN(__VA_ARGS__; MPI_Win_flush(peer, win))))

static MPI_Request request, requests[2 * MAX_THINGS];
static MPI_Datatype type;
static MPI_Comm comm, comms[MAX_THINGS];
#define WAIT MPI_Wait(&request, IGNORE)
#define ODD SIZES(8, 1000, 20008, 400008)
#define SHORT SIZES(8, 20008)

/* ---- Collectives ---- */

static int counts[MAX_RANKS], other_counts[MAX_RANKS], starts[MAX_RANKS], other_starts[MAX_RANKS];
static void partition(int first) { EACH(i, ranks) counts[i] = len_of(first + i), starts[i] = i * len; }
static int lower(void) { return (rank + ranks - 1) % ranks; }
static int higher(void) { return (rank + 1) % ranks; }

CASE(group, barrier, SIZES(0), TIME MPI_Barrier(W))
CASE(group, bcast, ODD, copy_of_data(); TIME MPI_Bcast(result, len, WORD, root, W))
CASE(group, bcast_from_0, ODD, copy_of_data(); TIME MPI_Bcast(result, len, WORD, 0, W))
CASE(group, reduce, ODD, TIME MPI_Reduce(sent, rank == root ? got : 0, len, WORD, MPI_SUM, root, W))
CASE(group, reduce_to_0, ODD, TIME MPI_Reduce(sent, rank ? 0 : got, len, WORD, MPI_SUM, 0, W))
CASE(group, allreduce, ODD, TIME MPI_Allreduce(sent, got, len, WORD, MPI_SUM, W))
CASE(group, allreduce_in_place, ODD, copy_of_data(); TIME MPI_Allreduce(MPI_IN_PLACE, result, len, WORD, MPI_SUM, W))
CASE(group, scan, ODD, TIME MPI_Scan(sent, got, len, WORD, MPI_SUM, W))
CASE(group, exscan, ODD, TIME MPI_Exscan(sent, got, len, WORD, MPI_SUM, W); if (rank == 0) memset(got, 0, size))
CASE(group, reduce_scatter, ODD, TIME MPI_Reduce_scatter_block(sent, got, len, WORD, MPI_SUM, W))
CASE(group, gather, ODD, TIME MPI_Gather(sent, len, WORD, got, len, WORD, root, W))
CASE(group, scatter, ODD, TIME MPI_Scatter(sent, len, WORD, got, len, WORD, root, W))
CASE(group, allgather, ODD, TIME MPI_Allgather(sent, len, WORD, got, len, WORD, W))
CASE(group, alltoall, ODD, TIME MPI_Alltoall(sent, len, WORD, got, len, WORD, W))
CASE(group, gatherv, ODD, partition(0); TIME MPI_Gatherv(sent, counts[rank], WORD, got, counts, starts, WORD, root, W))
CASE(group, scatterv, ODD, partition(0); TIME MPI_Scatterv(sent, counts, starts, WORD, got, counts[rank], WORD, root, W))
CASE(group, allgatherv, ODD, partition(0); TIME MPI_Allgatherv(sent, counts[rank], WORD, got, counts, starts, WORD, W))
CASE(group, alltoallv, ODD, partition(rank); TIME MPI_Alltoallv(sent, counts, starts, WORD, got, counts, starts, WORD, W))
CASE(group, neighbor_alltoall, ODD,
     MPI_Cart_create(W, 1, &ranks, (int[]){0}, 0, &comm);
     TIME MPI_Neighbor_alltoall(sent, len, WORD, got, len, WORD, comm);
     MPI_Comm_free(&comm))
CASE(group, ibarrier, SIZES(0), TIME MPI_Ibarrier(W, &request), WAIT)
CASE(group, ibcast, SHORT, copy_of_data(); TIME MPI_Ibcast(result, len, WORD, root, W, &request), WAIT)
CASE(group, ialltoall, SHORT, TIME MPI_Ialltoall(sent, len, WORD, got, len, WORD, W, &request), WAIT)
CASE(group, persistent_allreduce, SHORT,
     MPI_Allreduce_init(sent, got, len, WORD, MPI_SUM, W, MPI_INFO_NULL, &request);
     TIME MPI_Start(&request), WAIT;
     MPI_Request_free(&request))
CASE(group, ring, ODD, int to = higher(), from = lower(); TIME MPI_Sendrecv(sent, len, WORD, to, 0, got, len, WORD, from, 0, W, IGNORE))
CASE(group, server, SHORT,
     MPI_Status status;
     TIME if (rank) MPI_Sendrecv(sent, len, WORD, 0, 0, got, len, WORD, 0, 0, W, IGNORE);
     else EACH(i, ranks - 1) {
         MPI_Recv(got, len, WORD, MPI_ANY_SOURCE, MPI_ANY_TAG, W, &status);
         memset(got, 0, size);
         MPI_Send(sent, len, WORD, status.MPI_SOURCE, 0, W);
     })
CASE(group, dup, SIZES(0), TIME MPI_Comm_dup(W, &comm), MPI_Barrier(comm), MPI_Comm_free(&comm))
CASE(group, split, SIZES(0), TIME MPI_Comm_split(W, rank % 2, 0, &comm), MPI_Comm_free(&comm))
CASE(group, cart_create, SIZES(0), TIME MPI_Cart_create(W, 1, &ranks, (int[]){1}, 0, &comm), MPI_Comm_free(&comm))

/* Lays parts of other_counts one after the other in a new result. */
static word *room_for_parts(void) {
    int total = 0;
    EACH(i, ranks) other_starts[i] = total, total += other_counts[i];
    return fresh_result(total);
}

CASE(value, all_reduce, SIZES(8), TIME MPI_Allreduce(sent, got, 1, WORD, MPI_SUM, W))
CASE(value, scan, SIZES(8), TIME MPI_Scan(sent, got, 1, WORD, MPI_SUM, W))
CASE(value, gather, SIZES(8), TIME MPI_Gather(sent, 1, WORD, fresh_result(rank == root ? ranks : 0), 1, WORD, root, W))
CASE(value, all_gather, SIZES(8), TIME MPI_Allgather(sent, 1, WORD, fresh_result(ranks), 1, WORD, W))
CASE(value, all_to_all, ODD, TIME MPI_Alltoall(sent, len, WORD, fresh_result(ranks * len), len, WORD, W))
CASE(value, reduce_scatter, ODD, TIME MPI_Reduce_scatter_block(sent, fresh_result(len), len, WORD, MPI_SUM, W))
CASE(value, broadcast_vec, ODD, TIME {
    int count = rank == root ? len : 0;
    if (rank == root) copy_of_data();
    MPI_Bcast(&count, 1, MPI_INT, root, W);
    MPI_Bcast(rank == root ? result : fresh_result(count), count, WORD, root, W);
})
CASE(value, gather_vec, ODD, int count = len_of(rank); TIME {
    MPI_Gather(&count, 1, MPI_INT, other_counts, 1, MPI_INT, root, W);
    MPI_Gatherv(sent, count, WORD, rank == root ? room_for_parts() : fresh_result(0), other_counts, other_starts, WORD, root, W);
})
CASE(value, scatter_parts, ODD, int count; partition(0); TIME {
    MPI_Scatter(counts, 1, MPI_INT, &count, 1, MPI_INT, root, W);
    MPI_Scatterv(sent, counts, starts, WORD, fresh_result(count), count, WORD, root, W);
})
CASE(value, all_gather_vec, ODD, int count = len_of(rank); TIME {
    MPI_Allgather(&count, 1, MPI_INT, other_counts, 1, MPI_INT, W);
    MPI_Allgatherv(sent, count, WORD, room_for_parts(), other_counts, other_starts, WORD, W);
})
CASE(value, all_to_all_parts, ODD, partition(rank); TIME {
    MPI_Alltoall(counts, 1, MPI_INT, other_counts, 1, MPI_INT, W);
    MPI_Alltoallv(sent, counts, starts, WORD, room_for_parts(), other_counts, other_starts, WORD, W);
    result_len = other_counts[0];
})

/* ---- All ranks on one window ---- */

static const word one = 1;
static MPI_Group group_of(int member) {
    MPI_Group all, group;
    MPI_Comm_group(W, &all), MPI_Group_incl(all, 1, &member, &group), MPI_Group_free(&all);
    return group;
}

CASE(contended, counter, SIZES(8), word old; WITH_WINDOW(LOCKED(TIME MPI_Fetch_and_op(&one, &old, WORD, 0, 0, MPI_SUM, win), MPI_Win_flush(0, win))))
CASE(contended, compare_swap, SIZES(8), word seen = 0; WITH_WINDOW(LOCKED(TIME for (;;) {
    word expected = seen, next = seen + 1;
    MPI_Compare_and_swap(&next, &expected, &seen, WORD, 0, 0, win), MPI_Win_flush(0, win);
    if (seen == expected) { seen++; break; }
})))
CASE(contended, accumulate, SIZES(8, 4000, 400000),
     WITH_WINDOW(LOCKED(TIME MPI_Accumulate(sent, len, WORD, 0, 0, len, WORD, MPI_SUM, win), MPI_Win_flush(0, win))))
CASE(contended, exclusive_lock, SIZES(8), word value; WITH_WINDOW(TIME {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Get(&value, 1, WORD, 0, 0, 1, WORD, win), MPI_Win_flush(0, win);
    value++;
    MPI_Put(&value, 1, WORD, 0, 0, 1, WORD, win), MPI_Win_unlock(0, win);
}))
CASE(contended, shared_lock, SIZES(8),
     WITH_WINDOW(TIME MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), MPI_Get(got, 1, WORD, 0, 0, 1, WORD, win), MPI_Win_unlock(0, win)))
CASE(contended, fence_to_all, SIZES(8, 4000), WITH_WINDOW(MPI_Win_fence(0, win); TIME {
    EACH(to, ranks) MPI_Put(sent, len, WORD, to, rank * len, len, WORD, win);
    MPI_Win_fence(0, win);
} MPI_Win_fence(MPI_MODE_NOSUCCEED, win)))
CASE(contended, pscw_ring, SIZES(8, 4000), int to = higher(); MPI_Group origin = group_of(lower()), target = group_of(to); WITH_WINDOW(TIME {
    MPI_Win_post(origin, 0, win), MPI_Win_start(target, 0, win);
    MPI_Put(sent, len, WORD, to, 1, len, WORD, win);
    MPI_Win_complete(win), MPI_Win_wait(win);
}))

/* ---- Time against size. From here on a case has two ranks. ---- */

#define ABOVE(power) (1 << (power)) + 1, (2 << (power)) + 1
#define BYTES_TO_4_MIB 1, ABOVE(1), ABOVE(3), ABOVE(5), ABOVE(7), ABOVE(9), ABOVE(11), ABOVE(13), ABOVE(15), ABOVE(17), ABOVE(19), ABOVE(21)
#define BYTES SIZES(BYTES_TO_4_MIB, ABOVE(23), (32 << 20) + 1, 64 << 20)
#define OVER(power) (8 << (power)) + 8, (16 << (power)) + 8, (32 << (power)) + 8
#define WORDS SIZES(8, OVER(1), OVER(4), OVER(7), OVER(10), OVER(13), OVER(16), OVER(19))

static volatile char kept;
static void read_lines(const void *bytes) {
    char sum = 0;
    for (long i = 0, end = size; i < end; i += 64) sum ^= ((const char *)bytes)[i];
    kept = sum;
}

CASE(curve, pingpong, BYTES, BOUNCE(MPI_Send(sent, size, MPI_BYTE, peer, 0, W), MPI_Recv(got, size, MPI_BYTE, peer, 0, W, IGNORE)))
CASE(curve, fresh, BYTES, char *theirs = (char *)got + size;
     BOUNCE(MPI_Send(memset(got, rank + 1, size), size, MPI_BYTE, peer, 0, W), MPI_Recv(theirs, size, MPI_BYTE, peer, 0, W, IGNORE), read_lines(theirs)))
CASE(curve, exchange, SIZES(BYTES_TO_4_MIB), TIME MPI_Sendrecv(sent, size, MPI_BYTE, peer, 0, got, size, MPI_BYTE, peer, 0, W, IGNORE))
CASE(curve, bcast, SIZES(BYTES_TO_4_MIB), TIME MPI_Bcast(rank == root ? memset(got, rank + 1, size) : got, size, MPI_BYTE, root, W), read_lines(got))
CASE(curve, allreduce, WORDS, TIME MPI_Allreduce(memset(got, rank + 1, size), got + len, len, WORD, MPI_SUM, W), read_lines(got + len))
CASE(curve, put, WORDS, FLUSHED(MPI_Put(sent, len, WORD, peer, 1, len, WORD, win)))

/* ---- Messages ---- */

#define RECEIVE MPI_Recv(got, len, WORD, peer, 0, W, IGNORE)
static void exchange_immediately(void) {
    MPI_Irecv(got, len, WORD, peer, 0, W, requests), MPI_Isend(sent, len, WORD, peer, 0, W, &request);
    WAIT, MPI_Wait(requests, IGNORE);
}
static void receive_vec(void) {
    MPI_Message message;
    MPI_Status status;
    int count;
    MPI_Mprobe(peer, 0, W, &message, &status), MPI_Get_count(&status, WORD, &count);
    MPI_Mrecv(fresh_result(count), count, WORD, &message, IGNORE);
}

CASE(message, any_source, ODD, BOUNCE_INTO(MPI_Recv(got, len, WORD, MPI_ANY_SOURCE, 0, W, IGNORE)))
CASE(message, any_tag, ODD, BOUNCE_INTO(MPI_Recv(got, len, WORD, peer, MPI_ANY_TAG, W, IGNORE)))
CASE(message, probe, ODD, BOUNCE_INTO(MPI_Probe(peer, 0, W, IGNORE), RECEIVE))
CASE(message, try_probe, ODD, BOUNCE_INTO(for (int found = 0; !found;) MPI_Iprobe(peer, MPI_ANY_TAG, W, &found, IGNORE); RECEIVE))
CASE(message, matched_probe, ODD, MPI_Message message; BOUNCE_INTO(MPI_Mprobe(peer, 0, W, &message, IGNORE), MPI_Mrecv(got, len, WORD, &message, IGNORE)))
CASE(message, receive_vec, ODD, BOUNCE_INTO(receive_vec()))
CASE(message, synchronous, ODD, BOUNCE(MPI_Ssend(sent, len, WORD, peer, 0, W), RECEIVE))
CASE(message, buffered, ODD,
     int room = 4 * size + 4096; void *buffer = malloc(room);
     MPI_Buffer_attach(buffer, room);
     BOUNCE(MPI_Bsend(sent, len, WORD, peer, 0, W), RECEIVE)
     MPI_Buffer_detach(&buffer, &room), free(buffer))
CASE(message, immediate, ODD, TIME exchange_immediately())
CASE(message, owned, ODD, TIME exchange_immediately())
CASE(message, persistent, ODD,
     MPI_Recv_init(got, len, WORD, peer, 0, W, requests), MPI_Send_init(sent, len, WORD, peer, 0, W, &request);
     TIME MPI_Start(requests), MPI_Start(&request), WAIT, MPI_Wait(requests, IGNORE);
     MPI_Request_free(requests), MPI_Request_free(&request))
CASE(message, partitioned, SIZES(64, 20032, 400064),
     MPI_Precv_init(got, 8, len / 8, WORD, peer, 0, W, MPI_INFO_NULL, requests);
     MPI_Psend_init(sent, 8, len / 8, WORD, peer, 0, W, MPI_INFO_NULL, &request);
     TIME { MPI_Start(requests), MPI_Start(&request); EACH(i, 8) MPI_Pready(i, request); WAIT, MPI_Wait(requests, IGNORE); }
     MPI_Request_free(requests), MPI_Request_free(&request))
CASE(message, replace, ODD, copy_of_data(); TIME MPI_Sendrecv_replace(result, len, WORD, peer, 0, peer, 0, W, IGNORE))
CASE(message, to_self, ODD, TIME MPI_Sendrecv(sent, len, WORD, rank, 0, got, len, WORD, rank, 0, W, IGNORE))

/* ---- Datatypes ---- */

#define TYPED SIZES(160, 4000, 160000, 4000000)
#define WITH_TYPE(make, ...) make; MPI_Type_commit(&type); __VA_ARGS__; MPI_Type_free(&type)
#define BOUNCE_TYPE(make) WITH_TYPE(make, BOUNCE(MPI_Send(sent, 1, type, peer, 0, W), MPI_Recv(got, 1, type, peer, 0, W, IGNORE)))
static void every_other(void) { MPI_Type_vector(len, 1, 2, WORD, &type); }
static void irregular(void) {
    int *indices = malloc(len * sizeof *indices);
    EACH(i, len) indices[i] = 2 * i + i * i % 7 % 2;
    MPI_Type_create_indexed_block(len, 1, indices, WORD, &type), free(indices);
}

typedef struct { word word; uint8_t byte; uint32_t half; } padded;
static padded *sent_padded, *got_padded;
static void open_padded(void) {
    sent_padded = malloc(size), got_padded = calloc(2, size);
    EACH(i, len / 2) sent_padded[i] = (padded){sent[i], sent[i], sent[i] >> 8};
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){0, 8, 12}, (MPI_Datatype[]){WORD, MPI_UINT8_T, MPI_UINT32_T}, &type);
}
static void close_padded(void) {
    fresh_result(len);
    EACH(i, len) result[i] = got_padded[i].word ^ got_padded[i].byte ^ got_padded[i].half;
    free(sent_padded), free(got_padded);
}
static void combine(void *in, void *in_out, int *count, MPI_Datatype *type) {
    padded *left = in, *right = in_out;
    EACH(i, *count) right[i] = (padded){left[i].word + right[i].word, left[i].byte, left[i].half};
}
#define WITH_PADDED(...) WITH_TYPE(open_padded(), __VA_ARGS__); close_padded()

CASE(type, strided, TYPED, BOUNCE_TYPE(every_other()))
CASE(type, blocks, TYPED, BOUNCE_TYPE(MPI_Type_vector(len / 10, 10, 20, WORD, &type)))
CASE(type, indexed, TYPED, BOUNCE_TYPE(irregular()))
CASE(type, subarray, TYPED,
     BOUNCE_TYPE(MPI_Type_create_subarray(3, ((int[]){len / 20, 5, 8}), ((int[]){len / 20, 4, 5}), ((int[]){0, 0, 1}), MPI_ORDER_C, WORD, &type)))
CASE(type, pack, TYPED, WITH_TYPE(irregular(), TIME MPI_Pack(sent, 1, type, got, size, &(int){0}, W)))
CASE(type, make_strided, SIZES(4000), TIME { WITH_TYPE(every_other()); })
CASE(type, make_indexed, SIZES(160, 4000, 160000), TIME { WITH_TYPE(irregular()); })
CASE(type, bcast_strided, TYPED, memcpy(got, sent, 2 * size); WITH_TYPE(every_other(), TIME MPI_Bcast(got, 1, type, root, W)))
CASE(type, padded, TYPED, WITH_PADDED(BOUNCE(MPI_Send(sent_padded, len / 2, type, peer, 0, W), MPI_Recv(got_padded, len, type, peer, 0, W, IGNORE))))
CASE(type, allgather_padded, TYPED, WITH_PADDED(TIME MPI_Allgather(sent_padded, len / 2, type, got_padded, len / 2, type, W)))
CASE(type, allreduce_padded, TYPED,
     MPI_Op op; MPI_Op_create(combine, 0, &op);
     WITH_PADDED(TIME MPI_Allreduce(sent_padded, got_padded, len / 2, type, op, W));
     MPI_Op_free(&op))

/* ---- One origin on a window ---- */

#define MOVED SIZES(8, 160, 4000, 400000)
CASE(window, get, MOVED, FLUSHED(MPI_Get(got, len, WORD, peer, 1, len, WORD, win)))
CASE(window, put_own, MOVED, FLUSHED(MPI_Put(part, len, WORD, peer, 1, len, WORD, win)))
CASE(window, get_own, MOVED, FLUSHED(MPI_Get(part, len, WORD, peer, 1, len, WORD, win)))
CASE(window, put_strided, MOVED, WITH_TYPE(every_other(), FLUSHED(MPI_Put(sent, len, WORD, peer, 0, 1, type, win))))
CASE(window, get_strided, MOVED, WITH_TYPE(every_other(), FLUSHED(MPI_Get(got, len, WORD, peer, 0, 1, type, win))))
CASE(window, put_both_strided, MOVED, WITH_TYPE(every_other(), FLUSHED(MPI_Put(sent, 1, type, peer, 1, 1, type, win))))
CASE(window, accumulate_strided, MOVED, WITH_TYPE(every_other(), FLUSHED(MPI_Accumulate(sent, len, WORD, peer, 0, 1, type, MPI_SUM, win))))
CASE(window, accumulate_xor, MOVED, FLUSHED(MPI_Accumulate(sent, len, WORD, peer, 1, len, WORD, MPI_BXOR, win)))
CASE(window, replace, MOVED, FLUSHED(MPI_Accumulate(sent, len, WORD, peer, 1, len, WORD, MPI_REPLACE, win)))
CASE(window, get_accumulate, MOVED, FLUSHED(MPI_Get_accumulate(sent, len, WORD, got, len, WORD, peer, 1, len, WORD, MPI_SUM, win)))
CASE(window, fetch, SIZES(8), FLUSHED(MPI_Fetch_and_op(&one, got, WORD, peer, 1, MPI_NO_OP, win)))
CASE(window, lock_all_put, SIZES(8), WITH_WINDOW(ON_ORIGIN(LOCKED(MPI_Put(sent, 1, WORD, peer, 1, 1, WORD, win)))))

/* ---- What rmpi awaits ---- */

#define WITH_ZERO_WINDOW(...) open_window(1); *part = 0; MPI_Barrier(W); __VA_ARGS__; MPI_Win_free(&win)
CASE(future, exchange, ODD, TIME exchange_immediately())
CASE(future, receive_vec, ODD, TIME MPI_Isend(sent, len, WORD, peer, 0, W, &request), receive_vec(), WAIT)
CASE(future, barrier, SIZES(0), group_ibarrier())
CASE(future, broadcast, ODD, group_ibcast())
CASE(future, all_reduce, ODD, copy_of_data(); TIME MPI_Iallreduce(MPI_IN_PLACE, result, len, WORD, MPI_SUM, W, &request), WAIT)
CASE(future, scan, SIZES(8), TIME MPI_Iscan(sent, got, 1, WORD, MPI_SUM, W, &request), WAIT)
CASE(future, all_gather, SIZES(8), TIME MPI_Iallgather(sent, 1, WORD, fresh_result(ranks), 1, WORD, W, &request), WAIT)
CASE(future, counter, SIZES(8),
     WITH_ZERO_WINDOW(LOCKED(TIME MPI_Fetch_and_op(&one, got, WORD, peer, 0, MPI_SUM, win), MPI_Win_flush(peer, win), ++*got)))
CASE(future, lock_get, SIZES(8), WITH_ZERO_WINDOW(TIME {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, win), MPI_Get(got, 1, WORD, peer, 0, 1, WORD, win), MPI_Win_unlock(peer, win);
    ++*got;
}))

/* ---- Many things ---- */

#define SOME SIZES(10, 100, 1000)
#define MORE SIZES(100, 1000, 10000)
static void posted(int source) {
    TIME_EACH(size) {
        if (rank == 1) EACH(i, size) MPI_Irecv(got + i, 1, WORD, source, i, W, requests + i);
        MPI_Barrier(W);
        if (rank == 1) MPI_Waitall(size, requests, MPI_STATUSES_IGNORE);
        else for (int i = size; i--;) MPI_Send(sent + i, 1, WORD, peer, i, W);
    }
}

static int keys[MAX_THINGS], found;
static void open_keys(void) {
    MPI_Comm_dup(W, &comm);
    EACH(i, size) MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, keys + i, 0), MPI_Comm_set_attr(comm, keys[i], (void *)sent[i]);
}
#define WITH_KEYS(...) open_keys(); __VA_ARGS__; MPI_Comm_free(&comm); EACH(i, size) MPI_Comm_free_keyval(keys + i)
#define WITH_COMMS(...) EACH(i, size) MPI_Comm_dup(W, comms + i); __VA_ARGS__; EACH(i, size) MPI_Comm_free(comms + i)

static word *regions[MAX_THINGS];
static void open_regions(void) {
    MPI_Win_create_dynamic(MPI_INFO_NULL, W, &win);
    EACH(i, size) regions[i] = malloc(4096), *regions[i] = sent[i];
}
#define WITH_REGIONS(...) open_regions(); __VA_ARGS__; MPI_Win_free(&win); EACH(i, size) free(regions[i])
#define ATTACHED(...) EACH(i, size) MPI_Win_attach(win, regions[i], 4096); __VA_ARGS__; EACH(i, size) MPI_Win_detach(win, regions[i])

CASE(many, requests, MORE, TIME_EACH(size) {
    EACH(i, size) MPI_Irecv(got + i, 1, WORD, peer, MPI_ANY_TAG, W, requests + i);
    EACH(i, size) MPI_Isend(sent + i, 1, WORD, peer, 0, W, requests + size + i);
    MPI_Waitall(2 * size, requests, MPI_STATUSES_IGNORE);
})
CASE(many, wait_any, SOME, TIME_EACH(size) {
    EACH(i, size) MPI_Irecv(got + i, 1, WORD, peer, MPI_ANY_TAG, W, requests + i);
    EACH(i, size) MPI_Send(sent + i, 1, WORD, peer, 0, W);
    EACH(i, size) MPI_Waitany(size, requests, &found, IGNORE);
})
CASE(many, posted, MORE, posted(peer))
CASE(many, posted_any_source, SOME, posted(MPI_ANY_SOURCE))
CASE(many, unexpected, SOME, TIME_EACH(size) {
    EACH(i, size) MPI_Isend(sent + i, 1, WORD, peer, i, W, requests + i);
    for (int i = size; i--;) MPI_Recv(got + i, 1, WORD, peer, i, W, IGNORE);
    MPI_Waitall(size, requests, MPI_STATUSES_IGNORE);
})
CASE(many, collectives, SOME, TIME_EACH(size) {
    EACH(i, size) MPI_Iallreduce(sent + i, got + i, 1, WORD, MPI_SUM, W, requests + i);
    MPI_Waitall(size, requests, MPI_STATUSES_IGNORE);
})
CASE(many, make_communicators, SOME, TIME_EACH(size) { WITH_COMMS(); })
CASE(many, use_communicators, SIZES(10, 100), WITH_COMMS(TIME_EACH(size) EACH(i, size) {
    MPI_Sendrecv(sent + i, 1, WORD, peer, 0, got + i, 1, WORD, peer, 0, comms[i], IGNORE);
    MPI_Allreduce(sent + i, got + i, 1, WORD, MPI_SUM, comms[i]);
}))
CASE(many, get_attributes, SOME, WITH_KEYS(TIME_EACH(size) EACH(i, size) MPI_Comm_get_attr(comm, keys[i], got + i, &found)))
CASE(many, set_attributes, SOME, WITH_KEYS(TIME_EACH(size) EACH(i, size) MPI_Comm_set_attr(comm, keys[i], (void *)1)))
CASE(many, copy_attributes, SOME, WITH_KEYS(TIME_EACH(size) MPI_Comm_dup(comm, comms), MPI_Comm_get_attr(*comms, keys[1], got, &found), MPI_Comm_free(comms)))
CASE(many, attach_regions, SOME, WITH_REGIONS(TIME_EACH(size) { ATTACHED(); }))
CASE(many, use_regions, SOME, static MPI_Aint theirs[MAX_THINGS]; WITH_REGIONS(ATTACHED(
    MPI_Sendrecv(regions, size, MPI_AINT, peer, 0, theirs, size, MPI_AINT, peer, 0, W, IGNORE);
    LOCKED(TIME_EACH(size) EACH(i, size) MPI_Get(got + i, 1, WORD, peer, theirs[i], 1, WORD, win), MPI_Win_flush(peer, win));
    MPI_Barrier(W))))

/* ---- Threads ---- */

static word (*thread_operation)(long);
static long thread_rounds;
static void *thread(void *index) {
    word last = 0;
    EACH(round, thread_rounds) last = thread_operation((long)index);
    return (void *)last;
}
static void on_threads(int working_ranks, word (*operation)(long)) {
    pthread_t threads[16];
    int count = rank < working_ranks ? size : 0;
    TIME_ROUNDS(size) {
        thread_operation = operation, thread_rounds = rounds;
        EACH(i, count) pthread_create(threads + i, 0, thread, (void *)i);
        EACH(i, count) pthread_join(threads[i], (void **)(got + i));
        MPI_Barrier(W);
    }
}
static word swap_with(int other, long i) { word value; MPI_Sendrecv(sent + i, 1, WORD, other, i, &value, 1, WORD, other, i, W, IGNORE); return value; }
static word swap_with_peer(long i) { return swap_with(peer, i); }
static word swap_with_self(long i) { return swap_with(rank, i); }
static word sum(long i) { word value; MPI_Allreduce(sent + i, &value, 1, WORD, MPI_SUM, comms[i]); return value; }
static word count_up(long i) { word old; MPI_Fetch_and_op(&one, &old, WORD, 1, 0, MPI_SUM, win), MPI_Win_flush(1, win); return 1; }

#define THREADS SIZES(1, 2, 4)
CASE(threads, exchange, THREADS, on_threads(2, swap_with_peer))
CASE(threads, allreduce, THREADS, WITH_COMMS(on_threads(2, sum)))
CASE(threads, to_self, THREADS, on_threads(1, swap_with_self))
CASE(threads, counter, THREADS, WITH_ZERO_WINDOW(LOCKED(on_threads(1, count_up))))

/* ---- Checking and timing each case ---- */

static word digest(const word *words, long count) {
    word sum = 0;
    for (long i = 0; i < count; i += 1 + i / 64) sum += words[i] * (2 * i + 1);
    return sum;
}

static void run(void (*body)(void)) {
    static long filled;
    long each = (size + 7) / 8, least = size < 16 << 10 ? size : 16 << 10;
    long room = ranks * (each > least ? each : least ? least : 1);
    if (room > filled) sent = realloc(sent, 8 * room), got = realloc(got, 8 * room);
    for (; filled < room; filled++) sent[filled] = (filled + 1) * 0x9e3779b97f4a7c15 ^ rank;
    memset(got, 0, 8 * room);
    len = size / 8, root = result_len = 0, checking = 1;
    body();
    word ours = (digest(got, room) + digest(result, result_len)) * (2 * rank + 1), all;
    MPI_Reduce(&ours, &all, 1, WORD, MPI_SUM, 0, W);
    if (rank == 0) printf("digest\t%s\t%d\t%lx\n", name, size, all);
    MPI_Barrier(W);
    checking = 0;
    body();
}

int main(int argc, char **argv) {
    const char *filter = argc > 1 ? argv[1] : "";
    /* Allowing threads slows every call, so their cases run only if the filter names them. */
    int threaded = strstr(filter, "threads/") != 0, provided;
    MPI_Init_thread(&argc, &argv, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(W, &rank), MPI_Comm_size(W, &ranks);
    if (ranks < 2 || ranks > MAX_RANKS) return fprintf(stderr, "needs 2 to %d ranks\n", MAX_RANKS), MPI_Abort(W, 2);
    void *volatile block = malloc(30 << 20); /* see main.rs */
    free(block);
    peer = rank ^ 1, trial_seconds = ranks > 2 || threaded ? 0.002 : 0.0005;
    EACH(i, case_count) {
        snprintf(name, sizeof name, "wide/%s/%s", cases[i].family, cases[i].name);
        int fits = strcmp(cases[i].family, "threads") ? ranks == 2 || strstr("group value contended", cases[i].family) : threaded && ranks == 2;
        if (fits && strstr(name, filter))
            for (const int *next = cases[i].sizes; (size = *next) >= 0; next++) run(cases[i].body);
    }
    return MPI_Finalize();
}
