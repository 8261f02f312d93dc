#include "study/availability/study.h"

#include "base/units.h"
#include "study/availability/report.h"
#include "study/study.h"
#include "study/train/step.h"

#include <string.h>
#include <strings.h>

#define MAX_TIME_S 1e12

const char *const nv_shortage_names[] = {"shrink", "wait", NULL};

/* The options that have an effect only with faults by component, and only without a job. */
static const char *const component_keys[] = {"spares",       "shortage",      "predictive",
                                             "nvlink_share", "network_share", NULL};
static const char *const jobless_keys[] = {"mfu", "nvlink_share", "network_share", NULL};

typedef struct {
    nv_job_inputs inputs;
    nv_availability_plan plan;
    double mfu;
    uint32_t workers;
    bool job_gives_checkpoint_cost;
} availability_study;

static bool read_time(const nv_config *config, const char *key, double min_s, double *time_s, nv_error *error)
{
    if (!nv_config_find(config, key))
        return true;
    return nv_config_seconds(config, key, time_s, error) &&
           ((*time_s >= min_s && *time_s <= MAX_TIME_S) ||
            nv_config_fail(config, key, error, "%s is out of range; give from %g s to %g s",
                           nv_show_long_time(*time_s).text, min_s, MAX_TIME_S));
}

static bool read_share(const nv_config *config, const char *key, double *share, nv_error *error)
{
    return nv_config_percent(config, key, share, error) &&
           (*share <= 1 || nv_config_fail(config, key, error,
                                          "%g%% is more than the whole; give at most 100%%", 100 * *share));
}

static bool refuse_any(const nv_config *config, const char *const *keys, const char *reason, nv_error *error)
{
    for (; *keys; keys++)
        if (nv_config_find(config, *keys))
            return nv_config_fail(config, *keys, error, "%s; leave one of them out", reason);
    return true;
}

static bool read_options(const nv_config *config, availability_study *study, nv_error *error)
{
    nv_availability_plan *plan = &study->plan;
    double *shares = plan->comm_shares;
    const char *interval = cJSON_GetStringValue(nv_config_find(config, "checkpoint_interval"));
    uint32_t shortage = 0;
    bool ok = nv_config_number(config, "days", 1e-3, 1e5, &plan->days, error) &&
              nv_config_count(config, "runs", 2, 100000, &plan->runs, error) &&
              nv_config_count(config, "jobs", 0, UINT32_MAX, &study->workers, error) &&
              nv_config_whole(config, "seed", &plan->seed, error) &&
              read_time(config, "job_mtbf", 1e-3, &plan->job_mtbf_s, error) &&
              read_time(config, "checkpoint_cost", 0, &plan->checkpoint_cost_s, error) &&
              read_time(config, "restart_cost", 0, &plan->restart_cost_s, error) &&
              ((interval && strcasecmp(interval, "auto") == 0) ||
               read_time(config, "checkpoint_interval", 1e-3, &plan->interval_s, error)) &&
              nv_config_count(config, "spares", 0, 1000000, &plan->spares, error) &&
              nv_config_choice(config, "shortage", nv_shortage_names, &shortage, error) &&
              nv_config_flag(config, "predictive", &plan->predictive, error) &&
              read_share(config, "mfu", &study->mfu, error) &&
              read_share(config, "nvlink_share", &shares[NV_TIER_NVLINK], error) &&
              read_share(config, "network_share", &shares[NV_TIER_NETWORK], error);
    plan->wait = shortage == 1;
    if (ok && shares[NV_TIER_NVLINK] + shares[NV_TIER_NETWORK] > 1 + 1e-9)
        return nv_fail(error, NV_BAD_INPUT,
                       "--nvlink-share %g%% + --network-share %g%% is more than the whole step; lower one",
                       100 * shares[NV_TIER_NVLINK], 100 * shares[NV_TIER_NETWORK]);
    return ok &&
           (plan->job_mtbf_s == 0 ||
            refuse_any(config, component_keys,
                       "it has no effect with --job-mtbf, where every fault is a plain rollback", error)) &&
           (!nv_config_find(config, "job") ||
            refuse_any(config, jobless_keys, "--job gives this figure", error));
}

