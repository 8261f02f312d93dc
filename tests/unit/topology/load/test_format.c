/* The file format: expressions, reuse, settings, and what is refused. */
#include "base/clock.h"
#include "support/loading.h"
#include "support/suite.h"
#include "topology/parameters.h"
#include "topology/target.h"

#include <string.h>

#define GPUS "`devices`: [{`kind`: `gpu`, `count`: 2}]"
#define LINKED(keys) "{" GPUS ", `links`: [\n{`from`: `gpu0`, `to`: `gpu1`" keys "}]}"
#define H100(keys) "{`extends`: `dgx_h100`,\n" keys "}"

static double number_of(const nv_topology *topology, const char *path)
{
    nv_error error = {0};
    nv_parameter parameter;
    ck_assert_msg(nv_topology_parameter(topology, path, &parameter, &error), "%s", error.message);
    double number = parameter.number;
    nv_parameter_free(&parameter);
    return number;
}

static const struct {
    const char *text;
    double value;
} expressions[] = {
    {"1 + 2 * 3 - 4", 3},
    {"7 // 2 + 7 / 2", 6.5},
    {"(0 - 1) % 8", 7},
    {"16 / 4 / 2", 2},
    {"min(5, later, 9) + max(1, 2) + ceil(0.1) + floor(1.9)", 8},
    {"table[1][0] * -later", -12},
    {"later > 3 && !(later >= 5) || false", 1},
    {"later == 4 ? 1 : 1 / 0", 1},
    {"later != 4 && table[9][9]", 0},
    {"later < 0 ? 1 : later < 5 ? 2 : 3", 2},
    {"mode == 'b'", 1},
};

START_TEST(expressions_follow_the_usual_rules)
{
    char *text = nv_format(H100("`variables`: {`x`: `%s`, `later`: `2 * 2`, `table`: [[1, 2], [3]], "
                                "`mode`: {`value`: `b`, `choices`: [`a`, `b`]}}"),
                           expressions[_i].text);
    nv_topology *topology = must_load(text, "");
    ck_assert_double_eq(number_of(topology, "x"), expressions[_i].value);
    nv_topology_free(topology);
    free(text);
}
END_TEST

static const struct {
    const char *source, *settings, *path;
    double value;
} outcomes[] = {
    {"dgx_h100", "gpu0/link3.lane_gbps=50 nvlink.lane_gbps=200", "gpu0/link3.lane_gbps", 50},
    {"dgx_h100", "gpu0/link0.lane_gbps=50 nvlink.lane_gbps=200", "nvlink.lane_gbps", 200},
    {"dgx_h100", "nvlink.lanes=1 nvlink.lanes=3 nvlink.lanes=1", "nvlink.lanes", 1},
    {"dgx_h100", "nvlink.lanes=3 nvlink.generation=1", "nvlink.lanes", 3},
    {H100("`set`: {`nvswitch.model`: 4.0}"), "", "nvswitch.ports", 72},
    {H100("`set`: {`gpu.model`: ` H200 `}"), "", "gpu.memory_gb", 141},
    {H100("`variables`: {`switch_links`: [`1`, 2, 3, 4]}"), "gpu0/nvswitch1.lanes=1", "gpu0/link1.lanes", 1},
    {"dgx_h100", "nvlink.generation=1", "nvswitch.ports", 64},
    {"dgx_h100", "pcie.ber=1e-9 link.ber=0", "gpu0/pcie0.ber", 1e-9},
    {"dgx_h100", "pcie.generation=6 pcie.lanes=8", "nvme0/pcie0.lanes", 4},
    {"dgx_h100", "GPU*/nvswitch2.lanes=1", "gpu5/link9.lanes", 1},
    {"dgx_h100", "gpu*/nvswitch2.lanes=1", "gpu5/link8.lanes", 2},
    {"dgx_gh200", "nodes=2 trunk.length=50m", "nvswitch0/link24.length", 50},
    {"dgx_gh200", "nodes=2 trunk.length=50m", "nvlink.length", 2},
    {"cluster_h100_ib", "spine.latency=1us", "spine1.latency", NV_US},
    {"cluster_h100_ib", "infiniband.generation=hdr", "leaf0.latency", 130 * NV_NS},
    {"cluster_h100_ib", "gpu.model=h200", "gpu127.memory_gb", 141},
    {"dgx_h100", "nvlink.generation=6_revised", "recovery.retrain_time", 1500 * NV_MS},
    {H100("`set`: {`nvlink.lane_gbps`: 90}"), "nvlink.generation=4", "nvlink.lane_gbps", 90},
    {H100("`set`: {`nvlink.lane_gbps`: 90}"), "nvlink.generation=5", "nvlink.lane_gbps", 200},
    {H100("`set`: {`nvlink.length`: `3 m`}"), "nvlink.generation=5", "nvlink.length", 3},
    {H100("`variables`: {`n`: 2}, `set`: {`nvlink.length`: `{n * 10} cm`}"), "n=5", "nvlink.length", 0.5},
    {"{`extends`: `cluster_h100_ib`, `set`: {`nodes`: 64}}", "", "leaves", 16},
    {LINKED(", `lanes`: 1"), "nvlink.lanes=4", "gpu0/link0.lanes", 1},
};

