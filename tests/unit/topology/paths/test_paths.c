#include "support/graphs.h"

#include "base/random.h"

static nv_path_request between(machine opened, const char *from, const char *to)
{
    return nv_path_between(device_named(opened, from), device_named(opened, to));
}

static nv_path find(machine opened, nv_path_request request)
{
    nv_path path;
    nv_error error = {0};
    bool found = nv_paths_find(opened.paths, &request, &path, &error);
    ck_assert_msg(found, "%s", error.message);
    return path;
}

/* `stops` names the end of each leg. */
static nv_path expect_stops(machine opened, nv_path_request request, const char *stops)
{
    nv_path path = find(opened, request);
    nv_text found = {0};
    for (uint32_t leg = 0; leg < path.leg_count; leg++)
        nv_text_add(&found, "%s%s", leg > 0 ? " " : "",
                    nv_device_name(opened.topology, path.legs[leg].to).text);
    ck_assert_str_eq(nv_text_get(&found), stops);
    nv_text_free(&found);
    return path;
}

static void expect_failure(machine opened, nv_path_request request, nv_status status, const char *words)
{
    nv_path path;
    nv_error error = {0};
    ck_assert(!nv_paths_find(opened.paths, &request, &path, &error));
    ck_assert_int_eq(error.status, status);
    ck_assert_msg(strstr(error.message, words), "%s", error.message);
}

START_TEST(a_switched_pair_adds_up_its_links_and_delays)
{
    machine dgx = open_machine("dgx_h100", NULL);
    nv_path path = expect_stops(dgx, between(dgx, "gpu0", "gpu5"), "gpu5");
    nv_device gpu = nv_device_at(dgx.topology, device_named(dgx, "gpu0"));
    int64_t switch_ps = nv_device_at(dgx.topology, device_named(dgx, "nvswitch0")).spec->latency_ps;
    ck_assert_int_eq(path.tier, NV_TIER_NVLINK);
    ck_assert_uint_eq(path.hops, 2);
    assert_near(path.rate_gbs, 450, 1e-9);
    ck_assert_int_eq(path.latency_ps,
                     2 * (gpu.spec->latency_ps + nv_link_of(dgx.topology, gpu, 0).spec->delay_ps) +
                         switch_ps);
    close_machine(dgx);
}

START_TEST(lost_links_narrow_a_path_plane_by_plane)
{
    machine two_levels = open_machine("dgx_gh200", NULL);
    assert_near(find(two_levels, between(two_levels, "gpu0", "gpu255")).rate_gbs, 450, 1e-9);
    cut_links(two_levels, "gpu255", NULL, 1);
    nv_path path = find(two_levels, between(two_levels, "gpu0", "gpu255"));
    ck_assert_uint_eq(path.hops, 4);
    assert_near(path.rate_gbs, 425, 1e-9);
    close_machine(two_levels);

    machine dgx = open_machine("dgx_h100", NULL);
    cut_links(dgx, "gpu0", "nvswitch0", 1);
    cut_links(dgx, "gpu1", "nvswitch1", 1);
    assert_near(find(dgx, between(dgx, "gpu0", "gpu1")).rate_gbs, 400, 1e-9);
    close_machine(dgx);
}

START_TEST(a_cut_never_falls_to_a_worse_tier)
{
    machine dgx = open_machine("dgx_h100", NULL);
    cut_links(dgx, "gpu0", NULL, 18);
    expect_failure(dgx, between(dgx, "gpu0", "gpu1"), NV_JOB_FAILED, "cut between gpu0 and gpu1");
    nv_paths_set_usable(dgx.paths, nv_device_link(nv_device_at(dgx.topology, device_named(dgx, "gpu0")), 0),
                        true);
    assert_near(find(dgx, between(dgx, "gpu0", "gpu1")).rate_gbs, 25, 1e-9);
    close_machine(dgx);
}

START_TEST(a_relay_takes_the_widest_narrow_hop)
{
    machine mesh = open_machine("dgx1_v100", NULL);
    assert_near(expect_stops(mesh, between(mesh, "gpu0", "gpu7"), "gpu4 gpu7").rate_gbs, 50, 1e-9);
    assert_near(find(mesh, between(mesh, "gpu0", "gpu5")).rate_gbs, 25, 1e-9);
    cut_links(mesh, "gpu0", "gpu1", 1);
    ck_assert_uint_eq(find(mesh, between(mesh, "gpu0", "gpu1")).leg_count, 2);
    close_machine(mesh);
}

