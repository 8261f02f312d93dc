/* What `load` and the background of `run` share: types of option, and their checks against a machine. */
#ifndef NV_STUDY_LOAD_OPTIONS_H
#define NV_STUDY_LOAD_OPTIONS_H

#include "study/study.h"
#include "workload/synthetic/open_loop.h"

#define NV_USUAL_HOT_SHARE 0.25
#define NV_USUAL_BURST 16

typedef NV_ARRAY(double) nv_rates;

/* A rate is a share of line rate, as "0.5" or "50%", from NV_LEAST_RATE to 1. */
#define NV_LEAST_RATE 1e-6
extern const nv_option_type nv_rate_option;  /* double */
extern const nv_option_type nv_rates_option; /* nv_rates, at most the row's `max` of them */

/* As nv_pattern_create, reading the weights of NV_PATTERN_MATRIX from the file `matrix`. It also refuses a
 * machine of more than NV_MAX_LOAD_GPUS. */
bool nv_pattern_prepare(nv_pattern_spec spec, const char *matrix, const nv_topology *topology,
                        nv_pattern *pattern, nv_error *error);

/* Warns if the links will not tell several classes apart. */
void nv_warn_of_equal_classes(nv_study *study);

#endif
