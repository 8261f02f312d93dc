/* Lays out saved results as a page: headline figures, curves, explanations and rows. */
#include "report/page/result_page.h"

#include "report/chart/svg.h"
#include "report/fields.h"
#include "report/page/page.h"

#include <math.h>
#include <string.h>

static const cJSON *list_of(const cJSON *object, const char *key)
{
    const cJSON *list = nv_member(object, key);
    return cJSON_IsArray(list) ? list->child : NULL;
}

uint32_t nv_page_row_chooser(nv_text *html, const nv_named_result *results, uint32_t count,
                             const nv_curves *curves)
{
    uint32_t chosen = 0;
    for (uint32_t i = 0; curves->count > 0 && i < curves->items[0].samples.count; i++)
        if (curves->items[0].samples.items[i].row < NV_PAGE_MAX_CHOICES)
            chosen = curves->items[0].samples.items[i].row;

    nv_strings options = {0};
    bool complete = true;
    for (uint32_t i = 0; i < count; i++)
        for (const cJSON *row = list_of(results[i].document, "results"); row; row = row->next) {
            complete = options.count < NV_PAGE_MAX_CHOICES;
            if (!complete)
                break;
            bool failed = strcmp(nv_string(row, "status"), "failed") == 0;
            chosen = failed ? options.count : chosen;
            NV_PUSH(options,
                    nv_format("%s%s%s, %s: %s", results[i].name ? results[i].name : "",
                              results[i].name ? " " : "", nv_string(row, "collective"),
                              nv_show_rough_size(nv_number(row, "size_bytes")).text,
                              failed ? "failed" : nv_svg_number(nv_number(row, "busbw_gbs"), "GB/s").text));
        }
    nv_page_chooser(html, options.count > curves->count ? "Choose a row, or click a point above:" : "Row:",
                    &options, chosen);
    if (!complete)
        nv_page_paragraph(html, "Only the first %d rows can be chosen.", NV_PAGE_MAX_CHOICES);
    nv_strings_free(&options);
    return chosen;
}

static void add_walk(nv_text *html, const cJSON *row, const cJSON *first_step)
{
    double busbw_gbs = nv_number(row, "busbw_gbs");
    NV_ARRAY(nv_bar) bars = {0};
    cJSON *notes = cJSON_CreateArray();
    for (const cJSON *step = first_step; step; step = step->next) {
        nv_bar bar = {nv_string(step, "cause"), nv_number(step, "change_gbs"), nv_string(step, "note")};
        /* Two decimals, unless that would hide all of a small message's bandwidth. */
        bar.value = busbw_gbs >= 1 ? round(bar.value * 100) / 100 : bar.value;
        NV_PUSH(bars, bar);
        cJSON *note = nv_add_row(notes);
        cJSON_AddStringToObject(note, "cause", bar.name);
        nv_report_add_rounded(note, "µs", nv_number(step, "time_us"), 2);
        nv_report_add_rounded(note, "%", 100 * nv_number(step, "time_us") / nv_number(row, "time_us"), 1);
        cJSON_AddStringToObject(note, "why", bar.note);
    }
    NV_PUSH(bars, (nv_bar){"busbw", busbw_gbs, NULL});
    nv_draw_waterfall(&(nv_bar_chart){"From line rate to busbw", "GB/s", bars.items, bars.count}, html);
    nv_page_table(html, notes, NULL);
    cJSON_Delete(notes);
    free(bars.items);
}

void nv_page_explanation(nv_text *html, const cJSON *row, const cJSON *explain)
{
    nv_page_paragraph(html, "Bottleneck: %s (%s).", nv_string(row, "bottleneck"),
                      nv_string(explain, "verdict"));
    if (*nv_string(explain, "trust"))
        nv_page_paragraph(html, "%s", nv_string(explain, "trust"));
    if (list_of(explain, "steps"))
        add_walk(html, row, list_of(explain, "steps"));
}

