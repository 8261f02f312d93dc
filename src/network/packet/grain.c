/* Chooses the length of trains from a budget of events, and scales buffers to match. */
#include "network/packet/grain.h"

#include "network/packet/doubt.h"

#include <math.h>

/* The budget of train-hops is TRAINS_PER_MESSAGE for each hop of each message, kept between these two. */
static const double TRAIN_HOP_BUDGET = 6e5;
static const double TRAIN_HOP_LIMIT = 1.6e7;
static const double TRAINS_PER_MESSAGE = 8;
/* Of a stretched window, the most that is on its way; the rest absorbs the trains' coarseness. */
static const double MAX_SHARE_IN_FLIGHT = 0.8;
static const double ALIKE_SHARE = 0.3;               /* trains are changed only by more than this */
static const double SHORTEST_TRAIN_PS = 12000;       /* about three slots of the wheel */
static const double GRAVE_DOUBT = 0.2;               /* healthy switched machines stay below half of it */
static const uint64_t FIRST_REVIEW_EVENTS = 1 << 17; /* fewer say little about a run */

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
    double usual = fmax(TRAIN_HOP_BUDGET / grain->choices, for_messages);
    /* No train is longer than its message, so a smaller budget would only stretch the buffers. */
    return grain->fine.shortening > 0
               ? fmax(usual * grain->fine.shortening, fmin(usual, grain->load.message_hops))
               : usual;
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

/* Whether most of a long run lies ahead, which longer trains would shorten, and its result is already known
 * to be of little use. */
static bool is_hopeless(nv_fabric *fabric)
{
    nv_grain *grain = &fabric->grain;
    uint64_t events = fabric->network.events;
    if (events < NV_MAX(grain->review_events, FIRST_REVIEW_EVENTS))
        return false;
    grain->review_events = events + events / 4;
    return grain->choices == 1 && (double)events < grain->train_hops / 2 &&
           grain->train_hops > 2 * fmax(TRAIN_HOP_BUDGET, grain->load.message_hops) &&
           nv_doubt_estimate(&fabric->network).shares[NV_DOUBT_BACK_PRESSURE] > GRAVE_DOUBT;
}

void nv_grain_update(nv_fabric *fabric)
{
    nv_grain *grain = &fabric->grain;
    uint64_t events = fabric->network.events;
    grain->abandoned |= grain->fine.may_abandon && is_hopeless(fabric);
    if (grain->abandoned || (grain->fine.event_limit > 0 && events > grain->fine.event_limit)) {
        nv_fail(&fabric->failure, NV_SYSTEM_ERROR, "these trains were not worth their events");
        fabric->pausing = true;
    }
    if (!grain->load_changed || events < grain->due_events)
        return;
    grain->choices++;
    grain->train_hops = choose_budget(fabric);
    double train_ps = choose_train_ps(fabric, grain->train_hops);
    grain->load_changed = false;
    grain->due_events = events + (uint64_t)(2 * grain->train_hops);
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
    double window_trains = nv_grain_is_fine(fabric) ? fabric->grain.fine.window_trains : NV_WINDOW_TRAINS;
    double window_ps =
        fmax(fmax(real_ps, window_trains * train_ps), fabric->trains ? round_trip_ps + 4 * train_ps : 0);
    port->window_bytes =
        (int64_t)fmin(round((double)spec->buffer_bytes * port->width * (window_ps / real_ps)), 0x1p50);
    port->return_delay_ps = port->credit_delay_ps;
    if (fabric->trains) {
        /* A packet that a GPU holds back to relay keeps its credits for the GPU's latency too. */
        double held_ps = (double)(port->latency_ps + NV_MAX(0, port->credit_delay_ps));
        double share_in_flight = fmin(held_ps / real_ps, MAX_SHARE_IN_FLIGHT);
        double added_ps = fmax(0, share_in_flight * window_ps - round_trip_ps);
        /* In a window of few trains two more things tell. Packets that wait in a GPU pay its latency
         * meanwhile, and a train's packets leave on average half a train before its tail, which returns their
         * credits. */
        if (nv_grain_is_fine(fabric))
            added_ps = fmax(0, share_in_flight * window_ps - held_ps) - train_ps / 2;
        port->return_delay_ps += nv_round_ps(added_ps);
    }
}

uint64_t nv_grain_train_bytes(const nv_fabric *fabric, const nv_packet_connection *connection,
                              double rate_gbs)
{
    double size_bytes = NV_MIN(fabric->train_ps * rate_gbs / 1000, connection->train_limit_bytes);
    uint32_t packets = (uint32_t)size_bytes / connection->packet_bytes;
    return (uint64_t)NV_MAX(packets, 1) * connection->packet_bytes;
}
