/* FEC and ARQ against their formulas. Counts must fall within 4 standard deviations (99.99% confidence).
 * A loop test runs at `packet`, then at `train`. */
#include "support/rig.h"
#include "support/suite.h"

#define FIDELITY ((nv_fidelity)(NV_FIDELITY_PACKET + _i % 2))
#define MIB (UINT64_C(1) << 20)

static const int64_t PACKET_PS = INT64_C(272) * 40;
static const double PACKET_BITS = 272 * 8;

#define assert_count(count, expected) assert_near(count, expected, 4 / sqrt(expected))

/* Two GPUs joined by `width` links, and one flow. */
static rig *noisy_pair(uint32_t width, nv_fec fec, double ber, uint64_t size_bytes)
{
    rig *bench = rig_create();
    bench->link.fec = bench->link.default_fec = fec;
    bench->link.buffer_bytes = bench->link.replay_bytes = 64 << 10;
    rig_add(bench, NV_DEVICE_GPU);
    rig_join(bench, 0, rig_add(bench, NV_DEVICE_GPU), width);
    for (uint32_t link = 0; link < width; link++)
        bench->conditions[link].ber = ber;
    rig_send(bench, 0, 1, size_bytes);
    return bench;
}

static const nv_fec NO_FEC = {0};
static const nv_fec RS544 = {544, 514, 10};

/* The binomial tail, at bit error rates of 1e-5, 1e-4, 2.4e-4 and 1e-3. */
static const double RATES[] = {1e-5, 1e-4, 2.4e-4, 1e-3};
static const struct {
    nv_fec fec;
    double failure[4];
} CODES[] = {
    {{544, 514, 10}, {2.140e-34, 1.360e-18, 8.152e-13, 1.530e-4}},
    {{546, 516, 10}, {2.271e-34, 1.441e-18, 8.613e-13, 1.595e-4}},
    {{272, 258, 10}, {6.540e-18, 5.279e-10, 4.170e-7, 6.431e-3}},
    {{528, 514, 10}, {1.356e-15, 8.927e-8, 5.154e-5, 1.605e-1}},
};

START_TEST(the_failure_formula_matches_the_table)
{
    for (int rate = 0; rate < 4; rate++)
        assert_near(nv_fec_failure(CODES[_i].fec, RATES[rate]), CODES[_i].failure[rate], 0.001);
}
END_TEST

START_TEST(codewords_fail_as_often_as_the_table_says)
{
    for (size_t code = 0; code < NV_COUNT(CODES); code++)
        for (int rate = 2; rate < 4; rate++) {
            double failure = CODES[code].failure[rate];
            if (failure < 1e-5)
                continue; /* too rare to count */
            rig *bench = noisy_pair(4, CODES[code].fec, RATES[rate], failure < 1e-3 ? 1024 * MIB : 16 * MIB);
            rig_run(bench, FIDELITY, 1);
            nv_link_counters total = rig_total(bench);
            assert_count(total.fec_uncorrectable, failure * (double)total.fec_codewords);
            ck_assert_uint_gt(total.fec_uncorrectable, 50);
            rig_free(bench);
        }
}
END_TEST

START_TEST(the_histogram_of_corrections_is_binomial)
{
    rig *bench = noisy_pair(2, RS544, 1e-4, 64 * MIB);
    rig_run(bench, FIDELITY, 1);
    nv_link_counters total = rig_total(bench);
    double codewords = 64.0 * MIB / 256 * PACKET_BITS / 5140;
    assert_near(total.fec_codewords, codewords, 1e-4);
    double wrong = 1 - pow(1 - 1e-4, 10);
    double clean = codewords * pow(1 - wrong, 544);
    assert_count(total.fec_corrected, codewords - clean);
    assert_count(total.fec_histogram[1], clean * 544 * wrong / (1 - wrong));
    assert_count(total.fec_histogram[2], clean * 544 * 543 / 2 * pow(wrong / (1 - wrong), 2));
    ck_assert_uint_eq(total.replays, 0);
    rig_free(bench);
}
END_TEST

/* (1 - p) / (1 + (N - 1) p), for N packets resent per error and a chance p of losing each. */
static const struct {
    int64_t resent;
    double loss, efficiency;
} GO_BACK_N[] = {{20, 1e-3, 0.9804}, {20, 1e-2, 0.8319}, {100, 1e-3, 0.9090}, {20, 0.2, 0.1667}};

START_TEST(goodput_follows_the_go_back_n_formula)
{
    double loss = GO_BACK_N[_i / 2].loss;
    double efficiency = GO_BACK_N[_i / 2].efficiency;
    double packets = 1 << 20;
    rig *bench = noisy_pair(2, NO_FEC, 1 - pow(1 - loss, 1 / PACKET_BITS), 256 * MIB);
    bench->link.ack_timeout_ps = (GO_BACK_N[_i / 2].resent - 1) * PACKET_PS;
    bench->link.delay_ps = 50 * NV_NS;
    int64_t time_ps = rig_run(bench, FIDELITY, 1);
    double spread = 4 * (1 - efficiency) / sqrt(packets * loss) + 2e-4;
    assert_near(packets / 2 * (double)PACKET_PS / (double)time_ps, efficiency, spread);

    nv_link_counters total = rig_total(bench);
    assert_near(packets / (double)total.packets, efficiency, spread);
    assert_count(total.replays, packets * loss / (1 - loss));
    assert_count(total.crc_errors, (double)total.packets * loss);
    assert_count(total.acks_lost, packets * (1 - pow(1 - loss, 16.0 / 272)));
    ck_assert_uint_eq(total.payload_bytes, 256 * MIB);
    rig_free(bench);
}
END_TEST