START_TEST(the_narrower_or_later_setting_wins)
{
    nv_topology *topology = must_load(outcomes[_i].source, outcomes[_i].settings);
    ck_assert_double_eq(number_of(topology, outcomes[_i].path), outcomes[_i].value);
    nv_topology_free(topology);
}
END_TEST

static const struct {
    const char *source, *settings, *message;
} refusals[] = {
    {LINKED(", `cuont`: 2"), "", "test.json:2: links[0].cuont: unknown key 'cuont'; did you mean 'count'?"},
    {"{`device`: []}", "", "did you mean 'devices'?"},
    {"{`devices`: [{`knid`: `gpu`}]}", "", "did you mean 'kind'?"},
    {"{`devices`: [{`kind`: `cpu`, `ports`: 2}]}", "", "unknown key 'ports'"},
    {LINKED(", `delay`: `5 GB`"), "", "test.json:2: links[0].delay: '5 GB' is not a time"},
    {LINKED(", `count`: 19"), "", "gpu0 has more links than ports: 19 NVLinks on the 18 ports"},
    {LINKED(", `to_port`: 18"), "", "gpu1 has no port 18"},
    {LINKED(", `for`: {`k`: 2}, `count`: 2, `from_port`: `k`"), "", "port 1 of gpu0 is used twice"},
    {LINKED(", `count`: 0"), "", "gpu1 is unreachable"},
    {LINKED(", `count`: `3 / 2`"), "", "1.5 is not a whole number; // divides"},
    {LINKED(", `count`: `1 // 0`"), "", "a division by zero"},
    {LINKED(", `count`: `2 +`"), "", "expected a number or a variable at the end"},
    {LINKED(", `for`: {`plane`: 2}, `count`: `plan`"), "", "did you mean 'plane'?"},
    {LINKED(", `kind`: `ethernet`"), "", "ethernet cannot join gpu0 to gpu1"},
    {LINKED(", `for`: {`a`: 9999999, `b`: 9999999}, `if`: false"), "",
     "more than the limit of 40000000 steps"},
    {"{" GPUS ", `links`: [{`from`: `gpu0`, `to`: `gpu2`}]}", "",
     "no device 'gpu2'; the machine has gpu0 to gpu1"},
    {"{" GPUS ", `links`: [{`from`: `gpu0`, `to`: `gpu0`}]}", "", "joins gpu0 to itself"},
    {"{`devices`: [{`kind`: `gpu`, `count`: 262145}]}", "", "limit of 262144 GPUs"},
    {"{`devices`: [{`kind`: `gpu`, `name`: `gpu1`}]}", "", "in order"},
    {H100("`devices`: [{`kind`: `nic`, `name`: `nic3`}]"), "", "two devices are called nic3"},
    {H100("`devices`: [{`kind`: `nic`, `name`: `<b>`}]"), "", "cannot be a name"},
    {H100("`variables`: {`a`: `b`, `b`: `a`}"), "", "a depends on itself"},
    {H100("`set`: {`nvlink`: {`ber`: 0}}"), "", "as in \"nvlink.ber\""},
    {H100("`version`: 2"), "", "newer than this nvsim"},
    {"{}", "", "has no GPU"},
    {"{`extends`: `dgx_h10`}", "",
     "test.json:1: extends: dgx_h10: no such file or shipped topology; did you mean 'dgx_h100'?"},
    {"dgx_h100", "nvlink.ber", "expected PATH=VALUE"},
    {"dgx_h100", "nvlnk.ber=0", "--set nvlnk.ber=0: unknown group 'nvlnk'; did you mean 'nvlink'?"},
    {"dgx_h100", "nvlink.lane_gbs=50", "did you mean 'lane_gbps'?"},
    {"dgx_h100", "nvlink.ber=0.6", "from 0 to 0.5"},
    {"dgx_h100", "ethernet.generation=7", "not a preset of ethernet"},
    {"dgx_h100", "nvlink.fec=rs(544,514,8)", "at most 255"},
    {"dgx_h100", "nvlink.buffer_bytes=64",
     "--set nvlink.buffer_bytes=64: buffer_bytes cannot hold one packet"},
    {"dgx_h100", "link.replay_bytes=64", "--set link.replay_bytes=64: replay_bytes cannot hold one packet"},
    {"cluster_h100_roce", "ethernet.ecn_min_bytes=1G",
     "--set ethernet.ecn_min_bytes=1G: ecn_min_bytes (1 GiB)"},
    {"dgx_h100", "nvlink.ack_timeout=10ns", "shorter than the round trip"},
    {"dgx_h100", "gpu0/link18.ber=0", "it has link0 to link17, pcie0"},
    {"dgx_h100", "gpu0.ber=0", "write gpu0/link*.ber"},
    {"dgx_h100", "nodes=2", "no variable 'nodes'"},
    {"cluster_h100_ib", "nodes=0", "must be at least 1"},
    {"cluster_h100_ib", "nodes=1.5", "must be a whole number"},
    {"cluster_h100_ib", "radix=4", "three levels of 4-port switches cannot join 16 nodes"},
};

