#include "base/workers.h"
#include "cli/job_command.h"
#include "cli/run_options.h"
#include "report/fields.h"
#include "study/sweep/details.h"
#include "study/sweep/results.h"

static bool plan(const nv_args *args, nv_sweep *sweep, nv_error *error)
{
    static const char *const own_keys[] = {"study", "output", "format", "html", "svg", "shard", "jobs"};
    cJSON *values = cJSON_Duplicate(args->options.values, true);
    for (size_t i = 0; i < NV_COUNT(own_keys); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(values, own_keys[i]);

    const char *study = nv_args_text(args, "study");
    const char *operand = nv_args_text(args, "topology");
    if (!study && operand && nv_is_study_file(operand)) {
        study = operand;
        cJSON_DeleteItemFromObjectCaseSensitive(values, "topology");
    }
    bool ok = nv_sweep_plan(study, &(nv_config){.values = values}, sweep, error);
    cJSON_Delete(values);
    return ok;
}

typedef struct {
    nv_shard shard;
    uint32_t jobs;
} division;

static bool divide_work(const nv_args *args, division *work, nv_error *error)
{
    const char *shard = nv_args_text(args, "shard");
    if (shard && !nv_shard_parse(shard, &work->shard, error))
        return nv_config_fail_in(&args->options, "shard", error);
    if (!shard && !nv_shard_from_environment(&work->shard, error))
        return false;
    if (!nv_config_count(&args->options, "jobs", 0, NV_MAX_JOBS, &work->jobs, error))
        return false;
    if (work->jobs == 0)
        work->jobs = work->shard.shares_host ? 1 : nv_core_count();
    return true;
}

static bool validate(nv_sweep *sweep, nv_error *error)
{
    nv_progress bar = nv_progress_start("validating");
    bool ok = nv_sweep_validate(sweep, &(nv_sweep_progress){&bar, nv_progress_update}, error);
    nv_progress_clear(&bar);
    return ok;
}

static bool run_pending(const nv_sweep_folder *folder, const division *work, nv_error *error)
{
    nv_indices pending = {0};
    bool ok = nv_sweep_find_pending(folder, work->shard, &pending, error);
    uint32_t total = folder->sweep->point_count;
    if (ok && work->shard.count == 1 && pending.count < total)
        nv_note("resuming: %u of %u points are done already", total - pending.count, total);

    char *label = nv_format("%u points", pending.count);
    nv_progress bar = nv_progress_start(label);
    ok = ok &&
         nv_sweep_run(folder, &pending, work->jobs, &(nv_sweep_progress){&bar, nv_progress_update}, error);
    nv_progress_clear(&bar);
    free(label);
    free(pending.items);
    return ok;
}

static bool write_page(const nv_args *args, const nv_sweep *sweep, const cJSON *document, nv_error *error)
{
    if (!nv_args_has(args, "html"))
        return true;
    nv_progress bar = nv_progress_start("explaining");
    nv_sweep_details details;
    bool ok = nv_sweep_find_details(sweep, &(nv_sweep_progress){&bar, nv_progress_update}, &details, error);
    nv_progress_clear(&bar);
    nv_text html = {0};
    nv_sweep_page_html(document, &details, &html);
    ok = ok && nv_cli_write(args, "html", &html, error);
    nv_text_free(&html);
    nv_sweep_details_free(&details);
    return ok;
}

static bool write_chart(const nv_args *args, const cJSON *document, nv_error *error)
{
    if (!nv_args_has(args, "svg"))
        return true;
    nv_text svg = {0};
    nv_sweep_page_svg(document, &svg);
    bool ok = nv_cli_write(args, "svg", &svg, error);
    nv_text_free(&svg);
    return ok;
}

static bool print_results(const nv_args *args, const nv_sweep *sweep, const nv_sweep_results *results,
                          nv_error *error)
{
    /* Here --output is the folder, so the report always goes to stdout. */
    cJSON *values = cJSON_Duplicate(args->options.values, true);
    cJSON_DeleteItemFromObjectCaseSensitive(values, "output");
    nv_args printing = {.options.values = values};
    nv_text table = {0};
    nv_sweep_summary_table(sweep, results, &table);
    bool ok =
        nv_cli_report(&printing, &table, results->document, nv_member(results->document, "results"), error);
    nv_text_free(&table);
    cJSON_Delete(values);
    return ok;
}

/* Several ranks may finish together and each get here. They write the same files, and print nothing. */
static bool finish(const nv_args *args, const nv_sweep_folder *folder, nv_shard shard, nv_error *error)
{
    uint32_t total = folder->sweep->point_count;
    uint32_t absent = shard.count > 1 ? nv_sweep_count_absent(folder) : 0;
    if (absent > 0) {
        nv_note("rank %u of %u has done its share; results.csv waits for the other ranks' last %u points",
                shard.rank, shard.count, absent);
        return true;
    }
    nv_sweep_results results;
    bool ok = nv_sweep_gather(folder, &results, error) &&
              write_page(args, folder->sweep, results.document, error) &&
              write_chart(args, results.document, error) &&
              (shard.count > 1 || print_results(args, folder->sweep, &results, error));
    nv_warn_all(&results.warnings);
    if (ok && results.failed_count > 0)
        ok = nv_fail(error, results.failure.status,
                     "%u of %u points failed, as %s/results.csv records; among them %s", results.failed_count,
                     total, folder->path, results.failure.message);
    else if (ok)
        nv_note("%u point%s in %s/results.csv", total, total == 1 ? "" : "s", folder->path);
    nv_sweep_results_free(&results);
    return ok;
}

static bool sweep_command(const nv_args *args, nv_error *error)
{
    static const char *const outputs[] = {"html", "svg", NULL};
    nv_sweep sweep = {0};
    nv_sweep_folder folder = {.sweep = &sweep, .path = nv_cli_output_path(args, "output")};
    division work = {0};
    bool ok = plan(args, &sweep, error) &&
              (folder.path ||
               nv_fail(error, NV_BAD_INPUT, "a sweep needs a folder for its points; add --output DIR")) &&
              divide_work(args, &work, error) && validate(&sweep, error) &&
              nv_sweep_folder_open(&folder, error) && nv_cli_check_outputs(args, outputs, error) &&
              run_pending(&folder, &work, error) && finish(args, &folder, work.shard, error);
    nv_sweep_free(&sweep);
    return ok;
}

static const nv_option_group sweep_options = {
    "Sweep",
    (const nv_option[]){
        {.name = "vary",
         .value = "NAME=VALUES",
         .help = "a parameter, or an option such as topology, algo, fault or seed, with a list (a,b,c) or a "
                 "range "
                 "(1..6, 0..1:0.25, 1e-9..1e-5:x10)",
         .repeats = true},
        {.name = "output",
         .value = "DIR",
         .help = "the folder for the points, results.csv and summary.csv (required)"},
        {.name = "study", .value = "FILE", .help = "a study file, to run on the TOPOLOGY given here"},
        {.name = "kind",
         .value = "COMMAND",
         .help = "what each point runs, if the other options leave it open",
         .choices = nv_study_names},
        {.name = "job", .value = "JOB.json", .help = "the job of train or availability"},
        {.name = "shard",
         .value = "RANK/COUNT",
         .help = "run only this share of the points (default: as mpirun, srun or a job array says)"},
        {.name = "format",
         .value = "FORMAT",
         .help = "how to print the results",
         .choices = nv_report_format_names,
         .by_default = "table"},
        {.name = "html", .value = "FILE", .help = "write a self-contained report"},
        {.name = "svg", .value = "FILE", .help = "draw the main chart"},
        {0},
    },
};

const nv_command nv_command_sweep = {
    .name = "sweep",
    .operands = "[TOPOLOGY|STUDY.json] [JOB.json]",
    .summary = "run every combination of some varied values",
    .description =
        "Runs every combination of the varied values in parallel, and ends with DIR/results.csv. The "
        "same command continues a sweep that was stopped, and under mpirun or Slurm it shares the "
        "points among the ranks. With JOB.json, each point is a training step.",
    .max_operands = 2,
    .groups = {&sweep_options, &nv_traffic_options, &nv_nccl_tests_options, &nv_topology_options,
               &nv_simulation_options, &nv_train_options, &nv_availability_options},
    .examples =
        {
            {"nvsim sweep dgx_h100 --vary nvlink.generation=1..6 --sizes 1G --output generations",
             "NVLink 1 to 6"},
            {"nvsim sweep dgx_h100 --vary nvlink.ber=1e-5..1e-3:x10 --vary seed=1..5 --sizes 64M --output "
             "ber",
             "error rates, with confidence intervals"},
            {"nvsim sweep --vary topology=dgx_a100,dgx_h100 --vary algo=ring,tree --sizes 1G --output "
             "machines",
             "two machines"},
            {"mpirun -n 3 nvsim sweep study.json --output results", "a study file, over three ranks"},
        },
    .run = sweep_command,
};
