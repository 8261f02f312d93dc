/* Folds an even All-to-All on a machine without symmetry, by opening a sample of its real connections: all
 * those of one host of each class, both ways, and all those through the busiest uplink of each kind. An
 * uplink is one direction of a bundle between switches outside the hosts.
 *
 * All ranks take the same steps, so only the thread blocks of the first host run. Each sends in a round on
 * all the sampled connections of that round whose senders have its place in their hosts. */
#include "collective/fold/hosts.h"
#include "collective/fold/methods.h"
#include "network/framing.h"
#include "network/routes.h"
#include "network/routing/rule.h"
#include "topology/search.h"

#include <math.h>
#include <string.h>

static const double MOST_KEPT = 0.5; /* of the connections */
static const double MOST_ROUTES = 1 << 26;
static const uint32_t MOST_STEPS = 1 << 18; /* of routes, before they are dropped to save memory */
static const uint32_t FILLED_LINKS = 4;     /* of each kind */
static const double ROUNDING = 1.002;
/* A link that is slower than the hosts holds up its senders' other traffic, which a sample shows only in
 * part. This is the largest error seen from that. */
static const double CONGESTED_DOUBT = 0.25;
/* Where only its links hold a rank back, one that has just the sampled hosts to send to floods them. */
static const double FLOODED_DOUBT = 0.8;

typedef struct {
    double pairs, sampled_pairs; /* that cross each of its links */
    nv_indices receivers;        /* of an uplink: the ranks that it leads to */
    bool filled;                 /* every connection through it is opened */
} way_load;

typedef struct {
    const nv_fold_request *request;
    const nv_link_states *links;
    const nv_plan *plan;
    const nv_bundling *bundling;
    nv_hosts hosts;
    uint32_t *next_neighbour, *neighbour_counts; /* by host; a list of neighbours ends with NV_NONE */
    const nv_folded_program *wired;              /* with the connections of the first host */
    uint32_t *first_wired;                       /* by pipe, and one more */

    nv_routes routes;
    way_load *ways; /* by 2 * bundle + direction */
    nv_planned_connections sample;
} sampler;

/* The share of one connection that takes a way. */
typedef struct {
    uint32_t way;
    double share;
} way_share;
typedef NV_ARRAY(way_share) way_shares;

static nv_link link_of(const sampler *self, uint32_t way)
{
    return nv_link_at(self->links->topology, self->bundling->bundles.items[way / 2].link);
}

static double link_gbs(const sampler *self, uint32_t way)
{
    const nv_link_condition *condition =
        nv_condition_of(self->links->conditions, self->bundling->bundles.items[way / 2].link);
    return nv_condition_gbs(link_of(self, way).spec, condition, way % 2);
}

/* NV_NONE for an uplink. */
static uint32_t host_of_link(const sampler *self, nv_link link)
{
    return NV_MIN(self->hosts.of_device[link.ends[0]], self->hosts.of_device[link.ends[1]]);
}

static bool is_sampled(const sampler *self, uint32_t rank)
{
    return self->hosts.twins[rank / self->hosts.size] == rank / self->hosts.size;
}

static uint32_t pipe_of(const sampler *self, uint32_t from, uint32_t to)
{
    return (nv_round_between(&self->plan->rounds, from, to) - 1) * self->hosts.size + from % self->hosts.size;
}

/* One of the first host's connections, moved to another pair of ranks, with the flow that it has there. */
static nv_planned_connection move_connection(const sampler *self, uint32_t index, uint32_t from, uint32_t to)
{
    nv_planned_connection moved = self->wired->connections.items[index];
    const uint32_t *devices = self->plan->collective.devices;
    moved.path.from = devices[moved.carries_requests ? to : from];
    moved.path.to = devices[moved.carries_requests ? from : to];
    const uint32_t *round = &self->first_wired[moved.pipe - moved.pipe % self->hosts.size];
    moved.path.flow +=
        round[0] * (self->hosts.count - 1) + from / self->hosts.size * (round[self->hosts.size] - round[0]);
    return moved;
}

static void open_pair(sampler *self, uint32_t from, uint32_t to)
{
    uint32_t pipe = pipe_of(self, from, to);
    for (uint32_t i = self->first_wired[pipe]; i < self->first_wired[pipe + 1]; i++)
        NV_PUSH(self->sample, move_connection(self, i, from, to));
}

