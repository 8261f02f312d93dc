/* `run` as a kind of study. */
#include "study/study.h"
#include "study/run/report/result.h"

typedef struct {
    nv_run_config config;
    nv_topology *topology;
    nv_run *run;
} loaded_run;

static bool load(const nv_config *config, loaded_run *loaded, nv_error *error)
{
    *loaded = (loaded_run){0};
    if (nv_run_config_read(config, &loaded->config, error))
        loaded->topology = nv_config_topology(config, error);
    if (loaded->topology)
        loaded->run = nv_run_create(&loaded->config, loaded->topology, error);
    return loaded->run != NULL;
}

static void unload(loaded_run *loaded)
{
    nv_run_free(loaded->run);
    nv_topology_free(loaded->topology);
    nv_run_config_free(&loaded->config);
}

static bool validate(const nv_config *config, nv_error *error)
{
    loaded_run loaded;
    bool ok = load(config, &loaded, error);
    unload(&loaded);
    return ok;
}

static void add_all(nv_strings *warnings, const nv_strings *more)
{
    for (uint32_t i = 0; i < more->count; i++)
        nv_strings_add_once(warnings, more->items[i]);
}

static bool ends_with_failed_row(const nv_run *run)
{
    return run->rows.count > 0 && run->rows.items[run->rows.count - 1].sim.failed;
}

static cJSON *run(const nv_config *config, nv_strings *warnings, nv_error *error)
{
    loaded_run loaded;
    cJSON *result = NULL;
    if (load(config, &loaded, error) &&
        (nv_run_execute(loaded.run, NULL, error) || ends_with_failed_row(loaded.run))) {
        result = nv_run_result_json(loaded.run, NULL);
        add_all(warnings, &loaded.topology->warnings);
        add_all(warnings, &loaded.run->warnings);
    }
    unload(&loaded);
    return result;
}

const nv_study_kind nv_run_study = {
    .name = "run",
    .format = NV_RUN_RESULT_FORMAT,
    .keys = nv_run_keys,
    .rows = "results",
    .key_fields = (const char *const[]){"collective", "gpus", "size_bytes", NULL},
    .metric_fields = (const char *const[]){"busbw_gbs", "time_us", "algbw_gbs", NULL},
    .validate = validate,
    .run = run,
};
