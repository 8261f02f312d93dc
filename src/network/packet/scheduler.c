/* Takes events off the wheel and hands each to its part, until an actor is due or the run is paused. */
#include "network/packet/crossbar.h"

#include "base/limits.h"
#include "network/packet/link.h"
#include "network/packet/operations.h"
#include "network/packet/prefetch.h"
#include "network/packet/source.h"
#include "network/packet/switching/switching.h"

int64_t nv_fabric_beyond_clock(nv_fabric *fabric)
{
    nv_fail(&fabric->failure, NV_BAD_INPUT,
            "the run would last over %d days of simulated time; check the rates and sizes", NV_MAX_RUN_DAYS);
    fabric->pausing = true;
    return fabric->now_ps;
}

static void slow_down(nv_fabric *fabric, uint32_t index, uint32_t marking_channel)
{
    nv_packet_connection *connection = &fabric->connections.items[index];
    nv_dcqcn_cut(&connection->dcqcn, &fabric->ports.items[marking_channel].spec->ecn, connection->path_gbs,
                 fabric->now_ps);
}

static void handle(nv_fabric *fabric, const nv_event *event)
{
    uint32_t index = nv_event_index(event);
    fabric->now_ps = event->at_ps;
    switch (nv_event_kind_of(event)) {
    case NV_EVENT_TURN:
        if (fabric->sources.items[index].turn_ps == event->at_ps) /* otherwise an earlier turn replaced it */
            nv_source_take_turn(fabric, index);
        break;
    case NV_EVENT_PACING:
        nv_source_resume(fabric, index);
        break;
    case NV_EVENT_CREDITS:
        if (fabric->ports.items[index].wake_ps == event->at_ps)
            nv_output_queue_resume(fabric, index);
        break;
    case NV_EVENT_ALLOCATE:
        nv_input_queue_allocate(fabric, index);
        break;
    case NV_EVENT_RETRY_LIMIT:
        nv_link_reach_retry_limit(fabric, index, event->epoch);
        break;
    case NV_EVENT_CONGESTION:
        slow_down(fabric, index, event->marking_channel);
        break;
    case NV_EVENT_SENT:
        nv_fabric_notify(fabric, NV_NOTICE_SENT, event->tag);
        break;
    case NV_EVENT_DELIVERED:
        nv_connection_announce(fabric, event->message);
        break;
    case NV_EVENT_TIMER:
        nv_fabric_notify(fabric, NV_NOTICE_TIMER, event->tag);
        break;
    default:
        nv_crossbar_receive_at_risk(fabric, event);
    }
}

/* Another link than the one foreseen has its turn, since an earlier packet passed one over. */
static __attribute__((noinline)) void forward_unforeseen(nv_fabric *fabric, const nv_packet *packet,
                                                         nv_arbiter *arbiter)
{
    nv_crossbar_forward(fabric, packet);
    arbiter->foreseen_cursor = arbiter->cursor;
}

static inline __attribute__((always_inline)) void forward_foreseen(nv_fabric *fabric, const nv_packet *packet,
                                                                   const nv_foreseen_hop *foreseen)
{
    nv_arbiter *arbiter = &fabric->arbiters.items[foreseen->arbiter];
    if (__builtin_expect(arbiter->cursor == foreseen->cursor, 1))
        nv_crossbar_forward_by(fabric, packet, arbiter, foreseen->hop);
    else
        forward_unforeseen(fabric, packet, arbiter);
}

/* `foreseen` has an entry for each packet of the batch, or is NULL. Each caller gets a loop of its own. */
static inline __attribute__((always_inline)) void handle_batch(nv_fabric *fabric,
                                                               const nv_foreseen_hop *foreseen, bool trains)
{
    const nv_event *event = fabric->wheel.next;
    const nv_event *end = fabric->wheel.end;
    for (uint32_t packets = 0; event != end;) {
        if (nv_event_kind_of(event) != NV_EVENT_PACKET) {
            handle(fabric, event++);
            if (fabric->pausing)
                break;
        } else if (trains) {
            nv_crossbar_forward_slowly(fabric, event++); /* they have no fast path */
        } else if (foreseen) {
            forward_foreseen(fabric, event++, &foreseen[packets++]);
        } else {
            nv_crossbar_forward(fabric, event++);
        }
    }
    fabric->network.events += (uint64_t)(event - fabric->wheel.next);
    fabric->wheel.next = event;
}

static __attribute__((noinline)) void handle_batch_with_foresight(nv_fabric *fabric)
{
    nv_foreseen_hop foreseen[NV_BATCH_EVENTS];
    nv_prefetch_packets(fabric, foreseen);
    handle_batch(fabric, foreseen, false);
}

static __attribute__((noinline)) void handle_batch_of_trains(nv_fabric *fabric)
{
    nv_prefetch_batch(fabric);
    handle_batch(fabric, NULL, true);
}

nv_pause nv_scheduler_run(nv_network *network, int64_t until_ps, nv_error *error)
{
    nv_fabric *fabric = (nv_fabric *)network;
    fabric->until_ps = until_ps - fabric->skipped_ps;
    while (!fabric->pausing && nv_wheel_advance(&fabric->wheel, fabric->until_ps)) {
        if (fabric->trains) {
            handle_batch_of_trains(fabric);
        } else if (nv_outgrows_cache(fabric)) {
            handle_batch_with_foresight(fabric);
        } else {
            nv_prefetch_batch(fabric);
            handle_batch(fabric, NULL, false);
        }
    }

    nv_pause pause = fabric->pause;
    if (fabric->failure.status != NV_OK) {
        pause.reason = NV_PAUSE_FAILED;
        *error = fabric->failure;
    } else if (!fabric->pausing && nv_wheel_is_empty(&fabric->wheel)) {
        pause.reason = NV_PAUSE_IDLE;
    } else if (!fabric->pausing) {
        pause.reason = NV_PAUSE_HORIZON;
        fabric->now_ps = fabric->until_ps;
    }
    fabric->pausing = fabric->failure.status != NV_OK;
    pause.at_ps = fabric->paused_ps =
        NV_MIN(NV_MAX(fabric->now_ps + fabric->skipped_ps, fabric->paused_ps), until_ps);
    return pause;
}