/* Where a route forks, its links take equal shares. */
static void follow(const sampler *self, uint32_t step, double share,
                   way_shares *shares) // NOLINT(misc-no-recursion)
{
    uint32_t count = self->routes.steps.items[step].hop_count, links = 0;
    for (uint32_t i = 0; i < count; i++)
        links +=
            self->bundling->bundles.items[nv_way_of(&self->routes, nv_step_hop(&self->routes, step, i)) / 2]
                .width;
    for (uint32_t i = 0; i < count; i++) {
        nv_hop hop = nv_step_hop(&self->routes, step, i);
        uint32_t way = nv_way_of(&self->routes, hop);
        uint32_t width = self->bundling->bundles.items[way / 2].width;
        NV_PUSH(*shares, (way_share){way, share / links});
        if (hop.next_step != NV_NONE)
            follow(self, hop.next_step, share / links * width, shares);
    }
}

/* Lists the share of the connection on each link of the ways that it takes. False if it has no route. */
static bool trace(sampler *self, const nv_path_request *path, way_shares *shares)
{
    if (self->routes.steps.count > MOST_STEPS) {
        nv_routes_free(&self->routes);
        self->routes =
            nv_routes_create(self->request->network->paths, self->bundling, self->request->network->seed);
    }
    nv_route route;
    nv_error error;
    shares->count = 0;
    if (!nv_routes_find(&self->routes, path, 0, &route, &error))
        return false;
    follow(self, route.step, 1, shares);
    return true;
}

/* Traces the route to `to` that all the neighbours of `first`, a rank, share beyond their hosts. Returns the
 * rank whose route that is, or NV_NONE if the receiver's host is their only one or there is no route. */
static uint32_t trace_neighbours(sampler *self, uint32_t first, uint32_t to, way_shares *shares, bool *routed)
{
    uint32_t size = self->hosts.size, host = first / size;
    host = host == to / size ? self->next_neighbour[host] : host;
    if (host == NV_NONE)
        return NV_NONE;
    uint32_t from = host * size + first % size;
    nv_planned_connection moved = move_connection(self, self->first_wired[pipe_of(self, from, to)], from, to);
    *routed = trace(self, &moved.path, shares);
    return *routed ? from : NV_NONE;
}

/* Counts the pairs on each uplink. False if some pair has no route, or is relayed by a third host, whose
 * links the sample would then not fill. */
static bool count_pairs(sampler *self)
{
    uint32_t size = self->hosts.size;
    way_shares shares = {0};
    nv_indices firsts = {0};
    for (uint32_t rank = 0; rank < self->plan->collective.rank_count; rank++)
        if (self->hosts.neighbours[rank / size] == rank / size)
            NV_PUSH(firsts, rank);
    bool fits = (double)firsts.count * self->plan->collective.rank_count <= MOST_ROUTES;
    for (uint32_t to = 0; fits && to < self->plan->collective.rank_count; to++) {
        for (const uint32_t *first = firsts.items; fits && first < firsts.items + firsts.count; first++) {
            uint32_t from = trace_neighbours(self, *first, to, &shares, &fits);
            uint32_t senders =
                self->neighbour_counts[*first / size] - (self->hosts.neighbours[to / size] == *first / size);
            for (uint32_t i = 0; from != NV_NONE && i < shares.count; i++) {
                way_load *way = &self->ways[shares.items[i].way];
                uint32_t host = host_of_link(self, link_of(self, shares.items[i].way));
                fits &= host == NV_NONE || host == from / size || host == to / size;
                if (host != NV_NONE)
                    continue;
                way->pairs += shares.items[i].share * senders;
                if (way->receivers.count == 0 || way->receivers.items[way->receivers.count - 1] != to)
                    NV_PUSH(way->receivers, to);
            }
        }
    }
    free(firsts.items);
    free(shares.items);
    return fits;
}

static void open_hosts(sampler *self)
{
    uint32_t count = self->plan->collective.rank_count;
    for (uint32_t rank = 0; rank < count; rank++) {
        for (uint32_t other = 0; is_sampled(self, rank) && other < count; other++) {
            if (other != rank)
                open_pair(self, rank, other);
            if (!is_sampled(self, other))
                open_pair(self, other, rank);
        }
    }
}

/* Adds the connections of the sample, from number `first` on, to the ways' sampled pairs. */
static bool count_sampled_pairs(sampler *self, uint32_t first)
{
    way_shares shares = {0};
    bool routed = true;
    for (uint32_t i = first; routed && i < self->sample.count; i++) {
        routed = trace(self, &self->sample.items[i].path, &shares);
        for (uint32_t k = 0; k < shares.count && !self->sample.items[i].carries_requests; k++)
            self->ways[shares.items[k].way].sampled_pairs += shares.items[k].share;
    }
    free(shares.items);
    return routed;
}

