/* `nvsim availability`: its options, the job that may give some of them, and its result. */
#include "report/table.h"
#include "study/availability/report.h"
#include "study/study.h"
#include "study/train/step.h"

#include <math.h>
#include <string.h>

#define MAX_TIME_S 1e12
#define FIELD(kind, member) NV_FIELD(kind, availability_study, member)

enum {
    SHORTAGE_SHRINK,
    SHORTAGE_WAIT
};

typedef struct {
    nv_study study;
    nv_availability_plan plan;
    uint32_t shortage;
    double mfu;
    bool job_gives_checkpoint_cost;
    nv_strings warnings; /* for the page, which leaves out the topology's */
} availability_study;

static bool check_job(availability_study *self, nv_error *error)
{
    const nv_topology *topology = self->study.topology;
    const nv_job *job = &self->study.job;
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
    self->plan.replica_gpus = layout.tensor * layout.context * layout.pipeline * layout.expert;
    self->job_gives_checkpoint_cost = job->checkpoint.target != NV_CHECKPOINT_NONE &&
                                      !nv_config_find(self->study.config, "checkpoint_cost");
    return true;
}

static bool measure_sick_job(availability_study *self, int64_t healthy_ps, nv_error *error)
{
    const nv_job *job = &self->study.job;
    nv_job_options options = {
        .sim = {.faults = self->study.sim.faults, .seed = self->plan.seed, .jobs = self->study.sim.jobs}};
    nv_training_step step;
    nv_error problem = {0};
    bool ran = nv_step_simulate(self->study.topology, job, job->layout, &options, &step, &problem);
    self->plan.sick_speed = ran ? fmin((double)healthy_ps / (double)NV_MAX(step.timing.step_ps, 1), 1) : 0;
    nv_step_free(&step);
    if (ran || problem.status == NV_JOB_FAILED)
        return true;
    *error = problem;
    return false;
}

/* A tier's share is what the step would save if the collectives that it limits took no time. */
static bool measure_job(availability_study *self, nv_strings *warnings, nv_error *error)
{
    const nv_job *job = &self->study.job;
    nv_job_options options = {.sim = {.seed = self->plan.seed, .jobs = self->study.sim.jobs}};
    nv_training_step step;
    bool ok = nv_step_simulate(self->study.topology, job, job->layout, &options, &step, error);
    for (nv_tier tier = 0; ok && tier < NV_TIER_COUNT; tier++) {
        int64_t *limits_ps = NV_NEW(int64_t, step.graph->waves.count);
        for (uint32_t wave = 0; wave < step.graph->waves.count; wave++)
            limits_ps[wave] = step.timing.choices[wave].tier == tier ? 0 : NV_NEVER;
        self->plan.comm_shares[tier] =
            1 - (double)nv_step_with_limits(&step, limits_ps) / (double)NV_MAX(step.timing.step_ps, 1);
        free(limits_ps);
    }
    self->mfu = step.mfu;
    if (self->job_gives_checkpoint_cost)
        self->plan.checkpoint_cost_s = (double)step.checkpoint_ps / NV_SECOND;
    for (uint32_t i = 0; i < step.timing.warnings.count; i++)
        nv_strings_add(warnings, step.timing.warnings.items[i]);
    ok = ok && (self->plan.sick.count == 0 || measure_sick_job(self, step.timing.step_ps, error));
    nv_step_free(&step);
    return ok;
}

static bool read_sick_parts(availability_study *self, nv_error *error)
{
    nv_faults *faults = &self->plan.sick;
    self->plan.sick_speed = NAN;
    if (!nv_faults_read(&self->study.sim.faults, self->study.topology, faults, error))
        return false;
    for (const nv_fault *fault = faults->items; fault < faults->items + faults->count; fault++)
        if (fault->timed || fault->for_ps < NV_NEVER || fault->over_ps > 0)
            return nv_fail(error, NV_BAD_INPUT,
                           "--fault %.100s: here a fault is a part that is already sick, and stays as it is; "
                           "leave out at=, for= and to=",
                           fault->spec);
    return true;
}

static void warn_of_idle_settings(const availability_study *self, nv_strings *warnings)
{
    const nv_strings *settings = &self->study.settings;
    for (uint32_t i = 0; self->plan.job_mtbf_s > 0 && i < settings->count; i++) {
        const char *setting = settings->items[i];
        if (strstr(setting, "reliability.") == setting || strstr(setting, "recovery.") == setting)
            NV_PUSH(*warnings, nv_format("--set %s has no effect with --job-mtbf", setting));
    }
}

