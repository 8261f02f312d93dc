#include "study/train/train.h"

#include "study/run/run.h"
#include "study/study.h"
#include "study/train/report.h"
#include "topology/parameters.h"

typedef struct {
    nv_job_inputs inputs;
    nv_job_options options;
    bool rank;
    nv_ranking ranking;
} train_study;

static void free_study(train_study *study)
{
    nv_job_inputs_free(&study->inputs);
    nv_strings_free(&study->options.sim.faults);
    free(study->ranking.items);
}

/* Free `study` whatever the outcome. */
static bool prepare(const nv_config *config, train_study *study, nv_error *error)
{
    *study = (train_study){0};
    if (!nv_config_find(config, "job")) {
        nv_config_fail(config, "job", error, "a training step needs a job file; name one");
        return false;
    }
    if (!nv_sim_options_read(config, &study->options.sim, error) ||
        !nv_config_flag(config, "rank", &study->rank, error) ||
        !nv_config_flag(config, "exhaustive", &study->options.exhaustive, error) ||
        !nv_job_inputs_load(config, &study->inputs, error))
        return false;
    const nv_topology *topology = study->inputs.topology;
    if (!study->rank)
        return nv_job_check(topology, &study->inputs.job, &study->options, error);
    return nv_simulate_check(topology, &study->options.sim, error) &&
           nv_list_layouts(topology, &study->inputs.job, &study->ranking, error);
}

static void warn_of_idle_settings(const nv_topology *topology, nv_training_step *step)
{
    bool *used = NV_NEW(bool, topology->link_count);
    for (uint32_t slot = 0; slot < 2 * topology->link_count; slot++)
        used[slot / 2] |= step->timing.loads[slot].busy_ps > 0;
    nv_topology_idle_settings(topology, used, &step->warnings);
    free(used);
}

static cJSON *report(const train_study *study, const nv_training_step *step, const nv_study_extras *extras)
{
    cJSON *config = NULL, *result = nv_job_inputs_result(&study->inputs, nv_train_study.format, &config);
    nv_sim_options_write(&study->options.sim, config);
    if (study->rank)
        cJSON_AddTrueToObject(config, "rank");
    if (study->options.exhaustive)
        cJSON_AddTrueToObject(config, "exhaustive");
    nv_step_add_json(result, study->inputs.topology, &study->inputs.job, step);
    if (study->rank)
        nv_ranking_add_json(result, &study->ranking);
    if (extras->html)
        nv_step_write_page(extras->html, result, &study->inputs.job, step);
    nv_study_warn_all(extras, &study->inputs.topology->warnings);
    nv_study_warn_all(extras, &step->warnings);
    return result;
}

static cJSON *simulate(train_study *study, const nv_study_extras *extras, nv_error *error)
{
    const nv_topology *topology = study->inputs.topology;
    const nv_job *job = &study->inputs.job;
    study->options.progress = extras->progress;
    study->options.progress_self = extras->self;
    nv_layout layout = job->layout;
    if (study->rank) {
        if (!nv_rank_layouts(topology, job, &study->options, &study->ranking, error))
            return NULL;
        layout = study->ranking.items[0].layout;
        study->options.progress = NULL;
    }

    nv_training_step step;
    cJSON *result = NULL;
    if (nv_step_simulate(topology, job, layout, &study->options, &step, error)) {
        warn_of_idle_settings(topology, &step);
        result = report(study, &step, extras);
    }
    nv_step_free(&step);
    return result;
}

cJSON *nv_train_run(const nv_config *config, const nv_study_extras *extras, nv_error *error)
{
    train_study study;
    cJSON *result = prepare(config, &study, error) ? simulate(&study, extras, error) : NULL;
    free_study(&study);
    return result;
}

static bool validate(const nv_config *config, nv_error *error)
{
    train_study study;
    bool ok = prepare(config, &study, error);
    free_study(&study);
    return ok;
}

static cJSON *run(const nv_config *config, nv_strings *warnings, nv_error *error)
{
    return nv_train_run(config, &(nv_study_extras){.warnings = warnings}, error);
}

const nv_study_kind nv_train_study = {
    .name = "train",
    .format = "nvsim-train",
    .keys = (const char *const[]){"topology", "job", "set", "rank", "exhaustive", "fidelity", "fault",
                                  "faults", "seed", "jobs", NULL},
    .key_fields = (const char *const[]){NULL},
    .metric_fields = (const char *const[]){"step_ms", "exposed_comm_ms", "mfu", "checkpoint_ms", NULL},
    .validate = validate,
    .run = run,
};
