/* `nvsim share`: several jobs on one machine, alone and together. */
#include "report/fields.h"
#include "study/share/report.h"
#include "study/study.h"

typedef struct {
    nv_study study;
    nv_strings paths, places;
    uint32_t repeats;
    nv_replay_request request;
    nv_job_options options;
    nv_share share;
} share_study;

static bool prepare(nv_study *study, nv_error *error)
{
    share_study *self = (share_study *)study;
    self->options.sim = study->sim;
    self->options.effort = NV_REPLAY_EFFORT;
    if (!nv_study_load(study, error) || !nv_simulate_check(study->topology, &study->sim, error) ||
        !nv_share_load(study->topology, &self->paths, &self->places, &study->settings, &self->request,
                       &self->options, &self->share, error))
        return false;
    bool has_trace = false;
    for (uint32_t i = 0; i < self->share.tenants.count; i++)
        has_trace |= self->share.tenants.items[i].is_trace;
    if (!has_trace && (self->request.tflops > 0 || self->request.element_bytes > 0))
        nv_study_warn(study, "--tflops and --element-bytes have no effect: none of the jobs is a trace");
    return true;
}

static bool simulate(nv_study *study, nv_error *error)
{
    share_study *self = (share_study *)study;
    self->options.progress = nv_study_stage(study, "simulating");
    if (!nv_share_simulate(study->topology, &self->options, self->repeats, &self->share, error))
        return false;
    nv_step_warn_of_idle_settings(study->topology, &self->share.together);
    nv_study_warn_all(study, &study->topology->warnings);
    nv_study_warn_all(study, &self->share.warnings);
    nv_study_warn_all(study, &self->share.together.timing.warnings);

    nv_study_begin_document(study);
    nv_share_add_json(study->document, study->topology, &self->share);
    cJSON_AddItemToObject(study->document, "warnings", nv_strings_json(&study->warnings));
    return true;
}

static void render_page(void *study, nv_text *html)
{
    const share_study *self = study;
    nv_share_write_page(html, self->study.document, &self->study.warnings, &self->share);
}

static void render_trace(void *study, nv_text *json)
{
    share_study *self = study;
    uint32_t left_out = nv_share_write_trace(json, &self->share);
    if (left_out > 0)
        nv_study_warn(&self->study, "--trace leaves out the last %u spans; lower --repeats to see them",
                      left_out);
}

static void release(nv_study *study)
{
    nv_share_free(&((share_study *)study)->share);
}

static const nv_option_group job_options = {
    .title = "Jobs",
    .rows =
        (const nv_option[]){
            {"workloads", NV_FIELD(texts, share_study, paths), .operand = true, .repeats = true,
             .is_input = true, .value = "JOB",
             .missing = "no \"workloads\" are given; name two or more job files or traces",
             .help = "a job file, or a trace's file or folder, as an option for sweep"},
            {"place", NV_FIELD(texts, share_study, places), .repeats = true, .value = "LIST",
             .help = "the GPUs of each job in turn, such as 0-15, or auto (default: its own, or else the "
                     "next that are free)"},
            {"repeats", NV_FIELD(count, share_study, repeats), .min = 1, .max = 1000000, .by_default = "1000",
             .value = "N", .help = "the most times that a job repeats its step while the longest runs"},
            NV_REPLAY_ROWS(share_study),
            {0},
        },
};

static const nv_option_group page_options = {
    "Reports",
    (const nv_option[]){
        NV_PAGE_ROW(render_page),
        NV_FILE_ROW("trace", .render = render_trace, .help = "write the jobs' timeline, for Perfetto"),
        {0}},
    .unsaved = true,
};

const nv_command nv_share_command = {
    .name = "share",
    .summary = "run several jobs on one machine, alone and together",
    .description =
        "Times each job alone and then all together, and names the links that they fight over. A job is a "
        "file for train, or a trace for replay: one file, or a folder. All start at once, and those with "
        "short steps repeat them. --set job.PATH=VALUE changes every model, and job.2.PATH the second job.",
    .examples =
        {
            {"nvsim share cluster_h100_ib examples/jobs/gpt_13b.json examples/traces/transformer.txt --set "
             "nodes=17",
             "a job of 128 GPUs, and a trace on the rest"},
            {"nvsim share cluster_h100_ib examples/traces/ddp_profile examples/traces/ddp_profile --place "
             "0,48 --place 8,56 --set nodes=8 --set radix=8 --set oversubscription=4",
             "two jobs that meet on the spine"},
        },
    .groups = {&nv_topology_operand, &job_options, &nv_machine_options, &nv_simulation_options,
               &nv_report_options, &page_options},
    .jobs = NV_TAKES_MANY_JOBS,
    .study_bytes = sizeof(share_study),
    .prepare = prepare,
    .run = simulate,
    .write_document = nv_share_write_table,
    .release = release,
    .rows = "results",
    .format = "nvsim-share",
    .key_fields = (const char *const[]){"job", NULL},
    .metric_fields = (const char *const[]){"step_ms", "alone_ms", "slowdown", NULL},
};
