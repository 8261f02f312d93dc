/* `nvsim compare`: real logs beside their simulation. */
#include "study/compare/compare.h"

typedef struct {
    nv_measured measured;
    double tolerance;
    bool no_explanations;
    nv_comparison comparison;
} compare_study;

static bool compare(nv_study *study, nv_error *error)
{
    compare_study *self = (compare_study *)study;
    bool ok = nv_compare(&self->measured, nv_study_stage(study, "compare"), &self->comparison, error);
    nv_study_warn_all(study, &self->comparison.warnings);
    if (!ok ||
        (!self->no_explanations && !nv_diagnose(&self->comparison, nv_study_stage(study, "explain"), error)))
        return false;
    study->document = nv_comparison_json(&self->comparison);
    if (nv_config_find(study->config, "tolerance"))
        (void)nv_comparison_check(&self->comparison, self->tolerance, &study->outcome);
    return true;
}

static void write_table(nv_study *study, nv_text *table)
{
    nv_comparison_table(&((compare_study *)study)->comparison, study->document, table);
}

static void render_page(void *study, nv_text *html)
{
    const compare_study *self = study;
    nv_comparison_page(&self->comparison, self->measured.study.document, html);
}

static void release(nv_study *study)
{
    nv_comparison_free(&((compare_study *)study)->comparison);
    nv_measured_free(study);
}

static const nv_option_group compare_options = {
    "Comparison",
    (const nv_option[]){
        {"tolerance", NV_FIELD(share, compare_study, tolerance), .value = "PERCENT",
         .help = "exit 1 if any row's time is further off than this, such as 5%"},
        NV_FILE_ROW("html", .render = render_page, .help = "also write a page with the curves"),
        {"no_explanations", NV_FIELD(flag, compare_study, no_explanations),
         .help = "do not look for the cause when the real machine is slower"},
        {0},
    },
    .unsaved = true,
};

const nv_command nv_compare_command = {
    .name = "compare",
    .summary = "say from nccl-tests logs whether a real machine is healthy, and if not, why",
    .description =
        "Works out the run from each log, simulates its rows, and gives a verdict: healthy, slow or unclear. "
        "For a machine that may be slow it lists the likeliest causes, such as GPUDirect RDMA off, ACS, a "
        "slow NIC or dead NVLinks, each with a command that would confirm it. Logs are weighed together, "
        "with NCCL's own messages and any output of 'nvidia-smi nvlink -e'.",
    .examples = {{"nvsim compare dgx_h100 all_reduce.log --html compare.html",
                  "is my machine as fast as it should be?"},
                 {"nvsim compare mine.json all_reduce.log -b 64M --tolerance 5%",
                  "guard the large sizes in CI"},
                 {"nvsim compare cluster_h100_ib pairs/*.log --set nodes=2", "which node is the slow one?"},
                 {"nvsim compare dgx_a100 rows.txt --collective broadcast -g 8",
                  "bare rows that do not say what ran"}},
    .groups = {&nv_topology_operand, &nv_machine_options, &nv_log_operands, &nv_log_options,
               &nv_simulation_options, &nv_report_options, &compare_options},
    .runs_nccl_tests = true,
    .study_bytes = sizeof(compare_study),
    .prepare = nv_measured_load,
    .run = compare,
    .write_table = write_table,
    .release = release,
    .rows = "results",
};
