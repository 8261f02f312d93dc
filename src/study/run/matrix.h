/* The weights of an uneven All-to-All: a row per sender and a column per receiver. */
#ifndef NV_STUDY_RUN_MATRIX_H
#define NV_STUDY_RUN_MATRIX_H

#include "base/error.h"

#include <stdint.h>

/* Returns rank_count squared weights, for the caller to free. The file is JSON, or lines of numbers between
 * commas, semicolons or blanks. */
double *nv_matrix_read(const char *path, uint32_t rank_count, nv_error *error);

#endif
