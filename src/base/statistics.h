/* The mean of independent values, and how well it is known; and their median. */
#ifndef NV_BASE_STATISTICS_H
#define NV_BASE_STATISTICS_H

#include <stdint.h>

/* Empty when zeroed. */
typedef struct {
    uint64_t count;
    double mean;
    double squares; /* the sum of squared distances from the mean */
} nv_sample;

void nv_sample_add(nv_sample *sample, double value);

/* Half the width of the mean's 95% confidence interval, by Student's t. NAN for fewer than two values. */
double nv_sample_ci95(const nv_sample *sample);

/* Sorts the values. 0 if there are none. */
double nv_median(double *values, uint32_t count);

#endif
