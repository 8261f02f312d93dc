/* The shipped machines against their published wiring. */
#include "hardware/shipped.h"
#include "support/loading.h"
#include "support/suite.h"
#include "topology/parameters.h"

#include <string.h>

static const struct {
    const char *name;
    uint32_t gpus, nodes, nvswitches, nvlinks, links_per_gpu;
} machines[] = {
    {"dgx1_p100", 8, 1, 0, 16, 4},
    {"dgx1_v100", 8, 1, 0, 24, 6},
    {"dgx2", 16, 1, 12, 96 + 48, 6},
    {"dgx_a100", 8, 1, 6, 96, 12},
    {"dgx_h100", 8, 1, 4, 144, 18},
    {"dgx_gh200", 256, 32, 2 * (96 + 36), 2 * 4608, 18},
    {"gh200_quad", 4, 1, 0, 36, 18},
    {"dgx_b200", 8, 1, 2, 144, 18},
    {"gb200_nvl72", 72, 18, 18, 1296, 18},
    {"vera_rubin_nvl72", 72, 18, 36, 2592, 36},
    {"pcie_8gpu", 8, 1, 0, 0, 0},
    {"superpod_a100", 256, 32, 32 * 6, 32 * 96, 12},
    {"superpod_h100_nvlink", 256, 32, 32 * 4 + 2 * 18, 32 * (144 + 72), 18},
    {"cluster_h100_ib", 128, 16, 16 * 4, 16 * 144, 18},
    {"cluster_h100_roce", 128, 16, 16 * 4, 16 * 144, 18},
    {"cluster_b200_ib", 128, 16, 16 * 2, 16 * 144, 18},
    {"cluster_h800_ib", 128, 16, 16 * 4, 16 * 64, 8},
    {"gb200_racks", 288, 72, 4 * 18, 4 * 1296, 18},
    {"single_switch", 8, 1, 1, 8, 1},
    {"full_mesh", 8, 1, 0, 28, 7},
    {"torus", 64, 1, 0, 3 * 64, 6},
    {"dragonfly", 72, 1, 36, 72 + 9 * 6 + 36, 1},
    {"examples/topologies/nvl72_racks.json", 288, 72, 4 * 18, 4 * 1296, 18},
    {"examples/topologies/gh200_two_gpus_per_grace.json", 256, 32, 2 * (96 + 36), 2 * 4608, 18},
};

static uint32_t count_devices(const nv_topology *topology, const char *label)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < topology->device_count; i++)
        count += strncmp(nv_device_name(topology, i).text, label, strlen(label)) == 0;
    return count;
}

START_TEST(counts_are_the_published_ones)
{
    nv_topology *topology = must_load(machines[_i].name, "");
    ck_assert_uint_eq(topology->gpu_count, machines[_i].gpus);
    ck_assert_uint_eq(topology->node_count, machines[_i].nodes);
    ck_assert_uint_eq(count_devices(topology, "nvswitch"), machines[_i].nvswitches);
    ck_assert_uint_eq(count_links_called(topology, "*/link*"), machines[_i].nvlinks);
    for (uint32_t i = 0; i < topology->gpu_count; i++) {
        nv_device gpu = nv_device_at(topology, topology->gpus[i]);
        ck_assert_uint_eq(gpu.nvlink_count, machines[_i].links_per_gpu);
        ck_assert_uint_eq(gpu.node, i / (machines[_i].gpus / machines[_i].nodes));
    }
    ck_assert_uint_eq(topology->warnings.count, 0);
    nv_topology_free(topology);
}
END_TEST

START_TEST(every_shipped_machine_is_counted_above)
{
    nv_strings names = {0};
    nv_shipped_machines(&names);
    ck_assert_uint_eq(names.count, NV_COUNT(machines) - 2);
    nv_strings_free(&names);
}
END_TEST

START_TEST(the_flat_form_loads_as_the_same_machine)
{
    char *settings =
        nv_format("link.retry_limit=9 gpu1/*.lane_gbps=7 gpu2.latency=1us gpudirect.rdma=off "
                  "recovery.detect_time=3ms %s",
                  machines[_i].links_per_gpu > 1 ? "gpu2/link*.generation=2 gpu3/link1.enabled=false" : "");
    nv_topology *original = must_load(machines[_i].name, settings);
    free(settings);
    nv_text flat = {0};
    nv_topology_write_flat(original, &flat);
    nv_topology *copy = must_load(flat.chars, "");
    assert_same_machine(original, copy);
    nv_text_free(&flat);
    nv_topology_free(original);
    nv_topology_free(copy);
}
END_TEST

