/* Serves each source's connections in round robin, and cuts their messages into packets or trains. */
#include "network/packet/source.h"

#include "network/packet/crossbar.h"
#include "network/packet/grain.h"

#include <math.h>

static uint32_t source_of(const nv_fabric *fabric, const nv_packet_connection *connection)
{
    return fabric->routes.steps.items[connection->step].arbiter;
}

static void enqueue(nv_fabric *fabric, nv_source *source, uint32_t index)
{
    nv_packet_connection *connection = &fabric->connections.items[index];
    connection->state = NV_CONNECTION_READY;
    connection->next_ready = NV_NONE;
    if (source->first_ready == NV_NONE)
        source->first_ready = index;
    else
        fabric->connections.items[source->last_ready].next_ready = index;
    source->last_ready = index;
}

static bool has_credit(nv_source *source, int64_t by_ps)
{
    nv_window_collect(&source->credits, by_ps);
    return source->window_bytes + source->credits.balance_bytes >= 0;
}

/* The next turn is when the last is over or, without credit by then, when credits next return. */
static void plan_turn(nv_fabric *fabric, uint32_t index)
{
    nv_source *source = &fabric->sources.items[index];
    int64_t turn_ps = NV_MAX(source->free_ps, fabric->now_ps);
    if (source->first_ready == NV_NONE || source->turn_ps <= turn_ps)
        return;
    if (!has_credit(source, turn_ps))
        turn_ps = nv_window_next_ps(&source->credits);
    if (turn_ps < source->turn_ps)
        source->turn_ps = nv_schedule(fabric, turn_ps, NV_EVENT_TURN, index)->at_ps;
}

void nv_source_offer(nv_fabric *fabric, uint32_t connection)
{
    uint32_t source = source_of(fabric, &fabric->connections.items[connection]);
    enqueue(fabric, &fabric->sources.items[source], connection);
    plan_turn(fabric, source);
}

void nv_source_resume(nv_fabric *fabric, uint32_t connection)
{
    uint32_t index = source_of(fabric, &fabric->connections.items[connection]);
    nv_source *source = &fabric->sources.items[index];
    enqueue(fabric, source, connection);
    if (source->turn_ps == NV_NEVER && source->free_ps <= fabric->now_ps)
        nv_source_take_turn(fabric, index);
    else
        plan_turn(fabric, index);
}

void nv_source_requeue_all(nv_fabric *fabric)
{
    for (uint32_t source = 0; source < fabric->sources.count; source++)
        fabric->sources.items[source].first_ready = NV_NONE;
    for (uint32_t connection = 0; connection < fabric->connections.count; connection++)
        if (fabric->connections.items[connection].state == NV_CONNECTION_READY)
            nv_source_offer(fabric, connection);
}

void nv_source_packet_left(nv_fabric *fabric, const nv_packet *packet, int64_t left_ps, int64_t tail_ps)
{
    nv_message_state *message = &fabric->messages.items[packet->message];
    message->sent_ps = NV_MAX(message->sent_ps, tail_ps);
    message->at_source_bytes -= nv_size_bytes(packet->size_code);
    if (message->tell_sent && message->at_source_bytes == 0) {
        message->tell_sent = false;
        nv_schedule(fabric, message->sent_ps, NV_EVENT_SENT, 0)->tag = message->tag;
    }
    nv_source *source = &fabric->sources.items[nv_event_index(packet)];
    nv_window_add_return(&source->credits, left_ps, packet->credit_bytes);
    plan_turn(fabric, nv_event_index(packet));
}

static void measure_source(nv_fabric *fabric, nv_source *source, const nv_route_step *step)
{
    source->rate_gbs = 0;
    source->window_bytes = 0;
    for (uint32_t i = 0; i < step->hop_count; i++) {
        const nv_output_port *port = nv_port_of_hop(fabric, step, i);
        /* A link that may change counts at full width, so that the source keeps up with it after a repair. */
        uint32_t lanes = port->may_fail ? port->spec->lanes : 0;
        source->rate_gbs += fmax(port->rate_gbs, nv_link_gbs(port->spec, lanes)) * port->width;
        source->window_bytes += port->window_bytes;
    }
}

/* One connection's turn. */
typedef struct {
    uint32_t source;
    nv_packet_connection *connection;
    const nv_route_step *step;
    nv_message_state *message;
    double pace_ps_per_byte;
} source_turn;

