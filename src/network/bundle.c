/* Colour refinement: switches keep the same colour while they spread their links, in the same proportions,
 * over the same colours. Proportions rather than counts let a board wired 5/4/4/5 fold into one switch. */
#include "network/bundle.h"

#include "base/map.h"
#include "base/random.h"

#include <assert.h>
#include <string.h>

static uint64_t hash_number(uint64_t hash, double number)
{
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    return nv_hash_more(hash, bits);
}

/* Colours are only ever compared for equality, so an address may go into one. */
static uint64_t link_colour(const nv_topology *topology, uint32_t link, const nv_link_condition *condition)
{
    const nv_link_spec *spec = topology->links[link].spec;
    if (condition->may_change || spec->routing != NV_ROUTING_ADAPTIVE)
        return nv_hash_more(1, link);
    uint64_t colour = nv_hash_more((uintptr_t)spec, (uint64_t)condition->lanes << 8 | condition->service);
    colour = hash_number(colour, condition->ber);
    if (condition->burst.ber > 0) {
        colour = hash_number(colour, condition->burst.ber);
        colour = hash_number(hash_number(colour, condition->burst.length_bits), condition->burst.gap_bits);
    }
    return colour;
}

static bool may_fold(const nv_device *device)
{
    return device->kind == NV_DEVICE_NVSWITCH || device->kind == NV_DEVICE_NET_SWITCH;
}

static int compare_colours(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static uint32_t greatest_divisor(uint32_t a, uint32_t b)
{
    while (b > 0) {
        uint32_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static uint32_t run_length(const uint64_t *sorted, uint32_t count, uint32_t start)
{
    uint32_t end = start + 1;
    while (end < count && sorted[end] == sorted[start])
        end++;
    return end - start;
}

static uint64_t refined_colour(const nv_topology *topology, uint32_t index, const uint64_t *device_colours,
                               const uint64_t *link_colours)
{
    const nv_device *device = &topology->devices[index];
    uint32_t count = device->link_count;
    uint64_t *seen = NV_NEW(uint64_t, count);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t link = device->links[i];
        seen[i] =
            nv_hash_more(link_colours[link], device_colours[nv_link_peer(&topology->links[link], index)]);
    }
    qsort(seen, count, sizeof *seen, compare_colours);

    uint32_t divisor = count;
    for (uint32_t i = 0; i < count; i += run_length(seen, count, i))
        divisor = greatest_divisor(divisor, run_length(seen, count, i));
    uint64_t colour = device_colours[index];
    for (uint32_t i = 0; i < count; i += run_length(seen, count, i))
        colour = nv_hash_more(nv_hash_more(colour, seen[i]), run_length(seen, count, i) / NV_MAX(divisor, 1));
    free(seen);
    return colour;
}

/* Names each switch's cluster after its first device, and returns how many there are. */
static uint32_t name_clusters(const nv_topology *topology, const uint64_t *colours, uint32_t *cluster)
{
    nv_map first_of = {0};
    for (uint32_t device = 0; device < topology->device_count; device++) {
        if (!may_fold(&topology->devices[device]))
            continue;
        if (nv_map_get(&first_of, colours[device]) == NV_NONE)
            nv_map_put(&first_of, colours[device], device);
        cluster[device] = nv_map_get(&first_of, colours[device]);
    }
    uint32_t count = first_of.count;
    nv_map_free(&first_of);
    return count;
}

static void fold_switches(const nv_topology *topology, const uint64_t *link_colours, uint32_t *cluster)
{
    uint64_t *colours = NV_NEW(uint64_t, topology->device_count);
    for (uint32_t i = 0; i < topology->device_count; i++) {
        const nv_device *device = &topology->devices[i];
        colours[i] = may_fold(device) ? nv_hash_more(device->kind, (uint64_t)device->spec->latency_ps) : i;
    }
    uint32_t clusters = 0;
    uint32_t clusters_before = 0;
    do {
        uint64_t *refined = nv_copy(colours, topology->device_count, sizeof *colours);
        for (uint32_t i = 0; i < topology->device_count; i++)
            if (may_fold(&topology->devices[i]))
                refined[i] = refined_colour(topology, i, colours, link_colours);
        free(colours);
        colours = refined;
        clusters_before = clusters;
        clusters = name_clusters(topology, colours, cluster);
    } while (clusters != clusters_before);
    free(colours);
}

static void gather_links(const nv_topology *topology, const uint64_t *link_colours, nv_bundling *bundling)
{
    nv_map bundle_of = {0};
    for (uint32_t index = 0; index < topology->link_count; index++) {
        const nv_link *link = &topology->links[index];
        uint64_t from = bundling->cluster[link->ends[0]];
        uint64_t to = bundling->cluster[link->ends[1]];
        bool turned = from > to && link->spec->reverse_share == 1;
        uint64_t key = nv_hash_more(link_colours[index], turned ? to << 32 | from : from << 32 | to);
        uint32_t bundle = nv_map_get(&bundle_of, key);
        if (bundle == NV_NONE) {
            bundle = bundling->bundles.count;
            nv_map_put(&bundle_of, key, bundle);
            NV_PUSH(bundling->bundles, (nv_bundle){.link = index});
        }
        assert(bundling->bundles.items);
        nv_bundle *joined = &bundling->bundles.items[bundle];
        bool reversed = bundling->cluster[topology->links[joined->link].ends[0]] != from;
        bundling->of_link[index] = (nv_membership){bundle, joined->width++, reversed};
    }
    nv_map_free(&bundle_of);
}

nv_bundling nv_bundle_links(const nv_topology *topology, const nv_link_condition *conditions, bool fold)
{
    nv_bundling bundling = {
        .of_link = NV_NEW(nv_membership, topology->link_count),
        .cluster = NV_NEW(uint32_t, topology->device_count),
    };
    for (uint32_t device = 0; device < topology->device_count; device++)
        bundling.cluster[device] = device;

    uint64_t *link_colours = NV_NEW(uint64_t, topology->link_count);
    for (uint32_t link = 0; link < topology->link_count; link++)
        link_colours[link] = fold ? link_colour(topology, link, &conditions[link]) : link;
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
