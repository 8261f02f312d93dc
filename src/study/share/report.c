/* Writes what each job lost to its neighbours, on which links, and when. */
#include "study/share/report.h"

#include "base/heap.h"
#include "base/units.h"
#include "report/escape.h"
#include "report/fields.h"
#include "report/page/page.h"
#include "report/spans_trace.h"
#include "study/train/report.h"

#include <math.h>

enum {
    LINKS_LISTED = 12,
    SPANS_DRAWN = 3500,
    OUTLINE_STEPS = 500, /* in the width of the page */
};

/* A collective counts as slowed from this many times its time alone. */
static const double SLOWED = 1.05;

/* ---- JSON and the table ---- */

static char *list_gpus(const nv_topology *topology, const nv_indices *devices)
{
    bool *used = NV_NEW(bool, topology->device_count);
    for (uint32_t i = 0; i < devices->count; i++)
        used[devices->items[i]] = true;
    nv_indices numbers = {0};
    for (uint32_t i = 0; i < topology->gpu_count; i++)
        if (used[topology->gpus[i]])
            NV_PUSH(numbers, i);
    char *list = nv_format_indices(numbers.items, numbers.count);
    free(numbers.items);
    free(used);
    return list;
}

static void add_tenant(cJSON *row, const nv_topology *topology, const nv_tenant *tenant)
{
    double unit_ps = (double)NV_MS * tenant->step_count, alone_ps = (double)tenant->alone.timing.step_ps;
    double lost_ps = (double)tenant->together_ps - alone_ps;
    cJSON_AddStringToObject(row, "job", tenant->name);
    cJSON_AddItemToObject(row, "gpus", nv_owned_string_json(list_gpus(topology, &tenant->gpus)));
    cJSON_AddNumberToObject(row, "repeats", tenant->repeat_ends.count);
    nv_report_add_rounded(row, "alone_ms", alone_ps / unit_ps, 6);
    nv_report_add_rounded(row, "step_ms", (double)tenant->together_ps / unit_ps, 6);
    nv_report_add_rounded(row, "slowdown", 1 + lost_ps / fmax(alone_ps, 1), 6);
    nv_report_add_rounded(row, "exposed_comm_ms",
                          ((double)nv_step_exposed_ps(&tenant->alone) + lost_ps) / unit_ps, 6);
}

static void add_link(cJSON *row, const nv_topology *topology, const nv_share *share,
                     const nv_shared_link *shared)
{
    nv_link link = nv_link_at(topology, shared->slot / 2);
    const nv_job_timing *together = &share->together.timing;
    nv_text name = {0}, users = {0};
    nv_link_name(topology, shared->slot / 2, &name);
    for (uint32_t i = 0; i < share->tenants.count; i++)
        if (share->tenants.items[i].alone.timing.loads[shared->slot].busy_ps > 0)
            nv_text_add(&users, "%s%u", users.length > 0 ? ", " : "", i + 1);
    cJSON_AddItemToObject(row, "link", nv_owned_string_json(name.chars));
    cJSON_AddStringToObject(row, "to", nv_device_name(topology, link.ends[1 - shared->slot % 2]).text);
    cJSON_AddItemToObject(row, "jobs", nv_owned_string_json(users.chars));
    nv_report_add_rounded(row, "demand_pct", 100 * shared->demand, 2);
    nv_report_add_rounded(
        row, "busy_pct", 100 * together->loads[shared->slot].busy_ps / fmax((double)together->step_ps, 1), 2);
}

void nv_share_add_json(cJSON *document, const nv_topology *topology, const nv_share *share)
{
    cJSON_AddStringToObject(document, "machine", topology->name);
    cJSON *rows = cJSON_AddArrayToObject(document, "results");
    for (uint32_t i = 0; i < share->tenants.count; i++)
        add_tenant(nv_add_row(rows), topology, &share->tenants.items[i]);
    cJSON_AddNumberToObject(document, "shared_link_count", share->links.count);
    rows = cJSON_AddArrayToObject(document, "shared_links");
    for (uint32_t i = 0; i < NV_MIN(share->links.count, LINKS_LISTED); i++)
        add_link(nv_add_row(rows), topology, share, &share->links.items[i]);
    nv_step_add_fabric(document, topology, &share->together);
}

static void describe_links(nv_text *out, const cJSON *document)
{
    double count = nv_number(document, "shared_link_count");
    if (count == 0)
        nv_text_add(out, "The jobs have no link in common.");
    else
        nv_text_add(out,
                    "The jobs meet on %.0f links, counting each direction%s. Demand is the time for which "
                    "they keep one busy when alone, summed.",
                    count, count > LINKS_LISTED ? "; these are the most contested" : "");
}

void nv_share_write_table(nv_text *out, const cJSON *document)
{
    static const nv_column jobs[] = {{"job", "job", 0},
                                     {"gpus", "GPUs", 0},
                                     {"repeats", "repeats", 0},
                                     {"alone_ms", "alone (ms)", 3},
                                     {"step_ms", "together (ms)", 3},
                                     {"slowdown", "slowdown", 3},
                                     {0}};
    static const nv_column links[] = {{"link", "link", 0},
                                      {"to", "to", 0},
                                      {"jobs", "jobs", 0},
                                      {"demand_pct", "demand (%)", 1},
                                      {"busy_pct", "busy together (%)", 1},
                                      {0}};
    nv_text_add(out, "%d jobs on ", cJSON_GetArraySize(nv_member(document, "results")));
    nv_add_printable(out, nv_string(document, "machine"));
    nv_text_add(out, "\n");
    nv_write_section(out, nv_member(document, "results"), jobs);
    nv_text_add(out, "\n");
    describe_links(out, document);
    nv_text_add(out, "\n");
    nv_write_section(out, nv_member(document, "shared_links"), links);
    nv_step_write_fabric(out, document);
}

