/* Keeps the packets that an output port cannot book yet, in order, and counts how long they stall it. */
#include "network/packet/port/output_queue.h"

#include "network/packet/prefetch.h"
#include "network/packet/switching/switching.h"

void nv_output_queue_send(nv_fabric *fabric, nv_hop hop, const nv_packet *packet)
{
    nv_output_port *port = &fabric->ports.items[hop.channel];
    nv_queued_packet queued = {.packet = *packet, .next = NV_NONE};
    queued.packet.step = hop.next_step;
    bool has_priority = fabric->switching && port->spec->priority != NV_PRIORITY_NONE;
    if (port->queue_head == NV_NONE && !has_priority &&
        nv_port_try_send(fabric, hop.channel, &queued.packet)) {
        if (!fabric->trains)
            nv_port_open_fast_path(fabric, hop.channel);
        return;
    }

    queued.size_bytes = nv_size_bytes(queued.packet.size_code);
    port->queue_bytes += queued.size_bytes;
    uint32_t index = NV_POOL_ADD(fabric->queued_packets, queued);
    if (port->queue_head == NV_NONE) {
        port->queue_head = index;
        port->blocked_since_ps = fabric->now_ps;
        port->counters.pfc_pauses +=
            port->spec->kind == NV_LINK_ETHERNET && nv_port_is_open(port) &&
            (!has_priority || !nv_port_has_credit(fabric, hop.channel, packet->size_code));
        nv_credits_flush_batch(fabric, hop.channel); /* and batch no more while packets wait */
    } else {
        fabric->queued_packets.items[port->queue_tail].next = index;
    }
    port->queue_tail = index;
    if (has_priority)
        nv_priority_serve(fabric, hop.channel);
}

static void dequeue(nv_fabric *fabric, uint32_t channel)
{
    nv_output_port *port = &fabric->ports.items[channel];
    uint32_t index = port->queue_head;
    port->queue_head = fabric->queued_packets.items[index].next;
    port->queue_bytes -= fabric->queued_packets.items[index].size_bytes;
    NV_POOL_RELEASE(fabric->queued_packets, index);
    if (port->queue_head != NV_NONE) /* it has waited long enough to have left the cache */
        nv_prefetch(&fabric->queued_packets.items[port->queue_head], sizeof(nv_queued_packet));
    if (fabric->switching && port->queue_head == NV_NONE)
        nv_input_queue_wake(fabric, channel);
}

bool nv_output_queue_send_head(nv_fabric *fabric, uint32_t channel)
{
    uint32_t head = fabric->ports.items[channel].queue_head;
    bool sent =
        head != NV_NONE && nv_port_try_send(fabric, channel, &fabric->queued_packets.items[head].packet);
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
    if (port->queue_head != NV_NONE && nv_port_is_open(port))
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
    while (port->queue_head != NV_NONE) {
        nv_port_return_to_source(fabric, channel, &fabric->queued_packets.items[port->queue_head].packet);
        dequeue(fabric, channel);
    }
}
