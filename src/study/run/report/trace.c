/* Writes the events of a Chrome trace, within a fixed budget for each row. */
#include "study/run/report/trace.h"

#include "report/escape.h"
#include "report/fields.h"
#include "study/run/report/explain.h"
#include "study/run/report/states.h"

#include <inttypes.h>
#include <string.h>

/* Shared evenly among the rows. Together they keep a file near 20 MB, which Perfetto opens in seconds. */
enum {
    MAX_SLICES = 150000,
    MAX_LINKS = 20000,
    MAX_LOG_ENTRIES = 20000,
};

/* The trace's process numbers. */
enum {
    ROWS = 1,
    ACTORS,
    LINKS,
    FIRST_DEVICE,
};

struct nv_trace {
    const nv_topology *topology;
    uint32_t row_count;
    uint32_t cut_rows;
    int64_t origin_ns; /* where the next row starts */
    nv_interner tracks;
    nv_map named_processes;
    nv_text events; /* each preceded by a comma */
};

typedef struct {
    uint32_t process, thread;
} track;

static uint32_t room(uint32_t total, uint32_t row_count)
{
    return NV_MAX(total / NV_MAX(row_count, 1U), 1U);
}

/* One more than is written, so that a cut can be told from an exact fit. */
uint32_t nv_trace_slice_limit(uint32_t row_count)
{
    return room(MAX_SLICES, row_count) + 1;
}

nv_trace *nv_trace_create(const nv_topology *topology, uint32_t row_count)
{
    nv_trace *trace = NV_NEW(nv_trace, 1);
    trace->topology = topology;
    trace->row_count = row_count;
    return trace;
}

void nv_trace_free(nv_trace *trace)
{
    if (!trace)
        return;
    nv_interner_free(&trace->tracks);
    nv_map_free(&trace->named_processes);
    nv_text_free(&trace->events);
    free(trace);
}

static void add_name(nv_trace *trace, const char *what, track track, const char *name)
{
    nv_text_add(&trace->events,
                ",\n{\"ph\":\"M\",\"name\":\"%s\",\"pid\":%u,\"tid\":%u,\"args\":{\"name\":", what,
                track.process, track.thread);
    nv_add_json_string(&trace->events, name);
    nv_text_add(&trace->events, "}}");
}

/* A track is named when it is first used. */
static track find_track(nv_trace *trace, uint32_t process, const char *name)
{
    static const char *const names[] = {[ROWS] = "collectives", [ACTORS] = "actors", [LINKS] = "links"};
    uint32_t known = trace->tracks.ends.count;
    char *key = nv_format("%u %s", process, name);
    uint32_t number = nv_intern(&trace->tracks, key, strlen(key));
    free(key);
    /* Perfetto takes a thread whose number is a process's for that process's main thread. */
    track track = {process, FIRST_DEVICE + trace->topology->device_count + number};
    if (number < known)
        return track;
    if (nv_map_get(&trace->named_processes, process) == NV_NONE) {
        nv_map_put(&trace->named_processes, process, 0);
        add_name(trace, "process_name", track,
                 process < FIRST_DEVICE ? names[process]
                                        : nv_device_name(trace->topology, process - FIRST_DEVICE).text);
    }
    add_name(trace, "thread_name", track, name);
    return track;
}

/* Viewers keep whole nanoseconds. Rounding both ends here stops neighbours from overlapping there. */
static void add_event(nv_trace *trace, track track, const char *name, nv_stretch stretch, const cJSON *args)
{
    nv_text *out = &trace->events;
    int64_t start_ns = trace->origin_ns + stretch.start_ps / NV_NS;
    int64_t length_ns = stretch.end_ps / NV_NS - stretch.start_ps / NV_NS;
    nv_text_add(out, ",\n{\"name\":");
    nv_add_json_string(out, name);
    nv_text_add(out, ",\"pid\":%u,\"tid\":%u,\"ts\":%" PRId64 ".%03" PRId64, track.process, track.thread,
                start_ns / 1000, start_ns % 1000);
    if (stretch.end_ps > stretch.start_ps)
        nv_text_add(out, ",\"ph\":\"X\",\"dur\":%" PRId64 ".%03" PRId64, length_ns / 1000, length_ns % 1000);
    else
        nv_text_add(out, ",\"ph\":\"i\",\"s\":\"t\"");
    for (const cJSON *arg = args ? args->child : NULL; arg; arg = arg->next) {
        nv_text_add(out, "%s\"%s\":", arg == args->child ? ",\"args\":{" : ",", arg->string);
        if (cJSON_IsString(arg))
            nv_add_json_string(out, arg->valuestring);
        else
            nv_text_add(out, "%.15g", arg->valuedouble);
    }
    nv_text_add(out, args && args->child ? "}}" : "}");
}

