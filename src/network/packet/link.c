/* Opens a link's output ports, applies changes of its condition to them, and sums their counters. */
#include "network/packet/link.h"

#include "network/packet/grain.h"
#include "network/packet/port/transmitter.h"
#include "network/packet/switching/switching.h"
#include "network/routing/rule.h"

#include <assert.h>
#include <math.h>

enum {
    LONGEST_REPLAY_PACKETS = 1 << 16
};

void nv_link_flag_unreliable(nv_fabric *fabric)
{
    nv_map unreliable = {0}; /* whether a link may give up, by the address of its error model */
    for (uint32_t i = 0; i < fabric->conditions.entries.count; i++) {
        nv_link_condition *condition = &fabric->conditions.entries.items[i].condition;
        const nv_error_model *model =
            nv_error_model_of(&fabric->error_models, fabric->conditions.entries.items[i].spec, condition);
        if (nv_map_get(&unreliable, (uintptr_t)model) == NV_NONE)
            nv_map_put(&unreliable, (uintptr_t)model, nv_arq_may_give_up(model, fabric->load));
        condition->may_change |= nv_map_get(&unreliable, (uintptr_t)model) == 1;
    }
    nv_map_free(&unreliable);
}

uint32_t nv_link_of_channel(const nv_fabric *fabric, uint32_t channel)
{
    return fabric->bundling.bundles.items[fabric->routes.channels.items[channel].bundle].link;
}

/* The replay buffer's size, in full packets of the engine that opened the port; 0 if it outlasts a round trip
 * with room to spare, and so never holds a packet back. */
static uint32_t tight_replay_packets(const nv_fabric *fabric, const nv_link_spec *spec, nv_engine engine)
{
    double packet_bytes = nv_frame(spec, engine, nv_packet_bytes(spec, engine)).wire_bytes;
    double round_trip_bytes = 2 * (double)spec->delay_ps * nv_link_gbs(spec, spec->lanes) / 1000;
    if (fabric->trains || !spec->arq || (double)spec->replay_bytes >= round_trip_bytes + 3 * packet_bytes)
        return 0;
    return (uint32_t)fmin(fmax(1, (double)spec->replay_bytes / packet_bytes), LONGEST_REPLAY_PACKETS);
}

/* Virtual channels share their direction's lanes, and on a half-duplex link both directions do. */
static uint32_t find_shared_channel(const nv_fabric *fabric, uint32_t index, bool half_duplex)
{
    const nv_channel *channels = fabric->routes.channels.items;
    for (uint32_t older = channels[index].sibling; older != NV_NONE; older = channels[older].sibling)
        if (half_duplex || channels[older].direction == channels[index].direction)
            return nv_physical_channel(fabric, older);
    return NV_NONE;
}

/* Grows the array as NV_PUSH would, but keeps each fast path within one cache line. */
static void reserve_fast_path(nv_fabric *fabric)
{
    uint32_t count = fabric->fast_paths.count;
    if (count < fabric->fast_paths.capacity)
        return;
    fabric->fast_paths.capacity = NV_MAX(4, 2 * count);
    nv_fast_path *items = aligned_alloc(NV_CACHE_LINE_BYTES, fabric->fast_paths.capacity * sizeof *items);
    if (!items)
        nv_out_of_memory();
    for (uint32_t i = 0; i < count; i++)
        items[i] = fabric->fast_paths.items[i];
    free(fabric->fast_paths.items);
    fabric->fast_paths.items = items;
}

static void open_port(nv_fabric *fabric, uint32_t index, nv_engine engine)
{
    nv_channel channel = fabric->routes.channels.items[index];
    nv_bundle bundle = fabric->bundling.bundles.items[channel.bundle];
    nv_link link = nv_link_at(fabric->topology, bundle.link);
    const nv_link_spec *spec = link.spec;
    const nv_link_condition *condition = nv_condition_of(&fabric->conditions, bundle.link);
    nv_device near = nv_device_at(fabric->topology, link.ends[channel.direction]);
    nv_device far = nv_device_at(fabric->topology, link.ends[1 - channel.direction]);
    uint64_t element = nv_hash_more(bundle.link, 2 * channel.virtual_channel + channel.direction);
    nv_output_port port = {
        .spec = spec,
        .service = condition->service,
        .width = bundle.width,
        .rate_gbs = nv_condition_gbs(spec, condition, channel.direction),
        .latency_ps = spec->delay_ps + far.spec->latency_ps,
        /* An endpoint empties its link's buffer at once; its latency comes after that. */
        .credit_delay_ps = spec->delay_ps - (nv_device_forwards(far.kind) ? 0 : far.spec->latency_ps),
        .may_fail = condition->may_change,
        .marks_ecn = spec->ecn.enabled && near.kind == NV_DEVICE_NET_SWITCH,
        .stripes = nv_routing_rule_of(spec)->stripes,
        .next_channel = NV_NONE,
        .wake_ps = NV_NEVER,
        .arq = nv_arq_start(nv_error_model_of(&fabric->error_models, spec, condition),
                            tight_replay_packets(fabric, spec, engine), fabric->seed, element),
    };
    nv_fast_path fast = {.shares_with = find_shared_channel(fabric, index, spec->half_duplex)};
    nv_grain_stretch(fabric, &port);
    nv_credits_size_batches(fabric, &port);
    NV_PUSH(fabric->ports, port);
    reserve_fast_path(fabric);
    NV_PUSH(fabric->fast_paths, fast);
    NV_PUSH(fabric->batches, (nv_credit_batch){0});
    if (fabric->switching)
        nv_switching_open(fabric, index);
}

