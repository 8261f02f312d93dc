/* Switches that queue at their inputs: one FIFO for each virtual channel, or virtual output queues. An input
 * feeds one output at a time and an output takes from one input, both at `speedup` times their link's rate.
 *
 * iSLIP (McKeown, 1999) matches them whenever a port comes free, so packets of one size cross in common time
 * slots. A packet that has crossed joins the usual output queue, and holds its credits until it leaves that.
 */
#include "network/models.h"
#include "network/packet/crossbar.h"
#include "network/packet/link.h"
#include "network/packet/switching/switching.h"

/* Never empty. */
typedef struct {
    uint32_t in_channel;
    uint32_t out_channel, output; /* of its head */
    uint32_t head, tail;
} packet_queue;

typedef struct {
    int64_t free_ps;
    NV_ARRAY(packet_queue) queues;
    uint32_t pointer;  /* the output that it accepts first */
    uint32_t accepted; /* during an iteration: an output, or NV_NONE */
} input_port;

typedef struct {
    int64_t free_ps;
    uint32_t pointer;        /* the input that it grants first */
    uint32_t granted, queue; /* during an iteration: an input or NV_NONE, and which of its queues */
    double rank;
} output_port;

typedef struct nv_input_switch {
    const nv_device_spec *spec;
    uint32_t port_count, packet_count;
    input_port *inputs;
    output_port *outputs;
    int64_t round_ps;    /* of its next NV_EVENT_ALLOCATE, or NV_NEVER */
    int64_t slot_end_ps; /* when the first of the packets that are crossing is across */
} input_switch;

void nv_switching_create(nv_fabric *fabric)
{
    if (!nv_needs_packets(fabric->topology))
        return;
    fabric->switching = NV_NEW(nv_switching, 1);
    fabric->switching->switches = NV_NEW(input_switch *, fabric->topology->device_count);
    fabric->switching->waypoint_random = nv_random_stream(fabric->seed, "waypoint", 0);
}

void nv_switching_free(nv_fabric *fabric)
{
    nv_switching *switching = fabric->switching;
    if (!switching)
        return;
    for (uint32_t device = 0; device < fabric->topology->device_count; device++) {
        input_switch *self = switching->switches[device];
        if (!self)
            continue;
        for (uint32_t port = 0; port < self->port_count; port++)
            free(self->inputs[port].queues.items);
        free(self->inputs);
        free(self->outputs);
        free(self);
    }
    free((void *)switching->switches);
    free(switching->channels.items);
    NV_POOL_FREE(switching->packets);
    free(switching);
}

static nv_switch_port open_end(nv_fabric *fabric, uint32_t link, uint32_t end)
{
    nv_switch_port found = {nv_link_at(fabric->topology, link).ends[end], 0};
    nv_device device = nv_device_at(fabric->topology, found.device);
    if (device.spec->queueing == NV_QUEUEING_OUTPUT)
        return (nv_switch_port){NV_NONE, 0};
    if (!fabric->switching->switches[found.device]) {
        input_switch made = {.spec = device.spec,
                             .port_count = device.link_count,
                             .inputs = NV_NEW(input_port, device.link_count),
                             .outputs = NV_NEW(output_port, device.link_count),
                             .round_ps = NV_NEVER};
        fabric->switching->switches[found.device] = nv_copy(&made, 1, sizeof made);
    }
    while (nv_device_link(device, found.port) != link)
        found.port++;
    return found;
}

void nv_switching_open(nv_fabric *fabric, uint32_t channel)
{
    uint32_t link = nv_link_of_channel(fabric, channel);
    uint32_t direction = fabric->routes.channels.items[channel].direction;
    nv_switched_channel opened = {.near = open_end(fabric, link, direction),
                                  .far = open_end(fabric, link, 1 - direction)};
    NV_PUSH(fabric->switching->channels, opened);
}

