/* Decides how far a period or a sample of a steady state may be repeated, and extrapolates the counters. */
#include "network/packet/operations.h"
#include "network/packet/port/transmitter.h"

#include <math.h>

/* A sample with this many errors stands for those to come. */
static const uint64_t FEWEST_ERRORS = 16;
/* Retry limits that one skip may expect to reach. Only one can be drawn in it, at its end. */
static const double MOST_GIVE_UPS = 0.25;

static nv_packet_totals totals_since(const nv_output_port *port, const nv_packet_totals *then)
{
    const nv_packet_totals *now = &port->totals;
    return (nv_packet_totals){now->packets - then->packets, now->payload_bytes - then->payload_bytes,
                              now->wire_bytes - then->wire_bytes, now->busy_ps - then->busy_ps,
                              now->stall_ps - then->stall_ps};
}

static void add_totals(nv_packet_totals *sum, nv_packet_totals more)
{
    sum->packets += more.packets;
    sum->payload_bytes += more.payload_bytes;
    sum->wire_bytes += more.wire_bytes;
    sum->busy_ps += more.busy_ps;
    sum->stall_ps += more.stall_ps;
}

/* ---- Exact periods ---- */

/* A sum that changes with every error, mark or failure. A period that had any says nothing of the next. */
static uint64_t random_events(const nv_output_port *port)
{
    return port->counters.replay_ps + port->counters.ecn_marks + port->counters.rerouted_packets +
           port->epoch;
}

void nv_skip_mark(nv_network *network)
{
    nv_fabric *fabric = (nv_fabric *)network;
    fabric->marked_ps = fabric->now_ps;
    for (uint32_t channel = 0; channel < fabric->ports.count && fabric->trains; channel++) {
        nv_output_port *port = &fabric->ports.items[channel];
        port->marked_totals = port->totals;
        port->marked_random_events = random_events(port);
    }
}

/* A skip ends before the next actor is due, and before any link's next error. */
static uint64_t possible_repeats(const nv_fabric *fabric, uint64_t repeats)
{
    int64_t period_ps = fabric->now_ps - fabric->marked_ps;
    if (!fabric->trains || period_ps <= 0 || fabric->marked_ps < fabric->changed_ps)
        return 0;
    int64_t room_ps = NV_MIN(fabric->until_ps, NV_NEVER / 2 - fabric->skipped_ps) - fabric->now_ps;
    /* One period is kept back, for the packets that are booked ahead. */
    repeats = NV_MIN(repeats, (uint64_t)NV_MAX(0, room_ps / period_ps - 1));
    for (uint32_t channel = 0; channel < fabric->ports.count && repeats > 0; channel++) {
        const nv_output_port *port = &fabric->ports.items[channel];
        nv_packet_totals period = totals_since(port, &port->marked_totals);
        if (random_events(port) != port->marked_random_events)
            return 0;
        if (period.packets > 0)
            repeats = nv_arq_clear_repeats(&port->arq, period.packets, period.wire_bytes, repeats);
    }
    return repeats;
}

uint64_t nv_skip_ahead(nv_network *network, uint64_t repeats)
{
    nv_fabric *fabric = (nv_fabric *)network;
    repeats = possible_repeats(fabric, repeats);
    if (repeats == 0)
        return 0;
    for (uint32_t channel = 0; channel < fabric->ports.count; channel++) {
        nv_output_port *port = &fabric->ports.items[channel];
        nv_packet_totals period = totals_since(port, &port->marked_totals);
        add_totals(&port->totals,
                   (nv_packet_totals){repeats * period.packets, repeats * period.payload_bytes,
                                      (double)repeats * period.wire_bytes, (int64_t)repeats * period.busy_ps,
                                      (int64_t)repeats * period.stall_ps});
        nv_arq_pass(&port->arq, repeats * period.packets, (double)repeats * period.wire_bytes);
    }
    int64_t skipped_ps = (int64_t)repeats * (fabric->now_ps - fabric->marked_ps);
    fabric->skipped_ps += skipped_ps;
    fabric->until_ps -= skipped_ps;
    nv_skip_mark(network);
    return repeats;
}

/* ---- Samples ---- */

typedef struct {
    nv_packet_totals totals;
    uint64_t replays, pfc_pauses;
    double give_up_risk;
} port_sample;

/* Sums over all ports. */
typedef struct {
    uint64_t errors, ecn_marks;
} event_counts;

struct nv_network_sample {
    double train_ps;
    event_counts events;
    uint32_t port_count;
    port_sample ports[];
};

static event_counts count_events(const nv_fabric *fabric)
{
    event_counts counts = {0};
    for (uint32_t channel = 0; channel < fabric->ports.count; channel++) {
        const nv_link_counters *counters = &fabric->ports.items[channel].counters;
        counts.errors += counters->replays;
        counts.ecn_marks += counters->ecn_marks;
    }
    return counts;
}

