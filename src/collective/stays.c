/* A rank stays from when the first of its thread blocks is needed until the last has left. For the rest of a
 * pipelined collective it is free for the calls before and after. */
#include "collective/execution_state.h"
#include "collective/fold/folded_program.h"

nv_stay *nv_stays_create(uint32_t count)
{
    nv_stay *stays = NV_NEW(nv_stay, count);
    for (uint32_t i = 0; i < count; i++)
        stays[i].needed_ps = NV_NEVER;
    return stays;
}

int64_t nv_longest_stay_ps(const nv_program *program, const nv_stay *block_stays)
{
    const nv_folded_program *folded = program->plan->folded;
    const nv_program *whole = folded ? &folded->whole : program;
    nv_stay *rank_stays = nv_stays_create(program->plan->collective.rank_count);
    int64_t longest_ps = 0;
    for (uint32_t i = 0; i < whole->blocks.count; i++) {
        nv_stay block = block_stays[folded ? folded->stand_ins[i] : i];
        nv_stay *rank = &rank_stays[whole->blocks.items[i].rank];
        rank->needed_ps = NV_MIN(rank->needed_ps, block.needed_ps);
        rank->left_ps = NV_MAX(rank->left_ps, block.left_ps);
        longest_ps = NV_MAX(longest_ps, rank->left_ps - rank->needed_ps);
    }
    free(rank_stays);
    return longest_ps;
}
