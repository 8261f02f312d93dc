/* What the measured curves cover, and how wrong nvsim was on those that were left out of its fit.
 * tests/bench/intervals.py writes record.c. Each list ends with a row of zeros. */
#ifndef NV_STUDY_RUN_TRUST_RECORD_H
#define NV_STUDY_RUN_TRUST_RECORD_H

#include <stdint.h>

/* The first four are those of nv_machine_kind. */
typedef struct {
    const char *tier, *generation, *build, *transport;
    const char *collective;
    const char *algos; /* with a space before and after each */
    uint32_t most_gpus;
} nv_measured_case;

/* The first row that fits a simulated row is its own. NULL fits any collective. */
typedef struct {
    const char *tier, *collective;
    uint32_t above_gpus, most_gpus;
    uint64_t least_bytes;
    double spread; /* four points in five had |log(measured / simulated)| within it */
} nv_error_spread;

extern const nv_measured_case nv_measured_cases[];
extern const nv_error_spread nv_error_spreads[];
/* The same spread among the points that rest on a figure for which the other publishers had no curve. */
extern const double nv_unmeasured_spread;

#endif
