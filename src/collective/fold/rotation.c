/* Folds an even All-to-All, whose pairs are too many to list, by its symmetry: each rank does what the rank
 * one period before it does. The ranks of one period are simulated, and stand for `copies` times as many.
 * Links that the shift maps onto each other become one bundle, narrowed by the same factor, so what a
 * simulated rank sends to a distant one meets the others' traffic there as the traffic of that rank's own
 * senders would. */
#include "base/partition.h"
#include "collective/fold/methods.h"
#include "network/routes.h"
#include "network/routing/rule.h"
#include "topology/search.h"

#include <assert.h>

enum {
    MOST_PERIOD = 64,  /* ranks; a sample of the pairs costs less than a longer one */
    TRIAL_SENDERS = 8, /* whose routes are taken to show every kind of link in use */
};

/* Without NCCL's rounds, messages collide on real uplinks for a while, which a bundle evens out. */
static const double UNPACED_DOUBT = 0.05;

typedef struct {
    const nv_fold_request *request;
    const nv_link_states *links;
    const nv_topology *topology;
    nv_plan *plan;
    nv_bundling real;
    uint32_t *heights;  /* by device */
    bool merges_static; /* statically routed uplinks share their load evenly, and so form bundles */

    /* Of the period being tried. */
    uint32_t period, copies;
    uint32_t *device_twins;
    nv_indices class_sizes; /* by bundle: the real links that it stands for */
} rotation;

/* Whether a switch's downlinks go round its uplinks evenly, and it has equally many to each switch above it;
 * or it has no uplinks. */
static bool is_full_switch(const rotation *self, uint32_t index)
{
    nv_device device = nv_device_at(self->topology, index);
    nv_map parallel = {0}; /* by switch above */
    uint32_t up = 0, most = 0;
    for (uint32_t i = 0; i < device.link_count; i++) {
        uint32_t peer = nv_device_peer(self->topology, device, i);
        if (self->heights[peer] <= self->heights[index])
            continue;
        uint32_t count = nv_map_get(&parallel, peer) + 1;
        nv_map_put(&parallel, peer, count += count == 0);
        most = NV_MAX(most, count);
        up++;
    }
    bool full = up == 0 || (device.link_count % up == 0 && up == most * parallel.count);
    nv_map_free(&parallel);
    return full;
}

/* In a full fat tree, routing by destination gives every link of a level the same share of an All-to-All. */
static bool is_full_fat_tree(const rotation *self)
{
    for (uint32_t i = 0; i < self->topology->device_count; i++) {
        nv_device device = nv_device_at(self->topology, i);
        if (device.link_count > 0 && nv_device_forwards(device.kind) &&
            nv_link_of(self->topology, device, 0).spec->routing == NV_ROUTING_STATIC &&
            !is_full_switch(self, i))
            return false;
    }
    return true;
}

/* Classes the devices, given each rank's place in the period. False if ranks with one place are not alike. */
static bool class_devices(rotation *self)
{
    const nv_topology *topology = self->topology;
    const nv_collective *collective = &self->plan->collective;
    uint64_t *colours = NV_NEW(uint64_t, topology->device_count);
    uint32_t *seen = NV_NEW(uint32_t, topology->node_count);
    for (uint32_t i = 0; i < topology->device_count; i++) {
        /* Two NICs of a node may be wired alike, yet each serves a GPU of its own. */
        nv_device device = nv_device_at(topology, i);
        bool shares_load = device.kind == NV_DEVICE_NVSWITCH || device.kind == NV_DEVICE_NET_SWITCH;
        uint32_t place = device.node == NV_NONE || shares_load ? 0 : ++seen[device.node];
        colours[i] = nv_hash_more((uint64_t)device.spec->latency_ps, (uint64_t)place << 8 | device.kind);
    }
    for (uint32_t rank = 0; rank < collective->rank_count; rank++)
        colours[collective->devices[rank]] += nv_hash_more(5, rank % self->period);
    /* Routes take a cluster of switches for one, so it is classed as one. */
    const nv_bundling *real = &self->real;
    nv_coloured_arc *arcs = NV_NEW(nv_coloured_arc, real->bundles.count);
    for (uint32_t i = 0; i < real->bundles.count; i++) {
        nv_bundle bundle = real->bundles.items[i];
        nv_link wire = nv_link_at(topology, bundle.link);
        arcs[i] =
            (nv_coloured_arc){real->cluster[wire.ends[0]], real->cluster[wire.ends[1]],
                              nv_hash_more(nv_link_state_colour(self->links, bundle.link), bundle.width)};
    }
    free(self->device_twins);
    self->device_twins =
        nv_partition(&(nv_coloured_graph){colours, topology->device_count, arcs, real->bundles.count, true});
    for (uint32_t i = 0; i < topology->device_count; i++)
        self->device_twins[i] = self->device_twins[real->cluster[i]];
    free(arcs);
    free(seen);
    free(colours);
    for (uint32_t rank = self->period; rank < collective->rank_count; rank++)
        if (self->device_twins[collective->devices[rank]] !=
            self->device_twins[collective->devices[rank - self->period]])
            return false;
    return true;
}