static bool check_job(const nv_config *config, availability_study *study, nv_error *error)
{
    const nv_topology *topology = study->inputs.topology;
    const nv_job *job = &study->inputs.job;
    nv_layout layout = job->layout;
    if (nv_job_lists_operations(job))
        return nv_fail(error, NV_BAD_INPUT,
                       "%s lists its operations, so it has no MFU or replicas; give a job with a model",
                       job->path);
    if (!nv_job_check(topology, job, &(nv_job_options){0}, error) || !nv_layout_resolve(job, &layout, error))
        return false;
    if (nv_layout_gpus(layout) != topology->gpu_count)
        return nv_fail(error, NV_BAD_INPUT,
                       "%s: tensor %u x pipeline %u x data %u = %u GPUs, but faults are drawn for all %u; "
                       "use --set job.parallel.data=auto, or a smaller machine",
                       job->path, layout.tensor, layout.pipeline, layout.data, nv_layout_gpus(layout),
                       topology->gpu_count);
    study->plan.replica_gpus = layout.tensor * layout.pipeline * layout.expert;
    study->job_gives_checkpoint_cost =
        job->checkpoint.target != NV_CHECKPOINT_NONE && !nv_config_find(config, "checkpoint_cost");
    return true;
}

/* Free study->inputs whatever the outcome. */
static bool prepare(const nv_config *config, availability_study *study, nv_error *error)
{
    *study =
        (availability_study){.plan = {.days = 30,
                                      .seed = 1,
                                      .checkpoint_cost_s = 60,
                                      .restart_cost_s = 600,
                                      .replica_gpus = 1,
                                      .comm_shares = {[NV_TIER_NVLINK] = 0.15, [NV_TIER_NETWORK] = 0.05}},
                             .mfu = 0.4};
    return read_options(config, study, error) && nv_job_inputs_load(config, &study->inputs, error) &&
           (!study->inputs.job_path || check_job(config, study, error));
}

/* A tier's share is what the step would save if the collectives that it limits took no time. */
static bool measure_job(availability_study *study, nv_strings *warnings, nv_error *error)
{
    const nv_job *job = &study->inputs.job;
    nv_job_options options = {.sim = {.seed = study->plan.seed, .jobs = study->workers}};
    nv_training_step step;
    bool ok = nv_step_simulate(study->inputs.topology, job, job->layout, &options, &step, error);
    for (nv_tier tier = 0; ok && tier < NV_TIER_COUNT; tier++) {
        bool *on_tier = NV_NEW(bool, step.graph->waves.count);
        for (uint32_t wave = 0; wave < step.graph->waves.count; wave++)
            on_tier[wave] = step.timing.choices[wave].tier == tier;
        study->plan.comm_shares[tier] =
            1 - (double)nv_step_without_waves(&step, on_tier) / (double)NV_MAX(step.timing.step_ps, 1);
        free(on_tier);
    }
    study->mfu = step.mfu;
    if (study->job_gives_checkpoint_cost)
        study->plan.checkpoint_cost_s = (double)step.checkpoint_ps / NV_SECOND;
    for (uint32_t i = 0; i < step.warnings.count; i++)
        nv_strings_add(warnings, step.warnings.items[i]);
    nv_step_free(&step);
    return ok;
}

static void warn_of_idle_settings(const availability_study *study, nv_strings *warnings)
{
    const nv_strings *settings = &study->inputs.settings;
    for (uint32_t i = 0; study->plan.job_mtbf_s > 0 && i < settings->count; i++) {
        const char *setting = settings->items[i];
        if (strstr(setting, "reliability.") == setting || strstr(setting, "recovery.") == setting)
            NV_PUSH(*warnings, nv_format("--set %s has no effect with --job-mtbf", setting));
    }
}

static void add_time(cJSON *config, const char *key, double time_s)
{
    char *text = nv_format("%s s", nv_show_number(time_s).text);
    cJSON_AddStringToObject(config, key, text);
    free(text);
}

