/* Chooses an axis's range and ticks, and draws its grid and labels. */
#include "report/chart/svg.h"

#include <math.h>

/* Outside this range, differences and ratios of two values could overflow. */
#define LARGEST 1e100
#define SMALLEST 1e-100

#define LEAST_TICK_PITCH 31

static bool is_logarithmic(const nv_ruler *ruler)
{
    return !ruler->axis->names &&
           (ruler->axis->scale == NV_SCALE_LOG || ruler->axis->scale == NV_SCALE_BYTES);
}

nv_ruler nv_ruler_start(const nv_axis *axis)
{
    return (nv_ruler){.axis = axis, .low = INFINITY, .high = -INFINITY};
}

bool nv_ruler_can_show(const nv_ruler *ruler, double value)
{
    return fabs(value) < LARGEST && (!is_logarithmic(ruler) || value > SMALLEST);
}

void nv_ruler_include(nv_ruler *ruler, double value)
{
    if (nv_ruler_can_show(ruler, value)) {
        ruler->low = fmin(ruler->low, value);
        ruler->high = fmax(ruler->high, value);
    }
}

static void add_tick(nv_ruler *ruler, double value)
{
    double slack = 1e-9 * (is_logarithmic(ruler) ? value : ruler->high - ruler->low);
    if (value >= ruler->low - slack && value <= ruler->high + slack && ruler->tick_count < NV_SVG_MAX_TICKS)
        ruler->ticks[ruler->tick_count++] = value;
}

/* The least of 1, 2, 5, 10, 20, ... that is at least `step`. */
static double round_step(double step)
{
    double decade = pow(10, floor(log10(step)));
    double digit = step / decade;
    if (digit <= 2)
        return decade * ceil(digit);
    return decade * (digit <= 5 ? 5 : 10);
}

static void tick_names(nv_ruler *ruler)
{
    uint32_t count = ruler->axis->name_count;
    ruler->low = -0.5;
    ruler->high = NV_MAX(count, 1U) - 0.5;
    for (uint32_t i = 0; i < count; i += (count + 11) / 12)
        add_tick(ruler, i);
}

static void tick_evenly(nv_ruler *ruler, bool round_out)
{
    if (ruler->axis->scale == NV_SCALE_LINEAR) {
        ruler->low = fmin(ruler->low, 0);
        ruler->high = fmax(ruler->high, 0);
    }
    /* Labels have four digits, so a narrower range would repeat them. */
    double least = 0.01 * fmax(fabs(ruler->low), fabs(ruler->high));
    if (least < SMALLEST) {
        ruler->high = 1;
    } else if (ruler->high - ruler->low < least) {
        ruler->low -= least / 2;
        ruler->high += least / 2;
    }
    double most_steps = fmin(fabs(ruler->to - ruler->from) / LEAST_TICK_PITCH, 8);
    double step = round_step((ruler->high - ruler->low) / most_steps);
    double first = floor(ruler->low / step);
    if (round_out) {
        ruler->low = first * step;
        ruler->high = ceil(ruler->high / step) * step;
    }
    for (int i = 0; i < NV_SVG_MAX_TICKS; i++)
        add_tick(ruler, (first + i) * step);
}

static void tick_powers(nv_ruler *ruler, double base, bool round_out)
{
    if (ruler->high < ruler->low * 2) {
        ruler->low /= 2;
        ruler->high *= 2;
    }
    double first = floor(log2(ruler->low) / log2(base) + 1e-9);
    double last = ceil(log2(ruler->high) / log2(base) - 1e-9);
    if (round_out) {
        ruler->low = pow(base, first);
        ruler->high = pow(base, last);
    }
    double stride = round_step(fmax(1, (last - first) / 8));
    first = floor(first / stride) * stride;
    bool between = base == 10 && ruler->high < 300 * ruler->low;
    for (int i = 0; i < NV_SVG_MAX_TICKS; i++) {
        double power = pow(base, first + i * stride);
        add_tick(ruler, power);
        if (between) {
            add_tick(ruler, 2 * power);
            add_tick(ruler, 5 * power);
        }
    }
}

