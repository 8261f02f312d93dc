/* Checks that every message and credit is accounted for, and says what a stalled run waits for. */
#include "network/packet/link.h"
#include "network/packet/operations.h"
#include "network/packet/port/transmitter.h"

#include <inttypes.h>

enum {
    PORTS_DESCRIBED = 4
};

static void name_channel(const nv_fabric *fabric, uint32_t channel, nv_text *text)
{
    uint32_t link = nv_link_of_channel(fabric, channel);
    nv_link wire = nv_link_at(fabric->topology, link);
    uint32_t direction = fabric->routes.channels.items[channel].direction;
    nv_link_name(fabric->topology, link, text);
    nv_text_add(text, " (%s to %s)", nv_device_name(fabric->topology, wire.ends[direction]).text,
                nv_device_name(fabric->topology, wire.ends[1 - direction]).text);
}

bool nv_audit_balance(nv_network *network, nv_error *error)
{
    nv_fabric *fabric = (nv_fabric *)network;
    if (NV_POOL_IN_USE(fabric->messages) > 0)
        return nv_fail(error, NV_SYSTEM_ERROR, "internal fault: %u messages were never delivered",
                       NV_POOL_IN_USE(fabric->messages));
    for (uint32_t channel = 0; channel < fabric->ports.count; channel++) {
        nv_port_close_fast_path(fabric, channel);
        int64_t missing_bytes = nv_credits_held(fabric, channel);
        if (missing_bytes == 0)
            continue;
        nv_text name = {0};
        name_channel(fabric, channel, &name);
        nv_fail(error, NV_SYSTEM_ERROR, "internal fault: %s is short of %" PRId64 " bytes of credit",
                nv_text_get(&name), missing_bytes);
        nv_text_free(&name);
        return false;
    }
    return true;
}

static void describe_port(const nv_fabric *fabric, uint32_t channel, nv_text *text)
{
    const nv_output_port *port = &fabric->ports.items[channel];
    nv_text_add(text, "%" PRId64 " bytes wait for ", port->queue_bytes);
    name_channel(fabric, channel, text);
    nv_text_add(text, ", which %s\n", nv_link_carries(port->service) ? "has no credit" : "is not up");
}

void nv_audit_describe_stall(nv_network *network, nv_text *text)
{
    const nv_fabric *fabric = (nv_fabric *)network;
    uint32_t stalled = 0;
    /* Links that are not up come first: they are the cause, and those with no credit the effect. */
    for (int up = 0; up < 2; up++)
        for (uint32_t channel = 0; channel < fabric->ports.count; channel++) {
            const nv_output_port *port = &fabric->ports.items[channel];
            if (port->queue.count > 0 && nv_link_carries(port->service) == up && stalled++ < PORTS_DESCRIBED)
                describe_port(fabric, channel, text);
        }
    if (stalled > PORTS_DESCRIBED)
        nv_text_add(text, "packets wait for %u more links\n", stalled - PORTS_DESCRIBED);
}
