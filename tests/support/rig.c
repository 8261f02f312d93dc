/* Builds small machines by hand, and drives the packet scheduler on them without actors. */
#include "support/rig.h"

#include "support/suite.h"

rig *rig_create(void)
{
    rig *bench = NV_NEW(rig, 1);
    bench->link = (nv_link_spec){.lanes = 2,
                                 .lane_gbps = 100,
                                 .reverse_share = 1,
                                 .flit_bytes = 16,
                                 .max_payload_bytes = 256,
                                 .overhead_bytes = 16,
                                 .sm_payload_bytes = 128,
                                 .sm_overhead_bytes = 32,
                                 .request_bytes = 16,
                                 .delay_ps = 100 * NV_NS,
                                 .fec_interleave = 1,
                                 .buffer_bytes = 16384,
                                 .virtual_channels = 8,
                                 .arq = true,
                                 .replay_bytes = 16384,
                                 .ack_timeout_ps = NV_US,
                                 .retry_limit = 16};
    bench->gpu = (nv_device_spec){.kind = NV_DEVICE_GPU, .latency_ps = 250 * NV_NS};
    bench->crossbar = (nv_device_spec){.kind = NV_DEVICE_NVSWITCH, .latency_ps = 150 * NV_NS};
    bench->topology = (nv_topology){.name = "rig",
                                    .gpus = NV_NEW(uint32_t, RIG_DEVICES),
                                    .node_count = 1,
                                    .gpudirect = {.shm = true, .p2p = NV_P2P_ON}};
    return bench;
}

static void stop_network(rig *bench)
{
    if (!bench->network)
        return;
    bench->network->ops->destroy(bench->network);
    nv_paths_free(bench->paths);
}

void rig_free(rig *bench)
{
    stop_network(bench);
    for (uint32_t i = 0; i < bench->topology.device_count; i++)
        free(bench->topology.parts.devices.items[i].stored_links);
    nv_parts_free(&bench->topology.parts);
    free(bench->topology.gpus);
    free(bench);
}

uint32_t rig_add(rig *bench, nv_device_kind kind)
{
    nv_topology *topology = &bench->topology;
    ck_assert_uint_lt(topology->device_count, RIG_DEVICES);
    uint32_t number = 0;
    for (uint32_t i = 0; i < topology->device_count; i++)
        number += nv_device_at(topology, i).kind == kind;
    if (kind == NV_DEVICE_GPU)
        topology->gpus[topology->gpu_count++] = topology->device_count;
    return nv_topology_add_device(
        topology, (nv_device){.label = nv_device_kind_name(kind),
                              .suffix = number,
                              .kind = kind,
                              .spec = nv_device_forwards(kind) ? &bench->crossbar : &bench->gpu,
                              .number = number,
                              .stored_links = NV_NEW(uint32_t, RIG_LINKS)});
}

uint32_t rig_join(rig *bench, uint32_t from, uint32_t to, uint32_t count)
{
    nv_topology *topology = &bench->topology;
    ck_assert_uint_le(topology->link_count + count, RIG_LINKS);
    for (uint32_t i = 0; i < count; i++) {
        nv_link link = {.ends = {from, to}, .spec = &bench->link};
        for (int end = 0; end < 2; end++) {
            nv_device *device = &topology->parts.devices.items[link.ends[end]];
            link.ports[end] = device->link_count;
            device->stored_links[device->link_count++] = topology->link_count;
            device->nvlink_count += bench->link.kind == NV_LINK_NVLINK;
        }
        bench->conditions[nv_topology_add_link(topology, link)] =
            (nv_link_condition){.service = NV_LINK_UP, .lanes = bench->link.lanes};
    }
    return topology->link_count - count;
}

rig *rig_star(uint32_t gpus, uint32_t links_each)
{
    rig *bench = rig_create();
    for (uint32_t gpu = 0; gpu < gpus; gpu++)
        rig_add(bench, NV_DEVICE_GPU);
    uint32_t hub = rig_add(bench, NV_DEVICE_NVSWITCH);
    for (uint32_t gpu = 0; gpu < gpus; gpu++)
        rig_join(bench, gpu, hub, links_each);
    return bench;
}

rig_flow *rig_send(rig *bench, uint32_t from, uint32_t to, uint64_t size_bytes)
{
    ck_assert_uint_lt(bench->flow_count, RIG_FLOWS);
    rig_flow *flow = &bench->flows[bench->flow_count];
    *flow = (rig_flow){.from = from,
                       .to = to,
                       .message = {.size_bytes = size_bytes, .tag = bench->flow_count++, .tell_sent = true}};
    return flow;
}

