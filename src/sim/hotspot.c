/* Finds a row's busiest GPU and its busiest group of links. */
#include "base/statistics.h"
#include "sim/row.h"
#include "topology/search.h"

#include <math.h>

#define LIKE_RATE 0.95 /* of another link's, from which the busier of the two counts as the slower */
#define SLOW_SHARE 0.8 /* of the rate of its peers, below which a link is slow */

typedef struct {
    const nv_topology *topology;
    uint32_t *levels;
    const nv_link_usage **usages;
    bool *grouped; /* by 4 * link + 2 * direction + inward */
} survey;

static uint32_t direction_at(nv_link link, uint32_t device, bool inward)
{
    return (link.ends[0] != device) != inward;
}

double nv_line_gbs(nv_link link, uint32_t direction)
{
    return nv_link_gbs(link.spec, link.spec->lanes) * (direction == 1 ? link.spec->reverse_share : 1);
}

static nv_busiest_gpu measure_gpu(const survey *survey, uint32_t index, bool inward)
{
    nv_device device = nv_device_at(survey->topology, index);
    double rates_gbs[NV_LINK_KIND_COUNT] = {0};
    bool used[NV_LINK_KIND_COUNT] = {false};
    nv_busiest_gpu gpu = {.device = index};
    for (uint32_t i = 0; i < device.link_count; i++) {
        nv_link link = nv_link_of(survey->topology, device, i);
        uint32_t direction = direction_at(link, index, inward);
        const nv_link_usage *usage = survey->usages[2 * nv_device_link(device, i) + direction];
        rates_gbs[link.spec->kind] += nv_line_gbs(link, direction);
        if (usage && usage->counters.payload_bytes > 0) {
            used[link.spec->kind] = true;
            gpu.payload_bytes += usage->counters.payload_bytes;
        }
    }
    for (nv_link_kind kind = 0; kind < NV_LINK_KIND_COUNT; kind++)
        if (used[kind] && rates_gbs[kind] > gpu.line_gbs) {
            gpu.kind = kind;
            gpu.line_gbs = rates_gbs[kind];
        }
    return gpu;
}

static bool share_a_load(const survey *survey, uint32_t device, nv_link a, nv_link b)
{
    uint32_t peer_a = nv_link_peer(a, device);
    uint32_t peer_b = nv_link_peer(b, device);
    return a.spec->kind == b.spec->kind && survey->levels[peer_a] == survey->levels[peer_b] &&
           nv_device_at(survey->topology, peer_a).kind == nv_device_at(survey->topology, peer_b).kind;
}

/* Times are left multiplied by the link's rate. */
static void add_link(const survey *survey, uint32_t index, uint32_t direction, nv_link_group *group)
{
    nv_link link = nv_link_at(survey->topology, index);
    const nv_link_usage *usage = survey->usages[2 * index + direction];
    const nv_link_usage *reverse = survey->usages[2 * index + 1 - direction];
    nv_link_counters counters = usage->counters;
    if (link.spec->half_duplex && reverse)
        nv_link_counters_add(&counters, &reverse->counters);

    double rate_gbs = nv_line_gbs(link, direction);
    group->links++;
    group->line_gbs += rate_gbs;
    group->hit_gbs += usage->silent_ps + usage->isolated_ps > 0 ? rate_gbs : 0;
    group->payload_bytes += counters.payload_bytes;
    group->wire_bytes += counters.wire_bytes;
    group->busy_ps += (double)counters.busy_ps * rate_gbs;
    group->replay_ps += (double)counters.replay_ps * rate_gbs;
    group->stall_ps += (double)counters.stall_ps * rate_gbs;
    group->isolated_ps += (double)usage->isolated_ps * rate_gbs;
    group->peak_ps = NV_MAX(group->peak_ps, (double)(counters.busy_ps + counters.replay_ps));
}