static void send_through_crossbar(nv_fabric *fabric, const source_turn *turn, uint64_t size_bytes)
{
    nv_packet_connection *connection = turn->connection;
    nv_source *source = &fabric->sources.items[turn->source];
    turn->message->unsent_bytes -= size_bytes;
    connection->due_ps =
        NV_MIN(connection->due_ps + (double)size_bytes * turn->pace_ps_per_byte, (double)NV_NEVER);
    nv_packet packet = {.at_ps = fabric->now_ps,
                        .subject = nv_subject(NV_EVENT_NEW_PACKET, turn->source),
                        .step = connection->step};
    packet.message = connection->sending;
    packet.size_code = nv_size_code(size_bytes, connection->engine);
    packet.credit_bytes = (uint32_t)NV_MIN((double)size_bytes * connection->wire_bytes_per_byte, UINT32_MAX);
    packet.tail_lag_ps = (float)NV_MAX(0, connection->due_ps - (double)fabric->now_ps);
    source->credits.balance_bytes -= packet.credit_bytes;
    nv_crossbar_place(fabric, &packet, source->rate_gbs);
}

/* The common case, kept in registers: up to `packets` full ones, for as long as the fast paths admit them.
 * Returns their bytes. */
static __attribute__((noinline)) uint64_t send_on_fast_paths(nv_fabric *fabric, const source_turn *turn,
                                                             uint32_t packets)
{
    nv_packet_connection *connection = turn->connection;
    const uint32_t *channels = nv_channel_lists(&fabric->routes) + turn->step->channels;
    const uint32_t *next_steps = fabric->routes.next_steps.items + turn->step->next_steps;
    const uint32_t size_code = nv_size_code(connection->packet_bytes, connection->engine);
    const uint32_t message = connection->sending;
    const int64_t now_ps = fabric->now_ps;
    const double packet_pace_ps = connection->packet_bytes * turn->pace_ps_per_byte;
    nv_arbiter arbiter = fabric->arbiters.items[turn->source];
    double due_ps = connection->due_ps;
    int64_t left_ps = 0;
    uint32_t sent = 0;
    for (; sent < packets; sent++) {
        nv_hop hop = {channels[arbiter.cursor], next_steps[arbiter.cursor]};
        const nv_fast_path *fast = &fabric->fast_paths.items[hop.channel];
        int64_t start_ps = nv_channel_start_ps(fabric, hop.channel, now_ps);
        if (!nv_fast_path_admits(fast, size_code) || !nv_arbiter_accepts(&arbiter, fast, now_ps, start_ps))
            break;
        nv_arbiter_advance(&arbiter, start_ps);
        due_ps += packet_pace_ps;
        int64_t end_ps = nv_fast_path_send(fabric, hop, message, start_ps, (int64_t)due_ps);
        left_ps = NV_MAX(left_ps, end_ps);
    }
    if (sent == 0)
        return 0;
    uint64_t size_bytes = (uint64_t)sent * connection->packet_bytes;
    int64_t credit_bytes = (int64_t)((double)size_bytes * connection->wire_bytes_per_byte);
    nv_window *credits = &fabric->sources.items[turn->source].credits;
    credits->balance_bytes -= credit_bytes;
    nv_window_add_return(credits, left_ps, credit_bytes);
    fabric->arbiters.items[turn->source] = arbiter;
    connection->due_ps = due_ps;
    turn->message->sent_ps = NV_MAX(turn->message->sent_ps, left_ps);
    turn->message->unsent_bytes -= size_bytes;
    turn->message->at_source_bytes -= size_bytes;
    return size_bytes;
}

/* Returns the bytes sent. */
static uint64_t send_packets(nv_fabric *fabric, const source_turn *turn)
{
    uint32_t packet_bytes = turn->connection->packet_bytes;
    uint64_t turn_bytes = NV_MIN((uint64_t)turn->step->hop_count * packet_bytes, turn->message->unsent_bytes);
    /* A byte is held back from the fast paths so that a message's last packet goes through the crossbar,
     * where nv_source_packet_left sees the message end. */
    uint32_t held_bytes = turn_bytes == turn->message->unsent_bytes ? 1 : 0;
    for (uint64_t left_bytes = turn_bytes; left_bytes > 0;) {
        left_bytes -= send_on_fast_paths(fabric, turn, (uint32_t)(left_bytes - held_bytes) / packet_bytes);
        if (left_bytes > 0) {
            send_through_crossbar(fabric, turn, NV_MIN(left_bytes, packet_bytes));
            left_bytes -= NV_MIN(left_bytes, packet_bytes);
        }
    }
    return turn_bytes;
}

