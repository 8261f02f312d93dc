/* Reads a row's event log as stretches of time, for the fault timeline and the trace. */
#ifndef NV_REPORT_STATES_H
#define NV_REPORT_STATES_H

#include "sim/row.h"

/* Within the timed part. Equal for an instant: a fault, or a return to health. */
typedef struct {
    int64_t start_ps, end_ps;
} nv_stretch;

/* One for each entry of the log, for the caller to free. */
nv_stretch *nv_log_stretches(const nv_row *row);

/* The same for all entries about one element. */
uint64_t nv_log_key(const nv_log_entry *entry);

/* Adds whichever of its detail, layer and cost an entry has. */
void nv_log_note(const nv_log_entry *entry, nv_text *note);

#endif