void nv_page_records(nv_text *html, const nv_named_result *results, uint32_t count)
{
    static const char *const keys[] = {"result",     "collective", "gpus",    "size_bytes", "time_us",
                                       "algbw_gbs",  "busbw_gbs",  "algo",    "proto",      "fidelity",
                                       "bottleneck", "evidence",   "replays", "status",     NULL};
    cJSON *rows = cJSON_CreateArray();
    for (uint32_t i = 0; i < count; i++)
        for (const cJSON *row = list_of(results[i].document, "results"); row; row = row->next) {
            cJSON *flat = nv_report_flatten(row);
            cJSON_AddStringToObject(flat, "result", results[i].name ? results[i].name : "");
            cJSON_AddItemToArray(rows, flat);
        }
    nv_page_section(html, "Results");
    nv_page_table(html, rows, count > 1 ? keys : keys + 1);
    cJSON_Delete(rows);

    for (uint32_t i = 0; i < count; i++) {
        char *heading =
            count > 1 ? nv_format("Configuration of %s", results[i].name) : nv_strdup("Configuration");
        nv_page_section(html, heading);
        nv_page_settings(html, nv_member(results[i].document, "config"));
        free(heading);
    }
}

static bool any_explained(const nv_named_result *results, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (nv_member(list_of(results[i].document, "results"), "explain"))
            return true;
    return false;
}

static void add_explanations(nv_text *html, const nv_named_result *results, uint32_t count,
                             const nv_curves *curves)
{
    nv_page_section(html, "Why this number");
    uint32_t chosen = nv_page_row_chooser(html, results, count, curves);
    uint32_t option = 0;
    for (uint32_t i = 0; i < count; i++)
        for (const cJSON *row = list_of(results[i].document, "results"); row && option < NV_PAGE_MAX_CHOICES;
             row = row->next, option++) {
            const cJSON *explain = nv_member(row, "explain");
            nv_page_begin_option(html, option, option == chosen);
            if (explain)
                nv_page_explanation(html, row, explain);
            else
                nv_page_paragraph(html, "This row was saved without --explain.");
            nv_page_end_option(html);
        }
}

static void draw_peaks(const nv_curves *curves, nv_text *html)
{
    nv_bar *bars = NV_NEW(nv_bar, curves->count);
    for (uint32_t i = 0; i < curves->count; i++)
        bars[i] = (nv_bar){curves->items[i].name, nv_curve_peak_gbs(&curves->items[i]), NULL};
    nv_draw_bars(&(nv_bar_chart){"Peak bus bandwidth", "GB/s", bars, curves->count}, html);
    free(bars);
}

void nv_result_page_html(const nv_named_result *results, uint32_t count, const char *title, nv_text *html)
{
    nv_text names = {0};
    for (uint32_t i = 0; i < count; i++)
        if (results[i].name)
            nv_text_add(&names, "%s%s", i > 0 ? ", " : "", results[i].name);
    nv_page_begin(html, title ? title : "Saved results", nv_text_get(&names));
    nv_text_free(&names);

    nv_curves curves = nv_curves_read(results, count);
    uint32_t choices = any_explained(results, count) ? NV_PAGE_MAX_CHOICES : 0;
    nv_page_section(html, "Bandwidth and latency");
    nv_draw_curves(&curves, NV_CURVES_BANDWIDTH, choices, html);
    nv_draw_curves(&curves, NV_CURVES_TIME, choices, html);
    if (count > 1) {
        nv_draw_curves(&curves, NV_CURVES_RATIO, choices, html);
        draw_peaks(&curves, html);
    }
    if (choices > 0)
        add_explanations(html, results, count, &curves);
    nv_page_records(html, results, count);
    nv_page_end(html);
    nv_curves_free(&curves);
}

void nv_result_page_svg(const nv_named_result *results, uint32_t count, nv_curves_view view, nv_text *svg)
{
    nv_curves curves = nv_curves_read(results, count);
    nv_draw_curves(&curves, view, 0, svg);
    nv_curves_free(&curves);
}
