/* Sets measured curves beside their simulation, and looks for the cause when the real machine is slower. */
#ifndef NV_STUDY_COMPARE_COMPARE_H
#define NV_STUDY_COMPARE_COMPARE_H

#include "study/measured/measured.h"

typedef struct {
    const char *kind;          /* "switch_down" */
    char *text;                /* "nvswitch0 is dead" */
    nv_change change;          /* that reproduces it */
    double misfit;             /* the mean of |ln(simulated / measured)| over the probes */
    uint32_t further_failures; /* beyond the first, that would have to coincide */
} nv_cause;

void nv_cause_free(nv_cause *cause);

typedef struct {
    double slowdown_pct;       /* of the real machine over the probes; negative if it is the faster */
    uint32_t tried;            /* 0 unless it is slower by enough to ask why */
    bool may_be_healthy;       /* it is slower by no more than the simulator can be wrong */
    NV_ARRAY(nv_cause) causes; /* that fit, best first */
} nv_diagnosis;

typedef struct {
    const nv_measured *measured;
    nv_simulated_point *simulated; /* by measured point */
    nv_diagnosis diagnosis;
    nv_strings warnings;
} nv_comparison;

/* `measured` outlives the comparison. Free it whatever the outcome. */
bool nv_compare(const nv_measured *measured, nv_progress progress, nv_comparison *comparison,
                nv_error *error);
void nv_comparison_free(nv_comparison *comparison);

/* Fills comparison->diagnosis, by simulating a few large sizes under each plain explanation. */
bool nv_diagnose(nv_comparison *comparison, nv_progress progress, nv_error *error);

/* NV_OUT_OF_TOLERANCE, naming the worst row, if any row is further off than `tolerance` (0.05 for 5%). */
bool nv_comparison_check(const nv_comparison *comparison, double tolerance, nv_error *error);

/* The errors of the rows in a range of sizes. Rows of size 0 move nothing, and count in none. */
typedef struct {
    uint32_t rows;
    double mean_abs_pct, mean_pct;
    double worst_pct;
    uint32_t worst_point;
} nv_error_summary;

typedef struct {
    const char *name;
    uint64_t min_bytes, max_bytes;
} nv_size_band;

enum {
    NV_BAND_ALL = 3,
    NV_BAND_COUNT,
};
extern const nv_size_band nv_size_bands[NV_BAND_COUNT];

nv_error_summary nv_comparison_summary(const nv_comparison *comparison, const nv_size_band *band);

/* The report, whose "results" are the rows. */
cJSON *nv_comparison_json(const nv_comparison *comparison);
/* Add that report as text for a terminal, or as an HTML page. */
void nv_comparison_table(const nv_comparison *comparison, const cJSON *report, nv_text *text);
void nv_comparison_page(const nv_comparison *comparison, const cJSON *report, nv_text *html);

#endif
