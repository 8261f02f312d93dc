/* Implements nv_network with flows: moves the clock from one flow's end or notice to the next. */
#include "network/flow/flow.h"

#include "network/flow/transfers.h"

#include <math.h>

enum {
    STALLS_SHOWN = 4,
    /* SimGrid shares out the links afresh whenever a flow starts or ends, in a time that grows with the
     * flows. So where many flows keep doing so at different moments, those moments are gathered into windows.
     */
    FEW_FLOWS = 48,
    WINDOWS_PER_FLOW = 40, /* in the time that a typical flow lasts */
    SPARE_WAITS = 16,      /* that may come closer together than a window before windows are used */
};

typedef struct {
    nv_transfers transfers; /* first, so that it converts to its nv_network */
    int64_t clock_ps;       /* the clock that notices wait on: it leaves out skipped time */
    int64_t skipped_ps;
    int64_t model_ps; /* how far flows have moved: ahead of `clock_ps` while notices catch up */
    int64_t until_ps;
    int64_t marked_ps;      /* `clock_ps` at the mark; negative if links have changed since */
    int64_t windows_end_ps; /* what `clock_ps` would be if each recent wait had taken a whole window */
    bool stopped;
} flow_network;

static flow_network *own(nv_network *network)
{
    return (flow_network *)network;
}

static int64_t now_ps(const flow_network *self)
{
    return self->clock_ps + self->skipped_ps;
}

static void set_timer(nv_network *network, int64_t delay_ps, uint64_t tag)
{
    flow_network *self = own(network);
    NV_HEAP_PUSH(self->transfers.notices, self->clock_ps + delay_ps, (nv_due_notice){NV_NOTICE_TIMER, tag});
}

static void stop(nv_network *network)
{
    own(network)->stopped = true;
}

static void mark(nv_network *network)
{
    own(network)->marked_ps = own(network)->clock_ps;
    nv_flow_links_mark(&own(network)->transfers.links);
}

static uint64_t skip(nv_network *network, uint64_t repeats)
{
    flow_network *self = own(network);
    int64_t period_ps = self->clock_ps - self->marked_ps;
    int64_t room_ps = self->until_ps - self->skipped_ps - NV_MAX(self->clock_ps, self->model_ps);
    if (self->marked_ps < 0 || period_ps == 0 || room_ps <= 0)
        return 0;

    repeats = NV_MIN(repeats, (uint64_t)(room_ps / period_ps));
    self->skipped_ps += (int64_t)repeats * period_ps;
    nv_flow_links_repeat(&self->transfers.links, repeats);
    return repeats;
}

static void give_notices_until(flow_network *self, int64_t end_ps)
{
    while (!self->stopped && NV_HEAP_LEAST_KEY(self->transfers.notices) <= end_ps) {
        self->clock_ps = NV_MAX(self->clock_ps, NV_HEAP_LEAST_KEY(self->transfers.notices));
        nv_due_notice due = NV_HEAP_POP(self->transfers.notices);
        self->transfers.network.events++;
        self->transfers.network.listener.notify(self->transfers.network.listener.self, due.notice, due.tag,
                                                now_ps(self));
    }
}

/* 0 if the next wait is to be exact. */
static int64_t choose_window_ps(flow_network *self)
{
    int64_t window_ps = nv_round_ps(self->transfers.typical_flow_ps / WINDOWS_PER_FLOW);
    if (NV_POOL_IN_USE(self->transfers.flows) <= FEW_FLOWS || self->until_ps - now_ps(self) < 4 * window_ps)
        return 0;
    bool rushed = self->windows_end_ps - self->clock_ps > SPARE_WAITS * window_ps;
    self->windows_end_ps = NV_MIN(NV_MAX(self->windows_end_ps, self->clock_ps) + window_ps,
                                  self->clock_ps + (SPARE_WAITS + 2) * window_ps);
    return rushed ? window_ps : 0;
}

/* Moves on until flows finish, or by `limit_ps`. Within a window, flows end a little early and start a little
 * late, which about cancel. */
static void advance(flow_network *self, int64_t limit_ps)
{
    if (NV_POOL_IN_USE(self->transfers.flows) == 0) {
        self->clock_ps += limit_ps;
        return;
    }
    int64_t window_ps = choose_window_ps(self);
    limit_ps = NV_MAX(limit_ps, window_ps);
    nv_flow_model_set_window(self->transfers.model, (double)window_ps / NV_SECOND);
    nv_flow_completions completions = nv_flow_model_wait(self->transfers.model, (double)limit_ps / NV_SECOND);
    int64_t waited_ps =
        completions.finished_count > 0 ? nv_round_ps(completions.waited_s * NV_SECOND) : limit_ps;
    int64_t end_ps = self->clock_ps + NV_MIN(waited_ps, limit_ps);
    self->transfers.network.events += completions.finished_count;
    for (uint32_t i = 0; i < completions.finished_count; i++)
        nv_transfers_finish(&self->transfers, completions.finished[i], end_ps);
    self->model_ps = end_ps;
    give_notices_until(self, end_ps);
    self->clock_ps = self->stopped ? self->clock_ps : end_ps;
}

