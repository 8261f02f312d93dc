/* Draws bandwidth curves in characters, for a terminal. */
#include "report/chart/plot.h"

#include "report/chart/svg.h"
#include "report/escape.h"

#include <math.h>
#include <string.h>

enum {
    WIDTH = 61,
    HEIGHT = 16,
    LABEL_WIDTH = 7,
};

static const char marks[] = "*o+x@%&=";
static const char ceiling_mark = '.';
static const char shared_mark = '#';

typedef struct {
    nv_ruler x;
    double top_gbs;
    char cells[HEIGHT][WIDTH]; /* from the bottom */
} grid;

static int line_of(const grid *grid, double rate_gbs)
{
    return (int)lround(fmin(fmax(rate_gbs / grid->top_gbs, 0), 1) * (HEIGHT - 1));
}

static void measure(grid *grid, const nv_curves *curves)
{
    for (uint32_t i = 0; i < curves->count; i++) {
        const nv_curve *curve = &curves->items[i];
        grid->top_gbs = fmax(grid->top_gbs, curve->line_gbs);
        for (uint32_t j = 0; j < curve->samples.count; j++) {
            nv_ruler_include(&grid->x, curve->samples.items[j].size_bytes);
            grid->top_gbs = fmax(grid->top_gbs, curve->samples.items[j].busbw_gbs);
        }
    }
    nv_ruler_finish(&grid->x, 0, WIDTH - 1, false);
    if (grid->top_gbs > 0) {
        /* Rounds the top up, so that the labels at each third of the height are round numbers. */
        double unit_gbs = 3 * pow(10, floor(log10(grid->top_gbs / 3))) / 2;
        grid->top_gbs = unit_gbs * ceil(grid->top_gbs / unit_gbs);
    }
}

/* Returns whether a point fell on another curve's. */
static bool mark_curve(grid *grid, const nv_curve *curve, char mark)
{
    bool shared = false;
    for (uint32_t i = 0; i < curve->samples.count; i++) {
        const nv_curve_point *sample = &curve->samples.items[i];
        if (!nv_ruler_can_show(&grid->x, sample->size_bytes) || isnan(sample->busbw_gbs))
            continue;
        char *cell = &grid->cells[line_of(grid, sample->busbw_gbs)]
                                 [lround(nv_ruler_place(&grid->x, sample->size_bytes))];
        if (*cell == ' ' || *cell == ceiling_mark || *cell == mark) {
            *cell = mark;
        } else {
            *cell = shared_mark;
            shared = true;
        }
    }
    return shared;
}

static void add_grid(const grid *grid, nv_text *text)
{
    for (int line = HEIGHT - 1; line >= 0; line--) {
        int length = WIDTH;
        while (length > 0 && grid->cells[line][length - 1] == ' ')
            length--;
        nv_shown label = nv_svg_number(grid->top_gbs * line / (HEIGHT - 1), NULL);
        nv_text_add(text, "# %*s |%.*s\n", LABEL_WIDTH, line % 5 == 0 ? label.text : "", length,
                    grid->cells[line]);
    }
}

static void add_size_axis(const nv_ruler *ruler, nv_text *text)
{
    char rule[WIDTH];
    memset(rule, '-', sizeof rule);
    nv_text labels = {0};
    for (uint32_t i = 0; i < ruler->tick_count; i++) {
        long column = lround(nv_ruler_place(ruler, ruler->ticks[i]));
        nv_shown label = nv_show_rough_size(ruler->ticks[i]);
        long gap = LABEL_WIDTH + 2 + column - (long)(strlen(label.text) / 2 + labels.length);
        if (gap > 0) {
            rule[column] = '+';
            nv_text_add(&labels, "%*s%s", (int)gap, "", label.text);
        }
    }
    nv_text_add(text, "# %*s +%.*s\n# %s\n", LABEL_WIDTH, "", WIDTH, rule, nv_text_get(&labels));
    nv_text_free(&labels);
}

void nv_plot_curves(const nv_curves *curves, nv_text *text)
{
    nv_axis sizes = {.scale = NV_SCALE_BYTES};
    grid grid = {.x = nv_ruler_start(&sizes)};
    measure(&grid, curves);
    if (grid.top_gbs <= 0) {
        nv_text_add(text, "#\n# No bandwidth to plot.\n");
        return;
    }
    memset(grid.cells, ' ', sizeof grid.cells);
    bool has_ceiling = false;
    for (uint32_t i = 0; i < curves->count; i++)
        if (curves->items[i].line_gbs > 0) {
            memset(grid.cells[line_of(&grid, curves->items[i].line_gbs)], ceiling_mark, WIDTH);
            has_ceiling = true;
        }
    nv_text legend = {0};
    bool shared = false;
    for (uint32_t i = 0; i < curves->count; i++) {
        char mark = marks[i % strlen(marks)];
        shared = mark_curve(&grid, &curves->items[i], mark) || shared;
        nv_text_add(&legend, "   %c ", mark);
        nv_add_printable(&legend, curves->items[i].name);
    }
    nv_text_add(text, "#\n# busbw (GB/s)%s%s%s\n", nv_text_get(&legend), shared ? "   # several" : "",
                has_ceiling ? "   ... line rate" : "");
    add_grid(&grid, text);
    add_size_axis(&grid.x, text);
    nv_text_free(&legend);
}

void nv_plot_result(const cJSON *result, nv_text *text)
{
    nv_curves curves = nv_curves_read(&(nv_named_result){.document = result}, 1);
    nv_plot_curves(&curves, text);
    nv_curves_free(&curves);
}
