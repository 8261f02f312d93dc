/* Keeps the lost lanes of each region, and a cache of the simulated time of each state. */
#include "study/availability/damage.h"

#include "base/intern.h"
#include "base/limits.h"
#include "study/availability/probe.h"

#include <math.h>

enum {
    MAX_LEVELS = 4, /* higher switches count as the top one of these */
};

typedef struct {
    nv_indices links; /* that have lost lanes */
    int dead_switches;
    uint32_t shape; /* equal for regions that are built alike */
    double slowdown;
    bool stale;
} region_state;

/* The key of a simulation in the cache. It is compared as bytes, so it has no padding. */
typedef struct {
    uint32_t shape;
    uint32_t dead_switches;
    uint32_t most_lost[MAX_LEVELS]; /* lanes, by one device of each level */
    uint32_t flags;
} probe_key;

enum {
    KEY_DAMAGED = 1,
    KEY_BIT_ERRORS = 2,
    KEY_WITHOUT_FEC = 4,
};

struct nv_damage {
    const nv_inventory *inventory;
    uint64_t seed;
    int *downs, *halvings;  /* by link */
    uint32_t *lost_lanes;   /* by link */
    uint32_t *lost_uplanes; /* by device: lanes lost on links that do not lead down */
    region_state *regions;
    nv_indices damaged; /* regions that are damaged or stale */

    nv_interner states;
    NV_ARRAY(double) times_ps; /* by the number of a state */
};

/* Regions have one shape if they have as many links of each kind and rate. */
static void find_shapes(nv_damage *damage)
{
    const nv_inventory *inventory = damage->inventory;
    nv_interner link_classes = {0}, shapes = {0};
    nv_indices *counts = NV_NEW(nv_indices, inventory->domain_count + 1); /* by region, then class */
    for (uint32_t link = 0; link < inventory->topology->link_count; link++) {
        uint32_t region = nv_inventory_link_region(inventory, link);
        if (region == NV_NONE)
            continue;
        const nv_link_spec *spec = nv_link_at(inventory->topology, link).spec;
        double key[] = {spec->kind, nv_link_gbs(spec, spec->lanes)};
        uint32_t class = nv_intern(&link_classes, key, sizeof key);
        while (counts[region].count <= class)
            NV_PUSH(counts[region], 0);
        counts[region].items[class]++;
    }
    for (uint32_t region = 0; region <= inventory->domain_count; region++) {
        if (counts[region].count > 0)
            damage->regions[region].shape =
                nv_intern(&shapes, counts[region].items, counts[region].count * sizeof(uint32_t));
        free(counts[region].items);
    }
    free(counts);
    nv_interner_free(&link_classes);
    nv_interner_free(&shapes);
}

nv_damage *nv_damage_create(const nv_inventory *inventory, uint64_t seed)
{
    const nv_topology *topology = inventory->topology;
    nv_damage *damage = NV_NEW(nv_damage, 1);
    *damage = (nv_damage){.inventory = inventory,
                          .seed = seed,
                          .downs = NV_NEW(int, topology->link_count),
                          .halvings = NV_NEW(int, topology->link_count),
                          .lost_lanes = NV_NEW(uint32_t, topology->link_count),
                          .lost_uplanes = NV_NEW(uint32_t, topology->device_count),
                          .regions = NV_NEW(region_state, inventory->domain_count + 1)};
    find_shapes(damage);
    return damage;
}

void nv_damage_free(nv_damage *damage)
{
    for (uint32_t region = 0; region <= damage->inventory->domain_count; region++)
        free(damage->regions[region].links.items);
    free(damage->regions);
    free(damage->downs);
    free(damage->halvings);
    free(damage->lost_lanes);
    free(damage->lost_uplanes);
    free(damage->damaged.items);
    nv_interner_free(&damage->states);
    free(damage->times_ps.items);
    free(damage);
}

static void remove_value(nv_indices *list, uint32_t value)
{
    uint32_t i = list->count - 1;
    while (list->items[i] != value)
        i--;
    list->items[i] = list->items[--list->count];
}

