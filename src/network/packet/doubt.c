/* Estimates the error of trains from four things that they smooth over. Each estimate is a share of the run's
 * time, meant to err on the high side. None enters a result. tests/bench/differential.py tests them. */
#include "network/packet/doubt.h"

#include <math.h>

/* A buffer that a round trip fills beyond this has no room for a queue. Default buffers stay below it. */
static const double TIGHT_SHARE = 0.55;
/* Among links this unequal, it matters which of them a message's last packets take. */
static const double UNEQUAL_RATIO = 3;
/* The arbiter books a link this far ahead: see nv_arbiter_accepts. */
static const double PACKETS_BOOKED = 3;
/* Empirical, from the errors seen on odd machines. */
static const double BLOCKING_WEIGHT = 2;
static const double BACK_PRESSURE_DOUBT = 0.5;
static const double TIGHT_DOUBT = 0.4;
static const double REPLAY_DOUBT = 0.2;

/* The share of a port's window that the real buffer does not have. */
static double stretched_share(const nv_output_port *port)
{
    return 1 - (double)port->spec->buffer_bytes * port->width / (double)port->window_bytes;
}

/* A stretched buffer lets a sender finish early, and so hides the gap before its next message. */
void nv_doubt_note_delivery(nv_fabric *fabric, const nv_message_state *message)
{
    nv_packet_connection *connection = &fabric->connections.items[message->connection];
    const nv_output_port *port =
        &fabric->ports.items[nv_step_hop(&fabric->routes, connection->step, 0).channel];
    int64_t queued_ps =
        message->delivered_ps + connection->source_latency_ps - connection->path_ps - message->sent_ps;
    int64_t gap_ps = message->offered_ps - connection->last_sent_ps;
    if (message->holds_sender && connection->message_count > 0)
        connection->hidden_ps += fmax(0, fmin((double)queued_ps * stretched_share(port), (double)gap_ps));
    connection->last_sent_ps = message->sent_ps;
    connection->message_count++;
}

/* A full buffer holds up packets for other outputs too, which a stretched one puts off. That costs the less,
 * the nearer the busiest link is to being full anyway. */
static double blocking_doubt(const nv_fabric *fabric)
{
    double fullness = 0, used_ports = 0, busiest_ps = 0;
    for (uint32_t channel = 0; channel < fabric->ports.count; channel++) {
        const nv_output_port *port = &fabric->ports.items[channel];
        used_ports += port->totals.packets > 0;
        busiest_ps = fmax(busiest_ps, (double)port->totals.busy_ps + (double)port->counters.replay_ps);
        if (port->fans_out)
            fullness += stretched_share(port) * port->waiting_byte_ps / (double)port->window_bytes /
                        (double)fabric->now_ps;
    }
    double idle_share = fmax(0, 1 - busiest_ps / (double)(fabric->now_ps + fabric->skipped_ps));
    return fullness / fmax(used_ports, 1) * BLOCKING_WEIGHT * idle_share;
}

/* The worst of the route steps, each judged by its links that were used. */
typedef struct {
    double replay_ps; /* the mean over a step's links */
    double stretch;
    double tightness;    /* the share of a buffer that a round trip fills */
    double straggle_ps;  /* that the last packets may spend on a link much slower than those beside it */
    double unsteered_ps; /* that trains waited longer beyond one link than another, where packets would not */
} step_survey;

static void survey_step(const nv_fabric *fabric, uint32_t step, step_survey *worst)
{
    double replay_ps = 0, links = 0, fastest_gbs = 0, slowest_gbs = INFINITY, packet_bytes = 0;
    double shortest_wait_ps = INFINITY, longest_wait_ps = 0;
    for (uint32_t i = 0; i < fabric->routes.steps.items[step].hop_count; i++) {
        const nv_output_port *port = &fabric->ports.items[nv_step_hop(&fabric->routes, step, i).channel];
        if (port->totals.packets == 0)
            continue;
        double round_trip_bytes = (double)(port->latency_ps + port->credit_delay_ps) * port->rate_gbs / 1000;
        worst->tightness = fmax(worst->tightness, round_trip_bytes / (double)port->spec->buffer_bytes);
        worst->stretch = fmax(worst->stretch, 1 / (1 - stretched_share(port)));
        replay_ps += (double)port->counters.replay_ps * port->width;
        links += port->width;
        fastest_gbs = fmax(fastest_gbs, port->rate_gbs);
        slowest_gbs = fmin(slowest_gbs, port->rate_gbs);
        packet_bytes = port->totals.wire_bytes / (double)port->totals.packets;
        double wait_ps = port->stripes ? 0 : stretched_share(port) * (double)port->longest_wait_ps;
        shortest_wait_ps = fmin(shortest_wait_ps, wait_ps);
        longest_wait_ps = fmax(longest_wait_ps, wait_ps);
    }
    /* A full buffer turns packets to the other links, which a stretched one puts off. */
    worst->unsteered_ps = fmax(worst->unsteered_ps, longest_wait_ps - shortest_wait_ps);
    worst->replay_ps = fmax(worst->replay_ps, replay_ps / fmax(links, 1));
    if (fastest_gbs >= UNEQUAL_RATIO * slowest_gbs)
        worst->straggle_ps = fmax(worst->straggle_ps, PACKETS_BOOKED * packet_bytes * 1000 / slowest_gbs);
}

nv_doubt nv_doubt_estimate(nv_network *network)
{
    const nv_fabric *fabric = (nv_fabric *)network;
    nv_doubt doubt = {0};
    if (!fabric->trains || fabric->now_ps == 0)
        return doubt;
    double hidden_ps = 0, messages = 0, hops = 0;
    for (uint32_t i = 0; i < fabric->connections.count; i++) {
        const nv_packet_connection *connection = &fabric->connections.items[i];
        hidden_ps = fmax(hidden_ps, connection->hidden_ps);
        messages = fmax(messages, connection->message_count);
        hops = fmax(hops, connection->hops);
    }
    step_survey worst = {0};
    for (uint32_t step = 0; step < fabric->routes.steps.count; step++)
        survey_step(fabric, step, &worst);

    doubt.stretch = worst.stretch;
    doubt.abandoned_train_hops = fabric->grain.abandoned ? fabric->grain.train_hops : 0;
    /* Skipped time had no messages and no errors. */
    double simulated_ps = (double)fabric->now_ps;
    doubt.shares[NV_DOUBT_BACK_PRESSURE] =
        fmin(BACK_PRESSURE_DOUBT,
             fmax(fmax(hidden_ps, worst.unsteered_ps) / simulated_ps, blocking_doubt(fabric)));
    doubt.shares[NV_DOUBT_SLOW_LINK] = fmin(1, messages * worst.straggle_ps / simulated_ps);
    /* Trains get a lone link right, and a lone stream, with its requests, through tight buffers. */
    if (hops > 1)
        doubt.shares[NV_DOUBT_ERRORS] =
            fmin(REPLAY_DOUBT, worst.replay_ps / (simulated_ps + (double)fabric->skipped_ps));
    bool lone = worst.straggle_ps == 0 && (hops <= 1 || fabric->connections.count <= 2);
    if (!lone && worst.tightness > TIGHT_SHARE)
        doubt.shares[NV_DOUBT_TIGHT_BUFFERS] =
            TIGHT_DOUBT * fmin(1, (worst.tightness - TIGHT_SHARE) / (1 - TIGHT_SHARE));
    return doubt;
}
