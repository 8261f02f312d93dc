/* Reads a row's event log as stretches of time, for the fault timeline and the trace. */
#ifndef NV_STUDY_RUN_REPORT_STATES_H
#define NV_STUDY_RUN_REPORT_STATES_H

#include "base/intern.h"
#include "sim/row.h"

/* How long an entry's state lasted, within the timed part of the row. Start and end are equal for an entry
 * that begins no state, such as a return to health. */
typedef struct {
    int64_t start_ps, end_ps;
} nv_stretch;

/* One for each entry of the log, for the caller to free. */
nv_stretch *nv_log_stretches(const nv_row *row);

/* The line that an entry is drawn on: its element, or for a fault its specification. */
const char *nv_log_track(const nv_log_entry *entry);
/* The number of an entry's track among `tracks`, to which it is added if it is new. */
uint32_t nv_log_track_number(nv_interner *tracks, const nv_log_entry *entry);

/* Adds whichever of its detail, layer and cost an entry has. */
void nv_log_note(const nv_log_entry *entry, nv_text *note);

#endif
