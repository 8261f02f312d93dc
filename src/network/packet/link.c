#include "network/packet/link.h"

#include "network/packet/grain.h"
#include "network/packet/port/transmitter.h"

#include <assert.h>
#include <math.h>

/* A link is bundled with others only if it is less likely than this to give up in the whole run. */
static const double NEGLIGIBLE_CHANCE = 1e-6;
enum {
    RECENT_ODDS = 32,
    LONGEST_REPLAY_PACKETS = 1 << 16
};

static const nv_odds *odds_for(nv_fabric *fabric, const nv_link_spec *spec,
                               const nv_link_condition *condition)
{
    for (uint32_t back = 1; back <= NV_MIN(fabric->odds.count, RECENT_ODDS); back++)
        if (nv_odds_apply(fabric->odds.items[fabric->odds.count - back], spec, condition))
            return fabric->odds.items[fabric->odds.count - back];
    nv_odds *odds = NV_NEW(nv_odds, 1);
    *odds = nv_odds_of(spec, condition);
    NV_PUSH(fabric->odds, odds);
    return odds;
}

static bool may_give_up(const nv_fabric *fabric, const nv_odds *odds)
{
    const nv_link_spec *spec = odds->spec;
    double packets = 1 + fabric->load.message_hops + fabric->load.byte_hops / (double)spec->sm_payload_bytes;
    /* The slowest link is the one whose retries stay longest inside a burst. */
    double chance = fmax(nv_arq_expect(odds, NV_ENGINE_COPY, nv_link_gbs(spec, 1)).give_ups_per_packet,
                         nv_arq_expect(odds, NV_ENGINE_SM, nv_link_gbs(spec, 1)).give_ups_per_packet);
    return packets * chance > NEGLIGIBLE_CHANCE;
}

void nv_link_watch_noisy(nv_fabric *fabric)
{
    nv_map noisy = {0}; /* by the address of the odds */
    for (uint32_t link = 0; link < fabric->topology->link_count; link++) {
        nv_link_condition *condition = &fabric->conditions[link];
        const nv_odds *odds = odds_for(fabric, fabric->topology->links[link].spec, condition);
        if (nv_map_get(&noisy, (uintptr_t)odds) == NV_NONE)
            nv_map_put(&noisy, (uintptr_t)odds, may_give_up(fabric, odds));
        condition->may_change |= nv_map_get(&noisy, (uintptr_t)odds) == 1;
    }
    nv_map_free(&noisy);
}

uint32_t nv_link_of_channel(const nv_fabric *fabric, uint32_t channel)
{
    return fabric->bundling.bundles.items[fabric->routes.channels.items[channel].bundle].link;
}

/* A replay buffer that outlasts two round trips never holds a packet back, and need not be followed. One
 * that does is measured in full packets of the engine that opened the port. */
static uint32_t tight_replay_packets(const nv_fabric *fabric, const nv_link_spec *spec, nv_engine engine)
{
    double packet_bytes = nv_frame(spec, engine, nv_packet_bytes(spec, engine)).wire_bytes;
    double round_trip_bytes = 2 * (double)spec->delay_ps * nv_link_gbs(spec, spec->lanes) / 1000;
    if (fabric->trains || !spec->arq || (double)spec->replay_bytes >= round_trip_bytes + 3 * packet_bytes)
        return 0;
    return (uint32_t)fmin(fmax(1, (double)spec->replay_bytes / packet_bytes), LONGEST_REPLAY_PACKETS);
}

static uint32_t first_gate_on_wire(const nv_fabric *fabric, uint32_t index, bool half_duplex)
{
    const nv_channel *channels = fabric->routes.channels.items;
    for (uint32_t older = channels[index].sibling; older != NV_NONE; older = channels[older].sibling)
        if (half_duplex || channels[older].direction == channels[index].direction)
            return fabric->gates.items[older].wire;
    return index;
}

