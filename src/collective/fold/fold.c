/* Tries the ways to fold in turn, and pairs each link with the one that was simulated for it. */
#include "collective/fold/methods.h"

#include <string.h>

/* A job of up to so many ranks runs whole, rather than folded with a doubt. A grave one is worth more time.
 */
static const uint32_t QUICK_RANKS = 256, BEARABLE_RANKS = 1024;
static const double GRAVE_DOUBT = 0.5;

void nv_fold_pair_links(nv_fold *fold, uint32_t link_count, const uint32_t *way_twins)
{
    const nv_bundling *bundling = &fold->bundling;
    uint32_t *first_member = NV_NEW(uint32_t, bundling->bundles.count + 1);
    for (uint32_t i = 0; i < bundling->bundles.count; i++)
        first_member[i + 1] = first_member[i] + bundling->bundles.items[i].width;
    uint32_t *members = NV_NEW(uint32_t, first_member[bundling->bundles.count]);
    for (uint32_t link = link_count; link-- > 0;)
        members[first_member[bundling->of_link[link].bundle] + bundling->of_link[link].member] = link;

    fold->link_twins = NV_NEW(uint32_t, 2 * (size_t)link_count);
    memset(fold->link_twins, 0xff, 2 * (size_t)link_count * sizeof *fold->link_twins);
    for (uint32_t slot = 0; slot < 2 * link_count; slot++) {
        nv_membership own = bundling->of_link[slot / 2];
        uint32_t way = 2 * own.bundle + (slot % 2 != own.reversed);
        way = way_twins ? way_twins[way] : way;
        if (way == NV_NONE)
            continue;
        uint32_t twin = members[first_member[way / 2] + own.member];
        fold->link_twins[slot] = 2 * twin + (way % 2 != bundling->of_link[twin].reversed);
    }
    free(first_member);
    free(members);
}

static bool is_better_whole(const nv_plan *plan, double doubt)
{
    return doubt > 0 && plan->collective.rank_count <= (doubt > GRAVE_DOUBT ? BEARABLE_RANKS : QUICK_RANKS);
}

static nv_fold *try_method(nv_fold_method *method, const nv_fold_request *request,
                           const nv_link_states *links)
{
    nv_fold *fold = NV_NEW(nv_fold, 1);
    if (method(request, links, fold) && !is_better_whole(request->plans[0], fold->doubt))
        return fold;
    for (uint32_t plan = 0; plan < request->plan_count; plan++)
        request->plans[plan]->folded = NULL;
    nv_fold_free(fold);
    return NULL;
}

static nv_fold *fold_all_to_all(const nv_fold_request *request, const nv_link_states *links)
{
    const nv_plan *plan = request->plans[0];
    /* A slow GPU, or an island unlike the others, would give some ranks steps of their own. */
    if (request->connections->gpu_speeds || plan->shard_bytes == 0 ||
        plan->rounds.groups != plan->communicator->island_count)
        return NULL;
    nv_fold *fold = try_method(nv_fold_by_rotation, request, links);
    fold = fold ? fold : try_method(nv_fold_by_pairs, request, links);
    if (fold)
        fold->plan_twins = NV_NEW(uint32_t, 1);
    return fold;
}

nv_fold *nv_fold_create(const nv_fold_request *request)
{
    nv_link_states links = nv_link_states_find(request->network);
    nv_fold *fold = request->plan_count == 1 && request->plans[0]->rotates
                        ? fold_all_to_all(request, &links)
                        : try_method(nv_fold_by_sampling, request, &links);
    nv_link_states_free(&links);
    return fold;
}

void nv_fold_free(nv_fold *fold)
{
    if (!fold)
        return;
    for (uint32_t i = 0; i < fold->programs.count; i++)
        nv_folded_program_free(fold->programs.items[i]);
    free((void *)fold->programs.items);
    free(fold->plan_twins);
    free(fold->link_twins);
    free(fold->link_scales);
    nv_bundling_free(&fold->bundling);
    free(fold);
}
