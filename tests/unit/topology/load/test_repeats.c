/* A file that includes another many times must load as one that lists each inclusion, though it stores less.
 */
#include "base/random.h"
#include "support/loading.h"
#include "support/suite.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Its names have gaps, a leading zero and a lone bearer, and one device is in no node. */
static const char odd_node[] =
    "{\"devices\": [{\"kind\": \"gpu\", \"count\": 2}, {\"kind\": \"cpu\"}, {\"kind\": \"nic\", \"count\": "
    "2},"
    "{\"kind\": \"pcie_switch\", \"name\": \"sw03\"}, {\"kind\": \"pcie_switch\", \"name\": \"sw01\"},"
    "{\"kind\": \"net_switch\", \"name\": \"tor\"}],"
    "\"links\": [{\"from\": \"gpu0\", \"to\": \"gpu1\", \"count\": 2}, {\"from\": \"sw01\", \"to\": \"cpu\"},"
    "{\"from\": \"sw03\", \"to\": \"cpu\"}, {\"from\": \"gpu0\", \"to\": \"sw01\"},"
    "{\"from\": \"gpu1\", \"to\": \"sw03\", \"to_port\": 5}, {\"from\": \"nic0\", \"to\": \"sw01\"},"
    "{\"from\": \"nic1\", \"to\": \"sw03\"}, {\"from\": \"nic0\", \"to\": \"tor\"}]}";

/* Links that the outer file may add, for each node n. */
static const char *const cablings[] = {
    "`from`: `nic{2 * n + 1}`, `to`: `hub0`",
    "`from`: `hub0`, `to`: `tor{n}`, `to_port`: `9 + n // 4`",
    "`from`: `extra{n}`, `to`: `cpu{n}`",
    "`from`: `extra{n}`, `to`: `sw0{4 * n + 3}`, `if`: `n != 3`",
    "`from`: `gpu{2 * n}`, `to`: `gpu{(2 * n + 3) % (2 * nodes)}`",
    "`from`: `gpu{2 * n + 1}`, `to`: `gpu{2 * n}`",
    "`from`: `tor{n}`, `to`: `hub0`, `generation`: `{n < 5 ? 'hdr' : 'ndr'}`",
    "`from`: `nic{2 * n + 1}`, `to`: `sw0{4 * n}`", /* which is a gap in the names */
    "`from`: `extra{n}`, `to`: `cpu`",              /* which many bear */
};

static const char *const settings[] = {
    "",
    "",
    "gpu5.latency=1us",
    "gpu0/link1.lane_gbps=7 nic6/tor*.ber=1e-9",
    "sw0*.latency=9ns",
    "gpu4/link0.enabled=false",
    "gpudirect.p2p=off",
    "tor2/hub0.generation=edr",
    "NCCL_IB_HCA=mlx5_0",
};

static const char *const placings[] = {"i", "i", "2 * i", "nodes - 1 - i", "i // 3"};

typedef struct {
    uint32_t nodes, placing, cablings; /* the last has a bit for each */
} cluster;

static nv_topology *load_cluster(const char *node_path, cluster shape, bool listed, const char *setting,
                                 nv_error *error)
{
    nv_text text = {0};
    nv_text_add(&text, "{`variables`: {`nodes`: %u}, `devices`: [{`kind`: `net_switch`, `name`: `hub`}",
                shape.nodes);
    for (uint32_t i = 0; i < (listed ? shape.nodes : 1); i++)
        nv_text_add(&text, ", {`include`: `%s`, `for`: {`i`: `nodes`}, `if`: `i == %u || %d`, `node`: `%s`}",
                    node_path, i, !listed, placings[shape.placing]);
    nv_text_add(&text, ", {`kind`: `nic`, `name`: `extra`, `count`: `nodes`, `node`: 0}], `links`: ["
                       "{`for`: {`n`: `nodes`}, `from`: `tor{n}`, `to`: `hub0`}");
    for (uint32_t i = 0; i < NV_COUNT(cablings); i++)
        if (shape.cablings >> i & 1)
            nv_text_add(&text, ", {`for`: {`n`: `nodes`}, %s}", cablings[i]);
    nv_text_add(&text, "]}");
    nv_topology *topology = try_loading(text.chars, setting, error);
    nv_text_free(&text);
    return topology;
}

START_TEST(repeated_and_listed_inclusions_load_alike)
{
    char path[] = "/tmp/nvsim-node-XXXXXX";
    int file = mkstemp(path);
    ck_assert_int_eq(write(file, odd_node, strlen(odd_node)), (int)strlen(odd_node));
    close(file);
    nv_random random = nv_random_stream(1, "repeats", 0);
    uint32_t repeated = 0, refused = 0;
    for (int round = 0; round < 200; round++) {
        cluster shape = {6 + nv_random_below(&random, 6), nv_random_below(&random, NV_COUNT(placings)), 0};
        for (uint32_t i = 0; i < NV_COUNT(cablings); i++)
            shape.cablings |= (uint32_t)(nv_random_below(&random, i + 2 < NV_COUNT(cablings) ? 3 : 15) == 0)
                              << i;
        const char *setting = settings[nv_random_below(&random, NV_COUNT(settings))];
        nv_error errors[2] = {0};
        nv_topology *short_form = load_cluster(path, shape, false, setting, &errors[0]);
        nv_topology *long_form = load_cluster(path, shape, true, setting, &errors[1]);
        ck_assert_str_eq(errors[0].message, errors[1].message);
        refused += !long_form;
        if (long_form) {
            ck_assert_uint_eq(long_form->parts.repeats.count, 0);
            repeated += short_form->parts.repeats.count > 0;
            assert_same_machine(short_form, long_form);
        }
        nv_topology_free(short_form);
        nv_topology_free(long_form);
    }
    remove(path);
    ck_assert_uint_gt(repeated, 50);
    ck_assert_uint_gt(refused, 10);
}
END_TEST

/* A DGX H100 has 40 devices and 179 links. A node that is set apart is stored, and so is the next. */
START_TEST(only_nodes_that_differ_are_stored)
{
    static const struct {
        const char *setting;
        uint32_t stored_nodes;
    } cases[] = {{"", 1}, {"gpu801/link3.ber=1e-9", 3}, {"gpu0.latency=1us", 2}, {"gpudirect.p2p=off", 256}};
    char *setting = nv_format("nodes=256 %s", cases[_i].setting);
    nv_topology *topology = must_load("cluster_h100_ib", setting);
    uint32_t left_out = 256 - cases[_i].stored_nodes;
    ck_assert_uint_eq(topology->device_count - topology->parts.devices.count, 40 * left_out);
    ck_assert_uint_eq(topology->link_count - topology->parts.links.count, 179 * left_out);
    nv_topology_free(topology);
    free(setting);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, repeated_and_listed_inclusions_load_alike);
    tcase_add_loop_test(tests, only_nodes_that_differ_are_stored, 0, 4);
}
