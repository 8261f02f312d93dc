/* The bytes that each algorithm sends, worked out by hand. */
#include "collective/algorithms/tree.h"
#include "support/suite.h"
#include "support/traffic_rig.h"

/* Divisible by every count of ranks, channels and line bytes used here. */
static const uint64_t SIZE_BYTES = 120 * MIB;

static uint64_t sent_by(const traffic_rig *rig, uint32_t gpu)
{
    return ideal_network_bytes(&rig->ideal, rig->topology->gpus[gpu], NV_NONE, false);
}

static uint64_t received_by(const traffic_rig *rig, uint32_t gpu)
{
    return ideal_network_bytes(&rig->ideal, NV_NONE, rig->topology->gpus[gpu], false);
}

static uint64_t sent_between(const traffic_rig *rig, uint32_t from, uint32_t to)
{
    return ideal_network_bytes(&rig->ideal, rig->topology->gpus[from], rig->topology->gpus[to], false);
}

START_TEST(sizes_round_as_nccl_tests_rounds_them)
{
    ck_assert_uint_eq(nv_collective_size(NV_ALL_REDUCE, 8, 1002), 1002);
    ck_assert_uint_eq(nv_collective_size(NV_ALL_GATHER, 8, 127), 0);
    ck_assert_uint_eq(nv_collective_size(NV_REDUCE_SCATTER, 3, 1024), 1008);
    ck_assert_uint_eq(nv_collective_size(NV_ALLTOALL, 20, 16 * GIB), 16 * GIB - 64);
    ck_assert_uint_eq(nv_collective_size(NV_P2P, 2, 3), 3);
    ck_assert_double_eq(nv_collective_bus_factor(NV_ALL_REDUCE, 8), 1.75);
    ck_assert_double_eq(nv_collective_bus_factor(NV_ALLTOALL, 4), 0.75);
    ck_assert_double_eq(nv_collective_bus_factor(NV_BROADCAST, 8), 1);
    ck_assert_double_eq(nv_collective_bus_factor(NV_ALL_REDUCE, 1), 0);
}
END_TEST

