/* `nvsim run`: simulates the rows, and gathers each into the document, the table, the page and the trace. */
#include "base/text/file.h"
#include "collective/msccl/msccl.h"
#include "report/chart/plot.h"
#include "report/fields.h"
#include "report/page/result_page.h"
#include "study/run/nccl_tests.h"
#include "study/run/options.h"
#include "study/run/report/counters.h"
#include "study/run/report/event_log.h"
#include "study/run/report/explain.h"
#include "study/run/report/nccl_table.h"
#include "study/run/report/result.h"
#include "study/run/what_if.h"

/* Reads --algo-file. It supplies the collective and the GPUs, and options that contradict it are refused. */
static bool read_algo_file(nv_run_study *self, nv_error *error)
{
    nv_run_config *config = &self->config;
    const nv_config *given = self->study.config;
    char *text = nv_read_text(config->algo_file, error);
    const nv_msccl *file = config->msccl = self->msccl =
        text ? nv_msccl_parse(text, nv_file_name(config->algo_file), error) : NULL;
    free(text);
    if (!file || (self->study.sim.check != NV_CHECK_OFF && !nv_msccl_verify(file, error)))
        return false;
    if (config->algo != NV_ALGO_AUTO && config->algo != NV_ALGO_MSCCL)
        return nv_config_fail(given, "algo", error, "cannot be used with --algo-file; give one or the other");
    if (nv_config_find(given, "collective") &&
        (config->collectives.count > 1 || config->collectives.items[0] != file->kind))
        return nv_config_fail(given, "collective", error, "%s is an algorithm for %s alone", file->path,
                              nv_collective_names[file->kind]);
    config->collectives.items[0] = file->kind;
    config->collectives.count = 1;
    for (uint32_t gpu = config->gpus.count > 0 ? file->rank_count : 0; gpu < file->rank_count; gpu++)
        NV_PUSH(config->gpus, gpu);
    return true;
}

static bool prepare(nv_study *study, nv_error *error)
{
    nv_run_study *self = (nv_run_study *)study;
    nv_run_config *config = &self->config;
    bool wants_trace = nv_config_find(study->config, "trace") != NULL;
    if (config->algo_file && !read_algo_file(self, error))
        return false;
    nv_adapt_nccl_tests_flags(study, config);
    config->settings = study->settings;
    config->sim = study->sim;
    config->sim.all_links =
        self->links || self->counters || wants_trace || nv_config_find(study->config, "html");
    if (wants_trace)
        config->sim.slice_limit = nv_trace_slice_limit(config->collectives.count * config->sizes_bytes.count);
    if (!nv_study_load(study, error))
        return false;
    nv_study_warn_all(study, &study->topology->warnings);
    if (!nv_background_prepare(study, &self->background, error))
        return false;
    config->background = self->background.pattern_name ? &self->background.traffic : NULL;
    self->run = nv_run_create(config, study->topology, error);
    return self->run != NULL;
}

static void add_to_document(nv_run_study *self, const nv_run_row *row)
{
    const nv_topology *topology = self->study.topology;
    cJSON *json = nv_run_row_json(topology, row);
    nv_config_append(self->study.document, "results", json);
    /* The details can be large, so they are left out when nobody will see the JSON: on a terminal that shows
     * the table. */
    if (self->study.format == NV_FORMAT_TABLE && self->study.console->format == NV_FORMAT_TABLE)
        return;
    if (self->explain)
        cJSON_AddItemToObject(json, "explain", nv_explain_json(topology, row));
    if (self->links)
        cJSON_AddItemToObject(json, "links", nv_links_json(topology, &row->sim, UINT32_MAX));
    if (self->events)
        cJSON_AddItemToObject(json, "events", nv_event_log_json(&row->sim));
    if (self->counters)
        cJSON_AddItemToObject(json, "link_counters", nv_counters_json(topology, &row->sim));
}

/* On standard output, a row is printed as soon as it is done. */
static bool add_to_table(nv_run_study *self, const nv_run_row *row, nv_error *error)
{
    const nv_study *study = &self->study;
    nv_nccl_table_add_row(self->run, &self->table);
    if (self->explain || self->links)
        nv_explain_text(study->topology, row, self->links, &self->table);
    if (self->events)
        nv_event_log_text(&row->sim, &self->table);
    if (self->counters)
        nv_counters_text(study->topology, &row->sim, &self->table);
    nv_nccl_table_end_row(self->run, &self->table);
    if (nv_study_path(study, "output"))
        return true;
    bool ok = study->console->print(study->console->self, &self->table, error);
    nv_text_free(&self->table);
    return ok;
}

static void add_to_trace(nv_trace *trace, const nv_run_row *row)
{
    char *title =
        nv_format("%s %s", nv_collective_names[row->collective.kind], nv_show_size(row->size_bytes).text);
    nv_trace_add(trace, title, &row->sim);
    free(title);
}

