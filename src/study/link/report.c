/* Shows an error budget's figures, which span hundreds of decades, in a form that people can read. */
#include "study/link/report.h"

#include "base/option/config.h"
#include "base/units.h"
#include "report/chart/chart.h"
#include "report/escape.h"
#include "report/fields.h"
#include "report/page/page.h"

#include <math.h>
#include <string.h>

static const double YEAR_S = 365.25 * 86400;
/* Charts end here, so that a code's useful range is not squeezed by rates and times that never matter. */
static const double LEAST_RATE_DRAWN = 1e-30, LONGEST_DRAWN_S = 1e12;

static const nv_column budget_columns[] = {{"fec", "FEC", 0},
                                           {"interleave", "interleave", 0},
                                           {"ber", "raw BER", -1},
                                           {"codewords_failed", "codewords failed", 0},
                                           {"link_retries_every", "link retries every", 0},
                                           {"machine_retries_every", "machine retries every", 0},
                                           {"goodput_pct", "goodput (%)", 2},
                                           {"latency_ns", "latency (ns)", 1},
                                           {0}};
static const nv_column limit_columns[] = {
    {"fec", "FEC", 0}, {"interleave", "interleave", 0}, {"worst_ber", "worst raw BER", 0}, {0}};

/* Frees `text`. */
static void add_text(cJSON *row, const char *key, char *text)
{
    cJSON_AddItemToObject(row, key, nv_owned_string_json(text));
}

static char *interval_text(double interval_s)
{
    if (isnan(interval_s))
        return nv_strdup("never");
    return interval_s >= 10 * YEAR_S ? nv_format("%.3g years", interval_s / YEAR_S)
                                     : nv_strdup(nv_show_long_time(interval_s).text);
}

static cJSON *add_code(cJSON *rows, const cJSON *source)
{
    cJSON *row = nv_add_row(rows);
    cJSON_AddStringToObject(row, "fec", nv_string(source, "fec"));
    cJSON_AddNumberToObject(row, "interleave", nv_number(source, "interleave"));
    return row;
}

static cJSON *budget_rows(const cJSON *document)
{
    cJSON *rows = cJSON_CreateArray();
    for (const cJSON *result = nv_member(document, "results")->child; result; result = result->next) {
        cJSON *row = add_code(rows, result);
        add_text(row, "ber", nv_format("%.3g", nv_number(result, "ber")));
        add_text(row, "codewords_failed", nv_format("%.3e", nv_number(result, "codeword_error_rate")));
        add_text(row, "link_retries_every", interval_text(nv_number(result, "retry_interval_s")));
        add_text(row, "machine_retries_every", interval_text(nv_number(result, "machine_retry_interval_s")));
        nv_report_add_rounded(row, "goodput_pct", 100 * nv_number(result, "goodput_share"), 2);
        double latency_ns = nv_number(result, "latency_ns");
        nv_report_add_rounded(row, "latency_ns", latency_ns < 1e9 ? latency_ns : NAN, 1);
    }
    return rows;
}

static cJSON *limit_rows(const cJSON *document)
{
    cJSON *rows = cJSON_CreateArray();
    for (const cJSON *code = nv_member(document, "codes")->child; code; code = code->next) {
        double ber = nv_number(code, "worst_ber");
        add_text(add_code(rows, code), "worst_ber",
                 isnan(ber) ? nv_strdup("none: the bursts alone miss it") : nv_format("%.3e", ber));
    }
    return rows;
}

static char *describe_links(const cJSON *document)
{
    return nv_format("%.0f %s links of %g GB/s, busy both ways", nv_number(document, "links"),
                     nv_string(document, "link_kind"), nv_number(document, "line_gbs"));
}

static char *describe_target(const cJSON *document)
{
    double rate = nv_number(document, "target_codeword_error_rate");
    if (rate > 0)
        return nv_format("For at most %g of the codewords to fail", rate);
    char *interval = interval_text(nv_number(document, "target_interval_s"));
    char *text = nv_format("For the machine to retry at most once in %s", interval);
    free(interval);
    return text;
}

