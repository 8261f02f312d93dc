/* Chooses the length of trains from a budget of events, and scales buffers to match. */
#include "network/packet/grain.h"

#include <math.h>

/* The budget of train-hops is TRAINS_PER_MESSAGE for each hop of each message, kept between these two. */
static const double TRAIN_HOP_BUDGET = 6e5;
static const double TRAIN_HOP_LIMIT = 1.6e7;
static const double TRAINS_PER_MESSAGE = 8;
/* Of a stretched window, the most that is on its way; the rest absorbs the trains' coarseness. */
static const double MAX_SHARE_IN_FLIGHT = 0.8;
static const double ALIKE_SHARE = 0.3;         /* trains are changed only by more than this */
static const double SHORTEST_TRAIN_PS = 12000; /* about three slots of the wheel */

void nv_grain_expect(nv_network *network, nv_load part, bool begins)
{
    nv_grain *grain = &((nv_fabric *)network)->grain;
    if (begins && grain->parts == 0) {
        grain->load = (nv_load){0};
        grain->due_events = 0;
    }
    double sign = begins ? 1 : -1;
    grain->parts = begins ? grain->parts + 1 : grain->parts - 1;
    grain->load.message_hops += sign * part.message_hops;
    grain->load.byte_hops += sign * part.byte_hops;
    grain->load_changed = true;
}

/* Each choice gets less than the last, so that a job of many parts costs little more than one. */
static double choose_budget(const nv_fabric *fabric)
{
    const nv_grain *grain = &fabric->grain;
    double thrift = fmin(1, TRAIN_HOP_LIMIT / (double)(fabric->network.events + 1));
    double for_messages =
        fmin(TRAINS_PER_MESSAGE * grain->load.message_hops, TRAIN_HOP_LIMIT) * thrift * thrift;
    return fmax(TRAIN_HOP_BUDGET / grain->choices, for_messages) * fmax(1, grain->fine.shortening);
}

/* All trains last equally long, so wide paths get large ones, just as they get more packets in a turn. The
 * connections opened so far stand for the rest. */
static double choose_train_ps(nv_fabric *fabric, double budget)
{
    nv_grain *grain = &fabric->grain;
    for (; grain->connections_counted < fabric->connections.count; grain->connections_counted++) {
        const nv_packet_connection *connection = &fabric->connections.items[grain->connections_counted];
        double like_hops = connection->hops * fmax(1, connection->request.stands_for);
        grain->hops += like_hops;
        /* Summed over the bundles that a turn's bytes hold at once. */
        grain->train_ps_per_byte += 1000.0 * like_hops *
                                    fabric->routes.steps.items[connection->step].hop_count /
                                    connection->path_gbs;
    }
    return fmax(SHORTEST_TRAIN_PS, grain->load.byte_hops * grain->train_ps_per_byte / grain->hops / budget);
}

void nv_grain_update(nv_fabric *fabric)
{
    nv_grain *grain = &fabric->grain;
    uint64_t events = fabric->network.events;
    if (grain->fine.event_limit > 0 && events > grain->fine.event_limit) {
        nv_fail(&fabric->failure, NV_SYSTEM_ERROR, "finer trains took too many events");
        fabric->pausing = true;
    }
    if (!grain->load_changed || events < grain->due_events)
        return;
    grain->choices++;
    double budget = choose_budget(fabric);
    double train_ps = choose_train_ps(fabric, budget);
    grain->load_changed = false;
    grain->due_events = events + (uint64_t)(2 * budget);
    if (fabs(train_ps - fabric->train_ps) <= ALIKE_SHARE * fabric->train_ps)
        return;
    fabric->train_ps = train_ps;
    fabric->changed_ps = fabric->now_ps;
    for (uint32_t channel = 0; channel < fabric->ports.count; channel++)
        nv_grain_stretch(fabric, &fabric->ports.items[channel]);
    for (uint32_t source = 0; source < fabric->sources.count; source++)
        fabric->sources.items[source].rate_gbs = 0;
}

void nv_grain_stretch(const nv_fabric *fabric, nv_output_port *port)
{
    const nv_link_spec *spec = port->spec;
    double real_ps = (double)spec->buffer_bytes * 1000 / port->rate_gbs;
    double train_ps = fabric->train_ps;
    if (spec->ecn.enabled)
        train_ps = fmin(train_ps, (double)spec->ecn.min_bytes * 1000 / port->rate_gbs / NV_TRAINS_TO_MARK);
    double round_trip_ps = (double)(port->latency_ps + port->credit_delay_ps);
    double window_trains =
        fabric->grain.fine.window_trains > 0 ? fabric->grain.fine.window_trains : NV_WINDOW_TRAINS;
    double window_ps =
        fmax(fmax(real_ps, window_trains * train_ps), fabric->trains ? round_trip_ps + 4 * train_ps : 0);
    port->window_bytes =
        (int64_t)fmin(round((double)spec->buffer_bytes * port->width * (window_ps / real_ps)), 0x1p50);
    port->return_delay_ps = port->credit_delay_ps;
    if (fabric->trains) {
        /* A packet that a GPU holds back to relay keeps its credits for the GPU's latency too. */
        double held_ps = (double)(port->latency_ps + NV_MAX(0, port->credit_delay_ps));
        double share_in_flight = fmin(held_ps / real_ps, MAX_SHARE_IN_FLIGHT);
        port->return_delay_ps += nv_round_ps(fmax(0, share_in_flight * window_ps - round_trip_ps));
    }
}

uint64_t nv_grain_train_bytes(const nv_fabric *fabric, const nv_packet_connection *connection,
                              double rate_gbs)
{
    double size_bytes = NV_MIN(fabric->train_ps * rate_gbs / 1000, connection->train_limit_bytes);
    uint32_t packets = (uint32_t)size_bytes / connection->packet_bytes;
    return (uint64_t)NV_MAX(packets, 1) * connection->packet_bytes;
}
