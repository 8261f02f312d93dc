/* What the measured curves cover, and how wrong nvsim was on those that were left out of its fit.
 * tests/bench/intervals.py writes record.c. Each list ends with a row of zeros. */
#ifndef NV_STUDY_RUN_TRUST_RECORD_H
#define NV_STUDY_RUN_TRUST_RECORD_H

#include <stdint.h>

/* The four texts of an nv_machine_kind, and what was measured on such a machine. */
typedef struct {
    const char *tier, *generation, *build, *transport;
    const char *collective;
    const char *algos; /* with a space before and after each */
    uint32_t most_gpus;
} nv_measured_case;

/* A simulated row takes the first of these that matches it. A NULL collective matches any. */
typedef struct {
    const char *tier, *collective;
    uint32_t above_gpus, most_gpus;
    uint64_t least_bytes;
    double spread; /* four points in five had |log(measured / simulated)| within it */
} nv_error_spread;

extern const nv_measured_case nv_measured_cases[];
extern const uint32_t nv_measured_nvls_channels; /* in one node, at most */
extern const nv_error_spread nv_error_spreads[];
/* The spread among the points that depend on a figure which no other publisher's curves constrain. */
extern const double nv_unmeasured_spread;

#endif
