/* The scheduler against answers worked out by hand. A loop test runs at `packet`, then at `train`. */
#include "support/loading.h"
#include "support/rig.h"
#include "support/suite.h"

#include <string.h>

#define FIDELITY ((nv_fidelity)(NV_FIDELITY_PACKET + _i))
#define MIB (UINT64_C(1) << 20)

static const int64_t PACKET_PS = INT64_C(272) * 40;
static const double GOODPUT_GBS = 25.0 * 256 / 272;

static double gbs(uint64_t size_bytes, int64_t time_ps)
{
    return (double)size_bytes * 1000 / (double)time_ps;
}

START_TEST(one_packet_cuts_through_a_switch)
{
    rig *bench = rig_star(2, 3);
    rig_flow *flow = rig_send(bench, 0, 1, 256);
    ck_assert_int_eq(rig_run(bench, FIDELITY, 1), (250 + 100 + 150 + 100 + 250) * NV_NS + PACKET_PS);
    ck_assert_int_eq(flow->sent_ps, PACKET_PS);
    ck_assert_uint_eq(rig_total(bench).packets, 2);
    rig_free(bench);
}
END_TEST

START_TEST(a_short_payload_is_padded_to_flits)
{
    rig *bench = rig_star(2, 1);
    rig_send(bench, 0, 1, 256 + 17);
    ck_assert_int_eq(rig_run(bench, FIDELITY, 1), 850 * NV_NS + PACKET_PS + INT64_C(40) * (32 + 16));
    ck_assert_uint_eq(rig_counters(bench, 0, 0).payload_bytes, 273);
    ck_assert_uint_eq(rig_counters(bench, 0, 0).wire_bytes, 272 + 48);
    ck_assert_uint_eq(rig_counters(bench, 0, 1).packets, 0);
    rig_free(bench);
}
END_TEST

START_TEST(each_engine_pays_its_own_headers)
{
    const double expected_gbs[NV_ENGINE_COUNT] = {25.0 * 256 / 272, 25.0 * 128 / 160, 25.0 * 128 / 16};
    for (nv_engine engine = 0; engine < NV_ENGINE_COUNT; engine++) {
        rig *bench = rig_star(2, 4);
        rig_send(bench, 0, 1, 16 * MIB)->engine = engine;
        assert_near(gbs(16 * MIB, rig_run(bench, FIDELITY, 1) - 850 * NV_NS), 4 * expected_gbs[engine],
                    0.001);
        rig_free(bench);
    }
}
END_TEST

START_TEST(each_generation_delivers_its_share_of_line_rate)
{
    /* The published rate of a link, and the header that goes with each 256 bytes. */
    static const struct {
        const char *setting;
        double line_gbs, header_bytes;
    } generations[] = {{"nvlink.generation=1", 20, 16},
                       {"nvlink.generation=2", 25, 16},
                       {"nvlink.generation=3", 25, 24},
                       {"nvlink.generation=4", 25, 40},
                       {"nvlink.generation=5", 50, 52},
                       {"nvlink.generation=6", 50, 52},
                       {"nvlink.generation=6_revised", 3000.0 / 36 / 2, 52}};
    for (size_t i = 0; i < NV_COUNT(generations); i++) {
        nv_topology *machine = must_load("gh200_quad", generations[i].setting);
        rig *bench = rig_star(2, 1);
        bench->link = *spec_called(machine, "gpu0/link0");
        bench->conditions[0].lanes = bench->conditions[1].lanes = bench->link.lanes;
        rig_send(bench, 0, 1, 64 * MIB);
        assert_near(gbs(64 * MIB, rig_run(bench, FIDELITY, 1)),
                    generations[i].line_gbs * 256 / (256 + generations[i].header_bytes), 0.001);
        rig_free(bench);
        nv_topology_free(machine);
    }
}
END_TEST

START_TEST(a_long_link_starved_of_credit_runs_at_window_over_round_trip)
{
    rig *bench = rig_create();
    bench->link.delay_ps = 5 * NV_US;
    bench->link.buffer_bytes = UINT64_C(60) * 272;
    bench->link.replay_bytes = MIB;
    rig_add(bench, NV_DEVICE_GPU);
    rig_join(bench, 0, rig_add(bench, NV_DEVICE_GPU), 2);
    rig_send(bench, 0, 1, 32 * MIB);
    int64_t time_ps = rig_run(bench, FIDELITY, 1);
    assert_near(gbs(32 * MIB, time_ps), gbs(UINT64_C(2) * 60 * 256, 10 * NV_US + PACKET_PS), 0.002);
    assert_near(rig_counters(bench, 0, 0).stall_ps + rig_counters(bench, 0, 0).busy_ps, time_ps, 0.002);
    rig_free(bench);
}
END_TEST

