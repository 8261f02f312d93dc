/* A drawing of a machine, coloured by the use of its links. Devices stand in bands by kind and distance from
 * the GPUs. A band of many devices merges neighbours into cells, and an edge is all the links between two
 * cells, so that the drawing is bounded whatever the machine's size. */
#ifndef NV_STUDY_RUN_REPORT_DIAGRAM_H
#define NV_STUDY_RUN_REPORT_DIAGRAM_H

#include "sim/row.h"

typedef struct {
    nv_device_kind kind;
    uint32_t level;  /* links from the nearest GPU */
    uint32_t device; /* the first, to name it by */
    uint32_t device_count, cell_count;
    bool used; /* by a row so far */
} nv_band;

typedef struct {
    uint32_t band;
    uint32_t first, last; /* its devices of lowest and highest number */
    uint32_t device_count;
    double across; /* from 0 at the left to 1 */
} nv_cell;

typedef struct {
    uint32_t cells[2];
    nv_link_kind kind;
    uint32_t link_count;
    double line_gbs;
} nv_diagram_edge;

typedef struct {
    const nv_topology *topology;
    NV_ARRAY(nv_band) bands; /* from the top: NVSwitches, GPUs, then the host side and the network */
    NV_ARRAY(nv_cell) cells;
    NV_ARRAY(nv_diagram_edge) edges;
    uint32_t *edge_of_link;
} nv_diagram;

/* An edge's load is one byte: 0 if idle, or 1 plus the percentage of the time for which its busiest link
 * sent; plus NV_LOAD_OUTAGE if one of its links was out of service. page.js reads the same form. */
enum {
    NV_LOAD_OUTAGE = 128
};

/* The length of a name without its final number. */
int nv_stem_length(const char *name);

/* `topology` outlives the diagram. */
nv_diagram nv_diagram_lay_out(const nv_topology *topology);
void nv_diagram_free(nv_diagram *diagram);

/* The load of each edge in a row that holds all its links, for the caller to free. Marks the bands used. */
uint8_t *nv_diagram_measure(nv_diagram *diagram, const nv_row *row);

/* Bands of the host side, and networks, that no row used are left out, and named. */
void nv_diagram_draw(const nv_diagram *diagram, const uint8_t *loads, nv_text *svg);

/* Adds the element from which a page recolours the drawing when the option around it is chosen. */
void nv_diagram_add_loads(const nv_diagram *diagram, const uint8_t *loads, nv_text *html);

#endif
