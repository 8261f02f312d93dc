/* Results go to stdout; warnings, errors and progress go to stderr. */
#ifndef NV_CLI_TERMINAL_H
#define NV_CLI_TERMINAL_H

#include "study/study.h"

/* Writes to stdout at once. If the reader has gone, as after `| head`, the error has no message. */
bool nv_print(const nv_text *text, nv_error *error);

/* Writes the message to stderr, with control characters made visible. */
void nv_print_error(const nv_error *error);

/* The state of the progress bar, which is drawn only on a terminal and only once a stage has lasted a moment.
 * It starts zeroed. */
typedef struct {
    char label[40];
    bool enabled, visible;
    double started_s, drawn_s;
    bool forewarned;
} nv_terminal;

/* `terminal` outlives the console. */
nv_console nv_terminal_console(nv_terminal *terminal);
/* Erases the bar. The console does so before it prints; call this at the end. */
void nv_terminal_clear(nv_terminal *terminal);

#endif