/* The group of a device's link number `first`, none of whose members comes before it. */
static nv_link_group measure_group(survey *survey, uint32_t index, uint32_t first, bool inward)
{
    nv_device device = nv_device_at(survey->topology, index);
    nv_link model = nv_link_of(survey->topology, device, first);
    nv_link_group group = {.device = index, .kind = model.spec->kind, .inward = inward};
    for (uint32_t i = first; i < device.link_count; i++) {
        nv_link link = nv_link_of(survey->topology, device, i);
        uint32_t direction = direction_at(link, index, inward);
        uint32_t slot = 2 * nv_device_link(device, i) + direction;
        if (survey->usages[slot] && share_a_load(survey, index, model, link)) {
            survey->grouped[2 * slot + inward] = true;
            add_link(survey, nv_device_link(device, i), direction, &group);
        }
    }
    group.busy_ps /= group.line_gbs;
    group.replay_ps /= group.line_gbs;
    group.stall_ps /= group.line_gbs;
    group.isolated_ps /= group.line_gbs;
    return group;
}

/* Ranks the groups. The peak alone would not do: a slow link makes both ends of a path equally busy at their
 * peak. So this adds the mean, which is higher at the slow end, and scales it up for links that were lost. */
static double load_score_ps(const nv_link_group *group, double time_ps)
{
    if (group->wire_bytes == 0)
        return 0;
    return group->peak_ps + (group->busy_ps + group->replay_ps) * (1 + group->isolated_ps / time_ps);
}

/* A link is judged from its end nearer the GPUs. */
static void find_busiest_group(survey *survey, uint32_t index, bool inward, double time_ps,
                               nv_link_group *busiest)
{
    nv_device device = nv_device_at(survey->topology, index);
    for (uint32_t i = 0; i < device.link_count; i++) {
        nv_link link = nv_link_of(survey->topology, device, i);
        uint32_t slot = 2 * nv_device_link(device, i) + direction_at(link, index, inward);
        if (!survey->usages[slot] || survey->grouped[2 * slot + inward] ||
            survey->levels[nv_link_peer(link, index)] < survey->levels[index])
            continue;
        nv_link_group group = measure_group(survey, index, i, inward);
        if (load_score_ps(&group, time_ps) > load_score_ps(busiest, time_ps))
            *busiest = group;
    }
}

/* The time for which any link was silent. The state that ends a silence has its length as its cost. */
static double silence_in_log_ps(const nv_row *row)
{
    int64_t total_ps = 0;
    int64_t counted_from_ps = NV_NEVER;
    for (uint32_t i = row->log.count; i-- > 0;) {
        const nv_log_entry *entry = &row->log.items[i];
        if (entry->topic != NV_TOPIC_LINK)
            continue;
        int64_t start_ps = NV_MIN(entry->at_ps - entry->cost_ps, counted_from_ps);
        total_ps += NV_MIN(entry->at_ps, counted_from_ps) - start_ps;
        counted_from_ps = start_ps;
    }
    return (double)total_ps;
}

/* 0 for a link whose rate says nothing: it carried no data, or shares its time with the other direction. */
static double sending_gbs(const nv_topology *topology, const nv_link_usage *usage)
{
    if (usage->counters.payload_bytes == 0 || nv_link_at(topology, usage->link).spec->half_duplex)
        return 0;
    return (double)usage->counters.wire_bytes * 1000 / (double)NV_MAX(usage->counters.busy_ps, 1);
}

/* Adaptive routing spares a slow link, so it need not be among the busiest. */
static nv_link_pace find_slowest(const nv_topology *topology, const nv_row *row)
{
    double fastest_gbs[NV_LINK_KIND_COUNT] = {0}, least_share = INFINITY;
    for (uint32_t i = 0; i < row->links.count; i++) {
        const nv_link_usage *usage = &row->links.items[i];
        nv_link_kind kind = nv_link_at(topology, usage->link).spec->kind;
        fastest_gbs[kind] = fmax(fastest_gbs[kind], sending_gbs(topology, usage));
    }
    nv_link_pace slowest = {0};
    for (uint32_t i = 0; i < row->links.count; i++) {
        const nv_link_usage *usage = &row->links.items[i];
        double gbs = sending_gbs(topology, usage);
        double share = gbs > 0 ? gbs / fastest_gbs[nv_link_at(topology, usage->link).spec->kind] : INFINITY;
        if (share < LIKE_RATE * least_share) {
            slowest = (nv_link_pace){usage->link, usage->direction, gbs, 0};
            least_share = share;
        }
    }
    return slowest;
}