static nv_pause_reason run_flows(flow_network *self, nv_error *error)
{
    nv_transfers *transfers = &self->transfers;
    for (;;) {
        give_notices_until(self, self->clock_ps);
        if (self->stopped)
            return NV_PAUSE_STOPPED;
        if (!nv_transfers_launch(transfers, self->clock_ps, error))
            return NV_PAUSE_FAILED;
        int64_t notice_in_ps = NV_HEAP_LEAST_KEY(transfers->notices) - self->clock_ps;
        if (notice_in_ps <= 0)
            continue;
        if (transfers->notices.count == 0 && NV_POOL_IN_USE(transfers->flows) == 0)
            return NV_PAUSE_IDLE;
        if (now_ps(self) >= self->until_ps)
            return NV_PAUSE_HORIZON;
        advance(self, NV_MIN(notice_in_ps, self->until_ps - now_ps(self)));
    }
}

static nv_pause run(nv_network *network, int64_t until_ps, nv_error *error)
{
    flow_network *self = own(network);
    self->until_ps = until_ps;
    nv_pause_reason reason = run_flows(self, error);
    self->stopped = false;
    nv_flow_model_set_window(self->transfers.model, 0);
    nv_transfers_suspend(&self->transfers);
    return (nv_pause){.reason = reason, .at_ps = now_ps(self), .link = NV_NONE};
}

/* An actor acts at `moment_ps`, which is later than now only if the network was idle. */
static void catch_up(flow_network *self, int64_t moment_ps)
{
    self->clock_ps = NV_MAX(self->clock_ps, moment_ps - self->skipped_ps);
    self->marked_ps = -1;
}

static void set_link(nv_network *network, uint32_t link, const nv_link_condition *condition,
                     int64_t moment_ps)
{
    catch_up(own(network), moment_ps);
    nv_transfers_set_link(&own(network)->transfers, link, condition);
}

static bool reroute(nv_network *network, int64_t moment_ps, nv_error *error)
{
    catch_up(own(network), moment_ps);
    return nv_transfers_reroute(&own(network)->transfers, error);
}

static void read_counters(nv_network *network, uint32_t link, uint32_t direction, nv_link_counters *counters)
{
    nv_flow_links_read(&own(network)->transfers.links, link, direction, counters);
}

static bool audit(nv_network *network, nv_error *error)
{
    const nv_transfers *transfers = &own(network)->transfers;
    bool queued = transfers->ready.count + transfers->blocked.count > 0;
    /* Flows carry shares of messages, so the sums agree to within rounding. */
    if (!queued && fabs(transfers->carried_bytes - transfers->sent_bytes) <= 1e-6 * transfers->sent_bytes)
        return true;
    return nv_fail(error, NV_SYSTEM_ERROR, "flows carried %.0f of the %.0f bytes sent",
                   transfers->carried_bytes, transfers->sent_bytes);
}

static void describe_stall(nv_network *network, nv_text *text)
{
    const nv_transfers *transfers = &own(network)->transfers;
    const nv_flow_links *links = &transfers->links;
    for (uint32_t i = 0; i < NV_MIN(transfers->blocked.count, STALLS_SHOWN); i++) {
        const nv_flow_connection *connection = &transfers->connections.items[transfers->blocked.items[i]];
        uint32_t from = nv_place_first(links->topology, connection->request.from);
        uint32_t to = nv_place_first(links->topology, connection->request.to);
        nv_text_add(text, "data from %s to %s waits for ", nv_device_name(links->topology, from).text,
                    nv_device_name(links->topology, to).text);
        nv_link_name(
            links->topology,
            nv_flow_link_member(links, &links->all.items[nv_transfers_awaited_link(transfers, connection)]),
            text);
        nv_text_add(text, ", which is down\n");
    }
}

static void destroy(nv_network *network)
{
    nv_transfers_free(&own(network)->transfers);
    free(network);
}

nv_network *nv_flow_create(const nv_network_config *config)
{
    static const nv_network_ops ops = {
        .connect = nv_transfers_connect,
        .send = nv_transfers_send,
        .set_timer = set_timer,
        .stop = stop,
        .mark = mark,
        .skip = skip,
        .run = run,
        .set_link = set_link,
        .reroute = reroute,
        .read_counters = read_counters,
        .audit = audit,
        .describe_stall = describe_stall,
        .destroy = destroy,
    };
    flow_network *self = NV_NEW(flow_network, 1);
    self->marked_ps = -1;
    nv_transfers_init(&self->transfers, config);
    self->transfers.network.ops = &ops;
    return &self->transfers.network;
}
