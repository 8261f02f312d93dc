/* The links of the machine whose real counterparts count errors, are slow or are down. */
#ifndef NV_STUDY_MEASURED_LINK_ERRORS_H
#define NV_STUDY_MEASURED_LINK_ERRORS_H

#include "study/measured/link_readings.h"
#include "study/measured/measured.h"

/* Adds to measured->link_errors, and warns of readings that are unused. Call it once the curves are in, since
 * they say which node a host is. `file` outlives `measured`. `fastest_gbs` is the highest speed in any file.
 */
void nv_add_link_errors(nv_measured *measured, const char *file, const nv_link_readings *readings,
                        double fastest_gbs);

typedef enum {
    NV_TROUBLE_DOWN,
    NV_TROUBLE_SLOW,
    NV_TROUBLE_ERRORS,
    NV_TROUBLE_COUNT,
} nv_link_trouble;

/* The fault that repeats a trouble, for the caller to free; NULL if the link does not have it. */
char *nv_link_errors_fault(const nv_link_errors *link, nv_link_trouble trouble);

#endif
