/* What a collective is, in nccl-tests' terms. */
#ifndef NV_COLLECTIVE_COLLECTIVE_H
#define NV_COLLECTIVE_COLLECTIVE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    NV_ALL_REDUCE,
    NV_ALLTOALL,
    NV_ALL_GATHER,
    NV_REDUCE_SCATTER,
    NV_BROADCAST,
    NV_REDUCE,
    NV_SENDRECV,
    NV_P2P, /* a one-way copy from the first device to the second */
    NV_COLLECTIVE_COUNT,
} nv_collective_kind;

typedef enum {
    NV_ALGO_AUTO,
    NV_ALGO_RING,
    NV_ALGO_TREE,
    NV_ALGO_NVLS,
    NV_ALGO_NVLS_TREE,
    NV_ALGO_DIRECT
} nv_algo;
typedef enum {
    NV_PROTO_AUTO,
    NV_PROTO_LL,
    NV_PROTO_LL128,
    NV_PROTO_SIMPLE
} nv_proto;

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
} nv_collective;

/* Whether its size is made of one part per rank. */
bool nv_collective_is_split(nv_collective_kind kind);

/* Whether `algo` means anything to it. The others are always direct, and warn of any other choice. */
bool nv_collective_has_algorithms(nv_collective_kind kind);

/* The size really moved, rounded as nccl-tests rounds. */
uint64_t nv_collective_size(nv_collective_kind kind, uint32_t rank_count, uint64_t size_bytes);

/* busbw / algbw. */
double nv_collective_bus_factor(nv_collective_kind kind, uint32_t rank_count);

#endif
