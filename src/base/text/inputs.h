/* The record of every file that this process has read, so that no output replaces one. It belongs to the
 * process, not to an object, so that no reader can go round it, however it reached its file. A process runs
 * one command: the library forks one for each call. */
#ifndef NV_BASE_TEXT_INPUTS_H
#define NV_BASE_TEXT_INPUTS_H

#include "base/error.h"

#include <stdio.h>

/* Opens a file or pipe for reading, and records it. Failures are NV_BAD_INPUT and begin with the path. */
FILE *nv_input_open(const char *path, nv_error *error);

/* Whether `path` leads to a regular file that was opened so, by any name. */
bool nv_is_input(const char *path);

#endif