START_TEST(a_short_replay_buffer_limits_the_rate_likewise)
{
    rig *bench = rig_star(2, 1);
    bench->link.replay_bytes = UINT64_C(5) * 272;
    rig_send(bench, 0, 1, 8 * MIB);
    assert_near(gbs(8 * MIB, rig_run(bench, FIDELITY, 1)), gbs(UINT64_C(5) * 256, 200 * NV_NS + PACKET_PS),
                0.002);
    rig_free(bench);
}
END_TEST

START_TEST(seven_senders_share_one_receiver_fairly)
{
    rig *bench = rig_star(8, 2);
    for (uint32_t gpu = 1; gpu < 8; gpu++)
        rig_send(bench, gpu, 0, 8 * MIB);
    rig_run(bench, FIDELITY, 1);
    for (uint32_t flow = 0; flow < 7; flow++)
        assert_near(gbs(8 * MIB, bench->flows[flow].delivered_ps), 2 * GOODPUT_GBS / 7, 0.005);
    rig_free(bench);
}
END_TEST

/* GPU 1 alternates between a receiver that it shares with two others and an idle one. Its packets for the
 * first fill its buffer at the switch, so those for the second go no faster. */
START_TEST(back_pressure_reaches_the_sender)
{
    rig *bench = rig_star(5, 1);
    rig_send(bench, 2, 0, 64 * MIB);
    rig_send(bench, 3, 0, 64 * MIB);
    rig_flow *crowded = rig_send(bench, 1, 0, 8 * MIB);
    rig_flow *victim = rig_send(bench, 1, 4, 8 * MIB);
    rig_run(bench, FIDELITY, 1);
    ck_assert_double_lt(gbs(8 * MIB, victim->delivered_ps), GOODPUT_GBS / 3);
    assert_near(victim->delivered_ps, crowded->delivered_ps, 0.01);
    rig_free(bench);
}
END_TEST

START_TEST(a_sender_keeps_to_its_own_rate)
{
    rig *bench = rig_star(3, 4);
    rig_flow *paced = rig_send(bench, 0, 1, 10000000);
    paced->message.rate_gbs = 10;
    rig_flow *eager = rig_send(bench, 0, 2, 50000000);
    rig_run(bench, FIDELITY, 1);
    assert_near(paced->delivered_ps, NV_MS + 850 * NV_NS, 0.002);
    assert_near(gbs(50000000, eager->delivered_ps), 4 * GOODPUT_GBS - 10, 0.005);
    rig_free(bench);
}
END_TEST

static rig *board_wired_5445(void)
{
    rig *bench = rig_create();
    rig_add(bench, NV_DEVICE_GPU);
    rig_add(bench, NV_DEVICE_GPU);
    for (uint32_t chip = 0; chip < 4; chip++) {
        uint32_t hub = rig_add(bench, NV_DEVICE_NVSWITCH);
        for (uint32_t gpu = 0; gpu < 2; gpu++)
            rig_join(bench, gpu, hub, chip % 3 == 0 ? 5 : 4);
    }
    rig_send(bench, 0, 1, 64 * MIB);
    return bench;
}

START_TEST(spraying_loads_unequal_switches_by_their_links)
{
    rig *bench = board_wired_5445();
    assert_near(gbs(64 * MIB, rig_run(bench, FIDELITY, 1) - 850 * NV_NS), 18 * GOODPUT_GBS, 0.001);
    for (uint32_t link = 0; link < bench->topology.link_count; link++)
        assert_near(rig_counters(bench, link, nv_link_at(&bench->topology, link).ends[0]).payload_bytes,
                    64.0 * MIB / 18, 0.001);
    rig_free(bench);
}
END_TEST

START_TEST(credits_steer_the_sender_round_a_weak_link_at_the_receiver)
{
    rig *bench = board_wired_5445();
    bench->conditions[5].service = NV_LINK_ISOLATED;
    bench->conditions[14].lanes = 1;
    assert_near(gbs(64 * MIB, rig_run(bench, FIDELITY, 1) - 850 * NV_NS), 16.5 * GOODPUT_GBS, 0.01);
    rig_free(bench);
}
END_TEST