static bool prepare(nv_study *study, nv_error *error)
{
    availability_study *self = (availability_study *)study;
    nv_availability_plan *plan = &self->plan;
    const double *shares = plan->comm_shares;
    plan->seed = study->sim.seed;
    plan->wait = self->shortage == SHORTAGE_WAIT;
    plan->replica_gpus = 1;
    if (shares[NV_TIER_NVLINK] + shares[NV_TIER_NETWORK] > 1 + 1e-9)
        return nv_fail(error, NV_BAD_INPUT,
                       "--nvlink-share %g%% + --network-share %g%% is more than the whole step; lower one",
                       100 * shares[NV_TIER_NVLINK], 100 * shares[NV_TIER_NETWORK]);
    /* A real run checks the plan later, once the job's figures are in it. */
    return nv_study_load(study, error) && read_sick_parts(self, error) &&
           (!study->job_path || check_job(self, error)) &&
           (!study->only_validates || nv_availability_check(study->topology, plan, error));
}

static bool simulate(nv_study *study, nv_error *error)
{
    availability_study *self = (availability_study *)study;
    self->plan.progress = nv_study_stage(study, "simulating");
    warn_of_idle_settings(self, &self->warnings);
    nv_availability outcome = {0};
    bool ok = (!study->job_path || measure_job(self, &self->warnings, error)) &&
              nv_availability_simulate(study->topology, &self->plan, &outcome, error);
    if (ok) {
        for (uint32_t i = 0; i < outcome.warnings.count; i++)
            nv_strings_add(&self->warnings, outcome.warnings.items[i]);
        nv_study_warn_all(study, &study->topology->warnings);
        nv_study_warn_all(study, &self->warnings);
        cJSON *config = nv_study_config(study);
        if (self->job_gives_checkpoint_cost)
            cJSON_DeleteItemFromObjectCaseSensitive(config, "checkpoint_cost");
        study->document = nv_report_create(study->command->format);
        cJSON_AddItemToObject(study->document, "config", config);
        nv_availability_add_json(study->document, study->topology, &self->plan, &outcome, self->mfu);
    }
    nv_strings_free(&outcome.warnings);
    return ok;
}

static void render_page(void *study, nv_text *html)
{
    const availability_study *self = study;
    nv_availability_write_page(html, self->study.document, &self->warnings);
}

static void release(nv_study *study)
{
    nv_strings_free(&((availability_study *)study)->warnings);
    nv_faults_free(&((availability_study *)study)->plan.sick);
}

static bool needs_components(const void *study, const nv_config *config, const char *key, nv_error *error)
{
    return ((const availability_study *)study)->plan.job_mtbf_s == 0 ||
           nv_config_fail(config, key, error,
                          "it has no effect with --job-mtbf, where every fault is a plain rollback; leave "
                          "one of them out");
}

static bool needs_no_job(const void *study, const nv_config *config, const char *key, nv_error *error)
{
    return !((const nv_study *)study)->job_path ||
           nv_config_fail(config, key, error, "--job gives this figure; leave one of them out");
}

static bool needs_components_and_no_job(const void *study, const nv_config *config, const char *key,
                                        nv_error *error)
{
    return needs_components(study, config, key, error) && needs_no_job(study, config, key, error);
}

static const nv_option_group job_options = {
    .title = "Job",
    .rows =
        (const nv_option[]){
            NV_JOB_ROW(.help = "simulate this job's step for the MFU, the shares and the checkpoint cost"),
            NV_JOBS_ROW,
            {0},
        },
};