static void add_ranks(nv_trace *trace, const nv_row *row, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const nv_slice *slice = &row->slices.items[i];
        char *name = nv_format("lane %u", slice->lane);
        add_event(trace, find_track(trace, FIRST_DEVICE + slice->device, name), slice->label,
                  (nv_stretch){slice->start_ps, slice->end_ps}, NULL);
        free(name);
    }
}

static void add_links(nv_trace *trace, const nv_row *row, uint32_t count)
{
    cJSON *links = nv_links_json(trace->topology, row, count);
    const nv_link_usage *usage = row->links.items;
    for (cJSON *link = links->child; link; link = link->next, usage++) {
        char *name = nv_format("%s to %s", nv_string(link, "link"), nv_string(link, "to"));
        char *load = nv_format("%.0f%% busy", 100 * nv_link_utilisation(row, usage));
        add_event(trace, find_track(trace, LINKS, name), load, (nv_stretch){0, row->time_ps}, link);
        free(name);
        free(load);
    }
    cJSON_Delete(links);
}

static void add_actors(nv_trace *trace, const nv_row *row, uint32_t count)
{
    nv_stretch *stretches = nv_log_stretches(row);
    for (uint32_t i = 0; i < count; i++) {
        const nv_log_entry *entry = &row->log.items[i];
        nv_text note = {0};
        nv_log_note(entry, &note);
        cJSON *args = cJSON_CreateObject();
        if (note.length > 0)
            cJSON_AddStringToObject(args, "note", note.chars);
        add_event(trace, find_track(trace, ACTORS, nv_log_track(entry)), entry->what, stretches[i], args);
        cJSON_Delete(args);
        nv_text_free(&note);
    }
    free(stretches);
}

static void mark_cut(nv_trace *trace, int64_t at_ps, const char *what)
{
    add_event(trace, find_track(trace, ROWS, "cuts"), what, (nv_stretch){at_ps, at_ps}, NULL);
}

void nv_trace_add(nv_trace *trace, const char *title, const nv_row *row)
{
    uint32_t slices = NV_MIN(row->slices.count, room(MAX_SLICES, trace->row_count));
    uint32_t links = NV_MIN(row->links.count, room(MAX_LINKS, trace->row_count));
    uint32_t entries = NV_MIN(row->log.count, room(MAX_LOG_ENTRIES, trace->row_count));
    add_event(trace, find_track(trace, ROWS, "rows"), title, (nv_stretch){0, row->time_ps}, NULL);
    add_ranks(trace, row, slices);
    add_links(trace, row, links);
    add_actors(trace, row, entries);

    size_t uncut_length = trace->events.length;
    if (slices < row->slices.count)
        mark_cut(trace, row->slices.items[slices].end_ps, "cut: later steps of the ranks are left out");
    if (links < row->links.count)
        mark_cut(trace, 0, "cut: only the busiest links are shown");
    if (entries < row->log.count || row->log_dropped > 0)
        mark_cut(trace, entries > 0 ? NV_MAX(row->log.items[entries - 1].at_ps, 0) : 0,
                 "cut: later changes of state are left out");
    trace->cut_rows += trace->events.length > uncut_length;
    /* Rows are separated by a gap of a tenth of the row's length. */
    trace->origin_ns += row->time_ps / NV_NS + row->time_ps / NV_NS / 10 + 1;
}

void nv_trace_json(const nv_trace *trace, nv_text *json, nv_strings *warnings)
{
    nv_text_add(json,
                "{\"displayTimeUnit\":\"ns\",\n\"otherData\":{\"format\":\"nvsim-trace\",\"version\":1,"
                "\"cut_rows\":%u,\"topology\":",
                trace->cut_rows);
    nv_add_json_string(json, trace->topology->name);
    nv_text_add(json, "},\n\"traceEvents\":[%s\n]}\n",
                trace->events.length > 0 ? trace->events.chars + 1 : "");
    if (trace->cut_rows > 0)
        NV_PUSH(*warnings,
                nv_format("the trace was cut short in %u of %u rows, as its track \"cuts\" shows; trace "
                          "fewer or smaller sizes to see more of each",
                          trace->cut_rows, trace->row_count));
}
