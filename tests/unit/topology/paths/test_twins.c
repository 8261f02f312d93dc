/* Paths that are carried over from like islands must be those that a search of each island finds. */
#include "base/random.h"
#include "support/graphs.h"

static const struct {
    const char *name, *settings;
} clusters[] = {
    {"cluster_h100_ib", "nodes=9 radix=8"},
    {"cluster_h100_ib", "nodes=5 layout=plain nics=4 gpudirect.rdma=off"},
    {"cluster_h100_roce", "nodes=4 pcie.acs=true gpudirect.p2p=off"},
    {"superpod_a100", "nodes=6"},
    {"gb200_racks", "racks=3"},
};

/* The same machine, in which each GPU has a memory of its own size, so that no two islands are alike. */
static machine open_unlike(uint32_t cluster, uint32_t gpu_count)
{
    nv_text settings = {0};
    nv_text_add(&settings, "%s", clusters[cluster].settings);
    for (uint32_t gpu = 0; gpu < gpu_count; gpu += 8)
        nv_text_add(&settings, " gpu%u.memory_gb=%u", gpu, 100 + gpu);
    machine opened = open_machine(clusters[cluster].name, settings.chars);
    nv_text_free(&settings);
    return opened;
}

static uint32_t twin_of_last_gpu(machine opened)
{
    uint32_t gpu = opened.topology->gpus[opened.topology->gpu_count - 1];
    return nv_device_at(opened.topology, nv_paths_twins(opened.paths)->devices[gpu].twin).number;
}

/* Mostly a GPU; else the switch group above one, or any device that holds data. */
static nv_place draw_place(machine opened, nv_random *random)
{
    const nv_topology *topology = opened.topology;
    uint32_t gpu = topology->gpus[nv_random_below(random, topology->gpu_count)];
    nv_device other = nv_device_at(topology, nv_random_below(random, topology->device_count));
    if (other.kind == NV_DEVICE_MEMORY || other.kind == NV_DEVICE_STORAGE)
        return other.index;
    nv_place above = nv_place_above(opened.paths, gpu);
    return above != NV_NONE && nv_random_below(random, 8) == 0 ? above : gpu;
}

static void assert_same_path(machine like, machine unlike, const nv_path_request *request)
{
    nv_path carried, searched;
    nv_error errors[2] = {0};
    bool found = nv_paths_find(unlike.paths, request, &searched, &errors[0]);
    nv_paths_find(like.paths, request, &carried, &errors[1]);
    bool same =
        strcmp(errors[0].message, errors[1].message) == 0 &&
        (!found || (carried.leg_count == searched.leg_count && carried.hops == searched.hops &&
                    carried.tier == searched.tier && carried.rate_gbs == searched.rate_gbs &&
                    carried.latency_ps == searched.latency_ps && carried.distance == searched.distance &&
                    carried.through_memory == searched.through_memory &&
                    memcmp(carried.legs, searched.legs, searched.leg_count * sizeof(nv_leg)) == 0));
    if (!same)
        ck_abort_msg("the paths from %u to %u differ", request->from, request->to);
}

START_TEST(like_islands_have_the_paths_of_their_own_searches)
{
    machine like = open_machine(clusters[_i].name, clusters[_i].settings);
    machine unlike = open_unlike((uint32_t)_i, like.topology->gpu_count);
    ck_assert_uint_lt(twin_of_last_gpu(like), like.topology->gpu_count / 2);
    ck_assert_uint_eq(twin_of_last_gpu(unlike), like.topology->gpu_count - 1);
    nv_random random = nv_random_stream(1, "twins", (uint64_t)_i);
    for (int round = 0; round < 20000; round++) {
        nv_path_request request = nv_path_between(draw_place(like, &random), draw_place(like, &random));
        request.pxn = nv_random_below(&random, 2);
        request.host_only = nv_random_below(&random, 8) == 0;
        request.sender = (nv_sender)nv_random_below(&random, 3);
        assert_same_path(like, unlike, &request);
        if (round < 5000 || round % 500 > 0)
            continue;
        /* A GPU's link or a NIC's, and first of the island that the others are compared with. */
        uint32_t gpu =
            like.topology->gpus[round == 5000 ? 0 : nv_random_below(&random, like.topology->gpu_count)];
        nv_device end = nv_device_at(like.topology, round % 1000 ? nv_nearest_nic(like.paths, gpu) : gpu);
        uint32_t link = nv_device_link(end, nv_random_below(&random, end.link_count));
        nv_paths_set_usable(like.paths, link, false);
        nv_paths_set_usable(unlike.paths, link, false);
    }
    close_machine(like);
    close_machine(unlike);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, like_islands_have_the_paths_of_their_own_searches, 0, NV_COUNT(clusters));
}