static nv_bundling narrow_machine(rotation *self)
{
    const nv_topology *topology = self->topology;
    const uint32_t *twins = self->device_twins;
    nv_bundling narrow = {.of_link = NV_NEW(nv_membership, topology->link_count),
                          .cluster = nv_copy(self->real.cluster, topology->device_count, sizeof(uint32_t))};
    nv_interner keys = {0};
    self->class_sizes.count = 0;
    for (uint32_t i = 0; i < topology->link_count; i++) {
        uint32_t from = twins[nv_link_at(topology, i).ends[0]], to = twins[nv_link_at(topology, i).ends[1]];
        uint64_t key[] = {nv_link_state_colour(self->links, i),
                          (uint64_t)NV_MIN(from, to) << 32 | NV_MAX(from, to)};
        uint32_t bundle = nv_intern(&keys, key, sizeof key);
        if (bundle >= narrow.bundles.count) {
            NV_PUSH(narrow.bundles, (nv_bundle){.link = i});
            NV_PUSH(self->class_sizes, 0);
        }
        bool reversed = twins[nv_link_at(topology, narrow.bundles.items[bundle].link).ends[0]] != from;
        narrow.of_link[i] = (nv_membership){bundle, self->class_sizes.items[bundle]++, reversed};
    }
    for (uint32_t i = 0; i < narrow.bundles.count; i++)
        narrow.bundles.items[i].width = NV_MAX(self->class_sizes.items[i] / self->copies, 1);
    for (uint32_t i = 0; i < topology->link_count; i++)
        narrow.of_link[i].member %= narrow.bundles.items[narrow.of_link[i].bundle].width;
    nv_interner_free(&keys);
    return narrow;
}

/* Lowers `most_copies` to a number that leaves a bundle in use a whole number of links. False if this period
 * will not do: the bundle would even out links that routes load unevenly, would let a connection spread wider
 * than it really can, or could close a cycle of waiting. */
static bool check_bundle(const rotation *self, const nv_bundling *narrow, uint32_t bundle,
                         uint32_t *most_copies)
{
    assert(bundle < narrow->bundles.count);
    uint32_t link = narrow->bundles.items[bundle].link;
    nv_link wire = nv_link_at(self->topology, link);
    *most_copies = nv_greatest_divisor(*most_copies, self->class_sizes.items[bundle]);
    bool is_uplink = nv_device_forwards(nv_device_at(self->topology, wire.ends[0]).kind) &&
                     nv_device_forwards(nv_device_at(self->topology, wire.ends[1]).kind);
    const nv_link_spec *spec = nv_link_at(self->topology, link).spec;
    bool merged = is_uplink && self->merges_static && spec->routing == NV_ROUTING_STATIC;
    if (is_uplink && !merged && nv_routing_rule_of(spec)->choose)
        return false;
    bool level =
        self->heights[wire.ends[0]] == self->heights[wire.ends[1]] &&
        nv_device_at(self->topology, wire.ends[0]).kind == nv_device_at(self->topology, wire.ends[1]).kind &&
        nv_device_at(self->topology, wire.ends[0]).kind != NV_DEVICE_CPU;
    return !level && self->device_twins[wire.ends[0]] != self->device_twins[wire.ends[1]] &&
           (merged || narrow->bundles.items[bundle].width <=
                          self->real.bundles.items[self->real.of_link[link].bundle].width);
}