static bool row_done(void *study, const nv_run *run, const nv_run_row *row, nv_error *error)
{
    nv_run_study *self = study;
    add_to_document(self, row);
    if (self->page)
        nv_run_page_add(self->page, row);
    if (self->trace)
        add_to_trace(self->trace, row);
    bool ok = self->study.format != NV_FORMAT_TABLE || add_to_table(self, row, error);
    nv_study_warn_all(study, &run->warnings);
    return ok;
}

static bool simulate(nv_study *study, nv_error *error)
{
    nv_run_study *self = (nv_run_study *)study;
    if (nv_config_find(study->config, "html"))
        self->page = nv_run_page_create(study->topology);
    if (nv_config_find(study->config, "trace"))
        self->trace = nv_trace_create(study->topology, self->run->planned_rows);
    study->document = nv_report_create(NV_RUN_RESULT_FORMAT);
    cJSON_AddStringToObject(study->document, "machine", study->topology->name);
    cJSON_AddItemToObject(study->document, "config", nv_study_config(study));
    nv_study_find_side_effects(study);
    self->config.side_effects = study->side_effects;
    if (study->side_effects.count > 0)
        cJSON_AddItemToObject(study->document, "also_changed", nv_strings_json(&study->side_effects));
    cJSON_AddArrayToObject(study->document, "results");

    if (nv_run_execute(self->run, (nv_run_observer){self, row_done, nv_study_stage(study, "simulating")},
                       error)) {
        nv_warn_of_what_ifs(study, self->run);
        return true;
    }
    return nv_study_keep_job_failure(study, error);
}

static void write_table(nv_study *study, nv_text *table)
{
    nv_run_study *self = (nv_run_study *)study;
    if (self->plot)
        nv_plot_result(study->document, &self->table);
    nv_text_add_bytes(table, nv_text_get(&self->table), self->table.length);
}

static void render_page(void *study, nv_text *html)
{
    const nv_run_study *self = study;
    nv_run_page_html(self->page, self->study.document, html);
}

static void render_chart(void *study, nv_text *svg)
{
    const nv_study *self = study;
    nv_result_page_svg(&(nv_named_result){self->topology->name, self->document}, 1, NV_CURVES_BANDWIDTH, svg);
}

static void render_trace(void *study, nv_text *json)
{
    nv_strings warnings = {0};
    nv_trace_json(((nv_run_study *)study)->trace, json, &warnings);
    nv_study_warn_all(study, &warnings);
    nv_strings_free(&warnings);
}

static void release(nv_study *study)
{
    nv_run_study *self = (nv_run_study *)study;
    nv_text_free(&self->table);
    nv_run_page_free(self->page);
    nv_trace_free(self->trace);
    nv_run_free(self->run);
    nv_pattern_free(&self->background.pattern);
    nv_msccl_free(self->msccl);
}

static bool needs_lists(const void *study, const nv_config *config, const char *key, nv_error *error)
{
    (void)config;
    return ((const nv_study *)study)->format != NV_FORMAT_CSV ||
           nv_fail(error, NV_BAD_INPUT,
                   "--%s gives a list for each row, which CSV cannot hold; use --format json", key);
}

static const nv_option_group detail_options = {
    "Reports",
    (const nv_option[]){
        {"explain", NV_FIELD(flag, nv_run_study, explain),
         .help = "walk from line rate to each row's busbw, and list the busiest links"},
        {"links", NV_FIELD(flag, nv_run_study, links), .applies = needs_lists,
         .help = "give every used link's bytes, utilisation and stall time"},
        {"events", NV_FIELD(flag, nv_run_study, events), .applies = needs_lists,
         .help = "log each fault, the layer that absorbed it and its cost"},
        {"counters", NV_FIELD(flag, nv_run_study, counters), .applies = needs_lists,
         .help = "give each link's error counters, as nvidia-smi and DCGM name them"},
        {"plot", NV_FIELD(flag, nv_run_study, plot), .applies = nv_needs_table,
         .help = "draw the curves under the table"},
        NV_PAGE_ROW(render_page),
        NV_FILE_ROW("svg", .render = render_chart, .help = "draw the bandwidth curves"),
        NV_FILE_ROW("trace", .render = render_trace, .help = "write a timeline for Perfetto"),
        {0},
    },
    .unsaved = true,
};

const nv_command nv_run_command = {
    .name = "run",
    .summary = "simulate collectives over a range of sizes",
    .description = "Simulates collectives over a range of sizes, and prints the table that nccl-tests would.",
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
    .groups = {&nv_topology_operand, &nv_machine_options, &nv_traffic_options, &nv_nccl_tests_options,
               &nv_host_flags, &nv_exchange_options, &nv_background_options, &nv_simulation_options,
               &nv_report_options, &detail_options},
    .runs_nccl_tests = true,
    .study_bytes = sizeof(nv_run_study),
    .prepare = prepare,
    .run = simulate,
    .write_table = write_table,
    .release = release,
    .rows = "results",
    .format = NV_RUN_RESULT_FORMAT,
    .key_fields = (const char *const[]){"collective", "gpus", "size_bytes", NULL},
    .metric_fields = (const char *const[]){"busbw_gbs", "time_us", "algbw_gbs", NULL},
};
