/* Fits a machine's physical parameters to measured curves. docs/compare.md describes the method. */
#ifndef NV_STUDY_CALIBRATE_CALIBRATE_H
#define NV_STUDY_CALIBRATE_CALIBRATE_H

#include "hardware/param.h"
#include "study/measured/measured.h"

/* A parameter that may be fitted. Its values are in the unit of its field. */
typedef struct {
    char *path;
    const nv_param *param;
    double original, fitted, min, max;
    double min_step; /* the least change that shows in a time */
    uint64_t points; /* a bit for each fitted point that it can touch */
} nv_knob;

typedef NV_ARRAY(nv_knob) nv_knobs;

typedef struct {
    const nv_measured *measured;
    nv_indices fitted_points;
    nv_simulated_point *before, *after; /* by measured point */
    nv_knobs knobs;
    uint32_t simulations;
    nv_strings warnings;
} nv_calibration;

/* Fits all the parameters named in `paths` or, if it is empty, as few of the usual ones as will do.
 * `measured` outlives the calibration. Free it whatever the outcome. */
bool nv_calibrate(const nv_measured *measured, const nv_strings *paths, nv_progress progress,
                  nv_calibration *calibration, nv_error *error);
void nv_calibration_free(nv_calibration *calibration);

/* Fills calibration->knobs, given `before` and `fitted_points`. */
bool nv_knobs_find(nv_calibration *calibration, const nv_strings *paths, nv_error *error);
/* Whether a larger value makes the machine faster. */
bool nv_knob_is_rate(const nv_knob *knob);
/* The nearest value within bounds that is worth writing down, and its text for --set. */
double nv_knob_round(const nv_knob *knob, double value);
nv_shown nv_knob_show(const nv_knob *knob, double value);

/* The report, whose "parameters" are those that changed. */
cJSON *nv_calibration_json(const nv_calibration *calibration);
/* Add that report as text for a terminal, or as an HTML page. */
void nv_calibration_table(nv_text *text, const cJSON *report);
void nv_calibration_page(const nv_calibration *calibration, const cJSON *report, nv_text *html);

/* A topology file with the user's settings and the fitted ones. `original` is what it extends. */
void nv_calibration_topology(const nv_calibration *calibration, const char *original, nv_text *json);

#endif
