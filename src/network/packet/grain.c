/* Chooses the length of trains from a budget of events, and scales buffers to match. */
#include "network/packet/grain.h"

#include <math.h>

/* The budget of train-hops is TRAINS_PER_MESSAGE for each hop of each message, kept between these two. */
static const double TRAIN_HOP_BUDGET = 6e5;
static const double TRAIN_HOP_LIMIT = 1.6e7;
static const double TRAINS_PER_MESSAGE = 8;
static const double TRAINS_IN_A_WINDOW = 48;
/* Of a stretched window, the most that is on its way; the rest absorbs the trains' coarseness. */
static const double MAX_SHARE_IN_FLIGHT = 0.8;
static const double SHORTEST_TRAIN_PS = 12000; /* about three slots of the wheel */

/* All trains last equally long, so wide paths get large ones, just as they get more packets in a turn. The
 * connections opened so far stand for the rest. */
static double choose_train_ps(const nv_fabric *fabric)
{
    double hops = 0;
    double train_ps_per_byte = 0; /* summed over the bundles that a turn's bytes hold at once */
    for (uint32_t i = 0; i < fabric->connections.count; i++) {
        const nv_packet_connection *connection = &fabric->connections.items[i];
        double like_hops = connection->hops * fmax(1, connection->request.stands_for);
        hops += like_hops;
        train_ps_per_byte += 1000.0 * like_hops * fabric->routes.steps.items[connection->step].hop_count /
                             connection->path_gbs;
    }
    double budget =
        fmax(TRAIN_HOP_BUDGET, fmin(TRAINS_PER_MESSAGE * fabric->load.message_hops, TRAIN_HOP_LIMIT));
    return fmax(SHORTEST_TRAIN_PS, fabric->load.byte_hops * train_ps_per_byte / hops / budget);
}

void nv_grain_choose(nv_fabric *fabric)
{
    fabric->train_ps = choose_train_ps(fabric);
    for (uint32_t channel = 0; channel < fabric->ports.count; channel++)
        nv_grain_stretch(fabric, &fabric->ports.items[channel]);
}

void nv_grain_stretch(const nv_fabric *fabric, nv_output_port *port)
{
    const nv_link_spec *spec = port->spec;
    double real_ps = (double)spec->buffer_bytes * 1000 / port->rate_gbs;
    double train_ps = fabric->train_ps;
    if (spec->ecn.enabled)
        train_ps = fmin(train_ps, (double)spec->ecn.min_bytes * 1000 / port->rate_gbs / NV_TRAINS_TO_MARK);
    double round_trip_ps = (double)(port->latency_ps + port->credit_delay_ps);
    double window_ps =
        fmax(fmax(real_ps, TRAINS_IN_A_WINDOW * train_ps), fabric->trains ? round_trip_ps + 4 * train_ps : 0);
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
