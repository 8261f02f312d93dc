#include "base/clock.h"
#include "hardware/catalog.h"
#include "support/loading.h"
#include "support/suite.h"

#include <string.h>

#define PAIR "{`devices`: [{`kind`: `gpu`, `count`: 2}], `links`: [{`from`: `gpu0`, `to`: `gpu1`}]}"

static nv_link_spec spec_of(const char *source, const char *settings, const char *target)
{
    nv_topology *topology = must_load(source, settings);
    nv_link_spec spec = *spec_called(topology, target);
    nv_topology_free(topology);
    return spec;
}

static nv_link_spec nvlink(const char *settings)
{
    return spec_of(PAIR, settings, "gpu0/link0");
}

static double rate_gbs(nv_link_spec spec)
{
    return nv_link_gbs(&spec, spec.lanes);
}

static void check_figures(const nv_json *preset, const nv_param_table *table)
{
    nv_error error = {0};
    const nv_json *base = nv_json_get(preset, "extends");
    ck_assert_msg(!base || nv_json_get(preset->parent, base->text), "%s extends nothing", preset->key);
    NV_JSON_EACH (figure, preset) {
        if (figure->type != NV_JSON_OBJECT)
            continue;
        const nv_param *param = nv_param_find(table, figure->key);
        ck_assert_msg(param, "%s: %s is not a parameter", nv_json_file(preset), figure->key);
        nv_group_values values = {0};
        nv_group_values again = {0};
        ck_assert_msg(nv_param_parse(param, nv_json_get(figure, "value")->text, &values, &error) &&
                          nv_param_parse(param, nv_param_show(param, &values).text, &again, &error),
                      "%s: %s", figure->key, error.message);
        ck_assert_mem_eq(&values, &again, sizeof values);
    }
}

static bool every_transport_gives(const nv_catalog *catalog, const nv_param *param)
{
    for (const char *const *name = nv_transport_names; *name; name++)
        if (!nv_preset_figure(nv_json_get(nv_catalog_presets(catalog, "transport"), *name), param->name))
            return false;
    return true;
}

static bool has_default(const nv_catalog *catalog, nv_group group, const nv_param *param)
{
    const nv_json *board = nv_json_get(nv_catalog_presets(catalog, "medium"), "board");
    return nv_catalog_default(catalog, nv_group_name(group), param->name) ||
           (group == NV_GROUP_NCCL && every_transport_gives(catalog, param)) ||
           (nv_group_is_link(group) && (nv_link_rule(param) || nv_preset_figure(board, param->name) ||
                                        nv_catalog_default(catalog, "link", param->name)));
}

START_TEST(every_preset_gives_every_parameter_a_valid_value)
{
    nv_catalog *catalog = nv_catalog_load(&(nv_error){0});
    ck_assert_ptr_nonnull(catalog);
    for (nv_group group = 0; group < NV_GROUP_COUNT; group++) {
        const nv_param_table *table = nv_group_params(group);
        const nv_json *presets = nv_catalog_presets(catalog, nv_group_name(group));
        ck_assert_ptr_nonnull(presets);
        NV_JSON_EACH (preset, presets) {
            check_figures(preset, table);
            if (presets->count > 1 && strcmp(preset->key, "default") == 0)
                continue;
            for (const nv_param *param = table->params; param < table->params + table->count; param++)
                ck_assert_msg(!nv_group_has_param(group, param) || nv_preset_figure(preset, param->name) ||
                                  has_default(catalog, group, param),
                              "%s %s lacks %s", nv_group_name(group), preset->key, param->name);
        }
    }
    NV_JSON_EACH (preset, nv_catalog_presets(catalog, "medium"))
        check_figures(preset, &nv_link_params);
    NV_JSON_EACH (preset, nv_catalog_presets(catalog, "transport"))
        check_figures(preset, nv_group_params(NV_GROUP_NCCL));
    check_figures(nv_catalog_presets(catalog, "link")->items, &nv_link_params);
    nv_catalog_free(catalog);
}
END_TEST

START_TEST(gpus_reach_their_published_totals)
{
    static const struct {
        const char *settings;
        double both_ways_gbs;
    } gpus[] = {
        {"gpu.model=p100", 160},   {"gpu.model=v100", 300},
        {"gpu.model=a100", 600},   {"gpu.model=a800", 400},
        {"gpu.model=h100", 900},   {"gpu.model=b200", 1800},
        {"gpu.model=rubin", 3600}, {"gpu.model=rubin nvlink.generation=6-revised", 3000},
    };
    for (size_t i = 0; i < NV_COUNT(gpus); i++) {
        nv_topology *topology = must_load(PAIR, gpus[i].settings);
        assert_near(2 * nv_device_at(topology, 0).spec->ports * rate_gbs(*nv_link_at(topology, 0).spec),
                    gpus[i].both_ways_gbs, 1e-9);
        nv_topology_free(topology);
    }
}
END_TEST

