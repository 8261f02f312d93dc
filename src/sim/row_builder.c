/* Adds up the links' counters and records, and completes a row. */
#include "sim/row_builder.h"

#include "collective/fold/fold.h"

#include <math.h>

enum {
    BUSIEST_KEPT = 8
};

static nv_link_usage *usages_of(nv_row_builder *builder, uint32_t link)
{
    nv_row *row = builder->row;
    uint32_t first = nv_map_get(&builder->usages, link);
    if (first == NV_NONE) {
        first = row->links.count;
        nv_map_put(&builder->usages, link, first);
        for (uint32_t direction = 0; direction < 2; direction++)
            NV_PUSH(row->links, (nv_link_usage){.link = link, .direction = direction});
    }
    return &row->links.items[first];
}

static bool was_used(const nv_link_counters *counters)
{
    return counters->packets + counters->wire_bytes + counters->fec_codewords + counters->acks_lost > 0;
}

/* Whether it did more than train once and stay up. */
static bool has_record(const nv_link_actor *actor)
{
    return actor->times_down + actor->attempt != 1 || actor->state == NV_LINK_STATE_DOWN;
}

/* Gives every direction that has another for a twin an entry of its own. */
static void list_all_twins(nv_row_builder *builder, uint32_t link_count)
{
    for (uint32_t slot = 0; builder->twins && slot < 2 * link_count; slot++) {
        uint32_t twin = builder->twins[slot];
        if (twin == NV_NONE || twin == slot)
            continue;
        nv_link_usage *listed = &usages_of(builder, twin / 2)[twin % 2];
        nv_link_counters counters = listed->counters;
        listed->unlisted_twins = 0;
        usages_of(builder, slot / 2)[slot % 2].counters = counters;
    }
    free(builder->twins);
    builder->twins = NULL;
}

void nv_row_add_network(nv_row_builder *builder, const nv_actors *actors, const nv_fold *fold)
{
    nv_network *network = actors->network;
    uint32_t link_count = actors->topology->link_count;
    builder->row->scheduler_events += network->events;
    if (network->ops->doubt)
        builder->row->doubt = network->ops->doubt(network);
    builder->row->simulated_share =
        fold ? (double)fold->simulated_connections / (double)fold->connections : 1;
    builder->row->fold_doubt = fold ? fold->doubt : 0;
    if (builder->row->fold_doubt > 0)
        NV_PUSH(
            builder->row->warnings,
            nv_format(
                "this All-to-All is congested, which folding shows only in part, so its time may be %.0f%% "
                "off; --fold off simulates every pair, on up to %d GPUs",
                5 * ceil(20 * builder->row->fold_doubt), NV_MAX_ALL_PAIRS_RANKS));
    list_all_twins(builder, link_count);
    if (fold && !builder->all_links && builder->row->links.count == 0)
        builder->twins = nv_copy(fold->link_twins, 2 * (size_t)link_count, sizeof *fold->link_twins);
    for (uint32_t slot = 0; slot < 2 * link_count; slot++) {
        uint32_t twin = fold ? fold->link_twins[slot] : slot;
        double scale = fold && fold->link_scales ? (double)fold->link_scales[slot] : 0;
        if (builder->twins && (scale > 0 || has_record(nv_link_actor_of(actors, slot / 2))))
            builder->twins[slot] = slot;
        if (twin == NV_NONE || (builder->twins && builder->twins[slot] != slot))
            continue;
        nv_link_counters counters = {0};
        network->ops->read_counters(network, twin / 2, twin % 2, &counters);
        if (scale > 0)
            counters = nv_link_counters_scale(&counters, scale);
        if (was_used(&counters))
            nv_link_counters_add(&usages_of(builder, slot / 2)[slot % 2].counters, &counters);
    }
    for (uint32_t slot = 0; builder->twins && slot < 2 * link_count; slot++) {
        uint32_t twin = builder->twins[slot];
        if (twin == NV_NONE || twin == slot)
            continue;
        uint32_t first = nv_map_get(&builder->usages, twin / 2);
        if (first != NV_NONE && was_used(&builder->row->links.items[first + twin % 2].counters))
            builder->row->links.items[first + twin % 2].unlisted_twins++;
        else
            builder->twins[slot] = NV_NONE;
    }
}

void nv_row_add_traffic(nv_row_builder *builder, nv_traffic *traffic, int64_t start_ps)
{
    nv_row *row = builder->row;
    nv_traffic_report(traffic, &row->outcomes, &row->slices, &row->warnings);
    row->readings = nv_traffic_take_readings(traffic);
    for (uint32_t i = 0; i < row->outcomes.count; i++) {
        row->outcomes.items[i].start_ps += start_ps;
        row->outcomes.items[i].end_ps += start_ps;
    }
    for (uint32_t i = 0; i < row->slices.count; i++) {
        row->slices.items[i].start_ps += start_ps;
        row->slices.items[i].end_ps += start_ps;
    }
}

