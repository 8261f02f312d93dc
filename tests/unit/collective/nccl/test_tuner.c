/* What `auto` chooses, and what is refused. */
#include "support/suite.h"
#include "support/traffic_rig.h"

static nv_outcome choose(traffic_rig *rig, nv_collective_kind kind, uint32_t rank_count, uint64_t size_bytes)
{
    rig->skips = true;
    return traffic_rig_run(
        rig, traffic_rig_collective(rig, kind, rank_count, size_bytes, NV_ALGO_AUTO, NV_PROTO_AUTO));
}

START_TEST(channel_counts_are_those_in_nccl_logs)
{
    const struct {
        const char *machine;
        uint32_t rank_count, channels;
    } cases[] = {{"dgx1_p100", 8, 8}, {"dgx1_v100", 8, 12}, {"dgx2", 16, 12},           {"dgx_a100", 8, 24},
                 {"dgx_h100", 8, 24}, {"dgx_b200", 8, 32},  {"cluster_h100_ib", 16, 16}};
    for (size_t i = 0; i < NV_COUNT(cases); i++) {
        traffic_rig rig = traffic_rig_open(cases[i].machine);
        ck_assert_uint_eq(choose(&rig, NV_ALL_GATHER, cases[i].rank_count, GIB).channels, cases[i].channels);
        traffic_rig_close(&rig);
    }
}
END_TEST

