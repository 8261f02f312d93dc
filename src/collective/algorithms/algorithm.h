/* What an algorithm tells the tuner and the planner. A new one is a file that defines an nv_algorithm, and a
 * row of table.h. */
#ifndef NV_COLLECTIVE_ALGORITHMS_ALGORITHM_H
#define NV_COLLECTIVE_ALGORITHMS_ALGORITHM_H

#include "collective/nccl/tuner.h"
#include "collective/program.h"

typedef struct {
    /* Returns why it cannot run the plan's collective on the plan's GPUs, or NULL if it can. Optional. */
    const char *(*refuse)(const nv_plan *plan);
    /* What NCCL expects of it on two ranks or more. Optional: without it, the algorithm runs only on request,
     * with Simple unless the plan names another protocol. */
    nv_estimate (*estimate)(const nv_plan *plan, nv_proto proto);
    const nv_kernel *kernel;
    const nv_kernel *rooted_kernel; /* for collectives with a root, if that is another */

    const char *simple_only; /* why it runs no other protocol, or NULL */
    const char *enabled_by;  /* a variable that must be 1 for `auto` to consider it, or NULL */
    uint32_t since;          /* the first release whose `auto` considers it, as NV_NCCL gives it */
    bool on_request;         /* `auto` never chooses it */
    bool in_switch;          /* switches add and multicast for it */
    bool all_pairs;          /* it connects ranks directly, whatever the rings are */
    bool exchanges;      /* on request it also replaces NCCL's sends and receives, if it does not refuse */
    bool chunk_per_rank; /* so a channel of LL needs that many times the data to be worth starting */
} nv_algorithm;

#define NV_DECLARE_ALGORITHM(constant, name, algorithm) extern const nv_algorithm algorithm;
NV_ALGORITHMS(NV_DECLARE_ALGORITHM)

/* By nv_algo. NV_ALGO_AUTO has none. */
extern const nv_algorithm *const nv_algorithms[NV_ALGO_COUNT];

/* The kernels that are named outside their own files. */
extern const nv_kernel nv_chain_kernel, nv_exchange_kernel, nv_copy_kernel, nv_pattern_kernel,
    nv_hypercube_kernel;

#endif
