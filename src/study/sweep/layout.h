/* Decides how to draw an "nvsim-sweep" document: what runs along the x axis, and what tells curves apart. */
#ifndef NV_STUDY_SWEEP_LAYOUT_H
#define NV_STUDY_SWEEP_LAYOUT_H

#include "report/chart/curves.h"

enum {
    NV_SWEEP_CURVES_IN_CHART = 6 /* with more, a page draws several */
};

/* One row of the summary. */
typedef struct {
    const cJSON *row;
    const char *collective; /* empty for the kinds of study that have none */
    char *name;             /* its values other than x and the collective; may be empty */
    char *group;            /* what the marks of one chart share, if they do not all fit in one */
    char *name_in_group;
    double x;
} nv_sweep_mark;

typedef struct {
    nv_axis x; /* has no label if nothing varied has an order */
    nv_strings x_names;
    NV_ARRAY(nv_sweep_mark) marks;
    nv_strings collectives; /* at least one, if there are marks */
    nv_strings groups;
    bool has_several_sizes; /* that are not along x */
    double size_bytes;      /* if all the rows share it; otherwise 0 */
    nv_line_rates line_rates;
} nv_sweep_layout;

/* The document outlives the layout. */
nv_sweep_layout nv_sweep_lay_out(const cJSON *sweep);
void nv_sweep_layout_free(nv_sweep_layout *layout);

#endif