START_TEST(bad_input_is_refused_with_place_and_cause)
{
    nv_error error = {0};
    ck_assert_ptr_null(try_loading(refusals[_i].source, refusals[_i].settings, &error));
    ck_assert_int_eq(error.status, NV_BAD_INPUT);
    ck_assert_msg(strstr(error.message, refusals[_i].message), "%s", error.message);
}
END_TEST

static const struct {
    const char *source, *settings, *warning;
} idlers[] = {
    {"pcie_8gpu", "nvlink.ber=0", "this machine has no nvlink links"},
    {"dgx_h100", "nvlink.enabled=false nvlink.ber=0",
     "--set nvlink.ber=0 changes nothing: those links are not enabled"},
    {"dgx_h100", "nvlink.ber=0 */link*.ber=1e-9", "--set nvlink.ber=0 changes nothing: a later or narrower"},
    {H100("`variables`: {`spare`: 1}"), "spare=2", "does not depend on spare"},
};

START_TEST(a_setting_without_effect_is_a_warning)
{
    nv_topology *topology = must_load(idlers[_i].source, idlers[_i].settings);
    ck_assert_uint_eq(topology->warnings.count, 1);
    ck_assert_msg(strstr(topology->warnings.items[0], idlers[_i].warning), "%s", topology->warnings.items[0]);
    nv_topology_free(topology);
}
END_TEST

START_TEST(a_bad_variable_is_blamed_where_it_is_defined)
{
    nv_error error = {0};
    ck_assert_ptr_null(
        try_loading("{`extends`: `cluster_h100_ib`, `variables`: {`nodes`: `2 * rack`}}", "", &error));
    ck_assert_ptr_eq(strstr(error.message, "test.json:1: variables.nodes: unknown variable 'rack'"),
                     error.message);
}
END_TEST

