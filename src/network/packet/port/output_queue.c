/* Keeps the packets that an output port cannot book yet, in order, and counts how long they stall it. */
#include "network/packet/port/output_queue.h"

#include "network/packet/switching/switching.h"

void nv_output_queue_send(nv_fabric *fabric, nv_hop hop, const nv_packet *packet)
{
    nv_output_port *port = &fabric->ports.items[hop.channel];
    nv_packet onward = *packet;
    onward.step = hop.next_step;
    bool has_priority = fabric->switching && port->spec->priority != NV_PRIORITY_NONE;
    if (port->queue.count == 0 && !has_priority && nv_port_try_send(fabric, hop.channel, &onward)) {
        if (!fabric->trains)
            nv_port_open_fast_path(fabric, hop.channel);
        return;
    }

    port->queue_bytes += nv_size_bytes(onward.size_code);
    *nv_packet_ring_add(&port->queue) = onward;
    if (port->queue.count == 1) {
        port->blocked_since_ps = fabric->now_ps;
        port->counters.pfc_pauses +=
            port->spec->kind == NV_LINK_ETHERNET && nv_port_is_open(port) &&
            (!has_priority || !nv_port_has_credit(fabric, hop.channel, packet->size_code));
        nv_credits_flush_batch(fabric, hop.channel); /* and batch no more while packets wait */
    }
    if (has_priority)
        nv_priority_serve(fabric, hop.channel);
}

static void dequeue(nv_fabric *fabric, uint32_t channel)
{
    nv_output_port *port = &fabric->ports.items[channel];
    port->queue_bytes -= nv_size_bytes(nv_packet_ring_at(&port->queue, 0)->size_code);
    nv_packet_ring_drop_first(&port->queue);
    __builtin_prefetch(nv_packet_ring_at(&port->queue, 2));
    if (fabric->switching && port->queue.count == 0)
        nv_input_queue_wake(fabric, channel);
}

bool nv_output_queue_send_head(nv_fabric *fabric, uint32_t channel)
{
    nv_output_port *port = &fabric->ports.items[channel];
    if (port->queue.count == 0)
        return false;
    nv_packet *head = nv_packet_ring_at(&port->queue, 0);
    uint32_t size_bytes = nv_size_bytes(head->size_code);
    bool sent = nv_port_try_send(fabric, channel, head);
    port->queue_bytes -= size_bytes - nv_size_bytes(head->size_code); /* the front of a train may have gone */
    if (sent)
        dequeue(fabric, channel);
    return sent;
}

void nv_output_queue_resume(nv_fabric *fabric, uint32_t channel)
{
    nv_output_port *port = &fabric->ports.items[channel];
    if (port->spec->priority != NV_PRIORITY_NONE) {
        port->wake_ps = NV_NEVER;
        nv_priority_serve(fabric, channel);
        return;
    }
    if (port->queue.count > 0 && nv_port_is_open(port))
        port->totals.stall_ps +=
            NV_MAX(0, fabric->now_ps - NV_MAX(port->blocked_since_ps, *nv_link_free_ps(fabric, channel)));
    port->blocked_since_ps = fabric->now_ps;
    port->wake_ps = 0; /* in the past, so that credits returned during the loop schedule no wake-up */
    while (nv_output_queue_send_head(fabric, channel))
        continue;
    port->wake_ps = NV_NEVER;
    if (nv_port_is_open(port))
        nv_credits_flush_batch(fabric, channel);
}

void nv_output_queue_flush(nv_fabric *fabric, uint32_t channel)
{
    nv_output_port *port = &fabric->ports.items[channel];
    while (port->queue.count > 0) {
        nv_port_return_to_source(fabric, channel, nv_packet_ring_at(&port->queue, 0));
        dequeue(fabric, channel);
    }
}
