#include "cli/common.h"
#include "cli/log_options.h"
#include "study/compare/compare.h"

static const nv_option_group compare_options = {
    "Comparison",
    (const nv_option[]){
        {.name = "tolerance",
         .value = "PERCENT",
         .help = "exit 1 if any row's time is further off than this, such as 5%"},
        {.name = "html", .value = "FILE", .help = "also write a page with the curves"},
        {.name = "no-explanations", .help = "do not look for the cause when the real machine is slower"},
        {0},
    },
};

static bool simulate(const nv_args *args, const nv_measured *measured, nv_comparison *comparison,
                     nv_error *error)
{
    nv_progress progress = nv_progress_start("compare");
    const nv_progress_hook hook = {nv_progress_update, &progress};
    bool ok = nv_compare(measured, &hook, comparison, error);
    nv_progress_clear(&progress);
    nv_warn_all(&comparison->warnings);
    progress = nv_progress_start("explain");
    ok = ok && (nv_args_has(args, "no_explanations") || nv_diagnose(comparison, &hook, error));
    nv_progress_clear(&progress);
    return ok;
}

static bool write_reports(const nv_args *args, const nv_comparison *comparison, nv_error *error)
{
    cJSON *report = nv_comparison_json(comparison);
    nv_text table = {0}, html = {0};
    nv_comparison_table(comparison, report, &table);
    bool ok = nv_cli_report(args, &table, report, cJSON_GetObjectItemCaseSensitive(report, "results"), error);
    if (ok && nv_args_has(args, "html")) {
        nv_comparison_page(comparison, report, &html);
        ok = nv_cli_write(args, "html", &html, error);
    }
    nv_text_free(&table);
    nv_text_free(&html);
    cJSON_Delete(report);
    return ok;
}

static bool compare(const nv_args *args, nv_error *error)
{
    static const char *const outputs[] = {"output", "html", NULL};
    double tolerance = 0;
    if (!nv_config_percent(&args->options, "tolerance", &tolerance, error) ||
        !nv_cli_check_outputs(args, outputs, error))
        return false;
    nv_measured measured;
    nv_comparison comparison = {0};
    bool ok = nv_cli_measured(args, &measured, error) && simulate(args, &measured, &comparison, error) &&
              write_reports(args, &comparison, error) &&
              (!nv_args_has(args, "tolerance") || nv_comparison_check(&comparison, tolerance, error));
    nv_comparison_free(&comparison);
    nv_measured_free(&measured);
    return ok;
}

const nv_command nv_command_compare = {
    .name = "compare",
    .operands = "TOPOLOGY LOG...",
    .summary = "set a real nccl-tests log beside the simulation of the same run",
    .description =
        "Works out the collective and the GPUs from the log, simulates each of its rows, and shows the "
        "error in time. When the real machine is slower, it tries dead links and switches, reduced "
        "width, NVLS off, a fall back to PCIe and fewer NICs, and lists those that fit.",
    .min_operands = 2,
    .max_operands = UINT32_MAX,
    .groups = {&compare_options, &nv_log_options, &nv_topology_options, &nv_simulation_options,
               &nv_report_options},
    .examples = {{"nvsim compare dgx_h100 all_reduce.log --html compare.html",
                  "is my machine as fast as it should be?"},
                 {"nvsim compare mine.json all_reduce.log -b 64M --tolerance 5%",
                  "guard the large sizes in CI"},
                 {"nvsim compare dgx_a100 rows.txt --collective broadcast -g 8",
                  "bare rows that do not say what ran"}},
    .run = compare,
};
