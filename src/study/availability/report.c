/* Writes an availability study's figures as JSON, and from that its table and its page. */
#include "study/availability/report.h"

#include "base/units.h"
#include "report/chart/chart.h"
#include "report/escape.h"
#include "report/fields.h"
#include "report/page/page.h"
#include "report/table.h"

#include <math.h>
#include <string.h>

#define HOUR_S 3600.0

static void add_goodput(cJSON *object, const nv_sample *goodput)
{
    nv_report_add_rounded(object, "goodput", goodput->mean, 6);
    nv_report_add_rounded(object, "goodput_ci95", nv_sample_ci95(goodput), 6);
}

static void add_faults(cJSON *document, const nv_availability_means *means)
{
    cJSON *rows = cJSON_AddArrayToObject(document, "faults");
    for (int hazard = 0; hazard < NV_HAZARD_COUNT; hazard++) {
        const double *counts = means->faults[hazard];
        double total = 0;
        for (int layer = 0; layer < NV_LAYER_COUNT; layer++)
            total += counts[layer];
        if (total == 0)
            continue;
        cJSON *row = nv_add_row(rows);
        cJSON_AddStringToObject(row, "kind", nv_hazard_names[hazard]);
        nv_report_add_rounded(row, "count", total, 4);
        nv_report_add_rounded(row, "rollbacks", counts[NV_LAYER_ROLLBACK], 4);
        nv_report_add_rounded(row, "lost_h", means->lost_by_hazard_s[hazard] / HOUR_S, 6);
        cJSON *absorbed = cJSON_AddObjectToObject(row, "absorbed");
        for (int layer = 0; layer < NV_LAYER_ROLLBACK; layer++)
            if (counts[layer] > 0)
                nv_report_add_rounded(absorbed, nv_layer_names[layer], counts[layer], 4);
    }
}

static void add_layers(cJSON *document, const nv_availability *study)
{
    cJSON *goodputs = cJSON_AddObjectToObject(document, "goodput_without");
    cJSON *rows = cJSON_AddArrayToObject(document, "without_layer");
    for (int index = 0; index < NV_LAYER_COUNT; index++) {
        const nv_layer_result *layer = &study->layers[index];
        if (!layer->simulated)
            continue;
        nv_report_add_rounded(goodputs, nv_layer_names[index], layer->goodput.mean, 6);
        cJSON *row = nv_add_row(rows);
        cJSON_AddStringToObject(row, "layer", nv_layer_names[index]);
        add_goodput(row, &layer->goodput);
        nv_report_add_rounded(row, "worth", layer->gain.mean, 6);
        nv_report_add_rounded(row, "worth_ci95", nv_sample_ci95(&layer->gain), 6);
        nv_report_add_rounded(row, "rollbacks", layer->rollbacks, 4);
    }
}

/* Draining costs a fixed time and carrying on a steady share, so they break even at one length of the job. */
static void add_drain(cJSON *document, const nv_availability_plan *plan, const nv_availability *study)
{
    const nv_drain_result *drain = &study->drain;
    double healthy = drain->healthy_goodput.mean, steady_loss = healthy - study->means.goodput.mean;
    cJSON *object = cJSON_AddObjectToObject(document, "drain");
    cJSON_AddStringToObject(object, "advice", drain->gain.mean > 0 ? "drain" : "carry_on");
    nv_report_add_rounded(object, "sick_speed", drain->sick_speed, 6);
    cJSON_AddNumberToObject(object, "nodes", drain->nodes);
    cJSON_AddNumberToObject(object, "shared_parts", drain->shared_parts);
    add_goodput(object, &drain->goodput);
    nv_report_add_rounded(object, "healthy_goodput", healthy, 6);
    nv_report_add_rounded(object, "gain_h", 24 * plan->days * drain->gain.mean, 3);
    nv_report_add_rounded(object, "gain_ci95_h", 24 * plan->days * nv_sample_ci95(&drain->gain), 3);
    nv_report_add_rounded(
        object, "break_even_days",
        steady_loss > 1e-9 ? plan->days * fmax(healthy - drain->goodput.mean, 0) / steady_loss : INFINITY, 3);
}

