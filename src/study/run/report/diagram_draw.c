/* Draws a machine's diagram as SVG, colouring each edge by its load. */
#include "study/run/report/diagram.h"

#include "report/chart/svg.h"

#include <math.h>

#define IDLE_COLOUR "#d5d9de"

enum {
    LEFT = 140,
    RIGHT = NV_SVG_FULL - NV_SVG_MARGIN,
    CELL_HEIGHT = 24,
    MAX_CELL_WIDTH = 96,
    NARROW_GAP = 56,  /* between bands joined one to one */
    WIDE_GAP = 130,   /* between bands whose edges cross */
    ARC_HEIGHT = 170, /* of an edge from one end of a band to the other */
};

/* Viridis, from light to dark. */
static const char *const ramp[] = {"#e5e419", "#addc30", "#6ece58", "#35b779", "#1f9e89",
                                   "#26828e", "#31688e", "#3e4989", "#482878", "#440154"};

typedef struct {
    const nv_diagram *diagram;
    const uint8_t *loads;
    double *middles;       /* by band */
    uint32_t *edge_counts; /* by band: the edges to it from the bands above */
    nv_text *svg;
} drawing;

static bool is_shown(const nv_band *band)
{
    return band->used || band->kind == NV_DEVICE_GPU || band->kind == NV_DEVICE_NVSWITCH;
}

static uint32_t band_at(const nv_diagram *diagram, const nv_diagram_edge *edge, int end)
{
    return diagram->cells.items[edge->cells[end]].band;
}

static bool joins_shown_bands(const nv_diagram *diagram, const nv_diagram_edge *edge)
{
    return is_shown(&diagram->bands.items[band_at(diagram, edge, 0)]) &&
           is_shown(&diagram->bands.items[band_at(diagram, edge, 1)]);
}

static double cell_x(const nv_diagram *diagram, uint32_t cell)
{
    return LEFT + diagram->cells.items[cell].across * (RIGHT - LEFT);
}

/* The arc of an edge within a band goes up for GPUs and NVSwitches, and down for other devices. */
static double arc_rise(const nv_diagram *diagram, const nv_diagram_edge *edge)
{
    const nv_cell *cell = &diagram->cells.items[edge->cells[0]];
    nv_device_kind kind = diagram->bands.items[cell->band].kind;
    double span = fabs(diagram->cells.items[edge->cells[1]].across - cell->across);
    double height = 14 + span * (kind == NV_DEVICE_GPU ? ARC_HEIGHT : ARC_HEIGHT / 2.0);
    return kind == NV_DEVICE_GPU || kind == NV_DEVICE_NVSWITCH ? height : -height;
}

/* Returns the y below the last band. */
static double place_bands(drawing *drawing)
{
    const nv_diagram *diagram = drawing->diagram;
    double y = NV_SVG_TOP + 8;
    double hanging = 0;
    const nv_band *above = NULL;
    for (uint32_t i = 0; i < diagram->bands.count; i++) {
        const nv_band *band = &diagram->bands.items[i];
        if (!is_shown(band))
            continue;
        double rise = 0;
        double fall = 0;
        for (uint32_t j = 0; j < diagram->edges.count; j++) {
            const nv_diagram_edge *edge = &diagram->edges.items[j];
            if (NV_MAX(band_at(diagram, edge, 0), band_at(diagram, edge, 1)) != i ||
                !joins_shown_bands(diagram, edge))
                continue;
            drawing->edge_counts[i]++;
            if (band_at(diagram, edge, 0) == band_at(diagram, edge, 1)) {
                rise = fmax(rise, arc_rise(diagram, edge));
                fall = fmax(fall, -arc_rise(diagram, edge));
            }
        }
        double gap = 0;
        if (above)
            gap = drawing->edge_counts[i] > band->cell_count + above->cell_count ? WIDE_GAP : NARROW_GAP;
        y += fmax(gap, rise + hanging);
        drawing->middles[i] = y + CELL_HEIGHT / 2.0;
        y += CELL_HEIGHT;
        hanging = fall;
        above = band;
    }
    return y + hanging;
}

static void name_cell(const nv_diagram *diagram, uint32_t index, nv_text *name)
{
    const nv_cell *cell = &diagram->cells.items[index];
    nv_text_add(name, "%s", nv_device_name(diagram->topology, cell->first).text);
    if (cell->device_count > 1)
        nv_text_add(name, " … %s (%u)", nv_device_name(diagram->topology, cell->last).text,
                    cell->device_count);
}

