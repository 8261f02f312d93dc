/* Ranks that join and leave one by one, graphs that grow, and workloads that share a network of 100 GB/s and
 * 1 us. A launch takes 5 us. A hop of 4000 bytes takes 4: 1 to send, 1 to cross and 2 to be noticed. */
#include "support/suite.h"
#include "support/traffic_rig.h"
#include "workload/workload.h"

#include <string.h>

enum {
    RANKS = 4
};

static nv_wave ring_wave(const traffic_rig *rig, nv_collective_kind kind, uint64_t size_bytes)
{
    return (nv_wave){traffic_rig_collective(rig, kind, RANKS, size_bytes, NV_ALGO_RING, NV_PROTO_LL), 1};
}

static uint32_t add_delay(nv_job_graph *graph, int64_t duration_us, uint32_t after)
{
    return nv_job_graph_add_operation(graph, (nv_operation){NV_NONE, .duration_ps = duration_us * NV_US},
                                      &after, 1);
}

/* Rank r computes for late_us[r] in operation 2r, and then joins the wave in operation 2r + 1. */
static nv_job_graph join_late(nv_wave wave, const int64_t *late_us, uint32_t count)
{
    nv_job_graph graph = {0};
    nv_operation part = {.wave = nv_job_graph_add_wave(&graph, &wave), .call = 1};
    for (; part.rank < count; part.rank++)
        nv_job_graph_add_operation(&graph, part, (uint32_t[]){add_delay(&graph, late_us[part.rank], NV_NONE)},
                                   1);
    return graph;
}

static const struct {
    nv_collective_kind kind;
    uint64_t size_bytes;
    int64_t late_us[RANKS], ends_us[RANKS];
} stragglers[] = {
    /* Down a chain, rank r has the data at 5 + 4r, and takes 1 to pass it on or copy it. */
    {NV_BROADCAST, 4000, {0, 0, 0, 0}, {6, 10, 14, 18}},
    /* Those before a straggler do not wait. It finds the data in its buffer at 105. */
    {NV_BROADCAST, 4000, {0, 0, 100, 0}, {6, 10, 106, 110}},
    {NV_BROADCAST, 4000, {100, 0, 0, 0}, {106, 110, 114, 118}},
    /* Lateness that the chain's own delay hides costs nothing. */
    {NV_BROADCAST, 4000, {0, 4, 8, 12}, {6, 10, 14, 18}},
    {NV_ALL_REDUCE, 16000, {0, 0, 0, 0}, {30, 30, 30, 30}},
    /* The chunk that rank 2 sends k-th leaves at 105 + k with 6 - k hops and a copy to go, so it is done at
     * 130 - 3k, on rank 2 + 6 - k. */
    {NV_ALL_REDUCE, 16000, {0, 0, 100, 0}, {130, 121, 124, 127}},
};

START_TEST(a_straggler_delays_only_those_who_wait_for_it)
{
    traffic_rig rig = traffic_rig_open_plain("dgx_h100");
    nv_job_graph graph = join_late(ring_wave(&rig, stragglers[_i].kind, stragglers[_i].size_bytes),
                                   stragglers[_i].late_us, RANKS);
    for (uint32_t rank = 0; rank < RANKS; rank++)
        add_delay(&graph, 1, 2 * rank + 1);
    const nv_outcome *outcomes = traffic_rig_run_graph(&rig, &graph, NULL);
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        ck_assert_int_eq(outcomes[2 * rank + 1].start_ps, stragglers[_i].late_us[rank] * NV_US);
        ck_assert_int_eq(outcomes[2 * rank + 1].end_ps, stragglers[_i].ends_us[rank] * NV_US);
        ck_assert_int_eq(outcomes[2 * RANKS + rank].start_ps, stragglers[_i].ends_us[rank] * NV_US);
    }
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(a_sender_leaves_once_its_posted_stores_have)
{
    /* Only rank 0 sends: twice the mean of 2016 bytes, at half of a channel's 4 GB/s. Rank 1 copies at 4. */
    traffic_rig rig = traffic_rig_open_plain("dgx_h100");
    rig.topology->nccl.peer_setup_ps = 0;
    nv_wave wave = {traffic_rig_collective(&rig, NV_ALLTOALL, 2, 2016, NV_ALGO_AUTO, NV_PROTO_LL), 1};
    wave.collective.shares = (double[]){0, 1, 0, 0};
    nv_job_graph graph = join_late(wave, (int64_t[]){0, 50}, 2);
    const nv_outcome *outcomes = traffic_rig_run_graph(&rig, &graph, NULL);
    ck_assert_int_eq(outcomes[1].end_ps, 5 * NV_US + 2016 * NV_NS);
    ck_assert_int_eq(outcomes[3].end_ps, 55 * NV_US + 1008 * NV_NS);
    traffic_rig_close(&rig);
}
END_TEST

