/* Writes a check's verdicts as text, as a page and as JUnit XML. */
#include "study/check/report.h"

#include "report/escape.h"
#include "report/fields.h"
#include "report/page/page.h"
#include "study/rows.h"

#include <math.h>
#include <string.h>

static const char *reason_of(const cJSON *point)
{
    static const char *const reasons[][2] = {
        {"drifted", "beyond tolerance"},        {"not_a_number", "not a number"},
        {"missing", "missing from the rerun"},  {"new", "missing from the baseline"},
        {"failed", "the job could not finish"},
    };
    for (size_t i = 0; i < NV_COUNT(reasons); i++)
        if (strcmp(nv_string(point, "verdict"), reasons[i][0]) == 0)
            return reasons[i][1];
    return "";
}

static void add_moved_points(const cJSON *points, nv_text *text)
{
    static const nv_column columns[] = {{"indent", "", 0},
                                        {"curve", "curve", 0},
                                        {"point", "point", 0},
                                        {"metric", "metric", 0},
                                        {"saved", "baseline", NV_SMALL_FIGURES},
                                        {"now", "now", NV_SMALL_FIGURES},
                                        {"change_pct", "change %", 2},
                                        {"reason", "", 0},
                                        {0}};
    if (!points->child)
        return;
    nv_write_table(text, points, columns);
    nv_text_add(text, "\n");
}

/* Returns the first point of the next baseline. */
static const cJSON *add_baseline(const cJSON *check, const cJSON *baseline, const cJSON *point, nv_text *text)
{
    cJSON *moved = cJSON_CreateArray();
    int count = (int)nv_number(baseline, "points");
    for (int i = 0; i < count; i++, point = point->next) {
        if (strcmp(nv_string(point, "verdict"), "same") == 0)
            continue;
        cJSON *row = cJSON_Duplicate(point, true);
        cJSON_AddStringToObject(row, "indent", "");
        cJSON_AddStringToObject(row, "reason", reason_of(point));
        cJSON_AddItemToArray(moved, row);
    }

    bool updated = cJSON_IsTrue(nv_member(baseline, "updated"));
    nv_text_add(text, "%-8s", updated ? "UPDATED" : nv_row_has_failed(baseline) ? "FAIL" : "PASS");
    nv_add_printable(text, nv_string(baseline, "baseline"));
    nv_text_add(text, ": %d point%s, ", count, count == 1 ? "" : "s");
    if (moved->child)
        nv_text_add(text, "%d moved, %.0f outside the tolerance of %g%%\n", cJSON_GetArraySize(moved),
                    nv_number(baseline, "failed_points"), nv_number(check, "tolerance_pct"));
    else
        nv_text_add(text, "none moved\n");
    if (*nv_string(baseline, "error")) {
        nv_text_add(text, "  ");
        nv_add_printable(text, nv_string(baseline, "error"));
        nv_text_add(text, "\n");
    }
    add_moved_points(moved, text);
    cJSON_Delete(moved);
    return point;
}

void nv_check_text(nv_text *text, const cJSON *check)
{
    const cJSON *point = nv_member(check, "results")->child;
    const cJSON *baselines = nv_member(check, "baselines");
    for (const cJSON *baseline = baselines->child; baseline; baseline = baseline->next)
        point = add_baseline(check, baseline, point, text);
}

void nv_check_page(const cJSON *check, nv_text *html)
{
    cJSON *moved = cJSON_CreateArray();
    for (const cJSON *point = nv_member(check, "results")->child; point; point = point->next)
        if (strcmp(nv_string(point, "verdict"), "same") != 0)
            cJSON_AddItemToArray(moved, cJSON_Duplicate(point, true));
    nv_page_begin(html, "Saved results, run again", NULL);
    nv_page_figure(html, "Points", "%.0f", nv_number(check, "points"));
    nv_page_figure(html, "Moved", "%d", cJSON_GetArraySize(moved));
    nv_page_figure(html, "Failed", "%.0f", nv_number(check, "failed_points"));
    nv_page_figure(html, "Tolerance", "%g%%", nv_number(check, "tolerance_pct"));
    nv_page_section(html, "Baselines");
    nv_page_table(
        html, nv_member(check, "baselines"),
        (const char *const[]){"baseline", "status", "points", "failed_points", "updated", "error", NULL});
    if (moved->child)
        nv_page_section(html, "Points that moved");
    nv_page_table(html, moved,
                  (const char *const[]){"baseline", "curve", "point", "metric", "saved", "now", "change_pct",
                                        "verdict", NULL});
    nv_page_end(html);
    cJSON_Delete(moved);
}

static void add_attribute(nv_text *xml, const char *name, const char *value)
{
    nv_text_add(xml, " %s=\"", name);
    nv_add_markup(xml, value);
    nv_text_add(xml, "\"");
}

static void add_failure(const cJSON *baseline, const cJSON *point, nv_text *xml)
{
    nv_text message = {0};
    nv_text_add(&message, "%s, %s: %s", nv_string(point, "curve"), nv_string(point, "point"),
                reason_of(point));
    if (strcmp(nv_string(point, "verdict"), "drifted") == 0)
        nv_text_add(&message, ": %s went from %g to %g", nv_string(point, "metric"),
                    nv_number(point, "saved"), nv_number(point, "now"));
    if (!isnan(nv_number(point, "change_pct")))
        nv_text_add(&message, " (%+.2f%%)", nv_number(point, "change_pct"));
    else if (*nv_string(baseline, "error"))
        nv_text_add(&message, ": %s", nv_string(baseline, "error"));

    nv_text_add(xml, "      <failure");
    add_attribute(xml, "type", nv_string(point, "verdict"));
    add_attribute(xml, "message", message.chars);
    nv_text_add(xml, ">");
    nv_add_markup(xml, message.chars);
    nv_text_add(xml, "</failure>\n");
    nv_text_free(&message);
}

static void add_case(const cJSON *baseline, const cJSON *point, nv_text *xml)
{
    char *name = nv_format("%s, %s", nv_string(point, "curve"), nv_string(point, "point"));
    nv_text_add(xml, "    <testcase");
    add_attribute(xml, "classname", nv_string(baseline, "baseline"));
    add_attribute(xml, "name", name);
    free(name);
    if (!nv_row_has_failed(point)) {
        nv_text_add(xml, "/>\n");
        return;
    }
    nv_text_add(xml, ">\n");
    add_failure(baseline, point, xml);
    nv_text_add(xml, "    </testcase>\n");
}

static void add_counts(nv_text *xml, const cJSON *counted)
{
    nv_text_add(xml, " tests=\"%.0f\" failures=\"%.0f\" errors=\"0\">\n", nv_number(counted, "points"),
                nv_number(counted, "failed_points"));
}

void nv_check_junit(const cJSON *check, nv_text *xml)
{
    const cJSON *point = nv_member(check, "results")->child;
    const cJSON *baselines = nv_member(check, "baselines");
    nv_text_add(xml, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"nvsim check\"");
    add_counts(xml, check);
    for (const cJSON *baseline = baselines->child; baseline; baseline = baseline->next) {
        nv_text_add(xml, "  <testsuite");
        add_attribute(xml, "name", nv_string(baseline, "baseline"));
        add_counts(xml, baseline);
        for (int i = 0; i < (int)nv_number(baseline, "points"); i++, point = point->next)
            add_case(baseline, point, xml);
        nv_text_add(xml, "  </testsuite>\n");
    }
    nv_text_add(xml, "</testsuites>\n");
}
