#include "network/flow/subflows.h"

#include "base/random.h"

#include <assert.h>
#include <math.h>

/* Symmetric switches are merged already, so only many faults in a large fabric come near this. */
enum {
    STRAND_LIMIT = 256
};

typedef struct {
    nv_strands *strands;
    nv_engine engine;
    nv_random random;
    nv_indices line; /* the wires taken so far */
} unraveller;

static uint32_t wire_of_hop(nv_strands *strands, nv_hop hop)
{
    nv_channel channel = strands->routes->channels.items[hop.channel];
    return nv_wires_open(strands->all_wires, channel.bundle, channel.direction);
}

static const nv_hop *hops_of(const nv_strands *strands, uint32_t step)
{
    return &strands->routes->hops.items[strands->routes->steps.items[step].first_hop];
}

/* The first step that all ways on from both pass. A step's number is above those that follow it. */
static uint32_t meet(const nv_strands *strands, uint32_t first, uint32_t second)
{
    while (first != second && first != NV_NONE && second != NV_NONE) {
        if (first > second)
            first = strands->forks.items[first].meeting;
        else
            second = strands->forks.items[second].meeting;
    }
    return first == second ? first : NV_NONE;
}

/* Links beyond `meeting` are common to all of a step's hops, so they have no say in how it splits. */
static double hop_width_gbs(nv_strands *strands, nv_hop hop, uint32_t meeting)
{
    if (hop.next_step != NV_NONE && strands->forks.items[hop.next_step].blocked)
        return 0;
    uint32_t wire = wire_of_hop(strands, hop);
    double width_gbs = strands->all_wires->wires.items[wire].engines[NV_ENGINE_COPY].payload_gbs;
    for (uint32_t step = hop.next_step; step != meeting; step = strands->forks.items[step].meeting)
        width_gbs = fmin(width_gbs, strands->forks.items[step].width_gbs);
    return width_gbs;
}

/* The recursion is as deep as the route is long. */
static void survey(nv_strands *strands, uint32_t step) // NOLINT(misc-no-recursion)
{
    if (step == NV_NONE || strands->forks.items[step].known)
        return;
    const nv_hop *hops = hops_of(strands, step);
    uint32_t hop_count = strands->routes->steps.items[step].hop_count;
    nv_fork fork = {.known = true, .meeting = hops[0].next_step, .silent_wire = NV_NONE};
    for (const nv_hop *hop = hops; hop < hops + hop_count; hop++) {
        survey(strands, hop->next_step);
        fork.meeting = meet(strands, fork.meeting, hop->next_step);
        uint32_t wire = wire_of_hop(strands, *hop);
        if (!nv_link_carries(
                strands->all_wires->conditions[strands->all_wires->wires.items[wire].bundle].service))
            fork.silent_wire = wire;
        else if (fork.silent_wire == NV_NONE && hop->next_step != NV_NONE)
            fork.silent_wire = strands->forks.items[hop->next_step].silent_wire;
    }
    for (const nv_hop *hop = hops; hop < hops + hop_count; hop++)
        fork.width_gbs += hop_width_gbs(strands, *hop, fork.meeting);
    fork.blocked = fork.width_gbs == 0;
    strands->forks.items[step] = fork;
}

static void add_strand(unraveller *work, double share)
{
    nv_strands *strands = work->strands;
    const nv_wire *wires = strands->all_wires->wires.items;
    assert(work->line.count > 0);
    nv_strand strand = {strands->wires.count, work->line.count, work->line.items[0], share, INFINITY};
    for (uint32_t i = 0; i < work->line.count; i++) {
        uint32_t wire = work->line.items[i];
        NV_PUSH(strands->wires, wire);
        strand.model_gbs = fmin(strand.model_gbs, wires[wire].model_gbs);
        if (wires[wire].engines[work->engine].payload_gbs <
            wires[strand.narrowest].engines[work->engine].payload_gbs)
            strand.narrowest = wire;
    }
    NV_PUSH(strands->strands, strand);
}

/* With fewer strands to spend than there are hops, hops are sampled at even steps through their widths. */
static void follow(unraveller *work, uint32_t step, double share,
                   uint32_t budget) // NOLINT(misc-no-recursion)
{
    nv_strands *strands = work->strands;
    if (step == NV_NONE) {
        add_strand(work, share);
        return;
    }
    nv_fork fork = strands->forks.items[step];
    uint32_t hop_count = strands->routes->steps.items[step].hop_count;
    double passed = budget < hop_count ? nv_random_uniform(&work->random) : 0;
    for (const nv_hop *hop = hops_of(strands, step); hop < hops_of(strands, step) + hop_count; hop++) {
        double part = hop_width_gbs(strands, *hop, fork.meeting) / fork.width_gbs;
        if (budget < hop_count) {
            double before = floor(passed);
            passed += part * budget;
            part = (floor(passed) - before) / budget;
        }
        if (part == 0)
            continue;
        NV_PUSH(work->line, wire_of_hop(strands, *hop));
        follow(work, hop->next_step, share * part, NV_MAX(budget / hop_count, 1));
        work->line.count--;
    }
}

nv_braid nv_strands_unravel(nv_strands *strands, uint32_t step, nv_engine engine, uint64_t flow)
{
    while (strands->forks.count < strands->routes->steps.count)
        NV_PUSH(strands->forks, (nv_fork){0});
    survey(strands, step);
    nv_braid braid = {.first = strands->strands.count, .silent_wire = strands->forks.items[step].silent_wire};
    unraveller work = {.strands = strands, .engine = engine, .random = {flow}};
    if (!strands->forks.items[step].blocked)
        follow(&work, step, 1, STRAND_LIMIT);
    free(work.line.items);
    braid.count = strands->strands.count - braid.first;
    return braid;
}

void nv_strands_clear(nv_strands *strands)
{
    free(strands->strands.items);
    free(strands->wires.items);
    free(strands->forks.items);
    *strands = (nv_strands){.all_wires = strands->all_wires, .routes = strands->routes};
}