/* The 16 flows from one quad to the other have four links to share. */
START_TEST(relays_spread_evenly)
{
    machine mesh = open_machine("dgx1_p100", NULL);
    uint32_t flows[8][8] = {0};
    for (uint32_t pair = 0; pair < 64; pair++) {
        nv_path path =
            find(mesh, nv_path_between(mesh.topology->gpus[pair / 8], mesh.topology->gpus[pair % 8]));
        for (uint32_t leg = 0, from = pair / 8; leg < path.leg_count; leg++) {
            uint32_t to = nv_device_at(mesh.topology, path.legs[leg].to).number;
            ck_assert_uint_le(++flows[from][to], from / 4 == to / 4 ? 3 : 4);
            from = to;
        }
    }
    close_machine(mesh);
}

START_TEST(too_many_relays_are_refused)
{
    machine chain = open_machine("{`devices`: [{`kind`: `gpu`, `count`: 30}], `set`: {`gpu.model`: `h100`},"
                                 " `links`: [{`for`: {`g`: 29}, `from`: `gpu{g}`, `to`: `gpu{g+1}`}]}",
                                 NULL);
    ck_assert_uint_eq(find(chain, between(chain, "gpu0", "gpu24")).leg_count, 24);
    expect_failure(chain, between(chain, "gpu0", "gpu25"), NV_BAD_INPUT, "more than 23 relays");
    close_machine(chain);
}

START_TEST(nodes_are_joined_through_the_nearest_nics)
{
    machine cluster = open_machine("cluster_h100_ib", NULL);
    nv_path same_rail = expect_stops(cluster, between(cluster, "gpu3", "gpu11"), "nic3 nic11 gpu11");
    nv_path other_rail = expect_stops(cluster, between(cluster, "gpu3", "gpu12"), "nic3 nic12 gpu12");
    ck_assert_int_eq(same_rail.tier, NV_TIER_NETWORK);
    ck_assert_uint_eq(other_rail.hops, same_rail.hops + 2);
    assert_near(other_rail.rate_gbs, 50, 1e-9);

    nv_path_request request = between(cluster, "gpu3", "gpu12");
    request.pxn = true;
    expect_stops(cluster, request, "gpu4 nic4 nic12 gpu12");
    close_machine(cluster);
}

START_TEST(gpus_that_tie_take_a_nic_each)
{
    machine pod = open_machine("superpod_a100", NULL);
    for (uint32_t gpu = 0; gpu < 8; gpu++) {
        char *name = nv_format("nic%u", gpu);
        ck_assert_uint_eq(nv_nearest_nic(pod.paths, pod.topology->gpus[gpu]), device_named(pod, name));
        free(name);
    }
    close_machine(pod);
}

START_TEST(a_dead_nic_is_replaced_by_another)
{
    machine cluster = open_machine("cluster_h100_ib", NULL);
    cut_links(cluster, "nic0", "leaf0", 1);
    nv_path path = find(cluster, between(cluster, "gpu0", "gpu8"));
    ck_assert_int_eq(path.tier, NV_TIER_NETWORK);
    ck_assert_uint_ne(path.legs[0].to, device_named(cluster, "nic0"));
    close_machine(cluster);
}

START_TEST(without_gpudirect_data_bounces_through_host_memory)
{
    machine cluster = open_machine("cluster_h100_ib", "gpudirect.rdma=off");
    expect_stops(cluster, between(cluster, "gpu0", "gpu12"), "memory0 nic0 nic12 memory3 gpu12");
    expect_stops(cluster, between(cluster, "gpu0", "nvme0"), "nvme0");
    close_machine(cluster);

    cluster = open_machine("cluster_h100_ib", "gpudirect.storage=off");
    expect_stops(cluster, between(cluster, "gpu0", "gpu8"), "nic0 nic8 gpu8");
    expect_stops(cluster, between(cluster, "nvme0", "gpu0"), "memory0 gpu0");
    expect_stops(cluster, between(cluster, "gpu0", "storage0"), "memory0 storage_nic0 server_nic0 storage0");
    close_machine(cluster);
}

START_TEST(a_remote_superchips_memory_is_reached_over_nvlink)
{
    machine pod = open_machine("dgx_gh200", NULL);
    ck_assert_int_eq(expect_stops(pod, between(pod, "gpu0", "memory200"), "gpu200 memory200").tier,
                     NV_TIER_HOST);
    expect_stops(pod, between(pod, "memory0", "memory200"), "gpu0 gpu200 memory200");
    close_machine(pod);
}