static void add_share(cJSON *config, const char *key, double share)
{
    if (share < 1)
        cJSON_AddNumberToObject(config, key, share);
    else
        cJSON_AddStringToObject(config, key, "100%");
}

static void write_config(const availability_study *study, cJSON *config)
{
    const nv_availability_plan *plan = &study->plan;
    cJSON_AddNumberToObject(config, "days", plan->days);
    if (plan->runs > 0)
        cJSON_AddNumberToObject(config, "runs", plan->runs);
    cJSON_AddNumberToObject(config, "seed", (double)plan->seed);
    if (!study->job_gives_checkpoint_cost)
        add_time(config, "checkpoint_cost", plan->checkpoint_cost_s);
    add_time(config, "restart_cost", plan->restart_cost_s);
    if (plan->interval_s > 0)
        add_time(config, "checkpoint_interval", plan->interval_s);
    else
        cJSON_AddStringToObject(config, "checkpoint_interval", "auto");
    if (!study->inputs.job_path)
        add_share(config, "mfu", study->mfu);
    if (plan->job_mtbf_s > 0) {
        add_time(config, "job_mtbf", plan->job_mtbf_s);
        return;
    }
    cJSON_AddNumberToObject(config, "spares", plan->spares);
    cJSON_AddStringToObject(config, "shortage", nv_shortage_names[plan->wait]);
    cJSON_AddBoolToObject(config, "predictive", plan->predictive);
    if (!study->inputs.job_path) {
        add_share(config, "nvlink_share", plan->comm_shares[NV_TIER_NVLINK]);
        add_share(config, "network_share", plan->comm_shares[NV_TIER_NETWORK]);
    }
}

static cJSON *simulate(availability_study *study, const nv_study_extras *extras, nv_error *error)
{
    const nv_topology *topology = study->inputs.topology;
    nv_strings warnings = {0};
    nv_availability outcome = {0};
    cJSON *result = NULL, *config = NULL;
    study->plan.progress = extras->progress;
    study->plan.progress_self = extras->self;
    warn_of_idle_settings(study, &warnings);
    if ((!study->inputs.job_path || measure_job(study, &warnings, error)) &&
        nv_availability_simulate(topology, &study->plan, &outcome, error)) {
        for (uint32_t i = 0; i < outcome.warnings.count; i++)
            nv_strings_add(&warnings, outcome.warnings.items[i]);
        result = nv_job_inputs_result(&study->inputs, nv_availability_study.format, &config);
        write_config(study, config);
        nv_availability_add_json(result, topology, &study->plan, &outcome, study->mfu);
        if (extras->html)
            nv_availability_write_page(extras->html, result, &warnings);
        nv_study_warn_all(extras, &topology->warnings);
        nv_study_warn_all(extras, &warnings);
    }
    nv_strings_free(&warnings);
    nv_strings_free(&outcome.warnings);
    return result;
}

cJSON *nv_availability_run(const nv_config *config, const nv_study_extras *extras, nv_error *error)
{
    availability_study study;
    cJSON *result = prepare(config, &study, error) ? simulate(&study, extras, error) : NULL;
    nv_job_inputs_free(&study.inputs);
    return result;
}

static bool validate(const nv_config *config, nv_error *error)
{
    availability_study study;
    bool ok =
        prepare(config, &study, error) && nv_availability_check(study.inputs.topology, &study.plan, error);
    nv_job_inputs_free(&study.inputs);
    return ok;
}

static cJSON *run(const nv_config *config, nv_strings *warnings, nv_error *error)
{
    return nv_availability_run(config, &(nv_study_extras){.warnings = warnings}, error);
}

const nv_study_kind nv_availability_study = {
    .name = "availability",
    .format = "nvsim-availability",
    .keys =
        (const char *const[]){"topology", "job", "set", "days", "runs", "seed", "job_mtbf", "checkpoint_cost",
                              "restart_cost", "checkpoint_interval", "spares", "shortage", "predictive",
                              "mfu", "nvlink_share", "network_share", "jobs", NULL},
    .key_fields = (const char *const[]){NULL},
    .metric_fields = (const char *const[]){"goodput", "effective_mfu", "rollbacks", NULL},
    .validate = validate,
    .run = run,
};
