/* Measures the bandwidth of each branch of a route, and lists the paths through it with their shares. */
#include "network/flow/subflows.h"

#include "base/random.h"
#include "network/routing/rule.h"

#include <assert.h>
#include <math.h>

/* Symmetric switches are merged already, so only many faults in a large fabric come near this. */
enum {
    SUBFLOW_LIMIT = 256
};

typedef struct {
    nv_subflows *subflows;
    nv_engine engine;
    nv_random random;
    nv_indices line; /* the links taken so far */
} splitter;

static uint32_t link_of_hop(nv_subflows *subflows, nv_hop hop)
{
    nv_channel channel = subflows->routes->channels.items[hop.channel];
    return nv_flow_links_open(subflows->links, channel.bundle, channel.direction);
}

/* The first step that all ways on from both pass. A step's number is above those that follow it. */
static uint32_t common_step(const nv_subflows *subflows, uint32_t first, uint32_t second)
{
    while (first != second && first != NV_NONE && second != NV_NONE) {
        if (first > second)
            first = subflows->branches.items[first].merge_step;
        else
            second = subflows->branches.items[second].merge_step;
    }
    return first == second ? first : NV_NONE;
}

/* Links beyond `merge_step` are common to all of a step's hops, so they have no say in how it splits. */
static double hop_width_gbs(nv_subflows *subflows, nv_hop hop, uint32_t merge_step)
{
    if (hop.next_step != NV_NONE && subflows->branches.items[hop.next_step].blocked)
        return 0;
    uint32_t link = link_of_hop(subflows, hop);
    double width_gbs = subflows->links->all.items[link].engines[NV_ENGINE_COPY].payload_gbs;
    for (uint32_t step = hop.next_step; step != merge_step; step = subflows->branches.items[step].merge_step)
        width_gbs = fmin(width_gbs, subflows->branches.items[step].width_gbs);
    return width_gbs;
}

/* The recursion is as deep as the route is long. */
static void survey(nv_subflows *subflows, uint32_t step) // NOLINT(misc-no-recursion)
{
    if (step == NV_NONE || subflows->branches.items[step].known)
        return;
    const nv_routes *routes = subflows->routes;
    uint32_t hop_count = routes->steps.items[step].hop_count;
    nv_hop first = nv_step_hop(routes, step, 0);
    nv_branch branch = {.known = true, .merge_step = first.next_step, .silent_link = NV_NONE};
    uint32_t silent_count = 0;
    for (uint32_t i = 0; i < hop_count; i++) {
        nv_hop hop = nv_step_hop(routes, step, i);
        survey(subflows, hop.next_step);
        branch.merge_step = common_step(subflows, branch.merge_step, hop.next_step);
        uint32_t link = link_of_hop(subflows, hop);
        if (subflows->links->all.items[link].engines[NV_ENGINE_COPY].payload_gbs == 0)
            silent_count++;
        else if (branch.silent_link == NV_NONE && hop.next_step != NV_NONE)
            branch.silent_link = subflows->branches.items[hop.next_step].silent_link;
    }
    if (silent_count == hop_count)
        branch.silent_link = link_of_hop(subflows, first);
    for (uint32_t i = 0; i < hop_count; i++)
        branch.width_gbs += hop_width_gbs(subflows, nv_step_hop(routes, step, i), branch.merge_step);
    branch.blocked = branch.width_gbs == 0;
    subflows->branches.items[step] = branch;
}

static void add_subflow(splitter *work, double share)
{
    nv_subflows *subflows = work->subflows;
    const nv_flow_link *links = subflows->links->all.items;
    assert(work->line.count > 0);
    nv_subflow subflow = {subflows->route_links.count, work->line.count, work->line.items[0], share,
                          INFINITY};
    for (uint32_t i = 0; i < work->line.count; i++) {
        uint32_t link = work->line.items[i];
        NV_PUSH(subflows->route_links, link);
        subflow.model_gbs = fmin(subflow.model_gbs, links[link].model_gbs);
        if (links[link].engines[work->engine].payload_gbs <
            links[subflow.narrowest].engines[work->engine].payload_gbs)
            subflow.narrowest = link;
    }
    NV_PUSH(subflows->all, subflow);
}

/* What a hop counts for when a message is shared out: its bandwidth, or under striping its links. */
static double hop_weight(nv_subflows *subflows, nv_hop hop, uint32_t merge_step)
{
    double width_gbs = hop_width_gbs(subflows, hop, merge_step);
    nv_bundle bundle =
        subflows->links->bundling.bundles.items[subflows->routes->channels.items[hop.channel].bundle];
    bool stripes = nv_routing_rule_of(nv_link_at(subflows->links->topology, bundle.link).spec)->stripes;
    return stripes && width_gbs > 0 ? bundle.width : width_gbs;
}

/* With fewer subflows to spend than there are hops, hops are sampled at even steps through their widths. */
static void follow(splitter *work, uint32_t step, double share,
                   uint32_t budget) // NOLINT(misc-no-recursion)
{
    nv_subflows *subflows = work->subflows;
    if (step == NV_NONE) {
        add_subflow(work, share);
        return;
    }
    nv_branch branch = subflows->branches.items[step];
    uint32_t hop_count = subflows->routes->steps.items[step].hop_count;
    double passed = budget < hop_count ? nv_random_uniform(&work->random) : 0;
    double total_weight = 0;
    for (uint32_t i = 0; i < hop_count; i++)
        total_weight += hop_weight(subflows, nv_step_hop(subflows->routes, step, i), branch.merge_step);
    for (uint32_t i = 0; i < hop_count; i++) {
        nv_hop hop = nv_step_hop(subflows->routes, step, i);
        double part = hop_weight(subflows, hop, branch.merge_step) / total_weight;
        if (budget < hop_count) {
            double before = floor(passed);
            passed += part * budget;
            part = (floor(passed) - before) / budget;
        }
        if (part == 0)
            continue;
        NV_PUSH(work->line, link_of_hop(subflows, hop));
        follow(work, hop.next_step, share * part, NV_MAX(budget / hop_count, 1));
        work->line.count--;
    }
}

nv_multipath nv_subflows_split(nv_subflows *subflows, uint32_t step, nv_engine engine, uint64_t flow_hash)
{
    while (subflows->branches.count < subflows->routes->steps.count)
        NV_PUSH(subflows->branches, (nv_branch){0});
    survey(subflows, step);
    nv_multipath multipath = {.first = subflows->all.count,
                              .silent_link = subflows->branches.items[step].silent_link};
    splitter work = {.subflows = subflows, .engine = engine, .random = {flow_hash}};
    if (!subflows->branches.items[step].blocked)
        follow(&work, step, 1, SUBFLOW_LIMIT);
    free(work.line.items);
    multipath.count = subflows->all.count - multipath.first;
    return multipath;
}

void nv_subflows_clear(nv_subflows *subflows)
{
    free(subflows->all.items);
    free(subflows->route_links.items);
    free(subflows->branches.items);
    *subflows = (nv_subflows){.links = subflows->links, .routes = subflows->routes};
}
