/* Batches credit returns, and wakes the ports that wait for them. */
#include "network/packet/flow_control/credits.h"

#include "network/packet/prefetch.h"

enum {
    BATCHES = 5,             /* in a window, at least */
    UNBATCHED_RETURNS = 128, /* after a port has run short of credit */
};

/* Batches are as large as they can be without holding the link back, so a starved link has none. */
void nv_credits_size_batches(const nv_fabric *fabric, nv_output_port *port)
{
    double round_trip_bytes = (double)(port->latency_ps + port->credit_delay_ps) * port->rate_gbs / 1000;
    int64_t spare_bytes =
        port->window_bytes - (int64_t)round_trip_bytes - 3 * (int64_t)port->spec->max_payload_bytes;
    port->full_batch_bytes =
        fabric->trains
            ? 0
            : (uint32_t)NV_MAX(0, NV_MIN(NV_MIN(port->window_bytes / BATCHES, spare_bytes / 2), UINT32_MAX));
}

static void enter_return(nv_output_port *port, int64_t left_ps, int64_t size_bytes)
{
    nv_window_add_return(&port->credits, left_ps + port->return_delay_ps, size_bytes);
}

static void enter_deferred_returns(nv_fabric *fabric)
{
    nv_deferred_returns *deferred = &fabric->deferred;
    nv_output_port *ports = fabric->ports.items;
    for (uint32_t i = 0; i < deferred->count; i++)
        nv_prefetch(&ports[deferred->channels[i]], offsetof(nv_output_port, full_batch_bytes));
    for (uint32_t i = 0; i < deferred->count; i++)
        __builtin_prefetch(nv_window_last(&ports[deferred->channels[i]].credits));
    for (uint32_t i = 0; i < deferred->count; i++)
        enter_return(&ports[deferred->channels[i]], deferred->returns[i].at_ps,
                     deferred->returns[i].size_bytes);
    deferred->count = 0;
}

static void defer_return(nv_fabric *fabric, uint32_t channel, int64_t left_ps, int64_t size_bytes)
{
    nv_deferred_returns *deferred = &fabric->deferred;
    deferred->channels[deferred->count] = channel;
    deferred->returns[deferred->count++] = (nv_credit_return){left_ps, size_bytes};
    if (deferred->count == NV_DEFERRED_RETURNS)
        enter_deferred_returns(fabric);
}

/* With a limit to its batches, a port has no queue and is not short of credit. */
static bool may_defer(const nv_fabric *fabric, uint32_t channel)
{
    return nv_outgrows_cache(fabric) && fabric->batches.items[channel].limit_bytes > 0;
}

/* Call before reading the returns in a port's window. */
static void catch_up(nv_fabric *fabric, uint32_t channel)
{
    if (!may_defer(fabric, channel))
        return;
    uint32_t matches = 0; /* unused entries count too: that does no harm, and the loop is vectorised */
    for (uint32_t i = 0; i < NV_DEFERRED_RETURNS; i++)
        matches += fabric->deferred.channels[i] == channel;
    if (matches > 0)
        enter_deferred_returns(fabric);
}

static int64_t gathered_bytes(const nv_credit_batch *batch)
{
    return batch->limit_bytes - batch->room_bytes;
}

static nv_credit_batch empty_batch(uint32_t limit_bytes)
{
    return (nv_credit_batch){.limit_bytes = limit_bytes, .room_bytes = limit_bytes};
}

static void close_batch(nv_output_port *port, nv_credit_batch *batch, uint32_t more_bytes)
{
    if (gathered_bytes(batch) + more_bytes > 0)
        enter_return(port, batch->left_ps, gathered_bytes(batch) + more_bytes);
    port->unbatched_returns -= port->unbatched_returns > 0;
    bool unbatched = port->unbatched_returns > 0 || port->queue.count > 0;
    *batch = empty_batch(unbatched ? 0 : port->full_batch_bytes);
}

static void wake_waiting_packets(nv_fabric *fabric, uint32_t channel)
{
    nv_output_port *port = &fabric->ports.items[channel];
    if (port->queue.count == 0 || !nv_link_carries(port->service))
        return;
    int64_t next_ps = NV_MAX(nv_window_next_ps(&port->credits), fabric->now_ps);
    if (next_ps < port->wake_ps) {
        port->wake_ps = next_ps;
        nv_schedule(fabric, next_ps, NV_EVENT_CREDITS, channel);
    }
}

void nv_credits_flush_batch(nv_fabric *fabric, uint32_t channel)
{
    catch_up(fabric, channel);
    close_batch(&fabric->ports.items[channel], &fabric->batches.items[channel], 0);
    wake_waiting_packets(fabric, channel);
}

void nv_credits_overflow_batch(nv_fabric *fabric, uint32_t channel, uint32_t size_bytes)
{
    nv_credit_batch *batch = &fabric->batches.items[channel];
    if (may_defer(fabric, channel)) {
        defer_return(fabric, channel, batch->left_ps, gathered_bytes(batch) + size_bytes);
        *batch = empty_batch(batch->limit_bytes);
        return;
    }
    close_batch(&fabric->ports.items[channel], batch, size_bytes);
    wake_waiting_packets(fabric, channel);
}

void nv_credits_return_unbatched(nv_fabric *fabric, uint32_t channel, uint32_t size_bytes, int64_t left_ps)
{
    if (may_defer(fabric, channel)) {
        defer_return(fabric, channel, left_ps, size_bytes);
        return;
    }
    enter_return(&fabric->ports.items[channel], left_ps, size_bytes);
    wake_waiting_packets(fabric, channel);
}

/* A train, or a packet that this link carries as several, may start once its first packet has credit. With
 * all credits home anything may, so that a packet larger than the buffer cannot block for ever. */
static bool suffice(const nv_fabric *fabric, const nv_output_port *port)
{
    int64_t left_bytes = port->window_bytes + port->credits.balance_bytes;
    if (fabric->trains)
        return left_bytes > 0;
    return left_bytes * (int64_t)port->cost.framing.packets >= port->cost.credit_bytes ||
           port->credits.balance_bytes == 0;
}

bool nv_credits_suffice(nv_fabric *fabric, uint32_t channel, int64_t by_ps)
{
    nv_output_port *port = &fabric->ports.items[channel];
    catch_up(fabric, channel);
    nv_window_collect(&port->credits, by_ps);
    if (suffice(fabric, port))
        return true;
    if (fabric->trains) /* their credits are never batched */
        return false;
    port->unbatched_returns = UNBATCHED_RETURNS;
    close_batch(port, &fabric->batches.items[channel], 0);
    nv_window_collect(&port->credits, by_ps);
    return suffice(fabric, port);
}

int64_t nv_credits_held(nv_fabric *fabric, uint32_t channel)
{
    catch_up(fabric, channel);
    return nv_window_owed_bytes(&fabric->ports.items[channel].credits) -
           gathered_bytes(&fabric->batches.items[channel]);
}
