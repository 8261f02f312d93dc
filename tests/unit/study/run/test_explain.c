/* Explanations of rows whose counters are made up, so that every step has an answer by hand. */
#include "study/run/explain.h"
#include "support/suite.h"

#include "base/random.h"

/* A copy of 45 MB from gpu0 to gpu1 of a DGX H100 takes 100 us at the line rate of 18 x 25 GB/s. */
#define SIZE_BYTES 45e6

static nv_topology *topology;
static nv_run_row row;

static void set_up(void)
{
    nv_error error;
    topology = nv_topology_load("dgx_h100", NULL, &error);
    ck_assert_msg(topology, "%s", error.message);
    row = (nv_run_row){.collective.kind = NV_P2P,
                       .rank_count = 2,
                       .size_bytes = (uint64_t)SIZE_BYTES,
                       .outcome.data_share = 1};
}

static void tear_down(void)
{
    nv_row_free(&row.sim);
    nv_topology_free(topology);
}

static int64_t picoseconds(double time_us)
{
    return nv_round_ps(time_us * (double)NV_US);
}

/* Sends `payload_bytes` out of gpu0 by one of its links, with an eighth more for headers. */
static nv_link_usage *use(uint32_t port, double payload_bytes)
{
    uint32_t index = nv_device_link(nv_device_at(topology, topology->gpus[0]), port);
    nv_link link = nv_link_at(topology, index);
    nv_link_usage usage = {.link = index, .direction = link.ends[0] != topology->gpus[0]};
    usage.counters.packets = (uint64_t)(payload_bytes / 256);
    usage.counters.payload_bytes = (uint64_t)payload_bytes;
    usage.counters.wire_bytes = (uint64_t)(payload_bytes * 9 / 8);
    usage.counters.busy_ps =
        (uint64_t)nv_transfer_ps(payload_bytes * 9 / 8, nv_line_gbs(link, usage.direction));
    NV_PUSH(row.sim.links, usage);
    return &row.sim.links.items[row.sim.links.count - 1];
}

static void spread(uint32_t links, double payload_bytes)
{
    for (uint32_t port = 0; port < links; port++)
        use(port, payload_bytes / links);
}

static void wait_on_path(nv_wait wait, double time_us)
{
    row.outcome.critical_path.waits_ps[wait] = picoseconds(time_us);
}

/* The critical path was queued for whatever time it has not been given. */
static nv_explanation explain_after(double time_us)
{
    row.outcome.end_ps = picoseconds(time_us);
    nv_critical_path_add(&row.outcome.critical_path, NV_WAIT_QUEUED, NV_NEVER, row.outcome.end_ps);
    row.time_us = row.slowest_us = time_us;
    row.iterations = NV_MAX(row.sim.outcomes.count, 1U);
    row.sim.time_ps = picoseconds(time_us) * row.iterations;
    row.sim.hotspot = nv_hotspot_find(topology, &row.sim, NULL);
    return nv_explain(topology, &row);
}

/* `expected_us` is by cause, so a cause that is not named must take nothing. */
static void assert_steps(const nv_explanation *explanation, const double expected_us[NV_CAUSE_COUNT])
{
    for (nv_explain_cause cause = 0; cause < NV_CAUSE_COUNT; cause++) {
        double time_us = explanation->steps[cause].time_ps / (double)NV_US;
        ck_assert_msg(fabs(time_us - expected_us[cause]) < 1e-3, "%s took %g us, not %g",
                      nv_cause_names[cause], time_us, expected_us[cause]);
    }
}

#define STEPS(...) ((const double[NV_CAUSE_COUNT]){__VA_ARGS__})

START_TEST(headers_and_launch_take_what_the_counters_say)
{
    spread(18, SIZE_BYTES);
    wait_on_path(NV_WAIT_DELAY, 9);
    wait_on_path(NV_WAIT_FLIGHT, 1);
    wait_on_path(NV_WAIT_SENDING, 102.5);
    nv_explanation explanation = explain_after(125);
    assert_steps(&explanation,
                 STEPS([NV_CAUSE_HEADERS] = 12.5, [NV_CAUSE_LATENCY] = 10, [NV_CAUSE_PIPELINE] = 2.5));
    assert_near(explanation.line_gbs, 450, 1e-9);
    assert_near(explanation.ideal_ps, 100e6, 1e-9);
    assert_near(explanation.steps[NV_CAUSE_HEADERS].change_gbs, -50, 1e-6);
    assert_near(explanation.busbw_gbs, 360, 1e-9);
    ck_assert_str_eq(explanation.bottleneck, "nvlink");
}

