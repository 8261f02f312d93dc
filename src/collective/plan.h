/* A collective with every choice made: its algorithm, protocol and channels, and how its data is cut up. */
#ifndef NV_COLLECTIVE_PLAN_H
#define NV_COLLECTIVE_PLAN_H

#include "base/limits.h"
#include "collective/collective.h"
#include "collective/communicator.h"
#include "collective/nccl/rounds.h"
#include "network/network.h"

enum {
    NV_BUFFER_STEPS = 8, /* the steps that a connection's buffer holds */
};

typedef struct nv_folded_program nv_folded_program;

typedef struct {
    nv_collective collective;            /* with its size rounded, and nothing left to `auto` */
    const nv_communicator *communicator; /* NULL for p2p */
    const nv_nccl_spec *nccl;
    const nv_kernel *kernel;

    uint32_t channels;
    double channel_gbs; /* the data that one channel moves in a second */
    double sending_gbs; /* the data that all of one GPU's channels can send; 0 for no limit */
    int64_t setup_ps;   /* before the first step, the launch included */
    int64_t step_ps;    /* from a step's arrival until it may be used */

    /* Of a step that goes to the network. They stay 0 for a kernel that counts these costs itself. */
    int64_t fence_ps; /* the thread block's wait before it hands the step over */
    int64_t proxy_ps; /* the host thread's work for each channel */
    double proxy_gbs; /* and its rate */

    /* The data is `shard_count` shards of `shard_bytes`. Each loop takes the next `loop_bytes` of every shard
     * through the whole algorithm; the last loop may be shorter. */
    uint32_t shard_count;
    uint64_t shard_bytes;
    uint64_t loop_bytes;
    uint64_t ragged_bytes; /* uneven alltoall: how much shorter the shortest shard that is not empty is */
    uint32_t slices;       /* the messages into which a chunk is cut */
    uint32_t slots;        /* the messages that a sender may be ahead of its receiver */

    /* A rank that is done can begin the next call while the others finish this one. Its kernel wires one
     * chain through all the ranks after another, each from its first block to its last. */
    bool pipelined;

    uint32_t peer_channels;  /* alltoall and sendrecv: the channels of one pair */
    double *receiver_shares; /* alltoall with a skew: by rank, summing to 1; owned */
    double *pair_shares;     /* collective.shares, where a kernel has made them; owned */
    double bytes_per_share;  /* uneven alltoall */
    nv_rounds rounds;        /* alltoall and sendrecv; owned */
    nv_load load;

    /* It connects every pair, and all ranks take the same steps if each group of `rounds` is an island. Its
     * kernel adds the same blocks for each rank in turn, then pipes round by round from each of
     * nv_plan_sender. */
    bool rotates;
    bool sends_to_all_at_once;       /* and not to one peer after another, in NCCL's rounds */
    nv_indices senders;              /* while such a plan is being folded: the only ranks to wire */
    const nv_folded_program *folded; /* what to run in place of the kernel's whole program, or NULL */
} nv_plan;

static inline uint32_t nv_plan_sender_count(const nv_plan *plan)
{
    return plan->senders.count > 0 ? plan->senders.count : plan->collective.rank_count;
}

static inline uint32_t nv_plan_sender(const nv_plan *plan, uint32_t index)
{
    return plan->senders.count > 0 ? plan->senders.items[index] : index;
}

/* The plan refers to the collective's arrays and the communicator. What the hardware cannot run is
 * NV_BAD_INPUT, with the reason, and leaves nothing to free. */
bool nv_plan_make(nv_plan *plan, const nv_collective *collective, const nv_communicator *communicator,
                  nv_paths *paths, nv_error *error);
void nv_plan_free(nv_plan *plan);

/* Fails unless the plan has few enough ranks to connect every pair. */
bool nv_plan_check_all_pairs(const nv_plan *plan, nv_error *error);

/* The links between two of its ranks, on average over a sample of the pairs. */
bool nv_plan_pair_hops(const nv_plan *plan, nv_paths *paths, double *hops, nv_error *error);

/* What one rank sends to another, or to itself, in an alltoall or sendrecv. */
uint64_t nv_plan_pair_bytes(const nv_plan *plan, uint32_t from, uint32_t to);

static inline uint64_t nv_divide_up(uint64_t value, uint64_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

/* Whether the release of NCCL is older than 2.MINOR. */
static inline bool nv_plan_before(const nv_plan *plan, uint32_t minor)
{
    return plan->nccl->version < NV_NCCL(minor, 0);
}

/* The data in one step of one channel's buffer, with the plan's protocol. */
uint64_t nv_plan_step_bytes(const nv_plan *plan);

/* A host thread's work for each message. */
static inline int64_t nv_plan_proxy_chunk_ps(const nv_plan *plan)
{
    return plan->nccl->proxy_chunk_ps + (plan->communicator->over_c2c ? plan->nccl->proxy_c2c_ps : 0);
}

/* What the host threads and the receiver add to a step's way over the network. */
static inline int64_t nv_plan_proxy_delay_ps(const nv_plan *plan)
{
    const nv_nccl_spec *nccl = plan->nccl;
    return nccl->proxy_ps +
           (plan->collective.proto == NV_PROTO_SIMPLE ? nccl->proxy_signal_ps + nccl->flush_ps : 0);
}

static inline uint64_t nv_plan_loops(const nv_plan *plan)
{
    return nv_divide_up(plan->shard_bytes, plan->loop_bytes);
}

static inline bool nv_plan_is_last_loop(const nv_plan *plan, uint64_t loop)
{
    return (loop + 1) * plan->loop_bytes >= plan->shard_bytes;
}

/* Of the bytes that a protocol sends, the share that is data. */
static inline double nv_proto_data_share(nv_proto proto)
{
    if (proto == NV_PROTO_LL)
        return 0.5;
    return proto == NV_PROTO_LL128 ? 120.0 / 128 : 1;
}

/* The data in one step of one channel's buffer, unless NCCL_BUFFSIZE says otherwise. */
static inline uint64_t nv_proto_step_bytes(nv_proto proto)
{
    if (proto == NV_PROTO_LL)
        return 32768;
    return proto == NV_PROTO_LL128 ? 576000 : 524288;
}

/* Data and flags together, in whole lines. */
static inline uint64_t nv_proto_wire_bytes(nv_proto proto, uint64_t data_bytes)
{
    if (proto == NV_PROTO_LL)
        return nv_divide_up(data_bytes, 8) * 16;
    return proto == NV_PROTO_LL128 ? nv_divide_up(data_bytes, 120) * 128 : data_bytes;
}

#endif
