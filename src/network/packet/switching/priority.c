/* Links that choose among traffic classes. Packets wait in their channels' output queues, and one is booked
 * only when the link is free: from the lowest class that has credit, or by start-time fair queueing (Goyal et
 * al., 1996). A packet that has started is never interrupted. */
#include "network/packet/port/output_queue.h"
#include "network/packet/switching/switching.h"

#include <math.h>

static uint32_t class_of(const nv_fabric *fabric, uint32_t channel)
{
    return fabric->routes.channels.items[channel].virtual_channel / NV_CLASS_CHANNELS;
}

double nv_priority_rank(const nv_fabric *fabric, uint32_t channel)
{
    nv_priority priority = fabric->ports.items[channel].spec->priority;
    if (priority != NV_PRIORITY_WEIGHTED)
        return priority == NV_PRIORITY_STRICT ? class_of(fabric, channel) : 0;
    const nv_switched_channel *link =
        &fabric->switching->channels.items[nv_physical_channel(fabric, channel)];
    return fmax(link->virtual_now, link->virtual_ends[class_of(fabric, channel)]);
}

static const nv_packet *head_of(const nv_fabric *fabric, uint32_t channel)
{
    return nv_packet_ring_at(&fabric->ports.items[channel].queue, 0);
}

/* Steps through the open channels that have packets queued for the same link as `like`. Start and end with
 * NV_NONE. */
static uint32_t next_waiting(const nv_fabric *fabric, uint32_t like, uint32_t last)
{
    const nv_channel *channels = fabric->routes.channels.items;
    uint32_t next =
        last == NV_NONE ? fabric->routes.first_channel[channels[like].bundle] : channels[last].sibling;
    while (next != NV_NONE &&
           (nv_physical_channel(fabric, next) != nv_physical_channel(fabric, like) ||
            fabric->ports.items[next].queue.count == 0 || !nv_port_is_open(&fabric->ports.items[next])))
        next = channels[next].sibling;
    return next;
}

#define EACH_WAITING(channel, fabric, like)                                                                  \
    for (uint32_t channel = next_waiting(fabric, like, NV_NONE); (channel) != NV_NONE;                       \
         (channel) = next_waiting(fabric, like, channel))

/* NV_NONE if none has credit. Within a class, the packet that came first wins. */
static uint32_t most_urgent(nv_fabric *fabric, uint32_t like)
{
    uint32_t best = NV_NONE;
    double best_rank = INFINITY;
    EACH_WAITING(channel, fabric, like)
    {
        double rank = nv_priority_rank(fabric, channel);
        bool is_better =
            best == NV_NONE || rank < best_rank ||
            (rank == best_rank && head_of(fabric, channel)->at_ps < head_of(fabric, best)->at_ps);
        if (is_better && nv_port_has_credit(fabric, channel, head_of(fabric, channel)->size_code)) {
            best = channel;
            best_rank = rank;
        }
    }
    return best;
}

static void send_head(nv_fabric *fabric, uint32_t channel)
{
    nv_output_port *port = &fabric->ports.items[channel];
    nv_switched_channel *link = &fabric->switching->channels.items[nv_physical_channel(fabric, channel)];
    uint32_t traffic_class = class_of(fabric, channel);
    link->virtual_now = nv_priority_rank(fabric, channel);
    link->virtual_ends[traffic_class] =
        link->virtual_now + port->cost.credit_bytes * pow(port->spec->priority_weight, traffic_class);
    port->totals.stall_ps +=
        NV_MAX(0, fabric->now_ps - NV_MAX(port->blocked_since_ps, *nv_link_free_ps(fabric, channel)));
    nv_output_queue_send_head(fabric, channel);
}

void nv_priority_serve(nv_fabric *fabric, uint32_t channel)
{
    uint32_t best =
        *nv_link_free_ps(fabric, channel) <= fabric->now_ps ? most_urgent(fabric, channel) : NV_NONE;
    if (best != NV_NONE)
        send_head(fabric, best);

    int64_t free_ps = *nv_link_free_ps(fabric, channel);
    EACH_WAITING(waiting, fabric, channel)
    {
        nv_output_port *port = &fabric->ports.items[waiting];
        if (free_ps <= fabric->now_ps) {
            nv_credits_flush_batch(fabric, waiting); /* which wakes it when credits return */
            continue;
        }
        if (free_ps < port->wake_ps)
            port->wake_ps = nv_schedule(fabric, free_ps, NV_EVENT_CREDITS, waiting)->at_ps;
        return;
    }
}
