/* The curves of one or more "nvsim-result" documents: one for each collective of each. */
#ifndef NV_REPORT_CHART_CURVES_H
#define NV_REPORT_CHART_CURVES_H

#include "report/chart/chart.h"

#include <cjson/cJSON.h>

typedef struct {
    const char *name; /* in legends; NULL if it is the only one */
    const cJSON *document;
} nv_named_result;

typedef struct {
    double size_bytes;
    double busbw_gbs, time_us;        /* NAN if the row failed */
    double time_low_us, time_high_us; /* its 80% interval; NAN if it has none */
    uint32_t row;                     /* counted through all the documents */
    char *note;
} nv_curve_point;

typedef struct {
    char *name;
    const char *collective;
    uint32_t result;
    double line_gbs;                  /* the highest of its rows, or 0 */
    NV_ARRAY(nv_curve_point) samples; /* in order of size */
} nv_curve;

typedef NV_ARRAY(nv_curve) nv_curves;

/* The documents outlive the curves. */
nv_curves nv_curves_read(const nv_named_result *results, uint32_t count);
void nv_curves_free(nv_curves *curves);

/* NAN if no row of it finished. */
double nv_curve_peak_gbs(const nv_curve *curve);
/* The sample that moved data in the least time, or failing that any. */
const nv_curve_point *nv_curve_quickest(const nv_curve *curve);

enum {
    NV_MAX_LINE_RATES = 6
};

/* The ceilings of a chart of bandwidth. Start it zeroed, and free `names`. */
typedef struct {
    nv_level levels[NV_MAX_LINE_RATES];
    uint32_t count; /* 0 again once there are too many to draw */
    nv_strings names;
} nv_line_rates;

/* Ignores a rate that it has already, or that is not positive. */
void nv_line_rates_add(nv_line_rates *rates, double line_gbs);

typedef enum {
    NV_CURVES_BANDWIDTH, /* with the line rates */
    NV_CURVES_TIME,
    NV_CURVES_RATIO, /* the speed of the others against the first document's, at the sizes that they share */
} nv_curves_view;

/* A click on one of the first `choices` rows picks it in the page's chooser. */
void nv_draw_curves(const nv_curves *curves, nv_curves_view view, uint32_t choices, nv_text *svg);

#endif
