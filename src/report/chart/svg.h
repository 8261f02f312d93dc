/* What the charts and the diagram share: an SVG's frame, text, colours, legend and axes. Lengths are pixels.
 * An element's <title> is its hover text, both in a browser's own view of the file and in a page. */
#ifndef NV_REPORT_CHART_SVG_H
#define NV_REPORT_CHART_SVG_H

#include "base/units.h"
#include "report/chart/chart.h"

#define NV_SVG_INK "#1f2933"
#define NV_SVG_MUTED "#5f6b7a"
#define NV_SVG_GRID "#e4e7eb"
#define NV_SVG_GOOD "#009e73"
#define NV_SVG_BAD "#d55e00"

enum {
    NV_SVG_HALF = 560, /* the widths of two charts abreast, and of one */
    NV_SVG_FULL = 1140,
    NV_SVG_MARGIN = 14,
    NV_SVG_TOP = 38, /* below the title */
    NV_SVG_MAX_TICKS = 24,
};

/* Opens the <svg> element and draws its title. Close it with nv_svg_end. */
void nv_svg_begin(nv_text *svg, const char *kind, const char *title, double width, double height);
void nv_svg_end(nv_text *svg);

/* An estimate, for the 12-pixel type that is used throughout. */
double nv_svg_text_width(const char *text);

/* `anchor` is "start", "middle" or "end", and `y` is the middle of the letters. Text wider than `room` is cut
 * short. */
void nv_svg_text(nv_text *svg, double x, double y, const char *anchor, const char *colour, double room,
                 const char *text);
void nv_svg_line(nv_text *svg, double x1, double y1, double x2, double y2, const char *colour);
/* `tip` may be NULL. */
void nv_svg_box(nv_text *svg, double x, double y, double width, double height, const char *colour,
                const char *tip);
void nv_svg_tip(nv_text *svg, const char *tip);

/* A palette that colour-blind readers can tell apart. It repeats. */
const char *nv_svg_colour(uint32_t index);

/* About four digits, and never an exponent for everyday sizes. `unit` may be NULL. */
nv_shown nv_svg_number(double value, const char *unit);

/* Places legend entries from left to right, wrapping at `right`. Start it with x at `left`. */
typedef struct {
    double left, right;
    double x, y;
} nv_legend_cursor;

/* Returns the x of the next entry; cursor->y is then its line. */
double nv_legend_place(nv_legend_cursor *cursor, double width);

/* Maps an axis's values to pixels. Start it, include every value, finish it, and only then place or draw. */
typedef struct {
    const nv_axis *axis;
    double low, high; /* values; `low` is above `high` until one is included */
    double from, to;  /* where they are drawn */
    double ticks[NV_SVG_MAX_TICKS];
    uint32_t tick_count;
} nv_ruler;

nv_ruler nv_ruler_start(const nv_axis *axis);
bool nv_ruler_can_show(const nv_ruler *ruler, double value);
/* Ignores a value that it cannot show. */
void nv_ruler_include(nv_ruler *ruler, double value);
/* Chooses the ticks. `round_out` widens the range to end on them. */
void nv_ruler_finish(nv_ruler *ruler, double from, double to, bool round_out);
/* Never outside the ruler. */
double nv_ruler_place(const nv_ruler *ruler, double value);
/* Adds a value as the axis writes it, unescaped. */
void nv_ruler_label(const nv_ruler *ruler, double value, const char *unit, nv_text *label);
/* Grid lines from `top` to `bottom`, and below them the ticks' labels and the axis's name. */
void nv_ruler_draw_across(const nv_ruler *ruler, double top, double bottom, nv_text *svg);
/* For a vertical axis: grid lines from `left` to `right`, and left of them the ticks' labels. */
void nv_ruler_draw_upright(const nv_ruler *ruler, double left, double right, nv_text *svg);

#endif