START_TEST(a_setting_on_unused_links_is_a_warning)
{
    nv_topology *topology =
        must_load("dgx_h100", "nvlink.ber=0 pcie.lanes=8 nvswitch.latency=1us gpudirect.rdma=off");
    bool *used = NV_NEW(bool, topology->link_count);
    used[link_called(topology, "gpu0/link0")] = true;
    nv_strings warnings = {0};
    nv_topology_idle_settings(topology, used, &warnings);
    ck_assert_uint_eq(warnings.count, 1);
    ck_assert_ptr_nonnull(strstr(warnings.items[0], "--set pcie.lanes=8 touches nothing in use"));
    nv_strings_free(&warnings);
    free(used);
    nv_topology_free(topology);
}
END_TEST

START_TEST(links_take_the_ports_that_are_left)
{
    nv_topology *topology =
        must_load(LINKED(", `count`: 3}, {`from`: `gpu1`, `to`: `gpu0`, `to_port`: 1, `lanes`: 1"), "");
    ck_assert_uint_eq(link_called(topology, "gpu0/link1"), 3);
    ck_assert_uint_eq(link_called(topology, "gpu1/link3"), 3);
    ck_assert_uint_eq(nv_link_at(topology, 2).ports[0], 3);
    nv_topology_free(topology);
}
END_TEST

START_TEST(every_link_is_found_by_its_name)
{
    nv_topology *topology = must_load("cluster_h100_roce", "nodes=2");
    for (uint32_t i = 0; i < topology->link_count; i++) {
        nv_text name = {0};
        nv_link_name(topology, i, &name);
        ck_assert_uint_eq(link_called(topology, name.chars), i);
        nv_text_free(&name);
    }
    nv_error error = {0};
    nv_target target;
    ck_assert(nv_target_find(topology, "gpu1*/link3/lane1", &target, &error));
    ck_assert(target.level == NV_TARGET_LANES && target.lane == 1 && target.links.count == 7);
    nv_target_free(&target);
    ck_assert(!nv_target_find(topology, "gpu1/link3/lane2", &target, &error) &&
              strstr(error.message, "lane0 to lane1"));
    nv_topology_free(topology);
}
END_TEST

START_TEST(listed_parameters_can_be_set_back)
{
    nv_topology *topology = must_load("cluster_h100_roce", "nodes=2");
    nv_parameters parameters = {0};
    nv_topology_parameters(topology, &parameters);
    nv_strings settings = {0};
    for (uint32_t i = 0; i < parameters.count; i++) {
        const nv_parameter *parameter = &parameters.items[i];
        ck_assert_msg(parameter->origin[0] && parameter->source[0], "%s has no origin", parameter->path);
        NV_PUSH(settings, nv_format("%s=%s", parameter->path, parameter->value));
    }
    nv_error error = {0};
    nv_topology *again = nv_topology_load("cluster_h100_roce", &settings, &error);
    ck_assert_msg(again, "%s", error.message);
    ck_assert_uint_eq(again->link_count, topology->link_count);
    ck_assert_double_eq(number_of(again, "ethernet.delay"), number_of(topology, "ethernet.delay"));
    nv_topology_free(again);
    nv_strings_free(&settings);
    nv_parameters_free(&parameters);
    nv_topology_free(topology);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, expressions_follow_the_usual_rules, 0, NV_COUNT(expressions));
    tcase_add_loop_test(tests, the_narrower_or_later_setting_wins, 0, NV_COUNT(outcomes));
    tcase_add_loop_test(tests, bad_input_is_refused_with_place_and_cause, 0, NV_COUNT(refusals));
    tcase_add_loop_test(tests, a_setting_without_effect_is_a_warning, 0, NV_COUNT(idlers));
    tcase_add_test(tests, a_bad_variable_is_blamed_where_it_is_defined);
    tcase_add_test(tests, a_setting_on_unused_links_is_a_warning);
    tcase_add_test(tests, links_take_the_ports_that_are_left);
    tcase_add_test(tests, every_link_is_found_by_its_name);
    tcase_add_test(tests, listed_parameters_can_be_set_back);
}
