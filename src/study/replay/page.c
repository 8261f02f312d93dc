/* Draws a replay over time: in outline on its page, and operation by operation as a Chrome trace. */
#include "study/replay/report.h"

#include "base/units.h"
#include "report/fields.h"
#include "report/page/page.h"
#include "report/spans_trace.h"
#include "study/train/report.h"

enum {
    RANKS_DRAWN = 8,
    SPANS_DRAWN = 3500,
    CLASSES_DRAWN = 6,
    OUTLINE_STEPS = 1000, /* in the width of the page: like spans that are closer than one are joined */
};

/* Of one rank. A lane is a stream, or for what has none, a group or a kind. */
typedef struct {
    uint64_t lane;
    int64_t start_ps, end_ps;
    uint32_t operation;
    bool waits;
} activity;

typedef NV_ARRAY(activity) activities;

typedef struct {
    const nv_replay *replay;
    const nv_job_timing *timing;
    bool in_outline;
    NV_ARRAY(nv_chart_span) spans;
    nv_strings tracks;
    uint32_t left_out;
} drawing;

static int compare_activities(const void *left, const void *right)
{
    const activity *a = left, *b = right;
    return NV_ORDER_BY(NV_COMPARE(a->lane, b->lane), NV_COMPARE(a->end_ps, b->end_ps),
                       NV_COMPARE(a->waits, b->waits), NV_COMPARE(a->operation, b->operation));
}

/* In order of lane and then of end. */
static activities list_activities(const drawing *picture, const nv_trace_file *file)
{
    const nv_replay *replay = picture->replay;
    activities found = {0};
    for (uint32_t i = file->first_operation; i < file->first_operation + file->operation_count; i++) {
        const nv_trace_operation *operation = &replay->trace.operations.items[i];
        bool calls = nv_trace_communicates(operation->kind);
        uint64_t lane = operation->stream != NV_NONE
                            ? operation->stream
                            : (uint64_t)(operation->kind + 1) << 32 | (calls ? operation->group : 0);
        uint32_t work = calls ? replay->built.transfers[operation->call] : replay->built.ends[i];
        int64_t end_ps = picture->timing->ends_ps[work],
                start_ps = end_ps - picture->timing->durations_ps[work];
        int64_t arrival_ps = calls ? picture->timing->ends_ps[replay->built.arrivals[i]] : start_ps;
        if (arrival_ps < start_ps)
            NV_PUSH(found, (activity){lane, arrival_ps, start_ps, i, true});
        if (NV_MAX(arrival_ps, start_ps) < end_ps)
            NV_PUSH(found, (activity){lane, NV_MAX(arrival_ps, start_ps), end_ps, i, false});
    }
    if (found.count > 0)
        qsort(found.items, found.count, sizeof *found.items, compare_activities);
    return found;
}

static char *name_track(const nv_job_trace *trace, const nv_trace_file *file,
                        const nv_trace_operation *operation)
{
    if (operation->stream != NV_NONE)
        return nv_format("rank %u %s", file->rank, file->streams.items[operation->stream]);
    if (operation->kind == NV_TRACE_COLLECTIVE) {
        const char *group = trace->groups.items[operation->group].name;
        return nv_format("rank %u %s%.40s", file->rank, group[0] ? "group " : "collectives", group);
    }
    if (nv_trace_communicates(operation->kind))
        return nv_format("rank %u %s %u", file->rank, operation->kind == NV_TRACE_SEND ? "to" : "from",
                         operation->group);
    return nv_format("rank %u %s", file->rank, operation->kind == NV_TRACE_HOST ? "host" : "other");
}

static const char *name_activity(const activity *of, const nv_trace_operation *operation)
{
    static const char *const names[] = {
        [NV_TRACE_COMPUTE] = "compute", [NV_TRACE_HOST] = "host", [NV_TRACE_OPAQUE] = "as recorded"};
    return of->waits                                ? "waiting"
           : nv_trace_communicates(operation->kind) ? nv_replay_call_name(operation)
                                                    : names[operation->kind];
}

/* Adds at most `room` spans, and leaves out the latest. */
static void add_rank(drawing *picture, const nv_trace_file *file, uint32_t room)
{
    const nv_job_trace *trace = &picture->replay->trace;
    activities found = list_activities(picture, file);
    double near_ms = (double)picture->timing->step_ps / NV_MS / OUTLINE_STEPS;
    double share = picture->in_outline ? 1 : NV_MIN(1, (double)room / NV_MAX(found.count, 1));
    int64_t cut_ps = share < 1 ? nv_round_ps(share * (double)picture->timing->step_ps) : NV_NEVER;
    nv_chart_span *last = NULL;
    for (uint32_t i = 0; i < found.count; i++) {
        const activity *next = &found.items[i];
        const nv_trace_operation *operation = &trace->operations.items[next->operation];
        if (i == 0 || next->lane != next[-1].lane) {
            NV_PUSH(picture->tracks, name_track(trace, file, operation));
            last = NULL;
        }
        const char *kind = name_activity(next, operation), *name = trace->names.items[operation->name];
        bool is_named = !picture->in_outline && operation->kind < NV_TRACE_OPAQUE && name[0];
        nv_chart_span span = {picture->tracks.items[picture->tracks.count - 1], is_named ? name : kind,
                              NV_MAX((double)next->start_ps / NV_MS, last ? last->end : 0),
                              (double)next->end_ps / NV_MS, picture->in_outline || is_named ? NULL : name};
        if (span.start >= span.end)
            continue;
        if (picture->in_outline && last && span.start - last->end < near_ms &&
            (last->name == kind || span.end - last->start < near_ms)) {
            last->end = span.end;
        } else if (room == 0 || next->start_ps > cut_ps) {
            picture->left_out++;
        } else {
            room--;
            NV_PUSH(picture->spans, span);
            last = &picture->spans.items[picture->spans.count - 1];
        }
    }
    free(found.items);
}

