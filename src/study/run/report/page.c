/* Collects the details of each row of a run, and lays out its HTML page. */
#include "study/run/report/page.h"

#include "report/chart/svg.h"
#include "report/fields.h"
#include "report/page/page.h"
#include "report/page/result_page.h"
#include "study/run/report/diagram.h"
#include "study/run/report/explain.h"
#include "study/run/report/fault_view.h"
#include "study/run/report/result.h"

#include <math.h>

typedef struct {
    cJSON *explain;
    uint8_t *loads;
    nv_text faults; /* empty if nothing happened */
} digest;

struct nv_run_page {
    const nv_topology *topology;
    nv_diagram diagram;
    NV_ARRAY(digest) rows;
    nv_strings warnings;
};

nv_run_page *nv_run_page_create(const nv_topology *topology)
{
    nv_run_page *page = NV_NEW(nv_run_page, 1);
    page->topology = topology;
    page->diagram = nv_diagram_lay_out(topology);
    return page;
}

void nv_run_page_free(nv_run_page *page)
{
    if (!page)
        return;
    for (uint32_t i = 0; i < page->rows.count; i++) {
        cJSON_Delete(page->rows.items[i].explain);
        free(page->rows.items[i].loads);
        nv_text_free(&page->rows.items[i].faults);
    }
    free(page->rows.items);
    nv_diagram_free(&page->diagram);
    nv_strings_free(&page->warnings);
    free(page);
}

void nv_run_page_add(nv_run_page *page, const nv_run_row *row)
{
    if (row->sim.failed)
        nv_strings_add_once(&page->warnings, nv_job_failure_error(&row->sim.failure).message);
    nv_strings_add_new(&page->warnings, &row->sim.warnings);
    if (page->rows.count == NV_PAGE_MAX_CHOICES)
        return;
    digest digest = {.explain = nv_explain_json(page->topology, row),
                     .loads = nv_diagram_measure(&page->diagram, &row->sim)};
    nv_page_faults(&digest.faults, &row->sim);
    NV_PUSH(page->rows, digest);
}

static void add_headlines(const nv_run_page *page, const nv_curves *curves, nv_text *html)
{
    nv_page_begin(html, page->topology->name, page->topology->description);
    for (uint32_t i = 0; i < curves->count; i++) {
        const nv_curve *curve = &curves->items[i];
        if (isnan(nv_curve_peak_gbs(curve)))
            continue;
        char *peak = nv_format("%s peak", curve->name);
        nv_page_figure(html, peak, "%s", nv_svg_number(nv_curve_peak_gbs(curve), "GB/s").text);
        free(peak);
        const nv_curve_point *quickest = nv_curve_quickest(curve);
        char *latency = nv_format("%s of %s", curve->name, nv_show_rough_size(quickest->size_bytes).text);
        nv_page_figure(html, latency, "%s", nv_svg_number(quickest->time_us, "µs").text);
        free(latency);
    }
    nv_page_warnings(html, &page->topology->warnings);
    nv_page_warnings(html, &page->warnings);
}

static void add_details(const nv_run_page *page, const nv_named_result *result, const nv_curves *curves,
                        nv_text *html)
{
    nv_page_section(html, "Why this number");
    uint32_t chosen = nv_page_row_chooser(html, result, 1, curves);
    const cJSON *rows = nv_member(result->document, "results");
    for (uint32_t i = 0; i < page->rows.count; i++) {
        nv_page_begin_option(html, i, i == chosen);
        nv_page_explanation(html, cJSON_GetArrayItem(rows, (int)i), page->rows.items[i].explain);
        nv_text_add(html, "%s", nv_text_get(&page->rows.items[i].faults));
        nv_diagram_add_loads(&page->diagram, page->rows.items[i].loads, html);
        nv_page_end_option(html);
    }
    nv_diagram_draw(&page->diagram, page->rows.items[chosen].loads, html);
}

void nv_run_page_html(const nv_run_page *page, const cJSON *result, nv_text *html)
{
    nv_named_result named = {.document = result};
    nv_curves curves = nv_curves_read(&named, 1);
    add_headlines(page, &curves, html);
    /* With one size there is no curve, and the headlines have said it all. */
    if (page->rows.count > curves.count) {
        nv_page_section(html, "Bandwidth and latency");
        nv_draw_curves(&curves, NV_CURVES_BANDWIDTH, page->rows.count, html);
        nv_draw_curves(&curves, NV_CURVES_TIME, page->rows.count, html);
    }
    if (page->rows.count > 0)
        add_details(page, &named, &curves, html);
    nv_page_records(html, &named, 1);
    nv_page_end(html);
    nv_curves_free(&curves);
}

void nv_page_row_details(nv_text *html, const nv_topology *topology, const nv_run_row *row)
{
    cJSON *json = nv_run_row_json(topology, row);
    cJSON *explain = nv_explain_json(topology, row);
    nv_diagram diagram = nv_diagram_lay_out(topology);
    uint8_t *loads = nv_diagram_measure(&diagram, &row->sim);
    nv_page_explanation(html, json, explain);
    nv_page_faults(html, &row->sim);
    nv_diagram_draw(&diagram, loads, html);
    free(loads);
    nv_diagram_free(&diagram);
    cJSON_Delete(explain);
    cJSON_Delete(json);
}
