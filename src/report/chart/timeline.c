/* Draws spans of time on tracks. */
#include "report/chart/svg.h"

#include <math.h>
#include <string.h>

enum {
    PITCH = 20,
    THICKNESS = 15,
    MAX_TRACKS = 40,
    MAX_NAMES = 32,
    MAX_SPANS = 4000,
    MAX_TRACK_WIDTH = 280,
    RIGHT = NV_SVG_FULL - 30,
};

typedef NV_ARRAY(const char *) names;

typedef struct {
    const nv_timeline_chart *chart;
    names tracks, names;
    nv_ruler ruler;
    double top;
} timeline;

/* The place of `name`, which is added if there is room; otherwise `limit`. */
static uint32_t place_of(names *list, const char *name, uint32_t limit)
{
    uint32_t place = 0;
    while (place < list->count && strcmp(list->items[place], name) != 0)
        place++;
    if (place == list->count && place < limit)
        NV_PUSH(*list, name);
    return place;
}

/* Returns the y just below the legend. */
static double draw_legend(const timeline *timeline, nv_text *svg)
{
    nv_legend_cursor cursor = {
        .left = timeline->ruler.from, .right = RIGHT, .x = timeline->ruler.from, .y = NV_SVG_TOP + 4};
    for (uint32_t i = 0; i < timeline->names.count; i++) {
        const char *name = timeline->names.items[i];
        double x = nv_legend_place(&cursor, 17 + fmin(nv_svg_text_width(name), MAX_TRACK_WIDTH));
        nv_svg_box(svg, x, cursor.y - 6, 12, 12, nv_svg_colour(i), NULL);
        nv_svg_text(svg, x + 17, cursor.y, "start", NV_SVG_INK, MAX_TRACK_WIDTH, name);
    }
    return cursor.y + 16;
}

static void draw_span(timeline *timeline, const nv_chart_span *span, uint32_t track, nv_text *svg)
{
    const char *colour = nv_svg_colour(place_of(&timeline->names, span->name, MAX_NAMES));
    double middle = timeline->top + (track + 0.5) * PITCH;
    double left = nv_ruler_place(&timeline->ruler, span->start);
    nv_text tip = {0};
    nv_text_add(&tip, "%s: %s at %s", span->track, span->name,
                nv_svg_number(span->start, timeline->chart->unit).text);
    if (span->end > span->start)
        nv_text_add(&tip, " for %s", nv_svg_number(span->end - span->start, timeline->chart->unit).text);
    if (span->note)
        nv_text_add(&tip, "\n%s", span->note);

    if (span->end > span->start) {
        double width = fmax(nv_ruler_place(&timeline->ruler, span->end) - left, 0.8);
        nv_svg_box(svg, left, middle - THICKNESS / 2.0, width, THICKNESS, colour, nv_text_get(&tip));
        if (width > nv_svg_text_width(span->name) + 20) {
            nv_text_add(svg, "<g font-size=\"11\" pointer-events=\"none\">");
            nv_svg_text(svg, left + 10, middle, "start", "#fff", INFINITY, span->name);
            nv_text_add(svg, "</g>");
        }
    } else {
        nv_text_add(svg, "<path d=\"M%.1f %.1fm0-8l6 8l-6 8l-6-8z\" fill=\"%s\" stroke=\"#fff\">", left,
                    middle, colour);
        nv_svg_tip(svg, nv_text_get(&tip));
        nv_text_add(svg, "</path>\n");
    }
    nv_text_free(&tip);
}

/* Instants go last, so that no span covers them. Returns how many were drawn. */
static uint32_t draw_spans(timeline *timeline, uint32_t count, nv_text *svg)
{
    uint32_t drawn = 0;
    for (int instants = 0; instants < 2; instants++)
        for (uint32_t i = 0; i < count; i++) {
            const nv_chart_span *span = &timeline->chart->spans[i];
            uint32_t track = place_of(&timeline->tracks, span->track, MAX_TRACKS);
            if (track < MAX_TRACKS && (span->end > span->start) != instants) {
                draw_span(timeline, span, track, svg);
                drawn++;
            }
        }
    return drawn;
}

void nv_draw_timeline(const nv_timeline_chart *chart, nv_text *svg)
{
    nv_axis axis = {.label = "Time", .unit = chart->unit};
    timeline timeline = {.chart = chart, .ruler = nv_ruler_start(&axis)};
    uint32_t count = NV_MIN(chart->count, (uint32_t)MAX_SPANS);
    double track_width = 0;
    for (uint32_t i = 0; i < count; i++)
        if (place_of(&timeline.tracks, chart->spans[i].track, MAX_TRACKS) < MAX_TRACKS) {
            place_of(&timeline.names, chart->spans[i].name, MAX_NAMES);
            track_width = fmax(track_width, nv_svg_text_width(chart->spans[i].track));
        }
    nv_ruler_include(&timeline.ruler, chart->end);
    nv_ruler_finish(&timeline.ruler, NV_SVG_MARGIN + fmin(track_width, MAX_TRACK_WIDTH) + 12, RIGHT, false);

    nv_text legend = {0};
    timeline.top = draw_legend(&timeline, &legend);
    double bottom = timeline.top + (double)timeline.tracks.count * PITCH + 4;
    nv_svg_begin(svg, "timeline", chart->title, NV_SVG_FULL, bottom + 50);
    nv_text_add(svg, "%s", nv_text_get(&legend));
    nv_ruler_draw_across(&timeline.ruler, timeline.top, bottom, svg);
    for (uint32_t i = 0; i < timeline.tracks.count; i++) {
        double middle = timeline.top + (i + 0.5) * PITCH;
        nv_svg_line(svg, timeline.ruler.from, middle, RIGHT, middle, NV_SVG_GRID);
        nv_svg_text(svg, timeline.ruler.from - 12, middle, "end", NV_SVG_INK, MAX_TRACK_WIDTH,
                    timeline.tracks.items[i]);
    }
    uint32_t drawn = draw_spans(&timeline, count, svg);
    if (drawn < chart->count) {
        char *note = nv_format("%u of %u events left out", chart->count - drawn, chart->count);
        nv_svg_text(svg, RIGHT, bottom + 34, "end", NV_SVG_MUTED, INFINITY, note);
        free(note);
    }
    nv_svg_end(svg);
    nv_text_free(&legend);
    free((void *)timeline.tracks.items);
    free((void *)timeline.names.items);
}
