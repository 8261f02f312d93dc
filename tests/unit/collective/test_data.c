/* Every algorithm leaves the right data on every rank, and the check that says so can fail. */
#include "collective/algorithms/algorithm.h"
#include "collective/execution.h"
#include "support/suite.h"
#include "support/traffic_rig.h"

static const struct {
    nv_collective_kind kind;
    nv_algo algo;
} PAIRINGS[] = {
    {NV_ALL_REDUCE, NV_ALGO_RING},       {NV_ALL_REDUCE, NV_ALGO_TREE},   {NV_ALL_REDUCE, NV_ALGO_DIRECT},
    {NV_ALL_GATHER, NV_ALGO_RING},       {NV_ALL_GATHER, NV_ALGO_DIRECT}, {NV_REDUCE_SCATTER, NV_ALGO_RING},
    {NV_REDUCE_SCATTER, NV_ALGO_DIRECT}, {NV_BROADCAST, NV_ALGO_RING},    {NV_BROADCAST, NV_ALGO_DIRECT},
    {NV_REDUCE, NV_ALGO_RING},           {NV_REDUCE, NV_ALGO_DIRECT},     {NV_ALLTOALL, NV_ALGO_AUTO},
    {NV_SENDRECV, NV_ALGO_AUTO},
};

/* None, fewer bytes than ranks, and sizes that end in a short chunk, slice or loop. */
static const uint64_t SIZES_BYTES[] = {0, 4, 100, 70001, 3 * MIB + 52, 30 * MIB + 4};

static void check_sizes(traffic_rig *rig, nv_collective collective)
{
    traffic_rig_check_data(rig, collective, SIZES_BYTES, NV_COUNT(SIZES_BYTES));
}

static void check_pairings(traffic_rig *rig, uint32_t rank_count, nv_proto proto)
{
    for (size_t i = 0; i < NV_COUNT(PAIRINGS); i++)
        check_sizes(rig,
                    traffic_rig_collective(rig, PAIRINGS[i].kind, rank_count, 0, PAIRINGS[i].algo, proto));
}

