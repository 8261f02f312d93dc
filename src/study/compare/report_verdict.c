/* The verdict and its causes as JSON, and from that as text and as part of a page. */
#include "study/compare/report_verdict.h"

#include "report/escape.h"
#include "report/fields.h"
#include "report/page/page.h"
#include "study/measured/link_errors.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#define LOOSE_PCT 25 /* a fallback that fits worse than this is said to be rough */

enum {
    LINKS_SHOWN = 12
};

static void add_option(nv_text *text, const char *option, const char *value)
{
    const char *quote = strpbrk(value, "*^; ") ? "'" : "";
    nv_text_add(text, "%s--%s %s%s%s", text->length > 0 ? " " : "", option, quote, value, quote);
}

static void add_options(cJSON *row, const nv_strings *faults, const nv_strings *settings)
{
    nv_text options = {0};
    for (uint32_t i = 0; faults && i < faults->count; i++)
        add_option(&options, "fault", faults->items[i]);
    for (uint32_t i = 0; settings && i < settings->count; i++)
        add_option(&options, nv_env_is_variable(settings->items[i]) ? "env" : "set", settings->items[i]);
    cJSON_AddStringToObject(row, "options", nv_text_get(&options));
    nv_text_free(&options);
}

static void add_cause(const nv_cause *cause, cJSON *row)
{
    cJSON_AddStringToObject(row, "kind", cause->kind);
    cJSON_AddStringToObject(row, "explanation", cause->text);
    nv_report_add_rounded(row, "error_pct", 100 * expm1(cause->misfit), 2);
    add_options(row, &cause->change.faults, &cause->change.settings);
    cJSON_AddNumberToObject(row, "group", cause->group);
    cJSON_AddStringToObject(row, "confirm", cause->confirm);
    cJSON_AddStringToObject(row, "shown_at", cause->shown_at ? cause->shown_at : "");
    cJSON_AddBoolToObject(row, "fallback", cause->is_fallback);
}

static void add_run(const nv_measured_curve *curve, const nv_curve_verdict *verdict, cJSON *row)
{
    nv_text text = {0};
    nv_curve_describe(curve, &text);
    cJSON_AddStringToObject(row, "log", curve->log);
    cJSON_AddStringToObject(row, "run", nv_text_get(&text));
    nv_text_free(&text);
    nv_config_put(row, "hosts", nv_strings_json(&curve->hosts));
    cJSON_AddStringToObject(row, "verdict", nv_verdict_names[verdict->verdict]);
    nv_report_add_rounded(row, "slowdown_pct", 100 * expm1(verdict->slowdown), 1);
    nv_report_add_rounded(row, "interval_pct", 100 * expm1(verdict->spread), 1);
    add_options(row, NULL, &curve->facts.settings);
}

static void add_link(const nv_link_errors *link, cJSON *row)
{
    cJSON_AddStringToObject(row, "link", link->link);
    cJSON_AddStringToObject(row, "place", link->place);
    cJSON_AddStringToObject(row, "state", link->inactive ? "down" : "up");
    cJSON_AddNumberToObject(row, "errors", link->errors);
    cJSON_AddNumberToObject(row, "recoveries", link->recoveries);
    nv_report_add_figure(row, "ber", link->ber);
    nv_strings faults = {0};
    for (nv_link_trouble trouble = 0; trouble < NV_TROUBLE_COUNT; trouble++) {
        char *fault = nv_link_errors_fault(link, trouble);
        if (fault)
            NV_PUSH(faults, fault);
    }
    add_options(row, &faults, NULL);
    nv_strings_free(&faults);
}

void nv_add_verdict_json(const nv_comparison *comparison, cJSON *report)
{
    const nv_measured *measured = comparison->measured;
    nv_text reason = {0};
    nv_verdict_explain(comparison, &reason);
    cJSON_AddStringToObject(report, "verdict", nv_verdict_names[comparison->verdict]);
    cJSON_AddStringToObject(report, "reason", nv_text_get(&reason));
    nv_text_free(&reason);
    double slowdown = measured->curves.count > 0 ? comparison->curves[comparison->worst_curve].slowdown : 0;
    nv_report_add_rounded(report, "slowdown_pct", 100 * expm1(slowdown), 1);
    nv_config_put(report, "suspect_hosts", nv_strings_json(&comparison->suspects));
    nv_config_put(report, "findings", nv_strings_json(&comparison->findings));
    cJSON *causes = cJSON_AddArrayToObject(report, "explanations");
    for (uint32_t i = 0; i < comparison->causes.count; i++)
        add_cause(&comparison->causes.items[i], nv_add_row(causes));
    cJSON *runs = cJSON_AddArrayToObject(report, "runs");
    for (uint32_t i = 0; i < measured->curves.count; i++)
        add_run(&measured->curves.items[i], &comparison->curves[i], nv_add_row(runs));
    cJSON *links = cJSON_AddArrayToObject(report, "link_errors");
    for (uint32_t i = 0; i < measured->link_errors.count; i++)
        add_link(&measured->link_errors.items[i], nv_add_row(links));
}

static void write_line(nv_text *text, const char *label, const char *value)
{
    if (!*value)
        return;
    nv_text_add(text, "%s", label);
    nv_add_printable(text, value);
    nv_text_add(text, "\n");
}