/* Uplinks of one kind join the same levels in the same direction, with equally many links in the same state.
 */
typedef struct {
    uint64_t kind;
    float pairs, sampled_pairs; /* rounded, so that equal sums compare equal */
    uint32_t way;
} uplink;
typedef NV_ARRAY(uplink) uplink_list;

/* Of equally busy uplinks, those that the sampled hosts use come last. On one that is filled, those hosts
 * would lose out to senders that have nothing else to send. */
static int compare_uplinks(const void *left, const void *right)
{
    const uplink *a = left, *b = right;
    return NV_ORDER_BY(NV_COMPARE(a->kind, b->kind), NV_COMPARE(b->pairs, a->pairs),
                       NV_COMPARE(a->sampled_pairs, b->sampled_pairs),
                       NV_COMPARE(nv_hash(b->way), nv_hash(a->way)));
}

/* The uplinks in use, by kind and then busiest first. */
static uplink_list list_uplinks(const sampler *self, uint32_t way_count)
{
    uint32_t *heights = nv_hops_from_gpus(self->links->topology);
    uplink_list uplinks = {0};
    for (uint32_t way = 0; way < way_count; way++) {
        const way_load *load = &self->ways[way];
        if (load->receivers.count == 0)
            continue;
        nv_bundle bundle = self->bundling->bundles.items[way / 2];
        nv_link link = link_of(self, way);
        uint64_t kind =
            nv_hash_more(nv_link_state_colour(self->links, bundle.link) + bundle.width,
                         (uint64_t)heights[link.ends[way % 2]] << 32 | heights[link.ends[1 - way % 2]]);
        NV_PUSH(uplinks, (uplink){kind, (float)load->pairs, (float)load->sampled_pairs, way});
    }
    if (uplinks.count > 0)
        qsort(uplinks.items, uplinks.count, sizeof *uplinks.items, compare_uplinks);
    free(heights);
    return uplinks;
}

/* The number of uplinks of the kind that begins at `first`. `most_sampled` is the way of one of them. */
static uint32_t measure_kind(const sampler *self, const uplink_list *uplinks, uint32_t first,
                             uint32_t *most_sampled)
{
    uint32_t end = first;
    for (*most_sampled = uplinks->items[first].way;
         end < uplinks->count && uplinks->items[end].kind == uplinks->items[first].kind; end++)
        if (self->ways[uplinks->items[end].way].sampled_pairs > self->ways[*most_sampled].sampled_pairs)
            *most_sampled = uplinks->items[end].way;
    return end - first;
}

/* The least time that a rank's steps take, for each byte of a pair. `at_once` is set if they send without
 * waiting for the last message to leave. */
static double steps_ns(const sampler *self, bool *at_once)
{
    const nv_program *program = &self->wired->whole;
    double busy_ns = 0;
    for (const nv_thread_block *block = program->blocks.items; block->rank == 0; block++) {
        for (uint32_t index = 0; index < block->step_count; index++) {
            nv_step step = {0};
            if (self->plan->kernel->step(program, block, 0, index, &step) && step.output_count > 0) {
                busy_ns += (double)step.busy_ps / NV_NS / (double)nv_step_bytes(&step);
                *at_once |= step.posted;
            }
        }
    }
    return busy_ns;
}

/* The least time for each byte of a pair on the links of the quickest sampled host, and of the slowest. */
static void time_hosts(const sampler *self, uint32_t way_count, double *quickest_ns, double *slowest_ns)
{
    double *links_ns = NV_NEW(double, self->hosts.count);
    for (uint32_t way = 0; way < way_count; way++) {
        uint32_t host = host_of_link(self, link_of(self, way));
        if (host != NV_NONE && self->ways[way].sampled_pairs > 0)
            links_ns[host] = fmax(links_ns[host], self->ways[way].sampled_pairs / link_gbs(self, way));
    }
    *quickest_ns = INFINITY;
    *slowest_ns = 0;
    for (uint32_t host = 0; host < self->hosts.count; host++) {
        *quickest_ns = self->hosts.twins[host] == host ? fmin(*quickest_ns, links_ns[host]) : *quickest_ns;
        *slowest_ns = fmax(*slowest_ns, links_ns[host]);
    }
    free(links_ns);
}

/* Marks the uplinks to fill, and returns how many times as long as the hosts the slowest uplink needs. A
 * bundle of several links takes a whole leaf's traffic to fill, so it is left out unless it holds the hosts
 * up. */