START_TEST(switches_are_grouped_by_the_gpus_they_serve)
{
    machine pod = open_machine("dgx_gh200", NULL);
    uint32_t count = 0;
    nv_place chassis = nv_place_above(pod.paths, device_named(pod, "gpu0"));
    nv_place top = nv_place_above(pod.paths, chassis);
    ck_assert_uint_eq(nv_place_above(pod.paths, device_named(pod, "gpu7")), chassis);
    ck_assert_uint_ne(nv_place_above(pod.paths, device_named(pod, "gpu8")), chassis);
    ck_assert_uint_eq(nv_place_above(pod.paths, top), NV_NONE);
    NV_EACH_DEVICE (device, pod.paths, chassis)
        count++;
    ck_assert_uint_eq(count, 6);
    NV_EACH_DEVICE (device, pod.paths, top)
        count++;
    ck_assert_uint_eq(count, 6 + 72);

    nv_path up = find(pod, nv_path_between(chassis, top));
    nv_path down = find(pod, nv_path_between(chassis, device_named(pod, "gpu3")));
    ck_assert_uint_eq(up.hops + down.hops, 2);
    assert_near(up.rate_gbs, 6 * 24 * 25, 1e-9);
    assert_near(down.rate_gbs, 450, 1e-9);
    close_machine(pod);
}

/* Relaxes every link until nothing changes. */
static void find_distances_slowly(machine opened, nv_tier tier, uint32_t to, uint32_t *hops)
{
    const nv_topology *topology = opened.topology;
    memset(hops, 0xff, topology->device_count * sizeof *hops);
    hops[to] = 0;
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t i = 0; i < 2 * topology->link_count; i++) {
            nv_link link = nv_link_at(topology, i / 2);
            uint32_t near = link.ends[i % 2];
            uint32_t far = link.ends[1 - i % 2];
            if (nv_link_tier(link.spec->kind) == tier && nv_paths_usable(opened.paths, i / 2) &&
                hops[near] != NV_NONE &&
                (near == to || nv_device_forwards(nv_device_at(topology, near).kind)) &&
                hops[near] + 1 < hops[far]) {
                hops[far] = hops[near] + 1;
                changed = true;
            }
        }
    }
}

START_TEST(distances_match_a_plain_search_as_links_come_and_go)
{
    static const char *const names[][2] = {
        {"dgx1_v100"}, {"dgx2"}, {"cluster_h100_roce", "nodes=3"}, {"superpod_h100_nvlink", "nodes=2"}};
    machine opened = open_machine(names[_i][0], names[_i][1]);
    const nv_topology *topology = opened.topology;
    nv_random random = nv_random_stream(1, "distances", (uint64_t)_i);
    uint32_t *hops = NV_NEW(uint32_t, topology->device_count);
    uint32_t wrong = 0;
    for (uint32_t round = 0; round < 600; round++) {
        for (uint32_t flip = 0; flip < 4 && round % 6 == 5; flip++)
            nv_paths_set_usable(opened.paths, nv_random_below(&random, topology->link_count), flip == 0);
        uint32_t to = nv_random_below(&random, topology->device_count);
        find_distances_slowly(opened, round % NV_TIER_COUNT, to, hops);
        for (uint32_t from = 0; from < topology->device_count; from++)
            wrong += nv_paths_distance(opened.paths, round % NV_TIER_COUNT, from, to) != hops[from];
    }
    ck_assert_uint_eq(wrong, 0);
    free(hops);
    close_machine(opened);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_switched_pair_adds_up_its_links_and_delays);
    tcase_add_test(tests, lost_links_narrow_a_path_plane_by_plane);
    tcase_add_test(tests, a_cut_never_falls_to_a_worse_tier);
    tcase_add_test(tests, a_relay_takes_the_widest_narrow_hop);
    tcase_add_test(tests, relays_spread_evenly);
    tcase_add_test(tests, too_many_relays_are_refused);
    tcase_add_test(tests, nodes_are_joined_through_the_nearest_nics);
    tcase_add_test(tests, gpus_that_tie_take_a_nic_each);
    tcase_add_test(tests, a_dead_nic_is_replaced_by_another);
    tcase_add_test(tests, without_gpudirect_data_bounces_through_host_memory);
    tcase_add_test(tests, a_remote_superchips_memory_is_reached_over_nvlink);
    tcase_add_test(tests, switches_are_grouped_by_the_gpus_they_serve);
    tcase_add_loop_test(tests, distances_match_a_plain_search_as_links_come_and_go, 0, 4);
}