static int64_t crossing_ps(const nv_fabric *fabric, const input_switch *self, uint32_t channel,
                           uint32_t size_code)
{
    const nv_output_port *port = &fabric->ports.items[channel];
    nv_framing framing = nv_frame(port->spec, nv_size_engine(size_code), nv_size_bytes(size_code));
    return NV_MAX(1, nv_transfer_ps(framing.wire_bytes, port->rate_gbs * self->spec->speedup));
}

static void plan_round(nv_fabric *fabric, uint32_t device, int64_t at_ps)
{
    input_switch *self = fabric->switching->switches[device];
    if (self->packet_count > 0 && at_ps < self->round_ps)
        self->round_ps = nv_schedule(fabric, at_ps, NV_EVENT_ALLOCATE, device)->at_ps;
}

static void note_head(const nv_switching *switching, packet_queue *queue)
{
    queue->out_channel = switching->packets.items[queue->head].hop.channel;
    queue->output = switching->channels.items[queue->out_channel].near.port;
}

bool nv_input_queue_take(nv_fabric *fabric, nv_hop hop, const nv_packet *packet)
{
    nv_switching *switching = fabric->switching;
    if (nv_event_kind_of(packet) != NV_EVENT_PACKET)
        return false;
    uint32_t channel = nv_packet_channel(packet);
    nv_switch_port entry = switching->channels.items[channel].far;
    if (entry.device == NV_NONE)
        return false;
    input_switch *self = switching->switches[entry.device];
    input_port *input = &self->inputs[entry.port];
    uint32_t added = NV_POOL_ADD(switching->packets, (nv_waiting_packet){*packet, hop, NV_NONE});
    bool by_output = self->spec->queueing == NV_QUEUEING_VOQ;
    uint32_t i = 0;
    while (i < input->queues.count && (input->queues.items[i].in_channel != channel ||
                                       (by_output && input->queues.items[i].out_channel != hop.channel)))
        i++;
    if (i == input->queues.count) {
        NV_PUSH(input->queues, (packet_queue){.in_channel = channel, .head = added});
        note_head(switching, &input->queues.items[i]);
    } else {
        switching->packets.items[input->queues.items[i].tail].next = added;
    }
    input->queues.items[i].tail = added;
    switching->channels.items[hop.channel].waiting_bytes += nv_size_bytes(packet->size_code);
    self->packet_count++;

    /* It waits for the slot's end, unless a slow link has made that long. The wheel may have handed it out a
     * little late, which must not start a slot out of step. */
    int64_t latest_ps =
        fabric->now_ps + crossing_ps(fabric, self, channel, packet->size_code) + NV_WHEEL_SLOT_PS;
    plan_round(fabric, entry.device, NV_MAX(fabric->now_ps, NV_MIN(self->slot_end_ps, latest_ps)));
    return true;
}

void nv_input_queue_wake(nv_fabric *fabric, uint32_t channel)
{
    uint32_t device = fabric->switching->channels.items[channel].near.device;
    if (device != NV_NONE)
        plan_round(fabric, device, NV_MAX(fabric->now_ps, fabric->switching->switches[device]->slot_end_ps));
}

/* How far a round robin goes from its pointer to reach `port`. */
static uint32_t distance(const input_switch *self, uint32_t pointer, uint32_t port)
{
    return port >= pointer ? port - pointer : port + self->port_count - pointer;
}

static int64_t head_since_ps(const nv_fabric *fabric, const input_port *input, uint32_t queue)
{
    return fabric->switching->packets.items[input->queues.items[queue].head].packet.at_ps;
}

/* Each free output grants the most urgent class, then the next input in turn, then that input's oldest. An
 * output whose channel is out of credit or service takes one packet, and then no more. */
static void request(nv_fabric *fabric, input_switch *self, uint32_t port)
{
    const input_port *input = &self->inputs[port];
    for (uint32_t i = 0; i < input->queues.count; i++) {
        const packet_queue *queue = &input->queues.items[i];
        output_port *output = &self->outputs[queue->output];
        if (output->free_ps > fabric->now_ps || fabric->ports.items[queue->out_channel].queue.count > 0)
            continue;
        double rank = nv_priority_rank(fabric, queue->out_channel);
        bool wins = output->granted == NV_NONE || rank < output->rank;
        if (!wins && rank == output->rank)
            wins = output->granted == port
                       ? head_since_ps(fabric, input, i) < head_since_ps(fabric, input, output->queue)
                       : distance(self, output->pointer, port) <
                             distance(self, output->pointer, output->granted);
        if (wins) {
            output->granted = port;
            output->queue = i;
            output->rank = rank;
        }
    }
}