static void open_port(nv_fabric *fabric, uint32_t index, nv_engine engine)
{
    nv_channel channel = fabric->routes.channels.items[index];
    nv_bundle bundle = fabric->bundling.bundles.items[channel.bundle];
    const nv_link *link = &fabric->topology->links[bundle.link];
    const nv_link_spec *spec = link->spec;
    const nv_link_condition *condition = &fabric->conditions[bundle.link];
    const nv_device *near = &fabric->topology->devices[link->ends[channel.direction]];
    const nv_device *far = &fabric->topology->devices[link->ends[1 - channel.direction]];
    uint64_t element = nv_hash_more(bundle.link, 2 * channel.virtual_channel + channel.direction);
    nv_port port = {
        .spec = spec,
        .service = condition->service,
        .width = bundle.width,
        .rate_gbs = nv_direction_gbs(spec, NV_MAX(condition->lanes, 1), channel.direction),
        .arrive_ps = spec->delay_ps + far->spec->latency_ps,
        /* An endpoint empties its link's buffer at once; its latency comes after that. */
        .credit_delay_ps = spec->delay_ps - (nv_device_forwards(far->kind) ? 0 : far->spec->latency_ps),
        .watched = condition->may_change,
        .marks = spec->ecn.enabled && near->kind == NV_DEVICE_NET_SWITCH,
        .first_waiting = NV_NONE,
        .wake_ps = NV_NEVER,
        .arq = nv_arq_start(odds_for(fabric, spec, condition), tight_replay_packets(fabric, spec, engine),
                            fabric->seed, element),
    };
    nv_gate gate = {.wire = first_gate_on_wire(fabric, index, spec->half_duplex)};
    nv_grain_stretch(fabric, &port);
    nv_credits_size_batches(fabric, &port);
    NV_PUSH(fabric->ports, port);
    NV_PUSH(fabric->gates, gate);
}

void nv_link_open_new_ports(nv_fabric *fabric, nv_engine engine)
{
    while (fabric->ports.count < fabric->routes.channels.count)
        open_port(fabric, fabric->ports.count, engine == NV_ENGINE_REQUEST ? NV_ENGINE_SM : engine);
}

static void change_port(nv_fabric *fabric, uint32_t channel, const nv_link_condition *condition)
{
    nv_port *port = &fabric->ports.items[channel];
    nv_port_settle(fabric, channel);
    if (nv_link_carries(port->service) && !nv_link_carries(condition->service)) {
        port->epoch = (port->epoch + 1) % NV_EPOCHS;
        port->halted = false;
    }
    if (!nv_link_carries(port->service) && nv_link_carries(condition->service)) {
        port->wake_ps = port->waiting_ps = fabric->now_ps;
        nv_schedule(fabric, fabric->now_ps, NV_EVENT_CREDITS, channel);
    }
    port->service = condition->service;
    if (condition->lanes > 0)
        port->rate_gbs =
            nv_direction_gbs(port->spec, condition->lanes, fabric->routes.channels.items[channel].direction);
    port->cost.shape = 0;
    if (!nv_odds_apply(port->arq.noise.odds, port->spec, condition))
        nv_arq_change(&port->arq, odds_for(fabric, port->spec, condition), &port->counters);
}

void nv_link_change(nv_fabric *fabric, uint32_t link, const nv_link_condition *condition)
{
    nv_link_condition *kept = &fabric->conditions[link];
    bool watched = kept->may_change;
    assert(watched || (kept->service == condition->service && kept->ber == condition->ber));
    *kept = *condition;
    kept->may_change = watched;
    uint32_t channel = fabric->routes.first_channel[fabric->bundling.of_link[link].bundle];
    for (; channel != NV_NONE; channel = fabric->routes.channels.items[channel].sibling)
        change_port(fabric, channel, kept);
}

void nv_link_give_up(nv_fabric *fabric, uint32_t channel, uint32_t epoch)
{
    if (fabric->ports.items[channel].epoch != epoch)
        return;
    uint32_t link = nv_link_of_channel(fabric, channel);
    nv_link_condition silent = fabric->conditions[link];
    silent.service = NV_LINK_SILENT;
    nv_link_change(fabric, link, &silent);
    fabric->pausing = true;
    fabric->pause = (nv_pause){.reason = NV_PAUSE_RETRY_LIMIT, .link = link};
}

nv_link_counters nv_link_read_counters(nv_fabric *fabric, uint32_t link, uint32_t direction)
{
    nv_membership member = fabric->bundling.of_link[link];
    nv_link_counters sum = {0};
    uint32_t channel = fabric->routes.first_channel[member.bundle];
    for (; channel != NV_NONE; channel = fabric->routes.channels.items[channel].sibling) {
        nv_port *port = &fabric->ports.items[channel];
        if (fabric->routes.channels.items[channel].direction != (direction != member.reversed))
            continue;
        nv_port_settle(fabric, channel);
        nv_noise_count(&port->arq.noise, &port->counters);
        nv_link_counters_add(&sum, &port->counters);
        sum.packets += port->tally.packets;
        sum.payload_bytes += port->tally.payload_bytes;
        sum.wire_bytes += (uint64_t)(port->tally.wire_bytes + 0.5);
        sum.busy_ps += (uint64_t)port->tally.busy_ps;
        sum.stall_ps += (uint64_t)port->tally.stall_ps;
    }
    uint32_t width = fabric->bundling.bundles.items[member.bundle].width;
    return width > 1 ? nv_link_counters_share(&sum, member.member, width) : sum;
}
