/* Draws line charts, with marks, error bars, bands, levels and a legend. */
#include "report/chart/svg.h"

#include <math.h>

enum {
    LEFT = 74,
    RIGHT = NV_SVG_HALF - 26,
    PLOT_HEIGHT = 250,
    LABEL_HEIGHT = 10,
    MARK_RADIUS = 3,
    MAX_LEGEND_ENTRIES = 24,
    MAX_MARKED_POINTS = 80, /* beyond it, a line's marks would merge, and show only on hover */
};

typedef struct {
    const nv_line_chart *chart;
    nv_ruler x, y;
    nv_text *svg;
} plot;

static int compare_points(const void *left, const void *right)
{
    const nv_point *a = left, *b = right;
    return NV_ORDER_BY(NV_COMPARE(a->x, b->x), NV_COMPARE(a->y, b->y));
}

void nv_sort_points(nv_point *points, uint32_t count)
{
    if (count > 1)
        qsort(points, count, sizeof *points, compare_points);
}

static uint32_t colour_index(const nv_line_chart *chart, uint32_t index)
{
    return chart->series[index].colour > 0 ? chart->series[index].colour - 1 : index;
}

/* Shapes differ as well as colours, for print in grey and for when the colours repeat. */
static void open_mark(const nv_line_chart *chart, uint32_t index, double x, double y, nv_text *svg)
{
    static const char *const shapes[] = {"m-2.8 0a2.8 2.8 0 1 0 5.6 0a2.8 2.8 0 1 0-5.6 0",
                                         "m-2.5-2.5h5v5h-5z", "m0-3.4l3.2 5.6h-6.4z",
                                         "m0-3.5l3.5 3.5l-3.5 3.5l-3.5-3.5z", "m0 3.4l3.2-5.6h-6.4z"};
    nv_text_add(svg, "<path d=\"M%.1f %.1f%s\"", x, y, shapes[colour_index(chart, index) % NV_COUNT(shapes)]);
}

static void open_series(const nv_line_chart *chart, uint32_t index, nv_text *svg)
{
    const char *colour = nv_svg_colour(colour_index(chart, index));
    bool hollow = chart->series[index].stroke != NV_STROKE_SOLID;
    nv_text_add(svg, "<g stroke=\"%s\" fill=\"%s\" stroke-width=\"%s\">\n", colour, hollow ? "#fff" : colour,
                hollow ? "1.3" : "0.6");
}

/* Ends a <path> element whose "d" attribute has just been written. */
static void close_stroke(nv_stroke stroke, nv_text *svg)
{
    nv_text_add(svg, "\" fill=\"none\" stroke-width=\"%s\" stroke-linejoin=\"round\"%s/>\n",
                stroke == NV_STROKE_NONE ? "0" : "1.8",
                stroke == NV_STROKE_DASHED ? " stroke-dasharray=\"5 3\"" : "");
}

/* Returns the y just below the legend. */
static double draw_legend(const nv_line_chart *chart, nv_text *svg)
{
    nv_legend_cursor cursor = {.left = LEFT, .right = RIGHT, .x = LEFT, .y = NV_SVG_TOP + 4};
    for (uint32_t i = 0; i < NV_MIN(chart->series_count, (uint32_t)MAX_LEGEND_ENTRIES); i++) {
        const nv_series *series = &chart->series[i];
        if (!series->name)
            continue;
        double x = nv_legend_place(&cursor, 28 + nv_svg_text_width(series->name));
        open_series(chart, i, svg);
        nv_text_add(svg, "<path d=\"M%.1f %.1fh22", x, cursor.y);
        close_stroke(series->stroke, svg);
        open_mark(chart, i, x + 11, cursor.y, svg);
        nv_text_add(svg, "/></g>\n");
        nv_svg_text(svg, x + 28, cursor.y, "start", NV_SVG_INK, RIGHT - LEFT - 28, series->name);
    }
    if (chart->series_count > MAX_LEGEND_ENTRIES) {
        char *more = nv_format("and %u more", chart->series_count - MAX_LEGEND_ENTRIES);
        double x = nv_legend_place(&cursor, nv_svg_text_width(more));
        nv_svg_text(svg, x, cursor.y, "start", NV_SVG_MUTED, INFINITY, more);
        free(more);
    }
    return cursor.y + 22;
}

static bool is_shown(const plot *plot, const nv_point *point)
{
    return nv_ruler_can_show(&plot->x, point->x) && nv_ruler_can_show(&plot->y, point->y);
}