void nv_availability_add_json(cJSON *document, const nv_topology *topology, const nv_availability_plan *plan,
                              const nv_availability *study, double mfu)
{
    const nv_availability_means *means = &study->means;
    cJSON_AddStringToObject(document, "machine", topology->name);
    cJSON_AddNumberToObject(document, "gpus", topology->gpu_count);
    cJSON_AddNumberToObject(document, "days", plan->days);
    cJSON_AddNumberToObject(document, "runs", study->runs);
    add_goodput(document, &means->goodput);
    nv_report_add_rounded(document, "mfu", mfu, 6);
    nv_report_add_rounded(document, "effective_mfu", mfu * means->goodput.mean, 6);
    nv_report_add_rounded(document, "rollbacks", means->rollbacks, 4);
    nv_report_add_rounded(document, "job_mtbf_s", study->mtbf_s, 1);
    nv_report_add_rounded(document, "checkpoint_cost_s", plan->checkpoint_cost_s, 3);
    nv_report_add_rounded(document, "checkpoint_interval_s", study->interval_s, 3);
    nv_report_add_rounded(document, "best_interval_s", study->best_interval_s, 3);
    nv_report_add_rounded(document, "daly_interval_s", study->daly_interval_s, 1);
    if (plan->job_mtbf_s == 0) {
        nv_report_add_rounded(document, "nvlink_share", plan->comm_shares[NV_TIER_NVLINK], 6);
        nv_report_add_rounded(document, "network_share", plan->comm_shares[NV_TIER_NETWORK], 6);
    }
    cJSON_AddNumberToObject(document, "fabric_simulations", study->fabric_simulations);

    cJSON *lost = cJSON_AddObjectToObject(document, "lost_h");
    for (int loss = 0; loss < NV_LOSS_COUNT; loss++)
        nv_report_add_rounded(lost, nv_loss_names[loss], means->lost_s[loss] / HOUR_S, 6);
    if (plan->sick.count > 0)
        add_drain(document, plan, study);
    add_faults(document, means);
    add_layers(document, study);
    cJSON *intervals = cJSON_AddArrayToObject(document, "intervals");
    for (int i = 0; i < NV_INTERVAL_POINTS; i++) {
        cJSON *row = nv_add_row(intervals);
        nv_report_add_rounded(row, "interval_s", study->intervals[i].interval_s, 1);
        add_goodput(row, &study->intervals[i].goodput);
    }
}

/* The rows of "lost_h" that are not zero. */
static cJSON *loss_rows(const cJSON *document)
{
    cJSON *rows = cJSON_CreateArray();
    for (const cJSON *loss = nv_member(document, "lost_h")->child; loss; loss = loss->next) {
        if (loss->valuedouble == 0)
            continue;
        cJSON *row = nv_add_row(rows);
        cJSON_AddStringToObject(row, "cause", loss->string);
        nv_report_add_rounded(row, "hours", loss->valuedouble, 3);
        nv_report_add_rounded(row, "share_pct", 100 * loss->valuedouble / (24 * nv_number(document, "days")),
                              4);
    }
    return rows;
}

/* The rows of "faults", with what absorbed them as text. */
static cJSON *fault_rows(const cJSON *document)
{
    cJSON *rows = cJSON_Duplicate(nv_member(document, "faults"), true);
    for (cJSON *row = rows->child; row; row = row->next) {
        nv_text text = {0};
        for (const cJSON *layer = nv_member(row, "absorbed")->child; layer; layer = layer->next)
            nv_text_add(&text, "%s%s %.2f", text.length > 0 ? ", " : "", layer->string, layer->valuedouble);
        cJSON_DeleteItemFromObjectCaseSensitive(row, "absorbed");
        cJSON_SetNumberHelper(cJSON_GetObjectItemCaseSensitive(row, "lost_h"),
                              round(1e3 * nv_number(row, "lost_h")) / 1e3);
        cJSON_AddStringToObject(row, "absorbed_by", text.length > 0 ? text.chars : "-");
        nv_text_free(&text);
    }
    return rows;
}

/* The rows of "without_layer", in percent. */
static cJSON *layer_rows(const cJSON *document)
{
    cJSON *rows = cJSON_CreateArray();
    for (const cJSON *layer = nv_member(document, "without_layer")->child; layer; layer = layer->next) {
        cJSON *row = nv_add_row(rows);
        cJSON_AddStringToObject(row, "without", nv_string(layer, "layer"));
        nv_report_add_rounded(row, "goodput_pct", 100 * nv_number(layer, "goodput"), 3);
        nv_report_add_rounded(row, "worth_pct", 100 * nv_number(layer, "worth"), 3);
        nv_report_add_rounded(row, "worth_ci95_pct", 100 * nv_number(layer, "worth_ci95"), 3);
        nv_report_add_rounded(row, "rollbacks", nv_number(layer, "rollbacks"), 2);
    }
    return rows;
}

