/* The links of the machine whose real counterparts count errors, or are down. */
#ifndef NV_STUDY_MEASURED_LINK_ERRORS_H
#define NV_STUDY_MEASURED_LINK_ERRORS_H

#include "study/measured/link_readings.h"
#include "study/measured/measured.h"

/* Adds to measured->link_errors, and warns of readings that are unused. Call it once the curves are in, since
 * they say which node a host is. `file` outlives `measured`. */
void nv_add_link_errors(nv_measured *measured, const char *file, const nv_link_readings *readings);

/* The fault that repeats them, for the caller to free; NULL if the link has only recovered. */
char *nv_link_errors_fault(const nv_link_errors *link);

#endif
