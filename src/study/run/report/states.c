/* Works out from a row's event log how long each state lasted, and on which track it is drawn. */
#include "study/run/report/states.h"

#include "base/units.h"
#include "sim/faults/fault.h"

#include <string.h>

static const char *const healthy_states[] = {"locked",     "repaired",    "active",
                                             "forwarding", "fault_ended", NULL};
static const char *const lasting_states[] = {"starting",      "training",   "noisy", "dead",
                                             "reduced_width", "recovering", "down",  "draining",
                                             "isolated",      "lost",       NULL};

const char *nv_log_track(const nv_log_entry *entry)
{
    bool is_fault = nv_is_among(entry->what, nv_fault_kind_names) || strcmp(entry->what, "fault_ended") == 0;
    return is_fault && entry->detail[0] ? entry->detail : entry->element;
}

uint32_t nv_log_track_number(nv_interner *tracks, const nv_log_entry *entry)
{
    return nv_intern(tracks, nv_log_track(entry), strlen(nv_log_track(entry)));
}

nv_stretch *nv_log_stretches(const nv_row *row)
{
    nv_stretch *stretches = NV_NEW(nv_stretch, row->log.count);
    nv_interner tracks = {0};
    nv_map next_states = {0}; /* by track: the entry that next changes its state */
    for (uint32_t i = row->log.count; i-- > 0;) {
        const nv_log_entry *entry = &row->log.items[i];
        int64_t at_ps = NV_MAX(0, NV_MIN(entry->at_ps, row->time_ps));
        stretches[i] = (nv_stretch){at_ps, at_ps};
        bool lasts =
            nv_is_among(entry->what, lasting_states) || nv_is_among(entry->what, nv_fault_kind_names);
        uint32_t track = nv_log_track_number(&tracks, entry);
        if (lasts) {
            uint32_t next = nv_map_get(&next_states, track);
            stretches[i].end_ps = next == NV_NONE ? row->time_ps : stretches[next].start_ps;
        }
        if (lasts || nv_is_among(entry->what, healthy_states))
            nv_map_put(&next_states, track, i);
    }
    nv_map_free(&next_states);
    nv_interner_free(&tracks);
    return stretches;
}

void nv_log_note(const nv_log_entry *entry, nv_text *note)
{
    if (nv_log_track(entry) != entry->detail)
        nv_text_add(note, "%s", entry->detail);
    if (entry->at_ps < 0)
        nv_text_add(note, "%sfrom before the start", note->length > 0 ? "; " : "");
    if (entry->layer[0])
        nv_text_add(note, "%sabsorbed by %s", note->length > 0 ? "; " : "", entry->layer);
    if (entry->cost_ps > 0)
        nv_text_add(note, "%scost %s", note->length > 0 ? "; " : "", nv_show_time(entry->cost_ps).text);
}