static double choose_uplinks(sampler *self, const uplink_list *uplinks, double hosts_ns)
{
    double congestion = 0;
    for (uint32_t first = 0, count = 0, most_sampled = 0; first < uplinks->count; first += count) {
        count = measure_kind(self, uplinks, first, &most_sampled);
        uint32_t busiest = uplinks->items[first].way;
        double slowness = self->ways[busiest].pairs / link_gbs(self, busiest) / hosts_ns;
        uint32_t filled = self->bundling->bundles.items[busiest / 2].width == 1
                              ? FILLED_LINKS
                              : slowness > ROUNDING || self->ways[most_sampled].sampled_pairs == 0;
        for (uint32_t i = first; i < first + NV_MIN(filled, count); i++)
            self->ways[uplinks->items[i].way].filled = true;
        congestion = fmax(congestion, slowness);
    }
    return congestion;
}

/* Opens the pairs through the uplinks to fill that end at `to`, if they are not open yet. */
static void open_uplinks_to(sampler *self, uint32_t to)
{
    uint32_t size = self->hosts.size;
    way_shares shares = {0};
    for (uint32_t first = 0; !is_sampled(self, to) && first < self->plan->collective.rank_count; first++) {
        bool routed = true, crosses = false;
        if (self->hosts.neighbours[first / size] != first / size ||
            trace_neighbours(self, first, to, &shares, &routed) == NV_NONE)
            continue;
        for (uint32_t i = 0; i < shares.count; i++)
            crosses |= self->ways[shares.items[i].way].filled;
        for (uint32_t host = first / size; crosses && host != NV_NONE; host = self->next_neighbour[host])
            if (host != to / size && !is_sampled(self, host * size))
                open_pair(self, host * size + first % size, to);
    }
    free(shares.items);
}

/* An uplink that is not filled has the counters of another of its kind, in proportion to its pairs. */
static void pair_links(const sampler *self, const uplink_list *uplinks, uint32_t way_count, nv_fold *fold)
{
    uint32_t *twins = NV_NEW(uint32_t, way_count);
    memset(twins, 0xff, way_count * sizeof *twins);
    for (uint32_t first = 0, count = 0, most_sampled = 0; first < uplinks->count; first += count) {
        count = measure_kind(self, uplinks, first, &most_sampled);
        for (const uplink *own = &uplinks->items[first]; own < &uplinks->items[first + count]; own++)
            twins[own->way] = self->ways[own->way].filled ? own->way : most_sampled;
    }
    const nv_topology *topology = self->links->topology;
    nv_fold_pair_links(fold, topology->link_count, twins);
    nv_hosts_pair_links(&self->hosts, topology, fold->link_twins);
    fold->link_scales = NV_NEW(float, 2 * (size_t)topology->link_count);
    for (uint32_t slot = 0; slot < 2 * topology->link_count; slot++) {
        nv_membership own = self->bundling->of_link[slot / 2];
        uint32_t way = 2 * own.bundle + (slot % 2 != own.reversed);
        if (twins[way] != NV_NONE && self->ways[twins[way]].sampled_pairs > 0)
            fold->link_scales[slot] = (float)(self->ways[way].pairs / self->ways[twins[way]].sampled_pairs);
    }
    free(twins);
}

static bool is_small(const sampler *self, double connections)
{
    return connections <=
           fmin(MOST_KEPT * self->wired->connections.count * self->hosts.count, NV_FOLD_CONNECTIONS);
}

static bool open_uplinks(sampler *self, uint32_t way_count)
{
    nv_indices receivers = {0};
    for (const way_load *load = self->ways; load < self->ways + way_count; load++)
        for (uint32_t i = 0; load->filled && i < load->receivers.count; i++)
            NV_PUSH(receivers, load->receivers.items[i]);
    nv_indices_sort_unique(&receivers);
    for (uint32_t i = 0; i < receivers.count && is_small(self, self->sample.count); i++)
        open_uplinks_to(self, receivers.items[i]);
    free(receivers.items);
    return is_small(self, self->sample.count);
}