START_TEST(an_algorithm_that_moves_less_beats_the_line_rate)
{
    spread(18, SIZE_BYTES * 0.8);
    nv_explanation explanation = explain_after(90);
    assert_steps(&explanation, STEPS([NV_CAUSE_ALGORITHM] = -20, [NV_CAUSE_HEADERS] = 10));
    assert_near(explanation.steps[NV_CAUSE_ALGORITHM].change_gbs, 450 / 0.8 - 450, 1e-6);
    assert_near(explanation.busbw_gbs, 500, 1e-9);
}

START_TEST(flags_are_the_protocols_and_not_the_algorithms)
{
    spread(18, 2 * SIZE_BYTES);
    row.outcome.data_share = 0.5;
    nv_explanation explanation = explain_after(225);
    assert_steps(&explanation, STEPS([NV_CAUSE_PROTOCOL] = 100, [NV_CAUSE_HEADERS] = 25));
}

START_TEST(links_that_lead_elsewhere_are_the_topologys_loss)
{
    spread(6, SIZE_BYTES);
    nv_explanation explanation = explain_after(337.5);
    assert_steps(&explanation, STEPS([NV_CAUSE_TOPOLOGY] = 200, [NV_CAUSE_HEADERS] = 37.5));
}

START_TEST(the_same_links_out_of_service_are_an_outage)
{
    spread(6, SIZE_BYTES);
    for (uint32_t port = 6; port < 18; port++)
        use(port, 0)->isolated_ps = picoseconds(337.5);
    nv_explanation explanation = explain_after(337.5);
    assert_steps(&explanation, STEPS([NV_CAUSE_HEADERS] = 12.5, [NV_CAUSE_OUTAGES] = 225));
    ck_assert_str_eq(explanation.bottleneck, "outages");
}

START_TEST(half_width_is_an_outage_and_not_headers)
{
    spread(18, SIZE_BYTES);
    for (uint32_t i = 0; i < 18; i++)
        row.sim.links.items[i].counters.busy_ps *= 2;
    nv_explanation explanation = explain_after(225);
    assert_steps(&explanation, STEPS([NV_CAUSE_HEADERS] = 12.5, [NV_CAUSE_OUTAGES] = 112.5));
}

START_TEST(a_link_that_holds_packets_is_an_outage_and_not_latency)
{
    /* For some of its silence, the other links still had work. */
    spread(18, SIZE_BYTES);
    row.sim.links.items[3].silent_ps = picoseconds(1050);
    wait_on_path(NV_WAIT_DELAY, 10);
    nv_explanation explanation = explain_after(1122.5);
    assert_steps(&explanation,
                 STEPS([NV_CAUSE_HEADERS] = 12.5, [NV_CAUSE_LATENCY] = 10, [NV_CAUSE_OUTAGES] = 1000));
}

START_TEST(replays_are_blamed_once_they_take_a_quarter)
{
    spread(18, SIZE_BYTES);
    double replay_us = _i ? 40 : 30;
    for (uint32_t i = 0; i < 18; i++)
        row.sim.links.items[i].counters.replay_ps = (uint64_t)picoseconds(replay_us);
    nv_explanation explanation = explain_after(112.5 + replay_us);
    assert_steps(&explanation, STEPS([NV_CAUSE_HEADERS] = 12.5, [NV_CAUSE_REPLAYS] = replay_us));
    ck_assert_str_eq(explanation.bottleneck, _i ? "replays" : "nvlink");
}

START_TEST(uneven_load_and_credit_stalls_are_contention)
{
    for (uint32_t port = 0; port < 18; port++)
        use(port, SIZE_BYTES / (port < 6 ? 9 : 36))->counters.stall_ps = (uint64_t)picoseconds(20);
    nv_explanation explanation = explain_after(245);
    assert_steps(&explanation, STEPS([NV_CAUSE_HEADERS] = 12.5, [NV_CAUSE_CONTENTION] = 112.5 + 20));
}

START_TEST(channels_are_blamed_only_when_slower_than_the_links)
{
    spread(18, SIZE_BYTES);
    row.outcome.channel_gbs = _i ? 300 : 420;
    nv_explanation explanation = explain_after(_i ? 150 : 112.5);
    assert_steps(&explanation, STEPS([NV_CAUSE_HEADERS] = 12.5, [NV_CAUSE_CHANNELS] = _i ? 37.5 : 0));
    ck_assert_str_eq(explanation.bottleneck, _i ? "channels" : "nvlink");
}

START_TEST(idle_links_are_put_down_to_what_the_critical_path_waited_for)
{
    static const nv_wait waits[] = {NV_WAIT_FLIGHT, NV_WAIT_WORK, NV_WAIT_SENDING, NV_WAIT_QUEUED};
    static const nv_explain_cause causes[] = {NV_CAUSE_LATENCY, NV_CAUSE_CHANNELS, NV_CAUSE_PIPELINE,
                                              NV_CAUSE_CONTENTION};
    spread(18, SIZE_BYTES);
    wait_on_path(waits[_i], 200);
    nv_explanation explanation = explain_after(312.5);
    double expected_us[NV_CAUSE_COUNT] = {[NV_CAUSE_HEADERS] = 12.5};
    expected_us[causes[_i]] = 200;
    assert_steps(&explanation, expected_us);
}

