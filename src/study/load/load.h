/* `nvsim load`: latency against offered load. command.c reads the options, curve.c chooses and simulates the
 * points, and report.c writes them. */
#ifndef NV_STUDY_LOAD_LOAD_H
#define NV_STUDY_LOAD_LOAD_H

#include "study/load/options.h"

typedef struct {
    nv_study study;
    nv_rates rates, class_shares;
    char *matrix;
    double warmup_s, duration_s;
    nv_pattern_spec pattern_spec;
    nv_pattern pattern;
    nv_open_loop traffic; /* all but `offered` */
} nv_load_study;

/* Adds "saturation" and "results" to the study's document. A point at which the job fails is the last row,
 * and the study's outcome. */
bool nv_load_simulate(nv_load_study *self, nv_error *error);

/* A new row of "results". */
cJSON *nv_load_row_json(const nv_load_study *self, double offered, const nv_row *row);
void nv_load_write_table(nv_text *table, const cJSON *document);
void nv_load_write_page(nv_text *html, const cJSON *document, const nv_strings *warnings);

#endif