static bool are_like_links(const nv_topology *topology, nv_link one, nv_link other)
{
    return one.spec->kind == other.spec->kind &&
           nv_device_at(topology, one.ends[0]).kind == nv_device_at(topology, other.ends[0]).kind &&
           nv_device_at(topology, one.ends[1]).kind == nv_device_at(topology, other.ends[1]).kind;
}

static nv_link_pace find_slow_link(const nv_topology *topology, const nv_row *row)
{
    nv_link_pace slowest = find_slowest(topology, row);
    NV_ARRAY(double) rates_gbs = {0};
    double most_gbs = 0;
    for (uint32_t i = 0; slowest.gbs > 0 && i < topology->link_count; i++) {
        if (are_like_links(topology, nv_link_at(topology, slowest.link), nv_link_at(topology, i))) {
            NV_PUSH(rates_gbs, nv_line_gbs(nv_link_at(topology, i), slowest.direction));
            most_gbs = fmax(most_gbs, rates_gbs.items[rates_gbs.count - 1]);
        }
    }
    if (slowest.gbs < SLOW_SHARE * most_gbs) /* which spares a healthy cluster the sorting */
        slowest.usual_gbs = nv_median(rates_gbs.items, rates_gbs.count);
    free(rates_gbs.items);
    return slowest.gbs < SLOW_SHARE * slowest.usual_gbs ? slowest : (nv_link_pace){0};
}

nv_hotspot nv_hotspot_find(const nv_topology *topology, const nv_row *row, const uint32_t *twins)
{
    survey survey = {
        .topology = topology,
        .levels = nv_hops_from_gpus(topology),
        .usages = nv_row_usages(topology, row),
        .grouped = NV_NEW(bool, 4 * (size_t)topology->link_count),
    };
    for (uint32_t slot = 0; twins && slot < 2 * topology->link_count; slot++)
        if (twins[slot] != NV_NONE)
            survey.usages[slot] = survey.usages[twins[slot]];
    nv_hotspot hotspot = {.slow_link = find_slow_link(topology, row)};
    double all_silences_ps = 0;
    for (uint32_t i = 0; i < row->links.count; i++) {
        const nv_link_usage *usage = &row->links.items[i];
        bool first = usage->direction == 0 || !survey.usages[2 * (size_t)usage->link];
        hotspot.lost_links += first && usage->isolated_ps > 0;
        if (usage->counters.packets > 0) {
            hotspot.silent_ps = NV_MAX(hotspot.silent_ps, (double)usage->silent_ps);
            hotspot.replay_ps = NV_MAX(hotspot.replay_ps, (double)usage->counters.replay_ps);
            all_silences_ps += (double)usage->silent_ps;
        }
    }
    hotspot.silent_ps = fmax(hotspot.silent_ps, fmin(all_silences_ps, silence_in_log_ps(row)));
    for (uint32_t device = 0; device < topology->device_count; device++)
        for (int inward = 0; inward < 2; inward++) {
            find_busiest_group(&survey, device, inward, (double)row->time_ps, &hotspot.group);
            if (nv_device_at(topology, device).kind != NV_DEVICE_GPU)
                continue;
            nv_busiest_gpu gpu = measure_gpu(&survey, device, inward);
            if (gpu.payload_bytes > hotspot.gpu.payload_bytes)
                hotspot.gpu = gpu;
        }
    free(survey.levels);
    free((void *)survey.usages);
    free(survey.grouped);
    return hotspot;
}