static const struct {
    const char *machine, *settings, *target;
    uint32_t links;
} wires[] = {
    {"dgx_h100", "", "gpu7/nvswitch0", 5},
    {"dgx_h100", "", "gpu7/nvswitch1", 4},
    {"dgx_h100", "", "nvswitch3/link*", 40},
    {"dgx1_v100", "", "gpu0/gpu3", 2},
    {"dgx1_v100", "", "gpu0/gpu5", 0},
    {"dgx2", "", "nvswitch1/nvswitch7", 8},
    {"dgx_gh200", "", "nvswitch0/link*", 48},
    {"dgx_gh200", "", "nvswitch263/link*", 64},
    {"superpod_h100_nvlink", "", "nvswitch0/link*", 60},
    {"superpod_h100_nvlink", "", "nvswitch1/link*", 48},
    {"superpod_h100_nvlink", "", "nvswitch163/link*", 64},
    {"superpod_a100", "", "leaf15/spine7", 2},
    {"superpod_a100", "", "leaf15/spine*", 16},
    {"cluster_h100_ib", "", "leaf7/spine3", 4},
    {"cluster_h100_ib", "", "leaf7/spine*", 16},
    {"cluster_h100_ib", "", "nic11/leaf3", 1},
    {"cluster_h100_ib", "layout=plain", "nic11/leaf0", 1},
    {"cluster_h100_ib", "oversubscription=2:1", "leaf7/spine*", 8},
    {"cluster_h100_ib", "nodes=64", "spine7/leaf*", 64},
    {"cluster_h100_ib", "network=ethernet", "nic0/ethernet*", 1},
    {"cluster_h100_roce", "", "nic1/pcie_switch3", 1},
    {"cluster_h100_roce", "", "nic1/pcie*", 2},
    {"pcie_8gpu", "bridges=on", "gpu2/gpu3", 12},
};

START_TEST(parts_are_wired_as_published)
{
    nv_topology *topology = must_load(wires[_i].machine, wires[_i].settings);
    ck_assert_uint_eq(count_links_called(topology, wires[_i].target), wires[_i].links);
    nv_topology_free(topology);
}
END_TEST

START_TEST(ports_follow_the_two_level_pattern)
{
    nv_topology *topology = must_load("dgx_gh200", "");
    /* GPU 5 of chassis 2, plane 4; then that chip's uplink to the plane's chip 7. */
    nv_link down = nv_link_at(topology, link_called(topology, "gpu21/link13"));
    ck_assert_str_eq(nv_device_name(topology, down.ends[1]).text, "nvswitch16");
    ck_assert_uint_eq(down.ports[1], 3 * 5 + 1);
    nv_link up = nv_link_at(topology, link_called(topology, "nvswitch16/link39"));
    ck_assert_str_eq(nv_device_name(topology, up.ends[1]).text, "nvswitch247");
    ck_assert_uint_eq(up.ports[1], 2 * 2 + 1);
    nv_topology_free(topology);
}
END_TEST

/* Small switches reach three levels with few nodes. Loading checks the ports and that all is joined. */
START_TEST(a_cluster_of_any_size_is_non_blocking)
{
    for (uint32_t nodes = 1; nodes <= 64; nodes += 1 + nodes / 12) {
        char *settings = nv_format("nodes=%u nics=2 radix=8 layout=%s", nodes, _i ? "plain" : "rail");
        nv_topology *topology = must_load("cluster_h100_ib", settings);
        uint32_t uplinks = count_links_called(topology, "leaf*/spine*");
        ck_assert_uint_eq(count_links_called(topology, "nic*/leaf*"), 2 * nodes);
        ck_assert(uplinks >= 2 * nodes || count_devices(topology, "leaf") == 1);
        ck_assert(nodes > 16 ? count_links_called(topology, "spine*/core*") >= uplinks
                             : count_devices(topology, "core") == 0);
        nv_topology_free(topology);
        free(settings);
    }
}
END_TEST

START_TEST(sixteen_thousand_gpus_load)
{
    nv_topology *topology = must_load("cluster_h100_ib", "nodes=2048");
    ck_assert_uint_eq(topology->gpu_count, 16384);
    ck_assert_uint_eq(count_devices(topology, "leaf"), 16384 / 32);
    ck_assert_uint_eq(count_devices(topology, "spine"), 16384 / 32);
    ck_assert_uint_eq(count_devices(topology, "core"), 16384 / 64);
    ck_assert_ptr_eq(spec_called(topology, "gpu0/link0"), spec_called(topology, "gpu16383/link17"));
    nv_topology_free(topology);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, counts_are_the_published_ones, 0, NV_COUNT(machines));
    tcase_add_test(tests, every_shipped_machine_is_counted_above);
    tcase_add_loop_test(tests, the_flat_form_loads_as_the_same_machine, 0, NV_COUNT(machines));
    tcase_add_loop_test(tests, parts_are_wired_as_published, 0, NV_COUNT(wires));
    tcase_add_test(tests, ports_follow_the_two_level_pattern);
    tcase_add_loop_test(tests, a_cluster_of_any_size_is_non_blocking, 0, 2);
    tcase_add_test(tests, sixteen_thousand_gpus_load);
}