static bool check_routes(const rotation *self, const nv_folded_program *folded, const nv_bundling *narrow,
                         uint32_t *most_copies)
{
    const nv_network_config *network = self->request->network;
    nv_routes routes = nv_routes_create(network->paths, narrow, network->seed);
    uint32_t stride = NV_MAX(1, folded->connections.count / (TRIAL_SENDERS * 4096)) | 1;
    bool fits = true;
    nv_error error;
    for (uint32_t i = 0; fits && i < folded->connections.count; i += stride)
        fits = nv_routes_find(&routes, &folded->connections.items[i].path, 0, &(nv_route){0}, &error);
    for (uint32_t i = 0; fits && i < routes.channels.count; i++)
        fits = check_bundle(self, narrow, routes.channels.items[i].bundle, most_copies);
    nv_routes_free(&routes);
    return fits;
}

/* By place in the period, the rank that is simulated. A period may be shorter than a leaf, whose nodes reach
 * its end at different times, so its islands are taken from all over the machine.
 */
static nv_indices choose_senders(const rotation *self, uint32_t unit)
{
    nv_indices senders = {0};
    for (uint32_t place = 0; place < self->period; place++) {
        uint32_t copy = (uint32_t)(nv_hash_more(6, place / unit) % self->copies);
        NV_PUSH(senders, copy * self->period + place);
    }
    return senders;
}

static bool try_period(rotation *self, uint32_t unit, uint32_t *most_copies, nv_fold *fold)
{
    if (!class_devices(self))
        return false;
    nv_plan *plan = self->plan;
    nv_indices senders = choose_senders(self, unit);
    nv_folded_program *folded = nv_folded_program_wire_senders(plan, self->request->connections, &senders);
    nv_bundling narrow = narrow_machine(self);
    bool fits =
        folded && check_routes(self, folded, &narrow, most_copies) && *most_copies % self->copies == 0;
    if (fits) {
        plan->folded = folded;
        NV_PUSH(fold->programs, folded);
        fold->bundling = narrow;
        fold->simulated_connections = folded->connections.count;
        fold->connections = fold->simulated_connections * self->copies;
        nv_fold_pair_links(fold, self->topology->link_count, NULL);
    } else {
        nv_folded_program_free(folded);
        nv_bundling_free(&narrow);
    }
    free(senders.items);
    return fits;
}

bool nv_fold_by_rotation(const nv_fold_request *request, const nv_link_states *links, nv_fold *fold)
{
    nv_plan *plan = request->plans[0];
    const nv_communicator *group = plan->communicator;
    uint32_t rank_count = group->rank_count, unit = group->island_count > 1 ? group->smallest_island : 1;
    assert(rank_count > 0);
    if (request->network->fidelity != NV_FIDELITY_TRAIN || links->apart_count > 0 || unit > MOST_PERIOD)
        return false;
    fold->doubt = plan->sends_to_all_at_once && group->island_count > 1 ? UNPACED_DOUBT : 0;

    rotation self = {request,
                     links,
                     links->topology,
                     plan,
                     nv_link_states_bundle(links),
                     .heights = nv_hops_from_gpus(links->topology)};
    self.merges_static = is_full_fat_tree(&self);
    uint32_t most_period =
        NV_MIN((uint32_t)MOST_PERIOD, NV_MIN(rank_count / 2, NV_FOLD_CONNECTIONS / rank_count));
    uint32_t most_copies = rank_count;
    bool folded = false;
    for (self.period = unit; !folded && self.period <= most_period; self.period += unit) {
        self.copies = rank_count / self.period;
        folded = rank_count % self.period == 0 && most_copies % self.copies == 0 &&
                 try_period(&self, unit, &most_copies, fold);
    }
    nv_bundling_free(&self.real);
    free(self.heights);
    free(self.device_twins);
    free(self.class_sizes.items);
    return folded;
}
