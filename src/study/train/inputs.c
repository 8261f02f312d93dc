#include "study/train/inputs.h"

#include "report/table.h"
#include "study/run/run.h"

#include <string.h>

static bool load_job(const nv_strings *settings, nv_job_inputs *inputs, nv_error *error)
{
    if (inputs->job_path)
        return nv_job_load(inputs->job_path, settings, inputs->topology, &inputs->job, error);
    return settings->count == 0 ||
           nv_fail(error, NV_BAD_INPUT, "--set %.100s: there is no job to change; name one with --job",
                   settings->items[0]);
}

bool nv_job_inputs_load(const nv_config *config, nv_job_inputs *inputs, nv_error *error)
{
    *inputs = (nv_job_inputs){0};
    if (!nv_config_source(config, &inputs->source, error) ||
        !nv_config_text(config, "job", &inputs->job_path, error) ||
        !nv_config_all(config, "set", &inputs->settings, error))
        return false;

    nv_strings of_machine = {0}, of_job = {0};
    for (uint32_t i = 0; i < inputs->settings.count; i++) {
        const char *setting = inputs->settings.items[i];
        bool is_job = strncmp(setting, NV_JOB_SETTING_PREFIX, strlen(NV_JOB_SETTING_PREFIX)) == 0;
        nv_strings_add(is_job ? &of_job : &of_machine, setting);
    }
    inputs->topology = nv_topology_load(inputs->source, &of_machine, error);
    bool ok = inputs->topology && load_job(&of_job, inputs, error);
    nv_strings_free(&of_machine);
    nv_strings_free(&of_job);
    return ok;
}

void nv_job_inputs_free(nv_job_inputs *inputs)
{
    nv_job_free(&inputs->job);
    if (inputs->topology)
        nv_topology_free(inputs->topology);
    nv_strings_free(&inputs->settings);
}

cJSON *nv_job_inputs_result(const nv_job_inputs *inputs, const char *format, cJSON **config)
{
    cJSON *result = nv_report_create(format);
    *config = cJSON_AddObjectToObject(result, "config");
    cJSON_AddStringToObject(*config, "topology", inputs->source);
    if (inputs->job_path)
        cJSON_AddStringToObject(*config, "job", inputs->job_path);
    nv_config_add_strings(*config, "set", &inputs->settings);
    return result;
}

void nv_study_warn_all(const nv_study_extras *extras, const nv_strings *warnings)
{
    for (uint32_t i = 0; extras->warnings && i < warnings->count; i++)
        nv_strings_add_once(extras->warnings, warnings->items[i]);
}
