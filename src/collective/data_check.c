/* Keeps the checksums of a running collective, and compares each rank's with what the collective defines. */
#include "collective/data_check.h"

static uint64_t rank_key(uint32_t rank)
{
    return nv_hash(2 * (uint64_t)rank + 2) | 1;
}

/* Byte i counts hash(i + 1) - hash(i), so that a range of any length sums in two hashes. */
static uint64_t range_key(uint64_t begin, uint64_t end)
{
    return nv_hash(end) - nv_hash(begin);
}

static uint64_t span_of(const nv_step *step, nv_shards shards)
{
    return shards.key * range_key(step->begin, step->end);
}

nv_checksum nv_checksum_open(const nv_step *step, uint32_t rank)
{
    nv_checksum checksum = {.span = span_of(step, step->shards)};
    if (step->actions & NV_STEP_OWN) {
        checksum.ranks = rank_key(rank);
        checksum.value = checksum.ranks * checksum.span;
    }
    return checksum;
}

/* While a step joins its inputs, its checksum's span is what has yet to come. */
void nv_checker_read(nv_checker *checker, const nv_step *step, nv_checksum *checksum,
                     const nv_checksum *input)
{
    checksum->value += input->value;
    if (step->actions & NV_STEP_JOIN) {
        checksum->span -= input->span;
        checksum->ranks = input->ranks;
    } else {
        checker->misplaced += input->span != checksum->span;
        checksum->ranks += input->ranks;
    }
}

void nv_checker_close(nv_checker *checker, const nv_step *step, uint32_t rank, nv_checksum *checksum)
{
    if (step->actions & NV_STEP_JOIN) {
        checker->misplaced += checksum->span != 0;
        checksum->span = span_of(step, step->shards);
    }
    if (step->actions & NV_STEP_SPLIT)
        checker->misplaced += checksum->value != checksum->ranks * checksum->span;
    if (step->actions & NV_STEP_STORE)
        checker->outputs[rank] += checksum->value;
}

nv_checksum nv_checksum_split(const nv_step *step, const nv_checksum *checksum, nv_shards owned)
{
    uint64_t span = span_of(step, owned);
    return (nv_checksum){span, checksum->ranks, checksum->ranks * span};
}

/* Every position of a shard, over the loops that ran. */
static uint64_t shard_key(const nv_plan *plan, uint64_t shard_bytes, uint64_t skipped_loops)
{
    if (shard_bytes == 0)
        return 0;
    return (shard_bytes / plan->loop_bytes - skipped_loops) * range_key(0, plan->loop_bytes) +
           range_key(0, shard_bytes % plan->loop_bytes);
}

static uint64_t expected_exchange(const nv_plan *plan, uint32_t rank, uint64_t skipped_loops)
{
    uint32_t rank_count = plan->collective.rank_count;
    uint32_t senders = plan->collective.kind == NV_SENDRECV ? 1 : rank_count;
    uint64_t sum = 0;
    for (uint32_t behind = 1; behind <= senders; behind++) {
        uint32_t from = (rank + rank_count - behind) % rank_count;
        sum += rank_key(from) * shard_key(plan, nv_plan_pair_bytes(plan, from, rank), skipped_loops);
    }
    return sum * nv_shard(rank).key;
}

/* Sums over all ranks. */
typedef struct {
    uint64_t ranks;
    uint64_t own_shards; /* each rank times its own shard */
} totals;

/* What the collective's definition says that a rank should hold. */
static uint64_t expected_output(const nv_program *program, uint32_t rank, totals all, uint64_t skipped_loops)
{
    const nv_collective *collective = &program->plan->collective;
    uint64_t positions = shard_key(program->plan, program->plan->shard_bytes, skipped_loops);
    uint64_t everywhere = program->all_shards.key * positions;
    switch (collective->kind) {
    case NV_ALL_REDUCE:
        return all.ranks * everywhere;
    case NV_ALL_GATHER:
    case NV_HYPERCUBE:
        return all.own_shards * positions;
    case NV_REDUCE_SCATTER:
        return all.ranks * nv_shard(rank).key * positions;
    case NV_BROADCAST:
        return rank_key(collective->root) * everywhere;
    case NV_REDUCE:
        return rank == collective->root ? all.ranks * everywhere : 0;
    case NV_P2P:
        return rank == 1 ? rank_key(0) * everywhere : 0;
    case NV_GATHER:
        return rank == collective->root ? all.ranks * nv_shard(rank).key * positions : 0;
    case NV_SCATTER:
        return rank_key(collective->root) * nv_shard(rank).key * positions;
    case NV_ALLTOALL:
    case NV_ALLTOALLV:
    case NV_SENDRECV:
        return expected_exchange(program->plan, rank, skipped_loops);
    case NV_COLLECTIVE_COUNT:
        break;
    }
    return 0;
}

uint64_t nv_checker_count_wrong(const nv_checker *checker, const nv_program *program, uint64_t skipped_loops)
{
    uint32_t rank_count = program->plan->collective.rank_count;
    totals all = {0};
    for (uint32_t rank = 0; rank < rank_count; rank++) {
        all.ranks += rank_key(rank);
        all.own_shards += rank_key(rank) * nv_shard(rank).key;
    }
    uint64_t wrong = checker->misplaced;
    /* nv_msccl_verify follows the chunks of a user's algorithm, whose messages say only which bytes they
     * hold. */
    for (uint32_t rank = 0; rank < rank_count && program->plan->collective.algo != NV_ALGO_MSCCL; rank++)
        wrong += checker->outputs[rank] != expected_output(program, rank, all, skipped_loops);
    return wrong;
}