/* ---- Over time ---- */

typedef struct {
    NV_ARRAY(nv_chart_span) spans;
    nv_strings tracks;
    uint32_t left_out;
} drawing;

/* A track has the job's repeats. Another has the stretches in which it communicates: those of one kind that
 * are within `near_ms` are joined, and where the kinds overlap the earlier is shown. */
static void add_tracks(drawing *picture, const nv_share *share, const nv_tenant *tenant, double near_ms,
                       uint32_t room)
{
    const nv_job_timing *timing = &share->together.timing;
    NV_PUSH(picture->tracks, nv_format("%s, traffic", tenant->name));
    uint32_t limit = picture->spans.count + room;
    double start_ms = 0;
    for (uint32_t i = 0; i < NV_MIN(tenant->repeat_ends.count, room / 2); i++) {
        double end_ms = (double)timing->ends_ps[tenant->repeat_ends.items[i]] / NV_MS;
        NV_PUSH(picture->spans, (nv_chart_span){tenant->name, "step", start_ms, end_ms, NULL});
        start_ms = end_ms;
    }
    NV_HEAP(uint32_t) calls = {0};
    for (uint32_t i = tenant->first_operation; i < tenant->repeat_ends.items[tenant->repeat_ends.count - 1];
         i++)
        if (share->joint.graph.operations.items[i].wave != NV_NONE)
            NV_HEAP_PUSH(calls, timing->ends_ps[i] - timing->durations_ps[i], i);
    for (nv_chart_span *last = NULL; calls.count > 0;) {
        start_ms = NV_MAX((double)NV_HEAP_LEAST_KEY(calls) / NV_MS, last ? last->end : 0);
        uint32_t i = NV_HEAP_POP(calls);
        bool slowed = (double)timing->durations_ps[i] >
                      SLOWED * (double)timing->alone_ps[share->joint.graph.operations.items[i].wave];
        nv_chart_span span = {picture->tracks.items[picture->tracks.count - 1],
                              slowed ? "slowed by sharing links" : "at full speed", start_ms,
                              (double)timing->ends_ps[i] / NV_MS, NULL};
        if (span.end <= span.start)
            continue;
        if (last && span.start - last->end <= near_ms &&
            (last->name == span.name || span.end - last->start < near_ms)) {
            last->end = span.end;
        } else if (picture->spans.count == limit) {
            picture->left_out++;
        } else {
            NV_PUSH(picture->spans, span);
            last = &picture->spans.items[picture->spans.count - 1];
        }
    }
    free(calls.items);
}

/* Returns the spans that were left out. */
static uint32_t draw(nv_text *out, const nv_share *share, bool in_outline)
{
    drawing picture = {0};
    double end_ms = (double)share->together.timing.step_ps / NV_MS;
    for (uint32_t i = 0; i < share->tenants.count; i++)
        add_tracks(&picture, share, &share->tenants.items[i], in_outline ? end_ms / OUTLINE_STEPS : 0,
                   (in_outline ? SPANS_DRAWN : NV_TRACE_SPANS) / share->tenants.count);
    nv_timeline_chart chart = {"The jobs together", "ms", end_ms, picture.spans.items, picture.spans.count};
    if (in_outline)
        nv_draw_timeline(&chart, out);
    else
        nv_write_spans_trace(&chart, picture.left_out, out);
    free(picture.spans.items);
    nv_strings_free(&picture.tracks);
    return picture.left_out;
}

uint32_t nv_share_write_trace(nv_text *json, const nv_share *share)
{
    return draw(json, share, false);
}

void nv_share_write_page(nv_text *html, const cJSON *document, const nv_strings *warnings,
                         const nv_share *share)
{
    char *title = nv_format("%u jobs on %s", share->tenants.count, nv_string(document, "machine"));
    nv_page_begin(html, title, NULL);
    free(title);
    nv_page_section(html, "Summary");
    nv_bar bars[NV_MAX_SHARING_JOBS];
    uint32_t count = 0;
    double worst = 1;
    for (const cJSON *row = nv_member(document, "results")->child; row; row = row->next) {
        bars[count++] = (nv_bar){nv_string(row, "job"), 100 * fmax(nv_number(row, "slowdown") - 1, 0), NULL};
        worst = fmax(worst, nv_number(row, "slowdown"));
    }
    nv_page_figure(html, "Worst slowdown", "%.3f", worst);
    nv_page_figure(html, "Shared links", "%u", share->links.count);
    nv_page_warnings(html, warnings);
    nv_draw_bars(&(nv_bar_chart){"Time added by the neighbours", "%", bars, count}, html);
    nv_page_table(html, nv_member(document, "results"), NULL);

    nv_page_section(html, "Timeline");
    if (draw(html, share, true) > 0)
        nv_page_paragraph(html, "The latest traffic is left out; --trace has more.");
    nv_page_section(html, "Shared links");
    nv_text words = {0};
    describe_links(&words, document);
    nv_text_add(&words, " ");
    nv_step_describe_overlaps(&words, document);
    nv_page_paragraph(html, "%s", words.chars);
    nv_text_free(&words);
    if (share->links.count > 0)
        nv_page_table(html, nv_member(document, "shared_links"), NULL);
    nv_page_end_with_config(html, document);
}