static void notify(void *self, nv_notice notice, uint64_t tag, int64_t now_ps)
{
    rig *bench = self;
    rig_flow *flow = &bench->flows[tag];
    if (notice == NV_NOTICE_TIMER) {
        bench->network->ops->send(bench->network, flow->connection, &flow->message);
    } else if (notice == NV_NOTICE_SENT) {
        ck_assert_int_eq(flow->sent_ps, 0);
        flow->sent_ps = now_ps;
    } else {
        ck_assert_int_gt(flow->sent_ps, 0);
        ck_assert_int_eq(flow->delivered_ps, 0);
        flow->delivered_ps = now_ps;
        if (++bench->delivered == bench->flow_count)
            bench->network->ops->stop(bench->network);
    }
}

void rig_start(rig *bench, nv_fidelity fidelity, uint64_t seed)
{
    stop_network(bench);
    bench->paths = nv_paths_create(&bench->topology);
    nv_link_conditions conditions = nv_link_conditions_create(&bench->topology);
    for (uint32_t link = 0; link < bench->topology.link_count; link++)
        *nv_own_condition(&conditions, link) = bench->conditions[link];
    nv_network_config config = {
        .paths = bench->paths, .conditions = &conditions, .fidelity = fidelity, .seed = seed};
    for (uint32_t link = 0; link < bench->topology.link_count; link++)
        nv_paths_set_usable(bench->paths, link, bench->conditions[link].service != NV_LINK_ISOLATED);
    for (const rig_flow *flow = bench->flows; flow < bench->flows + bench->flow_count; flow++) {
        nv_path_request request = nv_path_between(flow->from, flow->to);
        nv_path path;
        ck_assert_msg(nv_paths_find(bench->paths, &request, &path, &bench->error), "%s",
                      bench->error.message);
        config.load.message_hops += path.hops;
        config.load.byte_hops += path.hops * (double)flow->message.size_bytes;
    }
    nv_network *network = bench->network = nv_network_create(&config);
    nv_link_conditions_free(&conditions);
    network->listener = (nv_listener){notify, bench};
    bench->delivered = 0;
    for (rig_flow *flow = bench->flows; flow < bench->flows + bench->flow_count; flow++) {
        nv_path_request request = nv_path_between(flow->from, flow->to);
        ck_assert_msg(
            network->ops->connect(network, &request, flow->engine, &flow->connection, &bench->error), "%s",
            bench->error.message);
        flow->sent_ps = flow->delivered_ps = 0;
        network->ops->set_timer(network, flow->start_ps, flow->message.tag);
    }
}

nv_pause rig_run_until(rig *bench, int64_t until_ps)
{
    return bench->network->ops->run(bench->network, until_ps, &bench->error);
}

int64_t rig_finish(rig *bench)
{
    ck_assert_int_eq(rig_run_until(bench, NV_NEVER).reason, NV_PAUSE_STOPPED);
    ck_assert_msg(bench->network->ops->audit(bench->network, &bench->error), "%s", bench->error.message);
    int64_t last_ps = 0;
    for (uint32_t flow = 0; flow < bench->flow_count; flow++)
        last_ps = NV_MAX(last_ps, bench->flows[flow].delivered_ps);
    return last_ps;
}

int64_t rig_run(rig *bench, nv_fidelity fidelity, uint64_t seed)
{
    rig_start(bench, fidelity, seed);
    return rig_finish(bench);
}

void rig_set_service(rig *bench, uint32_t link, nv_link_service service, int64_t now_ps)
{
    nv_link_condition condition = bench->conditions[link];
    condition.service = service;
    bench->network->ops->set_link(bench->network, link, &condition, now_ps);
    if (service != NV_LINK_ISOLATED && service != NV_LINK_DRAINING)
        return;
    nv_paths_set_usable(bench->paths, link, false);
    ck_assert_msg(bench->network->ops->reroute(bench->network, now_ps, &bench->error), "%s",
                  bench->error.message);
}

nv_link_counters rig_counters(const rig *bench, uint32_t link, uint32_t direction)
{
    nv_link_counters counters;
    bench->network->ops->read_counters(bench->network, link, direction, &counters);
    return counters;
}

nv_link_counters rig_total(const rig *bench)
{
    nv_link_counters total = {0};
    for (uint32_t link = 0; link < 2 * bench->topology.link_count; link++) {
        nv_link_counters counters = rig_counters(bench, link / 2, link % 2);
        nv_link_counters_add(&total, &counters);
    }
    return total;
}
