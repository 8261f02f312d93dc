#include "collective/ledger.h"

static uint64_t rank_key(uint32_t rank)
{
    return nv_hash(2 * (uint64_t)rank + 2) | 1;
}

/* Byte i counts hash(i + 1) - hash(i), so that a range of any length sums in two hashes. */
static uint64_t range_key(uint64_t begin, uint64_t end)
{
    return nv_hash(end) - nv_hash(begin);
}

static uint64_t span_of(const nv_step *step, nv_blocks blocks)
{
    return blocks.key * range_key(step->begin, step->end);
}

nv_cargo nv_ledger_open(const nv_step *step, uint32_t rank)
{
    nv_cargo cargo = {.span = span_of(step, step->blocks)};
    if (step->actions & NV_STEP_OWN) {
        cargo.ranks = rank_key(rank);
        cargo.value = cargo.ranks * cargo.span;
    }
    return cargo;
}

/* While a step joins its inputs, its cargo's span is what has yet to come. */
void nv_ledger_read(nv_ledger *ledger, const nv_step *step, nv_cargo *cargo, const nv_cargo *input)
{
    cargo->value += input->value;
    if (step->actions & NV_STEP_JOIN) {
        cargo->span -= input->span;
        cargo->ranks = input->ranks;
    } else {
        ledger->misplaced += input->span != cargo->span;
        cargo->ranks += input->ranks;
    }
}

void nv_ledger_close(nv_ledger *ledger, const nv_step *step, uint32_t rank, nv_cargo *cargo)
{
    if (step->actions & NV_STEP_JOIN) {
        ledger->misplaced += cargo->span != 0;
        cargo->span = span_of(step, step->blocks);
    }
    if (step->actions & NV_STEP_SPLIT)
        ledger->misplaced += cargo->value != cargo->ranks * cargo->span;
    if (step->actions & NV_STEP_STORE)
        ledger->outputs[rank] += cargo->value;
}

nv_cargo nv_ledger_split(const nv_step *step, const nv_cargo *cargo, nv_blocks share)
{
    uint64_t span = span_of(step, share);
    return (nv_cargo){span, cargo->ranks, cargo->ranks * span};
}

/* Every position of a block, over the loops that ran. */
static uint64_t block_key(const nv_plan *plan, uint64_t block_bytes, uint64_t skipped_loops)
{
    if (block_bytes == 0)
        return 0;
    return (block_bytes / plan->loop_bytes - skipped_loops) * range_key(0, plan->loop_bytes) +
           range_key(0, block_bytes % plan->loop_bytes);
}

static uint64_t expected_exchange(const nv_plan *plan, uint32_t rank, uint64_t skipped_loops)
{
    uint32_t rank_count = plan->collective.rank_count;
    uint32_t senders = plan->collective.kind == NV_SENDRECV ? 1 : rank_count;
    uint64_t sum = 0;
    for (uint32_t behind = 1; behind <= senders; behind++) {
        uint32_t from = (rank + rank_count - behind) % rank_count;
        sum += rank_key(from) * block_key(plan, nv_plan_pair_bytes(plan, from, rank), skipped_loops);
    }
    return sum * nv_block(rank).key;
}

/* Sums over all ranks. */
typedef struct {
    uint64_t ranks;
    uint64_t own_blocks; /* each rank times its own block */
} totals;

/* What the collective's definition says that a rank should hold at one position of the blocks. */
static uint64_t expected_blocks(const nv_program *program, uint32_t rank, totals all)
{
    const nv_collective *collective = &program->plan->collective;
    switch (collective->kind) {
    case NV_ALL_GATHER:
        return all.own_blocks;
    case NV_REDUCE_SCATTER:
        return all.ranks * nv_block(rank).key;
    case NV_BROADCAST:
        return rank_key(collective->root) * program->all_blocks.key;
    case NV_REDUCE:
        return rank == collective->root ? all.ranks * program->all_blocks.key : 0;
    case NV_P2P:
        return rank == 1 ? rank_key(0) * program->all_blocks.key : 0;
    default:
        return all.ranks * program->all_blocks.key;
    }
}

uint64_t nv_ledger_count_wrong(const nv_ledger *ledger, const nv_program *program, uint64_t skipped_loops)
{
    const nv_plan *plan = program->plan;
    totals all = {0};
    for (uint32_t rank = 0; rank < plan->collective.rank_count; rank++) {
        all.ranks += rank_key(rank);
        all.own_blocks += rank_key(rank) * nv_block(rank).key;
    }
    bool exchange = plan->collective.kind == NV_ALLTOALL || plan->collective.kind == NV_SENDRECV;
    uint64_t positions = block_key(plan, plan->block_bytes, skipped_loops);
    uint64_t wrong = ledger->misplaced;
    for (uint32_t rank = 0; rank < plan->collective.rank_count; rank++) {
        uint64_t expected = exchange ? expected_exchange(plan, rank, skipped_loops)
                                     : expected_blocks(program, rank, all) * positions;
        wrong += ledger->outputs[rank] != expected;
    }
    return wrong;
}