START_TEST(a_half_duplex_link_shares_its_rate)
{
    rig *bench = rig_star(2, 1);
    bench->link.half_duplex = true;
    rig_send(bench, 0, 1, 8 * MIB);
    rig_send(bench, 1, 0, 8 * MIB);
    assert_near(gbs(16 * MIB, rig_run(bench, FIDELITY, 1)), GOODPUT_GBS, 0.005);
    rig_free(bench);
}
END_TEST

/* Each GPU sends three switches on, so every link of the ring is wanted by three flows, in a cycle. */
static rig *ring_of_switches(void)
{
    rig *bench = rig_create();
    for (uint32_t i = 0; i < 14; i++)
        rig_add(bench, i < 7 ? NV_DEVICE_GPU : NV_DEVICE_NVSWITCH);
    for (uint32_t i = 0; i < 7; i++) {
        rig_join(bench, i, 7 + i, 1);
        rig_join(bench, 7 + i, 7 + (i + 1) % 7, 1);
        rig_send(bench, i, (i + 3) % 7, 4 * MIB);
    }
    return bench;
}

START_TEST(virtual_channels_keep_a_ring_of_switches_from_deadlock)
{
    rig *bench = ring_of_switches();
    ck_assert_double_le(gbs(4 * MIB, rig_run(bench, FIDELITY, 1)), GOODPUT_GBS / 3);
    rig_free(bench);
}
END_TEST

START_TEST(a_route_that_could_deadlock_is_refused)
{
    rig *bench = ring_of_switches();
    bench->link.virtual_channels = 1;
    bench->flow_count = 1;
    rig_start(bench, NV_FIDELITY_PACKET, 1);
    nv_path_request request = nv_path_between(5, 1);
    uint32_t connection = 0;
    ck_assert(
        !bench->network->ops->connect(bench->network, &request, NV_ENGINE_COPY, &connection, &bench->error));
    ck_assert_ptr_nonnull(strstr(bench->error.message, "nvlink.virtual_channels"));
    rig_free(bench);
}
END_TEST

START_TEST(nothing_crosses_a_link_that_is_not_up)
{
    rig *bench = rig_star(2, 1);
    bench->conditions[1] = (nv_link_condition){.lanes = 2, .may_change = true};
    rig_send(bench, 0, 1, MIB);
    rig_start(bench, FIDELITY, 1);
    ck_assert_int_eq(rig_run_until(bench, NV_MS).reason, NV_PAUSE_IDLE);
    ck_assert_uint_eq(rig_counters(bench, 1, 1).packets, 0);
    ck_assert(!bench->network->ops->audit(bench->network, &bench->error));
    nv_text stall = {0};
    bench->network->ops->describe_stall(bench->network, &stall);
    ck_assert_ptr_nonnull(strstr(nv_text_get(&stall), "(nvswitch0 to gpu1), which is not up"));
    nv_text_free(&stall);

    rig_set_service(bench, 1, NV_LINK_UP, NV_MS);
    assert_near(rig_finish(bench) - NV_MS, 4096 * PACKET_PS + 600 * NV_NS, 0.002);
    rig_free(bench);
}
END_TEST

/* Link 0 fails at 100 us. The other three carry on, but the message cannot end until the packets caught on
 * the dead link are sent again. */
START_TEST(packets_caught_by_an_isolation_are_resent)
{
    rig *bench = rig_star(2, 4);
    bench->conditions[0].may_change = true;
    rig_send(bench, 0, 1, 32 * MIB);
    rig_start(bench, FIDELITY, 1);
    ck_assert_int_eq(rig_run_until(bench, 100 * NV_US).reason, NV_PAUSE_HORIZON);
    rig_set_service(bench, 0, NV_LINK_SILENT, 100 * NV_US);
    nv_pause pause = rig_run_until(bench, NV_MS);
    ck_assert_int_eq(pause.reason, NV_PAUSE_IDLE);
    assert_near(pause.at_ps, 100 * NV_US + nv_transfer_ps(32 * MIB - 4e5 * GOODPUT_GBS, 3 * GOODPUT_GBS),
                0.005);

    rig_set_service(bench, 0, NV_LINK_ISOLATED, NV_MS);
    assert_near(rig_finish(bench), NV_MS + 850 * NV_NS, 0.001);
    ck_assert_uint_gt(rig_counters(bench, 0, 0).rerouted_packets, 0);
    ck_assert_uint_eq(rig_total(bench).payload_bytes, 64 * MIB);
    rig_free(bench);
}
END_TEST