void nv_ruler_finish(nv_ruler *ruler, double from, double to, bool round_out)
{
    ruler->from = from;
    ruler->to = to;
    if (ruler->low > ruler->high)
        ruler->low = ruler->high = is_logarithmic(ruler) ? 2 : 0;
    if (ruler->axis->names)
        tick_names(ruler);
    else if (is_logarithmic(ruler))
        tick_powers(ruler, ruler->axis->scale == NV_SCALE_BYTES ? 2 : 10, round_out);
    else
        tick_evenly(ruler, round_out);
}

double nv_ruler_place(const nv_ruler *ruler, double value)
{
    value = fmin(fmax(value, ruler->low), ruler->high);
    double share = is_logarithmic(ruler) ? log(value / ruler->low) / log(ruler->high / ruler->low)
                                         : (value - ruler->low) / (ruler->high - ruler->low);
    return ruler->from + share * (ruler->to - ruler->from);
}

void nv_ruler_label(const nv_ruler *ruler, double value, const char *unit, nv_text *label)
{
    const nv_axis *axis = ruler->axis;
    if (axis->names && value >= 0 && value < axis->name_count)
        nv_text_add(label, "%s", axis->names[(uint32_t)value]);
    else if (axis->scale == NV_SCALE_BYTES)
        nv_text_add(label, "%s", nv_show_rough_size(value).text);
    else
        nv_text_add(label, "%s", nv_svg_number(value, unit).text);
}

static void draw_tick_label(const nv_ruler *ruler, uint32_t tick, double x, double y, const char *anchor,
                            double room, nv_text *svg)
{
    nv_text label = {0};
    nv_ruler_label(ruler, ruler->ticks[tick], NULL, &label);
    nv_svg_text(svg, x, y, anchor, NV_SVG_MUTED, room, nv_text_get(&label));
    nv_text_free(&label);
}

static void draw_name(const nv_ruler *ruler, double x, double y, nv_text *svg)
{
    const nv_axis *axis = ruler->axis;
    if (!axis->label)
        return;
    char *name = axis->unit ? nv_format("%s (%s)", axis->label, axis->unit) : nv_strdup(axis->label);
    nv_svg_text(svg, x, y, "middle", NV_SVG_INK, fabs(ruler->to - ruler->from), name);
    free(name);
}

void nv_ruler_draw_across(const nv_ruler *ruler, double top, double bottom, nv_text *svg)
{
    double room =
        ruler->axis->names ? (ruler->to - ruler->from) / NV_MAX(ruler->tick_count, 1U) - 4 : INFINITY;
    for (uint32_t i = 0; i < ruler->tick_count; i++) {
        double x = nv_ruler_place(ruler, ruler->ticks[i]);
        nv_svg_line(svg, x, top, x, bottom + 4, NV_SVG_GRID);
        draw_tick_label(ruler, i, x, bottom + 14, "middle", room, svg);
    }
    nv_svg_line(svg, ruler->from, bottom, ruler->to, bottom, NV_SVG_MUTED);
    draw_name(ruler, (ruler->from + ruler->to) / 2, bottom + 34, svg);
}

void nv_ruler_draw_upright(const nv_ruler *ruler, double left, double right, nv_text *svg)
{
    for (uint32_t i = 0; i < ruler->tick_count; i++) {
        double y = nv_ruler_place(ruler, ruler->ticks[i]);
        nv_svg_line(svg, left - 4, y, right, y, NV_SVG_GRID);
        draw_tick_label(ruler, i, left - 8, y, "end", INFINITY, svg);
    }
    nv_text_add(svg, "<g transform=\"rotate(-90)\">");
    draw_name(ruler, -(ruler->from + ruler->to) / 2, NV_SVG_MARGIN + 2, svg);
    nv_text_add(svg, "</g>\n");
}
