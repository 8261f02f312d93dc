/* Steps, buffers, skipping and the graph of operations, on a network of 100 GB/s and 1 us. */
#include "support/suite.h"
#include "support/traffic_rig.h"

#include <string.h>

START_TEST(a_small_ring_pays_each_step_in_turn)
{
    /* Chunks of 4000 bytes take 1 us at 4 GB/s. 6 are sent, cross and are noticed; the last is copied. */
    traffic_rig rig = traffic_rig_open_plain("dgx_h100");
    nv_outcome outcome = traffic_rig_run(
        &rig, traffic_rig_collective(&rig, NV_ALL_REDUCE, 4, 16000, NV_ALGO_RING, NV_PROTO_LL));
    ck_assert_int_eq(outcome.end_ps, (5 + 6 * (1 + 1 + 2) + 1) * NV_US);
    const int64_t *waits_ps = outcome.critical_path.waits_ps;
    ck_assert_int_eq(waits_ps[NV_WAIT_DELAY], (5 + 6 * 2) * NV_US);
    ck_assert_int_eq(nv_critical_path_ps(&outcome.critical_path), outcome.end_ps);
    ck_assert_double_eq(outcome.channel_gbs, 8);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(two_slices_hide_the_fence_of_a_large_ring)
{
    /* Slices of 1 MB take 20 us, more than the 8 to cross and be noticed. So 6 are sent and 2 copied without
     * a gap. */
    traffic_rig rig = traffic_rig_open_plain("dgx_h100");
    nv_outcome outcome = traffic_rig_run(
        &rig, traffic_rig_collective(&rig, NV_ALL_GATHER, 4, 8000000, NV_ALGO_RING, NV_PROTO_SIMPLE));
    ck_assert_int_eq(outcome.end_ps, (5 + 3 + 8 * 20) * NV_US);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(a_ring_pauses_after_each_slice_of_its_first_loop)
{
    traffic_rig rig = traffic_rig_open_plain("dgx_h100");
    rig.topology->nccl.ring_pause_ps = 2 * NV_US;
    nv_outcome outcome = traffic_rig_run(
        &rig, traffic_rig_collective(&rig, NV_ALL_GATHER, 4, 8000000, NV_ALGO_RING, NV_PROTO_SIMPLE));
    ck_assert_int_eq(outcome.end_ps, (5 + 3 + 6 * (20 + 2) + 2 * 20) * NV_US);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(a_last_step_that_also_adds_is_slower)
{
    traffic_rig rig = traffic_rig_open_plain("dgx_h100");
    rig.topology->nccl.third_access = 0.5;
    nv_outcome outcome = traffic_rig_run(
        &rig, traffic_rig_collective(&rig, NV_REDUCE_SCATTER, 4, 8000000, NV_ALGO_RING, NV_PROTO_SIMPLE));
    ck_assert_int_eq(outcome.end_ps, (5 + 3 + 6 * 20 + 2 * 30) * NV_US);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(a_sender_runs_only_eight_steps_ahead)
{
    /* With a step delay of 1 ms, 32 steps go as 4 bursts, each waiting for the last to be taken. */
    traffic_rig rig = traffic_rig_open_plain("dgx_h100");
    rig.topology->nccl.ll = (nv_protocol_spec){0, NV_MS, 1000};
    nv_outcome outcome =
        traffic_rig_run(&rig, traffic_rig_collective(&rig, NV_BROADCAST, 2, MIB, NV_ALGO_RING, NV_PROTO_LL));
    assert_near(outcome.end_ps, 4 * NV_MS, 0.01);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(nothing_to_move_takes_only_the_launch)
{
    traffic_rig rig = traffic_rig_open_plain("dgx_h100");
    ck_assert_int_eq(
        traffic_rig_run(&rig, traffic_rig_collective(&rig, NV_ALL_GATHER, 8, 64, NV_ALGO_AUTO, NV_PROTO_AUTO))
            .end_ps,
        5 * NV_US);
    ck_assert_uint_eq(rig.ideal.connections.count, 0);
    traffic_rig_close(&rig);
}
END_TEST

static void compare_skipping(traffic_rig *rig, nv_collective collective, int64_t expected_wrong)
{
    rig->skips = false;
    nv_outcome whole = traffic_rig_run(rig, collective);
    uint64_t whole_events = rig->ideal.network.events;
    uint64_t whole_bytes = ideal_network_bytes(&rig->ideal, NV_NONE, NV_NONE, false);
    rig->skips = true;
    nv_outcome skipped = traffic_rig_run(rig, collective);
    assert_near(skipped.end_ps, whole.end_ps, 0.002);
    assert_near(ideal_network_bytes(&rig->ideal, NV_NONE, NV_NONE, false), whole_bytes, 0.005);
    ck_assert_msg(rig->ideal.network.events < whole_events / 2, "%s by %s skipped little",
                  nv_collective_names[collective.kind], nv_algo_names[whole.algo]);
    ck_assert_int_eq(whole.wrong, 0);
    ck_assert_int_eq(skipped.wrong, expected_wrong);
}

START_TEST(skipping_loops_changes_neither_time_nor_bytes_nor_data)
{
    traffic_rig rig = traffic_rig_open("dgx_h100");
    for (nv_collective_kind kind = NV_ALL_REDUCE; kind <= NV_P2P; kind++)
        compare_skipping(
            &rig, traffic_rig_collective(&rig, kind, 5, 40 * GIB + 400, NV_ALGO_AUTO, NV_PROTO_AUTO), 0);
    for (nv_algo algo = NV_ALGO_RING; algo <= NV_ALGO_NVLS; algo++)
        compare_skipping(
            &rig, traffic_rig_collective(&rig, NV_ALL_REDUCE, 8, 9 * GIB + 400, algo, NV_PROTO_AUTO), 0);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(a_long_ring_skips_steps_unless_its_data_must_be_checked)
{
    traffic_rig rig = traffic_rig_open("superpod_a100");
    rig.topology->nccl.use_reads = false;
    nv_collective collective =
        traffic_rig_collective(&rig, NV_ALL_REDUCE, 192, GIB, NV_ALGO_RING, NV_PROTO_SIMPLE);
    compare_skipping(&rig, collective, -1);
    rig.check = NV_CHECK_ON;
    ck_assert_int_eq(traffic_rig_run(&rig, collective).wrong, 0);
    traffic_rig_close(&rig);
}
END_TEST

/* As a job of its own. */
static void add_all_reduce(const traffic_rig *rig, nv_traffic *traffic, uint64_t size_bytes)
{
    nv_error error = {0};
    nv_wave wave = {traffic_rig_collective(rig, NV_ALL_REDUCE, 4, size_bytes, NV_ALGO_RING, NV_PROTO_LL), 1};
    ck_assert(nv_traffic_add_wave(traffic, &wave, 1, &error));
}

START_TEST(operations_follow_their_dependencies_and_reuse_connections)
{
    traffic_rig rig = traffic_rig_open_plain("dgx_h100");
    nv_job_graph graph = {0};
    /* 30 us, as above. */
    nv_wave wave = {traffic_rig_collective(&rig, NV_ALL_REDUCE, 4, 16000, NV_ALGO_RING, NV_PROTO_LL), 1};
    nv_operation call = {.wave = nv_job_graph_add_wave(&graph, &wave)};
    uint32_t first = nv_job_graph_add_operation(&graph, call, NULL, 0);
    uint32_t beside = nv_job_graph_add_operation(&graph, call, NULL, 0);
    uint32_t pause =
        nv_job_graph_add_operation(&graph, (nv_operation){NV_NONE, .duration_ps = 45 * NV_US}, NULL, 0);
    uint32_t last = nv_job_graph_add_operation(&graph, call, (uint32_t[]){first, pause}, 2);

    const nv_outcome *outcomes = traffic_rig_run_graph(&rig, &graph, NULL);
    ck_assert_int_eq(outcomes[beside].end_ps, 30 * NV_US);
    ck_assert_int_eq(outcomes[last].start_ps, 45 * NV_US);
    ck_assert_int_eq(outcomes[last].end_ps, 75 * NV_US);
    ck_assert_uint_eq(rig.ideal.connections.count, 8); /* two rings at once */
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(skipping_never_holds_up_another_operation)
{
    traffic_rig rig = traffic_rig_open_plain("dgx_h100");
    rig.skips = true;
    nv_job_graph graph = {0};
    nv_wave wave = {traffic_rig_collective(&rig, NV_ALL_REDUCE, 4, 64 * MIB, NV_ALGO_RING, NV_PROTO_LL), 1};
    nv_job_graph_add_groups(&graph, &wave, NV_NONE);
    uint32_t pause =
        nv_job_graph_add_operation(&graph, (nv_operation){NV_NONE, .duration_ps = 10 * NV_MS}, NULL, 0);
    const nv_outcome *outcomes = traffic_rig_run_graph(&rig, &graph, NULL);
    ck_assert_int_eq(outcomes[pause].end_ps, 10 * NV_MS);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(slices_of_one_lane_do_not_overlap)
{
    traffic_rig rig = traffic_rig_open_plain("dgx_h100");
    nv_traffic *traffic = nv_traffic_create(rig.paths, NV_CHECK_AUTO, 50);
    add_all_reduce(&rig, traffic, 16000);
    add_all_reduce(&rig, traffic, 16000);
    traffic_rig_run_traffic(&rig, traffic);
    uint32_t count = rig.slices.count;
    const nv_slice *slices = rig.slices.items;
    ck_assert(nv_traffic_uses_device(traffic, rig.topology->gpus[3]));
    ck_assert(!nv_traffic_uses_device(traffic, rig.topology->gpus[4]));
    ck_assert_uint_eq(count, 50); /* of 2 x 4 x 7 */
    ck_assert_str_eq(slices[0].label, "send");
    ck_assert_str_eq(slices[8].label, "recv_reduce_send");
    for (uint32_t i = 0; i < count; i++) {
        for (uint32_t j = 0; j < i; j++)
            ck_assert(slices[i].device != slices[j].device || slices[i].lane != slices[j].lane ||
                      slices[j].end_ps <= slices[i].start_ps);
    }
    nv_traffic_free(traffic);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(a_stall_names_who_waits_for_what)
{
    traffic_rig rig = traffic_rig_open_plain("dgx_h100");
    nv_traffic *traffic = nv_traffic_create(rig.paths, NV_CHECK_AUTO, 0);
    add_all_reduce(&rig, traffic, 16000);
    rig.ideal.deaf = rig.topology->gpus[2];
    nv_traffic_start(traffic, &rig.ideal.network);
    ideal_network_run(&rig.ideal);
    ck_assert(!nv_traffic_finished(traffic));
    nv_text text = {0};
    nv_traffic_describe_stall(traffic, &text);
    ck_assert_msg(strstr(text.chars, "rank 2 (gpu2) waits for data on its way from rank 1 (gpu1), at step 1"),
                  "%s", text.chars);
    ck_assert_msg(strstr(text.chars, "rank 3 (gpu3) waits for data not yet sent by rank 2 (gpu2)"), "%s",
                  text.chars);
    nv_text_free(&text);
    nv_traffic_free(traffic);
    traffic_rig_close(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_small_ring_pays_each_step_in_turn);
    tcase_add_test(tests, two_slices_hide_the_fence_of_a_large_ring);
    tcase_add_test(tests, a_ring_pauses_after_each_slice_of_its_first_loop);
    tcase_add_test(tests, a_last_step_that_also_adds_is_slower);
    tcase_add_test(tests, a_sender_runs_only_eight_steps_ahead);
    tcase_add_test(tests, nothing_to_move_takes_only_the_launch);
    tcase_add_test(tests, skipping_loops_changes_neither_time_nor_bytes_nor_data);
    tcase_add_test(tests, a_long_ring_skips_steps_unless_its_data_must_be_checked);
    tcase_add_test(tests, operations_follow_their_dependencies_and_reuse_connections);
    tcase_add_test(tests, skipping_never_holds_up_another_operation);
    tcase_add_test(tests, slices_of_one_lane_do_not_overlap);
    tcase_add_test(tests, a_stall_names_who_waits_for_what);
}