START_TEST(a_narrower_tier_is_named)
{
    spread(18, SIZE_BYTES * 0.5);
    const nv_link_usage *pcie = use(18, SIZE_BYTES * 0.5);
    nv_explanation explanation = explain_after((double)pcie->counters.busy_ps / (double)NV_US);
    ck_assert_str_eq(explanation.bottleneck, "pcie");
    /* Half of the bytes cross a PCIe 5.0 x16 link of 63 GB/s. */
    assert_near(450 + explanation.steps[NV_CAUSE_TOPOLOGY].change_gbs, 2 * 63.0, 0.001);
}

START_TEST(iterations_are_explained_as_their_mean)
{
    spread(18, 4 * SIZE_BYTES);
    for (int i = 0; i < 4; i++)
        NV_PUSH(row.sim.outcomes, row.outcome);
    wait_on_path(NV_WAIT_DELAY, 7.5);
    nv_explanation explanation = explain_after(120);
    assert_steps(&explanation, STEPS([NV_CAUSE_HEADERS] = 12.5, [NV_CAUSE_LATENCY] = 7.5));
    assert_near(explanation.busbw_gbs, 375, 1e-9);
}

START_TEST(a_row_that_moved_nothing_or_failed_has_no_walk)
{
    ck_assert(!explain_after(5).has_walk);
    ck_assert_str_eq(explain_after(5).bottleneck, "latency");
    spread(18, SIZE_BYTES);
    row.sim.failed = true;
    ck_assert(!explain_after(500).has_walk);
}

START_TEST(any_counters_add_up_to_the_rows_bandwidth)
{
    nv_random random = nv_random_stream(1, "explain", (uint64_t)_i);
    double time_us = 1 + nv_random_exponential(&random, 400);
    for (uint32_t port = 0; port < 19; port++) {
        nv_link_usage *usage = use(port, 256 + nv_random_exponential(&random, port < 18 ? 2e6 : 1e6));
        usage->counters.replay_ps = (uint64_t)picoseconds(nv_random_exponential(&random, 20));
        usage->counters.stall_ps = (uint64_t)picoseconds(nv_random_exponential(&random, 20));
        usage->isolated_ps = picoseconds(time_us * nv_random_uniform(&random) / 2);
    }
    row.outcome = (nv_outcome){.data_share = 0.9, .channel_gbs = 900 * nv_random_uniform(&random)};
    wait_on_path(NV_WAIT_DELAY, 1);
    nv_explanation explanation = explain_after(time_us);
    double rate_gbs = explanation.line_gbs;
    double time_ps = explanation.ideal_ps;
    for (nv_explain_cause cause = 0; cause < NV_CAUSE_COUNT; cause++) {
        rate_gbs += explanation.steps[cause].change_gbs;
        time_ps += explanation.steps[cause].time_ps;
        if (cause > NV_CAUSE_TOPOLOGY)
            ck_assert_double_le(explanation.steps[cause].change_gbs, 0);
    }
    assert_near(rate_gbs, SIZE_BYTES / time_us / 1000, 1e-8);
    assert_near(time_ps, time_us * 1e6, 1e-8);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, headers_and_launch_take_what_the_counters_say);
    tcase_add_test(tests, an_algorithm_that_moves_less_beats_the_line_rate);
    tcase_add_test(tests, flags_are_the_protocols_and_not_the_algorithms);
    tcase_add_test(tests, links_that_lead_elsewhere_are_the_topologys_loss);
    tcase_add_test(tests, the_same_links_out_of_service_are_an_outage);
    tcase_add_test(tests, half_width_is_an_outage_and_not_headers);
    tcase_add_test(tests, a_link_that_holds_packets_is_an_outage_and_not_latency);
    tcase_add_loop_test(tests, replays_are_blamed_once_they_take_a_quarter, 0, 2);
    tcase_add_test(tests, uneven_load_and_credit_stalls_are_contention);
    tcase_add_loop_test(tests, channels_are_blamed_only_when_slower_than_the_links, 0, 2);
    tcase_add_loop_test(tests, idle_links_are_put_down_to_what_the_critical_path_waited_for, 0, 4);
    tcase_add_test(tests, a_narrower_tier_is_named);
    tcase_add_test(tests, iterations_are_explained_as_their_mean);
    tcase_add_test(tests, a_row_that_moved_nothing_or_failed_has_no_walk);
    tcase_add_loop_test(tests, any_counters_add_up_to_the_rows_bandwidth, 0, 30);
}
