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

static void handle_batch(nv_fabric *fabric)
{
    nv_event *event = fabric->wheel.next;
    const nv_event *end = fabric->wheel.end;
    nv_prefetch_batch(fabric, event, end);
    while (event != end) {
        if (nv_event_kind_of(event) == NV_EVENT_PACKET) {
            nv_crossbar_forward(fabric, event++);
            continue;
        }
        handle(fabric, event++);
        if (fabric->pausing)
            break;
    }
    fabric->network.events += (uint64_t)(event - fabric->wheel.next);
    fabric->wheel.next = event;
}

nv_pause nv_scheduler_run(nv_network *network, int64_t until_ps, nv_error *error)
{
    nv_fabric *fabric = (nv_fabric *)network;
    fabric->until_ps = until_ps - fabric->skipped_ps;
    while (!fabric->pausing && nv_wheel_advance(&fabric->wheel, fabric->until_ps))
        handle_batch(fabric);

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
