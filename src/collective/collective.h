/* What a collective is, in nccl-tests' terms, and the table of them all. */
#ifndef NV_COLLECTIVE_COLLECTIVE_H
#define NV_COLLECTIVE_COLLECTIVE_H

#include "collective/algorithms/table.h"

#include <stdbool.h>
#include <stdint.h>

/* A row for each collective: its constant, its name, and its nv_collective_traits. The compiler then asks
 * data_check.c for the output that defines it. p2p is a one-way copy from the first device to the second. */
#define NV_COLLECTIVES(ROW)                                                                                  \
    ROW(NV_ALL_REDUCE, "all_reduce", .passes = 2, .reduces = true)                                           \
    ROW(NV_ALLTOALL, "alltoall", .passes = 1, .split = true, .kernel = &nv_exchange_kernel)                  \
    ROW(NV_ALL_GATHER, "all_gather", .passes = 1, .split = true)                                             \
    ROW(NV_REDUCE_SCATTER, "reduce_scatter", .passes = 1, .split = true, .reduces = true)                    \
    ROW(NV_BROADCAST, "broadcast", .rooted = true)                                                           \
    ROW(NV_REDUCE, "reduce", .rooted = true, .reduces = true)                                                \
    ROW(NV_SENDRECV, "sendrecv", .kernel = &nv_exchange_kernel)                                              \
    ROW(NV_P2P, "p2p", .kernel = &nv_copy_kernel)                                                            \
    ROW(NV_GATHER, "gather", .passes = 1, .split = true, .rooted = true, .kernel = &nv_pattern_kernel)       \
    ROW(NV_SCATTER, "scatter", .passes = 1, .split = true, .rooted = true, .kernel = &nv_pattern_kernel)     \
    ROW(NV_HYPERCUBE, "hypercube", .passes = 1, .split = true, .kernel = &nv_hypercube_kernel)               \
    ROW(NV_ALLTOALLV, "alltoallv", .passes = 1, .split = true, .kernel = &nv_pattern_kernel)

#define NV_ROW_CONSTANT(constant, ...) constant,

typedef enum {
    NV_COLLECTIVES(NV_ROW_CONSTANT) NV_COLLECTIVE_COUNT
} nv_collective_kind;

typedef enum {
    NV_ALGO_AUTO,
    NV_ALGORITHMS(NV_ROW_CONSTANT) NV_ALGO_COUNT
} nv_algo;

typedef enum {
    NV_PROTO_AUTO,
    NV_PROTO_LL,
    NV_PROTO_LL128,
    NV_PROTO_SIMPLE
} nv_proto;

typedef struct nv_kernel nv_kernel;
typedef struct nv_msccl nv_msccl;

typedef struct {
    /* busbw / algbw is this many times (n - 1) / n: the passes that its data makes around a ring of n ranks.
     * With 0, each rank's link carries the size once, and the two are equal. */
    uint32_t passes;
    bool split; /* its size is made of one part per rank */
    bool rooted, reduces;
    const nv_kernel *kernel; /* how NCCL always runs it, or NULL if it has a choice of algorithms */
} nv_collective_traits;

/* By nv_collective_kind. */
extern const nv_collective_traits nv_collectives[NV_COLLECTIVE_COUNT];

/* Each in its enum's order, and NULL-terminated. */
extern const char *const nv_collective_names[];
extern const char *const nv_algo_names[];
extern const char *const nv_proto_names[];

typedef struct {
    nv_collective_kind kind;
    const uint32_t *devices; /* by rank: GPUs, or for p2p any two of GPUs, host memories and storage */
    uint32_t rank_count;
    uint64_t size_bytes; /* nccl-tests' size, before rounding */
    nv_algo algo;
    nv_proto proto;
    uint32_t root;        /* a rank */
    bool read;            /* p2p: the destination pulls the data */
    const double *shares; /* alltoall: rank_count squared weights, a row per sender; NULL for even parts */
    double skew;          /* alltoall without shares: rank r receives in proportion to 1 / (r + 1)^skew */
    double even_share;    /* alltoallv: of each rank's data, the share that goes to all ranks alike */
    bool graph;           /* it is launched from a CUDA graph */
    bool symmetric;       /* its buffers are symmetric, so `auto` takes one_shot or two_shot where they run */
    bool gpu_reduces;     /* its type and operation are beyond the switches */
    const nv_msccl *msccl; /* for NV_ALGO_MSCCL; it outlives every copy of this */
} nv_collective;

#define NV_MAX_SKEW 16

/* Whether NCCL has algorithms for it. The others are direct, and warn of a choice that cannot replace that.
 */
bool nv_collective_has_algorithms(nv_collective_kind kind);

/* Whether switches add and multicast for it. False for NV_ALGO_AUTO. */
bool nv_algo_is_in_switch(nv_algo algo);

/* The size really moved, rounded as nccl-tests rounds. */
uint64_t nv_collective_size(nv_collective_kind kind, uint32_t rank_count, uint64_t size_bytes);

/* busbw / (size / time), which is busbw / algbw except for hypercube. */
double nv_collective_bus_factor(nv_collective_kind kind, uint32_t rank_count);

#endif