START_TEST(small_messages_shed_channels)
{
    /* A ring with LL wants 512 threads x 8 bytes x 8 ranks, or 32 KiB, for each channel. */
    traffic_rig rig = traffic_rig_open("dgx_h100");
    ck_assert_uint_eq(choose(&rig, NV_ALL_REDUCE, 8, 8).channels, 1);
    ck_assert_uint_eq(choose(&rig, NV_ALL_REDUCE, 8, 160 * KIB).channels, 5);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(protocols_change_where_their_estimates_cross)
{
    /* all_gather on 8 H100s, in us: LL 10.8 + S/161 GB/s, LL128 27.3 + S/378.5, Simple 32.2 + S/411.4.
     * They cross at 4.63 MB and 23.2 MB. */
    traffic_rig rig = traffic_rig_open("dgx_h100");
    ck_assert_int_eq(choose(&rig, NV_ALL_GATHER, 8, 4500000).proto, NV_PROTO_LL);
    ck_assert_int_eq(choose(&rig, NV_ALL_GATHER, 8, 4750000).proto, NV_PROTO_LL128);
    ck_assert_int_eq(choose(&rig, NV_ALL_GATHER, 8, 22500000).proto, NV_PROTO_LL128);
    ck_assert_int_eq(choose(&rig, NV_ALL_GATHER, 8, 24000000).proto, NV_PROTO_SIMPLE);
    ck_assert_int_eq(choose(&rig, NV_ALLTOALL, 8, 128 * KIB).proto, NV_PROTO_LL);
    ck_assert_int_eq(choose(&rig, NV_ALLTOALL, 8, 256 * KIB).proto, NV_PROTO_SIMPLE);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(algorithms_suit_the_group)
{
    traffic_rig rig = traffic_rig_open("cluster_h100_ib");
    ck_assert_int_eq(choose(&rig, NV_ALL_REDUCE, 4, GIB).algo, NV_ALGO_RING);
    ck_assert_int_eq(choose(&rig, NV_ALL_REDUCE, 8, GIB).algo, NV_ALGO_NVLS);
    ck_assert_int_eq(choose(&rig, NV_ALL_REDUCE, 16, GIB).algo, NV_ALGO_NVLS_TREE);
    ck_assert_int_eq(choose(&rig, NV_ALL_REDUCE, 128, KIB).algo, NV_ALGO_TREE);
    ck_assert_int_eq(choose(&rig, NV_ALL_REDUCE, 16, KIB).tier, NV_TIER_NETWORK);
    rig.topology->nccl.use_nvls = false;
    ck_assert_int_eq(choose(&rig, NV_ALL_REDUCE, 8, GIB).algo, NV_ALGO_RING);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(what_cannot_run_is_refused_with_the_reason)
{
    const struct {
        const char *machine;
        nv_collective_kind kind;
        uint32_t rank_count;
        nv_algo algo;
        nv_proto proto;
        const char *reason;
    } cases[] = {
        {"dgx_a100", NV_ALL_REDUCE, 8, NV_ALGO_NVLS, NV_PROTO_AUTO, "NVSwitches cannot reduce"},
        {"gh200_quad", NV_ALL_REDUCE, 4, NV_ALGO_NVLS, NV_PROTO_AUTO, "no NVSwitch"},
        {"dgx_h100", NV_ALL_REDUCE, 8, NV_ALGO_NVLS, NV_PROTO_LL, "only the simple protocol"},
        {"dgx_h100", NV_ALL_REDUCE, 8, NV_ALGO_NVLS_TREE, NV_PROTO_AUTO, "one NVLink domain"},
        {"dgx_h100", NV_BROADCAST, 8, NV_ALGO_NVLS, NV_PROTO_AUTO, "runs only all_reduce, all_gather"},
        {"dgx_h100", NV_ALL_GATHER, 8, NV_ALGO_TREE, NV_PROTO_AUTO, "runs only all_reduce"},
        {"dgx_h100", NV_P2P, 1, NV_ALGO_AUTO, NV_PROTO_AUTO, "list two"},
        {"dgx_h100", NV_ALLTOALL, 0, NV_ALGO_AUTO, NV_PROTO_AUTO, "no GPUs"},
        {"dgx1_p100", NV_ALL_REDUCE, 8, NV_ALGO_AUTO, NV_PROTO_LL128, "Volta and later"},
        {"pcie_8gpu", NV_ALLTOALL, 8, NV_ALGO_AUTO, NV_PROTO_LL128, "needs NVLink"},
        {"cluster_h100_ib", NV_ALL_REDUCE, 16, NV_ALGO_NVLS, NV_PROTO_AUTO, "several NVLink domains"},
        {"cluster_h100_ib", NV_ALL_REDUCE, 9, NV_ALGO_NVLS_TREE, NV_PROTO_AUTO, "two or more GPUs"},
    };
    for (size_t i = 0; i < NV_COUNT(cases); i++) {
        traffic_rig rig = traffic_rig_open(cases[i].machine);
        traffic_rig_refuse(&rig,
                           traffic_rig_collective(&rig, cases[i].kind, cases[i].rank_count, MIB,
                                                  cases[i].algo, cases[i].proto),
                           cases[i].reason);
        traffic_rig_close(&rig);
    }
}
END_TEST

START_TEST(a_bad_collective_is_refused)
{
    traffic_rig rig = traffic_rig_open("dgx_h100");
    const nv_collective good = traffic_rig_collective(&rig, NV_ALLTOALL, 2, MIB, NV_ALGO_AUTO, NV_PROTO_AUTO);
    nv_collective bad = good;
    bad.root = 2;
    traffic_rig_refuse(&rig, bad, "ranks run from 0 to 1");
    bad = good;
    bad.size_bytes = UINT64_MAX;
    traffic_rig_refuse(&rig, bad, "over the limit");
    bad = good;
    bad.devices = (const uint32_t[]){rig.topology->gpus[1], rig.topology->gpus[1]};
    traffic_rig_refuse(&rig, bad, "gpu1 twice");
    bad.devices = (const uint32_t[]){rig.topology->gpus[1], nv_topology_find(rig.topology, "nvswitch0")};
    traffic_rig_refuse(&rig, bad, "cannot run on nvswitch0");
    bad = good;
    bad.skew = -1;
    traffic_rig_refuse(&rig, bad, "not negative");
    bad.shares = (const double[]){0, 0, 0, 0};
    traffic_rig_refuse(&rig, bad, "above zero");
    bad.shares = (const double[]){1, -1, 1, 1};
    traffic_rig_refuse(&rig, bad, "not negative");
    traffic_rig_close(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, channel_counts_are_those_in_nccl_logs);
    tcase_add_test(tests, small_messages_shed_channels);
    tcase_add_test(tests, protocols_change_where_their_estimates_cross);
    tcase_add_test(tests, algorithms_suit_the_group);
    tcase_add_test(tests, what_cannot_run_is_refused_with_the_reason);
    tcase_add_test(tests, a_bad_collective_is_refused);
}