START_TEST(other_links_have_their_published_rates)
{
    assert_near(rate_gbs(spec_of("dgx_h100", "pcie.generation=3", "gpu0/pcie0")), 15.75, 1e-3);
    assert_near(rate_gbs(spec_of("dgx_h100", "", "gpu0/pcie0")), 63.0, 1e-3);
    assert_near(rate_gbs(spec_of("dgx_h100", "pcie.generation=gen6", "gpu0/pcie0")), 118, 1e-3);
    assert_near(rate_gbs(spec_of("gh200_quad", "", "gpu0/c2c0")), 450, 1e-9);
    nv_link_spec infiniband = spec_of("cluster_h100_ib", "nodes=1", "nic0/infiniband0");
    nv_link_spec ethernet = spec_of("cluster_h100_roce", "nodes=1", "nic0/ethernet0");
    ck_assert(rate_gbs(infiniband) == 50 && infiniband.routing == NV_ROUTING_STATIC &&
              !infiniband.ecn.enabled);
    ck_assert(rate_gbs(ethernet) == 100 && ethernet.routing == NV_ROUTING_ECMP && ethernet.ecn.enabled);
    ck_assert_uint_gt(ethernet.buffer_bytes, ethernet.ecn.max_bytes);
}
END_TEST

START_TEST(fec_costs_rate_and_time)
{
    assert_near(rate_gbs(nvlink("nvlink.fec=none")), 25 * 544.0 / 514, 1e-12);
    assert_near(rate_gbs(nvlink("nvlink.generation=3 nvlink.fec=rs(255,239,8)")), 25 * 239.0 / 255, 1e-12);
    ck_assert_uint_eq(nvlink("nvlink.fec=rs255:239:8").fec.symbol_bits, 8);
    ck_assert_uint_eq(nvlink("nvlink.fec=RS(272,258)").fec.k, 258);
    /* 50 ns, 0.3 m, 5140 data bits at 200 Gb/s, and 15 symbols to decode. */
    ck_assert_int_eq(nvlink("nvlink.fec=none").delay_ps, 51500);
    ck_assert_int_eq(nvlink("").delay_ps, 51500 + 25700 + 15 * 1600);
    ck_assert_int_eq(nvlink("nvlink.fec_interleave=4").delay_ps, 51500 + 4 * 25700 + 15 * 1600);
}
END_TEST

START_TEST(the_medium_sets_delay_and_error_rate)
{
    nv_link_spec optics = nvlink("nvlink.medium=optics");
    ck_assert_int_eq(optics.delay_ps - nvlink("nvlink.medium=cpo").delay_ps, 100 * NV_NS);
    ck_assert_int_eq(nvlink("nvlink.medium=optics nvlink.length=120m").delay_ps - optics.delay_ps,
                     500 * NV_NS);
    ck_assert(optics.ber == 1e-6 && nvlink("").ber == 1e-7 && nvlink("nvlink.generation=3").ber == 1e-15);
    ck_assert(nvlink("nvlink.fec=none nvlink.ber=1e-9").ber == 1e-9);
}
END_TEST

START_TEST(buffers_and_time_outs_cover_the_round_trip)
{
    nv_link_spec near = nvlink("nvlink.generation=3");
    ck_assert(near.buffer_bytes == 16384 && near.replay_bytes == 16384 && near.ack_timeout_ps == NV_US);
    /* Two round trips of 2 x 5 us and a 10 us switch, at 25 GB/s. */
    nv_link_spec far = spec_of("dgx_h100", "nvlink.delay=5us nvswitch.latency=10us", "gpu0/link0");
    assert_near(far.buffer_bytes, 1e6, 0.01);
    assert_near(far.replay_bytes, 1e6, 0.01);
    assert_near(far.ack_timeout_ps, 40 * NV_US, 0.01);
    ck_assert_uint_eq(nvlink("nvlink.delay=5us nvlink.buffer_bytes=4K").buffer_bytes, 4096);
}
END_TEST

static void check_schema_lists(const nv_json *definition, const nv_param_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        ck_assert_msg(nv_json_get(nv_json_get(definition, "properties"), table->params[i].name),
                      "topologies/schema/topology.json lacks %s", table->params[i].name);
}

START_TEST(the_schema_knows_every_parameter)
{
    nv_json *schema = nv_json_read(NVSIM_SOURCE_DIR "/topologies/schema/topology.json", &(nv_error){0});
    check_schema_lists(nv_json_get(nv_json_get(schema, "$defs"), "link"), &nv_link_params);
    check_schema_lists(nv_json_get(nv_json_get(schema, "$defs"), "device"), &nv_device_params);
    nv_json_free(schema);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_preset_gives_every_parameter_a_valid_value);
    tcase_add_test(tests, gpus_reach_their_published_totals);
    tcase_add_test(tests, other_links_have_their_published_rates);
    tcase_add_test(tests, fec_costs_rate_and_time);
    tcase_add_test(tests, the_medium_sets_delay_and_error_rate);
    tcase_add_test(tests, buffers_and_time_outs_cover_the_round_trip);
    tcase_add_test(tests, the_schema_knows_every_parameter);
}
