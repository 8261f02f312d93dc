/* Repeats measured points in the simulator. */
#include "study/measured/measured.h"

#include "network/models.h"

/* Borrows the curve's GPUs and the faults. Release with free_config. */
static nv_run_config config_of(const nv_measured_curve *curve, const nv_sim_options *sim)
{
    nv_run_config config = {.iterations = 1};
    NV_PUSH(config.collectives, curve->collective);
    config.gpus = curve->gpus;
    config.algo = curve->algo;
    config.proto = curve->proto;
    config.root = curve->root;
    config.datatype = curve->datatype;
    config.op = curve->op;
    config.graph_launches = curve->graph_launches;
    config.registration = curve->registration;
    config.sim = *sim;
    config.sim.check = NV_CHECK_OFF;
    return config;
}

static void free_config(nv_run_config *config)
{
    free(config->collectives.items);
    free(config->sizes_bytes.items);
}

/* The study's own topology, unless the log or the change has settings. One that had to be loaded is also left
 * in `loaded`, for the caller to free. */
static const nv_topology *machine_for(const nv_measured *measured, const nv_measured_curve *curve,
                                      const nv_change *change, nv_topology **loaded, nv_error *error)
{
    nv_strings settings = {0};
    for (uint32_t i = 0; i < curve->facts.settings.count; i++)
        if (!change->is_untuned || !nv_facts_is_tuning(curve->facts.settings.items[i]))
            nv_strings_add(&settings, curve->facts.settings.items[i]);
    if (settings.count + change->settings.count == 0)
        return measured->study.topology;
    nv_strings_add_all(&settings, &measured->study.settings);
    nv_strings_add_all(&settings, &measured->study.env);
    nv_strings_add_all(&settings, &change->settings);
    *loaded = nv_topology_load(measured->study.source, &settings, error);
    nv_strings_free(&settings);
    return *loaded;
}

bool nv_curve_check(nv_measured *measured, nv_measured_curve *curve, nv_error *error)
{
    nv_topology *loaded = NULL;
    const nv_topology *topology = machine_for(measured, curve, &(nv_change){0}, &loaded, error);
    nv_run_config config = config_of(curve, &measured->study.sim);
    NV_PUSH(config.sizes_bytes, UINT64_C(1) << 20);
    nv_run *run = topology ? nv_run_create(&config, topology, error) : NULL;
    bool ok = run != NULL;
    if (ok)
        curve->rank_count = run->rank_count / run->group_count;
    for (uint32_t i = 0; ok && i < topology->warnings.count; i++)
        if (nv_strings_find(&measured->warnings, topology->warnings.items[i]) == NV_NONE)
            nv_strings_format_once(&measured->warnings, "%s: %s", curve->log, topology->warnings.items[i]);
    nv_run_free(run);
    nv_topology_free(loaded);
    free_config(&config);
    return ok;
}

/* Older nccl-tests ran sizes that today's rounding would shrink, the smallest of them to nothing. */
static uint64_t size_to_simulate(const nv_measured_curve *curve, uint64_t size_bytes)
{
    uint64_t rounded = nv_collective_size(curve->collective, curve->rank_count, size_bytes);
    if (size_bytes > 0 && rounded == 0)
        return UINT64_C(16) * curve->rank_count;
    return size_bytes > 0 ? NV_MAX(size_bytes, nv_datatype_bytes(curve->datatype)) : 0;
}

static nv_simulated_point summarise(const nv_topology *topology, const nv_run_row *row)
{
    nv_trust trust = nv_row_trust(topology, row);
    nv_simulated_point point = {.time_us = row->time_us,
                                .time_low_us = trust.time_low_us,
                                .time_high_us = trust.time_high_us,
                                .evidence = trust.evidence,
                                .algo = row->outcome.algo,
                                .proto = row->outcome.proto,
                                .fidelity = row->sim.fidelity,
                                .grain_doubt = row->sim.doubt.shares[nv_doubt_worst(&row->sim.doubt)]};
    for (uint32_t kind = 0; kind < NV_LINK_KIND_COUNT; kind++)
        point.link_kinds |= row->sim.kinds[kind].payload_bytes > 0 ? 1U << kind : 0;
    return point;
}

static bool simulate_curve(const nv_run_config *config, const nv_topology *topology, nv_progress progress,
                           nv_simulated_point *simulated, nv_strings *warnings, nv_error *error)
{
    nv_run *run = nv_run_create(config, topology, error);
    bool ok = run && nv_run_execute(run, (nv_run_observer){.progress = progress}, error);
    for (uint32_t i = 0; ok && i < run->rows.count; i++)
        simulated[i] = summarise(topology, &run->rows.items[i]);
    for (uint32_t i = 0; ok && warnings && i < run->warnings.count; i++)
        nv_strings_add_once(warnings, run->warnings.items[i]);
    nv_run_free(run);
    return ok;
}

bool nv_measured_simulate(const nv_measured *measured, const nv_change *change, const nv_indices *points,
                          nv_simulated_point *simulated, nv_strings *warnings, nv_progress progress,
                          nv_error *error)
{
    static const nv_change none;
    change = change ? change : &none;
    nv_sim_options sim = measured->study.sim;
    sim.faults = (nv_strings){0};
    nv_strings_add_all(&sim.faults, &measured->study.sim.faults);
    nv_strings_add_all(&sim.faults, &change->faults);
    bool ok = true;
    for (uint32_t first = 0, end = 0; ok && first < points->count; first = end) {
        uint32_t index = measured->points.items[points->items[first]].curve;
        const nv_measured_curve *curve = &measured->curves.items[index];
        nv_run_config config = config_of(curve, &sim);
        for (; end < points->count && measured->points.items[points->items[end]].curve == index; end++)
            NV_PUSH(config.sizes_bytes,
                    size_to_simulate(curve, measured->points.items[points->items[end]].size_bytes));
        nv_progress part =
            nv_progress_part(progress, (double)first / points->count, (double)end / points->count);
        nv_topology *loaded = NULL;
        const nv_topology *topology = machine_for(measured, curve, change, &loaded, error);
        if (topology && change->is_rough && sim.fidelity == NV_FIDELITY_AUTO && !nv_needs_packets(topology))
            config.sim.fidelity = NV_FIDELITY_TRAIN;
        ok = topology && simulate_curve(&config, topology, part, simulated + first, warnings, error);
        nv_topology_free(loaded);
        free_config(&config);
    }
    nv_strings_free(&sim.faults);
    return ok;
}

void nv_change_free(nv_change *change)
{
    nv_strings_free(&change->settings);
    nv_strings_free(&change->faults);
}
