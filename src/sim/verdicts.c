/* The end of the event log. FEC and retries act too often for an entry each, so they are summed up. */
#include "sim/row_builder.h"

#include "base/heap.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    LINKS_LOGGED = 8, /* those that lost the most time to retries */
};

/* What one link, in both directions, or a set of links went through. */
typedef struct {
    nv_recovery_layer layer;
    int64_t replay_ps, silent_ps; /* the most of any one direction */
    bool still_silent;
} recovery_record;

static void add_link(recovery_record *sum, const nv_row_builder *builder, const nv_actors *actors,
                     uint32_t link)
{
    sum->layer = NV_MAX(sum->layer, nv_link_actor_of(actors, link)->layer);
    uint32_t first = nv_map_get(&builder->usages, link);
    for (uint32_t direction = 0; first != NV_NONE && direction < 2; direction++) {
        const nv_link_usage *usage = &builder->row->links.items[first + direction];
        const nv_link_counters *counters = &usage->counters;
        nv_recovery_layer layer = counters->fec_corrected > 0 ? NV_LAYER_FEC : NV_LAYER_NONE;
        layer = counters->plr_retries > 0 ? NV_LAYER_PLR : layer;
        /* A retry by the physical layer also counts as going back. */
        layer = counters->replays > counters->plr_retries ? NV_LAYER_ARQ : layer;
        sum->layer = NV_MAX(sum->layer, layer);
        sum->replay_ps = NV_MAX(sum->replay_ps, (int64_t)counters->replay_ps);
        sum->silent_ps = NV_MAX(sum->silent_ps, usage->silent_ps);
        sum->still_silent |= nv_service_of(actors, link) == NV_LINK_SILENT;
    }
}

static void log_retries(const nv_row_builder *builder, nv_actors *actors)
{
    const nv_row *row = builder->row;
    NV_HEAP(const nv_link_usage *) worst = {0};
    for (uint32_t i = 0; i < row->links.count; i++) {
        const nv_link_usage *usage = &row->links.items[i];
        if (usage->counters.replays + usage->counters.plr_retries > 0)
            NV_HEAP_PUSH(worst, -(int64_t)usage->counters.replay_ps, usage);
    }
    for (uint32_t rank = 0; rank < LINKS_LOGGED && worst.count > 0; rank++) {
        const nv_link_usage *usage = NV_HEAP_POP(worst);
        const nv_link_counters *counters = &usage->counters;
        uint32_t sender = nv_link_at(actors->topology, usage->link).ends[usage->direction];
        nv_log_entry *entry = nv_actors_log(actors, NV_TOPIC_SUMMARY, "resent");
        nv_log_name_link(entry, actors->topology, usage->link);
        nv_log_absorbed(entry, counters->replays > counters->plr_retries ? NV_LAYER_ARQ : NV_LAYER_PLR,
                        NV_MIN((int64_t)counters->replay_ps, row->time_ps));
        uint64_t retries = NV_MAX(counters->replays, counters->plr_retries);
        NV_LOG_DETAIL(entry, "%" PRIu64 " %s by %s", retries, retries == 1 ? "retry" : "retries",
                      nv_device_name(actors->topology, sender).text);
    }
    free(worst.items);
}

/* A healthy link's few corrections are no event. */
static void log_corrections(const nv_row_builder *builder, nv_actors *actors)
{
    nv_link_counters total = {0};
    for (uint32_t i = 0; i < builder->row->links.count; i++)
        nv_link_counters_add_copies(&total, &builder->row->links.items[i].counters,
                                    1 + builder->row->links.items[i].unlisted_twins);
    if (total.fec_corrected == 0 || (actors->log.entries.count == 0 && total.fec_uncorrectable == 0))
        return;
    nv_log_entry *entry = nv_actors_log(actors, NV_TOPIC_SUMMARY, "corrected");
    NV_LOG_NAME(entry, "all links");
    nv_log_absorbed(entry, NV_LAYER_FEC, 0);
    NV_LOG_DETAIL(entry, "%" PRIu64 " of %" PRIu64 " codewords; %" PRIu64 " uncorrectable",
                  total.fec_corrected, total.fec_codewords, total.fec_uncorrectable);
}

/* For each device, and then for each node, a bit for each kind of link that it used. */
static uint32_t *find_kinds_used(const nv_topology *topology, const bool *links_used, uint32_t *anywhere)
{
    uint32_t *kinds = NV_NEW(uint32_t, (size_t)topology->device_count + topology->node_count);
    for (uint32_t i = 0; i < topology->link_count; i++) {
        uint32_t bit = links_used[i] ? 1U << nv_link_at(topology, i).spec->kind : 0;
        *anywhere |= bit;
        for (uint32_t end = 0; end < 2; end++) {
            uint32_t device = nv_link_at(topology, i).ends[end];
            kinds[device] |= bit;
            if (nv_device_at(topology, device).node < topology->node_count)
                kinds[topology->device_count + nv_device_at(topology, device).node] |= bit;
        }
    }
    return kinds;
}