/* When the last rank leaves. Rank 0 must be the first to join. */
static int64_t last_end_ps(traffic_rig *rig, nv_wave wave, const int64_t *late_us)
{
    nv_job_graph graph = join_late(wave, late_us, wave.collective.rank_count);
    const nv_outcome *outcomes = traffic_rig_run_graph(rig, &graph, NULL);
    ck_assert_int_eq(outcomes[1].wrong, 0);
    int64_t end_ps = 0;
    for (uint32_t rank = 0; rank < wave.collective.rank_count; rank++)
        end_ps = NV_MAX(end_ps, outcomes[2 * rank + 1].end_ps);
    return end_ps;
}

START_TEST(every_algorithm_takes_ranks_one_by_one)
{
    traffic_rig rig = traffic_rig_open("dgx_h100");
    rig.skips = true;
    uint32_t tried = 0;
    for (nv_algo algo = NV_ALGO_AUTO; algo < NV_ALGO_COUNT; algo++) {
        nv_wave wave = {traffic_rig_collective(&rig, (nv_collective_kind)_i, _i == NV_P2P ? 2 : RANKS,
                                               256 * MIB, algo, NV_PROTO_AUTO),
                        1};
        nv_traffic *trial = nv_traffic_create(rig.paths, NV_CHECK_OFF, 0);
        bool applies = nv_traffic_add_wave(trial, &wave, 1, &(nv_error){0});
        nv_traffic_free(trial);
        if (!applies)
            continue;
        tried++;
        int64_t together_ps = traffic_rig_run(&rig, wave.collective).end_ps;
        ck_assert_int_eq(last_end_ps(&rig, wave, (int64_t[RANKS]){0}), together_ps);
        int64_t late_ps = last_end_ps(&rig, wave, (int64_t[]){0, 900, 20, 300});
        ck_assert_int_gt(late_ps, 900 * NV_US);
        ck_assert_int_le(late_ps, 900 * NV_US + together_ps + together_ps / 100); /* 1% for skipping */
    }
    ck_assert_uint_ge(tried, 3);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(a_stall_names_the_rank_that_never_joined)
{
    traffic_rig rig = traffic_rig_open_plain("dgx_h100");
    nv_job_graph graph = join_late(ring_wave(&rig, NV_BROADCAST, 4000), (int64_t[RANKS]){0}, RANKS - 1);
    nv_traffic *traffic = nv_traffic_create(rig.paths, NV_CHECK_AUTO, 0);
    ck_assert(nv_traffic_add_graph(traffic, &graph, NULL, &(nv_error){0}));
    traffic_rig_run_traffic(&rig, traffic);
    ck_assert(!nv_traffic_finished(traffic));
    nv_text text = {0};
    nv_traffic_describe_stall(traffic, &text);
    ck_assert_str_eq(nv_text_get(&text), "broadcast: rank 3 has not joined\n");
    nv_text_free(&text);
    nv_traffic_free(traffic);
    traffic_rig_close(&rig);
}
END_TEST

/* Each rank makes its next call when it has left the last. */
static bool add_next_call(void *call_count, nv_job_graph *graph, uint32_t ended, nv_error *error)
{
    nv_operation next = graph->operations.items[ended];
    if (next.wave != NV_NONE && next.call++ < *(uint32_t *)call_count)
        nv_job_graph_add_operation(graph, next, &ended, 1);
    return *(uint32_t *)call_count > 0 || nv_fail(error, NV_BAD_INPUT, "the trace is cut short");
}

START_TEST(operations_are_made_as_they_are_needed)
{
    traffic_rig rig = traffic_rig_open_plain("dgx_h100");
    uint32_t calls = 1000;
    nv_job_graph graph = join_late(ring_wave(&rig, NV_ALL_REDUCE, 16000), (int64_t[RANKS]){0}, RANKS);
    const nv_outcome *outcomes =
        traffic_rig_run_graph(&rig, &graph, &(nv_graph_source){.extend = add_next_call, .self = &calls});
    ck_assert_int_eq(outcomes[RANKS + RANKS * calls - 1].end_ps, 30 * NV_US * calls);
    ck_assert_uint_eq(rig.ideal.connections.count, 8); /* a call begins as its first rank leaves the last */

    calls = 0;
    graph = join_late(ring_wave(&rig, NV_ALL_REDUCE, 16000), (int64_t[RANKS]){0}, RANKS);
    nv_traffic *traffic = nv_traffic_create(rig.paths, NV_CHECK_AUTO, 0);
    ck_assert(nv_traffic_add_graph(
        traffic, &graph, &(nv_graph_source){.extend = add_next_call, .self = &calls}, &(nv_error){0}));
    traffic_rig_run_traffic(&rig, traffic);
    ck_assert_str_eq(nv_traffic_failure(traffic)->message, "the trace is cut short");
    nv_traffic_free(traffic);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(only_equal_waves_share_a_number)
{
    nv_job_graph graph = {0};
    nv_wave wave = {{NV_ALLTOALL, (uint32_t[]){0, 1}, 2, .shares = (double[]){0, 1, 1, 0}}, 1};
    nv_wave equal = {{NV_ALLTOALL, (uint32_t[]){0, 1}, 2, .shares = (double[]){0, 1, 1, 0}}, 1};
    nv_wave other = {{NV_ALLTOALL, (uint32_t[]){0, 1}, 2, .shares = (double[]){0, 1, 2, 0}}, 1};
    ck_assert_uint_eq(nv_job_graph_add_wave(&graph, &wave), 0);
    ck_assert_uint_eq(nv_job_graph_add_wave(&graph, &other), 1);
    ck_assert_uint_eq(nv_job_graph_add_wave(&graph, &equal), 0);
    nv_job_graph_free(&graph);
}
END_TEST

/* A workload that is no graph: it sends 100 kB from one GPU to another at 10 ms. */
typedef struct {
    nv_workload workload;
    uint32_t connection;
    int64_t arrived_ps;
} sender;

static bool start_sender(nv_workload *workload)
{
    nv_traffic *traffic = workload->traffic;
    nv_network *network = traffic->connections.network;
    const uint32_t *gpus = nv_paths_topology(traffic->connections.paths)->gpus;
    nv_path_request path = nv_path_between(gpus[0], gpus[1]);
    network->ops->connect(network, &path, NV_ENGINE_COPY, &((sender *)workload)->connection,
                          &traffic->failure);
    network->ops->set_timer(network, 10 * NV_MS, nv_workload_tag(workload, 0));
    return false;
}

static bool notify_sender(nv_workload *workload, nv_notice notice, uint64_t tag, int64_t now_ps)
{
    sender *self = (sender *)workload;
    nv_network *network = workload->traffic->connections.network;
    self->arrived_ps = now_ps;
    if (notice == NV_NOTICE_TIMER)
        network->ops->send(network, self->connection, &(nv_message){.size_bytes = 100000, .tag = tag});
    return notice == NV_NOTICE_DELIVERED;
}

static void report_sender(const nv_workload *workload, nv_outcomes *outcomes)
{
    NV_PUSH(*outcomes, (nv_outcome){.end_ps = ((const sender *)workload)->arrived_ps, .job = workload->job});
}

static void destroy_sender(nv_workload *workload)
{
    free(workload);
}

START_TEST(workloads_share_a_network_and_none_skips_anothers_time)
{
    static const nv_workload_ops ops = {start_sender,  notify_sender,  NULL,
                                        report_sender, destroy_sender, NULL};
    traffic_rig rig = traffic_rig_open_plain("dgx_h100");
    nv_wave wave = ring_wave(&rig, NV_ALL_REDUCE, 64 * MIB);
    int64_t alone_ps = traffic_rig_run(&rig, wave.collective).end_ps;
    ck_assert_int_gt(alone_ps, 20 * NV_MS);

    rig.skips = true;
    nv_error error = {0};
    nv_traffic *traffic = nv_traffic_create(rig.paths, NV_CHECK_AUTO, 1);
    sender *other = NV_NEW(sender, 1);
    other->workload.ops = &ops;
    ck_assert(nv_traffic_add(traffic, &other->workload, &error));
    ck_assert(nv_traffic_add_wave(traffic, &wave, 1, &error));
    traffic_rig_run_traffic(&rig, traffic);
    ck_assert(nv_traffic_finished(traffic));

    const nv_outcome *outcomes = rig.outcomes.items;
    ck_assert_uint_eq(rig.outcomes.count, 2);
    ck_assert_int_eq(outcomes[0].end_ps, 10 * NV_MS + 2 * NV_US);
    ck_assert_int_eq(outcomes[1].end_ps, alone_ps);
    ck_assert_uint_eq(outcomes[1].job, 1);
    ck_assert_uint_eq(rig.slices.items[0].job, 1);
    nv_traffic_free(traffic);
    traffic_rig_close(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_straggler_delays_only_those_who_wait_for_it, 0, NV_COUNT(stragglers));
    tcase_add_test(tests, a_sender_leaves_once_its_posted_stores_have);
    tcase_add_loop_test(tests, every_algorithm_takes_ranks_one_by_one, 0, NV_COLLECTIVE_COUNT);
    tcase_add_test(tests, a_stall_names_the_rank_that_never_joined);
    tcase_add_test(tests, operations_are_made_as_they_are_needed);
    tcase_add_test(tests, only_equal_waves_share_a_number);
    tcase_add_test(tests, workloads_share_a_network_and_none_skips_anothers_time);
}
