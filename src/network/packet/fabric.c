/* Creates the packet scheduler, and maps the operations of nv_network onto its parts. */
#include "network/packet/fabric.h"

#include "network/packet/doubt.h"
#include "network/packet/grain.h"
#include "network/packet/link.h"
#include "network/packet/operations.h"
#include "network/packet/port/output_queue.h"
#include "network/packet/queues.h"
#include "network/packet/source.h"
#include "network/packet/switching/switching.h"

static bool open_connection(nv_network *network, const nv_path_request *request, nv_engine engine,
                            uint32_t *connection, nv_error *error)
{
    nv_fabric *fabric = (nv_fabric *)network;
    *connection = fabric->connections.count;
    NV_PUSH(
        fabric->connections,
        (nv_packet_connection){.engine = engine, .first = NV_NONE, .sending = NV_NONE, .request = *request});
    if (nv_connection_route(fabric, *connection, error))
        return true;
    fabric->connections.count--;
    return false;
}

static void set_timer(nv_network *network, int64_t delay_ps, uint64_t tag)
{
    nv_fabric *fabric = (nv_fabric *)network;
    nv_schedule(fabric, fabric->now_ps + delay_ps, NV_EVENT_TIMER, 0)->tag = tag;
}

static void stop(nv_network *network)
{
    nv_fabric *fabric = (nv_fabric *)network;
    fabric->pausing = true;
    fabric->pause = (nv_pause){.reason = NV_PAUSE_STOPPED};
}

static void note_change(nv_fabric *fabric, int64_t now_ps)
{
    fabric->changed_ps = fabric->now_ps = nv_fabric_time(fabric, now_ps - fabric->skipped_ps);
}

static void set_link(nv_network *network, uint32_t link, const nv_link_condition *condition, int64_t now_ps)
{
    note_change((nv_fabric *)network, now_ps);
    nv_link_change((nv_fabric *)network, link, condition);
}

static bool reroute(nv_network *network, int64_t now_ps, nv_error *error)
{
    nv_fabric *fabric = (nv_fabric *)network;
    note_change(fabric, now_ps);
    nv_routes_forget(&fabric->routes);
    for (uint32_t connection = 0; connection < fabric->connections.count; connection++)
        if (!nv_connection_route(fabric, connection, error))
            return false;
    nv_source_requeue_all(fabric);
    for (uint32_t channel = 0; channel < fabric->ports.count; channel++)
        if (fabric->ports.items[channel].service == NV_LINK_ISOLATED)
            nv_output_queue_flush(fabric, channel);
    return true;
}

static void destroy(nv_network *network)
{
    nv_fabric *fabric = (nv_fabric *)network;
    for (uint32_t channel = 0; channel < fabric->ports.count; channel++) {
        free(fabric->ports.items[channel].credits.returns);
        free(fabric->ports.items[channel].queue.items);
        nv_arq_free(&fabric->ports.items[channel].arq);
    }
    for (uint32_t i = 0; i < fabric->sources.count; i++)
        free(fabric->sources.items[i].credits.returns);
    nv_error_models_free(&fabric->error_models);
    free(fabric->fast_paths.items);
    free(fabric->batches.items);
    free(fabric->ports.items);
    free(fabric->forwarding.items);
    free(fabric->arbiters.items);
    free(fabric->sources.items);
    free(fabric->connections.items);
    NV_POOL_FREE(fabric->messages);
    nv_link_conditions_free(&fabric->conditions);
    nv_switching_free(fabric);
    nv_wheel_free(&fabric->wheel);
    nv_routes_free(&fabric->routes);
    if (fabric->owns_bundling)
        nv_bundling_free(&fabric->bundling);
    free(fabric);
}

static const nv_network_ops OPS = {
    .connect = open_connection,
    .send = nv_connection_send,
    .set_timer = set_timer,
    .stop = stop,
    .read_queues = nv_queues_read,
    .expect = nv_grain_expect,
    .mark = nv_skip_mark,
    .skip = nv_skip_ahead,
    .begin_sample = nv_skip_begin_sample,
    .judge_sample = nv_skip_judge_sample,
    .repeat_sample = nv_skip_repeat_sample,
    .run = nv_scheduler_run,
    .set_link = set_link,
    .reroute = reroute,
    .read_counters = nv_link_read_counters,
    .audit = nv_audit_balance,
    .doubt = nv_doubt_estimate,
    .describe_stall = nv_audit_describe_stall,
    .destroy = destroy,
};

nv_network *nv_fabric_create(const nv_network_config *config)
{
    nv_fabric *fabric = NV_NEW(nv_fabric, 1);
    fabric->network.ops = &OPS;
    fabric->topology = nv_paths_topology(config->paths);
    fabric->conditions = nv_link_conditions_copy(config->conditions);
    fabric->seed = config->seed;
    fabric->ecn_random = nv_random_stream(config->seed, "ecn", 0);
    fabric->trains = config->fidelity != NV_FIDELITY_PACKET;
    fabric->load = config->load;
    fabric->grain = (nv_grain){.fine = config->fine, .load = config->load, .load_changed = true};
    nv_link_flag_unreliable(fabric);
    fabric->owns_bundling = !config->bundling || !fabric->trains;
    fabric->bundling =
        fabric->owns_bundling ? nv_bundle_links(&fabric->conditions, fabric->trains) : *config->bundling;
    fabric->routes = nv_routes_create(config->paths, &fabric->bundling, config->seed);
    nv_switching_create(fabric);
    return &fabric->network;
}
