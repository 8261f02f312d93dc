/* A collective as it runs: thread blocks joined by pipes. A thread block is the channels of one GPU that
 * follow the same ring or tree, or a switch group's engine. It takes steps one after another, and its
 * kernel says what each is when it comes up. */
#ifndef NV_COLLECTIVE_PROGRAM_H
#define NV_COLLECTIVE_PROGRAM_H

#include "base/random.h"
#include "collective/connections.h"
#include "collective/plan.h"

/* Some of the plan's shards. */
typedef struct {
    uint64_t key; /* the sum of their own keys, by which the data check tells sets apart */
    uint32_t count;
} nv_shards;

static inline nv_shards nv_shard(uint32_t shard)
{
    return (nv_shards){nv_hash(2 * (uint64_t)shard + 1) | 1, 1};
}

static inline nv_shards nv_shards_with(nv_shards some, nv_shards more)
{
    return (nv_shards){some.key + more.key, some.count + more.count};
}

/* What a step does with its data. Its inputs are added up unless it joins them. */
enum {
    NV_STEP_OWN = 1,   /* adds the rank's own input */
    NV_STEP_STORE = 2, /* writes the rank's output */
    NV_STEP_JOIN = 4,  /* each input brings different shards */
    NV_STEP_SPLIT = 8, /* each output takes only the shards that its receiver has as `owned` */
};

typedef struct {
    uint32_t first_input, input_count; /* among the thread block's pipes, in the order they were added */
    uint32_t first_output, output_count;
    uint32_t actions;
    nv_shards shards;
    uint64_t begin, end; /* the bytes of each shard, counted from the start of the loop */
    int64_t busy_ps;     /* it lasts at least this long */
    int64_t pause_ps;    /* and then this much longer, once its stores have left */
    bool posted;         /* it does not wait for its stores to leave; the next step that is not posted does */
} nv_step;

typedef struct {
    nv_place place;
    uint32_t rank;                 /* NV_NONE in a switch */
    uint32_t role;                 /* for the kernel's own use */
    uint32_t step_count;           /* in each loop */
    uint32_t actions;              /* if all its steps are alike */
    nv_shards shards;              /* if all its steps are alike */
    nv_shards owned;               /* those that end up with it, where a step splits its data */
    double begin_share, end_share; /* the part of each loop that its ring or tree carries */
    double rate_gbs;               /* the data that it sends to each output, or copies; 0 for no limit */
    double operand_gbs;            /* what a switch adds in a second; 0 for no limit */

    /* Filled in as pipes are added. */
    uint32_t first_end, input_count, output_count;
    bool stages;      /* an output is staged */
    int64_t fence_ps; /* after each step, if an output goes to the network */
} nv_thread_block;

typedef enum {
    NV_PIPE_STORES, /* the thread block's own stores carry the data, so it is busy until they have left */
    NV_PIPE_STAGED, /* the thread block fills a buffer, from which other hardware takes the data */
} nv_pipe_kind;

typedef struct {
    nv_path_request path;
    nv_pipe_kind kind;
    nv_engine engine;
    uint32_t request_divisor; /* reads: requests for one in this many bytes run the other way; 0 for none */
    int64_t step_ps;          /* from a message's arrival until it may be used */
} nv_pipe_spec;

typedef struct {
    uint32_t from, to;                       /* thread blocks */
    uint32_t connection, request_connection; /* in the pool; in a folded program, the first of a list */
    uint16_t request_divisor;
    bool staged;
    int64_t step_ps;
    /* If a host thread passes its messages to the network: its work for each, and its rate or 0 for none. */
    bool proxied;
    float proxy_ps, proxy_gbs;
} nv_pipe;

typedef struct {
    const nv_plan *plan;
    nv_connections *connections;
    NV_ARRAY(nv_thread_block) blocks;
    NV_ARRAY(nv_pipe) pipes;
    uint32_t *ends; /* pipes: from each thread block's `first_end`, its inputs and then its outputs */
    nv_shards all_shards;
    nv_tier tier;     /* the worst of any pipe */
    bool nic_bounces; /* some pipe is held to the rate of the path to the NICs through host memory */
    /* Within a loop every thread block repeats itself after this many steps, apart from its first period and
     * its last. 0 if it does not. */
    uint32_t step_period;
    nv_error *error;
    bool failed; /* a pipe could not be connected, and later ones are ignored */
} nv_program;

/* The steps of an algorithm. */
struct nv_kernel {
    /* Sets the plan's channels, cuts its data up, and estimates its load. */
    bool (*shape)(nv_plan *plan, nv_paths *paths, nv_error *error);
    /* Adds the thread blocks and the pipes. */
    void (*wire)(nv_program *program);
    /* Fills in a zeroed step, or returns false if this one has no data and is passed over. */
    bool (*step)(const nv_program *program, const nv_thread_block *block, uint64_t loop, uint32_t index,
                 nv_step *step);
};

/* Wires and connects the plan. Free the program whether or not that succeeds. */
bool nv_program_build(nv_program *program, const nv_plan *plan, nv_connections *connections, nv_error *error);
void nv_program_free(nv_program *program);
/* Makes `ends` afresh, from the pipes and the blocks' counts. */
void nv_program_list_ends(nv_program *program);

/* ---- For kernels ---- */

uint32_t nv_program_add_block(nv_program *program, const nv_thread_block *block);
void nv_program_add_pipe(nv_program *program, uint32_t from, uint32_t to, const nv_pipe_spec *spec);
/* A pipe within one GPU. It has no connection, and what a step puts in is there `delay_ps` after it ends. */
void nv_program_add_local_pipe(nv_program *program, uint32_t from, uint32_t to, int64_t delay_ps);
/* A pipe from a GPU to another, or to a network switch, as NCCL would make it for the plan's protocol. The
 * path's ends are filled in. */
void nv_program_join(nv_program *program, uint32_t from, uint32_t to, nv_path_request path);

/* Calls `wire_ring` for each ring order in use, with the share of the channels and data that it carries. */
void nv_program_wire_rings(nv_program *program, void (*wire_ring)(nv_program *program, const nv_ring *ring,
                                                                  double begin_share, double end_share));

/* After wiring, for kernels whose ranks send to several nodes at once: divides each rank's host thread among
 * its pipes, which it serves in turn. */
void nv_program_share_proxies(nv_program *program);

/* A thread block on a rank's GPU that takes `begin_share` to `end_share` of the plan's channels and data. */
nv_thread_block nv_program_gpu_block(const nv_program *program, uint32_t rank, double begin_share,
                                     double end_share);

/* Sets the step's bytes to the thread block's part of the loop. */
void nv_step_take_share(nv_step *step, const nv_plan *plan, const nv_thread_block *block, uint64_t loop);
/* Narrows the step's bytes to one of `count` even parts. */
void nv_step_take_part(nv_step *step, uint32_t part, uint32_t count);
/* Charges the step for copying its bytes, unless its stores take that time already, and for the fence before
 * it hands them to a host thread. */
void nv_step_pay_copy(nv_step *step, const nv_thread_block *block);

/* The step of a thread block that passes each slice from all its inputs to all its outputs. */
bool nv_relay_step(const nv_program *program, const nv_thread_block *block, uint64_t loop, uint32_t index,
                   nv_step *step);

static inline uint64_t nv_step_bytes(const nv_step *step)
{
    return step->shards.count * (step->end - step->begin);
}

#endif
