/* Repeats measured points in the simulator. */
#include "study/measured/measured.h"

/* Borrows the curve's GPUs and the faults. Release with free_config. */
static nv_run_config config_of(const nv_measured_curve *curve, const nv_sim_options *sim)
{
    nv_run_config config = {.iterations = 1};
    NV_PUSH(config.collectives, curve->collective);
    config.gpus = curve->gpus;
    config.algo = curve->algo;
    config.proto = curve->proto;
    config.root = curve->root;
    config.sim = *sim;
    config.sim.check = NV_CHECK_OFF;
    return config;
}

static void free_config(nv_run_config *config)
{
    free(config->collectives.items);
    free(config->sizes_bytes.items);
}

bool nv_curve_check(const nv_measured *measured, const nv_measured_curve *curve, nv_error *error)
{
    nv_run_config config = config_of(curve, &measured->study.sim);
    NV_PUSH(config.sizes_bytes, UINT64_C(1) << 20);
    nv_run *run = nv_run_create(&config, measured->study.topology, error);
    bool ok = run != NULL;
    nv_run_free(run);
    free_config(&config);
    return ok;
}

/* Older nccl-tests ran sizes that today's rounding would shrink, the smallest of them to nothing. */
static uint64_t size_to_simulate(const nv_measured_curve *curve, uint64_t size_bytes)
{
    uint64_t rounded = nv_collective_size(curve->collective, curve->gpus.count, size_bytes);
    if (size_bytes > 0 && rounded == 0)
        return UINT64_C(16) * curve->gpus.count;
    return size_bytes > 0 ? NV_MAX(size_bytes, sizeof(float)) : 0;
}

static nv_simulated_point summarise(const nv_run_row *row)
{
    nv_simulated_point point = {row->time_us, row->outcome.algo, row->outcome.proto, row->sim.fidelity, 0};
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
        simulated[i] = summarise(&run->rows.items[i]);
    for (uint32_t i = 0; ok && warnings && i < run->warnings.count; i++)
        nv_strings_add_once(warnings, run->warnings.items[i]);
    nv_run_free(run);
    return ok;
}

static nv_strings joined(const nv_strings *first, const nv_strings *second)
{
    nv_strings all = {0};
    for (uint32_t i = 0; i < first->count + second->count; i++)
        nv_strings_add(&all, i < first->count ? first->items[i] : second->items[i - first->count]);
    return all;
}

bool nv_measured_simulate(const nv_measured *measured, const nv_change *change, const nv_indices *points,
                          nv_simulated_point *simulated, nv_strings *warnings, nv_progress progress,
                          nv_error *error)
{
    static const nv_change none;
    change = change ? change : &none;
    nv_sim_options sim = measured->study.sim;
    sim.faults = joined(&sim.faults, &change->faults);
    nv_strings settings = joined(&measured->study.settings, &change->settings);
    for (uint32_t i = 0; i < measured->study.env.count; i++)
        nv_strings_add(&settings, measured->study.env.items[i]);
    nv_topology *changed =
        change->settings.count > 0 ? nv_topology_load(measured->study.source, &settings, error) : NULL;
    bool ok = changed || change->settings.count == 0;

    for (uint32_t first = 0, end = 0; ok && first < points->count; first = end) {
        uint32_t index = measured->points.items[points->items[first]].curve;
        const nv_measured_curve *curve = &measured->curves.items[index];
        nv_run_config config = config_of(curve, &sim);
        for (; end < points->count && measured->points.items[points->items[end]].curve == index; end++)
            NV_PUSH(config.sizes_bytes,
                    size_to_simulate(curve, measured->points.items[points->items[end]].size_bytes));
        nv_progress part =
            nv_progress_part(progress, (double)first / points->count, (double)end / points->count);
        ok = simulate_curve(&config, changed ? changed : measured->study.topology, part, simulated + first,
                            warnings, error);
        free_config(&config);
    }
    nv_topology_free(changed);
    nv_strings_free(&settings);
    nv_strings_free(&sim.faults);
    return ok;
}

void nv_change_free(nv_change *change)
{
    nv_strings_free(&change->settings);
    nv_strings_free(&change->faults);
}
