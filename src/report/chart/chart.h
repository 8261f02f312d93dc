/* Charts, drawn as SVG. Each is complete in itself, to save as a file or to put in a page (page.h), where it
 * gains hover values. Every string is plain text and is escaped here; one that is optional may be NULL. */
#ifndef NV_REPORT_CHART_CHART_H
#define NV_REPORT_CHART_CHART_H

#include "base/text/text.h"

typedef enum {
    NV_SCALE_LINEAR, /* from zero */
    NV_SCALE_TIGHT,  /* linear, over the data's own range */
    NV_SCALE_LOG,
    NV_SCALE_BYTES, /* logarithmic, labelled 1 KiB, 1 MiB, ... */
} nv_scale;

typedef struct {
    const char *label; /* "Bus bandwidth" */
    const char *unit;  /* "GB/s"; optional */
    nv_scale scale;
    const char *const *names; /* optional, for x: the labels of the positions 0, 1, 2, ... */
    uint32_t name_count;
} nv_axis;

typedef struct {
    double x, y;      /* a value that the scale cannot show, such as NAN, leaves a gap */
    double spread;    /* half the height of an error bar, or 0 */
    const char *note; /* shown on hover; optional */
    uint32_t choice;  /* if not 0, a click picks this option (from 1) of the page's chooser */
    double low, high; /* the edges of a band around the line, if `high` is above 0 */
} nv_point;

/* Puts points in the order of x, and of y where x is equal. */
void nv_sort_points(nv_point *points, uint32_t count);

typedef enum {
    NV_STROKE_SOLID,
    NV_STROKE_DASHED,
    NV_STROKE_NONE, /* marks alone, as for measurements */
} nv_stroke;

typedef struct {
    const char *name;
    const nv_point *points; /* in order of x */
    uint32_t count;
    nv_stroke stroke;
    uint32_t colour; /* from 1, to share a colour between series; 0 for one by position */
} nv_series;

/* A labelled horizontal line, such as a ceiling. */
typedef struct {
    const char *name;
    double y;
} nv_level;

typedef struct {
    const char *title;
    nv_axis x, y;
    const nv_series *series;
    uint32_t series_count;
    const nv_level *levels;
    uint32_t level_count;
} nv_line_chart;

void nv_draw_lines(const nv_line_chart *chart, nv_text *svg);

typedef struct {
    const char *name;
    double value;
    const char *note; /* optional */
} nv_bar;

typedef struct {
    const char *title;
    const char *unit;
    const nv_bar *bars;
    uint32_t count;
} nv_bar_chart;

/* Horizontal bars from zero. */
void nv_draw_bars(const nv_bar_chart *chart, nv_text *svg);

/* The first and last bars are totals, and those between are the signed changes that lead from one to the
 * other. Gains are drawn as good and losses as bad. */
void nv_draw_waterfall(const nv_bar_chart *chart, nv_text *svg);

typedef struct {
    const char *track; /* the line that it is drawn on */
    const char *name;  /* spans of one name share a colour and an entry in the legend */
    double start, end; /* equal for an instant */
    const char *note;  /* optional */
} nv_chart_span;

typedef struct {
    const char *title;
    const char *unit; /* of time */
    double end;       /* of the axis, which starts at 0 */
    const nv_chart_span *spans;
    uint32_t count;
} nv_timeline_chart;

/* Tracks come in order of first use. Beyond 40 tracks or 4,000 spans it says how many it left out. */
void nv_draw_timeline(const nv_timeline_chart *chart, nv_text *svg);

#endif