START_TEST(each_gpu_sends_what_its_algorithm_needs)
{
    /* In eighths of the size, from and to GPU 0 of 8, which is the root. */
    const struct {
        nv_collective_kind kind;
        nv_algo algo;
        uint64_t sent, received;
    } cases[] = {
        {NV_ALL_REDUCE, NV_ALGO_RING, 14, 14},
        {NV_ALL_REDUCE, NV_ALGO_DIRECT, 14, 14},
        {NV_ALL_REDUCE, NV_ALGO_NVLS, 9, 9},
        {NV_ALL_GATHER, NV_ALGO_RING, 7, 7},
        {NV_ALL_GATHER, NV_ALGO_NVLS, 1, 8},
        {NV_REDUCE_SCATTER, NV_ALGO_RING, 7, 7},
        {NV_REDUCE_SCATTER, NV_ALGO_NVLS, 8, 1},
        {NV_BROADCAST, NV_ALGO_RING, 8, 0},
        {NV_BROADCAST, NV_ALGO_DIRECT, 56, 0},
        {NV_REDUCE, NV_ALGO_RING, 0, 8},
        {NV_ALLTOALL, NV_ALGO_AUTO, 7, 7},
        {NV_SENDRECV, NV_ALGO_AUTO, 8, 8},
        {NV_P2P, NV_ALGO_AUTO, 8, 0},
    };
    traffic_rig rig = traffic_rig_open("dgx_h100");
    for (size_t i = 0; i < NV_COUNT(cases); i++) {
        traffic_rig_run(
            &rig, traffic_rig_collective(&rig, cases[i].kind, 8, SIZE_BYTES, cases[i].algo, NV_PROTO_SIMPLE));
        ck_assert_uint_eq(sent_by(&rig, 0), SIZE_BYTES / 8 * cases[i].sent);
        ck_assert_uint_eq(received_by(&rig, 0), SIZE_BYTES / 8 * cases[i].received);
    }
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(flags_double_the_bytes_of_ll_and_add_a_fifteenth_to_ll128)
{
    traffic_rig rig = traffic_rig_open("dgx_h100");
    traffic_rig_run(&rig,
                    traffic_rig_collective(&rig, NV_ALL_GATHER, 2, SIZE_BYTES, NV_ALGO_RING, NV_PROTO_LL));
    ck_assert_uint_eq(sent_by(&rig, 0), SIZE_BYTES);
    traffic_rig_run(&rig,
                    traffic_rig_collective(&rig, NV_ALL_GATHER, 2, SIZE_BYTES, NV_ALGO_RING, NV_PROTO_LL128));
    ck_assert_uint_eq(sent_by(&rig, 0), SIZE_BYTES / 2 / 120 * 128);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(only_reads_send_requests_the_other_way)
{
    traffic_rig rig = traffic_rig_open("dgx_a100");
    const uint32_t *gpus = rig.topology->gpus;
    nv_collective collective =
        traffic_rig_collective(&rig, NV_BROADCAST, 2, SIZE_BYTES, NV_ALGO_RING, NV_PROTO_SIMPLE);
    traffic_rig_run(&rig, collective);
    assert_near((double)ideal_network_bytes(&rig.ideal, gpus[1], gpus[0], true),
                (double)SIZE_BYTES / rig.topology->nccl.reads_per_request, 1e-5); /* each message rounds up */
    ck_assert_uint_eq(ideal_network_bytes(&rig.ideal, gpus[0], gpus[1], true), 0);
    rig.topology->nccl.use_reads = false;
    traffic_rig_run(&rig, collective);
    ck_assert_uint_eq(ideal_network_bytes(&rig.ideal, NV_NONE, NV_NONE, true), 0);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(rings_load_a_mesh_in_proportion_to_its_links)
{
    /* GPU 0 has six links: one each to GPUs 1 and 2, two each to 3 and 4. */
    traffic_rig rig = traffic_rig_open("dgx1_v100");
    traffic_rig_run(
        &rig, traffic_rig_collective(&rig, NV_ALL_GATHER, 8, SIZE_BYTES, NV_ALGO_RING, NV_PROTO_SIMPLE));
    const uint64_t links[8] = {0, 1, 1, 2, 2, 0, 0, 0};
    for (uint32_t gpu = 1; gpu < 8; gpu++)
        ck_assert_uint_eq(sent_between(&rig, 0, gpu), SIZE_BYTES / 8 * 7 / 6 * links[gpu]);
    traffic_rig_close(&rig);
}
END_TEST

static uint64_t sent_off_node(const traffic_rig *rig, uint32_t node, uint32_t rank_count)
{
    uint64_t bytes = 0;
    for (uint32_t from = 8 * node; from < 8 * node + 8; from++) {
        for (uint32_t to = 0; to < rank_count; to++)
            bytes += to / 8 == node ? 0 : sent_between(rig, from, to);
    }
    return bytes;
}

START_TEST(trees_send_each_byte_once_each_way_between_nodes)
{
    const nv_algo algos[] = {NV_ALGO_TREE, NV_ALGO_NVLS_TREE};
    traffic_rig rig = traffic_rig_open("cluster_h100_ib");
    traffic_rig_run(&rig,
                    traffic_rig_collective(&rig, NV_ALL_REDUCE, 64, SIZE_BYTES, algos[_i], NV_PROTO_SIMPLE));
    uint64_t all_bytes = 0;
    for (uint32_t node = 0; node < 8; node++) {
        /* Half the data to a parent and two children, and half to a parent alone. */
        ck_assert_uint_le(sent_off_node(&rig, node, 64), 2 * SIZE_BYTES);
        all_bytes += sent_off_node(&rig, node, 64);
    }
    ck_assert_uint_eq(all_bytes, SIZE_BYTES * 2 * 7);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(both_trees_are_shallow_and_binary)
{
    for (uint32_t count = 1; count <= 70; count++) {
        for (int second = 0; second < 2; second++) {
            uint32_t children[70] = {0};
            for (uint32_t node = 0; node < count; node++) {
                uint32_t parent = nv_double_tree_parent(node, count, second);
                ck_assert(parent == NV_NONE || ++children[parent] <= 2);
                double depth = 0;
                for (; parent != NV_NONE; parent = nv_double_tree_parent(parent, count, second))
                    ck_assert(++depth <= ceil(log2(count)));
            }
        }
    }
}
END_TEST

START_TEST(weights_and_skew_set_the_sizes_of_an_alltoall)
{
    traffic_rig rig = traffic_rig_open("dgx_h100");
    nv_collective collective =
        traffic_rig_collective(&rig, NV_ALLTOALL, 3, 33 * MIB, NV_ALGO_AUTO, NV_PROTO_SIMPLE);
    collective.skew = 1; /* 1 : 1/2 : 1/3, or 6 : 3 : 2 */
    traffic_rig_run(&rig, collective);
    ck_assert_uint_eq(sent_between(&rig, 2, 0), 18 * MIB);
    ck_assert_uint_eq(sent_between(&rig, 2, 1), 9 * MIB);
    ck_assert_uint_eq(sent_between(&rig, 0, 2), 6 * MIB);

    const double shares[] = {0, 7, 0, 1, 0, 0, 0, 0, 1}; /* rows of 3 on average */
    collective.shares = shares;
    traffic_rig_run(&rig, collective);
    ck_assert_uint_eq(sent_between(&rig, 0, 1), 77 * MIB);
    ck_assert_uint_eq(sent_between(&rig, 1, 0), 11 * MIB);
    ck_assert_uint_eq(sent_by(&rig, 2), 0);
    traffic_rig_close(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, sizes_round_as_nccl_tests_rounds_them);
    tcase_add_test(tests, each_gpu_sends_what_its_algorithm_needs);
    tcase_add_test(tests, flags_double_the_bytes_of_ll_and_add_a_fifteenth_to_ll128);
    tcase_add_test(tests, only_reads_send_requests_the_other_way);
    tcase_add_test(tests, rings_load_a_mesh_in_proportion_to_its_links);
    tcase_add_loop_test(tests, trees_send_each_byte_once_each_way_between_nodes, 0, 2);
    tcase_add_test(tests, both_trees_are_shallow_and_binary);
    tcase_add_test(tests, weights_and_skew_set_the_sizes_of_an_alltoall);
}