void nv_link_write_table(nv_text *out, const cJSON *document)
{
    char *links = describe_links(document), *target = describe_target(document);
    cJSON *budgets = budget_rows(document), *limits = limit_rows(document);
    nv_add_printable(out, nv_string(document, "machine"));
    nv_text_add(out, ": %s\n", links);
    nv_write_section(out, budgets, budget_columns);
    nv_text_add(out, "\n%s:\n", target);
    nv_write_section(out, limits, limit_columns);
    cJSON_Delete(budgets);
    cJSON_Delete(limits);
    free(links);
    free(target);
}

/* A line for each code, of `field` times `factor`. The results come code by code, each with every rate. */
static void draw(nv_text *svg, const cJSON *document, nv_line_chart chart, const char *field, double factor)
{
    const cJSON *codes = nv_member(document, "codes"), *results = nv_member(document, "results");
    uint32_t code_count = (uint32_t)cJSON_GetArraySize(codes);
    uint32_t rate_count = (uint32_t)cJSON_GetArraySize(results) / code_count;
    nv_point *points = NV_NEW(nv_point, (size_t)code_count * rate_count);
    nv_series *series = NV_NEW(nv_series, code_count);
    nv_strings names = {0};
    const cJSON *result = results->child;
    for (const cJSON *code = codes->child; code; code = code->next) {
        nv_point *line = points + (size_t)names.count * rate_count;
        for (uint32_t i = 0; i < rate_count; i++, result = result->next) {
            double y = factor * nv_number(result, field);
            bool is_drawn = chart.y.scale != NV_SCALE_LOG || (y >= LEAST_RATE_DRAWN && y <= LONGEST_DRAWN_S);
            line[i] = (nv_point){nv_number(result, "ber"), .y = is_drawn ? y : NAN};
        }
        nv_sort_points(line, rate_count);
        double ways = nv_number(code, "interleave");
        char *name = ways > 1 ? nv_format("%s x%.0f", nv_string(code, "fec"), ways)
                              : nv_strdup(nv_string(code, "fec"));
        series[names.count] = (nv_series){name, line, .count = rate_count};
        NV_PUSH(names, name);
    }
    chart.x = (nv_axis){"Raw bit error rate", .scale = NV_SCALE_LOG};
    chart.series = series;
    chart.series_count = code_count;
    nv_draw_lines(&chart, svg);
    nv_strings_free(&names);
    free(series);
    free(points);
}

void nv_link_draw_waterfall(nv_text *svg, const cJSON *document)
{
    nv_level target = {"target", nv_number(document, "target_codeword_error_rate")};
    draw(svg, document,
         (nv_line_chart){"Codewords that FEC cannot correct",
                         .y = {"Codeword error rate", .scale = NV_SCALE_LOG}, .levels = &target,
                         .level_count = target.y > 0},
         "codeword_error_rate", 1);
}

void nv_link_write_page(nv_text *html, const cJSON *document, const nv_strings *warnings)
{
    char *title = nv_format("Error budget of %s", nv_string(document, "machine"));
    char *links = describe_links(document), *target = describe_target(document);
    cJSON *budgets = budget_rows(document), *limits = limit_rows(document);
    nv_level interval = {"target", nv_number(document, "target_interval_s")};
    nv_page_begin(html, title, links);
    nv_page_section(html, "Errors and their cost");
    nv_page_warnings(html, warnings);
    nv_link_draw_waterfall(html, document);
    draw(html, document,
         (nv_line_chart){"Time between retries, anywhere in the machine",
                         .y = {"Interval", "s", .scale = NV_SCALE_LOG}, .levels = &interval,
                         .level_count = interval.y > 0},
         "machine_retry_interval_s", 1);
    draw(html, document,
         (nv_line_chart){"Goodput, after parity and retries",
                         .y = {"Share of line rate", "%", .scale = NV_SCALE_LINEAR}},
         "goodput_share", 100);
    nv_page_section(html, "The worst raw error rate");
    nv_page_paragraph(html, "%s:", target);
    nv_page_table(html, limits, NULL);
    nv_page_section(html, "Every rate");
    nv_page_table(html, budgets, NULL);
    nv_page_end_with_config(html, document);
    cJSON_Delete(budgets);
    cJSON_Delete(limits);
    free(title);
    free(links);
    free(target);
}