/* Returns the bytes sent. */
static uint64_t send_trains(nv_fabric *fabric, const source_turn *turn)
{
    double source_gbs = fabric->sources.items[turn->source].rate_gbs;
    uint64_t turn_bytes =
        NV_MIN(nv_grain_train_bytes(fabric, turn->connection, source_gbs), turn->message->unsent_bytes);
    uint64_t train_bytes = turn_bytes;
    /* The crossbar spreads a train over the step's hops. Cutting it for one path as well makes its parts
     * short and unequal, which only doubles the events of trains that are fine already. */
    double paths_gbs = turn->connection->path_gbs * (nv_grain_is_fine(fabric) ? turn->step->hop_count : 1);
    if (paths_gbs < source_gbs / 2)
        train_bytes = nv_grain_train_bytes(fabric, turn->connection, 2 * paths_gbs);
    for (uint64_t left_bytes = turn_bytes; left_bytes > 0; left_bytes -= NV_MIN(left_bytes, train_bytes))
        send_through_crossbar(fabric, turn, NV_MIN(left_bytes, train_bytes));
    return turn_bytes;
}

static void serve(nv_fabric *fabric, uint32_t index, nv_packet_connection *connection)
{
    nv_source *source = &fabric->sources.items[index];
    source_turn turn = {.source = index,
                        .connection = connection,
                        .step = &fabric->routes.steps.items[connection->step],
                        .message = &fabric->messages.items[connection->sending]};
    if (source->rate_gbs == 0)
        measure_source(fabric, source, turn.step);
    turn.pace_ps_per_byte = turn.message->pace_ps_per_byte;
    double allowed_gbs =
        connection->dcqcn.rate_gbs > 0 ? nv_dcqcn_rate_gbs(&connection->dcqcn, fabric->now_ps) : 0;
    if (allowed_gbs > 0)
        turn.pace_ps_per_byte = fmax(turn.pace_ps_per_byte, 1000 / allowed_gbs);

    /* While it waits for turns, a sender can fill the source's buffer but no more. */
    double ahead_ps = (double)source->window_bytes * turn.pace_ps_per_byte;
    connection->due_ps = NV_MAX(connection->due_ps,
                                NV_MAX((double)turn.message->offered_ps, (double)fabric->now_ps - ahead_ps));
    double sent_bytes = (double)(fabric->trains ? send_trains(fabric, &turn) : send_packets(fabric, &turn));
    source->free_ps =
        fabric->now_ps + nv_transfer_ps(sent_bytes * connection->wire_bytes_per_byte, source->rate_gbs);
}

/* Takes the first connection off the queue, to rejoin it at once, later or not at all. */
static void rotate(nv_fabric *fabric, nv_source *source, int64_t next_turn_ps)
{
    uint32_t index = source->first_ready;
    nv_packet_connection *connection = &fabric->connections.items[index];
    source->first_ready = connection->next_ready;
    while (connection->sending != NV_NONE && fabric->messages.items[connection->sending].unsent_bytes == 0)
        connection->sending = fabric->messages.items[connection->sending].next;
    if (connection->sending == NV_NONE) {
        connection->state = NV_CONNECTION_IDLE;
    } else if ((int64_t)connection->due_ps > next_turn_ps) {
        connection->state = NV_CONNECTION_PACED;
        nv_schedule(fabric, (int64_t)connection->due_ps, NV_EVENT_PACING, index);
    } else {
        enqueue(fabric, source, index);
    }
}

void nv_source_take_turn(nv_fabric *fabric, uint32_t index)
{
    nv_source *source = &fabric->sources.items[index];
    source->turn_ps = 0; /* in the past, so that plan_turn schedules nothing during this turn */
    while (source->first_ready != NV_NONE &&
           (int64_t)fabric->connections.items[source->first_ready].due_ps > fabric->now_ps)
        rotate(fabric, source, fabric->now_ps);
    if (source->first_ready != NV_NONE && has_credit(source, fabric->now_ps)) {
        serve(fabric, index, &fabric->connections.items[source->first_ready]);
        rotate(fabric, source, source->free_ps);
    }
    source->turn_ps = NV_NEVER;
    plan_turn(fabric, index);
}
