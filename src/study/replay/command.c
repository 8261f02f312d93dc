/* `nvsim replay`: a trace of a job, on any machine. */
#include "report/fields.h"
#include "study/replay/report.h"
#include "study/study.h"
#include "workload/operations.h"

typedef struct {
    nv_study study;
    nv_strings paths;
    char *gpu_list;
    nv_replay_request request;
    nv_job_options options;
    nv_replay replay;
    nv_training_step step;
} replay_study;

static bool prepare(nv_study *study, nv_error *error)
{
    replay_study *self = (replay_study *)study;
    if (!nv_study_load(study, error) || !nv_simulate_check(study->topology, &study->sim, error))
        return false;
    nv_indices listed = {0}, all = {study->topology->gpus, study->topology->gpu_count, 0};
    nv_replay_request request = self->request;
    bool ok = !self->gpu_list || nv_job_parse_gpus(self->gpu_list, study->topology, &listed, error) ||
              nv_config_fail_in(study->config, "gpus", error);
    request.rank_count = self->gpu_list ? listed.count : request.rank_count;
    ok = ok && nv_replay_load(study->topology, &self->paths, &request, self->gpu_list ? &listed : &all, 0,
                              &self->replay, error);
    free(listed.items);
    if (ok)
        nv_study_warn_all(study, &self->replay.trace.warnings);
    return ok;
}

static bool simulate(nv_study *study, nv_error *error)
{
    replay_study *self = (replay_study *)study;
    self->options.sim = study->sim;
    self->options.effort = NV_REPLAY_EFFORT;
    self->options.progress = nv_study_stage(study, "simulating");
    if (!nv_step_time(study->topology, &self->replay.job, (nv_layout){0}, &self->options, &self->step, error))
        return false;
    nv_step_warn_of_idle_settings(study->topology, &self->step);
    nv_study_warn_all(study, &study->topology->warnings);
    nv_study_warn_all(study, &self->step.timing.warnings);

    nv_study_begin_document(study);
    nv_replay_add_json(study->document, study->topology, &self->replay, &self->step);
    cJSON_AddItemToObject(study->document, "warnings", nv_strings_json(&study->warnings));
    return true;
}

static void render_page(void *study, nv_text *html)
{
    const replay_study *self = study;
    nv_replay_write_page(html, self->study.document, &self->study.warnings, &self->replay,
                         &self->step.timing);
}

static void render_trace(void *study, nv_text *json)
{
    replay_study *self = study;
    uint32_t left_out = nv_replay_write_trace(json, &self->replay, &self->step.timing);
    if (left_out > 0)
        nv_study_warn(&self->study,
                      "--trace leaves out the last %u spans; replay fewer ranks or steps to see them",
                      left_out);
}

static void release(nv_study *study)
{
    replay_study *self = (replay_study *)study;
    nv_step_free(&self->step);
    nv_replay_free(&self->replay);
}

static const nv_option_group trace_options = {
    .title = "Replay",
    .rows =
        (const nv_option[]){
            {"traces", NV_FIELD(texts, replay_study, paths), .operand = true, .repeats = true,
             .is_input = true, .value = "TRACE",
             .missing = "no \"traces\" are given; name a trace's files or their folder",
             .help = "a file or folder of the trace, as an option for sweep"},
            {"ngpus", 'g', NV_FIELD(count, replay_study, request.rank_count), .min = 1, .max = NV_MAX_GPUS,
             .excludes = (const char *const[]){"gpus", NULL}, .value = "N",
             .help = "the job's ranks, where the trace gives no count"},
            {"gpus", NV_FIELD(text, replay_study, gpu_list), .value = "LIST",
             .help = "the GPU of each rank, such as 0-3,8-11 (default: the first)"},
            NV_REPLAY_ROWS(replay_study),
            {0},
        },
};

static const nv_option_group page_options = {
    "Reports",
    (const nv_option[]){
        NV_PAGE_ROW(render_page),
        NV_FILE_ROW("trace", .render = render_trace, .help = "write the simulated timeline, for Perfetto"),
        {0}},
    .unsaved = true,
};

const nv_command nv_replay_command = {
    .name = "replay",
    .summary = "replay a job's trace on a machine",
    .description =
        "Replays Chakra, PyTorch profiler or AICB files, gzipped or not, or a folder of them. Compute and "
        "gaps keep the trace's times, and communication is simulated. Ranks that have no file are taken "
        "to be like those that have. A fault's time counts from the start of the trace.",
    .examples =
        {
            {"nvsim replay dgx_h100 examples/traces/ddp_profile",
             "a profile, with recorded beside simulated"},
            {"nvsim replay cluster_h100_ib examples/traces/transformer.txt -g 16",
             "an AICB workload on 16 GPUs"},
            {"nvsim replay dgx_h100 examples/traces/ddp_profile --fault gpu_slow,on=gpu1,rate=0.8",
             "what a straggler costs"},
        },
    .groups = {&nv_topology_operand, &trace_options, &nv_machine_options, &nv_simulation_options,
               &nv_report_options, &page_options},
    .study_bytes = sizeof(replay_study),
    .prepare = prepare,
    .run = simulate,
    .write_document = nv_replay_write_table,
    .release = release,
    .format = "nvsim-replay",
    .metric_fields = (const char *const[]){"step_ms", "exposed_comm_ms", NULL},
};