nv_network_sample *nv_skip_begin_sample(nv_network *network)
{
    const nv_fabric *fabric = (nv_fabric *)network;
    if (!fabric->trains)
        return NULL;
    nv_network_sample *sample = nv_alloc(1, sizeof *sample + fabric->ports.count * sizeof(port_sample));
    sample->train_ps = fabric->train_ps;
    sample->events = count_events(fabric);
    sample->port_count = fabric->ports.count;
    for (uint32_t channel = 0; channel < fabric->ports.count; channel++) {
        const nv_output_port *port = &fabric->ports.items[channel];
        sample->ports[channel] = (port_sample){port->totals, port->counters.replays,
                                               port->counters.pfc_pauses, port->arq.give_up_risk};
    }
    return sample;
}

/* Whether the errors of one port may be passed over, once those of all are averaged. A burst or a retry limit
 * costs far more than other errors, so a link that can have either must have been sampled well itself. One
 * that can have both never is: its risk of giving up is not known. */
static bool is_represented(const nv_output_port *port, const port_sample *then, double sent_bits)
{
    const nv_error_model *model = port->arq.errors.model;
    if (model->explicit_bursts)
        return !port->may_fail && sent_bits >= (double)FEWEST_ERRORS * model->burst.gap_bits;
    return !port->may_fail || port->counters.replays - then->replays >= FEWEST_ERRORS;
}

/* ECN marks spoil a sample, since the rates that they cut recover over a time that it may not span. */
nv_sample_reach nv_skip_judge_sample(nv_network *network, const nv_network_sample *sample)
{
    const nv_fabric *fabric = (nv_fabric *)network;
    event_counts events = count_events(fabric);
    if (sample->train_ps != fabric->train_ps || sample->port_count != fabric->ports.count ||
        sample->events.ecn_marks != events.ecn_marks)
        return (nv_sample_reach){.spoiled = true};
    nv_sample_reach reach = {INFINITY,
                             .averages_errors = events.errors - sample->events.errors >= FEWEST_ERRORS};
    double give_up_risk = 0;
    for (uint32_t channel = 0; channel < fabric->ports.count; channel++) {
        const nv_output_port *port = &fabric->ports.items[channel];
        const port_sample *then = &sample->ports[channel];
        double sent_bits = 8 * (port->totals.wire_bytes - then->totals.wire_bytes);
        if (port->at_retry_limit || port->arq.gives_up_next)
            return (nv_sample_reach){0};
        if (reach.averages_errors && is_represented(port, then, sent_bits))
            give_up_risk += port->arq.give_up_risk - then->give_up_risk;
        else if (sent_bits > 0)
            reach.times =
                fmin(reach.times, (port->arq.errors.clean_bits - port->arq.errors.sent_bits) / sent_bits);
    }
    if (give_up_risk > 0)
        reach.times = fmin(reach.times, MOST_GIVE_UPS / give_up_risk);
    return reach;
}

static uint64_t scale_count(uint64_t count, double times)
{
    return (uint64_t)round((double)count * times);
}

static void repeat_port(nv_fabric *fabric, uint32_t channel, const port_sample *then, double times)
{
    nv_output_port *port = &fabric->ports.items[channel];
    nv_port_close_fast_path(fabric, channel);
    nv_packet_totals sampled = totals_since(port, &then->totals);
    nv_packet_totals more = {scale_count(sampled.packets, times), scale_count(sampled.payload_bytes, times),
                             times * sampled.wire_bytes, nv_round_ps(times * (double)sampled.busy_ps),
                             nv_round_ps(times * (double)sampled.stall_ps)};
    if (more.packets == 0)
        return;
    add_totals(&port->totals, more);
    port->counters.pfc_pauses += scale_count(port->counters.pfc_pauses - then->pfc_pauses, times);
    nv_transmission sent = {.framing = {.packets = more.packets, .wire_bytes = more.wire_bytes},
                            .rate_gbs = port->rate_gbs,
                            .width = port->width,
                            .queued = true};
    uint64_t replays = port->counters.replays;
    double risk_per_replay =
        (port->arq.give_up_risk - then->give_up_risk) / (double)NV_MAX(1, replays - then->replays);
    port->counters.replay_ps += (uint64_t)(nv_arq_skip(&port->arq, &sent, &port->counters) / port->width);
    nv_arq_take_risk(&port->arq, risk_per_replay * (double)(port->counters.replays - replays));
}

bool nv_skip_repeat_sample(nv_network *network, const nv_network_sample *sample, double times,
                           int64_t length_ps)
{
    nv_fabric *fabric = (nv_fabric *)network;
    bool links_held = true;
    for (uint32_t channel = 0; channel < fabric->ports.count; channel++) {
        repeat_port(fabric, channel, &sample->ports[channel], times);
        links_held &= !fabric->ports.items[channel].arq.gives_up_next;
    }
    fabric->skipped_ps += length_ps;
    network->events++; /* the health monitor reads the counters only after an event */
    return links_held;
}