static bool has_band(const plot *plot, const nv_point *point)
{
    return is_shown(plot, point) && point->high > 0 && nv_ruler_can_show(&plot->y, point->low) &&
           nv_ruler_can_show(&plot->y, point->high);
}

static void measure(plot *plot)
{
    const nv_line_chart *chart = plot->chart;
    for (uint32_t i = 0; i < chart->series_count; i++)
        for (uint32_t j = 0; j < chart->series[i].count; j++) {
            const nv_point *point = &chart->series[i].points[j];
            if (!is_shown(plot, point))
                continue;
            nv_ruler_include(&plot->x, point->x);
            nv_ruler_include(&plot->y, point->y);
            nv_ruler_include(&plot->y, point->y - point->spread);
            nv_ruler_include(&plot->y, point->y + point->spread);
            if (has_band(plot, point)) {
                nv_ruler_include(&plot->y, point->low);
                nv_ruler_include(&plot->y, point->high);
            }
        }
    for (uint32_t i = 0; i < chart->level_count; i++) {
        nv_ruler_include(&plot->y, chart->levels[i].y);
        nv_ruler_include(&plot->y, chart->levels[i].y * 1.06); /* room for its label */
    }
}

/* Whether a line, a mark or an error bar of the series enters the label whose left middle is at `x`, `y`. */
static bool crosses_label(const plot *plot, const nv_series *series, double x, double y, double width)
{
    for (uint32_t i = 0; i < series->count; i++) {
        const nv_point *to = &series->points[i];
        bool is_joined = i > 0 && is_shown(plot, to - 1) && series->stroke != NV_STROKE_NONE;
        const nv_point *from = is_joined ? to - 1 : to;
        double x1 = nv_ruler_place(&plot->x, from->x), x2 = nv_ruler_place(&plot->x, to->x);
        double left = fmax(x1, x - MARK_RADIUS), right = fmin(x2, x + width + MARK_RADIUS);
        if (!is_shown(plot, to) || left > right)
            continue;
        double y1 = nv_ruler_place(&plot->y, from->y), y2 = nv_ruler_place(&plot->y, to->y);
        double slope = x2 > x1 ? (y2 - y1) / (x2 - x1) : 0;
        double y_left = y1 + slope * (left - x1), y_right = y1 + slope * (right - x1);
        double reach = LABEL_HEIGHT / 2.0 + MARK_RADIUS + y2 - nv_ruler_place(&plot->y, to->y + to->spread);
        if (fmin(y_left, y_right) < y + reach && fmax(y_left, y_right) > y - reach)
            return true;
    }
    return false;
}

static bool label_is_clear(const plot *plot, double x, double y, double width)
{
    const nv_line_chart *chart = plot->chart;
    bool is_clear = true;
    for (uint32_t i = 0; i < chart->level_count; i++)
        is_clear &= fabs(nv_ruler_place(&plot->y, chart->levels[i].y) - y) > LABEL_HEIGHT / 2.0 + 1;
    for (uint32_t i = 0; is_clear && i < chart->series_count; i++)
        is_clear = !crosses_label(plot, &chart->series[i], x, y, width);
    return is_clear;
}

/* The label takes the leftmost clear place above its level, and is left out if there is none. */
static void label_level(const plot *plot, const char *name, double level_y)
{
    double width = nv_svg_text_width(name), y = level_y - LABEL_HEIGHT / 2.0 - MARK_RADIUS;
    for (int x = LEFT + 6; x + width <= RIGHT; x += 10) {
        if (label_is_clear(plot, x, y, width)) {
            nv_svg_text(plot->svg, x, y, "start", NV_SVG_MUTED, INFINITY, name);
            return;
        }
    }
}

static void draw_levels(const plot *plot)
{
    const nv_line_chart *chart = plot->chart;
    for (uint32_t i = 0; i < chart->level_count; i++) {
        const nv_level *level = &chart->levels[i];
        if (!nv_ruler_can_show(&plot->y, level->y))
            continue;
        double y = nv_ruler_place(&plot->y, level->y);
        nv_text_add(plot->svg,
                    "<path class=\"level\" d=\"M%d %.1fH%d\" stroke=\"%s\" stroke-dasharray=\"6 4\"/>\n",
                    LEFT, y, RIGHT, NV_SVG_MUTED);
        if (level->name)
            label_level(plot, level->name, y);
    }
}

