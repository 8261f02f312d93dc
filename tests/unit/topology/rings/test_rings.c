#include "support/graphs.h"

#include "base/units.h"
#include "topology/rings/rings.h"

/* Checks that each order visits every GPU once, by hops that join its ranks. `list` is NULL for all GPUs. */
static nv_rings find_rings(machine opened, const char *list)
{
    nv_error error = {0};
    nv_indices gpus = {0};
    nv_rings rings;
    ck_assert(!list || nv_parse_indices(list, opened.topology->gpu_count, &gpus, &error));
    for (uint32_t gpu = 0; !list && gpu < opened.topology->gpu_count; gpu++)
        NV_PUSH(gpus, gpu);
    for (uint32_t rank = 0; rank < gpus.count; rank++)
        gpus.items[rank] = opened.topology->gpus[gpus.items[rank]];
    bool found = nv_rings_find(opened.paths, gpus.items, gpus.count, &rings, &error);
    ck_assert_msg(found, "%s", error.message);
    uint32_t *visits = NV_NEW(uint32_t, gpus.count);
    uint32_t wrong = 0;
    for (uint32_t order = 0; order < rings.orders.count; order++) {
        const nv_ring *ring = &rings.orders.items[order];
        for (uint32_t i = 0; i < gpus.count; i++) {
            wrong += visits[ring->ranks[i]]++ != order || ring->hops[i].from != gpus.items[ring->ranks[i]] ||
                     ring->hops[i].to != gpus.items[ring->ranks[(i + 1) % gpus.count]];
        }
    }
    ck_assert_uint_eq(wrong, 0);
    free(visits);
    free(gpus.items);
    return rings;
}

static void expect_rings(machine opened, const char *list, uint32_t weight, double rate_gbs, nv_tier tier)
{
    nv_rings rings = find_rings(opened, list);
    ck_assert_uint_eq(rings.weight, weight);
    assert_near(rings.rate_gbs, rate_gbs, 0.002);
    ck_assert_int_eq(rings.tier, tier);
    ck_assert_ptr_null(rings.warning);
    nv_rings_free(&rings);
}

/* Where every link is used, the rate is that of all a GPU's links. */
static const struct {
    const char *machine, *gpus;
    uint32_t weight;
    nv_tier tier;
    double rate_gbs;
} known[] = {
    {"dgx1_p100", NULL, 4, NV_TIER_NVLINK, 80},
    {"dgx1_v100", NULL, 6, NV_TIER_NVLINK, 150},
    {"dgx1_v100", "0,3", 2, NV_TIER_NVLINK, 50},
    {"dgx1_v100", "0-3", 4, NV_TIER_NVLINK, 100},
    {"gh200_quad", NULL, 18, NV_TIER_NVLINK, 450},
    {"gh200_quad", "0-2", 12, NV_TIER_NVLINK, 300},
    {"dgx2", "0,8,1,9", 6, NV_TIER_NVLINK, 150},
    {"dgx_h100", "6,1,3", 18, NV_TIER_NVLINK, 450},
    {"dgx_gh200", NULL, 18, NV_TIER_NVLINK, 450},
    {"cluster_h100_ib", NULL, 8, NV_TIER_NETWORK, 400},
    {"cluster_h100_ib", "0,1,8,9,16,17", 2, NV_TIER_NETWORK, 100},
    {"cluster_h100_ib", "0-7,13-15", 3, NV_TIER_NETWORK, 150},
    {"cluster_h100_ib", "0-8", 1, NV_TIER_NETWORK, 50},
    {"superpod_a100", "0-31", 8, NV_TIER_NETWORK, 200},
    {"cluster_h100_roce", NULL, 8, NV_TIER_NETWORK, 400}, /* each 800GbE NIC takes two GPUs' PCIe links */
    {"pcie_8gpu", NULL, 1, NV_TIER_HOST, 40},             /* the link between sockets */
};

START_TEST(shipped_machines_have_their_known_rings)
{
    machine opened = open_machine(known[_i].machine, NULL);
    expect_rings(opened, known[_i].gpus, known[_i].weight, known[_i].rate_gbs, known[_i].tier);
    close_machine(opened);
}

START_TEST(rings_that_are_alike_are_one_order)
{
    static const struct {
        const char *machine;
        uint32_t orders;
    } fewest[] = {{"dgx_h100", 1}, {"dgx1_v100", 4}, {"gh200_quad", 6}};
    for (size_t i = 0; i < NV_COUNT(fewest); i++) {
        machine opened = open_machine(fewest[i].machine, NULL);
        nv_rings rings = find_rings(opened, NULL);
        ck_assert_uint_eq(rings.orders.count, fewest[i].orders);
        nv_rings_free(&rings);
        close_machine(opened);
    }
}