static nv_shown shown_time(const cJSON *document, const char *key)
{
    double time_s = nv_number(document, key);
    return isnan(time_s) ? (nv_shown){"never"} : nv_show_long_time(time_s);
}

static char *describe_runs(const cJSON *document)
{
    return nv_format("%.0f GPUs for %g day%s; means of %.0f runs", nv_number(document, "gpus"),
                     nv_number(document, "days"), nv_number(document, "days") == 1 ? "" : "s",
                     nv_number(document, "runs"));
}

static const char *advice_of(const cJSON *drain)
{
    return strcmp(nv_string(drain, "advice"), "drain") == 0 ? "Drain it" : "Carry on";
}

/* For the caller to free; NULL without a sick part. */
static char *describe_drain(const cJSON *document)
{
    const cJSON *drain = nv_member(document, "drain");
    if (!drain)
        return NULL;
    double speed = nv_number(drain, "sick_speed"), gain_h = nv_number(drain, "gain_h");
    double nodes = nv_number(drain, "nodes"), break_even_days = nv_number(drain, "break_even_days");
    nv_text text = {0};
    nv_text_add(&text, "%s. ", advice_of(drain));
    if (speed > 0)
        nv_text_add(&text, "With the sick part a step takes %.1f%% longer. ", 100 * (1 / speed - 1));
    else
        nv_text_add(&text, "The job cannot run with the sick part. ");
    nv_text_add(&text,
                "A planned stop now, which takes %s out for repair, gives a goodput of %.4f against %.4f: "
                "it %s %.1f +/- %.1f hours of work.",
                nodes == 0   ? "that part"
                : nodes == 1 ? "its node"
                             : "their nodes",
                nv_number(drain, "goodput"), nv_number(document, "goodput"), gain_h > 0 ? "gains" : "loses",
                fabs(gain_h), nv_number(drain, "gain_ci95_h"));
    if (speed > 0 && isfinite(break_even_days))
        nv_text_add(&text, " It pays if the job has more than about %s left.",
                    nv_show_long_time(break_even_days * NV_DAY_S).text);
    return text.chars;
}

static void write_summary(nv_text *out, const cJSON *document)
{
    char *runs = describe_runs(document);
    nv_add_printable(out, nv_string(document, "machine"));
    nv_text_add(out, ": %s\n\n", runs);
    free(runs);
    char *drain = describe_drain(document);
    if (drain)
        nv_text_add(out, "%s\nThe figures below are for carrying on.\n\n", drain);
    free(drain);
    nv_text_add(out, "%-22s %.4f +/- %.4f (95%% confidence)\n", "Goodput", nv_number(document, "goodput"),
                nv_number(document, "goodput_ci95"));
    nv_text_add(out, "%-22s %.1f%%, from %.1f%%\n", "Effective MFU",
                100 * nv_number(document, "effective_mfu"), 100 * nv_number(document, "mfu"));
    nv_text_add(out, "%-22s %.2f\n", "Rollbacks", nv_number(document, "rollbacks"));
    nv_text_add(out, "%-22s %s\n", "Job MTBF", shown_time(document, "job_mtbf_s").text);
    nv_text_add(out, "%-22s %s\n", "Checkpoint interval", shown_time(document, "checkpoint_interval_s").text);
    nv_text_add(out, "%-22s %s (Daly's formula: %s)\n", "Best interval",
                shown_time(document, "best_interval_s").text, shown_time(document, "daly_interval_s").text);
}

void nv_availability_write_table(nv_text *out, const cJSON *document)
{
    static const nv_column losses[] = {
        {"cause", "time lost to", 0}, {"hours", "hours", 3}, {"share_pct", "share (%)", 3}, {0}};
    static const nv_column faults[] = {{"kind", "fault", 0},
                                       {"count", "count", 2},
                                       {"rollbacks", "rollbacks", 2},
                                       {"lost_h", "hours lost", 3},
                                       {"absorbed_by", "absorbed by", 0},
                                       {0}};
    static const nv_column layers[] = {{"layer", "without", 0},       {"goodput", "goodput", 4},
                                       {"worth", "layer's worth", 6}, {"worth_ci95", "+/-", 6},
                                       {"rollbacks", "rollbacks", 2}, {0}};
    cJSON *loss_list = loss_rows(document), *fault_list = fault_rows(document);
    write_summary(out, document);
    nv_write_section(out, loss_list, losses);
    nv_write_section(out, fault_list, faults);
    nv_write_section(out, nv_member(document, "without_layer"), layers);
    cJSON_Delete(loss_list);
    cJSON_Delete(fault_list);
}