static void describe(const plot *plot, const nv_series *series, const nv_point *point, nv_text *tip)
{
    if (series->name)
        nv_text_add(tip, "%s, ", series->name);
    nv_ruler_label(&plot->x, point->x, plot->chart->x.unit, tip);
    nv_text_add(tip, ": ");
    nv_ruler_label(&plot->y, point->y, plot->chart->y.unit, tip);
    if (point->spread > 0)
        nv_text_add(tip, " ± %s", nv_svg_number(point->spread, NULL).text);
    if (point->note)
        nv_text_add(tip, "\n%s", point->note);
}

static void draw_point(const plot *plot, uint32_t index, const nv_point *point)
{
    const nv_series *series = &plot->chart->series[index];
    double x = nv_ruler_place(&plot->x, point->x);
    if (point->spread > 0)
        nv_text_add(plot->svg,
                    "<path d=\"M%.1f %.1fh6m-3 0V%.1fm-3 0h6\" fill=\"none\" stroke-width=\"1\"/>\n", x - 3,
                    nv_ruler_place(&plot->y, point->y - point->spread),
                    nv_ruler_place(&plot->y, point->y + point->spread));
    open_mark(plot->chart, index, x, nv_ruler_place(&plot->y, point->y), plot->svg);
    if (point->choice > 0)
        nv_text_add(plot->svg, " data-choice=\"%u\"", point->choice - 1);
    bool hidden = series->count > MAX_MARKED_POINTS && series->stroke != NV_STROKE_NONE;
    nv_text_add(plot->svg, " class=\"point\"%s>", hidden ? " opacity=\"0\"" : "");
    nv_text tip = {0};
    describe(plot, series, point, &tip);
    nv_svg_tip(plot->svg, nv_text_get(&tip));
    nv_text_free(&tip);
    nv_text_add(plot->svg, "</path>\n");
}

/* Along the upper edge, and back along the lower. */
static void draw_band(const plot *plot, uint32_t index)
{
    const nv_series *series = &plot->chart->series[index];
    nv_text corners = {0};
    for (uint32_t turn = 0; turn < 2 * series->count; turn++) {
        bool is_upper = turn < series->count;
        const nv_point *point = &series->points[is_upper ? turn : 2 * series->count - 1 - turn];
        if (has_band(plot, point))
            nv_text_add(&corners, "%.1f,%.1f ", nv_ruler_place(&plot->x, point->x),
                        nv_ruler_place(&plot->y, is_upper ? point->high : point->low));
    }
    if (corners.length > 0)
        nv_text_add(plot->svg, "<polygon class=\"band\" points=\"%s\" fill=\"%s\" fill-opacity=\"0.14\"/>\n",
                    corners.chars, nv_svg_colour(colour_index(plot->chart, index)));
    nv_text_free(&corners);
}

static void draw_series(const plot *plot, uint32_t index)
{
    const nv_series *series = &plot->chart->series[index];
    open_series(plot->chart, index, plot->svg);
    nv_text_add(plot->svg, "<path d=\"");
    for (uint32_t i = 0; i < series->count; i++) {
        const nv_point *point = &series->points[i];
        if (is_shown(plot, point))
            nv_text_add(plot->svg, "%c%.1f %.1f", i > 0 && is_shown(plot, point - 1) ? 'L' : 'M',
                        nv_ruler_place(&plot->x, point->x), nv_ruler_place(&plot->y, point->y));
    }
    close_stroke(series->stroke, plot->svg);
    for (uint32_t i = 0; i < series->count; i++)
        if (is_shown(plot, &series->points[i]))
            draw_point(plot, index, &series->points[i]);
    nv_text_add(plot->svg, "</g>\n");
}

void nv_draw_lines(const nv_line_chart *chart, nv_text *svg)
{
    nv_text legend = {0};
    double top = draw_legend(chart, &legend);
    double bottom = top + PLOT_HEIGHT;
    plot plot = {chart, nv_ruler_start(&chart->x), nv_ruler_start(&chart->y), svg};
    measure(&plot);
    nv_ruler_finish(&plot.x, LEFT, RIGHT, false);
    nv_ruler_finish(&plot.y, bottom, top, true);

    nv_svg_begin(svg, "lines", chart->title, NV_SVG_HALF, bottom + 50);
    nv_text_add(svg, "%s", nv_text_get(&legend));
    nv_text_free(&legend);
    nv_ruler_draw_upright(&plot.y, LEFT, RIGHT, svg);
    nv_ruler_draw_across(&plot.x, top, bottom, svg);
    for (uint32_t i = 0; i < chart->series_count; i++)
        draw_band(&plot, i);
    draw_levels(&plot);
    for (uint32_t i = 0; i < chart->series_count; i++)
        draw_series(&plot, i);
    nv_svg_end(svg);
}