static const nv_option_group availability_options = {
    .title = "Availability",
    .rows =
        (const nv_option[]){
            {"days", FIELD(number, plan.days), .min = 1e-3, .max = 1e5, .by_default = "30",
             .saved = NV_SAVED_ALWAYS, .value = "N", .help = "how long the job runs"},
            {"runs", FIELD(count, plan.runs), .min = 2, .max = 100000, .value = "N",
             .help = "independent histories to average (default: 20, or more if faults are rare)"},
            NV_SEED_ROW,
            {"checkpoint_cost", FIELD(seconds, plan.checkpoint_cost_s), .max = MAX_TIME_S,
             .by_default = "60s", .saved = NV_SAVED_ALWAYS, .value = "TIME",
             .help = "the time to write a checkpoint, unless the job gives it"},
            {"restart_cost", FIELD(seconds, plan.restart_cost_s), .max = MAX_TIME_S, .by_default = "10min",
             .saved = NV_SAVED_ALWAYS, .value = "TIME", .help = "the time from a fault to working again"},
            {"checkpoint_interval", FIELD(seconds, plan.interval_s), .min = 1e-3, .max = MAX_TIME_S,
             .by_default = "auto", .saved = NV_SAVED_ALWAYS, .value = "TIME|auto",
             .help = "work between checkpoints, where auto is the best"},
            {"mfu", FIELD(share, mfu), .max = 1, .by_default = "40%", .saved = NV_SAVED_ALWAYS,
             .applies = needs_no_job, .value = "SHARE",
             .help = "the model FLOPs utilisation of the undisturbed job"},
            {"job_mtbf", FIELD(seconds, plan.job_mtbf_s), .min = 1e-3, .max = MAX_TIME_S, .value = "TIME",
             .help = "one mean time between rollbacks, such as 3h, instead of rates by component"},
            {"spares", FIELD(count, plan.spares), .max = 1000000, .by_default = "0", .saved = NV_SAVED_ALWAYS,
             .applies = needs_components, .value = "N", .help = "nodes that stand by to replace failed ones"},
            {"shortage", FIELD(choice, shortage), .choices = (const char *const[]){"shrink", "wait", NULL},
             .by_default = "shrink", .saved = NV_SAVED_ALWAYS, .applies = needs_components, .value = "POLICY",
             .help = "when out of spares, whether to run on fewer GPUs or to wait for repairs"},
            {"predictive", FIELD(flag, plan.predictive), .saved = NV_SAVED_ALWAYS,
             .applies = needs_components,
             .help = "take parts out of service when their errors foretell a failure"},
            {"fault", NV_FIELD(texts, nv_study, sim.faults), .choices = nv_fault_kind_names, .repeats = true,
             .applies = needs_components, .value = "SPEC",
             .help =
                 "a part that is already sick, such as link_slow,on=nic3,rate=0.5; the report sets carrying "
                 "on against a planned stop to drain it"},
            {"nvlink_share", FIELD(share, plan.comm_shares[NV_TIER_NVLINK]), .max = 1, .by_default = "15%",
             .saved = NV_SAVED_ALWAYS, .applies = needs_components_and_no_job, .value = "SHARE",
             .help = "the part of a step that waits for NVLink"},
            {"network_share", FIELD(share, plan.comm_shares[NV_TIER_NETWORK]), .max = 1, .by_default = "5%",
             .saved = NV_SAVED_ALWAYS, .applies = needs_components_and_no_job, .value = "SHARE",
             .help = "the part of a step that waits for the network"},
            {0},
        },
};

static const nv_option_group page_options = {
    "Reports",
    (const nv_option[]){NV_FILE_ROW("html", .render = render_page, .help = "write a self-contained report"),
                        {0}},
    .unsaved = true,
};

const nv_command nv_availability_command = {
    .name = "availability",
    .summary = "simulate weeks of faults, recovery and checkpoints",
    .description =
        "Simulates a long job, and reports its goodput: the share of the time that did useful work. "
        "Faults strike at the rates reliability.*, and climb the layers that recovery.* describes; "
        "--set changes both. One that no layer absorbs rolls the job back to its last checkpoint.",
    .examples =
        {
            {"nvsim availability cluster_h100_ib --set nodes=2048 --days 54",
             "16,384 GPUs at the default rates"},
            {"nvsim availability dgx_h100 --job-mtbf 3h --checkpoint-cost 60s --restart-cost 10min",
             "the best checkpoint interval for a known MTBF"},
            {"nvsim availability gb200_nvl72 --days 365 --spares 1 --predictive",
             "a spare tray and early warnings"},
            {"nvsim availability gb200_nvl72 --days 7 --fault link_down,on=gpu5/link3", "should I drain it?"},
        },
    .groups = {&nv_topology_operand, &job_options, &nv_machine_options, &availability_options,
               &nv_report_options, &page_options},
    .jobs = NV_TAKES_ONE_JOB,
    .study_bytes = sizeof(availability_study),
    .prepare = prepare,
    .run = simulate,
    .write_document = nv_availability_write_table,
    .release = release,
    .format = "nvsim-availability",
    .metric_fields = (const char *const[]){"goodput", "effective_mfu", "rollbacks", NULL},
};
