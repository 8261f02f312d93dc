/* `nvsim train`: one training step, or every layout of it ranked. */
#include "report/fields.h"
#include "study/study.h"
#include "study/train/report.h"
#include "study/train/timeline.h"

typedef struct {
    nv_study study;
    nv_job_options options;
    bool rank;
    nv_ranking ranking;
    nv_training_step step;
} train_study;

static bool prepare(nv_study *study, nv_error *error)
{
    train_study *self = (train_study *)study;
    self->options.sim = study->sim;
    if (!nv_study_load(study, error))
        return false;
    if (!self->rank)
        return nv_job_check(study->topology, &study->job, &self->options, error);
    return nv_simulate_check(study->topology, &study->sim, error) &&
           nv_list_layouts(study->topology, &study->job, &self->ranking, error);
}

static bool simulate(nv_study *study, nv_error *error)
{
    train_study *self = (train_study *)study;
    self->options.progress = nv_study_stage(study, "simulating");
    nv_layout layout = study->job.layout;
    if (self->rank) {
        if (!nv_rank_layouts(study->topology, &study->job, &self->options, &self->ranking, error))
            return false;
        layout = self->ranking.items[0].layout;
        self->options.progress = (nv_progress){0};
    }
    if (!nv_step_simulate(study->topology, &study->job, layout, &self->options, &self->step, error))
        return false;
    nv_step_warn_of_idle_settings(study->topology, &self->step);
    nv_study_warn_all(study, &study->topology->warnings);
    nv_study_warn_all(study, &self->step.timing.warnings);

    nv_study_begin_document(study);
    nv_step_add_json(study->document, study->topology, &study->job, &self->step);
    if (self->rank)
        nv_ranking_add_json(study->document, &self->ranking);
    study->csv_rows = self->rank ? nv_member(study->document, "layouts") : NULL;
    return true;
}

static void render_page(void *study, nv_text *html)
{
    const train_study *self = study;
    nv_step_write_page(html, self->study.document, &self->study.job, &self->step);
}

static void render_trace(void *study, nv_text *json)
{
    train_study *self = study;
    uint32_t left_out = nv_step_write_trace(json, &self->study.job, &self->step);
    if (left_out > 0)
        nv_study_warn(
            &self->study,
            "the trace leaves out the last %u of %u operations; lower model.batch to see a whole step",
            left_out, self->step.graph->operations.count);
}

static void release(nv_study *study)
{
    train_study *self = (train_study *)study;
    nv_step_free(&self->step);
    free(self->ranking.items);
}

static const nv_option_group job_operand = {
    .rows =
        (const nv_option[]){
            NV_JOB_ROW(.operand = true, .missing = "--job: a training step needs a job file; name one"),
            {0},
        },
};

static const nv_option_group step_options = {
    .title = "Training step",
    .rows =
        (const nv_option[]){
            {"rank", NV_FIELD(flag, train_study, rank),
             .help = "simulate every valid parallel layout, and report the fastest first"},
            {"exhaustive", NV_FIELD(flag, train_study, options.exhaustive),
             .help = "simulate each repeat of a collective, even where it has its links to itself"},
            {0},
        },
};

static const nv_option_group page_options = {
    "Reports",
    (const nv_option[]){
        NV_PAGE_ROW(render_page),
        NV_FILE_ROW("trace", .render = render_trace, .help = "write each operation's time, for Perfetto"),
        {0},
    },
    .unsaved = true,
};

const nv_command nv_train_command = {
    .name = "train",
    .summary = "simulate one step of training or serving",
    .description =
        "Simulates one step of training, prefill or decoding, and shows where its time goes. "
        "The job file gives a model and its parallel degrees, or lists operations with "
        "their dependencies. --set job.PATH=VALUE overrides a field of it. A fault's time counts from "
        "the start of the step.",
    .examples =
        {
            {"nvsim train cluster_h100_ib examples/jobs/gpt_13b.json", "where the time of a step goes"},
            {"nvsim train cluster_h100_ib examples/jobs/gpt_13b.json --rank", "the fastest way to split it"},
            {"nvsim train cluster_h100_ib examples/jobs/gpt_13b.json --fault switch_down,on=nvswitch0",
             "what a dead switch costs"},
            {"nvsim train gb200_nvl72 examples/jobs/moe_nvl72.json --set job.model.expert_skew=0.5",
             "uneven routing to experts"},
        },
    .groups = {&nv_topology_operand, &job_operand, &nv_machine_options, &nv_simulation_options, &step_options,
               &nv_report_options, &page_options},
    .jobs = NV_TAKES_ONE_JOB,
    .study_bytes = sizeof(train_study),
    .prepare = prepare,
    .run = simulate,
    .write_document = nv_step_write_table,
    .release = release,
    .format = "nvsim-train",
    .metric_fields = (const char *const[]){"step_ms", "exposed_comm_ms", "mfu", "checkpoint_ms",
                                           "tflops_per_gpu", "time_per_token_ms", "fabric_share", NULL},
};
