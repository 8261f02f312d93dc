/* `nvsim sweep`: plans the points, runs this process's share of them, and gathers the results. */
#include "base/workers.h"
#include "study/sweep/details.h"
#include "study/sweep/results.h"

typedef struct {
    nv_study study;
    nv_sweep_request request;
    char *folder_path, *shard_text;
    nv_shard shard;
    nv_sweep sweep;
    nv_sweep_folder folder;
    nv_sweep_results results;
    nv_sweep_details details;
} sweep_study;

static const nv_option_group sweep_options;

static bool plan(sweep_study *self, nv_error *error)
{
    cJSON *values = cJSON_Duplicate(self->study.config->values, true);
    for (const nv_option *own = sweep_options.rows; own->key; own++)
        cJSON_DeleteItemFromObjectCaseSensitive(values, own->key);

    nv_sweep_request request = self->request;
    if (!nv_config_find(self->study.config, "kind"))
        request.kind = NV_NONE;
    if (!request.path && self->study.source && nv_is_study_file(self->study.source)) {
        request.path = self->study.source;
        cJSON_DeleteItemFromObjectCaseSensitive(values, "topology");
    }
    bool ok = nv_sweep_plan(&request, &(nv_config){.values = values}, &self->sweep, error);
    cJSON_Delete(values);
    return ok;
}

static bool prepare(nv_study *study, nv_error *error)
{
    sweep_study *self = (sweep_study *)study;
    self->folder = (nv_sweep_folder){&self->sweep, .path = nv_study_path(study, "output")};
    if (!plan(self, error))
        return false;
    if (!self->folder.path)
        return nv_fail(error, NV_BAD_INPUT, "a sweep needs a folder for its points; add --output DIR");
    if (self->shard_text && !nv_shard_parse(self->shard_text, &self->shard, error))
        return nv_config_fail_in(study->config, "shard", error);
    if (!self->shard_text && !nv_shard_from_environment(&self->shard, error))
        return false;
    if (study->sim.jobs == 0)
        study->sim.jobs = self->shard.shares_host ? 1 : nv_core_count();
    nv_sweep_folder_list(&self->folder, &study->own_files);
    return nv_sweep_validate(&self->sweep, nv_study_stage(study, "validating"), error);
}

static bool run_pending(const sweep_study *self, nv_error *error)
{
    nv_indices pending = {0};
    bool ok = nv_sweep_find_pending(&self->folder, self->shard, &pending, error);
    uint32_t total = self->sweep.point_count;
    if (ok && self->shard.count == 1 && pending.count < total)
        nv_study_note(&self->study, "resuming: %u of %u points are done already", total - pending.count,
                      total);

    char *label = nv_format("%u points", pending.count);
    ok = ok && nv_sweep_run(&self->folder, &pending, self->study.sim.jobs,
                            nv_study_stage(&self->study, label), error);
    free(label);
    free(pending.items);
    return ok;
}

static bool sweep(nv_study *study, nv_error *error)
{
    sweep_study *self = (sweep_study *)study;
    const char *path = self->folder.path;
    uint32_t total = self->sweep.point_count;
    if (!nv_sweep_folder_open(&self->folder, error))
        return false;
    if (self->folder.other_version[0])
        nv_study_warn(study,
                      "nvsim %s began %s. Its points are kept, though this version may give other figures "
                      "and cannot tell whether the input files have changed; to redo them, delete the folder",
                      self->folder.other_version, path);
    if (!run_pending(self, error))
        return false;
    uint32_t absent = self->shard.count > 1 ? nv_sweep_count_absent(&self->folder) : 0;
    if (absent > 0) {
        nv_study_note(
            study, "rank %u of %u has done its share; results.csv waits for the other ranks' last %u points",
            self->shard.rank, self->shard.count, absent);
        return true;
    }

    /* Several ranks may finish together and each get here. They write the same files, and print nothing. */
    study->reported = self->shard.count > 1;
    nv_sweep_results *results = &self->results;
    bool ok = nv_sweep_gather(&self->folder, results, error) &&
              nv_sweep_write_results(&self->folder, results, error);
    study->document = results->document;
    nv_study_warn_all(study, &results->warnings);
    if (results->failed_count > 0)
        nv_fail(&study->outcome, results->failure.status,
                "%u of %u points failed, as %s/results.csv records; among them %s", results->failed_count,
                total, path, results->failure.message);
    else
        NV_PUSH(study->closing_notes,
                nv_format("%u point%s in %s/results.csv", total, total == 1 ? "" : "s", path));
    if (!ok || !nv_config_find(study->config, "html"))
        return ok;
    return nv_sweep_find_details(&self->sweep, nv_study_stage(study, "explaining"), &self->details, error);
}