static void draw_rows(nv_text *html, nv_bar_chart chart, const cJSON *rows, const char *name,
                      const char *value)
{
    nv_bar *bars = NV_NEW(nv_bar, (size_t)cJSON_GetArraySize(rows));
    for (const cJSON *row = rows->child; row; row = row->next)
        bars[chart.count++] = (nv_bar){nv_string(row, name), fmax(nv_number(row, value), 0), NULL};
    chart.bars = bars;
    if (chart.count > 0)
        nv_draw_bars(&chart, html);
    free(bars);
}

static void draw_intervals(nv_text *html, const cJSON *document)
{
    nv_point points[NV_INTERVAL_POINTS];
    uint32_t count = 0;
    for (const cJSON *row = nv_member(document, "intervals")->child; row; row = row->next)
        points[count++] = (nv_point){nv_number(row, "interval_s") / 60, 100 * (1 - nv_number(row, "goodput")),
                                     .spread = 100 * nv_number(row, "goodput_ci95")};
    nv_point used = {nv_number(document, "checkpoint_interval_s") / 60,
                     .y = 100 * (1 - nv_number(document, "goodput"))};
    nv_series series[] = {{"simulated", points, .count = count},
                          {"in use", &used, 1, .stroke = NV_STROKE_NONE}};
    nv_line_chart chart = {.title = "Time lost, by checkpoint interval",
                           .x = {"Interval", "min", .scale = NV_SCALE_LOG},
                           .y = {"Time lost", "%", .scale = NV_SCALE_LINEAR},
                           .series = series,
                           .series_count = NV_COUNT(series)};
    nv_draw_lines(&chart, html);
}

void nv_availability_write_page(nv_text *html, const cJSON *document, const nv_strings *warnings)
{
    char *title = nv_format("Availability of %s", nv_string(document, "machine")),
         *runs = describe_runs(document);
    cJSON *losses = loss_rows(document), *faults = fault_rows(document), *layers = layer_rows(document);
    nv_page_begin(html, title, runs);
    char *drain = describe_drain(document);
    if (drain) {
        const cJSON *stop = nv_member(document, "drain");
        nv_page_section(html, "Should I drain it?");
        nv_page_figure(html, "Advice", "%s", advice_of(stop));
        nv_page_figure(html, "Goodput after a planned stop", "%.2f%%", 100 * nv_number(stop, "goodput"));
        nv_page_figure(html, "Goodput carrying on", "%.2f%%", 100 * nv_number(document, "goodput"));
        nv_page_paragraph(html, "%s", drain);
    }
    nv_page_section(html, drain ? "Carrying on" : "Summary");
    free(drain);
    nv_page_figure(html, "Goodput", "%.2f%% \u00b1 %.2f", 100 * nv_number(document, "goodput"),
                   100 * nv_number(document, "goodput_ci95"));
    nv_page_figure(html, "Effective MFU", "%.1f%%", 100 * nv_number(document, "effective_mfu"));
    nv_page_figure(html, "Rollbacks", "%.1f", nv_number(document, "rollbacks"));
    nv_page_figure(html, "Job MTBF", "%s", shown_time(document, "job_mtbf_s").text);
    nv_page_figure(html, "Best checkpoint interval", "%s", shown_time(document, "best_interval_s").text);
    nv_page_warnings(html, warnings);
    nv_page_paragraph(html, "Goodput is the share of the machine's time spent on work that is kept, with its "
                            "95%% confidence interval.");
    draw_rows(html, (nv_bar_chart){"Time lost, by cause", .unit = "%"}, losses, "cause", "share_pct");
    draw_intervals(html, document);

    if (faults->child) {
        nv_page_section(html, "Faults");
        draw_rows(html, (nv_bar_chart){"Time lost, by fault", .unit = "h"}, faults, "kind", "lost_h");
        nv_page_table(html, faults, NULL);
    }
    if (layers->child) {
        nv_page_section(html, "Recovery layers");
        nv_page_paragraph(html, "The same faults, with one layer switched off at a time.");
        draw_rows(html, (nv_bar_chart){"Goodput lost without each layer", .unit = "%"}, layers, "without",
                  "worth_pct");
        nv_page_table(html, layers, NULL);
    }
    nv_page_end_with_config(html, document);
    cJSON_Delete(losses);
    cJSON_Delete(faults);
    cJSON_Delete(layers);
    free(title);
    free(runs);
}