static void cross(nv_fabric *fabric, input_switch *self, input_port *input, output_port *output)
{
    nv_switching *switching = fabric->switching;
    packet_queue *queue = &input->queues.items[output->queue];
    nv_waiting_packet head = switching->packets.items[queue->head];
    NV_POOL_RELEASE(switching->packets, queue->head);
    input->free_ps = fabric->now_ps + crossing_ps(fabric, self, queue->in_channel, head.packet.size_code);
    output->free_ps = fabric->now_ps + crossing_ps(fabric, self, head.hop.channel, head.packet.size_code);
    queue->head = head.next;
    if (head.next == NV_NONE)
        *queue = input->queues.items[--input->queues.count];
    else
        note_head(switching, queue);
    switching->channels.items[head.hop.channel].waiting_bytes -= nv_size_bytes(head.packet.size_code);
    self->packet_count--;
    nv_crossbar_send(fabric, head.hop, &head.packet);
}

/* One round of request, grant and accept. Returns whether it matched any ports. Pointers move only in the
 * first, which is what spreads them apart. Inputs go round in the opposite direction to outputs. The matches
 * then settle into a rotation in which all ports pass over themselves at once; otherwise, as no port sends to
 * itself, one of eight is often left with only itself to match, which costs 5%. */
static bool iterate(nv_fabric *fabric, input_switch *self, bool is_first)
{
    for (uint32_t port = 0; port < self->port_count; port++)
        self->outputs[port].granted = self->inputs[port].accepted = NV_NONE;
    for (uint32_t port = 0; port < self->port_count; port++)
        if (self->inputs[port].free_ps <= fabric->now_ps)
            request(fabric, self, port);
    for (uint32_t port = 0; port < self->port_count; port++) {
        if (self->outputs[port].granted == NV_NONE)
            continue;
        input_port *input = &self->inputs[self->outputs[port].granted];
        if (input->accepted == NV_NONE ||
            distance(self, port, input->pointer) < distance(self, input->accepted, input->pointer))
            input->accepted = port;
    }
    bool matched = false;
    for (uint32_t port = 0; port < self->port_count; port++) {
        input_port *input = &self->inputs[port];
        if (input->accepted == NV_NONE)
            continue;
        if (is_first) {
            input->pointer = (input->accepted + self->port_count - 1) % self->port_count;
            self->outputs[input->accepted].pointer = (port + 1) % self->port_count;
        }
        cross(fabric, self, input, &self->outputs[input->accepted]);
        matched = true;
    }
    return matched;
}

void nv_input_queue_allocate(nv_fabric *fabric, uint32_t device)
{
    input_switch *self = fabric->switching->switches[device];
    if (self->round_ps != fabric->now_ps) /* an earlier round replaced this one */
        return;
    self->round_ps = 0; /* in the past, so that nothing is planned during this round */
    for (uint32_t i = 0; i < self->spec->islip_iterations && self->packet_count > 0; i++)
        if (!iterate(fabric, self, i == 0))
            break;

    int64_t next_ps = self->round_ps = NV_NEVER;
    for (uint32_t port = 0; port < self->port_count; port++) {
        if (self->inputs[port].free_ps > fabric->now_ps)
            next_ps = NV_MIN(next_ps, self->inputs[port].free_ps);
        if (self->outputs[port].free_ps > fabric->now_ps)
            next_ps = NV_MIN(next_ps, self->outputs[port].free_ps);
    }
    self->slot_end_ps = next_ps == NV_NEVER ? fabric->now_ps : next_ps;
    plan_round(fabric, device, next_ps);
}