static void update_link(nv_damage *damage, uint32_t link)
{
    const nv_inventory *inventory = damage->inventory;
    nv_link wire = nv_link_at(inventory->topology, link);
    uint32_t lanes = wire.spec->lanes, before = damage->lost_lanes[link];
    uint32_t lost = damage->downs[link] > 0 ? lanes : damage->halvings[link] > 0 ? lanes - lanes / 2 : 0;
    damage->lost_lanes[link] = lost;
    for (int end = 0; end < 2; end++)
        if (inventory->levels[wire.ends[end]] <= inventory->levels[wire.ends[1 - end]])
            damage->lost_uplanes[wire.ends[end]] += lost - before;

    uint32_t index = nv_inventory_link_region(inventory, link);
    region_state *region = &damage->regions[index];
    if (!region->stale && region->links.count == 0)
        NV_PUSH(damage->damaged, index);
    region->stale = true;
    if (before == 0 && lost > 0)
        NV_PUSH(region->links, link);
    else if (before > 0 && lost == 0)
        remove_value(&region->links, link);
}

void nv_damage_change(nv_damage *damage, nv_part_kind kind, uint32_t index, int change)
{
    if (kind != NV_PART_SWITCH) {
        (kind == NV_PART_LINK ? damage->downs : damage->halvings)[index] += change;
        update_link(damage, index);
        return;
    }
    nv_device chip = nv_device_at(damage->inventory->topology, index);
    damage->regions[damage->inventory->regions[index]].dead_switches += change;
    for (uint32_t i = 0; i < chip.link_count; i++)
        if (nv_inventory_link_region(damage->inventory, nv_device_link(chip, i)) != NV_NONE)
            nv_damage_change(damage, NV_PART_LINK, nv_device_link(chip, i), change);
}

void nv_damage_reset(nv_damage *damage)
{
    for (uint32_t i = 0; i < damage->damaged.count; i++) {
        region_state *region = &damage->regions[damage->damaged.items[i]];
        while (region->links.count > 0) {
            uint32_t link = region->links.items[region->links.count - 1];
            damage->downs[link] = damage->halvings[link] = 0;
            update_link(damage, link);
        }
        region->dead_switches = 0;
        region->stale = false;
    }
    damage->damaged.count = 0;
}

uint32_t nv_damage_live_lanes(const nv_damage *damage, uint32_t link)
{
    return nv_link_at(damage->inventory->topology, link).spec->lanes - damage->lost_lanes[link];
}

bool nv_damage_cuts_off(const nv_damage *damage, uint32_t device)
{
    nv_device end = nv_device_at(damage->inventory->topology, device);
    if (damage->inventory->levels[device] > 0)
        return false;
    for (uint32_t i = 0; i < end.link_count; i++)
        if (nv_inventory_link_region(damage->inventory, nv_device_link(end, i)) != NV_NONE &&
            nv_damage_live_lanes(damage, nv_device_link(end, i)) > 0)
            return false;
    return true;
}

static bool cached_time(nv_damage *damage, probe_key key, const nv_probe *probe, double *time_ps,
                        nv_error *error)
{
    key.flags = (probe->lost_lanes ? KEY_DAMAGED : 0) | (probe->bit_errors ? KEY_BIT_ERRORS : 0) |
                (probe->without_fec ? KEY_WITHOUT_FEC : 0);
    uint32_t state = nv_intern_find(&damage->states, &key, sizeof key);
    if (state != NV_NONE) {
        *time_ps = damage->times_ps.items[state];
        return true;
    }
    if (damage->times_ps.count == NV_MAX_STUDY_STATES)
        return nv_fail(error, NV_BAD_INPUT,
                       "the fabric passes through more than %d degraded states, the limit; raise the "
                       "reliability.*_mtbf of links and switches, or shorten their repair",
                       NV_MAX_STUDY_STATES);
    if (!nv_probe_time(damage->inventory, probe, time_ps, error))
        return false;
    nv_intern(&damage->states, &key, sizeof key);
    NV_PUSH(damage->times_ps, *time_ps);
    return true;
}

