/* The tables of collectives and algorithms, and nccl-tests' arithmetic on sizes and bandwidths. */
#include "collective/algorithms/algorithm.h"

#define NAME(constant, name, ...) name,
#define TRAITS(constant, name, ...) {__VA_ARGS__},
#define ADDRESS(constant, name, algorithm) &(algorithm),

const char *const nv_collective_names[] = {NV_COLLECTIVES(NAME) NULL};
const nv_collective_traits nv_collectives[] = {NV_COLLECTIVES(TRAITS)};
const char *const nv_algo_names[] = {"auto", NV_ALGORITHMS(NAME) NULL};
const nv_algorithm *const nv_algorithms[] = {NULL, NV_ALGORITHMS(ADDRESS)};
const char *const nv_proto_names[] = {"auto", "ll", "ll128", "simple", NULL};

bool nv_collective_has_algorithms(nv_collective_kind kind)
{
    return !nv_collectives[kind].kernel;
}

bool nv_algo_is_in_switch(nv_algo algo)
{
    return nv_algorithms[algo] && nv_algorithms[algo]->in_switch;
}

uint64_t nv_collective_size(nv_collective_kind kind, uint32_t rank_count, uint64_t size_bytes)
{
    /* Each rank's part is a multiple of 16 bytes. */
    return nv_collectives[kind].split && rank_count ? size_bytes - size_bytes % (UINT64_C(16) * rank_count)
                                                    : size_bytes;
}

double nv_collective_bus_factor(nv_collective_kind kind, uint32_t rank_count)
{
    double others_share = rank_count ? (rank_count - 1.0) / rank_count : 0;
    return nv_collectives[kind].passes ? nv_collectives[kind].passes * others_share : 1;
}
