/* Output files. A failed write is NV_SYSTEM_ERROR and leaves any earlier file whole. */
#ifndef NV_REPORT_OUTPUT_H
#define NV_REPORT_OUTPUT_H

#include "base/text/text.h"

/* Whether `path` looks writable, found without creating or opening it. */
bool nv_output_check(const char *path, nv_error *error);

/* An absolute path with no links, "." or "..", for the caller to free. Two paths that a write would resolve
 * to one place give the same, even if the file or its folders do not exist yet. */
char *nv_output_place(const char *path);

/* Whether `path` stands for an open descriptor, as /dev/stdout does. */
bool nv_output_is_descriptor(const char *path);

/* Replaces a regular file atomically, keeping its permissions and any symbolic links that lead to it.
 * A pipe, a device or an open descriptor (/dev/stdout) is written in place. */
bool nv_output_write(const char *path, const nv_text *text, nv_error *error);

/* Creates `path` with `text`, atomically, unless it exists. Of processes that race, one wins. */
bool nv_output_create(const char *path, const nv_text *text, nv_error *error);

/* Creates a folder and any missing above it. */
bool nv_output_folder(const char *path, nv_error *error);

/* Writes everything to a descriptor. On false, errno says why. */
bool nv_output_to_descriptor(int descriptor, const nv_text *text);

#endif