void nv_link_open_new_ports(nv_fabric *fabric, nv_engine engine)
{
    while (fabric->ports.count < fabric->routes.channels.count)
        open_port(fabric, fabric->ports.count, engine == NV_ENGINE_REQUEST ? NV_ENGINE_SM : engine);
}

static void change_port(nv_fabric *fabric, uint32_t channel, const nv_link_condition *condition)
{
    nv_output_port *port = &fabric->ports.items[channel];
    nv_port_close_fast_path(fabric, channel);
    if (nv_link_carries(port->service) && !nv_link_carries(condition->service)) {
        port->epoch = (port->epoch + 1) % NV_EPOCHS;
        port->at_retry_limit = false;
    }
    if (!nv_link_carries(port->service) && nv_link_carries(condition->service)) {
        port->wake_ps = port->blocked_since_ps = fabric->now_ps;
        nv_schedule(fabric, fabric->now_ps, NV_EVENT_CREDITS, channel);
    }
    port->service = condition->service;
    if (condition->lanes > 0)
        port->rate_gbs =
            nv_condition_gbs(port->spec, condition, fabric->routes.channels.items[channel].direction);
    port->cost.size_code = 0;
    const nv_error_model *model = nv_error_model_of(&fabric->error_models, port->spec, condition);
    if (model != port->arq.errors.model)
        nv_arq_change(&port->arq, model, &port->counters);
}

void nv_link_change(nv_fabric *fabric, uint32_t link, const nv_link_condition *condition)
{
    nv_link_condition *kept = nv_own_condition(&fabric->conditions, link);
    bool may_fail = kept->may_change;
    assert(may_fail || (kept->service == condition->service && kept->ber == condition->ber));
    *kept = *condition;
    kept->may_change = may_fail;
    uint32_t channel = fabric->routes.first_channel[fabric->bundling.of_link[link].bundle];
    for (; channel != NV_NONE; channel = fabric->routes.channels.items[channel].sibling)
        change_port(fabric, channel, kept);
}

void nv_link_reach_retry_limit(nv_fabric *fabric, uint32_t channel, uint32_t epoch)
{
    if (fabric->ports.items[channel].epoch != epoch)
        return;
    uint32_t link = nv_link_of_channel(fabric, channel);
    nv_link_condition silent = *nv_condition_of(&fabric->conditions, link);
    silent.service = NV_LINK_SILENT;
    nv_link_change(fabric, link, &silent);
    fabric->pausing = true;
    fabric->pause = (nv_pause){.reason = NV_PAUSE_RETRY_LIMIT, .link = link};
}

void nv_link_read_counters(nv_network *network, uint32_t link, uint32_t direction, nv_link_counters *counters)
{
    nv_fabric *fabric = (nv_fabric *)network;
    nv_membership member = fabric->bundling.of_link[link];
    nv_link_counters sum = {0};
    uint32_t channel = fabric->routes.first_channel[member.bundle];
    for (; channel != NV_NONE; channel = fabric->routes.channels.items[channel].sibling) {
        nv_output_port *port = &fabric->ports.items[channel];
        if (fabric->routes.channels.items[channel].direction != (direction != member.reversed))
            continue;
        nv_port_close_fast_path(fabric, channel);
        nv_errors_count(&port->arq.errors, &port->counters);
        nv_link_counters_add(&sum, &port->counters);
        sum.packets += port->totals.packets;
        sum.payload_bytes += port->totals.payload_bytes;
        sum.wire_bytes += (uint64_t)(port->totals.wire_bytes + 0.5);
        sum.busy_ps += (uint64_t)port->totals.busy_ps;
        sum.stall_ps += (uint64_t)port->totals.stall_ps;
    }
    uint32_t width = fabric->bundling.bundles.items[member.bundle].width;
    *counters = width > 1 ? nv_link_counters_share(&sum, member.member, width) : sum;
    counters->busy_ps = sum.busy_ps; /* the links work side by side */
    counters->stall_ps = sum.stall_ps;
    counters->replay_ps = sum.replay_ps;
}