static bool take_sample(sampler *self, nv_fold *fold)
{
    uint32_t way_count = 2 * self->bundling->bundles.count, classes = 0;
    for (uint32_t host = 0; host < self->hosts.count; host++)
        classes += self->hosts.twins[host] == host;
    if (!is_small(self, (double)classes * self->wired->connections.count *
                            (2 - (double)classes / self->hosts.count)) ||
        !count_pairs(self))
        return false;
    open_hosts(self);
    uint32_t of_hosts = self->sample.count;
    bool taken = count_sampled_pairs(self, 0);
    uplink_list uplinks = list_uplinks(self, way_count);
    double quickest_ns = 0, slowest_ns = 0;
    time_hosts(self, way_count, &quickest_ns, &slowest_ns);
    bool at_once = false;
    double paced_ns = steps_ns(self, &at_once), hosts_ns = fmax(quickest_ns, paced_ns);
    double congestion = fmax(choose_uplinks(self, &uplinks, hosts_ns), slowest_ns / hosts_ns);
    bool floods = at_once && quickest_ns > ROUNDING * paced_ns;
    fold->doubt = floods                         ? FLOODED_DOUBT
                  : self->links->apart_count > 0 ? CONGESTED_DOUBT
                  : congestion > ROUNDING        ? fmin(congestion - 1, CONGESTED_DOUBT)
                                                 : 0;
    taken = taken && open_uplinks(self, way_count) && count_sampled_pairs(self, of_hosts);
    if (taken)
        pair_links(self, &uplinks, way_count, fold);
    free(uplinks.items);
    return taken;
}

/* Under ECMP each host has routes of its own. False if an uplink may change, which would move its pairs to
 * uplinks that were not filled. */
static bool list_neighbours(sampler *self)
{
    const nv_topology *topology = self->links->topology;
    bool hashed = false;
    for (uint32_t i = 0; i < topology->link_count; i++)
        hashed |= nv_routing_rule_of(nv_link_at(topology, i).spec)->per_connection &&
                  host_of_link(self, nv_link_at(topology, i)) == NV_NONE;
    self->next_neighbour = NV_NEW(uint32_t, self->hosts.count);
    self->neighbour_counts = NV_NEW(uint32_t, self->hosts.count);
    for (uint32_t host = 0; host < self->hosts.count; host++) {
        uint32_t first = self->hosts.neighbours[host] = hashed ? host : self->hosts.neighbours[host];
        self->next_neighbour[host] = first == host ? NV_NONE : self->next_neighbour[first];
        self->next_neighbour[first] = first == host ? NV_NONE : host;
        self->neighbour_counts[first]++;
    }
    for (uint32_t i = 0; i < self->links->changing.count; i++)
        if (host_of_link(self, nv_link_at(topology, self->links->changing.items[i])) == NV_NONE)
            return false;
    return true;
}

static bool fold_hosts(sampler *self, nv_plan *plan, nv_fold *fold)
{
    nv_indices senders = {0};
    for (uint32_t rank = 0; rank < self->hosts.size; rank++)
        NV_PUSH(senders, rank);
    nv_folded_program *folded = nv_folded_program_wire_senders(plan, self->request->connections, &senders);
    free(senders.items);
    if (!folded)
        return false;
    NV_PUSH(fold->programs, folded);
    self->wired = folded;
    self->first_wired = NV_NEW(uint32_t, folded->whole.pipes.count + 1);
    for (uint32_t i = 0; i < self->wired->connections.count; i++)
        self->first_wired[self->wired->connections.items[i].pipe + 1] = i + 1;
    if (!take_sample(self, fold))
        return false;
    fold->connections = (uint64_t)self->wired->connections.count * self->hosts.count;
    fold->simulated_connections = self->sample.count;
    free(folded->connections.items);
    folded->connections = self->sample;
    self->sample = (nv_planned_connections){0};
    plan->folded = folded;
    return true;
}

bool nv_fold_by_pairs(const nv_fold_request *request, const nv_link_states *links, nv_fold *fold)
{
    nv_plan *plan = request->plans[0];
    fold->bundling = nv_link_states_bundle(links);
    sampler self = {request, links, plan, .bundling = &fold->bundling};
    if (!nv_hosts_class(&self.hosts, &plan->collective, links, self.bundling))
        return false;
    self.routes = nv_routes_create(request->network->paths, self.bundling, request->network->seed);
    self.ways = NV_NEW(way_load, 2 * (size_t)self.bundling->bundles.count);
    bool folded = plan->rounds.group_size % self.hosts.size == 0 && list_neighbours(&self) &&
                  fold_hosts(&self, plan, fold);
    for (uint32_t way = 0; way < 2 * self.bundling->bundles.count; way++)
        free(self.ways[way].receivers.items);
    free(self.ways);
    free(self.sample.items);
    free(self.first_wired);
    free(self.next_neighbour);
    free(self.neighbour_counts);
    nv_routes_free(&self.routes);
    nv_hosts_free(&self.hosts);
    return folded;
}