START_TEST(a_subset_that_cannot_close_falls_back_to_pcie_and_says_so)
{
    machine mesh = open_machine("dgx1_v100", NULL);
    nv_rings rings = find_rings(mesh, "0-4");
    ck_assert_int_eq(rings.tier, NV_TIER_HOST);
    ck_assert_double_lt(rings.rate_gbs, 16);
    ck_assert_ptr_nonnull(strstr(rings.warning, "falls back to PCIe"));
    nv_rings_free(&rings);
    close_machine(mesh);
}

START_TEST(rings_keep_to_usable_links)
{
    machine mesh = open_machine("dgx1_v100", NULL);
    cut_links(mesh, "gpu0", "gpu1", 1);
    nv_rings rings = find_rings(mesh, NULL);
    ck_assert_uint_ge(rings.weight, 4);
    ck_assert_uint_le(rings.weight, 5);
    assert_near(rings.rate_gbs, 25 * rings.weight, 1e-9);
    nv_rings_free(&rings);
    close_machine(mesh);

    machine dgx = open_machine("dgx_h100", NULL);
    cut_links(dgx, "gpu2", NULL, 1);
    expect_rings(dgx, NULL, 17, 425, NV_TIER_NVLINK);
    close_machine(dgx);

    machine cluster = open_machine("cluster_h100_ib", NULL);
    cut_links(cluster, "nic10", "leaf2", 1);
    expect_rings(cluster, NULL, 7, 350, NV_TIER_NETWORK);
    close_machine(cluster);
}

START_TEST(each_ring_keeps_to_one_rail)
{
    machine cluster = open_machine("cluster_h100_ib", NULL);
    nv_rings rings = find_rings(cluster, "0-7,13-15,20-23");
    ck_assert_uint_eq(rings.island_count, 3);
    for (const nv_ring *ring = rings.orders.items; ring < rings.orders.items + rings.orders.count; ring++) {
        for (const nv_path_request *hop = ring->hops; hop < ring->hops + 15; hop++) {
            if (hop->from_nic != NV_NONE)
                ck_assert_uint_eq(
                    nv_paths_distance(cluster.paths, NV_TIER_NETWORK, hop->from_nic, hop->to_nic), 2);
        }
    }
    nv_rings_free(&rings);
    close_machine(cluster);
}

START_TEST(bridged_pairs_use_pcie_both_ways_round)
{
    machine box = open_machine(
        "{`set`: {`gpu.model`: `a100`}, `devices`: [{`kind`: `gpu`, `count`: 4}, {`kind`: `cpu`}],"
        " `links`: [{`for`: {`g`: 4}, `from`: `gpu{g}`, `to`: `cpu0`, `kind`: `pcie`, `generation`: 4},"
        " {`for`: {`g`: 2}, `from`: `gpu{g}`, `to`: `gpu{g+2}`, `count`: 12}]}",
        NULL);
    expect_rings(box, NULL, 2, 2 * 31.5, NV_TIER_HOST);
    close_machine(box);
}

/* A complete directed graph splits into rings unless it has 4 or 6 vertices, and so does a torus. */
START_TEST(custom_meshes_use_every_link)
{
    nv_text links = {0};
    for (uint32_t pair = 0; pair < 64; pair++) {
        if (pair / 8 < pair % 8)
            nv_text_add(&links, "%s{`from`: `gpu%u`, `to`: `gpu%u`}", links.length > 0 ? "," : "", pair / 8,
                        pair % 8);
    }
    char *text =
        nv_format("{`set`: {`gpu.model`: `h100`}, `devices`: [{`kind`: `gpu`, `count`: 8}], `links`: [%s]}",
                  links.chars);
    machine complete = open_machine(text, NULL);
    expect_rings(complete, NULL, 7, 7 * 25, NV_TIER_NVLINK);
    close_machine(complete);
    free(text);
    nv_text_free(&links);

    machine torus =
        open_machine("{`set`: {`gpu.model`: `h100`}, `devices`: [{`kind`: `gpu`, `count`: 16}], `links`: ["
                     "{`for`: {`g`: 16}, `from`: `gpu{g}`, `to`: `gpu{g//4*4+(g+1)%4}`},"
                     "{`for`: {`g`: 16}, `from`: `gpu{g}`, `to`: `gpu{(g+4)%16}`}]}",
                     NULL);
    expect_rings(torus, NULL, 4, 4 * 25, NV_TIER_NVLINK);
    close_machine(torus);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, shipped_machines_have_their_known_rings, 0, NV_COUNT(known));
    tcase_add_test(tests, rings_that_are_alike_are_one_order);
    tcase_add_test(tests, a_subset_that_cannot_close_falls_back_to_pcie_and_says_so);
    tcase_add_test(tests, rings_keep_to_usable_links);
    tcase_add_test(tests, each_ring_keeps_to_one_rail);
    tcase_add_test(tests, bridged_pairs_use_pcie_both_ways_round);
    tcase_add_test(tests, custom_meshes_use_every_link);
}