/* A link that is down carries nothing, so this judges whether it would have: its GPUs must have used links
 * of its kind, and so must the nodes of its other devices. */
static bool was_missed(const nv_topology *topology, const uint32_t *kinds, uint32_t anywhere, uint32_t link)
{
    uint32_t bit = anywhere & 1U << nv_link_at(topology, link).spec->kind;
    for (uint32_t end = 0; end < 2; end++) {
        uint32_t index = nv_link_at(topology, link).ends[end];
        nv_device device = nv_device_at(topology, index);
        if (device.kind == NV_DEVICE_GPU)
            bit &= kinds[index];
        else if (device.node < topology->node_count)
            bit &= kinds[topology->device_count + device.node];
    }
    return bit != 0;
}

static bool touches_lost_gpu(const nv_row *row, const nv_topology *topology, const nv_fault *fault)
{
    for (uint32_t site = 0; site < fault->sites.count; site++) {
        nv_link wire = nv_link_at(topology, fault->sites.items[site].link);
        if (nv_indices_has(&row->lost_gpus, wire.ends[0]) || nv_indices_has(&row->lost_gpus, wire.ends[1]))
            return true;
    }
    return false;
}

/* A copy has one channel with no top rate, and other traffic has none. Neither runs on a GPU's cores. */
static bool ran_thread_blocks(const nv_row *row)
{
    for (uint32_t i = 0; i < row->outcomes.count; i++)
        if (row->outcomes.items[i].channel_gbs > 0 || row->outcomes.items[i].channels > 1)
            return true;
    return false;
}

static void log_verdict(const nv_row_builder *builder, nv_actors *actors, const nv_fault *fault, bool felt)
{
    recovery_record sum = {0};
    for (uint32_t i = 0; i < fault->sites.count; i++)
        add_link(&sum, builder, actors, fault->sites.items[i].link);
    bool noise = fault->kind == NV_FAULT_BER || fault->kind == NV_FAULT_BURST;
    if (!noise && sum.layer < NV_LAYER_RECALIBRATION)
        sum.layer = NV_LAYER_NONE;
    int64_t cost_ps = sum.replay_ps + sum.silent_ps;
    if (sum.layer == NV_LAYER_ISOLATION && touches_lost_gpu(builder->row, actors->topology, fault)) {
        sum.layer = NV_LAYER_REBUILD;
        cost_ps = builder->rebuild_ps;
    }
    bool fatal = builder->row->failed && (sum.still_silent || sum.layer >= NV_LAYER_ISOLATION);
    /* No layer has dealt with a link that is still silent: its devices have sent on their other links. */
    bool bypassed = sum.still_silent && sum.layer < NV_LAYER_RECALIBRATION;
    bool absorbed = felt && !fatal && (bypassed || sum.layer != NV_LAYER_NONE);
    const char *what = absorbed ? "absorbed" : fatal ? "not_absorbed" : "no_effect";
    if (nv_fault_slows(fault->kind)) { /* no layer acts on it */
        absorbed = false;
        what = felt ? "slowed" : "no_effect";
    }
    nv_log_entry *entry = nv_actors_log(actors, NV_TOPIC_SUMMARY, what);
    NV_LOG_NAME(entry, "%s", fault->target);
    NV_LOG_DETAIL(entry, "%s", fault->spec);
    if (absorbed)
        nv_log_absorbed(entry, sum.layer, NV_MIN(cost_ps, builder->row->time_ps));
    if (absorbed && bypassed)
        snprintf(entry->layer, sizeof entry->layer, "routing");
}

void nv_row_add_verdicts(const nv_row_builder *builder, nv_actors *actors)
{
    log_corrections(builder, actors);
    log_retries(builder, actors);
    if (actors->faults->count == 0)
        return;
    const nv_topology *topology = actors->topology;
    uint32_t anywhere = 0;
    uint32_t *kinds = find_kinds_used(topology, builder->coverage.links_used, &anywhere);
    for (uint32_t i = 0; i < actors->faults->count; i++) {
        const nv_fault *fault = &actors->faults->items[i];
        if (!actors->fault_states[i].begun)
            continue;
        bool felt = builder->coverage.fault_effects[i] == NV_FAULT_FELT || builder->row->failed ||
                    touches_lost_gpu(builder->row, topology, fault);
        bool may_be_felt = fault->kind != NV_FAULT_GPU_SLOW || ran_thread_blocks(builder->row);
        for (uint32_t site = 0; may_be_felt && !felt && site < fault->sites.count; site++) {
            uint32_t link = fault->sites.items[site].link;
            felt = builder->coverage.links_used[link] || (nv_link_actor_of(actors, link)->times_down > 0 &&
                                                          was_missed(topology, kinds, anywhere, link));
        }
        builder->coverage.fault_effects[i] = felt ? NV_FAULT_FELT : NV_FAULT_IDLE;
        log_verdict(builder, actors, fault, felt);
    }
    free(kinds);
}
