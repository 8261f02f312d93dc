/* Open-loop traffic behind the collectives of `nvsim run`. */
#ifndef NV_STUDY_LOAD_BACKGROUND_H
#define NV_STUDY_LOAD_BACKGROUND_H

#include "study/load/options.h"

typedef struct {
    char *pattern_name; /* NULL for no background */
    char *matrix;
    uint32_t traffic_class;
    nv_pattern pattern;
    nv_open_loop traffic; /* its `pattern` is set by nv_background_prepare, if there is a background */
} nv_background;

/* They fill nv_run_study.background. */
extern const nv_option_group nv_background_options;

/* Once the study's topology is loaded. Release with nv_pattern_free(&background->pattern). */
bool nv_background_prepare(nv_study *study, nv_background *background, nv_error *error);

#endif