START_TEST(physical_retry_waits_a_round_trip_instead_of_a_time_out)
{
    for (int plr = 0; plr < 2; plr++) {
        rig *bench = noisy_pair(1, (nv_fec){272, 258, 10}, 1e-3, 16 * MIB);
        bench->link.plr = plr;
        int64_t time_ps = rig_run(bench, FIDELITY, 1);
        nv_link_counters total = rig_total(bench);
        int64_t retry_ps = PACKET_PS + (plr ? 200 * NV_NS : NV_US);
        assert_near(time_ps - 65536 * PACKET_PS - 600 * NV_NS, (int64_t)total.replays * retry_ps, 0.01);
        ck_assert_uint_eq(total.plr_retries, plr ? total.replays : 0);
        ck_assert_int_eq(total.crc_errors == 0, plr);
        rig_free(bench);
    }
}
END_TEST

START_TEST(sixteen_failures_in_a_row_reach_the_retry_limit)
{
    rig *bench = noisy_pair(1, RS544, 0.1, MIB);
    rig_start(bench, FIDELITY, 1);
    nv_pause pause = rig_run_until(bench, NV_NEVER);
    ck_assert_int_eq(pause.reason, NV_PAUSE_RETRY_LIMIT);
    ck_assert_int_eq(pause.at_ps, 16 * (PACKET_PS + NV_US));
    ck_assert_uint_eq(rig_total(bench).payload_bytes, 0);

    bench->conditions[0].ber = 0;
    rig_set_service(bench, 0, NV_LINK_UP, NV_MS);
    assert_near(rig_finish(bench), NV_MS + 4096 * PACKET_PS + 600 * NV_NS, 1e-4);
    rig_free(bench);
}
END_TEST

START_TEST(without_arq_the_first_error_reaches_it)
{
    rig *bench = noisy_pair(1, NO_FEC, 1e-6, 16 * MIB);
    bench->link.arq = false;
    rig_start(bench, FIDELITY, 1);
    ck_assert_int_eq(rig_run_until(bench, NV_NEVER).reason, NV_PAUSE_RETRY_LIMIT);
    ck_assert_uint_eq(rig_total(bench).replays, 0);
    rig_free(bench);
}
END_TEST

/* Sends come 20 us apart, so no later ACK can stand in for a lost one, and each costs a resend. */
START_TEST(a_lone_packet_whose_ack_is_lost_is_resent)
{
    rig *bench = noisy_pair(1, NO_FEC, 2e-3, 16);
    for (int64_t flow = 1; flow < RIG_FLOWS; flow++)
        rig_send(bench, 0, 1, 16)->start_ps = flow * 20 * NV_US;
    rig_run(bench, FIDELITY, 1);
    nv_link_counters total = rig_total(bench);
    assert_count(total.acks_lost, RIG_FLOWS * (1 - pow(1 - 2e-3, 128)));
    assert_near(total.replays - total.crc_errors, total.acks_lost, 0.03);
    rig_free(bench);
}
END_TEST

/* A burst of 100 bits on average spoils 10 symbols of one codeword, or fewer than 3 of each of four. */
START_TEST(interleaving_spreads_a_short_burst_over_codewords)
{
    uint64_t failures[2];
    for (int woven = 0; woven < 2; woven++) {
        rig *bench = noisy_pair(1, RS544, 0, 64 * MIB);
        bench->link.fec_interleave = woven ? 4 : 1;
        bench->conditions[0].burst = (nv_burst){.ber = 0.5, .length_bits = 100, .gap_bits = 1e6};
        rig_run(bench, FIDELITY, 1);
        nv_link_counters total = rig_total(bench);
        failures[woven] = total.fec_uncorrectable;
        if (!woven) /* a burst starts in 5290 of every million bits, and outlasts 15 symbols with chance
                       e^-1.5 */
            assert_count(failures[0], (double)total.fec_codewords * 5290 / 1e6 * exp(-1.5));
        rig_free(bench);
    }
    ck_assert_uint_lt(failures[1] * 10, failures[0]);
}
END_TEST

/* Errors that come together cost one replay together: a burst is over long before the time-out. */
START_TEST(a_burst_costs_one_replay)
{
    rig *bench = noisy_pair(1, NO_FEC, 0, 64 * MIB);
    bench->conditions[0].burst = (nv_burst){.ber = 0.5, .length_bits = 5000, .gap_bits = 1e6};
    rig_run(bench, FIDELITY, 1);
    assert_count(rig_total(bench).replays, 64.0 * MIB / 256 * PACKET_BITS / 1e6);
    rig_free(bench);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_failure_formula_matches_the_table, 0, NV_COUNT(CODES));
    tcase_add_loop_test(tests, codewords_fail_as_often_as_the_table_says, 0, 2);
    tcase_add_loop_test(tests, the_histogram_of_corrections_is_binomial, 0, 2);
    tcase_add_loop_test(tests, goodput_follows_the_go_back_n_formula, 0, 2 * NV_COUNT(GO_BACK_N));
    tcase_add_loop_test(tests, physical_retry_waits_a_round_trip_instead_of_a_time_out, 0, 2);
    tcase_add_loop_test(tests, sixteen_failures_in_a_row_reach_the_retry_limit, 0, 2);
    tcase_add_loop_test(tests, without_arq_the_first_error_reaches_it, 0, 2);
    tcase_add_loop_test(tests, a_lone_packet_whose_ack_is_lost_is_resent, 0, 2);
    tcase_add_loop_test(tests, interleaving_spreads_a_short_burst_over_codewords, 0, 2);
    tcase_add_loop_test(tests, a_burst_costs_one_replay, 0, 2);
}
