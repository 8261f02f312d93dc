/* Finds a machine's clusters and bundles by colour refinement: switches keep the same colour while they
 * spread their links, in the same proportions, over the same colours. Proportions rather than counts let a
 * board wired 5/4/4/5 fold into one switch. A link or device that stands alone has its own index for a
 * colour, and shared colours are numbered after those. */
#include "network/bundle.h"

#include "base/intern.h"
#include "network/routing/rule.h"

#include <assert.h>
#include <string.h>

/* NV_NONE if each link with this entry stands alone. */
static uint32_t entry_colour(nv_interner *states, const nv_topology *topology,
                             const nv_condition_entry *entry)
{
    const nv_link_spec *spec = entry->spec;
    const nv_link_condition *condition = &entry->condition;
    if (condition->may_change || nv_routing_rule_of(spec)->choose)
        return NV_NONE;
    struct {
        const nv_link_spec *spec;
        uint32_t lanes, service;
        double rate_lost, ber;
        nv_burst burst;
    } state = {spec,
               condition->lanes,
               condition->service,
               condition->rate_lost,
               condition->ber,
               condition->burst.ber > 0 ? condition->burst : (nv_burst){0}};
    return topology->link_count + nv_intern(states, &state, sizeof state);
}

static uint32_t *colour_links(const nv_link_conditions *conditions, bool fold)
{
    const nv_topology *topology = conditions->topology;
    uint32_t *by_entry = NV_NEW(uint32_t, conditions->entries.count),
             *colours = NV_NEW(uint32_t, topology->link_count);
    nv_interner states = {0};
    for (uint32_t i = 0; i < conditions->entries.count; i++)
        by_entry[i] = fold ? entry_colour(&states, topology, &conditions->entries.items[i]) : NV_NONE;
    for (uint32_t link = 0; link < topology->link_count; link++) {
        uint32_t shared = by_entry[nv_condition_number(conditions, link)];
        colours[link] = shared == NV_NONE ? link : shared;
    }
    nv_interner_free(&states);
    free(by_entry);
    return colours;
}

static bool may_fold(nv_device device)
{
    return device.kind == NV_DEVICE_NVSWITCH || device.kind == NV_DEVICE_NET_SWITCH;
}

static int compare_colours(const void *left, const void *right)
{
    const uint64_t *a = left, *b = right;
    return NV_COMPARE(*a, *b);
}

static uint32_t run_length(const uint64_t *sorted, uint32_t count, uint32_t start)
{
    uint32_t end = start + 1;
    while (end < count && sorted[end] == sorted[start])
        end++;
    return end - start;
}

/* Numbers what tells a switch from others: its colour so far, and the proportions in
 * which its links have each pair of link colour and far device's colour. */
static uint32_t intern_signature(nv_interner *signatures, const nv_topology *topology, uint32_t index,
                                 const uint32_t *device_colours, const uint32_t *link_colours)
{
    nv_device device = nv_device_at(topology, index);
    uint32_t count = device.link_count;
    uint64_t *pairs = NV_NEW(uint64_t, count + 1);
    bool sorted = true;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t link = nv_device_link(device, i);
        pairs[i] = (uint64_t)link_colours[link] << 32 |
                   device_colours[nv_link_peer(nv_link_at(topology, link), index)];
        sorted = sorted && (i == 0 || pairs[i - 1] <= pairs[i]);
    }
    if (!sorted)
        qsort(pairs, count, sizeof *pairs, compare_colours);

    uint32_t divisor = count;
    for (uint32_t i = 0; i < count; i += run_length(pairs, count, i))
        divisor = nv_greatest_divisor(divisor, run_length(pairs, count, i));
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i += NV_MAX(divisor, 1))
        pairs[kept++] = pairs[i]; /* which divides the length of every run */
    pairs[kept++] = device_colours[index];
    uint32_t number = nv_intern(signatures, pairs, kept * sizeof *pairs);
    free(pairs);
    return number;
}