START_TEST(every_algorithm_and_protocol_is_right_on_one_switch)
{
    traffic_rig rig = traffic_rig_open("gb200_nvl72");
    for (uint32_t rank_count = 1; rank_count <= 9; rank_count++) {
        for (nv_proto proto = NV_PROTO_LL; proto <= NV_PROTO_SIMPLE; proto++)
            check_pairings(&rig, rank_count, proto);
    }
    check_pairings(&rig, 19, NV_PROTO_AUTO);
    check_pairings(&rig, 72, NV_PROTO_AUTO);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(every_algorithm_is_right_on_a_mesh_and_on_pcie)
{
    const char *const machines[] = {"dgx1_v100", "pcie_8gpu"};
    traffic_rig rig = traffic_rig_open(machines[_i]);
    for (uint32_t rank_count = 2; rank_count <= 8; rank_count++)
        check_pairings(&rig, rank_count, NV_PROTO_AUTO);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(every_algorithm_is_right_across_equal_and_unequal_nodes)
{
    traffic_rig rig = traffic_rig_open("cluster_h100_ib");
    const uint32_t rank_counts[] = {9, 16, 21, 40};
    for (size_t i = 0; i < NV_COUNT(rank_counts); i++)
        check_pairings(&rig, rank_counts[i], NV_PROTO_AUTO);
    for (uint32_t nodes = 2; nodes <= 16; nodes++) {
        uint32_t rank_count = 8 * nodes - nodes % 3;
        check_sizes(
            &rig, traffic_rig_collective(&rig, NV_ALL_REDUCE, rank_count, 0, NV_ALGO_TREE, NV_PROTO_SIMPLE));
        check_sizes(&rig, traffic_rig_collective(&rig, NV_ALL_REDUCE, rank_count, 0, NV_ALGO_NVLS_TREE,
                                                 NV_PROTO_AUTO));
    }
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(nvls_is_right_on_one_and_two_levels_in_any_rank_order)
{
    traffic_rig rig = traffic_rig_open("dgx_gh200");
    uint32_t scattered[256];
    for (uint32_t rank = 0; rank < NV_COUNT(scattered); rank++)
        scattered[rank] = rig.topology->gpus[rank * 37 % 256];
    const nv_collective_kind kinds[] = {NV_ALL_REDUCE, NV_ALL_GATHER, NV_REDUCE_SCATTER};
    const uint32_t rank_counts[] = {1, 2, 3, 7, 8, 9, 29, 256};
    for (size_t k = 0; k < NV_COUNT(kinds); k++) {
        for (size_t i = 0; i < NV_COUNT(rank_counts); i++) {
            nv_collective collective =
                traffic_rig_collective(&rig, kinds[k], rank_counts[i], 0, NV_ALGO_NVLS, NV_PROTO_AUTO);
            check_sizes(&rig, collective);
            collective.devices = scattered;
            check_sizes(&rig, collective);
        }
    }
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(uneven_alltoall_is_right)
{
    traffic_rig rig = traffic_rig_open("gb200_nvl72");
    nv_random random = nv_random_stream(1, "weights", 0);
    double shares[20 * 20];
    for (size_t i = 0; i < NV_COUNT(shares); i++)
        shares[i] = nv_random_below(&random, 4);
    const uint32_t rank_counts[] = {2, 5, 20};
    for (size_t i = 0; i < NV_COUNT(rank_counts); i++) {
        nv_collective collective =
            traffic_rig_collective(&rig, NV_ALLTOALL, rank_counts[i], 0, NV_ALGO_AUTO, NV_PROTO_AUTO);
        collective.skew = 1.5;
        check_sizes(&rig, collective);
        collective.shares = shares;
        check_sizes(&rig, collective);
    }
    traffic_rig_close(&rig);
}
END_TEST

/* A ring all_reduce in which rank 2 gets one thing wrong, chosen by the plan's unused root. */
typedef enum {
    SOUND,
    OMITS_ITS_INPUT,
    ADDS_ITS_INPUT_TWICE,
    FORGETS_TO_STORE,
    STORES_A_PARTIAL_SUM,
    MISPLACES_A_CHUNK,
    FLAW_COUNT,
} flaw;

static bool flawed_step(const nv_program *program, const nv_thread_block *block, uint64_t loop,
                        uint32_t index, nv_step *step)
{
    bool has_data = nv_ring_algorithm.kernel->step(program, block, loop, index, step);
    flaw planted = block->rank == 2 ? (flaw)program->plan->collective.root : SOUND;
    bool second = index == 1;
    bool last = index + 1 == block->step_count;
    if (planted == OMITS_ITS_INPUT && second)
        step->actions = 0;
    if (planted == ADDS_ITS_INPUT_TWICE && last)
        step->actions |= NV_STEP_OWN;
    if (planted == FORGETS_TO_STORE && last)
        step->actions = 0;
    if (planted == STORES_A_PARTIAL_SUM && second)
        step->actions |= NV_STEP_STORE;
    if (planted == MISPLACES_A_CHUNK && last) {
        step->begin += 16;
        step->end += 16;
    }
    return has_data;
}

static void forward_notice(void *self, nv_notice notice, uint64_t tag, int64_t now_ps)
{
    nv_execution_notify(self, notice, tag, now_ps);
}

START_TEST(a_planted_flaw_is_caught)
{
    /* A wrong sum reaches all 8 ranks; a wrong last step spoils one. */
    const int64_t expected_wrong[FLAW_COUNT] = {0, 8, 1, 1, 1, 1};
    traffic_rig rig = traffic_rig_open("dgx_h100");
    nv_error error = {0};
    nv_collective collective = traffic_rig_collective(&rig, NV_ALL_REDUCE, 8, MIB, NV_ALGO_RING, NV_PROTO_LL);
    collective.root = (uint32_t)_i;
    nv_communicator *communicator = nv_communicator_create(rig.paths, collective.devices, 8, &error);
    nv_plan plan;
    ck_assert(nv_plan_make(&plan, &collective, communicator, rig.paths, &error));
    const nv_kernel flawed = {nv_ring_algorithm.kernel->shape, nv_ring_algorithm.kernel->wire, flawed_step};
    plan.kernel = &flawed;

    nv_connections connections = {.paths = rig.paths, .network = &rig.ideal.network};
    nv_timeline timeline = {0};
    nv_execution_config config = {.plan = &plan, .connections = &connections, .timeline = &timeline};
    nv_execution *execution = nv_execution_create(&config, &error);
    nv_execution_join(execution, NV_NONE);
    rig.ideal.network.listener = (nv_listener){forward_notice, execution};
    ideal_network_run(&rig.ideal);
    nv_outcome outcome = {0};
    nv_execution_report(execution, &outcome);
    ck_assert_int_eq(outcome.wrong, expected_wrong[_i]);

    nv_execution_free(execution);
    nv_connections_free(&connections);
    nv_plan_free(&plan);
    nv_communicator_free(communicator);
    traffic_rig_close(&rig);
}
END_TEST

START_TEST(the_check_can_be_turned_off)
{
    traffic_rig rig = traffic_rig_open("dgx_h100");
    rig.check = NV_CHECK_OFF;
    ck_assert_int_eq(traffic_rig_run(&rig, traffic_rig_collective(&rig, NV_ALL_REDUCE, 8, MIB, NV_ALGO_AUTO,
                                                                  NV_PROTO_AUTO))
                         .wrong,
                     -1);
    traffic_rig_close(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_algorithm_and_protocol_is_right_on_one_switch);
    tcase_add_loop_test(tests, every_algorithm_is_right_on_a_mesh_and_on_pcie, 0, 2);
    tcase_add_test(tests, every_algorithm_is_right_across_equal_and_unequal_nodes);
    tcase_add_test(tests, nvls_is_right_on_one_and_two_levels_in_any_rank_order);
    tcase_add_test(tests, uneven_alltoall_is_right);
    tcase_add_loop_test(tests, a_planted_flaw_is_caught, SOUND, FLAW_COUNT);
    tcase_add_test(tests, the_check_can_be_turned_off);
}