static void write_table(nv_study *study, nv_text *table)
{
    const sweep_study *self = (sweep_study *)study;
    nv_sweep_summary_table(&self->sweep, &self->results, table);
}

static void render_page(void *study, nv_text *html)
{
    const sweep_study *self = study;
    nv_sweep_page_html(self->study.document, &self->details, html);
}

static void render_chart(void *study, nv_text *svg)
{
    nv_sweep_page_svg(((nv_study *)study)->document, svg);
}

static void release(nv_study *study)
{
    sweep_study *self = (sweep_study *)study;
    nv_sweep_details_free(&self->details);
    nv_strings_free(&self->results.warnings);
    nv_sweep_free(&self->sweep);
}

/* The points get these, and every option of the repeatable commands that is not among sweep_options. */
static const nv_option_group operands = {
    .title = "Inputs",
    .rows =
        (const nv_option[]){
            NV_TOPOLOGY_ROW(.value = "TOPOLOGY|STUDY.json"),
            NV_JOB_ROW(.operand = true, .help = "the job of train or availability"),
            {0},
        },
};

static const nv_option_group sweep_options = {
    .title = "Sweep",
    .rows =
        (const nv_option[]){
            {"vary", NV_FIELD(texts, sweep_study, request.vary), .repeats = true, .value = "NAME=VALUES",
             .help =
                 "a parameter, or an option such as topology, algo, fault or seed, with a list (a,b,c) or a "
                 "range (1..6, 0..1:0.25, 1e-9..1e-5:x10)"},
            {"output", NV_FIELD(text, sweep_study, folder_path), .value = "DIR",
             .help = "the folder for the points, results.csv and summary.csv (required)"},
            {"study", NV_FIELD(text, sweep_study, request.path), .is_input = true, .value = "FILE",
             .help = "a study file, to run on the TOPOLOGY given here"},
            {"kind", NV_FIELD(choice, sweep_study, request.kind), .choices = nv_repeatable_names,
             .value = "COMMAND", .help = "what each point runs, if the other options leave it open"},
            {"shard", NV_FIELD(text, sweep_study, shard_text), .value = "RANK/COUNT",
             .help = "run only this share of the points (default: as mpirun, srun or a job array says)"},
            NV_JOBS_ROW,
            NV_FORMAT_ROW("how to print the results"),
            NV_PAGE_ROW(render_page),
            NV_FILE_ROW("svg", .render = render_chart, .help = "draw the main chart"),
            {0},
        },
};

const nv_command nv_sweep_command = {
    .name = "sweep",
    .summary = "run every combination of some varied values",
    .description =
        "Runs every combination of the varied values in parallel, and ends with DIR/results.csv. The "
        "same command continues a sweep that was stopped, and under mpirun or Slurm it shares the "
        "points among the ranks. With JOB.json, each point is a training step.",
    .examples =
        {
            {"nvsim sweep dgx_h100 --vary nvlink.lane_gbps=50,100,200 --sizes 1G --output lanes",
             "slower and faster lanes"},
            {"nvsim sweep dgx_h100 --vary nvlink.ber=1e-5..1e-3:x10 --vary seed=1..5 --sizes 64M --output "
             "ber",
             "error rates, with confidence intervals"},
            {"nvsim sweep --vary topology=dgx_a100,dgx_h100 --vary algo=ring,tree --sizes 1G --output "
             "machines",
             "two machines"},
            {"mpirun -n 3 nvsim sweep study.json --output results", "a study file, over three ranks"},
        },
    .groups = {&sweep_options, &operands},
    .passes_options_on = true,
    .study_bytes = sizeof(sweep_study),
    .prepare = prepare,
    .run = sweep,
    .write_table = write_table,
    .release = release,
    .rows = "results",
};