static void trace_edge(const drawing *drawing, const nv_diagram_edge *edge)
{
    const nv_diagram *diagram = drawing->diagram;
    double x1 = cell_x(diagram, edge->cells[0]);
    double x2 = cell_x(diagram, edge->cells[1]);
    double y1 = drawing->middles[band_at(diagram, edge, 0)];
    double y2 = drawing->middles[band_at(diagram, edge, 1)];
    if (y1 != y2) {
        double inset = copysign(CELL_HEIGHT / 2.0, y2 - y1);
        nv_text_add(drawing->svg, "M%.1f %.1fL%.1f %.1f", x1, y1 + inset, x2, y2 - inset);
        return;
    }
    /* Longer arcs start nearer the middle of their cells, so that arcs which nest do not touch. */
    double rise = arc_rise(diagram, edge);
    double shift = x1 == x2 ? -7
                            : fmin((x2 - x1) / 4, 30 * (1 - (x2 - x1) / (RIGHT - LEFT))) /
                                  sqrt(diagram->bands.items[band_at(diagram, edge, 0)].cell_count / 8.0 + 1);
    double y = y1 - copysign(CELL_HEIGHT / 2.0, rise);
    nv_text_add(drawing->svg, "M%.1f %.1fA%.1f %.1f 0 0 %d %.1f %.1f", x1 + shift, y, (x2 - x1) / 2 - shift,
                fabs(rise), rise > 0, x2 - shift, y);
}

static void draw_edge(const drawing *drawing, uint32_t index)
{
    const nv_diagram *diagram = drawing->diagram;
    const nv_diagram_edge *edge = &diagram->edges.items[index];
    int percent = drawing->loads[index] % NV_LOAD_OUTAGE - 1;
    bool outage = drawing->loads[index] >= NV_LOAD_OUTAGE;
    const char *colour = percent < 0 ? IDLE_COLOUR : ramp[NV_MIN(percent / 10, 9)];
    uint32_t edge_count = drawing->edge_counts[NV_MAX(band_at(diagram, edge, 0), band_at(diagram, edge, 1))];
    double width = fmin(1.8 + log2(edge->link_count) * 1.2, 12 / sqrt(edge_count));

    nv_text_add(drawing->svg, "<path class=\"edge\" data-edge=\"%u\" data-ends=\"%u %u\" d=\"", index,
                edge->cells[0], edge->cells[1]);
    trace_edge(drawing, edge);
    nv_text_add(drawing->svg, "\" stroke=\"%s\" stroke-width=\"%.2f\"%s>", outage ? NV_SVG_BAD : colour,
                width, outage ? " stroke-dasharray=\"6 3\"" : "");
    nv_text tip = {0};
    name_cell(diagram, edge->cells[0], &tip);
    nv_text_add(&tip, " to ");
    name_cell(diagram, edge->cells[1], &tip);
    nv_text_add(&tip, "\n%u %s link%s, %s", edge->link_count, nv_link_kind_name(edge->kind),
                edge->link_count == 1 ? "" : "s", nv_show_gbs(edge->line_gbs).text);
    nv_svg_tip(drawing->svg, nv_text_get(&tip));
    nv_text_add(drawing->svg, "</path>\n");
    nv_text_free(&tip);
}

/* The longest label that fits: "gpu8", or for several devices "8-15", or "8". */
static void label_cell(const drawing *drawing, const nv_cell *cell, double x, double width)
{
    nv_name ends[] = {nv_device_name(drawing->diagram->topology, cell->first),
                      nv_device_name(drawing->diagram->topology, cell->last)};
    const char *first = ends[0].text, *last = ends[1].text;
    const char *number = first + nv_stem_length(first);
    char *full =
        cell->device_count > 1 ? nv_format("%s–%s", number, last + nv_stem_length(last)) : nv_strdup(first);
    const char *label = nv_svg_text_width(full) <= width - 4 || !*number ? full : number;
    double scale = fmin(1, fmax(0.75, (width - 3) / nv_svg_text_width(label)));
    nv_text_add(drawing->svg, "<g font-size=\"%.1f\" pointer-events=\"none\">", 12 * scale);
    if (nv_svg_text_width(label) * scale <= width || label == full)
        nv_svg_text(drawing->svg, x, drawing->middles[cell->band], "middle", NV_SVG_INK, width / scale,
                    label);
    nv_text_add(drawing->svg, "</g>");
    free(full);
}

