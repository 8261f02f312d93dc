/* Draws a row's event log as a timeline, with a table of what absorbed each fault. */
#include "study/run/report/fault_view.h"

#include "report/chart/chart.h"
#include "report/fields.h"
#include "report/page/page.h"
#include "study/run/report/states.h"

#include <inttypes.h>
#include <string.h>

/* A page holds many rows, so each keeps fewer than a timeline could. */
enum {
    MAX_SPANS = 400
};

typedef struct {
    const char *name;
    nv_text history; /* the times and names of its entries */
    uint32_t alike;  /* the later tracks that it stands for */
    bool drawn;
} track;

typedef struct {
    NV_ARRAY(track) all;
    nv_interner names; /* numbered as `all` */
} tracks;

static track *track_of(tracks *tracks, const nv_log_entry *entry)
{
    uint32_t number = nv_log_track_number(&tracks->names, entry);
    if (number == tracks->all.count)
        NV_PUSH(tracks->all, (track){.name = nv_log_track(entry)});
    return &tracks->all.items[number];
}

static tracks find_tracks(const nv_row *row)
{
    tracks tracks = {0};
    for (uint32_t i = 0; i < row->log.count; i++) {
        const nv_log_entry *entry = &row->log.items[i];
        if (entry->topic == NV_TOPIC_SUMMARY)
            continue;
        track *track = track_of(&tracks, entry);
        if (track->history.length == 0 && track->name != entry->element) /* a fault shares no line */
            nv_text_add(&track->history, "%s\n", track->name);
        nv_text_add(&track->history, "%" PRId64 " %s\n", entry->at_ps, entry->what);
    }
    nv_interner histories = {0};
    uint32_t *firsts = NV_NEW(uint32_t, tracks.all.count); /* by history: the track that is drawn for it */
    for (uint32_t i = 0; i < tracks.all.count; i++) {
        track *track = &tracks.all.items[i];
        uint32_t known = histories.ends.count;
        uint32_t history = nv_intern(&histories, track->history.chars, track->history.length);
        nv_text_free(&track->history);
        track->drawn = history == known;
        if (track->drawn)
            firsts[history] = i;
        else
            tracks.all.items[firsts[history]].alike++;
    }
    free(firsts);
    nv_interner_free(&histories);
    return tracks;
}

static void draw_log(nv_text *html, const nv_row *row)
{
    bool is_long = row->time_ps >= 10 * NV_MS;
    double unit_ps = (double)(is_long ? NV_MS : NV_US);
    tracks tracks = find_tracks(row);
    nv_stretch *stretches = nv_log_stretches(row);
    NV_ARRAY(nv_chart_span) spans = {0};
    nv_strings texts = {0}; /* that the spans point to */
    uint32_t next = 0;
    for (; next < row->log.count && spans.count < MAX_SPANS; next++) {
        const nv_log_entry *entry = &row->log.items[next];
        const track *track = entry->topic == NV_TOPIC_SUMMARY ? NULL : track_of(&tracks, entry);
        if (!track || !track->drawn || strcmp(entry->what, "fault_ended") == 0)
            continue;
        char *name = track->alike > 0 ? nv_format("%s and %u more", track->name, track->alike)
                                      : nv_strdup(track->name);
        nv_text note = {0};
        nv_log_note(entry, &note);
        NV_PUSH(texts, name);
        NV_PUSH(texts, note.chars);
        NV_PUSH(spans, (nv_chart_span){name, entry->what, (double)stretches[next].start_ps / unit_ps,
                                       (double)stretches[next].end_ps / unit_ps,
                                       note.length > 0 ? note.chars : NULL});
    }
    if (spans.count > 0)
        nv_draw_timeline(&(nv_timeline_chart){"Faults and recovery", is_long ? "ms" : "µs",
                                              (double)row->time_ps / unit_ps, spans.items, spans.count},
                         html);
    if (next < row->log.count || row->log_dropped > 0)
        nv_page_paragraph(html, "The timeline leaves out up to %.0f later events.",
                          (double)(row->log.count - next + row->log_dropped));
    nv_strings_free(&texts);
    free(spans.items);
    free(stretches);
    free(tracks.all.items);
    nv_interner_free(&tracks.names);
}

static void list_summaries(nv_text *html, const nv_row *row)
{
    cJSON *lines = cJSON_CreateArray();
    for (uint32_t i = 0; i < row->log.count; i++) {
        const nv_log_entry *entry = &row->log.items[i];
        if (entry->topic != NV_TOPIC_SUMMARY)
            continue;
        cJSON *line = nv_add_row(lines);
        cJSON_AddStringToObject(line, "where", entry->element);
        cJSON_AddStringToObject(line, "what", entry->detail);
        cJSON_AddStringToObject(line, "outcome", entry->what);
        cJSON_AddStringToObject(line, "layer", entry->layer);
        nv_report_add_rounded(line, "stalled (µs)", (double)entry->cost_ps / (double)NV_US, 2);
    }
    nv_page_table(html, lines, NULL);
    cJSON_Delete(lines);
}

void nv_page_faults(nv_text *html, const nv_row *row)
{
    draw_log(html, row);
    list_summaries(html, row);
}
