#include "base/units.h"
#include "cli/common.h"
#include "cli/run_options.h"
#include "report/chart/plot.h"
#include "study/run/report/counters.h"
#include "study/run/report/event_log.h"
#include "study/run/report/explain.h"
#include "study/run/report/nccl_table.h"
#include "study/run/report/page.h"
#include "study/run/report/result.h"
#include "study/run/report/trace.h"

/* Everything that a run writes, filled in as its rows finish. */
typedef struct {
    const nv_args *args;
    bool wants_table;
    nv_text table; /* the part not yet printed */
    cJSON *rows;
    nv_run_page *page; /* or NULL */
    nv_trace *trace;   /* or NULL */
    nv_progress progress;
    uint32_t warnings_shown;
} run_reports;

static void add_to_table(run_reports *reports, const nv_run *run, const nv_run_row *row)
{
    const nv_args *args = reports->args;
    nv_nccl_table_add_row(run, &reports->table);
    if (nv_args_has(args, "explain") || nv_args_has(args, "links"))
        nv_explain_text(run->topology, row, nv_args_has(args, "links"), &reports->table);
    if (nv_args_has(args, "events"))
        nv_event_log_text(&row->sim, &reports->table);
    if (nv_args_has(args, "counters"))
        nv_counters_text(run->topology, &row->sim, &reports->table);
    nv_nccl_table_end_row(run, &reports->table);
}

static void add_to_rows(run_reports *reports, const nv_topology *topology, const nv_run_row *row)
{
    cJSON *json = nv_run_row_json(topology, row);
    cJSON_AddItemToArray(reports->rows, json);
    if (reports->wants_table)
        return;
    if (nv_args_has(reports->args, "explain"))
        cJSON_AddItemToObject(json, "explain", nv_explain_json(topology, row));
    if (nv_args_has(reports->args, "links"))
        cJSON_AddItemToObject(json, "links", nv_links_json(topology, &row->sim, UINT32_MAX));
    if (nv_args_has(reports->args, "events"))
        cJSON_AddItemToObject(json, "events", nv_event_log_json(&row->sim));
    if (nv_args_has(reports->args, "counters"))
        cJSON_AddItemToObject(json, "link_counters", nv_counters_json(topology, &row->sim));
}

static void add_to_trace(nv_trace *trace, const nv_run_row *row)
{
    char *title =
        nv_format("%s %s", nv_collective_names[row->collective.kind], nv_show_size(row->size_bytes).text);
    nv_trace_add(trace, title, &row->sim);
    free(title);
}

static bool row_done(void *self, const nv_run *run, const nv_run_row *row, nv_error *error)
{
    run_reports *reports = self;
    add_to_rows(reports, run->topology, row);
    if (reports->wants_table)
        add_to_table(reports, run, row);
    if (reports->page)
        nv_run_page_add(reports->page, row);
    if (reports->trace)
        add_to_trace(reports->trace, row);

    bool ok = true;
    if (reports->wants_table && !nv_cli_output_path(reports->args, "output")) {
        nv_progress_clear(&reports->progress);
        ok = nv_print(&reports->table, error);
        nv_text_free(&reports->table);
    }
    for (; reports->warnings_shown < run->warnings.count; reports->warnings_shown++) {
        nv_progress_clear(&reports->progress);
        nv_warn("%s", run->warnings.items[reports->warnings_shown]);
    }
    return ok;
}

static void show_progress(void *self, double done_share)
{
    nv_progress_update(&((run_reports *)self)->progress, done_share);
}

static bool write_page(const run_reports *reports, const char *key, const cJSON *result,
                       void (*draw)(const nv_run_page *, const cJSON *, nv_text *), nv_error *error)
{
    if (!nv_args_has(reports->args, key))
        return true;
    nv_text text = {0};
    draw(reports->page, result, &text);
    bool ok = nv_cli_write(reports->args, key, &text, error);
    nv_text_free(&text);
    return ok;
}

static bool write_trace(const run_reports *reports, nv_error *error)
{
    if (!reports->trace)
        return true;
    nv_text text = {0};
    nv_strings warnings = {0};
    nv_trace_json(reports->trace, &text, &warnings);
    nv_warn_all(&warnings);
    bool ok = nv_cli_write(reports->args, "trace", &text, error);
    nv_strings_free(&warnings);
    nv_text_free(&text);
    return ok;
}

static bool write_reports(run_reports *reports, const cJSON *result, nv_error *error)
{
    if (nv_args_has(reports->args, "plot"))
        nv_plot_result(result, &reports->table);
    return nv_cli_report(reports->args, &reports->table, result, reports->rows, error) &&
           write_page(reports, "html", result, nv_run_page_html, error) &&
           write_page(reports, "svg", result, nv_run_page_svg, error) && write_trace(reports, error);
}

