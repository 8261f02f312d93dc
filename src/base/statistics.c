/* Running means and their confidence intervals, and medians. */
#include "base/statistics.h"

#include "base/memory.h"

#include <math.h>

/* Welford's method, which keeps its accuracy when the values are close together. */
void nv_sample_add(nv_sample *sample, double value)
{
    double distance = value - sample->mean;
    sample->count++;
    sample->mean += distance / (double)sample->count;
    sample->squares += distance * (value - sample->mean);
}

/* The 97.5% point of Student's t. Past the table, its series in 1 / freedom is good to five digits. */
static double student_t(uint64_t freedom)
{
    static const double table[] = {12.706205, 4.302653, 3.182446, 2.776445, 2.570582,
                                   2.446912,  2.364624, 2.306004, 2.262157, 2.228139};
    if (freedom <= NV_COUNT(table))
        return table[freedom - 1];
    double x = 1 / (double)freedom;
    return 1.959964 + x * (2.372271 + x * (2.822499 + x * (2.555850 + x * 1.589534)));
}

double nv_sample_ci95(const nv_sample *sample)
{
    if (sample->count < 2)
        return NAN;
    double count = (double)sample->count;
    return student_t(sample->count - 1) * sqrt(sample->squares / (count - 1) / count);
}

static int by_value(const void *left, const void *right)
{
    return NV_COMPARE(*(const double *)left, *(const double *)right);
}

double nv_median(double *values, uint32_t count)
{
    if (count == 0)
        return 0;
    qsort(values, count, sizeof *values, by_value);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}
