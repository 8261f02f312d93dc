#include "study/run/report/states.h"

#include "base/map.h"
#include "base/random.h"
#include "base/units.h"
#include "sim/faults/fault.h"

#include <string.h>

static const char *const healthy_states[] = {"locked",     "repaired",    "active",
                                             "forwarding", "fault_ended", NULL};
static const char *const lasting_states[] = {"starting",      "training",   "noisy", "dead",
                                             "reduced_width", "recovering", "down",  "draining",
                                             "isolated",      "lost",       NULL};
static const char *const summaries[] = {"absorbed", "not_absorbed", "no_effect", "resent", "corrected", NULL};

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

bool nv_log_is_summary(const nv_log_entry *entry)
{
    return is_among(entry->what, summaries);
}

const char *nv_log_track(const nv_log_entry *entry)
{
    bool is_fault = is_among(entry->what, nv_fault_kind_names) || strcmp(entry->what, "fault_ended") == 0;
    return is_fault && entry->detail[0] ? entry->detail : entry->element;
}

uint64_t nv_log_key(const nv_log_entry *entry)
{
    uint64_t key = 0;
    for (const char *letter = nv_log_track(entry); *letter; letter++)
        key = nv_hash_more(key, (unsigned char)*letter);
    return key;
}

nv_stretch *nv_log_stretches(const nv_row *row)
{
    nv_stretch *stretches = NV_NEW(nv_stretch, row->log.count);
    nv_map next_states = {0};
    for (uint32_t i = row->log.count; i-- > 0;) {
        const nv_log_entry *entry = &row->log.items[i];
        int64_t at_ps = NV_MAX(0, NV_MIN(entry->at_ps, row->time_ps));
        stretches[i] = (nv_stretch){at_ps, at_ps};
        bool lasts = is_among(entry->what, lasting_states) || is_among(entry->what, nv_fault_kind_names);
        if (lasts) {
            uint32_t next = nv_map_get(&next_states, nv_log_key(entry));
            stretches[i].end_ps = next == NV_NONE ? row->time_ps : stretches[next].start_ps;
        }
        if (lasts || is_among(entry->what, healthy_states))
            nv_map_put(&next_states, nv_log_key(entry), i);
    }
    nv_map_free(&next_states);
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