/* Refines the switches' colours once, names each cluster after its first device, and returns their number. */
static uint32_t refine(const nv_topology *topology, const uint32_t *link_colours, uint32_t *colours,
                       uint32_t *cluster)
{
    uint32_t *before = nv_copy(colours, topology->device_count, sizeof *colours);
    uint32_t *first_device = NV_NEW(uint32_t, topology->device_count);
    nv_interner signatures = {0};
    uint32_t count = 0;
    for (uint32_t device = 0; device < topology->device_count; device++) {
        if (!may_fold(nv_device_at(topology, device)))
            continue;
        uint32_t number = intern_signature(&signatures, topology, device, before, link_colours);
        if (number == count)
            first_device[count++] = device;
        colours[device] = topology->device_count + number;
        cluster[device] = first_device[number];
    }
    nv_interner_free(&signatures);
    free(first_device);
    free(before);
    return count;
}

static void fold_switches(const nv_topology *topology, const uint32_t *link_colours, uint32_t *cluster)
{
    uint32_t *colours = NV_NEW(uint32_t, topology->device_count);
    nv_interner models = {0};
    for (uint32_t i = 0; i < topology->device_count; i++) {
        nv_device device = nv_device_at(topology, i);
        colours[i] = i;
        if (may_fold(device)) {
            int64_t model[] = {device.kind, device.spec->latency_ps};
            colours[i] = topology->device_count + nv_intern(&models, model, sizeof model);
        }
    }
    for (uint32_t clusters = 0, before = NV_NONE; clusters != before;) {
        before = clusters;
        clusters = refine(topology, link_colours, colours, cluster);
    }
    nv_interner_free(&models);
    free(colours);
}

/* `bundles` is numbered as `keys`. */
static uint32_t shared_bundle(nv_interner *keys, nv_indices *bundles, const uint32_t key[3], uint32_t if_new)
{
    uint32_t number = nv_intern(keys, key, 3 * sizeof *key);
    if (number == bundles->count)
        NV_PUSH(*bundles, if_new);
    assert(number < bundles->count && bundles->items);
    return bundles->items[number];
}

static void gather_links(const nv_topology *topology, const uint32_t *link_colours, nv_bundling *bundling)
{
    nv_interner keys = {0};
    nv_indices shared = {0};
    uint32_t last_key[3] = {NV_NONE}, bundle = NV_NONE; /* parallel links lie together */
    for (uint32_t index = 0; index < topology->link_count; index++) {
        nv_link link = nv_link_at(topology, index);
        uint32_t from = bundling->cluster[link.ends[0]];
        uint32_t to = bundling->cluster[link.ends[1]];
        /* A link that is as fast both ways joins its bundle whichever way round it was wired. */
        bool swap = from > to && link.spec->reverse_share == 1;
        uint32_t key[] = {link_colours[index], swap ? to : from, swap ? from : to};
        if (key[0] == index) /* it stands alone */
            bundle = bundling->bundles.count;
        else if (memcmp(key, last_key, sizeof key) != 0)
            bundle = shared_bundle(&keys, &shared, key, bundling->bundles.count);
        memcpy(last_key, key, sizeof key);
        if (bundle == bundling->bundles.count)
            NV_PUSH(bundling->bundles, (nv_bundle){.link = index});
        assert(bundling->bundles.items);
        nv_bundle *joined = &bundling->bundles.items[bundle];
        bool reversed = bundling->cluster[nv_link_at(topology, joined->link).ends[0]] != from;
        bundling->of_link[index] = (nv_membership){bundle, joined->width++, reversed};
    }
    nv_interner_free(&keys);
    free(shared.items);
}

nv_bundling nv_bundle_links(const nv_link_conditions *conditions, bool fold)
{
    const nv_topology *topology = conditions->topology;
    nv_bundling bundling = {
        .of_link = NV_NEW(nv_membership, topology->link_count),
        .cluster = NV_NEW(uint32_t, topology->device_count),
    };
    for (uint32_t device = 0; device < topology->device_count; device++)
        bundling.cluster[device] = device;

    uint32_t *link_colours = colour_links(conditions, fold);
    if (fold)
        fold_switches(topology, link_colours, bundling.cluster);
    gather_links(topology, link_colours, &bundling);
    free(link_colours);
    return bundling;
}

void nv_bundling_free(nv_bundling *bundling)
{
    free(bundling->bundles.items);
    free(bundling->of_link);
    free(bundling->cluster);
    *bundling = (nv_bundling){0};
}
