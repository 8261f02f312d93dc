/* Searches backwards from a step, on its own GPU first, since dependencies order most steps. */
#include "collective/msccl/precedence.h"

/* Reaching a step reaches all before it in its thread block. */
static void reach(nv_precedence *search, uint32_t step)
{
    if (step == NV_NONE)
        return;
    const nv_msccl *algorithm = search->algorithm;
    uint32_t id = algorithm->steps.items[step].block;
    const nv_msccl_block *block = &algorithm->blocks.items[id];
    bool near = block->rank == algorithm->blocks.items[algorithm->steps.items[search->from].block].rank;
    nv_indices *pending = near ? &search->near : &search->far;
    if (search->reached[id] == 0)
        NV_PUSH(search->touched, id);
    for (uint32_t i = NV_MAX(search->reached[id], block->first_step); i <= step; i++, search->visits++)
        NV_PUSH(*pending, i);
    search->reached[id] = NV_MAX(search->reached[id], step + 1);
}

bool nv_precedes(nv_precedence *search, uint32_t earlier, uint32_t later)
{
    const nv_msccl_step *steps = search->algorithm->steps.items;
    if (steps[earlier].block == steps[later].block)
        return earlier <= later;
    if (!search->reached)
        search->reached = NV_NEW(uint32_t, search->algorithm->blocks.count);
    /* What comes before a step also comes before the later ones of its thread block. */
    if (steps[search->from].block != steps[later].block) {
        while (search->touched.count > 0)
            search->reached[search->touched.items[--search->touched.count]] = 0;
        search->near.count = search->far.count = search->far_next = 0;
    }
    search->from = later;
    reach(search, later);
    while (search->reached[steps[earlier].block] <= earlier) {
        if (search->near.count == 0 && search->far_next == search->far.count)
            return false;
        uint32_t next = search->near.count ? search->near.items[--search->near.count]
                                           : search->far.items[search->far_next++];
        reach(search, steps[next].dependency);
        reach(search, steps[next].sender);
    }
    return true;
}

void nv_precedence_free(nv_precedence *search)
{
    free(search->reached);
    free(search->touched.items);
    free(search->near.items);
    free(search->far.items);
}
