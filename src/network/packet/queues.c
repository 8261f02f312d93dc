/* Adds up the packets that wait for each link, wherever the switch model keeps them. */
#include "network/packet/queues.h"

#include "network/packet/switching/switching.h"

#include <math.h>

double nv_booked_bytes(const nv_fabric *fabric, uint32_t channel)
{
    const nv_output_port *port = &fabric->ports.items[channel];
    int64_t free_ps = fabric->fast_paths.items[nv_physical_channel(fabric, channel)].free_ps;
    return (double)NV_MAX(free_ps - fabric->now_ps, 0) * port->rate_gbs * port->width / 1000;
}

double nv_held_bytes(const nv_fabric *fabric, uint32_t channel)
{
    int64_t at_inputs_bytes =
        fabric->switching ? fabric->switching->channels.items[channel].waiting_bytes : 0;
    return (double)(fabric->ports.items[channel].queue_bytes + at_inputs_bytes);
}

nv_queues nv_queues_read(nv_network *network)
{
    const nv_fabric *fabric = (nv_fabric *)network;
    double *held_bytes = NV_NEW(double, fabric->ports.count);
    nv_queues queues = {0};
    double links = 0;
    /* A link's physical channel is the first of its channels, so going backwards it comes last. */
    for (uint32_t channel = fabric->ports.count; channel-- > 0;) {
        uint32_t physical = nv_physical_channel(fabric, channel);
        held_bytes[physical] += nv_held_bytes(fabric, channel);
        if (physical != channel)
            continue;
        double size_bytes = held_bytes[channel] + nv_booked_bytes(fabric, channel);
        links += fabric->ports.items[channel].width;
        queues.mean_bytes += size_bytes;
        queues.max_bytes = fmax(queues.max_bytes, size_bytes / fabric->ports.items[channel].width);
    }
    queues.mean_bytes /= fmax(links, 1);
    free(held_bytes);
    return queues;
}
