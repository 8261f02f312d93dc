/* PAT, CollNet, the one-shot, two-shot and GPU-initiated kernels, and the collectives made of sends: their
 * data, and their times where those can be derived. The ideal network takes 1 us and moves 100 GB/s. */
#include "support/suite.h"
#include "support/traffic_rig.h"

/* None, fewer bytes than ranks, and sizes that end in a short chunk, slice or loop. */
static const uint64_t SIZES_BYTES[] = {0, 4, 1001, 70001, 3 * MIB + 52, 70 * MIB + 4};

static void check_data(traffic_rig *rig, nv_collective collective)
{
    traffic_rig_check_data(rig, collective, SIZES_BYTES, NV_COUNT(SIZES_BYTES));
}

static nv_collective on_first(const traffic_rig *rig, nv_collective_kind kind, uint32_t rank_count,
                              nv_algo algo)
{
    return traffic_rig_collective(rig, kind, rank_count, 4 * KIB, algo, NV_PROTO_AUTO);
}

static int64_t time_ps(traffic_rig *rig, nv_collective collective)
{
    nv_outcome outcome = traffic_rig_run(rig, collective);
    return outcome.end_ps - outcome.start_ps;
}

START_TEST(pat_is_right_for_any_number_of_nodes_and_waits_once_for_each_doubling)
{
    traffic_rig rig = traffic_rig_open("cluster_h100_ib");
    uint32_t gpus[16];
    for (size_t node = 0; node < NV_COUNT(gpus); node++)
        gpus[node] = rig.topology->gpus[8 * node];
    nv_collective collective = on_first(&rig, _i ? NV_ALL_GATHER : NV_REDUCE_SCATTER, 2, NV_ALGO_PAT);
    collective.devices = gpus;
    int64_t times_ps[NV_COUNT(gpus) + 1];
    for (; collective.rank_count <= NV_COUNT(gpus); collective.rank_count++) {
        check_data(&rig, collective);
        times_ps[collective.rank_count] = time_ps(&rig, collective);
    }
    /* From 2 nodes to 16 is three more hops, where a ring would take 14. */
    ck_assert_double_eq_tol((double)(times_ps[16] - times_ps[2]) / (double)(times_ps[4] - times_ps[2]), 3,
                            0.5);
    traffic_rig_refuse(&rig, on_first(&rig, NV_ALL_GATHER, 16, NV_ALGO_PAT), "one GPU in each node");
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(collnet_is_right_on_equal_and_unequal_nodes)
{
    traffic_rig rig = traffic_rig_open("cluster_h100_ib");
    nv_algo algo = _i ? NV_ALGO_COLLNET_CHAIN : NV_ALGO_COLLNET_DIRECT;
    const uint32_t rank_counts[] = {9, 16, 21, 40};
    for (size_t i = 0; i < NV_COUNT(rank_counts); i++)
        check_data(&rig, on_first(&rig, NV_ALL_REDUCE, rank_counts[i], algo));
    traffic_rig_refuse(&rig, on_first(&rig, NV_ALL_REDUCE, 8, algo), "do not cross");
    traffic_rig_close(&rig);

    rig = traffic_rig_open("cluster_h100_roce");
    traffic_rig_refuse(&rig, on_first(&rig, NV_ALL_REDUCE, 16, algo), "switches that reduce");
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(one_shot_and_two_shot_are_right_with_and_without_switches_that_add)
{
    const char *const machines[] = {"dgx_h100", "dgx_a100", "dgx1_v100"};
    const nv_collective_kind kinds[] = {NV_ALL_REDUCE, NV_ALL_GATHER, NV_REDUCE_SCATTER};
    traffic_rig rig = traffic_rig_open(machines[_i]);
    for (size_t i = 0; i < NV_COUNT(kinds); i++) {
        for (uint32_t rank_count = 1; rank_count <= 8; rank_count += 1 + rank_count / 2) {
            check_data(&rig, on_first(&rig, kinds[i], rank_count, NV_ALGO_ONE_SHOT));
            check_data(&rig, on_first(&rig, kinds[i], rank_count, NV_ALGO_TWO_SHOT));
        }
    }
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(one_shot_takes_a_launch_and_one_trip)
{
    traffic_rig rig = traffic_rig_open("dgx_h100");
    const nv_nccl_spec *nccl = &rig.topology->nccl;
    nv_collective collective =
        traffic_rig_collective(&rig, NV_ALL_REDUCE, 2, 1000, NV_ALGO_ONE_SHOT, NV_PROTO_AUTO);
    const int64_t trip_ps = NV_US + 10 * NV_NS;
    ck_assert_int_eq(time_ps(&rig, collective), nccl->launch_ps + nccl->sentinel_reset_ps + trip_ps);
    collective.graph = true;
    ck_assert_int_eq(time_ps(&rig, collective), nccl->graph_launch_ps + nccl->sentinel_reset_ps + trip_ps);
    collective.proto = NV_PROTO_LL; /* twice the bytes, and no sentinel */
    ck_assert_int_eq(time_ps(&rig, collective), nccl->graph_launch_ps + trip_ps + 10 * NV_NS);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(sends_and_receives_are_right_in_every_pattern)
{
    traffic_rig rig = traffic_rig_open("cluster_h100_ib");
    const uint32_t rank_counts[] = {1, 2, 5, 8, 11, 16};
    for (size_t i = 0; i < NV_COUNT(rank_counts); i++) {
        uint32_t rank_count = rank_counts[i];
        check_data(&rig, on_first(&rig, NV_GATHER, rank_count, NV_ALGO_AUTO));
        check_data(&rig, on_first(&rig, NV_SCATTER, rank_count, NV_ALGO_AUTO));
        check_data(&rig, on_first(&rig, NV_ALLTOALLV, rank_count, NV_ALGO_AUTO));
        nv_collective dispatch = on_first(&rig, NV_ALLTOALL, rank_count, NV_ALGO_GPU_INITIATED);
        check_data(&rig, dispatch);
        dispatch.skew = 1;
        check_data(&rig, dispatch);
        if (rank_count & (rank_count - 1))
            traffic_rig_refuse(&rig, on_first(&rig, NV_HYPERCUBE, rank_count, NV_ALGO_AUTO), "power of two");
        else
            check_data(&rig, on_first(&rig, NV_HYPERCUBE, rank_count, NV_ALGO_AUTO));
    }
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(a_hypercube_is_one_sendrecv_for_each_bit)
{
    traffic_rig rig = traffic_rig_open("dgx_h100");
    double sendrecv_ps =
        (double)time_ps(&rig, traffic_rig_collective(&rig, NV_SENDRECV, 8, 16, NV_ALGO_AUTO, NV_PROTO_AUTO));
    double cube_ps = (double)time_ps(
        &rig, traffic_rig_collective(&rig, NV_HYPERCUBE, 8, 128, NV_ALGO_AUTO, NV_PROTO_AUTO));
    ck_assert_double_eq_tol(cube_ps / sendrecv_ps, 3, 0.02);
    traffic_rig_close(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, pat_is_right_for_any_number_of_nodes_and_waits_once_for_each_doubling, 0, 2);
    tcase_add_loop_test(tests, collnet_is_right_on_equal_and_unequal_nodes, 0, 2);
    tcase_add_loop_test(tests, one_shot_and_two_shot_are_right_with_and_without_switches_that_add, 0, 3);
    tcase_add_test(tests, one_shot_takes_a_launch_and_one_trip);
    tcase_add_test(tests, sends_and_receives_are_right_in_every_pattern);
    tcase_add_test(tests, a_hypercube_is_one_sendrecv_for_each_bit);
}
