/* Results go to stdout; warnings, errors and progress go to stderr. */
#ifndef NV_CLI_TERMINAL_H
#define NV_CLI_TERMINAL_H

#include "base/text/text.h"

/* Writes to stdout at once. If the reader has gone, as after `| head`, the error has no message. */
bool nv_print(const nv_text *text, nv_error *error);

/* Each writes one line to stderr, with control characters made visible. */
void nv_note(const char *format, ...) NV_PRINTF(1);
void nv_warn(const char *format, ...) NV_PRINTF(1);
void nv_warn_all(const nv_strings *warnings);
void nv_print_error(const nv_error *error);

/* A bar with the time left, drawn only on a terminal and only once the work has lasted a moment. */
typedef struct {
    const char *label;
    bool enabled, visible;
    double started_s, drawn_s;
} nv_progress;

nv_progress nv_progress_start(const char *label);
/* `progress` is an nv_progress, so that this fits any progress callback. */
void nv_progress_update(void *progress, double done_share);
/* Call before printing anything else, and at the end. The next update draws the bar again. */
void nv_progress_clear(nv_progress *progress);

#endif
