#include "cli/common.h"
#include "cli/log_options.h"
#include "study/saved.h"
#include "report/table.h"
#include "study/calibrate/calibrate.h"

static const nv_option_group calibrate_options = {
    "Calibration",
    (const nv_option[]){
        {.name = "output", .value = "FILE", .help = "write the fitted topology, which extends the original"},
        {.name = "fit",
         .value = "LIST",
         .help = "fit just these parameters, such as nccl.launch,nvlink.lane_gbps (default: as few of the "
                 "usual delays, rates and overheads as will do)",
         .repeats = true},
        {.name = "format",
         .value = "FORMAT",
         .help = "how to print the report",
         .choices = nv_report_format_names,
         .by_default = "table"},
        {0},
    },
};

static bool write_topology(const nv_args *args, const nv_calibration *calibration, nv_error *error)
{
    const char *path = nv_cli_output_path(args, "output"), *source = calibration->measured->options.topology;
    char *original = path ? nv_path_seen_from(path, source) : nv_strdup(source);
    nv_text json = {0};
    nv_calibration_topology(calibration, original, &json);
    bool ok = nv_cli_write(args, "output", &json, error);
    nv_text_free(&json);
    free(original);
    return ok;
}

/* --output is the topology here, so its name says nothing of the report's format. */
static bool print_report(const nv_args *args, const nv_calibration *calibration, nv_error *error)
{
    nv_report_format format = nv_args_has(args, "format") ? nv_cli_format(args) : NV_FORMAT_TABLE;
    cJSON *report = nv_calibration_json(calibration);
    nv_text text = {0};
    if (format == NV_FORMAT_JSON)
        nv_write_json(&text, report);
    else if (format == NV_FORMAT_CSV)
        nv_write_csv(&text, cJSON_GetObjectItemCaseSensitive(report, "results"));
    else
        nv_calibration_table(report, &text);
    bool ok = nv_print(&text, error);
    nv_text_free(&text);
    cJSON_Delete(report);
    return ok;
}

static bool write_results(const nv_args *args, const nv_calibration *calibration, nv_error *error)
{
    nv_warn_all(&calibration->warnings);
    if (!nv_args_has(args, "output")) {
        nv_note("add --output FILE to save the fitted topology");
        return print_report(args, calibration, error);
    }
    if (calibration->measured->options.sim.faults.count > 0)
        nv_warn("a topology holds no faults; give them again when you use it");
    return write_topology(args, calibration, error) &&
           (!nv_cli_output_path(args, "output") || print_report(args, calibration, error));
}

static bool calibrate(const nv_args *args, nv_error *error)
{
    static const char *const outputs[] = {"output", NULL};
    if (!nv_cli_check_outputs(args, outputs, error))
        return false;
    nv_measured measured;
    nv_calibration calibration = {0};
    nv_strings paths = {0};
    nv_progress progress = nv_progress_start("calibrate");
    bool ok = nv_cli_measured(args, &measured, error) &&
              nv_config_list(&args->options, "fit", &paths, error) &&
              nv_calibrate(&measured, &paths, &(nv_progress_hook){nv_progress_update, &progress},
                           &calibration, error);
    nv_progress_clear(&progress);
    ok = ok && write_results(args, &calibration, error);
    nv_strings_free(&paths);
    nv_calibration_free(&calibration);
    nv_measured_free(&measured);
    return ok;
}

const nv_command nv_command_calibrate = {
    .name = "calibrate",
    .operands = "TOPOLOGY LOG...",
    .summary = "fit a topology's parameters to real nccl-tests logs",
    .description =
        "Fits launch and step delays, channel rates and packet overheads, within bounds, to every other "
        "size in the logs, and reports the error before and after on the sizes between too.",
    .min_operands = 2,
    .max_operands = UINT32_MAX,
    .groups = {&calibrate_options, &nv_log_options, &nv_topology_options, &nv_simulation_options},
    .examples = {{"nvsim calibrate dgx_h100 all_reduce.log alltoall.log --output mine.json",
                  "make the model match my machine"},
                 {"nvsim calibrate mine.json all_reduce.log --fit nvlink.lane_gbps",
                  "what lane rate would explain this log?"}},
    .run = calibrate,
};