/* Each GPU has one link to each of two switches. Link 1, from a switch to the receiver, drains at 100 us.
 * That switch has no other way on, so the sender must avoid it, and the rest goes at one link's rate. */
START_TEST(a_draining_link_takes_no_new_packets_and_loses_none)
{
    rig *bench = rig_star(2, 1);
    uint32_t second_switch = rig_add(bench, NV_DEVICE_NVSWITCH);
    rig_join(bench, 0, second_switch, 1);
    rig_join(bench, 1, second_switch, 1);
    bench->conditions[1].may_change = true;
    rig_send(bench, 0, 1, 32 * MIB);
    rig_start(bench, FIDELITY, 1);
    ck_assert_int_eq(rig_run_until(bench, 100 * NV_US).reason, NV_PAUSE_HORIZON);
    rig_set_service(bench, 1, NV_LINK_DRAINING, 100 * NV_US);
    assert_near(rig_finish(bench), nv_transfer_ps(32 * MIB - 1e5 * GOODPUT_GBS, GOODPUT_GBS), 0.005);
    assert_near(rig_counters(bench, 1, 1).payload_bytes, 1e5 * GOODPUT_GBS, 0.01);
    ck_assert_uint_eq(rig_total(bench).rerouted_packets, 0);
    rig_free(bench);
}
END_TEST

/* Packets on routes made before the drain still name the link, so the arbiter itself must pass it over. */
START_TEST(the_arbiter_passes_over_a_draining_link)
{
    rig *bench = rig_star(2, 4);
    bench->conditions[4].service = NV_LINK_DRAINING;
    rig_send(bench, 0, 1, 8 * MIB);
    assert_near(gbs(8 * MIB, rig_run(bench, FIDELITY, 1) - 850 * NV_NS), 3 * GOODPUT_GBS, 0.01);
    ck_assert_uint_eq(rig_counters(bench, 4, 1).packets, 0);
    rig_free(bench);
}
END_TEST

START_TEST(a_run_longer_than_the_clock_is_refused)
{
    rig *bench = rig_star(2, 1);
    bench->link.lane_gbps = 1e-9;
    rig_send(bench, 0, 1, MIB);
    rig_start(bench, FIDELITY, 1);
    ck_assert_int_eq(rig_run_until(bench, NV_NEVER).reason, NV_PAUSE_FAILED);
    ck_assert_int_eq(bench->error.status, NV_BAD_INPUT);
    rig_free(bench);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, one_packet_cuts_through_a_switch, 0, 2);
    tcase_add_loop_test(tests, a_short_payload_is_padded_to_flits, 0, 2);
    tcase_add_loop_test(tests, each_engine_pays_its_own_headers, 0, 2);
    tcase_add_loop_test(tests, each_generation_delivers_its_share_of_line_rate, 0, 2);
    tcase_add_loop_test(tests, a_long_link_starved_of_credit_runs_at_window_over_round_trip, 0, 2);
    tcase_add_loop_test(tests, a_short_replay_buffer_limits_the_rate_likewise, 0, 2);
    tcase_add_loop_test(tests, seven_senders_share_one_receiver_fairly, 0, 2);
    tcase_add_loop_test(tests, back_pressure_reaches_the_sender, 0, 2);
    tcase_add_loop_test(tests, a_sender_keeps_to_its_own_rate, 0, 2);
    tcase_add_loop_test(tests, spraying_loads_unequal_switches_by_their_links, 0, 2);
    tcase_add_loop_test(tests, credits_steer_the_sender_round_a_weak_link_at_the_receiver, 0, 2);
    tcase_add_loop_test(tests, a_half_duplex_link_shares_its_rate, 0, 2);
    tcase_add_loop_test(tests, virtual_channels_keep_a_ring_of_switches_from_deadlock, 0, 2);
    tcase_add_test(tests, a_route_that_could_deadlock_is_refused);
    tcase_add_loop_test(tests, nothing_crosses_a_link_that_is_not_up, 0, 2);
    tcase_add_loop_test(tests, packets_caught_by_an_isolation_are_resent, 0, 2);
    tcase_add_loop_test(tests, a_draining_link_takes_no_new_packets_and_loses_none, 0, 2);
    tcase_add_loop_test(tests, the_arbiter_passes_over_a_draining_link, 0, 2);
    tcase_add_loop_test(tests, a_run_longer_than_the_clock_is_refused, 0, 2);
}
