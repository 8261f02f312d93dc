/* `nvsim calibrate`: a topology fitted to real logs. Its --output is that topology, not the report. */
#include "study/calibrate/calibrate.h"
#include "study/compare/compare.h"
#include "study/saved.h"

typedef struct {
    nv_measured measured;
    nv_strings fitted_paths;
    nv_calibration calibration;
} calibrate_study;

static void warn_if_slow(calibrate_study *self)
{
    const nv_simulated_point *before = self->calibration.before;
    nv_comparison comparison = {.measured = &self->measured,
                                .simulated = nv_copy(before, self->measured.points.count, sizeof *before)};
    nv_judge(&comparison);
    if (comparison.verdict == NV_VERDICT_SLOW)
        nv_study_warn(&self->measured.study,
                      "this machine is slower than a healthy one, and the fit may hide a "
                      "fault; run `nvsim compare` on these logs first");
    nv_comparison_free(&comparison);
}

static bool calibrate(nv_study *study, nv_error *error)
{
    calibrate_study *self = (calibrate_study *)study;
    if (self->measured.points.count == 0)
        return nv_fail(error, NV_BAD_INPUT,
                       "there are only counters of links, and no row of nccl-tests to fit");
    if (self->measured.links_read > 0)
        nv_study_warn(study, "the counters of links are unused: only compare reads them");
    if (!nv_calibrate(&self->measured, &self->fitted_paths, nv_study_stage(study, "calibrate"),
                      &self->calibration, error))
        return false;
    nv_study_warn_all(study, &self->calibration.warnings);
    warn_if_slow(self);
    if (!nv_config_find(study->config, "output"))
        nv_study_note(study, "add --output FILE to save the fitted topology");
    else if (study->sim.faults.count > 0)
        nv_study_warn(study, "a topology holds no faults; give them again when you use it");
    study->document = nv_calibration_json(&self->calibration);
    return true;
}

static void render_topology(void *self, nv_text *json)
{
    nv_study *study = self;
    const char *path = nv_study_path(study, "output");
    char *original = path ? nv_path_seen_from(path, study->source) : nv_strdup(study->source);
    nv_calibration_topology(&((calibrate_study *)self)->calibration, original, json);
    study->reported = !path; /* on standard output, the topology takes the report's place */
    free(original);
}

static void render_page(void *study, nv_text *html)
{
    const calibrate_study *self = study;
    nv_calibration_page(&self->calibration, self->measured.study.document, html);
}

static void release(nv_study *study)
{
    nv_calibration_free(&((calibrate_study *)study)->calibration);
    nv_measured_free(study);
}

static const nv_option_group calibrate_options = {
    "Calibration",
    (const nv_option[]){
        NV_FILE_ROW("output", .render = render_topology,
                    .help = "write the fitted topology, which extends the original"),
        {"fit", NV_FIELD(list, calibrate_study, fitted_paths), .repeats = true, .value = "LIST",
         .help = "fit just these parameters, such as nccl.launch,nvlink.lane_gbps (default: as few of the "
                 "usual delays, rates and overheads as will do)"},
        NV_FORMAT_ROW("how to print the report"),
        NV_FILE_ROW("html", .render = render_page,
                    .help = "also write a page with the errors before and after"),
        {0},
    },
    .unsaved = true,
};

const nv_command nv_calibrate_command = {
    .name = "calibrate",
    .summary = "fit a topology's parameters to real nccl-tests logs",
    .description =
        "Fits launch and step delays, channel rates and packet overheads, within bounds, to every other "
        "size in the logs, and reports the error before and after on the sizes between too.",
    .examples = {{"nvsim calibrate dgx_h100 all_reduce.log alltoall.log --output mine.json",
                  "make the model match my machine"},
                 {"nvsim calibrate mine.json all_reduce.log --fit nvlink.lane_gbps",
                  "what lane rate would explain this log?"}},
    .groups = {&nv_topology_operand, &calibrate_options, &nv_machine_options, &nv_log_operands,
               &nv_log_options, &nv_simulation_options},
    .runs_nccl_tests = true,
    .study_bytes = sizeof(calibrate_study),
    .prepare = nv_measured_load,
    .run = calibrate,
    .write_document = nv_calibration_table,
    .release = release,
    .rows = "results",
};
