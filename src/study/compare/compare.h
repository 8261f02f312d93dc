/* Sets measured curves beside their simulation, judges the real machine, and looks for the cause if it is
 * slow. */
#ifndef NV_STUDY_COMPARE_COMPARE_H
#define NV_STUDY_COMPARE_COMPARE_H

#include "study/measured/measured.h"

typedef enum {
    NV_VERDICT_HEALTHY,
    NV_VERDICT_UNCLEAR,
    NV_VERDICT_SLOW,
} nv_verdict;

/* In the enum's order. */
extern const char *const nv_verdict_names[];

/* Why a curve has its verdict. */
typedef enum {
    NV_GROUND_INTERVAL,      /* where its large rows lie in their intervals */
    NV_GROUND_PEERS,         /* the same run is faster on other hosts */
    NV_GROUND_NO_LARGE_ROWS, /* so that a loss of bandwidth would not show */
    NV_GROUND_MIDDLE_ROWS,   /* they are slow, and the large ones are not */
    NV_GROUND_FASTER,        /* by far, than the simulated machine */
    NV_GROUND_UNALIGNED,     /* it is slow, as NCCL is with such buffers on any machine */
    NV_GROUND_OTHER_MACHINE, /* its hosts or GPUs are not the simulated ones */
    NV_GROUND_FAILED,        /* its times are healthy, but it crashed or found wrong values */
} nv_ground;

/* Figures are natural logarithms of ratios of times, and medians over the curve's large rows. */
typedef struct {
    nv_verdict verdict;
    nv_ground ground;
    double slowdown;       /* measured over simulated */
    double spread;         /* the interval's upper end over simulated */
    double expected;       /* the slowdown of the same run on healthy hosts; 0 if there is none */
    uint32_t dip;          /* a large point with much less bandwidth than the one before it, or NV_NONE */
    bool is_control;       /* it is healthy, and the same run is not on other hosts */
    bool is_between_hosts; /* it lags behind its peers, though a control clears each of its several hosts */
} nv_curve_verdict;

typedef struct {
    const char *kind;    /* "switch_down" */
    char *text;          /* "nvswitch0 is dead" */
    const char *confirm; /* what to run on the real machine, and what to look for */
    char *shown_at;      /* "FILE:LINE" where the input itself shows it, or NULL */
    nv_change change;    /* that reproduces it */
    double misfit;       /* the probes' weighted mean of |ln(simulated / measured)|; NAN if it cannot run */
    bool is_fallback;    /* on a way through hosts, which may be far slower than simulated */
    uint32_t group;      /* from 1; shared by causes that the curves cannot tell apart */
} nv_cause;

void nv_cause_free(nv_cause *cause);

typedef struct {
    const nv_measured *measured;
    nv_simulated_point *simulated; /* by measured point */

    nv_verdict verdict;
    nv_curve_verdict *curves;
    uint32_t worst_curve; /* which decides the verdict; NV_NONE without curves */
    nv_strings suspects;  /* hosts that runs on other hosts single out */
    nv_strings culprits;  /* those of them that lag in a run whose other hosts are all cleared */
    nv_strings findings;  /* sentences: what else the inputs show */

    uint32_t tried;            /* causes that were simulated */
    NV_ARRAY(nv_cause) causes; /* that fit, likeliest first */
    nv_strings warnings;
} nv_comparison;

/* `measured` outlives the comparison. Free it whatever the outcome. */
bool nv_compare(const nv_measured *measured, nv_progress progress, nv_comparison *comparison,
                nv_error *error);
void nv_comparison_free(nv_comparison *comparison);

/* Fills in the verdicts, the suspects and the findings from the simulated points. nv_compare calls it. */
void nv_judge(nv_comparison *comparison);
/* Adds the sentences that give the reason for the verdict. */
void nv_verdict_explain(const nv_comparison *comparison, nv_text *text);

/* Whether a curve is slower than it should be, or may be, so that it is worth asking why. */
static inline bool nv_curve_lags(const nv_curve_verdict *curve)
{
    return curve->verdict != NV_VERDICT_HEALTHY &&
           (curve->ground == NV_GROUND_INTERVAL || curve->ground == NV_GROUND_PEERS);
}

/* Fills in the causes, by simulating a few rows under each. A cause that the logs themselves show makes an
 * unclear verdict slow. */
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