static bool simulate_and_report(const nv_args *args, nv_run *run, nv_error *error)
{
    bool wants_page = nv_args_has(args, "html") || nv_args_has(args, "svg");
    run_reports reports = {
        .args = args,
        .wants_table = nv_cli_format(args) == NV_FORMAT_TABLE,
        .rows = cJSON_CreateArray(),
        .page = wants_page ? nv_run_page_create(run->topology) : NULL,
        .trace = nv_args_has(args, "trace") ? nv_trace_create(run->topology, run->planned_rows) : NULL,
        .progress = nv_progress_start("simulating"),
    };
    nv_run_observer observer = {.self = &reports, .row_done = row_done, .progress = show_progress};
    bool ok = nv_run_execute(run, &observer, error);
    nv_progress_clear(&reports.progress);

    /* A job that failed is a result, and is kept. After any other failure, earlier files stay as they are. */
    cJSON *result = nv_run_result_json(run, reports.rows);
    nv_error write_error;
    if ((ok || error->status == NV_JOB_FAILED) && !write_reports(&reports, result, &write_error)) {
        if (!ok)
            nv_print_error(error);
        *error = write_error;
        ok = false;
    }
    cJSON_Delete(result);
    nv_text_free(&reports.table);
    if (reports.page)
        nv_run_page_free(reports.page);
    if (reports.trace)
        nv_trace_free(reports.trace);
    return ok;
}

static bool check_reports_fit_format(const nv_args *args, nv_error *error)
{
    static const char *const lists[] = {"links", "events", "counters"};
    nv_report_format format = nv_cli_format(args);
    if (format != NV_FORMAT_TABLE && nv_args_has(args, "plot"))
        return nv_fail(error, NV_BAD_INPUT, "--plot goes under the table; with JSON or CSV, use --svg FILE");
    for (size_t i = 0; i < NV_COUNT(lists); i++)
        if (format == NV_FORMAT_CSV && nv_args_has(args, lists[i]))
            return nv_fail(error, NV_BAD_INPUT,
                           "--%s gives a list for each row, which CSV cannot hold; use "
                           "--format json",
                           lists[i]);
    return true;
}

static void ask_for_detail(const nv_args *args, nv_run_config *config)
{
    config->sim.all_links = nv_args_has(args, "links") || nv_args_has(args, "counters") ||
                            nv_args_has(args, "html") || nv_args_has(args, "trace");
    if (nv_args_has(args, "trace"))
        config->sim.slice_limit = nv_trace_slice_limit(config->collectives.count * config->sizes_bytes.count);
}

static bool run_command(const nv_args *args, nv_error *error)
{
    static const char *const outputs[] = {"output", "html", "svg", "trace", NULL};
    nv_run_config config;
    bool ok = nv_run_config_read(&args->options, &config, error) && check_reports_fit_format(args, error);
    ask_for_detail(args, &config);
    nv_topology *topology = ok ? nv_cli_topology(args, error) : NULL;
    nv_run *run = topology ? nv_run_create(&config, topology, error) : NULL;
    ok = run && nv_cli_check_outputs(args, outputs, error) && simulate_and_report(args, run, error);
    nv_run_free(run);
    if (topology)
        nv_topology_free(topology);
    nv_run_config_free(&config);
    return ok;
}

static const nv_option_group detail_options = {
    "Reports",
    (const nv_option[]){
        {.name = "explain", .help = "walk from line rate to each row's busbw, and list the busiest links"},
        {.name = "links", .help = "give every used link's bytes, utilisation and stall time"},
        {.name = "events", .help = "log each fault, the layer that absorbed it and its cost"},
        {.name = "counters", .help = "give each link's error counters, as nvidia-smi and DCGM name them"},
        {.name = "plot", .help = "draw the curves under the table"},
        {.name = "html", .value = "FILE", .help = "write a self-contained report"},
        {.name = "svg", .value = "FILE", .help = "draw the bandwidth curves"},
        {.name = "trace", .value = "FILE", .help = "write a timeline for Perfetto"},
        {0},
    },
};

const nv_command nv_command_run = {
    .name = "run",
    .operands = "TOPOLOGY",
    .summary = "simulate collectives over a range of sizes",
    .description = "Simulates collectives over a range of sizes, and prints the table that nccl-tests would.",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {&nv_traffic_options, &nv_nccl_tests_options, &nv_topology_options, &nv_simulation_options,
               &nv_report_options, &detail_options},
    .examples =
        {
            {"nvsim run dgx_h100", "All-Reduce and All-to-All, from 8 B to 8 GiB"},
            {"nvsim run dgx_a100 --collective all_gather -b 1M -e 1G -f 4 -g 4",
             "four GPUs, as in nccl-tests"},
            {"nvsim run dgx_h100 --collective all_reduce --sizes 1G --explain", "why this number?"},
            {"nvsim run dgx_h100 --sizes 1G --fault switch_down,on=nvswitch0", "the cost of a dead switch"},
            {"nvsim run gh200_quad --collective p2p --from memory0 --to gpu0 --sizes 1G",
             "a copy from the host"},
            {"nvsim run dgx_h100 --sizes 1M,1G --output baseline.json", "a baseline for 'nvsim check'"},
        },
    .run = run_command,
};