/* A region's state. `focus` gets the worst-hit device of the lowest level that has any damage. */
static probe_key summarise(const nv_damage *damage, const region_state *region, uint32_t *focus)
{
    const nv_inventory *inventory = damage->inventory;
    probe_key key = {.shape = region->shape, .dead_switches = (uint32_t)region->dead_switches};
    uint32_t *most_lost = key.most_lost;
    uint32_t devices[MAX_LEVELS] = {0};
    for (uint32_t i = 0; i < 2 * region->links.count; i++) {
        uint32_t device = nv_link_at(inventory->topology, region->links.items[i / 2]).ends[i % 2];
        uint32_t level = NV_MIN(inventory->levels[device], MAX_LEVELS - 1);
        if (damage->lost_uplanes[device] > most_lost[level]) {
            most_lost[level] = damage->lost_uplanes[device];
            devices[level] = device;
        }
    }
    for (uint32_t level = MAX_LEVELS; level-- > 0;)
        *focus = most_lost[level] > 0 ? devices[level] : *focus;
    return key;
}

static bool judge_region(nv_damage *damage, uint32_t index, nv_error *error)
{
    region_state *region = &damage->regions[index];
    uint32_t focus = 0;
    probe_key state = summarise(damage, region, &focus);
    bool is_network = index == damage->inventory->domain_count;
    nv_probe probe = {.region = index,
                      .leaf = is_network ? nv_inventory_leaf(damage->inventory, focus) : NV_NONE,
                      .seed = damage->seed};

    /* Leaves need not be alike, so each state of the network has its own reference. */
    double healthy_ps = 0, damaged_ps = 0;
    if (!cached_time(damage, is_network ? state : (probe_key){.shape = region->shape}, &probe, &healthy_ps,
                     error))
        return false;
    probe.lost_lanes = damage->lost_lanes;
    if (!cached_time(damage, state, &probe, &damaged_ps, error))
        return false;
    region->slowdown = fmax(damaged_ps / healthy_ps, 1);
    return true;
}

bool nv_damage_slowdowns(nv_damage *damage, double slowdowns[NV_TIER_COUNT], nv_error *error)
{
    for (int tier = 0; tier < NV_TIER_COUNT; tier++)
        slowdowns[tier] = 1;
    for (uint32_t i = damage->damaged.count; i-- > 0;) {
        uint32_t index = damage->damaged.items[i];
        region_state *region = &damage->regions[index];
        if (region->stale && region->links.count > 0 && !judge_region(damage, index, error))
            return false;
        region->stale = false;
        double *worst =
            &slowdowns[index == damage->inventory->domain_count ? NV_TIER_NETWORK : NV_TIER_NVLINK];
        if (region->links.count > 0)
            *worst = fmax(*worst, region->slowdown);
        else
            damage->damaged.items[i] = damage->damaged.items[--damage->damaged.count];
    }
    return true;
}

double nv_link_error_rate(const nv_link_spec *spec, bool without_fec)
{
    double bits_per_s = 2 * spec->lanes * nv_lane_line_gbps(spec) * 1e9;
    if (without_fec || spec->fec.n == 0)
        return bits_per_s * spec->ber;
    return bits_per_s / (spec->fec.n * spec->fec.symbol_bits) * nv_fec_failure(spec->fec, spec->ber);
}

bool nv_damage_error_slowdown(nv_damage *damage, bool without_fec, double *slowdown, nv_error *error)
{
    const nv_inventory *inventory = damage->inventory;
    const nv_link_spec *last = NULL;
    nv_probe probe = {.without_fec = without_fec, .seed = damage->seed};
    double worst_rate = 0;
    for (uint32_t i = 0; i < inventory->nvlinks.count; i++) {
        const nv_link_spec *spec = nv_link_at(inventory->topology, inventory->nvlinks.items[i]).spec;
        double rate = spec == last ? 0 : nv_link_error_rate(spec, without_fec);
        last = spec;
        if (rate > worst_rate) {
            worst_rate = rate;
            probe.region = nv_inventory_link_region(inventory, inventory->nvlinks.items[i]);
        }
    }
    /* A replay a second costs a millionth of a link's time. */
    *slowdown = 1;
    if (worst_rate < 1)
        return true;

    probe_key worst_domain = {.shape = NV_NONE};
    double clean_ps = 0, noisy_ps = 0;
    if (!cached_time(damage, worst_domain, &probe, &clean_ps, error))
        return false;
    probe.bit_errors = true;
    if (!cached_time(damage, worst_domain, &probe, &noisy_ps, error))
        return false;
    *slowdown = fmax(noisy_ps / clean_ps, 1);
    return true;
}

uint32_t nv_damage_simulations(const nv_damage *damage)
{
    return damage->times_ps.count;
}
