/* Writes spans as complete events of one process, with a thread for each track. */
#include "report/spans_trace.h"

#include "base/intern.h"
#include "report/escape.h"

#include <math.h>
#include <string.h>

static void add_name(nv_text *json, const char *what, uint32_t thread, const char *name)
{
    nv_text_add(json, "{\"ph\":\"M\",\"name\":\"%s\",\"pid\":1,\"tid\":%u,\"args\":{\"name\":", what, thread);
    nv_add_json_string(json, name);
    nv_text_add(json, "}}");
}

/* Viewers keep whole nanoseconds. Rounding both ends here stops neighbours from overlapping there. */
static void add_span(nv_text *json, const nv_chart_span *span, uint32_t thread)
{
    double start_ns = round(span->start * 1e6), end_ns = round(span->end * 1e6);
    nv_text_add(json, ",\n{\"ph\":\"X\",\"pid\":1,\"tid\":%u,\"ts\":%.3f,\"dur\":%.3f,\"name\":", thread,
                start_ns / 1000, (end_ns - start_ns) / 1000);
    nv_add_json_string(json, span->name);
    if (span->note) {
        nv_text_add(json, ",\"args\":{\"note\":");
        nv_add_json_string(json, span->note);
    }
    nv_text_add(json, span->note ? "}}" : "}");
}

void nv_write_spans_trace(const nv_timeline_chart *chart, uint32_t left_out, nv_text *json)
{
    nv_text_add(json,
                "{\"displayTimeUnit\":\"ns\",\n\"otherData\":{\"format\":\"nvsim-trace\",\"version\":1,"
                "\"spans_left_out\":%u},\n\"traceEvents\":[\n",
                left_out);
    add_name(json, "process_name", 1, chart->title);
    nv_interner tracks = {0};
    for (uint32_t i = 0; i < chart->count; i++) {
        const nv_chart_span *span = &chart->spans[i];
        /* Perfetto takes thread 1 for the main thread of process 1. */
        uint32_t known = tracks.ends.count, thread = 2 + nv_intern(&tracks, span->track, strlen(span->track));
        if (tracks.ends.count > known) {
            nv_text_add(json, ",\n");
            add_name(json, "thread_name", thread, span->track);
        }
        add_span(json, span, thread);
    }
    nv_text_add(json, "\n]}\n");
    nv_interner_free(&tracks);
}