/* The heading of a group of causes, or NULL if there is no such group. */
static char *group_heading(const cJSON *causes, uint32_t group)
{
    uint32_t count = 0;
    for (const cJSON *cause = causes->child; cause; cause = cause->next)
        count += nv_number(cause, "group") == group;
    return count == 0 ? NULL
                      : nv_format("%s%s", group == 1 ? "Likeliest" : "Less likely",
                                  count > 1 ? "; the curves cannot tell these apart" : "");
}

static char *describe_fit(const cJSON *cause)
{
    if (!cJSON_IsNumber(nv_member(cause, "error_pct")))
        return nv_strdup("unknown, since this topology has no network or host to fall back on");
    double error_pct = nv_number(cause, "error_pct");
    bool is_loose = cJSON_IsTrue(nv_member(cause, "fallback")) && error_pct > LOOSE_PCT;
    return nv_format("%.1f%% from the measured times%s", error_pct,
                     is_loose ? "; a real fallback can be far slower than the simulated one" : "");
}

/* A cause's details by their labels. */
static cJSON *details_of(const cJSON *cause)
{
    cJSON *details = cJSON_CreateObject();
    if (*nv_string(cause, "shown_at"))
        cJSON_AddStringToObject(details, "shown at", nv_string(cause, "shown_at"));
    cJSON_AddStringToObject(details, "confirm", nv_string(cause, "confirm"));
    cJSON_AddStringToObject(details, "simulate", nv_string(cause, "options"));
    cJSON_AddItemToObject(details, "fit", nv_owned_string_json(describe_fit(cause)));
    return details;
}

static void write_cause(const cJSON *cause, nv_text *text)
{
    write_line(text, "  - ", nv_string(cause, "explanation"));
    cJSON *details = details_of(cause);
    for (const cJSON *detail = details->child; detail; detail = detail->next) {
        nv_text_add(text, "      %-10s", detail->string);
        write_line(text, "", detail->valuestring);
    }
    cJSON_Delete(details);
}

static void write_heading(nv_text *text, const char *heading)
{
    nv_text_add(text, "\n%s:\n", heading);
}

static void page_cause(const cJSON *cause, nv_text *html)
{
    const char *explanation = nv_string(cause, "explanation");
    nv_page_paragraph(html, "%c%s.", toupper((unsigned char)*explanation), explanation + 1);
    cJSON *details = details_of(cause);
    nv_page_settings(html, details);
    cJSON_Delete(details);
}

static void add_causes(const cJSON *causes, void (*add_heading)(nv_text *, const char *),
                       void (*add_one)(const cJSON *, nv_text *), nv_text *text)
{
    char *heading = NULL;
    for (uint32_t group = 1; (heading = group_heading(causes, group)) != NULL; group++) {
        add_heading(text, heading);
        free(heading);
        for (const cJSON *cause = causes->child; cause; cause = cause->next)
            if (nv_number(cause, "group") == group)
                add_one(cause, text);
    }
}

static void write_links(const cJSON *links, nv_text *text)
{
    static const nv_column columns[] = {{"place", "NVLink", 0},     {"state", "state", 0},
                                        {"errors", "errors", 0},    {"recoveries", "recoveries", 0},
                                        {"options", "simulate", 0}, {0}};
    cJSON *shown = cJSON_CreateArray();
    int count = 0;
    for (cJSON *link = links->child; link && count < LINKS_SHOWN; link = link->next, count++)
        cJSON_AddItemReferenceToArray(shown, link);
    nv_write_section(text, shown, columns);
    if (cJSON_GetArraySize(links) > count)
        nv_text_add(text, "and %d more, which --format json lists\n", cJSON_GetArraySize(links) - count);
    cJSON_Delete(shown);
}

void nv_write_verdict(const cJSON *report, nv_text *text)
{
    static const nv_column columns[] = {{"log", "log", 0},
                                        {"run", "run", 0},
                                        {"verdict", "verdict", 0},
                                        {"slowdown_pct", "slower by (%)", 1},
                                        {"interval_pct", "interval (%)", 1},
                                        {0}};
    nv_text_add(text, "Verdict: %s\n", nv_string(report, "verdict"));
    write_line(text, "", nv_string(report, "reason"));
    for (const cJSON *finding = nv_member(report, "findings")->child; finding; finding = finding->next)
        write_line(text, "", finding->valuestring);
    add_causes(nv_member(report, "explanations"), write_heading, write_cause, text);
    write_links(nv_member(report, "link_errors"), text);
    if (cJSON_GetArraySize(nv_member(report, "runs")) > 1)
        nv_write_section(text, nv_member(report, "runs"), columns);
}

void nv_page_verdict(const cJSON *report, nv_text *html)
{
    const cJSON *links = nv_member(report, "link_errors");
    nv_page_paragraph(html, "%s", nv_string(report, "reason"));
    for (const cJSON *finding = nv_member(report, "findings")->child; finding; finding = finding->next)
        nv_page_paragraph(html, "%s", finding->valuestring);
    add_causes(nv_member(report, "explanations"), nv_page_section, page_cause, html);
    if (links->child) {
        nv_page_section(html, "NVLinks that are down, slow or have errors");
        nv_page_table(html, links, NULL);
    }
    if (cJSON_GetArraySize(nv_member(report, "runs")) > 1) {
        nv_page_section(html, "Runs");
        nv_page_table(html, nv_member(report, "runs"),
                      (const char *const[]){"log", "run", "verdict", "slowdown_pct", "interval_pct", NULL});
    }
}