/* Shares `room` among the first `count` ranks that have files. */
static nv_timeline_chart draw_ranks(drawing *picture, uint32_t count, uint32_t room)
{
    const nv_job_trace *trace = &picture->replay->trace;
    for (uint32_t rank = 0; count > 0 && rank < trace->rank_count; rank++)
        if (nv_trace_has_file(trace, rank))
            add_rank(picture, &trace->files.items[trace->file_of_rank[rank]],
                     (room - picture->spans.count) / count--);
    return (nv_timeline_chart){"The replay", "ms", (double)picture->timing->step_ps / NV_MS,
                               picture->spans.items, picture->spans.count};
}

static void free_drawing(drawing *picture)
{
    free(picture->spans.items);
    nv_strings_free(&picture->tracks);
}

uint32_t nv_replay_write_trace(nv_text *json, const nv_replay *replay, const nv_job_timing *timing)
{
    drawing picture = {replay, timing, .in_outline = false};
    nv_timeline_chart chart = draw_ranks(&picture, replay->trace.files.count, NV_TRACE_SPANS);
    nv_write_spans_trace(&chart, picture.left_out, json);
    free_drawing(&picture);
    return picture.left_out;
}

/* Halves the number of ranks drawn until all their spans fit. */
static void draw_outline(nv_text *html, const nv_replay *replay, const nv_job_timing *timing)
{
    for (uint32_t count = NV_MIN(replay->trace.files.count, RANKS_DRAWN); count > 0; count /= 2) {
        drawing picture = {replay, timing, .in_outline = true};
        nv_timeline_chart chart = draw_ranks(&picture, count, SPANS_DRAWN);
        bool is_drawn = picture.left_out == 0 || count == 1;
        if (is_drawn)
            nv_draw_timeline(&chart, html);
        if (is_drawn && (count < replay->trace.files.count || picture.left_out > 0))
            nv_page_paragraph(
                html, "Only the first %u of %u ranks are drawn, with at most %d spans; --trace has more.",
                count, replay->trace.files.count, SPANS_DRAWN);
        free_drawing(&picture);
        if (is_drawn)
            return;
    }
}

static void draw_recorded(nv_text *html, const cJSON *collectives)
{
    nv_strings names = {0};
    nv_bar bars[2 * CLASSES_DRAWN];
    for (const cJSON *row = collectives->child; row && names.count < NV_COUNT(bars); row = row->next) {
        for (int recorded = 0; recorded < 2 && nv_member(row, "recorded_ms"); recorded++) {
            char *name = recorded ? nv_strdup("as recorded")
                                  : nv_format("%s %s", nv_string(row, "collective"),
                                              nv_show_rough_size(nv_number(row, "size_bytes")).text);
            bars[names.count] = (nv_bar){name, nv_number(row, recorded ? "recorded_ms" : "time_ms"), NULL};
            NV_PUSH(names, name);
        }
    }
    if (names.count > 0)
        nv_draw_bars(&(nv_bar_chart){"Simulated beside recorded", "ms", bars, names.count}, html);
    nv_strings_free(&names);
}

void nv_replay_write_page(nv_text *html, const cJSON *document, const nv_strings *warnings,
                          const nv_replay *replay, const nv_job_timing *timing)
{
    static const char *const figures[][2] = {{"Step time", "step_ms"},
                                             {"Recorded step", "recorded_step_ms"},
                                             {"Exposed communication", "exposed_comm_ms"},
                                             {"First to last collective", "span_ms"},
                                             {"The same, recorded", "recorded_span_ms"}};
    char *title = nv_format("%s on %s", nv_string(document, "job_name"), nv_string(document, "machine"));
    char *subtitle = nv_format("%s; %u ranks", nv_string(document, "trace_format"), replay->trace.rank_count);
    nv_page_begin(html, title, subtitle);
    free(title);
    free(subtitle);

    nv_page_section(html, "Summary");
    for (size_t i = 0; i < NV_COUNT(figures); i++)
        if (nv_member(document, figures[i][1]))
            nv_page_figure(html, figures[i][0], "%s",
                           nv_show_time(nv_round_ps(nv_number(document, figures[i][1]) * NV_MS)).text);
    nv_page_warnings(html, warnings);
    nv_text method = {0};
    nv_step_describe_overlaps(&method, document);
    nv_replay_describe_recording(&method, document);
    nv_page_paragraph(html, "Compute and gaps are the trace's own. Communication is simulated. %s",
                      nv_text_get(&method));
    nv_text_free(&method);
    nv_bar bars[] = {{"compute and gaps", nv_number(document, "compute_ms"), NULL},
                     {"exposed communication", nv_number(document, "exposed_comm_ms"), NULL}};
    nv_draw_bars(&(nv_bar_chart){"Where the time goes", "ms", bars, NV_COUNT(bars)}, html);
    draw_recorded(html, nv_member(document, "collectives"));

    nv_page_section(html, "Timeline");
    draw_outline(html, replay, timing);
    nv_page_section(html, "Communication");
    nv_page_table(html, nv_member(document, "collectives"), NULL);
    cJSON *tiers = nv_step_tier_rows(document);
    nv_page_table(html, tiers, NULL);
    cJSON_Delete(tiers);
    nv_page_section(html, "Ranks");
    nv_page_table(html, nv_member(document, "by_rank"), NULL);
    nv_page_end_with_config(html, document);
}
