/* Draws bar charts and waterfalls. */
#include "report/chart/svg.h"

#include <math.h>

enum {
    PITCH = 23,
    THICKNESS = 15,
    MAX_NAME_WIDTH = 310,
    RIGHT = NV_SVG_HALF - 70, /* leaves room for the longest bar's value */
};

typedef struct {
    double from, to;
    bool is_change;
} extent;

static extent *lay_end_to_end(const nv_bar_chart *chart, bool waterfall)
{
    extent *extents = NV_NEW(extent, chart->count);
    for (uint32_t i = 0; i < chart->count; i++) {
        extents[i].is_change = waterfall && i > 0 && i + 1 < chart->count;
        extents[i].from = extents[i].is_change ? extents[i - 1].to : 0;
        extents[i].to = extents[i].from + (isfinite(chart->bars[i].value) ? chart->bars[i].value : 0);
    }
    return extents;
}

static void draw_bar(const nv_bar_chart *chart, uint32_t index, extent extent, const nv_ruler *ruler,
                     nv_text *svg)
{
    const nv_bar *bar = &chart->bars[index];
    double top = NV_SVG_TOP + (double)index * PITCH;
    double middle = top + PITCH / 2.0;
    double left = nv_ruler_place(ruler, fmin(extent.from, extent.to));
    double right = nv_ruler_place(ruler, fmax(extent.from, extent.to));
    const char *sign = extent.is_change && bar->value > 0 ? "+" : "";
    const char *ink = bar->value == 0 ? NV_SVG_MUTED : NV_SVG_INK;
    const char *colour = nv_svg_colour(0);
    if (extent.is_change)
        colour = bar->value > 0 ? NV_SVG_GOOD : NV_SVG_BAD;

    char *tip = nv_format("%s: %s%s%s%s", bar->name, sign, nv_svg_number(bar->value, chart->unit).text,
                          bar->note ? "\n" : "", bar->note ? bar->note : "");
    char *value =
        nv_format("%s%s", sign, isfinite(bar->value) ? nv_svg_number(bar->value, NULL).text : "none");
    nv_text_add(svg, "<g class=\"bar\">");
    nv_svg_tip(svg, tip);
    nv_text_add(svg, "<path d=\"M0 %.1fh%dv%dH0z\" fill=\"none\" pointer-events=\"all\"/>\n", top,
                NV_SVG_HALF, PITCH);
    nv_svg_text(svg, ruler->from - 8, middle, "end", ink, MAX_NAME_WIDTH, bar->name);
    if (extent.from != extent.to)
        nv_svg_box(svg, left, middle - THICKNESS / 2.0, fmax(right - left, 1), THICKNESS, colour, NULL);
    nv_svg_text(svg, right + 6, middle, "start", ink, INFINITY, value);
    nv_text_add(svg, "</g>\n");
    free(tip);
    free(value);
}

static void draw(const nv_bar_chart *chart, bool waterfall, nv_text *svg)
{
    nv_axis axis = {.label = chart->unit};
    nv_ruler ruler = nv_ruler_start(&axis);
    extent *extents = lay_end_to_end(chart, waterfall);
    double name_width = 0;
    for (uint32_t i = 0; i < chart->count; i++) {
        nv_ruler_include(&ruler, extents[i].to);
        name_width = fmax(name_width, nv_svg_text_width(chart->bars[i].name));
    }
    nv_ruler_finish(&ruler, NV_SVG_MARGIN + fmin(name_width, MAX_NAME_WIDTH) + 8, RIGHT, false);

    double bottom = NV_SVG_TOP + (double)chart->count * PITCH + 4;
    nv_svg_begin(svg, waterfall ? "waterfall" : "bars", chart->title, NV_SVG_HALF, bottom + 50);
    nv_ruler_draw_across(&ruler, NV_SVG_TOP, bottom, svg);
    for (uint32_t i = 0; i < chart->count; i++) {
        if (waterfall && i + 1 < chart->count) {
            double x = nv_ruler_place(&ruler, extents[i].to);
            double middle = NV_SVG_TOP + (i + 0.5) * PITCH;
            nv_svg_line(svg, x, middle, x, middle + PITCH, "#9aa5b1");
        }
        draw_bar(chart, i, extents[i], &ruler, svg);
    }
    nv_svg_end(svg);
    free(extents);
}

void nv_draw_bars(const nv_bar_chart *chart, nv_text *svg)
{
    draw(chart, false, svg);
}

void nv_draw_waterfall(const nv_bar_chart *chart, nv_text *svg)
{
    draw(chart, true, svg);
}
