/* The options that every command that simulates shares. */
#include "study/run/run.h"

#include "sim/faults/fault.h"

bool nv_sim_options_read(const nv_config *config, nv_sim_options *options, nv_error *error)
{
    *options = (nv_sim_options){.seed = 1};
    uint32_t fidelity = options->fidelity;
    nv_strings files = {0};
    bool ok = nv_config_choice(config, "fidelity", nv_fidelity_names, &fidelity, error) &&
              nv_config_whole(config, "seed", &options->seed, error) &&
              nv_config_count(config, "jobs", 0, NV_MAX_JOBS, &options->jobs, error) &&
              nv_config_all(config, "fault", &options->faults, error) &&
              nv_config_all(config, "faults", &files, error);
    options->fidelity = (nv_fidelity)fidelity;
    for (uint32_t i = 0; ok && i < files.count; i++)
        ok = nv_fault_file_read(files.items[i], &options->faults, error);
    nv_strings_free(&files);
    return ok;
}

void nv_sim_options_write(const nv_sim_options *options, cJSON *config)
{
    cJSON_AddStringToObject(config, "fidelity", nv_fidelity_names[options->fidelity]);
    nv_config_add_strings(config, "fault", &options->faults);
    cJSON_AddNumberToObject(config, "seed", (double)options->seed);
}

bool nv_config_source(const nv_config *config, const char **source, nv_error *error)
{
    *source = NULL;
    if (!nv_config_text(config, "topology", source, error))
        return false;
    if (*source)
        return true;
    nv_fail(error, NV_BAD_INPUT, "no \"topology\" is given; name a file or a shipped machine");
    return config->origin ? nv_json_fail_in(config->origin, error) : false;
}

nv_topology *nv_config_topology(const nv_config *config, nv_error *error)
{
    const char *source = NULL;
    nv_strings settings = {0};
    nv_topology *topology = NULL;
    if (nv_config_source(config, &source, error) && nv_config_all(config, "set", &settings, error))
        topology = nv_topology_load(source, &settings, error);
    nv_strings_free(&settings);
    return topology;
}