static void draw_cell(const drawing *drawing, uint32_t index)
{
    const nv_diagram *diagram = drawing->diagram;
    const nv_cell *cell = &diagram->cells.items[index];
    const nv_band *band = &diagram->bands.items[cell->band];
    double width = fmin(MAX_CELL_WIDTH, (double)(RIGHT - LEFT) / band->cell_count - 3);
    double x = cell_x(diagram, index);
    nv_text name = {0};
    name_cell(diagram, index, &name);
    nv_text_add(
        drawing->svg,
        "<rect data-cell=\"%u\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%d\" rx=\"3\" fill=\"%s\" "
        "stroke=\"#7b8794\">",
        index, x - width / 2, drawing->middles[cell->band] - CELL_HEIGHT / 2.0, width, CELL_HEIGHT,
        band->kind == NV_DEVICE_GPU ? "#e3f0f8" : "#f3f5f7");
    nv_svg_tip(drawing->svg, nv_text_get(&name));
    nv_text_add(drawing->svg, "</rect>");
    label_cell(drawing, cell, x, width);
    nv_text_free(&name);
}

static char *name_band(const nv_diagram *diagram, const nv_band *band)
{
    nv_name name = nv_device_name(diagram->topology, band->device);
    return nv_format("%u × %.*s", band->device_count, nv_stem_length(name.text), name.text);
}

static void label_bands(const drawing *drawing, double bottom)
{
    const nv_diagram *diagram = drawing->diagram;
    nv_text unused = {0};
    for (uint32_t i = 0; i < diagram->bands.count; i++) {
        const nv_band *band = &diagram->bands.items[i];
        char *name = name_band(diagram, band);
        if (is_shown(band))
            nv_svg_text(drawing->svg, NV_SVG_MARGIN, drawing->middles[i], "start", NV_SVG_INK,
                        LEFT - NV_SVG_MARGIN, name);
        else
            nv_text_add(&unused, "%s%s", unused.length > 0 ? ", " : "Idle, and not drawn: ", name);
        free(name);
    }
    nv_svg_text(drawing->svg, NV_SVG_MARGIN, bottom + 26, "start", NV_SVG_MUTED, RIGHT - NV_SVG_MARGIN,
                nv_text_get(&unused));
    nv_text_free(&unused);
}

static void draw_swatch(nv_text *svg, const char *name, double x, const char *colour)
{
    nv_text_add(svg, "<g data-swatch=\"%s\">", name);
    nv_svg_box(svg, x, 13, 16, 10, colour, NULL);
    nv_text_add(svg, "</g>");
}

static void draw_key(nv_text *svg)
{
    double x = RIGHT - 450;
    nv_svg_text(svg, x - 6, 18, "end", NV_SVG_MUTED, INFINITY, "Busiest link of each line:  0");
    for (size_t i = 0; i < NV_COUNT(ramp); i++)
        draw_swatch(svg, (char[]){(char)('0' + i), '\0'}, x + 16 * (double)i, ramp[i]);
    nv_svg_text(svg, x + 166, 18, "start", NV_SVG_MUTED, INFINITY, "100% of the time");
    draw_swatch(svg, "idle", x + 300, IDLE_COLOUR);
    nv_svg_text(svg, x + 321, 18, "start", NV_SVG_MUTED, INFINITY, "idle");
    draw_swatch(svg, "fault", x + 370, NV_SVG_BAD);
    nv_svg_text(svg, x + 391, 18, "start", NV_SVG_MUTED, INFINITY, "outage");
}

void nv_diagram_draw(const nv_diagram *diagram, const uint8_t *loads, nv_text *svg)
{
    drawing drawing = {diagram, loads, NV_NEW(double, diagram->bands.count),
                       NV_NEW(uint32_t, diagram->bands.count), svg};
    double bottom = place_bands(&drawing);
    nv_svg_begin(svg, "diagram", "Link utilisation", NV_SVG_FULL, bottom + 40);
    draw_key(svg);
    nv_text_add(svg, "<g fill=\"none\">\n");
    /* The busiest edges, and then those with outages, are drawn last, on top. */
    for (int load = 0; load <= UINT8_MAX; load++)
        for (uint32_t i = 0; i < diagram->edges.count; i++)
            if (loads[i] == load && joins_shown_bands(diagram, &diagram->edges.items[i]))
                draw_edge(&drawing, i);
    nv_text_add(svg, "</g>\n");
    for (uint32_t i = 0; i < diagram->cells.count; i++)
        if (is_shown(&diagram->bands.items[diagram->cells.items[i].band]))
            draw_cell(&drawing, i);
    label_bands(&drawing, bottom);
    nv_svg_end(svg);
    free(drawing.middles);
    free(drawing.edge_counts);
}

void nv_diagram_add_loads(const nv_diagram *diagram, const uint8_t *loads, nv_text *html)
{
    nv_text_add(html, "<span hidden data-loads=\"");
    for (uint32_t i = 0; i < diagram->edges.count; i++)
        nv_text_add(html, "%02x", loads[i]);
    nv_text_add(html, "\"></span>\n");
}