static void add_link_records(nv_row_builder *builder, const nv_actors *actors)
{
    for (uint32_t link = 0; link < actors->topology->link_count; link++) {
        const nv_link_actor *actor = nv_link_actor_of(actors, link);
        if (!has_record(actor))
            continue;
        nv_link_service service = nv_service_of(actors, link);
        int64_t span_ps = builder->row->time_ps - actor->service_since_ps;
        nv_link_usage *usages = usages_of(builder, link);
        for (uint32_t direction = 0; direction < 2; direction++) {
            usages[direction].recoveries = actor->recoveries;
            usages[direction].failed_recoveries = actor->failed_recoveries;
            usages[direction].times_down = actor->times_down;
            usages[direction].silent_ps = actor->silent_ps + (service == NV_LINK_SILENT ? span_ps : 0);
            usages[direction].isolated_ps = actor->isolated_ps + (service == NV_LINK_ISOLATED ? span_ps : 0);
        }
    }
}

static int compare_busiest_first(const void *left, const void *right)
{
    const nv_link_usage *a = left, *b = right;
    return NV_ORDER_BY(NV_COMPARE(b->counters.busy_ps, a->counters.busy_ps), NV_COMPARE(a->link, b->link),
                       NV_COMPARE(a->direction, b->direction));
}

/* Drops the directions with nothing to say, and adds up the rest. */
static void sum_links(nv_row *row, const nv_topology *topology)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < row->links.count; i++) {
        const nv_link_usage *usage = &row->links.items[i];
        if (was_used(&usage->counters) || usage->times_down > 0 || usage->silent_ps > 0)
            row->links.items[kept++] = *usage;
    }
    row->links.count = kept;
    if (kept > 0)
        qsort(row->links.items, kept, sizeof *row->links.items, compare_busiest_first);

    for (uint32_t i = 0; i < kept; i++) {
        const nv_link_usage *usage = &row->links.items[i];
        if (!was_used(&usage->counters))
            continue;
        uint32_t copies = 1 + usage->unlisted_twins;
        nv_link_counters_add_copies(&row->total, &usage->counters, copies);
        nv_kind_usage *kind = &row->kinds[nv_link_at(topology, usage->link).spec->kind];
        if (kind->directions_used == 0)
            kind->busiest = *usage;
        kind->directions_used += copies;
        kind->payload_bytes += copies * usage->counters.payload_bytes;
        kind->busy_ps += copies * usage->counters.busy_ps;
    }
}

/* Cuts the sorted links down to the busiest, among which the twins of those that are listed have a place too.
 */
static void keep_busiest(const nv_row_builder *builder, uint32_t link_count)
{
    nv_row *row = builder->row;
    uint32_t listed = row->links.count = NV_MIN(row->links.count, (uint32_t)BUSIEST_KEPT);
    uint32_t added[BUSIEST_KEPT] = {0};
    if (!builder->twins || listed == 0)
        return;
    for (uint32_t slot = 0; slot < 2 * link_count; slot++) {
        for (uint32_t i = 0; i < listed && builder->twins[slot] != slot && builder->twins[slot] != NV_NONE;
             i++) {
            const nv_link_usage *usage = &row->links.items[i];
            if (builder->twins[slot] != 2 * usage->link + usage->direction || added[i]++ >= BUSIEST_KEPT)
                continue;
            nv_link_usage twin = {.link = slot / 2, .direction = slot % 2, .counters = usage->counters};
            NV_PUSH(row->links, twin);
        }
    }
    qsort(row->links.items, row->links.count, sizeof *row->links.items, compare_busiest_first);
    row->links.count = NV_MIN(row->links.count, (uint32_t)BUSIEST_KEPT);
}

void nv_row_finish(nv_row_builder *builder, nv_actors *actors)
{
    nv_row *row = builder->row;
    row->time_ps = nv_actors_now_ps(actors);
    row->actor_wakeups = nv_agenda_wakeups(actors->agenda);
    for (uint32_t i = 0; i < row->links.count; i++)
        builder->coverage.links_used[row->links.items[i].link] = true;
    for (uint32_t slot = 0; builder->twins && slot < 2 * actors->topology->link_count; slot++)
        builder->coverage.links_used[slot / 2] |=
            builder->twins[slot] != NV_NONE && builder->twins[slot] != slot;
    add_link_records(builder, actors);
    nv_row_add_verdicts(builder, actors);
    nv_map_free(&builder->usages);

    sum_links(row, actors->topology);
    row->log.items = actors->log.entries.items;
    row->log.count = row->log.capacity = actors->log.entries.count;
    row->log_dropped = actors->log.dropped;
    actors->log = (nv_event_log){0};

    row->hotspot = nv_hotspot_find(actors->topology, row, builder->twins);
    if (!builder->all_links)
        keep_busiest(builder, actors->topology->link_count);
    free(builder->twins);
}
